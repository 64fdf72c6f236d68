import threading

import pytest
import torch
from monai.transforms import Compose

from tests.helpers import read_csv, voxels
from uqseg.runtime import ahead, first_that_fits


@pytest.mark.parametrize("threads", [0, 1, 3])
def test_working_ahead_keeps_the_order_and_goes_only_so_far(threads):
    taken = []
    results = ahead(lambda item: -item, (taken.append(item) or item for item in range(9)), threads)
    assert (next(results), len(taken)) == (0, threads + 1)
    assert list(results) == [-item for item in range(1, 9)]


def test_only_a_full_gpu_leads_to_the_next_way():
    def failing(error):
        def transform(_):
            raise error

        return lambda: Compose([transform])(0)

    assert first_that_fits(failing(torch.OutOfMemoryError()), lambda: "second") == "second"
    with pytest.raises(RuntimeError):
        first_that_fits(failing(ValueError()), lambda: "second")


def test_postprocessing_beside_the_network_gives_the_same_files(model, tmp_path, monkeypatch):
    from uqseg.results.postprocess import Measured

    measure, on_main_thread = Measured.__call__, []

    def watched(*arguments):
        on_main_thread.append(threading.current_thread() is threading.main_thread())
        return measure(*arguments)

    monkeypatch.setattr(Measured, "__call__", watched)
    overlay = tmp_path / "threads.yaml"
    outs = []
    for threads in (0, 2):
        overlay.write_text(f"evaluator#threads: {threads}")
        outs.append(model.run("evaluate", model.data, tmp_path / str(threads), preset=str(overlay)))

    assert on_main_thread == [True, True, False, False]
    assert read_csv(outs[0] / "metrics.csv") == read_csv(outs[1] / "metrics.csv")
    for first, second in zip(*(sorted(out.glob("*/*.nii.gz")) for out in outs), strict=True):
        assert first.read_bytes() == second.read_bytes() and voxels(first).any()

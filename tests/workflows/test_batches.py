"""A second run skips what is finished, and only that."""

import os
import shutil

import numpy as np
import pytest
import torch

from tests.helpers import Trained, read_csv, read_json, voxels
from uqseg.data.formats import read_scan, write_metaimage, write_nifti
from uqseg.errors import UqsegError
from uqseg.sampling.inferer import SamplingInferer


@pytest.fixture
def batch(oct_model, tmp_path, monkeypatch):
    """Runs two labelled scans, and returns how many went through the network."""
    for name, scan in zip("ab", sorted(oct_model.data.glob("RETOUCH*/*")), strict=False):
        shutil.copytree(scan, tmp_path / name)
    (tmp_path / "cases.csv").write_text("image,label,eye\na/oct.mhd,a/reference.mhd,OD\nb/oct.mhd,b/reference.mhd,OS\n")
    calls, infer = [], SamplingInferer.__call__
    monkeypatch.setattr(SamplingInferer, "__call__", lambda *arguments: calls.append(1) or infer(*arguments))

    def run(command="evaluate", **options):
        calls.clear()
        oct_model.run(command, tmp_path / "cases.csv", tmp_path / "out", split="all", **options)
        return len(calls)

    assert run() == 2
    return run


def edit(path, old, new):
    """Even its time stays as it was."""
    before = path.stat()
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_finished_cases_are_skipped_and_the_run_s_files_stay_the_same(batch, tmp_path):
    files = [tmp_path / "out" / name for name in ("metrics.json", "metrics.csv", "cases.csv", "index.html")]
    first = [file.read_text() for file in files]
    assert batch() == 0
    assert [file.read_text() for file in files] == first
    assert batch(overwrite=True) == 2


def test_a_change_to_a_case_runs_that_case_again(batch, tmp_path):
    changes = [
        lambda: edit(tmp_path / "a/oct.raw", b"\x10", b"\x11"),
        lambda: edit(tmp_path / "a/oct.mhd", b"Offset = 0 ", b"Offset = 0.00001 "),
        lambda: edit(tmp_path / "b/reference.raw", b"\0", b"\1"),
        lambda: edit(tmp_path / "cases.csv", b"OS", b"OD"),
        lambda: (tmp_path / "out/a/uncertainty.nii.gz").unlink(),
        lambda: (tmp_path / "out/b/segmentation.nii.gz").write_text("cut"),
        lambda: (tmp_path / "out/b/.finished.json").write_text("{"),
    ]
    for index, change in enumerate(changes):
        change()
        assert batch() == 1, index


def test_any_change_to_the_settings_or_the_weights_runs_all_again(batch, oct_model, tmp_path):
    network = torch.nn.Conv2d(1, 4, 1)
    changes = [
        *({"samples": 2}, {"seed": 1}, {"skip_from": 0.5}, {"band": 2}, {"measures": "variance"}, {"dicom": True}),
        *({"probabilities": True}, {"label_map": "2:1"}, {"prepare#percentiles": [2, 99]}, {"method": "baseline"}),
        {"model_dir": oct_model.train_again(tmp_path / "other").folder},
        {"network_def": network},
        {"command": "predict"},
    ]
    options = {}
    for change in changes:
        assert batch(**(options := options | change)) == 2, change
    assert batch(**options) == 0
    network.bias.data += 1
    assert batch(**options) == 2


def test_a_users_own_transform_counts_as_a_setting(batch, oct_model, tmp_path):
    def run(transform):
        (tmp_path / "mine.yaml").write_text(f'"+preprocessing#transforms": [{transform}]')
        return batch(preset=str(tmp_path / "mine.yaml"))

    doubled, halved = (f'{{_target_: Lambdad, keys: image, func: "$lambda x: x * {gain}"}}' for gain in (2, 0.5))
    assert [run(doubled), run(doubled), run(halved)] == [2, 0, 2]


def test_results_never_replace_a_label(oct_model, tmp_path):
    shutil.copytree(oct_model.one_scan.parent, tmp_path / "data" / "oct")
    (tmp_path / "data/oct/segmentation.nii.gz").write_text("precious")
    (tmp_path / "list.csv").write_text("image,label\ndata/oct/oct.mhd,data/oct/segmentation.nii.gz")
    with pytest.raises(UqsegError, match="would replace your"):
        oct_model.run("predict", tmp_path / "list.csv", tmp_path / "data")
    assert (tmp_path / "data/oct/segmentation.nii.gz").read_text() == "precious"


def test_a_bad_scan_is_recorded_and_only_it_runs_once_mended(batch, tmp_path):
    whole = (tmp_path / "a/oct.raw").read_bytes()
    (tmp_path / "a/oct.raw").write_bytes(whole[:99])
    with pytest.raises(UqsegError, match="1 of 2 cases failed"):
        batch()
    rows = read_csv(tmp_path / "out/cases.csv")
    assert [(row["case"], row["status"], row["eye"]) for row in rows] == [("b", "ok", "OS"), ("a", "failed", "OD")]
    assert not list((tmp_path / "out/a").iterdir())
    (tmp_path / "a/oct.raw").write_bytes(whole)
    assert batch() == 1


def test_a_case_that_cannot_be_written_does_not_stop_the_others(batch, tmp_path):
    shutil.rmtree(tmp_path / "out")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a").write_text("in the way")
    with pytest.raises(UqsegError, match=r"Cannot write.*1 of 2"):
        batch()
    assert voxels(tmp_path / "out/b/segmentation.nii.gz").shape == (96, 96, 4)


def test_other_columns_pass_through_as_text(batch, tmp_path):
    (tmp_path / "cases.csv").write_text("image,label,dice,Visit\na/oct.mhd,a/reference.mhd,=1+1,<script>01\n")
    batch()
    (row,), (scores,) = (read_csv(tmp_path / "out" / name) for name in ("cases.csv", "metrics.csv"))
    assert (row["dice"], scores["list_dice"], scores["visit"]) == ("'=1+1", "'=1+1", "<script>01")
    assert read_json(tmp_path / "out/oct/summary.json")["columns"] == {"dice": "=1+1", "visit": "<script>01"}
    assert "visit: &lt;script&gt;01" in (tmp_path / "out/oct/report.html").read_text()


def test_a_converted_training_scan_is_refused_in_training_and_in_evaluation(oct_model, tmp_path):
    name = read_json(oct_model.folder / "splits.json")["train"][0]["case"]
    scan = read_scan(next(oct_model.data.glob(f"*/{name}/oct.mhd")))
    write_nifti(tmp_path / "copy.nii.gz", scan.voxels.astype(np.float32)[::-1], scan.grid)
    write_metaimage(tmp_path / "label.mha", np.ones_like(scan.voxels, np.uint8), scan.grid.spacing)
    (tmp_path / "cases.csv").write_text("image,label,split\ncopy.nii.gz,label.mha,test\n")
    with pytest.raises(UqsegError, match=f"copy.nii.gz is a copy of {name}"):
        oct_model.run("evaluate", tmp_path, tmp_path / "out")

    other = next(path for path in oct_model.data.glob("RETOUCH*/*/oct.mhd") if path != scan.path)
    with (tmp_path / "cases.csv").open("a") as stream:
        stream.writelines(
            f"{path},{path.with_name('reference.mhd')},{split}\n"
            for path, split in [(scan.path, "train"), (other, "val")]
        )
    with pytest.raises(UqsegError, match=r"\(train\) is a copy of .*copy.nii.gz \(test\)"):
        Trained(oct_model.bundle, tmp_path, None).train_again(tmp_path / "model")

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from monai.bundle import ConfigWorkflow

from tests.helpers import OCT, ROOT
from uqseg.errors import user_error
from uqseg.evaluation.bootstrap import Bootstrap
from uqseg.study.blocks import Number, Table, shown
from uqseg.study.cost import TensorMemory
from uqseg.study.findings import _answer


def test_tensor_memory_counts_what_is_alive_at_once():
    given = torch.zeros(9000)
    with TensorMemory() as memory:
        given[:10].add_(1)
        for _ in range(5):
            torch.zeros(1000).add_(1).view(10, 100).sin()
    assert memory.peak == 8000


def test_a_table_keeps_the_order_of_ragged_rows_and_splits_intervals_for_csv():
    table = Table("", "", [{"a": "x", "d": Number(0.5, [0.25, 0.75])}, {"a": "y", "b": 1, "d": Number(None)}])
    assert table.columns == ["a", "b", "d"]
    assert next(table.csv_rows()) == {"a": "x", "b": None, "d": 0.5, "d, low": 0.25, "d, high": 0.75}
    assert [shown(cell) for cell in (None, 0.5, 1234, 0.000012345, 1234.5)] == [
        "n/a",
        "0.500",
        "1,234",
        "1.2e-05",
        "1,230",
    ]


def test_the_findings_compare_methods_case_by_case():
    class Result(SimpleNamespace):
        __hash__ = object.__hash__

    generator = np.random.default_rng(0)
    bootstrap = Bootstrap([{"patient": str(number)} for number in range(20)])
    dice, luck = generator.random(20), generator.normal(0, 0.1, 20)
    scores = {"a little worse on each": dice - 0.002, "best": dice, "worse by luck": dice + luck - luck.mean() - 0.01}
    results = [Result(name=name, bootstrap=bootstrap) for name in scores]
    answer = _answer(results, "Dice", lambda result: bootstrap.means(scores[result.name]), 1, "")
    assert answer == f"Dice: best, at {dice.mean():.3f}. These data cannot tell it from: worse by luck."

    bootstrap = Bootstrap([{"patient": str(number % 5)} for number in range(20)])
    results = [Result(name=name, bootstrap=bootstrap) for name in scores]
    assert "a little worse" in _answer(results, "Dice", lambda result: bootstrap.means(scores[result.name]), 1, "")


def test_a_study_that_could_not_see_its_overlays_is_refused(oct_model, tmp_path):
    files = [str(ROOT / "bundles" / OCT / "configs" / name) for name in ("compare.yaml", "small.yaml")]
    workflow = ConfigWorkflow(files, dataset_dir=oct_model.data, output_dir=tmp_path)
    workflow.initialize()
    with pytest.raises(RuntimeError) as caught:
        workflow.run()
    assert "Start it with uqseg compare" in str(user_error(caught.value))

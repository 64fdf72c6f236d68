import numpy as np
import pytest

from tests.helpers import OCT, save_picture
from uqseg.cli import run_command
from uqseg.console import log
from uqseg.errors import UqsegError


@pytest.fixture
def said(monkeypatch):
    lines = []
    monkeypatch.setattr(log, "info", lambda text: lines.extend(text.splitlines()))
    return lines


def test_a_good_data_set_is_listed_with_the_splits_of_training(model, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_command(["check", model.bundle, str(model.data)])
    assert said[-1] == "No problems."
    assert sum(" val " in line and "mm3" in line for line in said) == 2
    assert any(line.startswith("IRF (label value 1) is in" if model.bundle == OCT else "Skull: ") for line in said)
    assert not list(tmp_path.iterdir())


def test_every_problem_is_listed_at_once(tmp_path, said):
    layers = np.arange(32, dtype=np.uint8)[:, None].repeat(40, 1)
    for index, name in enumerate("abcdefg"):
        save_picture(tmp_path / f"{name}.png", layers + index)
    save_picture(tmp_path / "copy.bmp", layers)
    save_picture(tmp_path / "blank.png", layers * 0)
    for name, mask in {"one": layers // 16, "two": layers // 12, "small": layers[1:] // 16}.items():
        save_picture(tmp_path / f"{name}.png", mask)
    rows = {
        "a.png,one.png,p1,train": None,
        "b.png,one.png,p2,val": None,
        "c.png,one.png,p1,test": "Patient p1 is in both train and test",
        "d.png,two.png,p3,test": "two.png holds the label value 2",
        "e.png,small.png,p4,train": "small.png is on another grid",
        "f.png,one.png,p5,holdout": "line 7, has split 'holdout'",
        "copy.bmp,one.png,p6,test": "copy.bmp (test) is a copy of",
        "blank.png,one.png,p7,train": "blank.png is blank",
        "gone.png,one.png,p8,train": "gone.png does not exist",
        "g.png,,,": None,
        "g.png,,p9,": "g.png is listed 2 times",
    }
    (tmp_path / "cases.csv").write_text("\n".join(["image,label,patient,split", *rows]))
    with pytest.raises(UqsegError, match="8 problems"):
        run_command(["check", OCT, str(tmp_path)])
    problems = [line for line in said if line.startswith("problem: ")]
    assert [cause for cause in filter(None, rows.values()) if not any(cause in line for line in problems)] == []

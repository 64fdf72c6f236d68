from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import touch
from uqseg.data.cases import Case
from uqseg.data.split_record import select_items
from uqseg.data.splits import Splits
from uqseg.errors import UqsegError
from uqseg.files import write_json

SHARES = {"val": 0.15, "calibration": 0.15, "test": 0.2}


def cases(groups, scans_each=1):
    return [
        Case(Path(f"{name}.png"), Path("label.png"), name, f"{group}{patient}", group)
        for group, patients in groups.items()
        for patient in range(patients)
        for name in (f"{group}{patient}_{scan}" for scan in range(scans_each))
    ]


def split(cases, shares=SHARES, seed=0, **options):
    return Splits(cases, shares=shares, seed=seed, **options)


@given(sizes=st.lists(st.integers(2, 30), min_size=1, max_size=4), seed=st.integers(0, 99))
def test_patients_stay_whole_and_groups_stay_in_proportion(sizes, seed):
    groups = dict(zip("abcd", sizes, strict=False))
    splits = split(cases(groups, scans_each=2), seed=seed)

    assert len({(case.patient, case.split) for case in splits.cases}) == sum(sizes)
    counts = Counter((case.group, case.split) for case in splits.cases)
    for name, patients in splits.patients.items():
        for group, size in groups.items():
            assert abs(counts[group, name] / 2 - patients * size / sum(sizes)) < 2
    assert splits.patients["train"] and splits.patients["val"]
    assert sum(sizes) < 40 or splits.patients["calibration"] >= 9


def test_the_seed_decides_and_the_order_does_not():
    some = cases({"a": 10, "b": 10})
    assert set(split(some).cases) == set(split(some[::-1]).cases) != set(split(some, seed=1).cases)


def test_the_papers_splits():
    costa = split(
        [replace(case, split="test") for case in cases({"Guys": 60, "HH": 60, "ADAM": 50})],
        {"val": 0.1667, "calibration": 0, "test": 0.1167},
        keep_given="false",
        train_groups="Guys,HH",
    )
    assert costa.patients == {"train": 86, "val": 20, "calibration": 0, "test": 14 + 50}
    assert {case.split for case in costa.cases if case.group == "ADAM"} == {"test"}
    retouch = split(cases({"C": 24, "S": 24, "T": 22}), {"val": 0.0667, "calibration": 0, "test": 0.3333})
    assert retouch.patients == {"train": 42, "val": 5, "calibration": 0, "test": 23}


def test_given_splits_are_kept_and_val_comes_out_of_train():
    given = [replace(case, split="test" if index < 5 else "train") for index, case in enumerate(cases({"a": 20}))]
    splits = split(given)
    assert splits.cases[:5] == given[:5]
    assert splits.patients == {"train": 12, "val": 3, "calibration": 0, "test": 5}


def test_only_the_test_split_is_given():
    given = [replace(case, split="test" * (index < 5)) for index, case in enumerate(cases({"a": 20}))]
    assert split(given).patients == {"train": 9, "val": 3, "calibration": 3, "test": 5}


def test_refusals(tmp_path):
    first, second = cases({"a": 1}, scans_each=2)
    with pytest.raises(UqsegError, match="Patient a0 is in both train and test"):
        split([replace(first, split="train"), replace(second, split="test")])
    with pytest.raises(UqsegError, match="one in val"):
        split([first])
    with pytest.raises(UqsegError, match="No labelled cases"):
        split([replace(first, label=None)])
    with pytest.raises(UqsegError, match="--train_groups"):
        split([first], train_groups="b")
    with pytest.raises(UqsegError, match="nothing to train on"):
        split([first], {"val": 0.5, "test": 0.5})
    twins = [replace(case, image=tmp_path / case.image) for case in cases({"a": 2})]
    for twin in twins:
        twin.image.write_text("the same")
    with pytest.raises(UqsegError, match="is a copy of"):
        split(twins)


def on_disk(folder, some):
    return [replace(case, image=touch(folder, case.image)[0]) for case in some]


@pytest.fixture
def trained(tmp_path):
    splits = split(on_disk(tmp_path / "data", cases({"a": 10})))
    write_json(tmp_path / "splits.json", splits.record)

    def select(some, name="test"):
        items = select_items(some, split=name, splits_file=tmp_path / "splits.json", labelled=True)
        return {item["case"].name for item in items}

    return splits.cases, select


def test_evaluation_follows_the_saved_splits_whatever_the_list_now_says(trained):
    some, select = trained
    renamed = [replace(case, name=f"new {case.name}", patient="", split="test") for case in some]
    for name in ("train", "test"):
        assert select(renamed, name) == {f"new {case.name}" for case in some if case.split == name}


def test_a_new_scan_of_a_training_patient_is_no_test_case(trained, tmp_path):
    some, select = trained
    patient = next(case.patient for case in some if case.split == "train")
    new = [Case(Path(f"{name}.png"), Path("label.png"), name, who) for name, who in [("later", patient), ("new", "z")]]
    chosen = select([replace(case, split="") for case in some] + on_disk(tmp_path, new))
    assert chosen == {"new"} | {case.name for case in some if case.split == "test"}


def test_another_data_set_with_the_same_names_is_all_test(trained, tmp_path, caplog):
    other = on_disk(tmp_path / "other", cases({"a": 10}))
    assert len(trained[1](other)) == 10
    assert "such as a0, are taken to mean other people" in caplog.text
    with pytest.raises(UqsegError, match="No cases found in the val split"):
        trained[1](other, "val")

import json
from pathlib import Path

import pytest

from bundles.costa_effens.scripts import costa_cases
from bundles.retouch_uq.scripts import retouch_cases
from tests.helpers import touch
from uqseg.data.cases import Case, with_names
from uqseg.data.discovery import find_cases
from uqseg.errors import UqsegError


def test_retouch_as_released(tmp_path):
    cirrus, topcon = "TrainingCirrus/RETOUCH-TrainingSet-Cirrus/TRAIN001", "RETOUCH-TrainingSet-Topcon/TRAIN050"
    touch(
        tmp_path, *(f"{case}/{name}" for case in (cirrus, topcon) for name in ("oct.mhd", "oct.raw", "reference.mhd"))
    )
    touch(tmp_path, "RETOUCH-TestSet-Spectralis/TEST015/oct.mhd", f"{cirrus}/._oct.mhd", ".DS_Store")

    cases = find_cases(tmp_path, retouch_cases)

    assert {(case.name, case.group, case.label) for case in cases} == {
        ("TRAIN001", "Cirrus", tmp_path / cirrus / "reference.mhd"),
        ("TRAIN050", "Topcon", tmp_path / topcon / "reference.mhd"),
        ("TEST015", "Spectralis", None),
    }
    assert {case.class_names for case in cases} == {("IRF", "SRF", "PED")}
    assert [case.name for case in find_cases(tmp_path / cirrus / "oct.mhd", retouch_cases)] == ["TRAIN001"]


@pytest.mark.parametrize("by_centre", [False, True])
def test_costa_as_released(tmp_path, by_centre):
    scans = {"IXI013-HH-1212-MRA_IXI-HH": "Tr", "10021B-TOF_ADAM": "Tr", "10021F-TOF_ADAM": "Tr", "07_LocH1": "Ts"}
    for name, part in scans.items():
        inner = f"{name.rpartition('_')[2] * by_centre}/{name}.nii.gz"
        touch(tmp_path, f"images{part}/{inner}", f"labels{part}/{inner}")

    cases = find_cases(tmp_path, costa_cases)

    assert {(case.name, case.group, case.patient, case.split) for case in cases} == {
        ("IXI013-HH-1212-MRA_IXI-HH", "IXI-HH", "IXI-HH-IXI013-HH-1212-MRA", ""),
        ("10021B-TOF_ADAM", "ADAM", "ADAM-10021", ""),
        ("10021F-TOF_ADAM", "ADAM", "ADAM-10021", ""),
        ("07_LocH1", "LocH1", "LocH1-07", "test"),
    }
    assert all(case.label == Path(str(case.image).replace("/images", "/labels")) for case in cases)


def test_images_with_labels_and_plain_folders(tmp_path):
    touch(tmp_path, "set/images/a.jpg", "set/labels/a.png", "set/images/b.jpg")
    touch(
        tmp_path,
        "plain/x/c.PNG",
        "plain/notes.txt",
        "plain/out/c/segmentation.nii.gz",
        "plain/out/c/uncertainty.nii.gz",
    )
    paired = find_cases(tmp_path / "set", retouch_cases)
    assert [(case.name, case.label) for case in paired] == [("a", tmp_path / "set/labels/a.png"), ("b", None)]
    assert [case.name for case in find_cases(tmp_path / "plain", retouch_cases)] == ["c"]


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["/d/a.nii.gz", "/d/b.v2.png"], ["a", "b.v2"]),
        (["/d/p1/scan.nii", "/d/p2/scan.nii"], ["p1", "p2"]),
        (["/d/p1/a.png", "/d/p1/b.png", "/d/p2/a.png", "/d/p2/b.png"], ["p1_a", "p1_b", "p2_a", "p2_b"]),
        (["/d/p1/v/s.nii", "/d/p2/v/s.nii"], ["p1_v_s", "p2_v_s"]),
        (["/d/a.png", "/d/a.jpg"], ["d_a.png", "d_a.jpg"]),
        (["/x/Scan.png", "/y/scan.png"], ["x", "y"]),
        (["/d/index.html.png"], ["d"]),
    ],
)
def test_names_never_clash(paths, names):
    assert [case.name for case in with_names([Case(Path(path)) for path in paths])] == names


CLEAN = "image,label,patient,split\nscans/a é.png,masks/a.png,007,train\nscans/b.png,,p2,val\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("image,label", "Image,LABEL").replace("train", "Training"),
        "\n" + CLEAN + ",,,\n\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        "My scans,,,\n,,,\n" + CLEAN,
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
        CLEAN + "image,label,patient,split",
    ],
)
def test_case_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "list.csv").write_text(text, encoding="utf-8", newline="")
    assert find_cases(tmp_path / "list.csv", retouch_cases) == [
        Case(tmp_path / "scans/a é.png", tmp_path / "masks/a.png", "a é", "007", split="train"),
        Case(tmp_path / "scans/b.png", None, "b", "p2", split="val"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"scan,mask\na.png,b.png\n", "no column called image"),
        (b"image,split\na.png,holdout\n", "line 2, has split 'holdout'"),
        (b"image,label\n,b.png\n", "line 2, names no image"),
        (b"image\na,b.png\n", "more cells"),
        (b"image\na.png\na.png\n", "listed 2 times"),
        (b'image\n"a.png\nb.png\n', "stray quote"),
        (b"image,annotated_slices\na.png,3-Jan\n", "line 2, has annotated_slices '3-Jan'"),
        (b"image,labelled slices\na.png,3\n", "Rename it to annotated_slices"),
        (b"image,spacing\na.png,0.01\n", "line 2, has spacing"),
        (b"image,label\n", "No cases found"),
        (b"image,patient_id\na.png,1\n", "patient_id.*Rename it to patient"),
        ("image\né.png\n".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_bad_case_lists(tmp_path, content, cause):
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(UqsegError, match=cause):
        find_cases(tmp_path / "list.csv", retouch_cases)


ROWS = [
    {"image": "scans/a é.png", "label": "masks/a.png", "patient": "007", "split": "train"},
    {"Image": "./scans/b.png", "label": None, "patient": "p2", "split": "val"},
]
UNSPLIT = [{key: value for key, value in row.items() if key != "split"} for row in ROWS]


@pytest.mark.parametrize(
    "content", [ROWS, {"cases": ROWS}, {"name": "x", "training": UNSPLIT[:1], "validation": UNSPLIT[1:]}]
)
def test_json_lists_give_the_cases_of_the_csv(tmp_path, content):
    (tmp_path / "list.csv").write_text(CLEAN, encoding="utf-8")
    (tmp_path / "list.json").write_text(json.dumps(content), encoding="utf-8-sig")
    assert find_cases(tmp_path / "list.json", retouch_cases) == find_cases(tmp_path / "list.csv", retouch_cases)


@pytest.mark.parametrize(
    ("slices", "spacing"),
    [
        ("0 2-4", "0.01 0.004"),
        ('"0;2;3;4"', "0,01 0,004"),
        ("[0, 2, 3, 4]", "0.01x0.004"),
        ("4.0 2 - 3,0", "0.01,0.004"),
    ],
)
def test_a_case_s_own_columns(tmp_path, slices, spacing):
    header = "image;Annotated Slices;spacing;brain_mask;Eye;visit;Patient Name;date of birth;DOB"
    (tmp_path / "list.csv").write_text(f"{header}\na.png;{slices};{spacing};b.png;OD;01;Ottoline;1931;1931")
    (case,) = find_cases(tmp_path / "list.csv", retouch_cases)
    assert (case.annotated_slices, case.spacing, case.brain_mask) == ((0, 2, 3, 4), (0.01, 0.004), tmp_path / "b.png")
    assert case.columns == (("eye", "OD"), ("visit", "01"))


@pytest.mark.parametrize("layout", [retouch_cases, costa_cases])
@pytest.mark.parametrize(
    ("channel", "description"),
    [
        ("", {"modality": {"0": "OCT"}, "labels": {"0": "background", "1": "IRF", "2": "SRF"}, "training": []}),
        ("_0000", {"channel_names": {"0": "OCT"}, "labels": {"background": 0, "SRF": 2, "IRF": 1, "ignore": 3}}),
    ],
)
def test_decathlon_and_nnunet_folders(tmp_path, layout, channel, description):
    a, label, b, _ = touch(
        tmp_path,
        f"imagesTr/a{channel}.nii.gz",
        "labelsTr/a.nii.gz",
        f"imagesTs/b{channel}.nii.gz",
        "labelsTr/._a.nii.gz",
    )
    (tmp_path / "dataset.json").write_text(json.dumps(description))
    cases = find_cases(tmp_path, layout)
    assert [(case.image, case.label, case.split) for case in cases] == [(a, label, ""), (b, None, "test")]
    assert cases[0].class_names == (("IRF", "SRF") if layout is retouch_cases else ())
    assert cases[0].ignore_label == (3 if channel else None)
    assert find_cases(tmp_path / "dataset.json", layout) == cases

    (tmp_path / "dataset.json").write_text(json.dumps({"channel_names": {"0": "TOF", "1": "T1"}}))
    with pytest.raises(UqsegError, match="describes 2 channels"):
        find_cases(tmp_path, layout)


def test_folders_of_pictures_as_stacks_with_labels_and_brain_masks(tmp_path):
    touch(tmp_path, *(f"{folder}/{index}.png" for folder in ("images/a", "images/b", "labels/a") for index in (9, 10)))
    touch(tmp_path, "labels/b.nii.gz", "brain_masks/b.nii.gz")
    (tmp_path / "images" / "a" / "loop").symlink_to(tmp_path)
    assert len(find_cases(tmp_path, costa_cases)) == 4
    a, b = find_cases(tmp_path, costa_cases, stack=True)
    assert (a.name, a.label, a.brain_mask, [file.stem for file in a.files]) == (
        "a",
        tmp_path / "labels/a",
        None,
        ["9", "10"],
    )
    assert (b.label, b.brain_mask) == (tmp_path / "labels/b.nii.gz", tmp_path / "brain_masks/b.nii.gz")

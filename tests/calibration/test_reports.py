"""What prediction says with a calibration, and without one."""

import nibabel as nib
import numpy as np
import pytest
import yaml

from tests.helpers import MRA, read_csv, read_json, save_nifti, save_picture, voxels
from uqseg.data.formats import read_scan
from uqseg.errors import UqsegError
from uqseg.files import write_json

DECISIONS = ("intervals", "estimated_dice", "review", "out_of_distribution")


def test_a_calibrated_run_reports_the_same_in_the_summary_the_table_and_the_page(calibrated, tmp_path):
    summary = calibrated.summary(tmp_path)
    (row,), page = read_csv(tmp_path / "cases.csv"), (tmp_path / summary["case"] / "report.html").read_text()

    assert summary["calibrated"] and row["calibrated"] == "True" and "Not calibrated" not in page
    for name, amount in summary["amounts"].items():
        interval = summary["intervals"][name]
        assert 0 <= interval["low"] <= amount < interval["high"] and interval["level"] == 0.9
        assert (float(row[f"{name}_low"]), float(row[f"{name}_high"])) == (interval["low"], interval["high"])
        assert float(row[f"{name}_uncertainty"]) == summary["uncertainty"]["classes"][name]
    assert float(row["estimated_dice"]) == summary["estimated_dice"]
    assert f"Estimated Dice {summary['estimated_dice']:.2f}" in page and "90% interval" in page
    assert row["review_reason"] == summary["review"]["reason"] and row["review_reason"] in page
    assert "not a medical device" in page and summary["calibration"]["simulated"]


def test_an_uncalibrated_model_says_so_and_shows_no_decisions(model, tmp_path):
    summary = model.summary(tmp_path)
    assert not summary["calibrated"] and "uqseg calibrate" in summary["calibration"]["why_not"]
    assert [summary[key] for key in DECISIONS] == [None] * 4
    assert "estimated_dice" not in read_csv(tmp_path / "cases.csv")[0]
    for page in (tmp_path / "index.html", tmp_path / summary["case"] / "report.html"):
        assert "Not calibrated" in page.read_text() and "Estimated Dice" not in page.read_text()
    with pytest.raises(UqsegError, match="there is no calibration"):
        model.summary(tmp_path, calibrated=True)


def test_the_probabilities_are_scaled_and_the_mask_follows_unless_told_not_to(calibrated_mra, tmp_path):
    model = calibrated_mra.copy(tmp_path / "model")
    own = {"smallest_island": 0, "variance_threshold": "none", "probabilities": True, "prepare#spacing": None}

    def run(name, **options):
        case = tmp_path / name / model.summary(tmp_path / name, **own, **options)["case"]
        return voxels(case / "probabilities.nii.gz")[..., 1], voxels(case / "segmentation.nii.gz")

    raw, raw_mask = run("raw", calibrated=False)
    structure = raw >= 0.25
    for follows in (True, False):
        fit = model.calibrate(**own, calibrated_mask=follows)["scaling"]
        scaled, mask = run(str(follows), calibrated_mask=follows, calibrated=True)
        logits = np.log(raw[structure] / (1 - raw[structure])) / fit["temperature"] + fit["bias"][0]
        np.testing.assert_allclose(scaled[structure], 1 / (1 + np.exp(-logits)), atol=2e-3)
        assert np.array_equal(mask, scaled > 0.5 if follows else raw_mask)
    assert not np.array_equal(scaled > 0.5, raw_mask)


def test_the_level_and_the_risk_are_chosen_in_prediction(calibrated, tmp_path):
    lax, strict = (calibrated.summary(tmp_path, level=level, risk=risk) for level, risk in ((0.5, 0.999), (0.99, 0.01)))
    assert "Dice" not in lax["review"]["reason"] and strict["review"]["flag"] and strict["review"]["reason"]
    assert all(interval["low"] is not None for interval in lax["intervals"].values())
    for interval in strict["intervals"].values():
        assert (interval["low"], interval["patients_needed"]) == (None, 99) and "needs 99" in interval["note"]


def test_a_scan_of_another_kind_is_flagged_and_its_interval_not_guaranteed(calibrated, tmp_path):
    scan = read_scan(calibrated.one_scan)
    path = save_nifti(tmp_path / "inverted.nii.gz", scan.voxels.max() - scan.voxels, scan.grid.affine)
    reading = {"skull": "present"} if calibrated.bundle == MRA else {"axes": "lateral,depth,bscan"}
    ordinary, odd = calibrated.summary(tmp_path / "a"), calibrated.summary(tmp_path / "b", path, **reading)

    assert not ordinary["out_of_distribution"]["flag"] and all(i["guaranteed"] for i in ordinary["intervals"].values())
    assert odd["out_of_distribution"]["flag"] and odd["review"]["flag"] and "unlike" in odd["review"]["reason"]
    assert not any(interval["guaranteed"] for interval in odd["intervals"].values())
    assert "(not guaranteed)" in (tmp_path / "b/inverted/report.html").read_text()


def test_volumes_do_not_vouch_for_a_single_bscan(calibrated_oct, tmp_path):
    path = save_picture(tmp_path / "one.png", read_scan(calibrated_oct.one_scan).voxels[:, :, 2].T)
    summary = calibrated_oct.summary(tmp_path / "out", path)
    assert summary["unit"] == "pixels" and "zones" not in summary
    assert all("calibrated on volumes" in i["note"] and not i["guaranteed"] for i in summary["intervals"].values())


@pytest.mark.parametrize(
    ("fixture", "options", "named"),
    [
        ("calibrated_oct", {"samples": 4}, "samples (3, now 4)"),
        ("calibrated_oct", {"method": "mc_dropout"}, "method (tta, now mc_dropout)"),
        ("calibrated_oct", {"tta_degrees": 10}, "the method's settings"),
        ("calibrated_oct", {"prepare#size": [32, 32]}, "preprocessing"),
        ("calibrated_oct", {"skip_below": 0.3}, "skip_below"),
        ("calibrated_oct", {"calibrated_mask": "false"}, "calibrated_mask"),
        ("calibrated_mra", {"smallest_island": 5}, "smallest_island"),
        ("calibrated_mra", {"largest_component": "true"}, "largest_component"),
        ("calibrated_mra", {"variance_threshold": 0.1}, "variance_threshold"),
        ("calibrated_mra", {"overlap": 0.5}, "windows"),
        ("calibrated_mra", {"balanced": False}, "the method's settings"),
    ],
)
def test_a_change_that_could_move_the_mask_voids_the_calibration(request, tmp_path, fixture, options, named):
    summary = request.getfixturevalue(fixture).summary(tmp_path, **options)
    assert not summary["calibrated"] and summary["intervals"] is None and named in summary["calibration"]["why_not"]


def test_other_changes_do_not(calibrated, tmp_path):
    options = {"seed": 3, "skip_work": "false", "measures": "all", "probabilities": True, "amp": False}
    assert calibrated.summary(tmp_path, **options)["calibrated"]


def test_a_users_own_step_voids_it_until_it_is_calibrated_with_that_step(calibrated_mra, tmp_path):
    step = {"_target_": "Lambdad", "keys": "pred", "func": "$lambda mask: mask.copy()", "track_meta": False}
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump({"+postprocessing#transforms": [step]}))
    model, preset = calibrated_mra.copy(tmp_path / "model"), str(tmp_path / "mine.yaml")
    assert "added steps" in model.summary(tmp_path / "out", preset=preset)["calibration"]["why_not"]
    model.calibrate(preset=preset)
    assert model.summary(tmp_path / "out", preset=preset)["calibrated"]
    assert model.summary(tmp_path / "out")["calibrated"]


def test_new_weights_void_it_and_the_earlier_model_takes_its_own_along(calibrated_oct, tmp_path):
    model = calibrated_oct.copy(tmp_path / "model").train_again(tmp_path / "model")
    (previous,) = (model.folder / "previous").iterdir()
    assert not model.summary(tmp_path / "out")["calibrated"]
    assert model.summary(tmp_path / "out", model_dir=previous)["calibrated"]
    (model.folder / "calibration.json").write_bytes((previous / "calibration.json").read_bytes())
    assert "in weights." in model.summary(tmp_path / "out")["calibration"]["why_not"]


def test_the_chosen_variance_threshold_corrects_the_mask(calibrated_mra, tmp_path):
    model = calibrated_mra.copy(tmp_path / "model")
    record, amounts = read_json(model.folder / "calibration.json"), []
    for threshold in (0.25, 1e-4):
        record["fits"][0]["variance_threshold"] = threshold
        write_json(model.folder / "calibration.json", record)
        summary = model.summary(tmp_path / "out")
        amounts.append(summary["amounts"]["vessel"])
    case = tmp_path / "out" / summary["case"]
    assert summary["calibration"]["variance_threshold"] == 1e-4 and amounts[1] < amounts[0]
    assert not voxels(case / "segmentation.nii.gz")[voxels(case / "variance.nii.gz") > 1e-4].any()


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "Delete it"), ('{"format_version": 1, "fits": [{}]}', "not a record"), ('{"format_version": 9}', "Upgrade")],
)
def test_a_damaged_or_newer_record_is_refused(oct_model, tmp_path, text, message):
    model = oct_model.copy(tmp_path / "model")
    (model.folder / "calibration.json").write_text(text)
    with pytest.raises(UqsegError, match=message):
        model.summary(tmp_path / "out")
    assert not model.summary(tmp_path / "out", calibrated=False)["calibrated"]


def test_evaluation_scores_the_decisions(calibrated_mra, tmp_path):
    out = calibrated_mra.run("evaluate", calibrated_mra.data, tmp_path)
    cases = [read_json(path) for path in out.glob("*/summary.json")]
    sizes = [(c["intervals"]["vessel"], c["metrics"]["classes"]["vessel"]["reference_amount"]) for c in cases]
    decisions = read_json(out / "metrics.json")["decisions"]
    assert decisions["intervals"]["vessel"]["coverage"] == np.mean([i["low"] <= n <= i["high"] for i, n in sizes])
    errors = [abs(case["estimated_dice"] - case["metrics"]["dice"]) for case in cases]
    assert decisions["estimated_dice_error"] == pytest.approx(np.mean(errors))


def test_the_decisions_do_not_depend_on_how_the_file_was_stored(calibrated_mra, tmp_path):
    image = nib.load(calibrated_mra.one_scan)
    nib.save(image.as_reoriented([[2, -1], [0, 1], [1, -1]]), tmp_path / "turned.nii.gz")
    first, second = (
        calibrated_mra.summary(tmp_path / "a"),
        calibrated_mra.summary(tmp_path / "b", tmp_path / "turned.nii.gz"),
    )
    assert first["estimated_dice"] == pytest.approx(second["estimated_dice"])
    assert first["intervals"]["vessel"]["high"] == pytest.approx(second["intervals"]["vessel"]["high"])
    places = [[region["position_mm"] for region in summary["regions"]] for summary in (first, second)]
    assert places[0] and np.allclose(*places, atol=2e-3)

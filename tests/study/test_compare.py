import re
import shutil

import pytest

from bundles.retouch_uq.scripts.study import METHODS
from tests.helpers import BRIEF, MRA, OCT, ROOT, TINY, read_csv, read_json
from tests.workflows.test_commands import monai
from uqseg.errors import UqsegError
from uqseg.study import cost
from uqseg.study.scoring import Scorer
from uqseg.workflows import run_workflow

SIZES = {key: value for key, value in TINY[OCT].items() if key != "calibrate"}
OCT_STUDY = SIZES | {"epochs": 1, "steps_per_epoch": 25, "members": 3, "samples": 4, "test_share": 0.3}
OCT_STUDY["loss"] = "foreground_dice_ce"
QUICK = {"method": "baseline,tta", "samples": 2}


@pytest.fixture(scope="module", autouse=True)
def time_one_run():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cost, "_SECONDS_TO_TIME", 0)
        yield


@pytest.fixture(scope="module")
def oct_study(oct_model, tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    run_workflow(
        "compare", OCT, oct_model.data, output_dir=out, losses="ce,foreground_dice_ce", published=True, **OCT_STUDY
    )
    return out


@pytest.fixture
def scored(monkeypatch):
    """The cases that get evaluated. A run breaks before the case that would make them more than `scored.limit`."""

    class Scored(list):
        limit = 99

    cases, score = Scored(), Scorer._score_case

    def watched(scorer, item, key, jobs, *rest):
        if len(cases) == cases.limit:
            raise KeyboardInterrupt
        cases.append((item["case"].name, [job.entry.name for job in jobs]))
        return score(scorer, item, key, jobs, *rest)

    monkeypatch.setattr(Scorer, "_score_case", watched)
    return cases


def headings(out):
    return set(re.findall(r"<h3>((?:Table|Figures?) [^:<]+):", (out / "report.html").read_text()))


def table(out, name):
    return {next(iter(row.values())): row for row in read_csv(out / "tables" / f"{name}.csv")}


def test_the_oct_report_has_every_table_and_figure_of_the_paper(oct_study):
    assert headings(oct_study) == {f"Table {n}" for n in (1, 2, 3)} | {f"Figure {n}" for n in range(6, 13)}
    page = (oct_study / "report.html").read_text()
    assert "Model trained on simulated data" in page and "http" not in re.sub(r'"data:[^"]+"', "", page)
    links = re.findall(r'href="([^#"]+)"', page)
    assert len(links) > 20 and all(read_csv(oct_study / link)[0]["trained_on"] == "simulated" for link in links)
    assert set(table(oct_study, "overview")) == {*METHODS, "dropout_ensemble of 2"}
    assert table(oct_study, "table_2_dice")["tta"]["Mean by volume (paper)"] == "0.509"
    costs = table(oct_study, "cost_of_each_method")
    assert [costs[name]["Passes"] for name in ("baseline", "tta", "ensemble", "dropout_ensemble")] == list("1436")


def test_methods_that_can_share_a_model_do(oct_study):
    folders = {path.name for path in (oct_study / "models").iterdir()}
    assert folders == {"unet", "loss_attenuation", "error_prediction", "error_prediction_frozen", "loss_ce"}
    dice = {name: row["Mean by volume"] for name, row in table(oct_study, "table_2_dice").items()}
    default_loss = table(oct_study, "table_1_losses")["foreground_dice_ce"]["Mean by volume"]
    assert dice["baseline"] == dice["error_prediction_frozen"] == default_loss


@pytest.mark.parametrize("method", ["mc_dropout", "dropout_ensemble"])
def test_shared_passes_give_the_figures_of_evaluate(oct_model, oct_study, tmp_path, method):
    out = oct_model.run(
        "evaluate", oct_model.data, tmp_path, model_dir=oct_study / "models" / "unet", method=method, samples=4
    )
    metrics, row = read_json(out / "metrics.json"), table(oct_study, "overview")[method]
    assert [float(row[column]) for column in ("Dice", "Dice, low", "Error AUROC", "AURC")] == pytest.approx(
        [
            metrics["dice"],
            metrics["dice_interval_95"][0],
            metrics["error_detection"]["entropy"]["auroc"],
            metrics["case_ranking"]["pairwise_dice"]["aurc"],
        ]
    )


def test_a_broken_study_goes_on_and_repeats_only_what_a_change_touches(
    oct_model, oct_study, tmp_path, scored, monkeypatch
):
    monkeypatch.setattr("uqseg.study.report.draw_chart", lambda chart: ("", 1))  # Most of each run's time
    models = shutil.copytree(oct_study / "models" / "unet", tmp_path / "models" / "unet")
    trained = read_json(models / "model.json")

    def compare(**options):
        del scored[:]
        run_workflow("compare", OCT, oct_model.data, output_dir=tmp_path, **OCT_STUDY | QUICK | options)
        return read_csv(tmp_path / "per_case.csv")

    scored.limit = 1
    with pytest.raises(KeyboardInterrupt):
        compare()
    scored.limit = 99
    rows = compare()
    assert (len(rows), len(scored)) == (8, 3)
    assert (compare(), scored) == (rows, [])
    compare(method="tta,ensemble")
    assert [names for _, names in scored] == [["ensemble"]] * 4
    compare(band=3)
    assert len(scored) == 4
    assert read_json(models / "model.json") == trained

    compare(steps_per_epoch=2)
    assert read_json(models / "model.json")["weights_sha256"] != trained["weights_sha256"]
    assert read_json(next(models.glob("previous/*/model.json"))) == trained


def test_a_failed_case_is_named_and_users_text_stays_text(oct_model, tmp_path):
    data = shutil.copytree(oct_model.data, tmp_path / "data")
    scans = sorted(data.glob("RETOUCH-T*/*/oct.mhd"), key=lambda path: path.parent.name)[:7]
    splits, odd = ["train"] * 3 + ["val"] + ["test"] * 3, "=<b>$\\bad$"
    lines = [f"{s},{s.with_name('reference.mhd')},{split},{odd}" for s, split in zip(scans, splits, strict=True)]
    (data / "list.csv").write_text("\n".join(["image,label,split,vendor", *lines]))
    scans[-1].write_text("broken")

    with pytest.raises(UqsegError, match="1 failed"):
        options = SIZES | BRIEF | QUICK | {"class_names": [odd, "b", "c"]}
        run_workflow("compare", OCT, data / "list.csv", output_dir=tmp_path, **options)

    page = (tmp_path / "report.html").read_text()
    assert scans[-1].parent.name in page and "=&lt;b&gt;$\\bad$" in page and "<b>" not in page
    assert len(read_csv(tmp_path / "per_case.csv")) == 4
    assert f"'{odd}, n=2" in table(tmp_path, "dice_by_vendor_or_centre")["tta"]


def test_an_empty_test_split_is_refused_before_training(oct_model, tmp_path):
    with pytest.raises(UqsegError, match="Raise --test_share"):
        run_workflow("compare", OCT, oct_model.data, output_dir=tmp_path, test_share=0)
    assert not list(tmp_path.iterdir())


def test_the_mra_study_runs_as_a_bundle_workflow_with_its_overlays(mra_model, tmp_path):
    (tmp_path / "tiny.yaml").write_text(
        "backbone_widths: {unet: [4, 8], deepvesselnet: [1, 1, 1, 1]}\nepochs: 2\nsamples: 2"
    )
    configs = ROOT / "bundles" / MRA / "configs"
    options = {"dataset_dir": mra_model.data, "output_dir": "study", "members": 2, "backbones": "deepvesselnet"}
    options |= {"steps_per_epoch": 2, "val_samples": 1, "train_groups": "IXI-Guys,IXI-HH,ICBM,LocH1"}

    result = monai(
        tmp_path, "comparison", configs, ["compare", "small", tmp_path / "tiny"], **options, published="true"
    )

    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Warning") <= 1  # MONAI warns of trusting configs.
    assert "clDice (paper)" in result.stdout
    out = tmp_path / "study"
    assert headings(out) == {"Table 1", "Table 2", "Table 3", "Figures 2 and 3", "Figure 4A", "Figure 4B", "Figure 5"}
    assert len(table(out, "overview")) == 7
    records = {path.parent.name: read_json(path) for path in out.glob("models/*/model.json")}
    assert (records["unet"]["members"], records["unet"]["architecture"]["widths"]) == (2, [4, 8])
    assert {(record["provenance"]["epochs"], *record["patch_size"]) for record in records.values()} == {(2, 48, 48, 32)}
    stage_two = {name: record["provenance"]["settings"]["stage_two_epoch"] for name, record in records.items()}
    assert (stage_two["unet_stage_one"], stage_two["unet_efficient_ensemble"]) == (0, 2)

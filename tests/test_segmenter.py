import re
from concurrent.futures import ThreadPoolExecutor

import nibabel as nib
import numpy as np
import pytest
import torch
from monai.data import MetaTensor
from monai.networks.nets import BasicUNet, SegResNet
from monai.transforms import LoadImage

from tests.helpers import MRA, OCT, ROOT, read_json, save_picture, voxels
from uqseg import Segmenter
from uqseg.data.formats import read_scan
from uqseg.errors import UqsegError
from uqseg.network import Ensemble
from uqseg.sampling.inferer import SamplingInferer
from uqseg.sampling.passes import DeepEnsemble, MCDropout
from uqseg.sampling.tiling import Slices, Windows


def test_a_path_gives_what_the_command_writes(calibrated, tmp_path):
    options = {"probabilities": True, "measures": "variance"}
    (case,) = calibrated.run("predict", calibrated.one_scan, tmp_path, **options).glob("*/summary.json")
    result = Segmenter(calibrated.bundle, calibrated.folder, samples=3, **options)(calibrated.one_scan)

    np.testing.assert_array_equal(result.mask, voxels(case.with_name("segmentation.nii.gz")))
    np.testing.assert_array_equal(result.maps["entropy"], voxels(case.with_name("uncertainty.nii.gz")))
    np.testing.assert_array_equal(result.maps["variance"], voxels(case.with_name("variance.nii.gz")))
    np.testing.assert_array_equal(result.probabilities.movedim(0, -1), voxels(case.with_name("probabilities.nii.gz")))
    np.testing.assert_allclose(result.mask.affine, nib.load(case.with_name("segmentation.nii.gz")).affine, atol=1e-5)
    written = read_json(case)
    assert result.summary.keys() == written.keys() and result.summary["calibrated"]
    for key in ("amounts", "intervals", "review", "uncertainty", "settings"):
        assert result.summary[key] == written[key]


@pytest.mark.parametrize("form", ["plain", "channel", "microns", "lps"])
def test_a_tensor_gives_what_its_file_gives(model, tmp_path, form):
    scan, segment = read_scan(model.one_scan), Segmenter(model.bundle, model.folder, samples=3)
    scale = 1000 if form == "microns" else 1
    image = nib.Nifti1Image(scan.voxels, np.diag([scale] * 3 + [1]) @ scan.grid.affine)
    image.header.set_xyzt_units("micron" if form == "microns" else "mm")
    nib.save(image, tmp_path / "scan.nii.gz")
    tensor = LoadImage(ensure_channel_first=form == "channel")(tmp_path / "scan.nii.gz")
    if form == "lps":
        tensor.affine, tensor.meta["space"] = torch.diag(torch.tensor([-1, -1, 1, 1.0])).double() @ tensor.affine, "LPS"
    before, result, expected = tensor.clone(), segment(tensor), segment(model.one_scan)

    assert result.mask.shape == result.maps["entropy"].shape == tensor.shape and tensor.equal(before)
    assert result.mask.affine.equal(tensor.affine) and expected.mask.any()
    np.testing.assert_array_equal(result.mask.reshape(expected.mask.shape), expected.mask)
    assert result.summary["amounts"] == pytest.approx(expected.summary["amounts"])


def test_a_picture_as_a_tensor_has_amounts_in_pixels(oct_model, tmp_path):
    picture = save_picture(tmp_path / "scan.png", read_scan(oct_model.one_scan).voxels[:, :, 2].T.astype(np.uint8))
    segment = Segmenter(OCT, oct_model.folder, samples=2)
    result = segment(LoadImage(ensure_channel_first=True)(picture))
    np.testing.assert_array_equal(result.mask[0].reshape(96, 96), segment(picture).mask.reshape(96, 96))
    assert result.summary["unit"] == "pixels"


def test_both_bundles_serve_several_threads_in_one_process(oct_model, mra_model):
    jobs = [(Segmenter(model.bundle, model.folder, samples=4), model.one_scan) for model in (oct_model, mra_model)] * 2
    alone = [segment(scan).maps["entropy"] for segment, scan in jobs]
    with ThreadPoolExecutor(4) as pool:
        together = pool.map(lambda job: job[0](job[1]).maps["entropy"], jobs)
    assert all(first.equal(second) for first, second in zip(alone, together, strict=True))


@pytest.mark.parametrize(
    ("options", "scan", "cause"),
    [
        ({"sample": 3}, None, "Did you mean --samples"),
        ({"samples": 0}, None, "--samples is 0"),
        ({"output_dir": "out"}, None, "means nothing for one scan"),
        ({"method": "ensemble"}, None, "--method ensemble needs"),
        ({}, np.ones((32, 32, 32)), "must be a path or a MetaTensor"),
        ({}, MetaTensor(torch.rand(2, 32, 32, 32)), "several volumes"),
        ({}, MetaTensor(torch.full((32, 32, 32), torch.nan)), "NaN"),
        ({}, MetaTensor(torch.ones(32, 32, 32)), "blank"),
        ({}, "data", "Give one at a time"),
    ],
)
def test_bad_input_is_named(mra_model, options, scan, cause):
    with pytest.raises(UqsegError, match=cause):
        Segmenter(MRA, mra_model.folder, **options)(mra_model.data if isinstance(scan, str) else scan)


def test_an_ensemble_of_a_users_own_networks_is_their_mean():
    networks, image = (
        [SegResNet(out_channels=3, blocks_down=(1, 1), blocks_up=(1,)).eval() for _ in "ab"],
        torch.rand(1, 1, 8, 8, 8),
    )
    (estimate,) = SamplingInferer(DeepEnsemble(2), Windows((8, 8, 8)))(image, Ensemble(networks))
    torch.testing.assert_close(estimate.probabilities, sum(network(image)[0].softmax(0) for network in networks) / 2)


def test_a_users_own_2d_network_is_sampled_and_left_as_it_was():
    network = BasicUNet(2, 3, 2, features=(4,) * 6, dropout=0.3).train()
    inferer = SamplingInferer(MCDropout(4), Slices(), measures="mutual_information")
    (estimate,) = inferer(torch.rand(1, 3, 2, 32, 32), network)
    assert estimate.probabilities.shape == (2, 2, 32, 32) and estimate.maps["mutual_information"].mean() > 0
    assert all(module.training for module in network.modules())


def test_the_manuals_examples_run(oct_model, mra_model, tmp_path, monkeypatch, capsys):
    for model in (oct_model, mra_model):
        (demo := tmp_path / "runs" / "demo" / model.bundle).mkdir(parents=True)
        (demo / "data").symlink_to(model.data)
        (demo / "model").symlink_to(model.folder)
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL):
        exec(example, {})
    assert re.search(r"\{'vessel': [\d.]+\} mm3 .*\n.*pairwise Dice.*\[50, 40, 36\]", capsys.readouterr().out)
    assert (tmp_path / "runs" / "mine" / "index.html").is_file()

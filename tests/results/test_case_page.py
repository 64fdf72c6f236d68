"""The case page, in a real browser."""

import base64
import io
import json
import re
import shutil

import nibabel as nib
import numpy as np
import pytest
from PIL import Image

from tests.helpers import read_json, voxels
from uqseg.results import case_page

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])


def picture(url):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))


def paging(path):
    return json.loads(re.search(r'id="slices">(.*?)</script>', path.read_text())[1])


def test_a_reader_scrolls_switches_overlays_and_jumps_to_regions_offline(calibrated, browser, tmp_path):
    out = calibrated.run("evaluate", calibrated.data, tmp_path / "out")
    summary = max(map(read_json, out.glob("*/summary.json")), key=lambda case: case["region_count"])
    alone = shutil.copy(out / summary["case"] / "report.html", tmp_path / "alone.html")
    page, requests, errors = browser.new_context(offline=True).new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(alone.as_uri())
    count = summary["shape"][2]

    def shown():
        return int(re.search(rf" (\d+) of {count}", page.inner_text("#place"))[1]) - 1

    page.locator("#slider").fill("1")
    first = page.get_attribute("#scan", "src")
    page.keyboard.press("ArrowRight")
    assert shown() == 2 and page.get_attribute("#scan", "src") != first
    page.hover("#stage")
    page.mouse.wheel(0, -100)
    page.wait_for_function("document.getElementById('slider').value == 1")
    for _ in range(3):
        page.keyboard.press("ArrowLeft")
    assert shown() == 0

    page.click("#next")
    assert shown() == summary["regions"][0]["voxel"][2] and page.is_visible("#marker")
    overlays = set()
    for title in ("Uncertainty", "Against the label"):
        page.get_by_label(title, exact=True).check()
        page.wait_for_function("document.getElementById('overlay').naturalWidth > 0")
        overlays.add(page.get_attribute("#overlay", "src"))
    page.keyboard.press("1")
    assert len(overlays) == 2 and not page.is_visible("#overlay")
    page.click("#regions tbody tr:nth-child(2)")
    assert shown() == summary["regions"][1]["voxel"][2]
    page.keyboard.press("ArrowRight" if shown() == 0 else "ArrowLeft")
    assert not page.is_visible("#marker")
    assert not errors and [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]


def test_the_bscans_overlays_are_the_mask_and_each_marker_lies_on_its_pocket(oct_model, tmp_path):
    summary = oct_model.summary(tmp_path)
    case = tmp_path / summary["case"]
    mask, shown = voxels(case / "segmentation.nii.gz"), paging(case / "report.html")
    pictures = [picture(urls["mask"]) if "mask" in urls else np.zeros((96, 96)) for urls in shown["slices"]]
    assert mask.any() and np.array_equal(np.transpose(pictures), mask)
    for region, (index, down, across) in zip(summary["regions"], shown["places"], strict=True):
        assert [int(across * 96), int(down * 96), index] == region["voxel"]


def test_axial_slices_have_the_front_at_the_top_however_the_file_was_stored(mra_model, tmp_path):
    nib.save(nib.load(mra_model.one_scan).as_reoriented([[2, -1], [0, 1], [1, -1]]), tmp_path / "turned.nii.gz")
    name = mra_model.summary(tmp_path)["case"]
    mra_model.run("predict", tmp_path / "turned.nii.gz", tmp_path)
    first, second = (paging(tmp_path / case / "report.html") for case in (name, "turned"))
    mask = voxels(tmp_path / name / "segmentation.nii.gz")[:, :, first["first"]]
    assert first == second and np.array_equal(picture(first["slices"][first["first"]]["mask"]), np.rot90(mask))


def test_a_page_that_would_be_too_large_keeps_every_slice_at_a_coarser_size(mra_model, tmp_path, monkeypatch):
    path = tmp_path / mra_model.summary(tmp_path)["case"] / "report.html"
    fine, size = paging(path)["slices"], path.stat().st_size
    monkeypatch.setattr(case_page, "LARGEST_PAGE", size + case_page._VIEWER_MARKUP - 20_000)
    mra_model.summary(tmp_path, overwrite=True)
    coarse = paging(path)["slices"]
    assert path.stat().st_size < size - 10_000 and picture(coarse[0]["scan"]).size < picture(fine[0]["scan"]).size
    assert [urls.keys() for urls in coarse] == [urls.keys() for urls in fine]

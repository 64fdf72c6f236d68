import re

import pytest
import torch
from monai.bundle import ConfigParser, ConfigWorkflow, verify_net_in_out

from tests.helpers import MRA, OCT, ROOT, read_json
from uqseg import __version__
from uqseg.bundles import activate

BUNDLES = pytest.mark.parametrize("bundle", [ROOT / "bundles" / name for name in (OCT, MRA)], ids=[OCT, MRA])


def config(bundle, name):
    return ConfigParser.load_config_file(bundle / "configs" / f"{name}.yaml")


def options_of(bundle, name):
    keys = list(config(bundle, name))
    return keys[1 : keys.index("check_options")]


@pytest.mark.parametrize(("name", "kind"), [("train", "train"), ("inference", "infer")])
def test_monai_finds_every_standard_property(model, name, kind):
    bundle = ROOT / "bundles" / model.bundle
    activate(bundle)
    options = {"dataset_dir": model.data, "model_dir": model.folder}
    workflow = ConfigWorkflow(str(bundle / "configs" / f"{name}.yaml"), workflow_type=kind, **options)
    workflow.initialize()
    assert workflow.check_properties() == []
    metadata = read_json(bundle / "configs" / "metadata.json")
    assert metadata["version"] == metadata["uqseg_version"] == __version__


@BUNDLES
@pytest.mark.parametrize("name", ["train", "inference", "compare"])
def test_every_option_is_checked_and_documented(bundle, name):
    checks = str([value for key, value in config(bundle, name).items() if key.startswith("check_")])
    checked_where_used = {"bundle_root", "device", "method", "split", "backbone"}
    assert set(options_of(bundle, name)) - checked_where_used == set(re.findall(r"@(\w+)", checks)) - checked_where_used
    documented = (ROOT / "docs" / "options.md").read_text()
    assert [key for key in options_of(bundle, name) if f"`{key}`" not in documented] == []


@BUNDLES
@pytest.mark.parametrize("name", ["small", "paper", "demo"])
def test_presets_set_only_keys_that_exist(bundle, name):
    known = {key for workflow in ("train", "inference", "compare") for key in config(bundle, workflow)}
    assert config(bundle, name).keys() <= known


def test_the_parts_that_monai_label_uses_give_a_mask_on_their_own(model):
    bundle = ROOT / "bundles" / model.bundle
    activate(bundle)
    parser = ConfigParser(config(bundle, "inference") | {"model_dir": model.folder, "samples": 2})
    get = parser.get_parsed_content
    data = get("preprocessing")({"image": str(model.one_scan)})
    with torch.no_grad():
        data["pred"] = get("inferer")(data["image"][None], get("network_def"))[0]
    assert get("postprocessing")(data)["pred"].shape == data["scan"].grid.shape


def test_the_network_takes_and_gives_what_the_metadata_says(model):
    configs = ROOT / "bundles" / model.bundle / "configs"
    activate(configs.parent)
    files = {"meta_file": str(configs / "metadata.json"), "config_file": str(configs / "inference.yaml")}
    options = {"model_dir": model.folder, "device": "cpu", "n": 2}
    verify_net_in_out("network_def", **files, **options)
    with pytest.raises(ValueError, match="output channel number"):
        verify_net_in_out(
            "network_def", **files, **options, **{"_meta_#network_data_format#outputs#pred#num_channels": 9}
        )

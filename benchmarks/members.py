"""How near 20 members come to the whole efficient ensemble, drawn balanced and drawn independently.

    python -m benchmarks.members SCAN --model_dir MODEL

It runs every member of a `unet` on the middle of the scan, and compares at the voxels that may be vessel.
"""

from itertools import product
from typing import Any

import fire
import torch
from monai.transforms import CenterSpatialCrop

from bundles.costa_effens.scripts import EfficientEnsemble, PrepareAngiogram, VesselEnsemble
from uqseg.model import open_model

_DRAWS = 300


@torch.no_grad()
def compare(scan: str, model_dir: str, samples: int = 20) -> None:
    model = open_model(model_dir, "costa_effens")
    network: Any = model.load_network(VesselEnsemble)
    image = PrepareAngiogram(**model.preprocessing)({"image": scan})["image"]
    window = CenterSpatialCrop((64, 64, 48))(image).as_subclass(torch.Tensor)[None]
    fast, everyone = network.for_sampling(), product(range(network.selector.submodels), repeat=network.selector.layers)
    near, place = fast(window).sigmoid() > 0.01, {picks: index for index, picks in enumerate(everyone)}
    stack = torch.stack([margin[near].sigmoid() for margin in fast.members(window, list(place))])
    truth = torch.stack(torch.std_mean(stack, 0, correction=0))
    torch.manual_seed(0)
    for balanced in (False, True):
        draws = ([place[picks] for picks in EfficientEnsemble(samples, balanced).draw(network)] for _ in range(_DRAWS))
        found = torch.stack([torch.stack(torch.std_mean(stack[rows], 0, correction=0)) for rows in draws])
        spread, mean = (found - truth).square().mean((0, 2)).sqrt().tolist()
        print(f"balanced {balanced}: RMS error of the mean {mean:.4f}, of the standard deviation {spread:.4f}")


if __name__ == "__main__":
    fire.Fire(compare)

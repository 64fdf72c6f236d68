"""The rival: what a MONAI user writes with the same weights.

    python -m benchmarks.stock BUNDLE CASES.csv --model_dir MODEL --output_dir OUT [--method M] [--samples N]

It writes each case's mask and entropy, and with `--scored True` also takes MONAI's Dice and surface distances.
"""

import csv
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import fire
import torch
from monai import metrics, transforms
from monai.data import MetaTensor, TestTimeAugmentation
from monai.inferers import SliceInferer, SlidingWindowInferer
from monai.networks import one_hot
from torch import Tensor, nn

from uqseg.dropout import Dropout
from uqseg.model import Model, open_model
from uqseg.network import members_of
from uqseg.sampling.augmentations import Flip, mirror_images

OCT, MRA = "retouch_uq", "costa_effens"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
WINDOW = (128, 128, 80)
# The fastest batches that we found for it. On a CPU, larger ones leave the cache.
_WINDOWS_AT_ONCE, _SLICES_AT_ONCE = (4, 10) if DEVICE == "cuda" else (1, 1)


def stock_network(model: Model) -> nn.Module:
    """With torch's own layers and layout."""
    if model.bundle == MRA:
        from bundles.costa_effens.scripts.backbones import VesselEnsemble

        return model.load_network(VesselEnsemble).to(DEVICE)
    from bundles.retouch_uq.scripts.unet import UNet

    network = model.load_network(UNet)
    for layer in network.modules():
        if isinstance(layer, Dropout):
            layer.__class__ = nn.Dropout  # type: ignore[assignment]
    return network.to(DEVICE)


def _probabilities(network: Callable[[Tensor], Tensor], batch: Tensor, amp: bool = True) -> Tensor:
    with torch.autocast(DEVICE, enabled=amp and DEVICE == "cuda"):
        return network(batch).float().softmax(1)


def vessel_samples(
    image: Tensor,
    network: Any,
    method: str,
    samples: int,
    *,
    amp: bool = True,
    balanced: bool = True,
    weights: Tensor | None = None,
) -> Tensor:
    """Every sample's vessel probability, (samples, 1, x, y, z). `weights` replaces MONAI's clamped Gaussian."""
    from bundles.costa_effens.scripts.members import EfficientEnsemble

    inferer = SlidingWindowInferer(WINDOW, _WINDOWS_AT_ONCE, overlap=0.25, mode="gaussian")
    inferer.roi_weight_map = weights

    def blended(member: Any, flip: Flip | None = None) -> Tensor:
        turn = flip.apply if flip else lambda batch: batch
        blend: Any = inferer(turn(image), partial(_probabilities, member, amp=amp))
        return turn(blend)[:, 1:].clone()

    if method == "tta":
        return torch.cat([blended(network, flip) for flip in mirror_images(samples)])
    if method != "efficient_ensemble":
        return torch.cat([blended(member) for member in members_of(network)[: None if method == "ensemble" else 1]])
    torch.manual_seed(0)
    stack = []
    for picks in EfficientEnsemble(samples, balanced).draw(network):
        with network.selector.member(picks):
            stack.append(blended(network))
    return torch.cat(stack)


def _vessels(image: Tensor, network: nn.Module, method: str, samples: int) -> Tensor:
    stack = vessel_samples(image[None], network, method, samples)
    mean, _variance = stack.mean(0), stack.var(0, correction=0)
    return torch.cat([1 - mean, mean])


def _fluid(image: Tensor, network: nn.Module, method: str, samples: int) -> Tensor:
    members = members_of(network)[: None if "ensemble" in method else 1]
    if method == "tta":
        return _fluid_by_tta(image, members[0], samples)
    for layer in network.modules():
        if isinstance(layer, nn.Dropout):
            layer.train("dropout" in method)
    turns = math.ceil(samples / len(members)) if "dropout" in method else 1
    inferer = SliceInferer(roi_size=image.shape[2:], sw_batch_size=_SLICES_AT_ONCE)
    outputs: list[Any] = [inferer(image[None], partial(_probabilities, member)) for member in members * turns]
    stack = torch.cat(outputs)
    mean, _variance = stack.mean(0), stack.var(0, correction=0)
    return mean


def _fluid_by_tta(image: Tensor, network: nn.Module, samples: int) -> Tensor:
    changes = transforms.Compose(
        [
            transforms.RandFlipd("image", prob=1 / 3, spatial_axis=1),
            transforms.RandAffined("image", prob=1, rotate_range=math.radians(20), padding_mode="zeros"),
            transforms.RandGaussianNoised("image", prob=1, std=0.1 / 3**0.5, sample_std=False),
        ]
    )
    batch = math.gcd(_SLICES_AT_ONCE, samples)
    infer = partial(_probabilities, network)
    tta = TestTimeAugmentation(changes, batch, inferrer_fn=infer, device=DEVICE, orig_key="image", progress=False)
    means: list[Any] = [tta({"image": MetaTensor(bscan)}, samples)[1] for bscan in image.unbind(1)]
    return torch.stack(means, 1).to(DEVICE)


def preprocessing(model: Model) -> transforms.Compose:
    settings = model.preprocessing
    regrid: list[Any] = [transforms.Orientation("RAS")]
    if model.bundle == OCT:
        regrid = [transforms.Resize([*settings["size"][::-1], -1], mode="trilinear")]
    elif settings["spacing"]:
        regrid.append(transforms.Spacing(settings["spacing"], dtype="float32"))
    low, high = settings["percentiles"]
    scale = transforms.ScaleIntensityRangePercentiles(low, high, b_min=0, b_max=1)
    return transforms.Compose([transforms.LoadImage(ensure_channel_first=True), *regrid, scale])


def _back(values: Tensor, image: MetaTensor, steps: Sequence[Any]) -> MetaTensor:
    result = MetaTensor(values.cpu()).copy_meta_from(image)
    for step in reversed(steps[1:-1]):
        result = step.inverse(result)
    return result


@torch.no_grad()
def predict(
    bundle: str, cases: str, model_dir: str, output_dir: str, method: str = "", samples: int = 0, scored: bool = False
) -> None:
    model = open_model(model_dir, bundle)
    network, prepare = stock_network(model), preprocessing(model)
    method, samples = method or model.method, samples or (20 if bundle == MRA else 30)
    with Path(cases).open(newline="") as stream:
        rows = list(csv.DictReader(stream))
    for row in rows:
        image: Any = prepare(Path(cases).parent / row["image"])
        plain = image.as_tensor().to(DEVICE)
        if bundle == MRA:
            mean = _vessels(plain, network, method, samples)
        else:
            mean = _fluid(plain.transpose(1, 3).contiguous(), network, method, samples).transpose(1, 3)
        entropy = _back(torch.special.entr(mean).sum(0, keepdim=True) / math.log(2), image, prepare.transforms)
        mask: Any = _back(mean, image, prepare.transforms).max(0, keepdim=True).indices.to(torch.uint8)
        mask = MetaTensor(mask).copy_meta_from(entropy)
        if bundle == MRA:
            mask = transforms.RemoveSmallObjects(min_size=6, connectivity=3)(mask)
        folder = Path(output_dir, Path(row["image"]).name.partition(".")[0])
        folder.mkdir(parents=True, exist_ok=True)
        for name, volume, kind in (("segmentation", mask, "uint8"), ("uncertainty", entropy, "float32")):
            transforms.SaveImage(output_dtype=kind, print_log=False)(volume, filename=folder / name)
        if scored:
            label = transforms.LoadImage(ensure_channel_first=True)(Path(cases).parent / row["label"])
            pair = [one_hot(torch.as_tensor(volume)[None], model.classes.channels) for volume in (mask, label)]
            for metric in (metrics.DiceMetric, metrics.HausdorffDistanceMetric, metrics.SurfaceDistanceMetric):
                print(metric(include_background=False)(*pair))


if __name__ == "__main__":
    fire.Fire(predict)

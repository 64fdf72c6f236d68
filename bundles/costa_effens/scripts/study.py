"""The entries of the MRA study."""

from typing import Any

from uqseg.study.plan import Entry, chosen

from .backbones import BACKBONES

METHODS = ("baseline", "efficient_ensemble", "stage_one", "tta", "ensemble")
_IN_THE_PAPER = METHODS[:2]


def plan_study(method: Any, members: int, backbone: str, backbones: Any) -> list[Entry]:
    """`backbone` gets every method. Each of the other `backbones` gets the paper's two."""
    others = [name for name in chosen("backbones", backbones, BACKBONES) if name != backbone]

    def entry(name: str, backbone: str) -> Entry:
        title = f"{backbone} {name}" if others else name
        network: dict[str, Any] = {"backbone": backbone} | ({"backbone_arguments": {}} if backbone in others else {})
        if name in ("efficient_ensemble", "stage_one"):
            training = {"method": "efficient_ensemble", **network}
            stages = {"stages": 1} if name == "stage_one" else {}
            return Entry(title, "efficient_ensemble", f"{backbone}_{name}", training | stages)
        deterministic = {"method": "baseline", "submodels": 1, **network}
        return Entry(title, name, backbone, deterministic, members if name == "ensemble" else 1)

    entries = [entry(name, backbone) for name in chosen("method", method, METHODS, others_too=True)]
    return entries + [entry(name, other) for other in others for name in _IN_THE_PAPER]

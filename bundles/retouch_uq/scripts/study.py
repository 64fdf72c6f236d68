"""The entries of the OCT study."""

from typing import Any

from uqseg.options import as_names
from uqseg.study.plan import Entry, chosen

from .losses import LOSSES

METHODS = (
    "baseline",
    "mc_dropout",
    "tta",
    "ensemble",
    "dropout_ensemble",
    "loss_attenuation",
    "error_prediction",
    "error_prediction_frozen",
)


def plan_study(method: Any, members: int, dropout_members: Any, losses: Any) -> list[Entry]:
    """One model serves every method that needs no head: its first network alone, or several as an ensemble."""
    sizes = [int(size) for size in dict.fromkeys(as_names(dropout_members)) if size != "none"]

    def plain(name: str, method: str, members: int = 1) -> Entry:
        return Entry(name, method, "unet", {"method": "tta"}, members)

    entries = []
    for name in chosen("method", method, METHODS, others_too=True):
        if name in ("loss_attenuation", "error_prediction"):
            entries.append(Entry(name, name, name, {"method": name}))
        elif name == "error_prediction_frozen":
            training = {"method": "error_prediction"}
            entries.append(Entry(name, "error_prediction", name, training, base=plain("baseline", "baseline")))
        else:
            entries.append(plain(name, name, members if name in ("ensemble", "dropout_ensemble") else 1))
        if name == "dropout_ensemble":
            entries += [plain(f"{name} of {size}", name, size) for size in sizes if size < members]
    for loss in chosen("losses", losses, LOSSES):
        entries.append(
            Entry(f"loss {loss}", "baseline", f"loss_{loss}", {"method": "tta", "loss": loss}, ablation=True)
        )
    return entries

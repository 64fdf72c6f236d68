"""The conditions under which a calibration holds. They are read from the parts in use, whatever config built them."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..files import digest_of_parts
from ..network import weights_hash


def conditions_of(network: Any, inferer: Any, steps: Iterable[Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """A step of ours has `conditions`: those of its settings that can change a mask. Of any other step, all count."""
    method = getattr(inferer, "method", None)
    conditions = {
        "weights": weights_hash(network)[:16],
        "method": getattr(method, "name", None),
        "samples": getattr(method, "samples", None),
        "the method's settings": _hash(method or inferer),
        "windows": _hash(getattr(inferer, "tiling", None)),
        **options,
    }
    others = []
    for step in steps:
        # A user's subclass inherits `conditions`, which then no longer tell all that it does.
        if hasattr(step, "conditions") and type(step).__module__.partition(".")[0] in ("uqseg", "scripts", "bundles"):
            conditions |= step.conditions
        else:
            others.append(step)
    return conditions | ({"added steps": _hash(others)} if others else {})


def changes(fitted: Mapping[str, Any], present: Mapping[str, Any]) -> list[str]:
    """What differs, in words."""
    names = [name for name in {**fitted, **present} if fitted.get(name) != present.get(name)]
    if {"method", "samples"} & set(names) and "the method's settings" in names:
        names.remove("the method's settings")
    hashed = ("weights", "the method's settings", "windows", "preprocessing", "added steps")
    return [name if name in hashed else f"{name} ({fitted.get(name)}, now {present.get(name)})" for name in names]


def _hash(part: Any) -> str:
    return digest_of_parts(part)[:16]

"""Segmentation with uncertainty: the code that the `retouch_uq` and `costa_effens` bundles share."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .segmenter import Result, Segmenter

__all__ = ["Result", "Segmenter"]
__version__ = "0.6.0"


def __getattr__(name: str) -> Any:
    """These load torch, which `uqseg --help` can do without."""
    if name not in __all__:
        raise AttributeError(f"module 'uqseg' has no attribute {name!r}")
    from . import segmenter

    return getattr(segmenter, name)

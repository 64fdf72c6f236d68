"""Segmentation with uncertainty: the code that the `retouch_uq` and `costa_effens` bundles share."""

__version__ = "0.5.0"

"""What is particular to TOF-MRA. The configs refer to these names as `scripts.NAME`."""

from .angiogram import PrepareAngiogram, working_spacing
from .augment import Air, Motion, SuppressBackground
from .backbones import VesselEnsemble
from .clean_up import CleanVesselsd
from .costa import costa_cases, simulate
from .loss import TwoStageLoss
from .members import Baseline, EfficientEnsemble
from .selector import LayerSelector
from .stage_two import StageTwo, first_stage_two_epoch
from .views import projection_views

__all__ = [
    "Air",
    "Baseline",
    "CleanVesselsd",
    "EfficientEnsemble",
    "LayerSelector",
    "Motion",
    "PrepareAngiogram",
    "StageTwo",
    "SuppressBackground",
    "TwoStageLoss",
    "VesselEnsemble",
    "costa_cases",
    "first_stage_two_epoch",
    "projection_views",
    "simulate",
    "working_spacing",
]

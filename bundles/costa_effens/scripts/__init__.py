"""What is particular to TOF-MRA. The configs refer to these names as `scripts.NAME`."""

from . import compatibility  # noqa: F401
from .angiogram import PrepareAngiogram, working_spacing
from .augment import Air, Motion, SuppressBackground
from .backbones import VesselEnsemble, network_to_train
from .clean_up import CleanVesselsd
from .common_start import CommonStart, common_epochs
from .correction import CorrectByVarianced
from .costa import costa_cases, simulate
from .loss import TwoStageLoss
from .members import EfficientEnsemble
from .paper_section import paper_section
from .selector import LayerSelector
from .stage_two import StageTwo, first_stage_two_epoch
from .study import plan_study
from .views import axial_slicing, projection_example, projection_views

__all__ = [
    "Air",
    "CleanVesselsd",
    "CommonStart",
    "CorrectByVarianced",
    "EfficientEnsemble",
    "LayerSelector",
    "Motion",
    "PrepareAngiogram",
    "StageTwo",
    "SuppressBackground",
    "TwoStageLoss",
    "VesselEnsemble",
    "axial_slicing",
    "common_epochs",
    "costa_cases",
    "first_stage_two_epoch",
    "network_to_train",
    "paper_section",
    "plan_study",
    "projection_example",
    "projection_views",
    "simulate",
    "working_spacing",
]

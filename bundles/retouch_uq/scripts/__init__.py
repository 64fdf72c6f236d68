"""What is particular to retinal OCT. The configs refer to these names as `scripts.NAME`."""

from . import compatibility  # noqa: F401
from .axes import named_axes
from .base_model import open_base, unet_to_train
from .bscans import PrepareBScans
from .heads import ErrorHead, ErrorPrediction, LossAttenuation, VarianceHead
from .losses import FluidLoss, check_loss, default_loss, training_loss
from .paper_section import paper_section
from .retouch import retouch_cases, simulate
from .rotation import Rotation, rotations
from .study import plan_study
from .unet import UNet
from .views import bscan_example, bscan_slicing, bscan_views
from .warp import Warp
from .zones import Zonesd, as_fovea

__all__ = [
    "ErrorHead",
    "ErrorPrediction",
    "FluidLoss",
    "LossAttenuation",
    "PrepareBScans",
    "Rotation",
    "UNet",
    "VarianceHead",
    "Warp",
    "Zonesd",
    "as_fovea",
    "bscan_example",
    "bscan_slicing",
    "bscan_views",
    "check_loss",
    "default_loss",
    "named_axes",
    "open_base",
    "paper_section",
    "plan_study",
    "retouch_cases",
    "rotations",
    "simulate",
    "training_loss",
    "unet_to_train",
]

"""What is particular to retinal OCT. The configs refer to these names as `scripts.NAME`."""

from .bscans import PrepareBScans
from .retouch import retouch_cases, simulate
from .unet import UNet
from .views import bscan_views
from .warp import Warp

__all__ = ["PrepareBScans", "UNet", "Warp", "bscan_views", "retouch_cases", "simulate"]

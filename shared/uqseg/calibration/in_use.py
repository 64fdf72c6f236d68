"""The calibration that applies to a run, if any does."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from monai.transforms import Compose
from torch import Tensor, nn

from ..errors import UqsegError
from ..model import Model
from ..options import as_flag
from .conditions import changes, conditions_of
from .features import Features
from .record import Fit, read_fits


class Calibration:
    """Shared by the steps that apply it. It has no `fit` until `Postprocessing` has shown that one holds.

    Args:
        use: `auto`, or a flag. True refuses to run uncalibrated.
        reach: how far from a structure probabilities are scaled, in the network's voxels along each axis.
        options: more conditions, by name.
    """

    def __init__(
        self, model: Model, use: Any, *, reach: Sequence[int], feature_layers: int, options: Mapping[str, Any]
    ) -> None:
        self.reach = reach
        self.fit: Fit | None = None
        self.why_not = "Its postprocessing was replaced."
        self._model = model
        self._network: nn.Module | None = None
        self._parts: tuple[Any, ...] = ()
        self._required = use != "auto" and as_flag(use)
        self._wanted = use == "auto" or self._required
        self._saved = read_fits(model.folder) if self._wanted else []
        self._options = {"reach": list(reach), "feature_layers": feature_layers, **options}
        self._features = Features(model.patch_size, feature_layers)

    @property
    def saved(self) -> list[Fit]:
        """All that might apply."""
        return self._saved

    def choose(self, network: nn.Module, inferer: Any, steps: Sequence[Any]) -> None:
        self._network = network if self._network is None else self._network
        self._parts = inferer, steps, self._options
        self._match()

    def _match(self) -> None:
        command = f"uqseg calibrate {self._model.bundle} DATA"
        if not self._wanted:
            self.why_not = "--calibrated is false."
        elif not self._saved:
            self.why_not = f"This model has not been calibrated. Run {command}."
        else:
            conditions = self.conditions()
            differences, fit = min(((changes(f.conditions, conditions), f) for f in self._saved), key=_fewest)
            self.fit = None if differences else fit
            self.why_not = (
                f"This run differs from the calibrated one in {', '.join(differences)}. "
                f"Run {command} with this run's options."
            ) * bool(differences)
        if self._required and not self.fit:
            raise UqsegError(f"--calibrated is true, but there is no calibration. {self.why_not}")

    def conditions(self) -> dict[str, Any]:
        return conditions_of(self._network, *self._parts) if self._parts else {}

    def describe(self, image: Tensor, network: nn.Module) -> np.ndarray:
        return self._features(image, network)

    def describe_if_needed(self, image: Tensor, network: nn.Module) -> np.ndarray | None:
        """The inferer calls this for each scan, and so shows which weights really run.

        MONAI Label runs a copy of the network, loads new weights into it, and builds the postprocessing last.
        """
        if self._saved and network is not self._network:
            self._network = network
            if self._parts:
                self._match()
        fits = [self.fit] if self._parts else self._saved
        return self.describe(image, network) if any(fit and fit.novelty for fit in fits) else None


def _fewest(pair: tuple[list[str], Fit]) -> int:
    return len(pair[0])


class Postprocessing(Compose):
    """A `Compose` that lets the calibration see the whole pipeline, a user's added steps included."""

    def __init__(
        self, transforms: Sequence[Any], *, calibration: Calibration, preprocessing: Any, network: Any, inferer: Any
    ) -> None:
        super().__init__(transforms)
        calibration.choose(network, inferer, [*getattr(preprocessing, "transforms", [preprocessing]), *transforms])

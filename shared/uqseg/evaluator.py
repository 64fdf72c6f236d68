"""MONAI's evaluator, one whole scan at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from monai.data import Dataset
from monai.engines import Evaluator
from monai.inferers import Inferer
from torch import nn

from .data.cases import Case, with_names
from .errors import UqsegError, user_error
from .files import as_path
from .runtime import one_ahead


class ScanLoader:
    """Reads the next scan while the network works on this one. A scan that cannot be read comes with an `error`."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        # A MONAI user may set the data set's `data` to bare paths.
        self.cases = with_names([item.get("case") or Case(as_path(item["image"])) for item in dataset.data])

    def __len__(self) -> int:
        return len(self.dataset)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return one_ahead(self._load, range(len(self)))

    def _load(self, index: int) -> dict[str, Any]:
        item: dict[str, Any] = {"case": self.cases[index]}
        return attempt(item, lambda: item | self.dataset[index])


class ScanEvaluator(Evaluator):
    """Its output is the scan's dictionary after `postprocessing`, or the case with an `error` that says what failed.

    A scan is never collated, which would copy it. Takes `Evaluator`'s other arguments.
    """

    def __init__(
        self,
        device: torch.device,
        val_data_loader: ScanLoader,
        network: nn.Module,
        inferer: Inferer,
        postprocessing: Callable[[dict[str, Any]], dict[str, Any]],
        **options: Any,
    ) -> None:
        super().__init__(device, val_data_loader, decollate=False, **options)
        self.network = network
        self.inferer = inferer
        self.postprocessing = postprocessing

    def _iteration(self, engine: Any, batchdata: dict[str, Any]) -> dict[str, Any]:
        def predict() -> dict[str, Any]:
            (estimate,) = self.inferer(batchdata["image"][None].to(self.state.device), self.network)
            return self.postprocessing({**batchdata, "pred": estimate})

        return batchdata if "error" in batchdata else attempt(batchdata, predict)


def attempt(item: dict[str, Any], work: Callable[[], Any]) -> dict[str, Any]:
    """The result of `work`; or, if the item is bad input, its case with an `error`."""
    try:
        return work()
    except (UqsegError, RuntimeError) as error:
        if cause := user_error(error):
            return {"case": item["case"], "error": str(cause)}
        raise

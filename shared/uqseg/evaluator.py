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
from .process import release_memory
from .runtime import ahead, first_that_fits


class ScanLoader:
    """Reads the next scan while the network works on this one. A scan that cannot be read comes with an `error`."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        # A MONAI user may set the data set's `data` to bare paths.
        self.cases = with_names([item.get("case") or Case(as_path(item["image"])) for item in dataset.data])

    def __len__(self) -> int:
        return len(self.dataset)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return ahead(self._load, range(len(self)))

    def _load(self, index: int) -> dict[str, Any]:
        item: dict[str, Any] = {"case": self.cases[index]}
        return attempt(item, lambda: item | self.dataset[index])


class _Predictions:
    """A loader's scans, each through the network and then, in `threads` threads, through postprocessing."""

    def __init__(self, loader: ScanLoader, evaluator: "ScanEvaluator", threads: int) -> None:
        self.loader = loader
        self.evaluator = evaluator
        self.threads = threads

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return ahead(self._postprocess, map(self._infer, self.loader), self.threads)

    def _infer(self, item: dict[str, Any]) -> dict[str, Any]:
        inferer, network = self.evaluator.inferer, self.evaluator.network
        result = attempt(item, lambda: item | {"pred": inferer(item["image"][None], network)[0]})
        release_memory()
        return result

    def _postprocess(self, item: dict[str, Any]) -> dict[str, Any]:
        work = self.evaluator.postprocessing
        ways = lambda: work(item), lambda: work(item | {"pred": item["pred"].cpu()})
        return attempt(item, lambda: first_that_fits(*ways))


class ScanEvaluator(Evaluator):
    """Its output is the scan's dictionary after `postprocessing`, or the case with an `error` that says what failed.

    A scan is never collated, which would copy it. Takes `Evaluator`'s other arguments.

    Args:
        threads: postprocess this many scans while the network goes on. By default 2 beside a GPU, and none on a CPU,
            whose cores the network already fills.
    """

    def __init__(
        self,
        device: torch.device,
        val_data_loader: ScanLoader,
        network: nn.Module,
        inferer: Inferer,
        postprocessing: Callable[[dict[str, Any]], dict[str, Any]],
        threads: int | None = None,
        **options: Any,
    ) -> None:
        threads = 2 * (torch.device(device).type == "cuda") if threads is None else threads
        super().__init__(device, _Predictions(val_data_loader, self, threads), decollate=False, **options)
        self.network = network
        self.inferer = inferer
        self.postprocessing = postprocessing

    def _iteration(self, engine: Any, batchdata: dict[str, Any]) -> dict[str, Any]:
        return batchdata


def attempt(item: dict[str, Any], work: Callable[[], Any]) -> dict[str, Any]:
    """The result of `work`; or, if the item is bad input, its case with an `error`."""
    if "error" in item:
        return item
    try:
        return work()
    except (UqsegError, RuntimeError) as error:
        if cause := user_error(error):
            return {"case": item["case"], "error": str(cause)}
        raise

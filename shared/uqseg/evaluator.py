"""MONAI's evaluator, one whole scan at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from monai.data import Dataset
from monai.engines import Evaluator
from monai.inferers import Inferer
from torch import nn

from . import parallel
from .data.cases import case_of, with_names
from .errors import UqsegError, causes, user_error
from .privacy import masked
from .process import release_memory
from .runtime import ahead, first_that_fits


class ScanLoader:
    """Reads the next scan while the network works on this one.

    A case comes without its scan if it has an `error`, is `finished`, or is `elsewhere`, with another process.

    Attributes:
        look_up: adds to a case's item before it is read; `finished` spares that.
    """

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.cases = with_names([case_of(item) for item in dataset.data])
        self.look_up: Callable[[dict[str, Any]], dict[str, Any]] = lambda item: {}

    def __len__(self) -> int:
        return len(self.dataset)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return ahead(self._load, range(len(self)))

    def _load(self, index: int) -> dict[str, Any]:
        item: dict[str, Any] = {"case": self.cases[index]}
        if index % parallel.size() != parallel.rank():
            return item | {"elsewhere": True}
        item |= self.look_up(self.dataset.data[index] | item)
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
        if "pred" in result:
            release_memory()
        return result

    def _postprocess(self, item: dict[str, Any]) -> dict[str, Any]:
        return attempt(item, lambda: postprocessed(self.evaluator.postprocessing, item))


def postprocessed(work: Callable[[dict[str, Any]], dict[str, Any]], item: dict[str, Any]) -> dict[str, Any]:
    """On the CPU, if the GPU's memory is too small."""
    return first_that_fits(lambda: work(item), lambda: work(item | {"pred": item["pred"].cpu()}))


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
        self.loader = val_data_loader
        self.network = network
        self.inferer = inferer
        self.postprocessing = postprocessing

    def _iteration(self, engine: Any, batchdata: dict[str, Any]) -> dict[str, Any]:
        return batchdata


def attempt(item: dict[str, Any], work: Callable[[], Any]) -> dict[str, Any]:
    """The result of `work`; or, if the item is bad input, its case with an `error`."""
    if item.keys() & {"error", "finished", "elsewhere"}:
        return item
    try:
        return work()
    except (UqsegError, RuntimeError, MemoryError) as error:
        if cause := user_error(error):
            return {"case": item["case"], "error": str(cause), "error_type": type(cause)}
        if any(isinstance(cause, MemoryError) or "can't allocate memory" in str(cause) for cause in causes(error)):
            return {
                "case": item["case"],
                "error": masked(f"{item['case'].image} is too large for this machine's memory."),
            }
        raise

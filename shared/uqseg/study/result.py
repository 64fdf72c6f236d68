"""One entry's results, as the report reads them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..evaluation.bootstrap import Bootstrap
from ..evaluation.pooling import is_unseen, pool, pool_groups
from ..model import Model
from .plan import Entry


@dataclass(frozen=True, eq=False)
class Result:
    """
    Attributes:
        cases: each one's summary, with its `metrics` and `curves`. All results of a study hold the same cases.
        case_file: from a case's name to the file that also holds its pictures.
    """

    entry: Entry
    model: Model
    samples: int
    cases: Sequence[Mapping[str, Any]]
    cost: Mapping[str, Any]
    case_file: Callable[[str], Path]

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def score(self) -> str:
        """The scan-level measure by which prediction ranks cases."""
        return "pairwise_dice" if self.samples > 1 else "expected_dice"

    @cached_property
    def figures(self) -> dict[str, Any]:
        return pool(self.cases, self.model.trained_groups)

    @cached_property
    def groups(self) -> dict[str, Any]:
        return pool_groups(self.cases)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.cases)

    def is_unseen(self, group: str) -> bool:
        return is_unseen(group, self.model.trained_groups)

    def cases_by_group(self) -> dict[str, list[Mapping[str, Any]]]:
        """The groups that training saw come first. Cases without a group are under `all cases` or `no group`."""
        names = sorted({case["group"] for case in self.cases}, key=lambda group: (self.is_unseen(group), group))
        return {
            self.group_title(group) or ("no group" if len(names) > 1 else "all cases"): [
                case for case in self.cases if case["group"] == group
            ]
            for group in names
        }

    def group_title(self, group: str) -> str:
        return f"{group} (unseen)" if self.is_unseen(group) else group

    def training_seconds(self) -> float:
        return sum(member["seconds"] for member in self.model.provenance["members"][: self.entry.members])

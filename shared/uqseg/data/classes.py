"""The classes of a data set."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import UqsegError
from ..options import as_names

_WHITE = 255  # How picture editors save the 1 of a binary mask.


@dataclass(frozen=True)
class Classes:
    """The foreground classes' names and their values in label files. The network's channel 0 is background."""

    names: list[str]
    values: list[int]

    @property
    def channels(self) -> int:
        return len(self.values) + 1

    def to_channels(self, label: np.ndarray, source: Any) -> np.ndarray:
        """Label values as channel indices."""
        present = values_in(label)
        if self.values == [1] and present == [_WHITE]:
            return label // _WHITE
        if unknown := sorted(set(present) - set(self.values)):
            raise UqsegError(
                f"{source} holds the label value {unknown[0]}, but the model knows only {[0, *self.values]}. "
                "Relabel it, or train on data with that class."
            )
        if self.values == list(range(1, self.channels)):
            return label
        table = np.zeros(256, np.uint8)
        table[self.values] = range(1, self.channels)
        return table[label]

    def to_values(self, channels: np.ndarray) -> np.ndarray:
        return np.array([0, *self.values], np.uint8)[channels]


def values_in(label: np.ndarray) -> list[int]:
    """The values other than 0 in a uint8 label."""
    flat = label.ravel(order="K")
    return np.flatnonzero(np.bincount(flat[flat != 0])).tolist()


def find_classes(
    train: Iterable[Mapping[str, Any]], val: Iterable[Mapping[str, Any]], names: Any, only: str
) -> Classes:
    """The classes of some preprocessed cases. `only` names the class of a binary data set."""
    train = list(train)
    items = [*train, *val]
    if not any(item["label_values"] for item in train):
        raise UqsegError(f"Every training label is empty, {train[0]['label_path']} for one. Label some {only}.")
    values = sorted({value for item in items for value in item["label_values"]})
    if all(item["label_values"] in ([], [1], [_WHITE]) for item in items):
        values = [1]
    fixed = next((item["case"].class_names for item in items if "case" in item), ())
    if fixed and values[-1] <= len(fixed):
        values, defaults = list(range(1, len(fixed) + 1)), list(fixed)
    else:
        defaults = [only] if len(values) == 1 else [f"class_{value}" for value in values]
    names = as_names(names) or defaults
    if len(set(names)) != len(names) or len(names) != len(values):
        raise UqsegError(f"--class_names is {','.join(names)}, but the label values {values} need one name each.")
    return Classes(names, values)

"""The classes of a data set."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import UqsegError
from ..options import as_names

UNLABELLED = 255  # In place of a channel index, for the voxels that no loss may see.
_WHITE = 255  # How picture editors save the 1 of a binary mask.


@dataclass(frozen=True)
class Classes:
    """The foreground classes' names and their values in label files. The network's channel 0 is background."""

    names: list[str]
    values: list[int]

    @property
    def channels(self) -> int:
        return len(self.values) + 1

    @property
    def by_name(self) -> dict[str, int]:
        return dict(zip(self.names, self.values, strict=True))

    @property
    def are_channels(self) -> bool:
        """Whether the values run from 1 without gaps."""
        return self.values == list(range(1, self.channels))

    def known(self, present: list[int], source: Any) -> list[int]:
        """The classes' values that a label's values stand for."""
        if self.values == [1] and present == [_WHITE]:
            return [1]
        if unknown := sorted(set(present) - set(self.values)):
            raise UqsegError(
                f"{source} holds the label value {unknown[0]}, but the model knows only {[0, *self.values]}. "
                "Give --label_map or --ignore_label, or train on data with that class."
            )
        return present

    def to_channels(self, label: np.ndarray, source: Any) -> np.ndarray:
        """Label values as channel indices."""
        present = values_in(label)
        if self.known(present, source) != present:
            return label // _WHITE
        if self.are_channels:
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
    train: Iterable[Mapping[str, Any]], val: Iterable[Mapping[str, Any]], names: Any, only: str, merged: bool = False
) -> Classes:
    """The classes of some preprocessed cases.

    Args:
        only: names the class of a binary data set.
        merged: values were merged, and so are no longer the classes that the data set names.
    """
    train = list(train)
    if not train:
        return Classes([only], [1])
    items = [*train, *val]
    if not any(item["label_values"] for item in train):
        raise UqsegError(f"Every training label is empty, {train[0]['label_path']} for one. Label some {only}.")
    values = sorted({value for item in items for value in item["label_values"]})
    if all(item["label_values"] in ([], [1], [_WHITE]) for item in items):
        values = [1]
    elif values[-2:-1] < [len(values)] and (white := next((i for i in items if i["label_values"] == [_WHITE]), None)):
        raise UqsegError(
            f"{white['label_path']} holds only the label value {_WHITE}, as a mask of one class does, but other labels "
            f"hold {values[:-1]}. Give --label_map to say which class it is, or --ignore_label."
        )
    fixed = next((item["case"].class_names for item in items if "case" in item), ())
    if fixed and not merged and not (as_names(names) and values[-1] > len(fixed)):
        for item in items:
            if (highest := max(item["label_values"], default=0)) > len(fixed) and values != [1]:
                raise UqsegError(
                    f"{item['label_path']} holds the label value {highest}, but the data set knows only 0 to "
                    f"{len(fixed)} ({', '.join(fixed)}). Give --label_map or --ignore_label."
                )
        values, defaults = list(range(1, len(fixed) + 1)), list(fixed)
    else:
        defaults = [only] if len(values) == 1 else [f"class_{value}" for value in values]
    names = as_names(names) or defaults
    if len(set(names)) != len(names) or len(names) != len(values):
        raise UqsegError(f"--class_names is {','.join(names)}, but the label values {values} need one name each.")
    return Classes(names, values)

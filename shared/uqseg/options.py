"""The kinds of value that options take. Each config checks its options before it does any work."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from .errors import UqsegError, nearest

_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def as_flag(value: Any) -> bool:
    """A checked flag's meaning. `monai.bundle run` hands over `--amp false` as a string, which is truthy."""
    return _FLAGS[str(value).lower()]


def as_names(value: Any) -> list[str]:
    """A list of names, given as a list or as `a,b`."""
    names = value if isinstance(value, list | tuple) else str(value).split(",")
    return [name for name in (str(name).strip() for name in names) if name]


def as_value_map(value: Any) -> dict[int, int]:
    """Label values with what each becomes, given as a mapping or as `2:1,3:1`."""
    if value in (None, "none"):
        return {}
    pairs = value.items() if isinstance(value, dict) else (pair.split(":") for pair in as_names(value))
    return {int(str(old)): int(str(new)) for old, new in pairs}


def _is_value_map(value: Any) -> bool:
    try:
        return all(0 <= new <= 255 for new in as_value_map(value).values())
    except ValueError:
        return False


def one_of(option: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise UqsegError(f"--{option} is {value!r}, but must be one of: {', '.join(choices)}.")
    return value


def choose(option: str, name: Any, table: Mapping[str, Any]) -> Any:
    """The entry of a config's table that an option names."""
    return table[one_of(option, name, table)]


def as_it_is(part: Any) -> Any:
    """Makes a component of a reference."""
    return part


def _whole(value: Any, least: int = 1) -> bool:
    return type(value) is int and least <= value < 2**32


def _number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value) and value >= 0


def _positive(value: Any) -> bool:
    return _number(value) and value > 0


def _several(value: Any, fits: Callable[[Any], bool], length: int | None = None) -> bool:
    if not isinstance(value, list | tuple):
        return False
    return len(value) >= 2 and len(value) == (length or len(value)) and all(map(fits, value))


_KINDS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "flag": (lambda v: str(v).lower() in _FLAGS, "true or false"),
    "precision": (lambda v: v == "bf16" or str(v).lower() in _FLAGS, "true, false or bf16"),
    "count": (_whole, "a whole number of at least 1"),
    "two_or_more": (lambda v: _whole(v, 2), "a whole number of at least 2"),
    "count_or_auto": (lambda v: v == "auto" or _whole(v), "a whole number of at least 1, or auto"),
    "count_or_all": (lambda v: v == "all" or _whole(v, 2), "a whole number of at least 2, or all"),
    "port": (lambda v: _whole(v) and v < 2**16, "a whole number from 1 to 65535"),
    "one_or_two": (lambda v: _whole(v) and v <= 2, "1 or 2"),
    "whole": (lambda v: _whole(v, 0), "a whole number of at least 0"),
    "number": (_number, "a number of at least 0, such as 0.5 or 1.0e-4"),
    "number_none_or_auto": (
        lambda v: v in (None, "none", "auto") or _number(v),
        "a number of at least 0, none or auto",
    ),
    "folds": (lambda v: _whole(v, 0) and v != 1, "a whole number of at least 2, or 0 for none"),
    "inside_one": (lambda v: _positive(v) and v < 1, "a number between 0 and 1, such as 0.9"),
    "sizes": (lambda v: _several(v, _positive), "two or more sizes in mm, such as 1,3,6"),
    "positive": (_positive, "a number above 0, such as 0.001 or 1.0e-4"),
    "share": (lambda v: _number(v) and v <= 1, "a number from 0 to 1"),
    "below_one": (lambda v: _number(v) and v < 1, "a number from 0 to below 1"),
    "below_half": (lambda v: _number(v) and v < 0.5, "a number from 0 to below 0.5"),
    "counts": (lambda v: _several(v, _whole), "two or more whole numbers, such as 16,32,64"),
    "counts_or_none": (
        lambda v: v == "none" or all(_whole(size, 2) for size in (v if isinstance(v, list | tuple) else [v])),
        "whole numbers of at least 2, such as 2,5; or none",
    ),
    "size_2d": (lambda v: _several(v, _whole, 2), "two whole numbers, such as 256,256"),
    "size_3d": (lambda v: _several(v, _whole, 3), "three whole numbers, such as 128,128,80"),
    "weights": (lambda v: _several(v, _positive, 2), "two numbers above 0, such as 0.1,0.9"),
    "spacing": (
        lambda v: v in ("median", "native") or _several(v, _positive, 3),
        "median, native, or three sizes in mm such as 0.5,0.5,0.8",
    ),
    "sizes_or_none": (
        lambda v: v is None or _several(v, _positive, 2) or _several(v, _positive, 3),
        "two or three sizes in mm, such as 0.0117,0.0039,0.12",
    ),
    "label_value": (lambda v: v in (None, "none", "as_trained") or type(v) is int, "a whole number, or none"),
    "value_map": (lambda v: v == "as_trained" or _is_value_map(v), "pairs of label values such as 2:1,3:1; or none"),
    "flag_or_auto": (lambda v: v == "auto" or str(v).lower() in _FLAGS, "true, false or auto"),
    "skull": (lambda v: v in ("auto", "stripped", "present"), "auto, stripped or present"),
    "percentiles": (
        lambda v: _several(v, _number, 2) and v[0] < v[1] <= 100,
        "a lower and a higher percentile, such as 1,99.5",
    ),
    "names": (lambda v: isinstance(v, str | list | tuple), "names with commas between them"),
    "mapping": (lambda v: isinstance(v, dict), "keys with values, such as '{epochs: 3}'"),
    "path_or_none": (lambda v: v is None or _KINDS["path"][0](v), "a path"),
    "path": (lambda v: not isinstance(v, bool | list | tuple | dict) and v not in (None, ""), "a path"),
}


def check(**options_by_kind: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse the first option whose value is not of its kind, as in `check(count={"epochs": 3})`. Returns them all."""
    for kind, options in options_by_kind.items():
        fits, wanted = _KINDS[kind]
        for option, value in options.items():
            if not fits(value):
                found = "is not set" if value is None else f"is {value!r}"
                raise UqsegError(f"--{option} {found}, but must be {wanted}.")
    return {option: value for options in options_by_kind.values() for option, value in options.items()}


def check_names(names: Iterable[str], known: Collection[str]) -> None:
    """Refuse the first option that is not known, and name the nearest one that is."""
    for name in names:
        if name.replace("::", "#") not in known:
            raise UqsegError(f"Unknown option --{name}. Did you mean --{nearest(name, known)}?")

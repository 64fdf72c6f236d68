"""Keeping who a patient is out of reports and messages."""

import hashlib
import re
from collections.abc import Iterable

_hidden: dict[
    str, str
] = {}  # Names of files and folders, with what stands for each. Scans add to it as they are found.


def pseudonym(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:12]


def hide(path_parts: Iterable[str], *, name: str, birth_date: str) -> None:
    """Note the files and folders that an export called after a patient. The arguments are in DICOM's forms."""
    family, _, given = name.partition("=")[0].casefold().partition("^")
    # A single word, or one with digits, is a study's own code for the patient, by which its users know the case.
    is_a_name = (given.strip("^ ") or " " in family.strip()) and not re.search(r"\d", family)
    words = re.findall(r"[^\W\d_]{3,}" if given else r"[^\W\d_]{2,}", family) or [family]
    marks = [rf"(?<![^\W\d_]){re.escape(word)}" + r"(?![^\W\d_])" for word in words if word and is_a_name]
    if is_a_name and (first := given.partition("^")[0].strip()):
        marks += [re.escape(family + first), re.escape(first + family)]
    if date := re.fullmatch(r"(\d{4})\D?(\d\d)\D?(\d\d)", birth_date.strip()):
        year, month, day = date.groups()
        marks += [r"\D?".join(order) for order in ((year, month, day), (day, month, year), (month, day, year))]
    for part in path_parts:
        if marks and re.search("|".join(marks), part.casefold()):
            _hidden[part] = f"hidden-{pseudonym(part)}"


def masked(text: object) -> str:
    """A path, or a message with paths, without the names that `hide` noted."""

    def after_separator(match: re.Match[str]) -> str:
        rest = match[0]
        ends = [end.start() for end in re.finditer(r"[\s,.:;)]|$", rest)]
        end = next((end for end in reversed(ends) if rest[:end] in _hidden), 0)
        return _hidden[rest[:end]] + rest[end:] if end else rest

    return re.sub(r"(?<=[/\\])[^/\\]+", after_separator, str(text))

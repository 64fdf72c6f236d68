"""Keeping who a patient is out of reports and messages."""

import hashlib
import re
from collections.abc import Iterable

_PLACEHOLDER = re.compile(r"anon(ym\w*)?|patient|subject|unknown|name|test|phantom")
_hidden: dict[
    str, str
] = {}  # Names of files and folders, with what stands for each. Scans add to it as they are found.


def pseudonym(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:12]


def hide(path_parts: Iterable[str], *, name: str, birth_date: str) -> None:
    """Note the files and folders that an export called after a patient. The arguments are in DICOM's forms."""
    family, _, given = name.partition("=")[0].casefold().partition("^")
    words, first = re.findall(r"[^\W\d_]+", family), given.partition("^")[0].strip()
    marks = []
    # A single word, or one with digits, is a study's own code for the patient, by which its users know the case.
    if (first or len(words) > 1) and not re.search(r"\d", family) and not any(map(_PLACEHOLDER.fullmatch, words)):
        telling = [word for word in words if len(word) > 2] or words
        marks = [rf"(?<![^\W\d_]){word}(?![^\W\d_])" for word in telling]
        marks += [re.escape(family + first), re.escape(first + family)] * bool(first and family)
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

"""The one exception that stands for bad input."""

from collections.abc import Iterable
from difflib import get_close_matches


class UqsegError(Exception):
    """A problem that the user can fix. The message is one line that names the file or option, and the fix."""


def user_error(error: BaseException | None) -> UqsegError | None:
    """Find our error beneath those that MONAI wraps around it."""
    while error is not None and not isinstance(error, UqsegError):
        error = error.__cause__
    return error


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice that is spelled most like `word`."""
    return get_close_matches(word, list(choices), n=1, cutoff=0)[0]

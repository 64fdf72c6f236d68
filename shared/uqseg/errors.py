"""The one exception that stands for bad input."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from .privacy import masked


class UqsegError(Exception):
    """A problem that the user can fix. The message is one line that names the file or option, and the fix."""

    def __str__(self) -> str:
        return masked(super().__str__())


class UnknownKindError(UqsegError):
    """A sound scan, of a kind that the model was not trained on."""


# Takes each problem that a step finds, and may let the step go on.
Refuse = Callable[[UqsegError], None]


def refuse_at_once(error: UqsegError) -> None:
    raise error


def causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def user_error(error: BaseException | None) -> UqsegError | None:
    """Find our error beneath those that MONAI wraps around it."""
    return next((cause for cause in causes(error) if isinstance(cause, UqsegError)), None)


@contextmanager
def unwrapped() -> Iterator[None]:
    """Raise our error in place of those that MONAI wraps around it."""
    try:
        yield
    except RuntimeError as error:
        if cause := user_error(error):
            raise cause from None
        raise


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice that is spelled most like `word`."""
    return get_close_matches(word, list(choices), n=1, cutoff=0)[0]

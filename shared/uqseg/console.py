"""What the console shows: progress bars, a few plain lines, and bad input as one line."""

import logging
import os
import sys
from collections.abc import Iterable
from types import TracebackType
from typing import Any

from tqdm import tqdm

from .errors import user_error
from .privacy import masked

log = logging.getLogger("uqseg")


def _mask(record: logging.LogRecord) -> bool:
    record.msg, record.args = masked(record.getMessage()), ()
    return True


log.addFilter(_mask)


def progress(items: Iterable[Any] | None = None, *, title: str, unit: str, **options: Any) -> tqdm:
    """A bar with the time left. In a log file it is redrawn only twice a minute."""
    interval = 0.2 if sys.stderr.isatty() else 30
    options |= {"disable": _is_a_later_process()}
    return tqdm(items, desc=title, unit=unit, mininterval=interval, maxinterval=30, dynamic_ncols=True, **options)


def _is_a_later_process() -> bool:
    """Under torchrun, the first process speaks for all."""
    return "LOCAL_RANK" in os.environ and os.environ.get("RANK", "0") != "0"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def _explain(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    if cause := user_error(error):
        print("error:", " ".join(str(cause).splitlines()), file=sys.stderr)
    elif isinstance(error, KeyboardInterrupt):
        print("Interrupted.", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, trace)


def take_over() -> None:
    """Set up the console of a command. Library code never calls this."""
    sys.excepthook = _explain
    log.handlers = [logging.StreamHandler(sys.stdout)]
    log.setLevel(logging.ERROR if _is_a_later_process() else logging.INFO)
    log.propagate = False

"""What corank raises and warns with."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class InputError(ValueError):
    """The input or an option cannot be used. The message gives the place and the cause."""


class NewerFormatError(InputError):
    """A later release wrote the file, which is not damaged."""


class CorankWarning(UserWarning):
    """The result is right for the input, but the input may not be what was meant."""


class TieWarning(CorankWarning):
    """The rule for equal distances moves the scores."""


_listeners: ContextVar[tuple[list[str], ...]] = ContextVar("listeners", default=())


def warn(message: str, category: type[Warning] = CorankWarning) -> None:
    """Warn at the line that called corank, however deep inside it, and note it for the record."""
    for noted in _listeners.get():
        if message not in noted:
            noted.append(message)
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "corank":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """The list grows with each warning within the block, whatever the user's filters show."""
    noted: list[str] = []
    token = _listeners.set((*_listeners.get(), noted))
    try:
        yield noted
    finally:
        _listeners.reset(token)


@contextmanager
def without_repeats() -> Iterator[None]:
    """For a second pass over an input that has had its warnings. Only those of ties are new."""
    with warnings.catch_warnings(action="ignore", category=CorankWarning):
        warnings.simplefilter("default", TieWarning)
        yield


for _kind in (InputError, CorankWarning, TieWarning):
    _kind.__module__ = "corank"  # in tracebacks and pickles

"""What corank raises and warns with, and how its messages name an option."""

import inspect
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from typing import Protocol, cast


class InputError(ValueError):
    """The input or an option cannot be used. The message gives the place and the cause."""


class NewerFormatError(InputError):
    """A later release wrote the file, which is not damaged."""


class DamageError(InputError):
    """A file does not hold what it claims, so that nothing in it can be trusted."""


class CorankWarning(UserWarning):
    """The result is right for the input, but the input may not be what was meant."""


class TieWarning(CorankWarning):
    """The rule for equal distances moves the scores."""


class Interface(Protocol):
    """A way of calling corank other than from Python, which names the options in its own way."""

    def spell(self, keyword: str, value: object) -> str: ...


_interface: ContextVar[Interface | None] = ContextVar("interface", default=None)


@contextmanager
def called_through(interface: Interface) -> Iterator[None]:
    """Let all messages within the block name their options as this interface does."""
    token = _interface.set(interface)
    try:
        yield
    finally:
        _interface.reset(token)


def is_called_from_python() -> bool:
    return _interface.get() is None


def option(keyword: str, value: object = None) -> str:
    """Name an option in a message, as the caller would type it. In Python that is its keyword."""
    interface = _interface.get()
    if interface is not None:
        return interface.spell(keyword, value)
    if value is None:
        return f"{keyword}="
    return f'{keyword}="{value}"' if isinstance(value, str) else f"{keyword}={value}"


def option_or(in_python: str, keyword: str, value: object = None) -> str:
    """Name an option that Python callers give in another way than by this keyword."""
    return in_python if is_called_from_python() else option(keyword, value)


_listeners: ContextVar[tuple[list[str], ...]] = ContextVar("listeners", default=())


def warn(message: str, category: type[Warning] = CorankWarning) -> None:
    """Warn at the line that called corank, however deep inside it, and note it for the record."""
    for noted in _listeners.get():
        if message not in noted:
            noted.append(message)
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "corank":
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """Yield a list that gains each new warning in the block, whatever the user's filters show."""
    noted: list[str] = []
    token = _listeners.set((*_listeners.get(), noted))
    try:
        yield noted
    finally:
        _listeners.reset(token)


@contextmanager
def silenced(
    category: type[Warning] = Warning, message: str = "", *, but: type[Warning] | None = None
) -> Iterator[None]:
    """Ignore these warnings within the block, and in this thread alone.

    `warnings.catch_warnings` saves and restores the filters of the whole process, so two threads
    in it at once can leave all warnings switched off. This adds one filter and takes it out again.
    """
    thread: int | None = threading.get_ident()

    class InThisThread(type):
        def __subclasscheck__(cls, other: type) -> bool:
            is_meant = issubclass(other, category) and other is not but
            return is_meant and threading.get_ident() == thread

    class Silenced(Warning, metaclass=InThisThread):
        pass

    warnings.filterwarnings("ignore", message, Silenced)
    try:
        yield
    finally:
        thread = None  # another thread may have saved a copy of the filters
        for entry in [entry for entry in list(warnings.filters) if entry[2] is Silenced]:
            with suppress(ValueError):
                cast(list[object], warnings.filters).remove(entry)


def without_repeats() -> AbstractContextManager[None]:
    """Silence corank's warnings, except those of ties.

    This is for a second pass over an input that has had its warnings.
    """
    return silenced(CorankWarning, but=TieWarning)


for _kind in (InputError, CorankWarning, TieWarning):
    _kind.__module__ = "corank"  # in tracebacks and pickles

"""What corank raises and warns with."""

import inspect
import warnings


class InputError(ValueError):
    """The input or an option cannot be used. The message gives the place and the cause."""


class CorankWarning(UserWarning):
    """The result is right for the input, but the input may not be what was meant."""


class TieWarning(CorankWarning):
    """The rule for equal distances moves the scores."""


def warn(message: str, category: type[Warning] = CorankWarning) -> None:
    """Warn at the line that called corank, however deep inside it the doubt arose."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "corank":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)

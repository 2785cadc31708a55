"""What corank raises and warns with."""


class InputError(ValueError):
    """The input or an option cannot be used. The message gives the place and the cause."""


class CorankWarning(UserWarning):
    """The result is right for the input, but the input may not be what was meant."""


class TieWarning(CorankWarning):
    """The rule for equal distances moves the scores."""

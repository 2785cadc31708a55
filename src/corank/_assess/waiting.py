"""What the command does for someone who faces a long exact run in a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from corank._assess.assess import estimating_first
from corank._assess.flags import ResultFiles
from corank._assess.results import Comparison
from corank._core.text import tell
from corank._show.result import Detail, text_of
from corank._show.terminal import say, text_width


def is_watched() -> bool:
    return sys.stderr.isatty()


@contextmanager
def with_an_estimate_first(files: ResultFiles, *, quiet: bool) -> Iterator[None]:
    """Show a quick verdict before a long run. If that is stopped, write the estimate's files.

    The estimate goes to standard error, so that standard output holds only the exact result.
    """
    shown: list[Comparison] = []

    def show(estimate: Comparison) -> None:
        tell(text_of(estimate, Detail.BRIEF, text_width()))
        shown.append(estimate)
        tell(
            "\nThat is an estimate, and the exact run follows. To keep the estimate, press Ctrl-C."
        )

    try:
        with estimating_first(show if is_watched() and not quiet else None):
            yield
    except KeyboardInterrupt:
        for estimate in shown:
            missing = files.not_yet_written()
            for path in sorted(set(files.paths) - set(missing.paths)):
                say(f"{path} exists, so the estimate does not replace it.")
            missing.write(estimate, quiet=True, is_stand_in=True)
            for path in missing.paths:
                say(f"Written from the estimate: {path}")
        raise

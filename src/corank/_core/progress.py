"""Progress on standard error. A short run shows nothing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from corank._core.text import tell

Report = Callable[[int, int], None]  # steps done, steps in all
_COMPILING = "Compiling for this processor. Later runs skip this."
QUIET_SECONDS = 2.0
_FIRST_WAVE = 0.4
LONG_SECONDS = 60.0
_LOG_SECONDS = 30.0  # between lines, where a bar cannot be redrawn


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


@contextmanager
def reporting(
    progress: bool | Report,
    advice: str = "",
    *,
    task: str = "Ranked",
    steps: str = "rows",
    may_end_early: bool = False,
) -> Iterator[Report]:
    """Yield the function to which progress is reported.

    `advice` is given once, to someone who faces a long wait.
    """
    if callable(progress):
        yield progress
    elif not progress:
        yield lambda done, total: None
    else:
        with ExitStack() as stack:
            if sys.stderr.isatty():
                stack.enter_context(_on_compiling(lambda: tell(_COMPILING)))
            yield _Display(stack, advice, task, steps, early=may_end_early).update


@contextmanager
def _on_compiling(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` when the first kernel is not found in the cache."""
    from numba.core import event

    class Listener(event.Listener):
        started = False

        def on_start(self, _: object) -> None:
            if not self.started:
                self.started = True
                notify()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


class _Display:
    def __init__(
        self, stack: ExitStack, advice: str, task: str, steps: str, *, early: bool
    ) -> None:
        self._about = "at most" if early else "about"
        self._stack = stack
        self._advice = advice
        self._task = task
        self._steps = steps
        self._next_show = time.monotonic() + QUIET_SECONDS
        self._marks: list[tuple[float, int]] = []
        self._bar: Any = None

    def update(self, done: int, total: int) -> None:
        now = time.monotonic()
        # The pace is taken from the end of the threads' first rows, so compiling is no part of it.
        if len(self._marks) < 2 or now - self._marks[1][0] < _FIRST_WAVE:
            self._marks.append((now, done))
            return
        began, first = self._marks[-1]
        if now < self._next_show or now - began < QUIET_SECONDS / 2 or done in (first, total):
            return
        left = (total - done) * (now - began) / (done - first)
        if self._advice and left > LONG_SECONDS:
            tell(f"This will take about {duration(left)}. {self._advice}")
            self._advice = ""
        if sys.stderr.isatty():
            self._draw(done, total, left)
        else:
            tell(
                f"{self._task} {done:,} of {total:,} {self._steps}; {self._about} "
                f"{duration(left)} left."
            )
            self._next_show = now + _LOG_SECONDS

    def _draw(self, done: int, total: int, left: float) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, MofNCompleteColumn, Progress

            columns = (
                self._task,
                BarColumn(),
                MofNCompleteColumn(),
                f"{self._steps}, {self._about} {{task.description}} left",
            )
            bar = Progress(
                *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            bar.add_task(duration(left))
            self._bar = self._stack.enter_context(bar)
        self._bar.update(
            self._bar.task_ids[0], completed=done, total=total, description=duration(left)
        )

"""Whether a piece of work is done in plain numpy, which is slow, or by kernels, which must first be
compiled or loaded. The results are the same, so only time depends on this."""

from functools import cache

from corank._core.engine.kernels.jit import is_on_disk
from corank._core.engine.kernels.ordering import order_rows

# Seconds of plain work that are worth it: loading takes half a second, and compiling about twenty.
LOADING = 0.3
COMPILING = 5.0
_REPEATS = 3  # a process that has spent so many times that is likely to go on
PAIR_SECONDS = 90e-9  # to rank and tally a pair in one space

_spent = 0.0


def stays_plain(seconds: float) -> bool:
    """Whether work that takes about so long in numpy should be done there.

    After one no, all answers are no.
    """
    global _spent
    worth = LOADING if has_kernels() else COMPILING
    _spent += seconds if seconds < worth else float("inf")
    return _spent < _REPEATS * worth


@cache
def has_kernels() -> bool:
    return is_on_disk(order_rows)

"""Whether a piece of work is done in plain numpy, which is slow, or by kernels, which must first be
compiled or loaded. The results are the same, so only time depends on this."""

import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from typing import Any

from corank._core.engine.kernels.jit import is_on_disk
from corank._core.engine.kernels.ordering import order_rows
from corank._core.engine.threads import is_in_pool, stop_if_asked

# Seconds of plain work that are worth it: loading takes half a second, and compiling about ten.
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


def compile_on_another_core(needed: Any, script: str, *arguments: str) -> None:
    """Have another process run `script`, which compiles the kernel `needed` and keeps it on disk.

    A process compiles one thing at a time, so this pays in a thread beside a first run. If the
    other process fails, this one compiles the kernel as usual.
    """
    is_busy = is_in_pool() and not has_kernels()
    if not is_busy or needed.signatures or needed.stats.cache_path is None or is_on_disk(needed):
        return
    command = [sys.executable, "-P", "-c", script, *arguments]
    silent = subprocess.DEVNULL
    with (
        suppress(OSError),
        subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent) as other,
    ):
        try:
            while other.poll() is None:
                stop_if_asked()
                time.sleep(0.05)
        finally:
            other.kill()

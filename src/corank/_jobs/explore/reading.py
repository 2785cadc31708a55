"""Which of the user's files a method depends on, so that a change in one makes its scores stale."""

import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

_OWN_PACKAGE = str(Path(__file__).parents[2])
_STARTS_A_PROGRAM = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn")


def is_installed(file: str) -> bool:
    return "-packages" in file or file.startswith((sysconfig.get_path("stdlib"), _OWN_PACKAGE))


class Seen:
    def __init__(self) -> None:
        self.read = set[str]()
        self.started_a_program = False

    def users_files(self) -> tuple[str, ...] | None:
        """What was read, and every module that is loaded. Another program may read anything."""
        if self.started_a_program:
            return None
        modules = (vars(module).get("__file__") for module in list(sys.modules.values()) if module)
        files = {os.path.abspath(file) for file in [*self.read, *filter(None, modules)]}
        # Compiled copies follow their sources, and the system's pseudo-files change all the time.
        own = (f for f in files if not is_installed(f) and not f.endswith((".pyc", ".nbi", ".nbc")))
        return tuple(
            sorted(f for f in own if os.path.isfile(f) and not f.startswith(("/proc", "/sys")))
        )


_WATCHING: list[Seen] = []


@contextmanager
def files_read() -> Iterator[Seen]:
    _add_hook()
    _WATCHING.append(seen := Seen())
    try:
        yield seen
    finally:
        _WATCHING.remove(seen)


@cache  # a hook cannot be taken out again
def _add_hook() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    for seen in _WATCHING:
        if event == "open" and not isinstance(arguments[0], int):
            if not arguments[2] & (os.O_WRONLY | os.O_RDWR):
                seen.read.add(os.fsdecode(arguments[0]))
        elif event in _STARTS_A_PROGRAM and not _is_by_a_library():
            seen.started_a_program = True


def _is_by_a_library() -> bool:
    """Libraries start programs to count cores and to find compilers."""
    frames = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(None))
    standard = sysconfig.get_path("stdlib")
    callers = (
        f for f in frames if f != __file__ and ("-packages" in f or not f.startswith(standard))
    )
    return is_installed(next(callers, standard))

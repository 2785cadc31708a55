"""Reducers in a process of their own, which may crash, and can be ended when its time is up."""

import faulthandler
import os
import pickle
import signal
import sys
import sysconfig
import threading
import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from joblib.externals import loky

from corank._core.arrays import Array
from corank._core.errors import InputError
from corank._core.privacy import without_folders
from corank._core.progress import duration
from corank._core.spaces.spaces import Points, has_rows
from corank._explore.plan import Trial
from corank._read.prepare import one_space
from corank.reduce.methods import METHODS, embed
from corank.reduce.own import embed_own, unit_vectors

# Python records the warnings of the whole process, which two threads cannot do at once.
_RECORDING = threading.RLock()

_OWN_PACKAGE = str(Path(__file__).parents[1])
_STARTS_A_PROGRAM = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn")


class Outcome(NamedTuple):
    coordinates: Array | None
    message: str  # why there are none, or what the method warned of
    seconds: float = 0.0
    files: tuple[str, ...] | None = ()  # the user's, that it depends on; None if that is unknown


def attempt(data: Any, trial: Trial, options: dict[str, Any]) -> Outcome:
    began = time.perf_counter()
    with _RECORDING, warnings.catch_warnings(record=True) as caught, files_read() as seen:
        warnings.simplefilter("always")
        try:
            coordinates = _embed(data, trial, options | {"seed": trial.seed})
        except (Exception, SystemExit) as error:  # whatever one method raises, the others go on
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            return Outcome(None, kind + _without_paths(error))
    unsettled = (
        without_folders(str(warning.message))
        for warning in caught
        if warning.category.__name__ == "ConvergenceWarning"
    )
    seconds = time.perf_counter() - began
    files = () if trial.own is None else seen.users_files()
    return Outcome(coordinates, next(unsettled, ""), seconds, files)


def _without_paths(error: BaseException) -> str:
    """An error's message on one line, with files called by their names alone.

    The message goes into reports and tables.
    """
    named = [getattr(error, field, None) for field in ("filename", "filename2")]
    files = [os.fsdecode(file) for file in named if isinstance(file, str | bytes | os.PathLike)]
    return " ".join(without_folders(str(error), files).split())


def _embed(data: Any, trial: Trial, options: dict[str, Any]) -> Array:
    if trial.own is not None:
        return embed_own(data, trial.own, trial.settings, is_repeat=trial.is_repeat, **options)
    if not METHODS[trial.method].takes_distances:
        space = one_space(data, options["metric"], scale=options["scale"])
        if has_rows(space) and space.metric.angular:
            data = Points(unit_vectors(space))
            options = options | {"metric": "euclidean", "scale": False}
    settings = options | trial.settings
    return embed(data, trial.method, _is_repeat=trial.is_repeat, **settings).coordinates


class Worker:
    """loky, unlike multiprocessing, does not run the user's script again in the child."""

    def __init__(self, data: Any, options: dict[str, Any]) -> None:
        self.data = data
        self._options = options
        self._pool: Any = None

    def attempt(self, trial: Trial, seconds: float | None) -> Outcome:
        if self._pool is None:
            self._pool = loky.ProcessPoolExecutor(1, initializer=_start, initargs=(os.getpid(),))
        try:
            return self._pool.submit(attempt, self.data, trial, self._options).result(seconds)
        except BaseException as error:
            self.close(is_busy=True)
            if isinstance(error, TimeoutError):
                return Outcome(None, f"It ran out of time after {duration(seconds or 0)}.")
            if isinstance(error, loky.BrokenProcessPool):
                return Outcome(None, "Its process died: it crashed, or ran out of memory.")
            if isinstance(error, pickle.PicklingError) and seconds is None:
                return attempt(self.data, trial, self._options)
            if isinstance(error, pickle.PicklingError):
                return Outcome(None, "It cannot be sent to another process, as a time limit needs.")
            raise

    def close(self, *, is_busy: bool = False) -> None:
        """End the process. An idle one may tidy up, or Python would warn of what it left."""
        if (pool := self._pool) is not None:
            self._pool = None
            pool.shutdown(kill_workers=is_busy)


def _start(parent: int) -> None:
    os.dup2(2, 1)  # a talkative method must not write into the JSON
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # at Ctrl-C the parent decides
    faulthandler.disable()
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def is_installed(file: str) -> bool:
    return "-packages" in file or file.startswith((sysconfig.get_path("stdlib"), _OWN_PACKAGE))


class Seen:
    def __init__(self) -> None:
        self.read: set[str] = set()
        self.started_a_program = False

    def users_files(self) -> tuple[str, ...] | None:
        """List the user's own files among those that were read and the modules that are loaded.

        Returns None if another program was started, since that may read anything.
        """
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
    """Whether the nearest caller outside the standard library is an installed package.

    Libraries start programs to count cores and to find compilers.
    """
    frames = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(None))
    standard = sysconfig.get_path("stdlib")
    callers = (
        f for f in frames if f != __file__ and ("-packages" in f or not f.startswith(standard))
    )
    return is_installed(next(callers, standard))

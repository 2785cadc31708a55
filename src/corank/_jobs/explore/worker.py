"""Reducers in a process of their own, which may crash, and can be ended when its time is up."""

import faulthandler
import os
import pickle
import signal
import threading
import time
import warnings
from contextlib import suppress
from typing import Any, NamedTuple

import psutil
from joblib.externals import loky

from corank._base.arrays import Array
from corank._base.errors import InputError
from corank._base.privacy import without_folders
from corank._base.progress import duration
from corank._inputs.prepare import one_space
from corank._jobs.explore.reading import files_read
from corank._results.seeds import Trial
from corank._spaces.spaces import Points, has_rows
from corank.reduce.methods import METHODS, embed
from corank.reduce.own import embed_own, unit_vectors

# Python records the warnings of the whole process, which two threads cannot do at once.
_RECORDING = threading.RLock()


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
    """Its message goes into reports and tables, so files are called by their names alone."""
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
            self.close()
            if isinstance(error, TimeoutError):
                return Outcome(None, f"It ran out of time after {duration(seconds or 0)}.")
            if isinstance(error, loky.BrokenProcessPool):
                return Outcome(None, "Its process died: it crashed, or ran out of memory.")
            if isinstance(error, pickle.PicklingError) and seconds is None:
                return attempt(self.data, trial, self._options)
            if isinstance(error, pickle.PicklingError):
                return Outcome(None, "It cannot be sent to another process, as a time limit needs.")
            raise

    def close(self) -> None:
        if (pool := self._pool) is not None:
            self._pool = None
            pool.shutdown(kill_workers=True)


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

"""Reducers in a process of their own, which can be ended when its time is up.

multiprocessing would run the user's script again in the child, so this is a plain subprocess.
"""

import os
import pickle
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

from corank._arrays import Array
from corank._errors import InputError
from corank._progress import duration
from corank.exploration.plan import Trial
from corank.reduce.methods import embed


class Outcome(NamedTuple):
    coordinates: Array | None
    message: str  # why there are none, or what the method warned of


def attempt(data: Any, trial: Trial, options: dict[str, Any]) -> Outcome:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            coordinates = embed(
                data, trial.method, seed=trial.seed, **options, **trial.settings
            ).coordinates
        except Exception as error:  # whatever one method raises, the others go on
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            return Outcome(None, kind + " ".join(str(error).split()))
    unsettled = (
        str(one.message) for one in caught if one.category.__name__ == "ConvergenceWarning"
    )
    return Outcome(coordinates, next(unsettled, ""))


class Worker:
    def __init__(self, data: Any, options: dict[str, Any]) -> None:
        try:
            self._job = pickle.dumps((data, options | {"progress": False}))
        except (pickle.PicklingError, AttributeError, TypeError):
            raise InputError(
                "With a time budget, the metric must be a name, not a function."
            ) from None
        self._process: subprocess.Popen[bytes] | None = None

    def attempt(self, trial: Trial, seconds: float) -> Outcome:
        fresh = self._process is None
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
        pipes: Any = self._process

        def ask() -> Outcome:
            pipes.stdin.write(self._job * fresh + pickle.dumps(trial))
            pipes.stdin.flush()
            return Outcome(*pickle.load(pipes.stdout))

        with ThreadPoolExecutor(1) as waiting:
            try:
                return waiting.submit(ask).result(seconds)
            except BaseException as error:
                self.close()
                if isinstance(error, TimeoutError):
                    return Outcome(None, f"It ran out of time after {duration(seconds)}.")
                if isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                    return Outcome(None, "Its process died, perhaps for lack of memory.")
                raise

    def close(self) -> None:
        if (process := self._process) is not None:
            self._process = None
            process.kill()
            with suppress(OSError), process:  # closes the pipes, and waits
                pass


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a talkative method must not write into the answers
    parent = os.getppid()

    def watch() -> None:
        while not threading.Event().wait(1) and os.getppid() == parent:
            pass
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    data, options = pickle.load(sys.stdin.buffer)
    while True:
        pickle.dump(tuple(attempt(data, pickle.load(sys.stdin.buffer), options)), answers)
        answers.flush()


if __name__ == "__main__":
    _serve()

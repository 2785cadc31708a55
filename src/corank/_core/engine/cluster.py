"""The backend for a Dask client. docs/large-data.md has its cost model."""

import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from corank._core import __version__
from corank._core.arrays import Array
from corank._core.engine.job import Job, size_of
from corank._core.engine.request import Request
from corank._core.engine.tally import Tally
from corank._core.errors import InputError, silenced
from corank._core.spaces.spaces import Space
from corank._core.text import tell

_TASK_ROWS = 240  # a tally is as large for one row as for all, so a task should have many
_ROWS_PER_THREAD = 8  # and more on a large cluster, or the client cannot merge them in time
_TASKS_IN_FLIGHT = 3  # for each thread
# seconds without any worker, and between two looks
PATIENCE = 30.0
_LOOK_SECONDS = 2.0


@dataclass(frozen=True)
class _Held:
    space: Space

    def __sizeof__(self) -> int:
        return size_of(self.space)


def _hold(held: _Held) -> _Held:
    return held


def _job(request: Request, *held: _Held) -> Job:
    return Job([one.space for one in held], request)


def _tally(job: Job, rows: Array, version: str) -> list[Tally]:
    if version != __version__:
        raise InputError(
            f"A worker has corank {__version__}, and the client {version}. Install the same on all."
        )
    return job.tally(rows)


@contextmanager
def _advice_on_failure(client: Any) -> Iterator[None]:
    """Turn the errors of a lost cluster into one ConnectionError that gives advice.

    A scheduler that closes shows as many kinds of error, by where the client then was.
    """
    from distributed import KilledWorker

    try:
        yield
    except (Exception, CancelledError) as error:
        is_lost = isinstance(error, KilledWorker | CancelledError | OSError)
        if isinstance(error, InputError) or not (is_lost or client.status != "running"):
            raise
        raise ConnectionError(
            "The cluster gave up: the scheduler is gone, or workers have left or keep dying, "
            "perhaps for lack of memory. With a checkpoint, the same call goes on from there. "
            f"({error})"
        ) from error


class Connection:
    """A client for the length of one run. Its passes share the data that was sent, and what is
    known of the workers."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self._sent: dict[Space, Any] = {}
        self._had_workers = False
        self._empty_since: float | None = None
        with _advice_on_failure(client):
            self.count_threads()

    def count_threads(self) -> int:
        """Count the cluster's threads, and give up if its workers have been gone for too long.

        A cluster may start without workers, but one that has lost them all may never get any.
        """
        threads = int(sum(self.client.nthreads().values()))
        if threads:
            self.note_a_worker()
        elif self._empty_since is None:
            self._empty_since = time.monotonic()
            if not self._had_workers:
                tell("The cluster has no workers yet. The run starts when the first one joins.")
        elif self._had_workers and time.monotonic() - self._empty_since > PATIENCE:
            raise ConnectionError(f"it has had no worker for {PATIENCE:.0f} s")
        return threads

    def note_a_worker(self) -> None:
        """Note that the cluster has had a worker.

        A result proves that there was one, even if it came and went between two counts.
        """
        self._had_workers = True
        self._empty_since = None

    def send(self, space: Space) -> Any:
        if space not in self._sent:
            # Scattered data dies with its workers. As a task, the scheduler can bring it back.
            self._sent[space] = self.client.submit(_hold, _Held(space), pure=False)
        return self._sent[space]

    def close(self) -> None:
        for future in self._sent.values():
            future.release()


class Cluster:
    def __init__(self, job: Job, connection: Connection) -> None:
        self._job = job
        self._connection = connection
        self._client = connection.client
        with _advice_on_failure(self._client), silenced(message="Sending large graph"):
            held = map(connection.send, job.spaces)
            self._remote = self._client.submit(_job, job.request, *held, pure=False)

    def close(self) -> None:
        self._remote.release()

    def tally(self, rows: Array) -> Generator[list[Tally], None, None]:
        with _advice_on_failure(self._client):
            yield from self._tally(rows)

    def _tally(self, rows: Array) -> Generator[list[Tally], None, None]:
        running: deque[Any] = deque()
        start = 0
        finished = 0
        try:
            while running or start < len(rows):
                threads = max(self._connection.count_threads(), 1)  # workers come and go
                while start < len(rows) and len(running) < _TASKS_IN_FLIGHT * threads:
                    size = self._task_rows(len(rows) - start, threads, finished)
                    part = rows[start : start + size]
                    running.append(
                        self._client.submit(
                            _tally,
                            self._remote,
                            part,
                            __version__,
                            pure=False,
                            priority=-start,
                        )
                    )
                    start += len(part)
                result = self._result(running[0])
                self._connection.note_a_worker()
                yield result
                running.popleft().release()
                finished += 1
        finally:
            for future in running:
                future.release()

    def _result(self, future: Any) -> list[Tally]:
        while True:
            try:
                return list(future.result(timeout=_LOOK_SECONDS))
            except TimeoutError:
                if future.status == "error":  # the task's own
                    raise
                self._connection.count_threads()

    def _task_rows(self, left: int, threads: int, finished: int) -> int:
        """The number of rows for the next task.

        Tasks are small at first, so that the pace shows soon, and at the end, to finish together.
        """
        block = self._job.block_rows
        full = max(_TASK_ROWS, _ROWS_PER_THREAD * threads, 4 * self._job.chunk_rows)
        rows = min(
            full, self._job.chunk_rows << min(2 * finished // threads, 20), left // (2 * threads)
        )
        return block * max(rows // block, 1)

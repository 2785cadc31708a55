"""The backend for a Dask client. docs/large-data.md has its cost model."""

import warnings
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from corank._base.arrays import Array
from corank._base.errors import InputError
from corank._base.version import __version__
from corank._engine.job import Job
from corank._engine.tally import Tally

_TASK_ROWS = 240  # a tally is as large for one row as for all, so a task should have many
_ROWS_PER_THREAD = 8  # and more on a large cluster, or the client cannot merge them in time
_TASKS_IN_FLIGHT = 3  # for each thread


def _hold(job: Job) -> Job:
    return job


def _tally(job: Job, rows: Array, version: str) -> list[Tally]:
    if version != __version__:
        raise InputError(
            f"A worker has corank {__version__}, and the client {version}. Install the same on all."
        )
    return job.tally(rows)


@contextmanager
def _advice_on_failure(client: Any) -> Iterator[None]:
    """A scheduler that closes shows as many kinds of error, by where the client then was."""
    from distributed import KilledWorker

    try:
        yield
    except (Exception, CancelledError) as error:
        is_lost = isinstance(error, KilledWorker | CancelledError | OSError)
        if isinstance(error, InputError) or not (is_lost or client.status != "running"):
            raise
        raise ConnectionError(
            "The cluster gave up: the scheduler is gone, or workers keep dying, perhaps for lack "
            f"of memory. With a checkpoint, the same call goes on from there. ({error})"
        ) from error


class Cluster:
    def __init__(self, job: Job, client: Any) -> None:
        self._job, self._client = job, client
        # Scattered data dies with its workers. As a task, the scheduler can bring it back.
        with _advice_on_failure(client), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._remote = client.submit(_hold, job, pure=False)

    def close(self) -> None:
        self._remote.release()

    def tally(self, rows: Array) -> Generator[list[Tally], None, None]:
        with _advice_on_failure(self._client):
            yield from self._tally(rows)

    def _tally(self, rows: Array) -> Generator[list[Tally], None, None]:
        running: deque[Any] = deque()
        start, finished = 0, 0
        try:
            while running or start < len(rows):
                threads = max(sum(self._client.nthreads().values()), 1)  # workers come and go
                while start < len(rows) and len(running) < _TASKS_IN_FLIGHT * threads:
                    part = rows[
                        start : start + self._task_rows(len(rows) - start, threads, finished)
                    ]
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
                yield running[0].result()
                running.popleft().release()
                finished += 1
        finally:
            for future in running:
                future.release()

    def _task_rows(self, left: int, threads: int, finished: int) -> int:
        """Small at first, so that the pace shows soon, and at the end, to finish together."""
        block = self._job.block_rows
        full = max(_TASK_ROWS, _ROWS_PER_THREAD * threads, 4 * self._job.chunk_rows)
        rows = min(
            full, self._job.chunk_rows << min(2 * finished // threads, 20), left // (2 * threads)
        )
        return block * max(rows // block, 1)

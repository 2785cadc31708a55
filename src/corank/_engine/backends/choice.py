"""Who ranks the rows. A backend only cuts them into tasks, and any cut gives the same tally."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from corank._base.arrays import Array
from corank._base.errors import InputError
from corank._engine.job import Job
from corank._engine.tally import Tally
from corank._engine.threads import in_order, split_evenly

Tallies = Generator[list[Tally], None, None]


class Backend(Protocol):
    def tally(self, rows: Array, tie_seed: int | None) -> Tallies:
        """For one stretch of the rows after the other, a tally for each embedding."""


class Threads:
    def __init__(self, job: Job, threads: int) -> None:
        self._job, self._threads = job, threads

    def tally(self, rows: Array, tie_seed: int | None) -> Tallies:
        job = self._job.with_tie_seed(tie_seed)
        return in_order(job.tally, split_evenly(rows, job.chunk_rows, self._threads), self._threads)


def check_backend(backend: Any) -> None:
    if backend is not None and not all(hasattr(backend, name) for name in ("submit", "nthreads")):
        raise InputError(
            f"backend must be a dask.distributed.Client, or None for threads, not {backend!r}."
        )


@contextmanager
def open_backend(job: Job, backend: Any, threads: int) -> Iterator[Backend]:
    if backend is None:
        yield Threads(job, threads)
        return
    from corank._engine.backends.cluster import Cluster

    cluster = Cluster(job, backend)
    try:
        yield cluster
    finally:
        cluster.close()

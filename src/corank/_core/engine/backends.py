"""Who ranks the rows. A backend only cuts them into tasks, and any cut gives the same tally."""

import math
import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any, Protocol

import numpy as np

from corank._core.arrays import Array
from corank._core.engine import jit_policy
from corank._core.engine.array_job import ArrayJob
from corank._core.engine.by_arrays import Numpy, Torch
from corank._core.engine.job import Job, ListJob
from corank._core.engine.near_job import NearJob
from corank._core.engine.request import Request
from corank._core.engine.sources.base import DistanceSource
from corank._core.engine.tally import Tally
from corank._core.engine.threads import in_order, split_evenly
from corank._core.errors import InputError
from corank._core.spaces.spaces import Space, all_have_distances

Tallies = Generator[list[Tally], None, None]


class Backend(Protocol):
    def tally(self, rows: Array) -> Tallies:
        """Yield a tally for each embedding, for one stretch of the rows after the other."""


class Threads:
    def __init__(self, job: Job, threads: int) -> None:
        self.job = job
        self._threads = threads

    def tally(self, rows: Array) -> Tallies:
        job = self.job
        return in_order(job.tally, split_evenly(rows, job.chunk_rows, self._threads), self._threads)


def job_for(spaces: list[Space], request: Request, sources: list[DistanceSource]) -> Job:
    if request.estimates_far_ranks:
        return NearJob(spaces, request, sources)
    return (Job if all_have_distances(spaces) else ListJob)(spaces, request, sources)


def records_of(backend: Backend, rows: Array) -> list[Array]:
    """For each embedding, the records of these rows, without the sums."""
    parts = [[tally.records for tally in part] for part in backend.tally(rows)]
    return list(map(np.concatenate, zip(*parts, strict=True)))


def check_backend(backend: Any) -> None:
    if _is_device(backend):
        Torch(backend)
    elif backend is not None and not all(hasattr(backend, name) for name in ("submit", "nthreads")):
        raise InputError(
            f"The backend must be a device such as 'cuda' or 'cuda:1', not {backend!r}. "
            "In Python it may also be a dask.distributed.Client."
        )


def on_this_machine(job: Job, threads: int) -> Threads:
    """A backend of local threads.

    It uses plain numpy, if that finishes before the kernels could start.
    """
    request = job.request
    pairs = request.population * request.n * len(job.sources)
    needs_kernels = request.grid or any(source.needs_kernels for source in job.sources)
    is_plain = jit_policy.stays_plain(
        math.inf if needs_kernels else pairs * jit_policy.PAIR_SECONDS
    )
    if is_plain:
        return Threads(ArrayJob(job, Numpy()), threads)
    job.prepare(threads)
    return Threads(job, threads)


@contextmanager
def for_one_run(backend: Any) -> Iterator[Any]:
    """Yield what `open_backend` takes: a Dask client as a `Connection`, and others as they are."""
    if backend is None or _is_device(backend):
        yield backend
        return
    from corank._core.engine.cluster import Connection

    with closing(Connection(backend)) as connection:
        yield connection


@contextmanager
def open_backend(job: Job, backend: Any, threads: int) -> Iterator[Backend]:
    if _is_device(backend):
        yield Threads(ArrayJob(job, Torch(backend)), 1)
    elif backend is None:
        yield on_this_machine(job, threads)
    else:
        from corank._core.engine.cluster import Cluster

        with closing(Cluster(job, backend)) as cluster:
            yield cluster


def _is_device(backend: Any) -> bool:
    return re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", str(backend)) is not None

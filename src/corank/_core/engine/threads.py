"""Our own pool of threads: results in order, a bounded number in flight, and a quick stop."""

import math
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, Generic, TypeVar, overload

import numpy as np
from numpy.typing import DTypeLike

from corank._core.arrays import Array
from corank._core.engine.kernels.tiles import aligned

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()

Value = TypeVar("Value")


def split(rows: Array, size: int) -> list[Array]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def split_evenly(rows: Array, most: int, threads: int) -> list[Array]:
    """Split the rows into tasks of at most `most`.

    Few tasks come in whole rounds of equal ones, so that no thread ends long before the others.
    """
    rounds = -(-len(rows) // (most * threads))
    if rounds > 8:
        return split(rows, most)
    n_tasks = max(rounds, 1) * threads
    return split(rows, -(-len(rows) // n_tasks) or 1)


def is_in_pool() -> bool:
    return hasattr(_worker, "stop")


def stop_if_asked() -> None:
    """Raise CancelledError if this thread's pool is stopping.

    It is called between kernels, so that Ctrl-C need not wait for a whole chunk of rows.
    """
    stop = getattr(_worker, "stop", None)
    if stop is not None and stop.is_set():
        raise CancelledError


def in_order(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    if threads == 1:
        yield from map(function, items)
        return
    stop = threading.Event()
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads, "corank", setattr, (_worker, "stop", stop)) as pool:
        try:
            for item in items:
                stop_if_asked()
                running.append(pool.submit(function, item))
                if len(running) > threads + threads // 4:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


@contextmanager
def beside(work: Callable[[], Result], threads: int) -> Iterator[Callable[[], Result]]:
    """Do `work` while the block runs, and yield the function that waits for its result.

    This is for work that spends much time in Python, and so leaves the other cores idle. With one
    thread, it is done when its result is asked for.
    """
    if threads == 1:
        yield work
        return
    stop = threading.Event()
    with ThreadPoolExecutor(1, "corank", setattr, (_worker, "stop", stop)) as pool:
        try:
            yield pool.submit(copy_context().run, work).result
        finally:
            stop.set()


class Scratch(threading.local):
    """Named buffers, separate for each thread."""

    def __init__(self) -> None:
        self._kept: dict[str, Any] = {}

    def array(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if name not in self._kept or len(self._kept[name]) < size:
            self._kept[name] = aligned((size,), np.uint8)
        return np.ndarray(shape, dtype, self._kept[name])

    def keep(self, name: str, make: Callable[[], Value]) -> Value:
        if name not in self._kept:
            self._kept[name] = make()
        value: Value = self._kept[name]
        return value


class shared(Generic[Value]):
    """A cached property that only one thread computes while the others wait."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self._name = compute.__name__

    @overload
    def __get__(self, instance: None, _: type) -> "shared[Value]": ...
    @overload
    def __get__(self, instance: object, _: type) -> Value: ...
    def __get__(self, instance: Any, _: type) -> Any:
        if instance is None:
            return self
        with vars(instance).setdefault(f"_{self._name}_lock", threading.Lock()):
            if self._name not in vars(instance):
                vars(instance)[self._name] = self._compute(instance)
        return vars(instance)[self._name]

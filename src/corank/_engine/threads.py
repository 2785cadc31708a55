"""Our own pool of threads: results in order, a bounded number in flight, and a quick stop."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

from corank._base.arrays import Array

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()


def split(rows: Array, size: int) -> list[Array]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def split_evenly(rows: Array, most: int, threads: int) -> list[Array]:
    """Whole rounds of equal tasks, so that no thread ends long before the others."""
    rounds = -(-len(rows) // (most * threads))
    return split(rows, most if rounds > 8 else -(-len(rows) // (max(rounds, 1) * threads)) or 1)


def stop_if_asked() -> None:
    """Called between kernels, so that Ctrl-C need not wait for a whole chunk of rows."""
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
                running.append(pool.submit(function, item))
                if len(running) > threads + threads // 4:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

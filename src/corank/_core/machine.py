"""The cores and the memory that this process may use, within any container's limits."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

_CONTROL_GROUPS = Path("/sys/fs/cgroup")
_OWN_GROUPS = Path("/proc/self/cgroup")

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


def available_cores() -> int:
    import joblib

    return int(joblib.cpu_count())


def total_memory() -> int:
    import psutil

    return min([int(psutil.virtual_memory().total), *_memory_limits()])


def free_memory() -> int:
    import psutil

    unused = total_memory() - psutil.Process().memory_info().rss
    return max(min(int(psutil.virtual_memory().available), unused), 0)


@cache
def _memory_limits() -> list[int]:
    """The memory limits of this process's Linux control groups, in bytes.

    Containers and batch jobs are such groups. The limit of each parent holds too.
    """
    files = []
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        for folder in (Path(group.lstrip("/")), *Path(group.lstrip("/")).parents):
            if not controllers:
                files.append(_CONTROL_GROUPS / folder / "memory.max")
            elif "memory" in controllers.split(","):  # the first version of control groups
                files.append(_CONTROL_GROUPS / "memory" / folder / "memory.limit_in_bytes")
    limits = (file.read_text().strip() for file in files if file.is_file())
    return [int(limit) for limit in limits if limit.isdecimal()]


@cache
def _libraries() -> Any:
    """The controller of the thread pools of the loaded libraries.

    Finding them takes milliseconds, so it is done once, after scipy has loaded its own.
    """
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread within the block.

    The limit holds for the whole process, so the last of its users lifts it.
    """
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()

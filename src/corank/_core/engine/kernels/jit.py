"""The one way in which kernels are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

Kernel = Callable[..., Any]

# No fastmath, since kernels decide order. They allocate nothing, so they do without numba's
# reference counting, whose atomic operations would be paid for every slice.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}

# Numba's cache misses a change to a helper in another file. Cache files are named after their
# function, so each kernel's name carries a checksum of all the files that helpers live in.
_SOURCES = zlib.crc32(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))
)


def kernel(function: Callable[..., Any], **options: Any) -> Kernel:
    """Compile a function that Python calls, and keep it on disk where that is possible."""
    function.__qualname__ += f"_{_SOURCES:08x}"
    try:
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # no writable cache folder
        return numba.njit(**_OPTIONS, **options)(function)


def is_on_disk(compiled: Any) -> bool:
    """Whether an earlier process has kept this kernel."""
    folder = compiled.stats.cache_path
    name = compiled.py_func.__qualname__
    return folder is not None and any(Path(folder).glob(f"*.{name}-*.nbi"))


def fitting_kernel(function: Callable[..., Any]) -> Kernel:
    """A kernel whose sums may be regrouped into vectors. No canonical formula is one."""
    return kernel(function, fastmath={"reassoc", "contract", "nsz"})


def helper(function: Callable[..., Any]) -> Kernel:
    """Compile a function that only kernels call. It is cached as a part of them."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)

"""The one way in which kernels are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite.binding import parse_assembly
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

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
    """Compile a function that only kernels call. It is optimised and cached as a part of them."""
    return numba.njit(
        no_cpython_wrapper=True, no_cfunc_wrapper=True, pipeline_class=_HelperCompiler, **_OPTIONS
    )(function)


class _HelperLibrary(JITCodeLibrary):
    """Code that is only ever linked into a kernel.

    Numba would optimise it and make machine code of it, and do so again for each of its callers.
    """

    _final_module: Any

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        # Numba stores each function's environment in a global, which therefore must exist.
        code = self._final_module
        self._final_module = parse_assembly(str(self._codegen._create_empty_module(self.name)))
        names = (one for one in code.global_variables if one.name.startswith("_ZN08NumbaEnv"))
        self._final_module.link_in(parse_assembly("\n".join(map(str, names))))
        super()._finalize_final_module()
        self._final_module = code


class _HelperCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = _HelperLibrary(codegen, function.__qualname__)
        return super().compile_extra(function)

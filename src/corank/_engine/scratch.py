"""Memory that is kept between blocks of rows: fresh pages cost more than the work done in them."""

import math
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar, overload

import numpy as np
from numpy.typing import DTypeLike

from corank._base.arrays import Array
from corank._engine.kernels.tiles import aligned

Value = TypeVar("Value")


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

"""L-BFGS with a diagonal first guess of the inverse Hessian, which scipy's does not take."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from corank._base.arrays import Array
from corank._base.progress import Report

_MEMORY = 12
_WINDOW = 10  # steps over which the gain is judged


class Descent(NamedTuple):
    place: Array
    value: float
    steps: int
    converged: bool


def minimise(
    function: Callable[[Array], tuple[float, Array]],
    place: Array,
    ease: Array | float,
    max_steps: int,
    tolerance: float,
    report: Report,
    *,
    floor: float = 0.0,
) -> Descent:
    """`function` gives a value and its gradient; `ease` times the gradient is a fair first step.

    It has converged when ten steps gain less than `tolerance` of the value, or at `floor`.
    """
    value, slope = function(place)
    history: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
    values = deque([value], maxlen=_WINDOW + 1)
    for step in range(1, max_steps + 1):
        direction = -_apply_inverse(slope, history, ease)
        descent = _dot(direction, slope)
        size = 1.0
        while size > 1e-8:
            new_value, new_slope = function(place + size * direction)
            if new_value <= value + 1e-4 * size * descent:
                break
            size /= 4
        else:
            if not history:  # not even the gradient leads down
                return Descent(place, value, step, True)
            history.clear()
            continue
        move = size * direction
        change = new_slope - slope
        if (curvature := _dot(move, change)) > 0:
            history.append((move, change, curvature))
        place = place + move
        value = new_value
        slope = new_slope
        values.append(value)
        report(step, max_steps)
        if value <= floor or (
            len(values) > _WINDOW and values[0] - value <= tolerance * abs(value)
        ):
            return Descent(place, value, step, True)
    return Descent(place, value, max_steps, False)


def _dot(a: Array, b: Array) -> float:
    return float(np.einsum("ij,ij", a, b))  # BLAS would wake threads that then spin


def _apply_inverse(
    slope: Array, history: deque[tuple[Array, Array, float]], ease: Array | float
) -> Array:
    result = slope.copy()
    shares = []
    for move, change, curvature in reversed(history):
        shares.append(_dot(move, result) / curvature)
        result -= shares[-1] * change
    result *= ease
    if history:
        _, change, curvature = history[-1]
        result *= curvature / _dot(change, ease * change)
    for (move, change, curvature), share in zip(history, reversed(shares), strict=True):
        result += (share - _dot(change, result) / curvature) * move
    return result

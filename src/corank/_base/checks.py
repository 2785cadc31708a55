"""Options as users give them -> checked values."""

import operator
from collections.abc import Iterable
from numbers import Real
from typing import Any, cast

from corank._base.errors import InputError
from corank._base.machine import available_cores

DEFAULT_K = 12
TARGET = 0.95  # of recall


class _Unchosen(str):
    """The default metric. Unlike one that the user names, a file may overrule it."""


DEFAULT_METRIC: str = _Unchosen("euclidean")


def is_chosen(metric: object) -> bool:
    return not isinstance(metric, _Unchosen)


def whole_number(name: str, value: Any, low: int, high: int, why: str = "") -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or getattr(value, "ndim", False):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    number = operator.index(value)
    if not low <= number <= high:
        raise InputError(f"{name} is {number:,}, but it must be from {low:,} to {high:,}{why}.")
    return number


def seed(value: Any) -> int:
    return whole_number("seed", value, 0, 2**63 - 1)


def neighbourhood_sizes(k: Any, n: int, up_to_k: int | None, points: int) -> tuple[int, ...]:
    limited = up_to_k is not None and up_to_k < n - 2
    largest = up_to_k if up_to_k is not None and limited else n - 2
    if k is None:
        return (min(DEFAULT_K if n - 2 >= DEFAULT_K else (n - 1) // 2, largest),)
    several = isinstance(k, Iterable) and not isinstance(k, str) and getattr(k, "ndim", True)
    why = ", the limit set for K" if limited else f" for {points:,} points"
    sizes = [whole_number("K", size, 1, largest, why) for size in (k if several else [k])]
    if not sizes:
        raise InputError("k is empty. Give at least one neighbourhood size.")
    return tuple(dict.fromkeys(sizes))


def exponent_pairs(weights: Any) -> list[tuple[float, float]]:
    try:
        pairs = [(v, w) for v, w in weights]
    except (TypeError, ValueError):
        raise InputError(
            f"weights must be pairs (v, w), such as [(2, 1)], not {weights!r}."
        ) from None
    for pair in pairs:
        if not all(isinstance(x, Real) and 0 <= cast(float, x) < 1e300 for x in pair):
            raise InputError(f"The exponents {pair!r} must be ordinary numbers, 0 or more.")
    return [(float(v), float(w)) for v, w in pairs]


def thread_count(n_jobs: Any) -> int:
    """As in scikit-learn, -1 is all cores and -2 all but one. None is all cores."""
    if n_jobs is None:
        return available_cores()
    jobs = whole_number("n_jobs", n_jobs, -4096, 4096)
    if jobs == 0:
        raise InputError("n_jobs is 0. Give the number of threads, or -1 for all cores.")
    return jobs if jobs > 0 else max(available_cores() + 1 + jobs, 1)


def half_width(tolerance: Any) -> float:
    if (
        isinstance(tolerance, bool)
        or not isinstance(tolerance, Real)
        or not 0 < float(tolerance) < 1
    ):
        raise InputError(
            f"tolerance must be above 0 and below 1, such as 0.005, not {tolerance!r}."
        )
    return float(tolerance)


def share(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise InputError(
            f"{name} must be a share above 0 and up to 1, such as 0.95, not {value!r}."
        )
    return float(value)


def tie_seed(ties: str, seed: int) -> int | None:
    if not isinstance(ties, str) or ties not in ("index", "random"):
        raise InputError(f"ties must be 'index' or 'random', not {ties!r}.")
    return seed if ties == "random" else None

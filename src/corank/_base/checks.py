"""Options as users give them -> checked values."""

import operator
from numbers import Real
from typing import Any, TypeVar

from corank._base.errors import InputError
from corank._base.machine import available_cores
from corank._base.pickling import stored

TARGET = 0.95  # of recall


@stored
class _Unchosen(str):
    """The default metric. Unlike one that the user names, a file may overrule it."""


DEFAULT_METRIC: str = _Unchosen("euclidean")
AUTO = "auto"  # leaves an embedding's metric to corank
_Metric = TypeVar("_Metric")


def without_auto(metric: _Metric) -> _Metric | str:
    """The metric that the user named, or for "auto" the default, which the input may overrule."""
    if isinstance(metric, str) and metric == AUTO:
        return DEFAULT_METRIC
    return metric


def as_default(metric: str) -> str:
    """This metric, unless the input shows that another is meant."""
    return _Unchosen(metric)


def is_chosen(metric: object) -> bool:
    return not isinstance(metric, _Unchosen)


def whole_number(name: str, value: Any, low: int, high: int, why: str = "") -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or getattr(value, "ndim", False):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    number = operator.index(value)
    if not low <= number <= high:
        raise InputError(f"{name} is {number:,}, but it must be from {low:,} to {high:,}{why}.")
    return number


def flag(name: str, value: Any) -> bool:
    """Any text but the empty one is true to Python, also "no"."""
    if value is not None and (getattr(value, "ndim", False) or value not in (0, 1)):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def seed(value: Any) -> int:
    return whole_number("seed", value, 0, 2**63 - 1)


def thread_count(n_jobs: Any) -> int:
    """As in scikit-learn, -1 is all cores and -2 all but one. None is all cores."""
    if n_jobs is None:
        return available_cores()
    jobs = whole_number("n_jobs", n_jobs, -4096, 4096)
    if jobs == 0:
        raise InputError("n_jobs is 0. Give the number of threads, or -1 for all cores.")
    return jobs if jobs > 0 else max(available_cores() + 1 + jobs, 1)


def time_limit(name: str, seconds: Any) -> None:
    """None is no limit."""
    if seconds is not None and not (isinstance(seconds, Real) and 0 < float(seconds) < 1e9):
        raise InputError(f"{name} must be a number of seconds above 0, not {seconds!r}.")


def share(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise InputError(
            f"{name} must be a share above 0 and up to 1, such as 0.95, not {value!r}."
        )
    return float(value)

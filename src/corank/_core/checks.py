"""Options as users give them -> checked values."""

import operator
from numbers import Real
from typing import Any

from corank._core.errors import InputError
from corank._core.machine import available_cores
from corank._core.pickling import stored

TARGET = 0.95  # of recall
AUTO = "auto"  # the value of an option that corank chooses from the input


@stored
class _Unchosen(str):
    """The default metric. Unlike one that the user names, a file may overrule it."""


DEFAULT_METRIC: str = _Unchosen("euclidean")


def as_default(metric: str) -> str:
    """Mark a metric as a default, which holds unless the input shows that another is meant."""
    return _Unchosen(metric)


def is_chosen(metric: object) -> bool:
    """Whether the user named this metric, and did not leave it to corank."""
    return not (isinstance(metric, _Unchosen) or (isinstance(metric, str) and metric == AUTO))


def whole_number(name: str, value: Any, low: int, high: int, why: str = "") -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or getattr(value, "ndim", False):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    number = operator.index(value)
    if not low <= number <= high:
        raise InputError(f"{name} is {number:,}, but it must be from {low:,} to {high:,}{why}.")
    return number


def flag(name: str, value: Any) -> bool:
    """The value as a bool. Text is refused, since even "no" is true to Python."""
    if value is not None and (getattr(value, "ndim", False) or value not in (0, 1)):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def seed(value: Any) -> int:
    return whole_number("seed", value, 0, 2**63 - 1)


def thread_count(n_jobs: Any) -> int:
    """The number of threads that `n_jobs` asks for.

    As in scikit-learn, -1 is all cores and -2 all but one. None is all cores.
    """
    if n_jobs is None:
        return available_cores()
    jobs = whole_number("n_jobs", n_jobs, -4096, 4096)
    if jobs == 0:
        raise InputError("n_jobs is 0. Give the number of threads, or -1 for all cores.")
    return jobs if jobs > 0 else max(available_cores() + 1 + jobs, 1)


def time_limit(name: str, seconds: Any) -> None:
    """Refuse a time limit that is not a number of seconds above 0. None is no limit."""
    if seconds is not None and not (isinstance(seconds, Real) and 0 < float(seconds) < 1e9):
        raise InputError(f"{name} must be a number of seconds above 0, not {seconds!r}.")


def share(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise InputError(
            f"{name} must be a share above 0 and up to 1, such as 0.95, not {value!r}."
        )
    return float(value)

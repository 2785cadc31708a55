"""The options of a run that shape its result."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any, cast

from corank._core import checks
from corank._core.checks import AUTO, TARGET, flag, whole_number
from corank._core.errors import InputError
from corank._core.spaces.validation import MAX_POINTS

DEFAULT_K = 12
Weights = tuple[float, float]  # the exponents v and w
SAMPLED = "sampled"  # controls that a large exact run scores on some of its rows
_FLAGS = ("quick", "every_point", "scale", "drop_missing")
_STANDARD_WEIGHTS = ((0, 0), (1, 1))


@dataclass(frozen=True, kw_only=True)
class Options:
    """As `assess` describes them. They are checked as they are made, and K once N is known."""

    k: Any = None  # in a record, a tuple
    up_to_k: int | None = None
    weights: Iterable[Weights] = ()  # once made, a tuple that starts with the standard ones
    sample: int | None = None
    tolerance: float | None = None
    quick: bool = False
    seed: int = 0
    ties: str = AUTO
    controls: bool | str = False
    structure: bool | None = False  # None finds it when it is first asked for
    every_point: bool = False
    scale: bool = False
    drop_missing: bool = False
    target: float = TARGET

    def __post_init__(self) -> None:
        if not isinstance(self.ties, str) or self.ties not in (AUTO, "index", "random"):
            raise InputError(f"ties must be 'auto', 'index' or 'random', not {self.ties!r}.")
        checked: dict[str, Any] = {
            "seed": checks.seed(self.seed),
            "weights": tuple(dict.fromkeys([*_STANDARD_WEIGHTS, *_exponent_pairs(self.weights)])),
            "target": checks.share("target", self.target),
            "controls": SAMPLED
            if str(self.controls) == SAMPLED
            else flag("controls", self.controls),
            "structure": None if self.structure is None else flag("structure", self.structure),
            **{name: flag(name, getattr(self, name)) for name in _FLAGS},
        }
        if self.sample is not None:
            checked["sample"] = whole_number("sample", self.sample, 2, MAX_POINTS)
        if self.tolerance is not None:
            checked["tolerance"] = _half_width(self.tolerance)
        if checked["quick"] and self.tolerance is not None:
            raise InputError("Choose one of quick and tolerance. With quick, sample sets the rows.")
        vars(self).update(checked)

    def for_ranks(self, n: int, n_points: int) -> "Options":
        """Settle K, for rows that each have n - 1 ranks among so many points."""
        limit = self.up_to_k
        if limit is not None:
            limit = whole_number("The limit for K", limit, 1, n - 1, f" for {n_points:,} points")
        return replace(self, k=_neighbourhood_sizes(self.k, n, limit, n_points), up_to_k=limit)

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"k": list(self.k), "weights": list(map(list, self.weights))}


def _neighbourhood_sizes(k: Any, n: int, up_to_k: int | None, points: int) -> tuple[int, ...]:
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


def _exponent_pairs(weights: Any) -> list[tuple[float, float]]:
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


def _half_width(tolerance: Any) -> float:
    if (
        isinstance(tolerance, bool)
        or not isinstance(tolerance, Real)
        or not 0 < float(tolerance) < 1
    ):
        raise InputError(
            f"tolerance must be above 0 and below 1, such as 0.005, not {tolerance!r}."
        )
    return float(tolerance)

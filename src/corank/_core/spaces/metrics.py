"""The table of metrics. Each has one canonical formula, given in docs/criteria.md."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from corank._core.arrays import Array
from corank._core.errors import InputError
from corank._core.pickling import stored

MetricLike = str | Callable[[Array, Array], float]
Formula = Callable[[Array, Array], Array]  # rows of two arrays -> the distance of each pairing

# What a tuned metric sums over the features.
SQUARED_DIFFERENCE, ABSOLUTE_DIFFERENCE, PRODUCT, DIFFERING_BITS = range(4)


@stored
@dataclass(frozen=True)
class Metric:
    """A metric, with either a `term` for the kernels or a `formula` for the general path."""

    name: str
    term: int | None = None
    angular: bool = False  # products are divided by the rows' norms
    centred: bool = False  # each row's mean is subtracted first
    formula: Formula | None = None
    cost: int = 1  # the time for a pair, against a tuned metric's
    to_distance: Callable[[Array], Array] | None = None  # where `formula` gives only the order

    @property
    def is_similarity(self) -> bool:
        return self.term == PRODUCT and not self.angular

    @property
    def is_function(self) -> bool:
        return self.name.endswith("()")

    @property
    def has_means(self) -> bool:
        """Whether the mean of some rows is a point of the space."""
        return self.term not in (None, DIFFERING_BITS)

    @property
    def is_euclidean(self) -> bool:
        return self.term == SQUARED_DIFFERENCE

    @property
    def sums_differences(self) -> bool:
        """Whether a shift leaves distances alone, and a factor multiplies them."""
        return self.term in (SQUARED_DIFFERENCE, ABSOLUTE_DIFFERENCE)

    @property
    def ignores_shifts(self) -> bool:
        return self.sums_differences or self.is_fitted or self.name in ("chebyshev", "hamming")

    @property
    def reads_bits(self) -> bool:
        return self.term == DIFFERING_BITS

    @property
    def is_on_sphere(self) -> bool:
        """Whether points are a latitude and a longitude."""
        return self.to_distance is _arc

    @property
    def is_fitted(self) -> bool:
        """Whether the formula needs the spread of the whole data."""
        return self.name in ("seuclidean", "mahalanobis")


@stored
def _haversine(left: Array, right: Array) -> Array:
    """The haversine of the angle between (latitude, longitude) pairs: it grows with the angle."""
    north, east = (np.sin((left[:, c, None] - right[:, c]) / 2) ** 2 for c in (0, 1))
    return np.maximum(north + np.cos(left[:, 0, None]) * np.cos(right[:, 0]) * east, 0.0)


@stored
def _arc(haversine: Array) -> Array:
    return 2 * np.arcsin(np.sqrt(np.minimum(haversine, 1.0)))


@stored
def _cdist(metric: Any, left: Array, right: Array, **options: Any) -> Array:
    from scipy.spatial.distance import cdist

    return np.asarray(cdist(left, right, metric, **options))


@stored
def _cdist_of_function(function: Any, left: Array, right: Array) -> Array:
    # Wrapped, or scipy would take a function called "dice" for its own, and cast the rows.
    def distance(x: Array, y: Array) -> float:
        value = function(x, y)
        if isinstance(value, float):
            return value
        if np.size(value) != 1 or np.asarray(value).dtype.kind not in "biuf":
            raise InputError(
                f"The metric returned {value!r:.60}, but a distance is one real number."
            )
        return np.asarray(value).item()

    return _cdist(distance, left, right)


@stored
def _jensen_shannon(left: Array, right: Array) -> Array:
    """The Jensen-Shannon distances, with 0 where scipy gives NaN for valid rows.

    For proportional rows scipy may take the root of a rounding error below zero.
    """
    distances = _cdist("jensenshannon", left, right)
    valid: list[Any] = [(rows >= 0).all(axis=1) & rows.any(axis=1) for rows in (left, right)]
    return np.where(np.isnan(distances) & np.outer(*valid), 0.0, distances)


@stored
def _cdist_of_sets(metric: str, left: Array, right: Array) -> Array:
    return _cdist(metric, left != 0, right != 0)


_SETS = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")

_SCIPY = (
    "braycurtis",
    "canberra",
    "chebyshev",
    "hamming",
    "mahalanobis",
    "seuclidean",
)

_METRICS = {
    metric.name: metric
    for metric in (
        Metric("euclidean", SQUARED_DIFFERENCE),
        Metric("manhattan", ABSOLUTE_DIFFERENCE),
        Metric("cosine", PRODUCT, angular=True),
        Metric("correlation", PRODUCT, angular=True, centred=True),
        Metric("dot", PRODUCT),
        Metric("bits", DIFFERING_BITS),
        Metric("haversine", formula=_haversine, cost=4, to_distance=_arc),
        Metric("jensenshannon", formula=_jensen_shannon, cost=64),
        *(Metric(name, formula=partial(_cdist, name), cost=16) for name in _SCIPY),
        *(Metric(name, formula=partial(_cdist_of_sets, name), cost=16) for name in _SETS),
    )
}

# Other names for the same order of neighbours.
_ALIASES = {
    "l2": "euclidean",
    "sqeuclidean": "euclidean",
    "minkowski": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "inner_product": "dot",
    "matching": "hamming",
    "great_circle": "haversine",
}

PRECOMPUTED = "precomputed"

GIVEN = Metric(PRECOMPUTED)  # of a space whose distances are given

LISTED = Metric("neighbours")  # of one whose nearest neighbours are given, and no more


def metric_names() -> list[str]:
    return sorted([*_METRICS, *_ALIASES, PRECOMPUTED])


def metric_called(name: str) -> Metric:
    """The metric of a name in a record, which may be that of a function or of given distances."""
    return _METRICS.get(name) or Metric(name)


def is_precomputed(metric: MetricLike) -> bool:
    return isinstance(metric, str) and metric == PRECOMPUTED


def as_bytes(rows: Array) -> Array:
    """Packed bits, from whole numbers of any dtype. Signed bytes keep their bits."""
    return rows.astype(np.int16).astype(np.uint8)


def distances_between(metric: Metric, left: Array, right: Array) -> Array:
    """The distances themselves, for rows that belong to no space, such as new points."""
    if metric.is_similarity:
        return -(left @ right.T)
    if metric.reads_bits:
        a, b = (np.unpackbits(as_bytes(rows), axis=1).astype(np.float32) for rows in (left, right))
        return (a.sum(axis=1)[:, None] + b.sum(axis=1) - 2 * a @ b.T).astype(np.float64)
    if metric.formula is None:
        return _cdist("cityblock" if metric.name == "manhattan" else metric.name, left, right)
    values = metric.formula(left, right)
    return metric.to_distance(values) if metric.to_distance else values


def find_metric(metric: MetricLike) -> Metric:
    if callable(metric):
        name = getattr(metric, "__name__", type(metric).__name__)
        return Metric(f"{name}()", formula=partial(_cdist_of_function, metric), cost=500)
    name = str(metric).lower().replace("-", "_")
    if (found := _METRICS.get(_ALIASES.get(name, name))) is None:
        raise InputError(f"Unknown metric {metric!r}. The names are: {', '.join(metric_names())}.")
    return found

"""What is ranked: points under a metric, or given distances. Both are validated here."""

import hashlib
import math
import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from corank._arrays import Array, Matrix, as_matrix, is_sparse, read_only, row_blocks
from corank._errors import CorankWarning, InputError
from corank._metrics import PRECOMPUTED, Metric, MetricLike, find_metric, is_precomputed

MIN_POINTS = 3
MAX_POINTS = 1 << 29  # the sort keeps an index, and the bits that it displaces, in 60 bits

# Between these magnitudes, no difference of coordinates overflows or underflows when squared.
_SMALL, _LARGE = 2.0**-400, 2.0**480


class Points:
    """Points, one in each row, with the metric that ranks their neighbours.

    `values` is an array of any real dtype, a DataFrame, a sparse matrix or a memory map.
    `metric` is a name or a function of two vectors.

    >>> import corank
    >>> X = [[1, 0], [9, 1], [1, 3], [0, 2]]
    >>> corank.assess(corank.Points(X, metric="cosine"), [0, 1, 5, 6]).auc
    1.0
    """

    def __init__(self, values: Any, *, metric: MetricLike = "euclidean") -> None:
        if not is_precomputed(metric):
            find_metric(metric)
        self.values, self.metric = values, metric

    def __repr__(self) -> str:
        return f"Points(shape={np.shape(self.values)}, metric={self.metric!r})"


class Distances:
    """Given distances: a square matrix, or a condensed one as scipy's `pdist` returns.

    Row i ranks the neighbours of i, so the matrix may be asymmetric. Its diagonal is ignored.

    >>> import corank
    >>> corank.assess(corank.Distances([1, 3, 2]), [0, 1, 3]).auc
    1.0
    """

    def __init__(self, values: Any) -> None:
        self.values = values

    def __repr__(self) -> str:
        return f"Distances(shape={np.shape(self.values)})"


@dataclass(frozen=True, eq=False)
class PointSpace:
    """Valid points. `take` gives them as the canonical formula reads them."""

    name: str
    values: Matrix
    metric: Metric
    # Powers of two that keep the formula in range: one for all, or one for each row.
    exponent: int | Array = 0
    extent: float = 0.0  # no two coordinates that `take` gives differ by more

    @property
    def n(self) -> int:
        return int(self.values.shape[0])

    @property
    def n_features(self) -> int:
        return int(self.values.shape[1])

    @property
    def metric_name(self) -> str:
        return self.metric.name

    def take(self, rows: slice | Array) -> Array:
        block = self.raw(rows)
        if isinstance(self.exponent, np.ndarray):
            block = np.ldexp(block, self.exponent[rows, None])
        elif self.exponent:
            block = np.ldexp(block, self.exponent)
        if self.metric.centred:
            block = block - block.mean(axis=1, keepdims=True)
        return read_only(block)

    def raw(self, rows: slice | Array) -> Array:
        block = self.values[rows]
        block = block.toarray() if is_sparse(block) else block
        with np.errstate(over="ignore"):
            return np.require(block, np.float64, ["C", "A"])

    def blocks(self) -> list[slice]:
        return list(row_blocks(self.n, self.n_features))


@dataclass(frozen=True, eq=False)
class DistanceSpace:
    """Valid distances, square or condensed."""

    name: str
    values: Array
    n: int
    n_features = None
    metric_name = PRECOMPUTED


Space = PointSpace | DistanceSpace


def unwrap(given: Any) -> Any:
    return given.values if isinstance(given, Points | Distances) else given


def as_spaces(data: Any, embeddings: dict[str, Any]) -> list[Space]:
    """The data's space and then the embeddings', whose keys name them in messages."""
    spaces = [_shaped(name, one) for name, one in {"the data": data, **embeddings}.items()]
    for other in spaces[1:]:
        _check_same_rows(spaces[0], other)
    _check_enough_points(spaces[0])
    return [_checked(space) for space in spaces]


def as_space(data: Any) -> Space:
    return as_spaces(data, {})[0]


def finite_points(data: Any) -> PointSpace:
    """The data as it is, with no scaling and no demand of any metric."""
    space = _shaped("the data", data)
    assert isinstance(space, PointSpace)
    _check_enough_points(space)
    _survey(space)
    return space


def check_finite(values: Matrix, name: str) -> None:
    _survey(PointSpace(name, values, find_metric("euclidean")))


def _check_enough_points(data: Space) -> None:
    if not MIN_POINTS <= data.n <= MAX_POINTS:
        raise InputError(
            f"The data has {data.n:,} points. Ranks need at least {MIN_POINTS} points, "
            f"and at most {MAX_POINTS:,}."
        )


def _shaped(name: str, given: Any) -> Space:
    values = as_matrix(unwrap(given), name)
    metric = given.metric if isinstance(given, Points) else "euclidean"
    if isinstance(given, Distances) or is_precomputed(metric):
        return DistanceSpace(name, values, _count_points(values, name))
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim != 2 or values.shape[1] == 0:
        raise InputError(
            f"{name} has shape {values.shape}. "
            "It needs a row for each point and at least one column."
        )
    return PointSpace(name, values, find_metric(metric))


def _count_points(distances: Matrix, name: str) -> int:
    if is_sparse(distances):
        raise InputError(f"{name} is sparse, but ranks need the distance of every pair.")
    if distances.ndim == 1:
        n = (1 + math.isqrt(1 + 8 * len(distances))) // 2
        if n * (n - 1) // 2 == len(distances):
            return n
        raise InputError(
            f"{name} has {len(distances):,} condensed distances, which is N(N-1)/2 for no N."
        )
    if distances.ndim != 2 or distances.shape[0] != distances.shape[1]:
        raise InputError(f"{name} has shape {distances.shape}, but a distance matrix is square.")
    return len(distances)


def _check_same_rows(data: Space, other: Space) -> None:
    if data.n == other.n:
        return
    message = f"The data has {data.n:,} rows, but {other.name} has {other.n:,}."
    for space, wanted in ((other, data.n), (data, other.n)):
        if space.n_features == wanted:
            raise InputError(
                f"{message} With {wanted:,} columns, {space.name} looks transposed: "
                "each point must be a row."
            )
    raise InputError(f"{message} Both need one row for each point, in the same order.")


def _checked(space: Space) -> Space:
    if isinstance(space, DistanceSpace):
        _check_distances(space)
        return space
    low, high, has_tiny = _survey(space)
    largest = max(-low, high)
    if space.metric.formula is not None:
        return _fitted(space, largest, has_tiny)
    extreme = has_tiny or largest > _LARGE
    if space.metric.angular:
        sizes = _check_directions(space)
        return replace(space, exponent=-np.frexp(sizes)[1] if extreme else 0, extent=2.0)
    exponent = math.frexp(_LARGE)[1] - 1 - math.frexp(largest)[1] if extreme else 0
    extent = math.ldexp(high, exponent) - math.ldexp(low, exponent)
    space = replace(space, exponent=exponent, extent=extent)
    if extreme:
        _check_no_underflow(space)
    return space


def _not_finite(name: str, value: float, place: str) -> InputError:
    what = "NaN (a missing value)" if np.isnan(value) else "infinity"
    return InputError(f"{name} has {what} at {place}, counted from 0.")


def _survey(space: PointSpace) -> tuple[float, float, bool]:
    """The smallest and the largest coordinate, and whether any is too small to square."""
    sparse = is_sparse(space.values)
    stored = replace(space, values=space.values.data[:, None]) if sparse else space
    low, high, has_tiny = (0.0, 0.0, False) if sparse else (math.inf, -math.inf, False)
    for rows in stored.blocks():
        block = stored.raw(rows)
        least, most = float(block.min()), float(block.max())
        if not (math.isfinite(least) and math.isfinite(most)):
            row, column = np.argwhere(~np.isfinite(block))[0]
            value, row = block[row, column], row + rows.start
            if sparse:
                column = space.values.indices[row]
                row = np.searchsorted(space.values.indptr, row, side="right") - 1
            raise _not_finite(space.name, value, f"row {row}, column {column}")
        low, high = min(low, least), max(high, most)
        if space.values.dtype.kind == "f" and space.values.dtype.itemsize > 4 and not has_tiny:
            has_tiny = bool(block[(block < _SMALL) & (block > -_SMALL)].any())
    return low, high, has_tiny


def _check_directions(space: PointSpace) -> Array:
    """Each row's largest magnitude. A row without a direction is refused."""
    if is_sparse(space.values):
        matrix = space.values.astype(np.float64)
        low, high = (ends(axis=1).toarray().ravel() for ends in (matrix.min, matrix.max))
    else:
        low, high = (
            ends(axis=1).astype(np.float64) for ends in (space.values.min, space.values.max)
        )
    sizes = np.maximum(-low, high)
    flat = np.flatnonzero(low == high if space.metric.centred else sizes == 0)
    if len(flat):
        more = f" (and {len(flat) - 1:,} more rows)" if len(flat) > 1 else ""
        raise InputError(
            f"Row {flat[0]} of {space.name}, counted from 0, is "
            f"{'constant' if space.metric.centred else 'all zeros'}{more}, so its "
            f"{space.metric.name} distance is undefined. Drop it, or use another metric."
        )
    return np.asarray(sizes)


def _check_no_underflow(space: PointSpace) -> None:
    """Refuse two points that differ only by amounts whose squares vanish even after scaling."""
    seen: dict[bytes, tuple[int, bytes]] = {}
    for rows in space.blocks():
        scaled = space.take(rows)
        coarse, full = np.where(np.abs(scaled) < _SMALL, 0.0, scaled), space.raw(rows) + 0.0
        for row, versions in enumerate(zip(coarse, full, strict=True), rows.start):
            roughly, exactly = (hashlib.sha256(version).digest() for version in versions)
            first, before = seen.setdefault(roughly, (row, exactly))
            if before != exactly:
                raise InputError(
                    f"Rows {first} and {row} of {space.name} differ by less than 1e-260 of its "
                    "largest value. Float64 cannot hold both distances: rescale or round the data."
                )


def _fitted(space: PointSpace, largest: float, has_tiny: bool) -> PointSpace:
    """Check what a general metric needs, and give it what it must know of the whole data."""
    name, formula = space.metric.name, space.metric.formula
    assert formula is not None
    if largest and not 1e-100 < largest < 1e100:
        raise InputError(
            f"{space.name} reaches a magnitude of {largest:.3g}, where the {name} metric may "
            "overflow or underflow. Rescale it to between 1e-100 and 1e100."
        )
    if has_tiny and name in ("haversine", "seuclidean", "mahalanobis"):
        raise InputError(
            f"{space.name} holds values below {_SMALL:.0e}, "
            f"whose squares the {name} metric loses. Rescale or round them."
        )
    if name == "haversine":
        if space.n_features != 2:
            raise InputError(
                f"Great-circle distance needs latitude and longitude in radians, but {space.name} "
                f"has {space.n_features} columns. For x, y, z on a sphere, "
                "cosine gives the same ranks."
            )
        if largest > 4 * math.pi:
            message = (
                f"{space.name} reaches {largest:.3g}: great-circle distance reads radians, "
                "not degrees."
            )
            warnings.warn(message, CorankWarning, stacklevel=2)
    elif name in ("seuclidean", "mahalanobis"):
        # Left alone, scipy would estimate these again from each block of rows.
        formula = partial(formula, **_spread(space))
    return replace(space, metric=replace(space.metric, formula=formula))


def _spread(space: PointSpace) -> dict[str, Array]:
    origin = space.raw(slice(0, 1))
    mean = sum((space.raw(rows) - origin).sum(axis=0) for rows in space.blocks()) / space.n
    centred = (space.raw(rows) - origin - mean for rows in space.blocks())
    if space.metric.name == "seuclidean":
        variances = np.sum([(block**2).sum(axis=0) for block in centred], axis=0) / (space.n - 1)
        if not variances.all():
            raise InputError(
                f"Column {variances.argmin()} of {space.name} is constant, "
                "so seuclidean cannot divide by its variance."
            )
        return {"V": variances}
    covariance = np.asarray(sum(block.T @ block for block in centred)) / (space.n - 1)
    sizes = np.sqrt(np.diag(covariance))
    if not sizes.all() or np.linalg.cond(covariance / np.outer(sizes, sizes)) > 1e8:
        raise InputError(
            f"The covariance of {space.name} is singular, or nearly: mahalanobis needs its inverse."
        )
    return {"VI": np.linalg.inv(covariance)}


def _check_distances(space: DistanceSpace) -> None:
    square = space.values.ndim == 2
    values = space.values if square else space.values[:, None]
    for rows in row_blocks(*values.shape):
        with np.errstate(over="ignore"):
            block = values[rows].astype(np.float64)
        if square:
            np.fill_diagonal(block[:, rows], 0.0)
        if block.min() >= 0 and block.max() < math.inf:
            continue
        row, column = np.argwhere(~((block >= 0) & (block < math.inf)))[0]
        value, row = block[row, column], row + rows.start
        place = f"row {row}, column {column}" if square else f"position {row}"
        if not np.isfinite(value):
            raise _not_finite(space.name, value, place)
        raise InputError(
            f"{space.name} has the negative distance {value:g} at {place}, counted from 0. "
            "If these are similarities, subtract them from their maximum."
        )

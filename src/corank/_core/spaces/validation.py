"""Points and distances as users give them -> valid spaces, or an error that names the place.

Standardised columns, which are computed as their rows are read, are here too.
"""

import hashlib
import math
import mmap
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import (
    Array,
    Matrix,
    as_matrix,
    check_large_integers,
    is_sparse,
    row_blocks,
)
from corank._core.errors import InputError, option
from corank._core.spaces.metrics import find_metric, is_precomputed
from corank._core.spaces.spaces import (
    Distances,
    DistanceSpace,
    Neighbours,
    Points,
    PointSpace,
    Space,
    unwrap,
)

MIN_POINTS = 3
MAX_POINTS = 1 << 29  # the sort keeps an index, and the bits that it displaces, in 60 bits

# Between these magnitudes, no difference of coordinates overflows or underflows when squared.
_SMALL = 2.0**-400
_LARGE = 2.0**480


class Units(NamedTuple):
    """How to standardise each column.

    Each column is first brought near 1, which is exact, so that its squares stay in range.
    """

    exponents: Array
    mean: Array | float = 0.0
    spread: Array | float = 1.0

    def apply(self, rows: Array) -> Array:
        block = np.array(rows, np.float64, order="C")
        np.ldexp(block, self.exponents, out=block)
        block -= self.mean
        block /= self.spread
        return block


class ScaledColumns:
    """Stands for a matrix of float64, of which only whole rows can be taken."""

    dtype = np.dtype(np.float64)
    ndim = 2

    def __init__(self, values: Array, units: Units) -> None:
        self._values = values
        self._units = units
        self.shape = values.shape
        self.nbytes = 8 * values.size

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, rows: slice | Array) -> Array:
        return self._units.apply(self._values[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """All rows as one array, for the reducers that need them at once."""
        return np.asarray(self[:], dtype)


def is_mapped(values: Any) -> bool:
    while isinstance(values, np.ndarray):
        values = values.base
    return isinstance(values, mmap.mmap)


def named_spaces(given: dict[str, Any], queries: list[Any] | None) -> list[Space]:
    """Check the inputs, and make a valid space of each.

    The keys name the spaces in messages. `queries` has those of each.
    """
    spaces = [_shaped(name, one) for name, one in given.items()]
    for other in spaces[1:]:
        _check_same_rows(spaces[0], other)
    _check_enough_points(spaces[0])
    if queries is not None:
        spaces = _with_queries(spaces, queries)
    return [_checked(space) for space in spaces]


def _with_queries(spaces: list[Space], queries: list[Any]) -> list[Space]:
    extended: list[Space] = []
    for space, given in zip(spaces, queries, strict=True):
        name = f"the queries of {space.name}"
        assert isinstance(space, PointSpace)
        rows = as_matrix(unwrap(given), name)
        if rows.ndim == 1:  # one query, or several of one column
            rows = rows[:, None] if space.n_features == 1 else rows[None]
        if rows.ndim != 2 or not rows.shape[0] or rows.shape[1] != space.n_features:
            raise InputError(
                f"The queries of {space.name} have the shape {rows.shape}, but {space.name} has "
                f"{space.n_features:,} columns. Each query is a row of that width."
            )
        if extended and rows.shape[0] != (number := extended[0].n_queries):
            raise InputError(
                f"The data has {number:,} queries, but {space.name} has {rows.shape[0]:,}."
            )
        if is_sparse(space.values):
            is_float = not is_sparse(rows) and rows.dtype.kind == "f"  # scipy has no float16
            rows = type(space.values)(rows.astype(np.float64) if is_float else rows)
        extended.append(replace(space, queries=rows))
    return extended


def as_space(data: Any, queries: Any = None, name: str = "the data") -> Space:
    return named_spaces({name: data}, None if queries is None else [queries])[0]


def finite_points(data: Any) -> PointSpace:
    """The data as it is, with no scaling and no demand of any metric."""
    space = _shaped("the data", data)
    assert isinstance(space, PointSpace)
    _check_enough_points(space)
    check_finite(space.values, space.name)
    return space


def check_finite(values: Matrix, name: str) -> None:
    _survey(values, name)


def _check_enough_points(data: Space) -> None:
    if not MIN_POINTS <= data.n <= MAX_POINTS:
        limit = f"at least {MIN_POINTS}" if data.n < MIN_POINTS else f"at most {MAX_POINTS:,}"
        raise InputError(f"The data has {data.n:,} points, but corank takes {limit} points.")


def _shaped(name: str, given: Any) -> Space:
    if isinstance(unwrap(given), Neighbours):
        raise InputError(f"{name} is lists of neighbours, which only assess and compare take.")
    values: Matrix = unwrap(given)
    values = values if isinstance(values, ScaledColumns) else as_matrix(values, name)
    metric = given.metric if isinstance(given, Points) else "euclidean"
    if isinstance(given, Distances) or is_precomputed(metric):
        return DistanceSpace(name, values, count_points(values, name))
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim != 2 or values.shape[1] == 0:
        raise InputError(
            f"{name} has shape {values.shape}. "
            "It needs a row for each point and at least one column."
        )
    return PointSpace(name, values, find_metric(metric))


def count_points(distances: Matrix, name: str) -> int:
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
    if not isinstance(space, PointSpace):
        return space
    names = space.name, f"the queries of {space.name}"
    lows, highs, tiny = zip(*map(_survey, space.parts, names), strict=True)
    low = min(lows)
    high = max(highs)
    has_tiny = any(tiny)
    largest = max(-low, high)
    for part in space.parts if largest >= 2**53 else ():
        if part.dtype.kind in "iu":
            check_large_integers(part.data if is_sparse(part) else part, space.name.capitalize())
    if space.metric.reads_bits:
        _check_bytes(space, low, high)
        return space
    if space.metric.is_similarity:
        _check_range_for_products(space, largest)
        return replace(space, extent=2 * largest)
    if space.metric.formula is not None:
        return _fitted(space, largest, has_tiny=has_tiny)
    extreme = has_tiny or largest > _LARGE
    if space.metric.angular:
        sizes = _check_directions(space, with_sizes=extreme)
        return replace(space, exponent=-np.frexp(sizes)[1] if extreme else 0, extent=2.0)
    exponent = math.frexp(_LARGE)[1] - 1 - math.frexp(largest)[1] if extreme else 0
    extent = math.ldexp(high, exponent) - math.ldexp(low, exponent)
    space = replace(space, exponent=exponent, extent=extent)
    if extreme:
        _check_no_underflow(space)
    return space


def _not_finite(name: str, value: float, place: str) -> InputError:
    what = "NaN (a missing value)" if np.isnan(value) else "infinity"
    drop = f" {option('drop_missing', True)} of assess leaves out such rows."
    can_drop = np.isnan(value) and name.startswith(("the data", "the embedding"))
    return InputError(f"{name} has {what} at {place}, counted from 0.{drop if can_drop else ''}")


def _survey(values: Matrix, name: str) -> tuple[float, float, bool]:
    """The smallest and the largest coordinate, and whether any is too small to square."""
    sparse = is_sparse(values)
    stored = values.data[:, None] if sparse else values
    low, high, has_tiny = (0.0, 0.0, False) if sparse else (math.inf, -math.inf, False)
    wide = stored.dtype.kind == "f" and stored.dtype.itemsize > 4
    for rows in row_blocks(len(stored), stored.shape[1]):
        # numpy compares float16 slowly.
        block = np.asarray(stored[rows], np.float32 if stored.dtype == np.float16 else None)
        least = float(block.min())
        most = float(block.max())
        if not (math.isfinite(least) and math.isfinite(most)):
            row, column = np.argwhere(~np.isfinite(block))[0]
            value = block[row, column]
            row = row + rows.start
            if sparse:
                column = values.indices[row]
                row = np.searchsorted(values.indptr, row, side="right") - 1
            raise _not_finite(name, value, f"row {row}, column {column}")
        low = min(low, least)
        high = max(high, most)
        if wide and not has_tiny:
            has_tiny = bool(block[(block < _SMALL) & (block > -_SMALL)].any())
    return low, high, has_tiny


def _check_bytes(space: PointSpace, low: float, high: float) -> None:
    kinds = {part.dtype.kind for part in space.parts}
    if "f" in kinds or not ((low >= 0 and high < 256) or (low >= -128 and high < 128)):
        held = "floats" if "f" in kinds else f"numbers from {low:.0f} to {high:.0f}"
        raise InputError(
            f"The bits metric reads packed bytes, but {space.name} holds {held}. "
            "Pack it as uint8, with numpy.packbits(X > 0, axis=1)."
        )


def _check_range_for_products(space: PointSpace, largest: float) -> None:
    smallest = math.inf
    for part in space.parts:
        stored = part.data[:, None] if is_sparse(part) else part
        for rows in row_blocks(*stored.shape) if stored.dtype.itemsize > 4 else ():
            sizes = abs(stored[rows].astype(np.float64))
            smallest = min(smallest, sizes.min(initial=math.inf, where=sizes > 0))
    if largest > 1e60 or smallest < 1e-60:
        raise InputError(
            f"{space.name} holds a magnitude of {largest if largest > 1e60 else smallest:.3g}. "
            "The dot product takes 1e-60 to 1e60, and 0: rescale or round it."
        )


def _check_directions(space: PointSpace, *, with_sizes: bool) -> Array:
    """Each row's largest magnitude, if it is wanted. A row without a direction is refused."""
    flat = []
    sizes = [np.zeros(0)]
    for part in space.parts:
        for rows in [slice(None)] if is_sparse(part) else row_blocks(*part.shape):
            block = part[rows]
            if not (with_sizes or space.metric.centred or is_sparse(part)):
                # One column settles nearly all rows, and spares a pass over the data.
                empty = block[:, 0] == 0
                empty[empty] = ~block[empty].any(axis=1)
                flat.append(empty)
                continue
            block = block.astype(np.float64)
            ends = block.min(axis=1), block.max(axis=1)
            low, high = (end.toarray().ravel() if is_sparse(end) else end for end in ends)
            sizes.append(np.maximum(-low, high))
            flat.append(low == high if space.metric.centred else sizes[-1] == 0)
    if len(bad := np.flatnonzero(np.concatenate(flat))):
        more = f" (and {len(bad) - 1:,} more rows)" if len(bad) > 1 else ""
        raise InputError(
            f"{space.describe(bad[0]).capitalize()} of {space.name}, counted from 0, is "
            f"{'constant' if space.metric.centred else 'all zeros'}{more}, so its "
            f"{space.metric.name} distance is undefined. Drop it, or use another metric."
        )
    return np.concatenate(sizes)


def _check_no_underflow(space: PointSpace) -> None:
    """Refuse two points that differ only by amounts whose squares vanish even after scaling."""
    seen: dict[bytes, tuple[int, bytes]] = {}
    for rows in space.blocks():
        scaled = space.take(rows)
        coarse = np.where(np.abs(scaled) < _SMALL, 0.0, scaled)
        full = space.raw(rows) + 0.0
        for row, versions in enumerate(zip(coarse, full, strict=True), rows.start):
            roughly, exactly = (hashlib.sha256(version).digest() for version in versions)
            first, before = seen.setdefault(roughly, (row, exactly))
            if before != exactly:
                raise InputError(
                    f"Rows {first} and {row} of {space.name} differ by less than 1e-260 of its "
                    "largest value. Float64 cannot hold both distances: rescale or round the data."
                )


def _fitted(space: PointSpace, largest: float, *, has_tiny: bool) -> PointSpace:
    """Check what a general metric needs, and give it what it must know of the whole data."""
    name = space.metric.name
    formula = space.metric.formula
    assert formula is not None
    if largest and not 1e-100 < largest < 1e100:
        raise InputError(
            f"{space.name} reaches a magnitude of {largest:.3g}, where the {name} metric may "
            "overflow or underflow. Rescale it to between 1e-100 and 1e100."
        )
    if has_tiny and (space.metric.is_on_sphere or space.metric.is_fitted):
        raise InputError(
            f"{space.name} holds values below {_SMALL:.0e}, "
            f"whose squares the {name} metric loses. Rescale or round them."
        )
    if space.metric.is_on_sphere:
        if space.n_features != 2:
            raise InputError(
                f"Great-circle distance needs latitude and longitude in radians, but {space.name} "
                f"has {space.n_features} columns. For x, y, z on a sphere, "
                "cosine gives the same ranks."
            )
        _check_radians(space, largest)
    elif space.metric.is_fitted:
        # Left alone, scipy would estimate these again from each block of rows.
        formula = partial(formula, **_spread(replace(space, queries=None)))
    return replace(space, metric=replace(space.metric, formula=formula))


def _check_radians(space: PointSpace, largest: float) -> None:
    """A reducer's angles may wind around the sphere a little, but a place's latitude cannot."""
    latitudes = space.raw(slice(0, min(space.n_points, 10_000)))[:, 0]
    is_beyond_poles = space.name == "the data" and np.median(abs(latitudes)) > math.pi / 2
    if largest > 4 * math.pi or is_beyond_poles:
        raise InputError(
            f"{space.name} reaches {largest:.3g}, but great-circle distance reads radians, not "
            "degrees, with the latitude first. Convert degrees with numpy.radians; take angles "
            "that wind around the sphere modulo 2 pi."
        )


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
        value = block[row, column]
        row = row + rows.start
        place = f"row {row}, column {column}" if square else f"position {row}"
        if not np.isfinite(value):
            raise _not_finite(space.name, value, place)
        raise InputError(
            f"{space.name} has the negative distance {value:g} at {place}, counted from 0. "
            "If these are similarities, subtract them from their maximum."
        )

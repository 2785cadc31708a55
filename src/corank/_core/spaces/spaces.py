"""What is ranked: points under a metric, given distances, or given lists of neighbours."""

import hashlib
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from corank._core.arrays import Array, Matrix, is_sparse, read_only, row_blocks
from corank._core.errors import InputError
from corank._core.pickling import stored
from corank._core.spaces.metrics import (
    GIVEN,
    LISTED,
    Metric,
    MetricLike,
    find_metric,
    is_precomputed,
    metric_called,
)
from corank._core.text import count, visible

MAP_DIMENSIONS = 3  # an embedding of more is for search, not for the eye

_VALUES = 1 << 16  # that are read


@stored
class Points:
    """Points, one in each row, with the metric that ranks their neighbours.

    Parameters
    ----------
    values
        An array of any real dtype, a DataFrame, a sparse matrix or a memory map.
    metric
        A name, or a function of two vectors.

    Examples
    --------
    >>> import corank
    >>> X = [[1, 0], [9, 1], [1, 3], [0, 2]]
    >>> corank.assess(corank.Points(X, metric="cosine"), [0, 1, 5, 6]).auc
    1.0
    """

    def __init__(self, values: Any, *, metric: MetricLike = "euclidean") -> None:
        if not is_precomputed(metric):
            find_metric(metric)
        self.values = values
        self.metric = metric

    def __repr__(self) -> str:
        return f"Points(shape={np.shape(self.values)}, metric={self.metric!r})"


@stored
class Distances:
    """Given distances: a square matrix, or a condensed one as scipy's `pdist` returns.

    Row i ranks the neighbours of i, so the matrix may be asymmetric. Its diagonal is ignored.

    Parameters
    ----------
    values
        The distances.

    Examples
    --------
    >>> import corank
    >>> corank.assess(corank.Distances([1, 3, 2]), [0, 1, 3]).auc
    1.0
    """

    def __init__(self, values: Any) -> None:
        self.values = values

    def __repr__(self) -> str:
        return f"Distances(shape={np.shape(self.values)})"


@stored
class Neighbours:
    """Each row's nearest points, as an index returned them or a graph holds them.

    They can stand for the data or for an embedding in `assess` and `compare`, which then give
    the criteria that the lists decide, as far as they reach.

    Parameters
    ----------
    values
        Rows of the points' numbers from 0, the nearest first, with -1 for none. Or a sparse graph
        of distances. Without queries, a point is dropped from its own list.
    n_points
        How many points were searched, where the rows are queries and no other input says so.
    counts
        How many answers each row has, where the rest is padded with 0, as USearch does.

    Examples
    --------
    >>> import corank
    >>> found = corank.Neighbours([[0, 1], [3, 0]])
    >>> a = corank.assess([0, 1, 4, 9, 16], found, queries=([0.2, 8], None), k=2)
    >>> a.recall(2).at(2), a.true_ranks.tolist()
    (0.75, [[1, 2], [1, 4]])
    """

    def __init__(self, values: Any, *, n_points: int | None = None, counts: Any = None) -> None:
        self.values = values if counts is None else within_counts(values, counts)
        self.n_points = n_points

    def __repr__(self) -> str:
        return f"Neighbours(shape={getattr(self.values, 'shape', None) or (len(self.values),)})"


def within_counts(ids: Any, counts: Any) -> Array:
    """The lists, with -1 beyond each row's count."""
    ids = np.asarray(ids)
    counts = np.asarray(counts)
    fits = ids.ndim == 2 and counts.shape == ids.shape[:1] and counts.dtype.kind in "iu"
    if not fits or ids.dtype.kind not in "iu" or np.any((counts < 0) | (counts > ids.shape[1])):
        raise InputError("counts must say, for each row of ids, how many of them are answers.")
    return np.where(np.arange(ids.shape[1]) < counts[:, None], ids.astype(np.int64), -1)


class Depth(NamedTuple):
    """How many ranks a space knows."""

    shortest: int  # of every row
    usual: int
    longest: int


class SpaceInfo(NamedTuple):
    """What a record keeps of a space."""

    metric: str
    n_features: int | None  # None for given distances and lists

    @property
    def rules(self) -> Metric:
        return metric_called(self.metric)

    @property
    def is_map(self) -> bool:
        return not self.rules.reads_bits and 0 < (self.n_features or 0) <= MAP_DIMENSIONS

    @property
    def is_flat(self) -> bool:
        return self.is_map and self.n_features == 2

    @property
    def is_for_search(self) -> bool:
        return self.is_lists or (self.n_features is not None and not self.is_map)

    @property
    def is_lists(self) -> bool:
        return self.metric == LISTED.name


class _Measured:
    """A space that has the distance of every pair, and so knows every rank."""

    has_distances = True
    notes = ()

    @property
    def depth(self: Any) -> Depth:
        return Depth(self.n - 1, self.n - 1, self.n - 1)


@stored
@dataclass(frozen=True, eq=False)
class PointSpace(_Measured):
    """Valid points. `take` gives them as the canonical formula reads them.

    Queries are further rows, after the points. The first of them also counts among the `n`
    columns, where it stands for each query itself. So a query leaves out one column, as a point
    does, and every formula holds as it is.
    """

    name: str
    values: Matrix
    metric: Metric
    # Powers of two that keep the formula in range: one for all, or one for each row.
    exponent: int | Array = 0
    extent: float = 0.0  # no two coordinates that `take` gives differ by more
    queries: Matrix | None = None
    own_rows: Array | None = None  # the point that each query is, and so ranks last; or -1

    @property
    def n(self) -> int:
        return self.n_points + (self.queries is not None)

    @property
    def n_points(self) -> int:
        return int(self.values.shape[0])

    @property
    def n_rows(self) -> int:
        return sum(int(part.shape[0]) for part in self.parts)

    @property
    def n_queries(self) -> int | None:
        return None if self.queries is None else int(self.queries.shape[0])

    @property
    def parts(self) -> list[Matrix]:
        return [self.values] if self.queries is None else [self.values, self.queries]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(*(part.dtype for part in self.parts))

    @property
    def n_features(self) -> int:
        return int(self.values.shape[1])

    @property
    def info(self) -> SpaceInfo:
        return SpaceInfo(self.metric.name, self.n_features)

    def take(self, rows: slice | Array) -> Array:
        block = self.raw(rows)
        if isinstance(self.exponent, np.ndarray):
            block = np.ldexp(block, self.exponent[rows, None])
        elif self.exponent:
            block = np.ldexp(block, self.exponent)
        if self.metric.centred:
            block = block - block.mean(axis=1, keepdims=True)
        return read_only(block)

    def compact(self, rows: slice | Array) -> Array:
        """The numbers of `take`, as float32 if that holds them."""
        if np.any(self.exponent) or self.metric.centred or not np.can_cast(self.dtype, np.float32):
            return self.take(rows)
        return read_only(self.raw(rows, np.float32))

    def raw(self, rows: slice | Array, dtype: type = np.float64) -> Array:
        def widened(block: Matrix) -> Array:
            with np.errstate(over="ignore"):
                return np.require(block.toarray() if is_sparse(block) else block, dtype, ["C", "A"])

        points = self.values.shape[0]
        if self.queries is None or (isinstance(rows, slice) and (rows.stop or math.inf) <= points):
            return widened(self.values[rows])
        chosen = np.arange(*rows.indices(self.n_rows)) if isinstance(rows, slice) else rows
        block: Array = np.empty((len(chosen), self.n_features), dtype)
        block[chosen < points] = widened(self.values[chosen[chosen < points]])
        block[chosen >= points] = widened(self.queries[chosen[chosen >= points] - points])
        return block

    def of_rows(self, rows: Array) -> "PointSpace":
        """These points alone, in this order."""
        exponent = self.exponent[rows] if isinstance(self.exponent, np.ndarray) else self.exponent
        return replace(
            self, values=self.values[rows], exponent=exponent, queries=None, own_rows=None
        )

    def blocks(self, values: int = 1 << 17) -> list[slice]:
        return list(row_blocks(self.n_rows, self.n_features, values))

    def describe(self, row: int) -> str:
        points = self.values.shape[0]
        return f"row {row}" if row < points else f"query {row - points}"


@dataclass(frozen=True, eq=False)
class DistanceSpace(_Measured):
    """Valid distances, square or condensed."""

    name: str
    values: Array
    n: int
    chosen: Array | None = None  # the rows of `values` that are this space's points, if not all
    queries = own_rows = n_queries = n_features = None
    metric = GIVEN
    info = SpaceInfo(GIVEN.name, None)

    @property
    def n_points(self) -> int:
        return self.n

    @property
    def parts(self) -> list[Matrix]:
        return [self.values]

    def of_rows(self, rows: Array) -> "DistanceSpace":
        """These points alone, in this order. The distances are not copied."""
        return replace(self, n=len(rows), chosen=rows if self.chosen is None else self.chosen[rows])


@dataclass(frozen=True, eq=False)
class ListSpace:
    """Valid lists: [row, rank - 1] -> point, and -1 after a short list's end.

    As in a `PointSpace`, `n` is one more than the number of points that a row can list.
    """

    name: str
    values: Array
    lengths: Array
    n: int
    n_queries: int | None
    usual: int  # of the lengths: as many as were asked for, or a graph's median
    notes: tuple[str, ...] = ()  # sentences on what was guessed or left out
    leaves_out_own_rows: bool = False  # of queries that are points
    queries = own_rows = n_features = None
    metric = LISTED
    info = SpaceInfo(LISTED.name, None)
    has_distances = False

    @property
    def n_points(self) -> int:
        return self.n - (self.n_queries is not None)

    @property
    def parts(self) -> list[Matrix]:
        return [self.values]

    @property
    def depth(self) -> Depth:
        """How many ranks the lists know.

        Unless every row lists every point, the last rank is kept for those that it lacks.
        """
        shortest = int(self.lengths.min())
        longest = shortest if shortest == self.n - 1 else min(self.values.shape[1], self.n - 2)
        return Depth(min(shortest, longest), self.usual, longest)


Space = PointSpace | DistanceSpace | ListSpace


# Questions to a space. They are functions so that a type checker learns from their answers.
def has_rows(space: Space) -> TypeGuard[PointSpace]:
    return space.n_features is not None


def has_coordinates(space: Space) -> TypeGuard[PointSpace]:
    return has_rows(space) and not space.metric.reads_bits


def has_means(space: Space) -> TypeGuard[PointSpace]:
    return space.metric.has_means


def is_map(space: Space) -> TypeGuard[PointSpace]:
    return space.info.is_map


def all_have_distances(spaces: list[Space]) -> bool:
    return all(space.has_distances for space in spaces)


def unwrap(given: Any) -> Any:
    return given.values if isinstance(given, Points | Distances) else given


def checksum(matrix: Matrix) -> str:
    values = matrix.data if is_sparse(matrix) else matrix
    rows = np.arange(0, len(values), max(int(np.prod(values.shape)) // _VALUES, 1))
    return hashlib.sha256(np.ascontiguousarray(values[rows], "<f8").data).hexdigest()[:16]


def describe(space: SpaceInfo) -> str:
    if space.is_lists:
        return "lists of neighbours"
    if space.n_features is None:
        return "given distances"
    if space.rules.reads_bits:
        return f"{8 * space.n_features:,} bits (Hamming)"
    return f"{count(space.n_features, 'dimension')} ({visible(space.metric)})"


def is_collapsed(space: Space) -> bool:
    """Whether all points are the same but for rounding, or under an angle point the same way."""
    if not has_rows(space):
        return False
    first = None
    for rows in row_blocks(space.n_points, space.n_features):
        points = space.take(rows)
        if space.metric.angular:
            points = points / np.linalg.norm(points, axis=1, keepdims=True)
        first = points[0] if first is None else first
        is_single = space.metric.angular or space.values.dtype.itemsize < 8
        if abs(points - first).max() > (1e-6 if is_single else 1e-14) * abs(first).max():
            return False
    return True

"""Columns in different units: standardise them, or warn that one drowns the others."""

from dataclasses import replace
from typing import Any

import numpy as np

from corank._core.arrays import Array, has_large_integers, is_sparse, spaced_rows
from corank._core.errors import InputError, option, warn
from corank._core.measures.witness import standardised as standardised_columns
from corank._core.spaces.metrics import find_metric
from corank._core.spaces.spaces import PointSpace, Space, has_means
from corank._core.spaces.validation import ScaledColumns, Units, finite_points, is_mapped
from corank._core.text import quoted, some
from corank._read.given import Input, Kind
from corank._read.kinds import FEWEST_ROWS
from corank._read.source import Overrides
from corank._read.table import DECIDES, Table

_FEWEST_COUNTS = 8  # columns. Fewer are measurements of their own, and no profile with a total.
_LONG_TAIL = 2  # the skewness of an exponential distribution, which counts of genes and taxa exceed


def moments(space: PointSpace) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, in units that cannot overflow."""
    origin = space.take(slice(0, 1))[0]  # so that a constant column has exactly no spread
    if is_sparse(space.values):
        columns = space.values.tocsc().astype(np.float64)
        stored = np.ldexp(columns.data, space.exponent)
        owner = np.repeat(np.arange(len(origin)), np.diff(columns.indptr))
        zeros = space.n - np.diff(columns.indptr)
        mean = (
            origin
            + (np.bincount(owner, stored - origin[owner], len(origin)) - zeros * origin) / space.n
        )
        squares = np.bincount(owner, (stored - mean[owner]) ** 2, len(origin)) + zeros * mean**2
    else:
        mean = (
            origin
            + sum((space.take(rows) - origin).sum(axis=0) for rows in space.blocks()) / space.n
        )
        squares = sum(((space.take(rows) - mean) ** 2).sum(axis=0) for rows in space.blocks())
    return mean, np.sqrt(squares / space.n)


def standardised(data: Input) -> Input:
    """Give the columns mean 0 and variance 1, and put the queries in the same units.

    Constant columns stay constant. Sparse data is not centred, so it takes only the metrics that a
    shift leaves alone.
    """
    if data.kind is Kind.DISTANCES:
        raise InputError("Given distances have no columns to standardise.")
    space = finite_points(data.table.values)
    metric = find_metric(data.metric)
    sparse = is_sparse(space.values)
    if not metric.has_means or metric.is_similarity or (sparse and metric.angular):
        raise InputError(
            f"Columns are not standardised for the {metric.name} "
            f"metric{' on sparse data' if sparse else ''}, "
            "where a shift changes what it means. Prepare them as you need beforehand."
        )
    matrix, units = (_scale_sparse if sparse else _scale_dense)(space)
    queries = data.queries
    if queries is not None and queries.table.shape[-1:] == (space.n_features,):
        queries = _with_values(queries, units.apply(np.asarray(queries.table)))
    return replace(_with_values(data, matrix), queries=queries)


def without_large_offset(one: Input) -> Input:
    """Count each column of large integers from its smallest value, if the metric ignores shifts.

    Integers beyond 2^53, such as times in nanoseconds, lose their last digits as floats.
    """
    parts = [one] if one.queries is None else [one, one.queries]
    arrays = [part.table.values for part in parts]
    if one.kind is not Kind.POINTS or not find_metric(one.metric).ignores_shifts:
        return one
    are_alike = len({(values.dtype, values.shape[1:]) for values in arrays}) == 1
    if not are_alike or any(map(is_sparse, arrays)) or not has_large_integers(arrays[0]):
        return one
    origin = np.min([values.min(axis=0) for values in arrays], axis=0)
    # The differences may pass the range of int64, and wrap around into that of uint64.
    points, *queries = (
        _with_values(part, (part.table.values - origin).astype(np.uint64)) for part in parts
    )
    return replace(points, queries=queries[0] if queries else None)


def _with_values(one: Input, values: Any) -> Input:
    return one.with_table(replace(one.table, values=values))


def _scale_dense(space: PointSpace) -> tuple[Any, Units]:
    """The standardised columns, and their units.

    A file that is mapped is scaled as it is read, and never copied whole.
    """
    sizes = np.max([abs(space.raw(rows)).max(axis=0) for rows in space.blocks()], axis=0)
    units = Units(-np.frexp(sizes)[1])
    mean, spread = moments(replace(space, values=ScaledColumns(space.values, units)))
    units = units._replace(mean=mean, spread=np.where(spread > 0, spread, 1))
    scaled = ScaledColumns(space.values, units)
    return scaled if is_mapped(space.values) else scaled[:], units


def _scale_sparse(space: PointSpace) -> tuple[Any, Units]:
    matrix = space.values.astype(np.float64)
    exponents = -np.frexp(abs(matrix).max(axis=0).toarray().ravel())[1]
    np.ldexp(matrix.data, exponents[matrix.indices], out=matrix.data)
    spread = moments(replace(space, values=matrix))[1]
    spread = np.where(spread > 0, spread, 1)
    matrix.data /= spread[matrix.indices]
    return matrix, Units(exponents, spread=spread)


def warn_if_one_column_decides(space: Space, names: list[str] | None) -> None:
    if not (has_means(space) and space.metric.sums_differences and space.n_features > 1):
        return
    step = max(space.n // 10_000, 1)
    spread = moments(replace(space, values=space.values[::step], queries=None))[1]
    parts = spread**2 if space.metric.is_euclidean else spread
    column = int(parts.argmax())
    if parts[column] > DECIDES * parts.sum():
        warn(
            f"Column {quoted(names[column]) if names else column + 1} alone makes up "
            f"{parts[column] / parts.sum():.0%} of the data's distances. If the columns have "
            f"different units, standardise them with {option('scale', True)}."
        )


def warn_of_raw_counts(data: Space) -> None:
    if not has_means(data) or data.metric.angular or data.n < FEWEST_ROWS:
        return
    sample: Any = data.values[spaced_rows(data.values)]
    if is_sparse(sample):  # columns that are empty here say nothing
        sample = sample[:, np.union1d(sample.indices, [0])].toarray()
    if sample.min() >= 0 and _are_counts(np.asarray(sample, np.float64)):
        warn(
            "The data looks like raw counts, whose distances mostly follow each row's total. Give "
            "what the map was made from, such as the principal components of normalised counts, "
            f"or {option('metric', 'cosine')}. If this is meant, {option('metric', 'euclidean')} "
            "says so."
        )


def _are_counts(sample: Array) -> bool:
    """Whether the rows look like raw counts: whole numbers with a long tail. Pixels have none."""
    if sample.shape[1] < _FEWEST_COUNTS or not np.array_equal(sample, np.rint(sample)):
        return False
    if sample.max() <= 2:  # marks and genotypes
        return False
    skewness = np.mean(standardised_columns(sample.reshape(-1, 1)) ** 3)
    return bool(skewness > _LONG_TAIL)


def warn_of_whole_columns(data: Table) -> None:
    """Data may well mix counts with measurements, so these stay where no map tells."""
    whole = [doubt.title for doubt in data.doubts if data.holds(doubt)]
    if whole and not data.distances and len(whole) <= data.shape[1] / 3:
        warn(
            f"{data.source}: whole numbers among fractions, in {some(whole)}, count as "
            "coordinates. If they are labels or IDs, name the coordinates with "
            f"{Overrides().flag('columns')}."
        )

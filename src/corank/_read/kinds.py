"""Whether an input holds points, distances or lists of neighbours, where nobody has said."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from corank._core.arrays import Array, is_sparse, spaced_rows
from corank._core.errors import InputError
from corank._core.graph.tuning import NEIGHBOURS
from corank._core.measures.witness import Testimony, Witness, is_clear, standardised
from corank._core.spaces.metrics import as_bytes
from corank._read.doubts import witness_of
from corank._read.given import Input, Kind
from corank._read.searches import (
    are_lists,
    are_truth,
    could_be_ids,
    lists_own_ids,
    look_like_ids,
    may_answer,
)
from corank._read.table import Note

FEWEST_ROWS = 20  # to tell anything by
# points: to tell by, and that are looked at
_FEWEST_CONDENSED = 10
_MOST_CONDENSED = 60

_FOLLOWS = 0.4  # correlation of a bit with its column. That of a Gaussian with its sign is 0.8.


def with_lists_recognised(inputs: list[Input], *, has_queries: bool) -> list[Input]:
    """Mark the inputs that look like lists of neighbours as such.

    The data comes first. An input that has queries of its own holds points.
    """
    data, *embeddings = inputs
    is_truth = any(are_truth(data.table, one.table, has_queries=has_queries) for one in embeddings)
    if _is_open(data) and (is_truth or are_lists(data.table, len(data.table))):
        is_refuted = not is_truth and _is_refuted(data, embeddings, _as_neighbours)
        data = _as_points(data, "lists of neighbours") if is_refuted else _as_lists(data)
    settled = [data]
    for one in embeddings:
        if data.is_lists:
            is_answer = may_answer(one.table, data.table)
        else:
            has_other_rows = has_queries and len(one.table) != len(data.table)
            is_answer = has_other_rows and (is_sparse(one.table.values) or could_be_ids(one.table))
        is_listing = is_answer or lists_own_ids(one.table, data.table)
        if _is_open(one) and (is_listing or are_lists(one.table, len(data.table))):
            one = _as_lists(one)
        settled.append(one)
    return settled


def _is_open(one: Input) -> bool:
    is_matrix = one.table.values.ndim == 2 and 0 not in one.table.shape
    return is_matrix and not one.is_stated and one.queries is None


def _as_lists(one: Input) -> Input:
    advice = f"{one.way('corank.Points', 'neighbours', False)} says otherwise"
    return one.noted(Note("taken for lists of neighbours", advice=advice), kind=Kind.LISTS)


def as_the_maps_read_it(data: Input, embeddings: list[Input]) -> Input:
    """Take for points what only looked like distances, if a map shows that it is."""
    is_guessed = data.kind is Kind.DISTANCES and data.table.may_be_points and not data.is_stated
    if is_guessed and _is_refuted(data, embeddings, Witness.on_distances):
        return _as_points(data.with_table(replace(data.table, distances=False)), "distances")
    return data


def _witnesses(data: Input, embeddings: list[Input]) -> Iterator[Witness]:
    maps = (one for one in embeddings if one.table.values.dtype.kind == "f")
    return filter(None, (witness_of(one, len(data.table)) for one in maps))


def _is_refuted(
    data: Input, embeddings: list[Input], ask: Callable[[Witness, Any], Testimony]
) -> bool:
    """Whether a map keeps the data's neighbours as points, and none under the other reading.

    A better fit alone is not enough: rows of true distances, taken as points, are smoother.
    """
    values = data.table.values
    if is_sparse(values):
        return False
    for witness in _witnesses(data, embeddings):
        if len(witness.points) == len(values) and not is_clear(ask(witness, values).kept):
            return is_clear(witness.on_points(values).kept)
    return False


def _as_neighbours(witness: Witness, lists: Array) -> Testimony:
    ids = np.nan_to_num(lists[witness.rows, :NEIGHBOURS]).astype(np.int64) % len(lists)
    own_last = np.argsort(ids == witness.rows[:, None], axis=1, kind="stable")
    return witness.on_neighbours(
        np.take_along_axis(ids, own_last, axis=1)[:, : max(ids.shape[1] - 1, 1)]
    )


def _as_points(data: Input, other: str) -> Input:
    note = f"taken for coordinates and not for {other}, since the map fits it so"
    return data.noted(note, kind=Kind.POINTS, is_stated=True)


def check_kind(one: Input, *, takes_lists: bool) -> Input:
    """Refuse what looks like another kind than it would be taken for."""
    values = one.table.values
    if one.is_lists and not takes_lists:
        raise InputError(f"{one.title} is lists of neighbours, which only assess and compare take.")
    if len(one.table) < FEWEST_ROWS or values.ndim > 2 or 0 in values.shape:
        return one
    if one.is_lists:
        return _with_sparse_graph(one) if _has_missing_edges(values) else one
    if one.kind is Kind.DISTANCES:
        if _has_missing_edges(values):
            raise _not_points(one, "a graph of neighbours, with 0 for no edge", takes_lists)
    elif not one.is_known_as_points:
        if _is_graph(values):
            raise _not_points(one, "a graph of neighbours", takes_lists)
        if look_like_ids(one.table):
            raise _not_points(one, "the indices of neighbours", takes_lists)
        if _are_distances_to_nearest(values):
            raise InputError(
                f"{one.table.source} looks like each point's sorted distances to its nearest "
                f"neighbours. Give the points, or all their distances. {_if_points(one)}"
            )
        if _are_condensed(values):
            raise InputError(
                f"{one.table.source} looks like condensed distances, as scipy's pdist returns "
                f"them. If so, give {one.way('corank.Distances', 'distances', True)}. "
                f"{_if_points(one)}"
            )
    return one


def _not_points(one: Input, looks_like: str, takes_lists: bool) -> InputError:
    advice = "Give the coordinates in which the neighbours were found."
    if takes_lists:
        advice = f"If so, give {one.way('corank.Neighbours', 'neighbours', True)}."
    if one.kind is Kind.POINTS:
        advice += f" {_if_points(one)}"
    return InputError(f"{one.table.source} looks like {looks_like}. {advice}")


def _if_points(one: Input) -> str:
    return f"If it holds coordinates, give {one.way('corank.Points', 'metric', 'euclidean')}."


def _with_sparse_graph(one: Input) -> Input:
    from scipy.sparse import csr_array

    graph = csr_array(np.asarray(one.table.values, np.float64))
    return one.with_table(replace(one.table, values=graph, distances=False))


def _is_graph(values: Any) -> bool:
    """Whether it is square, with a few positive weights in each row and a constant diagonal."""
    n = values.shape[0]
    if values.shape != (n, n):
        return False
    rows = spaced_rows(values)
    sample = values[rows]
    edges = (sample != 0).sum(axis=1)
    diagonal = sample[np.arange(len(rows)), rows] * 1.0
    return bool(sample.min() >= 0 and np.ptp(diagonal) == 0 and 1 < np.median(edges) < 0.6 * n)


def _has_missing_edges(values: Any) -> bool:
    """Whether a dense square is a graph whose zeros stand for no edge.

    Points at a true distance of 0 would have equal rows, and these do not.
    """
    if is_sparse(values) or not _is_graph(values):
        return False
    sample: Array = values[spaced_rows(values)[:100]]
    partners = values.shape[1] - 1 - (sample[:, ::-1] == 0).argmax(axis=1)
    return bool(np.mean(~np.isclose(sample, values[partners]).all(axis=1)) > 0.5)


def _are_distances_to_nearest(values: Any) -> bool:
    """Whether each row looks like a point's sorted distances to its nearest neighbours.

    Rising rows could be growth curves. But two points that are each other's nearest share that
    distance, so many of the first values come exactly twice, and few of the last.
    """
    if is_sparse(values) or values.ndim != 2 or values.shape[1] < 3 or values.dtype.kind != "f":
        return False
    sample = values[spaced_rows(values)]
    if not (np.all(sample[:, 1:] >= sample[:, :-1]) and sample.min() >= 0):
        return False

    def share_in_pairs(column: Array) -> float:
        counts = np.unique(np.asarray(column, np.float32), return_counts=True)[1]
        return 2 * int(np.sum(counts == 2)) / len(column) if counts.max() <= 4 else 0.0

    first = values[:, int(not sample[:, 0].any())]  # after each point's distance to itself
    return share_in_pairs(first) > 0.1 + 2 * share_in_pairs(values[:, -1])


def _are_condensed(values: Any) -> bool:
    """Whether one column of numbers looks like condensed distances.

    Folded into a square, the numbers obey the triangle inequality, and not by chance.
    """
    length = values.shape[0]
    n = (1 + math.isqrt(1 + 8 * length)) // 2
    if is_sparse(values) or values.size != length or n * (n - 1) // 2 != length:
        return False
    if n < _FEWEST_CONDENSED:
        return False
    i, j = np.triu_indices(min(n, _MOST_CONDENSED), 1)
    pairs = np.asarray(values.reshape(-1)[i * n - i * (i + 1) // 2 + j - i - 1], np.float64)
    if not (np.isfinite(pairs).all() and pairs.min() >= 0 and pairs.any()):
        return False

    def folded(distances: Array) -> Array:
        square = np.zeros((j[-1] + 1,) * 2)
        square[i, j] = square[j, i] = np.sqrt(distances)  # as roots, cosine distances obey too
        return square

    def obeys(square: Array) -> bool:
        return bool(np.all(square[:, None] <= 1.001 * (square[:, :, None] + square[None])))

    square = folded(pairs)
    shuffled = folded(np.random.default_rng(0).permutation(pairs))
    # Some points are far from all others, so the rows of true distances differ in their means.
    has_outer_points = square.mean(axis=1).std() > 2 * shuffled.mean(axis=1).std()
    return obeys(square) and (has_outer_points or not obeys(shuffled))


def with_bits_recognised(one: Input, data: Input) -> Input:
    """Give packed bits the metric "bits", and refuse bytes that may be bits or a quantiser's codes.

    Under Hamming distance users mean bits too, where scipy's would compare whole bytes.
    """
    is_hamming = str(one.metric).lower() == "hamming"
    if one.kind is not Kind.POINTS or (one.is_known_as_points and not is_hamming):
        return one
    values = one.table.values
    if not one.is_data and are_signs_of(values, data.table.values):
        return one.noted("the data's signs, packed, so it is ranked by its bits", metric="bits")
    if not are_codes(values):
        return one
    if is_hamming:
        return one.noted("packed bits (the metric 'matching' compares whole bytes)", metric="bits")
    as_bits = one.way('corank.Points(codes, metric="bits")', "metric", "bits")
    raise InputError(
        f"{one.table.source} looks like packed bits or a quantiser's codes. For bits, give "
        f"{as_bits}; codes must be decoded first. {_if_points(one)}"
    )


def are_signs_of(codes: Any, vectors: Any) -> bool:
    """Whether each bit follows one of the vectors' first columns, in either order of bits."""
    sample = _some_bytes(codes)
    if sample is None or is_sparse(vectors) or vectors.ndim != 2 or len(vectors) != len(codes):
        return False
    if codes.shape[1] > -(-vectors.shape[1] // 8):
        return False
    columns = np.asarray(vectors[spaced_rows(codes), : 8 * codes.shape[1]], np.float64)
    standard = standardised(np.nan_to_num(columns) / max(np.nanmax(abs(columns)), 1e-300))
    orders: tuple[Any, ...] = ("big", "little")
    for order in orders:
        bits = np.unpackbits(as_bytes(sample), axis=1, count=columns.shape[1], bitorder=order)
        agreement = np.mean(standardised(1.0 * bits) * standard, axis=0)
        if columns.shape[1] >= 8 and np.quantile(abs(agreement), 0.25) > _FOLLOWS:
            return True
    return False


def are_codes(values: Any) -> bool:
    """Whether bytes look like packed bits or a quantiser's codes, and not like coordinates.

    Quantised coordinates crowd about a middle, and neighbouring pixels are alike.
    """
    sample = _some_bytes(values)
    if sample is None or sample.shape[1] < 4 or np.ptp(sample) < 128:  # places, colours, counts
        return False
    if len(np.unique(sample)) == 2:  # black and white: both readings give the same ranks
        return False
    # Bits that are mostly the same: far from its column's usual byte, a byte differs in one or two.
    packed = as_bytes(sample)
    usual = np.array([np.bincount(column).argmax() for column in packed.T], np.uint8)
    is_far = abs(sample - sample[(packed == usual).argmax(axis=0), np.arange(len(usual))]) >= 32
    if is_far.sum() > FEWEST_ROWS and np.mean(np.bitwise_count(packed ^ usual)[is_far] <= 2) > 0.5:
        return True
    scores = standardised(sample)
    # The kurtosis of uniform bytes is 1.8, and that of quantised Gaussians 3.
    is_flat = np.median(np.mean(scores**4, axis=0)) < 2.4
    likeness = np.mean(scores[:, 1:] * scores[:, :-1])
    return bool(is_flat and np.ptp(sample) >= 240 and likeness < 0.2)


def _some_bytes(values: Any) -> Array | None:
    """Some rows, or None if the values are not all bytes."""
    if is_sparse(values) or values.ndim != 2 or len(values) < FEWEST_ROWS or not values.size:
        return None
    if values.dtype.kind == "f" and np.any(values[0] != np.rint(values[0])):
        return None
    sample = np.asarray(values[spaced_rows(values)], np.float64)
    low = sample.min()
    high = sample.max()
    fits = (low >= 0 and high < 256) or (low >= -128 and high < 128)
    return sample if fits and np.array_equal(sample, np.rint(sample)) else None

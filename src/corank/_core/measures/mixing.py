"""Whether an embedding mixes batches more or less than the data does."""

from typing import NamedTuple

import numpy as np

from corank._core.arrays import Array
from corank._core.graph.tuning import MOST, SOME, UNCLEAR
from corank._core.problem import Labels

_MATTERS = 0.05  # of the neighbours
_FEWEST = 10  # points
# Neighbours share their neighbours, so the points' terms vary together: twice the usual variance.
_REACH = 1.96 * np.sqrt(2)

NEIGHBOURS = 90
_HALVINGS = 24


class Mixing(NamedTuple):
    """How many of the K nearest are of another batch than the point's own."""

    label: str | None  # None for all points; else only neighbours of this label count
    n_points: int  # that were measured
    in_data: float
    in_embedding: float
    if_mixed: float  # if batches made no difference
    low: float  # the 95% interval of in_embedding less in_data
    high: float
    answer: str  # "more", "less", "same" or "unclear"


def measure_mixing(
    rows: Array, in_data: Array, in_embedding: Array, batches: Labels, labels: Labels | None
) -> list[Mixing]:
    """Measure the mixing overall, and within each label. The lists hold the K nearest of `rows`."""
    known = np.where(batches.codes >= 0, 0, -1)
    found = _within(rows, (in_data, in_embedding), batches.codes, known, [None])
    if labels is not None:
        classes = np.where(known < 0, -1, labels.codes)
        found += _within(rows, (in_data, in_embedding), batches.codes, classes, [*labels.names])
    return found


def _within(
    rows: Array, lists: tuple[Array, Array], batches: Array, groups: Array, names: list[str | None]
) -> list[Mixing]:
    """Measure the mixing within each group. Only neighbours of a point's own group count."""

    def other_batches(neighbours: Array) -> Array:
        counted = groups[neighbours] == groups[rows, None]
        others = np.sum(counted & (batches[neighbours] != batches[rows, None]), axis=1)
        return np.where(counted.any(axis=1), others / np.maximum(counted.sum(axis=1), 1), np.nan)

    before, after = map(other_batches, lists)
    measured = np.where(np.isnan(before + after), -1, groups[rows])
    found = []
    for code in np.unique(measured[measured >= 0]).tolist():
        own = measured == code
        sizes = np.bincount(batches[groups == code]).astype(float)
        if_mixed = 1 - np.sum(sizes * (sizes - 1)) / max(sizes.sum() * (sizes.sum() - 1), 1)
        changes = after[own] - before[own]
        reach = _REACH * changes.std(ddof=1) / np.sqrt(own.sum()) if own.sum() >= _FEWEST else 1
        means = float(before[own].mean()), float(after[own].mean())
        ends = max(float(changes.mean() - reach), -1), min(float(changes.mean() + reach), 1)
        answer = _answer(round(round(means[1], 2) - round(means[0], 2), 2), *ends)
        found.append(Mixing(names[code], int(own.sum()), *means, float(if_mixed), *ends, answer))
    return found


def _answer(change: float, low: float, high: float) -> str:
    if change >= _MATTERS and low > 0:
        return "more"
    if change <= -_MATTERS and high < 0:
        return "less"
    return "same" if abs(change) < _MATTERS and max(-low, high) < 2 * _MATTERS else UNCLEAR


def are_of_other_batches(first: Array, second: Array) -> bool:
    """Whether two groups hardly share a batch, from their counts of points in each.

    Morisita's index is 1 for samples of one mixture, however small, and 0 for disjoint ones.
    """
    if np.minimum(first / first.sum(), second / second.sum()).max() >= SOME:
        return False  # one batch shows both side by side, whatever other batches hold
    across = first @ second / (first.sum() * second.sum())
    within = sum(one @ (one - 1) / (one.sum() * (one.sum() - 1)) for one in (first, second)) / 2
    return bool(within and across <= SOME * within)


def main_batches(counts: Array) -> tuple[int, ...]:
    """List the fewest batches that make up most of a group, the largest first."""
    order = np.argsort(-counts, kind="stable")
    number = np.searchsorted(np.cumsum(counts[order]), MOST * counts.sum()) + 1
    return tuple(order[:number].tolist())


def neighbour_weights(distances: Array) -> Array:
    """Weights that fall with the distance, at a perplexity of a third of the neighbours."""
    gaps = distances - distances[:, :1]
    gaps /= np.maximum(gaps.mean(axis=1, keepdims=True), np.finfo(float).tiny)
    wanted = np.log((distances.shape[1] + 1) // 3)
    log_rate = np.zeros((len(gaps), 1))
    step = 10.0
    for _ in range(_HALVINGS):
        weights = np.exp(-gaps * np.exp(log_rate))
        total = weights.sum(axis=1, keepdims=True)
        entropy = (
            np.log(total) + np.exp(log_rate) * np.sum(weights * gaps, axis=1, keepdims=True) / total
        )
        log_rate += np.where(entropy > wanted, step, -step)
        step /= 2
    return np.asarray(weights / total)


def scaled_lisi(weights: Array, groups: Array) -> float | None:
    """The median row's effective number of groups, scaled from 0 (one) to 1 (all).

    `groups` is [row, neighbour].
    """
    kinds = np.unique(groups[groups >= 0])
    if len(kinds) < 2:
        return None
    weights = np.where(groups >= 0, weights, 0)
    simpson = np.zeros(len(groups))
    for kind in kinds:
        simpson += np.sum(weights * (groups == kind), axis=1) ** 2
    known = weights.any(axis=1)
    return float(
        (np.median(weights.sum(axis=1)[known] ** 2 / simpson[known]) - 1) / (len(kinds) - 1)
    )

"""Whether an embedding mixes batches more or less than the data does."""

import numpy as np

from corank._base.arrays import Array
from corank._inputs.labels import Labels
from corank._record.structure import UNCLEAR, Mixing

_MATTERS = 0.05  # of the neighbours
_FEWEST = 10  # points
# Neighbours share their neighbours, so the points' terms vary together: twice the usual variance.
_REACH = 1.96 * np.sqrt(2)


def measure_mixing(
    rows: Array, in_data: Array, in_embedding: Array, batches: Labels, labels: Labels | None
) -> list[Mixing]:
    """Overall, and within each label. The lists hold the K nearest of `rows`."""
    known = np.where(batches.codes >= 0, 0, -1)
    found = _within(rows, (in_data, in_embedding), batches.codes, known, [None])
    if labels is not None:
        classes = np.where(known < 0, -1, labels.codes)
        found += _within(rows, (in_data, in_embedding), batches.codes, classes, [*labels.names])
    return found


def _within(
    rows: Array, lists: tuple[Array, Array], batches: Array, groups: Array, names: list[str | None]
) -> list[Mixing]:
    """Only neighbours of a point's own group count."""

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

"""Data that is scored rightly as it is, but is seldom what a map was made from."""

from typing import Any

import numpy as np

from corank._base.arrays import Array, is_sparse, spaced_rows
from corank._base.errors import warn
from corank._base.text import some
from corank._inputs.kinds import FEWEST_ROWS
from corank._spaces.spaces import Space, has_means
from corank.io.tables.table import Table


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
            'or --metric cosine (metric="cosine"). If this is meant, --metric euclidean says so.'
        )


def _are_counts(sample: Array) -> bool:
    """Many zeros, a long tail, and totals that differ. Pixels have no such tail."""
    if sample.shape[1] < 8 or not sample.any() or not np.array_equal(sample, np.rint(sample)):
        return False
    totals = sample.sum(axis=1)
    filled = sample[sample > 0]
    zeros = np.mean(sample == 0)
    unevenness = totals.std() / totals.mean()
    is_shallow = filled.max() >= 3 * filled.mean() and np.mean(filled == 1) >= 0.05 and zeros > 0.05
    is_deep = filled.max() >= 30 * np.median(filled) and sample.shape[1] >= 50
    return bool((is_shallow or is_deep) and (unevenness > 0.15 or zeros > 0.3))


def warn_of_whole_columns(data: Table) -> None:
    """Data may well mix counts with measurements, so these stay coordinates."""
    whole = data.whole_columns
    if whole and not data.distances and len(whole) <= data.shape[1] / 3:
        warn(
            f"{data.source}: whole numbers among fractions, in {some(whole)}, count as "
            "coordinates. If they are labels or IDs, name the coordinates with --columns."
        )

"""The genes or columns that tell two groups of rows apart. A sparse matrix stays sparse."""

from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array, is_sparse
from corank._core.errors import DamageError, InputError, warn
from corank._core.pickling import stored
from corank._core.privacy import without_folders
from corank._core.problem import Genes, genes_of_rows

_LARGEST = 1000.0  # stands for the effect size between groups without any spread
_MARKERS = 5
_MOST_PAIRS = 100
_ROWS = 300  # of each group, which is enough for the first few markers


@stored
class Marker(NamedTuple):
    """One of the genes or columns that tell two islands, or two clusters, apart best."""

    first: str
    second: str
    feature: str
    effect_size: float  # positive if it is higher in the first


class Profile(NamedTuple):
    """The mean, variance and share above 0 of each column, in one group."""

    mean: Array
    variance: Array
    share: Array  # of the rows above 0; NaN where values may be negative, and 0 means nothing


def profile_of(values: Any) -> Profile:
    values, n = values.astype(np.float64), values.shape[0]
    mean = np.asarray(values.sum(axis=0)).ravel() / n
    if is_sparse(values):
        variance = np.asarray(values.multiply(values).sum(axis=0)).ravel() / n - mean**2
    else:
        variance = values.var(axis=0)
    above, below = (np.asarray(mask.sum(axis=0)).ravel() for mask in (values > 0, values < 0))
    unbiased = np.maximum(variance, 0) * n / max(n - 1, 1)
    return Profile(mean, unbiased, np.where(below > 0, np.nan, above / n))


def effect_sizes(first: Profile, second: Profile) -> Array:
    """Cohen's d, in which both groups weigh the same. It is positive where the first is higher."""
    apart = first.mean - second.mean
    spread = np.sqrt((first.variance + second.variance) / 2)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nan_to_num(apart / np.maximum(spread, abs(apart) / _LARGEST)))


def most_telling_first(effects: Array) -> Array:
    return np.argsort(-abs(effects), kind="stable")


def share_told_apart(first: Array, second: Array) -> float:
    """The area under the ROC curve of one number, in its better direction. NaN is left out."""
    first = first[~np.isnan(first)]
    second = np.sort(second[~np.isnan(second)])
    if not (len(first) and len(second)):
        return 0.5
    below = np.searchsorted(second, first, "left") + np.searchsorted(second, first, "right")
    area = below.mean() / (2 * len(second))
    return float(max(area, 1 - area))


def find_markers(
    features: Genes | None, codes: Array, names: list[str], pairs: list[tuple[int, int]]
) -> tuple[Marker, ...]:
    """The columns that tell each pair of groups apart best.

    There are none where the columns have no names, or the genes cannot be had.
    """
    if features is None or not (pairs := pairs[:_MOST_PAIRS]):
        return ()
    members = {group: np.flatnonzero(codes == group) for group in np.unique(pairs).tolist()}
    members = {group: rows[:: len(rows) // _ROWS + 1] for group, rows in members.items()}
    rows = np.concatenate(list(members.values()))
    try:
        values, columns = genes_of_rows(features, rows)
    except DamageError:
        raise
    except InputError as error:
        warn(f"No marker genes are given. {error}")
        return ()
    if not columns or columns[0].endswith("[0]"):  # the entries of a vector mean nothing alone
        return ()
    profiles = {
        group: profile_of(values[np.flatnonzero(codes[rows] == group)]) for group in members
    }
    found: list[Marker] = []
    for a, b in pairs:
        effects = effect_sizes(profiles[a], profiles[b])
        best = most_telling_first(effects)[:_MARKERS]
        found += (
            Marker(names[a], names[b], without_folders(columns[c]), float(effects[c])) for c in best
        )
    return tuple(found)

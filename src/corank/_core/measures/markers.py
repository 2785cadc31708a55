"""The genes or columns that tell two groups of rows apart. A sparse matrix stays sparse."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array, is_sparse
from corank._core.errors import DamageError, InputError, warn
from corank._core.pickling import stored
from corank._core.privacy import without_folders
from corank._core.problem import Genes, genes_of_rows

_LARGEST = 1000.0  # stands for the effect size between groups without any spread
_MARKERS = 5  # on each side
MOST_PAIRS = 100
_FIRST_ROWS = 3000  # that are read, before it is known how wide they are
_BLOCK = 1 << 23  # values


@stored
class Marker(NamedTuple):
    """One of the genes or columns that tell two islands, or two clusters, apart best."""

    first: str
    second: str
    feature: str
    effect_size: float  # positive if it is higher in the first


class Profile(NamedTuple):
    """The mean, variance and share above 0 of each column, in one group."""

    n: int
    mean: Array
    squares: Array  # the sum of the squared deviations
    share: Array  # of the rows above 0; NaN where values may be negative, and 0 means nothing

    @property
    def variance(self) -> Array:
        return self.squares / max(self.n - 1, 1)


class Profiles(NamedTuple):
    groups: list[Profile]
    columns: list[str] | None

    @property
    def has_names(self) -> bool:
        """Whether the columns mean something alone, as the entries of a vector do not."""
        return bool(self.columns and not self.columns[0].endswith("[0]"))


def profile_of(values: Any) -> Profile:
    values = values.astype(np.float64)
    n, width = values.shape
    if not is_sparse(values):
        mean = values.mean(axis=0)
        share = np.where((values < 0).any(axis=0), np.nan, np.mean(values > 0, axis=0))
        return Profile(n, mean, np.sum((values - mean) ** 2, axis=0), share)
    values.sum_duplicates()
    data = values.data
    columns = values.indices.astype(np.intp, copy=False)
    filled = np.bincount(columns, None, width)
    mean = np.bincount(columns, data, width) / n
    # The deviations are squared, and not the values, whose squares would lose them to an offset.
    squares = np.bincount(columns, (data - mean[columns]) ** 2, width) + (n - filled) * mean**2
    negative, others = (np.bincount(columns[mask], None, width) for mask in (data < 0, ~(data > 0)))
    share = np.where(negative > 0, np.nan, (filled - others) / n)
    return Profile(n, mean, squares, share)


def pooled(parts: Sequence[Profile]) -> Profile:
    n = sum(part.n for part in parts)
    # From the first part's mean, so that a column of one value keeps exactly that.
    mean = parts[0].mean + sum(part.n * (part.mean - parts[0].mean) for part in parts) / n
    squares = sum(part.squares + part.n * (part.mean - mean) ** 2 for part in parts)
    share = sum(part.n * part.share for part in parts) / n
    return Profile(n, mean, np.asarray(squares), np.asarray(share))


def read_profiles(features: Genes, codes: Array) -> Profiles:
    """Profile each group from all its rows, a block at a time. Every code must have a row."""
    rows = np.flatnonzero(codes >= 0)
    groups: dict[int, Profile] = {}
    size = _FIRST_ROWS
    while len(rows):
        block, rows = np.split(rows, [size])
        values, columns = genes_of_rows(features, block)
        for group in np.unique(codes[block]).tolist():
            own = profile_of(values[np.flatnonzero(codes[block] == group)])
            groups[group] = pooled([groups[group], own]) if group in groups else own
        size = max(_BLOCK * len(block) // max(values.size, 1), _FIRST_ROWS)
    return Profiles([groups[group] for group in sorted(groups)], columns)


def profiles_if_any(features: Genes | None, codes: Array) -> Profiles | None:
    """Read the profiles for a report, which does without them where the genes cannot be had."""
    if features is None:
        return None
    try:
        return read_profiles(features, codes)
    except DamageError:
        raise
    except InputError as error:
        warn(f"No marker genes are given. {error}")
        return None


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
    first = np.sort(first[~np.isnan(first)])  # sorted values are searched faster
    second = np.sort(second[~np.isnan(second)])
    if not (len(first) and len(second)):
        return 0.5
    below = np.searchsorted(second, first, "left") + np.searchsorted(second, first, "right")
    area = below.mean() / (2 * len(second))
    return float(max(area, 1 - area))


def markers_of(
    first: str, second: str, ours: Profile, theirs: Profile, columns: list[str] | None
) -> list[Marker]:
    """List the columns that are highest in each of two groups against the other."""
    effects = effect_sizes(ours, theirs)
    order = most_telling_first(effects)
    best = [*order[effects[order] > 0][:_MARKERS], *order[effects[order] < 0][:_MARKERS]]
    names = [without_folders(columns[c]) if columns else f"column {c}" for c in best]
    return [
        Marker(first, second, name, float(effects[c])) for name, c in zip(names, best, strict=True)
    ]

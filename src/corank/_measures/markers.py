"""The genes or columns that tell two groups of rows apart. A sparse matrix stays sparse."""

from typing import Any, NamedTuple

import numpy as np

from corank._base.arrays import Array, is_sparse

_LARGEST = 1000.0  # stands for the effect size between groups without any spread


class Profile(NamedTuple):
    """Of one group, for each column."""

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

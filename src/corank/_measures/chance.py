"""What an embedding of pure noise scores, in which every row ranks the points at random.

Each function gives the mean and the variance of one row's term. A row has `n` ranks.
"""

import numpy as np

from corank._base.arrays import Array
from corank._measures.sums import worst_excess

Moments = tuple[float, float]


def of_recall(n: int, k: int, length: int) -> Moments:
    """The true K nearest that a list of this length holds are hypergeometric."""
    share = length / n
    return share, share * (1 - share) * (n - k) / max(n - 1, 1) / k


def of_criterion(name: str, n: int, k: int) -> Moments:
    mean, variance = of_recall(n, k, k)
    if name == "q_nx":
        return mean, variance
    if name == "lcmc":
        return 0.0, variance
    if name == "r_nx":
        return 0.0, variance / (1 - mean) ** 2
    if name == "u_d":  # each of the K keeps its very rank once in n times
        return 1 / n, 1 / (n * k)
    if name in ("trustworthiness", "continuity"):
        return _of_excess(n, k)
    if name == "auc_up_to":
        return _of_mean_of_r_nx(n, 1 / np.arange(1.0, k + 1))
    raise KeyError(name)


def _of_excess(n: int, k: int) -> Moments:
    """The K nearest in one space have K ranks in the other, drawn without replacement."""
    beyond = n - k
    mean = beyond * (beyond + 1) / 2 / n
    variance = beyond * (beyond + 1) * (2 * beyond + 1) / 6 / n - mean**2
    worst = float(worst_excess(n + 1, k))
    return 1 - k * mean / worst, k * variance * beyond / (n - 1) / worst**2


def _of_mean_of_r_nx(n: int, weights: Array) -> Moments:
    """Under these weights for K = 1, 2 and so on.

    The counts of kept neighbours at K and at a larger L have the covariance
    K² (n - L)² / (n² (n - 1)), and r_nx is such a count times n / (K (n - K)).
    """
    k = np.arange(1.0, len(weights) + 1)
    odds = k / (n - k)
    below = np.cumsum(weights * odds) - weights * odds
    total = np.sum(weights**2) + 2 * np.sum(weights / odds * below)
    return 0.0, float(total / (n - 1) / weights.sum() ** 2)


def of_relevance(measure: str, ideal: Array, n: int, k: int) -> Moments:
    """Of nDCG or MRR. `ideal` has each query's grades, the highest first."""
    ranks = np.arange(1, k + 1)
    if measure == "mrr":
        hit = np.minimum(np.count_nonzero(ideal, axis=1)[:, None] / (n - ranks + 1), 1)
        none_before = np.cumprod(np.c_[np.ones(len(hit)), 1 - hit[:, :-1]], axis=1)
        means = np.sum(none_before * hit / ranks, axis=1)
    else:
        discounts = 1 / np.log2(ranks + 1)
        best = ideal[:, :k] @ discounts
        means = ideal.sum(axis=1) / n * discounts.sum() / np.where(best > 0, best, 1)
    # No term between 0 and 1 varies more than one that is either 0 or 1.
    return float(means.mean()), float(np.mean(means * (1 - means)))

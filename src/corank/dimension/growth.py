"""Estimators from how the number of neighbours grows with their distance.

`radii[i, k - 1]` is the distance from a point to its k-th nearest neighbour. Each function gives
NaN where the distances that it compares are all tied.
"""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtri, digamma
from scipy.stats import ncx2

from corank._base.arrays import Array

LIKELIHOOD_NEIGHBOURS = 20
_TIED = 1e-6  # a logarithm of two distances' ratio, below which they count as equal
_DIMENSIONS = np.geomspace(0.1, 3000, 28)
_QUANTILES = (np.arange(12) + 0.5) / 12


def two_nn(radii: Array) -> float:
    """Facco et al., 2017: the slope of -log(1 - F) on log(r2 / r1), less the largest tenth.

    F is i / N for the i-th smallest ratio, counted from 1.
    """
    logs = np.sort(np.log(radii[:, 1] / radii[:, 0]))[: int(0.9 * len(radii))]
    survival = -np.log1p(-np.arange(1, len(logs) + 1) / len(radii))
    return float(logs @ survival / (logs @ logs)) if logs[-1] > _TIED else math.nan


def maximum_likelihood(radii: Array) -> float:
    """Levina and Bickel, 2004, with the inverses averaged, as MacKay and Ghahramani advise."""
    near = radii[:, :LIKELIHOOD_NEIGHBOURS]
    mean = float(np.log(near[:, -1:] / near[:, :-1]).mean())
    return 1 / mean if mean > _TIED else math.nan


def correlation_radii(radii: Array) -> Array:
    """Where the correlation integral is read: at the median 10th and 20th neighbour."""
    return np.median(radii[:, [radii.shape[1] // 2 - 1, -1]], axis=0)


def correlation_dimension(limits: Array, pairs_within: Array) -> float:
    """Grassberger and Procaccia, 1983: the slope of log(pairs within r) on log r."""
    step = math.log(limits[1] / limits[0])
    return math.log(pairs_within[1] / pairs_within[0]) / step if step > _TIED else math.nan


def gride(logs: Array, k: int) -> float:
    """Denti et al., 2022: the likeliest dimension, from each point's log(r_2k / r_k)."""
    logs = logs[logs > _TIED]  # a tie has no likelihood
    if not len(logs):
        return math.nan

    def slope(d: float) -> float:
        return float(1 / d + np.mean((k - 1) * logs / -np.expm1(-d * logs) - (2 * k - 1) * logs))

    return float(brentq(slope, 1e-6, 1e9))


def calibrated(logs: Array, k: int, n: int) -> float:
    """The dimension of the Gaussian whose n points have the same mean log(r_2k / r_k).

    The estimators above assume an even density out to the farthest neighbour. In many dimensions
    that fails for any n, and they fall short. Around a point of a Gaussian, squared distances
    follow a non-central chi-squared law, so the shortfall can be computed.
    """
    if (mean := logs.mean()) <= _TIED:
        return math.nan
    shares = np.exp(digamma([k, 2 * k]) - digamma(n))[:, None, None]
    d = _DIMENSIONS[:, None]
    # Before SciPy 1.17, special.chndtrix gives 0 for some of these.
    inner, outer = ncx2.ppf(shares, d, chdtri(d, _QUANTILES))
    expected = np.log(outer / inner).mean(axis=1) / 2
    return float(np.exp(np.interp(-np.log(mean), -np.log(expected), np.log(_DIMENSIONS))))

"""Rules that read a number of components from the eigenvalues of a covariance matrix."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from corank._core.arrays import Array
from corank._core.pickling import stored

DEFAULT_VARIANCE = 0.95
_NULL = 1e-12  # of the largest eigenvalue: rounding, also that of data stored as float32


@stored
@dataclass(frozen=True, eq=False)
class Spectrum:
    """The eigenvalues above zero, falling, of `n` points with `n_features` columns that vary."""

    values: Array
    n: int
    n_features: int

    @classmethod
    def of(cls, eigenvalues: Array, n: int, n_features: int) -> "Spectrum":
        values = np.sort(eigenvalues)[::-1][: min(n - 1, n_features)]
        return cls(values[values > _NULL * values[0]], n, n_features)

    @property
    def rank(self) -> int:
        return len(self.values)

    @property
    def observations(self) -> int:
        """The number of observations behind the spectrum.

        With fewer points than columns the two swap roles, which keeps the eigenvalues.
        """
        return max(self.n, self.n_features)


def by_variance(spectrum: Spectrum, share: float = DEFAULT_VARIANCE) -> int:
    """The fewest components that hold this share of the variance."""
    held = np.cumsum(spectrum.values)
    return int(np.searchsorted(held, share * held[-1])) + 1


def by_elbow(spectrum: Spectrum) -> int:
    """The components before the one whose standard deviation lies farthest below the chord."""
    deviations = np.sqrt(spectrum.values)
    if _has_null_space(spectrum):
        deviations = np.r_[deviations, 0, 0]
    below = np.linspace(deviations[0], deviations[-1], len(deviations)) - deviations
    return int(below.argmax()) if below.max() > 0.05 * deviations[0] else spectrum.rank


def by_aic(spectrum: Spectrum) -> int:
    return _best(spectrum, _log_likelihood(spectrum) - _parameters(spectrum))


def by_bic(spectrum: Spectrum) -> int:
    penalty = _parameters(spectrum) * np.log(spectrum.observations) / 2
    return _best(spectrum, _log_likelihood(spectrum) - penalty)


def by_minka(spectrum: Spectrum) -> int:
    """The number of components with the most evidence, in Laplace's approximation.

    See Minka, NIPS 2000, equation 30.
    """
    values = spectrum.values / spectrum.values[0]
    d = spectrum.rank
    n = spectrum.observations
    p = np.arange(d)
    noise = _noise(values)
    halves = (d - p[:-1]) / 2
    prior = np.r_[0, np.cumsum(gammaln(halves) - halves * np.log(np.pi) - np.log(2))]
    angles = d * p - p * (p + 1) / 2

    def log_sum(terms: Array) -> float:
        return float(np.log(np.maximum(terms, _NULL)).sum())  # equal eigenvalues give zeros

    curvature = np.zeros(d)
    among_kept = 0.0
    for kept in range(1, d):
        last = values[kept - 1]
        among_kept += log_sum(last - values[kept:]) + log_sum(1 / last - 1 / values[: kept - 1])
        curvature[kept] = among_kept + (d - kept) * log_sum(1 / noise[kept] - 1 / values[:kept])
    volume = (angles + p) * (np.log(2 * np.pi) - np.log(n)) / 2 - curvature / 2
    return _best(spectrum, prior + _log_likelihood(spectrum) + volume)


def above_flat_floor(spectrum: Spectrum) -> int | None:
    """The components that stand well above at least two others, if those are all alike."""
    p = by_bic(spectrum)
    values = spectrum.values
    clear = p <= spectrum.rank - 2 and p == by_minka(spectrum) and values[p - 1] > 2 * values[p]
    return p if clear else None


RULES: dict[str, Callable[[Spectrum], int]] = {
    "variance": by_variance,
    "elbow": by_elbow,
    "aic": by_aic,
    "bic": by_bic,
    "minka": by_minka,
}


def _has_null_space(spectrum: Spectrum) -> bool:
    return spectrum.rank < min(spectrum.n - 1, spectrum.n_features)


def _best(spectrum: Spectrum, scores: Array) -> int:
    """The number of components with the best score, or else the full rank.

    If no direction stands out, none can be dropped. Nor if most of the rest is empty.
    """
    p = int(scores.argmax())
    empty = min(spectrum.n - 1, spectrum.n_features) - spectrum.rank
    return p if p and spectrum.rank - p > empty else spectrum.rank


def _noise(values: Array) -> Array:
    """For p = 0, 1, ... components, the mean of the other eigenvalues."""
    return (np.cumsum(values[::-1]) / np.arange(1, len(values) + 1))[::-1]


def _log_likelihood(spectrum: Spectrum) -> Array:
    """The log-likelihood of probabilistic PCA with p = 0, 1, ... components, up to a constant."""
    values = spectrum.values / spectrum.values[0]
    d = spectrum.rank
    kept = np.r_[0, np.cumsum(np.log(values[:-1]))]
    return -spectrum.observations / 2 * (kept + (d - np.arange(d)) * np.log(_noise(values)))


def _parameters(spectrum: Spectrum) -> Array:
    p = np.arange(spectrum.rank)
    return spectrum.rank * p - p * (p - 1) / 2 + 1

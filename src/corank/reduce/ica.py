"""Independent component analysis: scikit-learn's FastICA, on as many sources as the data has."""

from itertools import combinations
from typing import Any, Self

import numpy as np
from scipy.special import chdtri
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from corank._core.arrays import Array
from corank._core.errors import InputError, silenced, warn
from corank._core.progress import Report
from corank._core.text import count
from corank.dimension.linear import by_minka
from corank.reduce.base import (
    InvertibleReducer,
    components,
    fraction,
    generator,
    positive,
    seed_from,
    standard_size,
)
from corank.reduce.pca import PCA

_FALSE_ALARM = 1e-4
_MOST_CHECKED = 40  # sources, in pairs
# log cosh of a standard Gaussian: its mean, and its deviation once the variance is held at 1.
_GAUSSIAN_CONTRAST = 0.374567
_CONTRAST_DEVIATION = 0.0794


class ICA(InvertibleReducer):
    """Separate independent sources from their linear mixtures, up to order, sign and scale.

    By default `n_components` is estimated: the principal components that stand above the noise,
    by Minka's evidence, and any later ones that are not Gaussian. At most one source may be
    Gaussian. If more cannot be told from it, a warning says so.

    Parameters
    ----------
    n_components
        The number of sources; estimated by default.
    max_iter
        The most iterations.
    tol
        The change below which the fit has converged.
    random_state
        A seed or a generator. None is a fresh seed.
    progress
        As for `corank.assess`.

    Attributes
    ----------
    n_components_, components_ (unmixing), mixing_, mean_, n_iter_, converged_
    non_gaussianity_
        For each source, how many standard errors its contrast lies from a Gaussian's. The sources
        are in this order, falling, and have unit variance.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        max_iter: int = 1000,
        tol: float = 1e-5,
        random_state: Any = 0,
        progress: bool | Report = True,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: Any = None) -> Self:
        points, self.mean_, unit = standard_size(self._points(X, fitting=True))
        wanted = self.n_components is not None and components(self.n_components, *points.shape)
        most = positive("max_iter", self.max_iter)
        tol = fraction("tol", self.tol)
        # Channels in very different units would hide each other.
        fits = (PCA(1.0, scale=scale, progress=False).fit(points) for scale in (False, True))
        pca = max(fits, key=lambda fit: fit.n_components_)
        if wanted > pca.n_components_:
            raise InputError(
                f"{wanted} sources are asked for, but the data spans only "
                f"{count(pca.n_components_, 'dimension')}."
            )
        deviations = np.sqrt(pca.explained_variance_ * (len(points) - 1) / len(points))
        white = pca.transform(points) / deviations
        p = wanted or _count_sources(white, by_minka(pca._spectrum))

        rounds = 0

        def contrast(projections: Array) -> tuple[Array, Array]:
            nonlocal rounds
            report(rounds := rounds + 1, most)
            slopes = np.tanh(projections)
            return slopes, np.mean(1 - slopes**2, axis=-1)

        seed = seed_from(generator(self.random_state))

        def separated(number: int) -> tuple[FastICA, Array]:
            nonlocal rounds
            ica = FastICA(whiten=False, fun=contrast, max_iter=most, tol=tol, random_state=seed)
            rounds = 0
            return ica, _non_gaussianity(ica.fit_transform(white[:, :number]))

        with (
            self._reporting("rounds", may_end_early=True) as report,
            silenced(ConvergenceWarning),
        ):
            ica, scores = separated(p)
            # One Gaussian source passes for a floor of noise, but the others part better with it.
            if not wanted and 0 < pca.n_components_ - p < 3:
                other, its_scores = separated(pca.n_components_)
                if np.sort(its_scores)[-p:].sum() > 1.2 * scores.sum():
                    ica = other
                    scores = its_scores
                    p = pca.n_components_
        self.n_components_ = p
        order = np.argsort(-scores)
        rotation = ica.components_[order]
        self.non_gaussianity_ = scores[order]
        self.components_ = rotation / deviations[:p] @ pca.components_[:p] / (unit * pca.scale_)
        self.mixing_ = (rotation * deviations[:p] @ pca.components_[:p] * pca.scale_).T * unit
        self.n_iter_ = ica.n_iter_

        # ICA searches p dimensions for the least Gaussian view, so it finds some by chance.
        if (gaussian := int(np.sum(scores < 2.5 + 1.2 * np.sqrt(p)))) > 1:
            warn(
                f"{gaussian} of the {p} sources are too close to Gaussian to be separated: "
                f"any rotation of {'them' if gaussian == p else f'the last {gaussian}'} "
                "fits as well."
            )
        if ica.n_iter_ < most and (mixed := _still_mixed(white[:, :p] @ rotation.T)):
            return self._finish(
                False,
                f"It came to rest with sources {mixed[0] + 1} and {mixed[1] + 1} still mixed. "
                "Try another random_state.",
            )
        return self._finish(ica.n_iter_ < most, "Raise max_iter, or ask for fewer sources.")

    def _encode(self, points: Array) -> Array:
        return (points - self.mean_) @ self.components_.T

    def _decode(self, codes: Array) -> Array:
        return codes @ self.mixing_.T + self.mean_


def _count_sources(white: Array, above_noise: int) -> int:
    """Count the sources: the components above the noise, and on to the last non-Gaussian one.

    Eigenvalues alone take the weakest source for noise, even where there is none.
    """
    n = len(white)
    rest = white[:, above_noise:]
    skew = n * np.mean(rest**3, axis=0) ** 2 / 6
    tests = skew + _non_gaussianity(rest) ** 2
    unlike_noise = np.flatnonzero(tests > chdtri(2, _FALSE_ALARM / max(len(tests), 1)))
    return above_noise + (int(unlike_noise[-1]) + 1 if len(unlike_noise) else 0)


def _non_gaussianity(sources: Array) -> Array:
    contrast = np.mean(np.logaddexp(sources, -sources), axis=0) - np.log(2)
    return abs(contrast - _GAUSSIAN_CONTRAST) * np.sqrt(len(sources)) / _CONTRAST_DEVIATION


def _still_mixed(sources: Array) -> tuple[int, int] | None:
    """Find two sources that a turn in their plane makes far less Gaussian: a false optimum.

    The fit's own contrast is blind to some skewed sources, so this weighs skewness and kurtosis.
    """
    sample = sources[:: max(len(sources) // 5000, 1), :_MOST_CHECKED]
    angles = np.arange(4)[:, None] * np.pi / 8
    for first, second in combinations(range(sample.shape[1]), 2):
        x = sample[:, first]
        y = sample[:, second]
        turned = np.array(
            [np.cos(angles) * x + np.sin(angles) * y, np.cos(angles) * y - np.sin(angles) * x]
        )
        squares = turned * turned
        skewness = np.mean(squares * turned, axis=2)
        kurtosis = np.mean(squares * squares, axis=2) - 3
        # Jarque and Bera's statistic, which is about 2 for a Gaussian.
        here, *elsewhere = len(x) * np.sum(skewness**2 / 6 + kurtosis**2 / 24, axis=0)
        if max(elsewhere) > 1.3 * here + 50:
            return first, second
    return None

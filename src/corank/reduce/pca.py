"""Principal component analysis, in one piece or in a stream."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn import decomposition
from sklearn.preprocessing import StandardScaler
from sklearn.utils.metaestimators import available_if

from corank._core.arrays import Array, Matrix, is_sparse
from corank._core.checks import share
from corank._core.errors import InputError
from corank._core.linear import Scatter, with_fixed_signs
from corank._core.progress import Report
from corank.dimension.linear import RULES, Spectrum, by_variance
from corank.reduce.base import (
    InvertibleReducer,
    check_memory,
    check_varies,
    components,
    dense,
    dense_blocks,
    generator,
    seed_from,
)

_COVARIANCE_FEATURES = 4096
_LARGEST = 1e150  # beyond this and below its inverse, variances leave float64


class PCA(InvertibleReducer):
    """The projection that reconstructs the data best, by least squares.

    Parameters
    ----------
    n_components
        A number; a share of the variance, such as 0.9; or a rule: "variance" (95%), "elbow",
        "aic", "bic" or "minka".
    scale
        Standardise the columns first.
    solver
        "svd" decomposes the whole data at once. "covariance" sums its covariance matrix block by
        block, so a memory-mapped file may be larger than memory; `partial_fit` does the same.
        "auto" takes it where there are more rows than columns, and at most 4,096 of those.
    random_state
        A seed or a generator. None is a fresh seed.
    progress
        As for `corank.assess`.

    Attributes
    ----------
    n_components_, components_, mean_, scale_, explained_variance_, explained_variance_ratio_

    Examples
    --------
    >>> import corank
    >>> corank.reduce.PCA("bic").fit(corank.datasets.linear_example().points).n_components_
    2
    """

    def __init__(
        self,
        n_components: int | float | str = 2,
        *,
        scale: bool = False,
        solver: str = "auto",
        random_state: Any = 0,
        progress: bool | Report = True,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.solver = solver
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: Any = None) -> Self:
        matrix = self._matrix(X, fitting=True)
        n, width = matrix.shape
        self._check(n, width)
        check_varies(matrix)
        self.__dict__.pop("_scatter", None)
        tall = width <= min(n, _COVARIANCE_FEATURES)
        if self.solver == "svd" or (self.solver == "auto" and not tall):
            return self._fit_whole(matrix)
        self._scatter = _new_scatter(width)
        with self._reporting("rows") as report:
            for points in dense_blocks(matrix, max(1 << 21, width * width // 4)):
                self._scatter.add(points)
                report(self._scatter.n, n)
        return self._fit_scatter()

    @available_if(lambda self: self.solver != "svd")
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add rows. Whatever the batches, the result is that of `fit` on all of them."""
        if hasattr(self, "components_") and not hasattr(self, "_scatter"):
            raise InputError("This PCA was fitted by SVD. To add rows, use solver='covariance'.")
        first = not hasattr(self, "_scatter")
        matrix = self._matrix(X, fitting=first, fewest=1)
        if first:
            self._check(1 << 30, matrix.shape[1])
            self._scatter = _new_scatter(matrix.shape[1])
        for points in dense_blocks(matrix):
            self._scatter.add(points)
        return self._fit_scatter() if self._scatter.sums.any() else self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def _check(self, n: int, width: int) -> None:
        if self.solver not in ("auto", "svd", "covariance"):
            raise InputError(f"solver is 'auto', 'svd' or 'covariance', not {self.solver!r}.")
        if isinstance(self.n_components, str):
            if self.n_components not in RULES:
                raise InputError(
                    f"{self.n_components!r} is no rule for the number of components. "
                    f"The rules are: {', '.join(RULES)}."
                )
        elif self._is_share():
            share("A share of the variance", self.n_components)
        else:
            components(self.n_components, n, width)

    def _is_share(self) -> bool:
        return isinstance(self.n_components, Real) and not isinstance(self.n_components, Integral)

    def _fit_scatter(self) -> Self:
        seen = self._scatter
        covariance = seen.sums / (seen.n - 1)
        variances = covariance.diagonal() * (seen.n - 1) / seen.n
        _check_range(variances)
        self.mean_, self.scale_ = seen.mean, self._scales(variances)
        covariance /= np.outer(self.scale_, self.scale_)
        values, vectors = np.linalg.eigh(covariance)
        return self._keep(values[::-1], vectors.T[::-1], variances, seen.n)

    def _fit_whole(self, matrix: Matrix) -> Self:
        n, width = matrix.shape
        number = int(self.n_components) if isinstance(self.n_components, Integral) else None
        if is_sparse(matrix) and number is not None and number < min(n, width):
            matrix = matrix.astype(np.float64)
        else:
            advice = "solver='covariance' reads it in blocks."
            check_memory(32 * n * width, "The SVD of the data", advice)
            matrix = dense(matrix)
        with np.errstate(all="ignore"):
            moments = StandardScaler(with_mean=False).fit(matrix)
        variances = np.where(moments.scale_**2 > 2 * moments.var_, 0, moments.var_)  # constant ones
        _check_range(variances)
        self.mean_, self.scale_ = moments.mean_, self._scales(variances)
        # ARPACK is exact, unlike the randomised solver that scikit-learn would choose.
        few = number is not None and (is_sparse(matrix) or 200 + 10 * number < min(n, width))
        whole = decomposition.PCA(
            number if few else None,
            svd_solver="arpack" if few else "full",
            random_state=seed_from(generator(self.random_state)),
        ).fit(moments.transform(matrix) if self.scale else matrix)
        return self._keep(whole.explained_variance_, whole.components_, variances, n)

    def _scales(self, variances: Array) -> Array:
        return np.where((variances > 0) & bool(self.scale), np.sqrt(variances), 1.0)

    def _keep(self, values: Array, axes: Array, variances: Array, n: int) -> Self:
        spectrum = self._spectrum = Spectrum.of(values, n, int(np.count_nonzero(variances)))
        if isinstance(self.n_components, str):
            number = RULES[self.n_components](spectrum)
        elif self._is_share():
            number = by_variance(spectrum, self.n_components)
        else:
            number = int(self.n_components)
        self.n_components_ = number
        self.components_ = with_fixed_signs(axes[:number])
        self.explained_variance_ = np.maximum(values[:number], 0)
        total = np.sum(variances / self.scale_**2) * n / (n - 1)
        self.explained_variance_ratio_ = self.explained_variance_ / total
        return self

    def _facts(self, X: Any) -> dict[str, Any]:
        explained = float(self.explained_variance_ratio_.sum())
        # As for the other methods, in the units that were reduced: the standardised ones, if any.
        left = self.explained_variance_.sum() * (1 / explained - 1) * (1 - 1 / self._spectrum.n)
        return {
            "converged": True,
            "reconstruction_error": max(float(left), 0.0),
            "explained_variance": explained,
        }

    def _encode(self, points: Array) -> Array:
        return (points - self.mean_) @ (self.components_ / self.scale_).T

    def _decode(self, codes: Array) -> Array:
        return codes @ (self.components_ * self.scale_) + self.mean_


def _check_range(variances: Array) -> None:
    if not _LARGEST**-2 < variances.max() < _LARGEST**2:
        raise InputError("The data's variance is beyond the range of float64. Rescale the data.")


def _new_scatter(width: int) -> Scatter:
    check_memory(40 * width * width, f"The covariance matrix of {width:,} columns")
    return Scatter(width)

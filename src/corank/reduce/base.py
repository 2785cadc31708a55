"""What all our reducers share: the checks of their input, and how they report."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from corank._core import checks
from corank._core.arrays import Array, Matrix, as_dense, as_matrix, is_sparse, row_blocks
from corank._core.errors import InputError, warn
from corank._core.machine import free_memory
from corank._core.pickling import stored
from corank._core.progress import Report, reporting
from corank._core.spaces.spaces import Distances, Points
from corank._core.spaces.validation import check_finite
from corank._core.text import count
from corank._read.table import Table

SAME_POINT = "All rows of the data are the same point: there is nothing to reduce."


@stored
class Reducer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    n_components: Any
    progress: bool | Report

    @property
    def _n_features_out(self) -> int:
        return int(self.n_components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _matrix(self, X: Any, *, fitting: bool, fewest: int | None = None) -> Matrix:
        """Check X, and return its rows in their own dtype and without a copy.

        `fewest` is the least number of rows, for a stream.
        """
        if not (fitting or fewest):
            check_is_fitted(self)
        if isinstance(X, Distances | Points) or (isinstance(X, Table) and X.distances):
            raise InputError(
                f"{type(self).__name__} needs plain coordinates here. "
                "Sammon and CCA can be fitted to distances and to other metrics."
            )
        X = X.values if isinstance(X, Table) else X
        with as_input_errors():
            checked = check_array(
                X,
                accept_sparse=True,
                ensure_all_finite=False,
                ensure_min_samples=fewest or 1 + fitting,
            )
            matrix = as_matrix(checked, "the data")
            check_finite(matrix, "the data")
            validate_data(self, X, reset=fitting, skip_check_array=True)
        return matrix

    def _points(self, X: Any, *, fitting: bool) -> Array:
        """Check X, and return its rows as dense float64."""
        points = dense(self._matrix(X, fitting=fitting))
        if fitting:
            check_varies(points)
        return points

    def _codes(self, Y: Any) -> Array:
        """Check the input of `inverse_transform`, and return it as a dense array."""
        check_is_fitted(self)
        codes = as_matrix(Y, "the coordinates")
        if codes.ndim != 2 or codes.shape[1] != self.n_components_:
            raise InputError(
                f"The coordinates have shape {codes.shape}, "
                f"but the fit has {count(self.n_components_, 'component')}."
            )
        check_finite(codes, "the coordinates")
        return dense(codes)

    def _facts(self, X: Any) -> dict[str, Any]:
        return {"converged": getattr(self, "converged_", True)}

    def _reporting(self, steps: str, *, may_end_early: bool = False) -> Any:
        task = f"{type(self).__name__}: done"
        return reporting(self.progress, task=task, steps=steps, may_end_early=may_end_early)

    def _finish(self, converged: bool, advice: str) -> Self:
        self.converged_ = bool(converged)
        if not converged:
            message = f"{type(self).__name__} has not converged. {advice}"
            warn(message, ConvergenceWarning)
        return self


class InvertibleReducer(Reducer):
    """A reducer with an `inverse_transform`."""

    def reconstruction_error(self, X: Any) -> float:
        """The mean squared distance from each point to its reconstruction, in the data's units."""
        matrix = self._matrix(X, fitting=False)
        errors = (self._decode(self._encode(some)) - some for some in dense_blocks(matrix))
        return sum(float(np.sum(error**2)) for error in errors) / matrix.shape[0]

    def transform(self, X: Any) -> Array:
        return np.vstack(list(map(self._encode, dense_blocks(self._matrix(X, fitting=False)))))

    def inverse_transform(self, Y: Any) -> Array:
        return self._decode(self._codes(Y))

    def _facts(self, X: Any) -> dict[str, Any]:
        return super()._facts(X) | {"reconstruction_error": self.reconstruction_error(X)}

    def _encode(self, points: Array) -> Array:
        raise NotImplementedError

    def _decode(self, codes: Array) -> Array:
        raise NotImplementedError


@contextmanager
def as_input_errors() -> Iterator[None]:
    """Turn the ValueError with which scikit-learn refuses data or parameters into an InputError."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(" ".join(str(error).split())) from None


def dense(matrix: Matrix) -> Array:
    if is_sparse(matrix) or matrix.dtype != np.float64:
        check_memory(8 * matrix.shape[0] * matrix.shape[1], "A dense copy of the data")
    return as_dense(matrix, np.float64)


def dense_blocks(matrix: Matrix, values: int = 1 << 21) -> Iterator[Array]:
    return (dense(matrix[rows]) for rows in row_blocks(matrix.shape[0], matrix.shape[1], values))


def check_memory(needed: float, what: str, advice: str = "") -> None:
    if needed > 1 << 28 and needed > (free := free_memory()):
        raise InputError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB are free. {advice}".strip()
        )


def check_varies(matrix: Matrix) -> None:
    first = dense(matrix[:1])
    if not any((some != first).any() for some in dense_blocks(matrix, 1 << 14)):
        raise InputError(SAME_POINT)


def components(wanted: Any, n: int, n_features: int | None) -> int:
    """The number of components, checked against the data."""
    number = checks.whole_number("n_components", wanted, 1, 1 << 30)
    if n_features is not None and number > n_features:
        limit = f"only {count(n_features, 'feature')}"
    elif number >= n:
        limit = f"only {count(n, 'point')}, which span {count(n - 1, 'dimension')}"
    else:
        return number
    raise InputError(f"{count(number, 'component')} are asked for, but the data has {limit}.")


def positive(name: str, value: Any) -> int:
    return checks.whole_number(name, value, 1, 1 << 30)


def fraction(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise InputError(f"{name} must be a number from 0 to below 1, not {value!r}.")
    return float(value)


def generator(random_state: Any) -> np.random.Generator:
    """Make a generator from a `random_state`. None is a fresh seed, never the global state."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(1 << 31)
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    return np.random.default_rng(checks.seed(random_state))


def seed_from(rng: np.random.Generator) -> int:
    """Draw a seed for an estimator of scikit-learn's."""
    return int(rng.integers(1 << 31))


def standard_size(points: Array) -> tuple[Array, Array, float]:
    """The points about their mean with a mean squared norm of 1, that mean, and the unit."""
    mean = points[0] + (points - points[0]).mean(axis=0)
    centred = points - mean
    centred /= (largest := np.abs(centred).max())
    centred /= (spread := np.sqrt(np.einsum("ij,ij", centred, centred) / len(points)))
    return centred, mean, float(largest * spread)

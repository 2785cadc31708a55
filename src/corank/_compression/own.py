"""The user's own forms of the vectors."""

from collections.abc import Callable
from typing import Any

from corank._base.arrays import Array, Matrix, as_matrix, is_sparse, read_only
from corank._base.errors import InputError
from corank._base.text import quoted
from corank._compression.codec import OWN, Codec
from corank._inputs.bits import are_codes, are_signs_of
from corank._spaces.spaces import Points, PointSpace, unwrap


def is_method(given: Any) -> bool:
    return callable(given) or (hasattr(given, "fit") and hasattr(given, "transform"))


class Finished(Codec):
    """Vectors that the user made, with their queries if the data has any."""

    family = OWN
    shared_bytes = None

    def __init__(self, name: str, space: PointSpace) -> None:
        if is_sparse(space.values):
            raise InputError(f"The variant {quoted(name)} is sparse, and has no size in bytes.")
        self.name = name
        self._space = space

    @property
    def is_fitted(self) -> bool:
        return False  # as far as corank knows

    def encode(self, rows: Matrix) -> Array:
        return self._space.values

    def encode_all(self, rows: Matrix, threads: int) -> Array:
        return self._space.values

    def searched(self, codes: Array, queries: Matrix) -> tuple[Points, Any]:
        return Points(codes, metric=self._space.metric.name), self._space.queries


class Own(Codec):
    """An estimator, or a function of rows."""

    family = OWN
    shared_bytes = None

    def __init__(self, name: str, given: Any, metric: Any, sample: Array) -> None:
        self.name = name
        self.metric = metric
        self._function = given
        self._has_fit = hasattr(given, "fit")
        if self._has_fit:
            from sklearn.base import clone

            estimator = self._called(given) if isinstance(given, type) else clone(given, safe=False)
            self._called(estimator.fit, sample.copy())
            self._function = estimator.transform

    @property
    def is_fitted(self) -> bool:
        return self._has_fit

    def encode(self, rows: Matrix) -> Array:
        view = read_only(rows)  # the data must serve the other variants too
        vectors = self._called(self._function, view)
        name = f"The variant {quoted(self.name)}"
        codes = as_matrix(unwrap(vectors), name)
        if is_sparse(codes) or codes.ndim != 2 or len(codes) != len(rows):
            raise InputError(
                f"{name} has the shape {codes.shape}, but it needs a dense row for each of the "
                f"{len(rows):,} vectors."
            )
        if isinstance(vectors, Points):
            self.metric = vectors.metric
        elif are_signs_of(codes, rows):
            self.metric = "bits"
        elif self.metric != "bits" and are_codes(codes):
            raise InputError(
                f"{name} looks like packed bits or a quantiser's codes. Say how they are searched, "
                'by returning corank.Points(codes, metric="bits") or another metric.'
            )
        return codes

    def encode_all(self, rows: Matrix, threads: int) -> Array:
        return self.encode(rows)

    def searched(self, codes: Array, queries: Matrix) -> tuple[Points, Array]:
        asked = self.encode(queries)
        return Points(codes, metric=self.metric), asked

    def _called(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:  # the user's code may raise anything
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"The variant {quoted(self.name)} failed. {cause}") from error

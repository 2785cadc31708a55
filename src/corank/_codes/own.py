"""The user's own forms of the vectors."""

from typing import Any

from corank._base.arrays import Array, Matrix, as_matrix, is_sparse
from corank._base.errors import InputError
from corank._base.text import quoted
from corank._codes.codec import OWN, Codec
from corank._spaces.spaces import Points, unwrap


class Own(Codec):
    """An estimator, a function of rows, or finished vectors with their queries."""

    family, shared_bytes = OWN, None

    def __init__(self, name: str, given: Any, metric: Any, sample: Array) -> None:
        self.name, self.metric, self._finished, self._queries = name, metric, None, None
        if hasattr(given, "fit") and hasattr(given, "transform"):
            from sklearn.base import clone

            estimator = clone(given, safe=False)
            estimator.fit(sample.copy())
            self._function = estimator.transform
        elif callable(given):
            self._function = given
        elif isinstance(given, tuple) and len(given) == 2:
            self._finished, self._queries = given
        else:
            self._finished = given

    @property
    def is_finished(self) -> bool:
        return self._finished is not None

    def encode(self, rows: Matrix) -> Array:
        if self.is_finished:
            raise InputError(f"{quoted(self.name)} was given as vectors, and cannot make new ones.")
        view = rows.view()
        view.flags.writeable = False  # the data must serve the other variants too
        return self._checked(self._function(view), rows.shape[0])

    def encode_all(self, rows: Matrix, threads: int) -> Array:
        return self._checked(self._finished, len(rows)) if self.is_finished else self.encode(rows)

    def searched(self, codes: Array, queries: Matrix) -> tuple[Points, Any]:
        """Finished vectors without queries give None for them."""
        asked = unwrap(self._queries) if self.is_finished else self.encode(queries)
        return Points(codes, metric=self.metric), asked

    def _checked(self, vectors: Any, n: int) -> Array:
        self.metric = vectors.metric if isinstance(vectors, Points) else self.metric
        codes = as_matrix(unwrap(vectors), f"The variant {quoted(self.name)}")
        if is_sparse(codes) or codes.ndim != 2 or len(codes) != n:
            raise InputError(
                f"The variant {quoted(self.name)} has the shape {codes.shape}, but it needs a "
                f"dense row for each of the {n:,} vectors."
            )
        return codes

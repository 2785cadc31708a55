"""Vectors in the smaller form that `shrink` chose."""

import io
from typing import IO, Any

import numpy as np

from corank._base import checks
from corank._base.archive import open_archive
from corank._base.arrays import Array, as_matrix, is_sparse
from corank._base.errors import InputError
from corank._base.files import PathLike, replacing
from corank._base.outputs import SMALL_VECTORS, check_replaceable
from corank._base.pickling import stored
from corank._base.text import count, quoted
from corank._compression.codec import Codec
from corank._compression.exporting import as_index
from corank._compression.own import Finished
from corank._compression.quantisers import Quantiser
from corank._compression.recipe import Recipe
from corank._engine.queries import nearest
from corank._spaces.validation import as_space, check_finite
from corank._store import vectors as store


def column_names_of(given: Any) -> Any:
    return list(map(str, getattr(given, "column_names", None) or getattr(given, "columns", ())))


@stored
class SmallVectors:
    """Vectors in a smaller form, with what makes new ones.

    Attributes
    ----------
    codes
        A row for each vector.
    name, metric, n_features
        The variant, and the metric and the columns of the original.
    row_names
        Those of the original, if it had any.
    """

    def __init__(self, facts: dict[str, Any], codes: Array, codec: Codec | None) -> None:
        self.name = facts["name"]
        self.metric = facts["metric"]
        self.n_features = facts["n_features"]
        self.codes = codes
        self.row_names = facts.get("row_names")
        self._facts = facts
        self._codec = codec

    def transform(self, vectors: Any) -> Array:
        """The codes of further vectors."""
        return self._usable_codec().encode_all(self._checked(vectors, "the vectors"), 1)

    @property
    def search_metric(self) -> str:
        """How to search what `decode` returns: "dot" or "euclidean"."""
        return self._portable().search_metric

    def decode(self, codes: Any = None) -> Array:
        """These codes, or by default all, as float32 vectors that an ordinary search takes."""
        codec = self._portable()
        rows = self.codes if codes is None else np.atleast_2d(codes)
        if (rows.shape[1:], rows.dtype) != (self.codes.shape[1:], self.codes.dtype):
            raise InputError(
                f"Codes are rows of {self.codes.shape[1]:,} {self.codes.dtype} values, as "
                f"`transform` returns them. These have the shape {rows.shape} and are {rows.dtype}."
            )
        return codec.decode(rows)

    def queries(self, queries: Any) -> Array:
        """Queries of the original width -> the float32 vectors with which to search `decode()`."""
        return self._portable().queries(self._checked(queries, "the queries"))

    def to_faiss(self) -> Any:
        """A FAISS index that holds the vectors, and takes queries of the original width."""
        return as_index(self._portable(), self.codes, self.n_features)

    def search(self, queries: Any, k: int = 10, *, n_jobs: int | None = None) -> Array:
        """For each query the rows of its K nearest codes, by the search that was judged."""
        codec = self._usable_codec()
        threads = checks.thread_count(n_jobs)
        asked = self._checked(queries, "the queries")
        k = checks.whole_number("K", k, 1, len(self.codes))
        if (searched := codec.searched(self.codes, asked)) is None:
            return codec.search(self.codes, asked, k, threads)
        return nearest(as_space(*searched, "the codes"), k, threads)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write one .npz, which `SmallVectors.load` reads, and numpy too.

        It replaces a file of another kind only with `force`.
        """
        if not force:
            check_replaceable(path, SMALL_VECTORS)
        with replacing(path) as file:
            self._write(file)

    @classmethod
    def load(cls, path: PathLike | bytes) -> "SmallVectors":
        """Read what `save` or `corank shrink --output` wrote."""
        with open_archive(path, store.KIND, store.FORMAT_VERSION) as (header, arrays):
            loaded = cls(header, arrays["vectors"], store.codec_in(header, arrays))
            loaded._check_fit()
            return loaded

    def _check_fit(self) -> None:
        """That the header describes the arrays."""
        names = self.row_names
        if self.codes.ndim != 2 or not len(self.codes) or (names and len(names) != len(self.codes)):
            raise ValueError("its vectors do not fit its header")
        if not isinstance(self.name, str) or self.metric not in ("euclidean", "cosine", "dot"):
            raise ValueError("its header has no known name and metric")
        if self._codec is not None:
            made = self._codec.encode_all(np.ones((1, self.n_features), np.float32), 1)
            if (made.shape[1:], made.dtype) != (self.codes.shape[1:], self.codes.dtype):
                raise ValueError("its vectors do not fit its header")

    def __repr__(self) -> str:
        size = count(self.codes[0].nbytes, "byte")
        return f"<SmallVectors {quoted(self.name)}: {count(len(self.codes), 'vector')} of {size}>"

    def __getstate__(self) -> bytes:
        self._write(file := io.BytesIO())
        return file.getvalue()

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(vars(self.load(state)))

    def _write(self, file: IO[bytes]) -> None:
        store.write(file, self._codec, self.codes, self._facts)

    def _usable_codec(self) -> Codec:
        if self._codec is None or isinstance(self._codec, Finished):
            raise InputError(f"{quoted(self.name)} is your own, so only your code makes new ones.")
        return self._codec

    def _portable(self) -> Recipe | Quantiser:
        if not isinstance(self._codec, Recipe | Quantiser):
            raise InputError(f"{quoted(self.name)} is your own, so only your code reads its codes.")
        return self._codec

    def _checked(self, given: Any, name: str) -> Array:
        ours = self._facts.get("column_names") or []
        theirs = column_names_of(given)
        if ours != theirs and sorted(ours) == sorted(theirs):
            raise InputError(f"{name.capitalize()} have the data's columns in another order.")
        rows = as_matrix(given, name)
        rows = np.atleast_2d(rows.toarray() if is_sparse(rows) else rows)
        if rows.ndim != 2 or not len(rows) or rows.shape[1] != self.n_features:
            raise InputError(
                f"{name.capitalize()} have the shape {rows.shape}, but each is a row of "
                f"{self.n_features:,} numbers."
            )
        check_finite(rows, name)
        return rows

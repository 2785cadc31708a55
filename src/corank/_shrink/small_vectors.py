"""Vectors in the smaller form that `shrink` chose."""

import io
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import IO, Any

import numpy as np

from corank._core import __version__, checks
from corank._core.archive import open_archive, write_archive
from corank._core.arrays import Array, as_matrix, is_sparse
from corank._core.engine.queries import nearest
from corank._core.errors import InputError
from corank._core.files import PathLike, replacing
from corank._core.pickling import stored
from corank._core.privacy import NameUse
from corank._core.spaces.validation import as_space, check_finite
from corank._core.text import count, quoted
from corank._read.given import Given, WithMetric
from corank._read.opening import SmallVectorsFile
from corank._read.table import Table
from corank._show.outputs import (
    FAISS_INDEX,
    FAISS_SUFFIXES,
    SMALL_VECTORS,
    check_replaceable,
    writing,
)
from corank._shrink.codec import Codec, Finished
from corank._shrink.quantisers import Quantiser, as_index, library
from corank._shrink.recipe import Recipe

KIND = "vectors"
FORMAT_VERSION = 3  # the second added symmetric int8, and the third the queries' own axes
_OF_RECIPE = ("family", "width", "precision")
_ARRAYS_OF_RECIPE = ("mean", "axes", "offset", "step", "query_axes")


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
        """Turn queries of the original width into float32 vectors for searching `decode()`."""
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

        A name that ends in .faiss or .index gets `to_faiss()`, for `faiss.read_index`. It replaces
        a file of another kind only with `force`.
        """
        if os.fspath(path).lower().endswith(FAISS_SUFFIXES):
            content = library().serialize_index(self.to_faiss())
            with writing(path, FAISS_INDEX, force=force) as draft:
                draft.write_bytes(content)
            return
        if not force:
            check_replaceable(path, SMALL_VECTORS)
        with replacing(path) as file:
            self._write(file)

    @classmethod
    def load(cls, path: PathLike | bytes) -> "SmallVectors":
        """Read what `save` or `corank shrink --output` wrote."""
        with open_archive(path, KIND, FORMAT_VERSION) as (header, arrays):
            loaded = cls(header, arrays["vectors"], codec_in(header, arrays))
            loaded._check_fit()
            return loaded

    def _check_fit(self) -> None:
        """Check that the header describes the arrays."""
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
        write(file, self._codec, self.codes, self._facts)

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


def write(file: IO[bytes], codec: Codec | None, vectors: Array, facts: dict[str, Any]) -> None:
    """Write the codes to a file, with what is needed to make more.

    Of the user's own variant, only the vectors are kept.
    """
    header = {"corank_version": __version__, **facts}
    arrays = {"vectors": vectors}
    if isinstance(codec, Recipe):
        header |= {name: getattr(codec, name) for name in _OF_RECIPE}
        arrays |= codec.arrays
    elif isinstance(codec, Quantiser):
        arrays["faiss_index"] = codec.trained
    write_archive(file, KIND, FORMAT_VERSION, header, arrays, compress=False)


def codec_in(header: dict[str, Any], arrays: Mapping[str, Array]) -> Codec | None:
    if "faiss_index" in arrays:
        return Quantiser(header["name"], header["metric"], arrays["faiss_index"])
    if "precision" not in header:
        return None
    parts: dict[str, Any] = {name: arrays.get(name) for name in _ARRAYS_OF_RECIPE}
    return Recipe(**{name: header[name] for name in ("name", "metric", *_OF_RECIPE)} | parts)


def with_small_vectors_decoded(given: Given) -> Given:
    """Decode the embeddings that are small vectors. By default they take the data's queries."""
    loaded = {
        name: SmallVectors.load(one.path) if isinstance(one, SmallVectorsFile) else one
        for name, one in given.embeddings.items()
    }
    given = replace(given, embeddings=loaded)
    small = [one if isinstance(one, SmallVectors) else None for one in given.embeddings.values()]
    if not any(small):
        return given
    embeddings = {
        name: _decoded(name, one) if isinstance(one, SmallVectors) else one
        for name, one in given.embeddings.items()
    }
    if given.queries is None:
        return replace(given, embeddings=embeddings)
    assert isinstance(given.queries, list)  # the files were opened
    first, *others = given.queries
    if len(others) < len(small):  # the command gives none for those that need none
        theirs = iter(others)
        others = [None if one else next(theirs, None) for one in small]
    queries = [
        one.queries(first) if one and (own is None or own is first) else own
        for one, own in zip(small, others, strict=True)
    ]
    return replace(given, embeddings=embeddings, queries=[first, *queries])


def _decoded(name: str, small: SmallVectors) -> WithMetric:
    notes = [f"the codes of '{small.name}', decoded"]
    table = Table(small.decode(), small.row_names, notes=notes, source=name, columns_chosen=True)
    # The file does not say whether its names were the user's choice.
    table = replace(table, name_use=NameUse.OWN_TABLES)
    return WithMetric(table, small.search_metric)

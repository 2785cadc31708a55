"""Some rows of a sparse matrix in HDF5 or zarr, read a piece at a time.

Such a matrix is a group with `data`, `indices` and `indptr`.
"""

from typing import Any

import numpy as np

from corank._core.arrays import Array, are_starts, are_within, sparse_damage
from corank._core.text import visible
from corank._read.source import Source

_NEAR = 1 << 17  # values: about one chunk, which is unpacked whole anyway
_PIECE = 1 << 24  # values that are read at once


class _SparseGroup:
    """Its lines are the rows or the columns, whichever `indptr` counts."""

    _axis: int

    def __init__(self, group: Any, source: Source, n_rows: int) -> None:
        self._values = group["data"]
        self._places = group["indices"]
        self._damage = sparse_damage(f"{source.name}: {visible(group.name.strip('/'))}")
        self.shape = tuple(map(int, group.attrs["shape"]))
        n_lines = self.shape[self._axis]
        if self.shape[0] != n_rows or group["indptr"].shape != (n_lines + 1,):
            raise self._damage
        self._starts = group["indptr"][()].astype(np.int64)
        n_stored = min(self._values.shape[0], self._places.shape[0])
        if not are_starts(self._starts, n_lines, n_stored):
            raise self._damage

    def _in_pieces(self, lines: Array) -> list[Array]:
        """Cut rising lines where they lie far apart in the file, or would be too many at once."""
        starts = self._starts[lines]
        is_cut = (np.diff((starts - starts[0]) // _PIECE) > 0) | (
            starts[1:] - self._starts[lines[:-1] + 1] > _NEAR
        )
        return np.split(lines, np.flatnonzero(is_cut) + 1)

    def _read(self, lines: Array) -> Any:
        """Read the lines of one piece, as the rows of a matrix."""
        from scipy.sparse import csr_array

        starts = self._starts[lines[0] : lines[-1] + 2]
        stored = slice(int(starts[0]), int(starts[-1]))
        places = self._places[stored]
        length = self.shape[1 - self._axis]
        if not are_within(places, length):
            raise self._damage
        within = (starts - starts[0]).astype(np.promote_types(places.dtype, np.int32))
        span = csr_array((self._values[stored], places, within), (len(starts) - 1, length))
        return span if np.all(np.diff(lines) == 1) else span[lines - lines[0]]


class SparseRows(_SparseGroup):
    _axis = 0

    def __getitem__(self, wanted: Array | slice) -> Any:
        """Read these rows, which must be rising, as a sparse matrix."""
        from scipy.sparse import vstack

        pieces = list(map(self._read, self._in_pieces(np.arange(self.shape[0])[wanted])))
        return pieces[0] if len(pieces) == 1 else vstack(pieces, "csr")


class SparseColumns(_SparseGroup):
    _axis = 1

    def __getitem__(self, wanted: Array | slice) -> Any:
        """Read these rows as a sparse matrix. That takes a pass over all columns."""
        from scipy.sparse import vstack

        pieces = self._in_pieces(np.arange(self.shape[1]))
        return vstack([self._read(piece)[:, wanted] for piece in pieces], "csr").T.tocsr()

"""Some rows of an AnnData's sparse matrix on disk, without reading it whole or trusting it."""

from typing import Any

import numpy as np

from corank._base.arrays import Array, are_starts, are_within, sparse_damage
from corank._base.text import visible
from corank.io.source import Source

_BLOCK = 1 << 17  # values that are read at once: about one chunk, which is unpacked whole anyway


class SparseRows:
    """A group with `data`, `indices` and `indptr`, in HDF5 or zarr."""

    def __init__(self, group: Any, source: Source, n_rows: int) -> None:
        self._values = group["data"]
        self._columns = group["indices"]
        self._damage = sparse_damage(f"{source.name}: {visible(group.name.strip('/'))}")
        self.shape = tuple(map(int, group.attrs["shape"]))
        if self.shape[0] != n_rows or group["indptr"].shape != (n_rows + 1,):
            raise self._damage
        self._starts = group["indptr"][()].astype(np.int64)
        n_stored = min(self._values.shape[0], self._columns.shape[0])
        if not are_starts(self._starts, n_rows, n_stored):
            raise self._damage

    def __getitem__(self, rows: Array) -> Any:
        """These rows, which are rising."""
        from scipy.sparse import vstack

        blocks = self._starts[rows] // _BLOCK
        groups = np.split(rows, np.flatnonzero(np.diff(blocks)) + 1)
        return vstack([self._of_one_block(group) for group in groups], "csr")

    def _of_one_block(self, rows: Array) -> Any:
        from scipy.sparse import csr_array

        block_start = self._starts[rows[0]] // _BLOCK * _BLOCK
        first, last = np.searchsorted(self._starts[:-1], [block_start, block_start + _BLOCK])
        starts = self._starts[first : last + 1]
        stored = slice(int(starts[0]), int(starts[-1]))
        columns = self._columns[stored]
        if not are_within(columns, self.shape[1]):
            raise self._damage
        parts = (self._values[stored], columns, starts - starts[0])
        return csr_array(parts, (last - first, self.shape[1]))[rows - first]

"""HDF5 and zarr: trees of arrays, which may be an AnnData, a MuData or Cell Ranger's counts."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from corank._base.text import some, visible
from corank.io.formats.annotated import Cells, StoredCells, stored_bytes
from corank.io.formats.arrays import matrix_table
from corank.io.formats.cell_ranger import is_cell_ranger, read_cell_ranger_h5
from corank.io.formats.origin import data_of
from corank.io.formats.subprocess_reader import run_in_subprocess
from corank.io.formats.vectors import mapped
from corank.io.source import Source
from corank.io.tables.frames import frame_table
from corank.io.tables.table import Table, noted

ZARR_MARKS = (".zgroup", ".zarray", "zarr.json")
# HDF5 crashes on damaged attributes and strings, so those are tried first. No matrix is read.
_TRY = """
import contextlib, io, sys, h5py
def touch(name, item):
    with contextlib.suppress(Exception):  # only a crash matters here
        dict(item.attrs)
        if isinstance(item, h5py.Dataset) and item.dtype.hasobject:
            item[:1000] if item.ndim else item[()]
with h5py.File(sys.argv[1] or io.BytesIO(sys.stdin.buffer.read())) as root:
    dict(root.attrs)
    root.visititems(touch)
"""


class Store:
    def __init__(self, root: Any, source: Source) -> None:
        self.root, self.source = root, source

    @property
    def is_annotated(self) -> bool:
        return not hasattr(self.root, "shape") and "obs" in self.root

    def table(self) -> Table:
        root, source = self.root, self.source
        if hasattr(root, "shape"):
            source.has_no_parts()
            return self._array_table(root, "one array")
        is_elsewhere = source.part is not None and source.part.startswith(("uns/", "varm/"))
        if self.is_annotated and not is_elsewhere:
            cells, part = self.cells()
            if source.overrides.for_labels:
                source.part = part
                return frame_table(cells.obs.reset_index(names=""), source, "obs")
            return data_of(cells, part)[1]
        if is_cell_ranger(root):
            return read_cell_ranger_h5(root, source)
        source.part = None if source.part is None else source.part.strip("/")
        name = source.choose_array(dict(self._shapes()), "array")
        table = self._array_table(root[name], f"array '{visible(name)}'")
        return _of_benchmark(table, root, name) if "train" in root else table

    def cells(self) -> tuple[Cells, str | None]:
        """The AnnData, and the name of the part within it. In a MuData, FILE::rna/X_pca."""
        root, source, part = self.root, self.source, self.source.part
        if "mod" not in root:
            return StoredCells(root, source, self._read), part
        modalities, whole = sorted(root["mod"]), StoredCells(root, source, self._read)
        modality, *rest = re.split("[/:]", (part or "").removeprefix("mod/"), maxsplit=1)
        if source.overrides.for_labels and part in whole.obs:
            return whole, part
        if modality not in modalities:
            if part or isinstance(whole.parameters("neighbors").get("use_rep"), str):
                return whole, part
            if len(modalities) != 1:
                raise source.error(
                    f"it holds several modalities. Choose among {some(modalities, 9)}, as in "
                    f"{visible(source.file)}::{visible(modalities[-1])}. For a map of them all, "
                    f"name it next, as in {visible(source.file)}::X_umap"
                )
            modality = modalities[0]
        return StoredCells(root["mod"][modality], source, self._read, modality), (rest or [None])[0]

    def _read(self, item: Any) -> Any:
        from anndata.io import read_elem

        with warnings.catch_warnings(action="ignore"):  # about each part's old layout
            return read_elem(item)

    def _shapes(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        raise NotImplementedError

    def _array_table(self, array: Any, note: str) -> Table:
        self.source.must_fit(stored_bytes(array))
        return matrix_table(np.asarray(self._read(array)), self.source, note)


def _of_benchmark(table: Table, root: Any, name: str) -> Table:
    """ann-benchmarks keeps the points, the queries, their true neighbours and the metric."""
    if name == "neighbors":
        return replace(table, holds_lists=True, n_listed=getattr(root["train"], "shape", [None])[0])
    if name == "train" and root.attrs.get("distance") == "angular":
        return noted(table, "the file says that its distance is angular", noted_metric="cosine")
    return table


class _Hdf5(Store):
    def cells(self) -> tuple[Cells, str | None]:
        import anndata

        if self.root.attrs.get("encoding-type") == "anndata" or "mod" in self.root:
            return super().cells()
        if not self.source.is_plain_file:
            raise self.source.error(
                "AnnData's old layout can only be read from a plain file. Unpack it first."
            )
        self.source.must_fit(stored_bytes(self.root))  # the old layout can only be read whole
        with warnings.catch_warnings(action="ignore"):
            return Cells(anndata.read_h5ad(self.source.path), self.source), self.source.part

    def _shapes(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        names: list[str] = []
        self.root.visit(names.append)
        items = ((name, self.root[name]) for name in names)
        return ((name, item.shape) for name, item in items if getattr(item, "shape", None))

    def _array_table(self, array: Any, note: str) -> Table:
        if (offset := array.id.get_offset()) is not None and array.dtype.kind in "iuf":
            values = mapped(self.source, array.dtype, array.shape, offset)
            return matrix_table(values, self.source, f"{note}, {array.dtype}")
        self.source.must_fit(stored_bytes(array))
        return matrix_table(array[()], self.source, f"{note}, {array.dtype}")


class _Zarr(Store):
    def _lost_chunks(self, array: Any) -> tuple[int, int]:
        """How many are not stored, and how many there are. zarr's own count fails in a zip."""
        if self.source.is_folder:
            files = [p.name for p in (self.source.path / array.path).rglob("*") if p.is_file()]
        else:
            with self.source.archive() as archive:
                within = f"{array.path}/" if array.path else ""
                files = [name for name in archive.namelist() if name.startswith(within)]
        sides = zip(array.shape, array.shards or array.chunks, strict=True)
        chunks = math.prod(-(-length // step) for length, step in sides)
        return max(chunks - sum(name[-1].isdecimal() for name in files), 0), chunks

    def _shapes(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        members = self.root.members(max_depth=None)
        return ((name, item.shape) for name, item in members if getattr(item, "shape", None))

    def _read(self, item: Any) -> Any:
        """A lost chunk reads as zeros, since zarr does not store a chunk of zeros."""
        values = super()._read(item)
        is_sparse = str(item.attrs.get("encoding-type")).endswith("_matrix")
        arrays = [item[part] for part in item] if is_sparse else [item]
        for array in (stored for stored in arrays if is_sparse or getattr(stored, "ndim", 0) == 2):
            lost, chunks = self._lost_chunks(array)
            if not lost:
                continue
            lacks = f"'{visible(array.path)}' lacks {lost:,} of its {chunks:,} chunks"
            if is_sparse or values.min() < 0 or not values.any():
                raise self.source.error(f"it is damaged or cut short: {lacks}.")
            raise self.source.error(
                f"{lacks}, which are either lost or all zeros. If it is whole, save it again with "
                "zarr's write_empty_chunks=True, or in another format."
            )
        return values


@contextmanager
def open_hdf5(source: Source) -> Iterator[Store]:
    import h5py

    path, content = (str(source.path), b"") if source.is_plain_file else ("", source.content)
    run_in_subprocess(_TRY, path, given=content)
    with source.open() as file, h5py.File(file) as root:
        yield _Hdf5(root, source)


@contextmanager
def open_zarr(source: Source) -> Iterator[Store]:
    zarr = source.library("zarr", "zarr")
    if source.is_folder:
        yield _Zarr(zarr.open(source.path, mode="r"), source)
        return
    inner = zarr_within(source)
    with zarr.storage.ZipStore(source.path, mode="r") as store:
        yield _Zarr(zarr.open(store, mode="r", path=inner or None), source)


def zarr_within(source: Source) -> str | None:
    """Where a zip holds a zarr store: at its top, or in the folder that was zipped."""
    with source.archive() as archive:
        marks = [path for path in map(PurePosixPath, archive.namelist()) if path.name in ZARR_MARKS]
    marks.sort(key=lambda mark: len(mark.parts))
    return "/".join(marks[0].parts[:-1]) if marks else None

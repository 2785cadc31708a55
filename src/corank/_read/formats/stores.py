"""HDF5 and zarr: trees of arrays, which may be an AnnData, a MuData or Cell Ranger's counts."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from corank._core.engine.threads import beside
from corank._core.errors import silenced
from corank._core.privacy import NameUse, are_addresses, are_phrases
from corank._core.text import some, visible
from corank._read.formats.annotated import Cells, StoredCells
from corank._read.formats.arrays import matrix_table
from corank._read.formats.cell_ranger import is_cell_ranger, read_cell_ranger_h5
from corank._read.formats.chunks import (
    Tree,
    check_hdf5_chunks,
    check_zarr_chunks,
    run_in_subprocess,
    stored_bytes,
)
from corank._read.formats.named_matrices import is_named_matrix, named_cells, texts
from corank._read.formats.vectors import mapped
from corank._read.origins.tables import CellFile
from corank._read.source import Source, files_kept_open
from corank._read.table import Table, noted
from corank._read.tables.building import frame_table
from corank._read.tables.cells import is_id_name

_FEWEST_VECTORS = 10
ZARR_MARKS = (".zgroup", ".zarray", "zarr.json")
_BENCHMARK_METRICS = {"angular": "cosine", "normalized": "cosine", "ip": "dot", "l2": "euclidean"}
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


class Store(Tree):
    """A tree of arrays, as a table or as cells."""

    @property
    def is_annotated(self) -> bool:
        return not hasattr(self.root, "shape") and (
            "obs" in self.root or is_named_matrix(self.root)
        )

    def table(self) -> Table:
        root = self.root
        source = self.source
        if hasattr(root, "shape"):
            source.has_no_parts()
            return self._array_table(root, "one array")
        is_elsewhere = source.part is not None and source.part.startswith(("uns/", "varm/"))
        if self.is_annotated and not is_elsewhere:
            return self._table_of_cells()
        if is_cell_ranger(root):
            return read_cell_ranger_h5(root, source)
        source.part = None if source.part is None else source.part.strip("/")
        shapes = dict(self._shapes())
        if source.part is None and self._is_a_vector_for_each_name(shapes):
            vectors = np.array([self.read(root[name]).ravel() for name in shapes])
            return matrix_table(vectors, source, "a vector for each name", row_names=list(shapes))
        name = source.choose_array(shapes, "array")
        table = self._array_table(root[name], f"array '{visible(name)}'")
        if "train" in root:
            return _of_benchmark(table, root, name)
        return table if source.overrides.for_labels else self._with_names(table, name, shapes)

    def _table_of_cells(self) -> Table:
        cells, part = self.cells()
        if self.source.overrides.for_labels:
            self.source.part = part
            return frame_table(cells.obs.reset_index(names=""), self.source, "obs")
        return CellFile(cells, part).data()

    def _is_a_vector_for_each_name(self, shapes: dict[str, tuple[int, ...]]) -> bool:
        """Whether the store holds many vectors of floats, all of one length.

        Models of proteins write them so. A few arrays would rather be columns.
        """
        forms = {tuple(side for side in shape if side > 1) for shape in shapes.values()}
        if len(shapes) < _FEWEST_VECTORS or len(forms) > 1 or len(forms.pop()) != 1:
            return False
        return all(self.root[name].dtype.kind == "f" for name in shapes)

    def _with_names(self, table: Table, name: str, shapes: dict[str, tuple[int, ...]]) -> Table:
        """Name the rows from the one array of distinct texts beside it with an entry for each."""
        folder = PurePosixPath(name).parent
        found = {}
        for other, shape in shapes.items():
            is_beside = PurePosixPath(other).parent == folder and shape == (len(table),)
            if is_beside and self.root[other].dtype.kind in "OSUT":
                names = texts(self, self.root[other])
                if len(set(names)) == len(names) and not are_phrases(names):
                    found[other] = names
        if len(found) != 1 or table.shape == (len(table),) * 2:
            return table
        ((other, names),) = found.items()
        note = f"row names from '{visible(other)}'"
        if are_addresses(names):
            note += ", which are addresses or paths, and stay out of all results"
            return noted(table, note, row_names=names, name_use=NameUse.MATCHING)
        if not is_id_name(PurePosixPath(other).name):
            note += ", which stay out of reports and saved runs"
            return noted(table, note, row_names=names, name_use=NameUse.OWN_TABLES)
        return noted(table, note, row_names=names)

    def cells(self) -> tuple[Cells, str | None]:
        """The AnnData, and the name of the part within it. In a MuData, FILE::rna/X_pca."""
        root = self.root
        source = self.source
        part = self.source.part
        if "obs" not in root:
            return named_cells(self), part
        if "mod" not in root:
            return StoredCells(root, source, self), part
        modalities = sorted(root["mod"])
        whole = StoredCells(root, source, self)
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
        return StoredCells(root["mod"][modality], source, self, modality), (rest or [None])[0]

    def _shapes(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        raise NotImplementedError

    def _array_table(self, array: Any, note: str) -> Table:
        self.source.must_fit(stored_bytes(array))
        return matrix_table(np.asarray(self.read(array)), self.source, note)


def _of_benchmark(table: Table, root: Any, name: str) -> Table:
    """Add what a file of ann-benchmarks says of this array: that it is lists, or its metric.

    Such a file keeps the points, the queries, their true neighbours and the metric.
    """
    if name == "neighbors":
        return replace(table, holds_lists=True, n_listed=getattr(root["train"], "shape", [None])[0])
    if name != "train" or (distance := root.attrs.get("distance")) is None:
        return table
    distance = distance.decode() if isinstance(distance, bytes) else str(distance)
    note = f"the file says that its distance is {visible(distance)}"
    return noted(table, note, noted_metric=_BENCHMARK_METRICS.get(distance, distance))


class _Hdf5(Store):
    def cells(self) -> tuple[Cells, str | None]:
        import anndata

        if (
            self.root.attrs.get("encoding-type") == "anndata"
            or "mod" in self.root
            or "obs" not in self.root
        ):
            return super().cells()
        if not self.source.is_plain_file:
            raise self.source.error(
                "AnnData's old layout can only be read from a plain file. Unpack it first."
            )
        self.source.must_fit(stored_bytes(self.root))  # the old layout can only be read whole
        self.check_whole(self.root)
        with silenced(), files_kept_open() as files:
            path = self.source.path
            adata = files.once((self.source.identity, "old"), lambda _: anndata.read_h5ad(path))
        return Cells(adata, self.source), self.source.part

    def _shapes(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        names: list[str] = []
        self.root.visit(names.append)
        items = ((name, self.root[name]) for name in names)
        return ((name, item.shape) for name, item in items if getattr(item, "shape", None))

    def check_whole(self, item: Any) -> None:
        check_hdf5_chunks(item, self.source)

    def reopened(self) -> AbstractContextManager[Tree]:
        return open_hdf5(self.source)

    def _array_table(self, array: Any, note: str) -> Table:
        self.check_whole(array)
        if (offset := array.id.get_offset()) is not None and array.dtype.kind in "iuf":
            values = mapped(self.source, array.dtype, array.shape, offset)
            return matrix_table(values, self.source, f"{note}, {array.dtype}")
        self.source.must_fit(stored_bytes(array))
        return matrix_table(array[()], self.source, f"{note}, {array.dtype}")


class _Zarr(Store):
    def _shapes(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        members = self.root.members(max_depth=None)
        return ((name, item.shape) for name, item in members if getattr(item, "shape", None))

    def check_whole(self, item: Any) -> None:
        check_zarr_chunks(item, self.source)

    def reopened(self) -> AbstractContextManager[Tree]:
        return open_zarr(self.source)


@contextmanager
def open_hdf5(source: Source) -> Iterator[Store]:
    import h5py

    def opened(stack: ExitStack) -> Any:
        if source.is_plain_file:
            trial = partial(run_in_subprocess, _TRY, str(source.path))
        else:
            trial = partial(run_in_subprocess, _TRY, "", given=source.content)
        with beside(trial, threads=2) as wait_for_trial:
            if source.suffix == ".h5ad":  # this takes longer than the trial
                import_module("anndata")
            wait_for_trial()
        return stack.enter_context(h5py.File(stack.enter_context(source.open())))

    with files_kept_open() as files:
        yield _Hdf5(files.once((source.identity, "hdf5"), opened), source)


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

"""AnnData, in memory or in a store: X, its layers, obsm and obsp, each as a table."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import (
    Array,
    as_dense,
    check_indices,
    is_pandas,
    is_sparse,
)
from corank._core.problem import Genes
from corank._core.text import some, visible
from corank._read.formats.arrays import matrix_table
from corank._read.formats.chunks import Tree, stored_bytes
from corank._read.formats.sparse_groups import SparseColumns, SparseRows
from corank._read.source import Source, blaming, files_kept_open
from corank._read.table import Table, take_columns
from corank._read.tables.building import labels_of
from corank._read.tables.cells import counts_rows

SCALED = "scale.data"  # Seurat's scaled genes, which are fewer than those of the other parts


class Command(NamedTuple):
    """A step that Seurat logged, such as RunUMAP.RNA.pca, with each of its arguments as texts."""

    name: str
    arguments: dict[str, list[str]]


class Cells:
    """The parts of an AnnData by their paths, such as X, layers/counts and obsm/X_umap."""

    # Of a Seurat object: its commands in the order in which they ran, and the assay that X is of.
    commands: Sequence[Command] = ()
    assay: str | None = None
    only_part: str | None = None  # of a format that holds one table, which is then no guess
    # Of R's objects: the genes that the PCA has loadings for, and the genes and values of SCALED.
    loaded_genes: Sequence[str] = ()
    scaled: tuple[list[str], Callable[[], Any]] | None = None

    def __init__(self, adata: Any, source: Source, modality: str | None = None) -> None:
        self.source = source
        self._adata = adata
        self._modality = modality

    @cached_property
    def parts(self) -> dict[str, Any]:
        adata = self._adata
        raw = getattr(self._adata, "raw", None)
        parts = {f"obsm/{key}": adata.obsm[key] for key in adata.obsm}
        parts |= {"X": adata.X, "raw/X": None if raw is None else raw.X}
        parts |= {f"layers/{key}": adata.layers[key] for key in adata.layers or () if key}
        parts |= {f"obsp/{key}": adata.obsp[key] for key in adata.obsp}
        return {path: part for path, part in parts.items() if part is not None}

    def load(self, path: str) -> Any:
        """A part as it is stored. A sparse one is checked, before any compiled code sees it."""
        part = self._load(path)
        if is_sparse(part):
            check_indices(part, f"{self.source.name}: {visible(path)}")
        return part

    def _load(self, path: str) -> Any:
        part = self.parts[path]
        return part.to_memory() if hasattr(part, "to_memory") else part

    def form_of(self, path: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
        """A part's shape and type. A sparse one has no shape here."""
        part = self.parts[path]
        if hasattr(part, "dtype") and not is_sparse(part):
            return tuple(part.shape), np.dtype(part.dtype)
        values = self.load(path)
        return (
            ((), np.dtype(int)) if is_sparse(values) else (values.shape, np.asarray(values).dtype)
        )

    def shape_of(self, path: str) -> tuple[int, ...]:
        return tuple(self.by_rows(path).shape)

    def some_rows(self, path: str, rows: Array) -> Array | None:
        """Read these rising rows of a part as dense floats. None if it is no table of numbers."""
        part = self.by_rows(path)
        if len(part.shape) != 2 or part.shape[0] != len(self.obs):
            return None
        block = part.iloc[rows] if is_pandas(part) else part[rows]
        block = as_dense(block)
        return block.astype(np.float64) if block.dtype.kind in "biuf" else None

    def by_rows(self, path: str) -> Any:
        part = self.scaled[1]() if self.scaled and path == SCALED else self.load(path)
        has_the_rows = is_sparse(part) and part.shape[0] == len(self.obs)
        return part.tocsr() if has_the_rows else part

    @cached_property
    def obs(self) -> Any:
        return self._adata.obs

    @cached_property
    def genes(self) -> list[str]:
        return list(map(str, self._adata.var_names))

    def genes_in(self, path: str) -> list[str]:
        if self.scaled and path == SCALED:
            return self.scaled[0]
        return self._raw_genes() if path == "raw/X" else self.genes

    def chosen_genes(self) -> list[set[str]]:
        """List the sets of genes that a PCA may have taken. It is empty if none are marked."""
        var, loadings = self._var_and_loadings()
        if np.shape(loadings)[:1] == (len(var),) and np.ndim(loadings) == 2:
            is_loaded = np.nan_to_num(np.asarray(loadings, float)).any(axis=1)
            return [set(map(str, var.index[is_loaded]))]
        marks = var.get(self.parameters("pca").get("mask_var", "highly_variable"))
        if marks is None or marks.dtype.kind != "b" or marks.all() or not marks.any():
            return []
        return [set(map(str, var.index[marks])), set(self.genes)]

    def _var_and_loadings(self) -> tuple[Any, Any]:
        return self._adata.var, self._adata.varm.get("PCs")

    def parameters(self, step: str) -> dict[str, Any]:
        """What Scanpy noted in uns[step]["params"]. Old files hold each value in an array."""
        noted = self._parameters(step)
        plain = {}
        for key, value in noted.items() if isinstance(noted, Mapping) else ():
            single = np.asarray(value).item() if np.size(value) == 1 else value
            plain[key] = single.decode() if isinstance(single, bytes) else single
        return {key: value for key, value in plain.items() if value is not None}

    def steps(self) -> list[str]:
        """The keys of uns whose entries point to a graph of neighbours."""
        return [
            key
            for key, entry in self._uns().items()
            if hasattr(entry, "keys") and "distances_key" in entry
        ]

    def graph_of(self, step: str) -> str | None:
        """The path of the distances that a step stored."""
        path = "obsp/distances" if step == "neighbors" else f"obsp/{step}_distances"
        return path if path in self.parts else None

    def _uns(self) -> Any:
        return self._adata.uns

    def _parameters(self, step: str) -> Any:
        noted = self._adata.uns.get(step)
        return noted.get("params") if isinstance(noted, Mapping) else None

    def find(self, name: str) -> str:
        for path in (name, f"obsm/{name}", f"layers/{name}", f"obsm/X_{name}"):
            if path in self.parts:
                return path
        raise self.source.error(f"there is no {name!r}. It holds {self.listing()}.")

    def listing(self) -> str:
        return some(map(short_name, self.parts), 20) or "nothing"

    def table(self, path: str) -> Table:
        """A part's table as people plot it.

        A diffusion map's first column is its steady state, and no axis, so it is left out.
        """
        table = self.stored_table(path)
        if "diffmap" not in path.lower() or table.columns_chosen or table.shape[1] < 2:
            return table
        first = np.asarray(table)[:, 0]
        if min(first.max(), -first.min()) > 1e-6 * abs(first).max():  # it has one sign
            return table
        note = "left out the first column, the steady state, which Scanpy does not plot"
        return take_columns(table, range(1, table.shape[1]), note)

    def stored_table(self, path: str) -> Table:
        values = self.load(path)
        columns = None
        if is_pandas(values):
            columns = list(map(str, values.columns))
        elif path == "X" or path.startswith("layers/"):
            columns = self.genes if np.shape(values)[1:] == (len(self.genes),) else None
        if np.shape(values)[:1] != (len(self.obs),):
            raise self.source.error(
                f"{path} does not have a row for each of the {len(self.obs):,} cells."
            )
        within = "" if self._modality is None else f"{self._modality}/"
        name = f"{self.source.name.partition('::')[0]}::{within}{short_name(path)}"
        fields = self._rows | {"holds_lists": path.startswith("obsp/") and is_sparse(values)}
        return matrix_table(values, self.source, path, column_names=columns, source=name, **fields)

    def row_numbers(self) -> Table:
        """A table with each cell's row number, which shows how `align` matches other tables."""
        return Table(np.arange(len(self.obs))[:, None], may_transpose=False, **self._rows)

    @cached_property
    def _rows(self) -> dict[str, Any]:
        rows = np.arange(len(self.obs))
        genes = Genes(self.expression, rows) if self._expression_path else None
        return self._described() | {"genes": genes}

    def _described(self) -> dict[str, Any]:
        names = list(map(str, self.obs.index.tolist()))
        if names.count("") > 1:  # as zarr reads a chunk that is lost
            raise self.source.error("it is damaged or cut short: some of its cells have no name.")
        labels = {
            str(key): labels_of(column)
            for key, column in self.obs.items()
            if column.dtype.kind != "f"
        }
        naming = {"other_keys": [names]} if counts_rows(names) else {"row_names": names}
        numbers = {
            str(key): column.to_numpy(np.float64, na_value=np.nan)
            for key, column in self.obs.items()
            if column.dtype.kind in "iuf"
        }
        return naming | {"annotations": labels, "covariates": numbers, "are_cells": True}

    @cached_property
    def _expression_path(self) -> str | None:
        """The path of the part that holds the genes' values, or None.

        As in Scanpy, raw/X comes first: X is often scaled, and has only the variable genes.
        """
        return next((path for path in ("raw/X", "X") if path in self.parts), None)

    def expression(self, rows: Array) -> tuple[Any, list[str] | None]:
        path = self._expression_path or "X"
        names = self.genes_in(path)
        part = self._for_one_reading(path)
        # Some formats may leave their genes without names.
        if part.shape != (len(self.obs), len(names) or part.shape[-1]):
            raise self.source.damage(
                f"{path} has the shape {part.shape}, but there are {len(self.obs):,} cells and "
                f"{len(names):,} genes."
            )
        return part[rows], names or None

    def _for_one_reading(self, path: str) -> Any:
        """A part that gives some rows with little memory, though that may take a pass over all."""
        return self.by_rows(path)

    def _raw_genes(self) -> list[str]:
        return list(map(str, self._adata.raw.var_names))


class StoredCells(Cells):
    """In a group of HDF5 or zarr. A part is read only when it is asked for."""

    def __init__(
        self, group: Any, source: Source, store: Tree, modality: str | None = None
    ) -> None:
        super().__init__(group, source, modality)
        self._store = store
        self._path = group.name

    def expression(self, rows: Array) -> tuple[Any, list[str] | None]:
        """Read these cells' genes and their names from the file, which has to be opened again."""
        with blaming(self.source), self._store.reopened() as store:
            group = store.root[self._path] if self._path != "/" else store.root
            again = StoredCells(group, self.source, store)
            if not again.obs.index.equals(self.obs.index):
                raise self.source.error("it has changed since it was read.")
            return Cells.expression(again, rows)

    def _raw_genes(self) -> list[str]:
        return list(map(str, self.load("raw/var").index))

    @cached_property
    def parts(self) -> dict[str, Any]:
        root = self._adata

        def within(group: str) -> list[str]:
            return [f"{group}/{key}" for key in sorted(root.get(group) or ())]

        paths = [*within("obsm"), "X", "raw/X", *within("layers"), *within("obsp")]
        return {
            path: root[path]
            for path in paths
            if path in root and root[path].attrs.get("encoding-type") != "null"
        }

    def _load(self, path: str) -> Any:
        self.source.must_fit(stored_bytes(self._adata[path]), path)
        return self._store.read(self._adata[path])

    def by_rows(self, path: str) -> Any:
        """The part in a form that gives single rows, so that a large one need not be read whole."""
        item = self._adata[path]
        self._store.check_whole(item)
        if item.attrs.get("encoding-type") == "csr_matrix":
            return SparseRows(item, self.source, len(self.obs))
        return item if hasattr(item, "shape") else super().by_rows(path)

    def _for_one_reading(self, path: str) -> Any:
        item = self._adata[path]
        if item.attrs.get("encoding-type") != "csc_matrix":
            return self.by_rows(path)
        self._store.check_whole(item)
        return SparseColumns(item, self.source, len(self.obs))

    @cached_property
    def obs(self) -> Any:
        with files_kept_open() as files:
            return files.once((self.source.identity, self._path), lambda _: self.load("obs"))

    def _described(self) -> dict[str, Any]:
        describe = super()._described
        with files_kept_open() as files:
            return files.once((self.source.identity, self._path, "rows"), lambda _: describe())

    @cached_property
    def genes(self) -> list[str]:
        return list(map(str, self.load("var").index))

    def _var_and_loadings(self) -> tuple[Any, Any]:
        return self.load("var"), self.load("varm/PCs") if "varm/PCs" in self._adata else None

    def _uns(self) -> Any:
        uns = self._adata.get("uns") or ()
        return {key: uns[key] for key in uns}

    def _parameters(self, step: str) -> Any:
        return self.load(path) if (path := f"uns/{step}/params") in self._adata else None


class OtherCells(Cells):
    """Cells of another format, such as loom or Seurat, whose parts are named as AnnData's are."""

    def __init__(
        self,
        source: Source,
        obs: Any,
        genes: list[str],
        loaders: Mapping[str, Callable[[], Any]],
        own_paths: Mapping[str, str],
        *,
        commands: Sequence[Command] = (),
        assay: str | None = None,
        only_part: str | None = None,
    ) -> None:
        """Keep a loader for each part, which is called at most once.

        `own_paths` has the format's own name for each part.
        """
        super().__init__(None, source)
        self.obs = obs
        self.genes = genes
        self._own_paths = own_paths
        self.commands = commands
        self.assay = assay
        self.only_part = only_part
        self.parts = {path: cache(load) for path, load in loaders.items()}
        self.in_pieces: dict[str, Any] = {}  # the parts that can give some rows alone

    def _for_one_reading(self, path: str) -> Any:
        return self.in_pieces.get(path) or self.by_rows(path)

    def _load(self, path: str) -> Any:
        return self.parts[path]()

    def find(self, name: str) -> str:
        return super().find(self._own_paths.get(name.strip("/"), name))

    def chosen_genes(self) -> list[set[str]]:
        return [set(self.loaded_genes)] if self.loaded_genes else []

    def _uns(self) -> Any:
        return {}

    def _parameters(self, step: str) -> Any:
        return None


def short_name(path: str) -> str:
    return path.removeprefix("obsm/")

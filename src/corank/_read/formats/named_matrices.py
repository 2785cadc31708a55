"""Matrices in HDF5 with their names beside them: loom, h5Seurat, BIOM 2 and GCTX."""

import html
import re
from functools import partial
from typing import Any

import numpy as np

from corank._core.arrays import Array, sparse_damage
from corank._core.text import visible
from corank._read.formats.annotated import Command, OtherCells
from corank._read.formats.chunks import Tree, whole_hdf5
from corank._read.source import blaming

_PIECE = 1 << 23  # values that are read at once
_BYTES_OF_A_NAME = 100  # as a string of Python's, in a list and an index


def is_named_matrix(root: Any) -> bool:
    return any(all(path in root for path in marks) for marks in _LAYOUTS)


def named_cells(store: Tree) -> OtherCells:
    marks = next(marks for marks in _LAYOUTS if all(path in store.root for path in marks))
    return _LAYOUTS[marks](store)


def texts(store: Tree, array: Any, length: int | None = None) -> list[str]:
    """Read an array of names.

    `length` is how many there must be, if another part of the file says.
    """
    path = visible(array.name.strip("/"))
    if length is not None and array.size != length:
        raise store.source.damage(f"'{path}' has {array.size:,} names, for {length:,} entries.")
    store.check_whole(array)
    store.source.must_fit(_BYTES_OF_A_NAME * array.size, f"'{path}'")
    cells = np.ravel(array[()])
    return [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in cells]


def _dense(store: Tree, path: str, *, turned: bool = False) -> Array:
    if not store.root:  # the genes are read long after the file was closed
        with store.reopened() as again:
            return _dense(again, path, turned=turned)
    item = store.root[path]
    values = np.asarray(whole_hdf5(item, store.source))
    if values.dtype.names:  # loom keeps a map's axes as named fields
        return np.column_stack([values[name] for name in values.dtype.names])
    return np.asarray(values.T if turned else values)


def _sparse(store: Tree, path: str, shape: tuple[int, int]) -> Any:
    """Read a sparse matrix whose compressed axis is the points."""
    from scipy.sparse import csr_array

    parts = tuple(_dense(store, f"{path}/{part}") for part in ("data", "indices", "indptr"))
    try:
        return csr_array(parts, shape=shape)
    except ValueError:
        raise sparse_damage(f"{store.source.name}: {visible(path)}") from None


def _obs(store: Tree, names: list[str], group: Any) -> Any:
    import pandas as pd

    columns: dict[str, Any] = {}
    if hasattr(group, "dtype"):  # h5Seurat keeps a table without factors as one array of records
        records = whole_hdf5(group, store.source)
        return pd.DataFrame(records).set_axis(names)
    for name, item in (group or {}).items():
        if not hasattr(item, "shape"):
            if "levels" in item and "values" in item:  # a factor of R's, which counts from 1
                levels = texts(store, item["levels"])
                codes = _dense(store, item["values"].name).astype(np.int64)
                columns[name] = pd.Categorical.from_codes(np.maximum(codes - 1, -1), levels)
        elif item.shape == (len(names),) and not item.dtype.names:
            columns[name] = (
                _dense(store, item.name) if item.dtype.kind in "biuf" else texts(store, item)
            )
    return pd.DataFrame(columns, names)


def _loom_names(store: Tree, group: Any, keys: tuple[str, ...], length: int) -> list[str]:
    """Read names from the first of these attributes that is there, or else count from 0."""
    for key in keys:
        if key in (group or ()):
            return texts(store, group[key], length)
    # Then only the matrix says how many there are, so it must be there.
    store.check_whole(store.root["matrix"])
    store.source.must_fit(_BYTES_OF_A_NAME * length, "a name for each of its rows")
    return list(map(str, range(length)))


def _loom(store: Tree) -> OtherCells:
    root = store.root
    attributes = store.root["col_attrs"]
    n_genes, n_cells = root["matrix"].shape
    paths = {"matrix": "X"} | {f"layers/{key}": f"layers/{key}" for key in root.get("layers", ())}
    loaders = {path: partial(_dense, store, own, turned=True) for own, path in paths.items()}
    for key, item in attributes.items():
        if item.dtype.names or item.ndim == 2:
            paths[f"col_attrs/{key}"] = f"obsm/{key}"
            loaders[f"obsm/{key}"] = partial(_dense, store, f"col_attrs/{key}")
    names = _loom_names(store, attributes, ("CellID", "obs_names", "cell_names"), n_cells)
    genes = _loom_names(store, root.get("row_attrs"), ("Gene", "var_names", "gene_names"), n_genes)
    # Loom keeps text as ASCII, with XML's references for all other characters.
    obs = _obs(store, list(map(_unescaped, names)), attributes)
    for title, column in obs.items():
        if column.dtype.kind == "O":
            obs[title] = column.map(_unescaped)
    cells = OtherCells(store.source, obs, list(map(_unescaped, genes)), loaders, paths)
    cells.in_pieces = {"X": _LoomRows(store, (n_cells, n_genes))}
    return cells


class _LoomRows:
    """Reads some cells of a loom's matrix, which has a column for each."""

    def __init__(self, store: Tree, shape: tuple[int, int]) -> None:
        self._store = store
        self.shape = shape

    def __getitem__(self, wanted: Array | slice) -> Array:
        rows = np.arange(self.shape[0])[wanted]
        pieces = rows // max(_PIECE // self.shape[1], 1)
        with blaming(self._store.source), self._store.reopened() as store:
            matrix = store.root["matrix"]
            store.check_whole(matrix)
            parts = np.split(rows, np.flatnonzero(np.diff(pieces)) + 1)
            return np.vstack([matrix[:, own[0] : own[-1] + 1].T[own - own[0]] for own in parts])


def _unescaped(text: str) -> str:
    return re.sub("&#[0-9]+;", lambda reference: html.unescape(reference[0]), text)


def _h5seurat(store: Tree) -> OtherCells:
    """The cells of an h5Seurat file.

    R stores a matrix by columns, so HDF5 shows each one transposed.
    """
    root = store.root
    names = texts(store, store.root["cell.names"])
    active = np.ravel(root.attrs.get("active.assay", next(iter(root["assays"]))))[0]
    active = active.decode() if isinstance(active, bytes) else str(active)
    assay = f"assays/{active}"
    genes = texts(store, root[f"{assay}/features"])
    paths = {}
    loaders: dict[str, Any] = {}
    for slot, path in (
        ("data", "X"),
        ("counts", "layers/counts"),
        ("scale.data", "layers/scale.data"),
    ):
        if (own := f"{assay}/{slot}") in root:
            is_dense = hasattr(root[own], "shape")
            sparse = partial(_sparse, shape=(len(names), len(genes)))
            paths[own] = path
            loaders[path] = partial(_dense if is_dense else sparse, store, own)
    for key in root.get("reductions", ()):
        paths[own := f"reductions/{key}/cell.embeddings"] = f"obsm/X_{key}"
        loaders[f"obsm/X_{key}"] = partial(_dense, store, own, turned=True)
    logged = root.get("commands", {})
    commands = []
    for name in sorted(logged, key=lambda name: str(logged[name].attrs.get("time.stamp"))):
        given = {key: item for key, item in logged[name].items() if hasattr(item, "shape")}
        commands.append(Command(name, {key: texts(store, item) for key, item in given.items()}))
    obs = _obs(store, names, root.get("meta.data"))
    return OtherCells(store.source, obs, genes, loaders, paths, commands=commands, assay=active)


def _biom(store: Tree) -> OtherCells:
    root = store.root
    names = texts(store, root["sample/ids"])
    taxa = texts(store, root["observation/ids"])
    load = partial(_sparse, store, "sample/matrix", (len(names), len(taxa)))
    obs = _obs(store, names, root.get("sample/metadata"))
    return OtherCells(store.source, obs, taxa, {"X": load}, {"sample/matrix": "X"}, only_part="X")


def _gctx(store: Tree) -> OtherCells:
    root = store.root
    matrix = "0/DATA/0/matrix"
    obs = _obs(store, texts(store, root["0/META/COL/id"]), root["0/META/COL"])
    genes = texts(store, root["0/META/ROW/id"])
    return OtherCells(
        store.source,
        obs,
        genes,
        {"X": partial(_dense, store, matrix)},
        {matrix: "X"},
        only_part="X",
    )


# Each format by the paths that only it has.
_LAYOUTS = {
    ("matrix", "col_attrs"): _loom,
    ("cell.names", "assays"): _h5seurat,
    ("sample/ids", "sample/matrix"): _biom,
    ("0/DATA/0/matrix", "0/META/COL/id"): _gctx,
}

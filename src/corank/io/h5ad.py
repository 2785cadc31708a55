"""AnnData, in a file or in memory: X, its layers and obsm, each as a table."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from corank._arrays import is_pandas, is_sparse
from corank._errors import CorankWarning
from corank._text import quoted, some
from corank.io.apart import run_apart
from corank.io.arrays import matrix_table
from corank.io.frames import labels_of
from corank.io.roles import counts_rows
from corank.io.source import Source
from corank.io.table import Table, noted

_EMBEDDING_KEY = re.compile(
    r"(?i)X_(?!spatial).*|.*(umap|t-?sne|pca|phate|pacmap|mde|latent|scvi|harmony|emb).*"
)
# HDF5 crashes on damaged attributes and strings, so those are tried first. No matrix is read.
_TRY = """
import io, sys, h5py
def touch(item):
    dict(item.attrs)
    if isinstance(item, h5py.Group):
        for child in item.values():
            touch(child)
    elif item.dtype.hasobject:
        item[:1000] if item.ndim else item[()]
with h5py.File(sys.argv[1] or io.BytesIO(sys.stdin.buffer.read())) as root:
    dict(root.attrs)
    for name in root.keys() & {"X", "layers", "obs", "obsm", "raw", "var"}:
        touch(root[name])
"""


class Cells:
    """The parts of an AnnData by their paths, such as X, layers/counts and obsm/X_umap."""

    def __init__(self, adata: Any, source: Source) -> None:
        self.source, self._adata = source, adata

    @cached_property
    def parts(self) -> dict[str, Any]:
        adata = self._adata
        parts = {f"obsm/{key}": adata.obsm[key] for key in adata.obsm}
        parts |= {"X": adata.X, "raw/X": None if adata.raw is None else adata.raw.X}
        parts |= {f"layers/{key}": adata.layers[key] for key in adata.layers if key is not None}
        return {path: part for path, part in parts.items() if part is not None}

    def load(self, path: str) -> Any:
        part = self.parts[path]
        return part.to_memory() if hasattr(part, "to_memory") else part

    @cached_property
    def obs(self) -> Any:
        return self._adata.obs

    def genes(self) -> list[str]:
        return list(map(str, self._adata.var_names))

    @property
    def default(self) -> str:
        return "obsm/X_pca" if "obsm/X_pca" in self.parts else "X"

    def find(self, name: str | None) -> str:
        for path in (
            (self.default,)
            if name is None
            else (name, f"obsm/{name}", f"layers/{name}", f"obsm/X_{name}")
        ):
            if path in self.parts:
                return path
        known = some(map(short_name, self.parts), 20) or "nothing"
        raise self.source.error(f"there is no {name or 'X_pca or X'!r}. It holds {known}.")

    def data_and_embeddings(
        self, data: str | None, keys: Iterable[str] | None = None, *, at_least_one: bool = True
    ) -> tuple[Table, dict[str, Table]]:
        """Without keys, the embeddings are the other parts of obsm that have such a name."""
        path = self.find(data)
        table = self.table(path)
        if keys is not None:
            return table, {key: self.table(self.find(key)) for key in keys}
        if data is None:
            table = noted(table, "chosen as the data")
        others = [
            short_name(other) for other in self.parts if other.startswith("obsm/") and other != path
        ]
        named = {key: self.table(f"obsm/{key}") for key in others if _EMBEDDING_KEY.fullmatch(key)}
        if unnamed := [key for key in others if key not in named]:
            table = noted(table, f"left out as no embeddings by their names: {some(unnamed, 10)}")
        for key, one in list(named.items()):
            if not is_sparse(one.values) and np.isnan(one.values).any():
                warnings.warn(
                    f"{quoted(key)} is left out: it has missing values.",
                    CorankWarning,
                    stacklevel=3,
                )
                del named[key]
        if at_least_one and not named:
            raise self.source.error(
                f"it holds no embedding to compare against {short_name(path)}. "
                f"Its parts are {some(map(short_name, self.parts), 20)}."
            )
        return table, named

    def table(self, path: str) -> Table:
        values, columns = self.load(path), None
        if is_pandas(values):
            columns = list(map(str, values.columns))
        elif path == "X" or path.startswith("layers/"):
            columns = self.genes()
        if np.shape(values)[:1] != (len(self.obs),):
            raise self.source.error(
                f"{path} does not have a row for each of the {len(self.obs):,} cells."
            )
        name = f"{self.source.name.partition('::')[0]}::{short_name(path)}"
        return matrix_table(
            values, self.source, path, column_names=columns, source=name, **self._rows
        )

    @cached_property
    def _rows(self) -> dict[str, Any]:
        names = list(map(str, self.obs.index))
        labels = {
            str(key): labels_of(column)
            for key, column in self.obs.items()
            if column.dtype.kind != "f"
        }
        naming = {"_other_keys": [names]} if counts_rows(names) else {"row_names": names}
        return {"annotations": labels, **naming}


class _CellsOnDisk(Cells):
    """Reads a part only when it is asked for."""

    @cached_property
    def parts(self) -> dict[str, Any]:
        root = self._adata
        paths = [f"obsm/{key}" for key in root.get("obsm", ())] + ["X", "raw/X"]
        paths += [f"layers/{key}" for key in root.get("layers", ())]
        return {
            path: root[path]
            for path in paths
            if path in root and root[path].attrs.get("encoding-type") != "null"
        }

    def load(self, path: str) -> Any:
        from anndata.io import read_elem

        self.source.must_fit(_stored_bytes(self._adata[path]), path)
        return read_elem(self._adata[path])

    @cached_property
    def obs(self) -> Any:
        return self.load("obs")

    def genes(self) -> list[str]:
        return list(map(str, self.load("var").index))


def short_name(path: str) -> str:
    return path.removeprefix("obsm/")


def _stored_bytes(item: Any) -> int:
    return int(item.nbytes) if hasattr(item, "nbytes") else sum(map(_stored_bytes, item.values()))


@contextmanager
def open_cells(source: Source) -> Iterator[Cells]:
    import anndata
    import h5py

    run_apart(_TRY, "" if source.unpacked else str(source.path), given=source.unpacked or b"")
    with source.open() as file, h5py.File(file) as root:
        if "obs" not in root:
            raise source.error(
                "this HDF5 file is not AnnData. Read it with scanpy, and write it as .h5ad."
            )
        if root.attrs.get("encoding-type") == "anndata":
            yield _CellsOnDisk(root, source)
        elif source.unpacked is None:  # the old layout can only be read whole
            source.must_fit(_stored_bytes(root))
            with warnings.catch_warnings(action="ignore"):  # about each part's old layout
                adata = anndata.read_h5ad(source.path)
            yield Cells(adata, source)
        else:
            raise source.error(
                "AnnData's old layout can only be read from a plain file. Unpack it first."
            )


def read_h5ad(source: Source) -> Table:
    with open_cells(source) as cells:
        return cells.table(cells.find(source.part))

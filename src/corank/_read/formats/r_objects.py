"""Seurat and SingleCellExperiment objects in R's .rds and .rda files. No R code is run.

Only the slots that are needed are converted, since the others may hold any R object.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np

from corank._core.arrays import check_indices
from corank._core.errors import silenced
from corank._core.text import quoted, some
from corank._read.formats.annotated import Cells, OtherCells
from corank._read.formats.origin import notes_from
from corank._read.formats.stores import Store
from corank._read.source import Source, files_kept_open
from corank._read.table import Table


def _pairs(node: Any) -> dict[str, Any]:
    """Turn a pairlist, as R keeps attributes and the objects of an .rda file, into a dict."""
    found = {}
    while node is not None and node.tag is not None:
        name = (node.tag.referenced_object or node.tag).value.value.decode()
        found[name], node = node.value
    return found


def _slots(item: Any) -> dict[str, Any]:
    return _pairs((item.referenced_object or item).attributes)


def _entries(item: Any) -> dict[str, Any]:
    """Turn a named list, or one of Bioconductor's, into a dict."""
    slots = _slots(item)
    if "listData" in slots:
        return _entries(slots["listData"])
    return dict(zip(_texts(slots["names"]), item.value, strict=True)) if "names" in slots else {}


def _value(item: Any) -> Any:
    from rdata.conversion import convert

    with silenced():  # about classes that it has no type for
        return convert(item, default_encoding="utf-8")


def _texts(item: Any) -> list[str]:
    """The entries of an R vector as strings, and none for NULL."""
    values = _value(item)
    return [] if values is None or isinstance(values, str) else list(map(str, np.ravel(values)))


def _class_of(item: Any) -> str:
    slots = _slots(item)
    if "class" in slots:
        return _texts(slots["class"])[0]
    return "matrix" if "dim" in slots else "vector"


def _is_cells(item: Any) -> bool:
    return _class_of(item) == "Seurat" or "int_colData" in _slots(item)


def _by_cells(matrix: Any, source: Source) -> Any:
    """Convert a matrix of R's, which has a column for each cell, to one with a row for each."""
    from scipy.sparse import csr_array

    if (kind := _class_of(matrix)) == "matrix":
        return np.asarray(_value(matrix)).T
    if kind != "dgCMatrix":
        raise source.error(f"its genes are a {kind}. Convert them with as(x, 'CsparseMatrix').")
    values, rows, starts, shape = (_value(_slots(matrix)[slot]) for slot in ("x", "i", "p", "Dim"))
    cells = csr_array((values, rows, starts), shape=tuple(shape[::-1]))
    check_indices(cells, f"{source.name}: its matrix of genes")
    return cells


def _dimnames(matrix: Any) -> list[list[str]]:
    slots = _slots(matrix)
    names = slots.get("dimnames", slots.get("Dimnames"))
    return [[], []] if names is None else list(map(_texts, names.value))


def _obs(table: Any, names: list[str]) -> Any:
    import pandas as pd

    columns = {}
    for name, column in _entries(table).items():
        if column.info.type.name != "S4" and np.shape(values := _value(column)) == (len(names),):
            columns[name] = values
    return pd.DataFrame(columns, pd.Index(names, dtype=object))


def _reduction(matrix: Any, names: list[str]) -> Any:
    """A reduction's coordinates in the order of the cells, with NaN for those that it lacks."""
    import pandas as pd

    values = np.asarray(_value(matrix))
    own = _dimnames(matrix)[0]
    return (
        values
        if not names or own in ([], names)
        else pd.DataFrame(values, own).reindex(names).to_numpy()
    )


def _seurat(item: Any, source: Source) -> OtherCells:
    slots = _slots(item)
    names = _texts(_slots(slots["meta.data"])["row.names"])
    obs = _obs(slots["meta.data"], names)
    obs["ident"] = _value(slots["active.ident"])
    assay = _slots(_entries(slots["assays"])[_texts(slots["active.assay"])[0]])
    if "layers" in assay:
        genes, loaders = _layers_of_version_5(assay, names, source)
    else:
        genes = _dimnames(assay["data"])[0]
        paths = {"data": "X", "counts": "layers/counts"}
        loaders = {path: partial(_by_cells, assay[slot], source) for slot, path in paths.items()}
    for key, reduction in _entries(slots["reductions"]).items():
        loaders[f"obsm/X_{key}"] = partial(_reduction, _slots(reduction)["cell.embeddings"], names)
    commands = {
        name: {
            key: _value(value)
            for key, value in _entries(_slots(command)["params"]).items()
            if key in ("reduction", "dims", "features", "metric", "nn.name", "graph")
        }
        for name, command in _entries(slots["commands"]).items()
    }
    return OtherCells(source, obs, genes, loaders, {"data": "X"}, notes_from(commands, source))


def _layers_of_version_5(
    assay: dict[str, Any], names: list[str], source: Source
) -> tuple[list[str], dict[str, Any]]:
    """The genes of a Seurat 5 assay, and a loader for each of its layers.

    A layer may be split by sample, as into data.1 and data.2. Two tables say what each holds.
    """
    from scipy.sparse import coo_array

    def members(table: Any, layer: str) -> Any:
        own = _dimnames(table)
        return np.flatnonzero(np.asarray(_value(table))[:, own[1].index(layer)])

    layers = _entries(assay["layers"])
    genes = _dimnames(assay["features"])[0]
    place = {name: row for row, name in enumerate(names)}
    rows = np.array([place[name] for name in _dimnames(assay["cells"])[0]])

    def joined(parts: list[str]) -> Any:
        entries = []
        held = np.unique(np.concatenate([rows[members(assay["cells"], layer)] for layer in parts]))
        if len(held) < len(names):  # the others would look like cells that express nothing
            raise source.error(
                f"only {len(held):,} of its {len(names):,} cells are in the layers {some(parts)}. "
                "Normalise all samples, or keep only those cells."
            )
        for layer in parts:
            own = coo_array(_by_cells(layers[layer], source))
            cells = members(assay["cells"], layer)
            features = members(assay["features"], layer)
            entries.append((own.data, rows[cells][own.row], features[own.col]))
        values, *places = map(np.concatenate, zip(*entries, strict=True))
        return coo_array((values, places), (len(names), len(genes))).tocsr()

    loaders = {}
    for kind in ("counts", "data"):  # the normalised values outrank the counts as X
        if parts := [name for name in layers if name.partition(".")[0] == kind]:
            loaders["X"] = loaders[f"layers/{kind}"] = partial(joined, parts)
    return genes, loaders


def _single_cell_experiment(item: Any, source: Source) -> OtherCells:
    slots = _slots(item)
    described = _slots(slots["colData"])
    names = _texts(described["rownames"]) or list(map(str, range(_value(described["nrows"])[0])))
    stored = _slots(slots["assays"]).get("data")
    assays = {} if stored is None else _entries(stored)
    loaders = {f"layers/{key}": partial(_by_cells, one, source) for key, one in assays.items()}
    main = next((key for key in ("logcounts", "normcounts", *assays) if key in assays), None)
    genes = []
    if main is not None:
        loaders["X"] = loaders[f"layers/{main}"]
        genes = _dimnames(assays[main])[0]
    if not genes and "partitioning" in (ranges := _slots(slots["rowRanges"])):
        genes = _texts(_slots(ranges["partitioning"])["NAMES"])
    reductions = _entries(_entries(slots["int_colData"])["reducedDims"])
    paths = {}
    for key, matrix in reductions.items():
        paths[key] = f"obsm/X_{key}"
        loaders[paths[key]] = partial(_reduction, matrix, [])
    return OtherCells(source, _obs(slots["colData"], names), genes, loaders, paths)


class _RObjects(Store):
    """`root` has the file's objects by their names. That of an .rds file has none."""

    is_annotated = True

    def table(self) -> Table:
        return self._table_of_cells()

    def cells(self) -> tuple[Cells, str | None]:
        source = self.source
        part = self.source.part
        usable = {name: item for name, item in self.root.items() if _is_cells(item)}
        if not usable:
            raise source.error(
                f"it holds an R object of the class {some(map(_class_of, self.root.values()))}, "
                "and corank reads Seurat and SingleCellExperiment. Export a table with write.csv."
            )
        name, _, rest = (part or "").partition("/")
        if name and name in usable:
            part = rest or None
        elif len(usable) == 1:
            (name,) = usable
        else:
            example = f"{source.file}::{next(iter(usable))}"
            raise source.error(f"it holds {some(usable, 9)}. Name one, as in {quoted(example)}.")
        read = _seurat if _class_of(usable[name]) == "Seurat" else _single_cell_experiment
        return read(usable[name], source), part


@contextmanager
def open_r(source: Source) -> Iterator[Store]:
    def parsed(_: ExitStack) -> dict[str, Any]:
        parser = source.library("rdata.parser", "r")
        with silenced():
            root = parser.parse_data(source.content, extension=source.suffix).object
        is_workspace = root.info.type.name == "LIST" and root.tag is not None
        return _pairs(root) if is_workspace else {"": root}

    with files_kept_open() as files:
        yield _RObjects(files.once((source.identity, "r"), parsed), source)

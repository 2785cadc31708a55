"""What R's .rds and .rda files hold: Seurat and SingleCellExperiment objects, and plain tables.

Only the slots that are needed are converted, since the others may hold any R object.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np

from corank._core.arrays import Array, check_indices, object_array
from corank._core.text import some, visible
from corank._read.formats.annotated import SCALED, Cells, Command, OtherCells
from corank._read.formats.arrays import matrix_table
from corank._read.formats.r_content import fetch
from corank._read.formats.r_stream import MISSING_INTEGER, Item, Type, read_objects
from corank._read.formats.stores import Store
from corank._read.source import Source, files_kept_open
from corank._read.table import Table
from corank._read.tables.building import frame_table, with_index
from corank._read.tables.cells import counts_rows

_NUMBERS = (Type.LOGICAL, Type.INTEGER, Type.REAL)
_DEEPEST = 5  # lists within lists. Below that are the insides of models and plots.


def _entries(item: Item) -> dict[str, Item]:
    """Turn a named list, or one of Bioconductor's, into a dict."""
    if "listData" in item.slots:
        return _entries(item.slots["listData"])
    return dict(zip(_texts(item.slots.get("names")), item.value or (), strict=False))


def _numbers(item: Item) -> Array:
    """Convert a vector or a matrix of numbers. A missing one becomes NaN."""
    values = np.asarray(item.value)
    values = values.astype(values.dtype.newbyteorder("="))
    if item.type != Type.REAL and np.any(values == MISSING_INTEGER):
        values = np.where(values == MISSING_INTEGER, np.nan, values)
    elif item.type == Type.LOGICAL:
        values = values != 0
    return values.reshape(_shape(item), order="F")


def _shape(item: Item) -> tuple[int, ...]:
    sides = item.slots.get("dim", item.slots.get("Dim"))
    return (len(item.value),) if sides is None else tuple(map(int, sides.value))


def _texts(item: Item | None) -> list[str]:
    """The entries of an R vector as strings, and none for NULL."""
    if item is None or item.type not in (Type.TEXT, *_NUMBERS):
        return []
    return ["NA" if entry is None else str(entry) for entry in item.value]


def _column(item: Item) -> Any:
    """Convert a vector or a factor. Anything else gives None."""
    import pandas as pd

    if item.type not in (Type.TEXT, *_NUMBERS) or len(_shape(item)) > 1:
        return None
    if item.type == Type.TEXT:
        return object_array(item.value)
    if "levels" not in item.slots:
        return _numbers(item)
    levels = _texts(item.slots["levels"])
    names = object_array([*levels, None])[np.maximum(np.asarray(item.value), 0) - 1]
    return pd.Categorical(names, list(dict.fromkeys(levels)))


def _classes(item: Item) -> list[str]:
    return _texts(item.slots.get("class")) or ["matrix" if "dim" in item.slots else "vector"]


def _is_cells(item: Item) -> bool:
    return item.slots.keys() >= {"assays", "meta.data"} or "int_colData" in item.slots


def _is_table(item: Item) -> bool:
    if item.type in (Type.TEXT, *_NUMBERS):
        return len(_shape(item)) <= 2
    return not {"data.frame", "dgCMatrix"}.isdisjoint(_classes(item))


def _fetch_together(matrices: list[Item]) -> None:
    fetch([item.value for matrix in matrices for item in (matrix, *matrix.slots.values())])


def _by_columns(matrix: Item, source: Source) -> Any:
    """Convert a matrix to one with a row for each of its columns, such as its cells."""
    from scipy.sparse import csr_array

    if matrix.type in _NUMBERS:
        return _numbers(matrix).T
    if (kind := _classes(matrix)[0]) != "dgCMatrix":
        raise source.error(f"its genes are a {kind}. Convert them with as(x, 'CsparseMatrix').")
    _fetch_together([matrix])
    parts = tuple(_numbers(matrix.slots[slot]) for slot in ("x", "i", "p"))
    columns = csr_array(parts, shape=_shape(matrix)[::-1])
    check_indices(columns, f"{source.name}: its sparse matrix")
    return columns


def _dimnames(matrix: Item) -> list[list[str]]:
    names = matrix.slots.get("dimnames", matrix.slots.get("Dimnames"))
    return [[], []] if names is None else list(map(_texts, names.value))


def _row_names(frame: Item) -> list[str]:
    names = frame.slots["row.names"]
    if names.type == Type.INTEGER and len(names.value) == 2 and names.value[0] == MISSING_INTEGER:
        return [str(row + 1) for row in range(abs(names.value[1]))]  # R's short form of 1 to N
    return _texts(names)


def _frame(table: Item, names: list[str]) -> Any:
    """Convert the columns that have one plain value for each row."""
    import pandas as pd

    columns = {title: _column(item) for title, item in _entries(table).items()}
    plain = {title: one for title, one in columns.items() if np.shape(one) == (len(names),)}
    return pd.DataFrame(plain, pd.Index(names, dtype=object))


def _reduction(matrix: Item, names: list[str]) -> Any:
    """A reduction's coordinates in the order of the cells, with NaN for those that it lacks."""
    import pandas as pd

    if "data.frame" in _classes(matrix):
        return _frame(matrix, _row_names(matrix)).to_numpy()
    values = _numbers(matrix) if matrix.type in _NUMBERS else np.zeros((0, 0))
    own = _dimnames(matrix)[0]
    if not names or own in ([], names):
        return values
    return pd.DataFrame(values, own).reindex(names).to_numpy()


def _seurat(item: Item, source: Source) -> OtherCells:
    slots = item.slots
    names = _row_names(slots["meta.data"])
    obs = _frame(slots["meta.data"], names)
    if np.shape(identities := _column(slots["active.ident"])) == (len(names),):
        obs["ident"] = identities
    active = _texts(slots["active.assay"])[0]
    assay = _entries(slots["assays"])[active].slots
    if "layers" in assay:
        genes, loaders = _layers_of_version_5(assay, names, source)
    else:
        genes = _dimnames(assay["data"])[0]
        paths = {"data": "X", "counts": "layers/counts"}
        loaders = {path: partial(_by_columns, assay[slot], source) for slot, path in paths.items()}
    for key, reduction in _entries(slots["reductions"]).items():
        loaders[f"obsm/X_{key}"] = partial(_reduction, reduction.slots["cell.embeddings"], names)
    commands = _commands(slots.get("commands", Item(Type.NULL)))
    cells = OtherCells(source, obs, genes, loaders, {"data": "X"}, commands=commands, assay=active)
    if (pca := _entries(slots["reductions"]).get("pca")) is not None:
        cells.loaded_genes = _dimnames(pca.slots.get("feature.loadings", Item(Type.NULL)))[0]
        used = (_texts(pca.slots.get("assay.used")) or [active])[0]
        if used in (assays := _entries(slots["assays"])):
            cells.scaled = _scaled_genes(assays[used].slots, names, source)
    return cells


def _scaled_genes(
    assay: dict[str, Item], names: list[str], source: Source
) -> tuple[list[str], Callable[[], Any]] | None:
    """The genes of an assay's scale.data and a loader, if it has these cells in this order."""
    if "layers" in assay:
        if (matrix := _entries(assay["layers"]).get(SCALED)) is None:
            return None
        genes, cells = (
            object_array(_dimnames(table)[0])[_members(table, SCALED)].tolist()
            for table in (assay["features"], assay["cells"])
        )
    else:
        matrix = assay.get(SCALED, Item(Type.NULL))
        genes, cells = _dimnames(matrix)
    return (genes, partial(_by_columns, matrix, source)) if genes and cells == names else None


def _members(table: Item, layer: str) -> Array:
    """The rows of a Seurat 5 assay's table of cells or genes that this layer holds."""
    return np.flatnonzero(_numbers(table)[:, _dimnames(table)[1].index(layer)])


def _commands(logged: Item) -> list[Command]:
    """List the commands in the order in which they ran. One that ran again keeps its old place."""
    timed = []
    for name, command in _entries(logged).items():
        given = _entries(command.slots["params"]).items()
        stamps = _texts(command.slots.get("time.stamp")) or ["0"]
        timed.append((float(stamps[0]), Command(name, {key: _texts(x) for key, x in given})))
    return [command for _, command in sorted(timed, key=lambda pair: pair[0])]


def _layers_of_version_5(
    assay: dict[str, Any], names: list[str], source: Source
) -> tuple[list[str], dict[str, Any]]:
    """The genes of a Seurat 5 assay, and a loader for each of its layers.

    A layer may be split by sample, as into data.1 and data.2. Two tables say what each holds.
    """
    from scipy.sparse import coo_array

    layers = _entries(assay["layers"])
    genes = _dimnames(assay["features"])[0]
    place = {name: row for row, name in enumerate(names)}
    rows = np.array([place[name] for name in _dimnames(assay["cells"])[0]])

    def joined(parts: list[str]) -> Any:
        entries = []
        held = np.unique(np.concatenate([rows[_members(assay["cells"], layer)] for layer in parts]))
        if len(held) < len(names):  # the others would look like cells that express nothing
            raise source.error(
                f"only {len(held):,} of its {len(names):,} cells are in the layers {some(parts)}. "
                "Normalise all samples, or keep only those cells."
            )
        _fetch_together([layers[layer] for layer in parts])
        for layer in parts:
            own = coo_array(_by_columns(layers[layer], source))
            cells = _members(assay["cells"], layer)
            features = _members(assay["features"], layer)
            entries.append((own.data, rows[cells][own.row], features[own.col]))
        values, *places = map(np.concatenate, zip(*entries, strict=True))
        return coo_array((values, places), (len(names), len(genes))).tocsr()

    loaders = {}
    for kind in ("counts", "data"):  # the normalised values outrank the counts as X
        if parts := [name for name in layers if name.partition(".")[0] == kind]:
            loaders["X"] = loaders[f"layers/{kind}"] = partial(joined, parts)
    return genes, loaders


def _single_cell_experiment(item: Item, source: Source) -> OtherCells:
    slots = item.slots
    described = slots["colData"].slots
    names = _texts(described["rownames"]) or list(map(str, range(described["nrows"].value[0])))
    stored = slots["assays"].slots.get("data")
    assays = {} if stored is None else _entries(stored)
    loaders = {f"layers/{key}": partial(_by_columns, one, source) for key, one in assays.items()}
    main = next((key for key in ("logcounts", "normcounts", *assays) if key in assays), None)
    genes = []
    if main is not None:
        loaders["X"] = loaders[f"layers/{main}"]
        genes = _dimnames(assays[main])[0]
    if not genes and "partitioning" in (ranges := slots["rowRanges"].slots):
        genes = _texts(ranges["partitioning"].slots["NAMES"])
    reductions = _entries(slots["int_colData"]).get("reducedDims", Item(Type.NULL))
    paths = {}
    for key, matrix in _entries(reductions).items():
        paths[key] = f"obsm/X_{key}"
        loaders[paths[key]] = partial(_reduction, matrix, [])
    cells = OtherCells(source, _frame(slots["colData"], names), genes, loaders, paths)
    if (pca := _entries(reductions).get("PCA")) is not None and "rotation" in pca.slots:
        cells.loaded_genes = _dimnames(pca.slots["rotation"])[0]
    return cells


def _plain_table(item: Item, source: Source, note: str) -> Table:
    """Read a data frame, a matrix, a vector or a `dist`."""
    import pandas as pd

    if "data.frame" in _classes(item):
        frame = _frame(item, _row_names(item))
        factors = [title for title, dtype in frame.dtypes.items() if dtype.name == "category"]
        return frame_table(with_index(frame, source), source, note, factors)
    if "dist" in _classes(item):
        from scipy.spatial.distance import squareform

        source.must_fit(16 * len(item.value))
        names = _texts(item.slots.get("Labels")) or None
        return Table(squareform(_numbers(item)), names, names, notes=[note], distances=True)
    if source.overrides.for_labels and (column := _column(item)) is not None:
        if not (names := _texts(item.slots.get("names"))):
            return matrix_table(np.asarray(column), source, note)
        return frame_table(pd.DataFrame({"": names, "label": column}), source, note)
    if item.type == Type.TEXT or "levels" in item.slots:
        raise source.error("it holds text, and no numbers.")
    rows, columns = _dimnames(item)
    naming: dict[str, Any] = (
        {"other_keys": [rows]} if counts_rows(rows) else {"row_names": rows or None}
    )
    values = _by_columns(item, source).T
    return matrix_table(values, source, note, column_names=columns or None, **naming)


def _objects_within(name: str, item: Item, depth: int = 0) -> Iterator[tuple[str, Item]]:
    """Yield what can be read, also from within lists, with names such as results/pbmc."""
    if _is_cells(item) or _is_table(item):
        yield name, item
    elif item.type == Type.LIST and depth < _DEEPEST:
        titles = _texts(item.slots.get("names")) or [""] * len(item.value)
        for number, (title, entry) in enumerate(zip(titles, item.value, strict=False), 1):
            yield from _objects_within(f"{name}/{title or number}".lstrip("/"), entry, depth + 1)


class _RObjects(Store):
    """`root` has the file's objects by their names. That of an .rds file has none."""

    @cached_property
    def _objects(self) -> dict[str, Item]:
        return dict(pair for one in self.root.items() for pair in _objects_within(*one))

    @property
    def is_annotated(self) -> bool:
        """Whether the file holds cells, and no table beside them is asked for."""
        asked = self._objects.get(self.source.part or "")
        return any(map(_is_cells, self._objects.values())) if asked is None else _is_cells(asked)

    def table(self) -> Table:
        if self.is_annotated:
            return self._table_of_cells()
        source = self.source
        # Which table within a fitted model holds the points is not for corank to guess.
        are_models = all("class" in x.slots and not _is_table(x) for x in self.root.values())
        if not self._objects or (are_models and source.part is None):
            kinds = some(_classes(item)[0] for item in self.root.values())
            advice = "corank reads matrices, data frames, Seurat and SingleCellExperiment."
            if self._objects:
                advice = f"Name one of its tables with FILE::NAME: {some(self._objects, 20)}."
            raise source.error(f"it holds an R object of the class {kinds}. {advice}")
        if len(self._objects) == 1 and source.part not in self._objects:
            source.part_names_columns()
            (name,) = self._objects
        else:
            shapes = {name: self._shape_of(item) for name, item in self._objects.items()}
            name = source.choose_array(shapes, "table")
            if source.overrides.for_labels:
                source.part = None  # or it would name the column of the labels too
        note = f"R object '{visible(name)}'" if name else "R object"
        return _plain_table(self._objects[name], source, note)

    def _shape_of(self, item: Item) -> tuple[int, ...]:
        if "data.frame" in _classes(item):
            n_rows = len(_row_names(item))
            return (n_rows,) if self.source.overrides.for_labels else (n_rows, len(item.value))
        if "dist" in _classes(item):
            return (math.isqrt(2 * len(item.value)) + 1,) * 2
        return () if _is_cells(item) else _shape(item)

    def cells(self) -> tuple[Cells, str | None]:
        source = self.source
        part = source.part
        usable = {name: item for name, item in self._objects.items() if _is_cells(item)}
        named = [name for name in usable if name and f"{part}/".startswith(f"{name}/")]
        if named and part:
            (name,) = named
            part = part[len(name) + 1 :] or None
        elif len(usable) == 1:
            (name,) = usable
        else:
            example = visible(f"{source.file}::{next(iter(usable))}")
            raise source.error(f"it holds {some(usable, 9)}. Name one, as in {example}")
        read = _single_cell_experiment if "int_colData" in usable[name].slots else _seurat
        return read(usable[name], source), part


@contextmanager
def open_r(source: Source) -> Iterator[Store]:
    with files_kept_open() as files:
        yield _RObjects(files.once((source.identity, "r"), lambda _: read_objects(source)), source)

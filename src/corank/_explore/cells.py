"""Cells: which of their components are reduced, and how the recommended map is stored."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from corank._components.recipe import Prepared, prepared_genes
from corank._components.result import Components
from corank._components.run import WIDE, NothingToHoldOut, components_of
from corank._core.arrays import Array
from corank._core.errors import InputError
from corank._core.progress import Report
from corank._core.text import count, visible
from corank._read.formats.annotated import Cells, OtherCells, short_name
from corank._read.given import Given, described
from corank._read.origins.genes import gene_choices
from corank._read.origins.parts import PRINCIPAL
from corank._read.table import About, Note, Table, first_columns, noted, typed

SCANPY = "scanpy"
SEURAT = "seurat"

# What choosing the width takes on a slow machine, and the share of a time budget that it may have.
_SECONDS = 4.0
_SECONDS_PER_CELL = 3e-4
_SHARE = 0.3


class Place(NamedTuple):
    """Where the data is in the user's own object."""

    toolkit: str
    key: str  # of obsm
    width: int  # its first columns
    steps: tuple[str, ...] = ()  # Scanpy's functions that must first make it from the genes


class Width(NamedTuple):
    given: Given  # with the data that is reduced
    components: Components | None = None
    remark: str = ""
    place: Place | None = None


def components_key(key: str) -> str:
    """Where corank stores the components that it made for the map under this key."""
    return f"{key}_source"


def with_chosen_width(
    given: Given, cells: Cells, time: float | None, seed: int, threads: int, progress: bool | Report
) -> Width:
    """Cut the principal components to those that are signal, unless the user chose the data.

    `given` has been opened, and its data is a part of `cells`.
    """
    table = given.data
    path = _path_of(table, cells)
    unchanged = Width(given, place=_place(cells, path, table, given.data_dims))
    is_open = given.data_dims is None and cells.source.overrides.columns is None and not given.scale
    if not (is_open and any(note.about == About.CHOICE for note in typed(table.notes))):
        return unchanged
    has_only_genes = path == "X" and table.shape[1] >= WIDE
    has_only_genes &= not any(part in cells.parts for part in PRINCIPAL)
    if not (path in PRINCIPAL or has_only_genes):
        return unchanged

    def as_it_is(why: str) -> Width:
        return unchanged._replace(remark=f"The number of components was not chosen: {why}.")

    if not gene_choices(cells, None):
        return as_it_is("the file has no genes")
    if time is not None and _SECONDS + _SECONDS_PER_CELL * len(table) > _SHARE * time:
        return as_it_is("the time is too short")
    try:
        genes = prepared_genes(cells, None, None)
        if not (genes.is_source or has_only_genes):
            return as_it_is(f"the file's genes do not give {visible(short_name(path))}")
        found = components_of(genes.table, [genes.sentence], seed, threads, progress, of_cells=True)
    except NothingToHoldOut:
        return as_it_is("there are too few genes or cells to hold any out")
    except InputError as error:  # the maps need no genes
        return as_it_is(str(error).removesuffix("."))
    if not found.best:
        return unchanged._replace(components=found, remark=found.verdict)
    if has_only_genes:
        return _of_genes(given, cells, genes, found, seed)
    return _of_components(given, cells, path, found)


def _of_components(given: Given, cells: Cells, path: str, found: Components) -> Width:
    stored = cells.stored_table(path)
    width = min(_with_room(found), stored.shape[1])
    what = described(short_name(path), range(width), given.data.noted_metric)
    remark = f"All maps are judged against {what}: {_why(found, width)}."
    if width != given.data.shape[1] and given.embeddings:
        remark += " A lead over a map from another number overstates the gain."
    table = first_columns(stored, width)
    return Width(_with_data(given, table, what), found, remark, _place(cells, path, table, width))


def _of_genes(given: Given, cells: Cells, genes: Prepared, found: Components, seed: int) -> Width:
    width = _with_room(found)
    scores = genes.table.components(
        np.arange(genes.table.width), width, np.random.default_rng(seed)
    )
    what = f"{count(width, 'principal component')} of the {genes.recipe.describe(found.n_features)}"
    table = replace(given.data, values=scores * genes.table.unit, column_names=None)
    place = None
    if not isinstance(cells, OtherCells):
        steps = ("normalize_total", "log1p") if genes.recipe.is_logged else ()
        place = Place(SCANPY, "X_pca", width, (*steps, "pca"))
    remark = f"All maps are judged against {what}: {_why(found, width)}."
    return Width(_with_data(given, noted(table, f"reduced to {what}"), what), found, remark, place)


def _with_room(found: Components) -> int:
    """No method can make a map of up to three dimensions from fewer columns."""
    return max(found.best, 3)


def _why(found: Components, width: int) -> str:
    if width < found.best:
        return f"the file has no more, though {found.best} would predict held-out genes better"
    return "more predict held-out genes hardly any better"


def _with_data(given: Given, table: Table, what: str) -> Given:
    old = given.data
    left_out = [note for note in typed(old.notes) if note.about == About.LEFT_OUT]
    notes = [*dict.fromkeys([*table.notes, *left_out, Note("chosen as the data", About.CHOICE)])]
    origin = f"The data is {what}, a number that was chosen by held-out genes."
    table = replace(table, notes=notes, noted_metric=old.noted_metric, origin=origin)
    return replace(given, data=table, origins={})


def _path_of(table: Table, cells: Cells) -> str:
    """Which part a table is of. In a MuData, its name starts with the modality."""
    name = table.source.partition("::")[2]
    names = {short_name(path): path for path in cells.parts}
    return names.get(name) or names.get(name.partition("/")[2], "")


def _place(cells: Cells, path: str, table: Table, width: int | None) -> Place | None:
    is_seurat = cells.assay is not None
    if not path.startswith("obsm/") or (isinstance(cells, OtherCells) and not is_seurat):
        return None
    if not np.array_equal(np.asarray(cells.load(path))[:, : table.shape[1]], table.values):
        return None  # other columns than the first were used
    return Place(SEURAT if is_seurat else SCANPY, short_name(path), int(width or table.shape[1]))


def scanpy_umap(
    X: Array,
    n_components: int = 2,
    metric: str = "euclidean",
    seed: int = 0,
    n_neighbors: int = 15,
    min_dist: float = 0.1,
    spread: float = 1.0,
) -> Any:
    """UMAP through Scanpy, whose lines then make the very map that was judged."""
    from importlib import import_module

    import anndata

    scanpy = import_module("scanpy")
    cells = anndata.AnnData(obsm={"data": X}, shape=(len(X), 0))
    scanpy.pp.neighbors(cells, n_neighbors, use_rep="data", metric=metric, random_state=seed)
    scanpy.tl.umap(
        cells, min_dist=min_dist, spread=spread, n_components=n_components, random_state=seed
    )
    return cells.obsm["X_umap"]

"""choose_components: the width whose neighbours best predict columns that were held out."""

from typing import Any

import numpy as np

from corank._assess.assess import assess
from corank._components.centred import Centred
from corank._components.held_out import FOLDS, Prediction, folds, prediction_of
from corank._components.recipe import Prepared, are_counts, prepared_genes
from corank._components.result import Components
from corank._core import checks
from corank._core.errors import InputError, is_called_from_python, without_repeats
from corank._core.progress import Report, reporting
from corank._core.spaces.spaces import Points, has_rows
from corank._core.text import count
from corank._read.opening import cells_of
from corank._read.origins.genes import gene_choices
from corank._read.prepare import one_space
from corank._show.curve import Curve

FEWEST_COLUMNS = 20
FEWEST_POINTS = 30
WIDE = 100  # columns, from which a table is usually reduced by PCA first
_WIDTHS = np.array([*range(1, 11), 12, 15, 20, 25, 30, 40, 50])
_WIDER = np.array([60, 75, 100])  # tried only where the widest of the others is about the best
_AGREEING_ROWS = 3000  # beyond which the agreement is of a sample


class NothingToHoldOut(InputError):
    """The data is sound, but not of the kind that this method needs."""


def _refusal(cause: str) -> NothingToHoldOut:
    instead = "corank.intrinsic_dimension" if is_called_from_python() else "corank dimension"
    return NothingToHoldOut(f"{cause} For an estimate of the dimension, use {instead}.")


def choose_components(
    data: Any,
    *,
    representation: str | None = None,
    scale: bool | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | Report = True,
) -> Components:
    """Choose how many principal components to keep, and say which detail is noise.

    A fifth of the columns is held out at a time. The best width is the one whose nearest
    neighbours, found from the other columns, predict those best. Sparse data stays sparse.

    Parameters
    ----------
    data
        A table of at least 20 columns, or its file. Of an AnnData or a file of cells, the genes
        are taken, chosen and scaled as for its own PCA. Its raw counts are normalised and logged.
    representation
        The part of an AnnData that holds the genes, such as "X" or a layer's name.
    scale
        Whether to give the columns equal variance. By default only where the file's PCA did.
    seed, n_jobs, progress
        As for `assess`.

    Returns
    -------
    Components

    Examples
    --------
    >>> import corank
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 3)) @ rng.normal(size=(3, 200)) + 3 * rng.normal(size=(300, 200))
    >>> corank.choose_components(X).best
    3
    """
    seed = checks.seed(seed)
    threads = checks.thread_count(n_jobs)
    scale = None if scale is None else checks.flag("scale", scale)
    genes = genes_of(data, representation, scale)
    if genes is not None:
        return components_of(genes.table, [genes.sentence], seed, threads, progress, of_cells=True)
    with without_repeats():
        space = one_space(data)
    if not has_rows(space):
        raise _refusal("The data is distances, which have no columns to hold out.")
    notes = []
    values = space.values.reshape(space.n, -1)
    if are_counts(values):
        notes.append(
            "The values are used as they are. If they are raw counts, normalise them first."
        )
    table = Centred(values, scale=bool(scale))
    return components_of(table, notes, seed, threads, progress, of_cells=False)


def genes_of(data: Any, part: str | None = None, scale: bool | None = None) -> Prepared | None:
    """Prepare the genes of a file of cells or an AnnData. Other data gives None."""
    with cells_of(data, part) as file:
        if file is None:
            return None
        if not gene_choices(file.cells, file.part):
            raise _refusal(
                f"{file.cells.source.name}: it holds no genes, only {file.cells.listing()}."
            )
        return prepared_genes(file.cells, file.part, scale)


def components_of(
    table: Centred,
    notes: list[str],
    seed: int,
    threads: int,
    progress: bool | Report,
    *,
    of_cells: bool,
) -> Components:
    _check_size(table)
    room = min(table.n, table.n_varying) // 2  # what each half of the columns can give
    widths = _WIDTHS[room >= _WIDTHS]
    found = _predicted(table, widths, seed, threads, progress)
    if found.best >= _WIDTHS[-2] and room >= _WIDER[0]:
        found = _predicted(table, np.r_[widths, _WIDER[room >= _WIDER]], seed, threads, progress)
    return Components(
        best=found.best,
        range=found.range,
        widths=found.widths,
        predicted=found.shares,
        standard_errors=found.errors,
        agreement=_agreement(table, found.best or min(10, room), seed, threads),
        n_points=table.n,
        n_features=table.width,
        notes=notes,
        _are_cells=of_cells,
    )


def _check_size(table: Centred) -> None:
    if table.n_varying < FEWEST_COLUMNS:
        raise _refusal(
            f"The data has too few columns to hold any out: {table.n_varying:,} of them vary, and "
            f"at least {FEWEST_COLUMNS} must."
        )
    if table.n < FEWEST_POINTS:
        raise _refusal(
            f"The data has {count(table.n, 'point')}, and neighbours need {FEWEST_POINTS} or more."
        )
    if table.is_uncorrelated():
        raise _refusal(
            "The columns are exactly uncorrelated, as principal components are, so they cannot "
            "be held out. Give the table that they were made from."
        )


def _predicted(
    table: Centred, widths: Any, seed: int, threads: int, progress: bool | Report
) -> Prediction:
    done = []
    with reporting(progress, task="Predicted", steps="fifths of the columns") as report:
        for fold in folds(table, widths, np.random.default_rng(seed), threads):
            done.append(fold)
            report(len(done), FOLDS)
    return prediction_of(done, widths)


def _agreement(table: Centred, width: int, seed: int, threads: int) -> Curve:
    rng = np.random.default_rng(seed)
    halves = np.array_split(rng.permutation(table.width), 2)
    first, second = (Points(table.components(half, width, rng)) for half in halves)
    with without_repeats():
        return assess(
            first,
            second,
            k=1,
            sample=None if table.n <= _AGREEING_ROWS else _AGREEING_ROWS // 3,
            ties="random",
            structure=False,
            seed=seed,
            n_jobs=threads,
            progress=False,
        ).r_nx

"""Which genes a file's own PCA took, and how it scaled them.

Files seldom say, so the usual ways are tried: principal components are eigenvectors of the table
that they came from, and of no other.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from corank._components.centred import LIMIT, Centred
from corank._core.arrays import Array, Matrix, is_sparse, spaced_rows
from corank._core.text import count, visible
from corank._read.formats.annotated import Cells, short_name
from corank._read.origins.genes import GeneChoice, gene_choices, values_of
from corank._read.origins.parts import PRINCIPAL

_TESTED = 10  # components
_EXACT = 1e-4  # one less the cosine, as rounding and an iterative solver leave it
_CLOSE = 0.02
_RELATED = 0.1  # as after a regression on the depth, or in a subset of the cells
TOTAL = 10_000  # counts, to which each cell is normalised


class Recipe(NamedTuple):
    genes: GeneChoice
    is_logged: bool  # after normalising, since the part holds counts
    is_scaled: bool

    def describe(self, n_genes: int) -> str:
        steps = ["normalised and logged"] * self.is_logged + ["scaled"] * self.is_scaled
        which = count(n_genes, "variable gene" if self.genes.columns is not None else "gene")
        return f"{which} of {visible(self.genes.path)}, {', then '.join(steps) or 'as they are'}"


class Prepared(NamedTuple):
    table: Centred
    recipe: Recipe
    sentence: str  # what the table is, and how that is known
    is_source: bool  # whether the file's own components are of this table, or nearly


def prepared_genes(cells: Cells, part: str | None, scale: bool | None) -> Prepared:
    """`part` and `scale` are what the user chose, if anything."""
    path = next((path for path in PRINCIPAL if path in cells.parts), None)
    own = None if path is None else np.asarray(cells.load(path), np.float32)[:, :_TESTED]
    tried = _tables(cells, part, scale)
    if path is None or own is None or not np.isfinite(own).all():
        recipe, table = next(tried)
        return Prepared(table, recipe, f"The data is the {recipe.describe(table.width)}.", False)
    best = None
    for recipe, table in tried:
        misfit = _misfit(table, own - own.mean(axis=0))
        if best is None or misfit < best[0]:
            best = misfit, recipe, table
        if misfit < _EXACT:
            break
    assert best is not None
    misfit, recipe, table = best
    what = f"the {recipe.describe(table.width)}"
    key = visible(short_name(path))
    if misfit < _CLOSE:
        sentence = f"The data is {what}: they {'give' if misfit < _EXACT else 'nearly give'} {key}."
    else:
        sentence = f"The data is assumed to be {what}, though they do not give {key}."
    return Prepared(table, recipe, sentence, misfit < _RELATED)


def _tables(cells: Cells, part: str | None, scale: bool | None) -> Iterator[tuple[Recipe, Centred]]:
    """Yield each usual way to prepare the genes, the likeliest first."""
    ways = [(False, np.inf), (True, LIMIT), (True, np.inf)]
    ways = [way for way in ways if scale in (None, way[0])]
    for genes in gene_choices(cells, part):
        stored, totals = values_of(cells, genes)
        for is_logged in (True, False) if are_counts(stored) else (False,):
            values = _logged(stored, totals) if is_logged else stored
            for is_scaled, limit in ways:
                table = Centred(values, scale=is_scaled, limit=limit)
                yield Recipe(genes, is_logged, is_scaled), table


def are_counts(values: Any) -> bool:
    some = values[spaced_rows(values)]
    numbers = np.asarray(some.data if is_sparse(some) else some, np.float64)
    return bool(
        numbers.size and numbers.min() >= 0 and numbers.max() > 1 and not np.any(numbers % 1)
    )


def _logged(counts: Any, totals: Array) -> Matrix:
    from scipy.sparse import csr_array

    factors = (TOTAL / np.maximum(totals, 1)).astype(np.float32)
    counts = csr_array(counts)
    numbers = np.repeat(factors, np.diff(counts.indptr))
    numbers *= counts.data
    return csr_array((np.log1p(numbers, out=numbers), counts.indices, counts.indptr), counts.shape)


def _misfit(table: Centred, components: Array) -> float:
    """One less the mean cosine between each component and its image under the table's products."""
    components = components / (np.linalg.norm(components, axis=0) + 1e-30)
    images = table.times(table.transposed_times(components)).astype(np.float64)
    cosines = np.sum(images * components, axis=0) / (np.linalg.norm(images, axis=0) + 1e-30)
    return float(1 - cosines.mean())

"""The tables of genes that a file's principal components may have been made from."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array, Matrix, is_sparse, row_blocks
from corank._core.text import visible
from corank._read.formats.annotated import SCALED, Cells

_BLOCK = 1 << 24  # values that are read at once, with the zeros


class GeneChoice(NamedTuple):
    path: str
    columns: Array | None  # or all


def gene_choices(cells: Cells, part: str | None) -> list[GeneChoice]:
    """List the likeliest first. A `part` that holds components leaves the choice open."""
    paths = [path for path in cells.parts if not path.startswith(("obsm/", "obsp/"))]
    layer = f"layers/{cells.parameters('pca').get('layer')}"
    paths.sort(key=lambda path: (path != layer, path != "X"))
    if cells.scaled is not None:
        paths.insert(0, SCALED)
    if part is not None and (named := cells.find(part)) in paths:
        paths = [named]
    chosen_genes = cache(cells.chosen_genes)  # which reads the file
    choices = []
    for path in paths:
        names = cells.genes_in(path)
        if not names:
            if path != SCALED and 0 not in cells.shape_of(path):
                choices.append(GeneChoice(path, None))
            continue
        for chosen in chosen_genes() or [set(names)]:
            columns = np.flatnonzero([name in chosen for name in names])
            if len(columns) >= len(chosen):
                choices.append(GeneChoice(path, None if len(columns) == len(names) else columns))
    return choices


def values_of(cells: Cells, genes: GeneChoice) -> tuple[Matrix, Array]:
    """Read these genes, and each cell's total over all genes. The others are never held whole."""
    from scipy.sparse import csr_array, vstack

    part = cells.by_rows(genes.path)
    if len(part.shape) != 2 or part.shape[0] != len(cells.obs):
        raise cells.source.error(f"{visible(genes.path)} does not have a row for each cell.")
    columns = slice(None) if genes.columns is None else genes.columns
    is_in_memory = is_sparse(part) or isinstance(part, np.ndarray)
    totals = np.empty(part.shape[0])
    blocks = []
    for rows in row_blocks(part.shape[0], part.shape[1], _BLOCK):
        block: Any = part[rows]
        totals[rows] = np.ravel(block.sum(axis=1))
        if not (is_in_memory and genes.columns is None):
            blocks.append(block[:, columns])
    if not np.isfinite(totals).all():
        row = int(np.argmin(np.isfinite(totals)))
        raise cells.source.error(
            f"{visible(genes.path)} has a missing or infinite value for the cell "
            f"{visible(cells.obs.index[row])}."
        )
    if not blocks:
        return (csr_array(part) if is_sparse(part) else np.asarray(part)), totals
    return (csr_array(vstack(blocks, "csr")) if is_sparse(blocks[0]) else np.vstack(blocks)), totals

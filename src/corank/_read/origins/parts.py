"""Which parts of a file of cells are maps, and which a map could be made from."""

import re
from typing import NamedTuple

from corank._core.errors import option
from corank._core.spaces.spaces import MAP_DIMENSIONS
from corank._core.text import visible
from corank._read.formats.annotated import Cells, short_name
from corank._read.source import IN_MEMORY
from corank._read.tables.shapes import find_maps

PRINCIPAL = ("obsm/X_pca", "obsm/PCA", "obsm/pca", "obsm/X_PCA")  # R's converters write the others

_EMBEDDING_KEY = re.compile(
    r"(?i)X_.*|(?!_).*(umap|t-?sne|pca|phate|pacmap|mde|latent|scvi|harmony|(?<!m)emb"
    r"|diffmap|graph_f[ar]).*"
)
# Named after an embedding, or like one, but something else: arrows, places in tissue, bookkeeping.
_OTHER_KEY = re.compile(
    r"(?i)velocity|spatial|covs|proba|membership|density|loadings|indices|distances"
    r"|counts|expression|variance"
)


class Reading(NamedTuple):
    """One way to take a file's data: a part, some of its columns, and a metric."""

    path: str
    columns: tuple[int, ...] | None = None  # or all
    metric: str | None = None  # or Euclidean, where nothing says

    @property
    def width(self) -> int | None:
        return None if self.columns is None else len(self.columns)

    @property
    def key(self) -> tuple[object, ...]:
        """What two readings share if they give the same distances."""
        return self.path, self.columns, self.metric or "euclidean"

    @property
    def is_of_genes(self) -> bool:
        return not self.path.startswith("obsm/")


def reduced_parts(cells: Cells) -> list[str]:
    """List the entries of obsm that a map could be made from, the principal components first."""
    found = []
    for path in cells.parts:
        key = short_name(path)
        if not path.startswith("obsm/") or _OTHER_KEY.search(key) or is_map_key(key):
            continue
        shape, dtype = cells.form_of(path)
        if len(shape) == 2 and shape[1] > MAP_DIMENSIONS and dtype.kind == "f":
            found.append(path)
    return sorted(found, key=lambda path: (path not in PRINCIPAL, path))


def is_embedding_key(key: str) -> bool:
    return bool(_EMBEDDING_KEY.fullmatch(key)) and not _OTHER_KEY.search(key)


def is_map_key(key: str) -> bool:
    return bool(find_maps([f"{key}_1", f"{key}_2"]))


def naming(cells: Cells, path: str) -> str:
    """Show how the caller names a part as the data."""
    part = visible(short_name(path))
    if cells.source.file == IN_MEMORY:
        return option("representation", part)
    return f"{visible(cells.source.file)}::{part}"

"""A map's own columns, which exports keep beside the measurements that it was made from."""

import re
from collections.abc import Sequence
from dataclasses import replace

from corank._base.errors import InputError
from corank._base.text import some, visible
from corank.io.tables.table import Table, take_columns

_METHOD = re.compile(
    r"(?i)umap|(?:t|vi|bh|opt|fit|h)[-_. ]?sne(?!w)|pacmap|localmap|trimap|densmap|isomap|largevis"
    r"|embedsom|diffmap|draw_graph|force_?atlas|(?<![a-z])(?:phate|lle|mde|ivis)(?![a-z])"
)
_AXIS = re.compile(r"[0-9]+|(?<![a-z])[xyz](?![a-z])|[xyz]$(?<=map.)|[xyz]$(?<=sne.)")


def is_map_axis(name: object) -> bool:
    """Named like an axis of a nonlinear map: tSNE_1, UMAP2, X_umap-0, phate.x."""
    found = _METHOD.search(name := str(name))
    return found is not None and _AXIS.search(name[found.end() :].lower()) is not None


def map_axes(names: Sequence[object]) -> list[int]:
    """Where such columns stand, unless there are no others."""
    axes = [c for c, name in enumerate(names) if is_map_axis(name)]
    return axes if len(axes) < len(names) else []


def without_maps(data: Table) -> Table:
    """With a map's own columns in the data, even noise would score well."""
    names = data.column_names or []
    if data._columns_chosen or data.distances or not (axes := map_axes(names)):
        return data
    note = (
        f"left out as a map's own columns: {some((names[c] for c in axes), 6)} "
        "(to keep them, name all the coordinates with --columns)"
    )
    return take_columns(data, [c for c in range(len(names)) if c not in axes], note)


def only_the_map(embedding: Table) -> Table:
    """A table of a map's axes and other numbers, such as a cell's counts, is that map."""
    names = embedding.column_names or []
    if embedding._columns_chosen or embedding.distances:
        return embedding
    maps: dict[str, list[int]] = {}
    for c in (c for c, name in enumerate(names) if is_map_axis(name)):
        maps.setdefault(_AXIS.sub("", names[c].lower()), []).append(c)
    if len(maps) > 1:
        choices = [",".join(names[c] for c in axes) for axes in maps.values()]
        raise InputError(
            f"{embedding.source} holds more than one map. Choose among {some(choices, 9)}, "
            f"as in {embedding.source}::{visible(choices[0])}"
        )
    axes = next(iter(maps.values()), [])
    if len(axes) in (0, 1, len(names)):
        return embedding
    others = some((name for c, name in enumerate(names) if c not in axes), 6)
    note = f"left out beside the map's axes: {others} (--embedding-columns chooses otherwise)"
    return replace(take_columns(embedding, axes, note), _columns_chosen=True)

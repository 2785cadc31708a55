"""A map's own columns, which exports keep beside the measurements that it was made from."""

import re
from collections.abc import Sequence
from dataclasses import replace

from corank._base.errors import InputError
from corank._base.text import some, visible
from corank.io.tables.table import Table, take_columns

_SURE = r"umap|(?:t|vi|bh|opt|fit|h)[-_. ]?sne(?!w)|pacmap|localmap|trimap|densmap|isomap|largevis"
_METHOD = re.compile(
    rf"({_SURE})|embedsom|diff(?:usion)?_?map|draw_graph|graph_f[ar]|force_?atlas|nmds"
    r"|(?<![a-z])(?:phate|lle|mde|ivis)(?![a-w])"
)
_AXIS = re.compile(r"[0-9]+|(?<![a-z])[abcxyz](?![a-z])")


def find_maps(names: Sequence[object]) -> list[list[int]]:
    """The columns of each nonlinear map, by their names: tSNE_1, UMAP2, x_umap, phate.x."""
    maps: dict[str, list[int]] = {}
    is_sure = {}
    for c, name in enumerate(str(name).lower() for name in names):
        if (method := _METHOD.search(name)) is None:
            continue
        rest = f"{name[: method.start()]} {name[method.end() :]}"
        if _AXIS.search(rest) or not rest.strip():  # pandas reads two UMAP as UMAP and UMAP.1
            family = method[0] + re.sub(r"[\W_]", "", _AXIS.sub("", rest))
            maps.setdefault(family, []).append(c)
            is_sure[family] = bool(method[1] and rest.strip())
    # One column may be a gene, such as Mde2.
    return [axes for family, axes in maps.items() if len(axes) > 1 or is_sure[family]]


def map_axes(names: Sequence[object]) -> list[int]:
    """Where such columns stand, unless there are no others."""
    axes = sorted(c for own in find_maps(names) for c in own)
    return axes if len(axes) < len(names) else []


def without_maps(data: Table) -> Table:
    """With a map's own columns in the data, even noise would score well."""
    names = data.column_names or []
    if data.columns_chosen or data.distances or not (axes := map_axes(names)):
        return data
    note = (
        f"left out as a map's own columns: {some((names[c] for c in axes), 6)} "
        "(to keep them, name all the coordinates with --columns)"
    )
    return take_columns(data, [c for c in range(len(names)) if c not in axes], note)


def only_the_map(embedding: Table) -> Table:
    """A table of a map's axes and other numbers, such as a cell's counts, is that map."""
    names = embedding.column_names or []
    if embedding.columns_chosen or embedding.distances:
        return embedding
    maps = [axes for axes in find_maps(names) if len(axes) > 1]
    if len(maps) > 1:
        choices = [",".join(names[c] for c in axes) for axes in maps]
        raise InputError(
            f"{embedding.source} holds more than one map. Choose among {some(choices, 9)}, "
            f"as in {embedding.source}::{visible(choices[0])}"
        )
    axes = maps[0] if maps else []
    if len(axes) in (0, len(names)):
        return embedding
    others = some((name for c, name in enumerate(names) if c not in axes), 6)
    note = f"left out beside the map's axes: {others} (--embedding-columns chooses otherwise)"
    return replace(take_columns(embedding, axes, note), columns_chosen=True)

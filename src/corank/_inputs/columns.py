"""Which columns of a table or a DataFrame are coordinates, once its part in a run is known."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from corank._base.arrays import Array, is_pandas, is_sparse
from corank._base.errors import InputError, warn
from corank._base.text import quoted, some
from corank.io.source import Overrides, Source
from corank.io.tables.column import Column, is_id_name
from corank.io.tables.lists import Stack, add_vectors, choose_list, holds_lists
from corank.io.tables.map_columns import find_maps, map_axes, only_the_map, without_maps
from corank.io.tables.roles import Role, assign_roles
from corank.io.tables.table import Table, noted, take_columns

_ENDS = 25  # columns at each end of a frame, where bookkeeping stands
_WIDEST_SUBSET = 64  # columns of an embedding that are each sought in the data


def only_coordinates(given: Any, *, is_data: bool, name: str = "the data") -> Any:
    """What is left out here was in plain sight of the caller, so a warning says it."""
    if isinstance(given, Table):
        kept = without_maps(given) if is_data else only_the_map(given)
        if kept is not given:
            warn(f"{given.source}: {kept.notes[-1]}.")
        return kept
    if not (hasattr(given, "columns") and hasattr(given, "dtypes")):
        return given
    if (vectors := _vectors_in(given, name)) is not None:
        return vectors
    names = list(given.columns)
    maps = [axes for axes in find_maps(names) if len(axes) > 1]
    if is_data:
        others = map_axes(names)
    else:
        others = [c for c in range(len(names)) if c not in maps[0]] if len(maps) == 1 else []
    if others:
        what = "A map's own columns" if is_data else "The columns beside the map's axes"
        warn(
            f"{what} are left out of {name}: {some((names[c] for c in others), 6)}. "
            "To keep them, pass .to_numpy()."
        )
        rest = [c for c in range(len(names)) if c not in others]
        given = given.iloc[:, rest] if is_pandas(given) else given[:, rest]
    _warn_of_bookkeeping(given, name)
    return given


def _warn_of_bookkeeping(frame: Any, name: str) -> None:
    """A frame is taken as it is, but says what a file of it would have lost."""
    titles = list(frame.columns)
    if not all(isinstance(title, str) for title in titles) or len(set(titles)) < len(titles):
        return
    ends = titles if len(titles) <= 2 * _ENDS else titles[:_ENDS] + titles[-_ENDS:]
    cells = {title: np.asarray(frame[title].head(1000)) for title in ends}
    columns = [Column(0, title, x) for title, x in cells.items() if x.dtype.kind in "iuf"]
    with suppress(InputError):  # where a file's reader would ask
        roles = assign_roles(columns, Source(name, Overrides()), has_vectors=False)
        odd = [
            c.name for c, role in roles.items() if role in (Role.NAMES, Role.LABELS, Role.COUNTER)
        ]
        if odd:
            warn(
                f"In {name}, {some(odd, 6)} may be IDs, labels or a counter, but count as "
                "coordinates. Drop them or, if they are meant, pass .to_numpy()."
            )


def _vectors_in(frame: Any, name: str) -> Any:
    """A column of lists as a frame of its own, or None if there is none."""
    may_be_lists = [
        column
        for column, dtype in zip(frame.columns, frame.dtypes, strict=True)
        if str(dtype).lower().startswith(("object", "str", "list", "array", "large_list", "fixed"))
    ]
    lists = {
        str(c): frame[c].to_list() for c in may_be_lists if holds_lists(frame[c].head(20).to_list())
    }
    source = Source(name, Overrides(allow_missing=True))
    try:
        chosen = choose_list(lists, len(frame.columns) - len(may_be_lists), source)
    except InputError:
        raise InputError(
            f"More than one column of {name} holds vectors: {some(lists, 9)}. Pass one of them."
        ) from None
    if chosen is None:
        return None
    stack = Stack(source)
    add_vectors(stack, lists[chosen], chosen, source, lambda row: f"row {row}")
    import pandas as pd

    # A column of IDs takes the place of a bare index, so that a mix-up of rows shows.
    index = frame.index if is_pandas(frame) else pd.RangeIndex(len(frame))
    ids = next((column for column in frame.columns if is_id_name(str(column))), None)
    if ids is not None and isinstance(index, pd.RangeIndex):
        index = pd.Index(frame[ids].to_list())
    if numbers := [c for c in frame.columns if c not in may_be_lists and c != ids]:
        warn(f"The vectors of {name} are in column {quoted(chosen)}. Left out: {some(numbers, 6)}.")
    return pd.DataFrame(stack.whole(), index, copy=False)


def with_note_on_subset(embedding: Table, data: Table) -> Table:
    """An embedding that is some of the data's columns has a head start, which may be meant."""
    if (
        data.distances
        or embedding.distances
        or is_sparse(data.values)
        or is_sparse(embedding.values)
    ):
        return embedding
    if len(data) != len(embedding) or not embedding.shape[1] < min(data.shape[1], _WIDEST_SUBSET):
        return embedding
    found = [_place_of(column, data.values) for column in embedding.values.T]
    if None in found:
        return embedding
    titles = (data.column_names[c] if data.column_names else c + 1 for c in found if c is not None)
    note = (
        f"the same as the data's columns {some(titles, 4)}, which stay in the data "
        "(--columns leaves them out)"
    )
    return embedding if note in embedding.notes else noted(embedding, note)


def _place_of(column: Array, values: Array) -> int | None:
    some_rows = slice(None, None, max(len(column) // 200, 1))
    same = np.isclose(values[some_rows], column[some_rows, None], rtol=1e-6, atol=0).all(axis=0)
    return int(same.argmax()) if same.any() else None


def with_columns_of(points: Any, queries: Any, name: str) -> Any:
    """Queries are few, so the guesses about their columns follow those about the points'."""
    ours, theirs = (
        list(side.column_names or () if isinstance(side, Table) else getattr(side, "columns", ()))
        for side in (points, queries)
    )
    if ours != theirs and len(ours) == len(theirs) and set(ours) == set(theirs):
        raise InputError(
            f"The queries of {name} have its columns in another order: {some(theirs)}, "
            f"against {some(ours)}. Put them in the same order."
        )
    if ours == theirs or not (isinstance(points, Table) and isinstance(queries, Table)):
        return queries
    extra = [title for title in theirs if title not in ours]
    lacking = [title for title in ours if title not in theirs]
    if not (points.annotations.keys() >= set(extra) and queries.annotations.keys() >= set(lacking)):
        return queries
    note = f"the columns of {points.source}"
    if not lacking:
        return take_columns(queries, [theirs.index(title) for title in ours], note)
    columns = [
        queries.values[:, theirs.index(title)] if title in theirs else queries.annotations[title]
        for title in ours
    ]
    try:
        values = np.array(columns, np.float64).T
    except ValueError:  # words, where the points have numbers
        return queries
    return replace(noted(queries, note), values=values, column_names=ours)

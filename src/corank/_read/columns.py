"""Which columns of a table are coordinates, once its part in a run is known."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from corank._core.arrays import Array, is_sparse, spaced_rows
from corank._core.errors import InputError
from corank._core.measures.witness import Witness, is_linear, is_map_of
from corank._core.text import some
from corank._read.label_files import without_column
from corank._read.source import Overrides
from corank._read.table import DECIDES, About, Note, Table, noted, take_columns
from corank._read.tables.shapes import only_the_map

WIDEST_WITNESS = 64  # columns of an embedding that is asked about the data. More take too long.
_MOST_BESIDE = 20  # numeric annotations beside an embedding's axes
_ROUNDING = 0.05  # of a column's spread, by which a copy with few digits may differ
_COMPONENT = re.compile(r"(?i)(pca?|comp(onent)?|dim|factor)[-_. ]?[0-9]+")
_AXIS = re.compile(r"(?i)[0-9]+|(?<![a-z])[xyz](?![a-z])")


def only_axes(embedding: Table, data: Table) -> Table:
    """Leave out the columns of an embedding that are not its axes.

    An embedding's axes are all alike: one numbered family, or at least all fractions.
    """
    table = only_the_map(embedding)
    names = table.column_names or []
    if table.columns_chosen or table.distances:
        return table
    axes = _numbered_family(names)
    # Among many named features, a few may count by chance, as COX1 and COX2 do.
    are_features = (
        set(names) <= set(data.column_names or ()) or len(names) - len(axes) > _MOST_BESIDE
    )
    if not axes or are_features:
        whole = {doubt.title for doubt in table.doubts}
        families = {family_of(name) for name in names if name not in whole}
        axes = [c for c, name in enumerate(names) if family_of(name) in families]
    if not 2 <= len(axes) < len(names):
        return table
    others = some((name for c, name in enumerate(names) if c not in axes), 6)
    advice = f"{Overrides(of_embedding=True).flag('columns')} chooses otherwise"
    note = Note(f"left out beside the axes: {others}", advice=advice)
    return take_columns(table, axes, note)


def _numbered_family(names: list[str]) -> list[int]:
    """The columns that count from 0, 1 or x, such as PC1 to PC50, if only one family does."""
    families: dict[str, list[int]] = {}
    for c, name in enumerate(names):
        families.setdefault(family_of(name), []).append(c)

    def counts(columns: list[int]) -> bool:
        marks = [_AXIS.findall(names[c].lower()) for c in columns]
        varying = [own for own in zip(*marks, strict=True) if len(set(own)) > 1]
        if len(varying) != 1:
            return False
        numbers = sorted(int(x) if x.isdecimal() else "xyz".index(x) for x in varying[0])
        return numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))

    found = [columns for columns in families.values() if counts(columns)]
    return found[0] if len(found) == 1 else []


def apart_from_data(embedding: Table, data: Table) -> tuple[Table, Table]:
    """Return the embedding, and the data without the embedding's columns if those are a map.

    With a map's own columns in the data, even noise would score well. PC1 and PC2 are part of the
    data that has PC3, and so are features that each have a word for a name, such as lat and long.
    Columns that are named like each other alone are a map.
    """
    places = _places_in(data, embedding)
    if places is None:
        return embedding, data
    names = data.column_names or [str(c + 1) for c in range(data.shape[1])]
    rest = [c for c in range(len(names)) if c not in places]
    titles = some((names[c] for c in places), 4)
    families = {family_of(names[c]) for c in places}
    stems = {names[c][:-1] for c in places if len(names[c]) > 2}
    are_measured = len(families) == len(stems) == len(places)
    if not embedding.column_names:  # a map is added to a table at its end
        are_measured = len(families) > 1 and max(places) < len(names) - 1
    is_of_a_family = families <= {family_of(names[c]) for c in rest}
    if are_measured and not (data.columns_chosen or is_of_a_family) and _may_be_map(data, places):
        raise _map_or_features(embedding, data, places)
    if data.columns_chosen or are_measured or is_of_a_family:
        note = Note(
            f"the same as the data's columns {titles}, which stay in the data",
            advice=f"{Overrides().flag('columns')} leaves them out",
        )
        embedding = embedding if note in embedding.notes else noted(embedding, note)
        return replace(embedding, is_own_columns=True), data
    if len(families) > 1 or len(places) < 2:
        raise _map_or_features(embedding, data, places)
    advice = f"{Overrides().flag('columns')} chooses otherwise"
    note = Note(f"left out as the embedding's own columns: {titles}", About.LEFT_OUT, advice=advice)
    return embedding, take_columns(data, rest, note)


def share_of_variance(values: Array, columns: list[int] | slice) -> float:
    """How much of the summed variance these columns make up."""
    variances = (values / (abs(values).max() or 1)).var(axis=0)  # so that no square overflows
    return float(variances[columns].sum() / (variances.sum() or 1))


def _may_be_map(data: Table, places: list[int]) -> bool:
    """Whether these columns decide the distances, or are drawn from the others as a map is."""
    values = np.nan_to_num(np.asarray(data.values, np.float64))
    if share_of_variance(values, places) > DECIDES:
        return True
    witness = Witness(values[:, places])
    return witness.can_tell and is_map_of(witness.on_points(np.delete(values, places, axis=1)))


def _map_or_features(embedding: Table, data: Table, places: list[int]) -> InputError:
    names = data.column_names or [str(c + 1) for c in range(data.shape[1])]
    rest = [c for c in range(len(names)) if c not in places]
    return InputError(
        f"{embedding.source} is the columns {some((names[c] for c in places), 4)} of "
        f"{data.source}. If they are a map, they must leave the data: give "
        f"{_choosing(data, rest)}. If they are some of its features, give "
        f"{_choosing(data, range(len(names)))}."
    )


def _choosing(table: Table, columns: Iterable[int]) -> str:
    """Spell the option that takes these of a table's columns, and no others."""
    names: Sequence[str | None] = table.column_names or [None] * table.shape[1]
    numbers = table.positions or range(1, table.shape[1] + 1)
    return columns_option([(numbers[c], names[c]) for c in columns])


def columns_option(columns: list[tuple[int, Any]]) -> str:
    """Spell the option for columns that are given by their positions and titles."""
    spans: list[list[str]] = []
    previous = -1
    for position, title in columns:
        is_plain = bool(title) and re.fullmatch(r"[^\W\d][\w.-]*", title) is not None
        if position != previous + 1:
            spans.append([])
        spans[-1].append(title if is_plain else str(position))
        previous = position
    text = ",".join(":".join(dict.fromkeys([span[0], span[-1]])) for span in spans)
    return Overrides().flag("columns", text)


def without_components(data: Table) -> Table:
    """Leave out principal components that were saved beside the measurements that give them."""
    names = data.column_names or []
    components = [c for c, name in enumerate(names) if _COMPONENT.fullmatch(name)]
    rest = [c for c in range(len(names)) if c not in components]
    if data.columns_chosen or not (components and rest and _is_dense(data)):
        return data
    rows = data.values[spaced_rows(data.values)]
    if not is_linear(rows[:, components], rows[:, rest]):
        return data
    titles = some((names[c] for c in components), 6)
    advice = f"{Overrides().flag('columns')} chooses otherwise"
    note = Note(
        f"left out as components of the other columns: {titles}", About.LEFT_OUT, advice=advice
    )
    return take_columns(data, rest, note)


def _places_in(data: Table, embedding: Table) -> list[int] | None:
    """Where the embedding's columns stand among the data's, if all of them do."""
    if not (_is_dense(data) and _is_dense(embedding) and len(data) == len(embedding)):
        return None
    if not embedding.shape[1] < min(data.shape[1], WIDEST_WITNESS):
        return None
    places = []
    for column in embedding.values.T:
        if (place := _place_of(column, data.values, _ROUNDING)) is None:
            return None
        places.append(place)
    return places


def without_labels(table: Table, labels: Any) -> Table:
    """Leave out the named column that equals the labels, such as a dose, if there is one."""
    names = table.column_names
    if not (names and _is_dense(table)) or np.shape(labels) != (len(table),):
        return table
    try:
        numbers = np.asarray(labels, np.float64)
    except (TypeError, ValueError):
        return table
    doubts = [doubt for doubt in table.doubts if not np.array_equal(doubt.numbers, numbers)]
    table = replace(table, doubts=doubts)
    place = _place_of(numbers, table.values)
    return table if place is None else without_column(table, names[place])


def _is_dense(table: Table) -> bool:
    return not (table.distances or is_sparse(table.values)) and table.values.ndim == 2


def _place_of(column: Array, values: Array, rounding: float = 0) -> int | None:
    some_rows = slice(None, None, max(len(column) // 200, 1))
    spread = np.std(known) if len(known := column[np.isfinite(column)]) else 0
    margin = rounding * spread
    is_close = np.isclose(values[some_rows], column[some_rows, None], 1e-6, margin, equal_nan=True)
    for place in np.flatnonzero(is_close.all(axis=0)):
        if np.allclose(values[:, place], column, 1e-6, margin, equal_nan=True):
            return int(place)
    return None


def family_of(name: str) -> str:
    """The name with 0 for each number or axis letter.

    PC1 and PC2 are of one family, and so are map_x and map_y.
    """
    return _AXIS.sub("0", name)


def with_columns_of(points: Table, queries: Table) -> Table:
    """Give the queries the same coordinates as the points, where the guesses about them differ.

    Queries are few, so the guesses about their columns follow those about the points'.
    """
    ours = points.column_names or []
    theirs = queries.column_names or []
    if ours != theirs and len(ours) == len(theirs) and set(ours) == set(theirs):
        raise InputError(
            f"The queries of {points.source} have its columns in another order: {some(theirs)}, "
            f"against {some(ours)}. Put them in the same order."
        )
    if ours == theirs or not (ours and theirs):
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

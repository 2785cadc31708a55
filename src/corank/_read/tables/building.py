"""Columns -> a table, with a note on each that is left out."""

from collections.abc import Container
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array, check_large_integers, object_array, row_blocks
from corank._core.errors import option
from corank._core.privacy import NameUse, is_personal
from corank._core.spaces.validation import MIN_POINTS
from corank._core.text import quoted, some
from corank._read.source import Source
from corank._read.table import About, Note, Table, note_on_columns
from corank._read.tables.cells import Column, counts_rows, is_id_name, is_index_name, is_missing
from corank._read.tables.lists import (
    Stack,
    add_vectors,
    choose_list,
    holds_lists,
    is_regular,
    is_vector_name,
)
from corank._read.tables.roles import Role, assign_roles

_DIGEST_LENGTHS = (20, 32)  # bytes of SHA-1 and SHA-256


class Vectors(NamedTuple):
    """The column of lists that holds the points."""

    name: str
    values: Array
    others: list[str]  # the columns of lists that were passed over
    is_first: bool  # among the table's columns


def build_table(
    columns: list[Column], lines: Array, unit: str, source: Source, vectors: Vectors | None = None
) -> Table:
    """Give each column its role, and make a table of the coordinates.

    `lines` is each row's place in the file, counted in `unit`s.
    """
    if len(lines) == 0:
        raise source.error("it holds no rows of numbers.")
    if source.overrides.for_labels:
        labels = {c.name or "": object_array(c.text) for c in columns if not c.is_list}
        return Table(np.zeros((len(lines), 0)), annotations=labels)
    passed_over = [] if vectors is None else vectors.others
    if any(column.is_list for column in columns):
        columns, vectors, passed_over = _unfold_lists(columns, lines, unit, source)

    columns = _with_both_triangles(columns)
    roles, doubts = assign_roles(columns, source, has_vectors=vectors is not None)
    coordinates = [column for column in columns if roles[column] is Role.COORDINATE]
    keys = [column for column in columns if roles[column] is Role.NAMES]
    first = None if vectors is not None and vectors.is_first else columns[0]
    uses = {column: _use_as_names(column, source, is_first=column is first) for column in keys}
    keys.sort(key=lambda column: _preference_as_names(column, uses[column]))
    names = keys[0] if keys and not counts_rows(keys[0].text) else None
    counting = [column for column in keys if counts_rows(column.text)]

    if vectors is None:
        values = _stacked(coordinates, source)
        titles = None if columns[0].name is None else [c.name or "" for c in coordinates]
    else:
        values = vectors.values
        titles = [f"{vectors.name}[{c}]" for c in range(values.shape[1])]
    allow_missing = source.overrides.allow_missing and not any(map(_has_words, coordinates))
    if place := _first_unusable(values, allow_missing=allow_missing):
        row, position = place
        whose = f" (row {quoted(names.text[row])})" if names else ""
        column = coordinates[position] if vectors is None else f"column {quoted(vectors.name)}"
        cell = coordinates[position].text[row] if vectors is None else str(values[row, position])
        raise _bad_cell(cell, f"{unit} {lines[row]}{whose}, {column}", source)

    left_out = {
        role: [column for column in columns if roles[column] is role]
        for role in (Role.LABELS, Role.CONSTANT)
    }
    left_out[Role.LABELS] += [c for c in keys if c is not names and c not in counting]
    left_out[Role.LABELS].sort(key=lambda column: column.position)
    annotations = {c.title: object_array(c.text) for group in left_out.values() for c in group}
    left_out[Role.EMPTY] = [c for c in columns if roles[c] is Role.EMPTY and c.name]

    notes: list[str] = [] if vectors is None else [f"vectors from column {quoted(vectors.name)}"]
    if names:
        notes.append(_note_on_names(names, uses[names], source))
    notes += [f"left out {column}, which counts the rows" for column in counting]
    notes += [
        note_on_columns(role.value, [column.title for column in group])
        for role, group in left_out.items()
        if group
    ]
    if passed_over:
        notes.append(Note(f"left out as other lists: {some(passed_over, 6)}", About.LEFT_OUT))
    is_chosen = source.overrides.columns is not None
    if not is_chosen and left_out[Role.CONSTANT]:
        notes.append(Note(f"{source.overrides.flag('columns')} chooses otherwise", About.LEFT_OUT))
    return Table(
        values=values,
        row_names=names.text if names else None,
        column_names=titles,
        annotations=annotations,
        notes=notes,
        doubts=doubts,
        positions=[column.position for column in coordinates] if doubts else None,
        other_keys=[column.text for column in keys if column is not names],
        numbers_are_names=bool(counting)
        and (source.overrides.id_column is not None or not is_index_name(counting[0].name)),
        columns_chosen=is_chosen,
        name_use=uses[names] if names else NameUse.EVERYWHERE,
    )


def _with_both_triangles(columns: list[Column]) -> list[Column]:
    """Mirror a square table of which one triangle was left empty, as people save distances."""
    n = len(columns[0].cells) if columns else 0
    if (
        len(columns) - n not in (0, 1)
        or n < MIN_POINTS
        or any(column.is_list for column in columns)
    ):
        return columns
    square = np.array([column.numbers for column in columns[-n:]], np.float64)
    is_known = np.isfinite(square)
    above = np.triu(np.ones((n, n), bool), 1)
    shares = sorted([is_known[above].mean(), is_known.T[above].mean()])
    if shares != [0, 1]:
        return columns
    square = np.nan_to_num(np.where(is_known, square, square.T))
    mirrored = (
        replace(column, cells=cells) for column, cells in zip(columns[-n:], square, strict=True)
    )
    return [*columns[:-n], *mirrored]


def _use_as_names(column: Column, source: Source, *, is_first: bool) -> NameUse:
    if source.overrides.id_column is not None or column.cells.dtype != object:
        return NameUse.EVERYWHERE
    if is_personal(column.text):
        return NameUse.MATCHING
    is_titled = column.name is not None and is_id_name(column.name)
    return NameUse.EVERYWHERE if is_first or is_titled else NameUse.OWN_TABLES


def _note_on_names(column: Column, use: NameUse, source: Source) -> Note:
    advice = f"{source.overrides.flag('id_column')} names it"
    if use is NameUse.MATCHING:
        return Note(f"{column} is free text, and stays out of all results", advice=advice)
    if use is NameUse.OWN_TABLES:
        return Note(f"row names from {column}, but not in reports and saved runs", advice=advice)
    is_index = column.position == 1 and not column.name
    return Note(f"row names from {column}", About.OBVIOUS if is_index else About.READING)


def _preference_as_names(column: Column, use: NameUse) -> tuple[int, ...]:
    """A key to sort columns by. The one with the smallest names the rows."""
    is_number = column.numeric_share == 1
    return counts_rows(column.text), -use, is_number, not column.is_distinct


def _unfold_lists(
    columns: list[Column], lines: Array, unit: str, source: Source
) -> tuple[list[Column], Vectors | None, list[str]]:
    """The other columns, the vectors, and the names of the lists that are left out."""

    def stacked(column: Column) -> Array:
        stack = Stack(source)
        add_vectors(stack, column.cells, column.title, source, lambda row: f"{unit} {lines[row]}")
        return stack.whole()

    lists = {column.title: column for column in columns if column.is_list}
    n_plain = sum(
        not c.is_list and c.numeric_share == 1 and (c.name is None or not is_id_name(c.name))
        for c in columns
    )
    if name := choose_list(
        {title: column.cells for title, column in lists.items()}, n_plain, source
    ):
        others = [title for title in lists if title != name]
        vectors = Vectors(name, stacked(lists[name]), others, is_first=columns[0].is_list)
        return [column for column in columns if not column.is_list], vectors, others

    # The user picks columns, among which a list counts as name[0], name[1] and so on.
    chosen = source.overrides.columns
    items = chosen.split(",") if isinstance(chosen, str) else list(chosen or ())
    by_number = any(str(item).replace(":", "").strip().isdecimal() for item in items)
    spread: list[Column] = []
    for column in columns:
        is_wanted = any(str(item).strip().partition("[")[0] == column.title for item in items)
        if not column.is_list:
            spread.append(column)
        elif is_wanted or (by_number and is_regular(column.cells)):
            parts = [Column(0, f"{column.title}[{c}]", x) for c, x in enumerate(stacked(column).T)]
            whole = f"{parts[0].name}:{parts[-1].name}"
            items = [whole if str(item).strip() == column.title else item for item in items]
            source.overrides = replace(source.overrides, columns=_stripped(items))
            spread += parts
            del lists[column.title]
    return [replace(column, position=c) for c, column in enumerate(spread, 1)], None, list(lists)


def _stripped(items: list[str | int]) -> list[str | int]:
    return [item.strip() if isinstance(item, str) else item for item in items]


def _stacked(coordinates: list[Column], source: Source) -> Array:
    if not coordinates:
        raise source.error(
            f"no column holds coordinates. Name them with {source.overrides.flag('columns')}."
        )
    dtype = np.result_type(*{column.numbers.dtype for column in coordinates})
    for column in coordinates if dtype.kind == "f" else ():
        if column.numbers.dtype.kind != "f" or (column.cells.dtype == object and column.is_whole):
            check_large_integers(column.numbers, f"{source.name}, {column},")
    return np.array([column.numbers for column in coordinates], dtype).T


def _has_words(column: Column) -> bool:
    """Whether a column of numbers has a word in it, which is damage and no missing value."""
    return column.cells.dtype == object and not all(
        map(is_missing, column.cells[np.isnan(column.numbers)])
    )


def _first_unusable(values: Array, *, allow_missing: bool) -> tuple[int, int] | None:
    for rows in row_blocks(len(values), values.shape[1], 1 << 22):
        unusable = np.isinf(values[rows]) if allow_missing else ~np.isfinite(values[rows])
        if unusable.any():
            row, column = np.argwhere(unusable)[0]
            return int(row) + rows.start, int(column)
    return None


def _bad_cell(cell: str, place: str, source: Source) -> Exception:
    cause = f"{quoted(cell)} is not a finite number" if cell else "the cell is empty"
    drop = f" {option('drop_missing', True)} of assess leaves out the rows with missing values."
    return source.error(
        f"{cause}. Mend it, or choose the coordinates with {source.overrides.flag('columns')}."
        + (drop if is_missing(cell) and "inf" not in cell.lower() else ""),
        place,
    )


def labels_of(series: Any) -> Array:
    """A Series as text, with an empty string for what is missing."""
    if series.dtype.name == "category":  # a missing one has the code -1
        names = labels_of(series.cat.categories.to_series())
        return object_array([*names, ""])[series.cat.codes.to_numpy()]
    cells = series.astype(object).where(series.notna(), "").tolist()
    return object_array(
        [c.decode(errors="replace") if isinstance(c, bytes) else str(c) for c in cells]
    )


def frame_table(
    frame: Any,
    source: Source,
    note: str,
    categories: Container[str] = (),
    vectors: Vectors | None = None,
) -> Table:
    """Make a table from a DataFrame.

    `categories` are no coordinates, even if they are written with digits.
    """
    # Beside numbers, True and False are doubtful. By themselves they are the coordinates.
    numeric = "iuf" if any(dtype.kind in "iuf" for dtype in _own_dtypes(frame)) else "biuf"
    columns = []
    for position, (title, series) in enumerate(frame.items(), 1):
        name = str(title)
        is_list = False
        if series.dtype.kind in numeric:
            is_native = isinstance(series.dtype, np.dtype)
            cells = series.to_numpy() if is_native else series.to_numpy(float, na_value=np.nan)
            cells = cells.view(np.uint8) if cells.dtype == bool else cells
        elif is_list := vectors is None and holds_lists(series.iloc[:20].tolist()):
            cells = series.to_numpy(object)
        else:
            cells = labels_of(series)
            if vectors is None and source.overrides.columns is None:
                _refuse_packed_vectors(name, series, source)
        columns.append(
            Column(position, name, cells, is_category=name in categories, is_list=is_list)
        )
    rows = len(frame) if vectors is None else len(vectors.values)
    table = build_table(columns, np.arange(1, rows + 1), "row", source, vectors)
    return replace(table, notes=[note, *table.notes])


def _own_dtypes(frame: Any) -> list[Any]:
    """The dtypes of the columns beside the index, which has no title."""
    return [dtype for title, dtype in frame.dtypes.items() if title != ""]


def _refuse_packed_vectors(name: str, series: Any, source: Source) -> None:
    """Refuse a column that may hold vectors as raw bytes.

    Those are of one length, longer than a UUID's, and are named like vectors or unlike IDs and
    digests.
    """
    cells = series.iloc[:20].tolist()
    lengths = {len(cell) if isinstance(cell, bytes) else 0 for cell in cells}
    if len(lengths) > 1 or min(lengths, default=0) <= 16 or all(map(bytes.isascii, cells)):
        return
    if is_vector_name(name) or (not is_id_name(name) and min(lengths) not in _DIGEST_LENGTHS):
        raise source.error(
            f"column {quoted(name)} may hold vectors as raw bytes, whose type the file does not "
            "state. Save them as lists of numbers. If other columns are the coordinates, name "
            f"those with {source.overrides.flag('columns')}."
        )


def with_index(frame: Any, source: Source) -> Any:
    """Make the frame's index its first column, unless it only counts the rows.

    The column has no title, so it is taken for row names, as pandas' index is in a CSV file.
    """
    is_plain = frame.index.dtype.kind == "i" and np.array_equal(frame.index, np.arange(len(frame)))
    if is_plain and not source.overrides.for_labels:
        return frame
    index = frame.index.set_names(range(frame.index.nlevels)).to_frame(index=False)
    names = index.iloc[:, 0] if index.shape[1] == 1 else index.astype(str).agg("/".join, axis=1)
    frame = frame.copy(deep=False)
    frame.index = names.index
    frame.insert(0, "", names, allow_duplicates=True)
    return frame

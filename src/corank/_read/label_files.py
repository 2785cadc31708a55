"""Class labels: a column of the inputs, or a file with one label in each row."""

import csv
import os
import re
from dataclasses import replace
from typing import Any, NamedTuple

from corank._core.arrays import Array, is_sparse, object_array
from corank._core.errors import InputError, option
from corank._core.text import count, quoted, some
from corank._read.alignment import row_keys
from corank._read.formats.arrays import UNNAMED_LABELS
from corank._read.formats.text import declared_layout
from corank._read.formats.workbooks import read_sheet, sheet_names
from corank._read.reading import FORMATS, format_of, read_source
from corank._read.row_names import respelled
from corank._read.source import STANDARD_INPUT, Overrides, Source, blaming, decode, split_part
from corank._read.table import Table, take_columns
from corank._read.tables.cells import (
    counts_rows,
    is_id_name,
    is_integer,
    is_label_name,
    is_number,
    pick_columns,
    without_guards,
)

TextRows = list[list[str]]


class LabelColumn(NamedTuple):
    values: Array  # one for each row of the tables
    source: str
    notes: list[str]


def without_column(table: Table, name: str) -> Table:
    """Leave out the coordinate of this name, which holds the labels.

    Labels that are numbers may have been read as a coordinate.
    """
    table = replace(table, doubts=[doubt for doubt in table.doubts if doubt.title != name])
    if table.distances or is_sparse(table.values) or name not in (table.column_names or ()):
        return table
    if name in table.annotations or table.shape[1] == 1:
        return table
    kept = [c for c, own in enumerate(table.column_names or ()) if own != name]
    return take_columns(
        table, kept, f"column {quoted(name)} holds the labels, and is no coordinate"
    )


def find_labels(
    spec: str, tables: list[Table], *, by_position: bool, encoding: str | None, plural: str
) -> LabelColumn:
    """Find the labels that `spec` names: a column of the tables, or a file.

    The tables must be aligned.
    """
    for table in tables:
        if spec in (columns := table.covariates | table.annotations):
            return LabelColumn(
                columns[spec], table.source, [f"{plural} from column {quoted(spec)}"]
            )
    file = split_part(spec)[0]
    if file != STANDARD_INPUT and not os.path.exists(os.path.expanduser(file)):
        known = dict.fromkeys(name for table in tables for name in table.annotations)
        raise InputError(
            f"{quoted(spec)}, given for the {plural}, is neither a file nor a column of the inputs."
            + (f" They have {some(known, 20)}." if known else "")
        )
    source = Source(spec, Overrides(encoding=encoding, for_labels=True, distances=False))
    with blaming(source):
        cells, has_header = _read_cells(source)
    keys = [] if by_position else [key_column for table in tables for key_column in row_keys(table)]
    return _match(cells, has_header, len(tables[0]), keys, source, plural, by_position=by_position)


def _read_cells(source: Source) -> tuple[TextRows, bool | None]:
    """The rows, and whether the first is a header, if the format tells."""
    kind = format_of(source)
    if kind == "text" and declared_layout(text := decode(source)) is None:
        return _split("".join(text)), None
    if kind == "workbook":
        sheet, _, name = (source.part or "").rpartition("::")
        if not sheet and name in sheet_names(source):
            sheet = name
            name = ""
        source.part = name or None
        return read_sheet(Source(f"{source.file}::{sheet}", source.overrides))[1], None
    column = source.part
    if FORMATS[kind].has_columns:
        source.part = None
    columns = read_source(source).annotations
    if UNNAMED_LABELS in columns:
        source.part = None
        return [[label] for label in columns[UNNAMED_LABELS]], False
    if FORMATS[kind].has_columns:
        source.part = column
    return [list(columns), *map(list, zip(*columns.values(), strict=True))], True


def _split(text: str) -> TextRows:
    """Split the text of a file of labels into rows of cells.

    Labels hold commas and spaces too, so those separate only where they stand in every row.
    """
    lines = text.removesuffix("\n").split("\n")
    # The Embedding Projector's files hold quotation marks as they are.
    quoting: Any = (
        csv.QUOTE_NONE if any(line.count('"') % 2 for line in lines) else csv.QUOTE_MINIMAL
    )
    for mark in "\t;,| ":
        rows = list(
            csv.reader(lines, delimiter=mark, quoting=quoting, skipinitialspace=mark != "\t")
        )
        filled = [row for row in rows if any(row)]
        first, *widths = list(map(len, filled)) or [0]
        width = max(widths, default=0)
        even = 2 * widths.count(width) > len(widths) if mark == "\t" else len(set(widths)) == 1
        # "T cell" is one label, and "AAAC-1 T" a name with its label.
        named = mark != " " or len({row[0] for row in filled}) == len(filled)
        if even and named and width > 1 and first in (width, width - 1):
            filled[0][:0] = [""] * (width - first)
            return rows
    return [row or [""] for row in csv.reader(lines, delimiter="\0", quoting=quoting)]


def _match(
    cells: TextRows,
    has_header: bool | None,
    n: int,
    keys: list[list[str]],
    source: Source,
    plural: str,
    *,
    by_position: bool,
) -> LabelColumn:
    """Choose the column of labels, and match it to the `n` rows by name or by position.

    `keys` are the columns that tell the tables' rows apart.
    """
    cells = [[cell.strip() for cell in row] for row in cells]
    width = max(map(len, cells), default=0)
    if width > 1:
        cells = [row + [""] * (width - len(row)) for row in cells if any(row)]
    while len(cells) > n and not any(cells[-1]) and (len(cells) > n + 1 or not _is_header(cells)):
        cells.pop()  # empty lines at the end, where they cannot be missing labels
    if not cells:
        raise source.error("it holds no labels.")
    spelling = _respell_names(cells, keys) if width > 1 else []
    key, names = _key_column(cells, keys)
    if has_header is None and key is not None:
        has_header = without_guards([cells[0][key]])[0] not in names
    elif has_header is None:
        has_header = _is_header(cells) or (
            len(cells) == n + 1 and (_is_alone(cells) or cells[0] == ["0"])
        )
    header: Any = cells.pop(0) if has_header else [None] * width
    columns = list(map(list, zip(*cells, strict=True))) or [[] for _ in header]
    chosen = _label_column(header, columns, key, source)
    notes = [f"{plural} from column {quoted(header[chosen]) if header[chosen] else chosen + 1}"]
    if key is not None:
        values = _by_name(names, without_guards(columns[key]), columns[chosen], source)
        return LabelColumn(values, source.name, [*notes, "matched by name", *spelling])

    if len(cells) != n:
        below = f" below the header {quoted(header[chosen])}" if has_header else ""
        raise source.error(f"it has {count(len(cells), 'label')}{below}, for {count(n, 'row')}.")
    for c, own in enumerate(() if by_position else columns):
        if c != chosen and (problem := _why_not_by_position(own, keys)):
            raise source.error(
                f"{problem} If the rows are in the same order, use {option('match', 'position')}."
            )
    return LabelColumn(object_array(columns[chosen]), source.name, [*notes, "matched by position"])


def _respell_names(cells: TextRows, keys: list[list[str]]) -> list[str]:
    """Write a column of names as the tables spell them. Returns a note, if one was."""
    columns = [without_guards(list(column)) for column in zip(*cells, strict=True)]
    pairs = [
        (c, names)
        for c, column in enumerate(columns)
        if 2 * len(set(column)) > len(column)
        and not (counts_rows(column) or counts_rows(column[1:]))
        for names in keys
        if not counts_rows(names)
    ]
    if any(set(columns[c]) >= set(names) for c, names in pairs):
        return []
    for c, names in pairs:
        if found := respelled(columns[c], names):
            for row, name in zip(cells, found[0], strict=True):
                row[c] = name
            return [found[1]]
    return []


def _by_name(names: list[str], own_names: list[str], labels: list[str], source: Source) -> Array:
    label_of: dict[str, str] = {}
    for name, label in zip(own_names, labels, strict=True):
        if label_of.setdefault(name, label) != label:
            raise source.error(f"it gives the row {quoted(name)} two labels.")
    if missing := [name for name in names if name not in label_of]:
        raise source.error(
            f"it lacks {count(len(missing), 'row')}: {some(missing)}. For a point without a label, "
            "leave the label's cell empty."
        )
    return object_array([label_of[name] for name in names])


def _why_not_by_position(cells: list[str], keys: list[list[str]]) -> str | None:
    """Say why this column speaks against matching by position, or return None.

    It does if it names the rows, but not as the tables do.
    """
    if len(set(cells)) < len(cells) or counts_rows(cells):
        return None
    if all(map(is_integer, cells)):
        shuffled = counts_rows(sorted(cells, key=int))
        return (
            "its rows are numbered out of order, and the data has no such numbers."
            if shuffled
            else None
        )
    names = next((key_column for key_column in keys if not counts_rows(key_column)), None)
    if names is None or all(map(is_number, cells)):
        return None
    return f"it shares no row name with the data: it has {some(cells)}, and the data {some(names)}."


def _key_column(cells: TextRows, keys: list[list[str]]) -> tuple[int | None, list[str]]:
    """The column that holds one of the keys, and that key. Mere row numbers come last."""
    found = []
    columns = [without_guards(list(column)) for column in zip(*cells, strict=True)]
    for c, column in enumerate(columns if len(columns) > 1 else ()):
        distinct = set(column)
        counts = counts_rows(column) or counts_rows(column[1:])
        for names in keys:
            shared = len(distinct.intersection(names))
            # Numbers from 0 and from 1 share nearly all, and match none.
            enough = (
                len(set(names))
                if counts or counts_rows(names)
                else min(len(names), len(cells)) // 2 + 1
            )
            if shared >= enough and not (counts and counts_rows(names)):
                found.append((not counts, not counts_rows(names), shared, -c, names))
    return (-max(found)[3], max(found)[4]) if found else (None, [])


def _is_alone(cells: TextRows) -> bool:
    """Whether the first row's cells occur nowhere below them."""
    return not any(column[0] in column[1:] for column in zip(*cells, strict=True) if column[0])


def _is_header(cells: TextRows) -> bool:
    first = cells[0]
    if len(first) > 1 and not first[0] and all(row[0] for row in cells[1:]):  # above an index
        return True
    below = {_shape(cell) for row in cells[1:] for cell in row}
    words = (cell for cell in first if cell and _shape(cell) not in below)
    return _is_alone(cells) and any(
        is_label_name(cell) or is_id_name(cell) or cell in ("x", "V1") for cell in words
    )


def _shape(cell: str) -> str:
    """The cell with 0 for each number in it.

    So "cluster 7" is of a kind with "cluster 2", and no header above it.
    """
    return re.sub("[0-9]+", "0", cell)


def _label_column(
    header: list[Any], columns: list[list[str]], key: int | None, source: Source
) -> int:
    if source.part is not None:
        return pick_columns([source.part], header, source)[0]
    free = [c for c, cells in enumerate(columns) if c != key and any(cells)]
    # Row numbers and names tell all rows apart, and labels do not.
    free = [c for c in free if len(set(columns[c])) < len(columns[c])] or free[-1:] or [0]
    named = [c for c in free if header[c] and is_label_name(header[c])]
    if len(free) > 1 and len(named) != 1:
        options = [header[c] or str(c + 1) for c in free]
        raise source.error(
            f"more than one column may hold the labels: {some(options, 20)}. "
            f"Choose one, as in {source.name}::{options[0]}"
        )
    return (free if len(free) == 1 else named)[0]

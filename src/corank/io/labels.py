"""Class labels: a column of the inputs, or a file with one label in each row."""

import csv
import os
from typing import Any, NamedTuple

import numpy as np

from corank._arrays import Array, is_sparse, object_array
from corank._errors import InputError
from corank._text import count, quoted, some
from corank.io.csv_output import without_guards
from corank.io.delimited import decode
from corank.io.formats import blaming, format_of
from corank.io.frames import labels_of, read_frame
from corank.io.h5ad import open_cells
from corank.io.numpy_files import read_column
from corank.io.roles import counts_rows, is_id_name, is_label_name, pick_columns
from corank.io.source import STANDARD_INPUT, Overrides, Source, split_part
from corank.io.table import Table, noted
from corank.io.workbooks import read_sheet

Cells = list[list[str]]


class LabelColumn(NamedTuple):
    values: Array  # one for each row of the tables
    source: str
    notes: list[str]


def without_column(table: Table, name: str) -> Table:
    """Labels that are numbers may have been read as a coordinate."""
    if table.distances or is_sparse(table.values) or name not in (table.column_names or ()):
        return table
    if name in table.annotations or table.shape[1] == 1:
        return table
    names = list(table.column_names or ())
    c = names.index(name)
    return noted(
        table,
        f"column {quoted(name)} holds the labels, and is no coordinate",
        values=np.delete(table.values, c, axis=1),
        column_names=names[:c] + names[c + 1 :],
        annotations={**table.annotations, name: table.values[:, c]},
        _whole_columns=[one for one in table._whole_columns if one != f"column {quoted(name)}"],
    )


def find_labels(
    spec: str, tables: list[Table], *, by_position: bool, encoding: str | None
) -> LabelColumn:
    """The tables are aligned."""
    for table in tables:
        if spec in table.annotations:
            return LabelColumn(
                table.annotations[spec], table.source, [f"labels from column {quoted(spec)}"]
            )
    file = split_part(spec)[0]
    if file != STANDARD_INPUT and not os.path.exists(os.path.expanduser(file)):
        known = dict.fromkeys(name for table in tables for name in table.annotations)
        raise InputError(
            f"--labels {quoted(spec)} is neither a file nor a column of the inputs."
            + f" They have {some(known, 20)}." * bool(known)
        )
    source = Source(spec, Overrides(encoding=encoding))
    with blaming(source):
        cells, has_header = _read_cells(source)
    names = None if by_position else next((one.row_names for one in tables if one.row_names), None)
    return _match(cells, has_header, len(tables[0]), names, source)


def _read_cells(source: Source) -> tuple[Cells, bool | None]:
    """The rows, and whether the first is a header, if the format tells."""
    kind = format_of(source)
    if kind == "text":
        return _split(decode(source.text_bytes(), source)[0]), None
    if kind == "workbook":
        sheet, _, name = (source.part or "").rpartition("::")
        source.part = name or None
        return read_sheet(Source(f"{source.file}::{sheet}", source.overrides))[1], None
    if kind in ("npy", "npz"):
        column, source.part = read_column(source, kind), None
        return [[label] for label in labels_of(column)], False
    if kind == "h5ad":
        with open_cells(source) as opened:
            frame = opened.obs
    elif kind == "parquet":
        frame = read_frame(source)[0]
    else:
        raise source.error("labels are read from text, workbooks, Parquet, .npy, .npz and .h5ad.")
    columns = [map(str, frame.index), *(labels_of(series) for _, series in frame.items())]
    return [["", *map(str, frame.columns)], *map(list, zip(*columns, strict=True))], True


def _split(text: str) -> Cells:
    """A mark separates only if it is in every row, since labels hold commas and spaces too."""
    lines = text.removesuffix("\n").split("\n")
    for mark in "\t;,| ":
        if mark == " " and not text.startswith('"'):  # as R's write.table writes
            break
        rows = list(csv.reader(lines, delimiter=mark, skipinitialspace=mark != "\t"))
        first, *widths = [len(row) for row in rows if any(row)] or [0]
        if len(set(widths)) == 1 and widths[0] > 1 and first in (widths[0], widths[0] - 1):
            header = next(row for row in rows if any(row))
            header[:0] = [""] * (widths[0] - first)
            return rows
    return [row or [""] for row in csv.reader(lines, delimiter="\0")]


def _match(
    cells: Cells, has_header: bool | None, n: int, names: list[str] | None, source: Source
) -> LabelColumn:
    cells = [[cell.strip() for cell in row] for row in cells]
    width = max(map(len, cells), default=0)
    if width > 1:
        cells = [row + [""] * (width - len(row)) for row in cells if any(row)]
    while len(cells) > n and not any(cells[-1]) and (len(cells) > n + 1 or not _is_header(cells)):
        cells.pop()  # empty lines at the end, where they cannot be missing labels
    if not cells:
        raise source.error("it holds no labels.")
    key = _key_column(cells, names)
    if has_header is None:
        has_header = _is_header(cells, key, names) or (
            key is None and len(cells) == n + 1 and _is_alone(cells)
        )
    header: Any = cells.pop(0) if has_header else [None] * width
    columns = list(map(list, zip(*cells, strict=True))) or [[] for _ in header]
    chosen = _label_column(header, columns, key, source)
    notes = [f"labels from column {quoted(header[chosen]) if header[chosen] else chosen + 1}"]

    if key is None or names is None:
        if len(cells) != n:
            below = f" below the header {quoted(header[chosen])}" * has_header
            raise source.error(
                f"it has {count(len(cells), 'label')}{below}, for {count(n, 'row')}."
            )
        others = (
            c
            for c, name in enumerate(header)
            if c != chosen and name is not None and is_id_name(name)
        )
        if (
            names
            and (c := next((c for c in others if not counts_rows(columns[c])), None)) is not None
        ):
            raise source.error(
                f"it shares no row name with the data: it has {some(columns[c])}, and the data "
                f"{some(names)}. If the rows are in the same order, use --match position."
            )
        return LabelColumn(
            object_array(columns[chosen]), source.name, [*notes, "matched by position"]
        )
    label_of: dict[str, str] = {}
    for name, label in zip(without_guards(columns[key]), columns[chosen], strict=True):
        if label_of.setdefault(name, label) != label:
            raise source.error(f"it gives the row {quoted(name)} two labels.")
    if missing := [name for name in without_guards(names) if name not in label_of]:
        raise source.error(
            f"it lacks {count(len(missing), 'row')}: {some(missing)}. For a point without a label, "
            "leave the label's cell empty."
        )
    values = object_array([label_of[name] for name in without_guards(names)])
    return LabelColumn(values, source.name, [*notes, "matched by name"])


def _key_column(cells: Cells, names: list[str] | None) -> int | None:
    if names is None or len(cells[0]) < 2:
        return None
    known = set(without_guards(names))
    shared = [
        len(known.intersection(without_guards(list(column)))) for column in zip(*cells, strict=True)
    ]
    return int(np.argmax(shared)) if 2 * max(shared) > min(len(known), len(cells)) else None


def _is_alone(cells: Cells) -> bool:
    """Whether the first row's cells occur nowhere below them."""
    return not any(column[0] in column[1:] for column in zip(*cells, strict=True) if column[0])


def _is_header(cells: Cells, key: int | None = None, names: list[str] | None = None) -> bool:
    if key is not None and names is not None:
        return without_guards([cells[0][key]])[0] not in without_guards(names) and _is_alone(cells)
    words = (cell for cell in cells[0] if cell and not any(map(str.isdigit, cell)))
    return _is_alone(cells) and any(is_label_name(cell) or is_id_name(cell) for cell in words)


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

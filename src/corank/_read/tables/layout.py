"""Where a table starts among the first rows of a file, and whether it has a header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array, object_array
from corank._core.errors import silenced
from corank._core.text import some
from corank._read.source import Source, Text
from corank._read.table import Table
from corank._read.tables.building import build_table
from corank._read.tables.cells import (
    Column,
    counts_rows,
    is_id_name,
    is_integer,
    is_marked_missing,
    is_missing,
    is_number,
    is_text,
    to_number,
)


class Row(NamedTuple):
    line: int  # from 1
    cells: list[str]


class Shape(NamedTuple):
    """What the rows of numbers look like."""

    width: int
    numeric: list[int]  # the columns that hold numbers
    may_be_named: bool  # text or whole numbers come first, and the last cell is filled

    def is_short_header(self, cells: list[str]) -> bool:
        """Whether a row may be a header without the cell above the row names, as R writes it."""
        return self.may_be_named and len(cells) == _length(cells) == self.width - 1

    def at_numbers(self, cells: list[str]) -> list[str]:
        """A row's cells in the columns of numbers."""
        cells = ["", *cells] if self.is_short_header(cells) else cells
        return [cells[c] if c < len(cells) else "" for c in self.numeric]

    def is_comment(self, cells: list[str]) -> bool:
        """Whether a row is a comment. A name may start with # too, but then numbers follow it."""
        first = cells[0].strip()
        if not first.startswith("#") or (is_missing(first) and len(cells) == self.width):
            return False
        if not _length(cells) <= self.width <= len(cells) or (first == "#" and 0 in self.numeric):
            return True
        rest = [cells[c] for c in self.numeric if c]
        return 2 * sum(map(is_number, rest)) <= len(rest)


class TextLayout(NamedTuple):
    shape: Shape
    header: list[str] | None
    first_line: int
    skipped: int  # titles and comments


def _length(cells: list[str]) -> int:
    return max((c + 1 for c, cell in enumerate(cells) if cell.strip()), default=0)


def find_layout(rows: list[Row], source: Source, *, spaced: bool) -> TextLayout:
    """Find the table's shape, its header and its first line.

    `rows` are the first that are not empty. In a `spaced` file, a title has many cells too.
    """
    shape = _find_shape(rows, source)
    overrides = source.overrides
    comments = {row.line: row.cells for row in rows if shape.is_comment(row.cells)}
    rows = [row for row in rows if row.line not in comments]
    if not rows:
        raise source.error("it holds no rows of numbers.")

    titles = 0 if overrides.skip_rows is not None else _count_titles(rows, shape)
    first, *body = rows[titles:]
    has_header = overrides.header
    if has_header is None:
        has_header = _is_header(first, body, shape, source)
    units = has_header and overrides.skip_rows is None and _are_units(body, shape)
    body = body[1:] if units else body
    if has_header and not body:
        raise source.error("it holds a header, but no rows of numbers.")
    first_line = (body[0] if has_header else first).line
    above = [cells for line, cells in comments.items() if line < first_line]
    header = None
    if has_header:
        # Below the names there may be a row of units, and above them one of groups.
        stacked = [first] if spaced else _stacked_headers(rows[: titles + 1], shape)
        header = _full_header(max(stacked, key=lambda row: len(set(row.cells))), shape, source)
    if header is None and above and overrides.header is None:
        header = _commented_header(above[-1], shape.width)
        above = above[:-1] if header else above
    return TextLayout(shape, header, first_line, titles + len(above) + units)


def _find_shape(rows: list[Row], source: Source) -> Shape:
    found = [row.cells for row in rows if any(map(is_number, row.cells))]
    found = [cells for cells in found if not cells[0].startswith("#")] or found
    body = found[len(found) // 3 :]  # titles and the header come first
    width = Counter(map(len, reversed(body))).most_common(1)[0][0] if body else 0
    columns = list(zip(*(cells for cells in body if len(cells) == width), strict=True))
    numeric = [
        c
        for c, cells in enumerate(columns)
        if sum(map(is_number, cells)) > sum(map(is_text, cells))
    ]
    if not numeric:
        raise source.error(
            f"no column of numbers was found. The first row holds {some(rows[0].cells)}. "
            f"If that is split wrongly, give {source.overrides.flag('separator')}."
        )
    names_first = 0 not in numeric or all(map(is_integer, columns[0]))
    return Shape(width, numeric, names_first and any(columns[-1]))


def _count_titles(rows: list[Row], shape: Shape) -> int:
    """Count the rows above the header or, without one, above the numbers.

    The header is the last row that has words above the columns of numbers. A row with both words
    and numbers there is a title if such a header follows, and else the table's first row.
    """
    header = mixed = None
    for position, (_, row) in enumerate(rows):
        cells = shape.at_numbers(row)
        numbers = sum(map(is_number, cells))
        words = sum(map(is_text, cells))
        whole = _length(row) <= shape.width <= len(row)
        fits = (
            whole or shape.is_short_header(row) or _length(row) == len(row) == shape.numeric[-1] + 1
        )
        # An index has no name, and a few other names may be missing.
        unnamed = shape.may_be_named and 0 in shape.numeric and len(cells) > 1
        spans = fits and numbers + words + unnamed >= max(len(cells) - 2, min(len(cells), 2))
        numbers += 0 if words else sum(map(is_marked_missing, cells))
        if numbers and not words and (whole or spans or not is_text(row[0])):
            return next(found for found in (header, mixed, position) if found is not None)
        if spans and not numbers:
            header = position
        elif spans and mixed is None:
            mixed = position
    return header or mixed or 0


def _are_units(body: list[Row], shape: Shape) -> bool:
    """Whether the row below the header has a few words above the numbers, and no number."""
    cells = shape.at_numbers(body[0].cells) if body else []
    is_unnamed = bool(body) and 0 not in shape.numeric and not body[0].cells[0].strip()
    return (
        shape.width > 1
        and (is_unnamed or any(map(is_text, cells)))
        and not any(map(is_number, cells))
    )


def _stacked_headers(rows: list[Row], shape: Shape) -> list[Row]:
    above = [row for row in rows[-2:-1] if row.line == rows[-1].line - 1]
    full = [row for row in above if _length(row.cells) == shape.width]
    return [row for row in full if all(map(is_text, shape.at_numbers(row.cells)))] + rows[-1:]


def _is_header(first: Row, body: list[Row], shape: Shape, source: Source) -> bool:
    cells = shape.at_numbers(first.cells)
    numbers = list(filter(is_number, cells))
    has_words = any(map(is_text, cells))
    below = [shape.at_numbers(row.cells) for row in body if len(row.cells) == shape.width]
    if not numbers or not below:
        return has_words and not numbers

    # It holds numbers, which may still be names: pandas' 0, 1, 2, or years, or wavelengths.
    whole = all(map(is_integer, numbers))
    if shape.is_short_header(first.cells):
        return has_words or (whole and not is_text(first.cells[0]))
    no_corner = not first.cells[0].strip() and all(row.cells[0].strip() for row in body)
    named = 0 not in shape.numeric or counts_rows([row.cells[0].strip() for row in body])
    if no_corner and {row.cells[0] for row in body} <= set(first.cells):  # a square's names
        return True
    if no_corner and shape.may_be_named and (whole or has_words or named):
        return True
    rises = _rises_evenly(numbers) and not _rises_evenly(list(filter(is_number, below[0])))
    counts = [cell.strip() for cell in numbers] == list(map(str, range(len(numbers))))
    years = (
        whole
        and len(numbers) > 1
        and all(1800 < a < b < 2200 for a, b in pairwise(map(int, numbers)))
    )
    ends = filter(str.strip, (first.cells[0], first.cells[-1]))
    if any(map(is_id_name, ends)) and (whole or has_words or _is_sorted(numbers)):
        return True
    fractions_below = any(
        is_number(above) and is_number(cell) and not is_integer(cell)
        for row in below
        for above, cell in zip(cells, row, strict=True)
    )
    if whole and fractions_below and (has_words or counts or rises or years):
        return True
    only_fractions = len(below) > 2 and not any(is_integer(cell) for row in below for cell in row)
    stands_out = (whole and only_fractions and len(set(numbers)) == len(numbers)) or counts or years
    if (stands_out and len(numbers) > 1) or (rises and len(numbers) > 3) or (whole and has_words):
        flag = source.overrides.flag
        raise source.error(
            f"{some(first.cells)} may be a header or the first point. "
            f"Say which with {flag('header', True)} or {flag('header', False)}.",
            f"line {first.line}",
        )
    return False


def _steps(cells: list[str]) -> list[float]:
    values = [to_number(cell, "," if "," in cell else ".") for cell in cells]
    return [b - a for a, b in pairwise(values)]


def _rises_evenly(cells: list[str]) -> bool:
    steps = _steps(cells)
    return len(steps) > 1 and min(steps) > 0 and max(steps) < 1.05 * min(steps)


def _is_sorted(cells: list[str]) -> bool:
    steps = _steps(cells)
    return len(steps) > 1 and (min(steps) > 0 or max(steps) < 0)


def _full_header(row: Row, shape: Shape, source: Source) -> list[str]:
    cells = ["", *row.cells] if shape.is_short_header(row.cells) else row.cells
    if _length(cells) > shape.width or len(cells) <= shape.numeric[-1]:
        flag = source.overrides.flag
        raise source.error(
            f"the header has {_length(cells)} cells, but the rows have {shape.width}. "
            f"Check {flag('separator')} and {flag('skip_rows')}.",
            f"line {row.line}",
        )
    return [name.strip() for name in [*cells, *[""] * shape.width][: shape.width]]


def _commented_header(cells: list[str], width: int) -> list[str] | None:
    """The column names in a comment, or None if it does not name each column.

    numpy's savetxt and QIIME write their header as a comment.
    """
    cells = [cells[0].lstrip("# "), *map(str.strip, cells[1:])]
    cells = cells[1:] if len(cells) > width and not cells[0] else cells
    return cells if len(cells) == width > 1 and all(cells) else None


class Dialect(NamedTuple):
    separator: str  # a space stands for any run of spaces and tabs
    quoting: Any = csv.QUOTE_MINIMAL

    def split(self, lines: Any) -> Any:
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip(" \n") for line in lines)
        return csv.reader(
            lines, delimiter=self.separator, quoting=self.quoting, skipinitialspace=True
        )


TABS = Dialect("\t", csv.QUOTE_NONE)


class _LineReader(io.TextIOBase):
    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines

    def read(self, size: int | None = -1) -> str:
        return "".join(islice(self._lines, 256))


def read_rows(
    lines: Iterator[str],
    dialect: Dialect,
    width: int,
    numeric: Container[int],
    first_line: int,
    source: Source,
    decimal: str | None = ".",
) -> Any:
    """A frame with the lines' numbers for its index. Columns that are not `numeric` are text."""
    import pandas as pd

    # From 3.1 on, pandas parses exactly by itself and deprecates the option.
    is_old = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
    exactly = {"float_precision": "round_trip"} if is_old else {}
    all_text = decimal == "," == dialect.separator
    try:
        with silenced(pd.errors.DtypeWarning):
            frame = pd.read_csv(
                # The first row fixes the width, so that a longer one is an error.
                _LineReader(chain([dialect.separator.join("0" * width) + "\n"], lines)),
                sep=r"\s+" if dialect.separator == " " else dialect.separator,
                quoting=dialect.quoting,
                decimal="," if decimal == "," and not all_text else ".",
                header=None,
                dtype={c: object for c in range(width) if all_text or c not in numeric},
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                **exactly,
            )
    except pd.errors.ParserError as error:
        if found := re.search(r"in line (\d+), saw (\d+)", str(error)):
            raise source.error(
                f"it has {found[2]} cells, but the other rows have {width}.",
                f"line {int(found[1]) + first_line - 2}",
            ) from None
        raise source.error("a quotation mark is never closed. Is the file cut short?") from None
    frame.index += first_line - 1
    frame = frame.iloc[1:]
    maybe_empty = frame[frame[0].isna() & frame[width - 1].isna()]
    empty = maybe_empty.index[maybe_empty.isna().all(axis=1)]
    return frame.drop(empty) if len(empty) else frame


def cells_of(series: Any, decimal: str | None = ".") -> Array:
    if series.dtype.kind in "iuf":
        return np.asarray(series.to_numpy())
    # pandas parses a long file in pieces, so a column with one odd cell may hold numbers as well.
    cells = series.where(series.notna(), "").tolist()
    return object_array(
        [c if isinstance(c, str) else str(c).replace(".", decimal or ".") for c in cells]
    )


def read_declared(
    text: Text,
    dialect: Dialect,
    names: list[Any],
    lines: range,
    source: Source,
    *,
    categories: Container[int] = (),
    is_named: bool = False,
) -> Table:
    """Read a table whose format declares its columns and lines, so that nothing is guessed.

    If it `is_named`, the first column has the rows' names, and all others are coordinates.
    """
    width = len(names)
    words = {c for c, name in enumerate(names) if c in categories or (name and is_id_name(name))}
    if is_named:
        words = {0}
        columns = source.overrides.columns or list(range(2, width + 1))
        source.overrides = replace(source.overrides, id_column=1, columns=columns)
    rows = islice(text, lines.start - 1, lines.stop - 1)
    frame = read_rows(rows, dialect, width, set(range(width)) - words, lines.start, source)
    parsed = [
        Column(c + 1, names[c], cells_of(frame[c]), is_category=c in categories) for c in frame
    ]
    return build_table(parsed, frame.index.to_numpy(), "line", source)

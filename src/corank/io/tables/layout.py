"""Where a table starts among the first rows of a file, and whether it has a header."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from corank._base.text import some
from corank.io.source import Source
from corank.io.tables.cells import (
    is_integer,
    is_marked_missing,
    is_missing,
    is_number,
    is_text,
    to_number,
)
from corank.io.tables.column import counts_rows, is_id_name


class Row(NamedTuple):
    line: int  # from 1
    cells: list[str]


class Shape(NamedTuple):
    """What the rows of numbers look like."""

    width: int
    numeric: list[int]  # the columns that hold numbers
    may_be_named: bool  # text or whole numbers come first, and the last cell is filled

    def is_short_header(self, cells: list[str]) -> bool:
        """R leaves out the cell above the row names."""
        return self.may_be_named and len(cells) == _length(cells) == self.width - 1

    def at_numbers(self, cells: list[str]) -> list[str]:
        """A row's cells in the columns of numbers."""
        cells = ["", *cells] if self.is_short_header(cells) else cells
        return [cells[c] if c < len(cells) else "" for c in self.numeric]

    def is_comment(self, cells: list[str]) -> bool:
        """A name may start with # too, but then numbers follow it."""
        first = cells[0].strip()
        if not first.startswith("#") or (is_missing(first) and len(cells) == self.width):
            return False
        if not _length(cells) <= self.width <= len(cells) or (first == "#" and 0 in self.numeric):
            return True
        rest = [cells[c] for c in self.numeric if c]
        return 2 * sum(map(is_number, rest)) <= len(rest)


class Layout(NamedTuple):
    shape: Shape
    header: list[str] | None
    first_line: int
    skipped: int  # titles and comments


def _length(cells: list[str]) -> int:
    return max((c + 1 for c, cell in enumerate(cells) if cell.strip()), default=0)


def find_layout(rows: list[Row], source: Source, *, spaced: bool) -> Layout:
    """`rows` are the first that are not empty. In a `spaced` file, a title has many cells too."""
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
    return Layout(shape, header, first_line, titles + len(above) + units)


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
    """The rows above the header or, without one, above the numbers.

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
            f"Say which with {flag('header')} or {flag('no-header')}.",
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
            f"Check {flag('separator')} and {flag('skip-rows')}.",
            f"line {row.line}",
        )
    return [name.strip() for name in [*cells, *[""] * shape.width][: shape.width]]


def _commented_header(cells: list[str], width: int) -> list[str] | None:
    """numpy's savetxt and QIIME write their header as a comment."""
    cells = [cells[0].lstrip("# "), *map(str.strip, cells[1:])]
    cells = cells[1:] if len(cells) > width and not cells[0] else cells
    return cells if len(cells) == width > 1 and all(cells) else None

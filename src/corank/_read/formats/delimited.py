"""Text with separators: CSV, TSV, whitespace and GloVe. Sheets come here as CSV too."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from corank._core.errors import option
from corank._core.text import count, quoted
from corank._read.source import Source, Text
from corank._read.table import Table
from corank._read.tables.building import build_table
from corank._read.tables.cells import (
    Column,
    decimal_mark,
    is_id_name,
    is_integer,
    is_number,
    is_padded,
    settle_decimal,
)
from corank._read.tables.layout import Dialect, Row, TextLayout, cells_of, find_layout, read_rows
from corank._read.tables.lists import BARE, PRINTED, holds_lists

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "space": " ", "pipe": "|"}
_MARK = re.compile(r"(?i)(?<![^\s,;|])(?:(true)|false)(?![^\s,;|])")
_NUMBER_CELL = re.compile(r"(?<![\w.-])-?\.?[0-9]")
# the layout is read from this much, or from 8 rows
_HEAD_ROWS = 120
_HEAD_CHARACTERS = 1 << 18
_SNIFF_CHARACTERS = 1 << 13
_TAIL_LINES = 40  # within which a closing remark is looked for
# A vector that is a whole cell. The marks within it would mislead, but not those beside it.
_PRINTED_CELL = re.compile(
    rf'(?m)(?:^|(?P<before>[,;\t|]) *)(?P<quote>"?)(?:{PRINTED.pattern})(?P=quote)'
    r"(?:$|(?P<after>[,;\t|]))"
)
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|mean|average|summe|gesamt):?")


def read_delimited(text: Text, source: Source) -> Table:
    skipped = source.overrides.skip_rows
    if skipped:
        text = text.rewritten(lambda number, line: "\n" if number <= skipped else line)
    rows = "".join(text.head[1:])
    if _MARK.search(rows) and not _NUMBER_CELL.search(rows):  # they are all that it holds
        text = text.rewritten(lambda _, line: _MARK.sub(lambda mark: "1" if mark[1] else "0", line))
    source.part_names_columns()
    dialect = _find_dialect(text, source)
    table = parse(text, dialect, source)
    name = next(
        (name for name, mark in SEPARATORS.items() if mark == dialect.separator),
        quoted(dialect.separator),
    )
    return replace(table, notes=[f"{name}-separated", *table.notes])


def _find_dialect(text: Text, source: Source) -> Dialect:
    separator = source.overrides.separator
    if separator is None:
        separator = _sniff(text)
    separator = SEPARATORS.get(separator, separator.replace("\\t", "\t"))
    if len(separator) != 1 or separator in '"\n\r' or not separator.isascii():
        raise source.error(
            f"the separator must be one character, or one of {', '.join(SEPARATORS)}."
        )
    # In word vectors a quotation mark is a word, or a part of one.
    if (
        separator == " "
        and not _PRINTED_CELL.search("".join(text.head))
        and any(line.count('"') % 2 for line in text if line[0] != "#")
    ):
        return Dialect(separator, csv.QUOTE_NONE)
    return Dialect(separator)


def _sniff(text: Text) -> str:
    from clevercsv import Sniffer

    if beside := _PRINTED_CELL.search("".join(text.head).replace("...", "0")):
        return beside["before"] or beside["after"] or ("," if beside["quote"] else "\t")
    head: list[str] = []
    for line in text:
        if line[0] != "#" and re.search("[0-9]", line):
            head.append(line)
        if len(head) >= 40 or (len(head) >= 4 and sum(map(len, head)) > _SNIFF_CHARACTERS):
            break
    # Titles and the header mislead, and so do marks that only some rows hold.
    body = head[len(head) // 2 :]
    bare = [re.sub(r'"[^"]*"', "q", line).strip(" \n") for line in body]
    marks = [
        mark for mark in SEPARATORS.values() if 2 * sum(mark in line for line in bare) > len(bare)
    ]
    for mark in marks if " " in marks else ():  # the spaces may be within a vector
        if mark != " " and all(any(map(BARE.fullmatch, line.split(mark))) for line in bare):
            return mark
    # A mark separates only if it sets numbers free: "1,5;2,5" is not 1 and 5 with text between.
    freed = {mark: _number_characters(bare, mark) for mark in marks}
    marks = [mark for mark in marks if freed[mark] == max(freed.values())]
    if marks == [","] and _is_one_column_of_decimals(text, bare):
        return ";"
    if len(marks) < 2:
        if marks:
            return marks[0]
        return "\t" if any("\t" in line for line in head) else ","
    dialect = Sniffer().sniff("".join(body), delimiters=marks)
    return (
        str(dialect.delimiter) if dialect is not None and dialect.delimiter in marks else marks[0]
    )


def _is_one_column_of_decimals(text: Text, lines: list[str]) -> bool:
    """Whether the lines are single numbers with decimal commas.

    0,25 may be two whole numbers, but not below one name, nor beside -0,5 or 1,05.
    """
    if not all(re.fullmatch(r"-?[0-9]+(,[0-9]+)?", line) for line in lines):
        return False
    repeats = len({line.partition(",")[0] for line in lines}) < len(lines)
    one_name = "," not in text.head[0] and repeats
    return one_name or any(re.search(r"^-0,|,0[0-9]", line) for line in lines)


def _number_characters(lines: list[str], mark: str) -> int:
    cells = chain.from_iterable(line.split(mark) for line in lines)
    return sum(sum(map(str.isdigit, cell)) for cell in cells if is_number(cell))


def parse(text: Text, dialect: Dialect, source: Source, unit: str = "line") -> Table:
    """Guess the layout from the first rows, and read the table."""
    head = _head(text, dialect, source)
    # For the layout, a vector counts as one number.
    masked = [Row(row.line, ["0.5" if holds_lists([c]) else c for c in row.cells]) for row in head]
    layout = find_layout(masked, source, spaced=dialect.separator == " ")
    shape = layout.shape
    header = layout.header
    body = [
        row.cells
        for row in head
        if row.line >= layout.first_line and len(row.cells) > max(shape.numeric)
    ]
    columns = {c: [cells[c] for cells in body] for c in shape.numeric}
    sample = list(chain.from_iterable(columns.values()))
    decimal = source.overrides.decimal or decimal_mark(sample)[0]
    if decimal not in (None, ".", ","):
        raise source.error("the decimal mark must be . or ,")

    # 1.234 stays as written while it may yet turn out to be 1234.
    is_undecided = (
        decimal is None
        and decimal_mark(sample)[1] is not None
        and (dialect.separator == ";" or any("," in cell for cell in sample))
    )
    lists = {c for c, cells in columns.items() if holds_lists(cells)}
    numeric = set() if is_undecided else columns.keys() - lists - _may_name(columns, header, source)
    remarks = _Remarks(dialect, layout)
    lines = remarks.blanked(islice(text, layout.first_line - 1, None))
    frame = read_rows(lines, dialect, shape.width, numeric, layout.first_line, source, decimal)
    # Bare separators are a spreadsheet's empty row, or how pandas writes a point of NaN.
    hollow = [line for line in remarks.hollow if len(frame) and line < frame.index[-1]]
    is_positional = len(columns) == shape.width and (header is None or not is_id_name(header[0]))
    if hollow and is_positional and source.overrides.allow_missing:
        frame = frame.reindex(frame.index.union(hollow))
    elif hollow and is_positional:
        raise source.error(
            "all its cells are empty. If it is a point with missing values, "
            f"{option('drop_missing', True)} of assess leaves it out of all files; if it is no "
            "point, delete the line.",
            f"line {hollow[0]}",
        )
    first_cell = next((c for c in frame.iloc[-1] if c == c), "") if len(frame) > 1 else ""
    if has_total := header is not None and _TOTAL.fullmatch(str(first_cell).strip()):
        frame = frame.iloc[:-1]
    arrays = [cells_of(frame[c], decimal) for c in frame]
    if decimal is None:
        as_text = (arrays[c] for c in columns.keys() - lists if arrays[c].dtype == object)
        doubtful = (cell for cells in as_text for cell in cells if not cell.isdecimal())
        decimal = settle_decimal(doubtful, dialect.separator, source)
    names: Any = header or [None] * shape.width
    if header and header[:2] == ["label", "Group"] and source.overrides.id_column is None:
        source.overrides = replace(source.overrides, id_column=2)  # mothur's shared file
    parsed = [Column(c + 1, names[c], x, decimal, is_list=c in lists) for c, x in enumerate(arrays)]
    table = build_table(parsed, frame.index.to_numpy(), unit, source)

    notes = ["decimal commas"] if decimal == "," else []
    notes.append("no header" if header is None else "header")
    notes += [f"left out the last row, {quoted(first_cell)}"] if has_total else []
    if skipped := layout.skipped + remarks.count:
        notes.append(f"skipped {count(skipped, 'row')} of titles or comments")
    return replace(table, notes=notes + table.notes)


def _may_name(columns: dict[int, list[str]], header: list[str] | None, source: Source) -> set[int]:
    """The columns of numbers that stay as written, since 007 and 1.10 may be names."""
    found = {
        c for c, name in enumerate(header or []) if is_id_name(name) or name.lower() == "group"
    }
    found |= {c for c, cells in columns.items() if any(map(is_padded, cells))}
    first = columns.get(0, [])
    if first and (all(map(is_integer, first)) or set(first) <= set(header or ())):
        found.add(0)
    chosen = str(source.overrides.id_column)
    if chosen in (header or ()):
        return found | {(header or []).index(chosen)}
    return found | {int(chosen) - 1} if chosen.isdecimal() else found


def _head(text: Text, dialect: Dialect, source: Source) -> list[Row]:
    reader = dialect.split(text)
    line = 1
    size = 0
    rows: list[Row] = []
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                rows.append(Row(line, cells))
                size += (
                    0
                    if cells[0].startswith("#")
                    else sum(map(len, cells)) + _HEAD_CHARACTERS // _HEAD_ROWS
                )
            line = reader.line_num + 1
            if size > _HEAD_CHARACTERS and len(rows) >= 8:
                break
    except csv.Error as error:
        raise source.error(f"{error}. Is a quotation mark left open?", f"line {line}") from None
    if not rows:
        raise source.error("it is empty.")
    return rows


class _Remarks:
    """Turns comments and a closing remark into empty lines, and counts them."""

    def __init__(self, dialect: Dialect, layout: TextLayout) -> None:
        self._dialect = dialect
        self._shape = layout.shape
        self.count = 0
        # lines of bare separators
        self._first_line = layout.first_line
        self.hollow: list[int] = []

    def blanked(self, lines: Iterator[str]) -> Iterator[str]:
        last: deque[str] = deque()
        marks = f'{self._dialect.separator}"'
        for number, line in enumerate(lines, self._first_line):
            if line[0] in marks.strip(" ") and not line.strip(f"{marks}\n"):
                self.hollow.append(number)
            if line[0] == "#" and self._shape.is_comment(next(self._dialect.split([line]))):
                line = "\n"
                self.count = self.count + 1
            last.append(line)
            if len(last) > _TAIL_LINES:
                yield last.popleft()
        yield from self._without_closing_remark(list(last))

    def _without_closing_remark(self, lines: list[str]) -> list[str]:
        """Cut off a remark below the table: text in the first cells alone, after an empty row."""
        separator = self._dialect.separator
        numeric = self._shape.numeric
        filled = [bool(line.strip(f" \t\n{separator}")) for line in lines]
        gaps = [i for i in range(1, len(lines) - 1) if filled[i + 1] and not filled[i]]
        if not gaps or self._shape.width == 1:
            return lines
        below = [cells for cells in self._dialect.split(lines[gaps[-1] :]) if any(cells)]
        at_numbers = (cells[c] for cells in below for c in numeric if c < len(cells))
        if any(is_number(cell) or holds_lists([cell]) for cell in at_numbers) or (
            separator != " " and any(any(cells[2:]) for cells in below)
        ):
            return lines
        self.count += len(below)
        return lines[: gaps[-1]]

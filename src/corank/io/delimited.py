"""Text with separators: CSV, TSV, whitespace, word2vec and GloVe. Sheets come here as CSV too."""

import csv
import io
import re
import warnings
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from corank._arrays import Array, object_array
from corank._text import count, quoted
from corank.io.cells import decimal_mark, is_integer, is_number, settle_decimal
from corank.io.layout import Layout, Row, find_layout
from corank.io.roles import Column, build_table, is_id_name
from corank.io.source import Source
from corank.io.table import Table

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "space": " ", "pipe": "|"}
_HEAD_ROWS, _HEAD_CHARACTERS = 120, 1 << 18  # the layout is read from this much, or from 8 rows
_SNIFF_CHARACTERS = 1 << 13
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|mean|average|summe|gesamt):?")


class Dialect(NamedTuple):
    separator: str  # a space stands for any run of spaces and tabs
    quoting: Any = csv.QUOTE_MINIMAL

    def split(self, lines: Any) -> Any:
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip(" \n") for line in lines)
        return csv.reader(
            lines, delimiter=self.separator, quoting=self.quoting, skipinitialspace=True
        )


def decode(content: bytes, source: Source) -> tuple[str, str]:
    """The text with plain newlines, and its encoding's name."""
    from charset_normalizer import from_bytes

    encoding, flag = source.overrides.encoding, source.overrides.flag("encoding")
    if encoding is not None:
        try:
            text = content.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise source.error(f"{error}. Check {flag}.") from None
    elif (
        match := from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    ) is not None:
        text, encoding = str(match), match.encoding
    else:
        raise source.error(
            f"it is binary, or text in an unusual encoding. If it is text, give {flag}."
        )
    if "\0" in text:
        raise source.error(
            f"it is binary, or text in an unusual encoding. If it is text, give {flag}."
        )
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.removeprefix("\ufeff"), encoding.replace("_", "-")


def read_delimited(text: str, source: Source) -> Table:
    overrides = source.overrides
    if overrides.skip_rows:
        text = "\n" * overrides.skip_rows + "".join(
            text.split("\n", overrides.skip_rows)[overrides.skip_rows :]
        )
    if source.part is not None:
        source.overrides = replace(overrides, columns=source.part)
    dialect = _find_dialect(text, source)
    table = parse(text, dialect, source)
    name = next(
        (name for name, mark in SEPARATORS.items() if mark == dialect.separator),
        quoted(dialect.separator),
    )
    return replace(table, notes=[f"{name}-separated", *table.notes])


def _lines(text: str) -> Any:
    return (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))


def _find_dialect(text: str, source: Source) -> Dialect:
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
        and '"' in text
        and any(line.count('"') % 2 for line in _lines(text) if line[0] != "#")
    ):
        return Dialect(separator, csv.QUOTE_NONE)
    return Dialect(separator)


def _sniff(text: str) -> str:
    from clevercsv import Sniffer

    head: list[str] = []
    for line in _lines(text):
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
    # A mark separates only if it sets numbers free: "1,5;2,5" is not 1 and 5 with text between.
    freed = {mark: _number_characters(bare, mark) for mark in marks}
    marks = [mark for mark in marks if freed[mark] == max(freed.values())]
    if marks == [","] and _is_one_column_of_decimals(text, bare):
        return ";"
    if len(marks) < 2:
        return marks[0] if marks else "," if not any("\t" in line for line in head) else "\t"
    dialect = Sniffer().sniff("".join(body), delimiters=marks)
    return (
        str(dialect.delimiter) if dialect is not None and dialect.delimiter in marks else marks[0]
    )


def _is_one_column_of_decimals(text: str, lines: list[str]) -> bool:
    """0,25 may be two whole numbers, but not below one name, nor beside -0,5 or 1,05."""
    if not all(re.fullmatch(r"-?[0-9]+(,[0-9]+)?", line) for line in lines):
        return False
    repeats = len({line.partition(",")[0] for line in lines}) < len(lines)
    one_name = "," not in next(_lines(text)) and repeats
    return one_name or any(re.search(r"^-0,|,0[0-9]", line) for line in lines)


def _number_characters(lines: list[str], mark: str) -> int:
    cells = chain.from_iterable(line.split(mark) for line in lines)
    return sum(sum(map(str.isdigit, cell)) for cell in cells if is_number(cell))


def parse(text: str, dialect: Dialect, source: Source, unit: str = "line") -> Table:
    head = _head(text, dialect, source)
    promised = _word2vec_shape(head, dialect)
    layout = find_layout(head[1:] if promised else head, source, spaced=dialect.separator == " ")
    cells = [
        row.cells[c]
        for row in head
        if row.line >= layout.first_line
        for c in layout.shape.numeric
        if c < len(row.cells)
    ]
    decimal = source.overrides.decimal or decimal_mark(cells)[0]
    if decimal not in (None, ".", ","):
        raise source.error("the decimal mark must be . or ,")

    text, dropped = _without_remarks(text, dialect, layout)
    frame = _read_body(text, dialect, layout, decimal, cells, source)
    if promised and len(frame) != promised:
        raise source.error(
            f"its first line promises {count(promised, 'row')}, but {len(frame):,} follow."
        )
    first_cell = (
        next((cell for cell in frame.iloc[-1] if cell == cell), "") if len(frame) > 1 else ""
    )
    if has_total := layout.header is not None and _TOTAL.fullmatch(str(first_cell).strip()):
        frame = frame.iloc[:-1]
    arrays = [_cells_of(frame[c], decimal) for c in frame]
    if decimal is None:
        as_text = (arrays[c] for c in layout.shape.numeric if arrays[c].dtype == object)
        decimal = settle_decimal(chain.from_iterable(as_text), dialect.separator, source)
    names: Any = layout.header or [None] * layout.shape.width
    columns = [Column(c + 1, names[c], array, decimal) for c, array in enumerate(arrays)]
    table = build_table(columns, frame.index.to_numpy() + layout.first_line, unit, source)

    notes = ["decimal commas"] * (decimal == ",")
    notes.append("word2vec" if promised else "no header" if layout.header is None else "header")
    notes += [f"left out the last row, {quoted(first_cell)}"] if has_total else []
    if skipped := layout.skipped + dropped:
        notes.append(f"skipped {count(skipped, 'row')} of titles or comments")
    return replace(table, notes=notes + table.notes)


def _head(text: str, dialect: Dialect, source: Source) -> list[Row]:
    reader, line, size = dialect.split(_lines(text)), 1, 0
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


def _word2vec_shape(head: list[Row], dialect: Dialect) -> int | None:
    """The number of rows, if the first line is word2vec's statement of the shape."""
    first = head[0].cells
    if (
        dialect.separator == " "
        and len(head) > 1
        and len(first) == 2
        and all(map(is_integer, first))
    ):
        return int(first[0]) if len(head[-1].cells) == int(first[1]) + 1 > 2 else None
    return None


def _without_remarks(text: str, dialect: Dialect, layout: Layout) -> tuple[str, int]:
    """The text from the first row on. Comments and a closing remark become empty lines."""
    start, dropped = 0, 0
    for _ in range(layout.first_line - 1):
        start = text.index("\n", start) + 1
    text = text[start:]

    def blank_comment(match: re.Match[str]) -> str:
        nonlocal dropped
        comment = layout.shape.is_comment(next(dialect.split([match[0][1:]])))
        dropped += comment
        return "\n" if comment else match[0]

    if "#" in text:
        text = re.sub(r"\n#[^\n]*", blank_comment, text)
    # A remark below the table: text in the first cell alone, after an empty row.
    mark = re.escape(dialect.separator)
    tail = max(len(text) - 2000, 0)
    gaps = list(re.finditer(rf"\n[ \t{mark}]*\n(?=[^\n]*[^\s{mark}])", text[tail:]))
    if gaps and layout.shape.width > 1:
        below = [
            cells for cells in dialect.split(_lines(text[tail + gaps[-1].end() :])) if any(cells)
        ]
        if not any(
            is_number(cells[c]) for cells in below for c in layout.shape.numeric if c < len(cells)
        ) and (dialect.separator == " " or not any(any(cells[2:]) for cells in below)):
            return text[: tail + gaps[-1].start() + 1], dropped + len(below)
    return text, dropped


def _read_body(
    text: str,
    dialect: Dialect,
    layout: Layout,
    decimal: str | None,
    sample: list[str],
    source: Source,
) -> Any:
    import pandas as pd

    # Names stay as written, 007 too. So does 1.234 while it may yet turn out to be 1234.
    undecided = (
        decimal is None
        and decimal_mark(sample)[1] is not None
        and (dialect.separator == ";" or any("," in cell for cell in sample))
    )
    numeric = set() if undecided else set(layout.shape.numeric)
    numeric -= {c for c, name in enumerate(layout.header or []) if is_id_name(name)}
    # From 3.1 on, pandas parses exactly by itself and deprecates the option.
    old = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
    exactly = {"float_precision": "round_trip"} if old else {}
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                # The first row fixes the width, so that a longer one is an error.
                io.BytesIO(
                    (dialect.separator.join("0" * layout.shape.width) + "\n" + text).encode()
                ),
                sep=r"\s+" if dialect.separator == " " else dialect.separator,
                quoting=dialect.quoting,
                decimal="," if decimal == "," != dialect.separator else ".",
                header=None,
                dtype={
                    c: object
                    for c in range(layout.shape.width)
                    if c not in numeric or decimal == "," == dialect.separator
                },
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                **exactly,
            )
    except pd.errors.ParserError as error:
        if found := re.search(r"in line (\d+), saw (\d+)", str(error)):
            place = f"line {int(found[1]) + layout.first_line - 2}"
            raise source.error(
                f"it has {found[2]} cells, but the other rows have {layout.shape.width}.", place
            ) from None
        raise source.error("a quotation mark is never closed. Is the file cut short?") from None
    frame = frame.iloc[1:].set_axis(range(len(frame) - 1))
    maybe_empty = frame[frame[layout.shape.numeric[-1]].isna()]
    return (
        frame.drop(maybe_empty.index[maybe_empty.isna().all(axis=1)]) if len(maybe_empty) else frame
    )


def _cells_of(series: Any, decimal: str | None) -> Array:
    if series.dtype.kind in "iuf":
        return np.asarray(series.to_numpy())
    # pandas parses a long file in pieces, so a column with one odd cell may hold numbers as well.
    cells = series.where(series.notna(), "").tolist()
    return object_array(
        [c if isinstance(c, str) else str(c).replace(".", decimal or ".") for c in cells]
    )

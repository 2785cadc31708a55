"""Excel and OpenDocument. A sheet is written out as CSV, so that one reader finds its table."""

import csv
import io
import re
import zipfile
from dataclasses import replace
from typing import Any

from corank._core.spaces.validation import MIN_POINTS
from corank._read.formats.delimited import parse
from corank._read.source import TEXT_COST, Source, Text
from corank._read.table import Table
from corank._read.tables.cells import is_number
from corank._read.tables.layout import Dialect

_CELL_BYTES = 100
_SMALL_SHEET = 10**7  # cells
_FILLED_CELL = rb'<c\b[^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>\s*<(?:v|is|f)\b'


def sheet_names(source: Source) -> list[str]:
    from python_calamine import CalamineWorkbook

    _check_size(source)
    with source.open() as file, CalamineWorkbook.from_filelike(file) as book:
        return book.sheet_names


def read_sheet(source: Source) -> tuple[str, list[list[str]]]:
    """The chosen sheet's name, and its cells as text."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    _check_size(source)
    with source.open() as file, CalamineWorkbook.from_filelike(file) as book:
        names = book.sheet_names
        if source.part is None:
            names = [name for name in names if book.get_sheet_by_name(name).height]
            # Add-ins keep their settings in hidden sheets.
            shown = {s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible}
            names = [name for name in names if name in shown] or names
            if len(names) > 1 and not source.overrides.for_labels:
                names = [name for name in names if _has_numbers(book, name)] or names
        name = source.choose(names, "sheet")
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    return name, [list(map(_as_text, row)) for row in rows]


def _has_numbers(book: Any, name: str) -> bool:
    """Whether a sheet has as many rows with a number as the smallest table, unlike one of notes."""
    rows = book.get_sheet_by_name(name).to_python()
    return sum(any(is_number(_as_text(cell)) for cell in row) for row in rows) >= MIN_POINTS


def read_workbook(source: Source) -> Table:
    name, rows = read_sheet(source)
    skipped = source.overrides.skip_rows or 0
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows[skipped:])
    table = parse(Text.of("\n" * skipped + text.getvalue()), Dialect("\t"), source, "row")
    return replace(table, notes=[f"sheet '{name}'", *table.notes])


def _as_text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else " ".join(str(cell).split())


def _check_size(source: Source) -> None:
    """Refuse a workbook that would not fit into memory.

    The library holds a sheet as a full rectangle, however few cells are filled.
    """
    with source.open() as file:
        if not zipfile.is_zipfile(file):
            return
    with source.archive() as archive:
        source.must_fit(TEXT_COST * sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if not name.startswith("xl/worksheets/") or name.endswith("/"):
                continue
            with archive.open(name) as sheet:
                start = sheet.read(4096)
                stated = re.findall(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"', start)
                if stated and _area(stated) > _SMALL_SHEET:  # formats count there, but not here
                    filled = re.findall(_FILLED_CELL, start + sheet.read())
                    rows = max((int(row) for _, row in filled), default=0)
                    source.must_fit(
                        _CELL_BYTES * _area(filled), f"a sheet that reaches row {rows:,}"
                    )


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    """Count the cells from A1 to the farthest row and column of these."""
    widths = (
        sum((letter - 64) * 26**place for place, letter in enumerate(column[::-1]))
        for column in {column for column, _ in cells}
    )
    return max(widths, default=0) * max((int(row) for _, row in cells), default=0)

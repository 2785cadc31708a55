"""Excel and OpenDocument. A sheet is written out as CSV, so that one reader finds its table."""

import csv
import io
import re
import zipfile
from dataclasses import replace

from corank.io.delimited import Dialect, parse
from corank.io.source import TEXT_COST, Source
from corank.io.table import Table

_CELL_BYTES = 100


def sheet_names(source: Source) -> list[str]:
    from python_calamine import CalamineWorkbook

    _check_size(source)
    with source.open() as file, CalamineWorkbook.from_filelike(file) as book:
        return book.sheet_names


def read_sheet(source: Source) -> tuple[str, list[list[str]]]:
    """The chosen sheet's name, and its cells as text."""
    from python_calamine import CalamineWorkbook

    _check_size(source)
    with source.open() as file, CalamineWorkbook.from_filelike(file) as book:
        names = book.sheet_names
        if source.part is None:
            names = [name for name in names if book.get_sheet_by_name(name).height]
        name = source.choose(names, "sheet")
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    return name, [list(map(_as_text, row)) for row in rows]


def read_workbook(source: Source) -> Table:
    name, rows = read_sheet(source)
    skipped, text = source.overrides.skip_rows or 0, io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows[skipped:])
    table = parse("\n" * skipped + text.getvalue(), Dialect("\t"), source, "row")
    return replace(table, notes=[f"sheet '{name}'", *table.notes])


def _as_text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else " ".join(str(cell).split())


def _check_size(source: Source) -> None:
    """The library holds a sheet as a full rectangle, however few cells are filled."""
    with source.open() as file:
        if not zipfile.is_zipfile(file):
            return
    with source.archive() as archive:
        source.must_fit(TEXT_COST * sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if not name.startswith("xl/worksheets/") or name.endswith("/"):
                continue
            with archive.open(name) as sheet:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"', sheet.read(4096))
            if corner:
                width = sum(
                    (letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1])
                )
                source.must_fit(
                    _CELL_BYTES * width * int(corner[2]),
                    f"a sheet that reaches cell {corner[1].decode()}{int(corner[2])}",
                )

"""GCT and GEO's series: a table with a column for each sample, between lines of notes."""

import csv
import re
import sys
from dataclasses import replace
from itertools import islice

import numpy as np

from corank._core.arrays import Array, object_array
from corank._core.text import count
from corank._read.formats.delimited import read_delimited
from corank._read.source import Source, Text
from corank._read.table import SAMPLES_AS_ROWS, Table, transposed

_BEGIN = "!series_matrix_table_begin"
_END = "!series_matrix_table_end"


def _cells(line: str) -> list[str]:
    separator = max("\t;,", key=line.count) if "\t" not in line else "\t"
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [""])] or [""]


def is_gct(text: Text) -> bool:
    return _cells(text.head[0][:100])[0] in ("#1.2", "#1.3")


def read_gct(text: Text, source: Source) -> Table:
    lines = iter(text)
    _, sizes, header = (_cells(next(lines, "")) for _ in range(3))
    if not re.fullmatch(r"\d+ \d+( \d+ \d+)?", numbers := " ".join(sizes).strip()):
        raise source.error("GCT gives the numbers of its rows and columns here.", "line 2")
    # Version 1.2 has one column that describes the genes, and no row that describes the samples.
    n_genes, n_samples, further_columns, further_rows = [*map(int, numbers.split()), 1, 0][:4]
    first = 1 + further_columns
    if (named := sum(map(bool, header[first:]))) != n_samples:
        raise source.error(f"it promises {count(n_samples, 'sample')}, but names {named:,}.")
    notes = [_cells(line) for line in islice(lines, min(further_rows, sys.maxsize))]
    if len(notes) < further_rows:
        promised = count(further_rows, "row")
        raise source.error(f"it promises {promised} of notes, but only {len(notes):,} follow.")
    annotations = {cells[0]: object_array(cells[first : first + n_samples]) for cells in notes}
    skipped = {1, 2, *range(4, 4 + further_rows)}
    body = text.rewritten(lambda number, line: "\n" if number in skipped else line)
    table = _by_genes(body, first, n_samples, source)
    if len(table) != n_genes and not source.overrides.for_labels:
        raise source.error(f"it promises {count(n_genes, 'row')}, but {len(table):,} follow.")
    return _by_samples(table, header[first : first + n_samples], annotations, "GCT", source)


def is_geo_series(text: Text) -> bool:
    return text.head[0].lstrip('"').startswith("!Series_")


def read_geo_series(text: Text, source: Source) -> Table:
    marks = {}
    described: list[list[str]] = []
    for number, line in enumerate(text, 1):
        if line.lstrip('"').startswith(("!series_matrix", "!Sample_")):
            cells = _cells(line)
            marks[cells[0]] = number
            described.append(cells)
        elif marks.get(_BEGIN) == number - 1:
            names = list(filter(None, _cells(line)[1:]))
    if _BEGIN not in marks or _END not in marks:
        raise source.error(f"it lacks the line {_END}. Is it cut short?")
    if marks[_END] - marks[_BEGIN] <= 2:
        raise source.error("its table is empty. GEO keeps counts of reads in supplementary files.")
    inside = range(marks[_BEGIN] + 1, marks[_END])
    body = text.rewritten(lambda number, line: line if number in inside else "\n")
    table = _by_genes(body, 1, len(names), source)
    annotations = dict(
        _characteristic(cells, len(names)) for cells in described if cells[0][1] == "S"
    )
    return _by_samples(table, names, annotations, "GEO series", source)


def _characteristic(cells: list[str], n: int) -> tuple[str, Array]:
    """The title and the `n` values of a row that describes the samples.

    A row of cells such as "tissue: liver" is named "tissue".
    """
    values = [*cells[1:], *[""] * n][:n]
    keys = {value.partition(": ")[0] for value in values if value}
    if "characteristics" in cells[0] and len(keys) == 1:
        return keys.pop(), object_array([value.partition(": ")[2] for value in values])
    return cells[0].removeprefix("!Sample_"), object_array(values)


def _by_genes(text: Text, first: int, n_samples: int, source: Source) -> Table:
    """Read the table with a row for each gene. `first` columns stand before the samples."""
    source.has_no_parts()
    if (given := source.overrides).for_labels:
        return Table(np.zeros((0, 0)))
    columns = given.columns or list(range(first + 1, first + n_samples + 1))
    source.overrides = replace(given, header=True, id_column=1, columns=columns, skip_rows=0)
    table = read_delimited(text, source)
    source.overrides = given
    return replace(table, notes=[])


def _by_samples(
    table: Table, names: list[str], annotations: dict[str, Array], note: str, source: Source
) -> Table:
    if source.overrides.for_labels:
        return Table(
            np.zeros((len(names), 0)), annotations={"id": object_array(names)} | annotations
        )
    table = replace(table, notes=[note])
    if source.overrides.transpose is False:
        return table
    source.overrides = replace(source.overrides, transpose=None)
    table = transposed(table, SAMPLES_AS_ROWS)
    if table.row_names != names:  # the user chose some of them
        return table
    return replace(table, annotations=table.annotations | annotations)

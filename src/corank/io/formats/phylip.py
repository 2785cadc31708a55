"""PHYLIP's and mothur's distances: the number of points, then a name and distances for each."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice, product

import numpy as np

from corank._base.text import count, quoted
from corank.io.decoding import Text
from corank.io.formats.arrays import matrix_table
from corank.io.source import Source
from corank.io.tables.cells import is_number, to_number
from corank.io.tables.table import Table

Split = Callable[[str], tuple[str, list[str]]]  # a row -> its name and its cells
# The columns that row i of n holds.
_FORMS: dict[str, Callable[[int, int], range]] = {
    "square": lambda i, n: range(n),
    "upper triangle with its diagonal": lambda i, n: range(i, n),
    "upper triangle": lambda i, n: range(i + 1, n),
    "lower triangle with its diagonal": lambda i, n: range(i + 1),
    "lower triangle": lambda i, n: range(i),
}


def _by_spaces(row: str) -> tuple[str, list[str]]:
    name, *cells = row.split()
    return name, cells


def _by_tab(row: str) -> tuple[str, list[str]]:
    name, _, rest = row.partition("\t")
    return name.strip(), rest.split()


def _by_width(row: str) -> tuple[str, list[str]]:
    """Strict PHYLIP gives a name ten characters, spaces too."""
    return row[:10].strip(), row[10:].split()


def _rows(text: Text) -> Iterator[tuple[int, str]]:
    """With their line numbers. A long row goes on in lines that are indented."""
    start, parts = 0, list[str]()
    for number, line in enumerate(text, 1):
        if not line.strip():
            continue
        first = line.split(maxsplit=1)[0]
        if parts and not (line[0].isspace() and "." in first and is_number(first)):
            yield start, " ".join(parts)
            parts = []
        start = start if parts else number
        parts.append(line.rstrip())
    if parts:
        yield start, " ".join(parts)


def _find_form(text: Text) -> tuple[int, str, Split] | None:
    first = next((line.strip() for line in text.head if line.strip()), "")
    if not (first.isascii() and first.isdecimal() and (n := int(first)) > 1):
        return None
    rows = [row for _, row in islice(_rows(text), 1, 4)]
    for (form, columns), split in product(_FORMS.items(), (_by_spaces, _by_tab, _by_width)):
        cells = [split(row)[1] for row in rows]
        fits = all(len(own) == len(columns(i, n)) for i, own in enumerate(cells))
        if not (fits and len(rows) > 1 and all(is_number(x) for own in cells for x in own[:3])):
            continue
        # A name may end in a number, which would pass for one more distance.
        diagonal = (
            own[columns(i, n).index(i)] for i, own in enumerate(cells) if i in columns(i, n)
        )
        if all(abs(to_number(cell, "," if "," in cell else ".")) < 1e-6 for cell in diagonal):
            return n, form, split
    return None


def is_phylip(text: Text) -> bool:
    return _find_form(text) is not None


def read_phylip(text: Text, source: Source) -> Table:
    source.has_no_parts()
    if (found := _find_form(text)) is None:
        raise source.error(
            "PHYLIP's distances start with the number of points, and then have a name and "
            "a row of a square or a triangle for each. These do not."
        )
    n, form, split = found
    source.must_fit(8 * n * n, f"the square of {count(n, 'point')}")
    values, names = np.zeros((n, n)), list[str]()
    for i, (line, row) in enumerate(islice(_rows(text), 1, None)):
        if i == n:
            raise source.error(f"more follows the {n:,} rows that are promised.", f"line {line}")
        (name, cells), columns = split(row), _FORMS[form](i, n)
        place, held = f"line {line} (row {quoted(name)})", slice(columns.start, columns.stop)
        if len(cells) != len(columns):
            cause = (
                f"it has {count(len(cells), 'distance')}, where this {form} has {len(columns):,}."
            )
            raise source.error(cause, place)
        values[i, held] = distances = _numbers(cells, place, source)
        if form != "square":
            values[held, i] = distances
        names.append(name)
    if len(names) < n:
        raise source.error(f"its first line promises {count(n, 'row')}, but {len(names):,} follow.")
    if source.overrides.distances is None:
        source.overrides = replace(source.overrides, distances=True)
    fields = {"row_names": names, "column_names": names}
    return matrix_table(values, source, f"PHYLIP {form}", **fields)


def _numbers(cells: list[str], place: str, source: Source) -> np.ndarray:
    try:
        numbers = np.array(cells, np.float64)
    except ValueError:
        numbers = np.array([to_number(cell, source.overrides.decimal or ".") for cell in cells])
    if not np.isfinite(numbers).all():
        cell = cells[np.isfinite(numbers).argmin()]
        raise source.error(f"{quoted(cell)} is not a finite number.", place)
    return numbers

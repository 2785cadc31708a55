"""Distances as the rows of a square or a triangle, as PHYLIP, PLINK and MEGA write them."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array, object_array
from corank._core.text import count, quoted, visible
from corank._read.formats.arrays import matrix_table
from corank._read.source import Overrides, Source, Text, decode
from corank._read.table import Table, noted
from corank._read.tables.cells import is_number, to_number

# The columns that row i of n holds.
FORMS: dict[str, Callable[[int, int], range]] = {
    "square": lambda i, n: range(n),
    "upper triangle with its diagonal": lambda i, n: range(i, n),
    "upper triangle": lambda i, n: range(i + 1, n),
    "lower triangle with its diagonal": lambda i, n: range(i + 1),
    "lower triangle": lambda i, n: range(i),
}

Split = Callable[[str], tuple[str, list[str]]]  # a row -> its name and its cells

_SURE_ROWS = 4

_COMMENT = re.compile(r"\[[^\[\]]*\]")
_COMMAND = re.compile(r"(?m)^[ \t]*![^;]*;")


class MatrixRow(NamedTuple):
    place: str  # for a message
    cells: list[str]


def split_cells(line: str) -> list[str]:
    """Split a row into cells, also one that a spreadsheet has quoted and filled with separators."""
    line = line.replace('"', " ").replace(";", " ").strip(" \t\n,")
    return (line.replace(",", " ") if "." in line else line).split()


def filled_square(rows: Iterable[MatrixRow], n: int, form: str, source: Source) -> Array:
    source.must_fit(8 * n * n, f"the square of {count(n, 'point')}")
    values = np.zeros((n, n))
    done = 0
    for i, (place, cells) in enumerate(rows):
        if i == n:
            raise source.error(f"more follows the {n:,} rows that are promised.", place)
        columns = FORMS[form](i, n)
        if len(cells) != len(columns):
            cause = (
                f"it has {count(len(cells), 'distance')}, where this {form} has {len(columns):,}."
            )
            raise source.error(cause, place)
        held = slice(columns.start, columns.stop)
        values[i, held] = distances = _numbers(cells, place, source)
        if form != "square":
            values[held, i] = distances
        done += 1
    if done < n:
        raise source.error(f"it promises {count(n, 'row')}, but {done:,} follow.")
    return values


def distance_table(
    values: Array, names: list[str] | None, note: str, source: Source, **fields: Any
) -> Table:
    source.has_no_parts()
    if source.overrides.distances is None:
        source.overrides = replace(source.overrides, distances=True)
    return matrix_table(values, source, note, row_names=names, column_names=names, **fields)


def _numbers(cells: list[str], place: str, source: Source) -> Array:
    try:
        numbers = np.array(cells, np.float64)
    except ValueError:
        decimal = source.overrides.decimal or ("," if any("," in x for x in cells) else ".")
        numbers = np.array([to_number(cell, decimal) for cell in cells])
    if not np.isfinite(numbers).all():
        cell = cells[np.isfinite(numbers).argmin()]
        raise source.error(f"{quoted(cell)} is not a finite number.", place)
    return numbers


def _by_spaces(row: str) -> tuple[str, list[str]]:
    name, *cells = row.split()
    return name, cells


def _by_tab(row: str) -> tuple[str, list[str]]:
    name, _, rest = row.partition("\t")
    return name.strip(), rest.split()


def _by_width(row: str) -> tuple[str, list[str]]:
    """Split a row into its name and its cells as strict PHYLIP does, after ten characters."""
    return row[:10].strip(), row[10:].split()


def _rows(text: Text) -> Iterator[tuple[int, str]]:
    """Yield each row with the number of its first line.

    A long row goes on in lines that are indented.
    """
    start = 0
    parts: list[str] = []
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


def _find_form(text: Text) -> tuple[int, int, str, Split] | None:
    """Find the promised number of rows, the number that the first rows imply, and how to read them.

    None if the text is not PHYLIP's.
    """
    first = next((line.strip(" \t\n,;") for line in text.head if line.strip()), "")
    if not (first.isascii() and first.isdecimal() and (n := int(first)) > 1):
        return None
    rows = [row for _, row in islice(_rows(text), 1, 4)]
    # A square of another size than is promised is an error, and must not pass for a plain table.
    sizes = n, len(rows[0].split()) - 1 if rows and not is_number(rows[0].split()[0]) else n
    for size, (form, columns), split in product(
        sizes, FORMS.items(), (_by_spaces, _by_tab, _by_width)
    ):
        cells = [split(row)[1] for row in rows]
        fits = all(len(own) == len(columns(i, size)) for i, own in enumerate(cells))
        if not (fits and len(rows) > 1 and all(is_number(x) for own in cells for x in own[:3])):
            continue
        # A name may end in a number, which would pass for one more distance.
        diagonal = (
            own[columns(i, size).index(i)] for i, own in enumerate(cells) if i in columns(i, size)
        )
        if all(abs(to_number(cell, "," if "," in cell else ".")) < 1e-6 for cell in diagonal):
            return n, size, form, split
    return None


def is_phylip(text: Text) -> bool:
    return _find_form(text) is not None


def read_phylip(text: Text, source: Source) -> Table:
    if (found := _find_form(text)) is None:
        raise source.error(
            "PHYLIP's distances start with the number of points, and then have a name and "
            "a row of a square or a triangle for each. These do not."
        )
    n, size, form, split = found
    if size != n:
        raise source.error(f"its first line promises {n:,} rows, but each has {size:,} distances.")
    names = []

    def rows() -> Iterator[MatrixRow]:
        for i, (line, row) in enumerate(islice(_rows(text), 1, None)):
            name, cells = split(row)
            # A space in a name may show only late that names have a fixed width.
            wanted = len(FORMS[form](i, n))
            if len(cells) > wanted == len(_by_width(row)[1]) and " " in row[:10].strip():
                name, cells = _by_width(row)
            names.append(name)
            yield MatrixRow(f"line {line} (row {quoted(name)})", cells)

    return distance_table(filled_square(rows(), n, form, source), names, f"PHYLIP {form}", source)


def ids_beside(source: Source) -> Path | None:
    path = source.path.with_name(f"{source.path.name.removesuffix('.gz')}.id")
    return path if source.suffix in (".dist", ".mdist", ".mibs") and path.is_file() else None


def is_bare_triangle(text: Text) -> bool:
    rows = [split_cells(line) for line in text.head[: 2 * _SURE_ROWS] if line.strip()][:_SURE_ROWS]
    lengths = list(map(len, rows))
    return lengths == list(range(1, _SURE_ROWS + 1)) and all(map(is_number, chain(*rows)))


def read_plink(text: Text, source: Source) -> Table:
    def rows() -> Iterator[MatrixRow]:
        lines = (
            MatrixRow(f"line {number}", split_cells(line)) for number, line in enumerate(text, 1)
        )
        return (row for row in lines if row.cells)

    ids = _read_ids(source)
    lines = [(len(row.cells), row.cells[-1]) for row in rows()]
    is_similarity = source.suffix == ".mibs"
    diagonal = {to_number(last.replace(",", "."), ".") for _, last in lines}
    form = "square"
    n = len(lines)
    given = rows()
    if lines[0][0] == 1 and diagonal == {float(is_similarity)}:
        form = "lower triangle with its diagonal"
    elif lines[0][0] == 1:  # the first point has no distance, and so no line
        form = "lower triangle"
        n = n + 1
        given = chain([MatrixRow("", [])], given)
    if ids and len(ids) != n:
        raise source.error(f"it holds {count(n, 'point')}, but its .id file names {len(ids):,}.")
    values = filled_square(given, n, form, source)
    if form == "square" and not values[0, 1:].any():  # PLINK's square0 has zeros above the diagonal
        values += values.T
    if is_similarity:
        values = 1 - values
        values.flat[:: n + 1] = 0
    note = f"{form}{'; shares of alleles, turned into distances' if is_similarity else ''}"
    if not ids:
        return distance_table(values, None, note, source)
    individuals = [own[-1] for own in ids]
    both = ["_".join(own) for own in ids]
    names = individuals if len(set(individuals)) == n else both
    table = distance_table(values, names, note, source, other_keys=[both])
    table = replace(table, annotations={"FID": object_array([own[0] for own in ids])})
    return noted(table, f"names from {visible(source.path.name.removesuffix('.gz'))}.id")


def _read_ids(source: Source) -> list[list[str]]:
    """The family and the individual of each row."""
    if (path := ids_beside(source)) is None:
        return []
    lines = decode(Source(str(path), Overrides(encoding=source.overrides.encoding)))
    cells = (
        re.split(r"[\s,;]+", line.replace('"', "").strip())[:2] for line in lines if line.strip()
    )
    return [own for own in cells if not own[0].startswith("#")]


def is_mega(text: Text) -> bool:
    return text.head[0].strip('" \t\n,;').lower() == "#mega"


def read_mega(text: Text, source: Source) -> Table:
    def blanked(found: re.Match[str]) -> str:
        return "\n" * found[0].count("\n") or " "

    whole = _COMMENT.sub(blanked, "".join(text).replace('"', ""))
    commands = " ".join(_COMMAND.findall(whole)).lower()
    if not re.search(r"datatype\s*=\s*distance|dataformat\s*=\s*(lower|upper)", commands):
        raise source.error("this MEGA file holds no distances. Export its pairwise distances.")
    names = []
    rows = []
    for number, line in enumerate(_COMMAND.sub(blanked, whole).splitlines()[1:], 2):
        if (name := line.strip(" \t,;")).startswith("#"):
            names.append(re.sub(r"_?\{.*\}$", "", name[1:]))  # a group follows in braces
        elif cells := split_cells(line):
            rows.append(MatrixRow(f"line {number}", cells))
    if (promised := re.search(r"ntaxa\s*=\s*(\d+)", commands)) and int(promised[1]) != len(names):
        raise source.error(f"it promises {int(promised[1]):,} taxa, but names {len(names):,}.")
    # The row without any distance leaves no line.
    if "upperright" in commands:
        form = "upper triangle"
        rows = [*rows, MatrixRow("the last row", [])]
    else:
        form = "lower triangle"
        rows = [MatrixRow("the first row", []), *rows]
    return distance_table(
        filled_square(rows, len(names), form, source), names, f"MEGA {form}", source
    )

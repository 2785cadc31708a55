"""PLINK's distances, with the names in a file beside them. Also any bare triangle of numbers."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from corank._base.arrays import object_array
from corank._base.text import count, visible
from corank.io.decoding import Text, decode
from corank.io.formats.triangles import Row, distance_table, filled_square, split_cells
from corank.io.source import Overrides, Source
from corank.io.tables.cells import is_number, to_number
from corank.io.tables.table import Table, noted

_SURE_ROWS = 4


def ids_beside(source: Source) -> Path | None:
    path = source.path.with_name(f"{source.path.name.removesuffix('.gz')}.id")
    return path if source.suffix in (".dist", ".mdist", ".mibs") and path.is_file() else None


def is_bare_triangle(text: Text) -> bool:
    rows = [split_cells(line) for line in text.head[: 2 * _SURE_ROWS] if line.strip()][:_SURE_ROWS]
    lengths = list(map(len, rows))
    return lengths == list(range(1, _SURE_ROWS + 1)) and all(map(is_number, chain(*rows)))


def read_plink(text: Text, source: Source) -> Table:
    def rows() -> Iterator[Row]:
        lines = (Row(f"line {number}", split_cells(line)) for number, line in enumerate(text, 1))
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
        given = chain([Row("", [])], given)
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

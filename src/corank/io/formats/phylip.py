"""PHYLIP's and mothur's distances: the number of points, then a name and distances for each."""

from collections.abc import Callable, Iterator
from itertools import islice, product

from corank._base.text import quoted
from corank.io.decoding import Text
from corank.io.formats.triangles import FORMS, Row, distance_table, filled_square
from corank.io.source import Source
from corank.io.tables.cells import is_number, to_number
from corank.io.tables.table import Table

Split = Callable[[str], tuple[str, list[str]]]  # a row -> its name and its cells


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
    start = 0
    parts = list[str]()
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
    """The rows that are promised, those that the first rows imply, and how to read them."""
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

    def rows() -> Iterator[Row]:
        for i, (line, row) in enumerate(islice(_rows(text), 1, None)):
            name, cells = split(row)
            # A space in a name may show only late that names have a fixed width.
            wanted = len(FORMS[form](i, n))
            if len(cells) > wanted == len(_by_width(row)[1]) and " " in row[:10].strip():
                name, cells = _by_width(row)
            names.append(name)
            yield Row(f"line {line} (row {quoted(name)})", cells)

    return distance_table(filled_square(rows(), n, form, source), names, f"PHYLIP {form}", source)

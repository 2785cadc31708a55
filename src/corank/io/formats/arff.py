"""Weka's and OpenML's ARFF. scipy's reader would refuse strings and sparse rows."""

import re
import sys
from dataclasses import replace

from corank._base.text import count
from corank.io.decoding import Text
from corank.io.source import Source
from corank.io.tables.rows import TABS, read_declared
from corank.io.tables.table import Table

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*" """.strip()
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\w+|\{{)")
_CELL = re.compile(rf"(?:^|[,\t])\s*((?:{_QUOTED}|[^,\t'\"])*)")
_NUMERIC = ("numeric", "real", "integer")


def is_arff(text: Text) -> bool:
    lines = (line.strip() for line in text.head)
    return next((x for x in lines if x and x[0] != "%"), "").lower().startswith("@relation")


def read_arff(text: Text, source: Source) -> Table:
    source.part_names_columns()
    attributes = []
    defaults = []
    start = None
    for number, line in enumerate(map(str.strip, text), 1):
        if line.lower().startswith("@data"):
            start = number + 1
            break
        if found := _ATTRIBUTE.match(line):
            attributes.append((_unquoted(found[1]), found[2].lower()))
            # A sparse row leaves out zeros, and a nominal's first value.
            defaults.append(
                _unquoted(_split(line[found.end() :].rstrip("}"))[0]) if found[2] == "{" else "0"
            )
        elif line.lower().startswith("@attribute"):
            raise source.error("this attribute lacks its name or its type.", f"line {number}")
    if start is None or not attributes:
        raise source.error("it has no @attribute, or no @data. Is it cut short?")

    def as_tabs(number: int, line: str) -> str:
        if number < start or not (line := line.strip()) or line[0] == "%":
            return "\n"
        cells = _cells(line, defaults)
        if cells is None or len(cells) != len(attributes):
            cause = f"it does not fit the {count(len(attributes), 'attribute')}."
            raise source.error(cause, f"line {number}")
        return "\t".join(cells) + "\n"

    table = read_declared(
        text.rewritten(as_tabs),
        TABS,
        [name for name, _ in attributes],
        range(start, sys.maxsize),
        source,
        categories=[c for c, (_, kind) in enumerate(attributes) if kind not in _NUMERIC],
    )
    return replace(table, notes=["ARFF", *table.notes])


def _cells(line: str, defaults: list[str]) -> list[str] | None:
    """None for a sparse row, such as {1 0.5, 4 b}, that is not whole."""
    line = re.sub(r",\s*\{[0-9.]+\}$", "", line)  # the row's weight
    if line[0] != "{":
        split = _split(line) if "," in line or "\t" in line else re.findall(rf"{_QUOTED}|\S+", line)
        return [("" if cell == "?" else cell) for cell in map(_unquoted, split)]
    cells = list(defaults)
    for entry in filter(str.strip, _split(line[1:-1])):
        index, _, value = entry.strip().partition(" ")
        if not (index.isdecimal() and int(index) < len(cells)):
            return None
        cells[int(index)] = "" if value.strip() == "?" else _unquoted(value)
    return cells if line[-1] == "}" else None


def _split(line: str) -> list[str]:
    line = re.sub(r",\s+", ",", line) if "\t" in line else line
    return _CELL.findall(line) if "'" in line or '"' in line else re.split("[,\t]", line)


def _unquoted(cell: str) -> str:
    if (cell := cell.strip())[:1] in ("'", '"'):
        return re.sub(r"\\(.)", r"\1", cell[1:-1]).replace("\t", " ")
    return cell

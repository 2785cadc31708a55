"""MEGA's distances: commands that start with !, a line for each name, and then a triangle."""

import re

from corank.io.decoding import Text
from corank.io.formats.triangles import Row, distance_table, filled_square, split_cells
from corank.io.source import Source
from corank.io.tables.table import Table

_COMMENT = re.compile(r"\[[^\[\]]*\]")
_COMMAND = re.compile(r"(?m)^[ \t]*![^;]*;")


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
            rows.append(Row(f"line {number}", cells))
    if (promised := re.search(r"ntaxa\s*=\s*(\d+)", commands)) and int(promised[1]) != len(names):
        raise source.error(f"it promises {int(promised[1]):,} taxa, but names {len(names):,}.")
    # The row without any distance leaves no line.
    if "upperright" in commands:
        form = "upper triangle"
        rows = [*rows, Row("the last row", [])]
    else:
        form = "lower triangle"
        rows = [Row("the first row", []), *rows]
    return distance_table(
        filled_square(rows, len(names), form, source), names, f"MEGA {form}", source
    )

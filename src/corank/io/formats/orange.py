"""Orange's tables. Two rows below the names, or a prefix such as mS#, give each column's part."""

import re
import sys
from dataclasses import replace

from corank.io.decoding import Text
from corank.io.source import Source
from corank.io.tables.rows import Dialect, read_declared
from corank.io.tables.table import Table

_NUMERIC = ("continuous", "c", "numeric", "n", "")
_TYPES = {*_NUMERIC, "discrete", "d", "categorical", "string", "s", "text", "time", "t"}
_ASIDE = {"class", "c", "meta", "m", "weight", "w", "ignore", "i"}
_PREFIX = re.compile(
    r"([cimwCNDST]|[cimw][CNDST]|[CNDST][cimw])#(?![0-9]+$)(.+)"
)  # S#1 is a sample


def _header(text: Text) -> tuple[Dialect, list[str], list[int], int] | None:
    """The dialect, the names, the columns that are no features, and the first line of data."""
    skipped = next((number for number, line in enumerate(text.head) if line.strip()), 0)
    head = text.head[skipped : skipped + 3]
    dialect = Dialect("\t" if "\t" in head[0] else ",")
    rows = [[cell.strip() for cell in next(dialect.split([line]))] for line in head]
    names = rows[0]
    if len(rows) == 3 and 1 < len(names) >= max(map(len, rows)):
        types, flags = ([*row, *[""] * len(names)][: len(names)] for row in rows[1:])
        words = [set(re.split(r"(?<!\\) ", cell)) - {""} for cell in flags]
        is_typed = all(kind in _TYPES or " " in kind for kind in types)
        is_flagged = all(word in _ASIDE or "=" in word for own in words for word in own)
        is_declared = any(kind and kind in _TYPES for kind in types) or any(
            own & _ASIDE for own in words
        )
        if is_typed and is_flagged and is_declared:
            aside = [c for c, kind in enumerate(types) if kind not in _NUMERIC or words[c] & _ASIDE]
            return dialect, names, aside, skipped + 4
    prefixed = [_PREFIX.fullmatch(name) for name in names]
    if not any(prefixed):
        return None
    aside = [c for c, found in enumerate(prefixed) if found and found[1] not in ("C", "N")]
    names = [found[2] if found else name for found, name in zip(prefixed, names, strict=True)]
    return dialect, names, aside, skipped + 2


def is_orange(text: Text) -> bool:
    return all(len(line) < 100_000 for line in text.head[:3]) and _header(text) is not None


def read_orange(text: Text, source: Source) -> Table:
    source.part_names_columns()
    if (header := _header(text)) is None:
        raise source.error("it lacks Orange's rows of types and flags below the names.")
    dialect, names, aside, start = header

    def whole(number: int, line: str) -> str:
        if line[-1] != "\n" and 0 < len(next(dialect.split([line]))) < len(names):
            raise source.error("the last row lacks cells. Is the file cut short?", f"line {number}")
        return line

    table = read_declared(
        text.rewritten(whole), dialect, names, range(start, sys.maxsize), source, categories=aside
    )
    return replace(table, notes=["Orange table", *table.notes])

"""Text that declares its layout: ARFF, Orange's tables and ordinations, also in QIIME 2 artifacts.

`read_text` chooses the reader for any text. scipy's for ARFF would refuse strings and sparse rows.
"""

import re
import sys
from collections.abc import Callable
from dataclasses import replace

from corank._core.text import count
from corank._read.formats.answers.hits import is_trec_run, read_trec_run
from corank._read.formats.answers.text import answers_in_text
from corank._read.formats.delimited import read_delimited
from corank._read.formats.distances import (
    is_bare_triangle,
    is_mega,
    is_phylip,
    read_mega,
    read_phylip,
    read_plink,
)
from corank._read.formats.expression import is_gct, is_geo_series, read_gct, read_geo_series
from corank._read.formats.records import is_json, read_json
from corank._read.formats.stores import open_hdf5
from corank._read.formats.vectors import is_word2vec_text, read_word2vec_text
from corank._read.source import TEXT_COST, Source, Text, decode, encoding_of
from corank._read.table import Table, noted
from corank._read.tables.layout import TABS, Dialect, read_declared

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*" """.strip()
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\w+|\{{)")
_CELL = re.compile(rf"(?:^|[,\t])\s*((?:{_QUOTED}|[^,\t'\"])*)")
_NUMERIC_IN_ARFF = ("numeric", "real", "integer")

_NUMERIC_IN_ORANGE = ("continuous", "c", "numeric", "n", "")
_TYPES = {*_NUMERIC_IN_ORANGE, "discrete", "d", "categorical", "string", "s", "text", "time", "t"}
_ASIDE = {"class", "c", "meta", "m", "weight", "w", "ignore", "i"}
_PREFIX = re.compile(
    r"([cimwCNDST]|[cimw][CNDST]|[CNDST][cimw])#(?![0-9]+$)(.+)"
)  # S#1 is a sample

Reader = Callable[[Text, Source], Table]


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
        categories=[c for c, (_, kind) in enumerate(attributes) if kind not in _NUMERIC_IN_ARFF],
    )
    return replace(table, notes=["ARFF", *table.notes])


def _cells(line: str, defaults: list[str]) -> list[str] | None:
    """Split a row of ARFF into cells.

    None for a sparse row, such as {1 0.5, 4 b}, that is not whole.
    """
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


def _header(text: Text) -> tuple[Dialect, list[str], list[int], int] | None:
    """Read Orange's header, or return None if there is none.

    It gives the dialect, the names, the columns that are no features, and the first line of data.
    """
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
            aside = [
                c
                for c, kind in enumerate(types)
                if kind not in _NUMERIC_IN_ORANGE or words[c] & _ASIDE
            ]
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


def is_ordination(text: Text) -> bool:
    return re.match(r"\s*Eigvals *\t *\d", "".join(text.head[:5])) is not None


def read_ordination(text: Text, source: Source) -> Table:
    text = text.rewritten(
        lambda _, line: "\t".join(map(str.strip, line.rstrip().split("\t"))) + "\n"
    )
    lines = enumerate(text, 1)
    sites = ((number, re.fullmatch(r"Site\t(\d+)\t(\d+)\n", line)) for number, line in lines)
    start, block = next((found for found in sites if found[1]), (0, None))
    if block is None:
        raise source.error("this ordination has no 'Site' block with the samples' coordinates.")
    stop = next((number for number, line in lines if line == "\n"), sys.maxsize)
    source.overrides = replace(source.overrides, distances=False)
    names = [None] * (1 + int(block[2]))
    table = read_declared(text, TABS, names, range(start + 1, stop), source, is_named=True)
    if len(table) != int(block[1]):
        raise source.error(
            f"it promises {count(int(block[1]), 'sample')}, but {len(table):,} follow."
        )
    return replace(table, notes=["the samples of an ordination"])


def read_artifact(source: Source) -> Table:
    with source.archive() as archive:
        pattern = r"[^/]+/data/(ordination\.txt|distance-matrix\.tsv|feature-table\.biom)"
        members = [
            member for member in archive.infolist() if re.fullmatch(pattern, member.filename)
        ]
        if not members:
            raise source.error(
                "this artifact holds no ordination, distance matrix or feature table."
            )
        source.must_fit(TEXT_COST * members[0].file_size)
        content = archive.read(members[0])
    if members[0].filename.endswith(".biom"):
        with open_hdf5(source.holding(content)) as store:
            return noted(store.table(), "from a QIIME 2 artifact")
    text = Text.of(content.decode(source.overrides.encoding or encoding_of(content)))
    read = read_ordination if is_ordination(text) else _read_distances
    return noted(read(text, source), "from a QIIME 2 artifact")


def _read_distances(text: Text, source: Source) -> Table:
    if source.overrides.distances is None:
        source.overrides = replace(source.overrides, distances=True)
    names = [name.strip() for name in text.head[0].split("\t")]
    return read_declared(text, TABS, names, range(2, sys.maxsize), source, is_named=True)


_LAYOUTS: list[tuple[Callable[[Text], bool], Reader]] = [
    (is_ordination, read_ordination),
    (is_gct, read_gct),
    (is_geo_series, read_geo_series),
    (is_mega, read_mega),
    (is_arff, read_arff),
    (is_json, read_json),
    (is_word2vec_text, read_word2vec_text),
    (is_phylip, read_phylip),
    (is_bare_triangle, read_plink),
    (is_orange, read_orange),
]


def declared_layout(text: Text) -> Reader | None:
    """The reader of a format that says what it is, so that nothing need be guessed."""
    return next((read for recognises, read in _LAYOUTS if text.head and recognises(text)), None)


def read_text(source: Source, read: Reader | None = None) -> Table:
    text = decode(source)
    overrides = source.overrides
    if read is None and not overrides.for_labels and is_trec_run(text):
        read = read_trec_run
    if read in (None, read_json) and (answers := answers_in_text(text, source)) is not None:
        return answers
    is_described = overrides.skip_rows or overrides.header is not None
    read = read or (None if is_described else declared_layout(text)) or read_delimited
    table = read(text, source)
    return table if text.encoding == "utf-8" else noted(table, text.encoding)

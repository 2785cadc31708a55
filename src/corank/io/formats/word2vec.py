"""word2vec's files, as text and binary. The first line states the rows and the columns."""

import csv
import re
import sys
from dataclasses import replace

import numpy as np

from corank._base.text import count
from corank.io.decoding import Text
from corank.io.formats.arrays import matrix_table
from corank.io.source import Source
from corank.io.tables.cells import is_number
from corank.io.tables.rows import Dialect, read_declared
from corank.io.tables.table import Table

# A spreadsheet fills the line up with tabs. Two numbers with one tab are a header of R's.
_SHAPE = re.compile(r" *([0-9]+)(?: +|\t(?=[0-9]+\t))([0-9]+)[ \t]*\r?\n")
_BLOCK = 1 << 22


def is_word2vec_text(text: Text) -> bool:
    first, *lines = [line for line in text.head[:20] if line.strip()] or [""]
    if (shape := _SHAPE.fullmatch(first)) is None:
        return False
    rows = [list(filter(None, re.split("[ \t\n]", line))) for line in lines]
    # With one number in each row, only the words tell it from a table of two columns.
    is_sure = int(shape[2]) > 1 or not any(is_number(cells[0]) for cells in rows)
    return is_sure and int(shape[2]) + 1 in map(len, rows)


def read_word2vec_text(text: Text, source: Source) -> Table:
    source.part_names_columns()
    number, first = next(pair for pair in enumerate(text.head, 1) if pair[1].strip())
    rows, width = map(int, first.split())
    # A quotation mark is a word, or a part of one.
    dialect = Dialect(" ", csv.QUOTE_NONE)
    names = [None] * (1 + width)
    table = read_declared(
        text, dialect, names, range(number + 1, sys.maxsize), source, is_named=True
    )
    if len(table) != rows:
        raise _cut_short(rows, len(table), source)
    return replace(table, notes=["word2vec", *table.notes])


def is_word2vec_binary(start: bytes) -> bool:
    """A word and a space follow the shape, and then bytes that no text has."""
    found = re.match(rb"(?s)[0-9]+ [0-9]+\n[^ \n]+ (.*)", start)
    return found is not None and re.search(rb"[\0-\x08\x0e-\x1a]", found[1]) is not None


def read_word2vec_binary(source: Source) -> Table:
    source.has_no_parts()
    with source.stream() as file:
        if (shape := _SHAPE.fullmatch(file.readline(64).decode("latin-1"))) is None:
            raise source.error(
                "its first line does not give the rows and columns, as word2vec's does."
            )
        rows = int(shape[1])
        width = int(shape[2])
        source.must_fit(4 * rows * width, "what its first line promises")
        values = np.empty((rows, width), "<f4")
        words = []
        block = b""
        start = 0
        for row in range(rows):
            while (space := block.find(b" ", start)) < 0 or len(block) <= space + 4 * width:
                if not (more := file.read(_BLOCK)):
                    raise _cut_short(rows, row, source)
                block = block[start:] + more
                start = 0
            # The original tool ends each row with a newline, and may cut a word within a letter.
            words.append(block[start:space].lstrip(b"\n").decode(errors="replace"))
            values[row] = np.frombuffer(block, "<f4", width, space + 1)
            start = space + 1 + 4 * width
        if (block[start:] + file.read(2)).strip():
            raise source.error(
                f"more follows the {count(rows, 'row')} that its first line promises."
            )
    return matrix_table(values, source, "binary word2vec", row_names=words)


def _cut_short(promised: int, found: int, source: Source) -> Exception:
    return source.error(f"its first line promises {count(promised, 'row')}, but {found:,} follow.")

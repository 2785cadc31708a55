"""Files of bare vectors: those of search benchmarks, and safetensors."""

import csv
import json
import re
import sys
from dataclasses import replace
from typing import Any

import numpy as np

from corank._core.arrays import Array, row_blocks
from corank._core.text import count
from corank._read.formats.arrays import matrix_table
from corank._read.source import Source, Text
from corank._read.table import About, Note, Table
from corank._read.tables.cells import is_number
from corank._read.tables.layout import Dialect, read_declared

_TENSOR_TYPES = {
    **{f"F{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"{k.upper()}{bits}": f"<{k}{bits // 8}" for k in "iu" for bits in (8, 16, 32, 64)},
    "BOOL": "?",
}
# numpy has none of these, so they are widened to float32, which holds them exactly.
_NARROW_FLOATS = {"BF16": "bfloat16", "F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2"}

# A spreadsheet fills the line up with tabs. Two numbers with one tab are a header of R's.
_SHAPE = re.compile(r" *([0-9]+)(?: +|\t(?=[0-9]+\t))([0-9]+)[ \t]*\r?\n")
_BLOCK = 1 << 22


def mapped(source: Source, dtype: Any, shape: tuple[int, ...], offset: int = 0) -> Array:
    """A part of the file as an array, without reading it where that is possible."""
    if source.is_plain_file:
        return np.memmap(source.path, dtype, "r", offset, shape)
    return np.ndarray(shape, dtype, source.content, offset)


def read_vecs(source: Source, dtype: str) -> Table:
    """Read .fvecs, .ivecs or .bvecs.

    Each row is its own length as an int32, and then its numbers.
    """
    source.has_no_parts()
    with source.open() as file:
        width = int.from_bytes(file.read(4), "little", signed=True)
        size = file.seek(0, 2)
    row_bytes = 4 + width * np.dtype(dtype).itemsize
    if width < 1 or size % row_bytes:
        raise ValueError(f"{size:,} bytes are no whole number of rows of {width:,} numbers")
    row_type = np.dtype([("width", "<i4"), ("values", dtype, (width,))])
    shape = (size // row_bytes,)
    for rows in row_blocks(*shape, row_bytes, 1 << 26):
        # Mapped anew for each block, so that the check leaves nothing in memory.
        widths = mapped(source, row_type, shape)["width"][rows]
        if (widths != width).any():
            row = rows.start + int((widths != width).argmax()) + 1
            raise source.error(
                f"it does not hold {width:,} numbers, as the first does.", f"row {row}"
            )
    held = "memory-mapped vectors" if source.is_plain_file else "vectors"
    note = Note(f"{held}, {np.dtype(dtype)}", About.STORAGE)
    values = mapped(source, row_type, shape)["values"]
    return matrix_table(values, source, note, holds_lists=values.dtype == np.int32)


def read_bin(source: Source, dtype: str | None) -> Table:
    """Read the vectors of DiskANN and big-ann-benchmarks.

    The numbers of rows and columns come first, as int32, and then the values.
    """
    source.has_no_parts()
    with source.open() as file:
        rows, width = (int.from_bytes(file.read(4), "little") for _ in range(2))
        start = np.frombuffer(file.read(4096).ljust(4096, b"\0"), "<i4")
        size = file.seek(0, 2) - 8
    if dtype is None and size == rows * width:
        raise source.error(
            f"its bytes may have a sign or none. Give {source.overrides.flag('format', 'i8bin')} "
            "or u8bin."
        )
    start = start[: rows * width]
    if dtype is None:  # as floats, ids would all be below 1e-19
        dtype = "<i4" if start.any() and start.min() >= -1 and start.max() < 1 << 29 else "<f4"
    is_ids = dtype == "<i4"  # true neighbours may be followed by their distances
    needed = np.dtype(dtype).itemsize * rows * width
    if not needed or size not in (needed, needed * (1 + is_ids)):
        raise ValueError(f"{size:,} bytes do not hold {rows:,} rows of {width:,} numbers")
    values = mapped(source, dtype, (rows, width), 8)
    return matrix_table(values, source, f"vectors, {values.dtype}", holds_lists=is_ids)


def read_safetensors(source: Source) -> Table:
    safetensors = source.library("safetensors", "safetensors")
    if not source.is_plain_file:
        raise source.error("safetensors can only be read from a plain file. Unpack it first.")
    # The library checks the header against the file, but would copy a tensor to read it.
    with safetensors.safe_open(source.path, "numpy") as tensors, source.open() as file:
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
        shapes = {name: tuple(header[name]["shape"]) for name in tensors.keys()}  # noqa: SIM118
    name = source.choose_array(shapes, "tensor")
    kind = header[name]["dtype"]
    shape = shapes[name]
    offset = 8 + length + header[name]["data_offsets"][0]
    if kind in _NARROW_FLOATS:
        narrow = getattr(source.library("ml_dtypes", "safetensors"), _NARROW_FLOATS[kind])
        source.must_fit(4 * np.prod(shape, dtype=float))
        values: Array = np.empty(shape, np.float32)
        for part in row_blocks(values.size, 1, 1 << 24):
            values.reshape(-1)[part] = mapped(source, narrow, (values.size,), offset)[part]
    elif kind in _TENSOR_TYPES:
        values = mapped(source, _TENSOR_TYPES[kind], shape, offset)
    else:
        raise source.error(f"its tensor holds {kind}, which cannot be read. Save it as float32.")
    return matrix_table(values, source, f"tensor '{name}', {kind}")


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
    """Whether a file starts as binary word2vec does.

    A word and a space follow the shape, and then bytes that no text has.
    """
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

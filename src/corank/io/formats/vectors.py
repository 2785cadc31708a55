"""Files of bare vectors: those of search benchmarks, and safetensors."""

import json
from typing import Any

import numpy as np

from corank._base.arrays import Array, row_blocks
from corank.io.formats.arrays import matrix_table
from corank.io.source import Source
from corank.io.tables.table import Table

_TENSOR_TYPES = {
    **{f"F{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"{k.upper()}{bits}": f"<{k}{bits // 8}" for k in "iu" for bits in (8, 16, 32, 64)},
    "BOOL": "?",
}
# numpy has none of these, so they are widened to float32, which holds them exactly.
_NARROW_FLOATS = {"BF16": "bfloat16", "F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2"}


def mapped(source: Source, dtype: Any, shape: tuple[int, ...], offset: int = 0) -> Array:
    """A part of the file as an array, without reading it where that is possible."""
    if source.is_plain_file:
        return np.memmap(source.path, dtype, "r", offset, shape)
    return np.ndarray(shape, dtype, source.content, offset)


def read_vecs(source: Source, dtype: str) -> Table:
    """Each row is its own length as an int32, and then its numbers."""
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
    note = f"{'memory-mapped ' if source.is_plain_file else ''}vectors, {np.dtype(dtype)}"
    values = mapped(source, row_type, shape)["values"]
    return matrix_table(values, source, note, holds_lists=values.dtype == np.int32)


def read_bin(source: Source, dtype: str | None) -> Table:
    """DiskANN and big-ann-benchmarks: the numbers of rows and columns as int32, then the values."""
    source.has_no_parts()
    with source.open() as file:
        rows, width = (int.from_bytes(file.read(4), "little") for _ in range(2))
        start = np.frombuffer(file.read(4096).ljust(4096, b"\0"), "<i4")
        size = file.seek(0, 2) - 8
    if dtype is None and size == rows * width:
        raise source.error("its bytes may have a sign or none. Give --format i8bin or u8bin.")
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

"""What guards the reading of HDF5 and zarr, whose libraries read lost chunks as zeros, or crash."""

import math
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from corank._core.errors import silenced
from corank._core.text import visible
from corank._read.source import Source

_BLOSC_HEADER = 16  # bytes, of which the last four hold the chunk's size


class Tree:
    """An open file of nested arrays, which are checked before they are read."""

    def __init__(self, root: Any, source: Source) -> None:
        self.root = root
        self.source = source

    def reopened(self) -> AbstractContextManager["Tree"]:
        raise NotImplementedError

    def check_whole(self, item: Any) -> None:
        """Refuse an item with lost chunks, which would read as zeros."""
        raise NotImplementedError

    def read(self, item: Any) -> Any:
        from anndata.io import read_elem

        self.check_whole(item)
        with silenced():  # about each part's old layout
            return read_elem(item)


def _arrays_in(item: Any) -> Iterator[Any]:
    if hasattr(item, "shape"):
        yield item
    else:
        for key in item:
            yield from _arrays_in(item[key])


def _count_chunks(shape: tuple[int, ...], chunk: tuple[int, ...]) -> int:
    return math.prod(-(-length // step) for length, step in zip(shape, chunk, strict=True))


def _lacks(name: str, lost: int, chunks: int) -> str:
    return f"'{visible(name.strip('/'))}' lacks {lost:,} of its {chunks:,} chunks"


def check_hdf5_chunks(item: Any, source: Source) -> None:
    """Refuse an array, or a group of them, that lacks chunks.

    HDF5 stores every chunk that was written, also one of zeros.
    """
    for array in _arrays_in(item):
        if not array.size or array.is_virtual or array.external:
            continue
        chunks = 1
        stored = int(array.id.get_storage_size() > 0)
        if array.chunks:
            chunks = _count_chunks(array.shape, array.chunks)
            stored = array.id.get_num_chunks()
        if stored < chunks:
            raise source.damage(
                f"{_lacks(array.name, chunks - stored, chunks)}, which were never written. Did the "
                "program that wrote it stop early?"
            )


def whole_hdf5(array: Any, source: Source) -> Any:
    """All of an array, once it is known to be there and to fit into memory."""
    check_hdf5_chunks(array, source)
    source.must_fit(array.size * array.dtype.itemsize, f"'{visible(array.name.strip('/'))}'")
    return array[()]


def check_zarr_chunks(item: Any, source: Source) -> None:
    is_sparse = str(item.attrs.get("encoding-type")).endswith("_matrix")
    for array in _arrays_in(item):
        is_blosc = array.shards is None and "blosc" in str(array.compressors[-1:]).lower()
        stored = 0
        for name, size, start in _chunk_files(array, source):
            if not size or (is_blosc and int.from_bytes(start[12:], "little") != size):
                raise source.damage(
                    f"it is damaged: the chunk '{visible(name)}' is empty or cut short."
                )
            stored += 1
        chunks = _count_chunks(array.shape, array.shards or array.chunks)
        if stored >= chunks or not (is_sparse or array.ndim == 2):
            continue
        lacks = _lacks(array.path, chunks - stored, chunks)
        if is_sparse or not stored:
            raise source.damage(f"it is damaged or cut short: {lacks}.")
        raise source.damage(
            f"it may be damaged or cut short: {lacks}, which are either lost or all zeros. If it "
            "is whole, save it again with zarr's write_empty_chunks=True, or in another format."
        )


def _chunk_files(array: Any, source: Source) -> Iterator[tuple[str, int, bytes]]:
    """Yield the name, the size and the first bytes of each chunk's file.

    zarr's own count of them fails in a zip.
    """
    if source.is_folder:
        for path in (source.path / array.path).rglob("*[0-9]"):
            if path.is_file():
                with path.open("rb") as file:
                    start = file.read(_BLOSC_HEADER)
                yield path.relative_to(source.path).as_posix(), path.stat().st_size, start
        return
    with source.archive() as archive:
        within = f"{array.path}/" if array.path else ""
        for member in archive.infolist():
            if member.filename.startswith(within) and member.filename[-1].isdecimal():
                with archive.open(member) as content:
                    yield member.filename, member.file_size, content.read(_BLOSC_HEADER)


def run_in_subprocess(script: str, *arguments: str, given: bytes = b"") -> bytes:
    """Run a Python script with `given` on its standard input, and return what it prints."""
    command = [sys.executable, "-P", "-c", script, *arguments]
    done = subprocess.run(command, input=given, capture_output=True)
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ValueError(last_line or "its reader crashed")
    return done.stdout


def stored_bytes(item: Any) -> int:
    if hasattr(item, "shape"):
        return int(np.prod(item.shape or 0, dtype=object)) * (item.dtype.itemsize or 8)
    return sum(stored_bytes(item[key]) for key in item)

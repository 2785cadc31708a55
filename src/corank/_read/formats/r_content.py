"""The bytes of an R file as a stream, in which large vectors can be left until they are needed."""

import bz2
import gzip
import io
import lzma
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from corank._core.arrays import Array
from corank._core.progress import Report, reporting
from corank._read.source import TEXT_COST, Source, blaming

_STEP = 1 << 24  # bytes between two looks at the memory and the progress
_COMPRESSIONS = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_ZSTD = b"\x28\xb5\x2f\xfd"


class Content:
    """Is read from start to end, and refuses to keep more than fits into memory."""

    def __init__(self, source: Source, file: IO[bytes], packed: IO[bytes], report: Report) -> None:
        self.source = source
        self.file = file
        self.kept = 0
        self._packed = packed
        self._report = report
        self._next_look = _STEP
        at = packed.tell()
        self._megabytes = packed.seek(0, os.SEEK_END) // 10**6
        packed.seek(at)

    def take(self, size: int) -> bytes:
        self.kept += size
        if self.kept > self._next_look:
            self.source.must_fit(TEXT_COST * self.kept, "reading it")
            self._show_progress()
            self._next_look = self.kept + _STEP
        return self._exactly(size)

    def skip(self, size: int) -> None:
        for start in range(0, size, _STEP):
            self._exactly(min(_STEP, size - start))
            self._show_progress()

    def rest(self) -> bytes:
        blocks = []
        while block := self.file.read(_STEP):
            blocks.append(block)
            self.source.must_fit(TEXT_COST * sum(map(len, blocks)), "reading it")
        return b"".join(blocks)

    def _exactly(self, size: int) -> bytes:
        if len(found := self.file.read(size)) < size:
            raise EOFError("it ends too early")
        return found

    def _show_progress(self) -> None:
        self._report(self._packed.tell() // 10**6, self._megabytes)


@contextmanager
def open_content(source: Source) -> Iterator[Content]:
    with ExitStack() as stack:
        file: Any = stack.enter_context(source.packed())
        packed = file
        for _ in ("R's own compression", "one that was put around it"):
            start = file.read(6)
            file.seek(0)
            if start.startswith(_ZSTD):
                raise source.error('it is compressed with zstd. Save it with compress = "gzip".')
            for magic, library in _COMPRESSIONS.items():
                if start.startswith(magic):
                    file = io.BufferedReader(stack.enter_context(library.open(file)), 1 << 16)
        progress = reporting(source.overrides.shows_progress, task="Read", steps="MB")
        yield Content(source, file, packed, stack.enter_context(progress))


@dataclass(eq=False)
class Skipped:
    """A vector that is still in the file."""

    source: Source
    version: tuple[int, ...]  # of the file, when it was first read
    start: int
    dtype: np.dtype[Any]
    length: int
    values: Array | None = None

    def __len__(self) -> int:
        return self.length

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        fetch([self])
        return np.asarray(self.values, dtype)

    def __iter__(self) -> Iterator[Any]:
        return iter(np.asarray(self))


def version_of(source: Source) -> tuple[int, ...]:
    if not source.path.is_file():
        return ()
    status = source.path.stat()
    return status.st_size, status.st_mtime_ns


def fetch(vectors: list[Any]) -> None:
    """Read those of these vectors that were skipped, in one pass over their file."""
    waiting = {one for one in vectors if isinstance(one, Skipped) and one.values is None}
    if not waiting:
        return
    first, *_ = in_order = sorted(waiting, key=lambda one: one.start)
    with blaming(first.source), open_content(first.source) as content:
        if version_of(first.source) != first.version:
            raise first.source.error("it has changed since it was read.")
        for one in in_order:
            content.skip(one.start - content.file.tell())
            one.values = np.frombuffer(content.take(one.length * one.dtype.itemsize), one.dtype)

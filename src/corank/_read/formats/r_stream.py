"""R's serialisation, as in .rds and .rda files -> a tree of items. No R code is run.

Every type that R writes is read, since any of them may stand before what is wanted. A large
object's genes and graphs stay in the file until they are used. "R Internals" describes the format.
"""

import re
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from corank._core.arrays import Array
from corank._read.formats.r_content import Content, Skipped, open_content, version_of
from corank._read.source import Source

MISSING_INTEGER = -(2**31)
_DEEPEST = 100_000  # calls. A plot's environments nest far deeper than Python's usual limit.
_SELDOM_NEEDED = {"assays", "graphs", "neighbors", "images", "misc", "tools"}  # slots
_LARGE = 1 << 20  # bytes of a vector
_KEPT_AT_ONCE = 1 << 27  # bytes, which are cheaper to keep than to unpack a second time
_HAS_ATTRIBUTES = 1 << 9
_HAS_TAG = 1 << 10
_IS_LATIN_1 = 1 << 14


class Type(IntEnum):
    SYMBOL = 1
    PAIRS = 2
    ENVIRONMENT = 4
    LOGICAL = 10
    INTEGER = 13
    REAL = 14
    TEXT = 16
    LIST = 19
    BYTE_CODE = 21
    POINTER = 22
    WEAK_REFERENCE = 23
    S4 = 25
    ALTERNATIVE = 238
    NULL = 254
    REFERENCE = 255


_LINKED = {2, 3, 5, 6, 17}  # pairlists, functions, promises, calls and dots
_CONSTANTS = {241, 242, 250, 251, 252, 253, 254}  # NULL, and R's own environments and marks
_NAMED_ENVIRONMENTS = {247, 248, 249}  # such as a package's
_PRIMITIVES = {7, 8}
_STRING = 9
_LISTS = {19, 20}
_DTYPES = {10: "i4", 13: "i4", 14: "f8", 15: "c16", 24: "u1"}
# Within byte code, calls and pairlists have a form of their own.
_REPEATED, _FIRST_OF_REPEATED = 243, 244
_CALLS = {2, 6, 239, 240}
_CALLS_WITH_ATTRIBUTES = {239, 240}


@dataclass(eq=False)
class Item:
    """One R object. `value` is an array or a range, a list of texts or of items, or a name."""

    type: int
    value: Any = None
    slots: dict[str, "Item"] = field(default_factory=dict)  # its attributes
    tags: list[str] = field(default_factory=list)  # the names of a pairlist's items


def read_objects(source: Source) -> dict[str, Item]:
    """Read the objects of an .rda file by their names. That of an .rds file has the name ""."""
    with open_content(source) as content, _deep_recursion():
        form = content.take(2)
        if is_workspace := form == b"RD":
            content.file.readline(8)
            form = content.take(2)
        if form[:1] not in (b"X", b"B", b"A"):
            raise ValueError("it does not start as R's files do")
        stream = _Ascii(content.rest()) if form[:1] == b"A" else _Binary(content, form[:1])
        root = _Reader(stream).whole()
        content.rest()  # a compressed file ends with its checksum
    return dict(zip(root.tags, root.value or (), strict=True)) if is_workspace else {"": root}


@contextmanager
def _deep_recursion() -> Iterator[None]:
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual, _DEEPEST))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)


class _Binary:
    def __init__(self, content: Content, form: bytes) -> None:
        self._content = content
        self._order = ">" if form == b"X" else "<"
        self._integer = struct.Struct(f"{self._order}i").unpack
        self.string = content.take

    def integer(self) -> int:
        return int(self._integer(self._content.take(4))[0])

    def numbers(self, dtype: str, length: int, *, may_wait: bool) -> Array | Skipped:
        content = self._content
        kind = np.dtype(self._order + dtype)
        size = length * kind.itemsize
        if not (may_wait and size >= _LARGE and content.kept + size > _KEPT_AT_ONCE):
            return np.frombuffer(content.take(size), kind)
        start = content.file.tell()
        content.skip(size)
        return Skipped(content.source, version_of(content.source), start, kind, length)


class _Ascii:
    """What `ascii = TRUE` writes: a line for each number or text."""

    def __init__(self, content: bytes) -> None:
        self._lines = iter(content.lstrip().splitlines())

    def integer(self) -> int:
        word = next(self._lines)
        return MISSING_INTEGER if word == b"NA" else int(word)

    def numbers(self, dtype: str, length: int, **_: bool) -> Array:
        if dtype == "i4":
            return np.array([self.integer() for _ in range(length)], dtype)
        words = [next(self._lines).decode() for _ in range(length * (1 + (dtype == "c16")))]
        if dtype == "u1":
            return np.array([int(word, 16) for word in words], dtype)
        values = [float.fromhex(x) if "x" in x else float(x.replace("NA", "nan")) for x in words]
        return np.array(values, np.float64).view(dtype)

    def string(self, length: int) -> bytes:
        line = re.sub(rb"\\(\?)|(\\.)", lambda found: found[1] or found[2], next(self._lines))
        return line.decode("unicode_escape").encode("latin-1")


class _Reader:
    def __init__(self, stream: _Binary | _Ascii) -> None:
        self._stream = stream
        self._known: list[Item] = []  # what later items may refer to
        self._unneeded = 0  # how many slots that are seldom needed enclose the next item

    def whole(self) -> Item:
        version, _written_by, _needs = (self._stream.integer() for _ in range(3))
        if version == 3:
            self._stream.string(self._stream.integer())  # the writer's own encoding
        return self._item()

    def _item(self, flags: int | None = None) -> Item:
        if flags is None:
            flags = self._stream.integer()
        kind = flags & 0xFF
        if kind in _CONSTANTS:
            return Item(Type.NULL)
        if kind == Type.REFERENCE:
            return self._known[((flags >> 8) or self._stream.integer()) - 1]
        if kind in _LINKED:
            return self._pairs(flags)
        if kind == Type.ALTERNATIVE:
            return self._alternative()
        item = Item(kind)
        if kind == Type.SYMBOL:
            item.value = self._text()
            self._known.append(item)
        elif kind in _NAMED_ENVIRONMENTS:
            self._stream.integer()
            item.value = [self._text() for _ in range(self._length())]
            self._known.append(item)
        elif kind == Type.ENVIRONMENT:
            self._known.append(item)
            self._stream.integer()  # whether it is locked
            for _part in ("enclosure", "frame", "table", "attributes"):
                self._item()
        else:
            self._fill(item, flags)
            if flags & _HAS_ATTRIBUTES:
                item.slots = self._attributes()
        return item

    def _fill(self, item: Item, flags: int) -> None:
        """Read the value of an item whose attributes follow it."""
        kind = item.type
        if kind in _DTYPES:
            # Seurat's tables of each layer's cells and genes are logical, and always needed.
            may_wait = kind != Type.LOGICAL and self._unneeded > 0
            item.value = self._stream.numbers(_DTYPES[kind], self._length(), may_wait=may_wait)
        elif kind == Type.TEXT:
            item.value = [self._text() for _ in range(self._length())]
        elif kind in _LISTS:
            item.value = [self._item() for _ in range(self._length())]
        elif kind == _STRING:
            item.value = self._text(flags)
        elif kind in _PRIMITIVES:
            self._stream.string(self._length())
        elif kind == Type.BYTE_CODE:
            self._stream.integer()  # how many of its calls are repeated
            self._skip_byte_code()
        elif kind in (Type.POINTER, Type.WEAK_REFERENCE):
            self._known.append(item)
            if kind == Type.POINTER:
                self._item()
                self._item()
        elif kind != Type.S4:
            raise ValueError(f"R has no type {kind}")

    def _length(self) -> int:
        length = self._stream.integer()
        if length == -1:  # a long vector has its length in two halves
            length = (self._stream.integer() << 32) + self._stream.integer() % 2**32
        if length < 0:
            raise ValueError("a length is negative")
        return length

    def _text(self, flags: int | None = None) -> str | None:
        if flags is None:
            flags = self._stream.integer()
        length = self._stream.integer()
        if flags & 0xFF != _STRING or length < -1:
            raise ValueError("a text is missing")
        if length == -1:
            return None
        encoding = "latin-1" if flags & _IS_LATIN_1 else "utf-8"
        return self._stream.string(length).decode(encoding, "replace")

    def _attributes(self) -> dict[str, Item]:
        pairs = self._item()
        return dict(zip(pairs.tags, pairs.value or (), strict=False))

    def _pairs(self, flags: int) -> Item:
        """Follow a chain of cells, each of which may have attributes and a tag."""
        item = Item(flags & 0xFF, [])
        while flags & 0xFF in _LINKED:
            if flags & _HAS_ATTRIBUTES:
                item.slots = self._attributes() | item.slots
            tag = self._item().value if flags & _HAS_TAG else ""
            item.tags.append(tag if isinstance(tag, str) else "")
            is_unneeded = item.tags[-1] in _SELDOM_NEEDED
            self._unneeded += is_unneeded
            item.value.append(self._item())
            self._unneeded -= is_unneeded
            flags = self._stream.integer()
        self._item(flags)  # the end: NULL, or a function's body
        return item

    def _alternative(self) -> Item:
        """Read a vector that R keeps in a short form, such as 1:100."""
        name = self._item().value[0].value
        state = self._item()
        item = Item(Type.NULL)  # of a package's own form, which only that package can expand
        if name in ("compact_intseq", "compact_realseq"):
            length, first, step = map(int, state.value)
            kind = Type.INTEGER if name == "compact_intseq" else Type.REAL
            item = Item(kind, range(first, first + length * step, step))
        elif name.startswith("wrap_"):
            item = Item(state.value[0].type, state.value[0].value)
        elif name == "deferred_string":
            numbers = state.value[0].value
            texts = [None if x != x or x == MISSING_INTEGER else f"{x:.15g}" for x in numbers]
            item = Item(Type.TEXT, texts)
        item.slots = self._attributes()
        return item

    def _skip_byte_code(self) -> None:
        self._item()  # the instructions
        for _ in range(self._length()):
            kind = self._stream.integer()
            if kind == Type.BYTE_CODE:
                self._skip_byte_code()
            else:
                self._skip_constant(kind)

    def _skip_constant(self, kind: int) -> None:
        if kind == _REPEATED:
            self._stream.integer()
            return
        if kind == _FIRST_OF_REPEATED:
            self._stream.integer()
            kind = self._stream.integer()
        if kind not in _CALLS:
            self._item()
            return
        if kind in _CALLS_WITH_ATTRIBUTES:
            self._item()
        self._item()  # the tag
        self._skip_constant(self._stream.integer())
        self._skip_constant(self._stream.integer())

"""Bytes -> lines of text, which are read as often as needed and never held whole."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice

from corank.io.source import NotTextError, Source

_BLOCK = 1 << 20
_HEAD_LINES = 5000
_HEAD_CHARACTERS = 1 << 16
_BYTES_PER_CELL = 20  # of memory, while a table is parsed
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]


class Text:
    """Lines that end in a plain newline."""

    def __init__(self, lines: Callable[[], Iterable[str]], encoding: str = "utf-8") -> None:
        self._lines = lines
        self.encoding = encoding

    @classmethod
    def of(cls, content: str) -> "Text":
        return cls(lambda: io.StringIO(content, newline=None))

    def __iter__(self) -> Iterator[str]:
        return iter(self._lines())

    def rewritten(self, rewrite: Callable[[int, str], str]) -> "Text":
        """Each line through a function of its number, from 1, and its text."""
        return Text(lambda: (rewrite(*line) for line in enumerate(self, 1)), self.encoding)

    @cached_property
    def head(self) -> list[str]:
        """Enough lines to tell a format by."""
        lines = []
        size = 0
        for line in islice(self, _HEAD_LINES):
            lines.append(line)
            if (size := size + len(line)) > _HEAD_CHARACTERS and len(lines) >= 8:
                break
        return lines


def decode(source: Source) -> Text:
    encoding = source.overrides.encoding or _detect(source)

    def lines() -> Iterator[str]:
        try:
            with source.stream() as file, io.TextIOWrapper(file, encoding) as text:
                for number, line in enumerate(text, 1):
                    if "\0" in line:
                        raise source.error("it holds binary data.", f"line {number}")
                    yield line if number > 1 else line.removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise source.error(f"{error}. Check {source.overrides.flag('encoding')}.") from None

    return Text(lines, encoding)


def encoding_of(content: bytes) -> str:
    import chardet

    found = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content))
    if found["encoding"] is None:
        raise NotTextError
    name = found["encoding"].lower()
    return "utf-8" if content.isascii() and "16" not in name else name.removesuffix("-sig")


def _detect(source: Source) -> str:
    """Past the file's start, only the bytes beyond ASCII say anything. The rest need no memory."""
    with source.stream() as file:
        telling = [start := file.read(_BLOCK // 16) + file.readline(_BLOCK)]
        cells = len(re.findall(rb"[^\s,;|]+", start)) * source.size / max(len(start), 1)
        source.must_fit(_BYTES_PER_CELL * cells, "reading this much text")
        while b"\0" not in start and (block := file.read(_BLOCK) + file.readline(_BLOCK)):
            if not block.isascii():
                telling += set(re.findall(rb"[\x80-\xff]+", block))
    return encoding_of(b" ".join(telling))

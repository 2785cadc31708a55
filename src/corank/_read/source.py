"""A file to read, with the user's overrides and the limits on its size."""

import gzip
import io
import math
import os
import re
import sys
import zipfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from corank._core.errors import (
    CorankWarning,
    DamageError,
    InputError,
    is_called_from_python,
    option,
)
from corank._core.machine import total_memory
from corank._core.text import cause_of, quoted, some, visible

STANDARD_INPUT = "-"
IN_MEMORY = "adata"  # what messages call an AnnData that is no file
TEXT_COST = 5  # bytes of memory for a byte that is unpacked whole, and then parsed
_START = 1 << 14  # bytes, more than the longest header that numpy reads
_GZIP = b"\x1f\x8b"

_BLOCK = 1 << 20
_HEAD_LINES = 5000
_HEAD_CHARACTERS = 1 << 16
_BYTES_PER_CELL = 20  # of memory, while a table is parsed
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]


Made = TypeVar("Made")


class NotTextError(Exception):
    """The bytes are text in none of the usual encodings."""


@dataclass(frozen=True)
class Overrides:
    """None leaves it to the guess."""

    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    id_column: str | int | None = None
    columns: Sequence[str | int] | str | None = None
    transpose: bool | None = None
    distances: bool | None = None
    allow_missing: bool = False
    for_labels: bool = False  # every column is wanted as text, and none as a coordinate
    all_components: bool = False  # the user says how many to keep, whatever an AnnData does
    may_be_lists: bool = False  # of neighbours, so that a table of text may hold IDs
    are_lists: bool = False  # and the user has said so
    shows_progress: bool = False  # of a slow reading
    of_embedding: bool = False  # the command has a second set of these options for them

    def flag(self, keyword: str, value: object = None) -> str:
        """Name one of these options in a message, as the caller would type it."""
        if is_called_from_python():
            return f"{option(keyword, value)} in corank.read"
        return option(f"embedding_{keyword}" if self.of_embedding else keyword, value)


def npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], Any]:
    """Read the shape and the dtype from the header of a .npy file."""
    from numpy.lib import format as npy

    is_first_version = npy.read_magic(file) == (1, 0)
    read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def split_part(spec: str) -> tuple[str, str | None]:
    """Split FILE::NAME into the file and the name of its part, which may be None."""
    if "::" not in spec or os.path.exists(spec):
        return spec, None
    path, _, part = spec.partition("::")
    return path, part or None


def path_of(spec: str) -> Path:
    """The file of FILE::NAME."""
    return Path(split_part(spec)[0]).expanduser()


class OpenFiles:
    """What was opened or parsed so far, so that the parts of one file share one reading of it."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._made: dict[Hashable, Any] = {}

    def once(self, key: Hashable, make: Callable[[ExitStack], Made]) -> Made:
        """Call `make` only the first time. What it puts on the stack is closed at the end."""
        if key not in self._made:
            self._made[key] = make(self._stack)
        return self._made[key]


_open_files: ContextVar[OpenFiles | None] = ContextVar("open_files", default=None)


@contextmanager
def files_kept_open() -> Iterator[OpenFiles]:
    """Keep the files that are read open until the outermost of these blocks ends."""
    if (files := _open_files.get()) is not None:
        yield files
        return
    with ExitStack() as stack:
        files = OpenFiles(stack)
        stack.callback(_open_files.reset, _open_files.set(files))
        yield files


class Source:
    def __init__(self, spec: str, overrides: Overrides) -> None:
        self.file, self.part = split_part(spec)
        self.path = Path(self.file).expanduser()
        self.overrides = overrides
        self.name = "standard input" if spec == STANDARD_INPUT else visible(spec)

    def holding(self, content: bytes) -> "Source":
        """A member of this archive, which goes by the archive's name."""
        member = Source(self.file, self.overrides)
        member.name = self.name
        member.part = self.part
        vars(member)["_piped"] = content
        return member

    def error(self, cause: str, place: str = "") -> InputError:
        return InputError(f"{self.name}{place and ', '}{place}: {cause}")

    def damage(self, cause: str) -> DamageError:
        return DamageError(f"{self.name}: {cause}")

    def must_fit(self, size: float, what: str = "it") -> None:
        if size > total_memory():
            raise self.error(
                f"{what} needs about {size / 1e9:,.1f} GB, "
                f"and this machine has {total_memory() / 1e9:,.1f} GB "
                "of memory. Only a file that is memory-mapped, such as a plain .npy, may be larger."
            )

    def library(self, module: str, extra: str) -> Any:
        """Import the reader of a rare format."""
        try:
            return import_module(module)
        except ImportError:
            raise self.error(
                f"reading it needs {module.partition('.')[0]}. "
                f"Install corank with its extra: corank[{extra}]."
            ) from None

    def part_names_columns(self) -> None:
        """Take the NAME of FILE::NAME for a choice of columns, in a format that holds one table."""
        if self.part is not None:
            self.overrides = replace(self.overrides, columns=self.part)

    @property
    def may_hold_answers(self) -> bool:
        """Whether a search's results could be meant. A table of labels looks much the same."""
        overrides = self.overrides
        is_chosen = overrides.for_labels or overrides.columns or self.part
        return overrides.may_be_lists and not is_chosen

    def has_no_parts(self) -> None:
        if self.part is not None:
            raise self.error("it holds one array, and has no parts to choose.")

    def choose(self, parts: Sequence[str], kind: str) -> str:
        """The part that was asked for, or the only one."""
        if self.part in parts or (self.part is None and len(parts) == 1):
            return self.part or parts[0]
        if not parts:
            raise self.error(f"it holds no {kind}.")
        problem = (
            f"there is no {kind} {quoted(self.part)}"
            if self.part
            else f"it holds more than one {kind}"
        )
        raise self.error(
            f"{problem}. Choose among {some(parts, 20)}, "
            f"as in {visible(self.file)}::{visible(parts[0])}"
        )

    def choose_array(self, shapes: Mapping[str, tuple[int, ...]], kind: str) -> str:
        """The name of the array that was asked for, or of the only likely one.

        Scalars and vectors beside one matrix leave no doubt.
        """
        matrices = [name for name, shape in shapes.items() if len(shape) == 2 and min(shape) > 1]
        if self.overrides.for_labels:
            matrices = [
                n for n, shape in shapes.items() if 1 < max(shape, default=0) == math.prod(shape)
            ]
        return self.choose(list(shapes) if self.part or not matrices else matrices, kind)

    @property
    def suffix(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    @property
    def identity(self) -> Hashable:
        """A key that all parts of one file share. What came through a pipe is no file."""
        if self.is_folder or self._piped is None:
            return os.path.realpath(self.path)
        return self

    @property
    def is_folder(self) -> bool:
        return self.file != STANDARD_INPUT and self.path.is_dir()

    @cached_property
    def is_plain_file(self) -> bool:
        """Whether it can be mapped, or handed to a library by its path."""
        with self.packed() as file:
            return self._piped is None and file.read(2) != _GZIP

    @cached_property
    def size(self) -> float:
        """The size in bytes once it is unpacked.

        Gzip states none beyond 4 GB, so the ratio of its start has to tell.
        """
        with self.packed() as file:
            is_gzip = file.read(2) == _GZIP
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            if not is_gzip:
                return size
            with gzip.open(file) as unpacking:
                return len(unpacking.read(1 << 24)) * size / file.tell()

    @contextmanager
    def stream(self) -> Iterator[IO[bytes]]:
        """The content from its start, unpacked as it is read."""
        with self.packed() as file:
            is_gzip = file.read(2) == _GZIP
            file.seek(0)
            with gzip.open(file) if is_gzip else file as unpacked:
                yield cast(IO[bytes], unpacked)

    @cached_property
    def content(self) -> bytes:
        self.must_fit(TEXT_COST * self.size, "reading it")
        with self.stream() as file:
            return self._read_all(file)

    def open(self) -> IO[bytes]:
        """The content, for a reader that jumps about in it."""
        return self.path.open("rb") if self.is_plain_file else io.BytesIO(self.content)

    def archive(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(self.path if self.is_plain_file else io.BytesIO(self.content))

    def packed(self) -> IO[bytes]:
        """The bytes as they are stored."""
        return self.path.open("rb") if self._piped is None else io.BytesIO(self._piped)

    @cached_property
    def _piped(self) -> bytes | None:
        """All of a pipe, which can be read only once."""
        if self.file != STANDARD_INPUT and self.path.is_file():
            return None
        with (
            open(sys.stdin.fileno(), "rb", closefd=False)
            if self.file == STANDARD_INPUT
            else self.path.open("rb") as file
        ):
            return self._read_all(file)

    def _read_all(self, file: IO[bytes]) -> bytes:
        content = io.BytesIO()
        if (start := file.read(_START)).startswith(b"\x93NUMPY"):  # its header tells its size
            shape, dtype = npy_header(io.BytesIO(start))
            self.must_fit(TEXT_COST * dtype.itemsize * math.prod(shape), "reading it")
        content.write(start)
        while content.write(file.read(1 << 26)):
            self.must_fit(TEXT_COST * content.tell(), "reading it")
        return content.getvalue()


@contextmanager
def blaming(source: Source) -> Iterator[None]:
    """Turn any error in reading into one that names the file.

    Libraries raise errors of every kind on a damaged file, and one written in Rust panics.
    """
    try:
        yield
    except (InputError, CorankWarning, KeyboardInterrupt, SystemExit):
        raise
    except MemoryError:
        raise source.error("it is too large for the memory that is free.") from None
    except NotTextError:
        raise source.error("it is binary, where text is expected.") from None
    except BaseException as error:
        if isinstance(error, OSError) and error.filename is not None:
            raise source.error(f"{str(error.strerror).lower()}.") from None
        raise source.damage(
            f"it is damaged, cut short, or not what its name says ({cause_of(error)})."
        ) from error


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
        """The text with each line passed through a function of its number, from 1, and its text."""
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
    """Guess the encoding of a file of text, and refuse one that is too large to parse.

    Past the file's start, only the bytes beyond ASCII say anything. The rest need no memory.
    """
    with source.stream() as file:
        telling = [start := file.read(_BLOCK // 16) + file.readline(_BLOCK)]
        cells = len(re.findall(rb"[^\s,;|]+", start)) * source.size / max(len(start), 1)
        source.must_fit(_BYTES_PER_CELL * cells, "reading this much text")
        while b"\0" not in start and (block := file.read(_BLOCK) + file.readline(_BLOCK)):
            if not block.isascii():
                telling += set(re.findall(rb"[\x80-\xff]+", block))
    return encoding_of(b" ".join(telling))

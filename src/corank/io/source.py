"""A file to read, with the user's overrides and the limits on its size."""

import gzip
import io
import math
import os
import sys
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import IO, Any, cast

from corank._base.errors import CorankWarning, DamageError, InputError
from corank._base.machine import total_memory
from corank._base.text import cause_of, quoted, some, visible

STANDARD_INPUT = "-"
TEXT_COST = 5  # bytes of memory for a byte that is unpacked whole, and then parsed
_START = 1 << 14  # bytes, more than the longest header that numpy reads
_GZIP = b"\x1f\x8b"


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
    flag_prefix: str = ""  # the command has a second set of flags for the embeddings

    def flag(self, name: str) -> str:
        return (
            f"--no-{self.flag_prefix}{name[3:]}"
            if name.startswith("no-")
            else f"--{self.flag_prefix}{name}"
        )


def npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], Any]:
    """The shape and the dtype."""
    from numpy.lib import format as npy

    is_first_version = npy.read_magic(file) == (1, 0)
    read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def split_part(spec: str) -> tuple[str, str | None]:
    """FILE::NAME -> the file and the name of its part."""
    if "::" not in spec or os.path.exists(spec):
        return spec, None
    path, _, part = spec.partition("::")
    return path, part or None


def path_of(spec: str) -> Path:
    """The file of FILE::NAME."""
    return Path(split_part(spec)[0]).expanduser()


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
        """In a format that holds one table, FILE::NAME picks columns."""
        if self.part is not None:
            self.overrides = replace(self.overrides, columns=self.part)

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
        """Scalars and vectors beside one matrix leave no doubt."""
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
    def is_folder(self) -> bool:
        return self.file != STANDARD_INPUT and self.path.is_dir()

    @cached_property
    def is_plain_file(self) -> bool:
        """Whether it can be mapped, or handed to a library by its path."""
        with self._packed() as file:
            return self._piped is None and file.read(2) != _GZIP

    @cached_property
    def size(self) -> float:
        """Unpacked. Gzip states none beyond 4 GB, so the ratio of its start has to tell."""
        with self._packed() as file:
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
        with self._packed() as file:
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

    def _packed(self) -> IO[bytes]:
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
    """Libraries raise errors of every kind on a damaged file, and one written in Rust panics."""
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

"""A file to read, with the user's overrides and the limits on its size."""

import gzip
import io
import os
import sys
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

import psutil

from corank._errors import InputError
from corank._text import quoted, some, visible

STANDARD_INPUT = "-"
TEXT_COST = 5  # bytes of memory for a byte of text, while it is decoded and parsed
_GZIP = b"\x1f\x8b"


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
    flag_prefix: str = ""  # the command has a second set of flags for the embeddings

    def flag(self, name: str) -> str:
        return (
            f"--no-{self.flag_prefix}{name[3:]}"
            if name.startswith("no-")
            else f"--{self.flag_prefix}{name}"
        )


def split_part(spec: str) -> tuple[str, str | None]:
    """FILE::NAME -> the file and the name of its part."""
    if "::" not in spec or os.path.exists(spec):
        return spec, None
    path, _, part = spec.partition("::")
    return path, part or None


def memory() -> int:
    return int(psutil.virtual_memory().total)


class Source:
    def __init__(self, spec: str, overrides: Overrides) -> None:
        self.file, self.part = split_part(spec)
        self.path, self.overrides = Path(self.file).expanduser(), overrides
        self.name = "standard input" if spec == STANDARD_INPUT else visible(spec)

    def error(self, cause: str, place: str = "") -> InputError:
        return InputError(f"{self.name}{place and ', '}{place}: {cause}")

    def must_fit(self, size: float, what: str = "it") -> None:
        if size > memory():
            raise self.error(
                f"{what} needs about {size / 1e9:,.1f} GB, "
                f"and this machine has {memory() / 1e9:,.1f} GB "
                "of memory. Only a plain .npy file may be larger."
            )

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

    @property
    def suffix(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def unpacked(self) -> bytes | None:
        """The content, unless it can be read from the path as it is."""
        if self.file != STANDARD_INPUT and self.path.is_file():
            with self.path.open("rb") as file:
                return self._gunzip(file) if file.read(2) == _GZIP else None
        with (
            open(sys.stdin.fileno(), "rb", closefd=False)
            if self.file == STANDARD_INPUT
            else self.path.open("rb") as file
        ):
            content = self._read_all(file)
        return self._gunzip(io.BytesIO(content)) if content.startswith(_GZIP) else content

    def open(self) -> IO[bytes]:
        return self.path.open("rb") if self.unpacked is None else io.BytesIO(self.unpacked)

    def text_bytes(self) -> bytes:
        if self.unpacked is None:
            self.must_fit(TEXT_COST * self.path.stat().st_size, "reading this much text")
        return self.unpacked or self.path.read_bytes()

    def archive(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(self.path if self.unpacked is None else io.BytesIO(self.unpacked))

    def _gunzip(self, file: IO[bytes]) -> bytes:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        with gzip.open(file) as unpacking:
            # Gzip states no size beyond 4 GB, so the ratio so far has to tell.
            return self._read_all(unpacking, lambda: size / file.tell())

    def _read_all(
        self, file: IO[bytes] | gzip.GzipFile, whole_by_part: Callable[[], float] = lambda: 1
    ) -> bytes:
        content = io.BytesIO()
        while content.write(file.read(1 << 26)):
            self.must_fit(TEXT_COST * content.tell() * whole_by_part(), "reading it")
        return content.getvalue()

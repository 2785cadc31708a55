"""The kinds of file that corank writes. An output replaces only a file of its own kind."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from corank._base.errors import InputError
from corank._base.files import PathLike
from corank._base.text import visible


class OutputKind(NamedTuple):
    name: str
    recognises: Callable[[Path], bool]


def check_replaceable(path: PathLike, kind: OutputKind) -> None:
    """Refuse to write over a file of another kind. An empty file has nothing to lose."""
    file = Path(path)
    if file.is_file() and file.stat().st_size and not kind.recognises(file):
        raise InputError(
            f"{visible(file)} exists, and is not {kind.name}. Choose another name, or replace it "
            "with --force (force=True)."
        )


def _starts_with(pattern: bytes, path: Path) -> bool:
    with path.open("rb") as file:
        return re.match(pattern, file.read(1 << 20)) is not None


def _is_archive(kind: str, path: Path) -> bool:
    from corank._base.archive import kind_of_archive

    return kind_of_archive(path) == kind


def _is_coordinates(path: Path) -> bool:
    """Nothing tells our array from another, so any .npy counts as one."""
    if path.suffix.lower() == ".npy":
        return _starts_with(rb"\x93NUMPY", path)
    return _starts_with(rb"(id[,\t])?([a-z-]+)_1([,\t]\2_\d+)*\r\n", path)


def _is_figure(path: Path) -> bool:
    """Matplotlib signs what it draws."""
    return _starts_with(rb"\x89PNG|<\?xml|%PDF", path) and b"Matplotlib" in path.read_bytes()


REPORT = OutputKind(
    "a report of corank's", partial(_starts_with, rb"<!doctype html>\n<!-- corank report -->")
)
SAVED_RUN = OutputKind("a saved run", partial(_is_archive, "run"))
SMALL_VECTORS = OutputKind("a file of corank's small vectors", partial(_is_archive, "vectors"))
CURVES = OutputKind(
    "a table of corank's curves", partial(_starts_with, rb"embedding,k,[^\n]*,exact\r\n")
)
POINT_SCORES = OutputKind(
    "a table of corank's point scores", partial(_starts_with, rb"row,embedding,k,q_nx,")
)
COORDINATES = OutputKind("a file of coordinates that corank wrote", _is_coordinates)
FIGURE = OutputKind("a figure that corank drew", _is_figure)
MERGED_LABELS = OutputKind("a table of merged clusters", partial(_starts_with, rb"row,merged"))

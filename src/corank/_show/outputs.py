"""The kinds of file that corank writes, and what each may replace.

Without `force`, an output replaces only an empty file, or an output of the same kind that nobody
has changed. A report and an archive hold their own checksum. Any other output has it in a hidden
file beside it. That is one file for each output, so that parallel runs and several users in one
folder never write the same list.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from corank._core.errors import InputError, option
from corank._core.files import PathLike, hidden_name, replacing
from corank._core.text import visible
from corank._show.ledger import Checksums, Standing, is_empty_file

if TYPE_CHECKING:
    from corank._core.arrays import Array

_REPORT_START = b"<!doctype html>\n<!-- corank report -->\n"
_REPORT_SEAL = re.compile(rb"<!-- sha256 of the rest: ([0-9a-f]{64}) -->\n")

_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}


class OutputKind(NamedTuple):
    name: str  # for messages
    listed_as: str | None = None  # its name in a list of checksums, unless it holds its own
    standing_by_content: Callable[[Path], Standing] = lambda path: Standing.OURS


def check_replaceable(path: PathLike, kind: OutputKind) -> None:
    """Refuse to write over anything that somebody could miss."""
    file = Path(os.path.realpath(path))
    if not file.is_file() or is_empty_file(file):
        return
    standing = Standing.OURS
    if kind.listed_as is not None:
        standing = _checksums_of(file, kind.listed_as).standing(file.name)
    if standing is Standing.OURS:
        standing = kind.standing_by_content(file)
    if standing is Standing.OURS:
        return
    if standing is Standing.CHANGED:
        why = "was changed after corank wrote it"
    elif kind.listed_as is None:  # its content would show it
        why = f"is not {kind.name}"
    else:
        why = f"is not known to be {kind.name}"
    raise InputError(
        f"{visible(path)} exists, and {why}. Choose another name, or replace it with "
        f"{option('force', True)}."
    )


@contextmanager
def writing(path: PathLike, kind: OutputKind, *, force: bool) -> Iterator[Path]:
    """Yield a draft to write an output into, of a kind that has its checksum beside it."""
    assert kind.listed_as is not None
    if not force:  # the file may have been changed while the work went on
        check_replaceable(path, kind)
    file = Path(os.path.realpath(path))
    checksums = _checksums_of(file, kind.listed_as)
    with checksums.writing(file.name, path, is_ours=not force) as draft:
        yield draft


def _checksums_of(file: Path, kind: str) -> Checksums:
    checksums = Checksums(file.with_name(f"{hidden_name(file)}.corank"), kind)
    checksums.read()
    return checksums


def sealed_report(page: bytes) -> bytes:
    """The page, with the checksum by which a later run sees that nobody has edited it."""
    rest = page.removeprefix(_REPORT_START)
    checksum = hashlib.sha256(rest).hexdigest()
    return _REPORT_START + f"<!-- sha256 of the rest: {checksum} -->\n".encode() + rest


def _standing_of_report(path: Path) -> Standing:
    with path.open("rb") as file:
        if file.read(len(_REPORT_START)) != _REPORT_START:
            return Standing.FOREIGN
        seal = _REPORT_SEAL.fullmatch(file.readline(200))
        if seal is None:  # before release 0.5, reports had none
            return Standing.OURS
        is_whole = hashlib.sha256(file.read()).hexdigest() == seal[1].decode()
    return Standing.OURS if is_whole else Standing.CHANGED


def _standing_of_archive(kind: str, path: Path) -> Standing:
    from corank._core.archive import is_unchanged, kind_of_archive

    if kind_of_archive(path) != kind:
        return Standing.FOREIGN
    return Standing.OURS if is_unchanged(path) else Standing.CHANGED


REPORT = OutputKind("a report of corank's", None, _standing_of_report)

SAVED_RUN = OutputKind("a saved run", None, partial(_standing_of_archive, "run"))

SMALL_VECTORS = OutputKind(
    "a file of corank's small vectors", None, partial(_standing_of_archive, "vectors")
)

FAISS_INDEX = OutputKind("an index that corank wrote", "index")
FAISS_SUFFIXES = (".faiss", ".index")

CURVES = OutputKind("a table of corank's curves", "curves")

POINT_SCORES = OutputKind("a table of corank's point scores", "point scores")

COORDINATES = OutputKind("a file of coordinates that corank wrote", "coordinates")

FIGURE = OutputKind("a figure that corank drew", "figure")

MERGED_LABELS = OutputKind("a table of corank's merged clusters", "merged clusters")


def write_csv(frame: Any, path: PathLike, separator: str = ",") -> None:
    """Write a DataFrame as CSV that is safe to open in a spreadsheet."""
    from corank._read.tables.cells import guarded

    words = frame.select_dtypes(exclude="number")
    with replacing(path) as file:
        # Only with this line ending does the writer quote a lone carriage return in a name.
        frame.assign(**{name: words[name].map(guarded) for name in words}).to_csv(
            file, sep=separator, index=False, lineterminator="\r\n"
        )


def check_suffix(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (*_SEPARATORS, ".npy"):
        raise InputError(f"{path}: coordinates are written as .csv, .tsv or .npy.")


def write_coordinates(
    path: PathLike, values: "Array", names: list[str] | None, prefix: str
) -> None:
    import numpy as np

    suffix = Path(path).suffix.lower()
    if suffix == ".npy":
        with replacing(path) as file:
            np.save(file, values)
        return
    import pandas as pd

    frame = pd.DataFrame(values, columns=[f"{prefix}_{c + 1}" for c in range(values.shape[1])])
    if names:
        frame.insert(0, "id", names)
    write_csv(frame, path, _SEPARATORS[suffix])

"""The table of formats, and `read`. A new format is one module and one line here."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from corank._arrays import is_sparse, row_blocks
from corank._errors import CorankWarning, InputError
from corank._files import PathLike
from corank._text import visible
from corank.io.frames import read_parquet
from corank.io.h5ad import open_cells, read_h5ad
from corank.io.matlab import read_mat
from corank.io.matrix_market import read_mtx
from corank.io.numpy_files import read_npy, read_npz
from corank.io.qiime import read_artifact
from corank.io.roles import counts_rows
from corank.io.source import Overrides, Source
from corank.io.table import Table, noted, transposed
from corank.io.text import read_text
from corank.io.workbooks import read_workbook


class Format(NamedTuple):
    read: Callable[[Source], Table]
    suffixes: tuple[str, ...] = ()
    magic: bytes | None = None  # first bytes that outrank the suffix


FORMATS = {
    "text": Format(read_text),
    "npy": Format(read_npy, (".npy",), b"\x93NUMPY"),
    "npz": Format(read_npz, (".npz",)),
    "parquet": Format(read_parquet, (".parquet", ".pq"), b"PAR1\x15"),
    "workbook": Format(read_workbook, (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")),
    "mat": Format(read_mat, (".mat",), b"MATLAB "),
    "mtx": Format(read_mtx, (".mtx",), b"%%MatrixMarket"),
    "qza": Format(read_artifact, (".qza",)),
    "h5ad": Format(read_h5ad, (".h5ad",), b"\x89HDF"),
}
_REFUSED = {
    **dict.fromkeys(
        (".pkl", ".pickle", ".joblib", ".pt", ".pth"),
        "pickles can run code, and are never loaded. Save the array with numpy.save.",
    ),
    **dict.fromkeys(
        (".rds", ".rda", ".rdata"),
        "R's own files cannot be read. Export the matrix with write.csv.",
    ),
}


def read(
    path: PathLike,
    *,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
    header: bool | None = None,
    id_column: str | int | None = None,
    columns: Sequence[str | int] | str | None = None,
    transpose: bool | None = None,
    distances: bool | None = None,
) -> Table:
    """Read a file of points or distances. docs/files.md lists the formats and the rules.

    "FILE::NAME" picks a sheet, an array, a part of an .h5ad or some columns of a table, and "-" is
    standard input. Each option overrides a guess, as the command's flag of the same name does.
    Columns are given by name, or by number from 1; `id_column="none"` says that there is none.
    """
    options = {name: value for name, value in locals().items() if name != "path"}
    return read_source(Source(os.fspath(path), Overrides(**options)))


def read_source(source: Source) -> Table:
    with blaming(source):
        table = replace(FORMATS[format_of(source)].read(source), source=source.name)
    return finish(table, source)


def read_own_embeddings(
    source: Source, *, at_least_one: bool = True
) -> tuple[Table, dict[str, Table]]:
    """The data and the embeddings of an .h5ad."""
    with blaming(source):
        if format_of(source) != "h5ad":
            raise source.error("name an embedding after the data. Only an .h5ad holds both.")
        with open_cells(source) as cells:
            table, named = cells.data_and_embeddings(source.part, at_least_one=at_least_one)
    return finish(table, source), named


@contextmanager
def blaming(source: Source) -> Iterator[None]:
    """Libraries raise errors of every kind on a damaged file, and one written in Rust panics."""
    try:
        yield
    except (InputError, CorankWarning, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        if isinstance(error, OSError) and error.filename is not None:
            raise source.error(f"{str(error.strerror).lower()}.") from None
        cause = visible(" ".join(str(error).split())[:200]) or type(error).__name__
        raise source.error(
            f"it is damaged, cut short, or not what its name says ({cause})."
        ) from error


def format_of(source: Source) -> str:
    if (given := source.overrides.format) is not None:
        if given not in FORMATS:
            raise InputError(f"Unknown format {given!r}. The formats are: {', '.join(FORMATS)}.")
        return given
    with source.open() as file:
        start = file.read(16)
    if not start:
        raise source.error("it is empty.")
    if source.suffix in _REFUSED:
        raise source.error(_REFUSED[source.suffix])
    by_magic = (name for name, one in FORMATS.items() if one.magic and start.startswith(one.magic))
    by_suffix = (name for name, one in FORMATS.items() if source.suffix in one.suffixes)
    return next(by_magic, None) or next(by_suffix, "text")


def finish(table: Table, source: Source) -> Table:
    """Decide what no format states: which way round it is, and whether it holds distances."""
    overrides = source.overrides
    if overrides.transpose is not None:
        table = replace(table, _may_transpose=False)
    if overrides.transpose:
        table = transposed(table, "transposed")
    if not (
        _holds_distances(table, source) if overrides.distances is None else overrides.distances
    ):
        return table
    if len(table.shape) == 2 and table.shape[0] != table.shape[1]:
        raise source.error(
            f"it has {table.shape[0]:,} rows and {table.shape[1]:,} columns, "
            "but a distance matrix is square."
        )
    if _same_names(table) and table.row_names != table.column_names:
        place = {name: c for c, name in enumerate(table.column_names or [])}
        order = [place[name] for name in table.row_names or []]
        table = noted(
            table,
            "columns put in the order of the rows",
            values=table.values[:, order],
            column_names=table.row_names,
        )
    return replace(table, distances=True)


def _same_names(table: Table) -> bool:
    rows, columns = table.row_names, table.column_names
    return bool(
        rows
        and columns
        and set(rows) == set(columns)
        and len(set(rows)) == len(rows)
        and not counts_rows(rows)
    )


def _holds_distances(table: Table, source: Source) -> bool:
    values, n = table.values, len(table)
    if table.shape != (n, n) or n < 3 or is_sparse(values):
        return False
    named = _same_names(table)
    place = {name: c for c, name in enumerate(table.column_names or [])}
    own = [place[name] for name in table.row_names or []] if named else np.arange(n)
    diagonal = values[np.arange(n), own].astype(np.float64)
    rounding = 1e-6 * abs(float(values[0].max()))  # 1 - cosine leaves some on the diagonal
    zero_diagonal = bool(np.all(abs(diagonal) <= rounding))
    if named and zero_diagonal:
        return True
    looks = "has the same names on both axes, but its diagonal is not zero"
    if not named:
        if not np.allclose(diagonal, 1) and not (zero_diagonal and values.min() >= -rounding):
            return False
        blocks = row_blocks(n, n, 1 << 22)
        symmetric = all(
            np.allclose(values[rows], values[:, rows].T, atol=rounding) for rows in blocks
        )
        if symmetric == zero_diagonal:
            return symmetric
        looks = (
            "looks like similarities" if symmetric else "has a zero diagonal, but is not symmetric"
        )
    flag = source.overrides.flag
    raise source.error(
        f"this square table {looks}. Say whether it holds distances with {flag('distances')} "
        f"or {flag('no-distances')}."
    )

"""The table of formats, and `read`. A new format is one module and one line here."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from corank._base.errors import InputError
from corank._base.files import PathLike
from corank._spaces.validation import MAX_POINTS
from corank.io.formats.arff import read_arff
from corank.io.formats.arrow import read_arrow, read_parquet
from corank.io.formats.cell_ranger import matrix_in
from corank.io.formats.fcs import read_fcs
from corank.io.formats.json_lines import read_json
from corank.io.formats.matlab import read_mat
from corank.io.formats.matrix_market import read_mtx
from corank.io.formats.numpy_files import read_npy, read_npz
from corank.io.formats.orange import read_orange
from corank.io.formats.origin import data_and_embeddings
from corank.io.formats.phylip import read_phylip
from corank.io.formats.plink import ids_beside, read_plink
from corank.io.formats.qiime import read_artifact
from corank.io.formats.r_objects import open_r
from corank.io.formats.shards import read_shards
from corank.io.formats.stores import ZARR_MARKS, Store, open_hdf5, open_zarr, zarr_within
from corank.io.formats.text import read_text
from corank.io.formats.vectors import read_bin, read_safetensors, read_vecs
from corank.io.formats.word2vec import is_word2vec_binary, read_word2vec_binary
from corank.io.formats.workbooks import read_workbook
from corank.io.source import NotTextError, Overrides, Source, blaming
from corank.io.tables.squares import settle_distances
from corank.io.tables.table import Table, transposed


class Format(NamedTuple):
    read: Callable[[Source], Table]
    suffixes: tuple[str, ...] = ()
    magic: tuple[bytes, ...] = ()  # first bytes that outrank the suffix
    has_columns: bool = False  # `FILE::NAME` picks columns, and not an array


def _read_store(source: Source) -> Table:
    with _open_store(source) as store:
        return store.table()


def _read_shards(source: Source) -> Table:
    return read_shards(source, read_source)


FORMATS = {
    "text": Format(read_text, has_columns=True),
    "jsonl": Format(
        partial(read_text, read=read_json), (".jsonl", ".ndjson", ".json"), has_columns=True
    ),
    "arff": Format(partial(read_text, read=read_arff), (".arff",), has_columns=True),
    "orange": Format(partial(read_text, read=read_orange), has_columns=True),
    "phylip": Format(partial(read_text, read=read_phylip)),
    "plink": Format(partial(read_text, read=read_plink), (".mibs",)),
    "workbook": Format(read_workbook, (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")),
    "parquet": Format(read_parquet, (".parquet", ".pq"), (b"PAR1\x15",), has_columns=True),
    "arrow": Format(
        read_arrow,
        (".arrow", ".arrows", ".feather", ".ipc"),
        (b"ARROW1\0\0", b"FEA1"),
        has_columns=True,
    ),
    "npy": Format(read_npy, (".npy",), (b"\x93NUMPY",)),
    "npz": Format(read_npz, (".npz",)),
    "mat": Format(read_mat, (".mat",), (b"MATLAB ",)),
    "safetensors": Format(read_safetensors, (".safetensors",)),
    "fvecs": Format(partial(read_vecs, dtype="<f4"), (".fvecs",)),
    "ivecs": Format(partial(read_vecs, dtype="<i4"), (".ivecs",)),
    "bvecs": Format(partial(read_vecs, dtype="u1"), (".bvecs",)),
    "fbin": Format(partial(read_bin, dtype="<f4"), (".fbin",)),
    "ibin": Format(partial(read_bin, dtype="<i4"), (".ibin",)),
    "u8bin": Format(partial(read_bin, dtype="u1"), (".u8bin",)),
    "i8bin": Format(partial(read_bin, dtype="i1"), (".i8bin",)),
    "diskann": Format(partial(read_bin, dtype=None)),
    "word2vec": Format(read_word2vec_binary),
    "mtx": Format(read_mtx, (".mtx",), (b"%%MatrixMarket",)),
    "qza": Format(read_artifact, (".qza",)),
    "fcs": Format(
        read_fcs, (".fcs",), (b"FCS2.0 ", b"FCS3.0 ", b"FCS3.1 ", b"FCS3.2 "), has_columns=True
    ),
    "hdf5": Format(_read_store, (".h5", ".hdf5", ".h5mu"), (b"\x89HDF",)),
    "h5ad": Format(_read_store, (".h5ad",)),
    "zarr": Format(_read_store),
    "r": Format(_read_store, (".rds", ".rda", ".rdata")),
    "shards": Format(_read_shards, has_columns=True),
}
_PICKLES = (".pkl", ".pickle", ".joblib", ".pt", ".pth")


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
    allow_missing: bool = False,
) -> Table:
    """Read a file of points or distances. docs/files.md lists the formats and the rules.

    Each option overrides a guess, as the command's flag of the same name does.

    Parameters
    ----------
    path
        A file or a folder. "`FILE::NAME`" picks a sheet, an array, a part of an AnnData or some
        columns, and "-" is standard input.
    format
        Such as "text", "jsonl" or "npy".
    encoding, separator, decimal
        Of text: such as "cp1251", "tab" and ",".
    skip_rows
        How many rows stand above the table.
    header
        Whether the first row names the columns.
    id_column
        The rows' names: a column's name, its number from 1, or "none".
    columns
        The coordinates, by name or by number from 1, such as "x,y" or "2:10".
    transpose
        Whether the points are the file's columns.
    distances
        Whether the file holds distances, not points.
    allow_missing
        Read empty cells as NaN, for `assess(..., drop_missing=True)`.

    Returns
    -------
    Table

    Examples
    --------
    >>> import corank
    >>> import pathlib, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = pathlib.Path(folder.name, "a.csv")
    >>> _ = path.write_text("id;x;y\\na;0,5;1\\nb;2,5;3\\n")
    >>> table = corank.read(path)
    >>> table.row_names, table.values.tolist()
    (['a', 'b'], [[0.5, 1.0], [2.5, 3.0]])
    >>> folder.cleanup()
    """
    overrides = Overrides(
        format=format,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        skip_rows=skip_rows,
        header=header,
        id_column=id_column,
        columns=columns,
        transpose=transpose,
        distances=distances,
        allow_missing=allow_missing,
    )
    return read_source(Source(os.fspath(path), overrides))


def read_source(source: Source) -> Table:
    with blaming(source):
        try:
            table = FORMATS[format_of(source)].read(source)
        except NotTextError:
            raise source.error(
                f"it is binary, in an unknown format. corank reads: {', '.join(FORMATS)}."
            ) from None
    if (
        len(table) > MAX_POINTS
        and not source.overrides.distances
        and not source.overrides.transpose
    ):
        raise source.error(f"it has {len(table):,} rows, but corank takes at most {MAX_POINTS:,}.")
    return _finish(replace(table, source=source.name), source)


def holds_embeddings(source: Source) -> bool:
    """Whether it is an AnnData, or another format's cells."""
    with blaming(source):
        if FORMATS[format_of(source)].read is not _read_store:
            return False
        with _open_store(source) as store:
            return store.is_annotated


def read_own_embeddings(
    source: Source, *, at_least_one: bool = True
) -> tuple[Table, dict[str, Table]]:
    """The data and the embeddings of an AnnData."""
    with blaming(source), _open_store(source) as store:
        cells, part = store.cells()
        table, named = data_and_embeddings(cells, part, at_least_one=at_least_one)
    return _finish(table, source), named


def format_of(source: Source) -> str:
    if (given := source.overrides.format) is not None:
        if given not in FORMATS:
            raise InputError(f"Unknown format {given!r}. The formats are: {', '.join(FORMATS)}.")
        return given
    if source.is_folder:
        if any((source.path / mark).is_file() for mark in ZARR_MARKS) or source.suffix == ".zarr":
            return "zarr"
        return "mtx" if matrix_in(source.path) else "shards"
    with source.stream() as file:
        start = file.read(4096)
    if not start:
        raise source.error("it is empty.")
    if source.suffix in _PICKLES:
        raise source.error(
            "pickles can run code, and are never loaded. Save the array with numpy.save."
        )
    if source.suffix in (".zip", ".zarr") and zarr_within(source) is not None:
        return "zarr"
    by_magic = (name for name, known in FORMATS.items() if start.startswith(known.magic))
    by_suffix = (name for name, known in FORMATS.items() if source.suffix in known.suffixes)
    other = "plink" if ids_beside(source) else "text"
    if is_word2vec_binary(start):
        other = "word2vec"
    elif source.suffix == ".bin" and b"\0" in start[:8]:
        other = "diskann"
    return next(by_magic, None) or next(by_suffix, other)


def _open_store(source: Source) -> AbstractContextManager[Store]:
    return {"zarr": open_zarr, "r": open_r}.get(format_of(source), open_hdf5)(source)


def _finish(table: Table, source: Source) -> Table:
    """Decide what no format states: which way round it is, and whether it holds distances."""
    if source.overrides.transpose is not None:
        table = replace(table, may_transpose=False)
    if source.overrides.transpose:
        table = transposed(table, "transposed")
    return settle_distances(table, source)

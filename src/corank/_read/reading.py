"""The table of formats, and `read`. A new format is one module and one line here."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array, is_sparse, row_blocks
from corank._core.errors import InputError
from corank._core.files import PathLike
from corank._core.spaces.validation import MAX_POINTS
from corank._core.text import count, quoted, some
from corank._read.formats.answers.hits import read_trec_run
from corank._read.formats.arrays import read_mat, read_npy, read_npz
from corank._read.formats.cell_ranger import matrix_in, read_mtx
from corank._read.formats.distances import ids_beside, read_phylip, read_plink
from corank._read.formats.fcs import read_fcs
from corank._read.formats.r_objects import open_r
from corank._read.formats.records import (
    arrow_batches,
    json_records,
    parquet_batches,
    read_arrow,
    read_batches,
    read_json,
    read_parquet,
    read_records,
)
from corank._read.formats.stores import ZARR_MARKS, Store, open_hdf5, open_zarr, zarr_within
from corank._read.formats.text import read_arff, read_artifact, read_orange, read_text
from corank._read.formats.vectors import (
    is_word2vec_binary,
    read_bin,
    read_safetensors,
    read_vecs,
    read_word2vec_binary,
)
from corank._read.formats.workbooks import read_workbook
from corank._read.origins.tables import CellFile
from corank._read.source import NotTextError, Overrides, Source, blaming, decode
from corank._read.table import About, Table, transposed, typed
from corank._read.tables.cells import counts_rows
from corank._read.tables.roles import refuse_possible_ids
from corank._read.tables.shapes import settle_distances

Read = Callable[[Source], Table]
# Rows of these formats are read as of one file, so that their columns get one set of roles.
_STREAMS: dict[str, tuple[Callable[[Source], Iterator[Any]], Callable[..., Table]]] = {
    ".parquet": (parquet_batches, read_batches),
    ".pq": (parquet_batches, read_batches),
    ".arrow": (arrow_batches, read_batches),
    ".feather": (arrow_batches, read_batches),
    ".jsonl": (lambda shard: json_records(decode(shard), shard), read_records),
    ".ndjson": (lambda shard: json_records(decode(shard), shard), read_records),
}
_TABLES = (
    *(".npy", ".npz", ".safetensors", ".fvecs", ".ivecs", ".bvecs"),
    *(".h5", ".hdf5", ".csv", ".tsv"),
)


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
    "trec": Format(partial(read_text, read=read_trec_run), (".trec", ".run")),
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
    """Read a file of points or distances. docs/files.md lists the formats, and how they are read.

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
    table = read_source(Source(os.fspath(path), overrides))
    refuse_possible_ids(table, of_embedding=False)
    return table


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


def has_part(source: Source, name: str) -> bool:
    """Whether the file's cells have a part of this name."""
    with blaming(source), _open_store(source) as store:
        cells, _ = store.cells()
        try:
            cells.find(name)
        except InputError:
            return False
    return True


def names_a_part(source: Source) -> bool:
    """Whether FILE::NAME names a part of the cells, and not only an object or a modality."""
    if source.part is None or source.part.startswith(("uns/", "varm/")):
        return source.part is not None
    with blaming(source), _open_store(source) as store:
        return store.cells()[1] is not None


@contextmanager
def open_cells(source: Source, excluded: Collection[str]) -> Iterator[CellFile]:
    """Open a file of cells. Errors within the block are the caller's to blame on it."""
    with ExitStack() as stack:
        with blaming(source):
            cells, part = stack.enter_context(_open_store(source)).cells()
            file = CellFile(cells, part, excluded, partial(_finish, source=source))
        yield file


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
    if table.listed_names is not None:
        return table
    if source.overrides.transpose is not None:
        table = replace(table, may_transpose=False)
    if source.overrides.transpose:
        table = transposed(table, "transposed")
    return settle_distances(table, source)


def read_shards(source: Source, read: Read) -> Table:
    """Read a folder of shards as one table. `read` reads one file."""
    paths = _find_shards(source)
    first, last = (path.relative_to(source.path) for path in (paths[0], paths[-1]))
    note = f"{count(len(paths), 'shard')}, from {quoted(first)} to {quoted(last)}"

    def shard(path: Path) -> Source:
        part = Source(str(path), replace(source.overrides, transpose=False, distances=False))
        part.part = source.part
        return part

    if (suffix := shard(paths[0]).suffix) not in _STREAMS:
        return _joined([shard(path) for path in paths], read, source, note)
    items_of, read_items = _STREAMS[suffix]

    def items() -> Iterator[Any]:
        for part in map(shard, paths):
            with blaming(part):
                yield from items_of(part)

    table = read_items(items(), source, note)
    return replace(table, is_regrouped=first.parent != last.parent)


def _find_shards(source: Source) -> list[Path]:
    """List a folder's shards in the order of their numbers.

    Folders named KEY=VALUE are partitions.
    """

    def files_in(folder: Path) -> Iterator[Path]:
        # Hugging Face's datasets keep what `map` and `filter` computed beside their shards.
        for path in (
            p for p in folder.iterdir() if not re.match(r"[._]|cache-\w+\.arrow$", p.name)
        ):
            if path.is_dir() and "=" in path.name:
                yield from files_in(path)
            elif Source(str(path), source.overrides).suffix in (*_STREAMS, *_TABLES):
                yield path

    def in_order(path: Path) -> list[Any]:
        pieces = re.split("([0-9]+)", str(path.relative_to(source.path)))
        return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]

    if (source.path / "_delta_log").exists():
        raise source.error("a Delta table keeps its old files too. Export it as plain Parquet.")
    paths = sorted(files_in(source.path), key=in_order)
    if not paths:
        raise source.error(
            "this directory holds no zarr store, no matrix of Cell Ranger's, and no shards "
            f"({', '.join([*_STREAMS, *_TABLES])})."
        )
    kinds = {re.sub("[0-9a-f-]{16,}|[0-9]+", "0", path.name): path.name for path in paths}
    if len(kinds) > 1:
        raise source.error(
            f"the files in this directory are no shards of one table: {some(kinds.values(), 4)}. "
            "Name one file, or give the shards a directory of their own."
        )
    _check_complete([path.name for path in paths if path.parent == source.path], source)
    return paths


def _check_complete(names: list[str], source: Source) -> None:
    if names and (total := re.search("-of-([0-9]+)", names[0])) and int(total[1]) != len(names):
        raise source.error(
            f"the names promise {count(int(total[1]), 'shard')}, but there are {len(names):,}."
        )
    numbers = [list(map(int, re.findall("[0-9]+", name))) for name in names]
    varying = [own for own in zip(*numbers, strict=False) if len(set(own)) > 1]
    if len(varying) == 1:
        # Shards may also be named after their first rows, which are far apart.
        missing = sorted(
            set(range(varying[0][0], min(varying[0][-1], 2 * len(names)))) - set(varying[0])
        )
        if missing and varying[0][-1] <= 2 * len(names):
            raise source.error(f"the shard of number {missing[0]} is missing.")


def _joined(shards: list[Source], read: Read, source: Source, note: str) -> Table:
    tables = [read(shard) for shard in shards]
    first = replace(tables[0], values=tables[0].values[:0].copy())
    for table in tables:
        own, wanted = ((t.shape[1:], t.column_names) for t in (table, first))
        if own != wanted or list(table.annotations) != list(first.annotations):
            raise source.error(f"{table.source} does not have the columns of {first.source}.")
    if is_sparse(first.values):
        from scipy.sparse import vstack

        values = vstack([table.values for table in tables], "csr")
    else:
        values = _copied(tables, shards, read, source)
    # An index that runs on from shard to shard counts from 0 in the first one alone.
    keys = [table.row_names or next(iter(table.other_keys), []) for table in tables]
    names = [name for own in keys for name in own]
    is_named = any(table.row_names for table in tables) and all(keys) and not counts_rows(names)
    return replace(
        first,
        values=values,
        row_names=names if is_named else None,
        name_use=min(table.name_use for table in tables),
        annotations={
            key: np.concatenate([t.annotations[key] for t in tables]) for key in first.annotations
        },
        notes=[note, *(own for own in typed(first.notes) if own.about != About.STORAGE)],
        other_keys=[names] if counts_rows(names) else [],
        may_transpose=True,
    )


def _copied(tables: list[Table], shards: list[Source], read: Read, source: Source) -> Array:
    dtype = np.result_type(*(table.values.dtype for table in tables))
    shape = (sum(map(len, tables)), tables[0].shape[1])
    source.must_fit(dtype.itemsize * shape[0] * shape[1])
    values = np.empty(shape, dtype)
    start = 0
    for place, shard in enumerate(shards):
        part = tables[place].values
        for rows in row_blocks(len(part), shape[1], 1 << 24):
            # Pages of a map stay in memory until it is closed, so each block maps the file anew.
            fresh = read(shard).values if isinstance(part, np.memmap) and rows.start else part
            values[start:][rows] = fresh[rows]
        start += len(part)
        tables[place] = replace(tables[place], values=np.zeros((len(part), 0)))
    return values

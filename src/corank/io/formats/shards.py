"""A folder of shards: files of one format whose names differ only in their numbers."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from corank._base.arrays import Array, is_sparse, row_blocks
from corank._base.text import count, quoted, some
from corank.io.decoding import decode
from corank.io.formats.arrow import arrow_batches, parquet_batches, read_batches
from corank.io.formats.json_lines import json_records, read_records
from corank.io.source import Source, blaming
from corank.io.tables.column import counts_rows
from corank.io.tables.table import Table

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


def read_shards(source: Source, read: Read) -> Table:
    """`read` reads one file."""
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
    """In the order of their numbers. Folders named KEY=VALUE are partitions."""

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
        notes=[note, *(own for own in first.notes if own != "memory-mapped")],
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

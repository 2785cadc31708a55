"""Parquet, Arrow and Feather, a batch at a time. Only the chosen column of lists is kept."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from corank._base.arrays import Array
from corank._base.errors import silenced
from corank.io.source import Source
from corank.io.tables.building import Vectors
from corank.io.tables.frames import frame_table, with_index
from corank.io.tables.lists import SAMPLE, Stack, add_vectors, choose_list, holds_lists
from corank.io.tables.table import Table

_COPIES = 3  # of the plain columns: in Arrow, in pandas, and as one array
_BATCH_ROWS = 4096
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def read_parquet(source: Source) -> Table:
    return read_batches(parquet_batches(source), source, "Parquet")


def read_arrow(source: Source) -> Table:
    return read_batches(arrow_batches(source), source, "Arrow")


def parquet_batches(source: Source) -> Iterator[Any]:
    parquet = source.library("pyarrow.parquet", "parquet")
    with source.open() as file:
        # By default a whole row group would be held at once.
        reader = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        rows = reader.metadata.num_rows
        seen = 0
        source.must_fit(_COPIES * 8 * rows * reader.metadata.num_columns)
        for batch in reader.iter_batches(_BATCH_ROWS, use_threads=False):
            if not seen:  # lists and text have no stated size, so the first rows have to tell
                source.must_fit(batch.nbytes * rows / max(len(batch), 1))
            seen += len(batch)
            yield batch
    if seen != rows:
        raise ValueError(f"it promises {rows:,} rows, and {seen:,} follow")


def arrow_batches(source: Source) -> Iterator[Any]:
    pa = source.library("pyarrow", "parquet")
    with source.open() as file:
        if (start := file.read(6)).startswith(b"FEA1"):  # Feather 1 has no batches
            source.must_fit(_COPIES * file.seek(0, 2))
            file.seek(0)
            with silenced():  # that this version is deprecated
                table = source.library("pyarrow.feather", "parquet").read_table(file)
            table.validate(full=True)
            yield from table.to_batches()
            return
        is_file = start == b"ARROW1"
        file.seek(-len(_END_OF_STREAM), 2)
        is_whole = is_file or file.read() == _END_OF_STREAM
    if not is_whole:  # a stream that is cut between two batches would read without an error
        raise ValueError("the mark at the end of an Arrow stream is missing")
    with pa.OSFile(str(source.path)) if source.is_plain_file else source.open() as file:
        reader = pa.ipc.open_file(file) if is_file else pa.ipc.open_stream(file)
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            batch.validate(full=True)  # compiled code trusts the offsets
            yield batch
            del batch
            pa.default_memory_pool().release_unused()


def read_batches(batches: Iterator[Any], source: Source, note: str) -> Table:
    pa = source.library("pyarrow", "parquet")
    source.part_names_columns()
    batches = filter(len, batches)
    if (batch := next(batches, None)) is None:
        raise source.error("it holds no rows of numbers.")
    schema = batch.schema
    lists = [
        field.name
        for c, field in enumerate(schema)
        if not pa.types.is_primitive(field.type) and holds_lists(_cells(batch.column(c)[:20]))
    ]
    n_plain = sum(pa.types.is_floating(kind) or pa.types.is_integer(kind) for kind in schema.types)
    chosen = choose_list(
        {name: _cells(batch.column(name)[:SAMPLE]) for name in lists}, n_plain, source
    )
    plain = []
    stack = Stack(source)
    size = 0
    batches = chain(iter([batch]), batches)  # an iterator lets go of its list, and the batch
    for batch in batches:
        if batch.schema.names != schema.names:
            raise source.error("its parts do not all have the same columns.")
        if chosen is not None:
            _add_column(stack, batch.column(chosen), chosen, source)
            # A copy, since the columns of a batch may share one buffer with the vectors.
            batch = batch.drop_columns(lists)
            batch = batch.take(pa.array(range(len(batch)))) if batch.num_columns else batch
        plain.append(pa.Table.from_batches([batch]))
        source.must_fit(_COPIES * (size := size + batch.nbytes))
    frame = pa.concat_tables(plain, promote_options="permissive").to_pandas(
        deduplicate_objects=False
    )
    del plain
    pa.default_memory_pool().release_unused()
    described = (schema.pandas_metadata or {}).get("columns", [])
    categories = [column["name"] for column in described if column["pandas_type"] == "categorical"]
    vectors = None
    if chosen is not None:
        others = [name for name in lists if name != chosen]
        vectors = Vectors(chosen, stack.whole(), others, is_first=schema.names[0] in lists)
    return frame_table(with_index(frame, source), source, note, categories, vectors)


def _cells(column: Any) -> Array:
    return getattr(column, "storage", column).to_numpy(zero_copy_only=False)


def _add_column(stack: Stack, column: Any, name: str, source: Source) -> None:
    import pyarrow as pa
    import pyarrow.compute as pc

    column = getattr(column, "storage", column)  # a tensor is a list inside
    inner = getattr(column.type, "value_type", pa.null())
    if (pa.types.is_floating(inner) or pa.types.is_integer(inner)) and not column.null_count:
        ends = pc.min_max(pc.list_value_length(column)).as_py()
        if 0 < ends["min"] == ends["max"] == (stack.shape[1] or ends["max"]):
            stack.add(_cells(column.flatten()).reshape(len(column), -1))
            return
    add_vectors(stack, _cells(column), name, source, lambda row: f"row {row + 1}")

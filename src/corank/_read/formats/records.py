"""Parquet, Arrow and Feather, a batch at a time. Only the chosen column of lists is kept."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from corank._core.arrays import Array
from corank._core.errors import silenced
from corank._read.formats.answers import records as answers
from corank._read.source import Source, Text
from corank._read.table import Table
from corank._read.tables.building import Vectors, frame_table, with_index
from corank._read.tables.lists import SAMPLE, Stack, add_vectors, choose_list, holds_lists

_COPIES = 3  # of the plain columns: in Arrow, in pandas, and as one array
_BATCH_ROWS = 4096
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"

Record = dict[str, Any]
_MOST_PARTS = 8  # an object with more entries of one kind has one for each point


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
    first = batch[: answers.SAMPLE].to_pylist() if source.may_hold_answers else []
    if read_answers := answers.reader_of_answers(list(map(_with_structs_opened, first)), source):
        rows = (row for one in chain([batch], batches) for row in one.to_pylist())
        return read_answers(map(_with_structs_opened, rows))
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


def _with_structs_opened(record: Record) -> Record:
    lists = {key: value for key, value in record.items() if isinstance(value, list)}
    return _flat({key: value for key, value in record.items() if key not in lists}) | lists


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


def is_json(text: Text) -> bool:
    start = "".join(line[:200] for line in text.head[:5])
    return re.match(r'\s*(\[\s*)?(\{\s*"|\[\s*-?[0-9][-+0-9.eE]*\s*,)', start) is not None


def read_json(text: Text, source: Source) -> Table:
    return read_records(json_records(text, source), source, "JSON Lines")


def json_records(text: Text, source: Source) -> Iterator[Record]:
    start = "".join(line[:200] for line in text.head[:5])
    first_lines = list(islice(filter(str.strip, text), 2))
    is_one_object = start.lstrip()[:1] == "{" and not (
        first_lines[1:] and first_lines[0].rstrip()[-1] == "}"
    )
    is_whole = is_one_object or re.match(r"\s*\[\s*[\[{]", start)
    for number, line in enumerate(["".join(text)] if is_whole else text, 1):
        if not line.strip():
            continue
        try:
            value = json.loads(line)
        except json.JSONDecodeError as error:
            place = f"line {error.lineno if is_whole else number}"
            raise source.error(f"it is no whole JSON record ({error.msg}).", place) from None
        for record in _records_in(value) if is_whole else [value]:
            yield _flat(record) if isinstance(record, dict) else {"vector": record}


def _records_in(value: Any) -> list[Any]:
    """The longest table within one JSON value, in any of the shapes that vector stores answer."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else []
    items = list(value.values())
    if len(items) > _MOST_PARTS and all(isinstance(item, type(items[0])) for item in items):
        if isinstance(items[0], dict):
            return [{"id": name} | item for name, item in value.items()]
        if isinstance(items[0], list) and all(isinstance(x, int | float) for x in items[0]):
            return [{"id": name, "vector": item} for name, item in value.items()]
    inner = max((_records_in(item) for item in items), key=len, default=[])
    columns = {
        k: item for k, item in value.items() if isinstance(item, list) and len(item) == len(inner)
    }
    if len(columns) < 2:
        return inner
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def read_records(records: Iterator[Record], source: Source, note: str) -> Table:
    import pandas as pd

    source.part_names_columns()
    first = list(islice(records, SAMPLE))
    if read_answers := answers.reader_of_answers(first[: answers.SAMPLE], source):
        return read_answers(chain(first, records))
    columns = {name: [record.get(name) for record in first] for name in _keys(first)}
    samples = {name: cells for name, cells in columns.items() if holds_lists(cells)}
    n_plain = sum(type(cells[0]) in (int, float) for cells in columns.values())
    chosen = choose_list(samples, n_plain, source)
    plain = []
    stack = Stack(source)
    for batch in chain([first], iter(lambda: list(islice(records, SAMPLE)), [])):
        if chosen is not None:
            cells = [record.get(chosen) for record in batch]
            add_vectors(stack, cells, chosen, source, lambda row: f"row {row + 1}")
            batch = [{key: record[key] for key in record if key not in samples} for record in batch]
        plain += batch
    frame = pd.DataFrame(plain, columns=_keys(plain))
    vectors = None
    if chosen is not None:
        others = [name for name in samples if name != chosen]
        vectors = Vectors(chosen, stack.whole(), others, is_first=next(iter(columns)) in samples)
    return frame_table(frame, source, note, vectors=vectors)


def _keys(records: Iterable[Record]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))


def _flat(record: Record, prefix: str = "") -> Record:
    """Flatten a nested record, so that {"a": {"b": 1}} has the column a.b."""
    flat: Record = {}
    for key, value in record.items():
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
            value = value[0]  # as a service answers one request
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat

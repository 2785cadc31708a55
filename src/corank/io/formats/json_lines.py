"""JSON Lines: a record or a bare list on each line. Also one JSON array or object of those."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from corank.io.decoding import Text
from corank.io.source import Source
from corank.io.tables.building import Vectors
from corank.io.tables.frames import frame_table
from corank.io.tables.lists import SAMPLE, Stack, add_vectors, choose_list, holds_lists
from corank.io.tables.table import Table

Record = dict[str, Any]
_MOST_PARTS = 8  # an object with more entries of one kind has one for each point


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
    """{"a": {"b": 1}} has the column a.b."""
    flat: Record = {}
    for key, value in record.items():
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
            value = value[0]  # as a service answers one request
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat

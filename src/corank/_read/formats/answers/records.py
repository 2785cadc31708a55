"""Results as records: one for each query with its list, or one for each hit."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from corank._read.formats.answers.hits import columns_of_hits, table_of_ranks
from corank._read.formats.answers.lists import (
    FEWEST,
    FEWEST_NUMBERS,
    MAY_BE_QUERY,
    QUERY,
    are_coordinates,
    could_be_ids,
    may_be_points,
    table_of_lists,
    without_counter,
)
from corank._read.source import Source
from corank._read.table import Table
from corank._read.tables.lists import is_vector_name

Record = dict[str, Any]
SAMPLE = 20  # records, which tell what the keys hold
_ID = re.compile(r"(?i)_?(doc|document|corpus|passage|p)?[_-]?(ids?|no)")
_OF_RESULTS = re.compile(f"{_ID.pattern}|docs|hits|results")


def reader_of_answers(
    first: list[Record], source: Source
) -> Callable[[Iterable[Record]], Table] | None:
    """A reader for all the records, if the first ones hold results."""
    if not (first and source.may_hold_answers):
        return None
    keys = list(dict.fromkeys(key for record in first for key in record))
    lists = {
        key: [_ids_in(record.get(key) or []) for record in first]
        for key in keys
        if all(isinstance(record.get(key), list | None) for record in first)
        and any(record.get(key) for record in first)
    }
    plain = [key for key in keys if key not in lists]
    is_stated = source.overrides.are_lists

    def describe_points(*but: str) -> bool:
        others = {key: [record.get(key) for record in first] for key in plain if key not in but}
        return not is_stated and may_be_points(others)

    if not lists and (places := columns_of_hits(keys)):
        titles = [keys[place] for place in places]
        return None if describe_points(*titles) else partial(_read_hits, keys=titles, source=source)
    is_expected = is_stated or any(map(QUERY.fullmatch, plain))
    if (key := _key_of_ids(lists, is_expected=is_expected)) is None:
        return None
    # Beside a query's ID and its hits, other numbers are such as the time that the search took.
    if not (is_expected and _OF_RESULTS.fullmatch(key)) and describe_points():
        return None
    return partial(_read_lists, key=key, query=_query_key(plain, first[0], source), source=source)


def _ids_in(items: list[Any]) -> list[Any]:
    """A list as it is, or the IDs of hits such as {"id": "d7", "score": 0.8}."""
    if not (items and all(isinstance(item, dict) for item in items)):
        return items
    key = next(filter(_ID.fullmatch, items[0]), None)
    return [item.get(key, item) for item in items]


def _key_of_ids(lists: dict[str, list[list[Any]]], *, is_expected: bool) -> str | None:
    """The key that lists the IDs, if no other list could be a vector."""
    floats = [key for key, rows in lists.items() if _are_all(rows, float)]
    texts = [key for key, rows in lists.items() if _are_all(rows, str)]
    if any(map(is_vector_name, floats)):
        return None
    if any(are_coordinates(next(filter(None, lists[key]))) for key in texts):
        return None
    numbers = [key for key, rows in lists.items() if _are_all(rows, int)]
    found = [key for key in texts if max(map(len, lists[key])) >= FEWEST]
    if floats or is_expected:
        found += [key for key in numbers if _are_numbered_ids(key, lists[key])]
    if len(found) > 1:
        found = [key for key in found if _ID.fullmatch(key)]
    if len(found) != 1:
        return None
    lengths = list(map(len, lists[found[0]]))
    if any(list(map(len, rows)) != lengths for rows in lists.values()):
        return None
    return found[0] if all(_are_in_order(lists[key]) for key in floats) else None


def _are_all(rows: list[list[Any]], kind: type) -> bool:
    kinds = {type(item) for row in rows for item in row}
    return kinds in ({kind}, {int, float}) if kind is float else kinds == {kind}


def _are_numbered_ids(key: str, rows: list[list[int]]) -> bool:
    """Ranks and times rise along each list, and quantised vectors hold some number twice."""
    are_rising = all(row == sorted(row) for row in rows)
    is_long = max(map(len, rows)) >= FEWEST_NUMBERS
    return is_long and not are_rising and not is_vector_name(key) and could_be_ids(rows)


def _are_in_order(rows: list[list[float]]) -> bool:
    """Scores fall and distances rise along each list, and coordinates do neither."""
    steps = np.concatenate([np.diff(row) for row in rows])
    return bool(np.all(steps <= 0) or np.all(steps >= 0))


def _query_key(keys: list[str], record: Record, source: Source) -> str | None:
    if (chosen := source.overrides.id_column) is not None:
        return None if chosen == "none" else str(chosen)
    if titled := list(filter(MAY_BE_QUERY.fullmatch, keys)):
        return min(titled, key=lambda key: "id" not in key.lower())
    texts = [key for key in keys if isinstance(record.get(key), str)]
    if len(texts) > 1:
        flag = source.overrides.flag("id_column")
        raise source.error(f"it is unclear which key names the query. Name it with {flag}.")
    return texts[0] if texts else None


def _read_lists(records: Iterable[Record], key: str, query: str | None, source: Source) -> Table:
    queries = []
    lists = []
    for number, record in enumerate(records, 1):
        if key not in record or (query is not None and record.get(query) is None):
            raise source.error("it lacks its query or its list of IDs.", f"record {number}")
        found = record[key] or []
        lists.append(_ids_in(found) if isinstance(found, list) else found)
        if query is not None:
            queries.append(str(record[query]))
    return table_of_lists(lists, without_counter(queries), source.name)


def _read_hits(records: Iterable[Record], keys: list[str], source: Source) -> Table:
    rows = []
    for number, record in enumerate(records, 1):
        place = f"record {number}"
        if any(record.get(key) is None for key in keys):
            raise source.error("it lacks its query, its document or its rank.", place)
        query, document, rank = (str(record[key]) for key in keys)
        rows.append((place, query, document, rank.removesuffix(".0")))
    return table_of_ranks(rows, source)

"""A list of IDs for each query."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from corank._core.errors import InputError
from corank._core.text import quoted
from corank._read.table import Table
from corank._read.tables.lists import holds_lists

# Titles that may name a query, and those that can name nothing else.
MAY_BE_QUERY = re.compile(r"(?i)(q|query|question|topic)?[ _.-]?(id|name|text)?")
QUERY = re.compile(r"(?i)qid|query|(q|query|question|topic)[ _.-]?id")
_OF_A_HIT = re.compile(r"(?i)score|dist|sim|rel|label|id$|no$|^$|^unnamed|^index$")
# IDs in a list that nobody has said is one. Fewer numbers could be the axes of a map.
FEWEST = 3
FEWEST_NUMBERS = 5


def table_of_answers(lists: Sequence[Sequence[str]], queries: list[str] | None, note: str) -> Table:
    places: dict[str, int] = {}
    values = np.full((len(lists), max(map(len, lists), default=0)), -1, np.int32)
    for row, ids in zip(values, lists, strict=True):
        row[: len(ids)] = [places.setdefault(one, len(places)) for one in ids]
    fields: dict[str, Any] = {"holds_lists": True, "may_transpose": False}
    return Table(values, queries, notes=[note], listed_names=list(places), **fields)


def by_score(scores: Mapping[str, float]) -> list[str]:
    """As in trec_eval: the highest score first, and of equal ones the later ID in the alphabet."""
    return sorted(scores, key=lambda document: (scores[document], document), reverse=True)


def are_coordinates(row: Iterable[Any]) -> bool:
    """Whether these texts are numbers in quotes. IDs such as arXiv's have no sign and exceed 1."""
    numbers = [as_number(cell) for cell in row]
    return not any(map(math.isnan, numbers)) and any(x < 1 and x != 0 for x in numbers)


def as_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def table_of_lists(rows: list[Any], queries: list[str] | None, title: str) -> Table:
    if queries and len(set(queries)) < len(queries):
        twice = next(query for query, times in Counter(queries).items() if times > 1)
        raise InputError(f"In {title}, the query {quoted(twice)} has two lists.")
    if any(isinstance(row, str) or not isinstance(row, Iterable) for row in rows):
        raise InputError(f"{title} needs a list of IDs for each query.")
    rows = [[one for one in row if one not in (None, "", b"", -1)] for row in rows]
    lists = [[as_id(one, title) for one in row] for row in rows]
    for place, ids in enumerate(lists):
        if len(set(ids)) < len(ids):
            twice = next(one for one in ids if ids.count(one) > 1)
            query = quoted(queries[place]) if queries else f"in row {place}, counted from 0,"
            raise InputError(f"In {title}, the query {query} lists {quoted(twice)} twice.")
    if not any(lists):
        raise InputError(f"The lists of {title} hold no neighbour.")
    note = "lists of IDs" if queries else "lists of IDs, in the order of the queries"
    are_numbers = all(isinstance(one, Integral) for row in rows for one in row)
    return replace(table_of_answers(lists, queries, note), lists_numbers=are_numbers)


def leading_titles(titles: list[str]) -> int | None:
    """How many titles precede those that count the ranks, as top1, top2 do. None if none count."""
    for leading in range(min(3, len(titles) - 1)):
        counted = [re.fullmatch(r"(\D*)([0-9]{1,9})(\D*)", title) for title in titles[leading:]]
        numbers = [int(one[2]) for one in counted if one]
        is_family = all(counted) and len({(one[1], one[3]) for one in counted if one}) == 1
        if is_family and numbers[0] <= 1 and set(np.diff(numbers)) == {1}:
            return leading
    return None


def as_id(value: Any, title: str) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if not isinstance(value, str | Integral):
        raise InputError(f"{title} lists {value!r}, which is no ID.")
    return str(value)


def could_be_ids(rows: Iterable[Sequence[Any]]) -> bool:
    """Whether these are whole numbers, with -1 for none, of which no row holds one twice."""
    for row in rows:
        if not all(isinstance(one, Integral) and int(one) >= -1 for one in row):
            return False
        found = [one for one in row if one != -1]
        if len(set(found)) < len(found):
            return False
    return True


def without_counter(queries: list[str]) -> list[str] | None:
    """The queries' names, unless they only count the rows."""
    return None if queries == list(map(str, range(len(queries)))) else queries


def may_be_points(columns: Mapping[str, Sequence[Any]]) -> bool:
    """Whether these other columns could hold points, which the IDs would then only describe."""
    if any(holds_lists(cells) for cells in columns.values()):
        return True
    measured = [cells for title, cells in columns.items() if not _OF_A_HIT.search(title)]
    return sum(map(_has_numbers, measured)) >= 2


def _has_numbers(cells: Sequence[Any]) -> bool:
    return any(not math.isnan(as_number(str(cell))) for cell in cells)

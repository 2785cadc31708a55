"""What a search engine returned: TREC's runs, and lists of text IDs in a table or in JSON.

Each becomes a table of places in its `listed_names`. `_read/named_lists.py` turns those into rows.
"""

import csv
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from corank._core.errors import InputError
from corank._core.text import count, quoted
from corank._read.source import Source, Text
from corank._read.table import Table

_TREC = "A line of a run holds a query, Q0, a document, a rank, a score and the run's name."
_QUERY = re.compile(r"(?i)(q|query|topic)?[ _.-]?(id|name)?")
_FEWEST = 3  # IDs in a list that nobody has said is one


def table_of_answers(lists: Sequence[Sequence[str]], queries: list[str] | None, note: str) -> Table:
    places: dict[str, int] = {}
    values = np.full((len(lists), max(map(len, lists), default=0)), -1, np.int32)
    for row, ids in zip(values, lists, strict=True):
        row[: len(ids)] = [places.setdefault(one, len(places)) for one in ids]
    fields: dict[str, Any] = {"holds_lists": True, "may_transpose": False}
    return Table(values, queries, notes=[note], listed_names=list(places), **fields)


def _by_score(scores: Mapping[str, float]) -> list[str]:
    """As in trec_eval: the highest score first, and of equal ones the later ID in the alphabet."""
    return sorted(scores, key=lambda document: (scores[document], document), reverse=True)


def _content(lines: Iterable[str]) -> Iterable[tuple[int, str]]:
    return ((n, x) for n, x in enumerate(lines, 1) if x.strip("\t\n,; ") and x[0] != "#")


def is_trec_run(text: Text) -> bool:
    lines = (line for _, line in _content(text.head[:20]))
    return re.match(r"\s*\S+\s+[Qq]0\s", next(lines, "")) is not None


def read_trec_run(text: Text, source: Source) -> Table:
    source.has_no_parts()
    scores: dict[str, dict[str, float]] = {}
    for number, line in _content(text):
        place = f"line {number}"
        if len(fields := line.split()) != 6:
            raise source.error(f"it has {count(len(fields), 'field')}. {_TREC}", place)
        query, _, document, rank, score, _ = fields
        if not rank.isdecimal():
            raise source.error(f"the rank {quoted(rank)} is no whole number. {_TREC}", place)
        if not math.isfinite(value := _number(score)):
            raise source.error(f"the score {quoted(score)} is no number. {_TREC}", place)
        if document in (own := scores.setdefault(query, {})):
            raise source.error(f"the query {quoted(query)} lists {quoted(document)} twice.", place)
        own[document] = value
    if not scores:
        raise source.error("it holds no results.")
    lists = list(map(_by_score, scores.values()))
    return table_of_answers(lists, list(scores), "a TREC run, in the order of its scores")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def answers_in_python(given: Any, title: str) -> Table | None:
    """Take lists of text IDs, or a dict by query of lists or of scores. Numbers give None."""
    queries = None
    if isinstance(given, Mapping):
        queries = list(map(str, given))
        rows = [_ranked(one, title) for one in given.values()]
    elif hasattr(given, "itertuples"):
        if all(dtype.kind in "biuf" for dtype in given.dtypes):
            return None
        is_named = list(given.index) != list(range(len(given)))
        queries = list(map(str, given.index)) if is_named else None
        rows = given.astype(object).where(given.notna(), None).to_numpy().tolist()
    elif isinstance(given, list | tuple) or getattr(given, "dtype", np.dtype(int)).kind in "OUST":
        rows = list(given)
        first = next((one for row in rows if isinstance(row, Iterable) for one in row), None)
        if not isinstance(first, str | bytes):
            return None
    else:
        return None
    if any(isinstance(row, str) or not isinstance(row, Iterable) for row in rows):
        raise InputError(f"{title} needs a list of IDs for each query.")
    lists = [[_as_id(one, title) for one in row if one not in (None, "", b"")] for row in rows]
    for place, ids in enumerate(lists):
        if len(set(ids)) < len(ids):
            twice = next(one for one in ids if ids.count(one) > 1)
            query = quoted(queries[place]) if queries else f"in row {place}, counted from 0,"
            raise InputError(f"In {title}, the query {query} lists {quoted(twice)} twice.")
    if not any(lists):
        raise InputError(f"The lists of {title} hold no neighbour.")
    return table_of_answers(lists, queries, "lists of IDs")


def _ranked(answers: Any, title: str) -> Any:
    if not isinstance(answers, Mapping):
        return answers
    if not all(isinstance(score, Real) and math.isfinite(score) for score in answers.values()):
        raise InputError(f"In {title}, each document needs a finite score.")
    return _by_score({_as_id(document, title): score for document, score in answers.items()})


def _as_id(value: Any, title: str) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if not isinstance(value, str | Integral):
        raise InputError(f"{title} lists {value!r}, which is no ID.")
    return str(value)


def answers_in_text(text: Text, source: Source) -> Table | None:
    """Read a file that holds nothing but lists of text IDs. Any other gives None.

    That is tried only where lists could be meant, since a table of labels looks much the same.
    """
    if not source.overrides.may_be_lists or source.overrides.for_labels or source.part:
        return None
    first = next((line.strip() for _, line in _content(text.head)), "")
    given = _in_json(text, first, source) if first[:1] in ("[", "{") else _in_cells(text, source)
    return None if given is None else answers_in_python(given, source.name)


def _in_json(text: Text, first: str, source: Source) -> Any:
    """A dict by query, as BEIR's results; a list of lists; or a record for each query."""
    start = "".join(line[:2000] for line in text.head[:8])
    has_ids = re.search(r'\[\s*"[^"]*"\s*,\s*"[^"]*"\s*,\s*"', start)
    has_scores = re.match(r'\s*\{\s*"[^"]*"\s*:\s*\{\s*"[^"]*"\s*:\s*-?[0-9]', start)
    if not (has_ids or has_scores):
        return None
    try:
        is_by_lines = first[-1] in "]}" and sum(1 for _ in _content(text.head[:9])) > 1
        whole = (
            [json.loads(x) for _, x in _content(text)] if is_by_lines else json.loads("".join(text))
        )
    except json.JSONDecodeError:
        return None  # the reader of records names the place
    if isinstance(whole, dict):
        return whole if _are_answers(whole) else None
    if not isinstance(whole[0], dict):
        return whole
    lists = [key for key, value in whole[0].items() if isinstance(value, list)]
    of_text = [key for key in lists if whole[0][key] and isinstance(whole[0][key][0], str)]
    of_vectors = [key for key in lists if key not in of_text and not re.search("score|dist", key)]
    if len(of_text) != 1 or of_vectors:
        return None
    keys = sorted((key for key in whole[0] if _QUERY.fullmatch(key)), key=lambda x: "id" not in x)
    if lacking := [n for n, one in enumerate(whole, 1) if not {*of_text, *keys[:1]} <= set(one)]:
        raise source.error("it lacks its query or its list of IDs.", f"record {lacking[0]}")
    answers = [record[of_text[0]] for record in whole]
    return _by_query([str(one[keys[0]]) for one in whole], answers, source) if keys else answers


def _are_answers(by_query: dict[str, Any]) -> bool:
    """A table that pandas wrote by its columns or rows has the same keys in every entry."""
    entries = list(by_query.values())
    if all(isinstance(one, dict) for one in entries):
        return any(one.keys() != entries[0].keys() for one in entries)
    is_list = all(isinstance(one, list) for one in entries)
    return is_list and all(isinstance(item, str) for one in entries for item in one)


def _in_cells(text: Text, source: Source) -> Any:
    """A row for each query, perhaps under a header and after the query's own ID."""
    head = [line for _, line in _content(text.head[:12])]
    separator = (
        max("\t,; ", key=lambda one: head[-1].count(one) * (1 + (one != " "))) if head else ","
    )

    def cells_of(line: str) -> list[str]:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        return [cell.strip() for cell in cells]

    sample = [cell for line in head[1:] for cell in cells_of(line)[1:] if cell]
    are_ids = all(
        math.isnan(_number(cell.replace(",", "."))) and " " not in cell for cell in sample
    )
    if not (sample and are_ids and len(cells_of(head[-1])) >= _FEWEST):
        return None
    if any(
        len(set(filter(None, row[1:]))) < sum(map(bool, row[1:])) for row in map(cells_of, head)
    ):
        return None  # categories repeat within a row, and IDs do not
    rows = [cells_of(line) for _, line in _content(text)]
    has_header = source.overrides.header
    if has_header is None:
        numbers = [re.sub(r"\D", "", cell) for cell in rows[0][1:]]
        has_header = all(numbers) and set(np.diff(list(map(int, numbers)))) <= {1}
    title = rows.pop(0)[0] if has_header else None
    if source.overrides.id_column is not None:
        has_queries = source.overrides.id_column != "none"
    elif title is not None:
        has_queries = bool(_QUERY.fullmatch(title))
    else:  # such as q7 before d12
        kinds = [{re.sub(r"\d", "", row[column]) for row in rows if row[1:]} for column in (0, 1)]
        has_queries = len(kinds[0]) == 1 and kinds[0].isdisjoint(kinds[1])
    if not has_queries:
        return rows
    return _by_query([row[0] for row in rows], [row[1:] for row in rows], source)


def _by_query(queries: list[str], lists: list[Any], source: Source) -> Any:
    if queries == list(map(str, range(len(queries)))):  # a counter, and no names
        return lists
    by_query = dict(zip(queries, lists, strict=True))
    if len(by_query) < len(queries):
        twice = next(query for query in by_query if queries.count(query) > 1)
        raise source.error(f"the query {quoted(twice)} has two lists.")
    return by_query

"""What a search engine returned: TREC's runs, and lists of text IDs in a table or in JSON.

Each becomes a table of places in its `listed_names`. `_read/named_lists.py` turns those into rows.
"""

import csv
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from corank._core.errors import InputError
from corank._core.text import count, quoted
from corank._read.source import Source, Text
from corank._read.table import Table

_TREC = "A line of a run holds a query, Q0, a document, a rank, a score and the run's name."
_QUERY = re.compile(r"(?i)(q|query|question|topic)?[ _.-]?(id|name|text)?")
_FEWEST = 3  # IDs in a list that nobody has said is one
_HIT_TITLES = (
    "qid|(query|question|topic)(id)?",
    "pid|docno|(doc|document|corpus|passage)(id)?",
    "rank",
)


class Hit(NamedTuple):
    place: str
    query: str
    document: str
    rank: str
    score: str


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
    lines = [line for _, line in _content(text.head[:20])][:2]  # the first may be any header
    return bool(lines) and all(re.match(r"\s*\S+\s+[Qq]0\s", line) for line in lines)


def read_trec_run(text: Text, source: Source) -> Table:
    source.has_no_parts()
    hits = []
    for number, line in _content(text):
        place = f"line {number}"
        if len(fields := line.split()) != 6:
            raise source.error(f"it has {count(len(fields), 'field')}. {_TREC}", place)
        query, _, document, rank, score, _ = fields
        hits.append(Hit(place, query, document, rank, score))
    return _of_hits(hits, source, "a TREC run, in the order of its scores")


def _of_hits(hits: list[Hit], source: Source, note: str) -> Table:
    scores: dict[str, dict[str, float]] = {}
    ranked: dict[str, list[tuple[int, float]]] = {}
    for place, query, document, rank, score in hits:
        if not rank.isdecimal():
            raise source.error(f"the rank {quoted(rank)} is no whole number. {_TREC}", place)
        if not math.isfinite(value := _number(score)):
            raise source.error(f"the score {quoted(score)} is no number. {_TREC}", place)
        if document in (own := scores.setdefault(query, {})):
            raise source.error(f"the query {quoted(query)} lists {quoted(document)} twice.", place)
        own[document] = value
        ranked.setdefault(query, []).append((int(rank), value))
    if not scores:
        raise source.error("it holds no results.")
    steps = np.vstack([np.diff(sorted(one), axis=0) for one in ranked.values()])
    gains = steps[steps[:, 0] > 0, 1]
    if np.any(gains > 0) and not np.any(gains < 0):
        raise source.error(
            "its scores rise with the rank, as distances do, but a run is read by falling score. "
            "Negate them."
        )
    return table_of_answers(list(map(_by_score, scores.values())), list(scores), note)


def _hits_in_cells(text: Text, source: Source) -> Table | None:
    """Read a table with a row for each hit, under a header or as MS MARCO's three columns."""
    head = [line for _, line in _content(text.head[:200]) if len(line) < 2000]
    if not head:
        return None
    separator = _separator_of(head)
    rows = [_cells_of(line, separator) for line in head]
    titles = [re.sub(r"[ _.-]", "", cell.lower()) for cell in rows[0]]
    found = [[at for at, x in enumerate(titles) if re.fullmatch(one, x)] for one in _HIT_TITLES]
    has_header = all(found)
    if not (has_header or _count_their_hits(rows)):
        return None
    columns = [places[0] for places in found] if has_header else [0, 1, 2]
    hits = []
    for number, line in list(_content(text))[has_header:]:
        if len(cells := _cells_of(line, separator)) != len(titles):
            cause = f"it has {count(len(cells), 'field')}, and the first line has {len(titles)}."
            raise source.error(cause, f"line {number}")
        query, document, rank = (cells[at] for at in columns)
        hits.append(Hit(f"line {number}", query, document, rank, f"-{rank}"))
    return _of_hits(hits, source, "a row for each hit, in the order of their ranks")


def _count_their_hits(rows: list[list[str]]) -> bool:
    """Whether the third of three columns counts 1, 2, 3 over each query's distinct documents."""
    if len(rows) < 10 or any(len(row) != 3 for row in rows):
        return False
    documents: dict[str, set[str]] = {}
    for query, document, rank in rows:
        own = documents.setdefault(query, set())
        own.add(document)
        if rank != str(len(own)) or _is_fraction(query) or _is_fraction(document):
            return False
    return len(documents[rows[0][0]]) >= _FEWEST


def _is_fraction(cell: str) -> bool:
    return not cell.isdecimal() and not math.isnan(_number(cell))


def are_coordinates(row: Iterable[Any]) -> bool:
    """Whether these texts are numbers in quotes. IDs such as arXiv's have no sign and exceed 1."""
    numbers = [_number(cell) for cell in row]
    return not any(map(math.isnan, numbers)) and any(x < 1 and x != 0 for x in numbers)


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
        if leading := _leading_titles(list(map(str, given.columns))):
            given = given.iloc[:, leading - 1 :].set_index(given.columns[leading - 1])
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
    note = "lists of IDs" if queries else "lists of IDs, in the order of the queries"
    return table_of_answers(lists, queries, note)


def _leading_titles(titles: list[str]) -> int | None:
    """How many titles precede those that count the ranks, as top1, top2 do. None if none count."""
    for leading in range(min(3, len(titles) - 1)):
        counted = [re.fullmatch(r"(\D*)([0-9]{1,9})(\D*)", title) for title in titles[leading:]]
        numbers = [int(one[2]) for one in counted if one]
        is_family = all(counted) and len({(one[1], one[3]) for one in counted if one}) == 1
        if is_family and numbers[0] <= 1 and set(np.diff(numbers)) == {1}:
            return leading
    return None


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
    overrides = source.overrides
    if not overrides.may_be_lists or overrides.for_labels or overrides.columns or source.part:
        return None
    first = next((line.strip() for _, line in _content(text.head)), "")
    if first[:1] in ("[", "{"):
        given = _in_json(text, first, source)
    elif (hits := _hits_in_cells(text, source)) is not None:
        return hits
    else:
        given = _in_cells(text, source)
    return None if given is None else answers_in_python(given, source.name)


def _in_json(text: Text, first: str, source: Source) -> Any:
    """A dict by query, as BEIR's results; a list of lists; or a record for each query."""
    start = "".join(line[:2000] for line in text.head[:8])
    has_ids = re.search(r'\[\s*"[^"]*"\s*,\s*"[^"]*"\s*,\s*"', start)
    has_scores = re.match(
        r'\s*\{(\s*"[^"]*"\s*:\s*\{\s*\},)*\s*"[^"]*"\s*:\s*\{\s*"[^"]*"\s*:\s*-?[0-9]', start
    )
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
        return None if are_coordinates(map(str, whole[0])) else whole
    lists = [key for key, value in whole[0].items() if isinstance(value, list)]
    of_text = [key for key in lists if whole[0][key] and isinstance(whole[0][key][0], str)]
    if len(of_text) != 1 or are_coordinates(map(str, whole[0][of_text[0]])):
        return None
    # Scores are as many as the IDs. Other numbers make it a table of vectors with their tags.
    n_floats = sum(isinstance(value, float) for value in whole[0].values())
    if n_floats > 1 or len({len(whole[0][key]) for key in lists}) > 1:
        return None
    keys = _query_keys([key for key in whole[0] if key not in lists], whole[0], source)
    if lacking := [n for n, one in enumerate(whole, 1) if not {*of_text, *keys[:1]} <= set(one)]:
        raise source.error("it lacks its query or its list of IDs.", f"record {lacking[0]}")
    answers = [record[of_text[0]] for record in whole]
    return _by_query([str(one[keys[0]]) for one in whole], answers, source) if keys else answers


def _query_keys(keys: list[str], record: dict[str, Any], source: Source) -> list[str]:
    """The keys that may name a record's query, the likeliest first."""
    if (chosen := source.overrides.id_column) is not None:
        return [] if chosen == "none" else [str(chosen)]
    if titled := sorted(filter(_QUERY.fullmatch, keys), key=lambda key: "id" not in key):
        return titled
    texts = [key for key in keys if isinstance(record[key], str)]
    if len(texts) > 1:
        flag = source.overrides.flag("id_column")
        raise source.error(f"it is unclear which key names the query. Name it with {flag}.")
    return texts


def _are_answers(by_query: dict[str, Any]) -> bool:
    """A table that pandas wrote by its columns or rows has the same keys in every entry."""
    entries = list(by_query.values())
    if all(isinstance(one, dict) for one in entries):
        return any(one.keys() != entries[0].keys() for one in entries)
    is_list = all(isinstance(one, list) for one in entries)
    if not is_list or are_coordinates(map(str, entries[0])):
        return False
    return all(isinstance(item, str) for one in entries for item in one)


def _in_cells(text: Text, source: Source) -> Any:
    """A row for each query, perhaps under a header and after the query's own ID."""
    head = [line for _, line in _content(text.head[:12])]
    separator = _separator_of(head)
    first_rows = [_cells_of(line, separator) for line in head]
    sample = [cell for row in first_rows[1:] for cell in row[1:] if cell]
    are_ids = all(
        math.isnan(_number(cell.replace(",", "."))) and " " not in cell for cell in sample
    )
    if not (sample and are_ids and len(first_rows[-1]) >= _FEWEST):
        return None
    if any(len(set(filter(None, row[1:]))) < sum(map(bool, row[1:])) for row in first_rows):
        return None  # categories repeat within a row, and IDs do not
    rows = [_cells_of(line, separator) for _, line in _content(text)]
    leading = _leading_titles(rows[0])
    has_header = source.overrides.header
    titles = rows.pop(0) if (leading is not None if has_header is None else has_header) else []
    chosen = source.overrides.id_column
    if chosen is not None:
        place = titles.index(str(chosen)) if chosen in titles else 0
        leading = 0 if chosen == "none" else max(place + 1, (leading or 0) if titles else 0)
    elif titles:
        leading = int(bool(_QUERY.fullmatch(titles[0]))) if leading is None else leading
        place = leading - 1
    else:  # such as q7 before d12
        kinds = [{re.sub(r"\d", "", row[column]) for row in rows if row[1:]} for column in (0, 1)]
        leading = int(len(kinds[0]) == 1 and kinds[0].isdisjoint(kinds[1]))
        place = 0
    if not leading:
        return rows
    queries = [row[min(place, len(row) - 1)] for row in rows]
    return _by_query(queries, [row[leading:] for row in rows], source)


def _separator_of(head: list[str]) -> str:
    last = head[-1] if head else ""
    return max("\t,; ", key=lambda one: last.count(one) * (1 + (one != " ")))


def _cells_of(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.strip("\n ")], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _by_query(queries: list[str], lists: list[Any], source: Source) -> Any:
    if queries == list(map(str, range(len(queries)))):  # a counter, and no names
        return lists
    by_query = dict(zip(queries, lists, strict=True))
    if len(by_query) < len(queries):
        twice = next(query for query in by_query if queries.count(query) > 1)
        raise source.error(f"the query {quoted(twice)} has two lists.")
    return by_query

"""Which points are relevant to which queries: from the user's keys to rows."""

import csv
import math
import os
import re
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from corank._core.arrays import Array
from corank._core.errors import InputError, option
from corank._core.problem import Judgements
from corank._core.text import count, quoted
from corank._read.source import Overrides, Source, blaming, decode

_FORM = "relevance must be a qrels file, or a dict such as {query: {point: grade}}"

_TITLES = ("query|qid|topic", "corpus|doc|did|pid|passage", "score|rel|grade|label")
_LAYOUTS = "A line holds a query, a document and a grade, and in TREC's qrels a 0 after the query."


class _Keys:
    """A key is a row's name. A number is the row's position, unless the names are numbers."""

    def __init__(self, noun: str, names: Array | None, n_rows: int) -> None:
        self._noun = noun
        self._n_rows = n_rows
        texts = [] if names is None else list(map(str, names.tolist()))
        self._rows = {name: row for row, name in enumerate(texts)}
        self._shared = {name for row, name in enumerate(texts) if self._rows[name] != row}
        self._names_are_numbers = any(name.isdecimal() for name in texts)

    def row_of(self, key: Any) -> int | None:
        if isinstance(key, bool) or not isinstance(key, str | Integral):
            raise InputError(f"{_FORM}. A {self._noun} is a name or a row's number, not {key!r}.")
        text = str(key)
        if text in self._shared:
            raise InputError(f"A judgement names the {self._noun} {quoted(key)}, as several are.")
        if self._rows and (isinstance(key, str) or self._names_are_numbers):
            return self._rows.get(text)
        return int(text) if text.isdecimal() and int(text) < self._n_rows else None

    @property
    def how(self) -> str:
        if self._rows:
            return f"each {self._noun} by its name, such as {quoted(next(iter(self._rows)))}"
        return f"each {self._noun} by its row's number, from 0"


def judgements_of(
    given: Any, query_names: Array | None, n_queries: int | None, names: Array | None, n: int
) -> tuple[Judgements, list[str]]:
    """Turn a qrels file or a dict into judgements by row, with a note on any that are left out."""
    if n_queries is None:
        raise InputError(
            f"Relevance is judged for queries. Give those too, with {option('queries')}."
        )
    if isinstance(given, str | os.PathLike):
        given = read_qrels(os.fsdecode(given))
    if not isinstance(given, Mapping) or not all(isinstance(x, Mapping) for x in given.values()):
        raise InputError(f"{_FORM}.")
    queries = _Keys("query", query_names, n_queries)
    points = _Keys("point", names, n)
    found: dict[tuple[int, int], float] = {}
    left_out = 0
    for query, grades in given.items():
        row = queries.row_of(query)
        for point, grade in grades.items():
            if not isinstance(grade, Real) or not math.isfinite(grade):
                raise InputError(
                    f"The grade of the point {quoted(point)} for the query {quoted(query)} is "
                    f"{grade!r}, which is no number."
                )
            if row is None or (place := points.row_of(point)) is None:
                left_out += 1
            else:
                found[row, place] = max(float(grade), 0.0)  # TREC marks spam with grades below 0
    if not found:
        raise InputError(
            f"None of the {count(left_out, 'judgement')} is of a query and a point in the input. "
            f"They must name {queries.how}, and {points.how}."
        )
    if not any(found.values()):
        raise InputError("No judgement of the input's queries and points has a grade above 0.")
    pairs = sorted(found)
    rows, places = np.array(pairs, np.int64).T
    note = (
        f"Left out {count(left_out, 'judgement')} of queries or points that are not in the input."
    )
    grades_in_order = np.array([found[pair] for pair in pairs])
    return Judgements(rows, places, grades_in_order, left_out), [note] if left_out else []


def read_qrels(path: str, encoding: str | None = None) -> dict[str, dict[str, float]]:
    """Read a qrels file: for each query, the grade of each document that was judged."""
    source = Source(path, Overrides(encoding=encoding))
    grades: dict[str, dict[str, float]] = {}
    lines = _lines_of(source)
    separator = next((one for one in "\t,;" if len(_cells(lines[0][1], one)) >= 3), None)
    header = _cells(lines[0][1], separator)
    has_header = all(math.isnan(_number(cell)) for cell in header)
    places = _named_places(header) if has_header else None
    for number, line in lines[has_header:]:
        cells = _cells(line, separator)
        place = f"line {number}"
        if len(cells) != len(header) or (places is None and len(cells) not in (3, 4)):
            raise source.error(f"it has {len(cells)} fields. {_LAYOUTS}", place)
        query, document, text = (cells[column] for column in places or (0, -2, -1))
        grade = _number(text)
        if not math.isfinite(grade):
            raise source.error(f"the grade {quoted(text)} is no number. {_LAYOUTS}", place)
        if grades.setdefault(query, {}).setdefault(document, grade) != grade:
            pair = f"the query {quoted(query)} and the document {quoted(document)}"
            raise source.error(f"{pair} already have another grade.", place)
    return grades


def _lines_of(source: Source) -> list[tuple[int, str]]:
    """The file's lines with their numbers, without comments and empty lines."""
    with blaming(source):
        is_empty = source.is_plain_file and not source.size
        lines = [] if is_empty else [(n, x.strip("\n ")) for n, x in enumerate(decode(source), 1)]
    lines = [(n, line) for n, line in lines if line.strip("\t,; ") and not line.startswith("#")]
    if not lines:
        raise source.error("it holds no judgements.")
    return lines


def _named_places(header: list[str]) -> list[int] | None:
    """The columns of the query, the document and the grade, if the header names each once."""
    found = [[i for i, name in enumerate(header) if re.match(one, name.lower())] for one in _TITLES]
    return [own[0] for own in found] if all(len(own) == 1 for own in found) else None


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return line.split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan

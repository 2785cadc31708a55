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
from corank._core.problem import Judgements, RankedRows
from corank._core.text import count, quoted
from corank._read.searches import counted_ids
from corank._read.source import Overrides, Source, blaming, decode
from corank._read.table import Table

_FORM = "relevance must be a qrels file, or a dict such as {query: {point: grade}}"

_TITLES = ("query|qid|topic", "corpus|doc|did|pid|passage", "score|rel|grade|label")
_LAYOUTS = "A line holds a query, a document and a grade, and in TREC's qrels a 0 after the query."


class _Keys:
    """A key is a row's name. A number is the row's position, unless the names are numbers."""

    def __init__(self, noun: str, names: Array | None, n_rows: int, are_counted: bool) -> None:
        self._are_counted = are_counted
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
        if not text.isdecimal():
            return None
        if int(text) >= self._n_rows and self._are_counted:
            raise InputError(
                f"A judgement names the {self._noun} {text}, but the last row is number "
                f"{self._n_rows - 1:,}. So the judgements' numbers are not rows. Give the vectors "
                "their IDs, or the judgements the rows' numbers from 0."
            )
        return int(text) if int(text) < self._n_rows else None

    def rows_named_as(self, other: "_Keys") -> Array:
        """For each of the other's rows, the one here that has the same name, or -1."""
        rows = np.full(other._n_rows, -1)
        for name, row in other._rows.items():
            rows[row] = self._rows.get(name, -1)
        return rows

    @property
    def how(self) -> str:
        if self._rows:
            return f"each {self._noun} by its name, such as {quoted(next(iter(self._rows)))}"
        return f"each {self._noun} by its row's number, from 0"


def judgements_of(
    given: Any, rows: RankedRows, tables: tuple[Table, Table] | None
) -> tuple[Judgements, list[str]]:
    """Turn a qrels file or a dict into judgements by row, with notes on what is not in the input.

    `tables` hold the queries and the points. Lists of neighbours alone have none, and do not tell
    how many points there are.
    """
    if rows.n_queries is None:
        raise InputError(
            f"Relevance is judged for queries. Give those too, with {option('queries')}."
        )
    if isinstance(given, str | os.PathLike):
        given = read_qrels(os.fsdecode(given))
    if not isinstance(given, Mapping) or not all(isinstance(x, Mapping) for x in given.values()):
        raise InputError(f"{_FORM}.")
    are_counted = tables is not None
    query_names = rows.names
    point_names = rows.point_names
    if tables is not None and query_names is None:
        query_names = counted_ids(tables[0], given)
    if tables is not None and point_names is None:
        point_names = counted_ids(tables[1], (point for own in given.values() for point in own))
    queries = _Keys("query", query_names, rows.n_queries, True)
    points = _Keys("point", point_names, rows.n_points, are_counted)
    found: dict[tuple[int, int], float] = {}
    absent: dict[str, int] = {}
    left_out = 0
    for query, grades in given.items():
        row = queries.row_of(query)
        for point, grade in grades.items():
            if not isinstance(grade, Real) or not math.isfinite(grade):
                raise InputError(
                    f"The grade of the point {quoted(point)} for the query {quoted(query)} is "
                    f"{grade!r}, which is no number."
                )
            if row is None:
                left_out += 1
                continue
            if (place := points.row_of(point)) is None:  # it still counts in the ideal ranking
                place = absent.setdefault(str(point), rows.n_points + len(absent))
            found[row, place] = max(float(grade), 0.0)  # TREC marks spam with grades below 0
    present = [grade for (_, place), grade in found.items() if place < rows.n_points]
    if not present:
        raise InputError(
            f"None of the {count(left_out + len(found), 'judgement')} is of a query and a point in "
            f"the input. They must name {queries.how}, and {points.how}."
        )
    if not any(present):
        raise InputError("No judgement of the input's queries and points has a grade above 0.")
    own = points.rows_named_as(queries)
    if rows.names is None or rows.point_names is None:  # two counters share their numbers by chance
        own[:] = -1
    # Where a query's own ID is judged relevant, the IDs name pairs, and that point is its answer.
    own[[row for row, place in enumerate(own.tolist()) if found.get((row, place), 0) > 0]] = -1
    pairs = sorted(found)
    query_rows, places = np.array(pairs, np.int64).T
    judgements = Judgements(
        queries=query_rows,
        points=places,
        grades=np.array([found[pair] for pair in pairs]),
        n_left_out=left_out,
        n_absent=len(found) - len(present),
        own_points=own if np.any(own >= 0) else None,
    )
    notes = _notes(judgements, are_counted)
    if query_names is not rows.names or point_names is not rows.point_names:
        notes.append("The judgements' numbers are taken for those in the tables' own first column.")
    return judgements, notes


def _notes(judgements: Judgements, are_counted: bool) -> list[str]:
    notes = []
    if judgements.n_left_out:
        left_out = count(judgements.n_left_out, "judgement")
        notes.append(f"Left out {left_out} of queries that are not in the input.")
    if judgements.n_absent and are_counted:
        notes.append(
            f"Judged points that are not in the input count as not found ({judgements.n_absent:,})."
        )
    if judgements.own_points is not None:
        sharing = count(int(np.sum(judgements.own_points >= 0)), "query")
        notes.append(
            f"For nDCG and MRR, a query does not find the point with its own ID ({sharing})."
        )
    return notes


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

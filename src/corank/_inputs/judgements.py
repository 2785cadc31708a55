"""Which points are relevant to which queries: from the user's keys to rows."""

import math
import os
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from corank._base.arrays import Array
from corank._base.errors import InputError
from corank._base.text import count, quoted
from corank.io.qrels import read_qrels

_FORM = "relevance must be a qrels file, or a dict such as {query: {point: grade}}"


class Judgements(NamedTuple):
    """A pair of a query and a point in each entry, in the order of those."""

    queries: Array
    points: Array
    grades: Array  # 0 for a point that is not relevant
    n_left_out: int = 0  # since they name a query or a point that is not in the input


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
    """With a note on those that were left out."""
    if n_queries is None:
        raise InputError(
            "Relevance is judged for queries. Give those too, with --queries (queries=)."
        )
    if isinstance(given, str | os.PathLike):
        given = read_qrels(os.fsdecode(given))
    if not isinstance(given, Mapping) or not all(isinstance(x, Mapping) for x in given.values()):
        raise InputError(f"{_FORM}.")
    queries = _Keys("query", query_names, n_queries)
    points = _Keys("point", names, n)
    found = dict[tuple[int, int], float]()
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

"""Results with a row for each hit."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from corank._core.text import count, quoted
from corank._read.formats.answers.lists import FEWEST, as_number, by_score, table_of_answers
from corank._read.source import Source, Text
from corank._read.table import Table

_TREC = "A line of a run holds a query, Q0, a document, a rank, a score and the run's name."
_TITLES = (
    "qid|query|(query|question|topic)id|question|topic",
    "pid|docno|(doc|document|corpus|passage)(id)?",
    "rank",
)


class Hit(NamedTuple):
    place: str
    query: str
    document: str
    rank: str
    score: str


def content(lines: Iterable[str]) -> Iterable[tuple[int, str]]:
    return ((n, x) for n, x in enumerate(lines, 1) if x.strip("\t\n,; ") and x[0] != "#")


def is_trec_run(text: Text) -> bool:
    lines = [line for _, line in content(text.head[:20])][:2]  # the first may be any header
    return bool(lines) and all(re.match(r"\s*\S+\s+[Qq]0\s", line) for line in lines)


def read_trec_run(text: Text, source: Source) -> Table:
    source.has_no_parts()
    hits = []
    for index, (number, line) in enumerate(content(text)):
        place = f"line {number}"
        if len(fields := line.split()) != 6:
            raise source.error(f"it has {count(len(fields), 'field')}. {_TREC}", place)
        query, _, document, rank, score, _ = fields
        is_header = index == 0 and rank.lower() == "rank"
        if not is_header:
            hits.append(Hit(place, query, document, rank, score))
    return _of_hits(hits, source, "a TREC run, in the order of its scores")


def columns_of_hits(titles: Sequence[str]) -> list[int] | None:
    """The places of the query, the document and the rank among these titles, if all are there."""
    plain = [re.sub(r"[ _.-]", "", title.lower()) for title in titles]
    places = []
    for pattern in _TITLES:
        found = [place for place, title in enumerate(plain) if re.fullmatch(pattern, title)]
        if not found:
            return None
        places.append(min(found, key=lambda place: not plain[place].endswith(("id", "no"))))
    return places


def table_of_ranks(rows: Iterable[tuple[str, str, str, str]], source: Source) -> Table:
    """Each row has its place in the file, a query, a document and a rank."""
    hits = [Hit(*row, score=f"-{row[-1]}") for row in rows]
    return _of_hits(hits, source, "a row for each hit, in the order of their ranks")


def _of_hits(hits: list[Hit], source: Source, note: str) -> Table:
    scores: dict[str, dict[str, float]] = {}
    ranked: dict[str, list[tuple[int, float]]] = {}
    for place, query, document, rank, score in hits:
        if not rank.isdecimal():
            raise source.error(f"the rank {quoted(rank)} is no whole number. {_TREC}", place)
        if not math.isfinite(value := as_number(score)):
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
    return table_of_answers(list(map(by_score, scores.values())), list(scores), note)


def count_their_hits(rows: list[list[str]]) -> bool:
    """Whether the third of three columns counts 1, 2, 3 over each query's distinct documents."""
    if len(rows) < 10 or any(len(row) != 3 for row in rows):
        return False
    documents: dict[str, set[str]] = {}
    for query, document, rank in rows:
        own = documents.setdefault(query, set())
        own.add(document)
        if rank != str(len(own)) or _is_fraction(query) or _is_fraction(document):
            return False
    return len(documents[rows[0][0]]) >= FEWEST


def _is_fraction(cell: str) -> bool:
    return not cell.isdecimal() and not math.isnan(as_number(cell))

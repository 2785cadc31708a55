"""Relevance judgements, as TREC and BEIR write them."""

import csv
import math
import re

from corank._base.text import quoted
from corank.io.decoding import decode
from corank.io.source import Overrides, Source, blaming

_TITLES = ("query|qid|topic", "corpus|doc|did|pid|passage", "score|rel|grade|label")
_LAYOUTS = "A line holds a query, a document and a grade, and in TREC's qrels a 0 after the query."


def read_qrels(path: str, encoding: str | None = None) -> dict[str, dict[str, float]]:
    """For each query, the grade of each document that was judged."""
    source = Source(path, Overrides(encoding=encoding))
    grades = dict[str, dict[str, float]]()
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
    """With their numbers, and without comments and empty ones."""
    with blaming(source):
        is_empty = source.is_plain_file and not source.size
        lines = [] if is_empty else [(n, x.strip("\n ")) for n, x in enumerate(decode(source), 1)]
    lines = [(n, line) for n, line in lines if line.strip("\t,; ") and not line.startswith("#")]
    if not lines:
        raise source.error("it holds no judgements.")
    return lines


def _named_places(header: list[str]) -> list[int] | None:
    """Of the query, the document and the grade, if the header names each of them once."""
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

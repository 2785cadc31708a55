"""Relevance judgements, as TREC and BEIR write them."""

import csv
import math

from corank._base.text import quoted
from corank.io.decoding import decode
from corank.io.source import Overrides, Source, blaming

_LAYOUTS = "A line holds a query, a document and a grade, and in TREC's qrels a 0 after the query."


def read_qrels(path: str, encoding: str | None = None) -> dict[str, dict[str, float]]:
    """For each query, the grade of each document that was judged."""
    source, grades = Source(path, Overrides(encoding=encoding)), dict[str, dict[str, float]]()
    with blaming(source):
        lines = [(n, line.strip("\n ")) for n, line in enumerate(decode(source), 1)]
    lines = [(n, line) for n, line in lines if line.strip("\t,; ") and not line.startswith("#")]
    if not lines:
        raise source.error("it holds no judgements.")
    separator = next((one for one in "\t,;" if len(_cells(lines[0][1], one)) in (3, 4)), None)
    header = _cells(lines[0][1], separator)
    has_header = all(math.isnan(_number(cell)) for cell in header)
    is_numbered = has_header and not header[0]  # by the index of a DataFrame
    for number, line in lines[has_header:]:
        cells, place = _cells(line, separator), f"line {number}"
        if len(cells) not in (3, 4) or len(cells) != len(header):
            raise source.error(f"it has {len(cells)} fields. {_LAYOUTS}", place)
        query, document, grade = cells[is_numbered], cells[-2], _number(cells[-1])
        if not math.isfinite(grade):
            raise source.error(f"the grade {quoted(cells[-1])} is no number. {_LAYOUTS}", place)
        if grades.setdefault(query, {}).setdefault(document, grade) != grade:
            pair = f"the query {quoted(query)} and the document {quoted(document)}"
            raise source.error(f"{pair} already have another grade.", place)
    return grades


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return line.split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan

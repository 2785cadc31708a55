"""Results as Python holds them: a dict by query, a DataFrame, or lists of text IDs."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from corank._core.errors import InputError
from corank._read.formats.answers.hits import columns_of_hits, table_of_ranks
from corank._read.formats.answers.lists import (
    QUERY,
    as_id,
    by_score,
    leading_titles,
    table_of_lists,
)
from corank._read.source import Overrides, Source
from corank._read.table import Table


def answers_in_python(given: Any, title: str) -> Table | None:
    """Numbers that name no query give None: they are the rows' numbers, as an index returns."""
    if isinstance(given, Mapping):
        lists = [_ranked(one, title) for one in given.values()]
        return table_of_lists(lists, list(map(str, given)), title)
    if hasattr(given, "itertuples"):
        return _in_frame(given, title)
    is_text = hasattr(given, "dtype") and getattr(given.dtype, "kind", "i") in "OUST"
    if not (is_text or isinstance(given, list | tuple)):
        return None
    first = next((one for row in given if isinstance(row, Iterable) for one in row), None)
    return table_of_lists(list(given), None, title) if isinstance(first, str | bytes) else None


def _in_frame(frame: Any, title: str) -> Table | None:
    titles = list(map(str, frame.columns))
    if places := columns_of_hits(titles):
        hits = enumerate(frame.iloc[:, places].convert_dtypes().itertuples(index=False))
        rows = [
            (f"row {at}", str(query), str(found), str(rank)) for at, (query, found, rank) in hits
        ]
        return table_of_ranks(rows, Source(title, Overrides()))
    if leading := leading_titles(titles):
        frame = frame.iloc[:, leading - 1 :].set_index(frame.columns[leading - 1])
    are_numbers = all(dtype.kind in "biuf" for dtype in frame.dtypes)
    if are_numbers and not QUERY.fullmatch(str(frame.index.name)):
        return None
    is_named = list(frame.index) != list(range(len(frame)))
    cells = frame.convert_dtypes().astype(object).where(frame.notna(), None)
    queries = list(map(str, frame.index)) if is_named else None
    return table_of_lists(cells.to_numpy().tolist(), queries, title)


def _ranked(answers: Any, title: str) -> Any:
    if not isinstance(answers, Mapping):
        return answers
    if not all(isinstance(score, Real) and math.isfinite(score) for score in answers.values()):
        raise InputError(f"In {title}, each document needs a finite score.")
    return by_score({as_id(document, title): score for document, score in answers.items()})

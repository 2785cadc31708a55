"""Results in text: JSON that is keyed by query, and tables with a row for each hit or query."""

import csv
import json
import math
import re
from typing import Any

from corank._core.errors import option_or
from corank._core.text import count
from corank._read.formats.answers.hits import (
    columns_of_hits,
    content,
    count_their_hits,
    table_of_ranks,
)
from corank._read.formats.answers.lists import (
    FEWEST,
    FEWEST_NUMBERS,
    MAY_BE_QUERY,
    QUERY,
    are_coordinates,
    as_number,
    could_be_ids,
    leading_titles,
    may_be_points,
    table_of_lists,
    without_counter,
)
from corank._read.formats.answers.objects import answers_in_python
from corank._read.source import Source, Text
from corank._read.table import Note, Table, noted

_RECURRING = 8  # second results that other rows list too; then some first ones would be as well
_LIST_OF_TEXTS = r'\[\s*"[^"]*"\s*,\s*"[^"]*"\s*,\s*"'
_SCORES = r'\s*\{(\s*"[^"]*"\s*:\s*\{\s*\},)*\s*"[^"]*"\s*:\s*\{\s*"[^"]*"\s*:\s*-?[0-9]'


def answers_in_text(text: Text, source: Source) -> Table | None:
    """Read a file that holds nothing but results. Any other gives None."""
    if not source.may_hold_answers:
        return None
    first = next((line.strip() for _, line in content(text.head)), "")
    if first[:1] in ("[", "{"):
        table = _in_json(text, first, source)
    elif (table := _hits_in_cells(text, source)) is None:
        table = _lists_in_cells(text, source)
    return table


def _in_json(text: Text, first: str, source: Source) -> Table | None:
    """A dict by query, as BEIR's results, or a list of lists. Records have another reader."""
    start = "".join(line[:2000] for line in text.head[:8])
    is_stated = source.overrides.are_lists
    if not (is_stated or re.search(_LIST_OF_TEXTS, start) or re.match(_SCORES, start)):
        return None
    is_by_lines = first[-1] in "]}" and sum(1 for _ in content(text.head[:9])) > 1
    if is_by_lines and first[0] == "{":
        return None
    try:
        whole = (
            [json.loads(x) for _, x in content(text)] if is_by_lines else json.loads("".join(text))
        )
    except json.JSONDecodeError:
        return None  # the reader of records names the place
    if isinstance(whole, dict):
        are_answers = _are_answers(list(whole.values()), is_stated=is_stated)
    else:
        are_lists = bool(whole) and all(isinstance(one, list) for one in whole)
        are_answers = are_lists and _are_text_ids(whole)
    table = answers_in_python(whole, source.name) if are_answers else None
    if table is None or is_stated:
        return table
    keyword = "embedding_neighbours" if source.overrides.of_embedding else "neighbours"
    advice = f"{option_or('corank.Points', keyword, False)} says otherwise"
    return noted(table, Note("taken for results", advice=advice))


def _are_answers(entries: list[Any], *, is_stated: bool) -> bool:
    """A table that pandas wrote by its columns or rows has the same keys in every entry."""
    if all(isinstance(one, dict) for one in entries):
        return is_stated or any(list(one) != list(entries[0]) for one in entries)
    if not all(isinstance(one, list) for one in entries):
        return False
    if is_stated and could_be_ids(entries):  # numbers that count the rows list points' neighbours
        return any(number > len(entries) for one in entries for number in one)
    return _are_text_ids(entries)


def _are_text_ids(lists: list[list[Any]]) -> bool:
    are_texts = all(isinstance(item, str) for one in lists for item in one)
    return are_texts and not are_coordinates(lists[0])


def _hits_in_cells(text: Text, source: Source) -> Table | None:
    """Read a table with a row for each hit, under a header or as MS MARCO's three columns."""
    head = [line for _, line in content(text.head[:200]) if len(line) < 2000]
    if not head:
        return None
    separator = _separator_of(head)
    first_rows = [_cells_of(line, separator) for line in head]
    width = len(first_rows[0])
    titled = columns_of_hits(first_rows[0])
    if not (titled or count_their_hits(first_rows)):
        return None
    if titled and not source.overrides.are_lists:
        columns = enumerate(zip(*first_rows, strict=False))
        others = {cells[0]: cells[1:] for place, cells in columns if place not in titled}
        if len(first_rows) > 1 and may_be_points(others):
            return None
    rows = []
    for number, line in list(content(text))[bool(titled) :]:
        if len(cells := _cells_of(line, separator)) != width:
            cause = f"it has {count(len(cells), 'field')}, and the first line has {width}."
            raise source.error(cause, f"line {number}")
        query, document, rank = (cells[place] for place in titled or range(3))
        rows.append((f"line {number}", query, document, rank))
    return table_of_ranks(rows, source)


def _lists_in_cells(text: Text, source: Source) -> Table | None:
    """A row for each query, perhaps under a header and after the query's own ID."""
    head = [line for _, line in content(text.head[:12])]
    if len(head) < 2:
        return None
    separator = _separator_of(head)
    first_rows = [_cells_of(line, separator) for line in head]
    are_numbers = _lists_numbers(first_rows)
    if not (are_numbers or _lists_texts(first_rows)):
        return None
    rows: list[list[Any]] = [_cells_of(line, separator) for _, line in content(text)]
    has_header = source.overrides.header
    if has_header is None:
        has_header = leading_titles(rows[0]) is not None
    titles = rows.pop(0) if has_header else []
    place, leading = _place_of_queries(titles, rows, source)
    queries = [row[min(place, len(row) - 1)] for row in rows] if leading else []
    lists = [row[leading:] for row in rows]
    if are_numbers:
        lists = [list(map(_as_whole, row)) for row in lists]
    return table_of_lists(lists, without_counter(queries), source.name)


def _lists_texts(rows: list[list[str]]) -> bool:
    """Whether the cells after the first are words. Categories repeat within a row; IDs do not."""
    cells = [cell for row in rows[1:] for cell in row[1:] if cell]
    if not cells or len(rows[-1]) < FEWEST:
        return False
    if any(" " in cell or not math.isnan(as_number(cell.replace(",", "."))) for cell in cells):
        return False
    return all(len(set(filter(None, row[1:]))) == sum(map(bool, row[1:])) for row in rows)


def _lists_numbers(rows: list[list[str]]) -> bool:
    """Whether distinct whole numbers stand under titles such as query_id, top1, top2."""
    leading = leading_titles(rows[0])
    if not (leading and QUERY.fullmatch(rows[0][leading - 1])):
        return False
    is_long = len(rows[0]) - leading >= FEWEST_NUMBERS
    return is_long and could_be_ids([list(map(_as_whole, row[leading:])) for row in rows[1:]])


def _as_whole(cell: str) -> int | str:
    """pandas writes 7 as 7.0 in a column that has gaps."""
    found = re.fullmatch(r"(-?[0-9]{1,20})(\.0)?", cell or "-1")
    return int(found[1]) if found else cell


def _place_of_queries(titles: list[str], rows: list[list[str]], source: Source) -> tuple[int, int]:
    """The column that names the queries, and how many columns precede the results."""
    leading = leading_titles(titles) if titles else None
    if (chosen := source.overrides.id_column) == "none":
        return 0, 0
    if chosen is not None:
        place = titles.index(str(chosen)) if chosen in titles else 0
        return place, max(place + 1, leading or 0)
    if not titles:
        return 0, int(_first_column_names_queries(rows, source))
    if leading is None:
        leading = int(bool(MAY_BE_QUERY.fullmatch(titles[0])))
    return leading - 1, leading


def _first_column_names_queries(rows: list[list[str]], source: Source) -> bool:
    """A document recurs in other rows, and a query does not. Or they differ, as q7 and d12 do."""
    rows = [row for row in rows if row[1:]]
    first = {row[0] for row in rows}
    later = {cell for row in rows for cell in row[2:]}
    if len(first) < len(rows) or not first.isdisjoint(later):
        return False
    if sum(row[1] in later for row in rows) >= _RECURRING:
        return True
    kinds = [{re.sub(r"\d+", "", row[column]) for row in rows} for column in (0, 1)]
    if len(kinds[0]) == 1:
        return kinds[0].isdisjoint(kinds[1])
    names, lists = (source.overrides.flag("id_column", value) for value in (1, "none"))
    raise source.error(
        f"its first column may name the queries or hold their first results. Give {names} or "
        f"{lists}."
    )


def _separator_of(head: list[str]) -> str:
    """Spaces part the cells only where nothing else does, since they also stand within texts."""
    separator = max("\t,;", key=head[-1].count)
    return separator if separator in head[-1] else " "


def _cells_of(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.strip("\n ")], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]

"""Lists that name their queries and points -> lists of rows, in the order of the other inputs."""

from dataclasses import replace

import numpy as np

from corank._core.arrays import Array
from corank._core.errors import InputError, warn
from corank._core.text import count, quoted
from corank._read.given import Input
from corank._read.searches import counted_ids
from corank._read.table import Table, noted


def with_names_as_rows(inputs: list[Input], match: str) -> list[Input]:
    """Match the IDs in such lists with the vectors' rows or, without vectors, with each other."""
    named = [one for one in inputs if one.table.listed_names is not None]
    if not named:
        return inputs
    vectors = next((one for one in inputs if not one.is_lists), None)
    lead = (vectors or inputs[0]).rows.table
    every = list(dict.fromkeys(name for one in named for name in one.table.listed_names or ()))
    is_alone = len(named) == len(inputs)

    def as_rows(table: Table) -> Table:
        if match != "position":
            table = _in_order_of(table, lead)
        if is_alone:
            rows = _places(table, every, "the lists")
            return replace(table, values=rows, listed_names=every, n_listed=len(every))
        if vectors is not None and (ids := _ids_of(vectors.table, table.listed_names)):
            rows = _places(table, ids, vectors.table.source)
        else:
            rows = _as_numbers(table, (vectors or inputs[0]).table.source)
        return replace(table, values=rows, listed_names=None)

    return [
        one if one.table.listed_names is None else one.with_table(as_rows(one.table))
        for one in inputs
    ]


def _ids_of(table: Table, used: list[str] | None) -> list[str] | None:
    if table.row_names:
        return table.row_names
    counted = counted_ids(table, used or ())
    return None if counted is None else list(map(str, counted))


def _in_order_of(lists: Table, lead: Table) -> Table:
    """Give each of the lead's queries its list. One that has none has found nothing."""
    if lists is lead or not lists.row_names:
        return lists
    ids = _ids_of(lead, lists.row_names)
    wanted = ids or list(map(str, range(len(lead))))
    place = {name: row for row, name in enumerate(lists.row_names)}
    rows = np.array([place.get(name, -1) for name in wanted])
    lacking = int(np.sum(rows < 0))
    surplus = len(place.keys() - set(wanted))
    # Without IDs, a query that is no row shows that the numbers are not rows.
    if (2 * lacking > len(rows) and 2 * surplus > len(place)) or (surplus and not ids):
        stray = next(name for name in place if name not in wanted)
        theirs = f"IDs such as {quoted(wanted[0])}" if ids else "no IDs"
        raise InputError(
            f"{lists.source} names queries such as {quoted(stray)}, but {lead.source} has {theirs}."
        )
    values = np.where(rows[:, None] < 0, -1, lists.values[rows])
    lists = replace(lists, values=values, row_names=lead.row_names)
    if lacking:
        lists = noted(lists, f"no results for {count(lacking, 'query')}, which found nothing")
    if surplus and lead.listed_names is not None:
        warn(
            f"{lead.source} has no results for {count(surplus, 'query')} of {lists.source}. They "
            "are left out, so finding something for them earns no credit."
        )
    if surplus:
        lists = noted(lists, f"left out {count(surplus, 'query')} that {lead.source} lacks")
    return lists


def _places(lists: Table, ids: list[str], whose: str) -> Array:
    place = {name: row for row, name in enumerate(ids)}
    if len(place) < len(ids):
        raise InputError(f"{lists.source} lists IDs, but some rows of {whose} share theirs.")
    rows = [place.get(name, -2) for name in lists.listed_names or ()]
    return _translated(lists, rows, f"is not among the IDs of {whose}, such as {quoted(ids[0])}")


def _as_numbers(lists: Table, whose: str) -> Array:
    names = lists.listed_names or ()
    rows = [int(x) if x.isascii() and x.isdecimal() and len(x) < 19 else -2 for x in names]
    return _translated(lists, rows, f"is no row's number, and {whose} has no IDs")


def _translated(lists: Table, rows: list[int], why_not: str) -> Array:
    """`rows` has a row for each listed name, or -2."""
    values = np.array([*rows, -1])[lists.values]
    if np.any(values == -2):
        name = (lists.listed_names or [])[lists.values[values == -2][0]]
        raise InputError(f"{lists.source} lists {quoted(name)}, which {why_not}.")
    return np.asarray(values)

"""Lists that name their queries and points -> lists of rows, in the order of the other inputs."""

from dataclasses import replace

import numpy as np

from corank._core.arrays import Array
from corank._core.errors import InputError
from corank._core.text import count, quoted
from corank._read.given import Input
from corank._read.searches import counted_ids
from corank._read.table import Table, noted


def with_names_as_rows(inputs: list[Input], match: str, *, are_peers: bool) -> list[Input]:
    """Match the IDs in such lists with the vectors' rows or, without vectors, with each other."""
    named = [one for one in inputs if one.table.listed_names is not None]
    if not named:
        return inputs
    vectors = next((one for one in inputs if not one.is_lists), None)
    lead = (vectors or inputs[0]).rows.table
    every = list(dict.fromkeys(name for one in named for name in one.table.listed_names or ()))
    is_alone = len(named) == len(inputs)
    if is_alone and are_peers and match != "position":
        lead = _with_every_query(lead, named[1].table)
        inputs = [inputs[0].with_table(lead), *inputs[1:]]

    def as_rows(table: Table) -> Table:
        if match != "position":
            table = _in_order_of(table, lead)
        if is_alone:
            rows = _places(table, every, "the lists")
            return replace(table, values=rows, listed_names=every, n_listed=len(every))
        whose = (vectors or inputs[0]).table
        # Numbers may be IDs or rows. `with_ids_as_rows` measures which.
        may_be_rows = vectors is None or table.lists_numbers
        if not may_be_rows and (ids := _ids_of(whose, table.listed_names)):
            rows = _places(table, ids, whose.source)
        else:
            rows = _as_numbers(table, whose.source)
        return replace(table, values=rows, listed_names=None)

    matched = [
        one if one.table.listed_names is None else one.with_table(as_rows(one.table))
        for one in inputs
    ]
    if is_alone and are_peers and np.any(matched[0].table.values < 0):
        return _with_empty_places_named(matched)
    return matched


def _with_every_query(old: Table, new: Table) -> Table:
    """Add the queries that only the new search has results for. The old one found nothing."""
    known = set(old.row_names or ())
    added = [name for name in new.row_names or () if name not in known]
    if not (known and added) or len(added) == len(new):
        return old
    old = noted(old, _found_nothing(len(added)))
    values = np.pad(old.values, ((0, len(added)), (0, 0)), constant_values=-1)
    return replace(old, values=values, row_names=[*(old.row_names or ()), *added])


def _found_nothing(n_queries: int) -> str:
    return f"no results for {count(n_queries, 'query')}, which found nothing"


def _with_empty_places_named(inputs: list[Input]) -> list[Input]:
    """Give each empty place an ID of its own, so that two searches can agree that it is empty."""
    names = inputs[0].table.listed_names or []
    width = max(one.table.shape[1] for one in inputs)
    every = [*names, *(f"(no result {place + 1})" for place in range(width))]

    def filled(table: Table) -> Table:
        is_empty = table.values < 0
        values = np.where(is_empty, len(names) + np.arange(table.shape[1]), table.values)
        if short := int(is_empty.any(axis=1).sum()):
            note = f"{count(short, 'short list')}; a place that both leave empty counts as the same"
            table = noted(table, note)
        return replace(table, values=values, listed_names=every, n_listed=len(every))

    return [one.with_table(filled(one.table)) for one in inputs]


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
    if lists.lists_numbers and surplus and not ids:  # as for any numbers, the order counts
        return lists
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
        lists = noted(lists, _found_nothing(lacking))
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

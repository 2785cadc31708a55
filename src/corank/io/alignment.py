"""Put the rows of several tables in the same order."""

import warnings
from collections import Counter
from dataclasses import replace

import numpy as np

from corank._arrays import Array
from corank._errors import CorankWarning, InputError
from corank._text import count, some
from corank.io.csv_output import without_guards
from corank.io.roles import counts_rows
from corank.io.table import Table, noted, take_rows, transposed

MATCHES = ("names", "common", "position")
_BY_POSITION = "matched by position"


def align(data: Table, *embeddings: Table, match: str = "names") -> list[Table]:
    """The tables, with the embeddings' rows in the order of the data's.

    Rows match by name where both tables name them, and else by position. A name that one table
    lacks is an error, unless `match="common"` keeps the rows that all tables share.
    `match="position"` ignores names. `assess` and `compare` align tables by themselves.
    """
    if match not in MATCHES:
        raise InputError(f"match must be one of {', '.join(MATCHES)}, not {match!r}.")
    if match == "position":
        unnamed = [replace(table, row_names=None, _other_keys=[]) for table in embeddings]
        tables = [data, *unnamed]
    else:
        data = next((turned for one in embeddings if (turned := _turned_to_fit(data, one))), data)
        tables = [data, *(_turned_to_fit(one, data) or one for one in embeddings)]

    # Data without names follows the first embedding that has some, so that the others agree too.
    named = (t for t in tables if t.row_names and len(t) == len(data) and not _pair_keys(data, t))
    lead = data if data.row_names else next(named, data)
    places = [None if t is lead or t is data else _places(lead, t, match) for t in tables]
    in_all = np.ones(len(data), bool)
    for table, found in zip(tables, places, strict=True):
        if found is None:
            _check_same_length(data, table)
            _warn_of_lost_order(data, table, match)
        else:
            in_all &= found >= 0

    aligned = []
    for table, found in zip(tables, places, strict=True):
        rows = np.flatnonzero(in_all) if found is None else found[in_all]
        if not in_all.all() or (found is not None and len(rows) < len(table)):
            note = f"kept the {len(rows):,} of {count(len(table), 'row')} that all files share"
            table = take_rows(table, rows, note)
        elif found is not None and np.any(rows != np.arange(len(rows))):
            table = take_rows(table, rows, "rows reordered to match by name")
        elif found is None and table is not data and lead.row_names:
            table = table if _BY_POSITION in table.notes else noted(table, _BY_POSITION)
        aligned.append(table)
    return aligned


def _warn_of_lost_order(data: Table, other: Table, match: str) -> None:
    for table, rest in ((data, other), (other, data)):
        if (
            match != "position"
            and table.row_names
            and not rest.row_names
            and _is_shuffled_count(table.row_names)
        ):
            warnings.warn(
                f"{table.source} numbers its rows out of order, but {rest.source} has no "
                "numbers to match them with. Rows are matched by position.",
                CorankWarning,
                stacklevel=3,
            )


def _check_same_length(data: Table, other: Table) -> None:
    if len(data) == len(other) or 1 in (len(data.shape), len(other.shape)):  # or condensed
        return
    message = f"{data.source} has {count(len(data), 'row')}, but {other.source} has {len(other):,}."
    for table, wanted, flag in (
        (other, data, "--embedding-transpose"),
        (data, other, "--transpose"),
    ):
        if table.shape[1] == len(wanted):
            raise InputError(f"{message} {table.source} looks transposed: try {flag}.")
        if table.shape == (len(wanted) * (len(wanted) - 1) // 2, 1):
            raise InputError(
                f"{message} For condensed distances, give {flag.replace('transpose', 'distances')}."
            )
    raise InputError(f"{message} Both need one row for each point.")


def row_keys(table: Table) -> list[list[str]]:
    return [without_guards(keys) for keys in (table.row_names, *table._other_keys) if keys]


def _turned_to_fit(table: Table, other: Table) -> Table | None:
    """Expression tables have a column for each cell."""
    if not (table._may_transpose and table.column_names and other.row_names) or table.distances:
        return None
    names = set(other.row_names)
    if counts_rows(table.column_names) or names.intersection(table.row_names or ()):
        return None
    if (
        2 * len(names.intersection(table.column_names)) <= min(len(names), len(table.column_names))
        or len(table.column_names) < 3
    ):
        return None
    return transposed(table, f"transposed, since its columns are the rows of {other.source}")


def _pair_keys(data: Table, other: Table) -> tuple[list[str], list[str]] | None:
    """The columns to match by, or None to match by position."""
    best, most = None, 0
    for ours in row_keys(data):
        for theirs in row_keys(other):
            counting = counts_rows(ours) + counts_rows(theirs)
            if counting == 2:
                continue
            common = len(set(ours).intersection(theirs))
            # Row numbers name rows only for a table that holds those very numbers.
            if counting and common < min(len(ours), len(theirs)):
                _refuse_other_base(ours, theirs, data, other)
            elif common > most and not (best and counting):
                best, most = (ours, theirs), common
    if best is None and data.row_names and other.row_names:
        return data.row_names, other.row_names
    return best


def _is_shuffled_count(names: list[str]) -> bool:
    return (
        names[0].isdecimal()
        and not counts_rows(names)
        and counts_rows(sorted(names, key=lambda name: (len(name), name)))
    )


def _refuse_other_base(ours: list[str], theirs: list[str], data: Table, other: Table) -> None:
    if (
        len(ours) == len(theirs)
        and (_is_shuffled_count(ours) or _is_shuffled_count(theirs))
        and not (data.row_names and other.row_names)
    ):
        raise InputError(
            f"{data.source} and {other.source} number their rows in different orders, "
            "one from 0 and one "
            "from 1. Number them alike, or use --match position."
        )


def _places(data: Table, other: Table, match: str) -> Array | None:
    """Where each of the data's rows is in the other table, or -1."""
    if (pair := _pair_keys(data, other)) is None:
        return None
    if any(map(counts_rows, pair)):
        warnings.warn(
            f"{data.source} and {other.source} are matched by their row numbers, "
            "which differ in order. If "
            "one was numbered afresh after the rows were shuffled or sorted, use --match position.",
            CorankWarning,
            stacklevel=2,
        )
    for table, names in zip((data, other), pair, strict=True):
        doubled = [name for name, times in Counter(names).items() if times > 1]
        if doubled or "" in names:
            problem = (
                f"holds {count(len(doubled), 'row name')} more than once: {some(doubled)}"
                if "" not in names
                else f"has no name for row {names.index('') + 1}"
            )
            raise InputError(f"{table.source} {problem}. Mend the names, or use --match position.")
    ours, theirs = pair
    place = {name: row for row, name in enumerate(theirs)}
    found = np.array([place.get(name, -1) for name in ours])
    if found.max() < 0:
        raise InputError(
            f"{data.source} and {other.source} share no row name: "
            f"one has {some(ours)} and the other "
            f"{some(theirs)}. If the rows are in the same order, use --match position."
        )
    if match != "common" and not len(ours) == len(theirs) == np.sum(found >= 0):
        problems = []
        for table, held, wanted in ((other, set(theirs), ours), (data, set(ours), theirs)):
            if missing := [name for name in wanted if name not in held]:
                problems.append(
                    f"{table.source} lacks {count(len(missing), 'row')}: {some(missing)}"
                )
        raise InputError(
            f"{'; '.join(problems)}. Use --match common to keep the rows that all files share."
        )
    return found

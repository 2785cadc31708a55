"""Put the rows of several tables in the same order."""

from collections import Counter
from dataclasses import replace

import numpy as np

from corank._core.arrays import Array, is_sparse
from corank._core.errors import InputError, option, warn
from corank._core.text import count, quoted, some
from corank._read.row_names import are_matched_by_number, respelled
from corank._read.source import Overrides
from corank._read.table import (
    About,
    Note,
    Table,
    has_note,
    noted,
    take_columns,
    take_rows,
    transposed,
)
from corank._read.tables.cells import counts_rows, is_number, to_number, without_guards

MATCHES = ("names", "common", "position", "numbers")
BY_POSITION = Note("matched by position", About.BY_POSITION)


def align(data: Table, *embeddings: Table, match: str = "names") -> list[Table]:
    """The tables, with the embeddings' rows in the order of the data's.

    Rows match by name where both tables name them, also in a known other spelling, and else by
    position. `assess` and `compare` align tables by themselves.

    Parameters
    ----------
    data, *embeddings
        What `corank.read` returns.
    match
        With "names", a name that one table lacks is an error. "common" keeps the rows that all
        tables share, and "position" ignores names. "numbers" is as "names", but a table without
        names counts as numbered in order, to match one whose row numbers are shuffled.

    Returns
    -------
    list of Table
        The data's, and then the embeddings'.

    Examples
    --------
    >>> import corank
    >>> import numpy as np
    >>> data = corank.Table(np.array([[0], [1], [4]]), ["a", "b", "c"])
    >>> embedding = corank.Table(np.array([[9], [3]]), ["c", "a"])
    >>> corank.align(data, embedding, match="common")[1].values.tolist()
    [[3], [9]]
    """
    if match not in MATCHES:
        raise InputError(f"match must be one of {', '.join(MATCHES)}, not {match!r}.")
    are_of_one_file = all(table.row_names is data.row_names for table in embeddings)
    if data.row_names and are_of_one_file and match != "position":
        return [data, *embeddings]
    if match == "position":
        tables = [data, *(replace(placed(table), row_names=None) for table in embeddings)]
    else:
        for embedding in embeddings:
            if turned := _turned_to_fit(data, embedding):
                data = turned
                break
        embeddings = tuple(_turned_to_fit(embedding, data) or embedding for embedding in embeddings)
        for embedding in embeddings:
            data = _with_hidden_names(data, embedding)
        tables = [_with_numbers_behind_a_prefix(data)]
        for embedding in map(_with_numbers_behind_a_prefix, embeddings):
            tables[0], matched = _with_shared_labels(tables[0], _with_hidden_names(embedding, data))
            tables.append(_with_numbers_settled(tables[0], matched, match))
        data = tables[0]

    # Data without names follows the first embedding that has some, so that the others agree too.
    named = (t for t in tables if t.row_names and len(t) == len(data) and not _pair_keys(data, t))
    lead = data if data.row_names else next(named, data)
    tables = [t if t is lead or t is data else _in_spelling_of(lead, t) for t in tables]
    places = [None if t is lead or t is data else _places(lead, t, match) for t in tables]
    in_all = np.ones(len(data), bool)
    for table, place_of in zip(tables, places, strict=True):
        if place_of is not None:
            in_all &= place_of >= 0
        elif table is not data:
            _check_same_length(data, table)
            if not table.is_placed:
                _check_order(data, table)

    aligned = []
    for table, place_of in zip(tables, places, strict=True):
        rows = np.flatnonzero(in_all) if place_of is None else place_of[in_all]
        if not in_all.all() or (place_of is not None and len(rows) < len(table)):
            note = f"kept the {len(rows):,} of {count(len(table), 'row')} that all files share"
            table = take_rows(table, rows, note)
        elif place_of is not None and np.any(rows != np.arange(len(rows))):
            table = take_rows(table, rows, "rows reordered to match by name")
        elif place_of is None and table is not data and (_is_named(lead) or _is_named(table)):
            is_said = has_note(table, About.BY_POSITION) or (
                table.is_placed and match != "position"
            )
            table = table if is_said else noted(table, BY_POSITION)
        aligned.append(table)
    return aligned


def placed(table: Table) -> Table:
    """The table with its rows matched for good, so that no later `align` moves them."""
    return replace(table, is_placed=True)


def _is_named(table: Table) -> bool:
    return bool(table.row_names) or table.numbers_are_names


def _shares_names(table: Table, other: Table) -> bool:
    theirs = [set(keys) for keys in row_keys(other) if not counts_rows(keys)]
    return any(not names.isdisjoint(keys) for keys in row_keys(table) for names in theirs)


def _with_hidden_names(table: Table, other: Table) -> Table:
    """Add the other table's row names as a key, where a label column or a coordinate holds them.

    Only the first and the last coordinate are tried, and one that holds the names is left out.
    """
    if not other.row_names or table.is_placed or other.is_placed or _shares_names(table, other):
        return table
    names = set(other.row_names)
    are_numbers = all(map(is_number, other.row_names[:100]))
    for title, column in table.annotations.items():
        cells = list(map(str, column))
        if set(cells) == names or (
            not are_numbers and 2 * len(names & set(cells)) > len(cells) > 9
        ):
            note = f"matched by column {quoted(title)}"
            return noted(table, note, other_keys=[*table.other_keys, cells])
    is_plain = table.shape[1:] > (1,) and not (table.distances or is_sparse(table.values))
    if not (are_numbers and is_plain and len(table) == len(names) > 9) or table.columns_chosen:
        return table
    name_of = {to_number(name, "."): name for name in names}
    for c in (0, table.shape[1] - 1):
        if set(column := table.values[:, c].tolist()) == name_of.keys():
            title = quoted(table.column_names[c]) if table.column_names else str(c + 1)
            kept = [own for own in range(table.shape[1]) if own != c]
            table = take_columns(table, kept, f"column {title} holds the rows' names")
            return replace(table, other_keys=[*table.other_keys, [name_of[x] for x in column]])
    return table


def _with_numbers_behind_a_prefix(table: Table) -> Table:
    """Add the numbers in shuffled names such as S1, S10, S2 as a key.

    R turns the names 1, 2, 3 into X1, X2, X3.
    """
    if not table.row_names:
        return table
    prefix = table.row_names[0].rstrip("0123456789")
    numbers = [name.removeprefix(prefix) for name in table.row_names]
    if not prefix or not _is_shuffled_count(numbers):
        return table
    return replace(table, other_keys=[*table.other_keys, numbers])


def _with_shared_labels(data: Table, other: Table) -> tuple[Table, Table]:
    """Give both tables a key from the label columns that they share, if no names match the rows.

    A sample and a barcode may name the rows together. Shared columns that differ in order, and do
    not tell the rows apart, are refused.
    """
    titles = [title for title in data.annotations if title in other.annotations]
    if not titles or other.is_placed or _pair_keys(data, other):
        return data, other

    def joined(table: Table, columns: list[str]) -> list[str]:
        return [
            "/".join(map(str, row))
            for row in zip(*(table.annotations[c] for c in columns), strict=True)
        ]

    # Only those that hold the same values in both: each table may have clusters of its own.
    titles = [c for c in titles if Counter(joined(data, [c])) == Counter(joined(other, [c]))]
    ours = joined(data, titles)
    theirs = joined(other, titles)
    if ours == theirs:
        return data, other
    if len(set(ours)) == len(ours) and set(ours) == set(theirs):
        note = f"matched by {some(titles)}"
        return (
            replace(data, other_keys=[*data.other_keys, ours]),
            noted(other, note, other_keys=[*other.other_keys, theirs]),
        )
    raise InputError(
        f"{data.source} and {other.source} hold {some(titles)} in different orders, but have no "
        "names to match the rows by. Put the rows in one order, or give them names. If they are "
        f"in the same order after all, use {option('match', 'position')}."
    )


def _with_numbers_settled(data: Table, other: Table, match: str) -> Table:
    """Place the other table's rows, if only one of the two tables numbers its rows out of order."""
    places = _places_by_number(data, other)
    if places is None:
        return other
    by_number = match == "numbers" or are_matched_by_number(data, other, places)
    if by_number is None:
        raise InputError(
            f"One of {data.source} and {other.source} numbers its rows out of order, and the other "
            f"does not. If the rows stand in the same order, use {option('match', 'position')}. If "
            f"one was sorted or shuffled after both were made, use {option('match', 'numbers')}."
        )
    why = "" if match == "numbers" else ", since only then do their neighbours agree"
    if by_number:
        other = take_rows(other, places, f"rows reordered by their numbers{why}")
    else:
        other = noted(other, f"{BY_POSITION} and not by the rows' numbers{why}")
    return replace(placed(other), row_names=None, other_keys=[])


def _places_by_number(data: Table, other: Table) -> Array | None:
    """The other's row for each of the data's, or None if the numbers leave no doubt."""
    if data.is_placed or other.is_placed or len(data) != len(other):
        return None
    pair = _pair_keys(data, other)
    if pair is None and _is_named(data) and _is_named(other):
        return None
    ours, theirs = pair or (data.row_names or [], other.row_names or [])
    for shuffled, rest, table in ((ours, theirs, other), (theirs, ours, data)):
        only_counts = not rest or (counts_rows(rest) and not table.numbers_are_names)
        if shuffled and only_counts and _is_shuffled_count(shuffled):
            numbers = np.array(shuffled, np.int64)
            return numbers - numbers.min() if table is other else np.argsort(numbers)
    return None


def _in_spelling_of(lead: Table, table: Table) -> Table:
    def names(one: Table) -> list[list[str]]:
        return [keys for keys in row_keys(one) if one.numbers_are_names or not counts_rows(keys)]

    pairs = [(ours, theirs) for ours in names(lead) for theirs in names(table)]
    if table.is_placed or any(
        set(ours) >= set(theirs) or set(ours) <= set(theirs) for ours, theirs in pairs
    ):
        return table
    for ours, theirs in pairs:
        if found := respelled(theirs, ours):
            return noted(table, found[1], other_keys=[found[0], *table.other_keys])
    return table


def _check_order(data: Table, other: Table) -> None:
    """Refuse or warn where rows are matched by position, and something speaks against that."""
    if data.is_regrouped != other.is_regrouped:
        table = data if data.is_regrouped else other
        raise InputError(
            f"The partitions of {table.source} have regrouped its rows, and no names match them "
            "with the other file's. Save both with a column of IDs. If the other file was made "
            f"from the rows in this very order, use {option('match', 'position')}."
        )
    if _is_named(data) and _is_named(other) and row_keys(data)[0] != row_keys(other)[0]:
        warn(
            f"Only one of {data.source} and {other.source} names its rows, and the other counts "
            f"them. Rows are matched by position; if that is right, {option('match', 'position')} "
            "says so."
        )


def _check_same_length(data: Table, other: Table) -> None:
    is_condensed = any(table.distances and len(table.shape) == 1 for table in (data, other))
    if len(data) == len(other) or is_condensed:
        return
    message = f"{data.source} has {count(len(data), 'row')}, but {other.source} has {len(other):,}."
    for table, wanted in ((other, data), (data, other)):
        flag = Overrides(of_embedding=table is other).flag
        if table.shape[1:] == (len(wanted),):
            undo = flag("transpose", not has_note(table, About.TRANSPOSED))
            raise InputError(f"{message} {table.source} looks transposed: try {undo}.")
        if table.values.size == len(table) == len(wanted) * (len(wanted) - 1) // 2:
            raise InputError(f"{message} For condensed distances, give {flag('distances', True)}.")
    raise InputError(f"{message} Both need one row for each point.")


def row_keys(table: Table) -> list[list[str]]:
    return [without_guards(keys) for keys in (table.row_names, *table.other_keys) if keys]


def _turned_to_fit(table: Table, other: Table) -> Table | None:
    """The table transposed, if its columns are named as the other's rows are, or else None.

    Expression tables have a column for each cell.
    """
    if table.is_placed or other.is_placed:
        return None
    if not (table.may_transpose and table.column_names and other.row_names) or table.distances:
        return None
    names = set(other.row_names)
    if counts_rows(table.column_names) or names.intersection(table.row_names or ()):
        return None
    columns = table.column_names
    if len(columns) * 2 > len(names) and (found := respelled(columns, other.row_names)):
        columns = found[0]
    if 2 * len(names.intersection(columns)) <= min(len(names), len(columns)) or len(columns) < 3:
        return None
    # What stands before the first sample, such as a peak's mass, describes the features.
    first = next(c for c, name in enumerate(columns) if name in names)
    if first and names <= set(columns) and len(columns) - first == len(names):
        note = Note(
            f"left out as no samples: {some(table.column_names[:first], 6)}", About.LEFT_OUT
        )
        table = take_columns(table, range(first, len(columns)), note)
    return transposed(table, f"transposed, since its columns are the rows of {other.source}")


def _pair_keys(data: Table, other: Table) -> tuple[list[str], list[str]] | None:
    """The columns to match by, or None to match by position."""
    best = None
    most = 0
    if data.is_placed or other.is_placed:
        return None
    for ours in row_keys(data):
        for theirs in row_keys(other):
            counts = counts_rows(ours), counts_rows(theirs)
            # Numbers that only count the rows name them for a table that holds those very numbers.
            counting = any(
                is_count and not table.numbers_are_names
                for is_count, table in zip(counts, (data, other), strict=True)
            )
            if all(counts) and (counting or ours[0] != theirs[0] or len(ours) == len(theirs)):
                continue
            common = len(set(ours).intersection(theirs))
            if any(counts) and common < min(len(ours), len(theirs)):
                _refuse_other_base(ours, theirs, data, other)
                if counting:
                    continue
            if common > most and not (best and any(counts)):
                best = (ours, theirs)
                most = common
    if best is None and data.row_names and other.row_names:
        return data.row_names, other.row_names
    return best


def _is_shuffled_count(names: list[str]) -> bool:
    if not (names[0].isdecimal() and all(name.isdecimal() and len(name) < 19 for name in names)):
        return False
    numbers = list(map(int, names))
    return numbers != sorted(numbers) and counts_rows(list(map(str, sorted(numbers))))


def _refuse_other_base(ours: list[str], theirs: list[str], data: Table, other: Table) -> None:
    if (
        len(ours) == len(theirs)
        and (_is_shuffled_count(ours) or _is_shuffled_count(theirs))
        and not (data.row_names and other.row_names)
    ):
        raise InputError(
            f"{data.source} and {other.source} number their rows in different orders, "
            "one from 0 and one "
            f"from 1. Number them alike, or use {option('match', 'position')}."
        )


def _places(data: Table, other: Table, match: str) -> Array | None:
    """Where each of the data's rows is in the other table, or -1."""
    if (pair := _pair_keys(data, other)) is None:
        return None
    if pair[0] == pair[1]:  # then even doubled names leave no doubt
        return np.arange(len(data))
    for table, names in zip((data, other), pair, strict=True):
        doubled = [name for name, times in Counter(names).items() if times > 1]
        if doubled or "" in names:
            problem = (
                f"holds {count(len(doubled), 'row name')} more than once: {some(doubled)}"
                if "" not in names
                else f"has no name for row {names.index('') + 1}"
            )
            raise InputError(
                f"{table.source} {problem}. Mend the names, or use {option('match', 'position')}."
            )
    ours, theirs = pair
    place = {name: row for row, name in enumerate(theirs)}
    positions = np.array([place.get(name, -1) for name in ours])
    if positions.max() < 0:
        raise InputError(
            f"{data.source} and {other.source} share no row name: "
            f"one has {some(ours)} and the other "
            f"{some(theirs)}. If the rows are in the same order, use {option('match', 'position')}."
        )
    if match != "common" and not len(ours) == len(theirs) == np.sum(positions >= 0):
        problems = []
        for table, held, wanted in ((other, set(theirs), ours), (data, set(ours), theirs)):
            if missing := [name for name in wanted if name not in held]:
                problems.append(
                    f"{table.source} lacks {count(len(missing), 'row')}: {some(missing)}"
                )
        raise InputError(
            f"{'; '.join(problems)}. Use {option('match', 'common')} to keep the rows that all "
            "files share."
        )
    return positions

"""Which columns are names, labels and coordinates, as far as a table alone can tell.

Where it cannot, the column is doubtful, and `doubts.py` asks the map.
"""

import re
from collections import Counter
from enum import Enum
from itertools import takewhile

import numpy as np

from corank._core.errors import InputError
from corank._core.text import quoted
from corank._read.source import Overrides, Source
from corank._read.table import Doubt, Leaning, Table
from corank._read.tables.cells import (
    Column,
    is_id_name,
    is_label_name,
    is_metadata_name,
    pick_columns,
)

_SURE_ROWS = 10  # fewer integers may rise, or be equal, by chance
_CLOCK_NAME = re.compile(r"(?i)time(stamp)?|event[-_. ]?(#|n[or]\.?|num(ber)?|index|count)?")
_PEAK_NAME = re.compile(
    r"(?i)(row |average )?(m[/.]?z|mass|rt|retention[-_. ]?time)(med|min|max| ?\(.*)?"
)
_SURE_ID = re.compile("(?i)id$|sample|name|key|subject|patient|group")
_CONSTANT_NAMES = ("SOL", "label", "numOtus", "numASVs")  # PLINK's and mothur's
# Headers that programs put before the measurements: PLINK's .raw, and featureCounts'.
_HEADERS = (
    ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"],
    ["Geneid", "Chr", "Start", "End", "Strand", "Length"],
)


class Role(Enum):
    """The values say why a column is left out."""

    COORDINATE = "coordinates"
    NAMES = "names"
    LABELS = "not coordinates"
    CONSTANT = "constant"
    EMPTY = "empty"


def assign_roles(
    columns: list[Column], source: Source, *, has_vectors: bool
) -> tuple[dict[Column, Role], list[Doubt]]:
    """Give each column a role, and list the doubtful ones.

    Beside a column of vectors, no other is a coordinate.
    """
    overrides = source.overrides
    names = [column.name for column in columns]
    fixed: dict[Column, Role] = {}
    if overrides.columns is not None and not has_vectors:
        picked = pick_columns(overrides.columns, names, source)
        fixed = {columns[c]: Role.COORDINATE for c in picked}
    if overrides.id_column not in (None, "none"):
        fixed[columns[pick_columns([overrides.id_column or 0], names, source)[0]]] = Role.NAMES

    filled = [c for c in columns if c.numeric_share is not None]
    is_square = not has_vectors and _is_square(filled)
    all_points = overrides.transpose or is_square  # then a column's name is a point's name
    roles = {column: Role.EMPTY for column in columns if column.numeric_share is None}
    for column in filled:
        if role := _role_of_text(column, filled):
            roles[column] = role
    if all_points and filled:
        beside_square = is_square and len(filled) > len(filled[0].cells)
        if beside_square or (filled[0].name is not None and is_id_name(filled[0].name)):
            roles[filled[0]] = Role.NAMES
    roles |= _declared_aside(filled, roles, all_points=bool(overrides.transpose)) | fixed
    numeric = [column for column in filled if column not in roles]
    if not all_points or has_vectors:
        keys = [column for column, role in roles.items() if role is Role.NAMES]
        roles |= _find_constants(numeric)
        numeric = [column for column in numeric if column not in roles]
        roles |= _find_keys_and_labels(numeric, keys, has_vectors=has_vectors)
    roles = {column: roles.get(column, Role.COORDINATE) for column in columns}
    for column in roles.keys() - fixed.keys():
        if roles[column] is Role.NAMES and overrides.id_column is not None:
            keep = overrides.id_column == "none" and column.numeric_share == 1
            roles[column] = Role.COORDINATE if keep else Role.LABELS
        if roles[column] is Role.COORDINATE and (has_vectors or overrides.columns is not None):
            roles[column] = Role.LABELS
    if has_vectors or all_points or overrides.columns is not None:
        return roles, []
    if Role.COORDINATE not in roles.values():  # True and False alone can be nothing else
        roles |= {column: Role.COORDINATE for column in filled if column.is_marks}
        return roles, []
    free = [column for column in filled if column not in fixed and not column.is_category]
    return roles, _find_doubts(free, roles, may_hold_ids=overrides.id_column is None)


def _find_doubts(
    columns: list[Column], roles: dict[Column, Role], *, may_hold_ids: bool
) -> list[Doubt]:
    """List the columns of numbers whose role rests on a name, or on how their numbers look."""
    coordinates = [column for column in columns if roles[column] is Role.COORDINATE]
    has_fractions = 2 * sum(not column.is_whole for column in coordinates) >= len(coordinates)
    is_mixed = not all(column.is_whole for column in coordinates)
    ids = _possible_ids(coordinates, has_fractions=has_fractions) if may_hold_ids else []
    declared = len(_declared_start(columns))
    doubts = []
    for column in columns[declared:]:
        leaning = None
        if roles[column] is Role.LABELS and column.is_marks:
            leaning = Leaning.OUT if is_label_name(column.title) else Leaning.MARKS
        elif roles[column] is Role.LABELS and column.numeric_share == 1 and not column.is_padded:
            leaning = Leaning.OUT
        elif column in ids:
            leaning = Leaning.IDS
        elif roles[column] is Role.COORDINATE and column.is_whole and is_mixed:
            leaning = Leaning.IN
        if leaning is not None:
            doubts.append(Doubt(column.title, column.position, column.numbers, int(leaning)))
    return doubts


def _possible_ids(coordinates: list[Column], *, has_fractions: bool) -> list[Column]:
    """List the columns of whole numbers that all differ, and that are unlike those beside them.

    Rows may be sorted by x or by their first OTU, and sums over time all rise.
    """
    families = Counter(map(_family, coordinates))
    found = []
    for place, column in enumerate(coordinates if len(coordinates) > 1 else ()):
        beside = [*coordinates[max(place - 1, 0) : place], *coordinates[place + 1 : place + 2]]
        if not (column.is_whole and len(column.cells) >= _SURE_ROWS):
            continue
        is_alone = column.name is None or families[_family(column)] == 1
        is_counter = is_alone and _rises(column) and not any(map(_rises, beside))
        is_odd_end = len(beside) == 1 and (has_fractions or _is_shuffled_count(column))
        if (is_counter or is_odd_end) and _all_differ(column):
            found.append(column)
    return found


def _rises(column: Column) -> bool:
    return bool(np.all(column.numbers[1:] >= column.numbers[:-1]))


def _declared_start(filled: list[Column]) -> list[str]:
    """The titles that a known format puts before its measurements, if the table has them."""
    names = [(column.name or "").lstrip("#") for column in filled]
    return next((own for own in _HEADERS if names[: len(own)] == own), [])


def _declared_aside(
    filled: list[Column], roles: dict[Column, Role], *, all_points: bool
) -> dict[Column, Role]:
    """Columns of numbers that their header sets apart from the measurements."""
    start = _declared_start(filled)
    aside = [*filled[: len(start)], *(c for c in filled if is_metadata_name(c.name or ""))]
    if all_points:  # a table of peaks describes each before it lists the samples
        aside += takewhile(lambda c: c in roles or _PEAK_NAME.fullmatch(c.title), filled)
    aside = list(dict.fromkeys(aside))
    if len(aside) == len(filled):
        return {}
    found = {column: Role.LABELS for column in aside if column not in roles}
    return found | ({filled[start.index("IID")]: Role.NAMES} if "IID" in start else {})


def _is_square(filled: list[Column]) -> bool:
    if not filled or len(filled) - len(filled[0].cells) not in (0, 1):
        return False
    if {column.name for column in filled[1:]} == set(filled[0].text):
        return True
    matrix = filled[-len(filled[0].cells) :]
    return len(matrix) > 2 and all(
        column.numeric_share == 1 and column.numbers[i] == 0 for i, column in enumerate(matrix)
    )


def _role_of_text(column: Column, filled: list[Column]) -> Role | None:
    """The role of a column of text or IDs: names or labels.

    None for a column of numbers, also one with some bad cells.
    """
    share = column.numeric_share or 0
    name = column.name
    first = column is filled[0]
    if column.is_category:
        may_name = share < 0.5 or is_id_name(name or "")
        return Role.NAMES if may_name and column.is_distinct else Role.LABELS
    if name == "" and first:
        return Role.NAMES
    if column.is_marks:
        return Role.LABELS
    named_so = bool(name and (is_id_name(name) or is_label_name(name)))
    usual_limit = 0.5 if first else 0.2
    is_text = share < (1 if named_so else usual_limit)
    stands_alone = first or column is filled[-1]
    if is_text or (stands_alone and len(filled) > 1 and column.is_padded and column.is_whole):
        return Role.NAMES if column.is_distinct else Role.LABELS
    # QIIME's 10317.0001 and a hash of twenty digits are IDs too. NO and a UV index are not.
    is_id = bool(name and (is_id_name(name) or name == "group") and _SURE_ID.search(name))
    if is_id and stands_alone and len(filled) > 1 and not column.is_whole and column.is_distinct:
        return Role.NAMES
    return None


def _find_constants(numeric: list[Column]) -> dict[Column, Role]:
    """Find the named columns that hold one value, and give them that role.

    A pixel or a gene that happens to be empty is none of them: those stand among their like.
    """
    named = [c for c in numeric if c.name and c.numeric_share == 1 and len(c.cells) > 2]
    constant = [
        c
        for c in named
        if c.numbers[0] == c.numbers[-1]
        and (c.numbers == c.numbers[0]).all()
        and (len(c.cells) >= _SURE_ROWS or c.name in _CONSTANT_NAMES)
    ]
    if not constant or not (varying := [c for c in numeric if c not in set(constant)]):
        return {}
    families = Counter(_family(column) for column in numeric)
    has_zeros = np.mean([np.mean(column.numbers[:1000] == 0) for column in varying[:200]]) > 0.05
    return {
        column: Role.CONSTANT
        for column in constant
        if column.name in _CONSTANT_NAMES
        or not (families[_family(column)] > 1 or (has_zeros and column.numbers[0] == 0))
    }


def _family(column: Column) -> str:
    """The column's name with 0 for each number or final axis letter.

    pixel7 and pixel8 are of one family, and so are x, y and z.
    """
    return re.sub(r"(?i)[0-9]+|(?<![a-z])[xyz]$", "0", column.name or "")


def _find_keys_and_labels(
    numeric: list[Column], keys: list[Column], *, has_vectors: bool
) -> dict[Column, Role]:
    """Find the names and labels among the columns of numbers.

    They are peeled off both ends, where such columns stand.
    """
    fractional = sum(not column.is_whole for column in numeric)
    roles: dict[Column, Role] = {}
    for side in (numeric, numeric[::-1]):
        at_end = True
        for column in side:
            if column not in roles and (has_vectors or len(roles) < len(numeric) - 1):
                stands_out = 2 * fractional >= len(numeric) - len(roles)
                role = _role_of_whole(column, keys, at_end=at_end, stands_out=stands_out)
                if role is None and _is_clock(column):
                    role = Role.LABELS
                if role is not None:
                    roles[column] = role
                    keys = [*keys, column] if role is Role.NAMES else keys
            at_end &= column in roles
    return roles


def _is_clock(column: Column) -> bool:
    """Whether a column is named like a clock, and runs. It may start again with the next file."""
    if not _CLOCK_NAME.fullmatch(column.title) or len(column.cells) < _SURE_ROWS:
        return False
    steps = np.diff(column.numbers.astype(np.float64))
    return bool(np.mean(steps >= 0) >= 0.9 and steps.any())


def _role_of_whole(
    column: Column, keys: list[Column], *, at_end: bool, stands_out: bool
) -> Role | None:
    """The role of a column of whole numbers that are names or labels, or else None.

    `stands_out` says that most columns of numbers hold fractions.
    """
    if not column.is_whole:
        return None
    name = column.name
    numbers = column.numbers.astype(np.float64)
    n = len(column.cells)
    if name is not None and (at_end or (stands_out and name)):
        if is_id_name(name) and (name or keys):
            return Role.NAMES if column.is_distinct else Role.LABELS
        if is_label_name(name):  # mothur calls a sample a group
            return Role.NAMES if name.lower() == "group" and _all_differ(column) else Role.LABELS
    counts = n >= 3 and np.all(np.diff(numbers) == 1)
    if counts and (numbers[0] in (0, 1) or (at_end and n >= _SURE_ROWS)):
        return Role.NAMES
    if at_end and any(key.is_whole and np.array_equal(key.numbers, numbers) for key in keys):
        return Role.NAMES
    return Role.NAMES if at_end and name is None and _is_shuffled_count(column) else None


def _all_differ(column: Column) -> bool:
    return len(np.unique(column.numbers)) == len(column.cells)


def _is_shuffled_count(column: Column) -> bool:
    numbers = column.numbers.astype(np.float64)
    spans = numbers.min() in (0, 1) and np.ptp(numbers) == len(numbers) - 1
    return bool(spans and len(numbers) >= _SURE_ROWS and _all_differ(column))


def refuse_possible_ids(table: Table, *, of_embedding: bool) -> None:
    """Refuse a table with a coordinate that may be IDs, where no map can say which it is."""
    flag = Overrides(of_embedding=of_embedding).flag
    for doubt in table.doubts:
        if doubt.leaning == Leaning.IDS:
            column = f"column {quoted(doubt.title)}" if table.column_names else doubt.title
            raise InputError(
                f"{table.source}, {column}: its distinct whole numbers may be IDs or a coordinate. "
                f"Say which with {flag('id_column', doubt.position)} or "
                f"{flag('id_column', 'none')}, or name the coordinates with {flag('columns')}."
            )

"""Which columns are names, labels and coordinates. No index or ID may become a coordinate."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from corank._arrays import Array, object_array
from corank._text import quoted, some
from corank.io.cells import is_missing, is_numberlike, to_number
from corank.io.source import Source
from corank.io.table import Table

_ID_NAME = re.compile(
    r"(?i:#|[efipu]?id|ids|idx|index|key|barcodes?|gene|seqn|s\.? ?no\.?"
    r"|unnamed: \d+|level_\d|__index_level_\d+__|\.\.\.\d+"  # what pandas and R call an index
    r"|(row|cell|sample|subject|patient|participant|user|obs|record|item)?[-_. ]?(id|names?)?"
    r"|(row|sample|subject|patient|record)[-_. ]?(number|num|no)"
    r"|.*[-_. ]id|id[-_ ].*)|.*[a-z]I[Dd]|[Nn][or]\.?"
)
_LABEL_NAME = re.compile(
    r"(?i).*(leiden|louvain|cluster|kmeans|label|res\.[0-9]).*"
    r"|(.*[-_. ])?(class|batch|group|ident|type|category)|target|species|digit|outcome"
)
_SURE_ROWS = 10  # fewer integers may rise by chance


class Role(Enum):
    COORDINATE = 1
    NAMES = 2
    LABELS = 3
    EMPTY = 4


def is_id_name(name: str) -> bool:
    return _ID_NAME.fullmatch(name.strip()) is not None


def is_label_name(name: str) -> bool:
    return _LABEL_NAME.fullmatch(name.strip()) is not None


def counts_rows(names: Sequence[str]) -> bool:
    return (
        len(names) > 0
        and names[0] in ("0", "1")
        and all(name == str(i) for i, name in enumerate(names, int(names[0])))
    )


@dataclass(eq=False)
class Column:
    position: int  # from 1
    name: str | None  # None without a header
    cells: Array  # numbers with NaN for empty cells, or strings
    decimal: str = "."
    is_category: bool = False

    def __str__(self) -> str:
        return f"column {quoted(self.name)}" if self.name else f"column {self.position}"

    @cached_property
    def text(self) -> list[str]:
        if self.cells.dtype == object:
            cells = [cell.strip() for cell in self.cells]
            # pandas turns whole IDs into floats when it joins tables.
            if all(cell.endswith(".0") and cell[:-2].isdecimal() for cell in cells):
                return [cell[:-2] for cell in cells]
            return cells
        return ["" if x != x else str(x).removesuffix(".0") for x in self.cells.tolist()]

    @cached_property
    def numbers(self) -> Array:
        if self.cells.dtype != object:
            return self.cells
        return np.array([to_number(cell, self.decimal) for cell in self.cells], np.float64)

    @cached_property
    def numeric_share(self) -> float | None:
        """Among the cells that hold something, or None if none does."""
        if self.cells.dtype != object:
            return None if np.isnan(self.cells).all() else 1.0
        step = max(len(self.cells) // 2000, 1)
        present = [c for c in self.cells[::step] if not is_missing(c)] or [
            c for c in self.cells if not is_missing(c)
        ]
        return sum(map(is_numberlike, present)) / len(present) if present else None

    @cached_property
    def is_whole(self) -> bool:
        if self.numeric_share != 1 or self.numbers[0] != np.rint(self.numbers[0]):
            return False
        return bool(
            np.array_equal(self.numbers, np.rint(self.numbers))
            and abs(self.numbers).max() < 2.0**63
        )

    @cached_property
    def is_distinct(self) -> bool:
        """Nearly so: a few doubled names are a fault to report, not a sign of labels."""
        return len(set(self.text)) >= min(0.8 * len(self.cells), len(self.cells) - 1)


def pick_columns(
    wanted: Sequence[str | int] | str, names: Sequence[str | None], source: Source
) -> list[int]:
    """Positions from 0, for names, numbers from 1, and ranges of either such as PC_1:PC_30."""

    def find(item: str | int) -> int | None:
        if isinstance(item, str) and names.count(item) == 1:
            return names.index(item)
        return int(item) - 1 if str(item).isdecimal() and 1 <= int(item) <= len(names) else None

    if isinstance(wanted, str):
        wanted = [wanted] if wanted in names else [item.strip() for item in wanted.split(",")]
    picked: list[int] = []
    for item in wanted:
        ends = (
            [find(item)] if find(item) is not None else [find(end) for end in str(item).split(":")]
        )
        first, last = ends[0], ends[-1]
        if first is None or last is None or first > last or len(ends) > 2:
            known = f"They are {some(filter(None, names), 12)}, or" if any(names) else "They are"
            raise source.error(
                f"{quoted(item)} names no single column or range. {known} 1 to {len(names):,}."
            )
        picked += range(first, last + 1)
    return list(dict.fromkeys(picked))


def build_table(columns: list[Column], lines: Array, unit: str, source: Source) -> Table:
    """`lines` is each row's place in the file, counted in `unit`s."""
    if len(lines) == 0:
        raise source.error("it holds no rows of numbers.")
    roles = _assign(columns, source)
    coordinates = [column for column, role in roles.items() if role is Role.COORDINATE]
    if not coordinates:
        raise source.error(
            f"no column holds coordinates. Name them with {source.overrides.flag('columns')}."
        )
    keys = [column for column in columns if roles[column] is Role.NAMES]
    keys.sort(
        key=lambda column: (
            counts_rows(column.text),
            column.numeric_share == 1,
            not column.is_distinct,
        )
    )
    names = keys[0] if keys and not counts_rows(keys[0].text) else None

    dtype = np.result_type(*{column.numbers.dtype for column in coordinates})
    values = np.array([column.numbers for column in coordinates], dtype).T
    if not np.isfinite(values).all():
        row, position = np.argwhere(~np.isfinite(values))[0]
        cell, whose = (
            coordinates[position].text[row],
            f" (row {quoted(names.text[row])})" if names else "",
        )
        raise source.error(
            f"{quoted(cell) + ' is not a finite number' if cell else 'the cell is empty'}. "
            f"Mend it, or choose the coordinates with {source.overrides.flag('columns')}.",
            f"{unit} {lines[row]}{whose}, {coordinates[position]}",
        )

    labels = [
        c
        for c in columns
        if roles[c] is Role.LABELS or (c in keys and c is not names and not counts_rows(c.text))
    ]
    notes = [f"row names from {names}"] if names else []
    notes += [
        f"left out {column}, which counts the rows" for column in keys if counts_rows(column.text)
    ]
    empty = [column for column in columns if roles[column] is Role.EMPTY and column.name]
    for group, reason in ((labels, "not coordinates"), (empty, "empty")):
        if group:
            notes.append(
                f"left out as {reason}: "
                f"{some((c.name or f'column {c.position}' for c in group), 6)}"
            )
    return Table(
        values=values,
        row_names=names.text if names else None,
        column_names=None
        if columns[0].name is None
        else [column.name or "" for column in coordinates],
        annotations={c.name or f"column {c.position}": object_array(c.text) for c in labels},
        notes=notes,
        _whole_columns=[str(c) for c in coordinates if c.is_whole]
        if source.overrides.columns is None
        else [],
        _other_keys=[column.text for column in keys if column is not names],
    )


def _assign(columns: list[Column], source: Source) -> dict[Column, Role]:
    overrides, names = source.overrides, [column.name for column in columns]
    fixed: dict[Column, Role] = {}
    if overrides.columns is not None:
        fixed = {
            columns[c]: Role.COORDINATE for c in pick_columns(overrides.columns, names, source)
        }
    if overrides.id_column not in (None, "none"):
        fixed[columns[pick_columns([overrides.id_column or 0], names, source)[0]]] = Role.NAMES

    filled = [c for c in columns if c.numeric_share is not None]
    all_points = overrides.transpose or _is_square(filled)  # then a column's name is a point's name
    roles = {column: Role.EMPTY for column in columns if column.numeric_share is None}
    roles |= {column: role for column in filled if (role := _role_of_text(column, filled))}
    if all_points:
        roles |= {c: Role.NAMES for c in filled[:1] if c.name is not None and is_id_name(c.name)}
    roles |= fixed
    numeric = [column for column in filled if column not in roles]
    roles |= dict.fromkeys(numeric, Role.COORDINATE)
    if not all_points:
        roles |= _find_keys_and_labels(
            numeric, [c for c in columns if roles[c] is Role.NAMES], source
        )
    roles = {column: roles[column] for column in columns}
    for column in roles.keys() - fixed.keys():
        if roles[column] is Role.NAMES and overrides.id_column is not None:
            keep = overrides.id_column == "none" and column.numeric_share == 1
            roles[column] = Role.COORDINATE if keep else Role.LABELS
        if roles[column] is Role.COORDINATE and overrides.columns is not None:
            roles[column] = Role.LABELS
    return roles


def _is_square(filled: list[Column]) -> bool:
    if not filled or len(filled) - len(filled[0].cells) not in (0, 1):
        return False
    if {column.name for column in filled[1:]} == set(filled[0].text):
        return True
    matrix = filled[-len(filled[0].cells) :]
    return all(
        column.numeric_share == 1 and column.numbers[i] == 0 for i, column in enumerate(matrix)
    )


def _role_of_text(column: Column, filled: list[Column]) -> Role | None:
    """None for a column of numbers, also one with some bad cells."""
    share, name, first = column.numeric_share or 0, column.name, column is filled[0]
    if column.is_category:
        return Role.LABELS
    if name == "" and first:
        return Role.NAMES
    named_so = bool(name and (is_id_name(name) or is_label_name(name)))
    if share < (1 if named_so else 0.5 if first else 0.2):
        return Role.NAMES if column.is_distinct else Role.LABELS
    return None


def _find_keys_and_labels(
    numeric: list[Column], keys: list[Column], source: Source
) -> dict[Column, Role]:
    """Among the columns of whole numbers, peeled off both ends, where such columns stand."""
    fractional = sum(not column.is_whole for column in numeric)
    roles: dict[Column, Role] = {}
    for side in (numeric, numeric[::-1]):
        at_end = True
        for column in side:
            if column.is_whole and column not in roles and len(roles) < len(numeric) - 1:
                stands_out = 2 * fractional >= len(numeric) - len(roles)
                if role := _role_of_whole(
                    column, keys, source, at_end=at_end, stands_out=stands_out
                ):
                    roles[column] = role
                    keys = keys + [column] * (role is Role.NAMES)
            at_end &= column in roles
    return roles


def _role_of_whole(
    column: Column, keys: list[Column], source: Source, *, at_end: bool, stands_out: bool
) -> Role | None:
    """`stands_out`: most columns of numbers hold fractions."""
    name, numbers = column.name, column.numbers.astype(np.float64)
    n, steps = len(numbers), np.diff(numbers)
    if name is not None and (at_end or (stands_out and name)):
        if is_id_name(name) and (name or keys):
            return Role.NAMES if column.is_distinct else Role.LABELS
        if is_label_name(name):
            return Role.LABELS
    if n >= 3 and np.all(steps == 1) and (numbers[0] in (0, 1) or (at_end and n >= _SURE_ROWS)):
        return Role.NAMES
    if not at_end:
        return None
    if any(key.is_whole and np.array_equal(key.numbers, numbers) for key in keys):
        return Role.NAMES
    if n < _SURE_ROWS or len(np.unique(numbers)) < n:
        return None
    shuffled_count = numbers.min() in (0, 1) and np.ptp(numbers) == n - 1
    if shuffled_count and name is None:
        return Role.NAMES
    chosen = source.overrides.id_column is not None or source.overrides.columns is not None
    if not chosen and (shuffled_count or stands_out):
        flag = source.overrides.flag
        raise source.error(
            f"its distinct whole numbers may be IDs or a coordinate. Say which with "
            f"{flag('id-column')} {column.position} or {flag('id-column')} none, or name the "
            f"coordinates with {flag('columns')}.",
            str(column),
        )
    return None

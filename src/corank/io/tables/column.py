"""One column of a table, and what its name says of it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corank._base.arrays import Array
from corank._base.text import quoted, some
from corank.io.source import Source
from corank.io.tables.cells import is_missing, is_numberlike, is_padded, to_number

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
# What programs call a table's index. Numbers below these only count the rows.
_INDEX_NAME = re.compile(
    r"(?i)|#|idx|index|s\.? ?no\.?|n[or]\.?|row.*"
    r"|unnamed: \d+|level_\d|__index_level_\d+__|\.\.\.\d+"
)


def is_id_name(name: str) -> bool:
    return _ID_NAME.fullmatch(name.strip()) is not None


def is_index_name(name: str | None) -> bool:
    return _INDEX_NAME.fullmatch((name or "").strip()) is not None


def is_label_name(name: str) -> bool:
    return _LABEL_NAME.fullmatch(name.strip()) is not None


def is_metadata_name(name: str) -> bool:
    """Such a prefix declares a column to be no measurement, whatever it holds."""
    return re.match(r"(?i)(image_)?meta(data)?[_.:]", name) is not None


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
    is_category: bool = False  # the format says that it is no coordinate
    is_list: bool = False  # its cells are lists of numbers, or their text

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
        if all(cell.isdecimal() and cell.isascii() for cell in self.cells):
            with suppress(OverflowError, ValueError):
                return self.cells.astype(np.int64)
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

    @property
    def is_padded(self) -> bool:
        """007 is no way to write a measurement."""
        return self.cells.dtype == object and any(map(is_padded, self.cells[:1000]))

    @property
    def title(self) -> str:
        return self.name or f"column {self.position}"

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
        first = ends[0]
        last = ends[-1]
        if first is None or last is None or first > last or len(ends) > 2:
            known = f"They are {some(filter(None, names), 12)}, or" if any(names) else "They are"
            raise source.error(
                f"{quoted(item)} names no single column or range. {known} 1 to {len(names):,}."
            )
        picked += range(first, last + 1)
    return list(dict.fromkeys(picked))

"""Which cells are numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from corank._core.arrays import Array
from corank._core.text import quoted, some
from corank._read.source import Source

_MISSING = frozenset(
    [
        "",
        "na",
        "n/a",
        "n.a.",
        "nd",
        "n.d.",
        "nan",
        "<na>",
        "null",
        "none",
        "-",
        "?",
        ".",
        "inf",
        "-inf",
        "+inf",
        "infinity",
        "-infinity",
    ]
)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_PLAIN = str.maketrans(
    {"\u2212": "-", "\xa0": " ", "\u202f": " ", "\u2019": "'", "$": "", "€": "", "£": ""}
)
_DRESSED = re.compile(r"-?[0-9]+[.,][0-9]+ [^\s0-9]{1,4}|\[ ?-?[0-9][-+0-9eE., \n]*\]")
_TRUTH = {"true": "1", "false": "0"}
_INTEGER = re.compile(r"-?[0-9]+")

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


def _number_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping} '][0-9]{{3}})+)"
    return re.compile(
        rf"[-+]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eEdD][-+]?[0-9]+)?"
    )


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}

_TO_PYTHON = {".": str.maketrans("dD", "ee", ", '"), ",": str.maketrans(",dD", ".ee", ". '")}


def _plain(cell: str) -> str:
    return cell.translate(_PLAIN).strip()


def is_missing(cell: str) -> bool:
    cell = cell.strip()
    return cell.lower() in _MISSING or _SPREADSHEET_ERROR.fullmatch(cell) is not None


def is_integer(cell: str) -> bool:
    return _INTEGER.fullmatch(cell.strip()) is not None


def is_padded(cell: str) -> bool:
    return re.fullmatch("0[0-9]+", cell.strip()) is not None


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark."""
    cell = _plain(cell)
    return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def is_numberlike(cell: str) -> bool:
    """Whether a cell is a number, or like one: 12%, <0.5, 81.3 kg or [0.1, 0.2].

    A column of those must not pass for labels.
    """
    cell = _plain(cell)
    return is_number(cell.lstrip("<>([{").rstrip("%)]}")) or _DRESSED.fullmatch(cell) is not None


def is_marked_missing(cell: str) -> bool:
    return bool(cell.strip()) and is_missing(cell)


def is_text(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def to_number(cell: str, decimal: str) -> float:
    """Read a cell as a number with this decimal mark, or as NaN if it is none."""
    cell = _plain(_TRUTH.get(cell.lower(), cell))
    return float(cell.translate(_TO_PYTHON[decimal]) if _NUMBER[decimal].fullmatch(cell) else "nan")


def decimal_mark(cells: Iterable[str]) -> tuple[str | None, str | None]:
    """The mark that these cells prove, and a cell such as 1,234 that reads both ways."""
    votes: Counter[str] = Counter()
    doubtful = None
    for cell in map(_plain, cells):
        marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
        if len(marks) == 1:
            votes[marks[0]] += 1
        elif marks and ("," in cell or "." in cell) and (doubtful is None or "," in cell):
            doubtful = cell
    return (votes.most_common(1)[0][0] if votes else None), doubtful


def settle_decimal(cells: Iterable[str], separator: str, source: Source) -> str:
    """Choose the decimal mark, or ask for it where the cells leave a doubt.

    Without proof, a point is decimal, except that beside semicolons a comma is.
    """
    proven, doubtful = decimal_mark(cells)
    usual = "," if separator == ";" else "."
    if proven or doubtful is None or usual in doubtful:
        return proven or (usual if doubtful else ".")
    flag = source.overrides.flag
    raise source.error(
        f"{quoted(doubtful)} may have a decimal mark or a mark for thousands. "
        f"Give the decimal mark: {flag('decimal', ',')} or {flag('decimal', '.')}"
    )


def is_id_name(name: str) -> bool:
    return _ID_NAME.fullmatch(name.strip()) is not None


def is_index_name(name: str | None) -> bool:
    return _INDEX_NAME.fullmatch((name or "").strip()) is not None


def is_label_name(name: str) -> bool:
    return _LABEL_NAME.fullmatch(name.strip()) is not None


def is_metadata_name(name: str) -> bool:
    """Whether a title has a prefix such as "meta_" or "Metadata_".

    Such a prefix declares a column to be no measurement, whatever it holds.
    """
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
        """The share of numbers among the cells that hold something, or None if none does."""
        if self.cells.dtype != object:
            return None if np.isnan(self.cells).all() else 1.0
        step = max(len(self.cells) // 2000, 1)
        present = [c for c in self.cells[::step] if not is_missing(c)] or [
            c for c in self.cells if not is_missing(c)
        ]
        return sum(map(is_numberlike, present)) / len(present) if present else None

    @cached_property
    def is_whole(self) -> bool:
        """Whether all its numbers are whole. Some cells may be empty."""
        if self.numeric_share != 1 or self.numbers[0] > np.floor(self.numbers[0]):
            return False
        known = self.numbers[~np.isnan(self.numbers)]
        if len(known) < len(self.cells) and self.cells.dtype == object:
            known = self.numbers[[not is_missing(cell) for cell in self.cells]]
        return bool(
            len(known) and np.array_equal(known, np.rint(known)) and abs(known).max() < 2.0**63
        )

    @cached_property
    def is_marks(self) -> bool:
        """Whether it holds only True and False."""
        return self.cells.dtype == object and all(x.strip().lower() in _TRUTH for x in self.cells)

    @property
    def is_padded(self) -> bool:
        """Whether a cell has leading zeros. 007 is no way to write a measurement."""
        return self.cells.dtype == object and any(map(is_padded, self.cells[:1000]))

    @property
    def title(self) -> str:
        return self.name or f"column {self.position}"

    @cached_property
    def is_distinct(self) -> bool:
        """Whether nearly all cells differ.

        A few doubled names are a fault to report, not a sign of labels.
        """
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


def guarded(cell: Any) -> Any:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    if (
        isinstance(cell, str)
        and cell.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
        and not is_integer(cell)
    ):
        return f"'{cell}"
    return cell


def without_guards(names: list[str]) -> list[str]:
    """Undo `guarded`, so that the names in our own files still match."""
    return [name[1:] if name[:1] == "'" and guarded(name[1:]) == name else name for name in names]

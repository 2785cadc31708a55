"""Which cells are numbers."""

import re
from collections import Counter
from collections.abc import Iterable

from corank._base.text import quoted
from corank.io.source import Source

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
    """With either decimal mark."""
    cell = _plain(cell)
    return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def is_numberlike(cell: str) -> bool:
    """Also 12%, <0.5, 81.3 kg and [0.1, 0.2]. A column of those must not pass for labels."""
    cell = _plain(cell)
    return is_number(cell.lstrip("<>([{").rstrip("%)]}")) or _DRESSED.fullmatch(cell) is not None


def is_marked_missing(cell: str) -> bool:
    return bool(cell.strip()) and is_missing(cell)


def is_text(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def to_number(cell: str, decimal: str) -> float:
    """NaN for what is no number."""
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
    """Without proof, a point is decimal, except that beside semicolons a comma is."""
    proven, doubtful = decimal_mark(cells)
    usual = "," if separator == ";" else "."
    if proven or doubtful is None or usual in doubtful:
        return proven or (usual if doubtful else ".")
    flag = source.overrides.flag("decimal")
    raise source.error(
        f"{quoted(doubtful)} may have a decimal mark or a mark for thousands. "
        f"Give the decimal mark: {flag} , or {flag} ."
    )

"""Tables of text and numbers, and their forms for a paper: Markdown, LaTeX and CSV.

Names stay text in each. For LaTeX any text becomes ASCII that plain pdflatex sets with no package.
"""

import csv
import io
import math
import re
import textwrap
import unicodedata
from typing import Any, NamedTuple

from corank._core.errors import InputError
from corank._core.measures.intervals import Estimate, Interval
from corank._core.measures.relevance import TITLES, Relevance
from corank._core.text import count, visible
from corank._read.tables.cells import guarded

DOUBTFUL = "*"
Rows = list[list[str]]  # the first is the header

_TEXT = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},  # after \\ they would be its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"{\ttfamily\char34}",  # the usual font has no straight one
    **dict(
        zip(
            "ßæÆœŒøØłŁ",
            (f"\\{x}{{}}" for x in ["ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L"]),
            strict=True,
        )
    ),
    "\u2013": r"\textendash{}",
    "\u2014": r"\textemdash{}",
    "\u2018": r"\textquoteleft{}",
    "\u2019": r"\textquoteright{}",
    "\u201c": r"\textquotedblleft{}",
    "\u201d": r"\textquotedblright{}",
}
_SIGNS = {
    "±": r"\pm",
    "≥": r"\geq",
    "≤": r"\leq",
    "≠": r"\neq",
    "≈": r"\approx",
    "\xd7": r"\times",
    "·": r"\cdot",
    "→": r"\rightarrow",
    "←": r"\leftarrow",
    "∞": r"\infty",
    "°": r"^\circ",
    "\u2212": "-",
    **{raised: f"^{plain}" for raised, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
# TeX has no commands for the Greek letters that look like Latin ones.
_GREEK_AS_LATIN = {
    **dict(
        zip(["Alpha", "Beta", "Epsilon", "Zeta", "Eta", "Iota", "Kappa"], "ABEZHIK", strict=True)
    ),
    **dict(zip(["Mu", "Nu", "Omicron", "Rho", "Tau", "Chi", "omicron"], "MNOPTXo", strict=True)),
}


class _Doubted(str):
    """The text of a cell whose interval may be too narrow."""


def has_doubts(rows: Rows) -> bool:
    """Whether a table needs the note that explains its mark."""
    return any(isinstance(cell, _Doubted) for row in rows for cell in row)


class Cell(NamedTuple):
    value: Any
    style: str = ""
    interval: Interval | None = None
    holds: bool = True
    is_best: bool = False  # of its column, which a table for a paper sets in bold

    def __str__(self) -> str:
        if self.value is None:
            return "-"
        if self.interval is None:
            return visible(format(self.value, self.style))
        # The longer side, rounded up: an interval is never shown narrower than it is.
        digit = 10.0 ** -(int(self.style[-2]) + 2 * self.style.endswith("%"))
        longer = max(self.value - self.interval[0], self.interval[1] - self.value)
        reach = format(math.ceil(longer / digit) * digit, self.style.lstrip("+"))
        text = f"{self.value:{self.style}} ±{reach}"
        return f"{text} " if self.holds else _Doubted(text + DOUBTFUL)


class Sheet(NamedTuple):
    titles: list[str]
    keys: list[str]  # the titles in CSV
    groups: list[list[list[Cell]]]  # of rows; LaTeX rules them off
    note: str = ""
    names: int = 1  # leading columns that are flush left


def as_markup(sheet: Sheet, format: str) -> str:
    if format not in _WRITERS:
        raise InputError(f"Unknown format {format!r}. The formats are: {', '.join(_WRITERS)}.")
    return _WRITERS[format](sheet)


def _markdown(sheet: Sheet) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|~$&]", r"\\\g<0>", text.strip())

    def marked(cell: Cell) -> str:
        return f"**{escaped(str(cell))}**" if cell.is_best else escaped(str(cell))

    rows = [list(map(Cell, sheet.titles)), *(row for group in sheet.groups for row in group)]
    lines = [f"| {' | '.join(map(marked, row))} |" for row in rows]
    lines.insert(1, "|" + ":---|" * sheet.names + "---:|" * (len(sheet.titles) - sheet.names))
    return "\n\n".join(filter(None, ["\n".join(lines), escaped(sheet.note)])) + "\n"


def _latex(sheet: Sheet) -> str:
    def escaped(cell: Cell) -> str:
        text = as_latex(str(cell).strip())
        if isinstance(cell.value, str):
            return text
        text = "--" if cell.value is None else text.replace("-", "$-$")
        return f"\\textbf{{{text}}}" if cell.is_best else text

    width = len(sheet.titles)
    groups = [[list(map(Cell, sheet.titles))], *sheet.groups]
    bodies = ("".join(" & ".join(map(escaped, row)) + " \\\\\n" for row in g) for g in groups if g)
    note = "".join(  # in lines, or the note would set the table's width
        f"\\multicolumn{{{width}}}{{l}}{{\\footnotesize {as_latex(line)}}} \\\\\n"
        for line in textwrap.wrap(sheet.note, 100)
    )
    return (
        f"\\begin{{tabular}}{{{'l' * sheet.names}{'r' * (width - sheet.names)}}}\n\\toprule\n"
        + "\\midrule\n".join(bodies)
        + f"\\bottomrule\n{note}\\end{{tabular}}\n"
    )


def _csv(sheet: Sheet) -> str:
    """The sheet as CSV, with all digits, and an interval's ends in columns of their own."""
    rows = [row for group in sheet.groups for row in group]
    ranged = [any(row[c].interval for row in rows) for c in range(len(sheet.keys))]
    header: list[Any] = []
    for key, with_ends in zip(sheet.keys, ranged, strict=True):
        header += [key, *([f"{key}_low", f"{key}_high"] if with_ends else [])]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        values: list[Any] = []
        for cell, with_ends in zip(row, ranged, strict=True):
            value = guarded(visible(cell.value)) if isinstance(cell.value, str) else cell.value
            values += [value, *(cell.interval or (None, None)) * with_ends]
        writer.writerow(values)
    return text.getvalue()


_WRITERS = {"markdown": _markdown, "latex": _latex, "csv": _csv}


def as_latex(text: str) -> str:
    """Escape a text for LaTeX.

    A letter of a script that TeX's fonts lack is spelled out, as U+4E2D.
    """
    letters = list(unicodedata.normalize("NFC", text))
    parts = list(map(_letter, letters))
    for place in range(len(letters) - 1):
        if re.fullmatch(r"[-!?`',][-`',]", letters[place] + letters[place + 1]):
            parts[place] += "{}"  # no ligatures
    return "".join(parts)


def _letter(letter: str) -> str:
    if letter in _TEXT or letter.isascii():
        return _TEXT.get(letter, letter)
    if letter in _SIGNS:
        return f"${_SIGNS[letter]}$"
    if (plain := unicodedata.normalize("NFKC", letter)) != letter:  # such as the sign for micro
        return as_latex(plain)
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    if "\u0391" <= base <= "\u03c9" and (name := unicodedata.name(base, "").split()):
        word = name[-1].lower().replace("lamda", "lambda")
        word = word.capitalize() if base.isupper() else word
        return _GREEK_AS_LATIN.get(word, f"$\\{word}$")
    return f"{{[}}U+{ord(letter):04X}{{]}}"


def relevance_sentence(judged: Relevance, k: int, other: str = "the full vectors") -> str:
    def shown(estimate: Estimate, style: str) -> str:
        return str(Cell(estimate.value, style, estimate.interval)).strip()

    found = judged.estimates(k := min(k, judged.depth))
    parts = []
    for name, title in TITLES.items():
        full = found[f"full_{name}"].value
        text = f"{title}@{k} is {shown(found[name], '.3f')}, against {full:.3f} for {other}"
        if kept := found.get(f"{name}_kept"):
            text += f" ({shown(kept, '.1%')} of that)"
        parts.append(text)
    return f"On {count(len(judged.queries), 'query')} with judgements, {'. '.join(parts)}."

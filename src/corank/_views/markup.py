"""A table for a paper, as Markdown, LaTeX or CSV. Names stay text in each."""

import csv
import io
import re
import textwrap
from typing import Any, NamedTuple

from corank._base.errors import InputError
from corank._base.text import visible
from corank._record.record import Record
from corank._views.latex import as_latex
from corank._views.tables import DOUBTFUL, Cell, Group, paper_columns
from corank.io.csv_output import as_text


class Sheet(NamedTuple):
    titles: list[str]
    keys: list[str]  # the titles in CSV
    groups: list[list[list[Cell]]]  # of rows; LaTeX rules them off
    note: str = ""
    names: int = 1  # leading columns that are flush left


def as_markup(sheet: Sheet, format: str) -> str:
    if format not in FORMATS:
        raise InputError(f"Unknown format {format!r}. The formats are: {', '.join(FORMATS)}.")
    return FORMATS[format](sheet)


def as_table(record: Record, format: str) -> str:
    columns = paper_columns(record)
    is_csv = format == "csv"

    def rows(group: Group, *, of_controls: bool) -> list[list[Cell]]:
        suffix = " (control)" if of_controls and not is_csv else ""
        mark = [Cell(of_controls)]
        return [
            [Cell(name + suffix), *(c.cell(scores, k) for c in columns), *(mark if is_csv else [])]
            for name, scores in group.items()
            for k in scores.run.k
        ]

    groups = [rows(record.ranked, of_controls=False), rows(record.controls, of_controls=True)]
    cells = [cell for group in groups for row in group for cell in row if cell.interval]
    whence = "for queries to come" if record.run.over_queries else "from a sample of the rows"
    note = f"± gives 95% intervals {whence}." if cells else ""
    if not all(cell.holds for cell in cells):
        note += f" {DOUBTFUL} marks one that may be too narrow."
    titles = ["embedding", *(column.title for column in columns)]
    keys = ["embedding", *(column.key for column in columns), "control"]
    return as_markup(Sheet(titles, keys, groups, note), format)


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
    """With all digits, and an interval's ends in columns of their own."""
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
            value = as_text(visible(cell.value)) if isinstance(cell.value, str) else cell.value
            values += [value, *(cell.interval or (None, None)) * with_ends]
        writer.writerow(values)
    return text.getvalue()


FORMATS = {"markdown": _markdown, "latex": _latex, "csv": _csv}

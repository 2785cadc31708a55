"""One table for a paper, as Markdown, LaTeX or CSV. Names stay text in each."""

import csv
import io
import re
from typing import Any

from corank._base.errors import InputError
from corank._base.text import visible
from corank._record.record import Record
from corank._views.latex import as_latex
from corank._views.tables import DOUBTFUL, Cell, Column, Group, paper_columns
from corank.io.csv_output import as_text


def as_table(record: Record, format: str) -> str:
    if format not in FORMATS:
        raise InputError(f"Unknown format {format!r}. The formats are: {', '.join(FORMATS)}.")
    return FORMATS[format](record.ranked, record.controls, paper_columns(record))


def _cells(group: Group, columns: list[Column], suffix: str = "") -> list[list[Cell]]:
    return [
        [Cell(name + suffix), *(column.cell(scores, k) for column in columns)]
        for name, scores in group.items()
        for k in scores.run.k
    ]


def _header(columns: list[Column]) -> list[Cell]:
    return [Cell("embedding"), *(Cell(column.title) for column in columns)]


def _note(rows: list[list[Cell]]) -> list[str]:
    cells = [cell for row in rows for cell in row if cell.interval]
    doubts = (
        f" {DOUBTFUL} marks one that may be too narrow." if not all(c.holds for c in cells) else ""
    )
    return [f"± gives 95% intervals from a sample of the rows.{doubts}"] if cells else []


def _markdown(own: Group, controls: Group, columns: list[Column]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|~$&]", r"\\\g<0>", text.strip())

    rows = [_header(columns), *_cells(own, columns), *_cells(controls, columns, " (control)")]
    lines = [f"| {' | '.join(escaped(str(cell)) for cell in row)} |" for row in rows]
    lines.insert(1, "|:---|" + "---:|" * len(columns))
    return "\n\n".join(["\n".join(lines), *map(escaped, _note(rows))]) + "\n"


def _latex(own: Group, controls: Group, columns: list[Column]) -> str:
    def escaped(cell: Cell) -> str:
        text = as_latex(str(cell).strip())
        if isinstance(cell.value, str):
            return text
        return "--" if cell.value is None else text.replace("-", "$-$")

    groups = [[_header(columns)], _cells(own, columns), _cells(controls, columns, " (control)")]
    bodies = ("".join(" & ".join(map(escaped, row)) + " \\\\\n" for row in g) for g in groups if g)
    notes = "".join(
        f"\\multicolumn{{{len(columns) + 1}}}{{l}}{{\\footnotesize {as_latex(note)}}} \\\\\n"
        for note in _note(groups[1] + groups[2])
    )
    return (
        f"\\begin{{tabular}}{{l{'r' * len(columns)}}}\n\\toprule\n"
        + "\\midrule\n".join(bodies)
        + f"\\bottomrule\n{notes}\\end{{tabular}}\n"
    )


def _csv(own: Group, controls: Group, columns: list[Column]) -> str:
    """With all digits, and an interval's ends in columns of their own."""
    rows = [
        (row, control) for control, g in enumerate((own, controls)) for row in _cells(g, columns)
    ]
    sampled = [any(row[c].interval for row, _ in rows) for c in range(len(columns) + 1)]
    header: list[Any] = []
    for key, with_ends in zip(["embedding", *(c.key for c in columns)], sampled, strict=True):
        header += [key, *([f"{key}_low", f"{key}_high"] if with_ends else [])]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*header, "control"])
    for row, control in rows:
        values: list[Any] = []
        for cell, with_ends in zip(row, sampled, strict=True):
            value = as_text(visible(cell.value)) if isinstance(cell.value, str) else cell.value
            values += [value, *(cell.interval or (None, None)) * with_ends]
        writer.writerow([*values, bool(control)])
    return text.getvalue()


FORMATS = {"markdown": _markdown, "latex": _latex, "csv": _csv}

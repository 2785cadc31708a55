"""`corank inspect`: how a file is read."""

from typing import TYPE_CHECKING

import click

from corank._core import JSON_VERSION
from corank._core.privacy import file_name, without_folders
from corank._core.text import columns, count, some, visible
from corank._show.flags import command, group, json_option, reading_options, typed_overrides
from corank._show.terminal import print_json, show

if TYPE_CHECKING:
    from corank._read.table import Table


_SHOWN = 5


@command(short_help="Show how a file is read.")
@click.argument("file", type=click.Path(allow_dash=True))
@group("Output", json_option)
@group("How the file is read", *reading_options())
def inspect(file: str, as_json: bool) -> None:
    """Show how FILE is read. FILE::NAME picks a part of it."""
    from corank._read.reading import read_source
    from corank._read.source import Source
    from corank._read.table import names_for_tables

    table = read_source(Source(file, typed_overrides()))
    if not as_json:
        show("\n".join(_describe(table)))
        return
    names = names_for_tables(table)
    print_json(
        {
            "format_version": JSON_VERSION,
            "source": file_name(table.source),
            "shape": table.shape,
            "distances": table.distances,
            "notes": _without_folders(table.notes),
            "column_names": table.column_names and _without_folders(table.column_names),
            "first_row_names": None if names is None else _without_folders(names[:_SHOWN]),
            "annotations": list(table.annotations),
        }
    )


def _without_folders(texts: list[str]) -> list[str]:
    return list(map(without_folders, texts))


def _describe(table: "Table") -> list[str]:
    from corank._core.arrays import is_sparse

    heading, *_ = repr(table).split("; ")
    lines = [heading, *(f"  {visible(note)}" for note in table.notes), ""]
    lines.append(
        "Row names: "
        f"{some(table.row_names) if table.row_names else 'none, so rows match by position'}"
    )
    lines.append(f"Columns:   {some(table.column_names, 50) if table.column_names else 'unnamed'}")
    for name, labels in table.annotations.items():
        distinct = dict.fromkeys(labels)
        lines.append(
            f"Label:     {visible(name)}, with {count(len(distinct), 'value')}: {some(distinct)}"
        )

    corner = table.values[:_SHOWN].reshape(min(len(table), _SHOWN), -1)
    corner = (
        corner.tocsr()[:, :_SHOWN].toarray() if is_sparse(corner) else corner[:, :_SHOWN]
    ).tolist()
    header = ["", *(table.column_names or map(str, range(1, len(corner[0]) + 1)))][: _SHOWN + 1]
    names = table.row_names or map(str, range(1, _SHOWN + 1))
    rows = [[name, *(f"{x:.10g}" for x in row)] for name, row in zip(names, corner, strict=False)]
    return [*lines, "", *columns([list(map(visible, row)) for row in (header, *rows)])]

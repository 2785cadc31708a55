"""The flags that override how a file is read. The embeddings have a second set, with a prefix."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from corank.cli.terminal import say

if TYPE_CHECKING:
    from corank.io.source import Overrides
    from corank.io.tables.table import Table

EMBEDDING = "embedding-"
_FLAGS: dict[str, dict[str, Any]] = {
    "format": {
        "metavar": "NAME",
        "help": "Such as text, jsonl, parquet, npy or hdf5; a wrong name lists them all.",
    },
    "encoding": {"metavar": "NAME", "help": "The encoding of text, such as cp1251."},
    "separator": {"metavar": "MARK", "help": "comma, semicolon, tab, space, or a character."},
    "decimal": {"type": click.Choice([".", ","]), "help": "The decimal mark."},
    "skip-rows": {"type": click.IntRange(0), "metavar": "N", "help": "The rows above the table."},
    "header": {"is_flag": True, "help": "Whether the first row names the columns."},
    "id-column": {"metavar": "COLUMN", "help": "The row names: a name, a number from 1, or none."},
    "columns": {"metavar": "LIST", "help": "The coordinates, such as lat,long or 2:10."},
    "transpose": {"is_flag": True, "help": "Whether the points are the file's columns."},
    "distances": {"is_flag": True, "help": "Whether the file holds distances, not points."},
}


def reading_options(prefix: str = "", **changed: dict[str, Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for name, settings in reversed(_FLAGS.items()):
            flag = f"--{prefix}{name}" + (f"/--no-{prefix}{name}" if "is_flag" in settings else "")
            settings = {
                "default": None,
                "hidden": bool(prefix),
                **settings,
                **changed.get(name, {}),
            }
            command = click.option(flag, **settings)(command)
        return command

    return decorate


def take_overrides(options: dict[str, Any], prefix: str = "") -> "Overrides":
    """Remove one set of these flags from a command's options."""
    from corank.io.source import Overrides

    values = {
        name.replace("-", "_"): options.pop((prefix + name).replace("-", "_")) for name in _FLAGS
    }
    if options.get(f"{prefix}metric".replace("-", "_")) == "precomputed":
        values["distances"] = True
    return Overrides(**values, flag_prefix=prefix)


def read_data(spec: str, options: dict[str, Any]) -> "Table":
    """For a command with one input. It takes the reading flags and --data-dims from `options`."""
    from corank.io.reading import read_source
    from corank.io.source import Source
    from corank.io.tables.map_columns import without_maps
    from corank.io.tables.table import first_columns

    dims = options.pop("data_dims")
    overrides = replace(take_overrides(options), all_components=dims is not None)
    table = without_maps(read_source(Source(spec, overrides)))
    table = table if dims is None else first_columns(table, dims)
    if not options["quiet"]:
        say(table)
    return table

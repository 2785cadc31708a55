"""Flags that mean the same in every command."""

import ast
import pkgutil
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from corank._core.checks import DEFAULT_METRIC
from corank._core.errors import InputError
from corank._show.terminal import say

if TYPE_CHECKING:
    from corank._read.table import Table


FILE = click.Path(allow_dash=True)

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


def numbers(_: click.Context, __: Any, given: tuple[str, ...]) -> list[int]:
    try:
        return [int(number) for text in given for number in text.split(",")]
    except ValueError:
        raise click.BadParameter(
            f"{' '.join(given)!r} is not whole numbers, such as 12 or 12,50."
        ) from None


def settings(_: click.Context, __: Any, given: tuple[str, ...]) -> dict[str, str]:
    if bad := [text for text in given if "=" not in text]:
        raise click.BadParameter(f"{bad[0]!r} is not NAME=VALUE, such as perplexity=50.")
    pairs = [text.partition("=") for text in given]
    by_name = {name.strip().replace("-", "_"): value for name, _equals, value in pairs}
    if len(by_name) < len(pairs):
        raise click.BadParameter("A setting is named twice.")
    return by_name


def value_of(text: str) -> Any:
    """As Python would read it, or else as a word."""
    text = text.strip()
    try:
        return ast.literal_eval({"true": "True", "false": "False", "none": "None"}.get(text, text))
    except (ValueError, SyntaxError):
        return text


def complete_metric(_: click.Context, __: Any, start: str) -> list[str]:
    from corank._core.spaces.metrics import metric_names

    return [name for name in metric_names() if name.startswith(start)]


def _chosen_metric(_: click.Context, __: Any, given: str | None) -> str:
    return DEFAULT_METRIC if given is None else given


def _one_set_of_labels(_: click.Context, __: Any, given: tuple[str, ...]) -> str | None:
    if len(set(given)) > 1:
        raise click.BadParameter("it is given more than once, and a run takes one set of labels.")
    return given[0] if given else None


def _together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


k_option = click.option(
    "--k",
    "-k",
    multiple=True,
    callback=numbers,
    metavar="K",
    help="Neighbourhood sizes for the table.  [default: 12]",
)

labels_option = click.option(
    "--labels",
    multiple=True,
    callback=_one_set_of_labels,
    metavar="COLUMN|FILE",
    help="The classes or cell types: a column of the inputs, a file, or FILE::COLUMN.",
)

relevance_option = click.option(
    "--relevance",
    type=FILE,
    metavar="QRELS",
    help="Judgements of the queries' results, as TREC or BEIR write them. They give nDCG and MRR.",
)

match_option = click.option(
    "--match",
    type=click.Choice(["names", "common", "position", "numbers"]),
    default="names",
    help="How to match the rows of two files. names uses names where there are any, and common "
    "also drops the rows that a file lacks. position ignores names. numbers follows row numbers.",
)


def metric_option(whose: str) -> Callable[[Any], Any]:
    return click.option(
        "--metric",
        callback=_chosen_metric,
        metavar="NAME",
        shell_complete=complete_metric,
        help=(
            f"{whose}: euclidean, cosine, correlation, manhattan, or another of scipy's names."
            "  [default: that of an AnnData's neighbours, else euclidean]"
        ),
    )


data_options = _together(
    metric_option("For the data"),
    click.option("--scale", is_flag=True, help="Standardise the data's columns."),
    click.option("--data-dims", type=int, metavar="P", help="Keep the data's first P columns."),
)

work_options = _together(
    click.option(
        "--jobs", "-j", "n_jobs", type=int, metavar="N", help="Threads.  [default: all cores]"
    ),
    click.option(
        "--quiet", "-q", is_flag=True, help="Show neither progress nor how the files were read."
    ),
)

run_options = _together(
    click.option("--seed", type=int, default=0, help="The seed for everything that is random."),
    work_options,
)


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
    from corank._read.source import Overrides

    values = {
        name.replace("-", "_"): options.pop((prefix + name).replace("-", "_")) for name in _FLAGS
    }
    if options.get(f"{prefix}metric".replace("-", "_")) == "precomputed":
        values["distances"] = True
    return Overrides(**values, flag_prefix=prefix)


def read_data(spec: str, options: dict[str, Any]) -> "Table":
    """For a command with one input. It takes the reading flags and --data-dims from `options`."""
    from corank._read.reading import read_source
    from corank._read.source import Source
    from corank._read.table import first_columns
    from corank._read.tables.shapes import without_maps

    dims = options.pop("data_dims")
    overrides = replace(take_overrides(options), all_components=dims is not None)
    table = without_maps(read_source(Source(spec, overrides)))
    table = table if dims is None else first_columns(table, dims)
    if not options["quiet"]:
        say(table)
    return table


def imported(target: str) -> Any:
    module, _, name = target.rpartition(":")
    folder, module = (
        (Path(module).parent, Path(module).stem) if module.endswith(".py") else (".", module)
    )
    sys.path.insert(0, str(Path(folder).resolve()))  # the worker inherits it
    try:
        return pkgutil.resolve_name(f"{module}:{name}")
    except Exception as error:  # the user's module may raise anything
        raise InputError(f"{target} cannot be imported. {type(error).__name__}: {error}") from None


def file_of(spec: str) -> str:
    """The file that NAME=module:name would import from the current folder or by its path."""
    module = spec.rpartition("=")[2].rpartition(":")[0]
    return module if module.endswith(".py") else f"{module.replace('.', '/')}.py"


class Plot(NamedTuple):
    kind: str  # empty for the usual one
    path: str


def _parse(_: click.Context, __: Any, given: tuple[str, ...]) -> list[Plot]:
    parts = (text.partition("=") for text in given)
    return [
        Plot(kind, path)
        if equals and not set(kind) & set("/\\")
        else Plot("", kind + equals + path)
        for kind, equals, path in parts
    ]


def plot_option(kinds: str) -> Any:
    return click.option(
        "--plot",
        "plots",
        multiple=True,
        callback=_parse,
        metavar="[KIND=]FILE",
        help=f"Draw a figure as .png, .svg or .pdf: {kinds}.",
    )

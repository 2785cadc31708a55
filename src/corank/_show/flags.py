"""Flags that mean the same in every command, and their values as the public functions take them."""

import ast
import pkgutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from corank._core.checks import DEFAULT_METRIC
from corank._core.errors import InputError
from corank._show.outputs import FIGURE
from corank._show.terminal import Output, invocation

if TYPE_CHECKING:
    from corank._read.given import Caller, ColumnOrFile, Embeddings, File
    from corank._read.source import Overrides


FILE = click.Path(allow_dash=True)

_READING: dict[str, dict[str, Any]] = {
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
    """Read a setting's value as Python would, or else as a word."""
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


Decorator = Callable[[Any], Any]


class GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the options under the titles of their groups."""
        by_title: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (entry := parameter.get_help_record(ctx)):
                by_title.setdefault(vars(parameter).get("group_title", "Help"), []).append(entry)
        for title, entries in by_title.items():
            with formatter.section(title):
                formatter.write_dl(entries)


def command(*, short_help: str) -> Callable[[Callable[..., None]], click.Command]:
    """Make a command whose help has groups."""
    return click.command(cls=GroupedCommand, short_help=short_help)


def group(title: str, *options: Decorator) -> Decorator:
    """Add these options to a command, under one title in its help."""

    def add(function: Any) -> Any:
        for option in reversed(options):
            function = option(function)
            function.__click_params__[-1].group_title = title
        return function

    return add


scale_option = click.option("--scale", is_flag=True, help="Standardise the data's columns.")
data_dims_option = click.option(
    "--data-dims", type=int, metavar="P", help="Keep the data's first P columns."
)
data_options = (metric_option("For the data"), scale_option, data_dims_option)
seed_option = click.option(
    "--seed", type=int, default=0, help="The seed for everything that is random."
)
work_options = (
    click.option(
        "--jobs", "-j", "n_jobs", type=int, metavar="N", help="Threads.  [default: all cores]"
    ),
    click.option(
        "--quiet", "-q", is_flag=True, help="Show neither progress nor how the files were read."
    ),
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on standard output."
)
verbose_option = click.option(
    "--verbose", "-v", is_flag=True, help="Print every table, and not the short answer alone."
)
report_option = click.option("--report", type=click.Path(), help="Write an HTML report to send on.")
force_option = click.option(
    "--force",
    is_flag=True,
    help="Let an output replace a file that is yours or that you changed, but no input.",
)


def reading_options(*, of_embeddings: bool = False, but: str = "") -> list[Decorator]:
    """Make the flags on how files are read. Their values go to `typed_file`, not to the command.

    The embeddings have a second set, with a prefix, which the help leaves out.
    """

    def note(_: click.Context, parameter: click.Parameter, value: Any) -> None:
        invocation().reading[str(parameter.name)] = value

    options = []
    for prefix in ("", "embedding-") if of_embeddings else ("",):
        for name, settings in _READING.items():
            flag = f"--{prefix}{name}"
            if flag == but:
                continue
            if "is_flag" in settings:
                flag += f"/--no-{prefix}{name}"
            shared: dict[str, Any] = {"default": None, "expose_value": False, "callback": note}
            options.append(click.option(flag, hidden=bool(prefix), **shared, **settings))
    return options


def typed_overrides(*, of_embedding: bool = False) -> "Overrides":
    from corank._read.source import Overrides

    prefix = "embedding_" if of_embedding else ""
    names = [name.replace("-", "_") for name in _READING]
    values: dict[str, Any] = {name: invocation().reading.get(prefix + name) for name in names}
    return Overrides(**values, of_embedding=of_embedding)


def typed_file(spec: str, caller: "Caller", *, is_lists: bool | None = None) -> "File":
    """Give the data's path with the flags on how to read it, as the public functions take it."""
    from corank._read.given import File

    return File(spec, typed_overrides(), is_lists, caller)


def typed_embeddings(specs: Iterable[str], **settings: Any) -> "Embeddings":
    from corank._read.given import Embeddings

    return Embeddings(tuple(specs), overrides=typed_overrides(of_embedding=True), **settings)


def typed_labels(spec: str | None) -> "ColumnOrFile | None":
    from corank._read.given import ColumnOrFile

    return ColumnOrFile(spec, typed_overrides().encoding) if spec else None


def typed_relevance(spec: str | None) -> Any:
    """Read the judgements if the data's encoding is named, and else pass their path on."""
    from corank._read.judgements import read_qrels

    encoding = typed_overrides().encoding
    return read_qrels(spec, encoding) if spec and encoding else spec


class Plot(NamedTuple):
    kind: str  # empty for the usual one
    path: str


def _parse_plots(_: click.Context, __: Any, given: tuple[str, ...]) -> list[Plot]:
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
        callback=_parse_plots,
        metavar="[KIND=]FILE",
        help=f"Draw a figure as .png, .svg or .pdf: {kinds}.",
    )


def plot_outputs(plots: list[Plot], kinds: Iterable[str]) -> list[Output]:
    """Refuse a figure of another kind, and list the files for `check_outputs`."""
    known = list(dict.fromkeys(kinds))
    for kind, _ in plots:
        if kind and kind not in known:
            raise InputError(f"--plot has no kind {kind!r}. The kinds are: {', '.join(known)}.")
    return [Output("--plot", path, FIGURE) for _, path in plots]

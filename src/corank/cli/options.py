"""Flags that mean the same in every command."""

import ast
from collections.abc import Callable
from typing import Any

import click

from corank._base.checks import DEFAULT_METRIC

FILE = click.Path(allow_dash=True)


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
    from corank._spaces.metrics import metric_names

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

"""Flags that mean the same in every command."""

from collections.abc import Callable
from typing import Any

import click

FILE = click.Path(allow_dash=True)


def numbers(_: click.Context, __: Any, given: tuple[str, ...]) -> list[int]:
    try:
        return [int(number) for text in given for number in text.split(",")]
    except ValueError:
        raise click.BadParameter(
            f"{' '.join(given)!r} is not whole numbers, such as 12 or 12,50."
        ) from None


def complete_metric(_: click.Context, __: Any, start: str) -> list[str]:
    from corank._metrics import metric_names

    return [name for name in metric_names() if name.startswith(start)]


def _together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


data_options = _together(
    click.option(
        "--metric",
        default="euclidean",
        metavar="NAME",
        shell_complete=complete_metric,
        help=(
            "For the data: euclidean, cosine, correlation, manhattan, or another of scipy's names."
        ),
    ),
    click.option("--scale", is_flag=True, help="Standardise the data's columns."),
    click.option("--data-dims", type=int, metavar="P", help="Keep the data's first P columns."),
)
run_options = _together(
    click.option("--seed", type=int, default=0, help="For everything that is random."),
    click.option(
        "--jobs", "-j", "n_jobs", type=int, metavar="N", help="Threads.  [default: all cores]"
    ),
    click.option(
        "--quiet", "-q", is_flag=True, help="Show neither progress nor how the files were read."
    ),
)

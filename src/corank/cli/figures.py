"""--plot and --report."""

from typing import TYPE_CHECKING, Any, NamedTuple

import click

from corank._base.errors import InputError
from corank._base.outputs import FIGURE, writing
from corank._base.text import quoted
from corank.cli.outputs import Output
from corank.cli.terminal import say

if TYPE_CHECKING:
    from corank._results import Assessment, Comparison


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


result_plots = plot_option(
    "r_nx (the default), balance, recall, shares, matrix, shepard, points, structure, or a "
    "curve's name"
)


def checked_plots(plots: list[Plot], *, of_dimension: bool = False) -> list[Output]:
    """For `check_outputs`."""
    if not plots:
        return []
    from corank._measures.criteria import CRITERIA
    from corank.plot import files

    known = list(
        files.OF_DIMENSION
        if of_dimension
        else dict.fromkeys(
            [*files.OF_ALL, *files.OF_EACH, *(name for name, one in CRITERIA.items() if one.curve)]
        )
    )
    for kind, path in plots:
        if kind and kind not in known:
            raise InputError(f"--plot has no kind {kind!r}. The kinds are: {', '.join(known)}.")
        files.format_of(path)
    return [Output("--plot", path, FIGURE) for _, path in plots]


def write_plots(source: Any, plots: list[Plot], *, force: bool) -> None:
    for kind, path in plots:
        from corank.plot.files import figure_of, write_figure

        with writing(path, FIGURE, force=force) as draft:
            write_figure(figure_of(source, kind), draft)


def write_report(
    result: "Assessment | Comparison", path: str | None, *, force: bool, quiet: bool = False
) -> None:
    if path is not None:
        written = result.report(path, force=force)
        if not quiet:
            say(f"Report: {written}")
        say_if_it_has_ids(result, "report")


def say_if_it_has_ids(result: "Assessment | Comparison", output: str) -> None:
    """Also under --quiet, since a report and a saved run are made to be sent on."""
    from corank._record.record import record_of

    run = record_of(result).run
    if run.row_names is None or run.row_names[0] == run.rows[0] or run.names_are_private:
        return
    say(
        f"The {output} holds the rows' IDs, such as {quoted(run.row_names[0])}. Check that its "
        "readers may see them."
    )

"""`corank layers`: it checks its outputs, calls `corank.compare_layers`, writes and prints."""

from functools import partial
from typing import Any

import click

from corank._show.flags import (
    FILE,
    Plot,
    command,
    force_option,
    group,
    json_option,
    match_option,
    plot_option,
    plot_outputs,
    reading_options,
    report_option,
    typed_file,
    work_options,
)
from corank._show.outputs import REPORT
from corank._show.terminal import (
    Output,
    caller,
    check_outputs,
    print_result,
    write_plot,
    write_report,
)

_USUAL_FIGURES = ("neighbours", "cka", "imbalance", "dimension", "effective_rank", "anisotropy")


@command(short_help="How do the layers of a network differ?")
@click.argument("files", nargs=-1, required=True, type=FILE)
@group(
    "Common options",
    click.option("--k", "-k", type=int, metavar="K", help="The nearest neighbours.  [default: 10]"),
    click.option(
        "--metric",
        default="euclidean",
        metavar="NAME",
        help="By which they are found, such as cosine.  [default: euclidean]",
    ),
    report_option,
    json_option,
    click.option("--verbose", "-v", is_flag=True, help="Print the similarity of every pair."),
)
@group(
    "Further outputs",
    plot_option(
        "neighbours, cka, imbalance, a layer's measure such as dimension, or by default six"
    ),
    force_option,
)
@group("The run", match_option, *work_options)
@group("How FILES are read", *reading_options())
def layers(
    files: tuple[str, ...],
    *,
    report: str | None,
    plots: list[Plot],
    force: bool,
    as_json: bool,
    verbose: bool,
    quiet: bool,
    **as_in_python: Any,
) -> None:
    """Compare the layers, checkpoints or models in FILES, which have a row for each input.

    A file may hold one of them, a stack (layers x rows x columns in an .npy), or several by name in
    an .npz. They are compared in the order given. One alone gets its own measures.
    """
    from corank._layers.run import compare_layers
    from corank._layers.sentences import MEASURES, SIMILARITIES

    outputs = [*plot_outputs(plots, SIMILARITIES + MEASURES), Output("--report", report, REPORT)]
    check_outputs(outputs, files, force=force)
    typed_by = caller(quiet=quiet)
    typed = [typed_file(spec, typed_by) for spec in files]
    found = compare_layers(typed, progress=not quiet, **as_in_python)
    try:
        for kind, path in plots:
            write_plot(partial(_figure, found, kind), path, force=force)
        write_report(found, report, force=force, quiet=quiet)
    finally:
        print_result(found, as_json=as_json, verbose=verbose)


def _figure(found: Any, kind: str) -> Any:
    from corank._show.figures import panels

    return panels([("", found.plot, name) for name in ([kind] if kind else _USUAL_FIGURES)])

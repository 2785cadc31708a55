"""`corank dimension`."""

from functools import partial
from typing import Any

import click

from corank._show.flags import (
    FILE,
    Plot,
    command,
    data_options,
    force_option,
    group,
    json_option,
    plot_option,
    plot_outputs,
    reading_options,
    report_option,
    seed_option,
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


@command(short_help="How many dimensions does the data have, and how many components?")
@click.argument("data", type=FILE)
@group(
    "Common options",
    *data_options,
    click.option(
        "--variance",
        type=float,
        default=0.95,
        metavar="SHARE",
        help="What the variance rule must keep.  [default: 0.95]",
    ),
    report_option,
    json_option,
)
@group(
    "Further outputs",
    plot_option("dimension (against scale), spectrum, or by default both"),
    force_option,
)
@group(
    "The run",
    seed_option,
    *work_options,
)
@group(
    "How DATA is read",
    *reading_options(),
)
def dimension(
    data: str,
    *,
    report: str | None,
    plots: list[Plot],
    force: bool,
    as_json: bool,
    quiet: bool,
    **as_in_python: Any,
) -> None:
    """Estimate how many dimensions DATA has, by each method and over scale.

    For cells with their genes, and for a table of 100 columns or more, it first says how many
    principal components are signal, and which detail is noise.
    """
    from corank._components.beside import with_components
    from corank.dimension.estimate import intrinsic_dimension

    outputs = [*plot_outputs(plots, ["dimension", "spectrum"]), Output("--report", report, REPORT)]
    check_outputs(outputs, [data], force=force)
    file = typed_file(data, caller(quiet=quiet))
    found = intrinsic_dimension(file, progress=not quiet, **as_in_python)
    shown = with_components(found, file, progress=not quiet, **as_in_python)
    try:
        for kind, path in plots:
            from corank.dimension.figures import figure_of_dimension

            write_plot(partial(figure_of_dimension, found, kind), path, force=force)
        write_report(shown, report, force=force, quiet=quiet)
    finally:
        print_result(shown, as_json=as_json)

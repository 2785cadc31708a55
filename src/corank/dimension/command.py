from typing import Any

import click

from corank._assess.flags import checked_plots
from corank._show.flags import (
    FILE,
    Plot,
    data_options,
    force_option,
    json_option,
    plot_option,
    reading_options,
)
from corank._show.terminal import check_outputs, print_json, show, text_width


@click.command(short_help="How many dimensions does the data have?")
@click.argument("data", type=FILE)
@data_options
@click.option(
    "--variance",
    type=float,
    default=0.95,
    metavar="SHARE",
    help="What the variance rule must keep.  [default: 0.95]",
)
@plot_option("dimension (against scale), spectrum, or by default both")
@force_option
@run_options
@json_option
@reading_options()
def dimension(data: str, as_json: bool, plots: list[Plot], force: bool, **options: Any) -> None:
    """Estimate how many dimensions DATA has, by each method and over scale."""
    from corank import intrinsic_dimension
    from corank.dimension.result import as_text

    check_outputs(checked_plots(plots, of_dimension=True), [data], force=force)
    table = read_data(data, options)
    estimate = intrinsic_dimension(table, progress=not options.pop("quiet"), **options)
    try:
        write_plots(estimate, plots, force=force)
    finally:
        if as_json:
            print_json(estimate.to_dict())
        else:
            show(as_text(estimate, text_width()))

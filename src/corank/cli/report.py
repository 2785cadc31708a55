from pathlib import Path

import click

from corank._base.outputs import REPORT
from corank.cli.figures import Plot, checked_plots, result_plots, write_plots, write_report
from corank.cli.outputs import Output, check_outputs, force_option


@click.command(short_help="Make a report or figures from a saved run.")
@click.argument("run", type=click.Path())
@click.option(
    "--output",
    "-o",
    type=click.Path(),
    help="The HTML file.  [default: RUN's name with .html, unless only figures are asked for]",
)
@result_plots
@force_option
def report(run: str, output: str | None, plots: list[Plot], force: bool) -> None:
    """Make the report, or figures, from a RUN that `assess --save` wrote."""
    from corank import load
    from corank._record.record import record_of

    if output is None and not plots:
        output = str(Path(run).parent / f"{Path(run).stem}.html")
    check_outputs([Output("--output", output, REPORT), *checked_plots(plots)], [run], force=force)
    result = load(run)
    write_report(result, output, force=force)
    write_plots(record_of(result), plots, force=force)

from pathlib import Path

import click

from corank._base.errors import InputError
from corank.cli.figures import Plot, checked_plots, result_plots, write_plots, write_report
from corank.cli.outputs import check_outputs


@click.command()
@click.argument("run", type=click.Path())
@click.option(
    "--output",
    "-o",
    type=click.Path(),
    help="The HTML file.  [default: RUN's name with .html, unless only figures are asked for]",
)
@result_plots
def report(run: str, output: str | None, plots: list[Plot]) -> None:
    """Make the report, or figures, from a RUN that `assess --save` wrote."""
    from corank import load
    from corank._record.record import record_of
    from corank.report.page import is_report

    if output is None and not plots:
        output = str(Path(run).parent / f"{Path(run).stem}.html")
        if Path(output).exists() and not is_report(output):
            raise InputError(f"{output} exists and is no report. Name the report with --output.")
    check_outputs({"--output": output, **checked_plots(plots)}, [run])
    result = load(run)
    write_report(result, output)
    write_plots(record_of(result), plots)

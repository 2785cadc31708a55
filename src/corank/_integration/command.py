"""`corank integration`."""

from typing import Any, cast

import click

from corank._show.flags import (
    FILE,
    command,
    data_options,
    force_option,
    group,
    json_option,
    labels_option,
    match_option,
    reading_options,
    report_option,
    typed_embeddings,
    typed_file,
    typed_labels,
    work_options,
)
from corank._show.outputs import REPORT
from corank._show.terminal import Output, caller, check_outputs, print_result, write_report


@command(short_help="Did the batch correction work?")
@click.argument("data", type=FILE)
@click.argument("corrected", type=FILE, nargs=-1, required=True)
@group(
    "Common options",
    click.option(
        "--batch", required=True, metavar="COLUMN|FILE", help="The batches, given as labels are."
    ),
    labels_option,
    report_option,
    json_option,
)
@group(
    "What is compared",
    click.option("--name", "names", multiple=True, help="A name for each correction."),
    *data_options,
    match_option,
)
@group("The run", force_option, *work_options)
@group("How DATA is read", *reading_options(of_embeddings=True))
def integration(
    data: str,
    corrected: tuple[str, ...],
    *,
    batch: str,
    labels: str | None,
    names: tuple[str, ...],
    report: str | None,
    force: bool,
    as_json: bool,
    quiet: bool,
    **as_in_python: Any,
) -> None:
    """Compare batch corrections of DATA, such as those of Harmony and scVI.

    DATA is the data before correction, as in cells.h5ad::X_pca, and each of CORRECTED the same
    cells after one. It lists the groups of different batches that a correction joins, and with
    --labels the cell types that it merges.
    """
    from corank._integration.run import assess_integration

    inputs = [data, *corrected, batch, labels]
    check_outputs([Output("--report", report, REPORT)], inputs, force=force)
    result = assess_integration(
        typed_file(data, caller(quiet=quiet)),
        cast(Any, typed_embeddings(corrected, names=names)),
        batch=typed_labels(batch),
        labels=typed_labels(labels),
        **as_in_python,
    )
    try:
        write_report(result, report, force=force, quiet=quiet)
    finally:
        print_result(result, as_json=as_json)

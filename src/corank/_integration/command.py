from typing import Any

import click

from corank._show.flags import (
    FILE,
    data_options,
    json_option,
    labels_option,
    match_option,
    reading_options,
    work_options,
)
from corank._show.terminal import print_json, show


@click.command(short_help="Did the batch correction work?")
@click.argument("data", type=FILE)
@click.argument("corrected", type=FILE, nargs=-1, required=True)
@click.option(
    "--batch", required=True, metavar="COLUMN|FILE", help="The batches, given as labels are."
)
@labels_option
@click.option("--name", "names", multiple=True, help="A name for each correction.")
@data_options
@match_option
@work_options
@json_option
@reading_options()
@reading_options(EMBEDDING)
def integration(data: str, corrected: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Compare batch corrections of DATA, such as those of Harmony and scVI.

    DATA is the data before correction, as in cells.h5ad::X_pca, and each of CORRECTED the same
    cells after one. With --labels, it also says which cell types a correction merged.
    """
    from corank._core.checks import thread_count
    from corank._core.errors import InputError
    from corank._integration.run import judge_integration
    from corank._read.reading import holds_embeddings
    from corank._read.source import Overrides, Source, split_part

    # What its maps were made from is most likely the corrected data.
    if split_part(data)[1] is None and data != "-" and holds_embeddings(Source(data, Overrides())):
        raise InputError(f"Name the data before correction, as in {data}::X_pca")
    inputs = read_inputs(data, list(corrected), options, quiet=options["quiet"])
    found = judge_integration(
        inputs._replace(settled=inputs.settled.with_one_metric()).problem(),
        thread_count(options["n_jobs"]),
    )
    if as_json:
        print_json(found.to_dict())
    else:
        show(repr(found))

from pathlib import Path
from typing import Any

import click

from corank.cli.methods import HELP, chosen_methods
from corank.cli.options import FILE, data_options, run_options
from corank.cli.reading import reading_options
from corank.cli.terminal import json_option, print_json, say, show


@click.command(short_help="Compare reduction methods over data sets and seeds.")
@click.argument("datasets", nargs=-1, required=True, type=FILE)
@click.option(
    "--method", "-m", "methods", multiple=True, required=True, metavar="NAME,...", help=HELP
)
@click.option("--repeats", type=int, default=1, metavar="R", help="Run each method with R seeds.")
@click.option(
    "--output",
    "-o",
    type=click.Path(file_okay=False),
    default="corank-benchmark",
    metavar="DIR",
    help="For the runs, tables and figure. The same command goes on from it.  "
    "[default: corank-benchmark]",
)
@click.option("--k", "-k", type=int, default=10, help="The neighbours to judge.  [default: 10]")
@click.option("--labels", metavar="COLUMN", help="Classes: a column that every data set has.")
@click.option(
    "--dims", "n_components", type=int, default=2, metavar="P", help="Components.  [default: 2]"
)
@click.option(
    "--criteria",
    metavar="NAME,...",
    callback=lambda _, __, text: text and [name.strip() for name in text.split(",")],
    help="The columns of the tables for a paper, such as trustworthiness,continuity,auc.",
)
@click.option("--time-limit", type=float, metavar="SECONDS", help="End a run that takes longer.")
@data_options
@run_options
@json_option
@reading_options()
def benchmark(
    datasets: tuple[str, ...],
    methods: tuple[str, ...],
    labels: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Compare reduction methods over several DATASETS and seeds.

    A run that fails is reported, and the rest go on. The folder gets each run's scores, the mean
    ranks, a table for a paper, and the figure of neighbours against layout.
    """
    from corank._jobs.benchmark.run import benchmark
    from corank.cli.names import name_files
    from corank.cli.reading import read_data
    from corank.io.labels import find_labels, without_column

    chosen = chosen_methods(methods)
    tables = {}
    classes = {}
    for name, spec in zip(name_files(list(datasets)), datasets, strict=True):
        tables[name] = read_data(spec, rest := dict(options))
        if labels:
            tables[name] = without_column(tables[name], labels)
            found = find_labels(
                labels, [tables[name]], by_position=False, encoding=options["encoding"]
            )
            classes[name] = found.values
    is_quiet = rest.pop("quiet")
    result = benchmark(tables, chosen, labels=classes, progress=not is_quiet, **rest)
    if as_json:
        print_json(result.to_dict() | {"output": Path(options["output"]).name})
    else:
        show(repr(result))
    if not is_quiet:
        say(f"Tables and figure: {Path(options['output']).resolve()}")

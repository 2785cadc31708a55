from pathlib import Path
from typing import Any

import click

from corank.cli.figures import say_if_it_has_ids
from corank.cli.methods import HELP, chosen_methods
from corank.cli.options import (
    FILE,
    data_options,
    k_option,
    labels_option,
    match_option,
    run_options,
    settings,
    value_of,
)
from corank.cli.reading import EMBEDDING, reading_options
from corank.cli.terminal import (
    INTERRUPTED,
    json_option,
    print_json,
    print_result,
    say,
    typed_provenance,
    verbose_option,
)


@click.command(short_help="Make several maps, and recommend one.")
@click.argument("data", type=FILE)
@click.argument("embeddings", nargs=-1, type=FILE)
@click.option(
    "--output",
    "-o",
    type=click.Path(file_okay=False),
    metavar="DIR",
    help="For the coordinates and the report.  [default: DATA's name and -explore]",
)
@click.option(
    "--method",
    "-m",
    "methods",
    multiple=True,
    metavar="NAME,...",
    help=f"{HELP}  [default: those that suit the data's size]",
)
@click.option(
    "--try",
    "tries",
    multiple=True,
    callback=settings,
    metavar="NAME=VALUE,...",
    help="Values for a setting, such as perplexity=5,30,100. Several make a grid.",
)
@click.option("--repeats", type=int, default=1, metavar="R", help="Run each setting with R seeds.")
@click.option("--time", type=float, metavar="SECONDS", help="A budget for the whole run.")
@click.option(
    "--by",
    type=click.Choice(["merit", "auc"]),
    default="merit",
    help="What chooses the best. Merit weighs near neighbours, layout and false structure.",
)
@click.option(
    "--dims", "n_components", type=int, default=2, metavar="P", help="Components.  [default: 2]"
)
@k_option
@labels_option
@match_option
@data_options
@run_options
@json_option
@verbose_option
@reading_options()
@reading_options(EMBEDDING)
def explore(
    data: str,
    embeddings: tuple[str, ...],
    output: str | None,
    methods: tuple[str, ...],
    tries: dict[str, str],
    k: list[int],
    as_json: bool,
    verbose: bool,
    quiet: bool,
    **options: Any,
) -> None:
    """Find the most faithful map of DATA, and write it with a report.

    It estimates the dimension, runs several reducers, and compares them with any EMBEDDINGS of your
    own; those in an .h5ad join by themselves. At Ctrl-C the finished ones are kept and compared.
    """
    from corank._jobs.explore.run import explore
    from corank._record.record import record_of
    from corank._results.exploration import best_runs
    from corank.cli.inputs import read_inputs
    from corank.cli.names import default_output

    output = output or default_output(data, "explore")
    inputs = read_inputs(
        data, list(embeddings), options, quiet=quiet, needs_embeddings=False
    ).settled
    if not quiet:
        say(f"Each map is written to {Path(output, 'embeddings')} as soon as it is made.")
    exploration = explore(
        inputs.data.wrapped(),
        {name: one.wrapped() for name, one in inputs.embeddings.items()},
        output=output,
        methods=chosen_methods(methods),
        tries={name: list(map(value_of, values.split(","))) for name, values in tries.items()},
        labels=inputs.labels,
        k=k or None,
        progress=not quiet,
        _provenance=typed_provenance(inputs.sources()),
        _began=click.get_current_context().meta["corank.began"],
        **options,
    )
    if as_json:
        further = {
            "inputs": record_of(exploration.comparison).provenance.inputs,
            "output": Path(output).name,
        }
        print_json(exploration.to_dict() | further)
    else:
        print_result(best_runs(exploration), verbose=verbose)
    if not quiet:
        say(f"Coordinates: {Path(output, 'best.csv').resolve()}")
        say(f"Report: {Path(output, 'report.html').resolve()}")
    say_if_it_has_ids(exploration.comparison, "report")
    if exploration.interrupted:
        click.get_current_context().exit(INTERRUPTED)

from pathlib import Path
from typing import Any

import click

from corank._assess.flags import say_if_it_has_ids
from corank._core.errors import InputError
from corank._core.text import quoted
from corank._show.flags import (
    FILE,
    data_options,
    imported,
    json_option,
    k_option,
    labels_option,
    match_option,
    reading_options,
    settings,
    value_of,
    verbose_option,
)
from corank._show.terminal import INTERRUPTED, print_json, print_result, say, show

HELP = "As for `corank reduce`, or your own estimator or function, as mine=module:name."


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
    from corank._assess.record import record_of
    from corank._explore.result import best_runs
    from corank._explore.run import explore
    from corank._show.terminal import default_output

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
    from corank._explore.benchmark import benchmark
    from corank._read.label_files import find_labels, without_column
    from corank._read.opening import name_files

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


def chosen_methods(given: tuple[str, ...]) -> dict[str, Any] | None:
    from corank.reduce.methods import find_method

    methods: dict[str, Any] = {}
    for text in (part.strip() for flag in given for part in flag.split(",")):
        title, _, target = text.rpartition("=")
        method = imported(target) if ":" in target else find_method(target)[0]
        title = title or (method if isinstance(method, str) else target.rpartition(":")[2])
        if methods.setdefault(title, method) != method:
            raise InputError(f"Two methods are called {quoted(title)}. Name one, as NAME={target}.")
    return methods or None

"""`corank explore` and `corank benchmark`."""

from pathlib import Path
from typing import Any, cast

import click

from corank._assess.flags import say_if_it_has_ids
from corank._core.errors import InputError
from corank._core.text import quoted
from corank._show.flags import (
    FILE,
    command,
    data_options,
    group,
    imported,
    json_option,
    k_option,
    labels_option,
    match_option,
    numbers,
    reading_options,
    seed_option,
    settings,
    typed_embeddings,
    typed_file,
    typed_labels,
    value_of,
    verbose_option,
    work_options,
)
from corank._show.terminal import (
    INTERRUPTED,
    caller,
    default_output,
    print_result,
    say,
)

HELP = "As for `corank reduce`, or your own estimator or function, as mine=module:name."
_MAPS = "Finished maps count too: phate=maps/{data}.csv, or old=::X_umap for a part of each file."

try_option = click.option(
    "--try",
    "tries",
    multiple=True,
    callback=settings,
    metavar="NAME=VALUE,...",
    help="Values for a setting, such as perplexity=5,30,100. Several make a grid.",
)


@command(short_help="Make several maps, and recommend one.")
@click.argument("data", type=FILE)
@click.argument("embeddings", nargs=-1, type=FILE)
@group(
    "Common options",
    click.option(
        "--output",
        "-o",
        type=click.Path(file_okay=False),
        metavar="DIR",
        help="For the coordinates and the report.  [default: DATA's name and -explore]",
    ),
    click.option(
        "--method",
        "-m",
        "methods",
        multiple=True,
        metavar="NAME,...",
        help=f"{HELP}  [default: those that suit the data]",
    ),
    labels_option,
    click.option("--time", type=float, metavar="SECONDS", help="A budget for the whole run."),
    json_option,
    verbose_option,
)
@group(
    "What is tried",
    try_option,
    click.option(
        "--repeats", type=int, default=1, metavar="R", help="Run each setting with R seeds."
    ),
    click.option(
        "--dims", "n_components", type=int, default=2, metavar="P", help="Components.  [default: 2]"
    ),
    click.option(
        "--by",
        type=click.Choice(["merit", "auc"]),
        default="merit",
        help="What chooses the best. Merit weighs near neighbours, layout and false structure.",
    ),
    k_option,
)
@group(
    "The data",
    *data_options,
    match_option,
)
@group(
    "The run",
    seed_option,
    *work_options,
)
@group(
    "How DATA is read",
    *reading_options(of_embeddings=True),
)
def explore(
    data: str,
    embeddings: tuple[str, ...],
    *,
    labels: str | None,
    output: str | None,
    methods: tuple[str, ...],
    tries: dict[str, str],
    k: list[int],
    as_json: bool,
    verbose: bool,
    quiet: bool,
    **as_in_python: Any,
) -> None:
    """Recommend a map of DATA, and write it with a report and the code that makes it.

    It runs several reducers, and compares them with any EMBEDDINGS of your own; those in a file of
    cells join by themselves. For cells it first chooses the number of components, and then tunes
    UMAP and t-SNE. At Ctrl-C the finished maps are kept and compared.
    """
    from corank._assess.record import record_of
    from corank._explore.run import explore
    from corank._read.given import OwnMaps
    from corank._read.prepare import before_the_work

    output = output or default_output(data, "explore")
    folder = Path(output)

    def announce(*_: Any) -> None:
        if not quiet:
            say(f"Each map is written to {folder / 'embeddings'} as soon as it is made.")

    with before_the_work(announce):
        exploration = explore(
            typed_file(data, caller(quiet=quiet)),
            cast(Any, typed_embeddings(embeddings, own_maps=OwnMaps.ANY)),
            output=output,
            methods=chosen_methods(methods),
            tries=_values_of(tries),
            labels=typed_labels(labels),
            k=k or None,
            progress=not quiet,
            **as_in_python,
        )
    inputs = record_of(exploration.comparison).provenance.inputs_as_json
    print_result(exploration, as_json=as_json, verbose=verbose, inputs=inputs, output=folder.name)
    if not quiet:
        say(f"Coordinates: {Path(output, 'best.csv').resolve()}")
        say(f"Report: {Path(output, 'report.html').resolve()}")
    say_if_it_has_ids(exploration.comparison, "report")
    if exploration.interrupted:
        click.get_current_context().exit(INTERRUPTED)


@command(short_help="Compare reduction methods over data sets and seeds.")
@click.argument("datasets", nargs=-1, required=True, type=FILE)
@group(
    "Common options",
    click.option(
        "--method",
        "-m",
        "methods",
        multiple=True,
        required=True,
        metavar="NAME,...",
        help=f"{HELP} {_MAPS}",
    ),
    try_option,
    click.option(
        "--repeats", type=int, default=1, metavar="R", help="Run each method with R seeds."
    ),
    click.option(
        "--output",
        "-o",
        type=click.Path(file_okay=False),
        default="corank-benchmark",
        metavar="DIR",
        help="For the runs, tables and figures. The same command goes on from it.  "
        "[default: corank-benchmark]",
    ),
    click.option("--labels", metavar="COLUMN", help="Classes: a column that every data set has."),
    json_option,
)
@group(
    "What is measured",
    click.option(
        "--k",
        "-k",
        multiple=True,
        callback=numbers,
        metavar="K",
        help="The neighbours to judge; merit uses the first K.  [default: 10]",
    ),
    click.option(
        "--dims", "n_components", type=int, default=2, metavar="P", help="Components.  [default: 2]"
    ),
    click.option(
        "--criteria",
        metavar="NAME,...",
        callback=lambda _, __, text: text and [name.strip() for name in text.split(",")],
        help="The columns of the tables for a paper, such as auc,knn_accuracy,stress.",
    ),
    click.option(
        "--time-limit", type=float, metavar="SECONDS", help="End a run that takes longer."
    ),
)
@group(
    "The data",
    *data_options,
)
@group(
    "The run",
    seed_option,
    *work_options,
)
@group(
    "How DATASETS are read",
    *reading_options(),
)
def benchmark(
    datasets: tuple[str, ...],
    *,
    quiet: bool,
    methods: tuple[str, ...],
    tries: dict[str, str],
    k: list[int],
    labels: str | None,
    as_json: bool,
    **as_in_python: Any,
) -> None:
    """Compare reduction methods over several DATASETS and seeds.

    A run that fails is reported, and the rest go on. The folder gets each run's scores, the mean
    ranks, a table for a paper, and figures: the maps, their R_NX, and neighbours against layout.
    """
    from corank._explore.benchmark import benchmark
    from corank._read.opening import name_files

    typed_by = caller(quiet=quiet)
    names = name_files(list(datasets))
    result = benchmark(
        {name: typed_file(spec, typed_by) for name, spec in zip(names, datasets, strict=True)},
        chosen_methods(methods, takes_maps=True),
        tries=_values_of(tries),
        k=k or 10,
        labels=dict.fromkeys(names, typed_labels(labels)),
        progress=not quiet,
        **as_in_python,
    )
    print_result(result, as_json=as_json, output=Path(as_in_python["output"]).name)
    if not quiet:
        say(f"Tables and figures: {Path(as_in_python['output']).resolve()}")


def _values_of(tries: dict[str, str]) -> dict[str, list[Any]]:
    return {name: list(map(value_of, values.split(","))) for name, values in tries.items()}


def chosen_methods(given: tuple[str, ...], *, takes_maps: bool = False) -> dict[str, Any] | None:
    from corank._explore.finished_maps import names_maps
    from corank._read.opening import name_files
    from corank.reduce.methods import find_method

    methods: dict[str, Any] = {}
    for text in (part.strip() for flag in given for part in flag.split(",")):
        title, _, target = text.rpartition("=")
        method: Any = target
        if takes_maps and names_maps(target):
            title = title or name_files([target])[0]
        elif ":" in target:
            method = imported(target)
            title = title or target.rpartition(":")[2]
        elif takes_maps and Path(target).suffix:
            raise InputError(f"{quoted(target)} is neither a method nor a file of a finished map.")
        else:
            method = find_method(target)[0]
            title = title or method
        if methods.setdefault(title, method) != method:
            raise InputError(f"Two methods are called {quoted(title)}. Name one, as NAME={target}.")
    return methods or None

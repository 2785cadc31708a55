from typing import TYPE_CHECKING, Any

import click

from corank._errors import InputError
from corank.cli.cluster import connect
from corank.cli.options import FILE, complete_metric, data_options, numbers, run_options
from corank.cli.outputs import check_outputs
from corank.cli.reading import EMBEDDING, reading_options, take_overrides
from corank.cli.terminal import BELOW_THRESHOLD, json_option, print_result, say
from corank.cli.thresholds import Threshold, parse_thresholds, shortfalls

if TYPE_CHECKING:
    from corank.io.source import Overrides
    from corank.io.table import Table


@click.command()
@click.argument("data", type=FILE)
@click.argument("embeddings", nargs=-1, type=FILE)
@click.option(
    "--k",
    "-k",
    multiple=True,
    callback=numbers,
    metavar="K",
    help="Neighbourhood sizes for the table.  [default: 12]",
)
@click.option("--up-to-k", type=int, metavar="K", help="Stop at this K: faster, but without auc.")
@data_options
@click.option(
    "--embedding-metric",
    default="euclidean",
    metavar="NAME",
    shell_complete=complete_metric,
    help="Likewise for the embeddings; haversine for a sphere.",
)
@click.option(
    "--dims",
    multiple=True,
    callback=numbers,
    metavar="P,...",
    help="Keep each embedding's first P columns.",
)
@click.option("--name", "names", multiple=True, help="A name for each embedding, in order.")
@click.option(
    "--match",
    type=click.Choice(["names", "common", "position"]),
    default="names",
    help="Match rows by name where there are names; keep only the common ones; or ignore names.",
)
@click.option(
    "--ties",
    type=click.Choice(["index", "random"]),
    default="index",
    help="How equal distances are ordered.",
)
@click.option(
    "--sample",
    type=int,
    metavar="M",
    help="Rank only M random rows, each against all points, and give 95% intervals.",
)
@click.option(
    "--tolerance",
    type=float,
    metavar="T",
    help="Sample rows until the interval of auc is ±T, such as 0.005.",
)
@click.option(
    "--checkpoint",
    type=click.Path(),
    help="Keep the progress here; the same command goes on from it.",
)
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on the Dask cluster of this address or scheduler file.",
)
@run_options
@json_option
@click.option("--curves", type=click.Path(), help="Write every criterion at every K as CSV.")
@click.option("--points", type=click.Path(), help="Write each point's scores as CSV.")
@click.option("--save", type=click.Path(), help="Write the run for corank.load.")
@click.option(
    "--fail-under",
    multiple=True,
    callback=parse_thresholds,
    metavar="[CRITERION=]X",
    help="Exit with 1 if auc, or the criterion at a K of the table, is below X.",
)
@reading_options()
@reading_options(EMBEDDING)
def assess(
    data: str,
    embeddings: tuple[str, ...],
    k: list[int],
    data_dims: int | None,
    dims: list[int],
    names: tuple[str, ...],
    match: str,
    as_json: bool,
    curves: str | None,
    points: str | None,
    save: str | None,
    fail_under: list[Threshold],
    scheduler: str | None,
    quiet: bool,
    **options: Any,
) -> None:
    """Measure how well each of EMBEDDINGS keeps the neighbourhoods of DATA.

    FILE::NAME picks a sheet, an array, a part of an .h5ad, or columns, as in table.csv::x,y. A dash
    is standard input. An .h5ad alone has its own embeddings assessed.

    The flags from --format on say how DATA is read. With a prefix, as in --embedding-columns or
    --no-embedding-header, they say how the embeddings are read.
    """
    from corank import align, compare
    from corank.io.csv_output import write_csv
    from corank.io.table import first_columns

    check_outputs(
        {
            "--curves": curves,
            "--points": points,
            "--save": save,
            "--checkpoint": options["checkpoint"],
        },
        [data, *embeddings],
    )
    if options["up_to_k"] is not None and any(criterion == "auc" for criterion, _ in fail_under):
        raise InputError(
            "There is no auc under --up-to-k. Name another criterion, as in --fail-under q_nx=0.5."
        )
    overrides = [take_overrides(options, prefix) for prefix in ("", EMBEDDING)]
    if scheduler is not None:
        options["backend"] = click.get_current_context().with_resource(connect(scheduler))

    table, named = _read(data, list(embeddings), *overrides)
    if names:
        if len(set(names)) != len(named) or len(names) != len(named):
            raise InputError(
                f"--name needs a different name for each of the embeddings: {', '.join(named)}."
            )
        named = dict(zip(names, named.values(), strict=True))
    table, *aligned = align(table, *named.values(), match=match)
    table = table if data_dims is None else first_columns(table, data_dims)
    named = dict(zip(named, aligned, strict=True))
    if dims:
        named = {
            f"{name}[:{p}]" if len(dims) > 1 else name: first_columns(one, p)
            for name, one in named.items()
            for p in dims
        }
    for one in () if quiet else (table, *named.values()):
        say(one)

    result = compare(table, named, k=k or None, progress=not quiet, **options)
    inputs = [{"source": one.source, "notes": one.notes} for one in (table, *named.values())]
    print_result(result, as_json, inputs=inputs)
    if save is not None:
        result.save(save)
    if curves is not None:
        write_csv(result.to_frame().reset_index().assign(exact=result.exact), curves)
    if points is not None:
        write_csv(result.pointwise().reset_index(names="row").assign(exact=result.exact), points)
    if failures := shortfalls(result, fail_under):
        say(f"Failed: {' '.join(failures)}")
        click.get_current_context().exit(BELOW_THRESHOLD)


def _read(
    data: str, embeddings: list[str], for_data: "Overrides", for_embeddings: "Overrides"
) -> tuple["Table", dict[str, "Table"]]:
    from corank.cli.names import name_files
    from corank.io.formats import read_own_embeddings, read_source
    from corank.io.source import STANDARD_INPUT, Source

    if [spec.partition("::")[0] for spec in (data, *embeddings)].count(STANDARD_INPUT) > 1:
        raise InputError("Standard input can be read only once.")
    if not embeddings:
        return read_own_embeddings(Source(data, for_data))
    table = read_source(Source(data, for_data))
    tables = [read_source(Source(spec, for_embeddings)) for spec in embeddings]
    return table, dict(zip(name_files(embeddings), tables, strict=True))

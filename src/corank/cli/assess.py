from typing import TYPE_CHECKING, Any

import click

from corank._base.checks import TARGET, share, thread_count
from corank._base.errors import InputError
from corank._base.outputs import CURVES, REPORT, SAVED_RUN, writing
from corank._base.progress import duration
from corank._base.text import count, listing
from corank.cli.figures import (
    checked_plots,
    result_plots,
    say_if_it_has_ids,
    write_plots,
    write_report,
)
from corank.cli.options import (
    FILE,
    complete_metric,
    data_options,
    k_option,
    labels_option,
    match_option,
    numbers,
    relevance_option,
    run_options,
)
from corank.cli.outputs import Output, check_outputs, force_option
from corank.cli.reading import EMBEDDING, reading_options
from corank.cli.scheduler import connect
from corank.cli.terminal import (
    json_option,
    print_result,
    say,
    typed_provenance,
    verbose_option,
)
from corank.cli.thresholds import (
    check_input,
    check_judged,
    drops,
    exit_on,
    parse_thresholds,
    shortfalls,
)

if TYPE_CHECKING:
    from collections.abc import Callable

    from corank._inputs.problem import Problem
    from corank._record.record import Record
    from corank._record.run import Run
    from corank._results import Comparison

_TABLES = ("markdown", "latex", "csv")


@click.command(short_help="Can I trust this embedding?")
@click.argument("data", type=FILE)
@click.argument("embeddings", nargs=-1, type=FILE)
@k_option
@click.option(
    "--up-to-k",
    type=int,
    metavar="K",
    help="Measure only up to this K. That is faster, but gives no auc.",
)
@data_options
@click.option(
    "--embedding-metric",
    "metrics",
    multiple=True,
    metavar="NAME",
    shell_complete=complete_metric,
    help="For all embeddings, or once for each: also dot, bits, or haversine for a sphere.  "
    "[default: auto, which is euclidean for maps, and for vectors the data's cosine, dot, "
    "correlation or manhattan]",
)
@click.option(
    "--dims",
    multiple=True,
    callback=numbers,
    metavar="P,...",
    help=(
        "Assess only the first P columns of each embedding. If no embedding is given or held in "
        "DATA, assess the first P columns of DATA. For packed bits, P counts bytes."
    ),
)
@labels_option
@click.option(
    "--batch",
    metavar="COLUMN|FILE",
    help="The batches, given like --labels. corank says whether they are mixed as in the data.",
)
@click.option(
    "--structure/--no-structure",
    default=True,
    help="Whether to test each map for false gaps, overlaps and misplaced points.",
)
@click.option(
    "--cluster-criteria",
    is_flag=True,
    help="Also give steadiness, cohesiveness, and label trustworthiness and continuity.",
)
@click.option(
    "--controls/--no-controls",
    default=True,
    help="Whether to assess PCA, and each map shuffled within its clusters, for comparison.",
)
@click.option(
    "--exact-controls",
    is_flag=True,
    help="Score the controls on all rows. Above 20,000 points they get 1,000 by default.",
)
@click.option(
    "--queries",
    multiple=True,
    type=FILE,
    metavar="FILE",
    help="Vectors to search for. Give it once for DATA, and then once for each embedding.",
)
@relevance_option
@click.option(
    "--target",
    type=float,
    default=TARGET,
    metavar="SHARE",
    help="The recall that a shortlist must reach.  [default: 0.95]",
)
@click.option("--name", "names", multiple=True, help="A name for each embedding, in order.")
@match_option
@click.option(
    "--drop-missing",
    is_flag=True,
    help="Leave out the points that have a missing value in DATA or in any embedding.",
)
@click.option(
    "--ties",
    type=click.Choice(["auto", "index", "random"]),
    default="auto",
    help="How to order equal distances. index goes by row, and random shuffles them. auto goes by "
    "row, unless that would change the scores.",
)
@click.option(
    "--quick",
    is_flag=True,
    help="Estimate the verdict in seconds, with 95% intervals, even for a million points.",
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
    "--every-point",
    is_flag=True,
    help="With a sample, also give every point its own exact scores at each K of -k.",
)
@click.option(
    "--checkpoint",
    type=click.Path(),
    help="Save the progress in this file, so that the same command can resume.",
)
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on the Dask cluster of this address or scheduler file.",
)
@click.option(
    "--backend",
    metavar="DEVICE",
    help="Rank on a GPU through PyTorch: cuda, or cuda:1 for the second.",
)
@run_options
@json_option
@verbose_option
@click.option("--curves", type=click.Path(), help="Write every criterion at every K as CSV.")
@click.option(
    "--points",
    type=click.Path(),
    help="Write each point's scores as CSV. If the name ends in .h5ad, into a copy of DATA.",
)
@click.option("--report", type=click.Path(), help="Write an HTML report to explore and send on.")
@result_plots
@click.option(
    "--save", type=click.Path(), help="Write the run for `corank report` and corank.load."
)
@force_option
@click.option(
    "--fail-under",
    multiple=True,
    callback=parse_thresholds,
    metavar="[CRITERION=]X",
    help="Exit with 1 if auc, or the criterion at a K of the table, is below X. "
    "recall@100=0.95 asks for that recall in a shortlist of 100, "
    "and ndcg_kept=0.98 for that share of the full vectors' nDCG.",
)
@click.option(
    "--baseline",
    type=click.Path(),
    metavar="RUN",
    help="Exit with 1 if recall, the order of the results, nDCG or a map's auc has dropped "
    "since this saved run.",
)
@click.option(
    "--margin",
    type=float,
    metavar="DROP",
    help="The drop from --baseline that you accept, such as 0.01.  "
    "[default: none that is certain, and up to 0.05 that may be chance]",
)
@click.option(
    "--neighbours/--no-neighbours",
    default=None,
    help="Whether DATA holds lists of neighbours: rows of ids, or a sparse graph of distances.",
)
@click.option("--embedding-neighbours/--no-embedding-neighbours", default=None, hidden=True)
@reading_options(
    format={
        "multiple": True,
        "help": "Print a table for a paper: markdown, latex or csv. Or the format of DATA, "
        "such as text, jsonl or npy; a wrong name lists them all.",
    }
)
@reading_options(EMBEDDING)
def assess(data: str, embeddings: tuple[str, ...], **options: Any) -> None:
    """Measure how well each of EMBEDDINGS keeps the neighbourhoods of DATA.

    FILE::NAME picks a sheet, an array, a part of an .h5ad, or columns, as in table.csv::x,y. A dash
    is standard input. If DATA is an AnnData or a Seurat object and no embedding is named, its own
    maps are compared with the data that they were made from.

    An embedding may also be the IDs that a search returned, and DATA the true neighbours. Such
    lists need no --queries of their own.

    The flags from --format on say how DATA is read. With a prefix, as in --embedding-columns or
    --no-embedding-header, they say how the embeddings are read.
    """
    from corank._jobs.assess import execution_in, measure, options_in
    from corank._record.record import record_of
    from corank._results.results import load, with_fingerprint, with_provenance
    from corank.cli.inputs import read_inputs
    from corank.cli.points import points_writer

    _check_files(data, embeddings, options)
    table = _take_table_format(options)
    quiet = options["quiet"]
    _check_options(options, prints_table=table is not None)
    baseline = options["baseline"] and record_of(load(options["baseline"]))
    options |= _as_library_options(options, baseline)

    inputs = read_inputs(data, list(embeddings), options, quiet=quiet)
    problem = inputs.problem()
    check_input(problem, options["fail_under"], baseline)
    if options["cluster_criteria"]:
        from corank.cli import cluster_criteria

        cluster_criteria.check(problem)
    write_points = points_writer(options["points"], data, inputs.settled, force=options["force"])
    result = measure(problem, options_in(options), execution_in(options))
    result = with_provenance(result, **typed_provenance(problem.sources))

    _write_and_print(result, problem, write_points, table, options)
    record = record_of(result)
    if not quiet:
        _offer_every_point(record.run, options["n_jobs"])
    failures = shortfalls(record, options["fail_under"])
    if baseline is not None:
        failures += drops(with_fingerprint(result), baseline, options["margin"], quiet=quiet)
    exit_on(failures)


def _check_files(data: str, embeddings: tuple[str, ...], options: dict[str, Any]) -> None:
    from corank.cli.points import points_output

    outputs = [
        Output("--curves", options["curves"], CURVES),
        points_output(options["points"], data),
        Output("--save", options["save"], SAVED_RUN),
        Output("--report", options["report"], REPORT),
        *checked_plots(options["plots"]),
        Output("--checkpoint", options["checkpoint"], None),
    ]
    others = filter(
        None, [options["labels"], options["batch"], options["baseline"], options["relevance"]]
    )
    inputs = [data, *embeddings, *options["queries"], *others]
    check_outputs(outputs, inputs, force=options["force"])


def _check_options(options: dict[str, Any], *, prints_table: bool) -> None:
    from corank._engine.backends.choice import check_backend

    share("--target", options["target"])
    check_judged(options["fail_under"], options["relevance"])
    if options["margin"] is not None and options["baseline"] is None:
        raise InputError("--margin is the drop from a baseline that you accept. Give --baseline.")
    if options["margin"] is not None and not 0 <= options["margin"] < 1:
        raise InputError(f"--margin is {options['margin']:g}, but it is a share, such as 0.01.")
    if options["up_to_k"] is not None and "auc" in dict(options["fail_under"]):
        raise InputError(
            "There is no auc under --up-to-k. Name another criterion, as in --fail-under q_nx=0.5."
        )
    if options["cluster_criteria"] and (options["queries"] or prints_table):
        raise InputError("--cluster-criteria goes with neither --queries nor a table of --format.")
    if options["exact_controls"] and not options["controls"]:
        raise InputError("Choose one of --exact-controls and --no-controls.")
    if options["scheduler"] is not None and options["backend"] is not None:
        raise InputError("Choose one of --scheduler and --backend.")
    check_backend(options["backend"])


def _as_library_options(options: dict[str, Any], baseline: "Record | None") -> dict[str, Any]:
    from corank._record.options import SAMPLED

    changes = {"k": options["k"] or (baseline and baseline.run.k), "progress": not options["quiet"]}
    if options["controls"] and not options["exact_controls"]:
        changes["controls"] = SAMPLED
    if options["scheduler"] is not None:
        client = connect(options["scheduler"])
        changes["backend"] = click.get_current_context().with_resource(client)
    return changes


def _write_and_print(
    result: "Comparison",
    problem: "Problem",
    write_points: "Callable[[Comparison], None]",
    table: str | None,
    options: dict[str, Any],
) -> None:
    """Files come first, since printing may block or fail. A failed file costs no printed result."""
    from corank._record.record import record_of
    from corank._results.results import amended
    from corank.cli import cluster_criteria
    from corank.io.csv_output import write_csv

    force = options["force"]
    as_json = options["as_json"]
    further: dict[str, Any] = {"inputs": record_of(result).provenance.inputs}
    try:
        if options["cluster_criteria"]:
            further["cluster_criteria"] = cluster_criteria.measure(problem, options["seed"])
            result = amended(result, cluster_criteria=further["cluster_criteria"])
        if options["save"] is not None:
            result.save(options["save"], force=force)
            say_if_it_has_ids(result, "saved run")
        if options["curves"] is not None:
            with writing(options["curves"], CURVES, force=force) as draft:
                write_csv(result.to_frame().reset_index().assign(exact=result.exact), draft)
        write_points(result)
        write_report(result, options["report"], force=force, quiet=options["quiet"])
        write_plots(record_of(result), options["plots"], force=force)
    finally:
        print_result(result, as_json=as_json, table=table, verbose=options["verbose"], **further)
    if options["cluster_criteria"] and not as_json:
        cluster_criteria.show_table(further["cluster_criteria"])


def _offer_every_point(run: "Run", n_jobs: int | None) -> None:
    if run.every_point_seconds is not None:
        wait = duration(run.every_point_seconds / thread_count(n_jobs))
        sizes = listing(list(map(str, run.k)))
        blank = count(run.population - len(run.rows), "query" if run.n_queries else "point")
        say(
            f"The sample leaves {blank} without scores. --every-point gives each its own "
            f"at K = {sizes}, in roughly {wait} more."
        )


def _take_table_format(options: dict[str, Any]) -> str | None:
    """--format names a table to print, or the format of the data, or one of each."""
    from corank.io.reading import FORMATS

    given = [
        {"md": "markdown", "tex": "latex"}.get(name.lower(), name.lower())
        for name in options["format"]
    ]
    if unknown := [name for name in given if name not in (*_TABLES, *FORMATS)]:
        raise InputError(
            f"Unknown format {unknown[0]!r}. To print: {', '.join(_TABLES)}. To read: "
            f"{', '.join(FORMATS)}."
        )
    options["format"] = next((name for name in reversed(given) if name not in _TABLES), None)
    if len(tables := {name for name in given if name in _TABLES}) + options["as_json"] > 1:
        raise InputError("Choose one of --json and --format markdown, latex or csv.")
    return tables.pop() if tables else None

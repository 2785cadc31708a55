"""`corank assess`: it checks its outputs, calls `corank.compare`, writes, prints and gates."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import click

from corank._assess.flags import Gates, ResultFiles, Threshold, parse_thresholds, result_plots
from corank._core.checks import TARGET, share, thread_count
from corank._core.errors import InputError
from corank._core.progress import duration
from corank._core.text import count, listing
from corank._show.flags import (
    FILE,
    Plot,
    command,
    complete_metric,
    data_dims_option,
    force_option,
    group,
    json_option,
    k_option,
    labels_option,
    match_option,
    metric_option,
    numbers,
    reading_options,
    relevance_option,
    scale_option,
    seed_option,
    typed_embeddings,
    typed_file,
    typed_labels,
    typed_relevance,
    verbose_option,
    work_options,
)
from corank._show.terminal import caller, invocation, print_result, say, show

if TYPE_CHECKING:
    from corank._assess.record import Record
    from corank._assess.results import Comparison
    from corank._assess.scores import Run
    from corank._core.problem import Problem
    from corank._read.table import Table

_TABLES = ("markdown", "latex", "csv")
TIMEOUT = 15  # seconds, for a scheduler to answer


@command(short_help="Can I trust this embedding?")
@click.argument("data", type=FILE)
@click.argument("embeddings", nargs=-1, type=FILE)
@group(
    "Common options",
    labels_option,
    click.option(
        "--batch",
        metavar="COLUMN|FILE",
        help="The batches, given like --labels. corank says whether they are mixed as in the data.",
    ),
    click.option(
        "--report", type=click.Path(), help="Write an HTML report to explore and send on."
    ),
    k_option,
    metric_option("For the data"),
    click.option(
        "--quick",
        is_flag=True,
        help="Estimate the verdict in seconds, with 95% intervals, even for a million points.",
    ),
    json_option,
    verbose_option,
)
@group(
    "What is compared",
    click.option(
        "--embedding-metric",
        "metrics",
        multiple=True,
        metavar="NAME",
        shell_complete=complete_metric,
        help="For all embeddings, or once for each: also dot, bits, or haversine for a sphere.  "
        "[default: euclidean for maps; for vectors, the data's cosine, dot, correlation or "
        "manhattan]",
    ),
    scale_option,
    data_dims_option,
    click.option(
        "--dims",
        multiple=True,
        callback=numbers,
        metavar="P,...",
        help=(
            "Assess only the first P columns of each embedding. If no embedding is given or held "
            "in DATA, assess the first P columns of DATA. For packed bits, P counts bytes."
        ),
    ),
    click.option("--name", "names", multiple=True, help="A name for each embedding, in order."),
    match_option,
    click.option(
        "--drop-missing",
        is_flag=True,
        help="Leave out the points that have a missing value in DATA or in any embedding.",
    ),
)
@group(
    "What is measured",
    click.option(
        "--up-to-k",
        type=int,
        metavar="K",
        help="Measure only up to this K. That is faster, but gives no auc.",
    ),
    click.option(
        "--structure/--no-structure",
        default=True,
        help="Whether to test each map for false gaps, overlaps and misplaced points.",
    ),
    click.option(
        "--controls/--no-controls",
        default=True,
        help="Whether to assess PCA, and each map shuffled within its clusters, for comparison.",
    ),
    click.option(
        "--exact-controls",
        is_flag=True,
        help="Score the controls on all rows. Above 5,000 points they get 1,000 by default.",
    ),
    click.option(
        "--cluster-criteria",
        is_flag=True,
        help="Also give steadiness, cohesiveness, and label trustworthiness and continuity.",
    ),
    click.option(
        "--ties",
        type=click.Choice(["auto", "index", "random"]),
        default="auto",
        help="How to order equal distances. index goes by row, and random shuffles them. auto "
        "goes by row, unless that would change the scores.",
    ),
    seed_option,
)
@group(
    "Search",
    click.option(
        "--queries",
        multiple=True,
        type=FILE,
        metavar="FILE",
        help="Vectors to search for. Give it once for DATA, and then once for each embedding.",
    ),
    relevance_option,
    click.option(
        "--target",
        type=float,
        default=TARGET,
        metavar="SHARE",
        help="The recall that a shortlist must reach.  [default: 0.95]",
    ),
    click.option(
        "--neighbours/--no-neighbours",
        default=None,
        help="Whether DATA holds lists of neighbours: rows of ids, or a sparse graph of distances.",
    ),
    click.option("--embedding-neighbours/--no-embedding-neighbours", default=None, hidden=True),
)
@group(
    "Further outputs",
    result_plots,
    click.option(
        "--points",
        type=click.Path(),
        help="Write each point's scores as CSV. If the name ends in .h5ad, into a copy of DATA.",
    ),
    click.option("--curves", type=click.Path(), help="Write every criterion at every K as CSV."),
    click.option(
        "--save", type=click.Path(), help="Write the run for `corank report` and corank.load."
    ),
    click.option(
        "--format",
        "formats",
        multiple=True,
        metavar="NAME",
        help="Print a table for a paper: markdown, latex or csv. Or the format of DATA, "
        "such as text, jsonl or npy; a wrong name lists them all.",
    ),
    force_option,
)
@group(
    "Gates for pipelines",
    click.option(
        "--fail-under",
        multiple=True,
        callback=parse_thresholds,
        metavar="[CRITERION=]X",
        help="Exit with 1 if auc, or the criterion at a K of the table, is below X. "
        "recall@100=0.95 asks for that recall in a shortlist of 100, "
        "and ndcg_kept=0.98 for that share of the full vectors' nDCG.",
    ),
    click.option(
        "--baseline",
        type=click.Path(),
        metavar="RUN",
        help="Exit with 1 if recall, the order of the results, nDCG or a map's auc has dropped "
        "since this saved run.",
    ),
    click.option(
        "--margin",
        type=float,
        metavar="DROP",
        help="The drop from --baseline that you accept, such as 0.01.  "
        "[default: none that is certain, and up to 0.05 that may be chance]",
    ),
)
@group(
    "Large data",
    click.option(
        "--sample",
        type=int,
        metavar="M",
        help="Rank only M random rows, each against all points, and give 95% intervals.",
    ),
    click.option(
        "--tolerance",
        type=float,
        metavar="T",
        help="Sample rows until the interval of auc is ±T, such as 0.005.",
    ),
    click.option(
        "--every-point",
        is_flag=True,
        help="With a sample, also give every point its own exact scores at each K of -k.",
    ),
    click.option(
        "--checkpoint",
        type=click.Path(),
        help="Save the progress in this file, so that the same command can resume.",
    ),
    click.option(
        "--scheduler",
        metavar="ADDRESS",
        help="Run on the Dask cluster of this address or scheduler file.",
    ),
    click.option(
        "--backend",
        metavar="DEVICE",
        help="Rank on a GPU through PyTorch: cuda, or cuda:1 for the second.",
    ),
    *work_options,
)
@group(
    "How DATA is read",
    *reading_options(of_embeddings=True, but="--format"),
)
def assess(
    data: str,
    embeddings: tuple[str, ...],
    *,
    labels: str | None,
    batch: str | None,
    k: list[int],
    metrics: tuple[str, ...],
    names: tuple[str, ...],
    queries: tuple[str, ...],
    relevance: str | None,
    neighbours: bool | None,
    embedding_neighbours: bool | None,
    controls: bool,
    exact_controls: bool,
    cluster_criteria: bool,
    scheduler: str | None,
    backend: str | None,
    report: str | None,
    plots: list[Plot],
    points: str | None,
    curves: str | None,
    save: str | None,
    formats: tuple[str, ...],
    force: bool,
    fail_under: list[Threshold],
    baseline: str | None,
    margin: float | None,
    as_json: bool,
    verbose: bool,
    quiet: bool,
    **as_in_python: Any,
) -> None:
    """Measure how well each of EMBEDDINGS keeps the neighbourhoods of DATA.

    FILE::NAME picks a sheet, an array, a part of an .h5ad, or columns, as in table.csv::x,y. A dash
    is standard input. If DATA is an AnnData or a Seurat object and no embedding is named, each of
    its own maps is compared with the data that it was made from.

    An embedding may also be the IDs that a search returned, and DATA the true neighbours. Such
    lists need no --queries of their own.

    The flags on how DATA is read have a second form for the embeddings, as in --embedding-columns
    or --no-embedding-header.
    """
    from corank._assess.assess import compare
    from corank._assess.record import record_of
    from corank._assess.waiting import with_an_estimate_first
    from corank._read.given import QueryFiles
    from corank._read.prepare import before_the_work

    files = ResultFiles(data, report, plots, points, curves, save, force)
    inputs = [data, *embeddings, *queries, labels, batch, baseline, relevance]
    files.check(inputs, checkpoint=as_in_python["checkpoint"])
    table = _take_table_format(formats, as_json=as_json)
    share("--target", as_in_python["target"])
    if cluster_criteria and (queries or table):
        raise InputError("--cluster-criteria goes with neither --queries nor a table of --format.")
    if exact_controls and not controls:
        raise InputError("Choose one of --exact-controls and --no-controls.")
    if scheduler is not None and backend is not None:
        raise InputError("Choose one of --scheduler and --backend.")
    gates = Gates(fail_under, baseline, margin, relevance, as_in_python["up_to_k"])

    def check(problem: "Problem", data_table: "Table") -> None:
        gates.check_input(problem)
        if cluster_criteria:
            _check_cluster_criteria(problem)
        files.plan(problem, data_table)

    with before_the_work(check), with_an_estimate_first(files, quiet=quiet):
        result = compare(
            typed_file(data, caller(quiet=quiet), is_lists=neighbours),
            cast(
                Any,
                typed_embeddings(
                    embeddings, metrics=metrics, names=names, are_lists=embedding_neighbours
                ),
            ),
            k=k or gates.k_of_baseline,
            labels=typed_labels(labels),
            batch=typed_labels(batch),
            queries=cast(Any, QueryFiles(queries) if queries else None),
            relevance=typed_relevance(relevance),
            controls="sampled" if controls and not exact_controls else controls,
            backend=backend if scheduler is None else _connect(scheduler),
            progress=not quiet,
            **as_in_python,
        )
    try:  # the files come first, since printing may block; a failed file costs no printed result
        if cluster_criteria:
            result = _with_cluster_criteria(result)
        files.write(result, quiet=quiet)
    finally:
        _print(result, table, as_json=as_json, verbose=verbose)
    if not (table or as_json):
        _print_next_step(result, data, embeddings)
    if not quiet:
        _offer_every_point(record_of(result).run, as_in_python["n_jobs"])
    gates.judge(result, quiet=quiet)


def _take_table_format(formats: tuple[str, ...], *, as_json: bool) -> str | None:
    """Return the table that --format asks for, and note the data's format if it names that."""
    from corank._read.reading import FORMATS

    given = [{"md": "markdown", "tex": "latex"}.get(name.lower(), name.lower()) for name in formats]
    if unknown := [name for name in given if name not in (*_TABLES, *FORMATS)]:
        raise InputError(
            f"Unknown format {unknown[0]!r}. To print: {', '.join(_TABLES)}. To read: "
            f"{', '.join(FORMATS)}."
        )
    of_data = [name for name in given if name not in _TABLES]
    invocation().reading["format"] = of_data[-1] if of_data else None
    tables = {name for name in given if name in _TABLES}
    if len(tables) + as_json > 1:
        raise InputError("Choose one of --json and --format markdown, latex or csv.")
    return tables.pop() if tables else None


def _check_cluster_criteria(problem: "Problem") -> None:
    from corank._clusters.criteria import check_classes

    if not all(space.has_distances for space in problem.spaces):
        raise InputError("--cluster-criteria needs coordinates, and not lists of neighbours.")
    check_classes(problem)


def _with_cluster_criteria(result: "Comparison") -> "Comparison":
    from corank._assess.results import amended, pending_of
    from corank._clusters.criteria import criteria_of

    def with_criteria(record: "Record") -> "Record":
        problem = pending_of(result[next(iter(record.embeddings))]).problem
        found = [
            {"name": name, **criteria_of(problem, name, result.seed)._asdict()}
            for name in record.embeddings
        ]
        return replace(record, cluster_criteria=found)

    return amended(result, with_criteria)


def _print(result: "Comparison", table: str | None, *, as_json: bool, verbose: bool) -> None:
    from corank._assess.record import record_of

    record = record_of(result)
    further: dict[str, Any] = {"inputs": record.provenance.inputs_as_json}
    if record.cluster_criteria:
        further["cluster_criteria"] = record.cluster_criteria
    if table:
        show(result.to_table(table), end="")
    else:
        print_result(result, as_json=as_json, verbose=verbose, **further)


def _print_next_step(result: "Comparison", data: str, embeddings: tuple[str, ...]) -> None:
    from corank._assess.next_command import next_command
    from corank._assess.record import record_of

    if line := next_command(record_of(result, with_structure=True), data, embeddings):
        show(f"\n{line}")  # unwrapped, so that it can be pasted


def _offer_every_point(run: "Run", n_jobs: int | None) -> None:
    if run.every_point_seconds is not None:
        wait = duration(run.every_point_seconds / thread_count(n_jobs))
        sizes = listing(list(map(str, run.k)))
        blank = count(run.population - len(run.rows), "query" if run.n_queries else "point")
        say(
            f"The sample leaves {blank} without scores. --every-point gives each its own "
            f"at K = {sizes}, in roughly {wait} more."
        )


def _connect(scheduler: str) -> Any:
    """Connect to a Dask cluster, for as long as the command runs."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install corank with its extra: corank[dask]."
        ) from None

    is_file = os.path.isfile(scheduler)
    if not is_file and ":" not in scheduler:
        raise InputError(
            f"--scheduler {scheduler} is neither a file nor an address such as tcp://host:8786."
        )
    try:
        client = Client(
            **{"scheduler_file" if is_file else "address": scheduler},
            timeout=TIMEOUT,
            set_as_default=False,
        )
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    return click.get_current_context().with_resource(client)

"""`corank diff`: it checks its outputs, calls `corank.diff`, writes, prints and gates."""

from functools import partial
from typing import TYPE_CHECKING, Any, cast

import click

from corank._assess.flags import Gates, ResultFiles, Threshold, parse_thresholds
from corank._core.checks import AUTO
from corank._show.flags import (
    FILE,
    command,
    force_option,
    group,
    json_option,
    labels_option,
    match_option,
    metric_option,
    reading_options,
    relevance_option,
    report_option,
    seed_option,
    typed_embeddings,
    typed_file,
    typed_labels,
    typed_relevance,
    work_options,
)
from corank._show.terminal import caller, print_result, say, write_report

if TYPE_CHECKING:
    from corank._core.problem import Problem
    from corank._read.table import Table


@command(short_help="Is a new model better, and what did it change?")
@click.argument("old", type=FILE)
@click.argument("new", type=FILE)
@group(
    "Common options",
    click.option(
        "--k", "-k", type=int, metavar="K", help="The neighbours to compare.  [default: 12]"
    ),
    metric_option("For both files"),
    click.option(
        "--queries",
        multiple=True,
        type=FILE,
        metavar="FILE",
        help="Compare these queries' results. Give it twice: for the old model, and for the new.",
    ),
    relevance_option,
    click.option(
        "--texts", metavar="COLUMN", help="The queries' texts, to show: a column, or FILE::COLUMN."
    ),
    labels_option,
    report_option,
    json_option,
)
@group(
    "What is compared",
    click.option(
        "--new-metric", default=AUTO, metavar="NAME", help="For NEW, if it is not that of OLD."
    ),
    match_option,
    click.option("--sample", type=int, metavar="M", help="Look at M random rows only."),
    click.option(
        "--neighbours/--no-neighbours", default=None, help="Whether both files hold lists."
    ),
)
@group(
    "Further outputs",
    click.option(
        "--top",
        type=click.IntRange(1, 1000),
        default=5,
        help="Rows and classes to show.  [default: 5]",
    ),
    click.option(
        "--points", type=click.Path(), help="Write what each row kept, and its nDCG, as CSV."
    ),
    click.option(
        "--fail-under",
        multiple=True,
        callback=partial(parse_thresholds, is_diff=True),
        metavar="[CRITERION=]X",
        help="Exit with 1 if less than this share of the neighbours is kept. With --relevance, "
        "ndcg_kept=0.98 asks for that share of the old model's nDCG.",
    ),
    force_option,
)
@group("The run", seed_option, *work_options)
@group("How OLD is read", *reading_options(of_embeddings=True))
def diff(
    old: str,
    new: str,
    *,
    queries: tuple[str, ...],
    relevance: str | None,
    labels: str | None,
    texts: str | None,
    neighbours: bool | None,
    report: str | None,
    points: str | None,
    fail_under: list[Threshold],
    force: bool,
    as_json: bool,
    quiet: bool,
    **as_in_python: Any,
) -> None:
    """Show what changed between OLD and NEW, two models' vectors of the same items.

    With --relevance, it says whether NEW is better, and lists the queries that it harms most.
    Otherwise it names the rows and classes whose nearest neighbours changed most. The two may also
    be the results of two searches, such as TREC's run files. The reading flags are for OLD; as
    --embedding-columns and so on, for NEW.
    """
    from corank._assess.record import record_of
    from corank._diff.run import diff, run_of_changes
    from corank._read.given import QueryFiles
    from corank._read.prepare import before_the_work

    ResultFiles(old, report, points=points, force=force).check(
        [old, new, labels, texts, relevance, *queries]
    )
    files = ResultFiles(old, points=points, force=force)  # the report is not that of the run
    gates = Gates(fail_under, relevance=relevance)

    def check(problem: "Problem", old_table: "Table") -> None:
        gates.check_input(problem)
        files.plan(problem, old_table)

    with before_the_work(check):
        changes = diff(
            typed_file(old, caller(quiet=quiet), is_lists=neighbours),
            typed_embeddings([new], are_lists=neighbours),
            queries=cast(Any, QueryFiles(queries) if queries else None),
            relevance=typed_relevance(relevance),
            labels=typed_labels(labels),
            texts=typed_labels(texts),
            progress=not quiet,
            **as_in_python,
        )
    run = run_of_changes(changes)
    provenance = record_of(run).provenance
    try:
        files.write(run, quiet=quiet)
        write_report(changes, report, force=force, quiet=quiet)
    finally:
        if provenance.origin and not (quiet or as_json):
            say(provenance.origin)
        print_result(changes, as_json=as_json, inputs=provenance.inputs_as_json)
    gates.judge(run, quiet=quiet)

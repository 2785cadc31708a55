from functools import partial
from typing import Any

import click

from corank._base.checks import AUTO
from corank.cli.options import (
    FILE,
    labels_option,
    match_option,
    metric_option,
    relevance_option,
    run_options,
)
from corank.cli.outputs import check_outputs, force_option
from corank.cli.reading import EMBEDDING, reading_options
from corank.cli.terminal import json_option, print_json, say, show, text_width
from corank.cli.thresholds import (
    Threshold,
    check_input,
    check_judged,
    exit_on,
    parse_thresholds,
    shortfalls,
)


@click.command(short_help="What did a new model change?")
@click.argument("old", type=FILE)
@click.argument("new", type=FILE)
@click.option("--k", "-k", type=int, metavar="K", help="The neighbours to compare.  [default: 12]")
@click.option(
    "--top", type=click.IntRange(1, 1000), default=5, help="Rows and classes to show.  [default: 5]"
)
@metric_option("For both files")
@click.option(
    "--new-metric", default=AUTO, metavar="NAME", help="For NEW, if it is not that of OLD."
)
@click.option(
    "--queries",
    multiple=True,
    type=FILE,
    metavar="FILE",
    help="Compare these queries' results. Give it twice: for the old model, and for the new.",
)
@relevance_option
@click.option(
    "--fail-under",
    multiple=True,
    callback=partial(parse_thresholds, is_diff=True),
    metavar="[CRITERION=]X",
    help="Exit with 1 if less than this share of the neighbours is kept. With --relevance, "
    "ndcg_kept=0.98 asks for that share of the old model's nDCG.",
)
@labels_option
@match_option
@click.option("--sample", type=int, metavar="M", help="Look at M random rows only.")
@click.option("--points", type=click.Path(), help="Write what each row kept as CSV.")
@click.option("--neighbours/--no-neighbours", default=None, help="Whether both files hold lists.")
@force_option
@run_options
@json_option
@reading_options()
@reading_options(EMBEDDING)
def diff(
    old: str,
    new: str,
    k: int | None,
    top: int,
    new_metric: str,
    points: str | None,
    fail_under: list[Threshold],
    as_json: bool,
    force: bool,
    quiet: bool,
    **options: Any,
) -> None:
    """Show what changed between OLD and NEW, two models' vectors of the same items.

    It names the rows and classes whose nearest neighbours changed most, with those that they lost
    and gained. The reading flags are for OLD; as --embedding-columns and so on, for NEW.
    """
    from corank._jobs.diff import compare_models
    from corank._record.record import record_of
    from corank._views.changes import as_text
    from corank.cli.inputs import read_inputs
    from corank.cli.points import points_output, points_writer

    others = filter(None, [options["labels"], options["relevance"], *options["queries"]])
    check_outputs([points_output(points, old)], [old, new, *others], force=force)
    check_judged(fail_under, options["relevance"])
    metrics = (options["metric"] if new_metric == AUTO else new_metric,)
    options |= {"metrics": metrics, "embedding_neighbours": options["neighbours"]}
    inputs = read_inputs(old, [new], options, quiet=quiet)
    write_points = points_writer(points, old, inputs.settled, force=force)
    options |= {"k": k, "progress": not quiet}
    problem = inputs._replace(settled=inputs.settled.with_one_metric()).problem()
    check_input(problem, fail_under)
    changes, result = compare_models(problem, options, top)
    write_points(result)
    record = record_of(result)
    if not (quiet or as_json) and record.provenance.origin:
        say(record.provenance.origin)
    if as_json:
        print_json(changes.to_dict() | {"inputs": record.provenance.inputs})
    else:
        show(as_text(changes.to_dict(), text_width()))
    exit_on(shortfalls(record, fail_under))

from typing import Any

import click

from corank.cli.options import FILE, labels_option, match_option, metric_option, run_options
from corank.cli.outputs import check_outputs, force_option
from corank.cli.reading import EMBEDDING, reading_options
from corank.cli.terminal import json_option, print_json, say, show, text_width


@click.command()
@click.argument("old", type=FILE)
@click.argument("new", type=FILE)
@click.option("--k", "-k", type=int, metavar="K", help="The neighbours to compare.  [default: 12]")
@click.option(
    "--top", type=click.IntRange(1, 1000), default=5, help="Rows and classes to show.  [default: 5]"
)
@metric_option("For both files")
@click.option("--new-metric", metavar="NAME", help="For NEW, if it is not that of OLD.")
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
    new_metric: str | None,
    points: str | None,
    as_json: bool,
    force: bool,
    quiet: bool,
    **options: Any,
) -> None:
    """Show what changed between OLD and NEW, two models' vectors of the same items.

    It names the rows and classes whose nearest neighbours changed most, with those that they lost
    and gained. The reading flags are for OLD; as --embedding-columns and so on, for NEW.
    """
    from corank._jobs.assess import execution_in, measure, options_in
    from corank._jobs.diff import what_changed
    from corank._record.options import DEFAULT_K
    from corank._record.record import record_of
    from corank._spaces.spaces import all_have_distances
    from corank._views.changes import as_text
    from corank.cli.inputs import read_inputs
    from corank.cli.points import points_output, points_writer

    specs = [old, new, *filter(None, [options["labels"]])]
    check_outputs([points_output(points, old)], specs, force=force)
    metrics = (new_metric or options["metric"],)
    options |= {"metrics": metrics, "embedding_neighbours": options["neighbours"]}
    inputs = read_inputs(old, [new], options, quiet=quiet)
    write_points = points_writer(points, old, inputs.settled)
    problem = inputs.with_one_metric().problem()
    if k is None and all_have_distances(problem.spaces):
        k = min(DEFAULT_K, max(problem.data.n - 2, 1))
    options |= {"k": k, "up_to_k": k, "progress": not quiet}
    result = measure(problem, options_in(options), execution_in(options))
    write_points(result)
    changes = what_changed(problem, record_of(result), top)
    if not (quiet or as_json) and (notes := record_of(result).provenance.origin):
        say(notes)
    if as_json:
        print_json(changes | {"inputs": record_of(result).provenance.inputs})
    else:
        show(as_text(changes, text_width()))

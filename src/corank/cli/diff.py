from typing import Any

import click

from corank._base.checks import is_chosen
from corank.cli.options import FILE, labels_option, match_option, metric_option, run_options
from corank.cli.outputs import check_outputs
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
    quiet: bool,
    **options: Any,
) -> None:
    """Show what changed between OLD and NEW, two models' vectors of the same items.

    It names the rows and classes whose nearest neighbours changed most, with those that they lost
    and gained. The reading flags are for OLD; as --embedding-columns and so on, for NEW.
    """
    from corank import compare
    from corank._jobs.diff import what_changed
    from corank._record.options import DEFAULT_K
    from corank._views.changes import as_text
    from corank.cli.inputs import read_inputs
    from corank.cli.points import points_writer

    check_outputs({"--points": points}, [old, new, *filter(None, [options["labels"]])])
    metric = new_metric or options["metric"]
    options |= {"metrics": [metric] if is_chosen(metric) else [], "data_dims": None}
    inputs = read_inputs(old, [new], options | {"embedding_neighbours": options["neighbours"]})
    for line in () if quiet else inputs.how_read():
        say(line)
    write_points = None if points is None else points_writer(points, old, inputs)
    if not inputs.has_lists:
        k = min(DEFAULT_K, max(len(inputs.data) - 2, 1)) if k is None else k
    result = compare(
        inputs.given,
        inputs.embeddings,
        k=k,
        up_to_k=k,
        embedding_metric=metric if is_chosen(metric) else inputs.data._metric or metric,
        labels=None if inputs.labels is None else inputs.labels.values,
        progress=not quiet,
        **{name: options[name] for name in ("metric", "sample", "seed", "n_jobs")},
    )
    if write_points is not None:
        write_points(result)
    changes = what_changed(next(iter(result.values())), top)
    if as_json:
        print_json(changes | {"inputs": inputs.sources()})
    else:
        show(as_text(changes, text_width()))

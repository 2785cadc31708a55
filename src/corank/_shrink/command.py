from dataclasses import replace
from typing import Any

import click

from corank._core.checks import DEFAULT_METRIC, TARGET
from corank._core.errors import InputError
from corank._show.flags import (
    FILE,
    file_of,
    force_option,
    imported,
    json_option,
    numbers,
    reading_options,
    relevance_option,
)
from corank._show.outputs import FIGURE, SMALL_VECTORS, writing
from corank._show.terminal import (
    BELOW_THRESHOLD,
    Output,
    check_outputs,
    print_json,
    say,
    show,
    text_width,
)


@click.command(short_help="How small can my vectors be?")
@click.argument("data", type=FILE)
@click.option("--queries", type=FILE, help="Vectors to search for.  [default: 1,000 of the points]")
@click.option("--metric", metavar="NAME", help="euclidean, cosine or dot.  [default: euclidean]")
@click.option("--k", "-k", type=int, default=10, help="The neighbours to find.  [default: 10]")
@click.option(
    "--target",
    type=float,
    default=TARGET,
    metavar="SHARE",
    help="The share to keep.  [default: 0.95]",
)
@relevance_option
@click.option(
    "--aim",
    type=click.Choice(["recall", "ndcg", "mrr"]),
    default="recall",
    help="What --target is of. For ndcg and mrr, it is a share of the full vectors' score.",
)
@click.option(
    "--shortlist",
    type=int,
    metavar="LENGTH",
    help="Allow this many candidates to be ranked again with the original vectors.",
)
@click.option(
    "--dims", multiple=True, callback=numbers, metavar="P,...", help="The widths to cut down to."
)
@click.option(
    "--faiss/--no-faiss",
    default=None,
    help="Whether to try PQ, OPQ and RaBitQ.  [default: if installed, up to 100,000 points]",
)
@click.option(
    "--variant",
    "variants",
    multiple=True,
    metavar="SPEC",
    help="Also try a string for FAISS's index_factory, such as SQ4, or your own estimator or "
    "function, as mine=module:name.",
)
@click.option(
    "--output",
    "-o",
    type=click.Path(),
    help="Write the chosen vectors as .npz, with what makes new ones. If no variant reaches the "
    "target, nothing is written, and the exit status is 1.",
)
@click.option("--choose", metavar="NAME", help="Write this variant, in place of the best.")
@click.option("--plot", type=click.Path(), help="Draw recall against bytes: .png, .svg or .pdf.")
@force_option
@run_options
@json_option
@click.option("--verbose", "-v", is_flag=True, help="Print every variant.")
@reading_options()
def shrink(
    data: str,
    queries: str | None,
    metric: str | None,
    dims: list[int],
    variants: tuple[str, ...],
    output: str | None,
    choose: str | None,
    plot: str | None,
    as_json: bool,
    verbose: bool,
    force: bool,
    quiet: bool,
    **options: Any,
) -> None:
    """Find the smallest form of the vectors in DATA in which a search still finds their neighbours.

    It tries the first columns and PCA, as float32, float16, int8 and sign bits.
    """
    import corank
    from corank._read.judgements import read_qrels
    from corank._read.reading import read_source
    from corank._read.source import Source
    from corank._shrink.result import as_text, trial_of

    specs = [data, *filter(None, [queries])]
    outputs = [Output("--output", output, SMALL_VECTORS), Output("--plot", plot, FIGURE)]
    qrels = options.pop("relevance")
    check_outputs(outputs, [*specs, *filter(None, [qrels]), *map(file_of, variants)], force=force)
    if plot is not None:
        from corank._show.figures import format_of, panels, write_figure
        from corank._shrink.figure import recall_by_bytes

        format_of(plot)
    if output is not None and not output.lower().endswith(".npz"):
        raise InputError(f"--output {output}: the vectors are written as an .npz.")
    if choose is not None and output is None:
        raise InputError("--choose names the variant that --output writes. Give that too.")
    overrides = replace(take_overrides(options), distances=False)
    tables = [read_source(Source(spec, overrides)) for spec in specs]
    if not quiet:
        for table in tables:
            say(table)
    found = corank.shrink(
        tables[0],
        queries=tables[1] if queries else None,
        metric=metric or DEFAULT_METRIC,
        relevance=qrels and read_qrels(qrels, overrides.encoding),
        dims=dims or None,
        variants=dict(map(_variant, variants)),
        progress=not quiet,
        **options,
    )
    chosen = choose or found.best
    try:  # files first: printing may block or fail
        if plot is not None:
            with writing(plot, FIGURE, force=force) as draft:
                write_figure(panels([("", recall_by_bytes, trial_of(found))], height=5.6), draft)
        if output is not None and chosen is not None:
            found.vectors(chosen, n_jobs=options["n_jobs"]).save(output, force=force)
    finally:
        if as_json:
            print_json(found.to_dict())
        else:
            show(as_text(trial_of(found), text_width(), whole=verbose))
    if output is not None and chosen is None:
        say("Nothing was written, since no variant reaches the target. --choose names one.")
        click.get_current_context().exit(BELOW_THRESHOLD)
    if output is not None and not quiet:
        say(f"Wrote '{chosen}' to {output}.")


def _variant(text: str) -> tuple[str, Any]:
    name, _, target = text.rpartition("=")
    return name or target.rpartition(":")[2], imported(target) if ":" in target else target

"""`corank shrink`: it checks its outputs, calls `corank.shrink`, writes and prints."""

from typing import Any

import click

from corank._core.checks import DEFAULT_METRIC, TARGET
from corank._core.errors import InputError
from corank._show.flags import (
    FILE,
    command,
    file_of,
    force_option,
    group,
    imported,
    json_option,
    numbers,
    reading_options,
    relevance_option,
    report_option,
    seed_option,
    typed_file,
    typed_relevance,
    work_options,
)
from corank._show.outputs import FAISS_INDEX, FAISS_SUFFIXES, FIGURE, REPORT, SMALL_VECTORS
from corank._show.terminal import (
    BELOW_THRESHOLD,
    Output,
    caller,
    check_outputs,
    print_result,
    say,
    write_plot,
    write_report,
)


@command(short_help="How small can my vectors be?")
@click.argument("data", type=FILE)
@group(
    "Common options",
    click.option(
        "--queries", type=FILE, help="Vectors to search for.  [default: 1,000 of the points]"
    ),
    click.option(
        "--metric", metavar="NAME", help="euclidean, cosine or dot.  [default: euclidean]"
    ),
    click.option("--k", "-k", type=int, default=10, help="The neighbours to find.  [default: 10]"),
    click.option(
        "--target",
        type=float,
        default=TARGET,
        metavar="SHARE",
        help="The share to keep.  [default: 0.95]",
    ),
    click.option(
        "--bytes",
        "max_bytes",
        type=int,
        metavar="N",
        help="Choose the form that finds most within N bytes for a vector, whatever the target.",
    ),
    click.option(
        "--output",
        "-o",
        type=click.Path(),
        help="Write the chosen vectors as .npz, with what makes new ones, or as a .faiss index. "
        "If no variant is good enough, nothing is written, and the exit status is 1.",
    ),
    report_option,
    json_option,
    click.option("--verbose", "-v", is_flag=True, help="Print every variant."),
)
@group(
    "The aim",
    relevance_option,
    click.option(
        "--aim",
        type=click.Choice(["recall", "ndcg", "mrr"]),
        default="recall",
        help="What --target is of. For ndcg and mrr, it is a share of the full vectors' score.",
    ),
    click.option(
        "--shortlist",
        type=int,
        metavar="LENGTH",
        help="Allow this many candidates to be ranked again with the original vectors.",
    ),
)
@group(
    "What is tried",
    click.option(
        "--dims",
        multiple=True,
        callback=numbers,
        metavar="P,...",
        help="The widths to cut down to.",
    ),
    click.option(
        "--faiss/--no-faiss",
        default=None,
        help="Whether to try PQ, OPQ and RaBitQ.  [default: if installed, up to 100,000 points]",
    ),
    click.option(
        "--variant",
        "variants",
        multiple=True,
        metavar="SPEC",
        help="Also try a string for FAISS's index_factory, such as SQ4, or your own estimator or "
        "function, as mine=module:name.",
    ),
)
@group(
    "Further outputs",
    click.option("--choose", metavar="NAME", help="Write this variant, in place of the best."),
    click.option(
        "--plot", type=click.Path(), help="Draw recall against bytes: .png, .svg or .pdf."
    ),
    force_option,
)
@group(
    "The run",
    seed_option,
    *work_options,
)
@group(
    "How DATA is read",
    *reading_options(),
)
def shrink(
    data: str,
    *,
    queries: str | None,
    metric: str | None,
    relevance: str | None,
    dims: list[int],
    variants: tuple[str, ...],
    output: str | None,
    choose: str | None,
    report: str | None,
    plot: str | None,
    force: bool,
    as_json: bool,
    verbose: bool,
    quiet: bool,
    **as_in_python: Any,
) -> None:
    """Find the smallest form of the vectors in DATA in which a search still finds their neighbours.

    It tries the first columns and PCA, as float32, float16, int8 and sign bits.
    """
    from corank._shrink.quantisers import library
    from corank._shrink.run import shrink

    is_index = output is not None and output.lower().endswith(FAISS_SUFFIXES)
    outputs = [
        Output("--output", output, FAISS_INDEX if is_index else SMALL_VECTORS),
        Output("--plot", plot, FIGURE),
        Output("--report", report, REPORT),
    ]
    check_outputs(outputs, [data, queries, relevance, *map(file_of, variants)], force=force)
    if is_index:
        library()  # or its lack would show only after the long work
    elif output is not None and not output.lower().endswith(".npz"):
        raise InputError(
            f"--output {output}: the vectors are written as an .npz or a .faiss index."
        )
    if choose is not None and output is None:
        raise InputError("--choose names the variant that --output writes. Give that too.")
    found = shrink(
        typed_file(data, caller(quiet=quiet)),
        queries=queries,
        metric=metric or DEFAULT_METRIC,
        relevance=typed_relevance(relevance),
        dims=dims or None,
        variants=dict(map(_variant, variants)),
        progress=not quiet,
        **as_in_python,
    )
    chosen = choose or found.best
    try:  # the files come first, since printing may block or fail
        if plot is not None:
            write_plot(lambda: _figure(found), plot, force=force)
        if output is not None and chosen is not None:
            found.vectors(chosen, n_jobs=as_in_python["n_jobs"]).save(output, force=force)
        write_report(found, report, force=force, quiet=quiet)
    finally:
        print_result(found, as_json=as_json, verbose=verbose)
    if output is not None and chosen is None:
        why = "reaches the target" if as_in_python["max_bytes"] is None else "is that small"
        say(f"Nothing was written, since no variant {why}. --choose names one.")
        click.get_current_context().exit(BELOW_THRESHOLD)
    if output is not None and not quiet:
        say(f"Wrote '{chosen}' to {output}.")


def _figure(found: Any) -> Any:
    from corank._show.figures import panels

    return panels([("", type(found).plot, found)], height=5.6)


def _variant(text: str) -> tuple[str, Any]:
    name, _, target = text.rpartition("=")
    return name or target.rpartition(":")[2], imported(target) if ":" in target else target

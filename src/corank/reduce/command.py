"""`corank reduce`: it calls `corank.reduce.embed`, writes the coordinates and assesses them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from corank._core import JSON_VERSION
from corank._core.errors import InputError, without_repeats
from corank._core.text import count, paragraph
from corank._show.flags import (
    FILE,
    command,
    data_options,
    force_option,
    group,
    json_option,
    reading_options,
    seed_option,
    settings,
    typed_file,
    value_of,
    verbose_option,
    work_options,
)
from corank._show.outputs import COORDINATES, writing
from corank._show.terminal import (
    Output,
    caller,
    check_outputs,
    print_json,
    print_result,
    say,
    show,
    text_width,
)

if TYPE_CHECKING:
    from corank._read.table import Table


_FLAGS_FOR = {
    "n_components": "--dims",
    "metric": "--metric",
    "scale": "--scale",
    "data_dims": "--data-dims",
    "n_jobs": "--jobs",
    "progress": "--quiet",
}


@command(short_help="Reduce the data with one method.")
@click.argument("data", type=FILE)
@group(
    "Common options",
    click.option(
        "--method",
        "-m",
        default="pca",
        metavar="NAME",
        help="pca (the default), multiscale, tsne, cca, ...; a wrong name lists them all.",
    ),
    click.option(
        "--output",
        "-o",
        type=click.Path(),
        help="The coordinates, as CSV, TSV or .npy.  [default: DATA's name and the method's, .csv]",
    ),
    click.option(
        "--dims",
        metavar="P",
        help="Components: 2 by default, estimated for ica. For pca also a share of the variance, "
        "or variance, elbow, aic, bic or minka.",
    ),
    click.option(
        "--set",
        "chosen",
        multiple=True,
        callback=settings,
        metavar="NAME=VALUE",
        help="A setting of the method, such as perplexity=50.",
    ),
    json_option,
    verbose_option,
)
@group(
    "The data and the result",
    *data_options,
    click.option("--quality/--no-quality", default=True, help="Whether to assess the result."),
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
def reduce(
    data: str,
    *,
    method: str,
    output: str | None,
    dims: str | None,
    chosen: dict[str, str],
    quality: bool,
    as_json: bool,
    verbose: bool,
    data_dims: int | None,
    force: bool,
    quiet: bool,
    **options: Any,
) -> None:
    """Reduce DATA, write the coordinates with their row names, and print their quality.

    Above 20,000 points the quality is estimated from 2,000 rows.
    """
    from corank._read.given import Given
    from corank._read.settle import settle
    from corank._read.table import names_for_tables
    from corank._show.outputs import check_suffix, write_coordinates
    from corank._show.terminal import default_output
    from corank.reduce.methods import embed, find_method, make

    method, about = find_method(method)
    own = {name: value_of(text) for name, text in chosen.items()}
    for name, flag in _FLAGS_FOR.items():
        if name in own:
            raise InputError(f"--set does not take {name}. Use {flag}.")
    make(method, **own)
    output = output or default_output(data, f"{method}.csv")
    check_suffix(output)
    check_outputs([Output("--output", output, COORDINATES)], [data], force=force)

    # The file is read once, for the reduction and for its quality.
    file = typed_file(data, caller(quiet=quiet))
    table = settle(Given(data=file, metric=options["metric"], data_dims=data_dims)).data.table
    options["progress"] = not quiet
    reduction = embed(
        table, method, n_components=None if dims is None else value_of(dims), **options, **own
    )
    coordinates = reduction.coordinates
    with writing(output, COORDINATES, force=force) as draft:
        write_coordinates(draft, coordinates, names_for_tables(table), method)
    if not quiet:
        say(f"Wrote {count(len(coordinates), 'row')} x {coordinates.shape[1]} to {output}.")
    facts = reduction.facts()
    summary: dict[str, Any] = {"method": method, "output": Path(output).name}
    summary |= {"n_components": coordinates.shape[1], **facts}
    if quality:
        facts |= _print_quality(
            table, coordinates, summary, options, as_json=as_json, verbose=verbose
        )
    elif as_json:
        print_json({"format_version": JSON_VERSION, "reduction": summary})
    if not as_json and (words := f"{_in_words(facts)} {about.caveat if quality else ''}".strip()):
        show(("\n" if quality else "") + paragraph(words, text_width()))


def _print_quality(
    table: "Table",
    coordinates: Any,
    summary: dict[str, Any],
    options: dict[str, Any],
    *,
    as_json: bool,
    verbose: bool,
) -> dict[str, Any]:
    from corank._assess.assess import compare
    from corank._assess.distances import distance_criteria
    from corank._read.given import as_made
    from corank.reduce.methods import rows_to_assess

    options = options | {"sample": rows_to_assess(len(coordinates))}
    with without_repeats():
        result = compare(
            table, {summary["method"]: as_made(coordinates)}, structure=True, **options
        )
        distances = distance_criteria(table, as_made(coordinates), **options).to_dict()
    print_result(
        result, as_json=as_json, verbose=verbose, reduction=summary, distance_criteria=distances
    )
    return {name: distances[name] for name in ("stress", "rank_correlation")}


def _in_words(facts: dict[str, Any]) -> str:
    titles = {
        "stress": "Stress at the best scale",
        "rank_correlation": "Rank correlation of distances",
        "sammon_stress": "Sammon's stress",
    }
    return " ".join(
        f"{titles.get(name, name.replace('_', ' ').capitalize())}: {value:.4g}."
        for name, value in facts.items()
        if isinstance(value, float)
    )

import ast
import warnings
from typing import TYPE_CHECKING, Any

import click

from corank._errors import CorankWarning, InputError
from corank._text import count, paragraph
from corank._version import JSON_VERSION
from corank.cli.options import FILE, data_options, run_options
from corank.cli.outputs import check_outputs
from corank.cli.reading import read_data, reading_options
from corank.cli.terminal import json_option, print_json, print_result, say, text_width

if TYPE_CHECKING:
    from corank.io.table import Table

_SAMPLE_ABOVE, _SAMPLE = 20_000, 2000
_FLAGS_FOR = {
    "n_components": "--dims",
    "method": "--method",
    "metric": "--metric",
    "scale": "--scale",
    "n_jobs": "--jobs",
    "progress": "--quiet",
}


def _value(text: str) -> Any:
    """As Python would read it, or else as a word."""
    try:
        return ast.literal_eval({"true": "True", "false": "False", "none": "None"}.get(text, text))
    except (ValueError, SyntaxError):
        return text


def _settings(_: click.Context, __: Any, given: tuple[str, ...]) -> dict[str, Any]:
    if bad := [text for text in given if "=" not in text]:
        raise click.BadParameter(f"{bad[0]!r} is not NAME=VALUE, such as perplexity=50.")
    pairs = (text.partition("=") for text in given)
    return {name.strip().replace("-", "_"): _value(value.strip()) for name, _equals, value in pairs}


@click.command()
@click.argument("data", type=FILE)
@click.option(
    "--method",
    "-m",
    default="pca",
    metavar="NAME",
    help="pca (the default), local-pca, ica, sammon, cca, som, autoencoder, kernel-pca, isomap, "
    "lle, mds, tsne or umap.",
)
@click.option(
    "--output",
    "-o",
    type=click.Path(),
    help="The coordinates, as CSV, TSV or .npy.  [default: DATA's name and the method's, .csv]",
)
@click.option(
    "--dims",
    "--components",
    "dims",
    metavar="P",
    help="Components: 2 by default, estimated for ica. For pca also a share of the variance, "
    "or variance, elbow, aic, bic or minka.",
)
@click.option(
    "--set",
    "settings",
    multiple=True,
    callback=_settings,
    metavar="NAME=VALUE",
    help="A setting of the method, such as perplexity=50.",
)
@data_options
@click.option("--quality/--no-quality", default=True, help="Whether to assess the result.")
@run_options
@json_option
@reading_options()
def reduce(
    data: str,
    method: str,
    output: str | None,
    dims: str | None,
    settings: dict[str, Any],
    quality: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Reduce DATA, write the coordinates with their row names, and print their quality.

    Above 20,000 points the quality is estimated from 2,000 rows.
    """
    from corank.io.coordinates import check_suffix, write_coordinates
    from corank.reduce.methods import embed, find_method, make

    method, _ = find_method(method)
    for name, flag in _FLAGS_FOR.items():
        if name in settings:
            raise InputError(f"--set does not take {name}. Use {flag}.")
    make(method, **settings)
    output = output or _default_output(data, method)
    check_suffix(output)
    check_outputs({"--output": output}, [data])

    table = read_data(data, options)
    options["progress"] = not options.pop("quiet")
    reduction = embed(table, method, n_components=dims and _value(dims), **options, **settings)
    coordinates = reduction.coordinates
    write_coordinates(output, coordinates, table.row_names, method)
    if options["progress"]:
        say(f"Wrote {count(len(coordinates), 'row')} x {coordinates.shape[1]} to {output}.")
    facts = reduction.facts()
    summary = {"method": method, "output": output, "n_components": coordinates.shape[1], **facts}
    if quality:
        facts |= _print_quality(table, coordinates, summary, as_json, options)
    elif as_json:
        print_json({"format_version": JSON_VERSION, "reduction": summary})
    if not as_json and (words := _in_words(facts)):
        click.echo("\n" * quality + paragraph(words, text_width()))


def _default_output(data: str, method: str) -> str:
    from pathlib import Path

    from corank.cli.names import name_files

    stem = "".join(c if c.isalnum() or c in "-_." else "_" for c in name_files([data])[0])
    if Path(output := f"{stem}-{method}.csv").exists():
        raise InputError(f"{output} exists. To replace it, name it with --output.")
    return output


def _print_quality(
    table: "Table",
    coordinates: Any,
    summary: dict[str, Any],
    as_json: bool,
    options: dict[str, Any],
) -> dict[str, Any]:
    from corank import TieWarning, compare, distance_criteria

    options = options | {"sample": _SAMPLE if len(coordinates) > _SAMPLE_ABOVE else None}
    with warnings.catch_warnings(action="ignore", category=CorankWarning):  # each was given once
        warnings.simplefilter("default", TieWarning)
        result = compare(table, {summary["method"]: coordinates}, **options)
        distances = distance_criteria(table, coordinates, **options).to_dict()
    print_result(result, as_json, reduction=summary, distance_criteria=distances)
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

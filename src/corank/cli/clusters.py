from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from corank._base.errors import InputError, without_repeats
from corank._base.outputs import FIGURE, MERGED_LABELS, REPORT, writing
from corank._base.text import columns, paragraph, shortened
from corank.cli.options import FILE, data_options, match_option, work_options
from corank.cli.outputs import Output, check_outputs, force_option
from corank.cli.reading import EMBEDDING, reading_options
from corank.cli.terminal import (
    json_option,
    print_json,
    say,
    show,
    text_width,
    typed_provenance,
    verbose_option,
)

if TYPE_CHECKING:
    from corank._inputs.problem import Problem
    from corank._results.clusters import Clusters

_EXPLAINED = 20  # genes or columns


@click.command(short_help="Are my clusters real, and what tells them apart?")
@click.argument("data", type=FILE)
@click.argument("map_", metavar="[MAP]", type=FILE, required=False)
@click.option(
    "--labels",
    "labellings",
    multiple=True,
    required=True,
    metavar="COLUMN|FILE",
    help="The clusters: a column of the inputs, a file, or FILE::COLUMN. Repeat it to compare "
    "several labellings, such as Leiden resolutions.",
)
@click.option(
    "--explain", nargs=2, metavar="A B", help="List the genes that tell two clusters apart."
)
@data_options
@match_option
@click.option("--plot", type=click.Path(), help="Draw the clusters as a graph: .png, .svg or .pdf.")
@click.option(
    "--report", type=click.Path(), help="Write an HTML report with the graph and markers."
)
@click.option("--merged", type=click.Path(), help="Write each point's merged cluster as CSV.")
@force_option
@work_options
@json_option
@verbose_option
@reading_options()
@reading_options(EMBEDDING)
def clusters(data: str, map_: str | None, labellings: tuple[str, ...], **options: Any) -> None:
    """Say for each two clusters of DATA whether they are separate, linked or indistinct.

    No map is needed. If MAP is given, or DATA holds one, the graph is drawn over it.
    """
    from corank._base.checks import thread_count
    from corank._jobs.cluster_relations import judge_clusters
    from corank._results.clusters import ClusterSweep
    from corank.plot.files import format_of

    kinds = {"plot": FIGURE, "report": REPORT, "merged": MERGED_LABELS}
    outputs = [Output(f"--{name}", options[name], kind) for name, kind in kinds.items()]
    check_outputs(outputs, [data, *filter(None, [map_]), *labellings], force=options["force"])
    if options["plot"] is not None:
        format_of(options["plot"])
    problems = _problems(data, map_, labellings, options)
    is_sweep = len(problems) > 1
    warnings = typed_provenance([])["warnings"]
    if is_sweep and options["explain"]:
        raise InputError("--explain needs a single --labels.")
    found = judge_clusters(problems, warnings, thread_count(options["n_jobs"]), is_sweep=is_sweep)
    result = ClusterSweep(found) if is_sweep else next(iter(found.values()))
    explained = (
        options["explain"] and next(iter(found.values())).explain(*options["explain"])[:_EXPLAINED]
    )
    try:  # files first: printing may block or fail
        _write(found, next(iter(problems.values())), options)
        if options["report"] is not None:
            result.report(options["report"], force=options["force"])
    finally:
        if options["as_json"]:
            print_json(result.to_dict() | _as_json(explained if options["explain"] else None))
        else:
            _show(result, explained if options["explain"] else None, whole=options["verbose"])


def _problems(
    data: str, map_: str | None, labellings: tuple[str, ...], options: dict[str, Any]
) -> dict[str, "Problem"]:
    from corank._inputs.given import ColumnOrFile
    from corank._inputs.prepare import as_problem
    from corank._inputs.settle import settle
    from corank._jobs.cluster_relations import usual_map
    from corank.cli.inputs import first_columns_of_data, read_inputs
    from corank.cli.names import name_files

    dims = options["data_dims"]
    specs = [map_] if map_ else []
    inputs = read_inputs(
        data, specs, options | {"labels": labellings[0]}, quiet=True, needs_embeddings=False
    )
    tables = {name: one.table for name, one in inputs.settled.embeddings.items()}
    shown = tables if map_ else {name: t for name, t in tables.items() if t is usual_map(tables)}
    given = replace(
        inputs.given, embeddings={name: inputs.given.embeddings[name] for name in shown}
    )
    problems: dict[str, Problem] = {}
    labellings = tuple(dict.fromkeys(labellings))
    for spec, name in zip(labellings, name_files(list(labellings)), strict=True):
        own = replace(given, labels=ColumnOrFile(spec, options["encoding"]))
        settled = first_columns_of_data(settle(own), dims)
        for line in [] if options["quiet"] else settled.how_read()[-1 if problems else 0 :]:
            say(line)
        with without_repeats() if problems else nullcontext():
            problems[spec if spec in settled.data.table.annotations else name] = as_problem(
                settled, own
            )
    return problems


def _write(found: dict[str, "Clusters"], problem: "Problem", options: dict[str, Any]) -> None:
    import pandas as pd

    from corank.io.csv_output import write_csv
    from corank.plot.files import panels, write_figure

    if options["plot"] is not None:
        parts = [(name, type(one).plot, one) for name, one in found.items() if len(one.pairs)]
        with writing(options["plot"], FIGURE, force=options["force"]) as draft:
            write_figure(panels(parts, height=5.6), draft)
    if options["merged"] is not None:
        titles = ["merged"] if len(found) == 1 else [f"merged_{name}" for name in found]
        labels = dict(zip(titles, (one.merged for one in found.values()), strict=True))
        with writing(options["merged"], MERGED_LABELS, force=options["force"]) as draft:
            write_csv(pd.DataFrame(labels, problem.rows.names).reset_index(names="row"), draft)


def _as_json(explained: Any) -> dict[str, Any]:
    if explained is None:
        return {}
    frame = explained.reset_index().astype(object)
    return {"explain": frame.where(frame.notna(), None).to_dict("records")}


def _show(result: Any, explained: Any, *, whole: bool) -> None:
    from corank._results.clusters import Clusters, run_of
    from corank._views.clusters import as_text

    if not isinstance(result, Clusters):
        show(repr(result))
        for name, one in result.items() if whole else ():
            show(f"\n{shortened(name, 60)}: {as_text(run_of(one).found, text_width(), whole=True)}")
        return
    run = run_of(result)
    show(paragraph(run.description, text_width()), end="\n\n")
    show(as_text(run.found, text_width(), whole=whole))
    if explained is not None:
        rows = [["gene or column", "effect size", "above 0 in the first", "in the second"]]
        for name, row in explained.iterrows():
            shares = ("-" if x != x else f"{x:.0%}" for x in (row.share_first, row.share_second))
            rows.append([shortened(name, 30), f"{row.effect_size:+.1f}", *shares])
        show("\n".join(["", *columns(rows)]))

"""`corank clusters`: it checks its outputs, calls `corank.assess_clusters`, writes and prints."""

from typing import TYPE_CHECKING, Any

import click

from corank._core.errors import InputError
from corank._show.flags import (
    FILE,
    GroupedCommand,
    data_options,
    force_option,
    group,
    json_option,
    match_option,
    reading_options,
    report_option,
    typed_embeddings,
    typed_file,
    typed_labels,
    verbose_option,
    work_options,
)
from corank._show.outputs import FIGURE, MERGED_LABELS, REPORT, write_csv, writing
from corank._show.terminal import (
    Output,
    caller,
    check_outputs,
    print_result,
    write_plot,
    write_report,
)

if TYPE_CHECKING:
    import pandas as pd

    from corank._clusters.result import Clusters, ClusterSweep
    from corank._core.problem import Problem


class _ClustersCommand(GroupedCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Give --explain an empty second name where it has only one, which click cannot do."""
        flags = {
            flag for parameter in self.get_params(ctx) for flag in parameter.opts if flag[0] == "-"
        }
        for place, word in enumerate(args):
            if word.partition("=")[0] == "--explain":
                second = place + (1 if "=" in word else 2)
                if second == len(args) or any(
                    x.partition("=")[0] in flags for x in args[second : second + 1]
                ):
                    return super().parse_args(ctx, [*args[:second], "", *args[second:]])
        return super().parse_args(ctx, args)


@click.command(cls=_ClustersCommand, short_help="Are my clusters real, and what tells them apart?")
@click.argument("data", type=FILE)
@click.argument("map_", metavar="[MAP]", type=FILE, required=False)
@group(
    "Common options",
    click.option(
        "--labels",
        "labellings",
        multiple=True,
        required=True,
        metavar="COLUMN|FILE",
        help="The clusters: a column of the inputs, a file, or FILE::COLUMN. Repeat it to compare "
        "several labellings, such as Leiden resolutions.",
    ),
    click.option(
        "--explain",
        nargs=2,
        metavar="A [B]",
        help="List the genes that tell cluster A from B, or from all others.",
    ),
    click.option(
        "--batch",
        metavar="COLUMN|FILE",
        help="The batches, given as labels are. It then says which clusters differ only by batch.",
    ),
    report_option,
    json_option,
    verbose_option,
)
@group("What is judged", *data_options, match_option)
@group(
    "Further outputs",
    click.option(
        "--plot",
        type=click.Path(),
        help="Draw the clusters as a graph, or several labellings as a tree: .png, .svg or .pdf.",
    ),
    click.option("--merged", type=click.Path(), help="Write each point's merged cluster as CSV."),
    force_option,
)
@group("The run", *work_options)
@group("How DATA is read", *reading_options(of_embeddings=True))
def clusters(
    data: str,
    map_: str | None,
    *,
    labellings: tuple[str, ...],
    explain: tuple[str, str] | None,
    batch: str | None,
    report: str | None,
    plot: str | None,
    merged: str | None,
    force: bool,
    as_json: bool,
    verbose: bool,
    quiet: bool,
    **as_in_python: Any,
) -> None:
    """Say for each two clusters of DATA whether they are separate, linked or indistinct.

    No map is needed. If MAP is given, or DATA holds one, the graph is drawn over it.
    """
    from corank._clusters.result import Clusters, with_explained
    from corank._clusters.run import assess_clusters, by_title
    from corank._read.given import OwnMaps
    from corank._read.prepare import before_the_work

    outputs = [
        Output("--plot", plot, FIGURE),
        Output("--report", report, REPORT),
        Output("--merged", merged, MERGED_LABELS),
    ]
    check_outputs(outputs, [data, map_, batch, *labellings], force=force)
    specs = by_title(list(dict.fromkeys(labellings)))
    named = {title: typed_labels(spec) for title, spec in specs.items()}
    if len(named) > 1 and explain:
        raise InputError("--explain needs a single --labels.")
    prepared: list[Problem] = []
    with before_the_work(lambda problem, _: prepared.append(problem)):
        result = assess_clusters(
            typed_file(data, caller(quiet=quiet)),
            named if len(named) > 1 else next(iter(named.values())),
            batch=typed_labels(batch),
            embedding=typed_embeddings([map_] if map_ else [], own_maps=OwnMaps.USUAL),
            **as_in_python,
        )
    found = dict.fromkeys(named, result) if isinstance(result, Clusters) else dict(result)
    explained = None
    if explain and isinstance(result, Clusters):
        explained = with_explained(result, explain[0], explain[1] or None)
    try:  # the files come first, since printing may block or fail
        if plot is not None:
            write_plot(lambda: _figure(result, next(iter(found))), plot, force=force)
        if merged is not None:
            _write_merged(found, prepared[0], merged, force=force)
        write_report(result, report, force=force, quiet=quiet)
    finally:
        print_result(result, as_json=as_json, verbose=verbose, **_as_json(explained))


def _figure(result: "Clusters | ClusterSweep", title: str) -> Any:
    from corank._clusters.result import Clusters
    from corank._show.figures import panels

    return panels([(title if isinstance(result, Clusters) else "", type(result).plot, result)], 5.6)


def _write_merged(
    found: dict[str, "Clusters"], problem: "Problem", path: str, *, force: bool
) -> None:
    import pandas as pd

    titles = ["merged"] if len(found) == 1 else [f"merged_{name}" for name in found]
    labels = dict(zip(titles, (one.merged for one in found.values()), strict=True))
    with writing(path, MERGED_LABELS, force=force) as draft:
        write_csv(pd.DataFrame(labels, problem.rows.names).reset_index(names="row"), draft)


def _as_json(explained: "pd.DataFrame | None") -> dict[str, Any]:
    if explained is None:
        return {}
    frame = explained.reset_index().astype(object)
    return {"explain": frame.where(frame.notna(), None).to_dict("records")}

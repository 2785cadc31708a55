"""--plot and --report."""

import math
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from corank._assess.record import record_of
from corank._assess.results import Comparison
from corank._clusters.criteria import check_classes, cluster_criteria_table, criteria_of
from corank._core.errors import InputError
from corank._core.problem import Problem
from corank._core.text import columns, quoted
from corank._read.settle import Settled
from corank._read.source import path_of, split_part
from corank._show.figures import format_of
from corank._show.flags import Plot, plot_option
from corank._show.ledger import Standing
from corank._show.outputs import FIGURE, POINT_SCORES, OutputKind, write_csv, writing
from corank._show.terminal import BELOW_THRESHOLD, Output, print_json, say, show, text_width

if TYPE_CHECKING:
    from corank._assess.record import Record
    from corank._assess.results import Assessment


Threshold = tuple[str, float]


def print_result(
    result: "Comparison",
    *,
    as_json: bool = False,
    table: str | None = None,
    verbose: bool = False,
    **extra: Any,
) -> None:
    """`table` names a format for papers, and `extra` joins the JSON."""
    from corank._assess.record import record_of
    from corank._assess.views.summary import as_brief_text, as_text

    if as_json:
        print_json(result.to_dict() | extra)
    elif table:
        show(result.to_table(table), end="")
    else:
        show((as_text if verbose else as_brief_text)(record_of(result), text_width()))


result_plots = plot_option(
    "r_nx (the default), balance, recall, shares, matrix, shepard, points, structure, or a "
    "curve's name"
)


def checked_plots(plots: list[Plot], *, of_dimension: bool = False) -> list[Output]:
    """For `check_outputs`."""
    if not plots:
        return []
    from corank._assess import figures as files
    from corank._core.measures.criteria import CRITERIA

    known = list(
        files.OF_DIMENSION
        if of_dimension
        else dict.fromkeys(
            [*files.OF_ALL, *files.OF_EACH, *(name for name, one in CRITERIA.items() if one.curve)]
        )
    )
    for kind, path in plots:
        if kind and kind not in known:
            raise InputError(f"--plot has no kind {kind!r}. The kinds are: {', '.join(known)}.")
        format_of(path)
    return [Output("--plot", path, FIGURE) for _, path in plots]


def write_plots(source: Any, plots: list[Plot], *, force: bool) -> None:
    for kind, path in plots:
        from corank._assess.figures import figure_of
        from corank._show.figures import write_figure

        with writing(path, FIGURE, force=force) as draft:
            write_figure(figure_of(source, kind), draft)


def write_report(
    result: "Assessment | Comparison", path: str | None, *, force: bool, quiet: bool = False
) -> None:
    if path is not None:
        written = result.report(path, force=force)
        if not quiet:
            say(f"Report: {written}")
        say_if_it_has_ids(result, "report")


def say_if_it_has_ids(result: "Assessment | Comparison", output: str) -> None:
    """Also under --quiet, since a report and a saved run are made to be sent on."""
    from corank._assess.record import record_of

    run = record_of(result).run
    if run.row_names is None or run.row_names[0] == run.rows[0] or run.names_are_private:
        return
    say(
        f"The {output} holds the rows' IDs, such as {quoted(run.row_names[0])}. Check that its "
        "readers may see them."
    )


def points_output(path: str | None, data: str) -> Output:
    if path is None or not _is_h5ad(path):
        return Output("--points", path, POINT_SCORES)
    from corank._assess.in_anndata import is_scored_copy

    source = path_of(data)

    def standing(copy: Path) -> Standing:
        return Standing.OURS if is_scored_copy(source, copy) else Standing.FOREIGN

    return Output(
        "--points", path, OutputKind(f"a copy of {source.name} with scores", "cells", standing)
    )


def _is_h5ad(path: str) -> bool:
    return Path(path).suffix.lower() in (".h5ad", ".h5mu")


def points_writer(
    path: str | None, data: str, inputs: Settled, *, force: bool
) -> Callable[[Comparison], None]:
    """What cannot be written is refused now, before the long work."""
    if path is None:
        return lambda result: None
    kind = points_output(path, data).kind
    assert kind is not None
    write = _as_copy(path, data, inputs) if _is_h5ad(path) else _as_csv

    def write_safely(result: Comparison) -> None:
        with writing(path, kind, force=force) as draft:
            write(result, draft)

    return write_safely


def _as_copy(path: str, data: str, inputs: Settled) -> Callable[[Comparison, Path], None]:
    from corank._assess.in_anndata import obs_columns, plan_copy, write_copy

    if inputs.has_queries:
        raise InputError("With --queries, the cells have no scores of their own for an .h5ad.")
    copy = plan_copy(inputs.data.table, path_of(data), split_part(data)[1], path)
    return lambda result, draft: write_copy(
        copy, draft, obs_columns(record_of(result), "corank", copy.cells, copy.n_cells)
    )


def _as_csv(result: Comparison, path: Path) -> None:
    scores = result.pointwise().reset_index(names="row").assign(exact=result.exact)
    # These come last, so that the others keep their places.
    later = scores.filter(
        ["misplaced", "island", "population", "tested", "bridging"]
    ).convert_dtypes()
    write_csv(scores.drop(columns=later.columns).join(later), path)


def parse_thresholds(
    _: click.Context, __: Any, given: tuple[str, ...], *, is_diff: bool = False
) -> list[Threshold]:
    if not given:
        return []
    from corank._assess.gates import OF_RELEVANCE, criterion_names, is_criterion, is_of_relevance

    names = ["kept"] if is_diff else criterion_names(only_rising=True)
    thresholds = []
    for text in given:
        criterion, _equals, number = text.rpartition("=")
        try:
            value = float(number)
        except ValueError:
            value = math.nan
        criterion = criterion or names[0]
        is_known = criterion in names or (not is_diff and is_criterion(criterion, only_rising=True))
        if not (is_known or is_of_relevance(criterion)) or not -1 <= value <= 1:
            raise click.BadParameter(
                f"{text!r} is neither a number up to 1 nor CRITERION=NUMBER with one of "
                f"{', '.join([*names, *OF_RELEVANCE])}."
            )
        thresholds.append((criterion, value))
    return thresholds


def check_judged(thresholds: list[Threshold], relevance: str | None) -> None:
    """Before any work."""
    from corank._assess.gates import is_of_relevance

    if relevance is None and (names := [name for name, _ in thresholds if is_of_relevance(name)]):
        raise click.UsageError(f"--fail-under {names[0]} needs judgements. Give --relevance.")


def check_input(
    problem: "Problem", thresholds: list[Threshold], baseline: "Record | None" = None
) -> None:
    """Before the long work."""
    from corank._assess.gates import check_gateable, is_of_relevance

    if thresholds or baseline is not None:
        uses_judgements = any(is_of_relevance(name) for name, _ in thresholds)
        uses_judgements |= baseline is not None and baseline.first.relevance is not None
        check_gateable(problem, uses_judgements=uses_judgements)


def exit_on(failures: list[str]) -> None:
    if failures:
        say(f"Failed: {' '.join(failures)}")
        click.get_current_context().exit(BELOW_THRESHOLD)


def shortfalls(record: "Record", thresholds: list[Threshold]) -> list[str]:
    from corank._assess.gates import check_beyond_chance, value_of

    failures = []
    for (name, scores), (criterion, least) in product(record.embeddings.items(), thresholds):
        for k in record.run.k[:1] if criterion == "auc" else record.run.k:
            measured = "recall" if criterion == "kept" else criterion
            value = value_of(scores, measured, k)
            check_beyond_chance(scores, measured, k, least, f"--fail-under {criterion}={least:g}")
            if value < least:
                what = criterion if criterion == "auc" else f"{criterion} at K={k}"
                failures.append(f"{name}: {what} is {value:.6g}, under {least:g}.")
    return failures


def drops(record: "Record", baseline: "Record", margin: float | None, *, quiet: bool) -> list[str]:
    """The other changes are said too, so that a pass shows what was compared."""
    from corank._assess.baseline import changes_from

    failures = []
    for change in changes_from(baseline, record, margin):
        value, low, high = change.difference
        text = (
            f"{change.embedding}: {change.score} differs from the baseline's by {value:+.4f} "
            f"(95% interval: {low:+.4f} to {high:+.4f})."
        )
        if change.is_drop(margin):
            failures.append(text)
        elif not quiet:
            say(text)
    return failures


def check(problem: Problem) -> None:
    """Before the long work."""
    if not all(space.has_distances for space in problem.spaces):
        raise InputError("--cluster-criteria needs coordinates, and not lists of neighbours.")
    check_classes(problem)


def measure(problem: Problem, seed: int) -> list[dict[str, Any]]:
    return [
        {"name": name, **criteria_of(problem, name, seed)._asdict()} for name in problem.embeddings
    ]


def show_table(found: list[dict[str, Any]]) -> None:
    rows = cluster_criteria_table(found)
    note = f"Steadiness and cohesiveness are of {found[0]['n_sampled']:,} points. 1 is best."
    show("\n".join(["", *columns(rows), note]))

"""The flags that write a run's files, and those that gate it. `corank diff` shares some."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from corank._core.errors import InputError
from corank._core.text import quoted
from corank._show.flags import Plot, plot_option, plot_outputs
from corank._show.ledger import Standing
from corank._show.outputs import (
    CURVES,
    POINT_SCORES,
    REPORT,
    SAVED_RUN,
    OutputKind,
    write_csv,
    writing,
)
from corank._show.terminal import (
    BELOW_THRESHOLD,
    Output,
    check_outputs,
    say,
    write_plot,
    write_report,
)

if TYPE_CHECKING:
    from corank._assess.in_anndata import Copy
    from corank._assess.record import Record
    from corank._assess.results import Assessment, Comparison
    from corank._core.problem import Problem
    from corank._read.table import Table

Threshold = tuple[str, float]  # a criterion, and the least that passes
result_plots = plot_option(
    "r_nx (the default), balance, recall, shares, matrix, shepard, points, structure, or a "
    "curve's name"
)


@dataclass
class ResultFiles:
    """The files that a command writes of a run. `data` is the data's path, as it was typed."""

    data: str
    report: str | None = None
    plots: Iterable[Plot] = ()
    points: str | None = None
    curves: str | None = None
    save: str | None = None
    force: bool = False
    _copy: "Copy | None" = None

    def check(self, inputs: Iterable[str | None], checkpoint: str | None = None) -> None:
        """Refuse what cannot be written, before anything is read."""
        outputs = [
            Output("--curves", self.curves, CURVES),
            Output("--points", self.points, self._kind_of_points),
            Output("--save", self.save, SAVED_RUN),
            Output("--report", self.report, REPORT),
            *checked_plots(list(self.plots)),
            Output("--checkpoint", checkpoint, None),
        ]
        check_outputs(outputs, inputs, force=self.force)

    def plan(self, problem: "Problem", data: "Table") -> None:
        """Refuse a copy of the cells that cannot be written, before the long work."""
        if self.points is None or not _is_h5ad(self.points):
            return
        from corank._assess.in_anndata import plan_copy
        from corank._read.source import path_of, split_part

        if not problem.rows.are_points:
            raise InputError("With --queries, the cells have no scores of their own for an .h5ad.")
        self._copy = plan_copy(data, path_of(self.data), split_part(self.data)[1], self.points)

    @property
    def paths(self) -> list[str]:
        plots = (path for _, path in self.plots)
        return list(filter(None, [self.save, self.curves, self.points, self.report, *plots]))

    def not_yet_written(self) -> "ResultFiles":
        def if_new(path: str | None) -> str | None:
            return None if path is None or os.path.lexists(path) else path

        return replace(
            self,
            report=if_new(self.report),
            plots=[plot for plot in self.plots if if_new(plot[1])],
            points=if_new(self.points),
            curves=if_new(self.curves),
            save=if_new(self.save),
        )

    def write(
        self, result: "Assessment | Comparison", *, quiet: bool, is_stand_in: bool = False
    ) -> None:
        """`is_stand_in` is for an estimate in place of the exact run that was asked for.

        Reports, saved runs and tables always say what they are. Then figures and cells do too.
        """
        from corank._assess.record import record_of

        if self.save is not None:
            result.save(self.save, force=self.force)
            say_if_it_has_ids(result, "saved run")
        if self.curves is not None:
            with writing(self.curves, CURVES, force=self.force) as draft:
                write_csv(result.to_frame().reset_index().assign(exact=result.exact), draft)
        if self.points is not None:
            with writing(self.points, self._kind_of_points, force=self.force) as draft:
                self._write_points(result, draft, is_stand_in=is_stand_in)
        if self.report is not None:
            write_report(result, self.report, force=self.force, quiet=quiet)
            say_if_it_has_ids(result, "report")
        for kind, path in self.plots:
            draw = partial(_figure, record_of(result), kind, is_stand_in=is_stand_in)
            write_plot(draw, path, force=self.force)

    @property
    def _kind_of_points(self) -> OutputKind:
        if self.points is None or not _is_h5ad(self.points):
            return POINT_SCORES
        from corank._assess.in_anndata import is_scored_copy
        from corank._read.source import path_of

        source = path_of(self.data)

        def standing(copy: Path) -> Standing:
            return Standing.OURS if is_scored_copy(source, copy) else Standing.FOREIGN

        return OutputKind(f"a copy of {source.name} with scores", "cells", standing)

    def _write_points(
        self, result: "Assessment | Comparison", path: Path, *, is_stand_in: bool
    ) -> None:
        from corank._assess.record import record_of

        if (copy := self._copy) is not None:
            import numpy as np

            from corank._assess.in_anndata import obs_columns, write_copy

            columns = obs_columns(record_of(result), "corank", copy.cells, copy.n_cells)
            if is_stand_in:
                columns["corank_is_estimate"] = np.ones(copy.n_cells, bool)
            write_copy(copy, path, columns)
            return
        scores = result.pointwise().reset_index(names="row").assign(exact=result.exact)
        # These come last, so that the others keep their places.
        later = scores.filter(["misplaced", "island", "population", "tested", "bridging"])
        later = later.convert_dtypes().join(scores.filter(["ndcg", "full_ndcg"]))
        write_csv(scores.drop(columns=later.columns).join(later), path)


def _figure(record: "Record", kind: str, *, is_stand_in: bool) -> Any:
    from corank._assess.figures import figure_of

    figure = figure_of(record, kind)
    if is_stand_in:
        run = record.run
        figure.supxlabel(
            f"An estimate from {len(run.rows):,} of {run.population:,} rows", size="small"
        )
    return figure


def _is_h5ad(path: str) -> bool:
    return Path(path).suffix.lower() in (".h5ad", ".h5mu")


def checked_plots(plots: list[Plot]) -> list[Output]:
    if not plots:  # matplotlib takes long to load
        return []
    from corank._assess.figures import KINDS_OF_FIGURE

    return plot_outputs(plots, KINDS_OF_FIGURE)


def say_if_it_has_ids(result: "Assessment | Comparison", output: str) -> None:
    """Tell the user if this output holds the rows' IDs.

    It is said also under --quiet, since a report and a saved run are made to be sent on.
    """
    from corank._assess.record import record_of

    run = record_of(result).run
    if run.row_names is None or run.row_names[0] == run.rows[0] or run.names_are_private:
        return
    say(
        f"The {output} holds the rows' IDs, such as {quoted(run.row_names[0])}. Check that its "
        "readers may see them."
    )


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


class Gates:
    """--fail-under, --baseline and --margin. What the flags alone rule out is refused at once."""

    def __init__(
        self,
        thresholds: list[Threshold],
        baseline: str | None = None,
        margin: float | None = None,
        relevance: str | None = None,
        up_to_k: int | None = None,
    ) -> None:
        from corank._assess.gates import is_of_relevance
        from corank._assess.record import record_of
        from corank._assess.results import load

        judged = [name for name, _ in thresholds if is_of_relevance(name)]
        if judged and relevance is None:
            raise click.UsageError(f"--fail-under {judged[0]} needs judgements. Give --relevance.")
        if margin is not None and baseline is None:
            raise InputError(
                "--margin is the drop from a baseline that you accept. Give --baseline."
            )
        if margin is not None and not 0 <= margin < 1:
            raise InputError(f"--margin is {margin:g}, but it is a share, such as 0.01.")
        if up_to_k is not None and "auc" in dict(thresholds):
            raise InputError(
                "There is no auc under --up-to-k. Name another criterion, as in --fail-under "
                "q_nx=0.5."
            )
        self._thresholds = thresholds
        self._margin = margin
        self._baseline = record_of(load(baseline)) if baseline else None
        self._uses_judgements = bool(judged)
        if self._baseline is not None and self._baseline.first.relevance is not None:
            self._uses_judgements = True

    @property
    def k_of_baseline(self) -> tuple[int, ...] | None:
        return None if self._baseline is None else self._baseline.run.k

    def check_input(self, problem: "Problem") -> None:
        """Refuse input on which no gate could tell a good embedding from noise."""
        from corank._assess.gates import check_gateable

        if self._thresholds or self._baseline is not None:
            check_gateable(problem, uses_judgements=self._uses_judgements)

    def judge(self, result: "Comparison", *, quiet: bool) -> None:
        """End the command with status 1 if a gate fails."""
        from corank._assess.later import Stage
        from corank._assess.results import record_after

        failures = self._shortfalls(record_after(result))
        if self._baseline is not None:
            record = record_after(result, Stage.FINGERPRINT)
            failures += self._drops(self._baseline, record, quiet=quiet)
        if failures:
            say(f"Failed: {' '.join(failures)}")
            click.get_current_context().exit(BELOW_THRESHOLD)

    def _shortfalls(self, record: "Record") -> list[str]:
        from corank._assess.gates import check_beyond_chance, value_of

        failures = []
        for (name, scores), (criterion, least) in product(
            record.embeddings.items(), self._thresholds
        ):
            measured = "recall" if criterion == "kept" else criterion
            for k in record.run.k[:1] if criterion == "auc" else record.run.k:
                value = value_of(scores, measured, k)
                check_beyond_chance(
                    scores, measured, k, least, f"--fail-under {criterion}={least:g}"
                )
                if value < least:
                    what = criterion if criterion == "auc" else f"{criterion} at K={k}"
                    failures.append(f"{name}: {what} is {value:.6g}, under {least:g}.")
        return failures

    def _drops(self, baseline: "Record", record: "Record", *, quiet: bool) -> list[str]:
        """List the drops. The other changes are said, so that a pass shows what was compared."""
        from corank._assess.baseline import changes_from

        failures = []
        for change in changes_from(baseline, record, self._margin):
            value, low, high = change.difference
            text = (
                f"{change.embedding}: {change.score} differs from the baseline's by {value:+.4f} "
                f"(95% interval: {low:+.4f} to {high:+.4f})."
            )
            if change.is_drop(self._margin):
                failures.append(text)
            elif not quiet:
                say(text)
        return failures

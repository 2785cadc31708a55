"""--fail-under and --baseline: gates for pipelines."""

import math
from itertools import product
from typing import TYPE_CHECKING, Any

import click

from corank.cli.terminal import BELOW_THRESHOLD, say

if TYPE_CHECKING:
    from corank._inputs.problem import Problem
    from corank._record.record import Record

Threshold = tuple[str, float]


def parse_thresholds(
    _: click.Context, __: Any, given: tuple[str, ...], *, is_diff: bool = False
) -> list[Threshold]:
    if not given:
        return []
    from corank._record.gates import OF_RELEVANCE, criterion_names, is_criterion, is_of_relevance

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
    from corank._record.gates import is_of_relevance

    if relevance is None and (names := [name for name, _ in thresholds if is_of_relevance(name)]):
        raise click.UsageError(f"--fail-under {names[0]} needs judgements. Give --relevance.")


def check_input(
    problem: "Problem", thresholds: list[Threshold], baseline: "Record | None" = None
) -> None:
    """Before the long work."""
    from corank._record.gates import is_of_relevance
    from corank._run.gateable import check_gateable

    if thresholds or baseline is not None:
        uses_judgements = any(is_of_relevance(name) for name, _ in thresholds)
        uses_judgements |= baseline is not None and baseline.first.relevance is not None
        check_gateable(problem, uses_judgements=uses_judgements)


def exit_on(failures: list[str]) -> None:
    if failures:
        say(f"Failed: {' '.join(failures)}")
        click.get_current_context().exit(BELOW_THRESHOLD)


def shortfalls(record: "Record", thresholds: list[Threshold]) -> list[str]:
    from corank._record.gates import check_beyond_chance, value_of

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
    from corank._record.baseline import changes_from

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

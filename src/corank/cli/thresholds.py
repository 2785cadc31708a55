"""--fail-under and --baseline: gates for pipelines."""

import math
from itertools import product
from typing import TYPE_CHECKING, Any

import click

from corank.cli.terminal import say

if TYPE_CHECKING:
    from corank._record.record import Record

Threshold = tuple[str, float]


def parse_thresholds(_: click.Context, __: Any, given: tuple[str, ...]) -> list[Threshold]:
    if not given:
        return []
    from corank._record.gates import criterion_names, is_criterion

    thresholds = []
    for text in given:
        criterion, _equals, number = text.rpartition("=")
        try:
            value = float(number)
        except ValueError:
            value = math.nan
        if not is_criterion(criterion or "auc", only_rising=True) or not -1 <= value <= 1:
            raise click.BadParameter(
                f"{text!r} is neither a number up to 1 nor CRITERION=NUMBER with one of "
                f"{', '.join(criterion_names(only_rising=True))}."
            )
        thresholds.append((criterion or "auc", value))
    return thresholds


def shortfalls(record: "Record", thresholds: list[Threshold]) -> list[str]:
    from corank._record.gates import value_of

    failures = []
    for (name, scores), (criterion, least) in product(record.embeddings.items(), thresholds):
        for k in record.run.k[:1] if criterion == "auc" else record.run.k:
            if (value := value_of(scores, criterion, k)) < least:
                what = criterion if criterion == "auc" else f"{criterion} at K={k}"
                failures.append(f"{name}: {what} is {value:.6g}, under {least:g}.")
    return failures


def drops(record: "Record", baseline: "Record", *, quiet: bool) -> list[str]:
    """The other changes are said too, so that a pass shows what was compared."""
    from corank._record.gates import changes_from

    failures = []
    for change in changes_from(baseline, record):
        value, low, high = change.difference
        text = (
            f"{change.embedding}: {change.score} differs from the baseline's by {value:+.4f} "
            f"(95% interval: {low:+.4f} to {high:+.4f})."
        )
        if change.is_drop:
            failures.append(text)
        elif not quiet:
            say(text)
    return failures

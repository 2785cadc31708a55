"""--fail-under: a gate for pipelines."""

import math
from itertools import product
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from corank._record.record import Record

_ALIASES = {"recall": "q_nx"}
Threshold = tuple[str, float]


def parse_thresholds(_: click.Context, __: Any, given: tuple[str, ...]) -> list[Threshold]:
    if not given:
        return []
    from corank._measures.criteria import CRITERIA, HIGHER

    rising = (c.name for c in CRITERIA.values() if c.better == HIGHER and not c.needs_labels)
    names, thresholds = ["auc", *rising, *_ALIASES], []
    for text in given:
        criterion, _equals, number = text.rpartition("=")
        try:
            value = float(number)
        except ValueError:
            value = math.nan
        if (criterion or "auc") not in names or not -1 <= value <= 1:
            raise click.BadParameter(
                f"{text!r} is neither a number up to 1 nor CRITERION=NUMBER with one of "
                f"{', '.join(names)}."
            )
        thresholds.append((criterion or "auc", value))
    return thresholds


def shortfalls(record: "Record", thresholds: list[Threshold]) -> list[str]:
    failures = []
    for (name, scores), (criterion, least) in product(record.embeddings.items(), thresholds):
        estimates = (
            {"auc": scores.area}
            if criterion == "auc"
            else {
                f"{criterion} at K={k}": scores.at(_ALIASES.get(criterion, criterion), k)
                for k in record.run.k
            }
        )
        failures += [
            f"{name}: {what} is {estimate.value:.6g}, under {least:g}."
            for what, estimate in estimates.items()
            if estimate is not None and estimate.value < least
        ]
    return failures

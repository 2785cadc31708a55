"""--fail-under: a gate for pipelines."""

import math
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from corank._results.results import Comparison

_CRITERIA = ("auc", "trustworthiness", "continuity", "q_nx", "r_nx", "lcmc", "recall")
_ALIASES = {"recall": "q_nx"}
Threshold = tuple[str, float]


def parse_thresholds(_: click.Context, __: Any, given: tuple[str, ...]) -> list[Threshold]:
    thresholds = []
    for text in given:
        criterion, _equals, number = text.rpartition("=")
        try:
            value = float(number)
        except ValueError:
            value = math.nan
        if (criterion or "auc") not in _CRITERIA or not -1 <= value <= 1:
            raise click.BadParameter(
                f"{text!r} is neither a number up to 1 nor CRITERION=NUMBER with one of "
                f"{', '.join(_CRITERIA)}."
            )
        thresholds.append((criterion or "auc", value))
    return thresholds


def shortfalls(result: "Comparison", thresholds: list[Threshold]) -> list[str]:
    found = []
    for name, a in result.items():
        for criterion, least in thresholds:
            scores = (
                {"auc": a.auc}
                if criterion == "auc"
                else {
                    f"{criterion} at K={k}": getattr(a, _ALIASES.get(criterion, criterion)).at(k)
                    for k in a.k
                }
            )
            found += [
                f"{name}: {what} is {value:.6g}, under {least:g}."
                for what, value in scores.items()
                if value is not None and value < least
            ]
    return found

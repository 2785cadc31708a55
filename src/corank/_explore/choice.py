"""The rule by which a map is recommended. docs/maps.md gives its reasons."""

from collections.abc import Collection
from typing import Any

from corank._assess.merit import MERIT
from corank._core.graph.tuning import FEW

Row = dict[str, Any]  # one setting's merit with its parts, as means over its seeds

# Why a setting is recommended.
LEADS = "leads"
IS_CLEANER = "cleaner"
IS_KEPT = "kept"

NEGLIGIBLE = 0.01  # of merit, or of the points in false structure
BY_SEED = 0.02  # of merit: about what another seed changes, where no repeats have measured that
_SMALL_LEAD = 2 * BY_SEED  # which is no reason to take more false structure


def seed_effect(first: Row, second: Row) -> float:
    spreads = [row["spread"] for row in (first, second) if row["spread"] is not None]
    return float(max(*spreads, NEGLIGIBLE)) if spreads else BY_SEED


def are_level(first: Row, second: Row) -> bool:
    return bool(abs(first[MERIT] - second[MERIT]) <= seed_effect(first, second))


def recommend(rows: list[Row], brought: Collection[str]) -> tuple[Row, str]:
    """Choose among rows that are sorted by merit, and say why. `brought` are the user's maps."""
    best = rows[0]
    why = LEADS
    for rival in rows[1:]:
        if rows[0][MERIT] - rival[MERIT] <= _SMALL_LEAD and _is_falser(best, rival, NEGLIGIBLE):
            best = rival
            why = IS_CLEANER
    if best["setting"] in brought:
        return best, why
    # Another map is not worth the change for less than would show in the verdict.
    for own in (row for row in rows if row["setting"] in brought):
        leads_clearly = best[MERIT] > own[MERIT] and not are_level(best, own)
        if not (leads_clearly or _is_falser(own, best, FEW)):
            return own, IS_KEPT
    return best, why


def _is_falser(first: Row, second: Row, slack: float) -> bool:
    """Whether the first has more points in false structure, or as many and more false gaps."""
    excess = first["false_share"] - second["false_share"]
    has_more_gaps = first["false_gaps"] - second["false_gaps"] >= 1 / 2
    return bool(excess > slack or (excess > -NEGLIGIBLE and has_more_gaps))

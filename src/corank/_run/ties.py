"""Whether the rule for ties matters: rank some rows under both rules, and compare."""

import numpy as np

from corank._base.arrays import Array
from corank._base.errors import TieWarning, warn
from corank._engine.backends.choice import Backend
from corank._engine.request import Request
from corank._engine.tally import Tally
from corank._measures.pointwise import point_areas

AT_RANDOM = 'Use ties="random" (--ties random).'
_MATTERS = 0.01  # of auc
_FEWEST_ROWS, _MOST_ROWS = 96, 384
_FREE_PAIRS = 1 << 20


def tie_effects(
    backend: Backend, request: Request, rows: Array, seed: int, known: list[Tally] | None = None
) -> list[float]:
    """For each embedding, auc with ties broken by index less auc with ties broken at random.

    `known` are the tallies of `rows` by index, if they are at hand.
    """
    count = np.clip(max(len(rows) // 48, _FREE_PAIRS // request.n), _FEWEST_ROWS, _MOST_ROWS)
    chosen = np.random.default_rng(seed).choice(len(rows), min(count, len(rows)), replace=False)

    def areas(tie_seed: int | None) -> Array:
        parts = backend.tally(rows[chosen], tie_seed)
        return np.hstack(
            [[point_areas(tally.records, request) for tally in part] for part in parts]
        )

    by_index = (
        areas(None)
        if known is None
        else [point_areas(tally.records[chosen], request) for tally in known]
    )
    return list((by_index - areas(seed)).mean(axis=1).tolist())


def warn_of_ties(name: str, effect: float | None, advice: str) -> None:
    if warning := tie_warning(name, effect, advice):
        warn(warning, TieWarning)


def tie_warning(name: str, effect: float | None, advice: str = AT_RANDOM) -> str | None:
    if effect is None or abs(effect) < _MATTERS:
        return None
    return (
        f"Many distances are equal, and breaking those ties by row order "
        f"{'raises' if effect > 0 else 'lowers'} the score of {name} by about "
        f"{abs(effect):.2f} on the scale of auc. {advice}"
    )

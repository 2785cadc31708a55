"""An embedding's verdict as one paragraph, with how it behaves at each scale."""

from itertools import groupby

import numpy as np

from corank._record.scores import PCA, SHUFFLED, Scores
from corank._views.answers import is_near_chance
from corank._views.baselines import against_pca, against_shuffled
from corank._views.findings import of_groups
from corank._views.headline import headline
from corank._views.words import nearest, percent

_LEAN = 0.1  # b_nx, as a share of q_nx, from which an embedding crushes or tears
_NOISE = 3.0  # standard errors that b_nx must pass as well
_MOSTLY = 0.8  # of the neighbours must stay for the rest to be only a shuffle
_NEARLY_ALL = 0.98  # with so many kept, too few come or go to speak of crushing or tearing
_IN_ORDER = 0.99  # of the neighbours must keep their very rank
_CHANCE = 0.02  # r_nx within this of 0

_PHRASES = {
    "crushes": "crushes (far points intrude)",
    "tears": "tears (neighbours are pulled away)",
    "shuffles": "keeps most neighbours, in another order,",
    "keeps": "keeps the neighbours in order",
    "nearly": "keeps over half of the neighbours at their exact rank",
    "loses": "crushes and tears about equally",
    "few": "keeps hardly any neighbours",
    "chance": "is no better than chance",
}


def verdict(scores: Scores) -> str:
    """The answer, the structure, how much of each neighbourhood survives, and the controls."""
    has_answer = scores.space.is_for_search or scores.structure or is_near_chance(scores)
    parts = [headline(scores)] if has_answer else []
    return " ".join([*parts, *(found.text for found in of_groups(scores)), by_ranks(scores)])


def by_ranks(scores: Scores) -> str:
    parts = [_of_neighbours(scores)]
    if pca := scores.control(PCA):
        parts.append(against_pca(scores, pca)[0])
    if shuffled := scores.control(SHUFFLED):
        parts.append(against_shuffled(scores, shuffled))
    return " ".join(parts)


def _of_neighbours(scores: Scores) -> str:
    if scores["u_d"].values[-1] == 1 and scores["r_nx"].values.min() == 1:
        reach = "" if scores.run.up_to_k is None else f" up to K = {scores.run.up_to_k:,}"
        return (
            f"Keeps every neighbour{'' if scores.run.exact else ' of the sampled rows'} at its "
            "exact "
            f"rank{reach}."
        )
    k = scores.run.k[0]
    kept = (
        f"Keeps {percent(scores['q_nx'].at(k))} of each "
        f"{'query' if scores.run.n_queries else 'point'}'s "
        f"{nearest(k)}"
    )
    wider = [
        size
        for size in (100, 1000, 10_000)
        if 3 * k < size <= min(scores["q_nx"].k[-1], scores.run.n_points / 4)
    ]
    if wider:
        kept += f" and {percent(scores['q_nx'].at(wider[0]))} of its {wider[0]:,} nearest"
    chance = f"chance keeps {percent(k / scores.run.n_ranks)}" + (f" of the {k:,}" if wider else "")
    return f"{kept} ({chance}). It {_join(_by_scale(scores))}."


def behaviour(scores: Scores, k: int) -> str:
    kept = scores["q_nx"].at(k)
    balance = scores["b_nx"].at(k)
    noise = _NOISE * np.sqrt(kept / (k * len(scores.run.rows)))
    if scores["r_nx"].at(k) < _CHANCE:
        chance = k / scores.run.n_ranks
        by_luck = _NOISE * np.sqrt(chance / (k * len(scores.run.rows)))
        return "few" if kept > 2 * chance + by_luck else "chance"
    if kept < _NEARLY_ALL and abs(balance) > max(_LEAN * kept, noise):
        return "crushes" if balance > 0 else "tears"
    if kept < _MOSTLY:
        return "loses"
    in_place = scores["u_d"].at(min(k, int(scores["u_d"].k[-1])))
    return "keeps" if in_place >= _IN_ORDER else "nearly" if in_place > 0.5 else "shuffles"


def _by_scale(scores: Scores) -> list[str]:
    # At K = 1 nothing can lean, and beyond half of the points everything is a neighbour.
    largest = min(int(scores["r_nx"].k[-1]), max(scores.run.n_points // 2, 1))
    steps = [first * 10**power for power in range(9) for first in (1, 2, 3, 5, 7)]
    sizes = [k for k in steps if 3 <= k <= largest] or [largest]
    kinds = [behaviour(scores, k) for k in sizes]
    for i in range(1, len(kinds) - 1):  # a single step between two alike is noise
        if kinds[i - 1] == kinds[i + 1] and kinds[i - 1] not in ("keeps", "nearly"):
            kinds[i] = kinds[i - 1]
    ranges: dict[str, list[str]] = {}
    for kind, members in groupby(zip(kinds, sizes, strict=True), key=lambda pair: pair[0]):
        first, *rest = (k for _, k in members)
        ranges.setdefault(kind, []).append(f"{first:,}-{rest[-1]:,}" if rest else f"{first:,}")
    return [f"{_PHRASES[kind]} at K = {' and '.join(spans)}" for kind, spans in ranges.items()]


def _join(parts: list[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])}, and {parts[-1]}"

"""Numbers -> sentences, for the terminal and the notebook alike."""

from itertools import groupby

import numpy as np

from corank._measures.ties import MATTERS
from corank._results import Assessment

_LEAN = 0.1  # b_nx, as a share of q_nx, from which an embedding crushes or tears
_NOISE = 3.0  # standard errors that b_nx must pass as well
_MOSTLY = 0.8  # of the neighbours must stay for the rest to be only a shuffle
_CHANCE = 0.02  # r_nx within this of 0

_PHRASES = {
    "crushes": "crushes (far points intrude)",
    "tears": "tears (neighbours are pulled away)",
    "shuffles": "only shuffles the neighbours",
    "keeps": "keeps the neighbours in order",
    "loses": "neither crushes nor tears",
    "few": "keeps hardly any neighbours",
    "chance": "is no better than chance",
}


def percent(share: float) -> str:
    """Never rounded to all or nothing."""
    if 0 < share < 0.0005:
        return "under 0.1%"
    if 0.9995 <= share < 1:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def verdict(a: Assessment) -> str:
    """How much of each neighbourhood survives, and what goes wrong at which scales."""
    if a.u_d.values[-1] == 1:
        reach = "" if a._run.up_to_k is None else f" up to K = {a._run.up_to_k:,}"
        return (
            f"Keeps every neighbour{'' if a.exact else ' of the sampled rows'} at its exact "
            f"rank{reach}."
        )
    k = a.k[0]
    kept = f"Keeps {percent(a.q_nx.at(k))} of each point's {_nearest(k)}"
    wider = [
        size for size in (100, 1000, 10_000) if 3 * k < size <= min(a.q_nx.k[-1], a.n_points / 4)
    ]
    if wider:
        kept += f" and {percent(a.q_nx.at(wider[0]))} of its {wider[0]:,} nearest"
    chance = f"chance keeps {percent(k / (a.n_points - 1))}" + (f" of the {k:,}" if wider else "")
    return f"{kept} ({chance}). It {_join(_by_scale(a))}."


def tie_warning(name: str, effect: float | None, advice: str) -> str | None:
    if effect is None or abs(effect) < MATTERS:
        return None
    return (
        f"Many distances are equal, and breaking those ties by row order "
        f"{'raises' if effect > 0 else 'lowers'} the score of {name} by about {abs(effect):.2f} "
        f"on the scale of auc. {advice}"
    )


def behaviour(a: Assessment, k: int) -> str:
    kept, balance = a.q_nx.at(k), a.b_nx.at(k)
    noise = _NOISE * np.sqrt(kept / (k * a.n_sampled))
    if a.r_nx.at(k) < _CHANCE:
        chance = k / (a.n_points - 1)
        by_luck = _NOISE * np.sqrt(chance / (k * a.n_sampled))
        return "few" if kept > 2 * chance + by_luck else "chance"
    if abs(balance) > max(_LEAN * kept, noise):
        return "crushes" if balance > 0 else "tears"
    if kept < _MOSTLY:
        return "loses"
    return "keeps" if a.u_d.at(k) > kept / 2 else "shuffles"


def _nearest(k: int) -> str:
    return "nearest neighbour" if k == 1 else f"{k:,} nearest neighbours"


def _by_scale(a: Assessment) -> list[str]:
    # At K = 1 nothing can lean, and beyond half of the points everything is a neighbour.
    largest = min(int(a.r_nx.k[-1]), max(a.n_points // 2, 1))
    steps = [first * 10**power for power in range(9) for first in (1, 2, 3, 5, 7)]
    sizes = [k for k in steps if 3 <= k <= largest] or [largest]
    kinds = [behaviour(a, k) for k in sizes]
    for i in range(1, len(kinds) - 1):  # a single step between two alike is noise
        if kinds[i - 1] == kinds[i + 1]:
            kinds[i] = kinds[i - 1]
    ranges: dict[str, list[str]] = {}
    for kind, members in groupby(zip(kinds, sizes, strict=True), key=lambda pair: pair[0]):
        first, *rest = (k for _, k in members)
        ranges.setdefault(kind, []).append(f"{first:,}-{rest[-1]:,}" if rest else f"{first:,}")
    return [f"{_PHRASES[kind]} at K = {' and '.join(spans)}" for kind, spans in ranges.items()]


def _join(parts: list[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])}, and {parts[-1]}"

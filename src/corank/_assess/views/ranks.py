"""What the ranks say of an embedding: how it behaves at each scale, and against its controls."""

from itertools import groupby

import numpy as np

from corank._assess.scores import PCA, SHUFFLED, Scores
from corank._core.arrays import Array
from corank._core.text import listing, nearest, percent
from corank._show.curve import Curve, bounds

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

# of r_nx: within this of a control's is no better; a clear lead
_ALIKE = 0.01
_CLEAR = 0.05
_LITTLE = 0.05  # of the neighbours that a shuffled map loses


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
    if in_place >= _IN_ORDER:
        return "keeps"
    return "nearly" if in_place > 0.5 else "shuffles"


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


def against_shuffled(scores: Scores, shuffled: Scores) -> str:
    """Compare a map with its shuffled control, in a sentence.

    That a map beats its shuffled self does not show that clusters have any shape inside.
    """
    k = scores.run.k[0]
    ours = scores.point_scores["q_nx"][scores.rows_of(shuffled), 0]
    theirs = shuffled.point_scores["q_nx"][:, 0]
    groups = "class" if scores.run.labels else "k-means part"
    numbers = (
        f"shuffled within each {groups}, it would keep {percent(shuffled['q_nx'].at(k))} of the "
        f"{nearest(k)}, against {percent(scores['q_nx'].at(k))}."
    )
    lead = ours - theirs - _LITTLE * (1 - theirs)
    if lead.mean() + shuffled.run.margins(lead).above < 0:
        return f"A point's exact place says little about its neighbours: {numbers}"
    return numbers[0].upper() + numbers[1:]


def against_pca(scores: Scores, pca: Scores) -> tuple[str, bool]:
    """Compare an embedding with PCA, in a sentence.

    Also returns whether it is worse somewhere, and better nowhere.
    """
    shown = scores["r_nx"].k <= max(scores.run.n_points // 2, 1)
    shown &= np.isin(scores["r_nx"].k, scores.written_k)  # so that a saved run says the same
    at = np.flatnonzero(shown)
    k = scores["r_nx"].k[at]

    def ahead(first: Curve, second: Curve) -> list[tuple[int, int]]:
        ours = first.values[at]
        theirs = second.values[at]
        noise = np.hypot(ours - bounds(first, at)[0], bounds(second, at)[1] - theirs)
        return _stretches(k, ours - theirs > np.maximum(noise, _ALIKE), ours - theirs - noise)

    own = scores.paired_r_nx or scores["r_nx"]
    better = ahead(own, pca["r_nx"])
    worse = ahead(pca["r_nx"], own)
    shown_by = "these queries show" if pca.run.over_queries else "this sample shows"
    hedge = f", as far as {shown_by}" if pca.run.has_intervals else ""
    if not (better or worse):
        return f"It is no better than PCA{hedge}.", False
    parts = [f"beats PCA {_where(better, k[-1])}"] if better else []
    parts += [f"is worse than PCA {_where(worse, k[-1])}"] if worse else []
    if not worse and better[-1][1] < k[-1]:
        parts.append(f"is no better than PCA beyond {better[-1][1]:,}{hedge}")
    return f"It {', but '.join(parts)}.", not better


def _stretches(k: Array, holds: Array, lead: Array) -> list[tuple[int, int]]:
    """List the first and last K of each stretch over which a lead holds.

    Curves cross by chance too. A stretch spans a doubling of K, or all, or leads clearly.
    """
    runs = [list(group) for is_so, group in groupby(range(len(k)), holds.__getitem__) if is_so]
    return [
        (k[run[0]], k[run[-1]])
        for run in runs
        if k[run[-1]] >= 2 * k[run[0]]
        or len(run) == len(k)
        or (run[9:] and lead[run].max() > _CLEAR)
    ]


def _where(stretches: list[tuple[int, int]], largest: int) -> str:
    if len(stretches) > 1:
        return f"for {listing([f'{low:,}-{high:,}' for low, high in stretches])} neighbours"
    ((low, high),) = stretches
    if high == largest:
        return "at every scale that was measured" if low <= 3 else f"from {low:,} neighbours on"
    return f"up to {high:,} neighbours" if low <= 3 else f"from {low:,} to {high:,} neighbours"

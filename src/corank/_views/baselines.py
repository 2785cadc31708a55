"""An embedding against its controls, in words."""

from itertools import groupby

import numpy as np

from corank._base.arrays import Array
from corank._base.text import listing
from corank._record.curve import Curve, bounds
from corank._record.scores import Scores
from corank._views.words import nearest, percent

# of r_nx: within this of a control's is no better; a clear lead
_ALIKE = 0.01
_CLEAR = 0.05
_LITTLE = 0.05  # of the neighbours that a shuffled map loses


def against_shuffled(scores: Scores, shuffled: Scores) -> str:
    """That a map beats its shuffled self does not show that clusters have any shape inside."""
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
    """Also whether it is worse somewhere, and better nowhere."""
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
    """Curves cross by chance too. A stretch spans a doubling of K, or all, or leads clearly."""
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

"""Numbers -> sentences, for the terminal and the notebook alike."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from corank._base.text import listing
from corank._record.curve import bounds
from corank._record.scores import PCA, SHUFFLED, Scores

_LEAN = 0.1  # b_nx, as a share of q_nx, from which an embedding crushes or tears
_NOISE = 3.0  # standard errors that b_nx must pass as well
_MOSTLY = 0.8  # of the neighbours must stay for the rest to be only a shuffle
_CHANCE = 0.02  # r_nx within this of 0
_ALIKE = 0.01  # r_nx within this of a control's is no better
_LITTLE = 0.2  # of the way from a shuffled map's auc to 1
_NOTHING = 0.05  # of auc
_APART = 0.8  # of the neighbours share a label, where the classes are clusters
_FEWEST_ROWS = 200  # of a sample, for a correlation over its rows
_FEWEST_CLUSTERS = 5  # for a correlation of their distances to mean something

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


class Answer(NamedTuple):
    question: str
    answer: str  # yes, partly, no or unknown
    why: str


def verdict(scores: Scores) -> str:
    """What a search finds, how much of each neighbourhood survives, and what the controls say."""
    parts = [_of_search(scores), _of_neighbours(scores), *against_controls(scores)]
    return " ".join(filter(None, parts))


def answers(scores: Scores) -> dict[str, Answer]:
    """The three things that people read off a map. Nobody looks at a wider embedding."""
    if scores.space.is_for_search:
        return {}
    k, (centroids, triplets, density, sizes) = scores.run.k[0], scores.layout
    kept = f"{percent(scores['q_nx'].at(k))} of the {k:,} nearest are the true ones."
    apart = _graded("Distances between clusters?", None, (1, 1), "they were not measured.")
    if centroids is not None and _cluster_count(scores) >= _FEWEST_CLUSTERS:
        why = f"their order has a correlation of {centroids:.2f} with the true one."
        apart = _graded(apart.question, centroids, (0.7, 0.9), why)
    elif triplets is not None:
        why = f"of two random points, the nearer looks nearer {percent(triplets)} of the time."
        apart = _graded(apart.question, triplets, (0.75, 0.9), why + " Chance gives 50%.")
    near = _graded("Near neighbours?", scores["r_nx"].at(k), (0.3, 0.7), kept)
    loose = _graded(
        "Cluster sizes?", None, (1, 1), "the density is the same everywhere, or was not measured."
    )
    if sizes is not None:
        why = f"how loose each cluster looks has an agreement of {sizes:.2f} with how loose it is."
        loose = _graded(loose.question, sizes, (0.5, 0.8), why)
    elif density is not None:
        why = (
            f"how crowded a place looks has a correlation of {density:.2f} with how crowded it is."
        )
        loose = _graded(loose.question, density, (0.5, 0.8), why)
    if not scores.run.exact and len(scores.run.rows) < _FEWEST_ROWS:
        loose = _graded(
            loose.question, None, (1, 1), f"that needs a sample of {_FEWEST_ROWS} rows."
        )
    if scores.scalars.area < _NOTHING:  # the clusters are not there, so any agreement is luck
        why = "the map is hardly better than chance."
        apart, loose = (Answer(one.question, "no", why) for one in (apart, loose))
    return {"near_neighbours": near, "cluster_distances": apart, "cluster_sizes": loose}


def against_controls(scores: Scores) -> list[str]:
    sentences = []
    if pca := scores.control(PCA):
        sentences.append(_against_pca(scores, pca))
    if shuffled := scores.control(SHUFFLED):
        sentences.append(_against_shuffled(scores, shuffled))
    return sentences


def _graded(question: str, value: float | None, limits: tuple[float, float], why: str) -> Answer:
    if value is None:
        return Answer(question, "unknown", why)
    return Answer(question, ("no", "partly", "yes")[sum(value >= x for x in limits)], why)


def _cluster_count(scores: Scores) -> int:
    sizes = scores.run.class_sizes
    return (scores.run.found_clusters or 0) if sizes is None else int(np.count_nonzero(sizes[:-1]))


def _against_shuffled(scores: Scores, shuffled: Scores) -> str:
    area, other = (round(one.scalars.area, 2) + 0.0 for one in (scores, shuffled))
    lead = scores.point_areas - shuffled.point_areas - _LITTLE * (1 - shuffled.point_areas)
    reach = scores.run.margins(lead)
    if -reach.above < lead.mean() < reach.below:
        return (
            f"Shuffled within clusters it scores {other:.2f}, "
            f"against {area:.2f}; the sample is too "
            "small to say whether the order inside them means much."
        )
    if lead.mean() < 0:
        return (
            "The order inside clusters means little: shuffled within them, it still scores "
            f"{other:.2f}, against {area:.2f}."
        )
    k = scores.run.k[0]
    if scores.run.labels and scores["knn_accuracy"].at(k) < _APART:
        return (
            f"Shuffled within the classes it scores {other:.2f}, against {area:.2f}. "
            "But the classes "
            "mix in this map, so that says little about the order inside its clusters."
        )
    return (
        "The order inside clusters is real: shuffling within them takes its score from "
        f"{area:.2f} to {other:.2f}."
    )


def _against_pca(scores: Scores, pca: Scores) -> str:
    shown = scores["r_nx"].k <= max(scores.run.n_points // 2, 1)
    shown &= np.isin(scores["r_nx"].k, scores.written_k)  # so that a saved run says the same
    at = np.flatnonzero(shown)
    k, ours, theirs = scores["r_nx"].k[at], scores["r_nx"].values[at], pca["r_nx"].values[at]
    noise = np.hypot(ours - bounds(scores["r_nx"], at)[0], bounds(pca["r_nx"], at)[1] - theirs)
    better = ours - theirs > np.maximum(noise, _ALIKE)
    runs = [list(group) for ahead, group in groupby(range(len(k)), better.__getitem__) if ahead]
    # A stretch counts if it spans a doubling of K, or all there is; curves cross by chance too.
    stretches = [(k[r[0]], k[r[-1]]) for r in runs if k[r[-1]] >= 2 * k[r[0]] or len(r) == len(k)]
    hedge = "" if scores.run.exact else ", as far as this sample shows"
    if not stretches:
        return f"It is no better than PCA{hedge}."
    if len(stretches) > 1:
        return f"It beats PCA at K = {listing([f'{low:,}-{high:,}' for low, high in stretches])}."
    ((low, high),) = stretches
    start = "" if low <= 3 else f"from {low:,} neighbours on"
    if high == k[-1]:
        return f"It beats PCA {start or 'at every scale that was measured'}."
    return (
        f"It beats PCA {start or 'nearby'}, but is no better than PCA beyond {high:,} neighbours"
        f"{hedge}."
    )


def _of_search(scores: Scores) -> str | None:
    if not scores.space.is_for_search:
        return None
    k = scores.run.k[0]
    return (
        f"A search finds {percent(scores['q_nx'].at(k))} of the true {_nearest(k)}, and a "
        "shortlist of "
        f"{scores.shortlist(k):,} holds {100 * scores.run.options.target:g}% of them."
    )


def _of_neighbours(scores: Scores) -> str:
    if scores["u_d"].values[-1] == 1:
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
        f"{_nearest(k)}"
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
    kept, balance = scores["q_nx"].at(k), scores["b_nx"].at(k)
    noise = _NOISE * np.sqrt(kept / (k * len(scores.run.rows)))
    if scores["r_nx"].at(k) < _CHANCE:
        chance = k / scores.run.n_ranks
        by_luck = _NOISE * np.sqrt(chance / (k * len(scores.run.rows)))
        return "few" if kept > 2 * chance + by_luck else "chance"
    if abs(balance) > max(_LEAN * kept, noise):
        return "crushes" if balance > 0 else "tears"
    if kept < _MOSTLY:
        return "loses"
    return "keeps" if scores["u_d"].at(k) > kept / 2 else "shuffles"


def _nearest(k: int) -> str:
    return "nearest neighbour" if k == 1 else f"{k:,} nearest neighbours"


def _by_scale(scores: Scores) -> list[str]:
    # At K = 1 nothing can lean, and beyond half of the points everything is a neighbour.
    largest = min(int(scores["r_nx"].k[-1]), max(scores.run.n_points // 2, 1))
    steps = [first * 10**power for power in range(9) for first in (1, 2, 3, 5, 7)]
    sizes = [k for k in steps if 3 <= k <= largest] or [largest]
    kinds = [behaviour(scores, k) for k in sizes]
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

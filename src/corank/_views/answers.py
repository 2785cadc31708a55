"""The three things that people read off a map. Each answer follows from the value as printed."""

from typing import NamedTuple

import numpy as np

from corank._record.scores import Scores
from corank._record.structure import FALSE, REAL, MapStructure

_NOTHING = 0.05  # of auc
_FEWEST_ROWS = 200  # of a sample, for a correlation over its rows
_FEWEST_CLUSTERS = 5  # for a correlation of their distances to mean something
_AS_MANY = 0.85  # of the ceiling, which is no more exact than that
_WORTH_READING = 0.1  # of the neighbours


class Answer(NamedTuple):
    question: str
    answer: str  # yes, partly, no or unknown
    why: str


def percent(share: float) -> str:
    """Never rounded to all or nothing."""
    if 0 < share < 0.0005:
        return "under 0.1%"
    if 0.9995 <= share < 1:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def nearest(k: int) -> str:
    return "nearest neighbour" if k == 1 else f"{k:,} nearest neighbours"


def is_near_chance(scores: Scores) -> bool:
    """Near neighbours alone, as under `up_to_k`, say nothing of the layout."""
    has_layout = (scores.layout.triplet_accuracy or 0) >= 0.6
    return scores.scalars.area < _NOTHING and (scores.run.up_to_k is None or not has_layout)


def answers(scores: Scores) -> dict[str, Answer]:
    """Nobody looks at a wider embedding."""
    if scores.space.is_for_search:
        return {}
    apart, loose = _distances(scores), _spreads(scores)
    loose = loose._replace(why=loose.why + scores.run.if_at_other_k)
    if is_near_chance(scores):  # the clusters are not there, so any agreement is luck
        why = "the map is hardly better than chance."
        apart, loose = (Answer(one.question, "no", why) for one in (apart, loose))
    return {"near_neighbours": _near(scores), "cluster_distances": apart, "cluster_sizes": loose}


def _as_printed(share: float) -> float:
    return int(f"{share:.0%}"[:-1]) / 100


def _graded(value: float, partly: float, yes: float) -> str:
    return "yes" if value >= yes else "partly" if value >= partly else "no"


def _near(scores: Scores) -> Answer:
    question, run, k = "Near neighbours?", scores.run, scores.run.k[0]
    kept, chance = scores["q_nx"].at(k), k / run.n_ranks
    why = f"{percent(kept)} of the {k:,} nearest are the true ones"
    if scores["r_nx"].at(k) < 0.2 and chance > _WORTH_READING / 2:
        return Answer(question, "no", f"{why}, and chance keeps {percent(chance)}.")
    answer = _graded(_as_printed(kept), 0.3, 0.7)
    if run.ceiling is None or not scores.space.is_flat or answer == "yes":
        return Answer(question, answer, f"{why}.")
    ceiling = f"{run.ceiling:.0%}"
    if _as_printed(kept) < _AS_MANY * _as_printed(run.ceiling):
        return Answer(
            question, answer, f"{why}. A flat map could keep about {ceiling} (an estimate)."
        )
    why += f". No flat map of this data could keep many more (an estimate: about {ceiling})."
    return Answer(question, "partly" if _as_printed(kept) >= _WORTH_READING else answer, why)


def _distances(scores: Scores) -> Answer:
    """Without labels the groups are k-means' cuts, which need not be clusters."""
    centroids, triplets = scores.layout[:2]
    sizes = scores.run.class_sizes
    groups = (scores.run.found_clusters or 0) if sizes is None else np.count_nonzero(sizes[:-1])
    question = "Long distances?"
    if centroids is not None and groups >= _FEWEST_CLUSTERS:
        answer = _graded(round(centroids, 2), 0.7, 0.9)
        between = "parts cut by k-means" if sizes is None else "the classes"
        why = f"those between {between} correlate {centroids:.2f} with the true ones"
    elif triplets is not None:
        answer = _graded(_as_printed(triplets), 0.75, 0.9)
        why = (
            f"of two random points, the nearer looks nearer {percent(triplets)} of the time "
            "(chance: 50%)"
        )
    else:
        return Answer(question, "unknown", "they were not measured.")
    if answer != "no" and isinstance(structure := scores.structure, MapStructure):
        gaps = {gap.answer for gap in structure.gap_list}
        if FALSE in gaps:
            answer = "partly" if REAL in gaps else "no"
            why += (
                ", but some of the gaps are false" if REAL in gaps else ", but the gaps are false"
            )
        elif structure.overlap_list:
            answer, why = "partly", f"{why}, but some groups overlap"
    return Answer(question, answer, f"{why}.")


def _spreads(scores: Scores) -> Answer:
    question, (density, sizes) = "Tight and loose places?", scores.layout[2:]
    if not scores.run.exact and len(scores.run.rows) < _FEWEST_ROWS:
        return Answer(question, "unknown", f"that needs a sample of {_FEWEST_ROWS} rows.")
    if sizes is not None:
        group = "class" if scores.run.labels else "k-means part"
        why = f"how spread out each {group} looks agrees {sizes:.2f} with the truth (1 is fully)."
        return Answer(question, _graded(round(sizes, 2), 0.5, 0.8), why)
    if density is not None:
        why = f"how crowded a place looks correlates {density:.2f} with how crowded it is."
        return Answer(question, _graded(round(density, 2), 0.5, 0.8), why)
    return Answer(question, "unknown", "the density is the same everywhere, or was not measured.")

"""The three things that people read off a map. Each answer follows from the value as printed."""

from typing import NamedTuple

import numpy as np

from corank._assess.findings.extents import EXTENTS, Extent
from corank._assess.findings.gaps import GAPS, large_gaps
from corank._assess.findings.structure import MapStructure
from corank._assess.scores import PCA, Scores
from corank._core.graph.tuning import FEW, REAL
from corank._core.text import group, nearest, percent

_FEWEST_ROWS = 200  # of a sample, for a correlation over its rows
_FEWEST_CLASSES = 5  # for a correlation of their distances to mean something
# A map of up to 8 clean clusters orders 60% of the triplets, and one of more keeps over 8 times
# as many neighbours as chance does.
_SOME_LAYOUT = 0.6
_SOME_NEIGHBOURS = 8
_OPENINGS = {"yes": "are reliable", "partly": "are only a rough guide", "no": "are not reliable"}
_IF_ASSUMED = {
    "yes": "agree with the data",
    "partly": "agree only roughly with the data",
    "no": "do not agree with the data",
}


class Answer(NamedTuple):
    question: str
    answer: str  # yes, partly, no or unknown
    why: str


def is_near_chance(scores: Scores) -> bool:
    """Whether a map is hardly better than chance.

    This rests on what every run measures, so that `up_to_k` or a sample does not change it.
    """
    k = scores.run.k[0]
    structure = scores.structure
    if isinstance(structure, MapStructure) and any(g.answer == REAL for g in large_gaps(structure)):
        return False
    chance = k / scores.run.n_ranks
    keeps_few = scores["r_nx"].at(k) < 0.1 and scores["q_nx"].at(k) < _SOME_NEIGHBOURS * chance
    return keeps_few and (scores.layout.triplet_accuracy or 0) < _SOME_LAYOUT


def answers(scores: Scores) -> dict[str, Answer]:
    """Answer the three questions about a map: its neighbours, long distances and sizes.

    An embedding for search gets none, since nobody looks at it.
    """
    if scores.space.is_for_search:
        return {}
    apart = _distances(scores)
    sizes = _sizes(scores)
    if is_near_chance(scores):  # the clusters are not there, so any agreement is luck
        why = f"{_opening(scores, 'no')}, since the map is hardly better than chance."
        apart = ("no", f"Long distances {why}")
        sizes = ("no", f"Sizes {why}")
    return {
        "near_neighbours": Answer("Are near neighbours kept?", *_near(scores)),
        "cluster_distances": Answer("Are long distances meaningful?", *apart),
        "cluster_sizes": Answer("Are cluster sizes meaningful?", *sizes),
    }


def _opening(scores: Scores, answer: str) -> str:
    return (_IF_ASSUMED if scores.source.is_assumed else _OPENINGS)[answer]


def _as_printed(share: float) -> float:
    return int(f"{share:.0%}"[:-1]) / 100


def _graded(value: float, partly: float, yes: float) -> str:
    if value >= yes:
        return "yes"
    return "partly" if value >= partly else "no"


def _near(scores: Scores) -> tuple[str, str]:
    run = scores.run
    k = scores.run.k[0]
    kept = scores["q_nx"].at(k)
    chance = k / run.n_ranks
    answer = _graded(_as_printed(kept), 0.3, 0.7)
    beside = ""
    if pca := scores.control(PCA):
        beside = f" (PCA keeps {percent(pca['q_nx'].at(k))})"
    if scores["r_nx"].at(k) < 0.2 and chance > 0.05:
        answer = "no"
        beside = f" (chance keeps {percent(chance)})"
    each = "query" if run.n_queries else "point"
    share = f"keeps {percent(kept)} of each {each}'s {nearest(k)}{beside}."

    is_so = "agrees with the data" if scores.source.is_assumed else "is reliable"
    is_not = "does not agree with the data" if scores.source.is_assumed else "is not reliable"
    if (sizes := scores.reliable_sizes) is None:
        limit = "any size" if run.up_to_k is None else f"up to {run.up_to_k:,} points"
        return answer, f"The map {is_not} for groups of {limit}. It {share}"
    first, last = sizes
    reach = "" if last != run.up_to_k else ", and larger ones were not measured"
    if first <= 3:
        span = f"up to about {_about(last)}"
    else:
        span = f"about {' to '.join(dict.fromkeys([_about(first), _about(last)]))}"
    reliable = f"The map {is_so} for groups of {span} points{reach}."
    if first > k and not scores.source.is_assumed:
        return answer, f"{reliable} Do not interpret finer detail: it {share}"
    return answer, f"{reliable} It {share}"


def _about(size: int) -> str:
    return f"{int(float(f'{size:.3g}' if size >= 1000 else f'{size:.2g}')):,}"


def _distances(scores: Scores) -> tuple[str, str]:
    centroids, triplets = scores.layout[:2]
    sizes = scores.run.class_sizes
    if (
        centroids is not None
        and sizes is not None
        and np.count_nonzero(sizes[:-1]) >= _FEWEST_CLASSES
    ):
        answer = _graded(round(centroids, 2), 0.7, 0.9)
        why = (
            f"those between the classes have a rank correlation of {centroids:.2f} with the data's"
        )
    elif triplets is not None:
        answer = _graded(_as_printed(triplets), 0.75, 0.9)
        why = (
            f"of two random points, the nearer one looks nearer {percent(triplets)} of the time "
            "(50% by chance)"
        )
    else:
        return "unknown", "Long distances were not measured."
    structure = scores.structure
    if answer != "no" and isinstance(structure, MapStructure) and structure.affected >= FEW:
        answer = "no" if structure.shares[GAPS] >= 0.5 else "partly"
        where = "where the two differ" if structure.is_assumed else "in false structure"
        why += f", but {percent(structure.affected)} of the points are {where}"
    return answer, f"Long distances {_opening(scores, answer)}: {why}."


def _sizes(scores: Scores) -> tuple[str, str]:
    if isinstance(structure := scores.structure, MapStructure) and structure.rows[EXTENTS]:
        return _of_extents(scores, structure.rows[EXTENTS])
    if not scores.run.exact and len(scores.run.rows) < _FEWEST_ROWS:
        return (
            "unknown",
            f"Sizes were not judged, since that needs a sample of {_FEWEST_ROWS} rows.",
        )
    if (density := scores.layout.density_correlation) is None:
        return "unknown", "The density is the same everywhere, or was not measured."
    answer = _graded(round(density, 2), 0.5, 0.8)
    return answer, (
        f"Sizes {_opening(scores, answer)}: the density on the map has a rank correlation of "
        f"{density:.2f} with that in the data.{scores.run.if_at_other_k}"
    )


def _of_extents(scores: Scores, extents: list[Extent]) -> tuple[str, str]:
    """Answer whether sizes are reliable, by the two groups whose ratio of widths changes most."""
    shrunk, *_, swollen = sorted(extents, key=lambda one: one.on_map / one.in_data)
    factor = round((swollen.on_map / swollen.in_data) / (shrunk.on_map / shrunk.in_data), 1)
    answer = _graded(-factor, -2.5, -1.5)
    if factor == 1:
        return answer, f"Sizes {_opening(scores, answer)}: all groups are drawn to one scale."
    if answer == "yes":
        return (
            answer,
            f"Sizes {_opening(scores, answer)}: groups are drawn to scale, within a factor of "
            f"{factor}.",
        )
    return answer, (
        f"Sizes {_opening(scores, answer)}: for its spread in the data, {group(shrunk.name)} is "
        f"drawn {factor:,.{0 if factor >= 10 else 1}f} times narrower than {group(swollen.name)}."
    )

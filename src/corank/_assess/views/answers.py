"""The three things that people read off a map. Each answer follows from the value as printed."""

from typing import NamedTuple

import numpy as np

from corank._assess.findings.extents import EXTENTS, Extent
from corank._assess.findings.gaps import GAPS, large_gaps
from corank._assess.findings.structure import BAD, FAIR, GOOD, Finding, MapStructure
from corank._assess.scores import PCA, RELIABLE, Scores
from corank._core.graph.tuning import FEW, REAL, SOME
from corank._core.text import count, group, nearest, percent

YES = "yes"
PARTLY = "partly"
NO = "no"
# the keys of the answers
NEAR = "near_neighbours"
DISTANCES = "cluster_distances"
SIZES = "cluster_sizes"
TOPICS_OF_ANSWERS = {NEAR: "Resolution", DISTANCES: "Distances", SIZES: "Sizes"}
FEW_KEPT = 0.3  # of the near neighbours

_GRADES = {NO: BAD, PARTLY: FAIR, "unknown": GOOD, YES: FAIR}
_FEWEST_ROWS = 200  # of a sample, for a correlation over its rows
_SPECK = 0.02  # of the points: how large so small a group is drawn misleads nobody
_FEWEST_CLASSES = 5  # for a correlation of their distances to mean something
# A map of up to 8 clean clusters orders 60% of the triplets, and one of more keeps over 8 times
# as many neighbours as chance does.
_SOME_LAYOUT = 0.6
_SOME_NEIGHBOURS = 8
_OPENINGS = {YES: "are reliable", PARTLY: "are only a rough guide", NO: "are not reliable"}
_IF_ASSUMED = {
    YES: "agree with the data",
    PARTLY: "agree only roughly with the data",
    NO: "do not agree with the data",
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
    if scores.is_for_search:
        return {}
    apart = _distances(scores)
    sizes = _sizes(scores)
    if is_near_chance(scores):  # the clusters are not there, so any agreement is luck
        why = f"{_opening(scores, NO)}, since the map is hardly better than chance."
        apart = (NO, f"Long distances {why}")
        sizes = (NO, f"Sizes {why}")
    return {
        NEAR: Answer("Are near neighbours kept?", *_near(scores)),
        DISTANCES: Answer("Are long distances meaningful?", *apart),
        SIZES: Answer("Are cluster sizes meaningful?", *sizes),
    }


def as_finding(given: dict[str, Answer], key: str) -> Finding:
    one = given[key]
    return Finding(_GRADES[one.answer], TOPICS_OF_ANSWERS[key], one.why)


def noun_of(scores: Scores) -> str:
    return "embedding" if scores.space.is_for_search else "map"


def _opening(scores: Scores, answer: str) -> str:
    return (_IF_ASSUMED if scores.source.is_assumed else _OPENINGS)[answer]


def _as_printed(share: float) -> float:
    return int(f"{share:.0%}"[:-1]) / 100


def _graded(value: float, partly: float, yes: float) -> str:
    if value >= yes:
        return YES
    return PARTLY if value >= partly else NO


def _near(scores: Scores) -> tuple[str, str]:
    run = scores.run
    k = scores.run.k[0]
    kept = scores["q_nx"].at(k)
    chance = k / run.n_ranks
    answer = _graded(_as_printed(kept), FEW_KEPT, 0.7)
    beside = ""
    if pca := scores.control(PCA):
        beside = f" (PCA keeps {percent(pca['q_nx'].at(k))})"
    if scores["r_nx"].at(k) < 0.2 and chance > 0.05:
        answer = NO
        beside = f" (chance keeps {percent(chance)})"
    each = "query" if run.n_queries else "point"
    share = f"keeps {percent(kept)} of each {each}'s {nearest(k)}{beside}."

    return answer, f"The {noun_of(scores)} {share} {_half_kept(scores)}"


def _half_kept(scores: Scores) -> str:
    """Say at which sizes half of a neighbourhood is kept, or else how near it comes to that."""
    limit = scores.run.up_to_k
    sizes = scores.reliable_sizes
    if sizes is None:
        reach = "at no size" if limit is None else f"at no size up to {limit:,}"
        return f"Allowing for chance, half of a neighbourhood is kept {reach}{_at_best(scores)}."
    first, last = map(_about, sizes)
    if sizes[1] == limit and first <= 3:
        span = "at every size that was measured"
    elif sizes[1] == limit:
        span = f"from a size of about {first:,} points, as far as was measured"
    elif last < 2 * first:
        span = f"only at a size of about {count(_about((first + last) // 2), 'point')}"
    elif first <= 3:
        span = f"up to a size of about {last:,} points"
    else:
        span = f"from a size of about {first:,} points up to {last:,}"
    return f"Allowing for chance, half of a neighbourhood is kept {span}."


def _at_best(scores: Scores) -> str:
    """Give a clause on the size that is kept best, unless that too is hardly kept."""
    r_nx = scores["r_nx"]
    # Only the K that a saved run has. Beyond half of the points, nearly all are neighbours.
    is_shown = np.isin(r_nx.k, scores.written_k) & (r_nx.k <= max(scores.run.n_points // 2, 1))
    best = np.flatnonzero(is_shown)[r_nx.values[is_shown].argmax()]
    if r_nx.values[best] < FEW_KEPT:
        return ""
    share = min(r_nx.values[best], RELIABLE - 0.01)  # never rounded up to a half
    return f"; the most is {share:.0%}, at about {count(_about(int(r_nx.k[best])), 'point')}"


def _about(size: int) -> int:
    return int(float(f"{size:.3g}" if size >= 1000 else f"{size:.2g}"))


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
    if answer != NO and isinstance(structure, MapStructure) and structure.affected >= FEW:
        answer = NO if structure.shares[GAPS] >= 0.5 else PARTLY
        where = "where the two differ" if structure.is_assumed else "in false structure"
        why += f", but {percent(structure.affected)} of the points are {where}"
    return answer, f"Long distances {_opening(scores, answer)}: {why}."


def _sizes(scores: Scores) -> tuple[str, str]:
    if isinstance(structure := scores.structure, MapStructure) and structure.rows[EXTENTS]:
        extents = _without_specks(structure.rows[EXTENTS])
        if len(extents) > 1:
            return _of_extents(scores, extents)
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


def _without_specks(extents: list[Extent]) -> list[Extent]:
    """Leave out the groups that are tiny both on the map and beside a typical point's group."""
    shares = np.array([one.share or 1.0 for one in extents])
    typical = shares @ shares / shares.sum()
    is_speck = shares < min(_SPECK, SOME * typical)
    return [one for one, is_left_out in zip(extents, is_speck, strict=True) if not is_left_out]


def _of_extents(scores: Scores, extents: list[Extent]) -> tuple[str, str]:
    """Answer whether sizes are reliable, by the two groups whose ratio of widths changes most."""
    shrunk, *_, swollen = sorted(extents, key=lambda one: one.on_map / one.in_data)
    factor = round((swollen.on_map / swollen.in_data) / (shrunk.on_map / shrunk.in_data), 1)
    answer = _graded(-factor, -2.5, -1.5)
    if factor == 1:
        return answer, f"Sizes {_opening(scores, answer)}: the groups are drawn to one scale."
    if answer == YES:
        return (
            answer,
            f"Sizes {_opening(scores, answer)}: groups are drawn to scale, specks aside, within a "
            f"factor of {factor}.",
        )
    return answer, (
        f"Sizes {_opening(scores, answer)}: for its spread in the data, {group(shrunk.name)} is "
        f"drawn {factor:,.{0 if factor >= 10 else 1}f} times narrower than {group(swollen.name)}."
    )

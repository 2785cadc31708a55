"""The answer to "can I trust this embedding?", in a sentence or two."""

from collections import Counter

from corank._base.text import listing
from corank._record.scores import Scores
from corank._record.structure import FALSE, FEW, REAL, UNCLEAR, Damage, MapStructure
from corank._views.answers import answers, is_near_chance
from corank._views.words import capital, nearest, percent

_CARE = "Read this map with care:"


def headline(scores: Scores) -> str:
    k = scores.run.k[0]
    structure = scores.structure
    if scores.space.is_for_search:
        return _of_search(scores, k)
    if is_near_chance(scores):
        return "Do not trust this map: it is hardly better than chance."
    if not isinstance(structure, MapStructure):
        each = "query" if scores.run.n_queries else "point"
        return f"This map keeps {percent(scores['q_nx'].at(k))} of each {each}'s {nearest(k)}."
    if warning := _warning(structure):
        return warning
    return " ".join(filter(None, [_of_islands(structure), _unreliable(scores)]))


def _warning(structure: MapStructure) -> str | None:
    damage = structure.damage
    faults = []
    split = [gap for gap in structure.large_gaps if gap.follows_batch]
    if any(gap.split_label is not None for gap in split):
        faults.append("shows batches as islands")
    elif split:
        faults.append("has islands that may only be batches")
    if damage.affected >= FEW:
        faults += _worst_faults(damage)
    return f"{_CARE} it {listing(faults)}." if faults else None


def _worst_faults(damage: Damage) -> list[str]:
    # Groups that lie on top of each other also touch, which is then no news.
    joined = damage.joined - damage.mixed
    shares = {
        "shows gaps that the data does not have": damage.torn,
        "mixes groups that differ in the data": damage.mixed,
        "joins groups that are apart in the data": joined,
        "puts many points among the wrong neighbours": damage.misplaced,
    }
    return [text for text, share in shares.items() if share >= min(FEW, max(shares.values()))]


def _of_islands(structure: MapStructure) -> str:
    """For a map with little false structure."""
    number = len(structure.island_names)
    if number == 1:
        return "This map is one island, with little or no false structure."
    if all(gap.answer == REAL for gap in structure.gap_list):
        return f"The {number:,} islands of this map are real."
    large = Counter(gap.answer for gap in structure.large_gaps)
    if large[UNCLEAR]:
        return "Some gaps in this map may not be real."
    if large[FALSE]:
        return "This map has little false structure, but some small gaps are not in the data."
    if large[REAL]:
        return "The large islands of this map are real."
    return "This map has one large island, and little false structure."


def _unreliable(scores: Scores) -> str:
    given = answers(scores)
    nouns = {"cluster_distances": "long distances", "cluster_sizes": "cluster sizes"}
    bad = [noun for key, noun in nouns.items() if given[key].answer == "no"]
    return f"{capital(listing(bad))} on it are not reliable." if bad else ""


def _of_search(scores: Scores, k: int) -> str:
    recall = scores.recall(k)
    shortlist = scores.shortlist(k)
    text = f"A search finds {percent(recall.at(k))} of the true {nearest(k)}"
    if shortlist is not None:
        target = f"{100 * scores.run.options.target:g}%"
        if shortlist <= k:
            return f"{text}, which reaches the target of {target}."
        return f"{text}, and a shortlist of {shortlist:,} holds {target} of them."
    if (longest := int(recall.k[-1])) > k:
        return f"{text}, and its whole lists of {longest:,} hold {percent(recall.at(longest))}."
    return f"{text}."

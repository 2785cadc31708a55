"""The answer to "can I trust this embedding?". This is the one place where it is composed."""

from collections import Counter
from functools import cached_property

import numpy as np

from corank._assess.findings.batches import mixing_sentence
from corank._assess.findings.find import kinds_in
from corank._assess.findings.gaps import gaps_of, large_gaps
from corank._assess.findings.structure import (
    BAD,
    DOUBTFUL,
    FAIR,
    GOOD,
    MISLEADING,
    Finding,
    FindingKind,
    MapStructure,
)
from corank._assess.record import Record
from corank._assess.scores import PCA, SHUFFLED, Scores
from corank._assess.views import ranks as baselines
from corank._assess.views.answers import answers, is_near_chance
from corank._assess.views.ranks import by_ranks
from corank._core.graph.tuning import FALSE, FEW, REAL, UNCLEAR
from corank._core.text import (
    capital,
    class_name,
    count,
    first_few,
    group,
    listing,
    nearest,
    percent,
    visible,
)
from corank._read.given import origin_sentence
from corank._show import tables as relevance

_CARE = "Read this map with care:"

# In the order in which they are read.
TOPICS = (
    *("Rows", "Relevance", "Lists", "Batches", "Islands", "Overlaps", "Junctions"),
    *("Resolution", "Distances", "Sizes", "Misplaced", "Baselines", "Classes"),
)
_TOPICS_OF_ANSWERS = {
    "near_neighbours": "Resolution",
    "cluster_distances": "Distances",
    "cluster_sizes": "Sizes",
}
_GRADES = {"no": BAD, "partly": FAIR, "unknown": GOOD, "yes": FAIR}
_LIKE_CHANCE = 0.01  # of r_nx
_FEWEST = 10  # rows of a class that is named


class Verdict:
    """All that is said of one embedding. Every view shows parts of this, and composes none."""

    def __init__(self, scores: Scores) -> None:
        self._scores = scores
        self.headline = _headline(scores)
        self.of_groups = _of_groups(scores)  # the structure, the batches and given lists
        self.answers = answers(scores)

    @cached_property
    def by_ranks(self) -> str:
        return by_ranks(self._scores)

    @cached_property
    def worst_first(self) -> list[Finding]:
        """Every finding, the worst first, for where there is room for only some."""
        scores = self._scores
        found = [*self.of_groups, *_of_controls(scores), *_of_answers(scores), *_of_classes(scores)]
        return sorted(found, key=lambda finding: finding.grade)

    @property
    def lines(self) -> list[str]:
        """All that follows the headline, with each question beside its answer."""
        asked = self.answers.values()
        answered = [f"{one.question} {one.answer.capitalize()}. {one.why}" for one in asked]
        return [*(one.text for one in self.of_groups), *answered, self.by_ranks]

    @property
    def text(self) -> str:
        """The verdict as one paragraph.

        A map that was not tested gets no headline, which would repeat the ranks.
        """
        scores = self._scores
        has_answer = scores.space.is_for_search or scores.structure or is_near_chance(scores)
        opening = [self.headline] if has_answer or scores.source.is_assumed else []
        return " ".join([*opening, *(one.text for one in self.of_groups), self.by_ranks])


def verdict_of_run(record: Record) -> str:
    """Give one embedding's verdict, or rank several and give the headline of each."""
    if len(record.embeddings) == 1:
        return Verdict(record.first).text
    headlines = (f"{visible(name)}: {_headline(one)}" for name, one in record.ranked.items())
    return " ".join([ranking_sentence(record), *headlines])


def ranking_sentence(record: Record) -> str:
    """Say which sources are only assumed, and then which of several embeddings keeps most."""
    assumed = [visible(name) for name, one in record.embeddings.items() if one.source.is_assumed]
    said = [f"The source of {first_few(assumed)} is only assumed."] if assumed else []
    if not record.parts:
        return " ".join([*said, _ranking_of_one_source(record, "these")])
    said.append("These maps were made from different data, so their scores cannot be compared.")
    for part in record.parts:
        if len(part.embeddings) > 1:
            said.append(_ranking_of_one_source(part, f"those of {part.first.source.description}"))
    return " ".join(said)


def _ranking_of_one_source(record: Record, these: str) -> str:
    (name, first), (second_name, second), *_ = record.ranked.items()
    if is_near_chance(first) and first.source.is_assumed:
        return f"None of {these} has much in common with that data."
    if is_near_chance(first):
        return f"Trust none of {these}: they are hardly better than chance."
    lead = record.difference(first, second)
    if lead.low <= 0 or round(lead.value, 2) < 0.01:
        return f"{visible(name)} and {visible(second_name)} keep about as much as each other."
    return f"Of {these}, {visible(name)} keeps most of the neighbourhoods."


def _headline(scores: Scores) -> str:
    source = scores.source
    if not source.is_assumed:
        return _of_known_source(scores)
    noun = "embedding" if scores.space.is_for_search else "map"
    subject = f"The source of this {noun}"
    opening = origin_sentence(source.description, source.evidence, source.reason, subject)
    return f"{opening} {_of_assumed_source(scores)}"


def _of_assumed_source(scores: Scores) -> str:
    """Say where a map and the data differ. The fault may be the assumption's, and not the map's."""
    structure = scores.structure
    if not scores.space.is_for_search and is_near_chance(scores):
        return "The map has hardly anything in common with that data."
    if not isinstance(structure, MapStructure):
        return _of_known_source(scores)
    if faults := _faults(structure):
        return f"The map differs from that data: it {listing(faults)}."
    if any(gap.answer != REAL for gap in gaps_of(structure)):
        return "The map agrees with that data on most points, but not on every gap."
    return "The map and that data agree on the groups."


def _of_known_source(scores: Scores) -> str:
    k = scores.run.k[0]
    structure = scores.structure
    if scores.space.is_for_search:
        return _of_search(scores, k)
    if is_near_chance(scores):
        return "Do not trust this map: it is hardly better than chance."
    if not isinstance(structure, MapStructure):
        each = "query" if scores.run.n_queries else "point"
        return f"This map keeps {percent(scores['q_nx'].at(k))} of each {each}'s {nearest(k)}."
    if faults := _faults(structure):
        return f"{_CARE} it {listing(faults)}."
    return " ".join(filter(None, [_of_islands(structure), _unreliable(scores)]))


def _faults(structure: MapStructure) -> list[str]:
    faults = []
    split = [gap for gap in large_gaps(structure) if gap.follows_batch]
    if any(gap.split_label is not None for gap in split):
        faults.append("shows batches as islands")
    elif split:
        faults.append("has islands that may only be batches")
    if structure.affected >= FEW:
        faults += _worst_faults(structure)
    return faults


def _worst_faults(structure: MapStructure) -> list[str]:
    """Name each fault that affects more than a few points, or else the one that affects most."""

    def words(kind: FindingKind) -> str:
        return kind.difference if structure.is_assumed and kind.difference else kind.fault

    shares = {
        words(kind): structure.shares[kind.name] - structure.shares.get(kind.implied_by, 0.0)
        for kind in kinds_in(structure)
        if kind.fault
    }
    return [text for text, share in shares.items() if share >= min(FEW, max(shares.values()))]


def _of_islands(structure: MapStructure) -> str:
    """Write the headline of a map with little false structure."""
    number = len(structure.island_names)
    if number == 1:
        return "This map is one island, with little or no false structure."
    if all(gap.answer == REAL for gap in gaps_of(structure)):
        return f"The {number:,} islands of this map are real."
    large = Counter(gap.answer for gap in large_gaps(structure))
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


def _of_groups(scores: Scores) -> list[Finding]:
    """List the findings on the structure, the batches, relevance and given lists, worst first."""
    found = _of_lists(scores)
    if scores.relevance is not None:
        found.append(
            Finding(
                BAD, "Relevance", relevance.relevance_sentence(scores.relevance, scores.run.k[0])
            )
        )
    if (
        not scores.has_lists
        and scores["r_nx"].at(scores.run.k[0]) < _LIKE_CHANCE
        and is_near_chance(scores)
    ):
        text = (
            "If it was made from this data, the likely cause is that its rows are in another "
            "order, as after sorting only one of the two. Row names would match them."
        )
        found.append(Finding(MISLEADING, "Rows", text))
    if isinstance(structure := scores.structure, str):
        text = f"Gaps and overlaps were not tested: {structure}."
        found.append(Finding(DOUBTFUL, "Islands", text))
    elif structure is not None:
        found += [one for kind in kinds_in(structure) for one in kind.sentences(structure)]
    if scores.mixing:
        mixing = mixing_sentence(scores.mixing)
        found.append(mixing._replace(text=mixing.text + scores.run.if_at_other_k))
    return sorted(found, key=lambda finding: finding.grade)


def _of_lists(scores: Scores) -> list[Finding]:
    found = []
    k = scores.run.k[0]
    if scores.has_lists and scores["r_nx"].at(k) < _LIKE_CHANCE:
        text = (
            "The lists are hardly better than chance. Do their ids count the same rows from 0, "
            "the nearest first? A graph must hold distances, and not similarities."
        )
        found.append(Finding(MISLEADING, "Lists", text))
    if scores.true_ranks is None:
        return found
    ranks = scores.true_ranks[:, :k]
    if short := int(np.sum(ranks[:, -1] < 0)):
        text = (
            f"Short of {k:,} neighbours: {count(short, 'list')}. What they lack counts as missed."
        )
        found.append(Finding(BAD, "Lists", text))
    if len(wrong := ranks[ranks > k]):
        middle = int(np.quantile(wrong, 0.5, method="higher"))
        text = (
            f"Of the points returned in place of a true neighbour, at least half are among the "
            f"true {middle:,} nearest, and the farthest has rank {wrong.max():,}."
        )
        found.append(Finding(FAIR, "Lists", text))
    return found


def _of_answers(scores: Scores) -> list[Finding]:
    return [
        Finding(_GRADES[one.answer], _TOPICS_OF_ANSWERS[key], one.why)
        for key, one in answers(scores).items()
    ]


def _of_controls(scores: Scores) -> list[Finding]:
    found = []
    if pca := scores.control(PCA):
        sentence, is_worse = baselines.against_pca(scores, pca)
        found.append(Finding(BAD if is_worse else GOOD, "Baselines", sentence))
    if shuffled := scores.control(SHUFFLED):
        found.append(Finding(GOOD, "Baselines", baselines.against_shuffled(scores, shuffled)))
    return found


def _of_classes(scores: Scores) -> list[Finding]:
    if scores.run.labels is None or scores.control(SHUFFLED) is None:
        return []
    from corank._assess.frames import by_class, worst_first

    classes = worst_first(by_class(scores))
    classes = classes[classes.q_nx_shuffled.notna() & (classes.n_sampled >= _FEWEST)]
    if len(classes) < 2:
        return []
    worst = classes.iloc[0]
    text = (
        f"Of the classes, {group(class_name(classes.index[0]))} keeps least of its inner order: "
        f"{percent(worst.q_nx)} of its neighbours, against {percent(worst.q_nx_shuffled)} if "
        "shuffled."
    )
    return [Finding(GOOD, "Classes", text)]

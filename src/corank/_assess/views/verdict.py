"""The answer to "can I trust this embedding?". This is the one place where it is composed."""

from functools import cached_property

import numpy as np

from corank._assess.findings.batches import mixing_sentence
from corank._assess.findings.find import kinds_in
from corank._assess.findings.structure import (
    BAD,
    DOUBTFUL,
    FAIR,
    GOOD,
    MISLEADING,
    Finding,
)
from corank._assess.record import Record
from corank._assess.scores import PCA, SHUFFLED, Scores
from corank._assess.views import ranks as baselines
from corank._assess.views.answers import (
    NEAR,
    TOPICS_OF_ANSWERS,
    answers,
    as_finding,
    is_near_chance,
)
from corank._assess.views.headline import headline_of
from corank._assess.views.next_step import next_step, next_step_of_run
from corank._assess.views.ranks import by_ranks
from corank._core.text import (
    class_name,
    count,
    first_few,
    group,
    percent,
    visible,
)
from corank._show import tables as relevance

# In the order in which they are read.
TOPICS = (
    *("Rows", "Relevance", "Lists", "Batches", "Islands", "Specks", "Tears", "Overlaps"),
    *("Junctions", "Resolution", "Distances", "Sizes", "Misplaced", "Baselines", "Classes"),
)
_LIKE_CHANCE = 0.01  # of r_nx
_FEWEST = 10  # rows of a class that is named


class Verdict:
    """All that is said of one embedding. Every view shows parts of this, and composes none."""

    def __init__(self, scores: Scores) -> None:
        self._scores = scores
        self.headline, self.trust, self.evidence = headline_of(scores)
        self.of_groups = _of_groups(scores)  # the structure, the batches and given lists
        self.answers = answers(scores)
        self.next_step = next_step(scores, self.trust)

    @cached_property
    def by_ranks(self) -> str:
        return by_ranks(self._scores)

    @cached_property
    def worst_first(self) -> list[Finding]:
        """Every finding, the worst first, for where there is room for only some."""
        scores = self._scores
        answered = (as_finding(self.answers, key) for key in self.answers)
        found = [*self.of_groups, *_of_controls(scores), *answered, *_of_classes(scores)]
        return sorted(found, key=lambda finding: finding.grade)

    @property
    def lines(self) -> list[str]:
        """All that follows the headline, with each question beside its answer."""
        asked = self.answers.values()
        answered = [f"{one.question} {one.answer.capitalize()}. {one.why}" for one in asked]
        return [*(one.text for one in self.of_groups), *answered, self.by_ranks]

    @property
    def text(self) -> str:
        """The verdict as one paragraph, which ends with the next step if it needs one."""
        return f"{self.found} {self.next_step.sentence}" if self.next_step else self.found

    @property
    def found(self) -> str:
        """The paragraph without the next step.

        A map that was not tested gets no headline, which would repeat the ranks.
        """
        scores = self._scores
        has_answer = scores.is_for_search or scores.structure or is_near_chance(scores)
        opening = [self.headline] if has_answer or scores.source.is_assumed else []
        # The sentences on the ranks say how many near neighbours are kept.
        backing = (one for one in self.evidence if one.topic != TOPICS_OF_ANSWERS[NEAR])
        findings = dict.fromkeys(one.text for one in (*self.of_groups, *backing))
        return " ".join([*opening, *findings, self.by_ranks])


def verdict_of_run(record: Record) -> str:
    """Give one embedding's verdict, or rank several and give each headline with its evidence."""
    if len(record.embeddings) == 1:
        return Verdict(record.first).text
    said = [ranking_sentence(record)]
    for name, scores in record.ranked.items():
        text, _, evidence = headline_of(scores)
        said += [f"{visible(name)}: {text}", *(finding.text for finding in evidence)]
    if (further := next_step_of_run(record)) is not None:
        said.append(further[1].sentence)
    return " ".join(said)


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
        not (scores.has_lists or scores.has_collapsed)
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

"""What was found of one embedding, in plain sentences, the worst first."""

import numpy as np

from corank._base.text import count
from corank._record.scores import PCA, SHUFFLED, Scores
from corank._record.structure import UNCLEAR, Mixing, class_name
from corank._views import baselines, relevance
from corank._views.answers import answers, is_near_chance
from corank._views.structure_findings import of_structure
from corank._views.words import (
    BAD,
    DOUBTFUL,
    FAIR,
    GOOD,
    MISLEADING,
    Finding,
    first_few,
    group,
    percent,
)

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


def findings(scores: Scores) -> list[Finding]:
    found = [*of_groups(scores), *_of_controls(scores), *_of_answers(scores), *_of_classes(scores)]
    return sorted(found, key=lambda finding: finding.grade)


def of_groups(scores: Scores) -> list[Finding]:
    """Those of the structure, the batches and given lists."""
    found = _of_lists(scores)
    if scores.relevance is not None:
        found.append(
            Finding(BAD, "Relevance", relevance.sentence(scores.relevance, scores.run.k[0]))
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
        found += of_structure(structure)
    if scores.mixing:
        mixing = _of_batches(scores.mixing)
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


def _of_batches(mixing: list[Mixing]) -> Finding:
    overall, *within = mixing
    if not overall.if_mixed:
        return Finding(GOOD, "Batches", "All points are of one batch.")
    how = {
        "more": "Batches mix more here than in the data",
        "less": "Batches mix less here than in the data",
        "same": "Batches mix about as much as in the data",
        UNCLEAR: "It is unclear whether the mixing of batches changed",
    }[overall.answer]
    text = (
        f"{how}: {overall.in_embedding:.0%} of near neighbours are of another batch, "
        f"against {overall.in_data:.0%} ({overall.if_mixed:.0%} if fully mixed)."
    )
    for answer in ("more", "less"):
        if names := [group(class_name(str(one.label))) for one in within if one.answer == answer]:
            text += f" They mix {answer} within {first_few(names)}."
    changed = any(one.answer in ("more", "less") for one in mixing)
    return Finding(BAD if changed else FAIR, "Batches", text)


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
    from corank._record.frames import by_class, worst_first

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

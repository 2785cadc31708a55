"""What a gate or a scorer asks of a run: a criterion by its name, and whether noise would pass."""

import re

import numpy as np

from corank._base.errors import InputError
from corank._base.text import count
from corank._measures import chance
from corank._measures.criteria import AREA, CRITERIA, HIGHER
from corank._record.scores import Scores

_RECALL = re.compile(r"recall(?:@([1-9][0-9]{0,8}))?")
_RELEVANCE = re.compile(r"((?:ndcg|mrr)(?:_kept)?)(?:@([1-9][0-9]{0,8}))?")
OF_RELEVANCE = ("ndcg", "ndcg_kept", "mrr", "mrr_kept")
_RARELY = 2.33  # standard errors above its mean, which noise reaches in one run of a hundred


def criterion_names(*, only_rising: bool = False) -> list[str]:
    directed = (c for c in CRITERIA.values() if c.better and not c.needs_labels)
    own = [c.name for c in directed if c.better == HIGHER or not only_rising]
    return ["auc", *own, "recall", "recall@LENGTH"]


def is_criterion(name: object, *, only_rising: bool = False) -> bool:
    plain = criterion_names(only_rising=only_rising)[:-1]
    return isinstance(name, str) and (name in plain or bool(_RECALL.fullmatch(name)))


def is_of_relevance(name: str) -> bool:
    return bool(_RELEVANCE.fullmatch(name))


def direction_of(name: str) -> int:
    return CRITERIA[name].better if name in CRITERIA else HIGHER


def check_shortlist(name: str, k: int) -> None:
    if (recall := _RECALL.fullmatch(name)) and int(recall[1] or k) < k:
        raise InputError(
            f"In {name}, {recall[1]} is the shortlist's length, which cannot hold the K = {k:,} "
            f"nearest. For the recall of the {recall[1]} nearest, give -k {recall[1]} (k=)."
        )


def value_of(scores: Scores, name: str, k: int) -> float:
    """A criterion that the run cannot give is an error, so that no gate passes for lack of it."""
    if name == "auc":
        if scores.auc is None:
            raise InputError(
                "There is no auc for a run that ends at some K, as one with lists of neighbours "
                "does. Name another criterion, such as recall."
            )
        return scores.auc
    if judged := _RELEVANCE.fullmatch(name):
        return scores.judged.estimate(judged[1], int(judged[2] or k)).value
    if recall := _RECALL.fullmatch(name):
        length = int(recall[1] or k)
        curve = scores.recall(k)
        check_shortlist(name, k)
        if length > curve.k[-1]:
            raise InputError(f"There is no {name}: the lists end at {curve.k[-1]:,}.")
        return curve.at(length)
    if name in scores.point_scores and name not in scores.curve_names:
        return float(scores.point_scores[name][:, scores.run.position_of(k)].mean())
    return scores[name].at(k)


def check_beyond_chance(scores: Scores, name: str, k: int, least: float, gate: str) -> None:
    """Refuse a gate that noise would pass, since there are too few rows for what it asks.

    One that asks no more than noise scores among any number of rows is the user's own choice.
    """
    run = scores.run
    if least <= (0.5 if name in ("trustworthiness", "continuity") else 0.0):
        return
    ceiling = _ceiling_of_chance(scores, name, k)
    if least <= ceiling:
        rows = count(run.n_points, "point")
        if len(run.rows) != run.n_points:
            rows += f" and {count(len(run.rows), 'query' if run.n_queries else 'sampled row')}"
        raise InputError(
            f"{gate} cannot tell a good embedding from noise: with {rows}, pure noise may score "
            f"{min(ceiling, 1):.3g}, and {least:.3g} would pass. Give more rows, or ask for a "
            "higher score or a smaller K."
        )


def _ceiling_of_chance(scores: Scores, name: str, k: int) -> float:
    run = scores.run
    n_terms = float(len(run.rows))
    if not run.n_queries:  # two points that list each other are one piece of evidence
        n_terms /= 1 + len(run.rows) / run.n_points
    unit = 1.0
    if judged := _RELEVANCE.fullmatch(name):
        measure = judged[1].removesuffix("_kept")
        k = int(judged[2] or k)
        mean, variance = chance.of_relevance(measure, scores.judged.ideal, run.n_points, k)
        n_terms = len(scores.judged.queries)
        if judged[1] != measure:
            unit = scores.judged.estimate(f"full_{measure}", k).value
    elif recall := _RECALL.fullmatch(name):
        mean, variance = chance.of_recall(run.n_ranks, k, int(recall[1] or k))
    elif name == "auc":
        mean, variance = chance.of_criterion(AREA, run.n_ranks, run.n_ranks - 1)
    else:
        mean, variance = chance.of_criterion(name, run.n_ranks, k)
    return float(mean + _RARELY * np.sqrt(variance / n_terms)) / unit

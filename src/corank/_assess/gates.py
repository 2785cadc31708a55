"""What a gate or a scorer asks of a run: a criterion by its name, and whether noise would pass."""

import re

import numpy as np

from corank._assess.scores import Scores
from corank._core.arrays import Array
from corank._core.engine.sources import source_for
from corank._core.errors import InputError, option
from corank._core.measures.criteria import AREA, CRITERIA, HIGHER
from corank._core.measures.sums import worst_excess
from corank._core.problem import Problem
from corank._core.text import count

_RECALL = re.compile(r"recall(?:@([1-9][0-9]{0,8}))?")
_RELEVANCE = re.compile(r"((?:ndcg|mrr)(?:_kept)?)(?:@([1-9][0-9]{0,8}))?")
OF_RELEVANCE = ("ndcg", "ndcg_kept", "mrr", "mrr_kept")
_RARELY = 2.33  # standard errors above its mean, which noise reaches in one run of a hundred

_ROWS = 25  # that are asked whether any point is nearer to them than another

Moments = tuple[float, float]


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
            f"nearest. For the recall of the {recall[1]} nearest, give "
            f"{option('k', int(recall[1]))}."
        )


def value_of(scores: Scores, name: str, k: int) -> float:
    """The value of the criterion that a gate names.

    A criterion that the run cannot give is an error, so that no gate passes for lack of it.
    """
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
        mean, variance = of_relevance(measure, scores.judged.ideal, run.n_points, k)
        n_terms = len(scores.judged.queries)
        if judged[1] != measure:
            unit = scores.judged.estimate(f"full_{measure}", k).value
    elif recall := _RECALL.fullmatch(name):
        mean, variance = of_recall(run.n_ranks, k, int(recall[1] or k))
    elif name == "auc":
        mean, variance = of_criterion(AREA, run.n_ranks, run.n_ranks - 1)
    else:
        mean, variance = of_criterion(name, run.n_ranks, k)
    return float(mean + _RARELY * np.sqrt(variance / n_terms)) / unit


def check_gateable(problem: Problem, *, uses_judgements: bool) -> None:
    """Refuse data or judgements that no gate can rest on, before the long work."""
    if problem.data.has_distances and _has_no_order(problem):
        raise InputError(
            "A gate cannot tell a good embedding from noise here: in the data, no point is nearer "
            "than any other. Are all its rows the same?"
        )
    judgements = problem.judgements
    if not uses_judgements or judgements is None:
        return
    n_strays = judgements.n_left_out + judgements.n_absent
    n_all = judgements.n_left_out + len(judgements.grades)
    if 2 * n_strays > n_all:
        total = count(n_all, "judgement")
        raise InputError(
            f"A gate cannot rest on these judgements: {n_strays:,} of the {total} "
            "name a query or a point that is not in the input. Check that they use the same IDs, "
            "or keep only those of these queries and points."
        )


def _has_no_order(problem: Problem) -> bool:
    """Whether most rows are equally far from all the points."""
    rows = problem.rows
    source = source_for(problem.data)
    first = 0 if rows.are_points else rows.n_points  # queries follow the points
    asked = first + np.unique(np.linspace(0, rows.count - 1, _ROWS).astype(np.int64))

    def is_flat(row: int, points: np.ndarray) -> bool:
        others = points[points != row]
        return bool(np.ptp(source.pairs(np.full(len(others), row), others)) == 0)

    everyone = np.arange(rows.n_points)
    # A few points settle nearly every row.
    flat = [is_flat(row, everyone[:50]) and is_flat(row, everyone) for row in asked]
    return 2 * sum(flat) > len(flat)


def of_recall(n: int, k: int, length: int) -> Moments:
    """The mean and variance of a row's recall by chance.

    The true K nearest that a list of this length holds are hypergeometric.
    """
    share = length / n
    return share, share * (1 - share) * (n - k) / max(n - 1, 1) / k


def of_criterion(name: str, n: int, k: int) -> Moments:
    mean, variance = of_recall(n, k, k)
    if name == "q_nx":
        return mean, variance
    if name == "lcmc":
        return 0.0, variance
    if name == "r_nx":
        return 0.0, variance / (1 - mean) ** 2
    if name == "u_d":  # each of the K keeps its very rank once in n times
        return 1 / n, 1 / (n * k)
    if name in ("trustworthiness", "continuity"):
        return _of_excess(n, k)
    if name == "auc_up_to":
        return _of_mean_of_r_nx(n, 1 / np.arange(1.0, k + 1))
    raise KeyError(name)


def _of_excess(n: int, k: int) -> Moments:
    """The mean and variance by chance of a row's trustworthiness or continuity.

    The K nearest in one space have K ranks in the other, drawn without replacement.
    """
    beyond = n - k
    mean = beyond * (beyond + 1) / 2 / n
    variance = beyond * (beyond + 1) * (2 * beyond + 1) / 6 / n - mean**2
    worst = float(worst_excess(n + 1, k))
    return 1 - k * mean / worst, k * variance * beyond / (n - 1) / worst**2


def _of_mean_of_r_nx(n: int, weights: Array) -> Moments:
    """The mean and variance by chance of a row's mean r_nx, with these weights for K = 1, 2, ...

    The counts of kept neighbours at K and at a larger L have the covariance
    K² (n - L)² / (n² (n - 1)), and r_nx is such a count times n / (K (n - K)).
    """
    k = np.arange(1.0, len(weights) + 1)
    odds = k / (n - k)
    below = np.cumsum(weights * odds) - weights * odds
    total = np.sum(weights**2) + 2 * np.sum(weights / odds * below)
    return 0.0, float(total / (n - 1) / weights.sum() ** 2)


def of_relevance(measure: str, ideal: Array, n: int, k: int) -> Moments:
    """The mean of nDCG or MRR by chance, and a bound on its variance.

    `ideal` has each query's grades, the highest first.
    """
    ranks = np.arange(1, k + 1)
    if measure == "mrr":
        hit = np.minimum(np.count_nonzero(ideal, axis=1)[:, None] / (n - ranks + 1), 1)
        none_before = np.cumprod(np.c_[np.ones(len(hit)), 1 - hit[:, :-1]], axis=1)
        means = np.sum(none_before * hit / ranks, axis=1)
    else:
        discounts = 1 / np.log2(ranks + 1)
        best = ideal[:, :k] @ discounts
        means = ideal.sum(axis=1) / n * discounts.sum() / np.where(best > 0, best, 1)
    # No term between 0 and 1 varies more than one that is either 0 or 1.
    return float(means.mean()), float(np.mean(means * (1 - means)))

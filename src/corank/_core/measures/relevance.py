"""nDCG and MRR, as trec_eval defines them. Each is a term for every query that has a judgement."""

from typing import NamedTuple

import numpy as np

from corank._core.arrays import Array
from corank._core.checks import whole_number
from corank._core.errors import InputError
from corank._core.measures.intervals import ENDLESS, Estimate, margins
from corank._core.problem import Judgements

TITLES = {"ndcg": "nDCG", "mrr": "MRR"}


def to_fetch(judgements: Judgements, depth: int, n_points: int) -> int:
    """How many results `gains_of` needs, to grade this many."""
    return min(depth + (judgements.own_points is not None), n_points)


def without_own_points(judgements: Judgements, queries: Array, results: Array) -> Array:
    """Take out of each query's results the point that has its own ID, as BEIR does."""
    if judgements.own_points is None:
        return results
    is_own = results == judgements.own_points[queries, None]
    order = np.argsort(is_own, axis=1, kind="stable")
    return np.take_along_axis(np.where(is_own, -1, results), order, axis=1)


def gains_of(judgements: Judgements, results: Array, depth: int) -> Array:
    """The grade of each result. `results` is [judged query, rank - 1] -> point, or -1."""
    queries = np.unique(judgements.queries)
    wanted = (queries[:, None] << 32) + without_own_points(judgements, queries, results)[:, :depth]
    known = (judgements.queries << 32) + judgements.points
    places = np.searchsorted(known, wanted).clip(max=len(known) - 1)
    return np.where(known[places] == wanted, judgements.grades[places], 0.0)


def ideal_gains(judgements: Judgements, depth: int) -> Array:
    """The gains of a search that returns the most relevant points first."""
    _, firsts, rows = np.unique(judgements.queries, return_index=True, return_inverse=True)
    grades = judgements.grades[np.lexsort((-judgements.grades, rows))]
    ranks = np.arange(len(rows)) - firsts[rows]
    ideal = np.zeros((len(firsts), depth))
    ideal[rows[ranks < depth], ranks[ranks < depth]] = grades[ranks < depth]
    return ideal


def terms(measure: str, gains: Array, ideal: Array, k: int) -> Array:
    """Each query's nDCG or reciprocal rank, over its first K results."""
    ranks = np.arange(1, k + 1)
    if measure == "mrr":
        return np.max((gains[:, :k] > 0) / ranks, axis=1)
    reached, best = (own[:, :k] @ (1 / np.log2(ranks + 1)) for own in (gains, ideal))
    return reached / np.where(best > 0, best, 1)


class Relevance(NamedTuple):
    """Grades, each as [judged query, rank - 1]."""

    queries: Array  # their rows
    ideal: Array
    in_data: Array
    in_embedding: Array

    @property
    def depth(self) -> int:
        return int(min(self.in_data.shape[1], self.in_embedding.shape[1]))

    def by_query(self, measure: str, k: int) -> tuple[Array, Array]:
        """Each query's term of the measure, in the data and in the embedding."""
        k = whole_number("K", k, 1, self.depth, f" for the {TITLES[measure]} of this run")
        in_data, embedded = (terms(measure, own, self.ideal, k) for own in self[2:])
        return in_data, embedded

    def estimates(self, k: int) -> dict[str, Estimate]:
        """Each measure, that of the full vectors, and the first as a share of the second."""
        found: dict[str, Estimate] = {}
        for measure in TITLES:
            in_data, embedded = self.by_query(measure, k)
            found |= {measure: _mean(embedded), f"full_{measure}": _mean(in_data)}
            if in_data.any():
                found[f"{measure}_kept"] = _ratio(embedded, in_data)
        return found

    def estimate(self, name: str, k: int) -> Estimate:
        if (found := self.estimates(k).get(name)) is None:
            raise InputError(
                f"There is no {name}: the full vectors find no relevant point among the first "
                f"{k:,}. Do the judgements count the same rows, from 0?"
            )
        return found


def _mean(values: Array) -> Estimate:
    mean = float(values.mean())
    reach = margins(values, ENDLESS, 0)
    low, high = reach.around(mean)
    return Estimate(mean, (max(low, 0.0), min(high, 1.0)), bool(reach.holds))


def _ratio(above: Array, below: Array) -> Estimate:
    """Estimate the ratio of two means.

    Both are of the same queries, so the interval is that of each query's difference.
    """
    ratio = float(above.mean() / below.mean())
    reach = margins((above - ratio * below) / below.mean(), ENDLESS)
    return Estimate(ratio, reach.around(ratio), bool(reach.holds))

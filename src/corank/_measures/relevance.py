"""nDCG and MRR, as trec_eval defines them. Each is a term for every query that has a judgement."""

import numpy as np

from corank._base.arrays import Array
from corank._inputs.judgements import Judgements

TITLES = {"ndcg": "nDCG", "mrr": "MRR"}


def gains_of(judgements: Judgements, results: Array) -> Array:
    """`results` is [judged query, rank - 1] -> point, or -1. Returns the grade of each."""
    wanted = (np.unique(judgements.queries)[:, None] << 32) + results
    known = (judgements.queries << 32) + judgements.points
    places = np.searchsorted(known, wanted).clip(max=len(known) - 1)
    return np.where(known[places] == wanted, judgements.grades[places], 0.0)


def ideal_gains(judgements: Judgements, depth: int) -> Array:
    """Those of a search that returns the most relevant points first."""
    _, firsts, rows = np.unique(judgements.queries, return_index=True, return_inverse=True)
    grades = judgements.grades[np.lexsort((-judgements.grades, rows))]
    ranks = np.arange(len(rows)) - firsts[rows]
    ideal = np.zeros((len(firsts), depth))
    ideal[rows[ranks < depth], ranks[ranks < depth]] = grades[ranks < depth]
    return ideal


def terms(measure: str, gains: Array, ideal: Array, k: int) -> Array:
    """Only the first K results count."""
    ranks = np.arange(1, k + 1)
    if measure == "mrr":
        return np.max((gains[:, :k] > 0) / ranks, axis=1)
    reached, best = (own[:, :k] @ (1 / np.log2(ranks + 1)) for own in (gains, ideal))
    return reached / np.where(best > 0, best, 1)

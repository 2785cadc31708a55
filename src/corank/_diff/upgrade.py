"""Is the new model better? Each judged query's nDCG under both, and the paired interval."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from corank._core.arrays import Array
from corank._core.measures.relevance import Relevance
from corank._diff.sentences import BETTER, UNCLEAR, WORSE

_FEWEST_CHANGED = 6  # if fewer all go one way, chance does so too in one trial of twenty


def by_query(judged: Relevance, k: int) -> tuple[Array, dict[str, list[Any]]]:
    """The rows of the judged queries, the most harmed first, and their columns in that order."""
    old, new = judged.by_query("ndcg", k)
    change = np.where(np.isclose(new, old, rtol=0, atol=1e-12), 0.0, new - old)
    old_rank, new_rank = (_first_relevant(gains[:, : judged.depth]) for gains in judged[2:])
    # Of those that lost as much, the one whose answer fell farthest comes first.
    order = np.lexsort((-new_rank, change))
    columns: dict[str, list[Any]] = {
        "old_ndcg": old[order].tolist(),
        "new_ndcg": new[order].tolist(),
        "change": change[order].tolist(),
    }
    for name, ranks in (("old_answer_rank", old_rank), ("new_answer_rank", new_rank)):
        columns[name] = [rank if rank <= judged.depth else None for rank in ranks[order].tolist()]
    return judged.queries[order], columns


def _first_relevant(gains: Array) -> Array:
    """The rank of each query's first relevant result, or one beyond the last."""
    return np.asarray(np.c_[gains > 0, np.ones(len(gains), bool)].argmax(axis=1) + 1)


def upgrade_of(columns: dict[str, list[Any]], k: int, depth: int) -> dict[str, Any]:
    old, new, change = (np.array(columns[name]) for name in ("old_ndcg", "new_ndcg", "change"))
    mean = float(change.mean())
    # Student's interval, as in the paired t-test that is usual for search.
    n = len(change)
    reach = float(stdtrit(n - 1, 0.975) * change.std(ddof=1) / np.sqrt(n)) if n > 1 else 2.0
    low = mean - reach
    high = mean + reach
    answer = UNCLEAR
    if np.count_nonzero(change) >= _FEWEST_CHANGED and not low <= 0 <= high:
        answer = BETTER if mean > 0 else WORSE
    return {
        "answer": answer,
        "k": k,
        "depth": depth,
        "n_queries": len(change),
        "old": float(old.mean()),
        "new": float(new.mean()),
        "change": mean,
        "change_interval": [max(low, -1.0), min(high, 1.0)],
        "better": int(np.sum(change > 0)),
        "worse": int(np.sum(change < 0)),
        "lost_answer": int(np.sum((old > 0) & (new == 0))),
        "gained_answer": int(np.sum((old == 0) & (new > 0))),
    }

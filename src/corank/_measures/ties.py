"""Whether the rule for ties matters: rank some rows under both rules, and compare."""

import numpy as np

from corank._arrays import Array
from corank._engine.job import Job
from corank._engine.threads import in_order, split
from corank._measures.pointwise import point_areas

MATTERS = 0.01  # of auc
_FEWEST_ROWS, _MOST_ROWS = 96, 384
_FREE_PAIRS = 1 << 20


def tie_effects(job: Job, rows: Array, seed: int, threads: int) -> list[float]:
    """For each embedding, auc with ties broken by index less auc with ties broken at random."""
    count = np.clip(max(len(rows) // 48, _FREE_PAIRS // job.request.n), _FEWEST_ROWS, _MOST_ROWS)
    chosen = np.random.default_rng(seed).choice(rows, min(count, len(rows)), replace=False)

    def areas(rule: Job) -> Array:
        chunks = split(chosen, min(rule.chunk_rows, -(-len(chosen) // threads)))
        sums = [
            [point_areas(tally.records, rule.request) for tally in tallies]
            for tallies in in_order(rule.tally, chunks, threads)
        ]
        return np.asarray(np.hstack(sums).mean(axis=1))

    return [float(effect) for effect in areas(job) - areas(job.with_tie_seed(seed))]

"""Criteria that compare distances, where the rest of corank compares their ranks."""

import math
from typing import Any

import numpy as np

from corank._base import checks
from corank._base.arrays import Array
from corank._base.checks import AUTO, DEFAULT_METRIC
from corank._base.clusters import sample_rows
from corank._base.progress import Report, reporting
from corank._engine.lengths import Lengths
from corank._engine.threads import in_order
from corank._inputs.given import ALONE, Given
from corank._inputs.prepare import prepare
from corank._measures.correlation import spearman
from corank._record.distances import DistanceCriteria, Shepard
from corank._spaces.metrics import MetricLike
from corank._spaces.validation import MAX_POINTS

ALL_PAIRS_UP_TO = 2000  # points
SAMPLED_PAIRS = 1_000_000


def distance_criteria(
    data: Any,
    embedding: Any,
    *,
    metric: MetricLike = DEFAULT_METRIC,
    embedding_metric: MetricLike = AUTO,
    scale: bool = False,
    sample: int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | Report = True,
) -> DistanceCriteria:
    """Stress, Sammon's stress, the rank correlation of distances and a Shepard diagram's points.

    Memory is linear in the number of points.

    Parameters
    ----------
    data, embedding, metric, embedding_metric, scale, seed, n_jobs, progress
        As for `assess`.
    sample
        Sum the stresses over this many rows, each against all points, and not over all pairs.

    Returns
    -------
    DistanceCriteria

    Examples
    --------
    >>> import corank
    >>> found = corank.distance_criteria([0, 1, 3], [0, 2, 6])
    >>> found.stress, found.sammon_stress, found.rank_correlation
    (0.0, 1.0, 1.0)
    """
    threads = checks.thread_count(n_jobs)
    rng = np.random.default_rng(checks.seed(seed))
    inputs = Given(
        data=data,
        embeddings={ALONE: embedding},
        metric=metric,
        embedding_metric=embedding_metric,
        scale=scale,
    )
    spaces = prepare(inputs).spaces
    n = spaces[0].n
    rows = sample_rows(
        n, n if sample is None else checks.whole_number("sample", sample, 2, MAX_POINTS), rng
    )
    all_pairs = len(rows) == n <= ALL_PAIRS_UP_TO
    given, embedded = (Lengths(space, exact=all_pairs) for space in spaces)
    each = min(-(-SAMPLED_PAIRS // len(rows)), n - 1)

    # Sums of residuals from a first guess of the factor do not cancel when the fit is good.
    first = given.tile(rows[:1])
    first_found = embedded.tile(rows[:1])
    guess = first.sum() / first_found.sum() if first_found.any() else 1.0
    ratio = embedded.scale / given.scale

    def measure(task: tuple[Array, np.random.Generator]) -> tuple[Array, Array, Array]:
        block, own_rng = task
        delta = given.tile(block)
        d = embedded.tile(block)
        picked: Any = block[:, None] < np.arange(n)
        if not all_pairs:
            others = block[:, None] + own_rng.integers(1, n, (len(block), each))
            picked = np.arange(len(block))[:, None], others % n
        return _sums(delta, d, guess, ratio), delta[picked].ravel(), d[picked].ravel()

    blocks = given.blocks(rows)
    parts = []
    with reporting(progress, task="Measured", steps="blocks of distances") as report:
        for part in in_order(measure, zip(blocks, rng.spawn(len(blocks)), strict=True), threads):
            parts.append(part)
            report(len(parts), len(blocks))
    sums, deltas, ds = zip(*parts, strict=True)
    squares, found_squares, residual, cross, sammon, total = map(float, np.sum(sums, axis=0))
    least = residual - (cross**2 / found_squares if found_squares else 0)
    shepard = Shepard(np.concatenate(deltas) * given.scale, np.concatenate(ds) * embedded.scale)
    return DistanceCriteria(
        math.sqrt(min(max(least / squares, 0), 1)) if squares else None,
        sammon / total if total and math.isfinite(sammon) else None,
        spearman(*shepard),
        all_pairs,
        shepard,
    )


def _sums(delta: Array, d: Array, guess: float, ratio: float) -> Array:
    residual = delta - guess * d
    products = ((delta, delta), (d, d), (residual, residual), (residual, d))
    with np.errstate(over="ignore", invalid="ignore"):
        errors = np.divide((delta - ratio * d) ** 2, delta, np.zeros(d.shape), where=delta > 0)
        return np.array(
            [*(np.einsum("ij,ij", *two) for two in products), errors.sum(), delta.sum()]
        )

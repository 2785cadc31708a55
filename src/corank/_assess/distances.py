"""`distance_criteria`, which compares distances where the rest of corank compares their ranks."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from corank._core import checks
from corank._core.arrays import Array
from corank._core.checks import AUTO, DEFAULT_METRIC
from corank._core.engine.queries import Lengths
from corank._core.engine.threads import in_order
from corank._core.linear import sample_rows
from corank._core.measures.layout import spearman
from corank._core.pickling import stored
from corank._core.problem import ALONE
from corank._core.progress import Report, reporting
from corank._core.spaces.metrics import MetricLike
from corank._core.spaces.spaces import Space
from corank._core.spaces.validation import MAX_POINTS
from corank._read.given import Given
from corank._read.prepare import prepare
from corank._show.result import Detail, Result, Section, fields_grid, said

if TYPE_CHECKING:
    import pandas as pd

ALL_PAIRS_UP_TO = 2000  # points
SAMPLED_PAIRS = 1_000_000


@stored
class Shepard(NamedTuple):
    """The distances of the same pairs in both spaces: the points of a Shepard diagram."""

    data: Array
    embedding: Array


@stored
@dataclass(frozen=True, eq=False, repr=False)
class DistanceCriteria(Result):
    """With δ a pair's distance in the data and d in the embedding:

    - `stress` is the root of Σ(δ - a·d)² / Σδ², at the factor a that makes it least.
    - `sammon_stress` is Σ(δ - d)²/δ / Σδ, over the pairs with δ > 0. It depends on the scale.
    - `rank_correlation` is Spearman's, of the pairs in `shepard`. Those are all pairs up to 2,000
      points, which `all_pairs` says, and else a seeded sample of about a million.

    A value is None where it is undefined, because the distances are all zero or all equal.
    """

    stress: float | None
    sammon_stress: float | None
    rank_correlation: float | None
    all_pairs: bool
    shepard: Shepard = field(repr=False)

    _question = "Are the distances kept?"

    @property
    def verdict(self) -> str:
        """The values in words."""
        values = {
            "Stress at the best scale": self.stress,
            "Rank correlation of distances": self.rank_correlation,
        }
        known = [f"{title}: {value:.4g}." for title, value in values.items() if value is not None]
        return " ".join(known) or "The distances are all zero, so no criterion is defined."

    def to_frame(self) -> "pd.DataFrame":
        """The criteria as one row."""
        import pandas as pd

        return pd.DataFrame([self.to_dict()])

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "shepard"}

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        return [said(self.verdict, style="answer"), fields_grid(self.to_dict())]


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
    return criteria_between(spaces, rows, rng, threads, progress=progress)


def criteria_between(
    spaces: list[Space],
    rows: Array,
    rng: np.random.Generator,
    threads: int,
    *,
    progress: bool | Report,
) -> DistanceCriteria:
    """Compare the distances of these rows to all points, in the data and in the embedding."""
    n = spaces[0].n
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

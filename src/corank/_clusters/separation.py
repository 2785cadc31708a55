"""Whether two groups of points are separate in the data."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from corank._clusters.relations import Relations
from corank._core import checks
from corank._core.arrays import Array
from corank._core.checks import DEFAULT_METRIC
from corank._core.errors import InputError
from corank._core.graph.study import Studies, why_no_structure
from corank._core.graph.tuning import FALSE, REAL, SEPARATE, UNCLEAR
from corank._core.machine import one_blas_thread
from corank._core.pickling import stored
from corank._core.spaces.metrics import MetricLike
from corank._core.spaces.spaces import Space
from corank._core.text import count
from corank._read.prepare import one_space
from corank._show.result import Detail, Result, Section, fields_grid, said, versions

if TYPE_CHECKING:
    import pandas as pd


class _Separation(NamedTuple):
    answer: str  # "real", "false" or "unclear"
    evidence: str
    shared: float | None = None  # only in what release 0.3 stored
    density: float | None = None  # likewise
    relation: str = UNCLEAR  # or "separate", "linked" or "indistinct"
    links: int | None = None
    expected_links: int | None = None
    connectivity: float | None = None
    connectivity_low: float | None = None
    connectivity_high: float | None = None
    effect_size: float | None = None
    effect_size_low: float | None = None
    effect_size_high: float | None = None


@stored
class Separation(_Separation, Result):
    """Whether two groups are separate in the data. `corank.separation` makes it."""

    __slots__ = ()
    _question = "Are these two groups separate?"

    @property
    def verdict(self) -> str:
        """The answer in words."""
        if self.answer == UNCLEAR:
            return f"It is unclear whether the gap between the two groups is real: {self.evidence}."
        return f"The gap between the two groups is {self.answer}: {self.evidence}."

    def to_frame(self) -> "pd.DataFrame":
        """One row, with a column for each field."""
        import pandas as pd

        return pd.DataFrame([self._asdict()])

    def to_dict(self) -> dict[str, Any]:
        """The fields and the verdict."""
        return versions() | {"verdict": self.verdict, **self._asdict()}

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        measures = {name: value for name, value in self._asdict().items() if name != "evidence"}
        return [said(self.verdict, style="answer"), fields_grid(measures)]


def separation(
    data: Any,
    first: Any,
    second: Any,
    *,
    metric: MetricLike = DEFAULT_METRIC,
    scale: bool = False,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Separation:
    """Is the gap between two groups real, or does the data run on from one to the other?

    The links across their border are compared with those across a cut through either group. So
    the groups may come from clustering the same data, or from a lasso on its map. The points
    between them count too: the two ends of a trajectory are linked.

    Parameters
    ----------
    data
        As for `assess`.
    first, second
        Each group as a mask with an entry for every point, or as a list of row numbers.
    metric, scale, n_jobs
        As for `assess`.
    seed
        Has no effect, since the answer follows from the data alone.

    Returns
    -------
    Separation
        Its `answer` is "real", "false" or "unclear", and its `evidence` says why. Its `relation` is
        "separate", "linked", "indistinct" or "unclear", and follows from its `connectivity` and
        its `effect_size`.

    Examples
    --------
    >>> import corank, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 10))
    >>> right = X[:, 0] > 0
    >>> corank.separation(X, right, ~right).answer
    'false'
    >>> X[right, 0] += 6
    >>> corank.separation(X, right, ~right).answer
    'real'
    """
    checks.seed(seed)
    threads = checks.thread_count(n_jobs)
    space = one_space(data, metric, scale=scale)
    ours = _rows("first", first, space.n)
    theirs = _rows("second", second, space.n)
    if len(both := np.intersect1d(ours, theirs)):
        raise InputError(f"The groups share {count(len(both), 'row')}, such as row {both[0]}.")
    if reason := why_no_structure(space):
        return Separation(UNCLEAR, f"nothing was tested: {reason}")
    codes = np.full(space.n, -1)
    codes[ours] = 0
    codes[theirs] = 1
    return separation_of(space, codes, threads)


def _rows(name: str, group: Any, n: int) -> Array:
    try:
        given = np.asarray(sorted(group) if isinstance(group, set) else group)
    except (ValueError, TypeError):  # ragged, or of mixed kinds
        given = np.empty((0, 0))
    if given.ndim != 1 or (given.size and given.dtype.kind not in "biu"):
        raise InputError(f"{name} must be a mask of True and False, or a list of row numbers.")
    if given.dtype.kind == "b" and len(given) != n:
        raise InputError(f"{name} is a mask of {len(given):,} for {count(n, 'point')}.")
    rows = np.flatnonzero(given) if given.dtype.kind == "b" else np.unique(given)
    if not len(rows):
        raise InputError(f"{name} has no points.")
    if rows[0] < 0 or rows[-1] >= n:
        wrong = rows[0] if rows[0] < 0 else rows[-1]
        raise InputError(f"{name} has row {wrong}, but the rows are 0 to {n - 1:,}.")
    if given.dtype.kind != "b" and len(given) == n and rows[-1] <= 1:
        raise InputError(f"{name} looks like a mask of 0 and 1. Give it as {name} == 1.")
    return rows.astype(np.int64)


def separation_of(space: Space, codes: Array, threads: int) -> Separation:
    """Judge the separation of the rows with the codes 0 and 1. All others have -1."""
    with one_blas_thread():
        study = Studies(space, threads).of_groups([codes])
        relations = Relations(study, study.of_nodes(codes), 2)
        border, evidence, _ = relations.between(0, 1)
        if border is None:
            return Separation(UNCLEAR, evidence)
        answer = FALSE if relations.is_continuous(0, 1) else UNCLEAR
        if relations.has_valley(0, 1):
            evidence += ", but the data has a valley between the two"
    return Separation(REAL if border.relation == SEPARATE else answer, evidence, **border._asdict())

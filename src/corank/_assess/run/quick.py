"""Curves over all K, from exact near ranks and the ranks among thinned sets of the points."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from corank._assess.record import Record
from corank._assess.run.passes import ranked_among
from corank._assess.run.plan import Execution, Plan
from corank._assess.run.ranking import Tallies, rank
from corank._assess.run.scoring import score
from corank._assess.scores import Control, CoRankingMatrix, Scores, StoredCurves
from corank._core.arrays import Array, is_sparse
from corank._core.checks import AUTO
from corank._core.engine.search import COUNT_UP_TO, can_count
from corank._core.engine.sources import source_for
from corank._core.measures.criteria import (
    AREA,
    KNN_GAIN,
    MEAN,
    class_terms_on_grid,
    formulas,
    terms_on_grid,
)
from corank._core.measures.intervals import margins, with_unseen_rows
from corank._core.measures.sums import Sums, log_mean, running_mean
from corank._core.problem import Problem
from corank._core.spaces.spaces import PointSpace
from corank._show.curve import Band

# These hardly change when all ranks are multiplied by one factor. The other criteria count exact
# ranks, and end with the near ones.
_SCALE_FREE = ("q_nx", "trustworthiness", "continuity", "b_nx", "knn_accuracy", KNN_GAIN)
_DERIVED = ("lcmc", "r_nx", AREA, MEAN)

# Of a curve's second difference over two such spreads. Rounding lowers a smooth peak by an eighth
# of that, and a sharp one by a fifth, and the curve that is measured is itself rounded.
_BENT = 0.5
_STEP = 4  # from one set to the next
_SORTED_UP_TO = 24_000  # points, among which thinning saves no time
_LAST_UP_TO = 64_000  # points of the last set. A thinned cluster of 200 or more keeps its peak.


class Level(NamedTuple):
    sums: Sums
    factor: float  # rank k here stands for rank k * factor among all points


class _Terms(NamedTuple):
    """Of one criterion, on a grid of K."""

    k: Array
    rows: Array  # [row, K]
    bend: Array  # by how much thinning may have rounded the curve, up or down
    luck: Array  # and by how much the thinned set itself may err


class _Curves(Mapping[str, Array]):
    """Each is laid out over all K when it is asked for."""

    def __init__(self, near: Scores, levels: list[Level]) -> None:
        self._near = near
        self._levels = levels
        self._n = near.run.n_points

    def __iter__(self) -> Iterator[str]:
        return iter(self._near.curve_names)

    def __len__(self) -> int:
        return len(self._near.curve_names)

    def __getitem__(self, name: str) -> Array:
        n = self._n
        if name in (AREA, MEAN):
            return running_mean(self["r_nx"], -1 if name == AREA else 0)
        if name not in (*_SCALE_FREE, *_DERIVED):
            sums = self._near.curves
            is_rough = isinstance(sums, Sums) and sums.request.estimates_far_ranks
            return self._near[name].values[: len(self._near["q_nx"]) if is_rough else None]
        k = np.arange(1.0, n if name not in ("r_nx", "trustworthiness", "continuity") else n - 1)
        if name not in ("q_nx", "lcmc"):
            return np.interp(k, *self._known(name))
        # These follow from r_nx, so that the three stay one curve.
        kept = 1 - (1 - np.interp(k, *self._known("r_nx"))) * (n - 1 - k) / (n - 1)
        values = kept if name == "q_nx" else kept - k / (n - 1)
        exact = self._near[name].values
        values[: len(exact)] = exact
        return np.asarray(values)

    def _known(self, name: str) -> tuple[Array, Array]:
        k = self._near[name].k.astype(float)
        values = self._near[name].values
        for sums, factor in self._levels:
            own = formulas(sums)[name]()
            at = np.arange(1, len(own) + 1) * factor
            k, values = np.r_[k, at[at > k[-1]]], np.r_[values, own[at > k[-1]]]
        return k, values


def stitched(near: Scores, levels: list[Level]) -> Scores:
    assert isinstance(near.curves, Sums)
    n = near.run.n_points
    curves = _Curves(near, levels)
    k = np.arange(1, n)
    q_nx = curves["q_nx"]
    r_nx = curves["r_nx"]
    terms = _all_terms([Level(near.curves, 1), *levels], near)
    areas = _running_means(terms["r_nx"])
    area = log_mean(k[:-1], r_nx)
    k_max = int(np.argmax(q_nx - k / (n - 1))) + 1
    bands = {name: _band(own, n) for name, own in (terms | areas).items()}
    point_areas = areas[AREA].rows[:, -1]
    return replace(
        near,
        curves=StoredCurves(k, curves, {}),
        bands=near.bands | bands | {"lcmc": bands["q_nx"]},
        shared=np.rint(q_nx * k * len(near.run.rows)).astype(np.int64),
        point_areas=point_areas + (area - point_areas.mean()),
        added_scores=near.added_scores
        and near.added_scores | {"auc": near.added_scores["auc"] * np.nan},
        matrix=CoRankingMatrix(near.matrix.corner, *_binned(levels[-1], n)),
        scalars=replace(
            near.scalars,
            area=area,
            k_max=k_max,
            q_local=float(q_nx[:k_max].mean()),
            q_global=float(q_nx[k_max - 1 :].mean()),
        ),
    )


def _all_terms(levels: list[Level], near: Scores) -> dict[str, _Terms]:
    labels = near.run.labels
    found: dict[str, _Terms] = {}
    for sums, factor in levels:
        records = sums.tally.records
        request = sums.request
        own = {name: rows for name, rows, _ in terms_on_grid(records, request)}
        if labels is not None and sums.labelled:
            own |= class_terms_on_grid(records[labels.codes >= 0], request)
        for name in own.keys() & {*_SCALE_FREE, "r_nx"}:
            grid = np.array(request.grid[: own[name].shape[1]])
            bend = luck = np.zeros(len(grid))
            if factor > 1:
                values = formulas(sums)[name]()
                bend = _bend(values, grid)
                luck = _luck(values[grid - 1], request.n, factor)
            new = _Terms(grid * factor, own[name], bend, luck)
            if name in found:
                later = new.k > found[name].k[-1]
                parts = zip(found[name], new, strict=True)
                new = _Terms(*(np.concatenate([a, b[..., later]], axis=-1) for a, b in parts))
            found[name] = new
    return found


def _bend(values: Array, k: Array) -> Array:
    """Estimate the error that thinning gives a curve at each K.

    The k-th of a thinned set lies about √k ranks off, which rounds the curve's bends.
    """
    every = np.arange(1, len(values) + 1)
    reach = np.minimum(2 * np.sqrt(k), np.minimum(k - 1, len(values) - k))
    below, above = (np.interp(k + step, every, values) for step in (-reach, reach))
    return np.asarray(_BENT * (below + above - 2 * values[k - 1]))


def _luck(shares: Array, n_thinned: int, factor: float) -> Array:
    """The 95% margin of a share among so many random points.

    All rows meet the same thinned set, so their spread does not show how that set erred. Evenly
    chosen points err less.
    """
    shares = abs(shares).clip(max=1)
    return np.asarray(1.96 * np.sqrt(shares * (1 - shares) * (1 - 1 / factor) / n_thinned))


def _running_means(r_nx: _Terms) -> dict[str, _Terms]:
    """Compute the running area and the running mean of r_nx.

    Between the K of the grid, a row's r_nx is taken as a line.
    """
    from scipy.special import digamma

    middles = np.c_[r_nx.rows[:, :1], (r_nx.rows[:, 1:] + r_nx.rows[:, :-1]) / 2]
    steps = np.where(np.diff(r_nx.k, prepend=0) == 1, r_nx.rows, middles)
    means = {}
    for name, totals in ((AREA, digamma(r_nx.k + 1) - digamma(1)), (MEAN, r_nx.k)):
        weights = np.diff(totals, prepend=0)
        # What rounding takes from a peak it gives to its flanks, so the bends keep their signs.
        parts = (np.cumsum(x * weights, axis=-1) / totals for x in (steps, r_nx.bend, r_nx.luck))
        means[name] = _Terms(r_nx.k, *parts)
    return means


def _band(terms: _Terms, n: int) -> Band:
    reach = with_unseen_rows(margins(terms.rows, n), terms.rows, n)
    below, above = (np.sqrt(side**2 + terms.bend**2 + terms.luck**2) for side in reach[:2])
    return Band(np.rint(terms.k).astype(np.int64), below, above, reach.holds)


def _binned(last: Level, n: int) -> tuple[Array, Array]:
    request = last.sums.request
    edges = np.minimum(np.arange(request.bins + 1) << request.bin_shift, request.n - 1)
    counts = np.rint(last.sums.tally.binned * last.factor).astype(np.int64)
    return counts, np.minimum(np.rint(edges * last.factor).astype(np.int64) + 1, n)


def thins(problem: Problem, plan: Plan) -> bool:
    """Whether a quick run estimates its far ranks among thinned sets of the points.

    Otherwise the sampled rows are sorted among all points, which is slower and just as good.
    """
    options = plan.options
    tests = [*plan.embedding_ties.values(), *plan.control_ties.values()]
    if not options.quick or options.up_to_k is not None or not problem.rows.are_points:
        return False
    if problem.data.n <= _SORTED_UP_TO or _STEP * (options.sample or 0) > _SORTED_UP_TO:
        return False
    if options.ties not in (AUTO, "index") or any(test.is_shuffled for test in tests):
        return False
    if not all(isinstance(space, PointSpace) for space in problem.spaces):
        return False
    # Sparse rows are sorted for their nearest. That still saves sorting those of every map.
    is_sorted = is_sparse(problem.data.values) and _are_maps(problem)
    counted = problem.spaces[1:] if is_sorted else problem.spaces
    return can_count(list(map(source_for, counted)), max(options.k))


def _are_maps(problem: Problem) -> bool:
    return all(space.info.is_map for space in problem.embeddings.values())


def estimate(problem: Problem, plan: Plan, execution: Execution) -> tuple[Record, Tallies]:
    """Count the near ranks, and estimate the far ones among thinned sets.

    It takes seconds, so it runs on this machine and keeps no checkpoint.
    """
    # A search's shortlists are read from the far ranks, so there those must be exact.
    are_maps = _are_maps(problem)
    near = replace(
        plan, options=replace(plan.options, up_to_k=COUNT_UP_TO), estimates_far_ranks=are_maps
    )
    tallies = rank(problem, near, execution._replace(backend=None, checkpoint=None))
    return _with_far_ranks(
        problem, plan, near, score(problem, near, tallies), execution.threads
    ), tallies


def _with_far_ranks(
    problem: Problem, plan: Plan, near_plan: Plan, near: Record, threads: int
) -> Record:
    spaces = problem.embeddings | plan.controls.spaces
    rows = near.run.rows
    levels: dict[str, list[Level]] = {name: [] for name in spaces}
    for points, is_last in _thinned_sets(problem, rows, plan.options.seed):
        found = ranked_among(problem, spaces, points, rows, plan if is_last else near_plan, threads)
        for name, sums in zip(spaces, found, strict=True):
            levels[name].append(Level(sums, (problem.data.n - 1) / (len(points) - 1)))

    run = replace(near.run, options=plan.options)

    def whole(name: str, scores: Scores) -> Scores:
        return replace(stitched(scores, levels[name]), run=run)

    controls = {name: Control(name, whole(name, one)) for name, one in near.controls.items()}
    embeddings = {}
    for name, scores in near.embeddings.items():
        own = {
            kind: controls[one.name] if isinstance(one, Control) else one
            for kind, one in scores.controls.items()
        }
        embeddings[name] = replace(whole(name, scores), controls=own)
    return replace(near, run=run, embeddings=embeddings)


def _thinned_sets(problem: Problem, rows: Array, seed: int) -> list[tuple[Array, bool]]:
    """List ever thinner sets of the points, each with whether it is the last.

    Each holds the sampled rows.

    The points are taken evenly along the first embedding, so each of its clusters gets its share.
    """
    first = next(iter(problem.embeddings.values()))
    assert isinstance(first, PointSpace)
    order = _along_a_curve(first)
    sets = []
    start = int(np.random.default_rng([seed, 5]).integers(1 << 30))
    step = _STEP
    while True:
        is_last = len(order) // step <= _LAST_UP_TO
        is_kept = np.zeros(len(order), bool)
        is_kept[order[start % step :: step]] = is_kept[rows] = True
        sets.append((np.flatnonzero(is_kept), is_last))
        if is_last:
            return sets
        step *= _STEP


def _along_a_curve(space: PointSpace) -> Array:
    """Order the points in strips of their first column, each strip sorted by the second."""
    columns = np.concatenate([space.raw(rows)[:, :2].copy() for rows in space.blocks(1 << 20)])
    edges = np.quantile(columns[:: len(columns) // 10_000 + 1, 0], np.linspace(0, 1, 65)[1:-1])
    by_second = np.argsort(columns[:, -1], kind="stable")
    strips = np.searchsorted(edges, columns[by_second, 0]).astype(np.uint8)
    return np.asarray(by_second[np.argsort(strips, kind="stable")])

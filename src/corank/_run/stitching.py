"""Curves over all K, from exact near ranks and the ranks among thinned sets of the points."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from corank._base.arrays import Array
from corank._measures.criteria import AREA, KNN_GAIN, MEAN, formulas
from corank._measures.intervals import margins
from corank._measures.pointwise import class_terms_on_grid, terms_on_grid
from corank._measures.sums import Sums, log_mean, running_mean
from corank._record.curve import Band
from corank._record.scores import CoRankingMatrix, Scores, StoredCurves

# These hardly change when all ranks are multiplied by one factor. The other criteria count exact
# ranks, and end with the near ones.
_SCALE_FREE = ("q_nx", "trustworthiness", "continuity", "b_nx", "knn_accuracy", KNN_GAIN)
_DERIVED = ("lcmc", "r_nx", AREA, MEAN)


class Level(NamedTuple):
    sums: Sums
    factor: float  # rank k here stands for rank k * factor among all points


class _Terms(NamedTuple):
    """Of one criterion, on a grid of K."""

    k: Array
    rows: Array  # [row, K]
    blur: Array  # by how much thinning may have moved the mean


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
    found = dict[str, _Terms]()
    for sums, factor in levels:
        records = sums.tally.records
        request = sums.request
        own = {name: rows for name, rows, _ in terms_on_grid(records, request)}
        if labels is not None and sums.labelled:
            own |= class_terms_on_grid(records[labels.codes >= 0], request)
        for name in own.keys() & {*_SCALE_FREE, "r_nx"}:
            grid = np.array(request.grid[: own[name].shape[1]])
            blur = np.zeros(len(grid))
            if factor > 1:
                values = formulas(sums)[name]()
                blur = np.hypot(_blur(values, grid), _luck(values[grid - 1], request.n, factor))
            new = _Terms(grid * factor, own[name], blur)
            if name in found:
                later = new.k > found[name].k[-1]
                parts = zip(found[name], new, strict=True)
                new = _Terms(*(np.concatenate([a, b[..., later]], axis=-1) for a, b in parts))
            found[name] = new
    return found


def _blur(values: Array, k: Array) -> Array:
    """The k-th of a thinned set lies about √k ranks off, which rounds the curve's bends."""
    every = np.arange(1, len(values) + 1)
    reach = np.minimum(2 * np.sqrt(k), np.minimum(k - 1, len(values) - k))
    below, above = (np.interp(k + step, every, values) for step in (-reach, reach))
    return np.asarray(abs(below + above - 2 * values[k - 1]))


def _luck(shares: Array, n_thinned: int, factor: float) -> Array:
    """All rows meet the same thinned set, so their spread does not show how that set erred.

    This is the 95% margin of a share among so many random points. Evenly chosen ones err less.
    """
    shares = abs(shares).clip(max=1)
    return np.asarray(1.96 * np.sqrt(shares * (1 - shares) * (1 - 1 / factor) / n_thinned))


def _running_means(r_nx: _Terms) -> dict[str, _Terms]:
    """Between the K of the grid, a row's r_nx is taken as a line."""
    from scipy.special import digamma

    middles = np.c_[r_nx.rows[:, :1], (r_nx.rows[:, 1:] + r_nx.rows[:, :-1]) / 2]
    steps = np.where(np.diff(r_nx.k, prepend=0) == 1, r_nx.rows, middles)
    means = {}
    for name, totals in ((AREA, digamma(r_nx.k + 1) - digamma(1)), (MEAN, r_nx.k)):
        weights = np.diff(totals, prepend=0)
        rows, blur = (np.cumsum(x * weights, axis=-1) / totals for x in (steps, r_nx.blur))
        means[name] = _Terms(r_nx.k, rows, blur)
    return means


def _band(terms: _Terms, n: int) -> Band:
    reach = margins(terms.rows, n)
    below, above = (np.hypot(side, terms.blur) for side in reach[:2])
    return Band(np.rint(terms.k).astype(np.int64), below, above, reach.holds)


def _binned(last: Level, n: int) -> tuple[Array, Array]:
    request = last.sums.request
    edges = np.minimum(np.arange(request.bins + 1) << request.bin_shift, request.n - 1)
    counts = np.rint(last.sums.tally.binned * last.factor).astype(np.int64)
    return counts, np.minimum(np.rint(edges * last.factor).astype(np.int64) + 1, n)

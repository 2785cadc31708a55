"""The table of criteria. Results, tables, JSON, figures, the scorer, the gate and the page read it.

A new criterion is one entry here. docs/criteria.md has the definitions.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Flag, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.request import Request
from corank._core.engine.tally import LARGER, SMALLER
from corank._core.measures.sums import (
    Sums,
    rescaled,
    running_mean,
    worst_excess,
    worst_relative_error,
    worst_weighted,
)

AREA = "auc_up_to"
MEAN = "mean_r_nx_up_to"
KNN_GAIN = "knn_gain"
HIGHER = 1
LOWER = -1
NEITHER = 0

# Weights are integers, so that their sums are exact in any order. All of a row's stay below 2^63.
_WEIGHT_UNIT = 2.0**-56


class RowRecords(NamedTuple):
    """What the engine keeps of each ranked row. Its fields are [row, position of K]."""

    records: Array
    k: Array
    n: int

    def one_minus_excess(self, field: str) -> Array:
        return 1 - self.records[field] / worst_excess(self.n, self.k)


class Needs(Flag):
    """What a curve must know at K, beyond which points are among the K nearest in both spaces."""

    NOTHING = 0
    FULL_LISTS = auto()  # all K nearest in the embedding: a short list will not do
    DATA_RANKS = auto()  # the ranks in the data of those, however large
    EMBEDDING_RANKS = auto()  # the ranks in the embedding of the data's K nearest, likewise


@dataclass(frozen=True)
class Criterion:
    """One entry of the table of criteria.

    Without a `curve`, it is the mean of the points' own scores, at the run's K alone.
    """

    name: str
    better: int
    meaning: str
    curve: Callable[[Sums], Array] | None = None
    per_point: Callable[[RowRecords], Array] | None = None
    title: str | None = None  # of its column, if the tables show it
    style: str = ".3f"
    axis: str | None = None  # its name in figures
    needs_labels: bool = False
    needs: Needs = Needs.NOTHING


_TABLE = [
    Criterion(
        "trustworthiness",
        HIGHER,
        "1 when no far point has come near. It falls with how far away the false neighbours "
        "really are. Chance gets about 0.5, and even 0.95 can go with most neighbours lost.",
        lambda sums: sums.one_minus_excess(sums.by_l, sums.by_k),
        per_point=lambda rows: rows.one_minus_excess("k_excess"),
        title="trustworthiness",
        needs=Needs.FULL_LISTS | Needs.DATA_RANKS,
        style=".4f",
    ),
    Criterion(
        "continuity",
        HIGHER,
        "1 when no near point has gone far. It falls with how far the true neighbours were thrown.",
        lambda sums: sums.one_minus_excess(sums.by_k, sums.by_l),
        per_point=lambda rows: rows.one_minus_excess("l_excess"),
        title="continuity",
        needs=Needs.EMBEDDING_RANKS,
        style=".4f",
    ),
    Criterion(
        "mrre_intrusion",
        LOWER,
        "Rank error of the embedding's neighbours.",
        lambda sums: sums.relative_rank_error(sums.by_l),
        needs=Needs.FULL_LISTS | Needs.DATA_RANKS,
    ),
    Criterion(
        "mrre_extrusion",
        LOWER,
        "Rank error of the data's neighbours.",
        lambda sums: sums.relative_rank_error(sums.by_k),
        needs=Needs.FULL_LISTS | Needs.EMBEDDING_RANKS,
    ),
    Criterion(
        "q_nx",
        HIGHER,
        "The share of the true K nearest that are still among the K nearest. In search, recall.",
        Sums.q_nx,
        per_point=lambda rows: rows.records["shared"] / rows.k,
        title="kept",
        style=".1%",
        axis="$Q_{NX}$: neighbours kept",
    ),
    Criterion("lcmc", HIGHER, "q_nx less what chance would keep.", Sums.lcmc),
    Criterion(
        "r_nx",
        HIGHER,
        "q_nx rescaled, so that 0 is chance and 1 is perfect.",
        Sums.r_nx,
        axis="$R_{NX}$: neighbours kept, above chance",
    ),
    Criterion(
        "u_lt",
        NEITHER,
        "The share of neighbours that stay and come nearer.",
        lambda sums: sums.share(sums.by_k[SMALLER]),  # l < k <= K
    ),
    Criterion(
        "u_ut",
        NEITHER,
        "The share of neighbours that stay and go farther.",
        lambda sums: sums.share(sums.by_l[SMALLER]),  # k < l <= K
    ),
    Criterion(
        "u_d",
        HIGHER,
        "The share of neighbours that keep their very rank.",
        lambda sums: sums.share(sums.rows - sums.by_k[SMALLER] - sums.by_k[LARGER]),
    ),
    Criterion(
        "b_nx",
        NEITHER,
        "Above 0 the embedding crushes, and below 0 it tears.",
        lambda sums: sums.share(sums.by_l[SMALLER] - sums.by_k[SMALLER]),
        title="crush/tear",
        style="+.3f",
        axis="$B_{NX}$",
    ),
    Criterion(
        "knn_accuracy",
        HIGHER,
        "The share of the K nearest in the embedding that have the point's own label.",
        lambda sums: sums.share_alike(sums.tally.alike[1]),
        title="same label",
        style=".1%",
        needs_labels=True,
        needs=Needs.FULL_LISTS,
    ),
    Criterion(
        KNN_GAIN,
        NEITHER,
        "How many more of the K nearest have the point's own label here than in the data.",
        lambda sums: sums.share_alike(sums.tally.alike[1] - sums.tally.alike[0]),
        per_point=lambda rows: np.diff(rows.records["alike"], axis=1)[:, 0] / rows.k,
        title="more than in the data",
        style="+.1%",
        axis="gain in neighbours of the same label",
        needs_labels=True,
        needs=Needs.FULL_LISTS,
    ),
    Criterion(
        AREA,
        HIGHER,
        "The area under r_nx on a logarithmic axis, over the sizes 1 to K alone.",
        lambda sums: running_mean(sums.r_nx(), -1),
    ),
]

CRITERIA = {criterion.name: criterion for criterion in _TABLE}

# As the tables and the points' scores list them: what is kept comes first.
IN_READING_ORDER = sorted(_TABLE, key=lambda criterion: criterion.name != "q_nx")


def weighted_name(side: str, v: float, w: float) -> str:
    return f"w_{side}({v:.15g}, {w:.15g})"


def recall_name(k: int) -> str:
    return f"recall({k})"


def needs_of_curves(exponents: Iterable[tuple[float, float]]) -> dict[str, Needs]:
    needs = {criterion.name: criterion.needs for criterion in _TABLE}
    for v, w in exponents:
        for side, ranks in (("lt", Needs.DATA_RANKS), ("ut", Needs.EMBEDDING_RANKS)):
            needs[weighted_name(side, v, w)] = Needs.FULL_LISTS | (ranks if v else Needs.NOTHING)
    return needs


def formulas(sums: Sums) -> dict[str, Callable[[], Array]]:
    """Every curve that these sums give, by name: the table's, and those with parameters."""
    curves = {c.name: partial(c.curve, sums) for c in _TABLE if c.curve is not None}
    later = [name for name in curves if CRITERIA[name].needs_labels or name == AREA]
    last = {name: curves.pop(name) for name in later}
    for v, w in sums.request.exponents:
        for side in ("lt", "ut"):
            curves[weighted_name(side, v, w)] = partial(sums.weighted, side, v, w)
    curves |= {recall_name(size): partial(sums.recall, size) for size in sums.request.sizes}
    curves |= {n: f for n, f in last.items() if sums.labelled or not CRITERIA[n].needs_labels}
    return {**curves, MEAN: lambda: running_mean(sums.r_nx(), 0)}


def pair_weights(n: int, depth: int) -> Array:
    """What a pair adds to the sum of r_nx(K) / K, by the rank max(k, l) at which it enters."""
    k = np.arange(1.0, min(depth, n - 2) + 1)
    weights = np.zeros(depth, np.int64)
    gains = (n - 1) / (k * k * (n - 1 - k))
    weights[: len(k)] = np.rint(np.cumsum(gains[::-1])[::-1] / _WEIGHT_UNIT)
    return weights


def point_areas(records: Array, request: Request) -> Array:
    """Each row's auc; under `up_to_k`, over the K that were tallied."""
    lost = (request.pair_weights.sum() - records["weight"]) * _WEIGHT_UNIT
    return np.asarray(1 - lost / np.sum(1 / np.arange(1.0, min(request.depth, request.n - 2) + 1)))


def point_scores(records: Array, request: Request, labelled: Array | None) -> dict[str, Array]:
    """The points' scores by criterion, with a row for each record and a column for each size."""
    rows = RowRecords(records, np.array(request.sizes), request.n)
    scores = {}
    for criterion in IN_READING_ORDER:
        if criterion.per_point is not None and not criterion.needs_labels:
            scores[criterion.name] = criterion.per_point(rows)
        elif criterion.per_point is not None and labelled is not None:
            scores[criterion.name] = np.where(labelled[:, None], criterion.per_point(rows), np.nan)
    return scores


def standing(scores: dict[str, Array]) -> Array:
    """How well each point is placed at the first K, for points that have no auc."""
    names = [name for name in ("q_nx", "trustworthiness", "continuity") if name in scores]
    return np.mean([scores[name][:, 0] for name in names], axis=0)


MAY_BE_NEGATIVE = ("r_nx", "lcmc", "b_nx", AREA, MEAN, KNN_GAIN)


def terms_on_grid(records: Array, request: Request) -> Iterator[tuple[str, Array, float | None]]:
    """Each curve's name, its rows' terms as [row, K of the grid], and the worst possible term."""
    from scipy.special import digamma

    n = request.n
    k = np.array(request.rank_grid)
    short = slice(np.searchsorted(k, n - 2, side="right"))
    (larger, _), (promoted, demoted) = (
        records[name].transpose(1, 0, 2) for name in ("larger", "smaller")
    )
    kept = (k - larger + demoted) / k
    for side, (excess, error) in enumerate(
        (("continuity", "mrre_extrusion"), ("trustworthiness", "mrre_intrusion"))
    ):
        yield excess, 1 - records["excess"][:, side, short] / worst_excess(n, k[short]), 0
        yield error, records["relative"][:, side] / worst_relative_error(n, request.depth)[k - 1], 1
    yield "q_nx", kept, 0
    yield "lcmc", kept, 0  # only the spread is used, and a shift leaves it alone
    yield "r_nx", (r_nx := rescaled(n, k[short], 1 - kept[:, short])), 0
    # Between the K of the grid, a row's r_nx is taken as a line. Only the spread is used.
    middles = np.c_[r_nx[:, :1], (r_nx[:, 1:] + r_nx[:, :-1]) / 2]
    steps = np.where(np.diff(k[short], prepend=0) == 1, r_nx, middles)
    for name, totals in ((AREA, digamma(k[short] + 1) - digamma(1)), (MEAN, k[short])):
        yield name, np.cumsum(steps * np.diff(totals, prepend=0), axis=1) / totals, 0
    yield "u_lt", promoted / k, None
    yield "u_ut", demoted / k, None
    yield "u_d", (k - larger - promoted) / k, 0
    yield "b_nx", (demoted - promoted) / k, None
    for e, (v, w) in enumerate(request.exponents):
        worst = worst_weighted(n, request.depth, v, w)[k - 1]
        for side, name in enumerate(("ut", "lt")):
            yield weighted_name(name, v, w), records["weighted"][:, e, side] / worst, 1
    for s, size in enumerate(request.sizes):
        yield recall_name(size), records["found"][:, s] / size, 0


def class_terms_on_grid(records: Array, request: Request) -> dict[str, Array]:
    """The terms of the criteria that need labels, as [row, K of the grid].

    The records are those of the rows that have a class.
    """
    in_data, in_embedding = records["alike_on_grid"].transpose(1, 0, 2) / request.rank_grid
    return {"knn_accuracy": in_embedding, KNN_GAIN: in_embedding - in_data}

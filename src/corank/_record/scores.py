"""The numbers that a run leaves. `_results` is their public face, and `_store` their file."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from corank._base.arrays import Array
from corank._inputs.labels import Labels
from corank._record.curve import Curve

PCA, SHUFFLED = "pca", "shuffled"  # the kinds of controls
ALWAYS_BAD = "always_badly_placed"  # a score of points that `explore` adds
MAP_DIMENSIONS = 3  # an embedding of more is for search, not for the eye


@dataclass(frozen=True, eq=False, repr=False)
class CoRankingMatrix:
    """Rows are ranks in the data, columns ranks in the embedding.

    `corner[k - 1, l - 1]` is the number of pairs with ranks k and l. It is the whole matrix up to
    2,001 points. `binned[a, b]` sums the ranks from `edges[a]` up to but not including
    `edges[a + 1]`, and likewise for b. Under `up_to_k` there is no binned view: both are None.
    """

    corner: Array
    binned: Array | None
    edges: Array | None

    def __repr__(self) -> str:
        binned = "" if self.binned is None else f", the whole in {len(self.binned)} bins a side"
        return f"<CoRankingMatrix: exact up to rank {len(self.corner)}{binned}>"


class TieCounts(NamedTuple):
    """How many of the tallied pairs are exactly as far as the neighbour ranked just before."""

    data: int
    embedding: int
    pairs: int


class Layout(NamedTuple):
    """What survives of the arrangement at large. None where a measure does not apply."""

    centroid_correlation: float | None  # Spearman's, of the distances between the clusters' means
    triplet_accuracy: float | None  # how often the nearer of two random points stays the nearer
    density_correlation: float | None  # Spearman's, of each point's distance to its K-th neighbour
    size_agreement: float | None = None  # the concordance of the clusters' medians of those


class SpaceInfo(NamedTuple):
    metric: str
    n_features: int | None

    @property
    def is_map(self) -> bool:
        return self.metric != "bits" and 0 < (self.n_features or 0) <= MAP_DIMENSIONS

    @property
    def is_for_search(self) -> bool:
        return self.n_features is not None and not self.is_map


@dataclass(eq=False)
class Detail:
    """For a bounded set of points, what a report shows of them."""

    points: Array  # rising
    names: Array | None  # of `points`
    classes: Array | None
    rows: Array  # the points that have lists of neighbours, rising
    neighbours: Array  # [row, rank - 1], in the data


@dataclass(frozen=True, eq=False)
class Run:
    """What the embeddings of one run share."""

    n_points: int
    rows: Array
    row_names: Array | None  # of `rows`
    k: tuple[int, ...]
    up_to_k: int | None
    seed: int
    ties: str
    data: SpaceInfo
    version: str
    n_queries: int | None
    labels: Labels | None  # with the codes of `rows`
    class_sizes: Array | None  # over all rows, and last those without a label
    found_clusters: int | None
    detail: Detail | None
    provenance: dict[str, Any]  # the inputs, and further options
    dimension: Callable[[], dict[str, Any] | None]  # as JSON; slow at first

    @property
    def population(self) -> int:
        return self.n_queries or self.n_points

    @property
    def n_ranks(self) -> int:
        return self.n_points - (self.n_queries is None)


@dataclass(frozen=True)
class Scalars:
    area: float  # auc, over the K that were tallied
    k_max: int | None
    q_local: float | None
    q_global: float | None
    ties: TieCounts
    tie_effect: float | None


@dataclass(eq=False)
class Scores:
    """One embedding's numbers. Curves may be computed when they are first asked for."""

    embedding: SpaceInfo
    scalars: Scalars
    curve_names: list[str]
    make_curve: Callable[[str], Curve]
    shared: Array  # pairs within K in both spaces, for the K of q_nx
    point_areas: Array
    point_scores: dict[str, Array]  # [row, position of K in run.k]
    matrix: CoRankingMatrix
    layout: Layout = field(default_factory=lambda: Layout(None, None, None))
    shepard: tuple[Array, Array] | None = None  # counts [data, embedding], and both ranges
    coordinates: Array | None = None  # of a map, at `run.detail.points`
    neighbours: Array | None = None  # in a map, of `run.detail.rows`
    controls: dict[str, "Control | str"] = field(default_factory=dict)  # by kind, or why not
    steps: dict[str, tuple[Array, Array]] = field(default_factory=dict)  # of thinned recall curves
    _curves: dict[str, Curve] = field(default_factory=dict)

    def curve(self, name: str) -> Curve:
        if name not in self._curves:
            self._curves[name] = self.make_curve(name)
        return self._curves[name]

    def steps_of(self, name: str) -> tuple[Array, Array]:
        """Each L at which a recall curve rises, and the value that it rises to."""
        if name in self.steps:
            return self.steps[name]
        curve = self.curve(name)
        rises = np.diff(curve.values, prepend=0) > 0
        return curve.k[rises], curve.values[rises]


class Control(NamedTuple):
    name: str
    scores: Scores

"""What the embeddings of one run share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from corank._assess.findings.structure import MapStructure
from corank._assess.options import Options
from corank._clusters.relations import ClusterFindings
from corank._core.arrays import Array
from corank._core.checks import share
from corank._core.errors import InputError, option
from corank._core.measures.criteria import AREA, MEAN, formulas, recall_name, standing
from corank._core.measures.intervals import ENDLESS, Estimate, Margins, interval_grid, margins
from corank._core.measures.markers import Marker
from corank._core.measures.mixing import Mixing
from corank._core.measures.relevance import Relevance
from corank._core.measures.sums import Sums
from corank._core.pickling import stored
from corank._core.problem import Labels, MapSource
from corank._core.spaces.spaces import SpaceInfo
from corank._show.curve import Band, Curve, ended_by_lists, estimate_at

WORST_ROWS = 200  # that a report steps through, so that a run must keep their places

# the kinds of controls
PCA = "pca"
SHUFFLED = "shuffled"
ALWAYS_BAD = "always_badly_placed"  # a score of points that `explore` adds
TIES_MATTER = 0.01  # of auc, or of the share of neighbours kept
RELIABLE = 0.5  # of r_nx: halfway from chance to a perfect embedding
_LARGE = 20_000  # points, beyond which a sampled run is written out at some K only


@dataclass(frozen=True, eq=False)
class DrawnPoints:
    """For a bounded set of points, what a report shows of them."""

    points: Array  # rising
    names: Array | None  # of `points`
    classes: Array | None
    rows: Array  # the points that have lists of neighbours, rising
    neighbours: Array  # [row, rank - 1], in the data
    even: Array | None = None  # where `points` are not all: those that were drawn at random
    batches: Labels | None = None  # with the codes of `points`

    def evenly_drawn(self, run: "Run") -> Array:
        """A mask of `points` with the map's true density. The others crowd about listed rows."""
        if self.even is None:
            return np.ones(len(self.points), bool)
        return self.even | np.isin(self.points, self.rows if run.exact else run.rows)


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    version: str
    options: Options
    data: SpaceInfo
    n_points: int
    n_queries: int | None
    rows: Array  # that were ranked
    row_names: Array | None  # of `rows`
    dropped_rows: tuple[int, ...]  # of the input, for their missing values
    labels: Labels | None  # with the codes of `rows`
    class_sizes: Array | None  # over all rows, and last those without a label
    found_clusters: int | None
    detail: DrawnPoints | None
    added_classes: Array | None = None  # of the rows that a sample ranked for the class table alone
    ceiling: float | None = None  # only in runs of release 0.3, which estimated the best q_nx
    clusters: ClusterFindings | None = None  # how the classes are related in the data
    cluster_markers: tuple[Marker, ...] = ()
    names_are_private: bool = False  # then they go into no report and no saved run
    all_row_names: Array | None = None  # where a sample also has every point's scores
    are_cells: bool = False  # of a file of cells, whose wide embeddings nobody searches
    over_queries: bool = False  # whether intervals are for queries to come
    checksums: tuple[str, ...] = ()  # of some rows of the data, and of its queries
    fingerprint: Array | None = None  # some rows' neighbours in the data, once the run is stored
    earlier_first_k: int | None = None  # that of the layout and batches, after `with_primary_k`
    every_point_seconds: float | None = None  # that those would take on one core; never stored

    def on_sample(self, rows: Array, added_classes: Array | None) -> "Run":
        """The run of an exact run's controls, if they were ranked on these rows alone."""
        labels = self.labels
        return replace(
            self,
            options=replace(self.options, sample=len(rows)),
            rows=rows,
            row_names=None if self.row_names is None else self.row_names[rows],
            labels=None if labels is None else labels._replace(codes=labels.codes[rows]),
            added_classes=added_classes,
        )

    @property
    def k(self) -> tuple[int, ...]:
        return tuple(self.options.k)

    @property
    def up_to_k(self) -> int | None:
        return self.options.up_to_k

    @property
    def population(self) -> int:
        return self.n_queries or self.n_points

    @property
    def n_ranks(self) -> int:
        return self.n_points if self.n_queries else self.n_points - 1

    @property
    def exact(self) -> bool:
        return len(self.rows) == self.population

    @property
    def if_at_other_k(self) -> str:
        """A sentence that names the run's original first K, or "" if that is still the first.

        It follows a sentence about what only that K has.
        """
        return "" if self.earlier_first_k is None else f" That is at K = {self.earlier_first_k:,}."

    @property
    def has_intervals(self) -> bool:
        return self.over_queries or not self.exact

    def margins(self, terms: Array, worst: float | None = None) -> Margins:
        """The margins of a mean, from its term for each ranked row."""
        if not self.has_intervals:
            return Margins(np.zeros(()), np.zeros(()), np.ones((), bool))
        return margins(terms, ENDLESS if self.over_queries else self.population, worst)

    def position_of(self, k: int | None) -> int:
        """The position of K among those that have the points' own scores.

        None stands for the first.
        """
        if k is not None and k not in self.k:
            raise InputError(
                f"Scores of single points and recall were kept for K = "
                f"{', '.join(map(str, self.k))}. Run again with k={k!r}."
            )
        return 0 if k is None else self.k.index(k)


@stored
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


@stored
class TieCounts(NamedTuple):
    """How many of the tallied pairs are exactly as far as the neighbour ranked just before."""

    data: int
    embedding: int
    pairs: int


@stored
class Layout(NamedTuple):
    """What survives of the arrangement at large. None where a measure does not apply."""

    centroid_correlation: float | None  # Spearman's, of the distances between the clusters' means
    triplet_accuracy: float | None  # how often the nearer of two random points stays the nearer
    density_correlation: float | None  # Spearman's, of each point's distance to its K-th neighbour
    size_agreement: float | None = None  # the concordance of the clusters' medians of those


@dataclass(frozen=True)
class Scalars:
    area: float  # auc, over the K that were tallied
    k_max: int | None
    q_local: float | None
    q_global: float | None
    ties: TieCounts
    tie_effect: float | None  # how much breaking ties by row order would raise auc, if measured
    has_shuffled_ties: bool = False  # since that would have mattered


class StoredCurves(NamedTuple):
    k: Array
    values: Mapping[str, Array]  # at the first entries of `k`
    steps: dict[str, Array]  # of thinned recall curves: lengths, and the shares that they reach


@dataclass(frozen=True, eq=False, kw_only=True)
class Scores:
    """`scores["q_nx"]` is that curve. Those of a fresh run are computed when first asked for."""

    run: Run
    space: SpaceInfo
    source: MapSource
    scalars: Scalars
    curves: Sums | StoredCurves
    bands: dict[str, Band]  # of the curves, in a sample
    shared: Array  # pairs within K in both spaces, for the K of q_nx
    point_areas: Array
    point_scores: dict[str, Array]  # [row, position of K in run.k]
    matrix: CoRankingMatrix
    layout: Layout
    shepard: tuple[Array, Array] | None = None  # counts [data, embedding], and both ranges
    coordinates: Array | None = None  # of a map, at `run.detail.points`
    neighbours: Array | None = None  # in a map, of `run.detail.rows`
    controls: dict[str, "Control | str"] = field(default_factory=dict)  # by kind, or why not
    added_scores: dict[str, Array] = field(default_factory=dict)  # of `run.added_classes`
    every_point: dict[str, Array] = field(default_factory=dict)  # as `point_scores`, for all rows
    paired_r_nx: Curve | None = None  # on the rows of the controls, if those are fewer
    structure: MapStructure | str | None = None  # or why a map has none
    markers: tuple[Marker, ...] = ()  # of the map's gaps
    mixing: list[Mixing] | None = None  # of batches: overall, and then within each label
    undecided: dict[str, str] = field(default_factory=dict)  # why lists of neighbours give no curve
    true_ranks: Array | None = None  # in the data, of what the embedding's lists hold; -1 for none
    relevance: Relevance | None = None

    def with_source(self, source: MapSource) -> "Scores":
        """Copy the scores with this source, of which the sentences on the structure know too."""
        structure = self.structure
        if isinstance(structure, MapStructure):
            structure = replace(structure, is_assumed=source.is_assumed)
        return replace(self, source=source, structure=structure)

    @property
    def judged(self) -> Relevance:
        if self.relevance is None:
            raise InputError(f"nDCG and MRR need judgements. Give them with {option('relevance')}.")
        return self.relevance

    @property
    def placement(self) -> Array:
        """How well each point is placed. Under `up_to_k`, many would tie in their area."""
        if self.every_point or self.run.up_to_k is not None:
            return standing(self.every_point or self.point_scores)
        return self.point_areas

    @property
    def is_for_search(self) -> bool:
        """Whether the verdict speaks of search. It does not of a diffusion map of cells."""
        return self.space.is_for_search and (self.space.is_lists or not self.run.are_cells)

    @property
    def has_collapsed(self) -> bool:
        """Whether each neighbour in the embedding is as far as the one before, and few are kept."""
        ties = self.scalars.ties
        is_all_ties = ties.embedding >= ties.pairs - len(self.run.rows) > 0
        return is_all_ties and self["q_nx"].at(self.run.k[0]) < 1 / 2

    @property
    def has_lists(self) -> bool:
        return self.space.is_lists or self.run.data.is_lists

    @property
    def is_thinned(self) -> bool:
        """Whether its far ranks are estimates, as under `quick`."""
        return (
            self.run.options.quick and not self.has_lists and len(self["u_d"]) < len(self["q_nx"])
        )

    @cached_property
    def curve_names(self) -> list[str]:
        return list(formulas(self.curves) if isinstance(self.curves, Sums) else self.curves.values)

    @cached_property
    def every_k(self) -> Array:
        """All the K that any curve has."""
        return (
            np.arange(1, self.run.n_ranks + 1) if isinstance(self.curves, Sums) else self.curves.k
        )

    @cached_property
    def _computed(self) -> dict[str, Curve]:
        return {}

    def __getitem__(self, name: str) -> Curve:
        if name in self.undecided:
            raise InputError(self.undecided[name])
        if name not in self._computed:
            source = self.curves
            values = formulas(source)[name]() if isinstance(source, Sums) else source.values[name]
            k = self.every_k[: len(values)]
            curve = Curve(name, k, values, self.bands.get(name))
            self._computed[name] = ended_by_lists(curve) if self.has_lists else curve
        return self._computed[name]

    def has(self, criterion: str) -> bool:
        return criterion in self.curve_names or criterion in self.point_scores

    def at(self, criterion: str, k: int) -> Estimate | None:
        """The estimate of a criterion at this K, or None where it has no value."""
        if criterion in self.curve_names:
            return estimate_at(self[criterion], k) if k <= self[criterion].k[-1] else None
        if k not in self.run.k or criterion not in self.point_scores:
            return None
        terms = self.point_scores[criterion][:, self.run.position_of(k)].astype(np.float64)
        terms = terms[~np.isnan(terms)]
        return self._mean_of(terms, float(terms.mean()), worst=None) if len(terms) else None

    @property
    def area(self) -> Estimate:
        """The auc with its interval; under `up_to_k`, the area over the K that were tallied."""
        if self.is_thinned:  # the band also allows for the thinning
            band = self.bands[AREA]
            area = self.scalars.area
            interval = area - float(band.below[-1]), min(area + float(band.above[-1]), 1.0)
            return Estimate(area, interval, bool(band.holds[-1]))
        return self._mean_of(self.point_areas, self.scalars.area, worst=0)

    @property
    def auc(self) -> float | None:
        return self.scalars.area if self.run.up_to_k is None else None

    @property
    def mean_r_nx(self) -> Estimate | None:
        return self.at(MEAN, self.run.n_ranks - 1) if self.run.up_to_k is None else None

    @property
    def reliable_sizes(self) -> tuple[int, int] | None:
        """The first and the last K of the longest unbroken stretch in which r_nx is high enough."""
        r_nx = self["r_nx"]
        is_written = np.isin(r_nx.k, self.written_k)  # so that a saved run says the same
        k = r_nx.k[is_written]
        holds = r_nx.values[is_written] >= RELIABLE
        edges = np.flatnonzero(np.diff(np.r_[False, holds, False]))
        if not len(edges):
            return None
        firsts = k[edges[::2]]
        lasts = k[edges[1::2] - 1]
        longest = np.argmax(lasts - firsts)
        return int(firsts[longest]), int(lasts[longest])

    @property
    def resolution(self) -> int | None:
        sizes = self.reliable_sizes
        return None if sizes is None else sizes[0]

    @property
    def names_over_k(self) -> list[str]:
        """The names of the curves that are criteria at K, which leaves out the means and recall."""
        others = {AREA, MEAN, *map(recall_name, self.run.k)}
        return [name for name in self.curve_names if name not in others]

    @property
    def written_k(self) -> Array:
        """The K of files and frames: all, or in a large sample all up to 1,000 and 100 a decade."""
        run = self.run
        k = self.every_k
        if len(run.rows) == run.n_points or run.n_points <= _LARGE or len(k) < k[-1]:
            return k
        grid = interval_grid(run.up_to_k or run.n_ranks, run.k, run.n_ranks + 1)
        spaced = np.rint(10 ** np.arange(3, 9, 0.01)).astype(np.int64)
        k = np.unique(np.r_[1:1000, spaced, grid, run.n_ranks])
        return k[k <= run.n_ranks]

    def rows_of(self, other: "Scores") -> Array | slice:
        """Where the other's rows are among these. A control may have fewer than its embedding."""
        return slice(None) if len(other.run.rows) >= len(self.run.rows) else other.run.rows

    def control(self, kind: str) -> "Scores | None":
        control = self.controls.get(kind)
        return control.scores if isinstance(control, Control) else None

    def recall(self, k: int | None = None) -> Curve:
        return self[recall_name(self.run.k[self.run.position_of(k)])]

    def recall_steps(self, k: int | None) -> Array:
        """Each length at which the recall rises, and below it the value that it rises to."""
        recall = self.recall(k)
        if isinstance(self.curves, StoredCurves) and recall.name in self.curves.steps:
            return self.curves.steps[recall.name]
        rises = np.diff(recall.values, prepend=0) > 0
        return np.array([recall.k[rises], recall.values[rises]])

    def shortlist(self, k: int | None = None, target: float | None = None) -> int | None:
        """The shortest length of list whose recall reaches the target, by default the run's own.

        It is None where the lists end before they reach it.
        """
        lengths, shares = self.recall_steps(k)
        target = self.run.options.target if target is None else share("target", target)
        step = np.searchsorted(shares, target)
        return int(lengths[step]) if step < len(lengths) else None

    def _mean_of(self, terms: Array, mean: float, worst: float | None) -> Estimate:
        if not self.run.has_intervals:
            return Estimate(mean)
        reach = self.run.margins(terms, worst)
        return Estimate(mean, reach.around(mean), bool(reach.holds))


class Control(NamedTuple):
    name: str
    scores: Scores


def tie_warning(name: str, effect: float | None) -> str | None:
    if effect is None or abs(effect) < TIES_MATTER:
        return None
    return (
        f"Many distances are equal, and breaking those ties by row order "
        f"{'raises' if effect > 0 else 'lowers'} the score of {name} by about "
        f"{abs(effect):.2f} on the scale of auc. {option('ties', 'auto')} avoids that."
    )

"""What the embeddings of one run share."""

from dataclasses import dataclass, replace

import numpy as np

from corank._base.arrays import Array
from corank._base.errors import InputError
from corank._inputs.labels import Labels
from corank._measures.intervals import ENDLESS, Margins, margins
from corank._record.clusters import ClusterFindings, Marker
from corank._record.options import Options
from corank._spaces.spaces import SpaceInfo

WORST_ROWS = 200  # that a report steps through, so that a run must keep their places


@dataclass(frozen=True, eq=False)
class DrawnPoints:
    """For a bounded set of points, what a report shows of them."""

    points: Array  # rising
    names: Array | None  # of `points`
    classes: Array | None
    rows: Array  # the points that have lists of neighbours, rising
    neighbours: Array  # [row, rank - 1], in the data
    even: Array | None = None  # where `points` are not all: those that were drawn at random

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
    over_queries: bool = False  # whether intervals are for queries to come
    checksums: tuple[str, ...] = ()  # of some rows of the data, and of its queries
    fingerprint: Array | None = None  # some rows' neighbours in the data, once the run is stored
    earlier_first_k: int | None = None  # that of the layout and batches, after `with_primary_k`
    every_point_seconds: float | None = None  # that those would take on one core; never stored

    def on_sample(self, rows: Array, added_classes: Array | None) -> "Run":
        """Of an exact run: that of its controls, if they were ranked on these rows alone."""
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
        """For the end of a sentence about what only the first K has."""
        return "" if self.earlier_first_k is None else f" That is at K = {self.earlier_first_k:,}."

    @property
    def has_intervals(self) -> bool:
        return self.over_queries or not self.exact

    def margins(self, terms: Array, worst: float | None = None) -> Margins:
        """Of the mean of a term for each ranked row."""
        if not self.has_intervals:
            return Margins(np.zeros(()), np.zeros(()), np.ones((), bool))
        return margins(terms, ENDLESS if self.over_queries else self.population, worst)

    def position_of(self, k: int | None) -> int:
        """Among the K that have the points' own scores. None is the first."""
        if k is not None and k not in self.k:
            raise InputError(
                f"Scores of single points and recall were kept for K = "
                f"{', '.join(map(str, self.k))}. Run again with k={k!r}."
            )
        return 0 if k is None else self.k.index(k)

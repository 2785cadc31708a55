"""What a run returns. These hold numbers only; words come from _verdict and files from _store."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from corank._base.arrays import Array, read_only
from corank._base.checks import TARGET, share
from corank._base.errors import InputError
from corank._base.files import PathLike
from corank._measures.criteria import AREA, KNN_GAIN, MEAN, recall_name, weighted_name
from corank._measures.intervals import Margins, interval_grid, margins
from corank._record.curve import Curve, Interval
from corank._record.scores import Control, CoRankingMatrix, Layout, Run, Scores, TieCounts

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_LARGE = 20_000  # points, beyond which a sampled run is written out at some K only


class Blocks(NamedTuple):
    """The four blocks of the co-ranking matrix at one K, as numbers of pairs."""

    true_positives: int  # among the K nearest in both
    false_positives: int  # only in the embedding
    false_negatives: int  # only in the data
    true_negatives: int


class Difference(NamedTuple):
    """One embedding's score less another's, with its 95% interval."""

    value: float
    low: float
    high: float


def _curve(name: str, doc: str) -> Any:
    return property(lambda self: self._scores.curve(name), doc=doc)


class _Result:
    """What an assessment and a comparison have in common."""

    _run: Run

    @property
    def n_points(self) -> int:
        return self._run.n_points

    @property
    def n_queries(self) -> int | None:
        return self._run.n_queries

    @property
    def rows(self) -> Array:
        """The rows that were ranked, each against all points. With queries, they count those."""
        return read_only(self._run.rows)

    @property
    def dropped_rows(self) -> Array:
        """The input's rows that `drop_missing` left out. `n_points` and `rows` count the others."""
        return np.array(self._run.provenance.get("dropped_rows", ()), np.int64)

    @property
    def n_sampled(self) -> int:
        """How many rows were ranked: all points, or all queries, in an exact run."""
        return len(self._run.rows)

    @property
    def exact(self) -> bool:
        return self.n_sampled == self._run.population

    @property
    def seed(self) -> int:
        return self._run.seed

    @property
    def k(self) -> tuple[int, ...]:
        """The K for which there are per-point scores and recall."""
        return self._run.k

    @property
    def controls(self) -> dict[str, "Assessment"]:
        """The baselines that `controls=True` made, by name."""
        made = (one for a in self._named().values() for one in a._scores.controls.values())
        found = {one.name: one.scores for one in made if isinstance(one, Control)}
        return {name: Assessment(self._run, scores) for name, scores in found.items()}

    @property
    def missing_controls(self) -> dict[str, dict[str, str]]:
        """For each embedding that lacks one, why its "pca" or "shuffled" control was not made."""
        reasons = {
            name: {kind: why for kind, why in a._scores.controls.items() if isinstance(why, str)}
            for name, a in self._named().items()
        }
        return {name: kinds for name, kinds in reasons.items() if kinds}

    def save(self, path: PathLike) -> None:
        """Write the run to one file that `corank.load` reads."""
        from corank._store.runs import save

        save(self, path)

    def report(self, path: PathLike) -> Path:
        """Write one HTML file to explore, which opens offline. Returns its full path."""
        from corank.report.page import write_report

        return write_report(self, path)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """r_nx over K. `corank.plot` has the other figures."""
        from corank.plot import r_nx

        return r_nx(self, ax=ax)

    def to_dict(self) -> dict[str, Any]:
        """The scores at each K of `k`, as `corank assess --json` prints them."""
        from corank._views.json import as_json

        return as_json(self)

    def to_table(self, format: str = "markdown") -> str:
        """The scores as a table for a paper: "markdown", "latex" (with booktabs) or "csv"."""
        from corank._views.markup import as_table

        return as_table(self, format)

    def __repr__(self) -> str:
        from corank._views.summary import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from corank._views.summary import as_html

        return as_html(self)

    def _margins(self, terms: Array, worst: float | None = None) -> Margins:
        if self.exact:
            return Margins(np.zeros(()), np.zeros(()), np.ones((), bool))
        return margins(terms, self._run.population, worst)

    def _named(self) -> Mapping[str, "Assessment"]:
        raise NotImplementedError


class Assessment(_Result):
    """How well one embedding keeps the neighbourhoods of the data. `corank.assess` makes it."""

    trustworthiness: Curve = _curve("trustworthiness", "1 when no far point has come near.")
    continuity: Curve = _curve("continuity", "1 when no near point has gone far.")
    mrre_intrusion: Curve = _curve("mrre_intrusion", "Rank error of the embedding's neighbours.")
    mrre_extrusion: Curve = _curve("mrre_extrusion", "Rank error of the data's neighbours.")
    q_nx: Curve = _curve("q_nx", "The share of the K nearest that are kept.")
    lcmc: Curve = _curve("lcmc", "q_nx less what chance would keep.")
    r_nx: Curve = _curve("r_nx", "q_nx rescaled, so that 0 is chance and 1 is perfect.")
    u_lt: Curve = _curve("u_lt", "The share of neighbours that stay and come nearer.")
    u_ut: Curve = _curve("u_ut", "The share of neighbours that stay and go farther.")
    u_d: Curve = _curve("u_d", "The share of neighbours that keep their very rank.")
    b_nx: Curve = _curve("b_nx", "u_ut - u_lt: above 0 the embedding crushes, below 0 it tears.")

    def __init__(self, run: Run, scores: Scores) -> None:
        self._run, self._scores = run, scores

    @property
    def auc(self) -> float | None:
        """The area under r_nx on a logarithmic axis of K. None under `up_to_k`."""
        return self._scores.scalars.area if self._run.up_to_k is None else None

    @property
    def auc_interval(self) -> Interval | None:
        """The 95% interval of auc, of zero width when nothing was sampled."""
        return None if self.auc is None else self._area_interval()

    @property
    def auc_up_to(self) -> Curve:
        """The same area over the sizes 1 to K alone: `a.auc_up_to.at(100)`."""
        return self._scores.curve(AREA)

    @property
    def mean_r_nx(self) -> float | None:
        """The plain mean of r_nx, in which large K weigh most. None under `up_to_k`."""
        curve = self._scores.curve(MEAN)
        whole = self._run.up_to_k is None and curve.k[-1] == self._run.n_ranks - 1
        return float(curve.values[-1]) if whole else None

    @property
    def knn_gain(self) -> Curve:
        """The share of the K nearest that have the point's own label: here, less in the data."""
        return self._of_labels(KNN_GAIN)

    @property
    def knn_accuracy(self) -> Curve:
        """The share of the K nearest in the embedding that have the point's own label."""
        return self._of_labels("knn_accuracy")

    @property
    def layout(self) -> Layout:
        return self._scores.layout

    @property
    def k_max(self) -> int | None:
        """The first K at which lcmc is largest. None under `up_to_k`."""
        return self._scores.scalars.k_max

    @property
    def q_local(self) -> float | None:
        """The mean of q_nx up to k_max. Do not rank embeddings by it."""
        return self._scores.scalars.q_local

    @property
    def q_global(self) -> float | None:
        """The mean of q_nx from k_max on. Do not rank embeddings by it."""
        return self._scores.scalars.q_global

    @property
    def matrix(self) -> CoRankingMatrix:
        return self._scores.matrix

    @property
    def ties(self) -> TieCounts:
        return self._scores.scalars.ties

    def w_lt(self, v: float, w: float) -> Curve:
        """Intrusions, each weighted by (k - l)^v / l^w."""
        return self._weighted("lt", v, w)

    def w_ut(self, v: float, w: float) -> Curve:
        """Extrusions, each weighted by (l - k)^v / k^w."""
        return self._weighted("ut", v, w)

    def recall(self, k: int | None = None) -> Curve:
        """The share of the true K nearest that a shortlist holds, over the shortlist's length."""
        return self._scores.curve(recall_name(self.k[self._position_of(k)]))

    def shortlist(self, k: int | None = None, *, target: float = TARGET) -> int:
        """The shortest shortlist that holds this share of the true K nearest."""
        lengths, shares = self._scores.steps_of(self.recall(k).name)
        return int(lengths[np.searchsorted(shares, share("target", target))])

    def classes(self, k: int | None = None) -> "pd.DataFrame":
        """For each label: its points, how many of them were ranked, and their mean scores.

        Points without a label are the last row, named "". A sampled run adds the intervals.
        """
        from corank._record.classes import class_scores

        return class_scores(self, k)

    def blocks(self, k: int) -> Blocks:
        kept = int(self._scores.shared[self.q_nx._position(k)])
        lost = int(k) * self.n_sampled - kept
        return Blocks(kept, lost, lost, self._run.n_ranks * self.n_sampled - kept - 2 * lost)

    def pointwise(self, k: int | None = None) -> "pd.DataFrame":
        """Each point's q_nx, trustworthiness, continuity and auc. Their means are the scores."""
        import pandas as pd

        position, run = self._position_of(k), self._run
        columns = {name: values[:, position] for name, values in self._scores.point_scores.items()}
        if run.up_to_k is None:
            columns["auc"] = self._scores.point_areas
        return pd.DataFrame(columns, index=run.rows if run.row_names is None else run.row_names)

    def to_frame(self) -> "pd.DataFrame":
        """All curves over K, one in each column. Those undefined at N - 1 hold NaN there.

        A sampled run adds each interval's ends, as `<name>_low` and `<name>_high`. Beyond
        20,000 points, a sample or a run of queries gives only 100 K in each decade above 1,000.
        """
        import pandas as pd

        written, columns = self._written_k(), {}
        for curve in map(self._scores.curve, self._names_over_k()):
            k = written[written <= curve.k[-1]]
            positions = np.searchsorted(curve.k, k)
            columns[curve.name] = pd.Series(curve.values[positions], k)
            for end, values in (
                () if self.exact else zip(("low", "high"), curve._bounds(positions), strict=True)
            ):
                columns[f"{curve.name}_{end}"] = pd.Series(values, k)
        return pd.DataFrame(columns).rename_axis("k")

    def _area_margins(self) -> Margins:
        return self._margins(self._scores.point_areas, worst=0)

    def _area_interval(self) -> Interval:
        area, found = self._scores.scalars.area, self._area_margins()
        return area - float(found.below), area + float(found.above)

    def _written_k(self) -> Array:
        """The K of files and frames: all, or in a large sample all up to 1,000 and 100 a decade."""
        recall = self.recall()
        if self.n_sampled == self.n_points or self.n_points <= _LARGE or len(recall) < recall.k[-1]:
            return recall.k
        grid = interval_grid(self._run.up_to_k or self._run.n_ranks, self.k, self._run.n_ranks + 1)
        spaced = np.rint(10 ** np.arange(3, 9, 0.01)).astype(np.int64)
        k = np.unique(np.r_[1:1000, spaced, grid, self._run.n_ranks])
        return k[k <= self._run.n_ranks]

    def _names_over_k(self) -> list[str]:
        others = {AREA, MEAN, *map(recall_name, self.k)}
        return [name for name in self._scores.curve_names if name not in others]

    def _of_labels(self, name: str) -> Curve:
        if name not in self._scores.curve_names:
            raise InputError(
                f"{name} needs labels for the points, and a ranked point that has one."
            )
        return self._scores.curve(name)

    def _control(self, kind: str) -> "Assessment | None":
        found = self._scores.controls.get(kind)
        return Assessment(self._run, found.scores) if isinstance(found, Control) else None

    def _weighted(self, side: str, v: float, w: float) -> Curve:
        name = weighted_name(side, v, w)
        if name not in self._scores.curve_names:
            raise InputError(f"{name} was not tallied. Run again with weights=[({v:g}, {w:g})].")
        return self._scores.curve(name)

    def _position_of(self, k: int | None) -> int:
        if k is None:
            return 0
        if k not in self.k:
            raise InputError(
                f"Scores of single points and recall were kept for K = "
                f"{', '.join(map(str, self.k))}. Run again with k={k!r}."
            )
        return self.k.index(k)

    def _named(self) -> Mapping[str, "Assessment"]:
        return {"embedding": self}


class Comparison(_Result, Mapping[str, Assessment]):
    """The assessments of several embeddings of the same data, by name, in the order given."""

    def __init__(self, run: Run, scores: dict[str, Scores]) -> None:
        self._run = run
        self._assessments = {name: Assessment(run, one) for name, one in scores.items()}

    @property
    def ranking(self) -> list[str]:
        """The names from best to worst, by auc; under `up_to_k`, by the same area up to that K."""
        return sorted(self, key=lambda name: -self[name]._scores.scalars.area)

    def difference(self, first: str, second: str) -> Difference:
        """The first embedding's auc less the second's; under `up_to_k`, the areas up to that K.

        Both were measured on the same rows, so the interval is that of the rows' differences.
        Either may be a control.
        """
        controls = self.controls
        a, b = ((controls.get(name) or self[name])._scores for name in (first, second))
        value, found = a.scalars.area - b.scalars.area, self._margins(a.point_areas - b.point_areas)
        return Difference(value, value - float(found.below), value + float(found.above))

    def to_frame(self) -> "pd.DataFrame":
        """All curves, with a row for each embedding and K."""
        import pandas as pd

        return pd.concat({name: one.to_frame() for name, one in self.items()}, names=["embedding"])

    def pointwise(self, k: int | None = None) -> "pd.DataFrame":
        """Points' scores, with a row for each embedding, K and point. By default for all of `k`."""
        import pandas as pd

        sizes = self.k if k is None else [k]
        frames = {(name, size): a.pointwise(size) for name, a in self.items() for size in sizes}
        return pd.concat(frames, names=["embedding", "k"]).reset_index(["embedding", "k"])

    def __getitem__(self, name: str) -> Assessment:
        if name not in self._assessments:
            raise KeyError(f"{name!r} is not among the embeddings {list(self)}")
        return self._assessments[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._assessments)

    def __len__(self) -> int:
        return len(self._assessments)

    def _named(self) -> Mapping[str, Assessment]:
        return self

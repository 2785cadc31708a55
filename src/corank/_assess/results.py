"""What a run returns: the public face of its record."""

import copyreg
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from corank._assess import saved
from corank._assess.findings.result import Structure
from corank._assess.findings.structure import MapStructure
from corank._assess.later import Pending, Stage
from corank._assess.neighbours import neighbours_of
from corank._assess.record import Difference, Record, joined
from corank._assess.scores import CoRankingMatrix, Layout, Scores, TieCounts
from corank._assess.views import json, paper
from corank._assess.views.headline import headline_of
from corank._assess.views.summary import all_sections, brief_sections
from corank._assess.views.tables import as_table
from corank._assess.views.verdict import verdict_of_run
from corank._core.arrays import Array, read_only
from corank._core.errors import InputError
from corank._core.files import PathLike
from corank._core.measures.criteria import AREA, CRITERIA, KNN_GAIN, weighted_name
from corank._core.measures.intervals import Interval
from corank._core.measures.mixing import Mixing
from corank._core.pickling import stored
from corank._core.problem import MapSource
from corank._show.curve import Curve, position_of
from corank._show.outputs import SAVED_RUN, check_replaceable
from corank._show.result import Detail, Result, Section
from corank._stored.records import record_of_earlier_result

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@stored
class Blocks(NamedTuple):
    """The four blocks of the co-ranking matrix at one K, as numbers of pairs."""

    true_positives: int  # among the K nearest in both
    false_positives: int  # only in the embedding
    false_negatives: int  # only in the data
    true_negatives: int


def _curve(name: str) -> Any:
    def of(self: "Assessment") -> Curve:
        if name not in (*self._scores.curve_names, *self._scores.undecided):
            raise InputError(
                f"{name} needs labels for the points, and a ranked point that has one."
            )
        return self._scores[name]

    return property(of, doc=CRITERIA[name].meaning)


class _Assessed(Result):
    """What an assessment and a comparison have in common."""

    def __init__(
        self, record: Record, pending: Sequence[Pending] = (), name: str | None = None
    ) -> None:
        """Wrap a record. A fresh one has what is `pending` for each of its sources.

        An assessment has the `name` of its embedding in the run. A control has none.
        """
        self._record = record
        self._pending = pending
        self._name = name

    @property
    def n_points(self) -> int:
        return self._record.run.n_points

    @property
    def n_queries(self) -> int | None:
        return self._record.run.n_queries

    @property
    def rows(self) -> Array:
        """The rows that were ranked, each against all points. With queries, they count those."""
        return read_only(self._record.run.rows)

    @property
    def dropped_rows(self) -> Array:
        """The input's rows that `drop_missing` left out. `n_points` and `rows` count the others."""
        return np.array(self._record.run.dropped_rows, np.int64)

    @property
    def n_sampled(self) -> int:
        """How many rows were ranked: all points, or all queries, in an exact run."""
        return len(self.rows)

    @property
    def exact(self) -> bool:
        return self._record.run.exact

    @property
    def seed(self) -> int:
        return self._record.run.options.seed

    @property
    def k(self) -> tuple[int, ...]:
        """The K for which there are per-point scores and recall."""
        return self._record.run.k

    @property
    def controls(self) -> dict[str, "Assessment"]:
        """The baselines that `controls=True` made, by name."""
        return {name: self._of(scores) for name, scores in self._record.controls.items()}

    @property
    def missing_controls(self) -> dict[str, dict[str, str]]:
        """For each embedding that lacks one, why its "pca" or "shuffled" control was not made."""
        return self._record.missing_controls

    @property
    def verdict(self) -> str:
        """The answer in words. Of several embeddings, their ranking and each one's headline."""
        return verdict_of_run(self._diagnosed)

    @property
    def methods(self) -> str:
        """What was done and found, in at most 120 words for a paper. The report has the details."""
        return paper.methods(self._diagnosed)

    @property
    def caption(self) -> str:
        """Two sentences for the legend of a figure: what is kept, and which faults were found."""
        return paper.caption(self._diagnosed)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the run to one file that `corank.load` reads.

        Without `force`, it replaces only a saved run that nobody has changed.
        """
        if not force:
            check_replaceable(path, SAVED_RUN)
        saved.save(record_after(self, *Stage), path)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw r_nx over K. `corank.plot` has the other figures."""
        from corank._assess.figures.lines import r_nx

        return r_nx(self, ax=ax)

    def to_dict(self) -> dict[str, Any]:
        """The scores at each K of `k`, as `corank assess --json` prints them."""
        return json.as_json(self._diagnosed)

    def to_table(self, format: str = "markdown") -> str:
        """The scores as a table for a paper: "markdown", "latex" (with booktabs) or "csv"."""
        return as_table(self._record, format)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the result in the format of a saved run, which every later release reads.

        It has no row of data.
        """
        run = self._record.run
        state = saved.as_whole_bytes(record_after(self, *Stage)), run.row_names, run.all_row_names
        return copyreg.__newobj__, (type(self),), state  # type: ignore[attr-defined]

    def __setstate__(self, state: Any) -> None:
        self._record = record_of_earlier_result(state) or saved.load(*state)
        self._pending = ()
        self._name = None

    def _as_record(self, *, with_structure: bool) -> Record:
        return self._diagnosed if with_structure else self._record

    @cached_property
    def _diagnosed(self) -> Record:
        return record_after(self, Stage.STRUCTURE)

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        if detail is Detail.BRIEF:
            return brief_sections(self._diagnosed, width)
        return all_sections(self._diagnosed)

    def _page(self) -> str:
        """Render the page with maps to explore, which says what the sections say."""
        from corank._assess.report.page import render

        return render(record_after(self, *Stage).to_pass_on())

    def _of(self, scores: Scores, name: str | None = None) -> "Assessment":
        record = self._record
        place = record.by_source.index(record.part_with(scores))
        return Assessment(record.of_one(scores), self._pending[place : place + 1], name)


@stored
class Assessment(_Assessed):
    """How well one embedding keeps the neighbourhoods of the data. `corank.assess` makes it."""

    trustworthiness: Curve = _curve("trustworthiness")
    continuity: Curve = _curve("continuity")
    mrre_intrusion: Curve = _curve("mrre_intrusion")
    mrre_extrusion: Curve = _curve("mrre_extrusion")
    q_nx: Curve = _curve("q_nx")
    lcmc: Curve = _curve("lcmc")
    r_nx: Curve = _curve("r_nx")
    u_lt: Curve = _curve("u_lt")
    u_ut: Curve = _curve("u_ut")
    u_d: Curve = _curve("u_d")
    b_nx: Curve = _curve("b_nx")
    auc_up_to: Curve = _curve(AREA)
    knn_accuracy: Curve = _curve("knn_accuracy")
    knn_gain: Curve = _curve(KNN_GAIN)

    @property
    def _scores(self) -> Scores:
        return self._record.first

    @property
    def source(self) -> MapSource:
        """What the embedding was judged against: its `part`, `n_features`, `metric` and `evidence`.

        That is "given" by you, "recorded" in the file, "measured" from the map, or "assumed".
        """
        return self._scores.source

    @property
    def trust(self) -> str:
        """The strength of the verdict's headline: "yes", "partly" or "no"."""
        return headline_of(self._diagnosed.first).trust

    @property
    def auc(self) -> float | None:
        """The area under r_nx on a logarithmic axis of K. None under `up_to_k`."""
        return self._scores.auc

    @property
    def auc_interval(self) -> Interval | None:
        """The 95% interval of auc, of zero width when all points were ranked."""
        return None if self.auc is None else self._scores.area.interval or (self.auc, self.auc)

    @property
    def mean_r_nx(self) -> float | None:
        """The plain mean of r_nx, in which large K weigh most. None under `up_to_k`."""
        mean = self._scores.mean_r_nx
        return None if mean is None else mean.value

    @property
    def resolution(self) -> int | None:
        """The size from which half of a neighbourhood is kept beyond chance, or None if at none.

        It is the first K of the longest unbroken stretch of K in which r_nx is at least 0.5.
        """
        return self._scores.resolution

    @property
    def layout(self) -> Layout:
        return self._scores.layout

    @property
    def structure(self) -> Structure | None:
        """Gaps, tears, overlaps and other faults. None for no map, or with `structure=False`."""
        found = self._diagnosed.first.structure
        return Structure(found) if isinstance(found, MapStructure) else None

    @property
    def ceiling(self) -> float | None:
        """What release 0.3 estimated that a 2-D map could keep, in its saved runs. Else None."""
        return self._record.run.ceiling

    def batches(self) -> "pd.DataFrame":
        """The share of the K nearest that are of another batch, in the data and in the embedding.

        The first row, named "", is of all points. The others are within each label.
        """
        import pandas as pd

        if self._scores.mixing is None:
            raise InputError("This run has no batches. Run again with batch=.")
        rows = [one._replace(label=one.label or "") for one in self._scores.mixing]
        return pd.DataFrame(rows, columns=Mixing._fields).set_index("label")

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
        matrix = self._scores.matrix  # which keeps its millions of small counts in a narrow type
        return replace(matrix, corner=matrix.corner.astype(np.int64))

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
        return self._scores.recall(k)

    def shortlist(self, k: int | None = None, *, target: float | None = None) -> int | None:
        """The shortest shortlist that holds this share of the true K nearest; by default the run's.

        None if the embedding is `Neighbours`, whose lists end before they do.
        """
        return self._scores.shortlist(k, target)

    def ndcg(self, k: int = 10) -> float:
        """The mean nDCG of the first K results, over the queries that have judgements."""
        return self._scores.judged.estimate("ndcg", k).value

    def ndcg_interval(self, k: int = 10) -> Interval | None:
        """Its 95% interval, for queries to come."""
        return self._scores.judged.estimate("ndcg", k).interval

    def mrr(self, k: int = 10) -> float:
        """The mean of 1 / the rank of the first relevant result, which is 0 beyond the first K."""
        return self._scores.judged.estimate("mrr", k).value

    def mrr_interval(self, k: int = 10) -> Interval | None:
        """Its 95% interval, for queries to come."""
        return self._scores.judged.estimate("mrr", k).interval

    def relevance(self, k: int = 10) -> "pd.DataFrame":
        """The `value`, `low` and `high` of nDCG and MRR, beside those of the full vectors.

        The rows are `ndcg`, `full_ndcg` and their ratio `ndcg_kept`, and likewise for `mrr`.
        """
        import pandas as pd

        found = self._scores.judged.estimates(k)
        rows = {name: (one.value, *(one.interval or ())) for name, one in found.items()}
        return pd.DataFrame.from_dict(rows, orient="index", columns=["value", "low", "high"])

    @property
    def true_ranks(self) -> Array:
        """For `Neighbours`, the rank in the data of each that `rows` list. -1 stands for none."""
        if self._scores.true_ranks is None:
            raise InputError(
                "True ranks are kept where the embedding is Neighbours, and the data is not. "
                "For one row of any run, see .neighbours(row)."
            )
        return read_only(self._scores.true_ranks)

    def neighbours(self, row: Any, k: int | None = None) -> "pd.DataFrame":
        """A row's K nearest in both spaces, each with its `data_rank` and `embedding_rank`.

        Their `kind` is "kept", "torn" (near only in the data) or "false" (only in the embedding).
        The row is a name or a number from 0; with queries, a query's. A rank beyond the end of
        a list is missing. A saved run has no data, and only the lists that its maps show.
        """
        problem = self._pending[0].problem if self._pending and self._name is not None else None
        return neighbours_of(self._scores, problem, self._name or "", row, k)

    def classes(self, k: int | None = None) -> "pd.DataFrame":
        """For each label: its points, how many of them were ranked, and their mean scores.

        Points without a label are the last row, named "". A sampled run adds the intervals, and
        ranks further rows until each class has 20. With `controls`, `q_nx_shuffled` is what a
        class keeps when its points are shuffled within it.
        """
        from corank._assess.frames import by_class

        return by_class(self._scores, k)

    def blocks(self, k: int) -> Blocks:
        """The four blocks of the co-ranking matrix at K."""
        kept = int(self._scores.shared[position_of(self.q_nx, k)])
        lost = int(k) * self.n_sampled - kept
        pairs = self._record.run.n_ranks * self.n_sampled
        return Blocks(kept, lost, lost, pairs - kept - 2 * lost)

    def pointwise(self, k: int | None = None) -> "pd.DataFrame":
        """Each point's q_nx, trustworthiness, continuity and auc. Their means are the scores.

        With `structure=True`, also its `island` and its `population`, and whether it is
        `misplaced` or `bridging`.
        A sample has its own rows; with `every_point` it has all, and auc for its own.
        """
        from corank._assess.frames import by_point, scored_rows, structure_columns

        if self._record.run.options.structure is None:  # the same before and after it is found
            return by_point(self._scores, k)
        columns = structure_columns(self._scores).items()
        rows = scored_rows(self._scores)
        return by_point(self._scores, k).assign(**{name: one[rows] for name, one in columns})

    def to_frame(self) -> "pd.DataFrame":
        """All curves over K, one in each column. Those undefined at N - 1 hold NaN there.

        A sampled run adds each interval's ends, as `<name>_low` and `<name>_high`. Beyond
        20,000 points, a sample or a run of queries gives only 100 K in each decade above 1,000.
        """
        from corank._assess.frames import by_k

        return by_k(self._scores)

    def _weighted(self, side: str, v: float, w: float) -> Curve:
        name = weighted_name(side, v, w)
        if name not in (*self._scores.curve_names, *self._scores.undecided):
            raise InputError(f"{name} was not tallied. Run again with weights=[({v:g}, {w:g})].")
        return self._scores[name]


@stored
class Comparison(_Assessed, Mapping[str, Assessment]):
    """The assessments of several embeddings of the same points, by name, in the order given."""

    @property
    def ranking(self) -> list[str]:
        """The names from best to worst, by auc; under `up_to_k`, by the same area up to that K.

        Maps of different sources are not ranked against each other: one source follows another.
        """
        return list(self._record.ranked)

    def difference(self, first: str, second: str) -> Difference:
        """The first embedding's auc less the second's; under `up_to_k`, the areas up to that K.

        Both were measured on the same rows, so the interval is that of the rows' differences.
        Either may be a control. If that was sampled and the other not, they meet on its rows.
        """
        controls = self._record.controls
        return self._record.difference(
            *(controls.get(name) or self[name]._scores for name in (first, second))
        )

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

    @cached_property
    def _assessments(self) -> dict[str, Assessment]:
        return {name: self._of(scores, name) for name, scores in self._record.embeddings.items()}

    def __getitem__(self, name: str) -> Assessment:
        if name not in self._assessments:
            raise KeyError(f"{name!r} is not among the embeddings {list(self)}")
        return self._assessments[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._assessments)

    def __len__(self) -> int:
        return len(self._assessments)


def load(path: PathLike) -> Assessment | Comparison:
    """Read what `.save` or `corank assess --save` wrote. Nothing in the file is ever executed.

    Parameters
    ----------
    path
        The saved run, from this release or an earlier one.

    Returns
    -------
    Assessment or Comparison
        Whichever was saved.

    Examples
    --------
    >>> import corank
    >>> import pathlib, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = pathlib.Path(folder.name, "run.npz")
    >>> corank.assess([0, 1, 3, 7], [0, 2, 6, 14]).save(path)
    >>> corank.load(path).auc
    1.0
    >>> folder.cleanup()
    """
    record = saved.load(os.fsdecode(path))
    return Comparison(record) if record.is_comparison else Assessment(record)


def amended(comparison: Comparison, change: Callable[[Record], Record]) -> Comparison:
    """Copy a comparison with this change to the record of each of its sources."""
    record = comparison._record
    parts = list(map(change, record.by_source))
    return Comparison(joined(parts, record.embeddings), comparison._pending)


def with_provenance(comparison: Comparison, **changes: Any) -> Comparison:
    return amended(
        comparison, lambda part: replace(part, provenance=replace(part.provenance, **changes))
    )


def record_after(result: _Assessed, *stages: Stage) -> Record:
    """Return a result's record with the findings of these stages. A loaded one has them all."""
    record = result._record
    if not result._pending:
        return record
    pairs = zip(result._pending, record.by_source, strict=True)
    return joined([own.after(stages, part, result._name) for own, part in pairs], record.embeddings)


def pending_of(result: _Assessed) -> Pending:
    """Reach the inputs of a fresh result: those of its first source."""
    return result._pending[0]

"""Between two models of the same items: the rows and classes whose neighbours changed most."""

from collections.abc import Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from corank._assess.assess import execution_in, measure, options_in
from corank._assess.frames import by_class
from corank._assess.neighbours import rank_rows
from corank._assess.options import DEFAULT_K
from corank._assess.record import Record, record_of
from corank._assess.results import Comparison
from corank._assess.scores import Scores
from corank._assess.views.json import relevance_as_json
from corank._core.arrays import Array
from corank._core.checks import AUTO, DEFAULT_METRIC, is_chosen, whole_number
from corank._core.errors import InputError
from corank._core.files import PathLike
from corank._core.measures.criteria import standing
from corank._core.measures.intervals import Interval
from corank._core.pickling import stored
from corank._core.privacy import are_addresses, without_folders
from corank._core.problem import Labels, Problem
from corank._core.progress import Report
from corank._core.spaces.metrics import MetricLike
from corank._core.spaces.spaces import all_have_distances, is_collapsed
from corank._diff.sentences import answer_of, draw_changes, sections_of
from corank._diff.upgrade import by_query, upgrade_of
from corank._read.given import Embeddings, Given, QueryFiles
from corank._read.opening import opened, with_embeddings
from corank._read.prepare import as_problem
from corank._read.settle import settle
from corank._read.source import files_kept_open
from corank._show.result import (
    Detail,
    Result,
    Section,
    versions,
)
from corank._show.tables import relevance_sentence
from corank._shrink.small_vectors import with_small_vectors_decoded

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TEXTS = "texts"


@stored
class Changes(Result):
    """What a new model changed. `corank.diff` makes it."""

    _question = "What did the new model change?"
    _run: Comparison | None = None  # which a pickle leaves out

    def __init__(self, found: dict[str, Any], run: Comparison) -> None:
        self._found = found
        self._run = run

    @property
    def verdict(self) -> str:
        """The answer in words."""
        return " ".join(answer_of(self._found))

    @property
    def kept(self) -> float:
        """The share of each row's K nearest neighbours that the new model keeps."""
        return float(self._found["kept"])

    @property
    def kept_interval(self) -> Interval | None:
        """Its 95% interval, for queries or a sample."""
        interval: Interval | None = self._found["kept_interval"]
        return interval

    @property
    def relevance(self) -> dict[str, Any]:
        """The new model's `ndcg`, the old one's `full_ndcg`, and their ratio `ndcg_kept`.

        Each has an interval, such as `ndcg_interval`, and there are the same for `mrr`.
        """
        if not self._found["relevance"]:
            raise InputError("nDCG and MRR need judgements. Run again with relevance=.")
        return dict(self._found["relevance"][0])

    @property
    def answer(self) -> str:
        """By the paired interval of nDCG: "better", "worse" or "not clearly different"."""
        return str(self._upgrade["answer"])

    @property
    def better(self) -> int:
        """The number of queries whose nDCG rose."""
        return int(self._upgrade["better"])

    @property
    def worse(self) -> int:
        """The number of queries whose nDCG fell."""
        return int(self._upgrade["worse"])

    @property
    def _upgrade(self) -> dict[str, Any]:
        if not self._found.get("upgrade"):
            raise InputError("Better and worse need judgements. Run again with relevance=.")
        return dict(self._found["upgrade"])

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each judged query's change of nDCG."""
        return draw_changes(self._found | {"upgrade": self._upgrade}, ax=ax)

    def to_dict(self) -> dict[str, Any]:
        """The result as `corank diff --json` prints it, with the most changed rows and classes."""
        return deepcopy(self._found) | {"verdict": self.verdict}

    def to_frame(self) -> pd.DataFrame:
        """The rows that changed most: their `label`, and what they `kept`, `lost` and `gained`.

        With judgements it has every judged query instead, the most harmed first, with its
        `old_ndcg`, `new_ndcg` and `change`. Only the first `top` then list their neighbours.
        """
        frame = pd.DataFrame(
            self._found["rows"], columns=["row", "label", "kept", "lost", "gained"]
        )
        for kind in ("lost", "gained"):
            frame[kind] = [[one["row"] for one in neighbours] for neighbours in frame[kind]]
        if not self._found.get("upgrade"):
            return frame.set_index("row")
        judged = pd.DataFrame(self._found["queries"]).join(frame[["lost", "gained"]])
        return judged.set_index("row")

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        return sections_of(self._found)

    def __getstate__(self) -> dict[str, Any]:
        return {"_found": self._found}


def run_of_changes(changes: Changes) -> Comparison:
    """Reach the run behind a fresh result."""
    assert changes._run is not None
    return changes._run


def diff(
    old: Any,
    new: Any,
    *,
    k: int | None = None,
    metric: MetricLike = DEFAULT_METRIC,
    new_metric: MetricLike = AUTO,
    queries: tuple[Any, Any] | None = None,
    relevance: Mapping[Any, Mapping[Any, float]] | PathLike | None = None,
    labels: Any = None,
    texts: Any = None,
    match: str = "names",
    sample: int | None = None,
    top: int = 5,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | Report = True,
) -> Changes:
    """Find what changed between two models' vectors of the same items.

    With judgements, it says whether the new model is better, and which queries it harms most.

    Parameters
    ----------
    old, new
        A row for each item, as `assess` takes them. The two may differ in width. Or the results
        of two searches, such as TREC's run files.
    k
        The number of nearest neighbours to compare; 12 by default.
    metric, new_metric
        The metric of both, and that of the new vectors if it is another.
    queries
        A pair: the queries as the old model encodes them, and as the new one does.
    texts
        The queries' texts, or else the rows', to show beside their names. Give them as `labels`.
    top
        How many of the rows and classes that changed most to name.
    relevance, labels, match, sample, seed, n_jobs, progress
        As for `assess`.

    Returns
    -------
    Changes

    Examples
    --------
    >>> import corank
    >>> corank.diff([0, 1, 3, 7, 15], [15, 1, 3, 7, 0], k=1).kept
    0.4
    """
    is_pair = isinstance(queries, tuple | list) and len(queries) == 2
    if not (queries is None or is_pair or isinstance(queries, QueryFiles)):
        raise InputError("queries must be a pair: those of the old model, and those of the new.")
    top = whole_number("top", top, 1, 1000)
    given = Given(
        data=old,
        metric=metric,
        embedding_metric=new_metric if is_chosen(new_metric) else metric,
        queries=queries if queries is None or isinstance(queries, QueryFiles) else list(queries),
        relevance=relevance,
        labels=labels,
        labellings={} if texts is None else {_TEXTS: texts},
        match=match,
        takes_lists=True,
        are_peers=True,
        noun="model",
    )
    with files_kept_open():
        given = with_embeddings(given, new if isinstance(new, Embeddings) else {"new": new})
        given = with_small_vectors_decoded(opened(given))
        problem = as_problem(settle(given).with_one_metric(), given)
    if k is not None:
        k = whole_number("K", k, 1, problem.data.n - 2, f" for {problem.rows.n_points:,} points")
    elif all_have_distances(problem.spaces):
        k = min(DEFAULT_K, max(problem.data.n - 2, 1))
    options = options_in({"k": k, "up_to_k": k, "sample": sample, "seed": seed})
    run = measure([problem], options, execution_in({"n_jobs": n_jobs, "progress": progress}))
    return Changes(_what_changed(problem, record_of(run), top), run)


def _what_changed(problem: Problem, record: Record, top: int) -> dict[str, Any]:
    """Gather what changed, as JSON. The old model is the data, and the new one the embedding."""
    ((name, scores),) = record.embeddings.items()
    run = scores.run
    order = _most_changed_first(scores)
    has_classes = run.labels is not None and np.median(run.labels.sizes) > 1
    classes = _changed_classes(scores, order, top) if has_classes else []
    examples = [None if place is None else int(run.rows[place]) for _, place in classes]
    first = run.rows[order[:top]].tolist()
    upgrade = None
    queries = None
    if (judged := scores.relevance) is not None:
        k = min(run.k[0], judged.depth)
        rows, columns = by_query(judged, k)
        upgrade = upgrade_of(columns, k, judged.depth)
        first = rows[: min(top, upgrade["worse"])].tolist()
        kept = dict(zip(run.rows.tolist(), scores.point_scores["q_nx"][:, 0].tolist(), strict=True))
        queries = _described(problem, rows.tolist()) | columns
        queries["kept"] = [kept.get(row) for row in rows.tolist()]
    shown = sorted({*first, *(row for row in examples if row is not None)})
    neighbours = rank_rows(scores, problem, name, np.array(shown, np.int64), run.k[0])
    frames = dict(zip(shown, neighbours, strict=True))

    def entry_of(row: int) -> dict[str, Any]:
        entry = {key: values[0] for key, values in _described(problem, [row]).items()}
        if queries is not None and row in first:
            entry |= {key: values[first.index(row)] for key, values in queries.items()}
        lost = _listed(frames[row], "torn")
        share = 1 - len(lost) / run.k[0]
        return entry | {"kept": share, "lost": lost, "gained": _listed(frames[row], "false")}

    estimate = scores.at("q_nx", run.k[0])
    assert estimate is not None
    return {
        **versions(),
        "k": run.k[0],
        "n_points": run.n_points,
        "n_queries": run.n_queries,
        "n_sampled": len(run.rows),
        "kept": estimate.value,
        "kept_interval": estimate.interval,
        "relevance": relevance_as_json(scores),
        "relevance_in_words": scores.relevance
        and relevance_sentence(scores.relevance, run.k[0], "the old model"),
        "notes": record.provenance.origin,
        "n_changed": len(order),
        "collapsed": [
            model
            for model, space in zip(("old", "new"), problem.spaces, strict=True)
            if is_collapsed(space)
        ],
        "upgrade": upgrade,
        "queries": queries,
        "rows": list(map(entry_of, first)),
        "classes": [
            entry | {"most_changed": None if row is None else entry_of(row)}
            for (entry, _), row in zip(classes, examples, strict=True)
        ],
    }


def _described(problem: Problem, rows: list[int]) -> dict[str, list[Any]]:
    """The names and labels of these rows, and their texts if the user gave any."""

    def of_rows(labels: Labels | None) -> list[str | None]:
        names = [None] if labels is None else [*labels.names, None]
        return [names[-1 if labels is None else labels.codes[row]] for row in rows]

    names = problem.rows.names
    columns: dict[str, list[Any]] = {
        "row": rows if names is None else [_shown(names[row]) for row in rows],
        "label": of_rows(problem.rows.labels),
    }
    if _TEXTS in problem.rows.labellings:
        columns["text"] = of_rows(problem.rows.labellings[_TEXTS])
    return columns


def _shown(name: Any) -> str:
    """A row's name as it is shown: a path is cut to its file's name."""
    return without_folders(str(name)) if are_addresses([str(name)]) else str(name)


def _most_changed_first(scores: Scores) -> Array:
    """List the places of the rows that changed, the most changed first.

    Of rows that kept equally few neighbours, those whose neighbours moved farthest come first.
    """
    kept = scores.point_scores["q_nx"][:, 0]
    order = np.lexsort((standing(scores.point_scores), kept))
    return order[kept[order] < 1]


def _changed_classes(
    scores: Scores, order: Array, top: int
) -> list[tuple[dict[str, Any], int | None]]:
    """List the classes that changed most, each with the place of its most changed row."""
    assert scores.run.labels is not None
    names = scores.run.labels.names
    codes = scores.run.labels.codes[order]
    classes = by_class(scores).drop("", errors="ignore").query("q_nx < 1")
    entries = []
    for label, own in classes.sort_values("q_nx", kind="stable")[:top].iterrows():
        members = order[codes == names.index(label)]
        entry = {"label": label, "n_points": int(own.n_points), "kept": own.q_nx}
        gain = own.get("knn_gain")
        entry["same_label_gain"] = None if pd.isna(gain) else gain
        entries.append((entry, int(members[0]) if len(members) else None))
    return entries


def _listed(frame: pd.DataFrame, kind: str) -> list[dict[str, Any]]:
    def rank(value: Any) -> int | None:
        return None if pd.isna(value) else int(value)

    are_numbers = frame.index.dtype.kind == "i"
    return [
        {"row": name if are_numbers else _shown(name), "old_rank": rank(old), "new_rank": rank(new)}
        for name, _, old, new in frame[frame.kind == kind].itertuples()
    ]

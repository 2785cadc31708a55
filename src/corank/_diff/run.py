"""Between two models of the same items: the rows and classes whose neighbours changed most."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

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
from corank._core.problem import Problem
from corank._core.progress import Report
from corank._core.spaces.metrics import MetricLike
from corank._core.spaces.spaces import all_have_distances
from corank._core.text import count, nearest, percent, shortened
from corank._read.given import Embeddings, Given, QueryFiles
from corank._read.opening import opened, with_embeddings
from corank._read.prepare import as_problem
from corank._read.settle import settle
from corank._read.source import files_kept_open
from corank._show.result import (
    Detail,
    Grid,
    Heading,
    Paragraph,
    Result,
    Section,
    Text,
    said,
    versions,
)
from corank._show.tables import relevance_sentence
from corank._shrink.small_vectors import with_small_vectors_decoded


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
        return " ".join(_answer(self._found))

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

    def to_dict(self) -> dict[str, Any]:
        """The result as `corank diff --json` prints it, with the most changed rows and classes."""
        return deepcopy(self._found) | {"verdict": self.verdict}

    def to_frame(self) -> pd.DataFrame:
        """The rows that changed most: their `label`, and what they `kept`, `lost` and `gained`."""
        frame = pd.DataFrame(
            self._found["rows"], columns=["row", "label", "kept", "lost", "gained"]
        )
        for kind in ("lost", "gained"):
            frame[kind] = [[one["row"] for one in neighbours] for neighbours in frame[kind]]
        return frame.set_index("row")

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        return _sections(self._found)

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
    match: str = "names",
    sample: int | None = None,
    top: int = 5,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | Report = True,
) -> Changes:
    """Find what changed between two models' vectors of the same items.

    Parameters
    ----------
    old, new
        A row for each item, as `assess` takes them. The two may differ in width.
    k
        The number of nearest neighbours to compare; 12 by default.
    metric, new_metric
        The metric of both, and that of the new vectors if it is another.
    queries
        A pair: the queries as the old model encodes them, and as the new one does.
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
        match=match,
        takes_lists=True,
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
    kept = scores.point_scores["q_nx"][:, 0]
    order = _most_changed_first(scores)
    classes = [] if run.labels is None else _changed_classes(scores, order, top)
    shown = np.unique([*order[:top], *(place for _, place in classes if place is not None)])
    shown = shown.astype(np.int64)
    neighbours = rank_rows(scores, problem, name, run.rows[shown], run.k[0])
    frames = dict(zip(shown.tolist(), neighbours, strict=True))

    def row(place: int) -> dict[str, Any]:
        code = -1 if run.labels is None else run.labels.codes[place]
        return {
            "row": int(run.rows[place]) if run.row_names is None else _shown(run.row_names[place]),
            "label": run.labels.names[code] if run.labels and code >= 0 else None,
            "kept": float(kept[place]),
            "lost": _listed(frames[place], "torn"),
            "gained": _listed(frames[place], "false"),
        }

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
        "rows": [row(place) for place in order[:top].tolist()],
        "classes": [
            entry | {"most_changed": None if place is None else row(place)}
            for entry, place in classes
        ],
    }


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


def _noun(changes: dict[str, Any]) -> str:
    return "query" if changes["n_queries"] else "row"


def _answer(changes: dict[str, Any]) -> list[str]:
    """Say how much changed and, with judgements, what that did to the results."""
    k = changes["k"]
    n = changes["n_queries"] or changes["n_points"]
    ranked = changes["n_sampled"]
    noun = _noun(changes)
    among = count(n, noun) if ranked == n else f"a sample of {ranked:,} of {count(n, noun)}"
    text = f"Nothing changed: each of {among} has the same {nearest(k)}."
    if changes["n_changed"]:
        text = (
            f"The new model keeps {percent(changes['kept'])} of each {noun}'s {nearest(k)}. "
            f"Of {among}, {changes['n_changed']:,} changed."
        )
    return list(filter(None, [text, changes["relevance_in_words"]]))


def _sections(changes: dict[str, Any]) -> list[Section]:
    answer, *judged = _answer(changes)
    if not changes["n_changed"]:
        return [said(answer, style="answer"), *map(said, judged)]
    sections: list[Section] = [
        said(f"{answer} Brackets have the old and the new rank.", style="answer"),
        *map(said, judged),
        Heading("Those that changed most"),
        *(_row(row, changes) for row in changes["rows"]),
    ]
    if classes := changes["classes"]:
        table = [["the classes that changed most", "rows", "kept", "neighbours of the same label"]]
        for own in classes:
            gain = "-" if own["same_label_gain"] is None else f"{own['same_label_gain']:+.1%}"
            name = shortened(own["label"], 40)
            table.append([name, f"{own['n_points']:,}", f"{own['kept']:.1%}", gain])
        sections.append(Grid(table))
        examples = [own["most_changed"] for own in classes]
        if further := [row for row in examples if row and row not in changes["rows"]]:
            sections.append(Heading("What changed most in each"))
            sections += [_row(row, changes) for row in further]
    return sections


def _row(row: dict[str, Any], changes: dict[str, Any]) -> Text:
    def neighbour(own: dict[str, Any]) -> str:
        old, new = (
            "unlisted" if r is None else f"{r:,}" for r in (own["old_rank"], own["new_rank"])
        )
        return f"{_name(own['row'])} ({old} to {new})"

    label = "" if row["label"] is None else f" [{shortened(row['label'], 40)}]"
    k = changes["k"]
    name = _name(row["row"], _noun(changes))
    lines = [Paragraph(f"{name}{label} kept {round(row['kept'] * k):,} of {k:,}")]
    for kind in ("lost", "gained"):
        text = "; ".join(map(neighbour, row[kind])) or "none"
        lines.append(Paragraph(f"{kind + ':':8}{text}", "  ", 10))
    return Text(lines)


def _name(row: int | str, noun: str = "row") -> str:
    return f"{noun} {row}" if isinstance(row, int) else shortened(row, 80)

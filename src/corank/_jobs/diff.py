"""Between two models of the same items: the rows and classes whose neighbours changed most."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from corank._base.arrays import Array
from corank._base.checks import AUTO, DEFAULT_METRIC, is_chosen, whole_number, without_auto
from corank._base.errors import InputError
from corank._base.files import PathLike
from corank._base.privacy import are_addresses, without_folders
from corank._base.progress import Report
from corank._base.version import JSON_VERSION, __version__
from corank._inputs.given import Given
from corank._inputs.prepare import as_problem
from corank._inputs.problem import Problem
from corank._inputs.settle import settle
from corank._jobs.assess import execution_in, measure, options_in
from corank._jobs.small_inputs import with_small_vectors_decoded
from corank._measures.pointwise import standing
from corank._record.frames import by_class
from corank._record.options import DEFAULT_K
from corank._record.record import Record, record_of
from corank._record.scores import Scores
from corank._results import Comparison
from corank._results.changes import Changes
from corank._results.neighbours import rank_rows
from corank._spaces.metrics import MetricLike
from corank._spaces.spaces import all_have_distances
from corank._views.json import relevance_as_json
from corank._views.relevance import sentence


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
        The metric of both, and that of the new vectors if it is another. "auto" means the same.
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
    if queries is not None and (not isinstance(queries, tuple | list) or len(queries) != 2):
        raise InputError("queries must be a pair: those of the old model, and those of the new.")
    given = Given(
        data=old,
        embeddings={"new": new},
        metric=metric,
        embedding_metric=new_metric if is_chosen(without_auto(new_metric)) else metric,
        queries=None if queries is None else list(queries),
        relevance=relevance,
        labels=labels,
        match=match,
        takes_lists=True,
        noun="model",
    )
    given = with_small_vectors_decoded(given)
    top = whole_number("top", top, 1, 1000)
    options = {"k": k, "sample": sample, "seed": seed, "n_jobs": n_jobs, "progress": progress}
    return compare_models(as_problem(settle(given).with_one_metric(), given), options, top)[0]


def compare_models(
    problem: Problem, options: dict[str, Any], top: int
) -> tuple[Changes, Comparison]:
    """For the library and the command alike."""
    k = options["k"]
    if k is None and all_have_distances(problem.spaces):
        k = min(DEFAULT_K, max(problem.data.n - 2, 1))
    elif k is not None:
        k = whole_number("K", k, 1, problem.data.n - 2, f" for {problem.rows.n_points:,} points")
    options = options | {"k": k, "up_to_k": k}
    result = measure(problem, options_in(options), execution_in(options))
    return Changes(_what_changed(problem, record_of(result), top)), result


def _what_changed(problem: Problem, record: Record, top: int) -> dict[str, Any]:
    """As JSON. The old model is the data, and the new one the embedding."""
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
        "format_version": JSON_VERSION,
        "corank_version": __version__,
        "k": run.k[0],
        "n_points": run.n_points,
        "n_queries": run.n_queries,
        "n_sampled": len(run.rows),
        "kept": estimate.value,
        "kept_interval": estimate.interval,
        "relevance": relevance_as_json(scores),
        "relevance_in_words": scores.relevance
        and sentence(scores.relevance, run.k[0], "the old model"),
        "notes": record.provenance.origin,
        "n_changed": len(order),
        "rows": [row(place) for place in order[:top].tolist()],
        "classes": [
            entry | {"most_changed": None if place is None else row(place)}
            for entry, place in classes
        ],
    }


def _shown(name: Any) -> str:
    """A row that is named by a path is called by its file's name."""
    return without_folders(str(name)) if are_addresses([str(name)]) else str(name)


def _most_changed_first(scores: Scores) -> Array:
    """Of rows that kept equally few neighbours, first those whose neighbours moved farthest."""
    kept = scores.point_scores["q_nx"][:, 0]
    order = np.lexsort((standing(scores.point_scores), kept))
    return order[kept[order] < 1]


def _changed_classes(
    scores: Scores, order: Array, top: int
) -> list[tuple[dict[str, Any], int | None]]:
    """Each with the place of its most changed row."""
    assert scores.run.labels is not None
    names = scores.run.labels.names
    codes = scores.run.labels.codes[order]
    classes = by_class(scores).drop("", errors="ignore").query("q_nx < 1")
    entries = []
    for label, own in classes.sort_values("q_nx", kind="stable")[:top].iterrows():
        members = order[codes == names.index(label)]
        entry = {"label": label, "n_points": int(own.n_points), "kept": own.q_nx}
        entry["same_label_gain"] = None if pd.isna(gain := own.get("knn_gain")) else gain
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

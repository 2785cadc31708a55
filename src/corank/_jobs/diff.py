"""Between two models of the same items: the rows and classes whose neighbours changed most."""

from typing import Any

import numpy as np
import pandas as pd

from corank._base.arrays import Array
from corank._base.version import JSON_VERSION, __version__
from corank._inputs.problem import Problem
from corank._measures.pointwise import standing
from corank._record.frames import by_class
from corank._record.record import Record
from corank._record.scores import Scores
from corank._results.neighbours import rank_rows


def what_changed(problem: Problem, record: Record, top: int) -> dict[str, Any]:
    """As JSON. The old model is the data, and the new one the embedding."""
    ((name, scores),) = record.embeddings.items()
    run, kept, order = scores.run, scores.point_scores["q_nx"][:, 0], _most_changed_first(scores)
    classes = [] if run.labels is None else _changed_classes(scores, order, top)
    shown = np.unique([*order[:top], *(place for _, place in classes if place is not None)])
    shown = shown.astype(np.int64)
    neighbours = rank_rows(scores, problem, name, run.rows[shown], run.k[0])
    frames = dict(zip(shown.tolist(), neighbours, strict=True))

    def row(place: int) -> dict[str, Any]:
        code = -1 if run.labels is None else run.labels.codes[place]
        return {
            "row": int(run.rows[place]) if run.row_names is None else str(run.row_names[place]),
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
        "n_changed": len(order),
        "rows": [row(place) for place in order[:top].tolist()],
        "classes": [
            entry | {"most_changed": None if place is None else row(place)}
            for entry, place in classes
        ],
    }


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
    names, codes = scores.run.labels.names, scores.run.labels.codes[order]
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
        {"row": name if are_numbers else str(name), "old_rank": rank(old), "new_rank": rank(new)}
        for name, _, old, new in frame[frame.kind == kind].itertuples()
    ]

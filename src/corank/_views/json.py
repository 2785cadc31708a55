"""A result as JSON. docs/formats.md lists the keys."""

from typing import Any

from corank._base.checks import TARGET
from corank._base.version import JSON_VERSION
from corank._measures.criteria import AREA, MEAN
from corank._record.curve import Curve
from corank._record.scores import Control
from corank._results.results import Assessment, _Result
from corank._views.tables import differences, shortlist_lengths
from corank._views.verdict import answers, verdict


def as_json(result: _Result, target: float = TARGET) -> dict[str, Any]:
    run = result._run
    return {
        "format_version": JSON_VERSION,
        "corank_version": run.version,
        "n_points": run.n_points,
        "n_queries": run.n_queries,
        "n_dropped": len(result.dropped_rows),
        "n_features": run.data.n_features,
        "metric": run.data.metric,
        "exact": result.exact,
        "n_sampled": result.n_sampled,
        "seed": run.seed,
        "ties": run.ties,
        "up_to_k": run.up_to_k,
        "found_clusters": run.found_clusters,
        "embeddings": [_embedding(name, a, target) for name, a in result._named().items()],
        "controls": [_control(name, a, result, target) for name, a in result.controls.items()],
        "differences": [
            {"first": first, "second": second, "auc": value, "auc_interval": [low, high]}
            for (first, second), (value, low, high) in differences(result).items()
            if run.up_to_k is None
        ],
    }


def _embedding(name: str, a: Assessment, target: float) -> dict[str, Any]:
    controls = a._scores.controls.items()
    return _scores(name, a, target) | {
        "controls": {kind: one.name for kind, one in controls if isinstance(one, Control)},
        "missing_controls": {kind: why for kind, why in controls if isinstance(why, str)},
        "answers": {key: answer._asdict() for key, answer in answers(a).items()},
    }


def _control(name: str, a: Assessment, result: _Result, target: float) -> dict[str, Any]:
    uses = [
        (kind, owner)
        for owner, embedding in result._named().items()
        for kind, one in embedding._scores.controls.items()
        if isinstance(one, Control) and one.name == name
    ]
    return _scores(name, a, target) | {"kind": uses[0][0], "of": [owner for _, owner in uses]}


def _scores(name: str, a: Assessment, target: float) -> dict[str, Any]:
    sampled = {}
    if not a.exact:
        mean = a._scores.curve(MEAN)
        known = a.mean_r_nx is not None and mean._band is not None
        sampled = {
            "auc_interval": a.auc_interval and list(a.auc_interval),
            "mean_r_nx_interval": list(mean.interval(mean.k[-1])) if known else None,
            "doubtful_intervals": ["auc"] * (a.auc is not None and not a._area_margins().holds),
        }
    return {
        "name": name,
        "n_features": a._scores.embedding.n_features,
        "metric": a._scores.embedding.metric,
        "auc": a.auc,
        "mean_r_nx": a.mean_r_nx,
        **sampled,
        "k_max": a.k_max,
        "q_local": a.q_local,
        "q_global": a.q_global,
        "criteria": [_criteria(a, k) for k in a.k],
        "recall": [_recall(a, k, target) for k in a.k],
        "layout": a.layout._asdict(),
        "classes": None if a._run.labels is None else _classes(a),
        "ties": {**a.ties._asdict(), "effect": a._scores.scalars.tie_effect},
        "verdict": verdict(a, target),
    }


def _values(curves: dict[str, Curve], k: int, exact: bool) -> dict[str, Any]:
    found: dict[str, Any] = {name: curve.at(k) for name, curve in curves.items()}
    if not exact:
        banded = {name: curve for name, curve in curves.items() if curve._band is not None}
        found |= {f"{name}_interval": list(curve.interval(k)) for name, curve in banded.items()}
        found["doubtful_intervals"] = [
            name for name, curve in banded.items() if not curve.interval_holds(k)
        ]
    return found


def _criteria(a: Assessment, k: int) -> dict[str, Any]:
    names = [*a._names_over_k(), *[AREA] * int(k <= a.auc_up_to.k[-1])]
    return {"k": k, **_values({name: a._scores.curve(name) for name in names}, k, a.exact)}


def _recall(a: Assessment, k: int, target: float) -> dict[str, Any]:
    return {
        "k": k,
        "target": target,
        "shortlist": a.shortlist(k, target=target),
        "at": [
            {"length": length, **_values({"recall": a.recall(k)}, length, a.exact)}
            for length in shortlist_lengths(a, k)
        ],
    }


def _classes(a: Assessment) -> list[dict[str, Any]]:
    def entry(k: int, label: str, row: dict[str, Any]) -> dict[str, Any]:
        plain = {name: value if value == value else None for name, value in row.items()}
        for name in [name.removesuffix("_low") for name in plain if name.endswith("_low")]:
            ends = [plain.pop(f"{name}_low"), plain.pop(f"{name}_high")]
            plain[f"{name}_interval"] = None if None in ends else ends
        return {"label": label or None, "k": k, **plain}

    return [entry(k, *item) for k in a.k for item in a.classes(k).to_dict("index").items()]

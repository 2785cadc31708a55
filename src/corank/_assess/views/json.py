"""A record as JSON. docs/formats.md lists the keys."""

import math
from collections.abc import Iterable
from typing import Any

from corank._assess.findings.find import structure_as_json
from corank._assess.findings.structure import MapStructure
from corank._assess.record import Difference, Record
from corank._assess.scores import Control, Scores
from corank._assess.views.answers import answers
from corank._assess.views.headline import headline_of
from corank._assess.views.tables import shortlist_lengths
from corank._assess.views.verdict import Verdict, verdict_of_run
from corank._core import JSON_VERSION
from corank._core.measures.criteria import AREA, CRITERIA
from corank._core.measures.intervals import Estimate
from corank._show.curve import estimate_at


def as_json(record: Record) -> dict[str, Any]:
    run = record.run
    return {
        "format_version": JSON_VERSION,
        "corank_version": run.version,
        "verdict": verdict_of_run(record),
        "n_points": run.n_points,
        "n_queries": run.n_queries,
        "n_dropped": len(run.dropped_rows),
        "n_features": _if_shared(part.run.data.n_features for part in record.by_source),
        "metric": _if_shared(part.run.data.metric for part in record.by_source),
        "exact": run.exact,
        "quick": run.options.quick and not run.exact,
        "n_sampled": len(run.rows),
        "seed": run.options.seed,
        "ties": run.options.ties,
        "up_to_k": run.up_to_k,
        "found_clusters": run.found_clusters,
        "ceiling": run.ceiling,
        "notes": record.provenance.origin,
        "warnings": record.provenance.warnings,
        "embeddings": [_embedding(name, scores) for name, scores in record.embeddings.items()],
        "controls": [_control(name, scores, record) for name, scores in record.controls.items()],
        "differences": [
            _difference(first, second, lead)
            for (first, second), lead in record.differences().items()
            if run.up_to_k is None
        ],
    }


def _if_shared(of_sources: Iterable[Any]) -> Any:
    first, *others = set(of_sources)
    return None if others else first


def _embedding(name: str, scores: Scores) -> dict[str, Any]:
    controls = scores.controls.items()
    found = scores.structure
    return _scores(name, scores) | {
        "trust": headline_of(scores).trust,
        "source": scores.source._asdict(),
        "controls": {
            kind: control.name for kind, control in controls if isinstance(control, Control)
        },
        "missing_controls": {kind: why for kind, why in controls if isinstance(why, str)},
        "answers": {key: answer._asdict() for key, answer in answers(scores).items()},
        "structure": structure_as_json(found) if isinstance(found, MapStructure) else None,
        "missing_structure": found if isinstance(found, str) else None,
        "batches": None if scores.mixing is None else [one._asdict() for one in scores.mixing],
    }


def _control(name: str, scores: Scores, record: Record) -> dict[str, Any]:
    uses = [
        (kind, owner)
        for owner, embedding in record.embeddings.items()
        for kind, control in embedding.controls.items()
        if isinstance(control, Control) and control.name == name
    ]
    leads = {owner: record.difference(record.embeddings[owner], scores) for _, owner in uses}
    return _scores(name, scores) | {
        "kind": uses[0][0],
        "of": [owner for _, owner in uses],
        "exact": scores.run.exact,
        "n_sampled": len(scores.run.rows),
        "differences": [_difference(owner, name, lead) for owner, lead in leads.items()]
        if scores.auc is not None
        else [],
    }


def _difference(first: str, second: str, lead: Difference) -> dict[str, Any]:
    interval = [lead.low, lead.high]
    return {"first": first, "second": second, "auc": lead.value, "auc_interval": interval}


def _scores(name: str, scores: Scores) -> dict[str, Any]:
    run = scores.run
    area = scores.area
    mean = scores.mean_r_nx
    sampled = {}
    if run.has_intervals:
        sampled = {
            "auc_interval": None if scores.auc is None else list(area.interval or ()),
            "mean_r_nx_interval": list(mean.interval) if mean and mean.interval else None,
            "doubtful_intervals": [] if scores.auc is None or area.holds else ["auc"],
        }
    return {
        "name": name,
        "n_features": scores.space.n_features,
        "metric": scores.space.metric,
        "auc": scores.auc,
        "mean_r_nx": None if mean is None else mean.value,
        **sampled,
        "resolution": scores.resolution,
        "k_max": scores.scalars.k_max,
        "q_local": scores.scalars.q_local,
        "q_global": scores.scalars.q_global,
        "criteria": [_criteria(scores, k) for k in run.k],
        "recall": [_recall(scores, k) for k in run.k],
        "relevance": relevance_as_json(scores),
        "layout": scores.layout._asdict(),
        "classes": None if run.labels is None else _classes(scores),
        "ties": {
            **scores.scalars.ties._asdict(),
            "effect": scores.scalars.tie_effect,
            "shuffled": scores.scalars.has_shuffled_ties,
        },
        "undecided": scores.undecided,
        "verdict": Verdict(scores).text,
    }


def _values(estimates: dict[str, Estimate], *, has_intervals: bool) -> dict[str, Any]:
    values: dict[str, Any] = {name: estimate.value for name, estimate in estimates.items()}
    if has_intervals:
        values |= {
            f"{name}_interval": list(e.interval) for name, e in estimates.items() if e.interval
        }
        values["doubtful_intervals"] = [name for name, e in estimates.items() if not e.holds]
    return values


def _criteria(scores: Scores, k: int) -> dict[str, Any]:
    names = [*scores.names_over_k, AREA, *filter(scores.has, CRITERIA)]
    estimates = {name: scores.at(name, k) for name in names}
    known = {name: estimate for name, estimate in estimates.items() if estimate is not None}
    return {"k": k, **_values(known, has_intervals=scores.run.has_intervals)}


def _recall(scores: Scores, k: int) -> dict[str, Any]:
    def at(length: int) -> dict[str, Any]:
        recall = {"recall": estimate_at(scores.recall(k), length)}
        return {"length": length, **_values(recall, has_intervals=scores.run.has_intervals)}

    return {
        "k": k,
        "target": scores.run.options.target,
        "shortlist": scores.shortlist(k),
        "at": list(map(at, shortlist_lengths(scores, k))),
    }


def relevance_as_json(scores: Scores) -> list[dict[str, Any]] | None:
    if (judged := scores.relevance) is None:
        return None
    return [
        {
            "k": k,
            "n_queries": len(judged.queries),
            **_values(judged.estimates(k), has_intervals=True),
        }
        for k in scores.run.k
        if k <= judged.depth
    ]


def _classes(scores: Scores) -> list[dict[str, Any]]:
    from corank._assess.frames import by_class

    def entry(k: int, label: str, row: dict[str, Any]) -> dict[str, Any]:
        plain = {name: None if math.isnan(value) else value for name, value in row.items()}
        for name in [name.removesuffix("_low") for name in plain if name.endswith("_low")]:
            ends = [plain.pop(f"{name}_low"), plain.pop(f"{name}_high")]
            plain[f"{name}_interval"] = None if None in ends else ends
        return {"label": label or None, "k": k, **plain}

    rows = ((k, by_class(scores, k).to_dict("index")) for k in scores.run.k)
    return [entry(k, label, row) for k, classes in rows for label, row in classes.items()]

"""What follows from a run of an earlier release, but was not stored in it."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from corank._assess.findings.gaps import GAPS, linked
from corank._assess.findings.junctions import JUNCTIONS
from corank._assess.findings.misplaced import MISPLACED, MISPLACED_ROWS
from corank._assess.findings.overlaps import OVERLAPS, overlaps_of
from corank._assess.findings.structure import MapStructure
from corank._assess.options import Options
from corank._assess.record import Provenance, Record, record_of
from corank._assess.scores import Control, Run, Scores, StoredCurves, tie_warning
from corank._core.errors import InputError
from corank._core.graph.tuning import FALSE
from corank._core.linear import sample_rows
from corank._core.measures.criteria import AREA, MEAN
from corank._core.measures.sums import Sums, running_mean
from corank._core.problem import ALONE, Evidence, MapSource
from corank._stored.files import current_provenance, parted_options
from corank._stored.pickles import Pickled


def completed(record: Record, version: int) -> Record:
    """Add to a loaded run what its format lacks."""
    run = record.run
    drawn = run.detail
    if drawn is not None and drawn.even is None and len(drawn.points) < run.n_points:
        even = sample_rows(run.n_points, 10_000, np.random.default_rng(0))  # as format 2 drew them
        record = record.with_run(detail=replace(drawn, even=np.isin(drawn.points, even)))
    if version < 3:
        effects = ((name, one.scalars.tie_effect) for name, one in record.embeddings.items())
        warnings = list(filter(None, (tie_warning(name, effect) for name, effect in effects)))
        record = replace(record, provenance=replace(record.provenance, warnings=warnings))
    if version == 3:
        embeddings = {name: _with_shares(one) for name, one in record.embeddings.items()}
        record = replace(record, embeddings=embeddings)
    if version < 5:
        source = _source_of(record)
        embeddings = {name: one.with_source(source) for name, one in record.embeddings.items()}
        record = replace(record, embeddings=embeddings)
    if version < 5 and record.explored is not None:
        from corank._explore.sentences import provenance_of_exploration

        record = replace(record, provenance=provenance_of_exploration(record))
    return record


def _source_of(record: Record) -> MapSource:
    """Earlier releases had one source for all maps, and kept only sentences on how they knew."""
    read = next((one for one in record.provenance.inputs if one.get("role") == "the data"), None)
    if read is None:
        return MapSource.as_given(record.run.data)
    part = read["source"].partition("::")[2] or None
    source = MapSource.as_given(record.run.data, part)._replace(description=part or "the data")
    if any(note.startswith("chosen as the data:") for note in read["notes"]):
        return source._replace(evidence=Evidence.RECORDED.value)
    if "chosen as the data" in read["notes"]:
        reason = "the release that made this run did not test that"
        return source._replace(evidence=Evidence.ASSUMED.value, reason=reason)
    return source


def _with_shares(scores: Scores) -> Scores:
    """Count the points in false structure as release 0.3 did, so that its merits stay."""
    found = scores.structure
    if not isinstance(found, MapStructure):
        return scores
    n = len(found.islands)
    islands = np.bincount(found.islands)
    torn = sum(islands[list(one)].sum() - islands[list(one)].max() for one in linked(found, FALSE))
    sizes: dict[int | str, int] = dict(enumerate(np.bincount(found.populations).tolist()))
    if (labels := scores.run.labels) is not None and scores.run.class_sizes is not None:
        sizes |= zip(labels.names, scores.run.class_sizes.tolist(), strict=False)
    mixed: dict[int | str, float] = {}  # a group may lie among several others
    for overlap in overlaps_of(found):
        points = overlap.mixed_in_map * sizes[overlap.first]
        mixed[overlap.first] = max(mixed.get(overlap.first, 0.0), points)
    shares = {
        GAPS: float(torn / n),
        OVERLAPS: min(sum(mixed.values()) / n, 1.0),
        JUNCTIONS: 0.0,
        MISPLACED_ROWS: float(found.marks[MISPLACED].sum() / found.tested.sum()),
    }
    affected = float(1 - np.prod([1 - share for share in shares.values()]))
    return replace(scores, structure=replace(found, shares=shares, affected=affected))


def with_means_of_r_nx(curves: StoredCurves) -> StoredCurves:
    """Format 1 lacks them. They follow from r_nx as far as it has every K."""

    r_nx = curves.values["r_nx"]
    whole = r_nx[curves.k[: len(r_nx)] == np.arange(1, len(r_nx) + 1)]
    means = {AREA: running_mean(whole, -1), MEAN: running_mean(whole, 0)}
    return curves._replace(
        values={**curves.values, **{n: v for n, v in means.items() if n not in curves.values}}
    )


def record_of_earlier_result(state: Any) -> Record | None:
    """Make a record of the attributes that release 0.2 pickled. Later ones pickle a saved run."""
    if not isinstance(state, dict):
        return None

    old = state["_run"]
    options, provenance = parted_options(old.provenance)
    options |= {"k": old.k, "up_to_k": old.up_to_k, "seed": old.seed, "ties": old.ties}
    same = ("version", "data", "n_points", "n_queries", "rows", "row_names", "labels")
    run = Run(
        options=Options(**options),
        dropped_rows=(),
        **{name: getattr(old, name) for name in (*same, "class_sizes", "found_clusters", "detail")},
    )
    # A comparison's assessments come first in its pickle, and so are today's already.
    embeddings = (
        {name: record_of(one).first for name, one in state["_assessments"].items()}
        if "_assessments" in state
        else {ALONE: _scores_from(state["_scores"], run)}
    )
    record = Record(
        run=run,
        embeddings=embeddings,
        is_comparison="_assessments" in state,
        provenance=Provenance(**current_provenance(provenance)),
        dimension=_dimension_from(old.dimension, old.seed),
    )
    return completed(record, 2)


def _dimension_from(old: Any, seed: int) -> dict[str, Any] | None:
    """A fresh result held a sample of the data until the estimate was wanted."""
    from corank.dimension.estimate import dimension_of

    if not isinstance(old, Pickled):
        return old()
    stored = vars(old)
    if not stored.get("_found") and stored.get("_sample") is not None:
        with suppress(InputError):  # too few distinct points
            stored["_found"] = dimension_of(stored["_sample"], seed=seed, progress=False).to_dict()
        stored["_sample"] = None
    return stored.get("_found") or None


def _scores_from(old: Any, run: Run) -> Scores:

    curves: Sums | StoredCurves
    if hasattr(old.make_curve, "args"):  # a fresh run, whose curves were still to be computed
        criteria, _, bands = old.make_curve.args
        curves = Sums(criteria.tally, criteria.request, criteria.labelled)
    else:  # a loaded one, which held a dictionary's method
        stored = {name: old.make_curve(name) for name in old.curve_names}
        bands = {name: curve._band for name, curve in stored.items() if curve._band is not None}
        curves = StoredCurves(
            max((curve.k for curve in stored.values()), key=len),
            {name: curve.values for name, curve in stored.items()},
            {name: np.array(steps) for name, steps in old.steps.items()},
        )
    same = ("scalars", "shared", "point_areas", "point_scores", "matrix", "layout", "shepard")
    return Scores(
        run=run,
        space=old.embedding,
        source=MapSource.as_given(run.data),
        curves=curves,
        bands=bands,
        controls={
            kind: one if isinstance(one, str) else Control(one.name, _scores_from(one.scores, run))
            for kind, one in old.controls.items()
        },
        **{name: getattr(old, name) for name in (*same, "coordinates", "neighbours")},
    )

"""Whatever an earlier release stored -> today's form. tests/released holds a file of each kind.

`import corank` imports this, so that old pickles find their classes. It must stay light.
"""

import sys
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from corank._record.record import Record
    from corank._record.run import Run
    from corank._record.scores import Scores, StoredCurves

# --- Saved runs ---

_OPTIONS_OF_FORMAT_2 = (
    *("k", "up_to_k", "weights", "sample", "tolerance", "seed", "ties", "controls", "scale"),
)


def current_header(header: dict[str, Any]) -> dict[str, Any]:
    if header["format_version"] == 1:
        unmeasured = dict.fromkeys(
            ["centroid_correlation", "triplet_accuracy", "density_correlation"]
        )
        header = header | dict.fromkeys(["n_queries", "found_clusters", "dimension"])
        header["embeddings"] = [
            e | {"layout": unmeasured, "controls": {}} for e in header["embeddings"]
        ]
        header |= {"format_version": 2, "controls": [], "provenance": {}}
    if header["format_version"] == 2:
        options, provenance = _parted(header["provenance"])
        options |= {name: header[name] for name in ("k", "up_to_k", "seed", "ties")}
        header = header | {"options": options, "provenance": provenance}
        header |= {"format_version": 3, "dropped_rows": [], "explored": None, "ceiling": None}
        for group in ("embeddings", "controls"):
            header[group] = [e | {"structure": None, "mixing": None} for e in header[group]]
    return header


def _parted(provenance: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Format 2 kept the options within the provenance, beside those of `explore`."""
    further = dict(provenance.get("options", {}))
    options = {name: further.pop(name) for name in _OPTIONS_OF_FORMAT_2 if name in further}
    kept = {
        key: provenance[key]
        for key in provenance.keys() & {"inputs", "command", "remarks", "spread"}
    }
    # Its table of an exploration counts each setting's runs in the second column.
    repeated = [(name, runs) for name, runs, *_ in kept.get("spread", [])[1:] if runs != "1"]
    seeds = [f"{name} ran with {runs} seeds, of which we show the best." for name, runs in repeated]
    kept["remarks"] = [*kept.get("remarks", []), *seeds]
    return options, kept | {"further_options": further, "is_recorded": bool(provenance)}


def completed(record: "Record", version: int) -> "Record":
    """With what follows from an older run, but was not stored in it."""
    import numpy as np

    from corank._base.clusters import sample_rows
    from corank._record.scores import tie_warning

    run = record.run
    drawn = record.run.detail
    if drawn is not None and drawn.even is None and len(drawn.points) < run.n_points:
        even = sample_rows(run.n_points, 10_000, np.random.default_rng(0))  # as format 2 drew them
        record = record.with_run(detail=replace(drawn, even=np.isin(drawn.points, even)))
    if version == 3:
        embeddings = {name: _with_damage(one) for name, one in record.embeddings.items()}
        return replace(record, embeddings=embeddings)
    if version > 3:
        return record
    effects = ((name, scores.scalars.tie_effect) for name, scores in record.embeddings.items())
    warnings = list(filter(None, (tie_warning(name, effect) for name, effect in effects)))
    return replace(record, provenance=replace(record.provenance, warnings=warnings))


def _with_damage(scores: "Scores") -> "Scores":
    """As release 0.3 counted it, so that an exploration keeps its merits."""
    import numpy as np

    from corank._record.structure import FALSE, Damage, MapStructure

    if not isinstance(found := scores.structure, MapStructure):
        return scores
    islands = np.bincount(found.islands)
    n = len(found.islands)
    torn = sum(islands[list(one)].sum() - islands[list(one)].max() for one in found.linked(FALSE))
    sizes: dict[int | str, int] = dict(enumerate(np.bincount(found.populations).tolist()))
    if (labels := scores.run.labels) is not None and scores.run.class_sizes is not None:
        sizes |= zip(labels.names, scores.run.class_sizes.tolist(), strict=False)
    mixed: dict[int | str, float] = {}  # a group may lie among several others
    for overlap in found.overlap_list:
        points = overlap.mixed_in_map * sizes[overlap.first]
        mixed[overlap.first] = max(mixed.get(overlap.first, 0.0), points)
    misplaced = found.misplaced.sum() / found.tested.sum()
    shares = np.array([torn / n, min(sum(mixed.values()) / n, 1), 0, misplaced])
    damage = Damage(float(1 - np.prod(1 - shares)), *shares.tolist())
    return replace(scores, structure=replace(found, damage=damage))


def with_means_of_r_nx(curves: "StoredCurves") -> "StoredCurves":
    """Format 1 lacks them. They follow from r_nx as far as it has every K."""
    import numpy as np

    from corank._measures.criteria import AREA, MEAN
    from corank._measures.sums import running_mean

    r_nx = curves.values["r_nx"]
    whole = r_nx[curves.k[: len(r_nx)] == np.arange(1, len(r_nx) + 1)]
    means = {AREA: running_mean(whole, -1), MEAN: running_mean(whole, 0)}
    return curves._replace(
        values={**curves.values, **{n: v for n, v in means.items() if n not in curves.values}}
    )


# --- Checkpoints ---


def current_checkpoint_header(header: dict[str, Any]) -> dict[str, Any]:
    """Before format 4 a checkpoint kept no plan, which then follows from the format it began in."""
    version = header["format_version"]
    if version >= 4:
        return header
    began_in_first = version == 1 or header.get("first_format", False)
    began_before_third = version < 3 or header.get("earlier_rules", False)
    options = {"controls": False} | header["options"]
    plan = {
        "allows_controls": not began_in_first,
        "has_controls": options["controls"],
        "has_angular_controls": not began_before_third,
        "has_query_grid": not began_before_third,
    }
    return {"labels": None} | header | {"options": options, "plan": plan, "controls": None}


# --- Pickles of releases 0.2 and 0.3 ---

# The modules that they name and that are gone. `corank._stored` has most of their classes.
_GONE = {
    f"corank.{name}"
    for name in (
        *("_curve", "_detail", "_distance_criteria", "_errors", "_labels", "_metrics"),
        *("_principal", "_scorer", "_scores", "_scoring", "_space", "io.table"),
        "_jobs.clusters",
        *("exploration", "exploration.plan", "exploration.result", "exploration.seeds"),
    )
}
_OTHER_HOMES = ("_stored", "_record.scores", "_spaces.spaces", "_inputs.labels", "_base.errors")


class Pickled:
    """Stands for a class that is gone, and only holds its attributes for `record_from`."""


def _curve(*_: Any) -> None:
    """A pickle holds this function with its arguments, and only those are read."""


def _find(name: str) -> Any:
    if name in ("Run", "Scores", "DimensionOfSample"):
        return Pickled
    if name == "_curve":
        return _curve
    if name == "Detail":
        return import_module("corank._record.run").DrawnPoints
    for home in () if name.startswith("__") else _OTHER_HOMES:
        if (found := getattr(import_module(f"corank.{home}"), name, None)) is not None:
            return found
    raise AttributeError(name)


class _OldModules:
    """A finder and loader, for `sys.meta_path`."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True) if name in _GONE else None

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _find


def serve_old_pickles() -> None:
    finder: Any = _OldModules()
    sys.meta_path.append(finder)


def record_from(state: dict[str, Any]) -> "Record":
    """An old result's attributes -> its record."""
    from corank._inputs.given import ALONE
    from corank._record.options import Options
    from corank._record.record import Provenance, Record, record_of
    from corank._record.run import Run

    old = state["_run"]
    options, provenance = _parted(old.provenance)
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
        provenance=Provenance(**provenance),
        dimension=_dimension_from(old.dimension, old.seed),
    )
    return completed(record, 2)


def _dimension_from(old: Any, seed: int) -> dict[str, Any] | None:
    """A fresh result held a sample of the data until the estimate was wanted."""
    from corank._base.errors import InputError
    from corank.dimension.estimate import dimension_of

    if not isinstance(old, Pickled):
        return old()
    stored = vars(old)
    if not stored.get("_found") and stored.get("_sample") is not None:
        with suppress(InputError):  # too few distinct points
            stored["_found"] = dimension_of(stored["_sample"], seed=seed, progress=False).to_dict()
        stored["_sample"] = None
    return stored.get("_found") or None


def _scores_from(old: Any, run: "Run") -> "Scores":
    import numpy as np

    from corank._measures.sums import Sums
    from corank._record.scores import Control, Scores, StoredCurves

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
        curves=curves,
        bands=bands,
        controls={
            kind: one if isinstance(one, str) else Control(one.name, _scores_from(one.scores, run))
            for kind, one in old.controls.items()
        },
        **{name: getattr(old, name) for name in (*same, "coordinates", "neighbours")},
    )

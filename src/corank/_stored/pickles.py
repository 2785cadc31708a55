"""Whatever an earlier release stored -> today's form. tests/released holds a file of each kind.

`import corank` imports this, so that old pickles find their classes. It must stay light.
"""

import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, Any

from corank._assess.scores import Scores
from corank._stored.files import completed, parted_options

if TYPE_CHECKING:
    from corank._assess.scores import Run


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
    from corank._assess.options import Options
    from corank._assess.record import Provenance, Record, record_of
    from corank._assess.scores import Run
    from corank._core.problem import ALONE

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
        provenance=Provenance(**provenance),
        dimension=_dimension_from(old.dimension, old.seed),
    )
    return completed(record, 2)


def _dimension_from(old: Any, seed: int) -> dict[str, Any] | None:
    """A fresh result held a sample of the data until the estimate was wanted."""
    from corank._core.errors import InputError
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

    from corank._assess.scores import Control, Scores, StoredCurves
    from corank._core.measures.sums import Sums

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

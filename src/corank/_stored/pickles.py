"""The modules that pickles of releases 0.2 and 0.3 name, and that are gone.

`import corank` imports this, so it must stay light.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_GONE = {
    *("_curve", "_detail", "_distance_criteria", "_errors", "_labels", "_metrics", "_principal"),
    *("_scorer", "_scores", "_scoring", "_space", "exploration"),
    *("_base", "_engine", "_jobs", "_measures", "_record", "_results", "_spaces", "io"),
}
# The homes of what only those pickles hold. `corank._stored` has all other classes.
_HOMES = {
    "Control": "_assess.scores",
    "Scalars": "_assess.scores",
    "Request": "_core.engine.request",
    "Tally": "_core.engine.tally",
    "CorankWarning": "_core.errors",
    "InputError": "_core.errors",
    "TieWarning": "_core.errors",
    "Labels": "_core.problem",
    "DistanceSpace": "_core.spaces.spaces",
    "SpaceInfo": "_core.spaces.spaces",
}


class Pickled:
    """Stands for a class that is gone, and only holds its attributes for `records.py`."""


def _curve(*_: Any) -> None:
    """Stand for a function that a pickle holds with its arguments. Only those are read."""


def _find(name: str) -> Any:
    if name in ("Criteria", "DimensionOfSample", "Run", "Scores"):
        return Pickled
    if name == "_curve":
        return _curve
    if name == "Detail":
        return import_module("corank._assess.scores").DrawnPoints
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(import_module(f"corank.{_HOMES.get(name, '_stored')}"), name)


class _OldModules:
    """A finder and loader, for `sys.meta_path`."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        package, _dot, within = name.partition(".")
        if package != "corank" or within.partition(".")[0] not in _GONE:
            return None
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True)

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _find


def serve_old_pickles() -> None:
    finder: Any = _OldModules()
    sys.meta_path.append(finder)

"""corank: can I trust this embedding? Exact co-ranking criteria at every neighbourhood size."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from corank._base.errors import CorankWarning, InputError, TieWarning
from corank._base.version import __version__

if TYPE_CHECKING:
    from corank import datasets, plot, reduce
    from corank._jobs.anndata import assess_anndata
    from corank._jobs.assess import assess, compare
    from corank._jobs.distances import DistanceCriteria, distance_criteria
    from corank._jobs.drop_in import continuity, trustworthiness
    from corank._jobs.explore.run import explore
    from corank._jobs.scorer import scorer
    from corank._record.curve import Curve
    from corank._results.exploration import Exploration
    from corank._results.results import Assessment, Comparison
    from corank._spaces.spaces import Distances, Points
    from corank._store.runs import load
    from corank.dimension.estimate import intrinsic_dimension
    from corank.dimension.result import Dimension
    from corank.io.alignment import align
    from corank.io.reading import read
    from corank.io.tables.table import Table

__all__ = [
    "Assessment",
    "Comparison",
    "CorankWarning",
    "Curve",
    "Dimension",
    "DistanceCriteria",
    "Distances",
    "Exploration",
    "InputError",
    "Points",
    "Table",
    "TieWarning",
    "__version__",
    "align",
    "assess",
    "assess_anndata",
    "compare",
    "continuity",
    "datasets",
    "distance_criteria",
    "explore",
    "intrinsic_dimension",
    "load",
    "plot",
    "read",
    "reduce",
    "scorer",
    "trustworthiness",
]

# Each module is imported on first use, so that `import corank` and `corank --help` are instant.
_HOMES = {
    "_jobs.assess": ("assess", "compare"),
    "_jobs.drop_in": ("continuity", "trustworthiness"),
    "_results.results": ("Assessment", "Comparison"),
    "_record.curve": ("Curve",),
    "_spaces.spaces": ("Distances", "Points"),
    "_store.runs": ("load",),
    "_jobs.anndata": ("assess_anndata",),
    "_jobs.scorer": ("scorer",),
    "_jobs.distances": ("DistanceCriteria", "distance_criteria"),
    "dimension.estimate": ("intrinsic_dimension",),
    "dimension.result": ("Dimension",),
    "_jobs.explore.run": ("explore",),
    "_results.exploration": ("Exploration",),
    "io.alignment": ("align",),
    "io.reading": ("read",),
    "io.tables.table": ("Table",),
}
_MODULES = ("datasets", "plot", "reduce")

if not TYPE_CHECKING:  # a type checker would take any misspelt name for one of these

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"corank.{name}")
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"corank.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'corank' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""corank: can I trust this embedding? Exact co-ranking criteria at every neighbourhood size."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from corank._errors import CorankWarning, InputError, TieWarning
from corank._version import __version__

if TYPE_CHECKING:
    from corank import datasets, plot, reduce
    from corank._anndata import assess_anndata
    from corank._assess import assess, compare
    from corank._curve import Curve
    from corank._distance_criteria import DistanceCriteria, distance_criteria
    from corank._drop_in import continuity, trustworthiness
    from corank._results import Assessment, Comparison
    from corank._scorer import scorer
    from corank._space import Distances, Points
    from corank._store import load
    from corank.dimension.estimate import intrinsic_dimension
    from corank.dimension.result import Dimension
    from corank.exploration.result import Exploration
    from corank.exploration.run import explore
    from corank.io.alignment import align
    from corank.io.formats import read
    from corank.io.table import Table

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
    "_assess": ("assess", "compare"),
    "_drop_in": ("continuity", "trustworthiness"),
    "_results": ("Assessment", "Comparison"),
    "_curve": ("Curve",),
    "_space": ("Distances", "Points"),
    "_store": ("load",),
    "_anndata": ("assess_anndata",),
    "_scorer": ("scorer",),
    "_distance_criteria": ("DistanceCriteria", "distance_criteria"),
    "dimension.estimate": ("intrinsic_dimension",),
    "dimension.result": ("Dimension",),
    "exploration.run": ("explore",),
    "exploration.result": ("Exploration",),
    "io.alignment": ("align",),
    "io.formats": ("read",),
    "io.table": ("Table",),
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

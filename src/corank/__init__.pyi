from . import datasets, plot, reduce
from ._assess.assess import assess, assess_anndata, compare
from ._assess.distances import DistanceCriteria, distance_criteria
from ._assess.drop_in import continuity, trustworthiness
from ._assess.findings.result import Structure
from ._assess.results import Assessment, Comparison, load
from ._assess.scorer import scorer
from ._clusters.criteria import ClusterCriteria, cluster_criteria
from ._clusters.result import Clusters, ClusterSweep
from ._clusters.run import assess_clusters
from ._clusters.separation import Separation, separation
from ._components.result import Components
from ._components.run import choose_components
from ._core import __version__
from ._core.errors import CorankWarning, InputError, TieWarning
from ._core.spaces.spaces import Distances, Neighbours, Points
from ._diff.run import Changes, diff
from ._explore.benchmark import benchmark
from ._explore.benchmark_result import Benchmark
from ._explore.result import Exploration
from ._explore.run import explore
from ._integration.result import Integration
from ._integration.run import assess_integration
from ._layers.result import Layers
from ._layers.run import compare_layers
from ._read.alignment import align
from ._read.reading import read
from ._read.table import Table
from ._show.curve import Curve
from ._shrink.result import Shrinkage
from ._shrink.run import shrink
from ._shrink.small_vectors import SmallVectors
from .dimension.estimate import intrinsic_dimension
from .dimension.result import Dimension

__all__ = [
    "Assessment",
    "Benchmark",
    "Changes",
    "ClusterCriteria",
    "ClusterSweep",
    "Clusters",
    "Comparison",
    "Components",
    "CorankWarning",
    "Curve",
    "Dimension",
    "DistanceCriteria",
    "Distances",
    "Exploration",
    "InputError",
    "Integration",
    "Layers",
    "Neighbours",
    "Points",
    "Separation",
    "Shrinkage",
    "SmallVectors",
    "Structure",
    "Table",
    "TieWarning",
    "__version__",
    "align",
    "assess",
    "assess_anndata",
    "assess_clusters",
    "assess_integration",
    "benchmark",
    "choose_components",
    "cluster_criteria",
    "compare",
    "compare_layers",
    "continuity",
    "datasets",
    "diff",
    "distance_criteria",
    "explore",
    "intrinsic_dimension",
    "load",
    "plot",
    "read",
    "reduce",
    "scorer",
    "separation",
    "shrink",
    "trustworthiness",
]

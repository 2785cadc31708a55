from . import datasets, plot, reduce
from ._base.errors import CorankWarning, InputError, TieWarning
from ._base.version import __version__
from ._jobs.anndata import assess_anndata
from ._jobs.assess import assess, compare
from ._jobs.benchmark.run import benchmark
from ._jobs.cluster_criteria import ClusterCriteria, cluster_criteria
from ._jobs.cluster_relations import assess_clusters
from ._jobs.diff import diff
from ._jobs.distances import distance_criteria
from ._jobs.drop_in import continuity, trustworthiness
from ._jobs.explore.run import explore
from ._jobs.integration import assess_integration
from ._jobs.scorer import scorer
from ._jobs.separation import separation
from ._jobs.shrink.run import shrink
from ._record.curve import Curve
from ._record.distances import DistanceCriteria
from ._record.structure import Separation
from ._results.benchmark import Benchmark
from ._results.changes import Changes
from ._results.clusters import Clusters, ClusterSweep
from ._results.exploration import Exploration
from ._results.integration import Integration
from ._results.results import Assessment, Comparison, load
from ._results.shrinkage import Shrinkage
from ._results.small_vectors import SmallVectors
from ._results.structure import Structure
from ._spaces.spaces import Distances, Neighbours, Points
from .dimension.estimate import intrinsic_dimension
from .dimension.result import Dimension
from .io.alignment import align
from .io.reading import read
from .io.tables.table import Table

__all__ = [
    "Assessment",
    "Benchmark",
    "Changes",
    "ClusterCriteria",
    "ClusterSweep",
    "Clusters",
    "Comparison",
    "CorankWarning",
    "Curve",
    "Dimension",
    "DistanceCriteria",
    "Distances",
    "Exploration",
    "InputError",
    "Integration",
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
    "cluster_criteria",
    "compare",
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

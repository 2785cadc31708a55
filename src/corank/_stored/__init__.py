"""The one module that pickles name. A class that moves changes its line here, and nothing else."""

from importlib import import_module
from typing import Any

HOMES = {
    "_base.checks": ["_Unchosen"],
    "_base.principal": ["Scatter"],
    "_jobs.cluster_criteria": ["ClusterCriteria"],
    "_jobs.scorer": ["_score"],
    "_record.clusters": ["ClusterFindings", "Marker", "Pair"],
    "_results.clusters": ["ClusterRun", "ClusterSweep", "Clusters"],
    "_results.integration": ["Correction", "Integration"],
    "_record.curve": ["Band", "Curve"],
    "_record.distances": ["DistanceCriteria", "Shepard"],
    "_record.record": ["Difference"],
    "_record.scores": ["CoRankingMatrix", "Layout", "TieCounts"],
    "_record.structure": [
        *("Damage", "Extent", "Gap", "Junction"),
        *("MapStructure", "Misplaced", "Overlap", "Separation"),
    ],
    "_results.benchmark": ["Benchmark"],
    "_results.exploration": ["Exploration"],
    "_results.results": ["Assessment", "Blocks", "Comparison"],
    "_results.seeds": ["Trial", "Setting"],
    "_results.shrinkage": ["Shrinkage"],
    "_results.small_vectors": ["SmallVectors"],
    "_results.changes": ["Changes"],
    "_results.structure": ["Structure"],
    "_spaces.metrics": [
        *("Metric", "_arc", "_haversine", "_jensen_shannon"),
        *("_cdist", "_cdist_of_function", "_cdist_of_sets"),
    ],
    "_spaces.spaces": ["Distances", "Neighbours", "Points", "PointSpace"],
    "datasets": ["Sample"],
    "dimension.linear": ["Spectrum"],
    "dimension.result": ["Dimension", "ScaleCurve"],
    "io.tables.table": ["Table"],
    "reduce.autoencoder": ["Autoencoder"],
    "reduce.cca": ["CurvilinearComponentAnalysis"],
    "reduce.ica": ["ICA"],
    "reduce.local_pca": ["LocalPCA"],
    "reduce.methods": ["Reduction"],
    "reduce.multiscale.estimator": ["MultiscaleEmbedding"],
    "reduce.pca": ["PCA"],
    "reduce.sammon": ["Sammon"],
    "reduce.som": ["SOM"],
}


def __getattr__(name: str) -> Any:
    for module, names in HOMES.items():
        if name in names:
            return getattr(import_module(f"corank.{module}"), name)
    raise AttributeError(name)


def restore(name: str, *arguments: Any) -> Any:
    kind = __getattr__(name)
    return kind.__new__(kind, *arguments)

"""All that knows what an earlier release stored. tests/released holds a file of each kind.

    files.py     headers, folders and pickled attributes of earlier releases -> today's
    records.py   what follows from an earlier run, but was not stored in it
    pickles.py   the modules that earlier pickles name, and that are gone

This is also the one module that today's pickles name. A class that moves changes its line in
`HOMES`, and nothing else.
"""

from importlib import import_module
from typing import Any

HOMES = {
    "_assess.distances": ["DistanceCriteria", "Shepard"],
    "_assess.findings.result": ["Structure"],
    "_assess.findings.structure": ["MapStructure"],
    "_assess.record": ["Difference"],
    "_assess.results": ["Assessment", "Blocks", "Comparison"],
    "_assess.scorer": ["_score"],
    "_core.problem": ["MapSource"],
    "_assess.scores": ["CoRankingMatrix", "Layout", "TieCounts"],
    "_clusters.criteria": ["ClusterCriteria"],
    "_clusters.relations": ["ClusterFindings", "Pair"],
    "_clusters.result": ["ClusterRun", "ClusterSweep", "Clusters"],
    "_clusters.separation": ["Separation"],
    "_components.result": ["Components"],
    "_core.checks": ["_Unchosen"],
    "_core.linear": ["Scatter"],
    "_core.measures.markers": ["Marker"],
    "_core.spaces.metrics": [
        *("Metric", "_arc", "_haversine", "_jensen_shannon"),
        *("_cdist", "_cdist_of_function", "_cdist_of_sets"),
    ],
    "_core.spaces.spaces": ["Distances", "Neighbours", "Points", "PointSpace"],
    "_diff.run": ["Changes"],
    "_explore.benchmark_result": ["Benchmark"],
    "_explore.plan": ["Trial"],
    "_explore.result": ["Exploration"],
    "_explore.seeds": ["Setting"],
    "_integration.result": ["Correction", "Integration", "Join", "OfLabel"],
    "_layers.result": ["Layers"],
    "_layers.sentences": ["Layer", "Step"],
    "_read.table": ["Doubt", "Note", "Table"],
    "_show.curve": ["Band", "Curve"],
    "_shrink.result": ["Shrinkage"],
    "_shrink.small_vectors": ["SmallVectors"],
    "_stored.files": ["Damage"],
    "datasets": ["Sample"],
    "dimension.linear": ["Spectrum"],
    "dimension.result": ["Dimension", "ScaleCurve"],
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
    if name[0].isupper():  # the rows of the findings are in a table of their own
        for kind in import_module("corank._assess.findings.find").KINDS:
            if kind.row is not None and kind.row.__name__ == name:
                return kind.row
    raise AttributeError(name)


def restore(name: str, *arguments: Any) -> Any:
    """Make the bare object of a pickle, which then sets its attributes."""
    from corank._stored.files import current_pair

    kind = __getattr__(name)
    return kind.__new__(kind, *(current_pair(arguments) if name == "Pair" else arguments))

"""How often `assess_clusters` is right, and what it costs. See docs/clusters.md."""

import argparse
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import anndata
import numpy as np
from harness import describe_machine, measure, row, table
from sklearn.cluster import KMeans

import corank

RELATIONS = ("separate", "linked", "indistinct", "unclear")
FILES = {
    "pbmc3k": "cell_type",
    "zeisel": "cell_type",
    "pbmc700": "bulk_labels",
    "paul": "cell_type",
}
NEIGHBOURING = {
    "pbmc3k": [
        *(("CD14 mono", "CD16 mono"), ("CD8 T", "NK"), ("CD14 mono", "DC")),
        *(("CD4 memory", "CD8 T"), ("CD4 naive", "CD8 T"), ("CD4 memory", "CD4 naive")),
    ],
    "zeisel": [
        *(("pyramidal CA1", "pyramidal SS"), ("interneurons", "pyramidal SS")),
        *(("astrocytes_ependymal", "endothelial-mural"), ("endothelial-mural", "microglia")),
    ],
}


def accuracy(folder):
    counts, rng = defaultdict(Counter), np.random.default_rng(0)
    for name, column in FILES.items():
        cells = anndata.read_h5ad(folder / f"{name}.h5ad")
        X, labels = np.asarray(cells.obsm["X_pca"], float), cells.obs[column].to_numpy(str)
        for own in (X[labels == label] for label in np.unique(labels)):
            for parts in (2, 3) if len(own) >= 100 else ():
                cloud = rng.multivariate_normal(own.mean(axis=0), np.cov(own.T), len(own))
                cut = KMeans(parts, n_init=3, random_state=0).fit_predict(cloud)
                counts[parts].update(corank.assess_clusters(cloud, cut).pairs.relation)
        relations = corank.assess_clusters(X, labels).pairs.set_index(["first", "second"]).relation
        counts["types"].update(relations[pair] for pair in NEIGHBOURING.get(name, ()))
        if name == "paul":
            counts["path"].update(corank.assess_clusters(X, cells.obs.leiden).pairs.relation)
    table("Relations of pairs whose truth is known", ["pairs", *RELATIONS])
    for key, title in {
        2: "a Gaussian like a real cell type, cut in two by k-means",
        3: "the same, cut in three",
        "types": "neighbouring real cell types",
        "path": "Leiden clusters of one real continuum",
    }.items():
        row(title, *(counts[key][relation] for relation in RELATIONS))


def atlas():
    rng = np.random.default_rng(0)
    labels = rng.integers(50, size=100_000)
    centres = rng.normal(0, 1.5, (50, 50))
    return (centres[labels] + rng.normal(size=(100_000, 50))).astype(np.float32), labels


def count_pairs(data, labels):
    return len(corank.assess_clusters(data, labels).pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=Path, help="the folder of public .h5ad files")
    warnings.simplefilter("ignore")
    describe_machine()
    if folder := parser.parse_args().cells:
        accuracy(folder)
    table("100,000 points in 50 columns and 50 clusters", ["seconds", "peak memory"])
    took = measure(count_pairs, atlas)
    row(f"{took.seconds:.1f}", f"{took.megabytes:,.0f} MB")


if __name__ == "__main__":
    main()

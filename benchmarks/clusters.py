"""How often `assess_clusters` is right, and what it costs. See docs/clusters.md."""

import argparse
import logging
import warnings
from collections import Counter, defaultdict
from functools import partial
from itertools import product
from pathlib import Path

import anndata
import numpy as np
from harness import describe_machine, measure, row, table
from sklearn.cluster import KMeans
from truth_families import lifted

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
# Progenitors, which lie between the lineages, belong to none.
LINEAGES = {
    "pbmc3k": lambda x: "T and NK" if x[:3] in ("CD4", "CD8", "NK") else x.partition(" ")[-1] or x,
    "zeisel": lambda x: "pyramidal" if x.startswith("pyramidal") else x,
    "paul": lambda x: (
        x if x in ("Erythrocyte", "Megakaryocytes", "Neutrophils", "Monocytes") else ""
    ),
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


def leiden(X, resolution, seed=0):
    import scanpy as sc

    cells = anndata.AnnData(obs={"row": range(len(X))}, obsm={"X_pca": X})
    sc.pp.neighbors(cells, use_rep="X_pca", transformer="sklearn")
    sc.tl.leiden(cells, resolution=resolution, random_state=seed, flavor="igraph", n_iterations=2)
    return cells.obs.leiden.to_numpy(str)


def labellings(X, seed):
    for parts in (2, 5, 14):
        yield "k-means", KMeans(parts, n_init=1, random_state=seed).fit_predict(X)
    for resolution in (0.5, 1, 2):
        if len(set(labels := leiden(X, resolution, seed))) > 1:
            yield "Leiden", labels


def read(folder, name):
    cells = anndata.read_h5ad(folder / f"{name}.h5ad")
    return np.asarray(cells.obsm["X_pca"], float), cells.obs


def clouds(folder, rng):
    for n, columns in ((300, 10), (1000, 2), (1000, 30), (3000, 5), (3000, 50)):
        yield "Gaussian", rng.normal(size=(n, columns))
        yield "Gaussian, long", rng.normal(size=(n, columns)) / np.arange(1, columns + 1) ** 0.7
        tails = np.sqrt(rng.chisquare(8, (n, 1)))
        yield "heavy tails", rng.normal(size=(n, columns)) / tails
    for name in ("pbmc3k", "zeisel") if folder else ():
        X, obs = read(folder, name)
        for own in (X[obs.cell_type == label] for label in obs.cell_type.value_counts().index[:3]):
            yield "like a real type", rng.multivariate_normal(own.mean(axis=0), np.cov(own.T), 800)


def paths(rng):
    for n, columns in ((300, 10), (1000, 2), (1000, 30), (3000, 50)):
        along = rng.random(n)
        shapes = np.c_[along, 0 * along], np.c_[np.cos(2 * along), np.sin(2 * along)] / 2
        for length, shape in product((12, 40), shapes):
            yield lifted(length * shape, columns, 1, rng), along


def merging(folder, seed):
    rng = np.random.default_rng(seed)
    counts = defaultdict(Counter)
    for kind, X in clouds(folder, rng):
        for method, labels in labellings(X, seed):
            counts[kind][method, len(set(corank.assess_clusters(X, labels).merged)) == 1] += 1
    table("Clusters of one cloud that merge into one", ["cloud", "k-means", "Leiden"])
    for kind, tally in counts.items():
        methods = ("k-means", "Leiden")
        row(kind, *(f"{tally[x, True]} of {tally[x, True] + tally[x, False]}" for x in methods))

    joined = defaultdict(list)
    for X, along in paths(rng):
        for _, labels in labellings(X, seed):
            ends = [Counter(labels[own]).most_common(1)[0][0] for own in (along < 0.1, along > 0.9)]
            found = corank.assess_clusters(X, labels)
            merged = dict(zip(labels, found.merged, strict=True))
            size = "two clusters" if len(merged) == 2 else "more clusters"
            joined[f"the ends of a path, in {size}"].append(merged[ends[0]] == merged[ends[1]])
    for name, lineage_of in LINEAGES.items() if folder else ():
        X, obs = read(folder, name)
        lineages = np.array(list(map(lineage_of, obs[FILES[name]])))
        for _, labels in [*labellings(X, seed), ("", obs[FILES[name]].to_numpy(str))]:
            joined[f"two lineages of {name}"].append(_merges_lineages(X, labels, lineages))
    table("What must stay apart", ["", "labellings in which it is merged"])
    for title, answers in joined.items():
        row(title, f"{sum(answers)} of {len(answers)}")


def _merges_lineages(X, labels, lineages):
    """Whether two clusters are joined, of which each is nearly all of another lineage."""
    merged = dict(zip(labels, corank.assess_clusters(X, labels).merged, strict=True))
    homes = defaultdict(set)
    for label, home in merged.items():
        lineage, number = Counter(lineages[labels == label]).most_common(1)[0]
        if lineage and number >= 0.8 * np.sum(labels == label):
            homes[home].add(lineage)
    return any(len(own) > 1 for own in homes.values())


def harmony(X, batch):
    import harmonypy
    import pandas as pd

    logging.getLogger("harmonypy").setLevel(logging.WARNING)
    frame = pd.DataFrame({"batch": batch.astype(str)})
    corrected = np.asarray(harmonypy.run_harmony(X, frame, "batch", verbose=False).Z_corr)
    return corrected if len(corrected) == len(X) else corrected.T


def corrections(folder, seed):
    """Real blood cells, with batches that are made up so that the truth is known."""
    X, obs = read(folder, "pbmc3k")
    kinds = obs.cell_type.to_numpy(str)
    rng = np.random.default_rng(seed)

    def shift(length):
        direction = rng.normal(size=X.shape[1])
        return length * direction / np.linalg.norm(direction)

    def judge(title, data, tried, batch, labels):
        found = corank.assess_integration(data, tried, batch=batch, labels=labels)
        given = "none" if labels is None else "true types" if labels is kinds else "Leiden, before"
        row(title, given, found.best or "no winner", int(found.joins.is_doubtful.sum()))

    table("Corrections", ["trial", "labels", "winner", "doubtful joins"])
    batch = rng.integers(2, size=len(X))
    shifted = X + np.outer(batch, shift(12))
    is_monocyte = np.char.endswith(kinds, "mono")
    stimulated = X + np.outer(batch, shift(6)) + np.outer(batch * is_monocyte, shift(20))
    for title, data in (("one shift for all", shifted), ("monocytes respond more", stimulated)):
        tried = {"Harmony": harmony(data, batch)}
        for labels in (None, kinds, leiden(data, 0.5)):
            judge(title, data, tried, batch, labels)
    for moved, onto in (("B", "NK"), ("CD16 mono", "CD14 mono"), ("DC", "B")):
        confined = np.where(kinds == moved, 0, np.where(kinds == onto, 1, batch))
        merging = X.copy()
        merging[kinds == moved] += X[kinds == onto].mean(axis=0) - X[kinds == moved].mean(axis=0)
        data = X + np.outer(confined, shift(12))
        for labels in (None, kinds):
            tried = {"right": X, "merging": merging}
            judge(f"one puts {moved} on {onto}", data, tried, confined, labels)


def atlas():
    rng = np.random.default_rng(0)
    labels = rng.integers(50, size=100_000)
    centres = rng.normal(0, 1.5, (50, 50))
    return (centres[labels] + rng.normal(size=(100_000, 50))).astype(np.float32), labels


def count_pairs(data, labels):
    return len(corank.assess_clusters(data, labels).pairs)


def with_batches(number):
    data, labels = atlas()
    batch = np.random.default_rng(1).integers(number, size=len(data))
    shifts = np.random.default_rng(2).normal(0, 0.7, (number, 50)).astype(np.float32)
    return data + shifts[batch], labels, batch, data


def count_batch_pairs(data, labels, batch, _):
    return corank.assess_clusters(data, labels, batch=batch).pairs.follows_batch.sum()


def best_correction(data, labels, batch, corrected):
    return corank.assess_integration(data, {"right": corrected}, batch=batch, labels=labels).best


def cost():
    table("100,000 points in 50 columns and 50 clusters", ["work", "seconds", "peak memory"])
    trials = {"clusters": (count_pairs, atlas)}
    for number in (2, 20, 200):
        load = partial(with_batches, number)
        trials[f"clusters, {number} batches"] = count_batch_pairs, load
        trials[f"a correction, {number} batches"] = best_correction, load
    for title, trial in trials.items():
        took = measure(*trial)
        row(title, f"{took.seconds:.1f}", f"{took.megabytes:,.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=Path, help="the folder of public .h5ad files")
    parts = ["pairs", "merging", "corrections", "cost"]
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    chosen = arguments.only or parts
    warnings.simplefilter("ignore")
    describe_machine()
    if "pairs" in chosen and arguments.cells:
        accuracy(arguments.cells)
    if "merging" in chosen:
        merging(arguments.cells, arguments.seed)
    if "corrections" in chosen and arguments.cells:
        corrections(arguments.cells, arguments.seed)
    if "cost" in chosen:
        cost()


if __name__ == "__main__":
    main()

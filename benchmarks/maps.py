"""MultiscaleEmbedding beside t-SNE, UMAP, PaCMAP and PCA, at their defaults. See docs/maps.md."""

import argparse
import os
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import truth_families as families
from harness import describe_machine, measure, row, table
from inputs import atlas, clusters, fashion, fashion_labels, photographs, stored
from matplotlib.figure import Figure
from scipy.spatial import cKDTree
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import scale

import corank
from corank import datasets
from corank._core.machine import available_cores


def multiscale(X, seed):
    return corank.reduce.MultiscaleEmbedding(random_state=seed, progress=False).fit_transform(X)


def open_tsne(X, seed):
    from openTSNE import TSNE

    return np.asarray(TSNE(random_state=seed, n_jobs=available_cores()).fit(X))


def umap(X, seed):
    from umap import UMAP

    return UMAP(random_state=seed).fit_transform(X)


PEERS = {"t-SNE": open_tsne, "UMAP": umap, "PaCMAP": "pacmap"}
METHODS = {"corank": multiscale, **PEERS, "PCA": "pca"}
CELLS = {"pbmc700": "louvain"} | dict.fromkeys(
    ["pbmc3k", "paul", "zeisel", "cell-lines"], "cell_type"
)


def data_sets():
    """By name: the data, and what colours its maps."""
    digits, tumours, roll = load_digits(), load_breast_cancer(), datasets.swiss_roll(1500).points
    sphere, (patches, shades), (blobs, places) = (
        datasets.sphere(1000).points,
        photographs(2000, 192),
        clusters(1500, 50),
    )
    cube = np.random.default_rng(0).random((2000, 3))
    sets = {
        "digits": (digits.data, digits.target),
        "photographs": (patches, shades[:, 1]),
        "noisy sphere": (sphere, sphere[:, 2]),
        "clusters": (blobs, places[:, 1]),
        "tumours": (scale(tumours.data), tumours.target),
        "Swiss roll": (roll, np.hypot(roll[:, 0], roll[:, 2])),
        "cube": (cube, cube[:, 0]),
        "Fashion-MNIST": (fashion(5000, 50)[0], fashion_labels()[:5000]),
    }
    if folder := os.environ.get("CORANK_PUBLIC_DATA"):
        import anndata

        quakes = scale(np.asarray(corank.read(f"{folder}/r-datasets.xlsx::quakes")))
        sets["earthquakes"] = (quakes, quakes[:, 2])
        for name, labels in CELLS.items():
            cells = anndata.read_h5ad(f"{folder}/{name}.h5ad")
            sets[name] = (cells.obsm["X_pca"], cells.obs[labels].cat.codes.to_numpy())
    return sets


def side_by_side(result, colours, path):
    figure = Figure((1.5 * len(colours), 1.55 * len(METHODS)), layout="constrained")
    axes = figure.subplots(len(METHODS), len(colours), squeeze=False)
    for line, method in zip(axes, METHODS, strict=True):
        line[0].set_ylabel(method)
        for ax, (name, colour) in zip(line, colours.items(), strict=True):
            if (Y := result.embeddings.get((name, method, 0))) is not None:
                shades = "tab10" if colour.dtype.kind in "iu" else "viridis"
                ax.scatter(*Y.T, c=colour, s=45 / len(Y) ** 0.5, cmap=shades, linewidths=0)
            ax.set(xticks=[], yticks=[])
            ax.set_aspect("equal", "datalim")
    for ax, name in zip(axes[0], colours, strict=True):
        ax.set_title(name, fontsize=10)
    figure.savefig(path, dpi=130)


def covered(Y):
    """The share of the picture's area that the box between the 1% and 99% quantiles takes."""
    return np.prod(np.diff(np.quantile(Y, [0.01, 0.99], axis=0), axis=0) / np.ptp(Y, axis=0))


def lumpiness(Y):
    """The distance to the 30th neighbour over that to the 8th, where an even scatter has 1."""
    distances = cKDTree(Y).query(Y, [9, 31])[0]
    return np.median(distances[:, 1] / distances[:, 0]) / np.sqrt((30 - 1 / 3) / (8 - 1 / 3))


def quality(seeds, output):
    sets = data_sets()
    data = {name: X for name, (X, _) in sets.items()}
    result = corank.benchmark(data, METHODS, repeats=seeds, output=output / "quality")
    colours = {name: c for name, (_, c) in sets.items()}
    side_by_side(result, {n: c for n, c in colours.items() if n not in CELLS}, output / "maps.png")
    if cells := {name: c for name, c in colours.items() if name in CELLS}:
        side_by_side(result, cells, output / "maps-cells.png")
    print(result)
    means = result.to_frame().groupby(["method", "data"], sort=False).mean(numeric_only=True)
    ours, tsne = means.loc["corank"], means.loc["t-SNE"]
    best_auc = means.loc[list(PEERS)].auc.groupby("data", sort=False).max()
    columns = {
        "10 nearest kept": ours.neighbours,
        "t-SNE's": tsne.neighbours,
        "layout": ours.layout,
        "PCA's": means.loc["PCA"].layout,
        "correlation of distances": ours.distance_correlation,
        "PCA's own": means.loc["PCA"].distance_correlation,
        "auc, less the best peer's": ours.auc - best_auc,
        "false gaps": ours.false_gaps,
        "t-SNE's false gaps": tsne.false_gaps,
    }
    for title, of_map in {"picture filled": covered, "lumpiness": lumpiness}.items():
        for method in ("corank", "t-SNE"):
            values = {name: of_map(result.embeddings[name, method, 0]) for name in data}
            columns[f"{title}, {method}"] = pd.Series(values)
    table("corank against its peers", ["data", *columns])
    for name in data:
        row(name, *(f"{values[name]:.3f}" for values in columns.values()))
    row("mean", *(f"{values.mean():.3f}" for values in columns.values()))


def farthest_over_median(Y):
    radii = np.linalg.norm(Y - np.median(Y, axis=0), axis=1)
    return radii.max() / np.median(radii)


def known_truth(output):
    cases = {
        family.__name__: family(1000, 50, np.random.default_rng(7))
        for family in families.TUNED + families.HELD_OUT
    }
    data = {name: case.data for name, case in cases.items()}
    result = corank.benchmark(data, METHODS, output=output / "truth")
    colours = {n: case.groups if case.groups.any() else case.along for n, case in cases.items()}
    side_by_side(result, colours, output / "truth.png")
    sums = result.to_frame().groupby("method", sort=False)[["false_gaps", "overlaps"]].sum()
    header = ["false gaps", "overlaps", "silhouette of blobs", "cloud's farthest radius"]
    table(f"{len(cases)} sets of known truth", ["method", *header])
    for method, (gaps, overlaps) in sums.iterrows():
        apart = silhouette_score(result.embeddings["blobs", method, 0], cases["blobs"].groups)
        radius = farthest_over_median(result.embeddings["cloud", method, 0])
        row(method, f"{gaps:.0f}", f"{overlaps:.0f}", f"{apart:.2f}", f"{radius:.1f}")


def seeded(method, X, _):
    return method(X, 0)


def timed(make, n, methods):
    table(
        f"{make.__name__}, {n:,} x 50", ["method", "seconds", "peak MB", "10 nearest", "triplets"]
    )
    with tempfile.TemporaryDirectory() as folder:
        load = stored(make, n, 50, Path(folder))
        for method in methods:
            seconds, megabytes, Y = measure(partial(seeded, method), load, warm_rows=1000)
            a = corank.assess(load()[0], Y, sample=1000, progress=False)
            found = (f"{x:.3f}" for x in (a.q_nx.at(10), a.layout.triplet_accuracy))
            row(method.__name__, f"{seconds:.0f}", f"{megabytes:.0f}", *found)


def main():
    parts = ["quality", "truth", "large", "million"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--output", type=Path, default=Path("corank-benchmark"))
    options = parser.parse_args()
    chosen = options.only or parts
    warnings.simplefilter("ignore")
    describe_machine("scikit-learn", "openTSNE", "umap-learn", "pacmap")
    options.output.mkdir(exist_ok=True)
    if "quality" in chosen:
        quality(options.seeds, options.output)
    if "truth" in chosen:
        known_truth(options.output)
    if "large" in chosen:
        timed(fashion, 50_000, [multiscale, open_tsne])
    if "million" in chosen:
        timed(atlas, 1_000_000, [multiscale])


if __name__ == "__main__":
    main()

"""Does corank find what a map was made from, and what does that cost?

Each data set gets components, their correction by Harmony, and maps of either at several widths.
The files are judged twice: with the records that the tools leave, and without, as after a
conversion. The method was not tuned on the maps of the default seed.
"""

import argparse
import json
import logging
import shutil
import subprocess
import sys
import time
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from harness import row, table

import corank
from corank._read.given import Given, Purpose
from corank._read.opening import opened, with_embeddings

WIDTHS = (10, 15, 20, 30, 40, 50)
SLOW_FROM = 5000  # points, above which only the faster tools make maps
ONLY_UMAP_FROM = 50_000

SEURAT = """
suppressMessages(library(Seurat))
folder <- commandArgs(TRUE)[1]; widths <- as.integer(commandArgs(TRUE)[2:4])
part <- function(name) {
  values <- as.matrix(read.csv(file.path(folder, paste0(name, ".csv")), row.names = 1))
  colnames(values) <- paste0(name, "_", seq_len(ncol(values)))
  CreateDimReducObject(values, key = paste0(name, "_"), assay = "RNA")
}
names <- Cells(part("pca"))
counts <- matrix(1, 3, length(names), dimnames = list(c("a", "b", "c"), names))
cells <- CreateSeuratObject(as(counts, "CsparseMatrix"))
cells[["pca"]] <- part("pca"); cells[["harmony"]] <- part("harmony")
cells <- RunUMAP(cells, dims = 1:widths[1], reduction.name = "umap.before", verbose = FALSE)
cells <- RunUMAP(cells, reduction = "harmony", dims = 1:widths[2], verbose = FALSE)
cells <- RunTSNE(cells, reduction = "harmony", dims = 1:widths[3], check_duplicates = FALSE)
saveRDS(cells, file.path(folder, "recorded.rds"))
cells@commands <- list()
saveRDS(cells, file.path(folder, "bare.rds"))
"""


def simulated(n, seed):
    """Counts of 400 genes, in ten types of which some lie on a trajectory."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(10, n, p=rng.dirichlet(np.full(10, 3)))
    states = rng.normal(size=(10, 15))[kinds] + rng.normal(size=(n, 15)) * 0.85 ** np.arange(15)
    states[:, 0] += 3 * (kinds < 3) * rng.random(n)
    rates = np.exp(0.22 * states @ rng.normal(size=(15, 400)) + rng.normal(size=400))
    return rng.poisson(rates * rng.lognormal(0, 0.3, (n, 1))).astype(np.float32)


def components_of_counts(counts, strength, rng):
    """Plant two batches, which differ by a factor for each gene, and reduce as Scanpy does."""
    import scanpy as sc

    batches = rng.integers(2, size=len(counts))
    factors = np.exp(strength * np.outer(batches, rng.normal(size=counts.shape[1])))
    cells = anndata.AnnData((counts * factors).astype(np.float32))
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    sc.pp.scale(cells, max_value=10)
    sc.pp.pca(cells, 50)
    return cells.obsm["X_pca"], batches


def data_sets(folder, most, seed):
    """Yield each set's name, and a function that gives its components and batches."""

    def rng(number):
        return np.random.default_rng(number + 10 * seed)

    def real(name):
        return anndata.read_h5ad(folder / f"{name}.h5ad")

    def paul(n, strength):
        counts = real("paul-counts").X
        counts = counts.toarray() if hasattr(counts, "toarray") else counts
        return components_of_counts(rng(1).permutation(counts)[:n], strength, rng(2))

    def lines(n):
        cells = real("cell-lines")
        rows = rng(3).permutation(len(cells))[:n]
        return cells.obsm["X_pca"][rows], cells.obs["batch"].to_numpy()[rows]

    def shifted(values):
        batches = rng(4).integers(2, size=len(values))
        shift = 0.8 * values.std(axis=0) * rng(5).normal(size=values.shape[1])
        return values + np.outer(batches, shift), batches

    if folder is not None:
        yield "real cells: Paul, 2,660", lambda: paul(2660, 0.15)
        yield "real cells: Paul, 300", lambda: paul(300, 0.3)
        yield "real cells: lines, 2,370", lambda: lines(2370)
        yield "real cells: lines, 500", lambda: lines(500)
        yield "real cells: blood, 700", lambda: shifted(real("pbmc700").obsm["X_pca"])
    for n, strength in ((300, 0.3), (1000, 0.1), (4000, 0.2), (20_000, 0.15), (100_000, 0.2)):
        if n <= most:
            yield (
                f"simulated, {n:,}",
                lambda n=n, s=strength: components_of_counts(simulated(n, n + seed), s, rng(n)),
            )


def make_files(folder, components, batches, rng):
    """Write the files, and return each map's tool, part and width by its file's suffix and key."""
    import harmonypy
    import scanpy as sc

    n, held = components.shape
    obs = pd.DataFrame({"batch": batches.astype(str)}, [f"c{i}" for i in range(n)])
    found = harmonypy.run_harmony(
        np.float64(components), obs, "batch", nclust=min(n // 30, 30), max_iter_harmony=3
    )
    parts = {"pca": components, "harmony": np.asarray(found.Z_corr).T}
    cells = anndata.AnnData(obs=obs, obsm={f"X_{k}": np.float32(x) for k, x in parts.items()})
    widths = iter(np.minimum(rng.choice(WIDTHS, 8), held).tolist())
    truth = {".h5ad": {}, ".rds": {}}
    for key, part in (("X_umap_before", "X_pca"), ("X_umap", "X_harmony")):
        sc.pp.neighbors(cells, use_rep=part, n_pcs=(width := next(widths)), transformer="sklearn")
        sc.tl.umap(cells, init_pos="spectral" if n < ONLY_UMAP_FROM else "random")
        cells.obsm[key] = cells.obsm["X_umap"]
        truth[".h5ad"][key] = ("Scanpy", part, width)
    for tool, make in t_snes(n).items():
        part = f"X_{rng.choice(list(parts))}"
        width = next(widths)
        cells.obsm[f"X_tsne_{tool}"] = np.array(make(cells.obsm[part][:, :width]))
        truth[".h5ad"][f"X_tsne_{tool}"] = (tool, part, width)
    cells.write_h5ad(folder / "recorded.h5ad")
    anndata.AnnData(obs=obs, obsm=dict(cells.obsm)).write_h5ad(folder / "bare.h5ad")
    if shutil.which("Rscript") and n < ONLY_UMAP_FROM:
        for name, values in parts.items():
            pd.DataFrame(values, obs.index).to_csv(folder / f"{name}.csv")
        made = {"X_umap.before": "X_pca", "X_umap": "X_harmony", "X_tsne": "X_harmony"}
        truth[".rds"] = {key: ("Seurat", part, next(widths)) for key, part in made.items()}
        numbers = [str(width) for *_, width in truth[".rds"].values()]
        subprocess.run(["Rscript", "-", folder, *numbers], input=SEURAT, text=True, check=True)
    return truth


def t_snes(n):
    import openTSNE
    from sklearn.manifold import TSNE

    tools = {"openTSNE": openTSNE.TSNE(n_jobs=-1).fit} if n < ONLY_UMAP_FROM else {}
    return tools | ({"scikit-learn": TSNE().fit_transform} if n < SLOW_FROM else {})


def judge(path, truth):
    """Count, for each map of a file, how its source came out."""
    quickly = {"sample": 200, "progress": False}
    for key, found in corank.compare(path, **quickly).items():
        tool, part, width = truth[key]
        source = found.source
        metric = "cosine" if tool == "Seurat" and "umap" in key else "euclidean"
        right = corank.assess(f"{path}::{part}", key, data_dims=width, metric=metric, **quickly)
        is_right = source.part == part
        counts = {
            "maps": 1,
            "right part": is_right,
            "and width": is_right and source.n_features == width,
            "auc within 0.04": abs(found.auc - right.auc) <= 0.04,
            "assumed": source.evidence == "assumed",
            "wrong part, not assumed": not is_right and source.evidence != "assumed",
        }
        if not (counts["and width"] and source.metric == metric):
            print(
                f"{path}: {key} {truth[key]} {source} {found.auc - right.auc:+.3f}", file=sys.stderr
            )
        yield tool, Counter({title: int(one) for title, one in counts.items()})


def cost(path, n):
    """Time the command, and the reading of the file with and without finding the sources."""

    def reading(spec):
        began = time.perf_counter()
        opened(with_embeddings(Given(data=spec, purpose=Purpose.EACH_MAP), None))
        return time.perf_counter() - began

    named = min(reading(f"{path}::X_pca") for _ in range(3))
    finding = min(reading(str(path)) for _ in range(3)) - named
    flags = ["--quick"] if n >= ONLY_UMAP_FROM else []
    began = time.perf_counter()
    command = [sys.executable, "-m", "corank", "assess", path, "--quiet", *flags]
    subprocess.run(command, capture_output=True, check=True)
    whole = time.perf_counter() - began
    return f"{whole:.1f}", f"{finding:.2f}", f"{finding / (whole - finding):.0%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, help="a folder that keeps the maps between runs")
    parser.add_argument("--cells", type=Path, help="the folder of public .h5ad files")
    parser.add_argument("--most", type=int, default=100_000, help="points of the largest set")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--no-cost", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    totals = defaultdict(Counter)
    folders = {}
    for place, (name, make) in enumerate(
        data_sets(arguments.cells, arguments.most, arguments.seed)
    ):
        folder = folders[name] = arguments.files / "".join(filter(str.isalnum, name))
        if not (known := folder / "truth.json").exists():
            folder.mkdir(parents=True, exist_ok=True)
            known.write_text(
                json.dumps(
                    make_files(folder, *make(), np.random.default_rng(place + 100 * arguments.seed))
                )
            )
        for suffix, truth in json.loads(known.read_text()).items():
            for form in ("recorded", "bare") if truth else ():
                for tool, counts in judge(folder / f"{form}{suffix}", truth):
                    for group in (f"files: {form}", f"tool: {tool}", name, "all"):
                        totals[group].update(counts)
    titles = list(totals["all"])
    table("The sources that were found", ["maps of", *titles])
    for group in sorted(totals):
        row(group, *(totals[group][title] for title in titles))
    if not arguments.no_cost:
        table("The cost", ["file", "the command, s", "finding the sources, s", "added"])
        for name, folder in folders.items():
            n = int(name.rpartition(" ")[2].replace(",", ""))
            for file in ("recorded.h5ad", "bare.h5ad"):
                row(f"{name}, {file}", *cost(folder / file, n))


if __name__ == "__main__":
    main()

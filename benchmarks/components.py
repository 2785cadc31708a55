"""choose_components on counts that are simulated from a known truth. See docs/dimension.md."""

import argparse
import os
import tempfile
import warnings
from functools import partial
from pathlib import Path

import anndata
import numpy as np
from harness import describe_machine, measure, row, table
from scipy.sparse import csr_array, vstack
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestNeighbors

import corank

WIDTHS = [*range(1, 21), 25, 30, 40, 50, 75]
NEIGHBOURS = 15


def programmes(n, rng, *, types, gradients, strength, genes=1500):
    """Each cell's true shares of the genes: its type's profile, moved along some gradients."""
    levels = rng.normal(0, 1.2, genes)
    profiles = rng.normal(size=(types, genes)) * (rng.random((types, genes)) < 0.1)
    axes = rng.normal(size=(gradients, genes)) * (rng.random((gradients, genes)) < 0.1)
    axes *= np.geomspace(1, 0.4, gradients)[:, None]
    kinds = rng.choice(types, n, p=rng.dirichlet(np.full(types, 2.0)))
    rates = np.exp(
        levels + 1.5 * profiles[kinds] + strength * rng.normal(size=(n, gradients)) @ axes
    )
    return rates / rates.sum(axis=1, keepdims=True)


def from_real_cells(_, rng, *, rank):
    """The shares of Paul's cells, with all but this many components taken out."""
    counts = anndata.read_h5ad(f"{os.environ['CORANK_PUBLIC_DATA']}/paul-counts.h5ad").X.toarray()
    pca = PCA(rank, random_state=0)
    roots = pca.inverse_transform(pca.fit_transform(np.sqrt(counts / counts.sum(axis=1)[:, None])))
    return roots**2 / np.sum(roots**2, axis=1, keepdims=True)


def counts_of(shares, depth, rng):
    """Negative binomial counts, with depths that vary from cell to cell."""
    means = shares * depth * rng.lognormal(0, 0.3, (len(shares), 1))
    return csr_array(rng.poisson(means * rng.gamma(10, 0.1, means.shape)).astype(np.float32))


def logged(values):
    return np.log1p(1e4 * values / values.sum(axis=1, keepdims=True))


def scale_columns(genes):
    return ((genes - genes.mean(axis=0)) / (genes.std(axis=0) + 1e-9)).clip(max=10)


def neighbours_in(points):
    return NearestNeighbors(n_neighbors=NEIGHBOURS).fit(points).kneighbors(return_distance=False)


def share_of(true, points):
    return np.mean(neighbours_in(points)[:, :, None] == true[:, None]) * NEIGHBOURS


def simulations():
    made = {
        "3 gradients": (partial(programmes, types=1, gradients=3, strength=0.8), 2000),
        "12 gradients": (partial(programmes, types=1, gradients=12, strength=0.8), 4000),
        "8 types, 4 gradients": (partial(programmes, types=8, gradients=4, strength=0.6), 2000),
        "the same, shallow": (partial(programmes, types=8, gradients=4, strength=0.6), 500),
        "25 types, 10 gradients": (partial(programmes, types=25, gradients=10, strength=0.7), 5000),
    }
    if "CORANK_PUBLIC_DATA" in os.environ:
        made["Paul's cells, rank 8"] = partial(from_real_cells, rank=8), 3000
        made["Paul's cells, rank 25"] = partial(from_real_cells, rank=25), 10_000
    return made


def truth(seed):
    titles = ["chosen", "range", "best", "recovered, of the best's", "recovered", "halves agree"]
    table(f"the {NEIGHBOURS} true nearest, seed {seed}", ["simulation", "scaled", *titles])
    for name, (make, depth) in simulations().items():
        rng = np.random.default_rng(seed)
        shares = make(2000, rng)
        counts = counts_of(shares, depth, rng)
        true = neighbours_in(logged(shares))
        for scale in (False, True):
            found = corank.choose_components(anndata.AnnData(counts), scale=scale, progress=False)
            genes = logged(counts.toarray())
            if scale:
                genes = scale_columns(genes)
            scores = PCA(100, random_state=0).fit_transform(genes)
            tried = {*WIDTHS, found.best or 1}
            recovered = {width: share_of(true, scores[:, :width]) for width in tried}
            best = max(recovered, key=recovered.get)
            own = recovered[found.best or 1]
            shown = own / recovered[best], own, found.agreement.at(12)
            ends = "{} to {}".format(*found.range)
            row(name, "yes" * scale, found.best, ends, best, *(f"{x:.0%}" for x in shown))


def maps(seed):
    """Does a t-SNE of the chosen width hold more true neighbours than one of 50 components?"""
    table("true nearest on a t-SNE", ["simulation", "of 50 components", "of the chosen width"])
    for name, (make, depth) in simulations().items():
        rng = np.random.default_rng(seed)
        shares = make(1000, rng)
        genes = scale_columns(logged(counts_of(shares, depth, rng).toarray()))
        true = neighbours_in(logged(shares))
        scores = PCA(50, random_state=0).fit_transform(genes)
        widths = 50, corank.choose_components(genes, progress=False).best
        drawn = (TSNE(random_state=0).fit_transform(scores[:, :width]) for width in widths)
        row(name, *(f"{share_of(true, Y):.0%}" for Y in drawn))


def noise(trials=20):
    def poisson(rng, shape):
        return anndata.AnnData(rng.poisson(rng.lognormal(-1, 1, shape[1]), shape).astype("f4"))

    kinds = {
        "Gaussian": lambda rng, shape: rng.normal(size=shape),
        "heavy tails": lambda rng, shape: rng.lognormal(0, 1.5, shape),
        "rare ones": lambda rng, shape: csr_array(1.0 * (rng.random(shape) < 0.02)),
        "counts": poisson,
    }
    table("pure noise", ["kind", "trials", "in which a component is chosen"])
    for name, make in kinds.items():
        rngs = map(np.random.default_rng, range(trials))
        tables = (make(rng, rng.integers((60, 40), (1000, 800))) for rng in rngs)
        row(name, trials, sum(corank.choose_components(x, progress=False).best > 0 for x in tables))


def write_atlas(n, path):
    """Logged counts of 2,000 genes, and their scaled components."""
    blocks = []
    for start in range(0, n, 10_000):
        rng = np.random.default_rng(0)  # the same types in every block
        size = min(n - start, 10_000)
        shares = programmes(size, rng, types=12, gradients=6, strength=0.6, genes=2000)
        counts = counts_of(shares, 600, np.random.default_rng(start))
        blocks.append(csr_array(logged(counts.toarray())))
    cells = anndata.AnnData(vstack(blocks, "csr"))
    scaled = scale_columns(cells.X.toarray())
    cells.obsm["X_pca"] = PCA(50, svd_solver="covariance_eigh").fit_transform(scaled)
    cells.write_h5ad(path)


def timed():
    table("from an .h5ad of 2,000 genes", ["cells", "seconds", "with imports", "peak MB", "chosen"])
    with tempfile.TemporaryDirectory() as folder:
        for n in (3000, 100_000):
            write_atlas(n, path := Path(folder, f"{n}.h5ad"))
            load = partial(tuple, [str(path)])
            first = measure(chosen, load, warm_rows=0)
            seconds = measure(chosen, load, repeats=2, warm_rows=0).seconds
            row(
                f"{n:,}",
                f"{seconds:.1f}",
                f"{first.seconds:.1f}",
                f"{first.megabytes:.0f}",
                first.value,
            )


def chosen(path):
    return corank.choose_components(path, progress=False).best


def main():
    parts = ["truth", "maps", "noise", "time"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    wanted = options.only or parts
    warnings.simplefilter("ignore")
    describe_machine("scikit-learn")
    if "truth" in wanted:
        truth(options.seed)
    if "maps" in wanted:
        maps(options.seed)
    if "noise" in wanted:
        noise()
    if "time" in wanted:
        timed()


if __name__ == "__main__":
    main()

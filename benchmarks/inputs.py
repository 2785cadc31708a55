"""Seeded data with a two-dimensional embedding. Nothing is downloaded."""

import gzip
from functools import partial
from pathlib import Path

import numpy as np


def project(X):
    """The first two principal components, fitted on some rows."""
    some = X[:5000] - X[:5000].mean(axis=0)
    return X @ np.linalg.eigh(some.T @ some)[1][:, -2:]


def clusters(n, d):
    rng = np.random.default_rng(0)
    X = rng.uniform(-10, 10, (10, d))[rng.integers(10, size=n)] + rng.normal(size=(n, d))
    return X, project(X)


def photographs(n, d):
    """Real data: patches of the two photographs that come with scikit-learn."""
    from sklearn.datasets import load_sample_images
    from sklearn.feature_extraction.image import extract_patches_2d

    side = int(np.ceil(np.sqrt(d / 3)))
    images = load_sample_images().images
    patches = [
        extract_patches_2d(i, (side, side), max_patches=n // 2, random_state=0) for i in images
    ]
    X = np.concatenate(patches).reshape(n, -1)[:, :d].astype(np.float64)
    return X, project(X)


def atlas(n, d):
    """Thirty clusters whose variance falls as 1 / j along turned axes; the map keeps them apart."""
    rng = np.random.default_rng(0)
    spreads, turn = np.arange(1, d + 1) ** -0.5, np.linalg.qr(rng.normal(size=(d, d)))[0]
    centres, codes = 4 * rng.normal(size=(30, d)) * spreads, rng.integers(30, size=n)
    X, Y = np.empty((n, d), np.float32), 15.0 * np.c_[codes // 6, codes % 6]
    for start in range(0, n, 20_000):
        part = slice(start, start + 20_000)
        inside = rng.normal(size=X[part].shape) * spreads
        X[part] = (centres[codes[part]] + inside) @ turn
        Y[part] += inside[:, :2]
    return X, Y


def atlas_of_cells(n):
    """That atlas as an AnnData, with 2,000 sparse genes and 20 columns that describe the cells."""
    import anndata
    import pandas as pd
    from scipy.sparse import csr_array

    X, Y = atlas(n, 50)
    rng = np.random.default_rng(1)
    kinds = np.rint(Y / 15).astype(int).clip(0, (4, 5)) @ (6, 1)
    columns = np.arange(0, 2000, 20) + rng.integers(20, size=(n, 100))
    values = np.log1p(rng.poisson(1 + 4 * (columns % 30 == kinds[:, None])) + 1, dtype=np.float32)
    genes = csr_array((values.ravel(), columns.ravel(), np.arange(0, columns.size + 1, 100)))
    obs = pd.DataFrame(index=[f"cell{row}" for row in range(n)])
    obs["cell_type"] = pd.Categorical([f"type {kind}" for kind in kinds])
    for number in range(9):
        obs[f"group{number}"] = pd.Categorical(rng.choice(list("abcdefgh"), n))
    for number in range(10):
        obs[f"score{number}"] = rng.random(n)
    var = pd.DataFrame(index=[f"gene{column}" for column in range(2000)])
    return anndata.AnnData(genes, obs, var, obsm={"X_pca": X, "X_umap": Y})


def cloud(n, d):
    X = np.random.default_rng(0).normal(size=(n, d))
    return X, project(X)


def fashion_images(folder="/usr/share/datasets/fashion-mnist"):
    """The 60,000 training images of Xiao, Rasul and Vollgraf, from Debian's package."""
    with gzip.open(Path(folder) / "train-images-idx3-ubyte.gz") as file:
        return np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, 784)


def fashion(n, d):
    """Some of those images on their first principal components, as t-SNE is usually given them."""
    X = fashion_images()[:n].astype(np.float32)
    X -= X.mean(axis=0)
    X = X @ np.linalg.eigh(X.T @ X)[1][:, : -d - 1 : -1]
    return X, X[:, :2]


def fashion_labels(folder="/usr/share/datasets/fashion-mnist"):
    with gzip.open(Path(folder) / "train-labels-idx1-ubyte.gz") as file:
        return np.frombuffer(file.read(), np.uint8, offset=8)


def far_outlier(n, d):
    X, Y = clusters(n, d)
    X[700] *= 1e6
    Y[700] *= 1e6
    return X, Y


def integer_lattice(n, d):
    X = np.random.default_rng(0).integers(0, 3, (n, d)).astype(np.float64)
    return X, np.round(5 * project(X))


def decimal_lattice(n, d):
    """Tenths are not binary fractions, so nearly every tie must be decided by the formula."""
    return tuple(array / 10 for array in integer_lattice(n, d))


def hundred_points(n, d):
    chosen = np.random.default_rng(0).integers(100, size=n)
    return tuple(array[chosen] for array in clusters(n, d))


def half_one_point(n, d):
    chosen = np.arange(n) * (np.random.default_rng(0).random(n) < 0.5)
    return tuple(array[chosen] for array in clusters(n, d))


def _load(paths):
    return [np.load(path) for path in paths]


def stored(make, n, d, folder):
    """A loader of the very same arrays for every contender."""
    paths = [folder / f"{make.__name__}-{n}-{d}-{side}.npy" for side in "XY"]
    for path, array in zip(paths, make(n, d), strict=True):
        np.save(path, array)
    return partial(_load, paths)

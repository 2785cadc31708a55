"""Seeded data with a two-dimensional embedding. Nothing is downloaded."""

from functools import partial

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

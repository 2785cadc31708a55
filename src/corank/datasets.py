"""The papers' examples and some standard manifolds, seeded.

Each function returns a `Sample`: the points, and the latent variables that made them.

>>> from corank import datasets
>>> points, latent = datasets.sphere(100, n_features=20)
>>> points.shape, latent.shape
((100, 20), (100, 2))
"""

from typing import NamedTuple

import numpy as np

from corank._core import checks
from corank._core.arrays import Array
from corank._core.pickling import stored

__all__ = [
    "Sample",
    "curved_surface",
    "helix",
    "linear_example",
    "mixed_sources",
    "sphere",
    "swiss_roll",
]


@stored
class Sample(NamedTuple):
    points: Array
    latent: Array


def sphere(n: int = 1000, *, noise: float = 0.05, n_features: int = 3, seed: int = 0) -> Sample:
    """Lee and Verleysen's hollow unit sphere. Latent: latitude and longitude, in radians.

    Parameters
    ----------
    n
        The number of points.
    noise
        The standard deviation of the Gaussian noise on each column.
    n_features
        The columns. Those beyond the third hold only noise.
    seed
        For all that is random.

    Returns
    -------
    Sample
        The points, and the latent variables that made them.

    Examples
    --------
    >>> import corank
    >>> corank.datasets.sphere(50).points.shape
    (50, 3)
    """
    rng = np.random.default_rng(seed)
    north = np.arcsin(rng.uniform(-1, 1, n))
    east = rng.uniform(-np.pi, np.pi, n)
    points = np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    return Sample(_noisy(points, n_features, noise, rng), np.c_[north, east])


def helix(n: int = 1000, *, noise: float = 0.05, n_features: int = 3, seed: int = 0) -> Sample:
    """Three turns of radius 1, each 1 above the last. Latent: the angle.

    Parameters
    ----------
    n
        The number of points.
    noise
        The standard deviation of the Gaussian noise on each column.
    n_features
        The columns. Those beyond the third hold only noise.
    seed
        For all that is random.

    Returns
    -------
    Sample
        The points, and the latent variables that made them.

    Examples
    --------
    >>> import corank
    >>> corank.datasets.helix(50).points.shape
    (50, 3)
    """
    rng = np.random.default_rng(seed)
    angle = rng.uniform(0, 6 * np.pi, (n, 1))
    points = np.c_[np.cos(angle), np.sin(angle), angle / (2 * np.pi)]
    return Sample(_noisy(points, n_features, noise, rng), angle)


def swiss_roll(n: int = 1000, *, noise: float = 0.0, n_features: int = 3, seed: int = 0) -> Sample:
    """A rolled sheet, covered evenly. Latent: the length along the spiral, and the height.

    Parameters
    ----------
    n
        The number of points.
    noise
        The standard deviation of the Gaussian noise on each column.
    n_features
        The columns. Those beyond the third hold only noise.
    seed
        For all that is random.

    Returns
    -------
    Sample
        The points, and the latent variables that made them.

    Examples
    --------
    >>> import corank
    >>> corank.datasets.swiss_roll(50).points.shape
    (50, 3)
    """
    rng = np.random.default_rng(seed)
    angle = np.pi * np.sqrt(rng.uniform(1.5**2, 4.5**2, n))
    height = rng.uniform(0, 21, n)
    points = np.c_[angle * np.cos(angle), height, angle * np.sin(angle)]
    length = (angle * np.hypot(1, angle) + np.arcsinh(angle)) / 2
    return Sample(_noisy(points, n_features, noise, rng), np.c_[length, height])


def linear_example(n: int = 1000, *, noise: float = 0.1**0.5, seed: int = 0) -> Sample:
    """Liitiäinen's two Gaussian variables mixed into five.

    The slides' noise, N(0, 0.1 I), is the default.

    Parameters
    ----------
    n
        The number of points.
    noise
        The standard deviation of the Gaussian noise on each column.
    seed
        For all that is random.

    Returns
    -------
    Sample
        The points, and the latent variables that made them.

    Examples
    --------
    >>> import corank
    >>> corank.datasets.linear_example(50).points.shape
    (50, 5)
    """
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(n, 2))
    mixing = np.array([[0.1, 0.4, 0.3, 0.5, 0.1], [0.2, 0.2, 0.3, 0.1, 0.4]])
    return Sample(_noisy(latent @ mixing, 5, noise, rng), latent)


def curved_surface(n: int = 1000, *, noise: float = 0.0, seed: int = 0) -> Sample:
    """Liitiäinen's surface (4 cos(x/4), 4 sin(x/4), x + y).

    The slides give no ranges. Here x and y are uniform within ±2π, which is half a turn.

    Parameters
    ----------
    n
        The number of points.
    noise
        The standard deviation of the Gaussian noise on each column.
    seed
        For all that is random.

    Returns
    -------
    Sample
        The points, and the latent variables that made them.

    Examples
    --------
    >>> import corank
    >>> corank.datasets.curved_surface(50).points.shape
    (50, 3)
    """
    rng = np.random.default_rng(seed)
    x, y = latent = rng.uniform(-2 * np.pi, 2 * np.pi, (2, n))
    points = np.c_[4 * np.cos(x / 4), 4 * np.sin(x / 4), x + y]
    return Sample(_noisy(points, 3, noise, rng), latent.T)


def mixed_sources(n: int = 2000, *, noise: float = 0.02, seed: int = 0) -> Sample:
    """A uniform, a Laplace and a two-valued source of unit variance, mixed into six channels.

    Parameters
    ----------
    n
        The number of points.
    noise
        The standard deviation of the Gaussian noise on each column.
    seed
        For all that is random.

    Returns
    -------
    Sample
        The points, and the latent variables that made them.

    Examples
    --------
    >>> import corank
    >>> corank.datasets.mixed_sources(50).points.shape
    (50, 6)
    """
    rng = np.random.default_rng(seed)
    sources = np.c_[
        rng.uniform(-(3**0.5), 3**0.5, n), rng.laplace(0, 0.5**0.5, n), rng.choice([-1.0, 1.0], n)
    ]
    return Sample(_noisy(sources @ rng.uniform(0, 1, (3, 6)), 6, noise, rng), sources)


def _noisy(points: Array, n_features: int, noise: float, rng: np.random.Generator) -> Array:
    own = points.shape[1]
    width = checks.whole_number("n_features", n_features, own, 1 << 20)
    return np.pad(points, ((0, 0), (0, width - own))) + rng.normal(0, noise, (len(points), width))

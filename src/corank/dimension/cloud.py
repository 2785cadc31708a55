"""The data as the estimators see it: distinct points, columns that vary, and sizes near 1."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from corank._core.arrays import Array, is_sparse, row_blocks
from corank._core.engine.queries import Lengths
from corank._core.errors import InputError
from corank._core.linear import Scatter, double_centred, leading_vectors, sample_rows
from corank._core.spaces.spaces import DistanceSpace, PointSpace, Space, has_means, has_rows
from corank._core.spaces.validation import as_space
from corank._core.text import count
from corank.dimension.linear import Spectrum

FEWEST_POINTS = 5
MOST_POINTS = 200_000
MOST_VALUES = 1 << 27  # of the copy that is worked on: 1 GB
SPECTRUM_SIDE = 4000  # the largest matrix whose eigenvalues are taken
_TESTED = 1000  # points, for Gaussian noise
_MOST_MERGED = 20_000
_SAME = 1e-6  # of the data's radius: points this near are copies that were rounded differently


class Cloud(ABC):
    lengths: Lengths
    unit: float  # what a distance of 1 here is in the data
    notes: list[str]

    @property
    def n(self) -> int:
        return self.lengths.n

    @abstractmethod
    def gram(self, rows: Array) -> Array:
        """The inner products of these points, about their own mean."""

    def variances(self, rows: Array, gram: Array) -> Array:
        """The variances along the principal axes of these points, falling."""
        return np.linalg.eigvalsh(gram)[::-1] / (len(rows) - 1)

    @abstractmethod
    def spectrum(self, rng: np.random.Generator) -> Spectrum: ...

    @abstractmethod
    def keep(self, rows: Array) -> None:
        """Go on with these points alone."""

    def merge_groups(self, reach: float, rng: np.random.Generator) -> None:
        """Of the points within reach of each other, keep the first."""
        self.keep(sample_rows(self.n, _MOST_MERGED, rng))
        blocks = self.lengths.blocks(np.arange(self.n))
        firsts = [(self.lengths.tile(rows) <= reach).argmax(axis=1) == rows for rows in blocks]
        self.keep(np.flatnonzero(np.concatenate(firsts)))
        self.notes.append(
            "Points lie in tight groups, as near copies and repeated measurements do; "
            f"{self.n:,} were kept, one of each."
        )

    def is_gaussian_beyond(self, p: int, rank: int) -> bool:
        """Whether what p principal components leave is as long as Gaussian noise would be."""
        gram = self.gram(np.arange(self.n)[:: -(-self.n // _TESTED)])
        values, vectors = leading_vectors(gram, p)
        squares = gram.diagonal() - values @ vectors**2
        # Over its mean, a chi-squared variable has the variance 2 / its degrees of freedom.
        return bool(abs(np.var(squares / squares.mean()) * (rank - p) / 2 - 1) < 0.3)

    def _note_copies(self, before: int, after: int) -> None:
        if after < before:
            self.notes.append(f"Left out {count(before - after, 'duplicate row')}.")
        if after == 1:
            raise InputError("All rows of the data are the same point, so it has no dimensions.")
        if after < FEWEST_POINTS:
            raise InputError(
                f"The data has {after} distinct points. "
                f"An estimate of its dimension needs at least {FEWEST_POINTS}."
            )


def cloud_of(space: Space, rng: np.random.Generator) -> Cloud:
    if has_means(space) and (space.metric.is_euclidean or space.metric.angular):
        return _Coordinates(space, rng)
    return _Distances(space, rng)


class _Coordinates(Cloud):
    def __init__(self, space: PointSpace, rng: np.random.Generator) -> None:
        self.notes = []
        most = min(MOST_POINTS, max(MOST_VALUES // space.n_features, 1000))
        rows = sample_rows(space.n, most, rng)
        if len(rows) < space.n:
            self.notes.append(f"Read from a sample of {len(rows):,} points.")
        points = np.empty((len(rows), space.n_features))
        for part in row_blocks(*points.shape):
            points[part] = space.take(rows[part])
        if space.metric.angular:
            points /= np.linalg.norm(points, axis=1, keepdims=True)
        low = points.min(axis=0)
        high = points.max(axis=0)
        if 0 < (constant := int(np.sum(low == high))) < len(low):
            self.notes.append(f"Left out {count(constant, 'constant column')}.")
            points = points[:, low < high]
        points -= np.median(points[:: max(len(points) // 255, 1)], axis=0)
        shift = math.frexp((high - low).max())[1]
        np.ldexp(points, -shift, out=points)
        self.unit = math.ldexp(1.0, shift - (0 if space.metric.angular else int(space.exponent)))
        distinct = _distinct(points)
        self._note_copies(len(points), len(distinct))
        self.points = points
        self.keep(distinct)

    def keep(self, rows: Array) -> None:
        self.points = self.points[rows] if len(rows) < len(self.points) else self.points
        self.lengths = Lengths(as_space(self.points))

    def gram(self, rows: Array) -> Array:
        centred = self._centred(rows)
        return centred @ centred.T

    def variances(self, rows: Array, gram: Array) -> Array:
        if self.points.shape[1] < len(rows):
            centred = self._centred(rows)
            gram = centred.T @ centred  # smaller, with the same eigenvalues
        return super().variances(rows, gram)

    def spectrum(self, rng: np.random.Generator) -> Spectrum:
        n, width = self.points.shape
        if width > min(n, SPECTRUM_SIDE):
            rows = sample_rows(n, SPECTRUM_SIDE, rng)
            if len(rows) < n:
                self.notes.append(f"The linear rules read a sample of {len(rows):,} points.")
            return Spectrum.of(self.variances(rows, self.gram(rows)), len(rows), width)
        scatter = Scatter.of((self.points[rows] for rows in row_blocks(n, width, 1 << 22)), width)
        return Spectrum.of(np.linalg.eigvalsh(scatter.sums) / (n - 1), n, width)

    def _centred(self, rows: Array) -> Array:
        points = self.points[rows]
        return points - points.mean(axis=0)


class _Distances(Cloud):
    """Given distances, and metrics without inner products: classical scaling supplies those."""

    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self.notes = []
        rows = sample_rows(space.n, SPECTRUM_SIDE, rng)
        lengths = Lengths(space, exact=True)
        if len(rows) < space.n:
            self.notes.append(f"Read from a sample of {len(rows):,} points.")
            if has_rows(space) and not is_sparse(space.values):
                lengths = Lengths(replace(space, values=space.values[rows]), exact=True)
                rows = np.arange(len(rows))
        matrix = np.vstack([lengths.tile(block)[:, rows] for block in lengths.blocks(rows)])
        matrix = (matrix + matrix.T) / 2
        same = matrix <= _SAME * np.median(matrix[::7])
        distinct = np.flatnonzero(same.argmax(axis=1) == np.arange(len(rows)))
        self._note_copies(len(rows), len(distinct))
        self.matrix = matrix
        self.unit = lengths.scale
        self.keep(distinct)

    def keep(self, rows: Array) -> None:
        self.matrix = self.matrix[np.ix_(rows, rows)]
        self.lengths = Lengths(DistanceSpace("the data", self.matrix, len(rows)))

    def gram(self, rows: Array) -> Array:
        """The inner products of these points, from their distances.

        Distances that no Euclidean points have give negative eigenvalues, which are dropped.
        """
        values, vectors = np.linalg.eigh(double_centred(self.matrix[np.ix_(rows, rows)] ** 2))
        return (vectors * np.maximum(values, 0)) @ vectors.T

    def spectrum(self, rng: np.random.Generator) -> Spectrum:
        values = np.linalg.eigvalsh(double_centred(self.matrix**2)) / (self.n - 1)
        # What bends or rounds the distances spreads eigenvalues to both sides of zero.
        real = values >= min(-1.5 * values[0], values[-1])
        return Spectrum.of(values * real, self.n, self.n - 1)


def _distinct(points: Array) -> Array:
    """The first row of each set of copies. Along any direction, copies lie side by side."""
    kept = np.arange(len(points))
    rng = np.random.default_rng(0)
    radii = np.sqrt(np.einsum("ij,ij->i", points, points))
    for attempt in range(3):  # a stranger may come between two copies, but hardly three times
        # Exact copies go first, so that a crowd of them does not set the radius.
        reach = _SAME * np.median(radii[kept]) if attempt else 0.0
        order = kept[np.argsort((points @ rng.normal(size=points.shape[1]))[kept])]
        apart = np.ones(len(order), bool)
        for part in row_blocks(len(order) - 1, points.shape[1]):
            steps = points[order[1:][part]] - points[order[part]]
            apart[1:][part] = np.einsum("ij,ij->i", steps, steps) > reach**2
        kept = np.sort(np.minimum.reduceat(order, np.flatnonzero(apart)))
    return kept

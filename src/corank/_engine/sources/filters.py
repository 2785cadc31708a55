"""Distances as one matrix product. docs/architecture.md proves the error bound."""

import math

import numpy as np

from corank._base.arrays import Array
from corank._engine.kernels import tiles
from corank._engine.sources.base import ROUNDING, Probe, TunedSource
from corank._engine.sources.packed import Packed


class Filter(Packed):
    """Squared Euclidean distance as one matrix product; for angles, between unit vectors."""

    def __init__(self, source: TunedSource, dtype: type) -> None:
        space = source.space
        features = source.space.n_features
        super().__init__(source, tiles.FUSED_PRODUCT, features + 2)
        self.dtype = dtype
        angular = space.metric.angular

        self.centre = self._find_centre()
        self.scale = math.ldexp(1.0, 40 - math.frexp(space.extent)[1])
        self.unit = self.scale**2 * (2 if angular else 1)

        precision = float(np.finfo(dtype).eps) / 2
        if not angular and self._is_lattice(1 / precision):
            self.floor = 0.0
            return
        roundings = min(self.depth, tiles.RUN) + self.depth // tiles.RUN + 16
        self.relative = 3 * (roundings * precision + 3 * (features + 4) * ROUNDING)
        self.floor = self.depth * 2.0**-120  # underflow
        if angular:
            self.floor += 10 * (features + 8) * ROUNDING * self.scale**2

    def pack_columns(self, points: slice, panels: Array) -> None:
        self.pack(points, panels, as_rows=False)

    def probe(self, rows: Array) -> Probe:
        panels = tiles.row_panels(len(rows), self.depth, self.dtype)
        norms = self.pack(rows, panels, as_rows=True)
        return Probe(rows, self.absolute(norms), panels)

    def absolute(self, norms: Array) -> Array:
        """The rows' part of the error bound, from their squared norms."""
        return self.relative * norms + self.floor

    def offsets(self, rows: slice | Array) -> tuple[Array, Array]:
        """The rows about the centre, and their squared norms.

        A value is -2 times the product of two offsets, plus a row's and a column's term.
        """
        offsets = self.scaled(rows)
        offsets -= self.centre * self.scale
        return offsets, np.einsum("ij,ij->i", offsets, offsets)

    def row_terms(self, norms: Array) -> Array:
        return norms

    def column_terms(self, norms: Array) -> Array:
        return norms

    def _find_centre(self) -> Array:
        """The bound grows with the distance from it. A median ignores outliers, and being one of
        the coordinates it keeps integers integers."""
        rows = np.arange(0, self.space.n, max(self.space.n // 63, 1))
        sample = self.space.take(rows)
        sample = sample / self.source.norms[rows, None] if self.space.metric.angular else sample
        return np.sort(sample, axis=0)[len(sample) // 2]

    def factors(self, rows: slice | Array) -> Array:
        """A column: what brings each of the rows into the tile kernel's units."""
        if self.space.metric.angular:
            return self.scale / self.source.norms[rows, None]
        return np.broadcast_to(self.scale, (self.space.n_rows, 1))[rows].copy()

    def scaled(self, rows: slice | Array) -> Array:
        return self.space.compact(rows) * self.factors(rows)

    def pack(
        self, rows: slice | Array, panels: Array, centre: Array | None = None, *, as_rows: bool
    ) -> Array:
        """Returns the squared norms. The bound holds about any centre, given in these units."""
        points = self.space.compact(rows)
        factors = self.factors(rows)[:, 0]
        centre = self.centre * self.scale if centre is None else centre
        norms = np.empty(len(points))
        staged: Array = np.zeros((panels.shape[2], self.depth), self.dtype)
        tiles.pack_for_product(points, factors, centre, as_rows, panels, norms, staged)
        return norms

    def _is_lattice(self, largest_integer: float) -> bool:
        """Whether every partial sum is an integer that the dtype holds, so that nothing rounds."""
        if not np.array_equal(self.centre, np.rint(self.centre)):
            return False
        whole = self.space.dtype.kind != "f"
        for rows in reversed(self.space.blocks()):  # queries first: among codes, they are floats
            block = self.space.take(rows)
            offsets = block - self.centre
            if 4 * np.einsum("ij,ij->i", offsets, offsets).max() >= largest_integer:
                return False
            if not (whole or np.array_equal(block, np.rint(block))):
                return False
        return True


class DotFilter(Filter):
    """Twice (the largest squared norm less the product): positive, and falling as it rises."""

    def __init__(self, source: TunedSource, dtype: type) -> None:
        super().__init__(source, dtype)
        self.largest = float(source.norms.max()) * self.scale
        # Of integers the squared norm is one too, so that their values stay exact.
        self.offset = 2 * self.largest**2
        if self.decisive:
            self.offset = 2 * round(float(source.norms.max()) ** 2) * self.unit
        self.precision = float(np.finfo(dtype).eps) / 2

    def expected(self, canonical: Array) -> Array:
        return self.offset - 2 * self.unit * tiles.keys_to_products(canonical)

    def probe(self, rows: Array) -> Probe:
        panels = tiles.row_panels(len(rows), self.depth, self.dtype)
        norms = self.pack(rows, panels, as_rows=True)
        # in place of the two norms
        panels[:, -2] = self.offset
        panels[:, -1] = 0
        return Probe(rows, self.absolute(norms), panels)

    def absolute(self, norms: Array) -> Array:
        if self.decisive:
            return np.zeros(len(norms))
        rounding = self.relative * np.sqrt(norms) * self.largest + 16 * self.precision * self.offset
        return rounding + self.depth * 2.0**-100

    def row_terms(self, norms: Array) -> Array:
        return np.full(len(norms), self.offset, np.float64)

    def column_terms(self, norms: Array) -> Array:
        return np.zeros(len(norms))

    def _find_centre(self) -> Array:
        return np.zeros(self.space.n_features)

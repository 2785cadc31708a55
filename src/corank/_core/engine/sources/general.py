"""Spaces without a kernel of their own: given distances, and metrics that are a formula."""

import math
import weakref

import numpy as np

from corank._core.arrays import Array, row_blocks
from corank._core.engine.kernels.jit import kernel
from corank._core.engine.kernels.simd import count_bits
from corank._core.engine.sources.base import DistanceSource, Probe, TileKernel
from corank._core.engine.threads import stop_if_asked
from corank._core.errors import InputError
from corank._core.spaces.metrics import as_bytes
from corank._core.spaces.spaces import DistanceSpace, PointSpace

_STRETCH = 480  # points whose words stay in the first caches while all rows pass


class GivenSource(DistanceSource, TileKernel):
    def __init__(self, space: DistanceSpace) -> None:
        self.values = space.values
        self.n = space.n
        self.cost = 2.0
        self.exact = self
        self._chosen = space.chosen

    def pairs(self, i: Array, j: Array) -> Array:
        if self._chosen is not None:
            i = self._chosen[i]
            j = self._chosen[j]
        if self.values.ndim == 2:
            return np.asarray(self.values[i, j], np.float64)
        side = math.isqrt(2 * len(self.values)) + 1
        low = np.minimum(i, j).astype(np.int64)
        high = np.maximum(i, j)
        # A point's distance to itself lands on another pair's place; nothing reads it.
        return np.asarray(self.values[low * (2 * side - 3 - low) // 2 + high - 1], np.float64)

    def fill(self, probe: Probe, start: int, stop: int, out: Array) -> None:
        columns = np.arange(start, stop)
        has_rows = self.values.ndim == 2 and self._chosen is None
        for row, i in zip(out, probe.rows, strict=False):
            row[: stop - start] = self.values[i, start:stop] if has_rows else self.pairs(i, columns)


class FormulaSource(DistanceSource, TileKernel):
    tiled = False

    def __init__(self, space: PointSpace) -> None:
        self.space = space
        self.n = space.n
        self.exact = self
        self.cost = space.metric.cost * (5 + space.n_features / 15)

    def pairs(self, i: Array, j: Array) -> Array:
        space = self.space
        formula = self.space.metric.formula
        assert formula is not None
        starts = np.flatnonzero(np.diff(i, prepend=-1))
        groups = zip(starts, np.split(j, starts[1:]), strict=True)
        return np.concatenate(
            [formula(space.take(i[[s]]), space.take(some))[0] for s, some in groups]
        )

    def in_true_units(self, canonical: Array) -> Array:
        to_distance = self.space.metric.to_distance
        return to_distance(canonical) if to_distance else canonical

    def fill(self, probe: Probe, start: int, stop: int, out: Array) -> None:
        space = self.space
        formula = self.space.metric.formula
        assert formula is not None
        points = space.take(probe.rows)
        tile = out[: len(probe.rows), : stop - start]
        for part in row_blocks(
            stop - start, int(self.cost * len(points)) + 8 * space.n_features, 1 << 24
        ):
            stop_if_asked()
            tile[:, part] = formula(
                points, space.take(slice(start + part.start, start + part.stop))
            )
        tile[self.own(probe.rows)[:, None] == np.arange(start, stop)] = 0.0
        if not (tile.min() >= 0 and tile.max() < np.inf):
            row, column = np.argwhere(~((tile >= 0) & (tile < np.inf)))[0]
            raise InputError(
                f"The {space.metric.name} distance from {space.describe(probe.rows[row])} to row "
                f"{start + column} of {space.name} is {tile[row, column]:g}. "
                "Distances must be finite and not negative; some metrics have none for rows "
                "of zeros."
            )


@kernel
def _count_differing(
    words: Array, rows: Array, start: int, stop: int, sums: Array, out: Array
) -> None:
    for first in range(start, stop, _STRETCH):
        counts = sums[: min(_STRETCH, stop - first)]
        for r in range(len(rows)):
            counts[:] = 0
            for w in range(len(words)):
                own = words[w, rows[r]]
                others = words[w, first:]
                for j in range(len(counts)):
                    counts[j] += count_bits(own ^ others[j])
            target = out[r, first - start :]
            for j in range(len(counts)):
                target[j] = np.int32(counts[j])


class BitSource(DistanceSource):
    needs_kernels = True

    def __init__(self, space: PointSpace) -> None:
        self.n = space.n
        width = -(-space.n_features // 8)
        self.words = np.empty((width, space.n_rows), np.uint64)  # a word of all points together
        for rows in space.blocks():
            padded = np.pad(as_bytes(space.compact(rows)), ((0, 0), (0, -space.n_features % 8)))
            self.words[:, rows] = padded.view(np.uint64).T
        self.cost = width / 3
        self.exact = _Counts(self, np.float64)
        self._narrow = _Counts(self, np.float32 if width < 1 << 18 else np.float64)

    def screen(self, dtype: type) -> TileKernel:
        return self._narrow if dtype == np.float32 else self.exact

    def pairs(self, i: Array, j: Array) -> Array:
        total = np.zeros(len(i))
        for word in self.words:
            total += np.bitwise_count(word[i] ^ word[j])
        return total


class _Counts(TileKernel):
    def __init__(self, source: BitSource, dtype: type) -> None:
        self.source = weakref.proxy(source)
        self.dtype = dtype

    def fill(self, probe: Probe, start: int, stop: int, out: Array) -> None:
        stop_if_asked()
        sums = np.empty(_STRETCH, np.uint64)
        _count_differing(self.source.words, probe.rows, start, stop, sums, out)

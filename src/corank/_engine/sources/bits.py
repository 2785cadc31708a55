"""Packed bits under the Hamming distance. Counts are exact, so nothing is ever in doubt."""

import weakref

import numpy as np

from corank._base.arrays import Array
from corank._engine.kernels.jit import kernel
from corank._engine.kernels.simd import count_bits
from corank._engine.sources.base import DistanceSource, Probe, TileKernel
from corank._engine.threads import stop_if_asked
from corank._spaces.metrics import as_bytes
from corank._spaces.spaces import PointSpace

_STRETCH = 480  # points whose words stay in the first caches while all rows pass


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

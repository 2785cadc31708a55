"""A distance that was measured for one row serves its partner's row too.

A block of rows leaves its tiles for the next few blocks, so the memory does not grow with N.
"""

import threading

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.sources.base import DistanceSource, Probe, TileKernel
from corank._core.engine.sources.filters import Filter

SIDE = 192  # rows of a block, and of a tile
FEWEST_FEATURES = 240  # with fewer, keeping a tile costs about as much as measuring it
_AHEAD = 32  # blocks. Half of its square in tiles wait at once, which take 150 MB.
_MOST_BLOCKS = 256  # with more, it would save under an eighth of the product


class Mirror:
    def __init__(self) -> None:
        self._tiles: dict[int, dict[int, Array]] = {}  # by the block that needs it, and its maker
        self._lock = threading.Lock()

    @staticmethod
    def pays(source: DistanceSource, tile_kernel: TileKernel, rows: Array) -> bool:
        """Whether the rows are a whole block of wide points.

        Twins must get identical values, and a mirrored one may differ in its last bit.
        """
        if type(tile_kernel) is not Filter or tile_kernel.space.queries is not None:
            return False
        if tile_kernel.depth < FEWEST_FEATURES or source.n > SIDE * _MOST_BLOCKS:
            return False
        start = rows[0] // SIDE * SIDE
        is_block = np.array_equal(rows, np.arange(start, min(start + SIDE, source.n)))
        return is_block and not source.repeats.any()

    def fill(self, tile_kernel: TileKernel, probe: Probe, n: int, out: Array) -> None:
        assert isinstance(tile_kernel, Filter)
        own = int(probe.rows[0]) // SIDE
        n_rows = len(probe.rows)
        with self._lock:
            known = self._tiles.pop(own, {})
            # Those blocks were ranked elsewhere, or before their tiles came.
            self._tiles = {block: tiles for block, tiles in self._tiles.items() if block > own}
        start = 0
        for maker in sorted(known):
            tile_kernel.fill_in_place(probe, start, maker * SIDE, out)
            start = (maker + 1) * SIDE
            out[:n_rows, maker * SIDE : start] = known.pop(maker).T
        tile_kernel.fill_in_place(probe, start, n, out)
        for block in range(own + 1, min(own + 1 + _AHEAD, -(-n // SIDE))):
            tile = out[:SIDE, block * SIDE : min((block + 1) * SIDE, n)].copy()
            with self._lock:
                self._tiles.setdefault(block, {})[own] = tile

"""Tiles of distances, handed to whoever selects or counts in them while they are in the cache."""

from collections.abc import Callable

import numpy as np

from corank._base.arrays import Array
from corank._engine.kernels import tiles
from corank._engine.scratch import Scratch
from corank._engine.sources import DistanceSource, Probe, TileKernel
from corank._engine.threads import stop_if_asked

TILE_ROWS = 5 * tiles.ALIGN
TILE_COLUMNS = 10 * tiles.ALIGN

Reader = Callable[[Array, int], None]  # a tile, and the point of its first column


def fill_tile(
    tile_kernel: TileKernel, probe: Probe, own: Array, start: int, stop: int, scratch: Scratch
) -> Array:
    """Each row's own column and the padding are infinitely far."""
    stop_if_asked()
    shape = (tiles.round_up(len(own)), tiles.round_up(stop - start))
    tile = scratch.array("tile", shape, tile_kernel.dtype)
    tile_kernel.fill(probe, start, stop, tile)
    tile[:, stop - start :] = np.inf
    inside = np.flatnonzero((own >= start) & (own < stop))
    tile[inside, own[inside] - start] = np.inf
    return tile


def sweep(
    tile_kernel: TileKernel,
    probe: Probe,
    source: DistanceSource,
    scratch: Scratch,
    *readers: Reader,
) -> None:
    n = source.n
    own = source.own(probe.rows)
    # In sorted data the nearest points lie by the rows themselves; seen first, they set tight
    # limits.
    for start in sorted(
        range(0, n, TILE_COLUMNS), key=lambda s: abs(s + TILE_COLUMNS // 2 - own[0])
    ):
        tile = fill_tile(tile_kernel, probe, own, start, min(start + TILE_COLUMNS, n), scratch)
        for read in readers:
            read(tile, start)

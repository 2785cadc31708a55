"""Tile kernels that sum a term over packed rows and columns; the canonical formula is one."""

import weakref
from abc import abstractmethod

import numpy as np

from corank._base.arrays import Array
from corank._engine.kernels import tiles
from corank._engine.scratch import shared
from corank._engine.sources.base import Probe, TileKernel, TunedSource
from corank._engine.threads import stop_if_asked


class Packed(TileKernel):
    packed_as: type | None = None  # if not as the values

    def __init__(self, source: TunedSource, term: int, depth: int) -> None:
        # Weak, so that the packed data is freed with the source and not by a later collection.
        self.source: TunedSource = weakref.proxy(source)
        self.space = source.space
        self.term = term
        self.depth = depth

    @abstractmethod
    def pack_columns(self, points: slice, panels: Array) -> None: ...

    def fill(self, probe: Probe, start: int, stop: int, out: Array) -> None:
        for first, last in self._pieces(start, stop, 1 << (18 if self._panels is None else 21)):
            stop_if_asked()
            if self._panels is None:
                columns = self._new_panels(last - first)
                self.pack_columns(slice(first, last), columns)
            else:
                columns = self._part(self._panels, first, last)
            self.sum_tile(probe.packed, columns, out, first - start)

    def sum_tile(self, rows: Array, columns: Array, out: Array, offset: int) -> None:
        tiles.sum_tile(self.term, rows, columns, out, offset)

    def _new_panels(self, count: int) -> Array:
        return tiles.column_panels(count, self.depth, self.packed_as or self.dtype)

    def _pieces(self, start: int, stop: int, values: int) -> list[tuple[int, int]]:
        step = tiles.round_up(max(values // self.depth, 1))
        return [(first, min(first + step, stop)) for first in range(start, stop, step)]

    @staticmethod
    def _part(panels: Array, first: int, last: int) -> Array:
        width = panels.shape[2]
        return panels[first // width : -(-last // width)]

    @shared
    def _panels(self) -> Array | None:
        if not self.source.may_keep(2 if self.packed_as else np.dtype(self.dtype).itemsize):
            return None
        panels = self._new_panels(self.space.n)
        for first, last in self._pieces(0, self.space.n, 1 << 18):
            self.pack_columns(slice(first, last), self._part(panels, first, last))
        return panels


class Canonical(Packed):
    def __init__(self, source: TunedSource) -> None:
        super().__init__(source, source.term, source.space.n_features)

    def pack_columns(self, points: slice, panels: Array) -> None:
        tiles.pack(self.space.take(points), panels)

    def probe(self, rows: Array) -> Probe:
        panels = tiles.row_panels(len(rows), self.depth, self.dtype)
        tiles.pack(self.space.take(rows), panels)
        return Probe(rows, np.zeros(len(rows)), panels)

    def fill(self, probe: Probe, start: int, stop: int, out: Array) -> None:
        super().fill(probe, start, stop, out)
        self.source.finish(out, probe.rows, start, stop)

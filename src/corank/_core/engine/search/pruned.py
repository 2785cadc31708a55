"""The search for wide data: lower bounds show that most pairs need no measuring."""

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.by_counting import Counter, Targets
from corank._core.engine.by_sorting import Ordered
from corank._core.engine.kernels import tiles
from corank._core.engine.search import cells as sketch
from corank._core.engine.search import visiting
from corank._core.engine.search.cells import Partition, Sketcher
from corank._core.engine.search.goals import Goals
from corank._core.engine.search.swept import Found, Search, first_of, measure_some, with_ties
from corank._core.engine.sources.base import DistanceSource, Probe
from corank._core.engine.sources.dense import DenseSource
from corank._core.engine.sources.filters import Filter
from corank._core.engine.threads import Scratch, shared, stop_if_asked
from corank._core.spaces.metrics import SQUARED_DIFFERENCE

FEWEST_POINTS = 8000
# Building cells takes as long as sweeping FEWEST_ROWS + NARROW_ROWS / columns.
FEWEST_ROWS = 3000
NARROW_ROWS = 300_000
_CROWD = 256  # with more than one in so many points a twin, the sweep's shortcut for twins wins
_MEASURED_FOR_EACH_LEFT = 2.5  # panels are measured whole, and sketches cost time too
_LARGE = 200_000
# With more than these shares of the pairs left by their sketches, it is faster to sweep them all,
# or one half of them.
MOST_LEFT = 0.4
_MOST_LEFT_OF_HALF = 0.12


class PrunedSearch(Search):
    source: DenseSource

    @staticmethod
    def pays(source: DistanceSource, n_rows: int) -> bool:
        return (
            isinstance(source, DenseSource)
            and (source.term == SQUARED_DIFFERENCE or source.space.metric.angular)
            and source.space.n_features <= sketch.MOST_FEATURES
            and source.n >= FEWEST_POINTS
            and n_rows >= FEWEST_ROWS + NARROW_ROWS // source.space.n_features
        )

    @property
    def block_rows(self) -> int:
        """The rows in a block. Each cell is read once for it, and should meet many of them."""
        return self._tile_rows * (10 if self.source.n > _LARGE else 4)

    def prepare(self) -> None:
        """Nothing is built early, since the first rows show whether cells or a sweep will serve."""

    def find(self, rows: Array, k: int, chosen: Array, scratch: Scratch) -> Found:
        source = self.source
        sketcher = self._sketcher
        if sketcher is None:
            return super().find(rows, k, chosen, scratch)
        tile_kernel = sketcher.tile_kernel
        reach = np.full(len(rows), np.inf)
        left = self._share_left(sketcher, rows, chosen)
        if left > MOST_LEFT:
            return super().find(rows, k, chosen, scratch)

        targets = Targets.measure(source, tile_kernel, Probe(rows, np.zeros(len(rows))), chosen)
        if chosen.size:
            reach = tile_kernel.expected(targets.distances.max(axis=1)) + tile_kernel.floor
        counter = Counter(source, tile_kernel, targets)
        layout = self._cells
        goals = Goals.of(counter, k)
        visitors = _visitors(sketcher, layout, rows, reach)
        # Without targets, each row's own cell comes first, and sets a reach for the others.
        for which in [visiting.EVERYWHERE] if chosen.size else [visiting.AT_HOME, visiting.ABROAD]:
            _visit_all(layout, which, visitors, goals, counter)
        goals.hand_counts_to(counter)

        nearest = with_ties(*goals.shortlists())
        if k:
            nearest, is_proven = self._confirm(rows, goals, tile_kernel)
            self.mend(nearest, rows, ~is_proven | (counter.allowance < 0), scratch)
        return Found(nearest, counter.ranks(scratch))

    def cost_of_row(self, rows: Array, chosen: Array) -> float:
        swept = super().cost_of_row(rows, chosen)
        settling = self._cost_of_settling
        left = self._share_left(self._sketcher, rows, chosen) if self._sketcher else 1
        return settling + (swept - settling) * min(_MEASURED_FOR_EACH_LEFT * left, 1)

    def skips_most(self, chosen: Array) -> bool:
        rows = np.arange(len(chosen))
        sketcher = self._sketcher
        return bool(sketcher and self._share_left(sketcher, rows, chosen) < _MOST_LEFT_OF_HALF)

    def _share_left(self, sketcher: Sketcher, rows: Array, chosen: Array) -> float:
        if not chosen.size:
            return sketcher.share_left_for_nearest
        step = 1 + len(rows) // sketch.TRIED_ROWS
        rows = rows[::step]
        chosen = chosen[::step]
        distances = measure_some(self.source, rows, chosen, np.ones(chosen.shape, np.bool_))
        return sketcher.share_left(rows, sketcher.tile_kernel.expected(distances.max(axis=1)))

    def _confirm(self, rows: Array, goals: Goals, tile_kernel: Filter) -> tuple[Ordered, Array]:
        """The k nearest on the shortlists, and whether no point beyond a list can be as near."""
        k = goals.k
        points, bounds = goals.shortlists()
        is_real = bounds < np.inf
        head = measure_some(self.source, rows, points[:, :k], is_real[:, :k])
        within = bounds[:, k:] <= tile_kernel.expected(head.max(axis=1))[:, None]
        tail = measure_some(self.source, rows, points[:, k:], within & is_real[:, k:])
        nearest, kth = first_of(points, np.hstack([head, tail]), k)
        return nearest, tile_kernel.expected(kth) < bounds[:, -1]

    @shared
    def _sketcher(self) -> Sketcher | None:
        """The sketcher, or None for data full of ties.

        The sweep counts ties without a look at each.
        """
        source = self.source
        tile_kernel = self.source.narrow
        is_crowded = source.repeats.mean() > max(source.n / _CROWD, 8)
        return None if tile_kernel.decisive or is_crowded else Sketcher(tile_kernel)

    @shared
    def _cells(self) -> Partition:
        assert self._sketcher is not None
        return Partition(self._sketcher)


def _visitors(
    sketcher: Sketcher, layout: Partition, rows: Array, reach: Array
) -> visiting.Visitors:
    sketches = sketcher.sketch(rows)
    packed = sketch.as_rows(sketches)
    padding = (0, -len(rows) % tiles.ALIGN)
    is_point = rows < len(layout.places)
    coordinates_of = layout.lattice.words if layout.lattice else layout.tile_kernel.space.compact
    return visiting.Visitors(
        coordinates=coordinates_of(rows),
        factors=layout.tile_kernel.factors(rows)[:, 0],
        sketches=packed,
        turned=np.ascontiguousarray(np.pad(packed.T, ((0, 0), padding))),
        places=np.where(is_point, layout.places[rows * is_point], -1),
        homes=layout.homes(rows, sketches),
        reach=reach.astype(np.float32),
        roots=np.pad(np.sqrt(reach).astype(np.float32), padding),
    )


def _visit_all(
    layout: Partition, which: int, rows: visiting.Visitors, goals: Goals, counter: Counter
) -> None:
    arrays = visiting.CellArrays(
        panel_starts=layout.panel_starts,
        points=layout.points,
        sketches=layout.sketches,
        balls=layout.balls,
        radii=layout.radii,
        centres=layout.centres,
        unit=layout.tile_kernel.unit,
        relative=layout.tile_kernel.relative,
        floor=layout.tile_kernel.floor,
    )
    buffers = visiting.Buffers.of(len(rows.homes), layout.tile_kernel.depth)
    visit = visiting.visit_integers if layout.lattice else visiting.visit
    for number in range(layout.n_pieces):
        piece = layout.piece(number)
        cell = piece.first
        while cell < piece.stop:
            stop_if_asked()
            cell = visit(cell, *piece, which, arrays, rows, goals, buffers)
            if cell < piece.stop or (number + 1, cell) == (layout.n_pieces, piece.stop):
                counter.n_doubts = buffers.state[0]
                buffers.state[0] = 0
                counter.settle()

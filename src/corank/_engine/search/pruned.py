"""The search for wide data: lower bounds show that most pairs need no measuring."""

import numpy as np

from corank._base.arrays import Array
from corank._base.blas import one_blas_thread
from corank._engine.kernels import tiles
from corank._engine.routes.by_sorting import Ordered
from corank._engine.routes.counting import Counter, Targets
from corank._engine.rulers import DenseRuler, Probe, Ruler
from corank._engine.rulers.filters import Filter
from corank._engine.scratch import Scratch, shared
from corank._engine.search import cells, visiting
from corank._engine.search.cells import Cells
from corank._engine.search.swept import (
    NOBODY,
    Found,
    Search,
    first_of,
    measure_some,
    shortlist_length,
    with_ties,
)
from corank._engine.threads import stop_if_asked
from corank._spaces.metrics import SQUARED_DIFFERENCE

FEWEST_POINTS = 8000
# Building cells takes as long as sweeping FEWEST_ROWS + NARROW_ROWS / columns.
FEWEST_ROWS, NARROW_ROWS = 3000, 300_000
_CROWD = 256  # with more than one in so many points a twin, the sweep's shortcut for twins wins
_LARGE = 200_000
_TRIED_ROWS, _FEW_NEARER = 48, 0.06


class PrunedSearch(Search):
    ruler: DenseRuler

    @staticmethod
    def pays(ruler: Ruler, n_rows: int) -> bool:
        return (
            isinstance(ruler, DenseRuler)
            and (ruler.term == SQUARED_DIFFERENCE or ruler.space.metric.angular)
            and ruler.space.n_features <= cells.MOST_FEATURES
            and ruler.n >= FEWEST_POINTS
            and n_rows >= FEWEST_ROWS + NARROW_ROWS // ruler.space.n_features
        )

    @property
    def block_rows(self) -> int:
        """Each cell is read once for a block, and should meet many of its rows."""
        return 6144 if self.ruler.n > _LARGE else 2048

    def find(self, rows: Array, k: int, chosen: Array, scratch: Scratch) -> Found:
        ruler, layout = self.ruler, self._cells
        if layout is None:
            return super().find(rows, k, chosen, scratch)
        gauge = layout.gauge
        targets = Targets.measure(ruler, gauge, Probe(rows, np.zeros(len(rows))), chosen)
        counter, expected = Counter(ruler, gauge, targets), gauge.expected(targets.distances)
        shape = (len(rows), shortlist_length(k) if k else 0)
        goals = visiting.Goals(
            targets=targets.points,
            expected=expected,
            nearer=counter.nearer,
            allowance=counter.allowance,
            doubts=counter.doubts,
            k=k,
            bounds=np.full(shape, np.inf),
            shortlist=np.full(shape, NOBODY, np.int64),
        )
        reach = expected.max(axis=1) + gauge.floor if chosen.size else np.full(len(rows), np.inf)
        visitors = _visitors(layout, rows, reach)
        # Without targets, each row's own cell comes first, and sets a reach for the others.
        for which in [visiting.EVERYWHERE] if chosen.size else [visiting.AT_HOME, visiting.ABROAD]:
            _visit_all(layout, which, visitors, goals, counter)

        nearest = with_ties(goals.shortlist, goals.bounds)
        if k:
            nearest, is_proven = self._confirm(rows, goals, gauge)
            self.mend(nearest, rows, ~is_proven | (counter.allowance < 0), scratch)
        return Found(nearest, counter.ranks(scratch))

    def skips_most(self, chosen: Array, scratch: Scratch) -> bool:
        """By a few rows: the points that are nearer than their targets cannot be skipped."""
        rows = np.arange(0, len(chosen), 1 + len(chosen) // _TRIED_ROWS)
        ranks = Search.find(self, rows, 0, chosen[rows], scratch).ranks
        return bool(ranks.max(axis=1).mean() < _FEW_NEARER * len(chosen)) and bool(self._cells)

    def _confirm(self, rows: Array, goals: visiting.Goals, gauge: Filter) -> tuple[Ordered, Array]:
        """The k nearest on the shortlists, and whether no point beyond a list can be as near."""
        k, points, bounds = goals.k, goals.shortlist, goals.bounds
        is_real = points != NOBODY
        head = measure_some(self.ruler, rows, points[:, :k], is_real[:, :k])
        within = bounds[:, k:] <= gauge.expected(head.max(axis=1))[:, None]
        tail = measure_some(self.ruler, rows, points[:, k:], within & is_real[:, k:])
        nearest, kth = first_of(points, np.hstack([head, tail]), k)
        return nearest, gauge.expected(kth) < bounds[:, -1]

    @shared
    def _cells(self) -> Cells | None:
        """None for data full of ties, which the sweep counts without a look at each."""
        ruler, gauge = self.ruler, self.ruler.screen(np.float32)
        assert isinstance(gauge, Filter)
        is_crowded = ruler.repeats.mean() > max(ruler.n / _CROWD, 8)
        return None if gauge.decisive or is_crowded else Cells(ruler, gauge)


def _visitors(layout: Cells, rows: Array, reach: Array) -> visiting.Visitors:
    with one_blas_thread():
        sketches = layout.sketch(rows)
        homes = layout.homes(rows, sketches)
    packed, padding = cells.as_rows(sketches), (0, -len(rows) % tiles.ALIGN)
    is_point = rows < len(layout.places)
    return visiting.Visitors(
        coordinates=layout.ruler.space.compact(rows),
        factors=layout.gauge.factors(rows)[:, 0],
        sketches=packed,
        turned=np.ascontiguousarray(np.pad(packed.T, ((0, 0), padding))),
        places=np.where(is_point, layout.places[rows * is_point], -1),
        homes=homes,
        reach=reach.astype(np.float32),
        roots=np.pad(np.sqrt(reach).astype(np.float32), padding),
    )


def _visit_all(
    layout: Cells, which: int, rows: visiting.Visitors, goals: visiting.Goals, counter: Counter
) -> None:
    arrays = visiting.Layout(
        panel_starts=layout.panel_starts,
        points=layout.points,
        sketches=layout.sketches,
        balls=layout.balls,
        radii=layout.radii,
        centres=layout.centres,
        twins=layout.ruler.twins,
        repeats=layout.ruler.repeats,
        relative=layout.gauge.relative,
        floor=layout.gauge.floor,
    )
    buffers = visiting.Buffers.of(len(rows.homes), layout.gauge.depth)
    for number in range(layout.n_pieces):
        piece = layout.piece(number)
        cell = piece.first
        while cell < piece.stop:
            stop_if_asked()
            cell = visiting.visit(cell, *piece, which, arrays, rows, goals, buffers)
            if cell < piece.stop or (number + 1, cell) == (layout.n_pieces, piece.stop):
                counter.n_doubts, buffers.state[0] = buffers.state[0], 0
                counter.settle()

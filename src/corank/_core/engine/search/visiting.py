"""The kernel of the pruned search: each cell is visited by the rows that it may matter to.

A row skips a cell if the cell's ball is beyond its reach, and a panel if all sketches in it are.
Rows come in any order, so the products take any six of them at a time.
"""

from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.kernels import simd, tiles
from corank._core.engine.kernels.jit import fitting_kernel, helper, kernel
from corank._core.engine.kernels.simd import load, multiply_add, splat, store
from corank._core.engine.kernels.tiles import ROWS, RUN
from corank._core.engine.search.cells import CELL, PANEL
from corank._core.engine.search.goals import Goals, add_to_counts, add_to_shortlist, bound_of_last
from corank._core.engine.sources.filters import square_distances

_BATCH = 32 * ROWS  # rows whose values for one cell stay in the second cache
_UNSCREENED = 15  # batches that skip the sketches, after one where they saved nothing
AT_HOME, ABROAD, EVERYWHERE = range(3)  # which cells a row visits


class CellArrays(NamedTuple):
    """The arrays of a `Partition`, and the constants of its tile kernel."""

    panel_starts: Array
    points: Array
    sketches: Array
    balls: Array
    radii: Array
    centres: Array
    unit: float
    relative: float
    floor: float


class Visitors(NamedTuple):
    """The rows. Distances are in the tile kernel's units."""

    coordinates: Array  # or the words of a lattice
    factors: Array
    sketches: Array  # [row, feature]
    turned: Array  # [feature, row], padded to whole vectors
    places: Array  # of their own points; -1 for a query
    homes: Array
    reach: Array  # no point beyond this matters; -1 once a row has been given up
    roots: Array  # of the reach, padded like `turned`


class Buffers(NamedTuple):
    active: Array  # the rows that visit the cell
    lists: Array  # [panel]: the slots of the batch that need it
    lengths: Array  # of those lists
    needed: Array  # [slot]: its panels
    n_needed: Array
    centred: Array  # [slot]: the row, packed about the cell's centre
    absolute: Array  # [slot]: its part of the error bound
    tile: Array  # [slot]: the values of its panels, side by side
    six: Array
    squares: Array
    state: Array  # the number of doubts, and of batches that go unscreened

    @classmethod
    def of(cls, n_rows: int, depth: int) -> "Buffers":
        panels = -(-CELL // PANEL)
        return cls(
            active=np.empty(n_rows + ROWS, np.int64),
            lists=np.empty((panels, _BATCH + ROWS), np.int64),
            lengths=np.empty(panels, np.int64),
            needed=np.empty((_BATCH + 1, panels + 1), np.int64),
            n_needed=np.empty(_BATCH + 1, np.int64),
            centred=tiles.aligned((_BATCH + 1, tiles.round_up(depth, 16)), np.float32),
            absolute=np.empty(_BATCH),
            tile=tiles.aligned((_BATCH + 1, (panels + 1) * PANEL), np.float32),
            six=np.empty(ROWS, np.int64),
            squares=np.empty((ROWS, PANEL), np.int32),
            state=np.zeros(2, np.int64),
        )


@helper
def _products(rows: Array, six: Array, panel: Array, start: int, stop: int) -> Any:
    """The products of six rows with a panel, over the features `start` to `stop`."""
    x0 = rows[six[0], start:]
    x1 = rows[six[1], start:]
    x2 = rows[six[2], start:]
    x3 = rows[six[3], start:]
    x4 = rows[six[4], start:]
    x5 = rows[six[5], start:]
    s0 = s1 = s2 = s3 = s4 = s5 = splat(rows, 0)
    columns = panel[start:]
    for f in range(stop - start):
        column = load(columns, f * PANEL)
        s0 = multiply_add(splat(rows, x0[f]), column, s0)
        s1 = multiply_add(splat(rows, x1[f]), column, s1)
        s2 = multiply_add(splat(rows, x2[f]), column, s2)
        s3 = multiply_add(splat(rows, x3[f]), column, s3)
        s4 = multiply_add(splat(rows, x4[f]), column, s4)
        s5 = multiply_add(splat(rows, x5[f]), column, s5)
    return s0, s1, s2, s3, s4, s5


@helper
def _choose_rows(
    ball: Array, radius: float, cell: int, which: int, rows: Any, active: Array
) -> int:
    turned = rows.turned
    roots = rows.roots
    homes = rows.homes
    count = 0
    if which == AT_HOME:
        for r in range(len(homes)):
            active[count] = r
            count += homes[r] == cell
        return count
    for first in range(0, len(homes), PANEL):
        squares = splat(turned, 0)
        for f in range(len(ball)):
            column = load(turned, f * turned.shape[1] + first)
            squares = multiply_add(splat(turned, ball[f]), column, squares)
        limits = load(roots, first) + splat(roots, radius)
        hits = simd.bits(squares <= limits * limits)
        while hits:
            r = first + simd.lowest_bit(hits)
            hits &= hits - 1
            if r < len(homes) and rows.reach[r] >= 0 and (which == EVERYWHERE or homes[r] != cell):
                active[count] = r
                count += 1
    return count


@helper
def _choose_panels(sketches: Array, batch: Array, size: int, rows: Any, buffers: Any) -> int:
    """List the slots that need each panel. Returns the length of all lists."""
    reach = rows.reach
    listed = 0
    for panel in range(len(sketches)):
        slots = buffers.lists[panel]
        count = 0
        for top in range(0, size, ROWS):
            six = batch[top:]
            s0, s1, s2, s3, s4, s5 = _products(
                rows.sketches, six, sketches[panel], 0, sketches.shape[1]
            )
            within = (
                simd.bits(s0 <= splat(reach, reach[six[0]])),
                simd.bits(s1 <= splat(reach, reach[six[1]])),
                simd.bits(s2 <= splat(reach, reach[six[2]])),
                simd.bits(s3 <= splat(reach, reach[six[3]])),
                simd.bits(s4 <= splat(reach, reach[six[4]])),
                simd.bits(s5 <= splat(reach, reach[six[5]])),
            )
            for i in range(ROWS):
                slots[count] = top + i
                count += (within[i] != 0) & (top + i < size)
        buffers.lengths[panel] = count
        listed += count
    return listed


@fitting_kernel
def _centre_row(point: Array, factor: float, centre: Array, out: Array) -> float:
    """Pack a row about the centre as `pack_for_product` does, and return its squared norm."""
    norm = 0.0
    for f in range(len(point)):
        value = point[f] * factor - centre[f]
        out[f] = -2.0 * value
        norm += value * value
    out[len(point)] = norm
    out[len(point) + 1] = 1.0
    return norm


@helper
def _centre_batch(
    centre: Array, n_panels: int, batch: Array, layout: Any, rows: Any, buffers: Any
) -> None:
    """Pack the rows that need any panel about the cell's centre, and set their error bounds."""
    for panel in range(n_panels):
        for slot in buffers.lists[panel, : buffers.lengths[panel]]:
            buffers.n_needed[slot] = 1
    for slot in range(_BATCH):
        if buffers.n_needed[slot]:
            r = batch[slot]
            out = buffers.centred[slot]
            norm = _centre_row(rows.coordinates[r], rows.factors[r], centre, out)
            buffers.absolute[slot] = layout.relative * norm + layout.floor
            buffers.n_needed[slot] = 0


@helper
def _measure(panels: Array, buffers: Any) -> None:
    """Measure each panel against the rows that need it, into `buffers.tile`.

    The sums restart as those of `sum_tile` do, and so keep its error bound.
    """
    tile = buffers.tile
    needed = buffers.needed
    n_needed = buffers.n_needed
    depth = panels.shape[1]
    hop = tile.shape[1]
    for panel in range(len(panels)):
        slots = buffers.lists[panel]
        count = buffers.lengths[panel]
        slots[count : count + ROWS] = _BATCH  # a spare slot fills the last six
        for top in range(0, count, ROWS):
            six = slots[top:]
            a0 = six[0] * hop + n_needed[six[0]] * PANEL
            a1 = six[1] * hop + n_needed[six[1]] * PANEL
            a2 = six[2] * hop + n_needed[six[2]] * PANEL
            a3 = six[3] * hop + n_needed[six[3]] * PANEL
            a4 = six[4] * hop + n_needed[six[4]] * PANEL
            a5 = six[5] * hop + n_needed[six[5]] * PANEL
            for start in range(0, depth, RUN):
                s0, s1, s2, s3, s4, s5 = _products(
                    buffers.centred, six, panels[panel], start, min(start + RUN, depth)
                )
                if start:
                    s0 = s0 + load(tile, a0)
                    s1 = s1 + load(tile, a1)
                    s2 = s2 + load(tile, a2)
                    s3 = s3 + load(tile, a3)
                    s4 = s4 + load(tile, a4)
                    s5 = s5 + load(tile, a5)
                store(tile, a0, s0)
                store(tile, a1, s1)
                store(tile, a2, s2)
                store(tile, a3, s3)
                store(tile, a4, s4)
                store(tile, a5, s5)
        for slot in slots[:count]:
            needed[slot, n_needed[slot]] = panel
            n_needed[slot] += 1


@helper
def _measure_integers(
    panels: Array, points: Array, batch: Array, layout: Any, rows: Any, buffers: Any
) -> None:
    """Measure each panel of integers against the rows that need it, with only one rounding."""
    six = buffers.six
    squares = buffers.squares
    unit = np.float32(layout.unit)
    buffers.absolute[:] = layout.floor
    for panel in range(len(panels)):
        slots = buffers.lists[panel]
        count = buffers.lengths[panel]
        own = points[panel * PANEL :]
        for top in range(0, count, ROWS):
            for i in range(ROWS):
                six[i] = batch[slots[min(top + i, count - 1)]]
            square_distances(rows.coordinates, six, panels[panel], squares)
            for i in range(min(ROWS, count - top)):
                slot = slots[top + i]
                out = buffers.tile[slot, buffers.n_needed[slot] * PANEL :]
                for lane in range(PANEL):
                    out[lane] = np.float32(squares[i, lane]) * unit if own[lane] >= 0 else np.inf
                buffers.needed[slot, buffers.n_needed[slot]] = panel
                buffers.n_needed[slot] += 1


@helper
def _read_batch(
    batch: Array, size: int, first_panel: int, layout: Any, rows: Any, goals: Any, buffers: Any
) -> None:
    points = layout.points[first_panel * PANEL :]
    state = buffers.state
    for slot in range(size):
        if buffers.n_needed[slot] == 0:
            continue
        r = batch[slot]
        absolute = buffers.absolute[slot]
        panels = buffers.needed[slot]
        row = buffers.tile[slot, : buffers.n_needed[slot] * PANEL]
        own = rows.places[r]
        for p in range(buffers.n_needed[slot]):
            if first_panel + panels[p] == own // PANEL:
                row[p * PANEL + own % PANEL] = np.inf
        if goals.k:
            add_to_shortlist(row, panels, points, r, absolute, goals)
        if goals.targets.shape[1] == 0:
            reach = bound_of_last(goals, r) + layout.floor
            rows.reach[r] = reach
            rows.roots[r] = np.sqrt(reach)
            continue
        end = add_to_counts(row, panels, points, r, absolute, goals, state[0])
        goals.allowance[r] -= end - state[0]
        if end < 0 or goals.allowance[r] < 0:
            goals.allowance[r] = rows.reach[r] = -1
        else:
            state[0] = end


@helper
def _list_panels(
    sketches: Array, depth: int, which: int, batch: Array, size: int, rows: Any, buffers: Any
) -> None:
    """List the rows that need each panel.

    The sketches decide, unless the rows are at home or sketches have just failed to pay for
    themselves. Then all rows are listed.
    """
    state = buffers.state
    everything = len(sketches) * size
    if state[1] <= 0 and which != AT_HOME:
        skipped = everything - _choose_panels(sketches, batch, size, rows, buffers)
        if 2 * skipped * depth < everything * sketches.shape[1] and 4 * size > _BATCH:
            state[1] = _UNSCREENED
        return
    state[1] -= 1
    for panel in range(len(sketches)):
        buffers.lengths[panel] = size
        for slot in range(size):
            buffers.lists[panel, slot] = slot


def _visiting_kernel(of_integers: bool) -> Any:
    def visit(
        start: int,
        first: int,
        stop: int,
        panels: Array,
        which: int,
        layout: CellArrays,
        rows: Visitors,
        goals: Goals,
        buffers: Buffers,
    ) -> int:
        """Visit a piece's cells from `start` on. Returns the next: early, if doubts pile up."""
        active = buffers.active
        for cell in range(start, stop):
            if 2 * buffers.state[0] > len(goals.doubts):
                return cell
            low = layout.panel_starts[cell]
            high = layout.panel_starts[cell + 1]
            sketches = layout.sketches[low:high]
            points = layout.points[low * PANEL :]
            own = panels[low - layout.panel_starts[first] :][: high - low]
            count = _choose_rows(layout.balls[cell], layout.radii[cell], cell, which, rows, active)
            active[count : count + ROWS] = 0
            for top in range(0, count, _BATCH):
                batch = active[top:]
                size = min(_BATCH, count - top)
                _list_panels(sketches, own.shape[1], which, batch, size, rows, buffers)
                buffers.n_needed[:] = 0
                if of_integers:
                    _measure_integers(own, points, batch, layout, rows, buffers)
                else:
                    _centre_batch(layout.centres[cell], len(own), batch, layout, rows, buffers)
                    _measure(own, buffers)
                _read_batch(batch, size, low, layout, rows, goals, buffers)
        return stop

    visit.__qualname__ = f"visit_{of_integers}"  # numba names cache files after the function
    return kernel(visit)


visit = _visiting_kernel(False)
visit_integers = _visiting_kernel(True)

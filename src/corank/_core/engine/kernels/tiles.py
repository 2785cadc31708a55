"""Sums over features, for a tile of pairs at once: the matrix product and the canonical formulas.

Both sides are packed into panels, so that one loop over the features updates ROWS vectors of sums
that never leave the registers. Each lane is a pair of its own, so a canonical sum still runs from
the first feature to the last.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from corank._core.arrays import Array
from corank._core.engine.kernels import simd
from corank._core.engine.kernels.jit import fitting_kernel, helper, kernel
from corank._core.engine.kernels.simd import SQUARE, VECTOR_BYTES, load, splat, store
from corank._core.spaces.metrics import ABSOLUTE_DIFFERENCE, PRODUCT, SQUARED_DIFFERENCE

ROWS = 6  # twelve registers of sums; AVX2 has sixteen
ALIGN = 96  # a multiple of ROWS, SQUARE and every vector width; tiles start and end on it
RUN = 64  # the filter restarts its sums this often, which keeps its error bound small
_DEPTH = 4 * RUN  # features of one pass, so that a row panel stays in the first cache
_SPAN_BYTES = 128 << 10  # column panels of one pass, for the second cache

FUSED_PRODUCT = 4  # the filter's term, beside the canonical ones
# 2^-500
_ALL_BUT_SIGN = (1 << 63) - 1
_MIDDLE = 1023 << 52
_SMALLEST_PRODUCT = 523 << 52


def round_up(count: int, multiple: int = ALIGN) -> int:
    return -(-count // multiple) * multiple


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    skip = -raw.ctypes.data % 64
    return raw[skip : skip + size].view(dtype).reshape(shape)


def row_panels(count: int, depth: int, dtype: DTypeLike) -> Array:
    return aligned((round_up(count, ROWS) // ROWS, depth, ROWS), dtype)


def column_panels(count: int, depth: int, dtype: DTypeLike) -> Array:
    width = VECTOR_BYTES // np.dtype(dtype).itemsize
    return aligned((round_up(count) // width, depth, width), dtype)


@kernel
def pack(points: Array, panels: Array) -> None:
    width = panels.shape[2]
    for i in range(len(points)):
        panel, lane = divmod(i, width)
        for f in range(points.shape[1]):
            panels[panel, f, lane] = points[i, f]


@fitting_kernel
def pack_for_product(
    points: Array,
    factors: Array,
    centre: Array,
    as_rows: bool,
    panels: Array,
    norms: Array,
    staged: Array,
) -> None:
    """Pack (-2x, |x|², 1) or (y, 1, |y|²), whose product is the squared distance.

    A point is its row times its factor, less the centre. The error bound holds for any order of
    the norm's sum. `staged` holds one panel's transpose.
    """
    width = panels.shape[2]
    depth = points.shape[1]
    sign = -2.0 if as_rows else 1.0
    for panel in range(-(-len(points) // width)):
        for lane in range(min(width, len(points) - panel * width)):
            i = panel * width + lane
            point = points[i]
            factor = factors[i]
            out = staged[lane]
            norm = 0.0
            for f in range(depth):
                value = point[f] * factor - centre[f]
                out[f] = sign * value
                norm += value * value
            norms[i] = norm
            out[depth], out[depth + 1] = (norm, 1.0) if as_rows else (1.0, norm)
        target = panels[panel]
        hop = staged.shape[1]
        whole = 0 if width % SQUARE else (depth + 2) // SQUARE * SQUARE
        for top in range(0, width, SQUARE):
            for f in range(0, whole, SQUARE):
                simd.transpose_square(staged, top * hop + f, hop, target, f * width + top, width)
        for f in range(whole, depth + 2):
            for lane in range(width):
                target[f, lane] = staged[lane, f]


@helper
def _add_term(term: int, sums: Any, x: Any, y: Any) -> Any:
    if term == FUSED_PRODUCT:
        return simd.multiply_add(x, y, sums)
    if term == PRODUCT:
        return sums + x * y
    difference = y - x
    if term == ABSOLUTE_DIFFERENCE:
        return sums + simd.absolute(difference)
    return sums + difference * difference


def _tile_kernel(term: int) -> Any:
    run = RUN if term == FUSED_PRODUCT else _DEPTH

    def sum_tile(rows: Array, columns: Array, out: Array, offset: int) -> None:
        depth = columns.shape[1]
        width = simd.lanes(out)
        hop = out.shape[1]
        span = max(1, _SPAN_BYTES // (min(depth, _DEPTH) * VECTOR_BYTES))
        for first in range(0, len(columns), span):
            for top in range(0, depth, _DEPTH):
                for r in range(len(rows)):
                    for c in range(first, min(first + span, len(columns))):
                        at = r * ROWS * hop + offset + c * width
                        for start in range(top, min(top + _DEPTH, depth), run):
                            s0 = s1 = s2 = s3 = s4 = s5 = splat(out, 0)
                            if start and term != FUSED_PRODUCT:
                                s0, s1, s2, s3, s4, s5 = _load_sums(out, at, hop)
                            x = rows[r, start:]
                            y = columns[c, start:]
                            if depth > _DEPTH:  # each row panel fetches a share of the next pass
                                ahead = _DEPTH if top + _DEPTH < depth else span * depth - top
                                for f in range(r, run, len(rows)):
                                    for line in range(0, width, width * 64 // VECTOR_BYTES):
                                        simd.prefetch(y, (ahead + f) * width + line)
                            for f in range(min(run, depth - start)):
                                column = load(y, f * width)
                                s0 = _add_term(term, s0, splat(out, x[f, 0]), column)
                                s1 = _add_term(term, s1, splat(out, x[f, 1]), column)
                                s2 = _add_term(term, s2, splat(out, x[f, 2]), column)
                                s3 = _add_term(term, s3, splat(out, x[f, 3]), column)
                                s4 = _add_term(term, s4, splat(out, x[f, 4]), column)
                                s5 = _add_term(term, s5, splat(out, x[f, 5]), column)
                            if start and term == FUSED_PRODUCT:
                                t0, t1, t2, t3, t4, t5 = _load_sums(out, at, hop)
                                s0 = s0 + t0
                                s1 = s1 + t1
                                s2 = s2 + t2
                                s3 = s3 + t3
                                s4 = s4 + t4
                                s5 = s5 + t5
                            store(out, at, s0)
                            store(out, at + hop, s1)
                            store(out, at + 2 * hop, s2)
                            store(out, at + 3 * hop, s3)
                            store(out, at + 4 * hop, s4)
                            store(out, at + 5 * hop, s5)

    # Numba names cache files and symbols after the function.
    sum_tile.__qualname__ = f"sum_tile_{term}"
    return kernel(sum_tile)


@helper
def _load_sums(out: Array, at: int, hop: int) -> Any:
    return (
        load(out, at),
        load(out, at + hop),
        load(out, at + 2 * hop),
        load(out, at + 3 * hop),
        load(out, at + 4 * hop),
        load(out, at + 5 * hop),
    )


_TILE_KERNELS = {
    term: _tile_kernel(term)
    for term in (SQUARED_DIFFERENCE, ABSOLUTE_DIFFERENCE, PRODUCT, FUSED_PRODUCT)
}


def sum_tile(term: int, rows: Array, columns: Array, out: Array, offset: int) -> None:
    """Write the sum for each packed row and column into `out`, from column `offset` on."""
    fits = out.shape[0] >= len(rows) * ROWS and out.flags.c_contiguous
    if not fits or out.shape[1] < offset + len(columns) * columns.shape[2]:
        raise AssertionError("the tile does not fit its buffer")
    _TILE_KERNELS[term](rows, columns, out, offset)


@helper
def scalar_term(term: int, x: Any, y: Any) -> Any:
    x = np.float64(x)
    y = np.float64(y)
    if term == PRODUCT:
        return x * y
    return abs(x - y) if term == ABSOLUTE_DIFFERENCE else (x - y) * (x - y)


@kernel
def sum_pairs(term: int, left: Array, i: Array, right: Array, j: Array, out: Array) -> None:
    """The canonical sums of single pairs. Four run side by side, to hide the adder's latency."""
    last = len(out) - 1
    for p0 in range(0, len(out), 4):
        p1 = min(p0 + 1, last)
        p2 = min(p0 + 2, last)
        p3 = min(p0 + 3, last)
        x0 = left[i[p0]]
        x1 = left[i[p1]]
        x2 = left[i[p2]]
        x3 = left[i[p3]]
        y0 = right[j[p0]]
        y1 = right[j[p1]]
        y2 = right[j[p2]]
        y3 = right[j[p3]]
        s0 = s1 = s2 = s3 = 0.0
        for f in range(left.shape[1]):
            s0 += scalar_term(term, x0[f], y0[f])
            s1 += scalar_term(term, x1[f], y1[f])
            s2 += scalar_term(term, x2[f], y2[f])
            s3 += scalar_term(term, x3[f], y3[f])
        out[p0] = s0
        out[p1] = s1
        out[p2] = s2
        out[p3] = s3


@kernel
def products_to_cosine(out: Array, row_norms: Array, column_norms: Array) -> None:
    for r in range(len(row_norms)):
        row = out[r]
        for j in range(len(column_norms)):
            row[j] = 1.0 - min(max(row[j] / (row_norms[r] * column_norms[j]), -1.0), 1.0)


@kernel
def products_to_keys(values: Array) -> None:
    """Turn products, in place, into positive floats that fall as they rise and lose no bits.

    A shift by a constant would round. Instead the sign goes into the exponent, which has room
    because the data's magnitudes are limited.
    """
    words = values.view(np.int64)
    for j in range(len(words)):
        size = max((words[j] & _ALL_BUT_SIGN) - _SMALLEST_PRODUCT, 0)
        words[j] = _MIDDLE + size if words[j] < 0 else _MIDDLE - size


def keys_to_products(keys: Array) -> Array:
    steps = _MIDDLE - np.ascontiguousarray(keys).view(np.int64)
    return np.sign(steps) * (abs(steps) + _SMALLEST_PRODUCT).view(np.float64)


@kernel
def transpose(tile: Array, out: Array) -> None:
    step = tile.shape[1]
    hop = out.shape[1]
    for top in range(0, tile.shape[0], 2 * SQUARE):  # two squares fill a cache line
        for c in range(0, step, SQUARE):
            for r in (top, top + SQUARE):
                simd.transpose_square(tile, r * step + c, step, out, c * hop + r, hop)

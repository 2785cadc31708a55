"""For millions of narrow points: a few rows against the data as it lies, with nothing packed."""

import numpy as np

from corank._base.arrays import Array, row_blocks
from corank._engine.kernels.jit import Kernel, fitting_kernel, kernel
from corank._engine.sources.base import ROUNDING, Probe, TileKernel
from corank._engine.threads import stop_if_asked
from corank._spaces.spaces import PointSpace

ROWS = 3


class Streamed(TileKernel):
    """Squared differences: in the canonical order, or regrouped into vectors."""

    def __init__(self, space: PointSpace, *, is_exact: bool) -> None:
        self.space = space
        self._sum = _sum_in_order if is_exact else _sum_regrouped
        if not is_exact:  # neither sum has negative terms, so each errs by (D + 2) roundings
            self.relative = 3 * (space.n_features + 4) * ROUNDING

    def probe(self, rows: Array) -> Probe:
        underflow = 0.0 if self.decisive else 2.0**-980
        return Probe(rows, np.full(len(rows), underflow), self.space.take(rows))

    def fill(self, probe: Probe, start: int, stop: int, out: Array) -> None:
        for part in row_blocks(stop - start, self.space.n_features, 1 << 20):
            stop_if_asked()
            points = self.space.compact(slice(start + part.start, start + part.stop))
            self._sum(probe.packed, points, out, part.start)


def _summing(name: str) -> Kernel:
    def sum_squares(rows: Array, points: Array, out: Array, offset: int) -> None:
        last = len(rows) - 1
        for r0 in range(0, len(rows), ROWS):
            r1 = min(r0 + 1, last)
            r2 = min(r0 + 2, last)
            x0 = rows[r0]
            x1 = rows[r1]
            x2 = rows[r2]
            out0 = out[r0, offset:]
            out1 = out[r1, offset:]
            out2 = out[r2, offset:]
            for j in range(len(points)):
                point = points[j]
                s0 = 0.0
                s1 = 0.0
                s2 = 0.0
                for f in range(len(point)):
                    d0 = x0[f] - point[f]
                    d1 = x1[f] - point[f]
                    d2 = x2[f] - point[f]
                    s0 = s0 + d0 * d0
                    s1 = s1 + d1 * d1
                    s2 = s2 + d2 * d2
                out0[j] = s0
                out1[j] = s1
                out2[j] = s2

    sum_squares.__qualname__ = name  # numba names cache files after the function
    return sum_squares


_sum_in_order = kernel(_summing("sum_in_order"))
_sum_regrouped = fitting_kernel(_summing("sum_regrouped"))

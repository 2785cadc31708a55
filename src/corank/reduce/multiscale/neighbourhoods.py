"""Each point's neighbours at all scales, in a list of logarithmic length.

The nearest are all kept. Beyond them, one is drawn from each of a row of ever wider bands of ranks,
and stands for its whole band. So a sum over the list estimates the sum over all points.
"""

from typing import NamedTuple

import numpy as np

from corank._base.arrays import Array
from corank._base.progress import Report
from corank._engine.kernels.jit import fitting_kernel
from corank._engine.lengths import Lengths
from corank._engine.routes.by_sorting import order_by_distance
from corank._engine.scratch import Scratch
from corank._engine.threads import in_order


class Neighbourhoods(NamedTuple):
    points: Array  # [row, band]
    squares: Array  # [row, band]: of the distances, less the row's least
    ranks: Array  # the middle of each band
    widths: Array


def band_edges(n: int, density: int) -> Array:
    """Each band is about 1 / density of its rank wide."""
    edges = [1]
    while edges[-1] < n:
        edges.append(min(edges[-1] + max(edges[-1] // density, 1), n))
    return np.array(edges)


def find_neighbourhoods(
    lengths: Lengths, density: int, rng: np.random.Generator, threads: int, report: Report
) -> Neighbourhoods:
    n, ruler, scratch = lengths.n, lengths.ruler, Scratch()
    edges = band_edges(n, density)
    points, squares = (np.empty((n, len(edges) - 1), kind) for kind in (np.uint32, np.float32))

    def draw(task: tuple[Array, np.random.Generator]) -> int:
        rows, own_rng = task
        ranks = own_rng.integers(edges[:-1], edges[1:], (len(rows), len(edges) - 1))
        order = order_by_distance(ruler, rows, scratch, "data").points
        chosen = points[rows] = np.take_along_axis(order, ranks, axis=1)
        found = ruler.pairs(np.repeat(rows, chosen.shape[1]), chosen.ravel())
        own = (ruler.in_true_units(found).reshape(chosen.shape) / lengths.scale) ** 2
        own -= own[:, :1]
        squares[rows] = own / np.maximum(
            own[:, own.shape[1] // 2, None], 1e-30 * own[:, -1:] + 1e-300
        )
        return int(rows[-1]) + 1

    blocks = lengths.blocks(np.arange(n))
    for done in in_order(draw, zip(blocks, rng.spawn(len(blocks)), strict=True), threads):
        report(done, n)
    ranks, widths = (edges[:-1] + edges[1:] - 1) / 2, np.diff(edges)
    return Neighbourhoods(points, squares, ranks.astype(np.float32), widths.astype(np.float32))


@fitting_kernel
def add_scale(
    squares: Array, widths: Array, perplexity: float, precisions: Array, terms: Array, out: Array
) -> None:
    """Add each row's Gaussian similarities of this perplexity. `precisions` start the search."""
    wanted = np.log(perplexity)
    for i in range(len(squares)):
        row, precision = squares[i], precisions[i]
        for attempt in range(30):
            total = mean = second = 0.0
            for b in range(len(row)):
                x = precision * row[b]
                terms[b] = widths[b] * np.exp(-x) if x < 25 else 0.0
                total += terms[b]
                mean += terms[b] * min(x, 25)
                second += terms[b] * min(x, 25) ** 2
            mean /= total
            excess = np.log(total) + mean - wanted
            if abs(excess) < 0.02 or attempt == 29:
                break
            # Newton's step on the logarithm: the entropy falls by the variance of x.
            step = excess / (second / total - mean * mean + 1e-9)
            precision = min(precision * np.exp(max(min(step, 1.5), -1.5)), 1e30)
        precisions[i] = precision
        for b in range(len(row)):
            out[i, b] += terms[b] / total

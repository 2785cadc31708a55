"""What the lists say of each point: whom it pulls, how much room it needs, whether it is alone."""

import numpy as np
from scipy.sparse import csr_array

from corank._base.arrays import Array
from corank._engine.kernels.jit import fitting_kernel
from corank.reduce.multiscale.neighbours import Lists

CLOSE = 10  # neighbours, over which sizes and distances to the landmarks are averaged
# of a point's radius over the median one
_WIDTH_POWER = 0.7
_WIDEST = 3.0
# times its neighbours' radius, at which a point is half let go
_LONELY = 1.9
_LONELY_POWER = 8


def averaging(lists: Lists) -> csr_array:
    """The matrix that takes the mean over each point and its close neighbours."""
    n = len(lists.points)
    points = np.column_stack([np.arange(n), lists.points[:, :CLOSE]]).astype(np.int32)
    weights = np.full(points.size, 1 / points.shape[1], np.float32)
    return csr_array((weights, points.ravel(), np.arange(0, points.size + 1, points.shape[1])))


def _radii(lists: Lists) -> Array:
    radii = lists.distances[:, :CLOSE].mean(axis=1, dtype=np.float64)
    return np.maximum(radii, 1e-30)


def widths(lists: Lists) -> Array:
    """Of each point's kernel on the map. Equal widths would give all clusters one density."""
    mean = averaging(lists)
    logs = mean @ (mean @ np.log(_radii(lists)))
    return np.clip(np.exp(_WIDTH_POWER * (logs - np.median(logs))), 1 / _WIDEST, _WIDEST)


def attachments(lists: Lists) -> Array:
    """About 1, but 0 for an outlier, which its far neighbours would else draw in among them."""
    radii = _radii(lists)
    ratios = radii / np.median(radii[lists.points[:, :CLOSE]], axis=1)
    return 1 / (1 + np.minimum(ratios / _LONELY, 100) ** _LONELY_POWER)


@fitting_kernel
def add_similarities(
    distances: Array, perplexity: float, weights: Array, terms: Array, out: Array
) -> None:
    """Add each row's Gaussian similarities of this perplexity, which sum to its weight."""
    wanted = np.log(perplexity)
    for i in range(len(distances)):
        row = distances[i]
        least = float(row[0]) ** 2
        precision = 1 / max(float(row[min(int(perplexity), len(row) - 1)]) ** 2 - least, 1e-70)
        for _ in range(30):
            total = mean = second = 0.0
            for b in range(len(row)):
                x = min(precision * max(float(row[b]) ** 2 - least, 0.0), 50.0)
                terms[b] = np.exp(-x)
                total += terms[b]
                mean += terms[b] * x
                second += terms[b] * x * x
            mean /= total
            excess = np.log(total) + mean - wanted
            if abs(excess) < 0.02:
                break
            # Newton's step on the logarithm: the entropy falls by the variance of x.
            step = excess / (second / total - mean * mean + 1e-9)
            precision *= np.exp(max(min(step, 1.5), -1.5))
        for b in range(len(row)):
            out[i, b] += weights[i] * terms[b] / total

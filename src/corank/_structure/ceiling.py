"""How many of the K nearest a flat map could keep at all: an estimate from the data alone.

On a plane a point's neighbours are mostly each other's neighbours, and it is theirs. The less that
holds in the data, the more any map must lose. docs/structure.md has the fit and its error.
"""

import numpy as np

from corank._base.clusters import sample_rows
from corank._engine.search import nearest
from corank._engine.sources import DistanceSource

_FITTED_K = range(5, 31)
_FEWEST_POINTS = 200
_PAIRS = 1 << 31  # that may be measured


def estimate_ceiling(source: DistanceSource, k: int, seed: int, threads: int) -> float | None:
    """None outside the range of the fit."""
    n = source.n
    if k not in _FITTED_K or n < _FEWEST_POINTS:
        return None
    rng = np.random.default_rng([seed, 4])
    rows = sample_rows(n, int(np.clip(_PAIRS // (4 * n), 100, 600)), rng)
    own = nearest(source, rows, k, threads)
    asked = rng.permuted(own, axis=1)[:, :3]
    theirs = nearest(source, asked.ravel(), k, threads).reshape(*asked.shape, k)
    shared = np.mean(np.any(theirs[..., None] == own[:, None, None], axis=3))
    mutual = np.mean(np.any(theirs == rows[:, None, None], axis=2))
    return float(np.clip(0.90 * shared + 0.46 * mutual + 1.37 / k - 0.21, 0.05, 1))

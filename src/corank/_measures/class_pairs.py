"""Label trustworthiness and continuity (Jeon, Kuo, Aupetit, Ma and Seo, 2023), as in ZADU."""

import numpy as np

from corank._base.arrays import Array, row_blocks
from corank._base.clusters import class_sums
from corank._spaces.spaces import PointSpace


def label_scores(data: PointSpace, embedding: PointSpace, codes: Array) -> tuple[float, float]:
    """Trustworthiness falls where two classes are less apart in the embedding; continuity, more.

    Codes run from 0 without a gap. Points of negative code are left out.
    """
    pairs = np.triu_indices(codes.max() + 1, 1)
    lost = (_consistency(data, codes) - _consistency(embedding, codes))[pairs]
    return 1 - float(np.maximum(lost, 0).mean()), 1 - float(np.maximum(-lost, 0).mean())


def _consistency(space: PointSpace, codes: Array) -> Array:
    """[class, class]: of the points of both, the share that is nearer to its own class's mean."""
    sizes = np.bincount(codes[codes >= 0])
    blocks = list(row_blocks(space.n, max(space.n_features, len(sizes))))
    origin = _prepared(space, slice(0, 1))
    sums = sum(class_sums(_prepared(space, b) - origin, codes[b], len(sizes)) for b in blocks)
    means = sums / sizes[:, None]
    wins = np.zeros((len(sizes),) * 2)
    for block in blocks:
        own = codes[block]
        squares = np.sum(means**2, axis=1) - 2 * (_prepared(space, block) - origin) @ means.T
        lead = squares - np.take_along_axis(squares, own[:, None], axis=1)
        wins += class_sums(np.sign(lead) / 2 + 0.5, own, len(sizes))
    return np.asarray((wins + wins.T) / np.add.outer(sizes, sizes))


def _prepared(space: PointSpace, rows: slice) -> Array:
    block = space.take(rows)
    return block / np.linalg.norm(block, axis=1)[:, None] if space.metric.angular else block

"""The last stage: put each point's nearest on the map into the data's order.

Ranks do not see gaps or distances, so a free climb would close the one and stretch the other. Here
only near points act on each other, and a tether holds each point to where the descent left it.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy import float32
from scipy.spatial import cKDTree

from corank._core.arrays import Array
from corank._core.engine.kernels.jit import fitting_kernel
from corank.reduce.multiscale.neighbours import Tasks

_RIVALS = 48  # a point's nearest on the map, among which its true neighbours are to come first
_WANTED = 24  # true neighbours
_REFRESH = 10  # steps between searches for the rivals
_BLURS = 1.0, 0.3  # from first to last, of the logarithm of the squared distance
# Shares of the room around a point, and of its way from home. A looser tether keeps a few more
# neighbours, but lets a sheet break into beads.
_STEP = 0.3
_TETHER = 0.26
_MEAN_DECAY = 0.2
_SQUARE_DECAY = 0.05
_EVEN_UP_TO = 8.0  # ranks that count about alike
_EASING = 0.3  # the last share of the steps, which shorten


def climb(places: Array, points: Array, steps: int, tasks: Tasks, threads: int) -> Iterator[None]:
    """Adam's steps on `places`. `points` are the lists of true neighbours."""
    n = len(places)
    home = places.copy()
    tree = cKDTree(places)
    room = tree.query(places, [min(5, n)], workers=threads)[0]
    room = room.clip(1e-2 * np.median(room) + 1e-9, 5 * np.median(room) + 1e-9)
    rivals = np.empty((n, min(_RIVALS, n - 1)), np.uint32)
    ranks = np.empty(rivals.shape, np.uint8)
    mean = np.zeros(places.shape)
    square = np.zeros((n, 1))

    def find_rivals(tree: cKDTree, rows: Array) -> None:
        for block in np.array_split(rows, 1 + len(rows) // 10_000):
            rivals[block] = tree.query(places[block], rivals.shape[1] + 1)[1][:, 1:]
        _look_up(rivals, points[:, :_WANTED], rows, ranks)

    def gradient(blur: float, rows: Array, out: Array) -> None:
        scratch = np.empty((6, rivals.shape[1]), float32)
        disorder_gradient(places, rivals, ranks, room[:, 0], blur, rows, scratch, out)

    for step, time in enumerate(np.linspace(0, 1, steps)):
        if step % _REFRESH == 0:
            tree = cKDTree(places, balanced_tree=False)
            tasks.run(partial(find_rivals, tree), np.array_split(tree.indices, tasks.count))
        blur = _BLURS[0] * (_BLURS[1] / _BLURS[0]) ** time
        slope = tasks.add_up(partial(gradient, blur), tree.indices).astype(np.float64)
        mean += _MEAN_DECAY * (slope - mean)
        sizes = np.einsum("ij,ij->i", slope, slope)[:, None]
        square += max(_SQUARE_DECAY, 1 / (step + 1)) * (sizes - square)
        pull = mean * (_STEP * room / np.sqrt(square + 1e-300)) + _TETHER * (places - home)
        places -= min(1, (1 - time) / _EASING + 0.1) * pull
        yield


@fitting_kernel
def _look_up(rivals: Array, points: Array, rows: Array, ranks: Array) -> None:
    """Each rival's rank in the data, or 255 beyond the list."""
    for i in rows:
        ranks[i] = 255
        for rank in range(points.shape[1]):
            for b in range(rivals.shape[1]):
                ranks[i, b] = rank + 1 if rivals[i, b] == points[i, rank] else ranks[i, b]


@fitting_kernel
def disorder_gradient(
    places: Array,
    rivals: Array,
    ranks: Array,
    room: Array,
    blur: float,
    rows: Array,
    scratch: Array,
    out: Array,
) -> None:
    """Of a smooth count of the rivals that lie before a truer neighbour. Near ones count most."""
    out[:] = 0
    xs = scratch[0]
    ys = scratch[1]
    zs = scratch[2]
    logs = scratch[3]
    slopes = scratch[4]
    true = scratch[5]
    listed = rivals.shape[1]
    one = float32(1)
    for i in rows:
        for b in range(listed):
            j = rivals[i, b]
            dx = places[j, 0] - places[i, 0]
            dy = places[j, 1] - places[i, 1]
            dz = places[j, 2] - places[i, 2]
            square = float32(dx * dx + dy * dy + dz * dz + (0.2 * room[i]) ** 2)
            xs[b] = dx / square
            ys[b] = dy / square
            zs[b] = dz / square
            logs[b] = np.log(square) / blur
            slopes[b] = 0
            true[b] = ranks[i, b]
        for b in range(listed):
            if ranks[i, b] == 255:
                continue
            own = logs[b]
            k = true[b]
            total = float32(0)
            weight = float32(1 / ((b + 1) ** 2 + _EVEN_UP_TO**2))
            for c in range(listed):
                bell = one / (one + (logs[c] - own) * (logs[c] - own))
                push = weight * bell * bell * float32(true[c] > k)
                slopes[c] -= push
                total += push
            slopes[b] += total
        for b in range(listed):
            j = rivals[i, b]
            for axis, way in enumerate((xs[b], ys[b], zs[b])):
                out[j, axis] += slopes[b] * way
                out[i, axis] -= slopes[b] * way

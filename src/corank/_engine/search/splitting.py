"""Cutting a set of points in two, again and again: for the tree, and for the cells."""

import numpy as np

from corank._base.arrays import Array
from corank._engine.kernels.jit import fitting_kernel, helper, kernel

# points and rounds of the two means
_SAMPLED = 96
_ROUNDS = 3
_LOPSIDED = 16  # no side has less than this part of the points, which bounds the depth
STACK = 512  # more than that depth


@helper
def _select(keys: Array, order: Array, count: int) -> None:
    """Move the `count` least keys to the front, with their points. Ties go by the points."""
    low = 0
    high = len(keys) - 1
    state = np.uint64(count)
    while low < count <= high:
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        at = low + np.int64((state >> np.uint64(32)) % np.uint64(high - low + 1))
        key = keys[at]
        point = order[at]
        keys[at] = keys[high]
        order[at] = order[high]
        front = low
        for p in range(low, high):  # without a branch, which would be wrong half of the time
            own_key = keys[p]
            own_point = order[p]
            keys[p] = keys[front]
            order[p] = order[front]
            keys[front] = own_key
            order[front] = own_point
            front += (own_key < key) | ((own_key == key) & (own_point < point))
        keys[high] = keys[front]
        order[high] = order[front]
        keys[front] = key
        order[front] = point
        if front < count:
            low = front + 1
        else:
            high = front - 1 if front > count else low - 1


@kernel
def split_on_axes(points: Array, order: Array, keys: Array, size: int) -> None:
    """Halve each stretch of `size` points along its widest axis."""
    for start in range(0, len(order) - size // 2, size):
        members = order[start : start + size]
        widest = -1.0
        axis = 0
        for f in range(points.shape[1]):
            low = np.inf
            high = -np.inf
            for p in range(0, len(members), 1 + len(members) // _SAMPLED):
                low = min(low, points[members[p], f])
                high = max(high, points[members[p], f])
            if high - low > widest:
                widest = high - low
                axis = f
        for p in range(len(members)):
            keys[p] = points[members[p], axis]
        _select(keys[: len(members)], members, size // 2)


@fitting_kernel
def _plane_between_means(points: Array, members: Array, means: Array, normal: Array) -> float:
    """Two means of a sample -> the plane between them, as its normal and its offset."""
    step = 1 + len(members) // _SAMPLED
    width = points.shape[1]
    first = means[0]
    second = means[1]
    offset = 0.0
    for f in range(width):
        first[f] = points[members[0], f]
    for turn in range(2):  # they start far apart
        origin = means[turn]
        target = means[1 - turn]
        farthest = -1.0
        for p in range(0, len(members), step):
            point = points[members[p]]
            square = np.float32(0)
            for f in range(width):
                square += (point[f] - origin[f]) * (point[f] - origin[f])
            if square > farthest:
                farthest = float(square)
                for f in range(width):
                    target[f] = point[f]
    for done in range(_ROUNDS + 1):
        offset = 0.0
        for f in range(width):
            normal[f] = second[f] - first[f]
            offset += normal[f] * (second[f] + first[f]) / 2
        if done == _ROUNDS:
            break
        sampled = beyond = 0
        for f in range(width):
            first[f] = second[f] = 0
        for p in range(0, len(members), step):
            point = points[members[p]]
            along = np.float32(0)
            for f in range(width):
                along += point[f] * normal[f]
            mean = means[int(along > offset)]
            for f in range(width):
                mean[f] += point[f]
            sampled = sampled + 1
            beyond = beyond + int(along > offset)
        for f in range(width):
            first[f] /= max(sampled - beyond, 1)
            second[f] /= max(beyond, 1)
    return offset


@fitting_kernel
def split_by_means(
    points: Array,
    order: Array,
    keys: Array,
    cell: int,
    panel: int,
    vectors: Array,
    stack: Array,
    cell_starts: Array,
) -> int:
    """Order the points into cells of at most `cell`, each a run of compact panels.

    Cuts follow the data's own gaps. Within a cell they are rounded to whole panels.
    Returns the number of cells.
    """
    normal = vectors[2]
    n_cells = 0
    height = 1
    cell_stop = 0
    stack[0, 0] = 0
    stack[0, 1] = len(order)
    while height:
        height -= 1
        start = stack[height, 0]
        stop = stack[height, 1]
        size = stop - start
        members = order[start:stop]
        if size <= cell and start >= cell_stop:
            cell_starts[n_cells] = start
            cell_stop = stop
            n_cells += 1
        if size <= panel:
            continue
        offset = _plane_between_means(points, members, vectors, normal)
        count = 0
        for p in range(size):
            point = points[members[p]]
            along = np.float32(0)
            for f in range(len(normal)):
                along += point[f] * normal[f]
            keys[p] = along
            count += along <= offset
        if size <= cell:
            count = panel * min(max((count + panel // 2) // panel, 1), (size - 1) // panel)
        else:
            count = min(max(count, 1 + size // _LOPSIDED), size - 1 - size // _LOPSIDED)
        _select(keys[:size], members, count)
        stack[height, 0] = start + count  # the first part is taken up first
        stack[height + 1, 0] = start
        stack[height + 1, 1] = start + count
        height += 2
    return n_cells

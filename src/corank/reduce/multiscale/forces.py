"""t-SNE's forces. Far parts of the map act as cells of a tree, as by Barnes and Hut.

A map has three columns here, whatever its dimension. Points that lie together form a group, which
shares one list of cells, so that the loops over that list vectorise. The kernel of two points at
distance d is s / (s + d²), where s is the product of their widths.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint32

from corank._base.arrays import Array
from corank._engine.kernels.jit import fitting_kernel, helper

GROUP = 24  # points, at most


class Tree(NamedTuple):
    """Cells in preorder: a cell's first child follows it, and its subtree ends at `after`."""

    order: Array  # of the points, so that each cell's are consecutive
    first: Array
    sizes: Array
    after: Array
    centre: Array
    radius: Array
    width: Array  # the mean of its points'
    groups: Array
    stack: Array

    @classmethod
    def empty(cls, n: int) -> "Tree":
        first, sizes, after = np.zeros((3, 2 * n), np.int32)
        return cls(
            order=np.arange(n, dtype=np.int32),
            first=first,
            sizes=sizes,
            after=after,
            centre=np.zeros((2 * n, 3)),
            radius=np.zeros(2 * n),
            width=np.zeros(2 * n),
            groups=np.zeros(n, np.int32),
            stack=np.zeros((n + 1, 3), np.int32),
        )


@fitting_kernel
def build(places: Array, widths: Array, tree: Tree) -> int:
    """Halve each cell's box along its longest side. Returns the number of groups."""
    order = tree.order
    stack = tree.stack
    cells = 0
    groups = 0
    height = 1
    stack[0, 0] = 0
    stack[0, 1] = len(order)
    stack[0, 2] = 0
    while height:
        height -= 1
        start = stack[height, 0]
        stop = stack[height, 1]
        grouped = stack[height, 2]
        cell = cells
        cells = cells + 1
        tree.first[cell] = start
        tree.sizes[cell] = stop - start
        tree.after[cell] = cell + 2 * (stop - start) - 1
        longest = 0
        side = 0.0
        middle = 0.0
        square = 0.0
        for axis in range(3):
            low = np.inf
            high = -np.inf
            total = 0.0
            for p in range(start, stop):
                x = places[uint32(order[p]), axis]
                low = min(low, x)
                high = max(high, x)
                total = total + x
            mean = tree.centre[cell, axis] = total / (stop - start)
            square += max(high - mean, mean - low) ** 2
            if high - low > side:
                longest = axis
                side = high - low
                middle = (low + high) / 2
        tree.radius[cell] = np.sqrt(square)
        total = 0.0
        for p in range(start, stop):
            total += widths[uint32(order[p])]
        tree.width[cell] = total / (stop - start)
        if not grouped and stop - start <= GROUP:
            tree.groups[groups] = cell
            groups = groups + 1
            grouped = 1
        if stop - start == 1:
            continue
        cut = start
        for p in range(start, stop):
            if places[uint32(order[p]), longest] < middle:
                order[p], order[cut] = order[cut], order[p]
                cut += 1
        cut = cut if start < cut < stop else (start + stop) // 2
        stack[height, 0] = cut
        stack[height, 1] = stop
        stack[height, 2] = grouped
        stack[height + 1, 0] = start
        stack[height + 1, 1] = cut
        stack[height + 1, 2] = grouped
        height += 2
    return groups


@helper
def _list_cells(tree: Tree, group: int, angle: float, near: Array) -> int:
    """The group's own points first. Places are from its centre, so that float32 holds them."""
    centre = tree.centre
    listed = 0
    for outside in (False, True):
        cell, end = (0, len(tree.first) - 1) if outside else (group, tree.after[group])
        while cell < end:
            x = centre[cell, 0] - centre[group, 0]
            y = centre[cell, 1] - centre[group, 1]
            z = centre[cell, 2] - centre[group, 2]
            reach = tree.radius[group] + tree.radius[cell] / angle
            if outside and cell == group:
                cell = tree.after[cell]
            elif tree.sizes[cell] == 1 or (outside and x * x + y * y + z * z > reach * reach):
                near[0, listed] = x
                near[1, listed] = y
                near[2, listed] = z
                near[3, listed] = tree.sizes[cell]
                near[4, listed] = tree.width[cell]
                listed = listed + 1
                cell = tree.after[cell]
            else:
                cell += 1
    return listed


@fitting_kernel
def repel(tree: Tree, angle: float, groups: Array, near: Array, pushes: Array) -> float:
    """The push on these groups' points, not yet divided by the sum of all kernels.

    Returns their part of that sum. `near` is room for five numbers of each cell.
    """
    total = 0.0
    xs = near[0]
    ys = near[1]
    zs = near[2]
    counts = near[3]
    widths = near[4]
    for group in groups:
        listed = _list_cells(tree, group, angle, near)
        for member in range(tree.sizes[group]):
            x = xs[member]
            y = ys[member]
            z = zs[member]
            width = widths[member]
            kernels = px = py = pz = counts[member] = float32(0)
            for c in range(listed):
                dx = xs[c] - x
                dy = ys[c] - y
                dz = zs[c] - z
                both = width * widths[c]
                inverse = float32(1) / (both + dx * dx + dy * dy + dz * dz)
                kernel = counts[c] * both * inverse
                push = kernel * inverse
                kernels = kernels + kernel
                px = px + push * dx
                py = py + push * dy
                pz = pz + push * dz
            counts[member] = 1
            total += np.float64(kernels)
            i = tree.order[tree.first[group] + member]
            pushes[i, 0] = px
            pushes[i, 1] = py
            pushes[i, 2] = pz
    return total


@fitting_kernel
def attract(spots: Array, points: Array, similarities: Array, rows: Array, out: Array) -> None:
    """The pull of these rows' lists, on both ends. `spots` holds x, y, z and the width."""
    out[:] = 0
    for i in rows:
        x = spots[i, 0]
        y = spots[i, 1]
        z = spots[i, 2]
        width = spots[i, 3]
        px = py = pz = float32(0)
        for b in range(points.shape[1]):
            j = points[i, b]
            dx = spots[j, 0] - x
            dy = spots[j, 1] - y
            dz = spots[j, 2] - z
            pull = similarities[i, b] / (width * spots[j, 3] + dx * dx + dy * dy + dz * dz)
            out[j, 0] += pull * dx
            out[j, 1] += pull * dy
            out[j, 2] += pull * dz
            px = px + pull * dx
            py = py + pull * dy
            pz = pz + pull * dz
        out[i, 0] -= px
        out[i, 1] -= py
        out[i, 2] -= pz

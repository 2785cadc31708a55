"""The kernels of both stages. Far parts of the map act as cells of a tree, as by Barnes and Hut.

A map has three columns here, whatever its dimension. Points that lie together form a group, which
shares one list of cells, so that the loops over that list vectorise.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint32

from corank._base.arrays import Array
from corank._engine.kernels.jit import fitting_kernel, helper

GROUP = 12  # points, at most
BINS = 256


class Tree(NamedTuple):
    """Cells in preorder: a cell's first child follows it, and its subtree ends at `after`."""

    order: Array  # of the points, so that each cell's are consecutive
    first: Array
    sizes: Array
    after: Array
    centre: Array
    radius: Array
    groups: Array
    stack: Array

    @classmethod
    def empty(cls, n: int) -> "Tree":
        first, sizes, after = np.zeros((3, 2 * n), np.int32)
        return cls(
            np.arange(n, dtype=np.int32),
            first,
            sizes,
            after,
            np.zeros((2 * n, 3)),
            np.zeros(2 * n),
            np.zeros(n, np.int32),
            np.zeros((n + 1, 3), np.int32),
        )


class Work(NamedTuple):
    """The buffers of one task. `near` holds x, y, z and the count of each listed cell."""

    cells: Array
    near: Array
    values: Array
    bins: Array
    sums: Array
    on_cells: Array  # the gradient on each cell's points
    on_points: Array

    @classmethod
    def empty(cls, n: int) -> "Work":
        return cls(
            np.zeros(n, uint32),
            np.zeros((7, n), float32),
            np.zeros((5, n), float32),
            np.zeros((2, n), uint32),
            np.zeros((4, BINS + 2), float32),
            np.zeros((2 * n, 3), float32),
            np.zeros((n, 3), float32),
        )


@fitting_kernel
def build(places: Array, tree: Tree) -> int:
    """Halve each cell's box along its longest side. Returns the number of groups."""
    order, stack, cells, groups, height = tree.order, tree.stack, 0, 0, 1
    stack[0, 0], stack[0, 1], stack[0, 2] = 0, len(order), 0
    while height:
        height -= 1
        start, stop, grouped = stack[height, 0], stack[height, 1], stack[height, 2]
        cell, cells = cells, cells + 1
        tree.first[cell], tree.sizes[cell] = start, stop - start
        tree.after[cell] = cell + 2 * (stop - start) - 1
        longest, side, middle, square = 0, 0.0, 0.0, 0.0
        for axis in range(3):
            low, high, total = np.inf, -np.inf, 0.0
            for p in range(start, stop):
                x = places[uint32(order[p]), axis]
                low, high, total = min(low, x), max(high, x), total + x
            mean = tree.centre[cell, axis] = total / (stop - start)
            square += max(high - mean, mean - low) ** 2
            if high - low > side:
                longest, side, middle = axis, high - low, (low + high) / 2
        tree.radius[cell] = np.sqrt(square)
        if not grouped and stop - start <= GROUP:
            tree.groups[groups], groups, grouped = cell, groups + 1, 1
        if stop - start == 1:
            continue
        cut = start
        for p in range(start, stop):
            if places[uint32(order[p]), longest] < middle:
                order[p], order[cut] = order[cut], order[p]
                cut += 1
        cut = cut if start < cut < stop else (start + stop) // 2
        stack[height, 0], stack[height, 1], stack[height, 2] = cut, stop, grouped
        stack[height + 1, 0], stack[height + 1, 1], stack[height + 1, 2] = start, cut, grouped
        height += 2
    return groups


@helper
def _list_cells(tree: Tree, group: int, angle: float, work: Work) -> int:
    """The group's own points first. Places are from its centre, so that float32 holds them."""
    centre, near, listed = tree.centre, work.near, 0
    for outside in (False, True):
        cell, end = (0, len(tree.first) - 1) if outside else (group, tree.after[group])
        while cell < end:
            x, y, z = (
                centre[cell, 0] - centre[group, 0],
                centre[cell, 1] - centre[group, 1],
                centre[cell, 2] - centre[group, 2],
            )
            reach = tree.radius[group] + tree.radius[cell] / angle
            if outside and cell == group:
                cell = tree.after[cell]
            elif tree.sizes[cell] == 1 or (outside and x * x + y * y + z * z > reach * reach):
                near[0, listed], near[1, listed], near[2, listed] = x, y, z
                near[3, listed], work.cells[listed] = tree.sizes[cell], cell
                listed, cell = listed + 1, tree.after[cell]
            else:
                cell += 1
    return listed


@helper
def _offsets(places: Array, i: int, others: Array, values: Array) -> None:
    for b in range(len(others)):
        j = others[b]
        values[0, b], values[1, b] = places[j, 0] - places[i, 0], places[j, 1] - places[i, 1]
        values[2, b] = places[j, 2] - places[i, 2]


@fitting_kernel
def divergence_gradient(
    places: Array,
    tree: Tree,
    angle: float,
    points: Array,
    similarities: Array,
    pushes: Array,
    groups: Array,
    work: Work,
) -> float:
    """Of t-SNE's divergence: the pull into `work.on_points`, and the push, not yet divided by the
    sum of all kernels, into `pushes`. Returns these groups' part of that sum."""
    total, out = 0.0, work.on_points
    out[:] = 0
    for group in groups:
        listed = _list_cells(tree, group, angle, work)
        xs, ys, zs, counts = work.near[0], work.near[1], work.near[2], work.near[3]
        for member in range(tree.sizes[group]):
            i, x, y, z = tree.order[tree.first[group] + member], xs[member], ys[member], zs[member]
            kernels = px = py = pz = float32(0)
            for c in range(listed):
                dx, dy, dz = xs[c] - x, ys[c] - y, zs[c] - z
                kernel = float32(1) / (float32(1) + dx * dx + dy * dy + dz * dz)
                push = counts[c] * kernel * kernel
                kernels, px, py, pz = (
                    kernels + counts[c] * kernel,
                    px + push * dx,
                    py + push * dy,
                    pz + push * dz,
                )
            total += float(kernels) - 1
            pushes[i, 0], pushes[i, 1], pushes[i, 2] = px, py, pz

            others, row, ax, ay, az = points[i], similarities[i], 0.0, 0.0, 0.0
            for b in range(len(others)):
                j = others[b]
                ex, ey, ez = (
                    places[j, 0] - places[i, 0],
                    places[j, 1] - places[i, 1],
                    places[j, 2] - places[i, 2],
                )
                pull = row[b] / (1 + ex * ex + ey * ey + ez * ez)
                out[j, 0] += pull * ex
                out[j, 1] += pull * ey
                out[j, 2] += pull * ez
                ax, ay, az = ax + pull * ex, ay + pull * ey, az + pull * ez
            out[i, 0] -= ax
            out[i, 1] -= ay
            out[i, 2] -= az
    return total


@helper
def _log2(x: Any) -> Any:
    """Within 0.01, from the exponent and a parabola. The library's does not vectorise."""
    bits = float32(x).view(np.int32)
    fraction = float32(bits & np.int32(0x7FFFFF)) * float32(2.0**-23)
    return (
        float32(bits) * float32(2.0**-23)
        - float32(127)
        + float32(0.3466) * fraction * (float32(1) - fraction)
    )


@fitting_kernel
def area_gradient(
    places: Array,
    tree: Tree,
    angle: float,
    points: Array,
    ranks: Array,
    widths: Array,
    blur: float,
    shift: float,
    spacings: Array,
    groups: Array,
    work: Work,
) -> None:
    """Of a smooth stand-in for auc, which adds about 1 / max(k, l) for a pair of ranks k and l.

    A row's l come from a histogram of its logarithmic distances, whose bins are `blur` wide and
    moved by `shift`. So a neighbour with l above k gains by coming nearer, and by whatever else is
    that far going away. The gain for a rank is 1 / (k l) where auc has 1 / l²: the same at l = k,
    but a neighbour that was torn far away still pulls.

    `spacings` are each point's distance to its near neighbours, and are brought up to date.
    """
    n, out, on_cells = len(places), work.on_points, work.on_cells
    out[:] = 0
    on_cells[:] = 0
    xs, ys, zs, counts, fx, fy, fz = (
        work.near[0],
        work.near[1],
        work.near[2],
        work.near[3],
        work.near[4],
        work.near[5],
        work.near[6],
    )
    ex, ey, ez, parts, own_parts = (
        work.values[0],
        work.values[1],
        work.values[2],
        work.values[3],
        work.values[4],
    )
    histogram, below, wishes, slopes = work.sums[0], work.sums[1], work.sums[2], work.sums[3]
    bins, own_bins, per_octave, one = work.bins[0], work.bins[1], float32(1 / blur), float32(1)
    for group in groups:
        listed = _list_cells(tree, group, angle, work)
        fx[:listed] = fy[:listed] = fz[:listed] = 0
        for member in range(tree.sizes[group]):
            i, x, y, z = tree.order[tree.first[group] + member], xs[member], ys[member], zs[member]
            others, floor = points[i], float32((0.05 * spacings[i]) ** 2)
            origin = _log2(floor) - float32(shift * blur + 1e-3)
            farthest = (2 * tree.radius[0]) ** 2 + floor
            used = min(int((_log2(farthest) - origin) * per_octave) + 3, BINS)
            top = float32(used - 1.001)

            for c in range(listed):
                dx, dy, dz = xs[c] - x, ys[c] - y, zs[c] - z
                at = min((_log2(dx * dx + dy * dy + dz * dz + floor) - origin) * per_octave, top)
                bins[c] = np.int32(at)
                parts[c] = at - float32(np.int32(at))
            histogram[: used + 1] = wishes[: used + 1] = 0
            counts[member] = 0
            for c in range(listed):
                upper = counts[c] * parts[c]
                histogram[bins[c]] += counts[c] - upper
                histogram[bins[c] + uint32(1)] += upper
            running, spacing = float32(0.5), 0
            for b in range(used + 1):
                below[b] = running + histogram[b] * float32(0.5)
                running += histogram[b]
                spacing += below[b] < 4
            spacings[i] = np.sqrt(spacings[i]) * 2.0 ** ((origin + spacing * blur) / 4)

            _offsets(places, i, others, work.values)
            for b in range(len(others)):
                square = ex[b] * ex[b] + ey[b] * ey[b] + ez[b] * ez[b] + floor
                at = min((_log2(square) - origin) * per_octave, top)
                own_bins[b] = np.int32(at)
                own_parts[b] = at - float32(np.int32(at))
                square = one / square
                ex[b], ey[b], ez[b] = ex[b] * square, ey[b] * square, ez[b] * square
            px = py = pz = float32(0)
            for b in range(len(others)):
                at, part, k, j = own_bins[b], own_parts[b], ranks[b], others[b]
                rise = below[at + uint32(1)] - below[at]
                l = below[at] + part * rise
                ratio = (k / l) * (k / l)
                gain = (
                    widths[b]
                    * float32(n)
                    / (max(float32(n) - l, float32(0.1 * n)) * (one + ratio * ratio))
                )
                gain /= l * k
                wishes[at] += gain - gain * part
                wishes[at + uint32(1)] += gain * part
                gain *= rise
                out[j, 0] += gain * ex[b]
                out[j, 1] += gain * ey[b]
                out[j, 2] += gain * ez[b]
                px, py, pz = px + gain * ex[b], py + gain * ey[b], pz + gain * ez[b]

            for b in range(used):
                slopes[b] = (wishes[b] + wishes[b + 1]) * float32(-0.5)
            for c in range(listed):
                parts[c] = slopes[bins[c]]
            for c in range(listed):
                dx, dy, dz = xs[c] - x, ys[c] - y, zs[c] - z
                push = parts[c] / (dx * dx + dy * dy + dz * dz + floor)
                fx[c], fy[c], fz[c] = fx[c] + push * dx, fy[c] + push * dy, fz[c] + push * dz
                push *= counts[c]
                px, py, pz = px + push * dx, py + push * dy, pz + push * dz
            counts[member] = 1
            out[i, 0] -= px
            out[i, 1] -= py
            out[i, 2] -= pz
        for c in range(listed):
            on_cells[work.cells[c], 0] += fx[c]
            on_cells[work.cells[c], 1] += fy[c]
            on_cells[work.cells[c], 2] += fz[c]

    for cell in range(len(tree.first) - 1):  # what acts on a cell acts on each of its points
        for axis in range(3):
            if tree.sizes[cell] == 1:
                out[tree.order[tree.first[cell]], axis] += on_cells[cell, axis]
            else:
                on_cells[cell + 1, axis] += on_cells[cell, axis]
                on_cells[tree.after[cell + 1], axis] += on_cells[cell, axis]

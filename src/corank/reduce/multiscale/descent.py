"""t-SNE's forces. Far parts of the map act as cells of a tree, as by Barnes and Hut.

A map has three columns here, whatever its dimension. Points that lie together form a group, which
shares one list of cells, so that the loops over that list vectorise. The kernel of two points at
distance d is s / (s + d²), where s is the product of their widths.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import float32, uint32

from corank._core.arrays import Array
from corank._core.engine.kernels.jit import fitting_kernel, helper
from corank._core.engine.queries import Lengths
from corank._core.engine.threads import split
from corank.reduce.multiscale import neighbours as affinities
from corank.reduce.multiscale.neighbours import Lists, Tasks, averaging

GROUP = 24  # points, at most

LANDMARKS = 256  # the first of the rows, which come in random order
_STRENGTH = 3.0
_USUAL = 99  # percent of the distances count in full, and longer ones by their logarithm
_LONGEST = 4  # times the usual
_FITTED = 1000  # points on which the line between the two distances is fitted

_ANGLE = 0.6  # under which a cell counts as one point
_RATE = 1.2
_MOMENTUM = 0.85
_LONGEST_STEP = 5.0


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
    """Fill `near` with the points and cells that push on a group, and return their number.

    The group's own points come first. Places are from its centre, so that float32 holds them.
    """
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


def targets_of(lengths: Lengths, rows: Array, lists: Lists, attached: Array) -> Array:
    """[point, landmark]: the distance in the data, in 16 bits.

    Much of a single point's distances is its own noise, which would spray it out of its cluster.
    So all but outliers take the mean of their close neighbours'.
    """
    landmarks = rows[:LANDMARKS]
    mean = averaging(lists)
    among = lengths.between(
        np.repeat(landmarks, len(landmarks)), np.tile(landmarks, len(landmarks))
    )
    # Where a single outlier is over a hundredth of the points, the second limit holds.
    usual = min(np.percentile(among, _USUAL), 10 * np.percentile(among, 75)) or 1.0
    targets = np.empty((len(rows), len(landmarks)), np.uint16)
    for block in split(np.arange(len(landmarks)), 12):
        own = (lengths.tile(landmarks[block]).T[rows] / usual).clip(max=1e30).astype(float32)
        own = np.minimum(own, 1 + np.log(own.clip(min=1))).clip(max=_LONGEST)
        own += attached[:, None] * (mean @ own - own)
        targets[:, block[0] : block[-1] + 1] = own * (65_000 / _LONGEST)
    return targets


class LayoutForces:
    """The gradient of what a straight line through both distances leaves unexplained."""

    def __init__(self, places: Array, targets: Array) -> None:
        self._places = places
        self._targets = targets
        self._marks = np.zeros((3, targets.shape[1]), float32)
        self._offset = self._slope = self._weight = 0.0
        self.forces = np.zeros(places.shape)

    def fit_line(self) -> None:
        self._marks[:] = self._places[: self._marks.shape[1]].T
        self._offset, self._slope, variance = _line(
            self._places[:_FITTED], self._marks, self._targets
        )
        self._weight = _STRENGTH / (variance + 2 * _STRENGTH)  # finite, though the map shrinks

    def pull(self, rows: slice) -> None:
        line = float32(self._offset), float32(self._slope), self._weight
        _pull(self._places[rows], self._marks, self._targets[rows], *line, self.forces[rows])

    def gradient(self) -> Array:
        """The forces without the useless part that would move or shrink the whole map."""
        forces = self.forces
        centred = self._places - self._places.mean(axis=0)
        stretch = np.vdot(forces, centred) / (np.vdot(centred, centred) + 1e-300)
        return forces - forces.mean(axis=0) - stretch * centred


@fitting_kernel
def _line(places: Array, marks: Array, targets: Array) -> tuple[float, float, float]:
    """The offset and slope of the map's distances over the targets, and their variance."""
    sum_e = sum_t = sum_ee = sum_tt = sum_et = 0.0
    for i in range(len(places)):
        x = float32(places[i, 0])
        y = float32(places[i, 1])
        z = float32(places[i, 2])
        for m in range(marks.shape[1]):
            dx = x - marks[0, m]
            dy = y - marks[1, m]
            dz = z - marks[2, m]
            e = float(np.sqrt(dx * dx + dy * dy + dz * dz))
            t = float(targets[i, m])
            sum_e = sum_e + e
            sum_t = sum_t + t
            sum_ee = sum_ee + e * e
            sum_tt = sum_tt + t * t
            sum_et = sum_et + e * t
    pairs = len(places) * marks.shape[1]
    e = sum_e / pairs
    t = sum_t / pairs
    slope = max(sum_et / pairs - e * t, 0.0) / (sum_tt / pairs - t * t + 1)
    return e - slope * t, slope, sum_ee / pairs - e * e


@fitting_kernel
def _pull(
    places: Array,
    marks: Array,
    targets: Array,
    offset: float,
    slope: float,
    weight: float,
    out: Array,
) -> None:
    for i in range(len(places)):
        x = float32(places[i, 0])
        y = float32(places[i, 1])
        z = float32(places[i, 2])
        px = py = pz = float32(0)
        for m in range(marks.shape[1]):
            dx = x - marks[0, m]
            dy = y - marks[1, m]
            dz = z - marks[2, m]
            wanted = max(offset + slope * float32(targets[i, m]), float32(0))
            pull = float32(1) - wanted / np.sqrt(dx * dx + dy * dy + dz * dz + float32(1))
            px = px + pull * dx
            py = py + pull * dy
            pz = pz + pull * dz
        each = weight / marks.shape[1]
        out[i, 0] = each * px
        out[i, 1] = each * py
        out[i, 2] = each * pz


class Descent:
    """It moves `places`, and yields after every step."""

    def __init__(
        self,
        places: Array,
        lists: Lists,
        attached: Array,
        targets: Array,
        holds: Array,
        tasks: Tasks,
    ) -> None:
        n = len(places)
        self._places = places
        self._lists = lists
        self._attached = attached
        self._tasks = tasks
        self._widths = affinities.widths(lists)
        self._layout = LayoutForces(places, targets)
        self._tree = Tree.empty(n)
        self._near = np.zeros((tasks.count, 5, n), np.float32)
        self._similarities = np.zeros_like(lists.distances)
        self._scales = 0
        self._pushes = np.zeros((n, 3))
        self._spots = np.column_stack([places, self._widths]).astype(np.float32)
        self._holds = holds[:, None]

    def add_scale(self, perplexity: float) -> None:
        distances = self._lists.distances
        reachable = min(perplexity, max(0.75 * distances.shape[1], 1))

        def add(rows: slice) -> None:
            terms = np.empty(distances.shape[1])
            out = self._similarities[rows]
            affinities.add_similarities(
                distances[rows], reachable, self._attached[rows], terms, out
            )

        self._tasks.run(add, self._tasks.slices)
        self._scales += 1

    def steps(self, exaggerations: Array) -> Iterator[None]:
        places = self._places
        speed = np.zeros(places.shape)
        gains = np.ones(places.shape)
        rates = _RATE * self._widths[:, None] ** 2
        for exaggeration in exaggerations:
            slope = self._gradient(exaggeration)
            gains = np.where(slope * speed < 0, gains + 0.2, np.maximum(gains * 0.8, 0.01))
            speed = _MOMENTUM * speed - rates / exaggeration * gains * slope
            places += speed.clip(-_LONGEST_STEP, _LONGEST_STEP, out=speed)
            yield

    def _gradient(self, exaggeration: float) -> Array:
        tasks = self._tasks
        tree = self._tree
        layout = self._layout
        groups = tree.groups[: build(self._places, self._widths, tree)]
        self._spots[:, :3] = self._places
        layout.fit_line()

        def push(some: Array, near: Array, rows: slice) -> float:
            layout.pull(rows)
            return repel(tree, _ANGLE, some, near, self._pushes)

        kernels = sum(
            tasks.run(push, np.array_split(groups, tasks.count), self._near, tasks.slices)
        )
        pull = partial(attract, self._spots, self._lists.points, self._similarities)
        pulls = tasks.add_up(pull, tree.order)  # in which near points follow each other
        return (
            pulls * (exaggeration / (2 * self._scales))
            + self._pushes * (self._attached.sum() / kernels)
            + layout.gradient() * self._holds
        )

"""Pairs of points as densities: the co-ranking matrix and the Shepard diagram."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm

from corank._assess.distances import DistanceCriteria
from corank._assess.record import Assessed, only_scores
from corank._assess.scores import Scores
from corank._core.arrays import Array
from corank._core.checks import whole_number
from corank._core.errors import InputError
from corank._core.measures.layout import shepard_counts
from corank._show.figures import COLOURS, axes, log_axis

_SQUARE = (5.4, 4.5)
_BOX = {"facecolor": "white", "alpha": 0.85, "edgecolor": "none", "pad": 1.5}


def matrix(result: Assessed, k: int | None = None, *, ax: Axes | None = None) -> Axes:
    """The co-ranking matrix, with its four blocks at K and its two triangles.

    Both ranks are on logarithmic axes, or the block of the K nearest would be a speck. Beyond 2,001
    points, larger ranks are known only in bins.

    Parameters
    ----------
    result
        An assessment, or a comparison of one embedding.
    k
        Where the blocks are divided; the run's first K by default.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import corank
    >>> X = corank.datasets.sphere(100).points
    >>> corank.plot.matrix(corank.assess(X, X[:, :2])).get_xlabel()
    'rank in the embedding'
    """
    scores = only_scores(result)
    ax = axes(ax, _SQUARE)
    edges, density = _on_log_grid(scores)
    last = int(edges[-1]) - 1
    k = (
        min(scores.run.k[0], last)
        if k is None
        else whole_number("K", k, 1, last, " for this matrix")
    )
    _mesh(ax, edges, edges, density, "pairs with these two ranks")
    ax.set(xscale="log", yscale="log", xlim=(1, last + 1), ylim=(last + 1, 1), box_aspect=1)
    ax.set(xlabel="rank in the embedding", ylabel="rank in the data")
    for axis in (ax.xaxis, ax.yaxis):
        log_axis(axis, last)
    ax.plot([1, last + 1], [1, last + 1], color="white", linewidth=0.6, alpha=0.7)

    def write(x: float, y: float, text: str, across: str, down: str, **style: Any) -> None:
        ax.text(
            x,
            y,
            text,
            transform=ax.transAxes,
            ha=across,
            va=down,
            bbox=_BOX,
            fontsize="small",
            **style,
        )

    blocks = k < last
    write(
        0.98,
        0.98,
        "extrusions: pushed away" + ("\nright of K: lost neighbours" if blocks else ""),
        "right",
        "top",
    )
    write(
        0.02,
        0.02,
        "intrusions: pulled near" + ("\nbelow K: false neighbours" if blocks else ""),
        "left",
        "bottom",
    )
    if blocks:
        ax.axvline(k + 1, color=COLOURS[1], linewidth=1.2)
        ax.axhline(k + 1, color=COLOURS[1], linewidth=1.2)
        write(0.02, 0.98, f"kept\nK = {k:,}", "left", "top")
        write(0.98, 0.02, "far in both", "right", "bottom")
    return ax


def shepard(source: Assessed | DistanceCriteria, *, ax: Axes | None = None) -> Axes:
    """Distances in the embedding against those in the data, for a sample of pairs.

    Parameters
    ----------
    source
        An assessment, or what `distance_criteria` returns.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import corank
    >>> X = corank.datasets.sphere(100).points
    >>> corank.plot.shepard(corank.assess(X, X[:, :2])).get_xlabel()
    'distance in the data'
    """
    ax = axes(ax, _SQUARE)
    are_dots = [False, False]
    if isinstance(source, DistanceCriteria):
        counts, ranges = shepard_counts(*source.shepard)
    elif (scores := only_scores(source)).shepard is None:
        raise InputError("This run has no distances. Pass what corank.distance_criteria returns.")
    else:
        counts, ranges = scores.shepard
        are_dots = [space.rules.is_similarity for space in (scores.run.data, scores.space)]
    x, y = (
        np.linspace(low, high if high > low else low + 1, len(counts) + 1) for low, high in ranges
    )
    _mesh(ax, x, y, counts.T, "pairs")
    across, up = ("negative dot product" if is_dot else "distance" for is_dot in are_dots)
    ax.set(xlabel=f"{across} in the data", ylabel=f"{up} in the embedding", box_aspect=1)
    return ax


def _mesh(ax: Axes, x: Array, y: Array, values: Array, label: str) -> None:
    filled = values[values > 0] if values.any() else np.ones(1)
    colours = ListedColormap(colormaps["viridis"](np.linspace(1, 0, 256)))  # few is light
    norm = LogNorm(max(filled.min(), filled.max() / 1e4), max(filled.max(), 2 * filled.min()))
    mesh = ax.pcolormesh(
        x, y, np.ma.masked_equal(values, 0), cmap=colours, norm=norm, rasterized=True
    )
    bar = ax.figure.colorbar(mesh, ax=ax, label=label, shrink=0.85)
    bar.ax.yaxis.set_major_formatter("{x:,g}")
    bar.ax.minorticks_off()


def _on_log_grid(scores: Scores) -> tuple[Array, Array]:
    """Edges of ranks, and the mean number of pairs for a pair of ranks between them."""
    corner = scores.matrix.corner.astype(np.int64)
    binned = scores.matrix.binned
    bins = scores.matrix.edges
    edges = np.unique(np.rint(np.geomspace(1, len(corner) + 1, 90)).astype(np.int64))
    whole = len(corner) == scores.run.n_ranks
    if bins is not None and not whole:
        edges = np.union1d(edges, bins[bins <= len(corner)])
    sums = np.add.reduceat(np.add.reduceat(corner, edges[:-1] - 1, 0), edges[:-1] - 1, 1)
    near = sums / np.outer(np.diff(edges), np.diff(edges))
    if whole or binned is None or bins is None:
        return edges, near
    edges = np.r_[edges, bins[bins > edges[-1]]]
    owner = np.searchsorted(bins, edges[:-1], side="right") - 1
    # The corner's pairs are shown in their own places, so they leave the bins that hold them.
    of_rank = np.searchsorted(bins, np.arange(1, len(corner) + 1), side="right") - 1
    rest = binned.astype(np.float64)
    cells = np.outer(np.diff(bins), np.diff(bins))
    np.subtract.at(rest, np.ix_(of_rank, of_rank), corner)
    np.subtract.at(cells, np.ix_(of_rank, of_rank), 1)
    density = (rest / np.maximum(cells, 1))[np.ix_(owner, owner)]
    density[: len(near), : len(near)] = near
    return edges, density

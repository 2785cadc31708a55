"""A map's islands, with what is false in it marked."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.spatial import cKDTree

from corank._base.arrays import Array
from corank._base.errors import InputError
from corank._record.record import Source, only_scores
from corank._record.structure import FALSE, UNCLEAR, MapStructure
from corank._views.bridges import bridges
from corank.plot.maps import coordinates_of, flat_view
from corank.plot.names import place_names
from corank.plot.style import GREY, axes, legend, plain

# Tol's muted colours, without those near the red of the marks.
_COLOURS = ("#6699cc", "#44aa99", "#ddcc77", "#aa99dd", "#999933", "#88ccee", "#117733", "#332288")
_RED = "#cc3311"
_MOST_NAMES = 15
_MOST_OVERLAPS = 4


def structure(result: Source, embedding: Any = None, *, ax: Axes | None = None) -> Axes:
    """The map, with its islands named, and its false gaps, junctions and odd points marked.

    A colour is one of the data's populations, so an overlap shows as two colours in one place.

    Parameters
    ----------
    result
        An assessment with `structure=True`, or such a comparison of one embedding.
    embedding
        The coordinates. The result keeps those of up to 100,000 points; pass them to draw more.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import corank
    >>> X = corank.datasets.sphere(100).points
    >>> corank.plot.structure(corank.assess(X, X[:, :2], structure=True)).get_xlabel()
    'axis 1'
    """
    scores = only_scores(result, with_structure=True)
    if not isinstance(found := scores.structure, MapStructure):
        why = found or "it needs a map, and a run with structure=True"
        raise InputError(f"This embedding has no structure to draw: {why}.")
    ax = axes(ax, (6.6, 6.2))
    shown, places, is_even = coordinates_of(scores, embedding)
    x, y, x_title, y_title = flat_view(places, on_sphere=scores.space.rules.is_on_sphere)
    flat = np.c_[x, y].astype(float)
    populations = found.populations[shown]
    size = float(np.clip(9000 / len(x), 0.6, 20))
    # Rare populations come last, so that they stay in sight. Large ones are drawn mixed.
    is_rare = np.bincount(populations)[populations] < len(x) / 30
    order = np.lexsort((np.random.default_rng(0).random(len(x)), is_rare))
    order = order[is_even[order]]
    colours = np.array(_COLOURS)[populations[order] % len(_COLOURS)]
    ax.scatter(x[order], y[order], s=size, c=colours, linewidths=0, rasterized=len(x) > 5000)

    keys: dict[str, Any] = {}
    if (misplaced := found.misplaced[shown]).any():
        marks = ax.scatter(
            x[misplaced], y[misplaced], s=max(2 * size, 9), c="k", marker="x", linewidths=0.7
        )
        keys[f"misplaced ({found.misplaced.sum():,})"] = marks
    if found.bridging is not None and (bridging := found.bridging[shown]).any():
        keys[f"bridging ({found.bridging.sum():,})"] = ax.scatter(
            x[bridging],
            y[bridging],
            s=max(2 * size, 9),
            c="none",
            edgecolors="#444444",
            linewidths=0.5,
        )
    keys |= _ring_junctions(ax, found, flat, shown)
    keys |= _bridge(ax, found, flat, found.islands[shown])
    for overlap in found.overlap_list[:_MOST_OVERLAPS]:
        first, second = (plain(name, 24) for name in found.names_of(overlap))
        colour = (
            _COLOURS[overlap.first % len(_COLOURS)] if isinstance(overlap.first, int) else "none"
        )
        keys[f"overlap: {first} in {second}"] = Line2D([], [], marker="o", ls="", color=colour)
    if populations.any():
        keys["a colour is a population of the data"] = Line2D([], [], ls="")
    if keys:
        legend(ax, list(keys.values()), list(keys), below=True, drop=0.07)
    ax.set(xticks=[], yticks=[], xlabel=x_title, ylabel=y_title)
    if places.shape[1] > 1:
        ax.set_aspect("equal", adjustable="datalim")
    ax.margins(0.1)
    _name(ax, found, flat, found.islands[shown])
    return ax


def _bridge(ax: Axes, found: MapStructure, flat: Array, islands: Array) -> dict[str, Any]:
    styles = {FALSE: ("false gap", _RED, "-"), UNCLEAR: ("unclear gap", GREY, ":")}
    keys = {}
    for answer, ends in bridges(found, flat, islands):
        title, colour, dashes = styles[answer]
        (keys[title],) = ax.plot(*flat[list(ends)].T, color=colour, ls=dashes, lw=1.6, marker=".")
    return keys


def _ring_junctions(ax: Axes, found: MapStructure, flat: Array, shown: Array) -> dict[str, Any]:
    keys = {}
    for one in found.junction_list[:_MOST_OVERLAPS]:
        first, second = (flat[found.points_of(side)[shown]] for side in one[-2:])
        if len(first) and len(second):
            nearest = np.argsort(cKDTree(second).query(first)[0])[: max(len(first) // 10, 1)]
            contact = first[nearest]
            middle = contact[np.linalg.norm(contact - np.median(contact, axis=0), axis=1).argmin()]
            (keys["false junction"],) = ax.plot(*middle, "o", ms=16, mfc="none", mec=_RED, mew=1.8)
    return keys


def _name(ax: Axes, found: MapStructure, flat: Array, islands: Array) -> None:
    named = np.unique(islands)[:_MOST_NAMES].tolist()
    anchors = []
    for island in named:
        own = flat[islands == island]
        anchors.append(own[np.linalg.norm(own - np.median(own, axis=0), axis=1).argmin()])
    place_names(ax, np.array(anchors), [found.island_names[island] for island in named], flat)

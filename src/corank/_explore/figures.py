"""A benchmark's figures: neighbours against layout, the curves of R_NX, and the maps."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from corank._core.arrays import Array
from corank._core.linear import sample_rows
from corank._show.curve import label_curve_axes
from corank._show.figures import (
    UNLABELLED,
    axes,
    colour_of,
    flat_view,
    legend,
    marker_of,
    panels,
    plain,
)

_BOTH = ["layout", "neighbours"]
_MAP = 2.1  # inches
_MOST_DRAWN = 20_000  # points of a map
_MOST_NAMED = 24  # classes in a legend


def tradeoff(runs: Any, k: int, *, ax: Axes | None = None) -> Axes:
    """Draw each method's neighbours against its layout.

    Several data sets differ in what is possible, so each is scaled to its best method.
    """
    ax = axes(ax)
    sets = runs.data.nunique()
    handles = []
    names = []
    points = runs.set_index("method")[_BOTH]
    if sets > 1:
        means = runs.groupby(["data", "method"], sort=False)[_BOTH].mean()
        best = means.groupby("data").transform("max")
        points = (means / best.where(best > 0)).droplevel("data")
    for place, method in enumerate(runs.method.unique()):
        own = points.loc[[method]].dropna()
        style: dict[str, Any] = {"color": colour_of(place), "marker": marker_of(place)}
        ax.scatter(own.layout, own.neighbours, s=14, alpha=0.35, linewidths=0, **style)
        x, y = own.mean()
        handles.append(ax.scatter(x, y, s=70, edgecolors="white", zorder=3, **style))
        lacks = " (failed)" if own.empty else f" ({len(own)} of {sets} sets)" * (len(own) < sets)
        names.append(plain(method) + lacks)
    scaled = ", share of the best" if sets > 1 else ""
    ax.set_xlabel(f"layout kept{scaled}")
    ax.set_ylabel(f"{k:,} nearest kept{scaled}")
    ax.set_title("means over the data sets" if sets > 1 else plain(runs.data.iloc[0]))
    ax.grid(alpha=0.2)
    legend(ax, handles, names, below=True)  # among the points, its marks would pass for some
    return ax


def all_tradeoffs(runs: Any, k: int) -> Figure:
    each = list(runs.groupby("data", sort=False))
    overall = [("means over the data sets", runs)] if len(each) > 1 else []
    return panels([(name, partial(tradeoff, k=k), own) for name, own in [*overall, *each]])


def curves(runs: Any, r_nx: dict[Any, Array], *, ax: Axes | None = None) -> Axes:
    """Draw the runs of one data set. Each method has the colour that it has in `tradeoff`."""
    ax = axes(ax)
    handles = []
    names = []
    for place, (method, own) in enumerate(runs.groupby("method", sort=False)):
        keys = zip(own.data, own.method, own.seed, strict=True)
        if not (found := [r_nx[key] for key in keys if key in r_nx]):
            continue
        k = found[0][0]
        values = np.array([one[1] for one in found])
        colour = colour_of(place)
        ax.fill_between(k, values.min(axis=0), values.max(axis=0), color=colour, alpha=0.2, lw=0)
        marks: dict[str, Any] = {"marker": marker_of(place), "markevery": 0.15, "markersize": 4}
        handles += ax.plot(k, values.mean(axis=0), color=colour, **marks)
        names.append(f"{plain(method)} (auc {own.auc.mean():.2f})")
        label_curve_axes(ax, k[-1], "r_nx")
    if handles:
        legend(ax, handles, names, below=True)
    ax.set_title(plain(runs.data.iloc[0]))
    return ax


def grid_of_maps(
    runs: Any,
    maps: dict[Any, Array],
    classes: dict[str, tuple[list[str], Array]],
    figure: Figure | None,
) -> Figure:
    """A row for each data set. The maps of a single one are wrapped instead."""
    runs = runs[runs.seed == runs.seed.iloc[0]]
    sets = runs.data.nunique()
    methods = runs.method.nunique()
    across = methods if sets > 1 or methods <= 3 else math.ceil(math.sqrt(methods))
    down = sets * math.ceil(methods / across)
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(layout="constrained")
    figure.set_size_inches(_MAP * (across + 0.9 * bool(classes)), (_MAP + 0.35) * down)
    for place, run in enumerate(runs.itertuples()):
        ax = figure.add_subplot(down, across, place + 1, xticks=[], yticks=[])
        names, codes = classes.get(run.data, ([], None))
        if (places := maps.get((run.data, run.method, run.seed))) is None:
            ax.text(0.5, 0.5, "no map", ha="center", transform=ax.transAxes)
        else:
            _draw_map(ax, places, codes)
            ax.set_xlabel(f"merit {run.merit:.2f}", fontsize="small")
        ax.set_title(plain(run.method, 60).replace(" ", "\n", 1), fontsize="small")
        if place % methods == 0:
            ax.set_ylabel(plain(run.data, 28))
        if place % methods == across - 1 and 0 < len(names) <= _MOST_NAMED:
            _name_classes(ax, names)
    return figure


def _draw_map(ax: Axes, places: Array, codes: Array | None) -> None:
    rng = np.random.default_rng(0)
    rows = rng.permutation(sample_rows(len(places), _MOST_DRAWN, rng))  # so that no class is on top
    x, y, *_ = flat_view(places[rows], on_sphere=False)
    colours: Any = colour_of(0)
    if codes is not None:
        colours = np.array([*map(colour_of, range(codes.max() + 1)), UNLABELLED])[codes[rows]]
    ax.scatter(x, y, s=min(130 / len(x) ** 0.5, 14), c=colours, linewidths=0, rasterized=True)
    if places.shape[1] > 1:
        ax.set_aspect("equal", adjustable="datalim")


def _name_classes(ax: Axes, names: list[str]) -> None:
    dots = [Line2D([], [], marker="o", ms=4, ls="", color=colour_of(x)) for x in range(len(names))]
    place: dict[str, Any] = {
        "loc": "upper left",
        "bbox_to_anchor": (1, 1),
        "ncols": 1 + len(names) // 13,
    }
    drawn = ax.legend(dots, ["-"] * len(names), frameon=False, fontsize="x-small", **place)
    for text, name in zip(drawn.get_texts(), names, strict=True):
        text.set_text(plain(name, 24))


def in_place_of(draw: Callable[..., Figure], *, ax: Axes) -> Axes:
    """Draw a whole figure where a page offers one pair of axes."""
    figure = ax.figure
    ax.remove()
    draw(figure=figure)
    return Figure().add_subplot()  # takes the page's title, since the maps have their own

"""A benchmark's figure: neighbours kept against layout kept."""

from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from corank._show.figures import axes, colour_of, legend, marker_of, panels, plain

_BOTH = ["layout", "neighbours"]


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
    ax.set_xlabel(f"layout: rank correlation of distances{scaled}")
    ax.set_ylabel(f"{k:,} nearest kept{scaled}")
    ax.set_title("means over the data sets" if sets > 1 else plain(runs.data.iloc[0]))
    ax.grid(alpha=0.2)
    legend(ax, handles, names, below=True)  # among the points, its marks would pass for some
    return ax


def all_tradeoffs(runs: Any, k: int) -> Figure:
    each = list(runs.groupby("data", sort=False))
    overall = [("means over the data sets", runs)] if len(each) > 1 else []
    return panels([(name, partial(tradeoff, k=k), own) for name, own in [*overall, *each]])

"""The picture of what each correction gains and costs."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from corank._show.figures import GREY, axes, colour_of, legend, place_names


def mixing_against_kept(
    names: list[str],
    places: list[tuple[float, float]],
    does_harm: list[bool],
    *,
    ax: Axes | None = None,
) -> Axes:
    ax = axes(ax, (5.6, 4.8))
    for number, (place, is_marked) in enumerate(zip(places, does_harm, strict=True)):
        ax.plot(*place, "X" if is_marked else "o", ms=9, color=colour_of(number))
    ax.set(xlim=(0, 1.06), ylim=(-0.04, 1.08))
    ax.set(xlabel="neighbours kept within each batch", ylabel="batch mixing (1 is perfect)")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(color="#e6e9ed")
    if any(does_harm):
        mark = Line2D([], [], marker="X", ms=9, ls="", color=GREY)
        legend(ax, [mark], ["merges groups that may be different cell types"], below=True)
    place_names(ax, np.array(places), names, np.array(places))
    return ax

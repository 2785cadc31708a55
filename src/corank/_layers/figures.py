"""The similarity of all pairs of layers, and each measure over the layers."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from corank._core.text import distinctly_shortened
from corank._show.figures import COLOURS, axes, plain

_MOST_TICKS = 26
_MOST_WRITTEN = 9  # layers, whose values are written into the squares
_TITLES = {
    "cka": "linear CKA",
    "imbalance": "information imbalance, from row to column",
    "dimension": "intrinsic dimension",
    "hubness": "hubness",
    "anisotropy": "anisotropy: the mean cosine",
    "effective_rank": "effective rank",
}


def square(frame: Any, measure: str, k: int, *, ax: Axes | None = None) -> Axes:
    """In every measure, a bright square is a pair that is alike."""
    ax = axes(ax, (5.6, 4.6))
    is_reversed = measure == "imbalance"
    values = frame.to_numpy()
    # Imbalances of neighbouring layers are tiny, and would all have one colour on a scale up to 1.
    top = float(np.nanmax(values, initial=0.01)) if is_reversed else 1.0
    image = ax.imshow(values, vmin=0, vmax=top, cmap="viridis_r" if is_reversed else "viridis")
    title = _TITLES.get(measure, f"share of the {k:,} nearest neighbours")
    ax.figure.colorbar(image, ax=ax, label=title, shrink=0.8)
    ax.set_xticks(*_ticks(frame.index), rotation=60, ha="right", rotation_mode="anchor")
    ax.set_yticks(*_ticks(frame.index))
    for row, column in np.argwhere(np.isfinite(values)) if len(values) <= _MOST_WRITTEN else ():
        value = values[row, column]
        colour = "black" if (value / top > 0.55) != is_reversed else "white"
        ax.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, size="small")
    return ax


def over_layers(values: Any, collapsed: list[str], *, ax: Axes | None = None) -> Axes:
    ax = axes(ax, (5.6, 3.6))
    ax.plot(values.to_numpy(), "o-", color=COLOURS[0], markersize=4, clip_on=False)
    for name in collapsed:
        place = values.index.get_loc(name)
        band = ax.axvspan(place - 0.5, place + 0.5, color=COLOURS[1], alpha=0.15, linewidth=0)
        ax.legend([band], ["collapsed"], edgecolor="none", fontsize="small")
    ax.set_xticks(*_ticks(values.index), rotation=60, ha="right", rotation_mode="anchor")
    # From 0, so that a small change looks small.
    low, high = np.nanmin(values, initial=0), np.nanmax(values, initial=0)
    ax.set(ylim=(1.08 * low, 1.08 * high or 1), ylabel=_TITLES[values.name])
    ax.grid(alpha=0.2)
    return ax


def _ticks(names: Any) -> tuple[list[int], list[str]]:
    shown = distinctly_shortened(list(names), 24)
    places = list(range(0, len(shown), -(-len(shown) // _MOST_TICKS)))
    return places, [plain(shown[place]) for place in places]

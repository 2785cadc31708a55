"""What the figures share. Nothing here changes matplotlib's global settings."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from corank._base.arrays import Array
from corank._base.text import shortened

# Okabe and Ito's colours, with Tol's indigo for their yellow, which is faint on white.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#000000")
MARKERS = "osD^v<>P"
GREY = "#666666"
MOST_COLOURS = 500
SIZE = (6.0, 4.2)


def colour_of(place: int) -> str:
    return COLOURS[place] if place < len(COLOURS) else _palette()[place % MOST_COLOURS]


@cache
def _palette() -> list[str]:
    """After the first eight, each is the one that looks least like all before it."""
    steps = np.linspace(0, 1, 12)
    offered = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 3)
    looks = _as_oklab(offered)
    is_usable = (looks[:, 0] > 0.35) & (looks[:, 0] < 0.82) & (np.hypot(*looks[:, 1:].T) > 0.05)
    offered = offered[is_usable]
    looks = looks[is_usable]
    chosen = list(COLOURS)
    gaps = np.linalg.norm(looks[:, None] - _as_oklab(to_rgba_array(chosen)[:, :3]), axis=2).min(1)
    while len(chosen) < MOST_COLOURS:
        chosen.append(to_hex(tuple(offered[best := gaps.argmax()])))
        gaps = np.minimum(gaps, np.linalg.norm(looks - looks[best], axis=1))
    return chosen


def _as_oklab(colours: Array) -> Array:
    """Roughly: Ottosson's space, in which distances are about as the eye sees them."""
    cones = [[0.412, 0.536, 0.051], [0.212, 0.681, 0.107], [0.088, 0.282, 0.630]]
    opposed = [[0.210, 0.794, -0.004], [1.978, -2.429, 0.451], [0.026, 0.783, -0.809]]
    return np.cbrt(colours**2.2 @ np.transpose(cones)) @ np.transpose(opposed)


def marker_of(place: int) -> str:
    return MARKERS[(place + place // len(MARKERS)) % len(MARKERS)]


def axes(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def log_axis(axis: Any, largest: float) -> None:
    """Plain numbers, not powers."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if largest <= 200 else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}" if value >= 1 else ""))
    axis.set_minor_formatter(NullFormatter())


def plain(name: object, most: int = 40) -> str:
    """matplotlib reads what stands between dollars as a formula."""
    return shortened(name, most).replace("$", r"\$")


def legend(
    ax: Axes,
    handles: Sequence[Artist],
    labels: Sequence[str],
    *,
    below: bool = False,
    drop: float = 0.17,
) -> None:
    """The names are set afterwards, or one with a leading underscore would be dropped."""
    place: dict[str, Any] = {"loc": "best"}
    if below or len(labels) > 5 or max(map(len, labels)) > 32:
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, -drop), "ncols": 2}
    drawn = ax.legend(handles, ["-"] * len(labels), edgecolor="none", fontsize="small", **place)
    for text, label in zip(drawn.get_texts(), labels, strict=True):
        text.set_text(label)

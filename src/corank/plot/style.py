"""What the figures share. Nothing here changes matplotlib's global settings."""

import colorsys
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from corank._base.text import shortened

# Okabe and Ito's colours, with Tol's indigo for their yellow, which is faint on white.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#000000")
MARKERS = "osD^v<>P"
GREY = "#666666"
SIZE = (6.0, 4.2)


def colour_of(place: int) -> str:
    """After the first eight, hues a golden angle apart, in turn darker and lighter."""
    if place < len(COLOURS):
        return COLOURS[place]
    lightness = (0.32, 0.58, 0.44)[place % 3]
    return to_hex(colorsys.hls_to_rgb(place * 0.381966 % 1, lightness, 0.7))


def marker_of(place: int) -> str:
    return MARKERS[place % len(MARKERS)]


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

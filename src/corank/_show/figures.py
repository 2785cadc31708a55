"""What the figures share. Nothing here changes matplotlib's global settings."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import textalloc
from matplotlib import font_manager, patheffects, rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from corank._core.arrays import Array
from corank._core.errors import InputError, warn
from corank._core.files import PathLike, replacing
from corank._core.text import distinctly_shortened, shortened

# Okabe and Ito's colours, with Tol's indigo for their yellow, which is faint on white.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#000000")
MARKERS = "osD^v<>P"
GREY = "#666666"
UNLABELLED = "#bbbbbb"  # of points without a class
MOST_COLOURS = 500
SIZE = (6.0, 4.2)

_LONGEST = 75  # letters of a name on a map
_WIDTH = 22  # letters on a line
_AVOIDED = 400  # points that stand for the picture

Drawing = Callable[..., Any]
FORMATS = ("png", "svg", "pdf")
_PANEL = (5.4, 4.4)


def colour_of(place: int) -> str:
    return COLOURS[place] if place < len(COLOURS) else _palette()[place % MOST_COLOURS]


@cache
def _palette() -> list[str]:
    """All colours. After the first eight, each is the one that looks least like all before it."""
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
    """Convert RGB roughly to Ottosson's Oklab, where distances are about as the eye sees them."""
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
    """Label a logarithmic axis with plain numbers, not powers."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if largest <= 200 else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}" if value >= 1 else ""))
    axis.set_minor_formatter(NullFormatter())


def plain(name: object, most: int = 40) -> str:
    """Shorten a name for a figure, and escape its dollars.

    matplotlib reads what stands between dollars as a formula.
    """
    return shortened(name, most).replace("$", r"\$")


def legend(
    ax: Axes,
    handles: Sequence[Artist],
    labels: Sequence[str],
    *,
    below: bool = False,
    drop: float = 0.17,
) -> None:
    """Draw a legend, below the axes if asked or if it is large.

    The names are set afterwards, or one with a leading underscore would be dropped.
    """
    place: dict[str, Any] = {"loc": "best"}
    if below or len(labels) > 5 or max(map(len, labels)) > 32:
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, -drop), "ncols": 2}
    drawn = ax.legend(handles, ["-"] * len(labels), edgecolor="none", fontsize="small", **place)
    for text, label in zip(drawn.get_texts(), labels, strict=True):
        text.set_text(label)


def place_names(ax: Axes, anchors: Array, names: list[str], avoided: Array) -> None:
    """Write each name near its anchor, with a line to it. Call this last, when the axes are set."""
    avoided = np.r_[anchors, avoided[:: len(avoided) // _AVOIDED + 1]]
    texts = list(map(_wrapped, distinctly_shortened(names, _LONGEST)))
    with _quiet_on_glyphs():
        _, lines, *_ = textalloc.allocate(
            ax,
            *anchors.T,
            texts,
            x_scatter=avoided[:, 0],
            y_scatter=avoided[:, 1],
            textsize=7,
            max_distance=0.35,
            nbr_candidates=600,
            draw_lines=False,
            path_effects=[patheffects.withStroke(linewidth=2.5, foreground="white")],
        )
    with_fonts(ax.texts)
    ends = [np.transpose(line[:2]) for line in lines if line is not None]
    ax.add_collection(LineCollection(ends, colors=GREY, linewidths=0.5), autolim=False)


def _wrapped(name: str) -> str:
    whole = re.sub(r"(?<=island) (?=[0-9])", "\N{NO-BREAK SPACE}", plain(name, 2 * _LONGEST))
    return textwrap.fill(whole, _WIDTH, break_long_words=False)


def with_fonts(texts: Iterable[Text]) -> set[str]:
    """Add installed fonts to texts with letters that their own lacks, such as Chinese ones.

    Returns the letters that no font has.
    """
    lacking: set[str] = set()
    for text in texts:
        letters = {letter for letter in text.get_text() if not letter.isascii()}
        if not letters:
            continue
        own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        fonts = {x: _font_with(x) for x in sorted(letters) if not own.get_char_index(ord(x))}
        text.set_fontfamily(
            list(dict.fromkeys([*text.get_fontfamily(), *filter(None, fonts.values())]))
        )
        lacking |= {letter for letter, font in fonts.items() if font is None}
    return lacking


@cache
def _font_with(letter: str) -> str | None:
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name):
        # A font of last resort has a box for every letter.
        if "lastresort" in font.name.lower().replace(" ", "") or not Path(font.fname).exists():
            continue
        if font_manager.get_font(font.fname).get_char_index(ord(letter)):
            return str(font.name)
    return None


@contextmanager
def _quiet_on_glyphs() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from|Matplotlib currently does not support"
        )
        yield


def format_of(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"{path}: a figure is written as .png, .svg or .pdf.")
    return suffix


def panels(parts: list[tuple[str, Drawing, Any]], height: float = _PANEL[1]) -> Figure:
    across = len(parts) if len(parts) <= 3 else math.ceil(math.sqrt(len(parts)))
    down = math.ceil(len(parts) / across)
    figure = Figure((_PANEL[0] * across, height * down), layout="constrained")
    for place, (title, draw, source) in enumerate(parts, 1):
        draw(source, ax=figure.add_subplot(down, across, place)).set_title(plain(title))
    return figure


def as_bytes(figure: Figure, format: str, dpi: int = 200) -> bytes:
    content = io.BytesIO()
    # Without a date and random names, the same figure is the same SVG.
    settings: dict[Any, Any] = {"svg.hashsalt": "corank"}
    if lacking := with_fonts(figure.findobj(Text)):
        settings["svg.fonttype"] = "none"  # then the viewer draws the text, with its own fonts
        for text in figure.findobj(Text):
            text.set_path_effects([])  # which would turn it into shapes
        if format != "svg":
            warn(
                f"No installed font has the letter {min(lacking)!r}, so the figure shows boxes. "
                "Write it as .svg, or install a font such as Noto Sans CJK."
            )
    with rc_context(settings), _quiet_on_glyphs():
        figure.savefig(
            content, format=format, dpi=dpi, metadata={"Date": None} if format == "svg" else None
        )
    return content.getvalue()


def write_figure(figure: Figure, path: PathLike) -> None:
    content = as_bytes(figure, format_of(path))
    with replacing(path) as file:
        file.write(content)


def flat_view(places: Array, *, on_sphere: bool) -> tuple[Array, Array, str, str]:
    if places.shape[1] == 1:
        return (
            places[:, 0],
            np.random.default_rng(0).random(len(places)),
            "axis 1",
            "spread at random",
        )
    if on_sphere:
        return places[:, 1], places[:, 0], "longitude", "latitude"
    return (
        places[:, 0],
        places[:, 1],
        "axis 1",
        "axis 2" + (" (axis 3 is not shown)" if places.shape[1] > 2 else ""),
    )

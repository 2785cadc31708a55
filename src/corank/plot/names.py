"""Names on a figure, placed so that none covers another."""

import re
import textwrap

import numpy as np
import textalloc
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from corank._base.arrays import Array
from corank.plot.style import GREY, plain

_WIDTH = 22  # letters on a line
_AVOIDED = 400  # points that stand for the picture


def place_names(ax: Axes, anchors: Array, names: list[str], avoided: Array) -> None:
    """Each name near its anchor, with a line to it. Call this last, when the axes are set."""
    avoided = np.r_[anchors, avoided[:: len(avoided) // _AVOIDED + 1]]
    _, lines, *_ = textalloc.allocate(
        ax,
        *anchors.T,
        list(map(_wrapped, names)),
        x_scatter=avoided[:, 0],
        y_scatter=avoided[:, 1],
        textsize=7,
        max_distance=0.35,
        nbr_candidates=600,
        draw_lines=False,
        path_effects=[patheffects.withStroke(linewidth=2.5, foreground="white")],
    )
    ends = [np.transpose(line[:2]) for line in lines if line is not None]
    ax.add_collection(LineCollection(ends, colors=GREY, linewidths=0.5), autolim=False)


def _wrapped(name: str) -> str:
    whole = re.sub(r"(?<=island) (?=[0-9])", "\N{NO-BREAK SPACE}", plain(name, 75))
    return textwrap.fill(whole, _WIDTH, break_long_words=False)

"""What `intrinsic_dimension` found."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from corank._core.errors import InputError
from corank._show.figures import COLOURS, GREY, axes, legend, log_axis, panels

if TYPE_CHECKING:
    from corank.dimension.result import Dimension


def spectrum(found: "Dimension", *, ax: Axes | None = None) -> Axes:
    """The eigenvalues, and where each linear rule cuts them.

    Parameters
    ----------
    found
        What `intrinsic_dimension` returns.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import corank
    >>> X = corank.datasets.sphere(100).points
    >>> corank.plot.spectrum(corank.intrinsic_dimension(X)).get_xlabel()
    'principal component'
    """
    ax = axes(ax)
    values = _checked(found).spectrum
    ax.plot(
        np.arange(1, len(values) + 1),
        values,
        color="black",
        marker="o" if len(values) <= 80 else "",
        markersize=4,
    )
    titles = {
        "variance": f"{100 * found.variance:g}% of the variance",
        "elbow": "elbow",
        "aic": "AIC",
        "bic": "BIC",
        "minka": "Minka",
    }
    cuts: dict[float, list[str]] = {}
    for rule, title in titles.items():
        cuts.setdefault(found.methods[rule] or 0, []).append(title)
    styles = zip(sorted(cuts), COLOURS, ("--", "-.", ":", "-", (0, (6, 2))), strict=False)
    lines = [ax.axvline(p + 0.5, color=colour, linestyle=style) for p, colour, style in styles]
    legend(ax, lines, [f"{p}: {', '.join(cuts[p])}" for p in sorted(cuts)])
    ax.set(xlabel="principal component", ylabel="variance")
    if values[0] > 30 * values[-1]:
        ax.set_yscale("log")
    else:
        ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def dimension(found: "Dimension", *, ax: Axes | None = None) -> Axes:
    """Dimension against scale, with the plateau and the estimate.

    Parameters
    ----------
    found
        What `intrinsic_dimension` returns.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import corank
    >>> X = corank.datasets.sphere(100).points
    >>> corank.plot.dimension(corank.intrinsic_dimension(X)).get_xlabel()
    'scale, in neighbours'
    """
    ax = axes(ax)
    curve = _checked(found).curve
    lines = [
        *ax.plot(curve.k, curve.dimension, color=COLOURS[0], marker="o", linewidth=2.2, zorder=3),
        *ax.plot(curve.k, curve.gride, color=COLOURS[1], linestyle="--", marker="s", markersize=3),
        *ax.plot(curve.k, curve.angles, color=COLOURS[2], linestyle=":", marker="^", markersize=4),
        ax.axhline(found.estimate, color=GREY, linewidth=0.9),
    ]
    labels = [
        "dimension",
        "by distances (GRIDE)",
        "by angles",
        f"estimate: {found.estimate}" + (", no plateau" if not found.plateau else ""),
    ]
    spans = []
    if found.plateau:
        spans = [
            ax.axvspan(found.plateau[0] / 1.2, found.plateau[1] * 1.2, color="#e3eef6", zorder=0)
        ]
    top = 1.35 * max(curve.dimension.max(), found.estimate)
    ax.set(xscale="log", xlabel="scale, in neighbours", ylabel="dimension", ylim=(0, top))
    log_axis(ax.xaxis, curve.k[-1])
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    legend(ax, [*lines, *spans], labels + ["plateau"] * len(spans))
    return ax


def figure_of_dimension(found: "Dimension", kind: str) -> Figure:
    """Draw the figure of this kind for --plot, or both if there is no kind."""
    drawings = {"dimension": dimension, "spectrum": spectrum}
    return panels([("", draw, found) for name, draw in drawings.items() if kind in ("", name)])


def _checked(found: "Dimension") -> "Dimension":
    if not hasattr(found, "spectrum"):
        raise InputError(
            f"This figure needs what intrinsic_dimension returns, not {type(found).__name__}."
        )
    return found

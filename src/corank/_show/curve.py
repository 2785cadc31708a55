"""A criterion over the neighbourhood size."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from corank._core.arrays import Array, read_only
from corank._core.checks import whole_number
from corank._core.errors import InputError
from corank._core.measures.criteria import CRITERIA, MAY_BE_NEGATIVE
from corank._core.measures.intervals import Estimate, Interval
from corank._core.pickling import stored

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_SIZE_OF = "neighbourhood size K"


@stored
class Band(NamedTuple):
    """How far a sampled curve's intervals reach, on a grid of K."""

    k: Array
    below: Array
    above: Array
    holds: Array


@stored
class Curve:
    """A criterion over the neighbourhood size: `values[i]` belongs to K = `k[i]`."""

    _limit = "in this run"  # what ends the curve, for an error's sake

    def __init__(self, name: str, k: Array, values: Array, band: Band | None = None) -> None:
        self.name = name
        self.k = read_only(k)
        self.values = read_only(values)
        self._band = band

    def at(self, k: int) -> float:
        """The value at K. It is never interpolated."""
        return float(self.values[position_of(self, k)])

    def interval(self, k: int) -> Interval:
        """The 95% interval at K, of zero width when all points were ranked.

        Its width is measured on a logarithmic grid, with the run's `k`, and interpolated between.
        """
        low, high = bounds(self, position_of(self, k))
        return float(low), float(high)

    def interval_holds(self, k: int) -> bool:
        """Whether the interval at K is a 95% one.

        It is not where the sample is too small or too skewed.
        """
        size = self.k[position_of(self, k)]
        return self._band is None or bool(np.interp(size, self._band.k, self._band.holds) == 1)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the curve over K, with its intervals if it has any."""
        from corank._show.figures import COLOURS, axes

        ax = axes(ax)
        draw_curve(ax, self, COLOURS[0])
        return label_curve_axes(ax, self.k[-1], self.name)

    def __len__(self) -> int:
        return len(self.k)

    def __repr__(self) -> str:
        values = ", ".join(
            f"{self.at(k):.4f} at K={k}" for k in (1, 10, 100, 1000) if k <= self.k[-1]
        )
        kind = "exact" if self._band is None else "with intervals"
        return f"<Curve {self.name}, {kind}, for K = 1 to {self.k[-1]:,}: {values}>"


def spread_positions(curve: Curve, most: int) -> Array:
    """At most `most` positions on the curve, evenly spaced on a logarithmic axis."""
    return np.unique(np.searchsorted(curve.k, np.rint(np.geomspace(1, curve.k[-1], most))))


def ended_by_lists(curve: Curve) -> Curve:
    curve._limit = "with these lists of neighbours, which tell no more"
    return curve


def band_of(curve: Curve) -> Band | None:
    return curve._band


def bounds(curve: Curve, positions: int | Array) -> tuple[Array, Array]:
    values = curve.values[positions]
    band = curve._band
    if band is None:
        return values, values
    at = np.log(curve.k[positions])
    grid = np.log(band.k)
    low = values - np.interp(at, grid, band.below)
    high = values + np.interp(at, grid, band.above)
    # No criterion exceeds 1, and none but the differences falls below 0.
    lowest = -np.inf if curve.name in MAY_BE_NEGATIVE else 0
    return np.maximum(low, np.minimum(values, lowest)), np.minimum(high, np.maximum(values, 1))


def position_of(curve: Curve, k: int) -> int:
    size = whole_number("K", k, 1, int(curve.k[-1]), f" for {curve.name} {curve._limit}")
    position = int(np.searchsorted(curve.k, size))
    if curve.k[position] != size:
        raise InputError(
            f"A large run of some rows is saved at some K only. The nearest to {size:,} are "
            f"{curve.k[position - 1]:,} and {curve.k[position]:,}."
        )
    return position


def has_intervals(curve: Curve) -> bool:
    return curve._band is not None


def estimate_at(curve: Curve, k: int) -> Estimate:
    if not has_intervals(curve):
        return Estimate(curve.at(k))
    return Estimate(curve.at(k), curve.interval(k), curve.interval_holds(k))


def draw_curve(ax: "Axes", line: Curve, colour: str, **style: Any) -> "Line2D":
    at = spread_positions(line, 1500)
    if has_intervals(line):
        ax.fill_between(line.k[at], *bounds(line, at), color=colour, alpha=0.2, linewidth=0)
    if len(at) == 1:
        style |= {"marker": style.get("marker", "o"), "markevery": None}
    return ax.plot(line.k[at], line.values[at], color=colour, **{"linewidth": 1.8, **style})[0]


def label_curve_axes(ax: "Axes", largest: float, name: str) -> "Axes":
    from corank._show.figures import log_axis

    label = "length of the shortlist" if name.startswith("recall") else _SIZE_OF
    title = (CRITERIA[name].axis or name) if name in CRITERIA else name
    ax.set(xscale="log", xlim=(1, max(largest, 2)), xlabel=label, ylabel=title)
    log_axis(ax.xaxis, largest)
    ax.grid(color="#e6e6e6", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax

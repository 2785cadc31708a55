"""A criterion over the neighbourhood size."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from corank._base.arrays import Array, read_only
from corank._base.checks import whole_number
from corank._base.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Interval = tuple[float, float]


class Band(NamedTuple):
    """How far a sampled curve's intervals reach, on a grid of K."""

    k: Array
    below: Array
    above: Array
    holds: Array


class Curve:
    """A criterion over the neighbourhood size: `values[i]` belongs to K = `k[i]`."""

    def __init__(self, name: str, k: Array, values: Array, band: Band | None = None) -> None:
        self.name, self.k, self.values, self._band = name, read_only(k), read_only(values), band

    def at(self, k: int) -> float:
        """The value at K. It is never interpolated."""
        return float(self.values[self._position(k)])

    def interval(self, k: int) -> Interval:
        """The 95% interval at K, of zero width when nothing was sampled.

        Its width is measured on a logarithmic grid, with the run's `k`, and interpolated between.
        """
        low, high = self._bounds(self._position(k))
        return float(low), float(high)

    def interval_holds(self, k: int) -> bool:
        """False where the sample is too small or too skewed for the interval to be a 95% one."""
        size = self.k[self._position(k)]
        return self._band is None or bool(np.interp(size, self._band.k, self._band.holds) == 1)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        from corank.plot import curve

        return curve(self, ax=ax)

    def _spread_positions(self, most: int) -> Array:
        """At most this many, even on a logarithmic axis."""
        return np.unique(np.searchsorted(self.k, np.rint(np.geomspace(1, self.k[-1], most))))

    def _bounds(self, positions: int | Array) -> tuple[Array, Array]:
        values, band = self.values[positions], self._band
        if band is None:
            return values, values
        at, grid = np.log(self.k[positions]), np.log(band.k)
        return values - np.interp(at, grid, band.below), values + np.interp(at, grid, band.above)

    def _position(self, k: int) -> int:
        size = whole_number("K", k, 1, int(self.k[-1]), f" for {self.name} in this run")
        position = int(np.searchsorted(self.k, size))
        if self.k[position] != size:
            raise InputError(
                f"A large run of some rows is saved at some K only. The nearest to {size:,} are "
                f"{self.k[position - 1]:,} and {self.k[position]:,}."
            )
        return position

    def __len__(self) -> int:
        return len(self.k)

    def __repr__(self) -> str:
        values = ", ".join(
            f"{self.at(k):.4f} at K={k}" for k in (1, 10, 100, 1000) if k <= self.k[-1]
        )
        kind = "exact" if self._band is None else "sampled"
        return f"<Curve {self.name}, {kind}, for K = 1 to {self.k[-1]:,}: {values}>"

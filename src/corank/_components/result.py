"""What `choose_components` returns, and how it is shown."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from corank._core.arrays import Array
from corank._core.pickling import stored
from corank._core.text import columns, count, nearest, percent
from corank._show.curve import Curve, spread_positions
from corank._show.result import Detail, Drawn, Picture, Result, Section, said, versions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_NEAR = 12  # neighbours, as in the verdict on a map
_HALF = 0.5
# Of r_nx between the halves. All columns together find more of the true neighbours than two halves
# share, but below this they still find fewer than half.
_MOSTLY_NOISE = 0.2
_BAR = 40  # letters


@stored
@dataclass(frozen=True, eq=False, repr=False)
class Components(Result):
    """How many principal components are signal. `corank.choose_components` makes it.

    `best` is the width whose neighbours best predict columns that were held out, or 0 if none
    predicts them. Twice the width must gain 0.7% to count as better. `range` has the first and the
    last width that do about as well. For each of `widths`, `predicted` is the share of the held-out
    variance that a point has in common with its neighbours. `agreement` is r_nx between the
    components of two random halves of the columns. `notes` say what the data was.
    """

    _question = "How many components are signal?"

    best: int
    range: tuple[int, int]
    widths: Array
    predicted: Array
    standard_errors: Array
    agreement: Curve
    n_points: int
    n_features: int
    notes: list[str]
    _are_cells: bool = False

    @property
    def verdict(self) -> str:
        """The number of components, and which detail is noise."""
        return " ".join(filter(None, [self._choice, self._detail]))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each width."""
        import pandas as pd

        values = {"predicted": self.predicted, "standard_error": self.standard_errors}
        return pd.DataFrame(values, pd.Index(self.widths, name="width"))

    def to_dict(self) -> dict[str, Any]:
        """The result as `corank dimension --json` prints it under "components"."""
        some = spread_positions(self.agreement, 100)
        return {
            **versions(),
            "verdict": self.verdict,
            "best": self.best,
            "range": list(self.range),
            "widths": self.to_frame().reset_index().to_dict("list"),
            "agreement": {
                "k": self.agreement.k[some].tolist(),
                "r_nx": self.agreement.values[some].tolist(),
            },
            "n_points": self.n_points,
            "n_features": self.n_features,
            "notes": self.notes,
        }

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the predicted variance against the width. `agreement.plot()` draws the other."""
        from corank._show.figures import COLOURS, axes, log_axis

        ax = axes(ax)
        ax.plot(self.widths, 100 * self.predicted, "o-", color=COLOURS[0], markersize=4)
        if self.best:
            ax.axvspan(*self.range, color=COLOURS[0], alpha=0.12, lw=0, label="about as good")
            ax.axvline(self.best, color=COLOURS[1], label=f"the best: {self.best}")
            ax.legend(loc="lower right", edgecolor="none", fontsize="small")
        # A scale that is set by noise would make it look like a peak.
        ax.set_ylim(top=110 * max(self.predicted.max(), 10 * self.standard_errors.max()))
        ax.set(xscale="log", xlabel="principal components")
        ax.set_ylabel(f"variance of held-out {self._column}s predicted (%)")
        log_axis(ax.xaxis, self.widths[-1])
        return ax

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        return [
            said(self._choice, style="answer"),
            said(self._detail),
            Picture("Prediction against the number of components", self.plot, 4.2),
            Picture(
                f"Agreement between two halves of the {self._column}s", self._plot_agreement, 4.2
            ),
            self._bars(),
            said(*self.notes, hang=2, style="muted"),
        ]

    def _plot_agreement(self, *, ax: "Axes") -> "Axes":
        self.agreement.plot(ax=ax).set_ylabel(f"shared by two halves of the {self._column}s (R_NX)")
        return ax

    @property
    def _column(self) -> str:
        return "gene" if self._are_cells else "column"

    @property
    def _point(self) -> str:
        return "cell" if self._are_cells else "point"

    @property
    def _choice(self) -> str:
        held_out = f"{self._column}s that were held out"
        if not self.best:
            return (
                f"No component can be told from noise: at no width do a {self._point}'s neighbours "
                f"predict {held_out}."
            )
        low, high = self.range
        text = (
            f"Use {count(self.best, 'component')}. With more, a {self._point}'s neighbours "
            f"predict {held_out} hardly any better, or worse."
        )
        if low < high:
            text += f" From {low} to {high} do about as well."
        if high == self.widths[-1]:
            text += f" More than {high} were not tried."
        return text

    @property
    def _detail(self) -> str:
        if not self.best:
            return ""
        curve = self.agreement
        k = min(_NEAR, self.n_points // 5)
        text = (
            f"Two random halves of the {self._column}s agree on {percent(max(curve.at(k), 0))} of "
            f"each {self._point}'s {nearest(k)}, beyond chance"
        )
        sizes = curve.k[(curve.values >= _HALF) & (curve.k > k)]
        if curve.at(k) >= _HALF:
            return f"{text}."
        if len(sizes):
            text += f", and on half only among the {float(f'{sizes[0]:.2g}'):,.0f} nearest"
        if curve.at(k) >= _MOSTLY_NOISE:
            return f"{text}."
        return (
            f"{text}. So which {self._point}s are the very nearest is mostly noise, which no map "
            "could show truly."
        )

    def _bars(self) -> Drawn:
        if not self.best:
            return Drawn([])
        rows = [[str(w), f"{x:.2%}"] for w, x in zip(self.widths, self.predicted, strict=True)]
        lines = columns([["components", "predicted"], *rows], left=0)
        lengths = np.rint(_BAR * self.predicted.clip(min=0) / self.predicted.max()).astype(int)
        for line, (width, length) in enumerate(zip(self.widths, lengths, strict=True), 1):
            lines[line] += "  " + "#" * length + ("  best" if width == self.best else "")
        return Drawn(lines)

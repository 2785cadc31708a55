"""What `intrinsic_dimension` returns, and how it is shown."""

from dataclasses import dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from corank._core import JSON_VERSION
from corank._core.arrays import Array
from corank._core.pickling import stored
from corank._core.text import columns
from corank._show.result import Detail, Drawn, Picture, Result, Section, said

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


_TITLES = {
    "elbow": "elbow",
    "aic": "AIC",
    "bic": "BIC",
    "minka": "Minka's evidence",
    "local_pca": "local PCA",
    "correlation": "correlation dimension",
    "mle": "maximum likelihood",
    "twonn": "TwoNN",
    "gride": "GRIDE",
    "angles": "angles",
}
_LINEAR = 5  # the first of the methods


@stored
class ScaleCurve(NamedTuple):
    """Dimension against scale. A method is NaN where it has no answer."""

    k: Array  # neighbours
    radius: Array  # the median distance to the k-th
    dimension: Array  # the curve whose plateau is read
    gride: Array
    calibrated: Array  # GRIDE's ratios, without the shortfall of many dimensions
    angles: Array
    local_pca: Array  # the axes before a clear gap in the neighbourhoods' spectra


@stored
@dataclass(frozen=True, eq=False, repr=False)
class Dimension(Result):
    """How many dimensions the data has. `corank.intrinsic_dimension` makes it.

    `estimate` is the recommended number and `range` the numbers that the readings allow; it is
    no confidence interval. `plateau` gives the neighbourhood sizes between which `curve` is
    level, or None. `methods` has each method's own answer, or None with the cause in `reasons`.
    `spectrum` holds the covariance's eigenvalues above zero, falling.
    """

    _question = "How many dimensions does the data have?"

    estimate: int
    range: tuple[int, int]
    plateau: tuple[int, int] | None
    methods: dict[str, float | None]
    reasons: dict[str, str]
    curve: ScaleCurve
    spectrum: Array
    variance: float  # the threshold of methods["variance"]
    n_points: int
    n_features: int | None
    verdict: str
    notes: list[str]

    def to_frame(self) -> "pd.DataFrame":
        """The curve, with a row for each scale."""
        import pandas as pd

        return pd.DataFrame(self.curve._asdict()).set_index("k")

    def to_dict(self) -> dict[str, Any]:
        """The result as `corank dimension --json` prints it."""

        def plain(values: Array) -> list[Any]:
            return [value if np.isfinite(value) else None for value in values.tolist()]

        return {
            "format_version": JSON_VERSION,
            **vars(self),
            "range": list(self.range),
            "plateau": None if self.plateau is None else list(self.plateau),
            "curve": {name: plain(values) for name, values in self.curve._asdict().items()},
            "spectrum": plain(self.spectrum),
        }

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw dimension against scale. `corank.plot.spectrum` draws the eigenvalues."""
        from corank.dimension.figures import dimension

        return dimension(self, ax=ax)

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        pictures = []
        if detail is Detail.PAGE:
            from corank.dimension.figures import spectrum

            pictures.append(Picture("Dimension against scale", self.plot, 4.2))
            pictures.append(Picture("The spectrum", partial(spectrum, self), 4.2))
        answer = said(self.verdict, style="answer")
        return [answer, *pictures, _methods(self), _scales(self), said(*_notes(self), hang=2)]


def from_dict(stored: dict[str, Any]) -> Dimension:
    curve = {
        name: np.array(values, int if name == "k" else float)
        for name, values in stored["curve"].items()
    }
    parts = {field.name: stored[field.name] for field in fields(Dimension)}
    parts.update(curve=ScaleCurve(**curve), spectrum=np.array(stored["spectrum"], float))
    return Dimension(**parts)


def _titles(dimension: Dimension) -> dict[str, str]:
    return {"variance": f"{100 * dimension.variance:g}% of the variance", **_TITLES}


def _methods(dimension: Dimension) -> Drawn:
    """Set the answers of the linear and of the nonlinear methods side by side."""
    titles = _titles(dimension)
    answers = []
    for place, (name, value) in enumerate(dimension.methods.items()):
        digits = 0 if place < _LINEAR else 1
        answers.append([titles[name], "none" if value is None else f"{value:.{digits}f}"])
    linear = columns([["linear", ""], *answers[:_LINEAR]])
    nonlinear = columns([["nonlinear", ""], *answers[_LINEAR:]])
    side_by_side = [[a, " ", b] for a, b in zip([*linear, ""], nonlinear, strict=True)]
    return Drawn(columns(side_by_side, left=3))


def _scales(dimension: Dimension) -> Drawn:
    """Draw the curve as bars of letters."""
    first, last = dimension.plateau or (0, 0)
    curve = dimension.curve
    step = min(30 / curve.dimension.max(), 6)
    rows = [[f"{k:,}", f"{r:.3g}", f"{d:.1f}"] for k, r, d in zip(*curve[:3], strict=True)]
    lines = columns([["neighbours", "radius", "dimension"], *rows], left=0)
    for line, (k, value) in enumerate(zip(curve.k, curve.dimension, strict=True), 1):
        lines[line] += "  " + "#" * max(round(value * step), 1)
        if first <= k <= last:
            lines[line] += "  plateau"
    return Drawn(lines)


def _notes(dimension: Dimension) -> list[str]:
    titles = _titles(dimension)
    notes = []
    total = dimension.spectrum.sum()  # beyond float64 for extreme data
    if 0 < total < np.inf:
        held = ", ".join(f"{x:.0%}" for x in np.cumsum(dimension.spectrum[:10]) / total)
        notes.append(f"Variance in the first 1, 2, ... components: {held}.")
    notes += [f"No answer from {titles[name]}: {why}." for name, why in dimension.reasons.items()]
    return [*notes, *dimension.notes]

"""What `intrinsic_dimension` returns, and how it is shown."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from corank._base.arrays import Array
from corank._base.pickling import stored
from corank._base.text import columns, paragraph
from corank._base.version import JSON_VERSION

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
class Dimension:
    """How many dimensions the data has. `corank.intrinsic_dimension` makes it.

    `estimate` is the recommended number and `range` the numbers that the readings allow; it is
    no confidence interval. `plateau` gives the neighbourhood sizes between which `curve` is
    level, or None. `methods` has each method's own answer, or None with the cause in `reasons`.
    `spectrum` holds the covariance's eigenvalues above zero, falling.
    """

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
        """As `corank dimension --json` prints it."""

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
        """Dimension against scale. `corank.plot.spectrum` draws the eigenvalues."""
        from corank.plot import dimension

        return dimension(self, ax=ax)

    def __repr__(self) -> str:
        return as_text(self)


def from_dict(stored: dict[str, Any]) -> Dimension:
    curve = {
        name: np.array(values, int if name == "k" else float)
        for name, values in stored["curve"].items()
    }
    parts = {field.name: stored[field.name] for field in fields(Dimension)}
    parts.update(curve=ScaleCurve(**curve), spectrum=np.array(stored["spectrum"], float))
    return Dimension(**parts)


def as_text(dimension: Dimension, width: int = 88) -> str:
    titles = {"variance": f"{100 * dimension.variance:g}% of the variance", **_TITLES}
    answers = [
        [titles[name], "none" if value is None else f"{value:.{0 if i < _LINEAR else 1}f}"]
        for i, (name, value) in enumerate(dimension.methods.items())
    ]
    linear = columns([["linear", ""], *answers[:_LINEAR]])
    nonlinear = columns([["nonlinear", ""], *answers[_LINEAR:]])
    methods = columns([[a, " ", b] for a, b in zip([*linear, ""], nonlinear, strict=True)], left=3)

    first, last = dimension.plateau or (0, 0)
    curve = dimension.curve
    step = min(30 / dimension.curve.dimension.max(), 6)
    scales = columns(
        [["neighbours", "radius", "dimension"]]
        + [[f"{k:,}", f"{r:.3g}", f"{d:.1f}"] for k, r, d in zip(*curve[:3], strict=True)],
        left=0,
    )
    for line, (k, d) in enumerate(zip(curve.k, curve.dimension, strict=True), 1):
        scales[line] += (
            f"  {'#' * max(round(d * step), 1)}{'  plateau' if first <= k <= last else ''}"
        )

    total = dimension.spectrum.sum()  # beyond float64 for extreme data
    held = np.cumsum(dimension.spectrum[:10]) / total if 0 < total < np.inf else []
    notes = [
        *(
            [f"Variance in the first 1, 2, ... components: {', '.join(f'{x:.0%}' for x in held)}."]
            if len(held)
            else []
        ),
        *(f"No answer from {titles[name]}: {why}." for name, why in dimension.reasons.items()),
        *dimension.notes,
    ]
    parts = [paragraph(dimension.verdict, width), "\n".join(methods), "\n".join(scales)]
    return "\n\n".join([*parts, "\n".join(paragraph(note, width, "  ") for note in notes)])

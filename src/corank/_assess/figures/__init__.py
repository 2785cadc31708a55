"""The figures of a run, and `figure_of`, which draws one by its name for a file.

`lines` has the curves over K, `densities` the matrix and the Shepard diagram, `maps` the points.
"""

from matplotlib.figure import Figure

from corank._assess.figures import densities, lines, maps
from corank._assess.record import Record
from corank._core.measures.criteria import CRITERIA
from corank._show.figures import SIZE, Drawing, panels

OF_ALL: dict[str, Drawing] = {"r_nx": lines.r_nx, "balance": lines.balance, "recall": lines.recall}

OF_EACH: dict[str, Drawing] = {
    "shares": lines.shares,
    "matrix": densities.matrix,
    "shepard": densities.shepard,
    "points": maps.points,
    "structure": maps.structure,
}
KINDS_OF_FIGURE = [*OF_ALL, *OF_EACH, *(name for name, one in CRITERIA.items() if one.curve)]


def figure_of(source: Record, kind: str) -> Figure:
    """A panel for each embedding, if the kind shows only one. Any other name is a curve's."""
    if kind in OF_EACH:
        named = source.embeddings
        flat = {name: scores for name, scores in named.items() if scores.space.is_map}
        shown = flat if kind in ("points", "structure") and flat else named
        return panels(
            [(name, OF_EACH[kind], source.of_one(scores)) for name, scores in shown.items()]
        )
    entries = len(source.embeddings) + len(source.controls)
    figure = Figure(
        (SIZE[0] + 0.8 * (entries > 5), SIZE[1] + 0.1 * entries * (entries > 5)),
        layout="constrained",
    )
    if kind == "recall":
        lines.recall(source, target=source.run.options.target, ax=figure.subplots())
    elif (kind or "r_nx") in OF_ALL:
        OF_ALL[kind or "r_nx"](source, ax=figure.subplots())
    else:
        lines.curve(source, kind, ax=figure.subplots())
    return figure

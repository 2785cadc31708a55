"""Figures by name, as files. pyplot is not used, so no window opens and no state is kept."""

from matplotlib.figure import Figure

from corank import plot
from corank._assess.record import Record
from corank._show.figures import SIZE, Drawing, panels
from corank.dimension.result import Dimension

OF_ALL: dict[str, Drawing] = {"r_nx": plot.r_nx, "balance": plot.balance, "recall": plot.recall}

OF_EACH: dict[str, Drawing] = {
    name: getattr(plot, name) for name in ("shares", "matrix", "shepard", "points", "structure")
}

OF_DIMENSION: dict[str, Drawing] = {"dimension": plot.dimension, "spectrum": plot.spectrum}


def figure_of(source: Record | Dimension, kind: str) -> Figure:
    """A panel for each embedding, if the kind shows only one. Any other name is a curve's."""
    if isinstance(source, Dimension):
        kinds = [kind] if kind else list(OF_DIMENSION)
        return panels([("", OF_DIMENSION[one], source) for one in kinds])
    if kind in OF_EACH:
        named = source.embeddings
        maps = {name: scores for name, scores in named.items() if scores.space.is_map}
        shown = maps if kind in ("points", "structure") and maps else named
        return panels(
            [(name, OF_EACH[kind], source.of_one(scores)) for name, scores in shown.items()]
        )
    entries = len(source.embeddings) + len(source.controls)
    figure = Figure(
        (SIZE[0] + 0.8 * (entries > 5), SIZE[1] + 0.1 * entries * (entries > 5)),
        layout="constrained",
    )
    if kind == "recall":
        plot.recall(source, target=source.run.options.target, ax=figure.subplots())
    elif (kind or "r_nx") in OF_ALL:
        OF_ALL[kind or "r_nx"](source, ax=figure.subplots())
    else:
        plot.curve(source, kind, ax=figure.subplots())
    return figure

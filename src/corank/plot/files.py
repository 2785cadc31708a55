"""Figures by name, as files. pyplot is not used, so no window opens and no state is kept."""

import io
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from corank import plot
from corank._base.errors import InputError
from corank._base.files import PathLike, replacing
from corank._record.record import Record
from corank.dimension.result import Dimension
from corank.plot.style import SIZE, plain

Drawing = Callable[..., Any]
FORMATS = ("png", "svg", "pdf")
OF_ALL: dict[str, Drawing] = {"r_nx": plot.r_nx, "balance": plot.balance, "recall": plot.recall}
OF_EACH: dict[str, Drawing] = {
    name: getattr(plot, name) for name in ("shares", "matrix", "shepard", "points", "structure")
}
OF_DIMENSION: dict[str, Drawing] = {"dimension": plot.dimension, "spectrum": plot.spectrum}
_PANEL = (5.4, 4.4)


def format_of(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"{path}: a figure is written as .png, .svg or .pdf.")
    return suffix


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
    with rc_context({"svg.hashsalt": "corank"}):
        figure.savefig(
            content, format=format, dpi=dpi, metadata={"Date": None} if format == "svg" else None
        )
    return content.getvalue()


def write_figure(figure: Figure, path: PathLike) -> None:
    content = as_bytes(figure, format_of(path))
    with replacing(path) as file:
        file.write(content)

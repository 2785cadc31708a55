"""An embedding, coloured by each point's score."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from corank._assess.findings.find import kinds_in, lines_of
from corank._assess.findings.gaps import BRIDGING
from corank._assess.findings.misplaced import MISPLACED
from corank._assess.findings.overlaps import names_of, overlaps_of
from corank._assess.findings.structure import MapStructure
from corank._assess.findings.tears import TEAR
from corank._assess.frames import by_point, scored_rows
from corank._assess.record import Assessed, only_scores
from corank._assess.scores import Scores
from corank._core.arrays import Array, as_matrix, most_central
from corank._core.errors import InputError
from corank._core.graph.tuning import FALSE, UNCLEAR
from corank._core.spaces.spaces import MAP_DIMENSIONS
from corank._core.text import class_name
from corank._show.figures import (
    GREY,
    UNLABELLED,
    axes,
    colour_of,
    flat_view,
    legend,
    place_names,
    plain,
)

_TITLES = {"q_nx": "share of the {k:,} nearest that are kept", "auc": "the point's auc"}

# Tol's muted colours, without those near the red of the marks.
_COLOURS = ("#6699cc", "#44aa99", "#ddcc77", "#aa99dd", "#999933", "#88ccee", "#117733", "#332288")
_RED = "#cc3311"
_MOST_CLASSES = 20  # in the legend
_MOST_NAMES = 15
_MOST_OVERLAPS = 4


def points(
    result: Assessed,
    embedding: Any = None,
    *,
    score: str = "q_nx",
    k: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The map, with badly placed points dark.

    Points that a sample left out are grey, unless the run had `every_point=True`.

    Parameters
    ----------
    result
        An assessment, or a comparison of one embedding.
    embedding
        The coordinates. The result keeps those of up to 100,000 points; pass them to draw more.
    score
        A column of `pointwise`.
    k
        One of the run's K; the first by default.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import corank
    >>> X = corank.datasets.sphere(100).points
    >>> corank.plot.points(corank.assess(X, X[:, :2])).get_xlabel()
    'axis 1'
    """
    scores = only_scores(result)
    ax = axes(ax, (5.8, 4.5))
    columns = by_point(scores, k)
    if score not in columns:
        raise InputError(f"There is no score {score!r}. The names are: {', '.join(columns)}.")
    shown, places, is_even = coordinates_of(scores, embedding)
    shown = shown[is_even]
    places = places[is_even]
    values = np.full(scores.run.population, np.nan)
    values[scored_rows(scores)] = columns[score]
    values = values[shown]
    x, y, x_title, y_title = flat_view(places, on_sphere=scores.space.rules.is_on_sphere)

    known = np.isfinite(values)
    size = float(np.clip(12_000 / max(known.sum(), 1), 0.6, 28))
    style: dict[str, Any] = {"linewidths": 0, "rasterized": len(x) > 5000}
    if not known.all():
        ax.scatter(x[~known], y[~known], s=min(12_000 / len(x) + 0.3, 3), color="#c4c9cf", **style)
    order = np.random.default_rng(0).permutation(np.flatnonzero(known))  # no class lies on top
    low = 0 if score == "q_nx" else None
    dots = ax.scatter(
        x[order],
        y[order],
        s=size,
        c=values[order],
        cmap="viridis",
        vmin=low,
        vmax=1 if low == 0 else None,
        **style,
    )
    title = _TITLES.get(score, f"{score} at K = {{k:,}}").format(k=k or scores.run.k[0])
    ax.figure.colorbar(dots, ax=ax, label=title, shrink=0.85)
    part = (
        f" ({len(shown):,} of {scores.run.population:,} points)"
        if len(shown) < scores.run.population
        else ""
    )
    ax.set(xticks=[], yticks=[], xlabel=x_title + part, ylabel=y_title)
    if places.shape[1] > 1:
        ax.set_aspect("equal", adjustable="datalim")
    return ax


def coordinates_of(scores: Scores, embedding: Any) -> tuple[Array, Array, Array]:
    """Some points, their places, and which of them can be drawn without making false clumps."""
    if embedding is not None:
        places = np.asarray(as_matrix(embedding, "the embedding"), np.float64)
        places = places.reshape(len(places), -1)
        if len(places) == scores.run.n_points + len(scores.run.dropped_rows):
            places = np.delete(places, scores.run.dropped_rows, axis=0)
        if len(places) != scores.run.population or places.shape[1] > MAP_DIMENSIONS:
            raise InputError(
                f"A map of this run has {scores.run.population:,} rows and up to {MAP_DIMENSIONS} "
                f"columns, not the shape {places.shape}."
            )
        return np.arange(len(places)), places, np.ones(len(places), bool)
    if not scores.space.is_map:
        raise InputError(
            f"Only coordinates of up to {MAP_DIMENSIONS} dimensions make a map. "
            "For this embedding, plot recall or r_nx."
        )
    if scores.run.detail is None or scores.coordinates is None:
        wanted = "queries' coordinates" if scores.run.n_queries else "embedding"
        raise InputError(
            f"This run keeps no map of its rows. In Python, pass the {wanted} as well."
        )
    return scores.run.detail.points, scores.coordinates, scores.run.detail.evenly_drawn(scores.run)


def structure(result: Assessed, embedding: Any = None, *, ax: Axes | None = None) -> Axes:
    """The map, with its islands named, and its false gaps, tears, junctions and odd points marked.

    A colour is a class, if the run has labels. Otherwise, and wherever two of the data's
    populations overlap, it is a population, so that the overlap shows as two colours in one place.

    Parameters
    ----------
    result
        An assessment with `structure=True`, or such a comparison of one embedding.
    embedding
        The coordinates. The result keeps those of up to 100,000 points; pass them to draw more.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import corank
    >>> X = corank.datasets.sphere(100).points
    >>> corank.plot.structure(corank.assess(X, X[:, :2], structure=True)).get_xlabel()
    'axis 1'
    """
    scores = only_scores(result, with_structure=True)
    if not isinstance(found := scores.structure, MapStructure):
        why = found or "it needs a map, and a run with structure=True"
        raise InputError(f"This embedding has no structure to draw: {why}.")
    ax = axes(ax, (6.6, 6.2))
    shown, places, is_even = coordinates_of(scores, embedding)
    x, y, x_title, y_title = flat_view(places, on_sphere=scores.space.rules.is_on_sphere)
    flat = np.c_[x, y].astype(float)
    classes = _classes_to_colour(scores, found, shown)
    groups = found.populations[shown] if classes is None else classes
    palette = list(_COLOURS)
    size = float(np.clip(9000 / len(x), 0.6, 20))
    # Rare groups come last, so that they stay in sight. Large ones are drawn mixed.
    is_rare = np.bincount(groups + 1)[groups + 1] < len(x) / 30
    order = np.lexsort((np.random.default_rng(0).random(len(x)), is_rare))
    order = order[is_even[order]]
    keys: dict[str, Any] = {}
    if classes is not None and scores.run.labels is not None:
        names = scores.run.labels.names
        if len(names) > len(palette):  # the muted colours leave red and black to the marks
            palette = list(map(colour_of, range(len(names))))
        palette.append(UNLABELLED)
        for code in np.unique(classes[classes >= 0]) if len(names) <= _MOST_CLASSES else ():
            keys[plain(class_name(names[code]))] = Line2D(
                [], [], marker="o", ls="", color=palette[code]
            )
    colours = np.array(palette)[groups[order] % len(palette)]
    ax.scatter(x[order], y[order], s=size, c=colours, linewidths=0, rasterized=len(x) > 5000)

    if (misplaced := found.marks[MISPLACED][shown]).any():
        marks = ax.scatter(
            x[misplaced], y[misplaced], s=max(2 * size, 9), c="k", marker="x", linewidths=0.7
        )
        keys[f"misplaced ({found.marks[MISPLACED].sum():,}{found.among_tested})"] = marks
    if BRIDGING in found.marks and (bridging := found.marks[BRIDGING][shown]).any():
        keys[f"bridging ({found.marks[BRIDGING].sum():,}{found.among_tested})"] = ax.scatter(
            x[bridging],
            y[bridging],
            s=max(2 * size, 9),
            c="none",
            edgecolors="#444444",
            linewidths=0.5,
        )
    keys |= _rings(ax, found, flat, shown)
    keys |= _lines(ax, found, flat, shown)
    for overlap in overlaps_of(found)[:_MOST_OVERLAPS]:
        first, second = (plain(name, 24) for name in names_of(found, overlap))
        colour = (
            _COLOURS[overlap.first % len(_COLOURS)] if isinstance(overlap.first, int) else "none"
        )
        keys[f"overlap: {first} in {second}"] = Line2D([], [], marker="o", ls="", color=colour)
    if classes is None and groups.any():
        keys["a colour is a population of the data"] = Line2D([], [], ls="")
    if keys:
        legend(ax, list(keys.values()), list(keys), below=True, drop=0.07)
    ax.set(xticks=[], yticks=[], xlabel=x_title, ylabel=y_title)
    if places.shape[1] > 1:
        ax.set_aspect("equal", adjustable="datalim")
    ax.margins(0.1)
    _name(ax, found, flat, found.islands[shown])
    return ax


def _classes_to_colour(scores: Scores, found: MapStructure, shown: Array) -> Array | None:
    """The classes of the points that are shown, if they are known and hide no finding."""
    run = scores.run
    if run.labels is None or any(isinstance(one.first, int) for one in overlaps_of(found)):
        return None
    if run.exact:
        return np.asarray(run.labels.codes[shown], np.int64)
    if run.detail is not None and run.detail.classes is not None and shown is run.detail.points:
        return np.asarray(run.detail.classes, np.int64)
    return None


def _lines(ax: Axes, found: MapStructure, flat: Array, shown: Array) -> dict[str, Any]:
    false_gap = "extra gap" if found.is_assumed else "false gap"
    styles = {FALSE: (false_gap, _RED, "-"), UNCLEAR: ("unclear gap", GREY, ":")}
    keys = {}
    for kind, ends in lines_of(found, shown, flat):
        start, end = flat[list(ends)]
        if kind == TEAR:
            arc: dict[str, Any] = {"ls": "--", "lw": 1.4, "marker": "o", "ms": 9, "mfc": "none"}
            (keys[TEAR],) = ax.plot(*_arc(start, end).T, color=_RED, markevery=[0, -1], **arc)
        else:
            title, colour, dashes = styles[kind]
            (keys[title],) = ax.plot(
                *np.c_[start, end], color=colour, ls=dashes, lw=1.6, marker="."
            )
    return keys


def _arc(start: Array, end: Array) -> Array:
    """A bent line, since a straight one would cover an island that is drawn as a line."""
    along = np.linspace(0, 1, 30)[:, None]
    aside = (end - start)[::-1] * [1, -1]
    return np.asarray(start + along * (end - start) + along * (1 - along) * aside / 2)


def _rings(ax: Axes, found: MapStructure, flat: Array, shown: Array) -> dict[str, Any]:
    keys = {}
    for kind in kinds_in(found):
        for title, middle in kind.ringed(found, shown, flat):
            (keys[title],) = ax.plot(*middle, "o", ms=16, mfc="none", mec=_RED, mew=1.8)
    return keys


def _name(ax: Axes, found: MapStructure, flat: Array, islands: Array) -> None:
    named = np.unique(islands)[:_MOST_NAMES].tolist()
    anchors = []
    for island in named:
        own = flat[islands == island]
        anchors.append(own[most_central(own)])
    place_names(ax, np.array(anchors), [found.island_names[island] for island in named], flat)

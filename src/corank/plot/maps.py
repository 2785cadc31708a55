"""An embedding, coloured by each point's score."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from corank._base.arrays import Array, as_matrix
from corank._base.errors import InputError
from corank._record.frames import by_point, scored_rows
from corank._record.record import Source, only_scores
from corank._record.scores import Scores
from corank._spaces.spaces import MAP_DIMENSIONS
from corank.plot.style import axes

_TITLES = {"q_nx": "share of the {k:,} nearest that are kept", "auc": "the point's auc"}


def points(
    result: Source,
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


def flat_view(places: Array, *, on_sphere: bool) -> tuple[Array, Array, str, str]:
    if places.shape[1] == 1:
        return (
            places[:, 0],
            np.random.default_rng(0).random(len(places)),
            "axis 1",
            "spread at random",
        )
    if on_sphere:
        return places[:, 1], places[:, 0], "longitude", "latitude"
    return (
        places[:, 0],
        places[:, 1],
        "axis 1",
        "axis 2" + (" (axis 3 is not shown)" if places.shape[1] > 2 else ""),
    )

"""An embedding, coloured by each point's score."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from corank._base.arrays import Array, as_matrix
from corank._base.errors import InputError
from corank._record.scores import MAP_DIMENSIONS
from corank._results.results import Assessment, _Result
from corank.plot.style import axes, only

_TITLES = {"q_nx": "share of the {k:,} nearest that are kept", "auc": "the point's auc"}


def points(
    result: _Result,
    embedding: Any = None,
    *,
    score: str = "q_nx",
    k: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The map, with badly placed points dark. `score` is a column of `pointwise`.

    The result keeps the coordinates of up to 100,000 points; for all of more, pass `embedding`.
    Points that a sample left out are grey.
    """
    a, ax = only(result), axes(ax, (5.8, 4.5))
    scores = a.pointwise(k)
    if score not in scores:
        raise InputError(f"There is no score {score!r}. The names are: {', '.join(scores)}.")
    shown, places = _coordinates(a, embedding)
    values = np.full(a._run.population, np.nan)
    values[a.rows] = scores[score]
    values = values[shown]
    x, y, x_title, y_title = _view(places, a._scores.embedding.metric)

    known = np.isfinite(values)
    size = float(np.clip(12_000 / max(known.sum(), 1), 0.6, 28))
    style: dict[str, Any] = {"linewidths": 0, "rasterized": len(x) > 5000}
    if not known.all():
        ax.scatter(x[~known], y[~known], s=min(size, 3), color="#d9d9d9", **style)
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
    title = _TITLES.get(score, f"{score} at K = {{k:,}}").format(k=k or a.k[0])
    ax.figure.colorbar(dots, ax=ax, label=title, shrink=0.85)
    part = f" ({len(shown):,} of {a._run.population:,} points)" * (len(shown) < a._run.population)
    ax.set(xticks=[], yticks=[], xlabel=x_title + part, ylabel=y_title)
    if places.shape[1] > 1:
        ax.set_aspect("equal", adjustable="datalim")
    return ax


def _coordinates(a: Assessment, embedding: Any) -> tuple[Array, Array]:
    if embedding is not None:
        places = np.asarray(as_matrix(embedding, "the embedding"), np.float64)
        places = places.reshape(len(places), -1)
        if len(places) == a.n_points + len(a.dropped_rows):
            places = np.delete(places, a.dropped_rows, axis=0)
        if len(places) != a._run.population or places.shape[1] > MAP_DIMENSIONS:
            raise InputError(
                f"A map of this run has {a._run.population:,} rows and up to {MAP_DIMENSIONS} "
                f"columns, not the shape {places.shape}."
            )
        return np.arange(len(places)), places
    if not a._scores.embedding.is_map:
        raise InputError(
            f"Only coordinates of up to {MAP_DIMENSIONS} dimensions make a map. "
            "For this embedding, plot recall or r_nx."
        )
    if a._run.detail is None or a._scores.coordinates is None:
        wanted = "queries' coordinates" if a.n_queries else "embedding"
        raise InputError(
            f"This run keeps no map of its rows. In Python, pass the {wanted} as well."
        )
    return a._run.detail.points, a._scores.coordinates


def _view(places: Array, metric: str) -> tuple[Array, Array, str, str]:
    if places.shape[1] == 1:
        return (
            places[:, 0],
            np.random.default_rng(0).random(len(places)),
            "axis 1",
            "spread at random",
        )
    if metric == "haversine":
        return places[:, 1], places[:, 0], "longitude", "latitude"
    return (
        places[:, 0],
        places[:, 1],
        "axis 1",
        "axis 2" + " (axis 3 is not shown)" * (places.shape[1] > 2),
    )

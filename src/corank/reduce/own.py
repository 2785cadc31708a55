"""A user's own reducer: an estimator, or a function from the data to the coordinates."""

import inspect
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.manifold import TSNE
from sklearn.pipeline import Pipeline

from corank._core.arrays import Array
from corank._core.errors import InputError
from corank._core.spaces.metrics import MetricLike
from corank._core.spaces.spaces import Points, PointSpace, has_rows
from corank._core.text import quoted
from corank._read.prepare import one_space
from corank.reduce.base import Reducer
from corank.reduce.methods import takes_distances, vary_start
from corank.reduce.scaling import symmetric_matrix

_SEEDS = ("random_state", "seed")


def checked_own(name: str, method: Any) -> Any:
    """Return the user's method, unless it is neither an estimator nor a function.

    A class stands for its instance with no arguments.
    """
    if isinstance(method, type) and _is_estimator(method):
        return method()
    if not (_is_estimator(method) or callable(method)):
        raise InputError(
            f"The method {quoted(name)} is a {type(method).__name__}. Give a reducer's name, an "
            "estimator with fit_transform, or a function of the data."
        )
    return method


def parameters_of(method: Any) -> dict[str, Any]:
    """A method's parameters with their values.

    Those of a function are its parameters after the first.
    """
    if _is_estimator(method):
        return dict(method.get_params()) if hasattr(method, "get_params") else {}
    try:
        _, *further = inspect.signature(method).parameters.values()
    except ValueError:  # no signature, or no parameter
        return {}
    return {parameter.name: parameter.default for parameter in further}


def embed_own(
    data: Any,
    method: Any,
    settings: dict[str, Any],
    *,
    seed: int,
    n_components: int,
    metric: MetricLike,
    scale: bool,
    is_repeat: bool = False,
    **_: Any,
) -> Array:
    """Make a map with the user's own method.

    It gets what one of ours would: a copy of the data, the metric, the dimension and a seed.
    """
    space = one_space(data, metric, scale=scale)
    known = parameters_of(method)
    chosen: dict[str, Any] = {
        name: seed % 2**32 for name in known if name.rpartition("__")[2] in _SEEDS
    }
    last = f"{method.steps[-1][0]}__" if isinstance(method, Pipeline) else ""  # makes the map
    if f"{last}n_components" in known:
        chosen[f"{last}n_components"] = n_components
    matrix: Any = (space.values if has_rows(space) else symmetric_matrix(space)).copy()
    if not has_rows(space):
        chosen |= _for_distances(known) if _is_estimator(method) else {}
    elif not space.metric.is_euclidean:
        asked = metric if callable(metric) else space.metric.name
        if isinstance(method, Reducer) and takes_distances(method):
            matrix = Points(matrix, metric=asked)
        elif "metric" in known and known["metric"] != "precomputed":
            chosen["metric"] = asked
        elif space.metric.angular:
            matrix = unit_vectors(space)
    if not _is_estimator(method):
        return _usable(method(matrix, **chosen | settings), space.n)
    estimator = clone(method, safe=False)
    if chosen | settings:
        estimator.set_params(**chosen | settings)
    if is_repeat and isinstance(estimator, TSNE):
        vary_start(estimator, matrix, seed)
    if hasattr(estimator, "fit_transform"):
        return _usable(estimator.fit_transform(matrix), space.n)
    return _usable(estimator.fit(matrix), space.n)  # as openTSNE's does, it returns the map


def unit_vectors(space: PointSpace) -> Array:
    """Scale the rows to unit length, for a method that takes no metric.

    Their Euclidean distances then have the order of the angles.
    """
    rows = space.take(slice(None))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _is_estimator(method: Any) -> bool:
    return hasattr(method, "fit_transform") or hasattr(method, "fit")


def _for_distances(known: dict[str, Any]) -> dict[str, Any]:
    if any(str(value) == "precomputed" for value in known.values()):
        return {}
    if "metric" not in known:
        raise InputError(
            "The data are distances, and it has no parameter `metric` that could tell it so. "
            "Wrap it in a function, which gets their square matrix."
        )
    start = {"init": "random"} if str(known.get("init")) == "pca" else {}
    return {"metric": "precomputed", **start}


def _usable(returned: Any, n: int) -> Array:
    try:
        coordinates = np.array(returned, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"It returned a {type(returned).__name__}, not coordinates.") from None
    coordinates = coordinates[:, None] if coordinates.ndim == 1 else coordinates
    if coordinates.ndim != 2 or len(coordinates) != n:
        raise InputError(
            f"It returned the shape {coordinates.shape}, not a row for each of the {n:,} points."
        )
    if not (np.isfinite(coordinates).all() and np.ptp(coordinates, axis=0).any()):
        raise InputError("It gave no usable map: its coordinates are missing or all the same.")
    return coordinates

"""The table of reducers by name: ours, scikit-learn's and UMAP."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from corank import _options
from corank._arrays import Array
from corank._engine.lengths import Lengths
from corank._engine.threads import available_cores
from corank._errors import InputError
from corank._inputs import one_space
from corank._metrics import MetricLike
from corank._progress import Report
from corank._space import Distances, DistanceSpace, Points, Space
from corank.reduce.base import (
    Reducer,
    as_input_errors,
    check_memory,
    check_varies,
    components,
    dense,
)
from corank.reduce.graph import neighbour_graph
from corank.reduce.scaling import symmetric_matrix

Settings = dict[str, Any]


@dataclass(frozen=True)
class Method:
    home: str  # module and class
    takes_distances: bool = False  # and other metrics than the Euclidean
    squares: int = 0  # N x N arrays of float64 that it holds at once
    has_graph: bool = False
    extra: str | None = None
    defaults: Callable[[int], Settings] = lambda n: {}  # for this many points


def _neighbours(n: int) -> Settings:
    return {"n_neighbors": min(12, n - 1)}


METHODS = {
    "pca": Method("corank.reduce.PCA"),
    "local-pca": Method("corank.reduce.LocalPCA"),
    "ica": Method("corank.reduce.ICA"),
    "sammon": Method("corank.reduce.Sammon", takes_distances=True),
    "cca": Method("corank.reduce.CCA", takes_distances=True),
    "som": Method("corank.reduce.SOM"),
    "autoencoder": Method("corank.reduce.Autoencoder"),
    "kernel-pca": Method(
        "sklearn.decomposition.KernelPCA", squares=3, defaults=lambda n: {"kernel": "rbf"}
    ),
    "isomap": Method("sklearn.manifold.Isomap", True, 4, has_graph=True, defaults=_neighbours),
    "lle": Method("sklearn.manifold.LocallyLinearEmbedding", has_graph=True, defaults=_neighbours),
    "mds": Method("sklearn.manifold.MDS", True, 7, defaults=lambda n: {"init": "classical_mds"}),
    "tsne": Method(
        "sklearn.manifold.TSNE", True, defaults=lambda n: {"perplexity": min(30, (n - 1) / 3)}
    ),
    "umap": Method(
        "umap.UMAP",
        True,
        extra="umap",
        defaults=lambda n: {"n_neighbors": min(15, n - 1), "n_jobs": 1},
    ),
}


@dataclass(frozen=True, eq=False)
class Reduction:
    """What `embed` returns: a row of `coordinates` for each point, and the fitted `estimator`."""

    coordinates: Array
    estimator: Any
    _fitted_to: Any = field(default=None, repr=False)

    def facts(self) -> dict[str, Any]:
        """What the method says of its own fit, such as its reconstruction error."""
        ours = isinstance(self.estimator, Reducer)
        return self.estimator._facts(self._fitted_to) if ours else {}


def method_names() -> list[str]:
    """The names that `make` and `embed` take. "umap" needs the extra of that name."""
    return list(METHODS)


def make(method: str, **settings: Any) -> Any:
    """The named method's estimator, unfitted, with seed 0 unless `settings` says otherwise."""
    name, found = find_method(method)
    if found.extra and not find_spec(found.home.partition(".")[0]):
        raise InputError(f"{name} is not installed. Install corank with corank[{found.extra}].")
    module, _, title = found.home.rpartition(".")
    with warnings.catch_warnings(action="ignore", category=ImportWarning):
        estimator = getattr(import_module(module), title)()
    known = estimator.get_params()
    if unknown := settings.keys() - known.keys():
        raise InputError(
            f"{name} has no setting {min(unknown)!r}. Its settings are: {', '.join(known)}."
        )
    seeded = {"random_state": 0} if "random_state" in known else {}
    return estimator.set_params(**seeded | settings)


def embed(
    data: Any,
    method: str,
    *,
    n_components: int | float | str | None = None,
    metric: MetricLike = "euclidean",
    scale: bool = False,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | Report = True,
    **settings: Any,
) -> Reduction:
    """Reduce the data with the named method, after checking that the method can take it.

    The data and the options are as for `corank.assess`; `settings` go to the estimator. There are
    two components by default, and for ICA as many as the data has sources.
    """
    name, found = find_method(method)
    estimator = make(name, **settings)
    threads, seed = _options.thread_count(n_jobs, available_cores()), _options.seed(seed)
    streams = name == "pca"  # it scales by itself, without a copy
    space = one_space(data, metric, scale=scale and not streams, scaled_later=scale)
    given = isinstance(space, DistanceSpace)
    if space.metric_name != "euclidean" and not found.takes_distances:
        able = ", ".join(other for other, one in METHODS.items() if one.takes_distances)
        what = "given distances" if given else f"the {space.metric_name} metric"
        raise InputError(f"{name} needs Euclidean coordinates. For {what}, use one of: {able}.")

    ours = isinstance(estimator, Reducer)
    if n_components is None:
        n_components = estimator.n_components if ours else 2
    shared = {
        "n_components": n_components,
        "random_state": seed % 2**32,
        "n_jobs": threads,
        "progress": progress,
        "scale": scale and streams,
    }
    known = estimator.get_params()
    chosen = shared | found.defaults(space.n)
    estimator.set_params(**{key: chosen[key] for key in chosen.keys() & known.keys()} | settings)
    if ours:
        matrix = _for_ours(space, metric, data)
        return Reduction(estimator.fit_transform(matrix), estimator, matrix)

    matrix = _for_others(estimator, name, found, space, threads)
    if name == "kernel-pca" and "gamma" not in settings:
        # scikit-learn's default, 1 / columns, suits only columns of variance 1.
        estimator.set_params(gamma=0.5 / matrix.var(axis=0).sum())
    with as_input_errors():
        coordinates = np.asarray(estimator.fit_transform(matrix), np.float64)
    if name == "mds" and estimator.n_iter_ >= estimator.max_iter:
        warnings.warn("MDS has not converged. Raise max_iter.", ConvergenceWarning, stacklevel=2)
    return Reduction(coordinates, estimator)


def find_method(method: str) -> tuple[str, Method]:
    def plain(text: object) -> str:
        return "".join(filter(str.isalnum, str(text).lower()))

    for name, found in METHODS.items():
        if plain(name) == plain(method):
            return name, found
    raise InputError(f"Unknown method {method!r}. The names are: {', '.join(METHODS)}.")


def _for_ours(space: Space, metric: MetricLike, data: Any) -> Any:
    if isinstance(space, DistanceSpace):
        return Distances(space.values)
    if space.metric_name == "euclidean":
        return space.values
    return Points(space.values, metric=data.metric if isinstance(data, Points) else metric)


def _for_others(estimator: Any, name: str, method: Method, space: Space, threads: int) -> Array:
    """Check what the estimator would find out late or never, and give it the data in its form."""
    n = space.n
    components(estimator.n_components, n, space.n_features)
    if name == "tsne" and estimator.n_components > 3 and estimator.method != "exact":
        raise InputError("t-SNE makes at most 3 components, unless method='exact' is set.")
    exact = name == "tsne" and estimator.method == "exact"
    known = space.metric_name in ("euclidean", "manhattan", "cosine", "correlation")
    squares = max(method.squares, 4 * exact) + 2 * (not known)
    advice = "pca, sammon, cca and som need memory only in proportion to the points."
    check_memory(8 * squares * n * n, f"{name} of {n:,} points", advice)

    if isinstance(space, DistanceSpace):
        matrix = symmetric_matrix(space)
    elif known:
        matrix = dense(space.values)
    else:
        lengths = Lengths(space)
        matrix = lengths.tile(np.arange(n)) * lengths.scale
    check_varies(matrix)
    if method.has_graph and estimator.n_neighbors is not None:
        neighbour_graph(Lengths(space), estimator.n_neighbors, threads)
    if space.metric_name != "euclidean":
        estimator.set_params(metric=space.metric_name if known else "precomputed")
        if not known and getattr(estimator, "init", None) == "pca":
            estimator.set_params(init="random")
    return matrix

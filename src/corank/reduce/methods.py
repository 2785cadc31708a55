"""The table of reducers by name: ours, scikit-learn's, UMAP and PaCMAP."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import radius_neighbors_graph
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from corank._core import checks
from corank._core.arrays import Array, is_sparse
from corank._core.checks import DEFAULT_METRIC, is_chosen
from corank._core.engine.queries import Lengths
from corank._core.errors import InputError, silenced, warn
from corank._core.pickling import stored
from corank._core.progress import Report
from corank._core.spaces.metrics import MetricLike
from corank._core.spaces.spaces import Distances, Points, Space, has_rows
from corank._read.given import Given
from corank._read.prepare import as_problem
from corank._read.settle import metric_of_data, settle
from corank.reduce.base import Reducer, check_memory, check_varies, components, dense
from corank.reduce.scaling import (
    conditioning_for,
    neighbour_graph,
    refuse_pieces,
    rescaling,
    symmetric_matrix,
)

Settings = dict[str, Any]
SHAKE = 0.25  # of the spread along the first component


@dataclass(frozen=True)
class Method:
    home: str  # module and class
    takes_distances: bool = False  # and other metrics than the Euclidean
    squares: int = 0  # N x N arrays of float64 that it holds at once
    has_graph: bool = False
    extra: str | None = None
    defaults: Callable[[int], Settings] = lambda n: {}  # for this many points
    is_random: bool = True
    explores_up_to: float = 0  # points, for `explore` to choose it by itself
    caveat: str = ""  # said beside its scores
    keeps_units: bool = False  # its coordinates are in the data's

    @property
    def is_ours(self) -> bool:
        return self.home.startswith("corank.")


def _neighbours(n: int) -> Settings:
    return {"n_neighbors": min(12, n - 1)}


# `explore` runs them in this order.
METHODS = {
    "pca": Method("corank.reduce.PCA", is_random=False, explores_up_to=math.inf),
    "multiscale": Method(
        "corank.reduce.MultiscaleEmbedding",
        takes_distances=True,
        explores_up_to=math.inf,
        caveat="multiscale is corank's own reducer, and it aims at neighbours and layout too.",
    ),
    "cca": Method("corank.reduce.CCA", takes_distances=True, explores_up_to=20_000),
    "tsne": Method(
        "sklearn.manifold.TSNE",
        takes_distances=True,
        defaults=lambda n: {"perplexity": min(30, (n - 1) / 3)},
        explores_up_to=20_000,
    ),
    "umap": Method(
        "umap.UMAP",
        takes_distances=True,
        extra="umap",
        defaults=lambda n: {"n_neighbors": min(15, n - 1), "n_jobs": 1},
        explores_up_to=math.inf,
    ),
    "pacmap": Method(
        "pacmap.PaCMAP",
        extra="pacmap",
        defaults=lambda n: {"n_neighbors": min(10, max(n // 4, 1))},
    ),
    "sammon": Method("corank.reduce.Sammon", takes_distances=True, explores_up_to=5000),
    "isomap": Method(
        "sklearn.manifold.Isomap",
        takes_distances=True,
        squares=4,
        has_graph=True,
        defaults=_neighbours,
        is_random=False,
        explores_up_to=2000,
        keeps_units=True,
    ),
    "local-pca": Method("corank.reduce.LocalPCA"),
    "ica": Method("corank.reduce.ICA"),
    "som": Method("corank.reduce.SOM", is_random=False),
    "autoencoder": Method("corank.reduce.Autoencoder"),
    "kernel-pca": Method(
        "sklearn.decomposition.KernelPCA",
        squares=3,
        defaults=lambda n: {"kernel": "rbf"},
        is_random=False,
    ),
    "lle": Method(
        "sklearn.manifold.LocallyLinearEmbedding",
        has_graph=True,
        defaults=_neighbours,
        is_random=False,
    ),
    "mds": Method(
        "sklearn.manifold.MDS",
        takes_distances=True,
        squares=7,
        defaults=lambda n: {"init": "classical_mds", "n_init": 1},
        keeps_units=True,
    ),
}

# Options of `embed`, which are no settings of a method.
SHARED_SETTINGS = frozenset(
    ["n_components", "metric", "scale", "random_state", "n_jobs", "progress"]
)


@stored
@dataclass(frozen=True, eq=False)
class Reduction:
    """What `embed` returns: a row of `coordinates` for each point, and the fitted `estimator`.

    With `scale`, that is a pipeline whose first step standardises. It is one too where another
    library's method had to be given the data centred or rescaled.
    """

    coordinates: Array
    estimator: Any
    _fitted_to: Any = field(default=None, repr=False)

    def facts(self) -> dict[str, Any]:
        """What the method says of its own fit, such as its reconstruction error."""
        method = self.estimator[-1] if isinstance(self.estimator, Pipeline) else self.estimator
        return method._facts(self._fitted_to) if isinstance(method, Reducer) else {}


def method_names() -> list[str]:
    """The names that `make` and `embed` take. "umap" and "pacmap" need their extras.

    Returns
    -------
    list of str

    Examples
    --------
    >>> import corank
    >>> corank.reduce.method_names()[:2]
    ['pca', 'multiscale']
    """
    return list(METHODS)


def make(method: str, /, **settings: Any) -> Any:
    """The named method's estimator, unfitted, with seed 0 unless `settings` says otherwise.

    Parameters
    ----------
    method
        One of `method_names()`.
    **settings
        Parameters of its estimator.

    Returns
    -------
    estimator

    Examples
    --------
    >>> import corank
    >>> corank.reduce.make("t-SNE", perplexity=5).perplexity
    5
    """
    name, about = find_method(method)
    if not is_installed(about):
        raise InputError(f"{name} is not installed. Install corank with corank[{about.extra}].")
    module, _, title = about.home.rpartition(".")
    with silenced(ImportWarning):
        estimator = getattr(import_module(module), title)()
    known = estimator.get_params()
    if unknown := settings.keys() - known.keys():
        raise InputError(
            f"{name} has no setting {min(unknown)!r}. Its settings are: {', '.join(known)}."
        )
    seeded = {"random_state": 0} if "random_state" in known else {}
    return estimator.set_params(**seeded | about.defaults(1 << 30) | settings)


def embed(
    data: Any,
    method: str,
    /,
    *,
    n_components: int | float | str | None = None,
    metric: MetricLike = DEFAULT_METRIC,
    scale: bool = False,
    data_dims: int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | Report = True,
    _is_repeat: bool = False,
    **settings: Any,
) -> Reduction:
    """Reduce the data with the named method, after checking that the method can take it.

    Parameters
    ----------
    data, metric, scale, data_dims, seed, n_jobs, progress
        As for `corank.assess`.
    method
        One of `method_names()`.
    n_components
        Two by default, and for ICA as many as the data has sources. PCA also takes a share of
        the variance or a rule.
    **settings
        Parameters of the method's estimator.

    Returns
    -------
    Reduction

    Examples
    --------
    >>> import corank
    >>> corank.reduce.embed(corank.datasets.sphere(50).points, "pca").coordinates.shape
    (50, 2)
    """
    name, about = find_method(method)
    estimator = make(name, **settings)
    threads = checks.thread_count(n_jobs)
    seed = checks.seed(seed)
    streams = name == "pca"  # it scales by itself, without a copy
    given = Given(
        data=data,
        data_dims=data_dims,
        metric=metric,
        scale=scale and not streams,
        is_scaled_later=scale,
    )
    settled = settle(given)
    if not (is_chosen(settled.data.metric) or about.takes_distances):
        # And not the metric of an AnnData's neighbours.
        settled = replace(settled, data=replace(settled.data, metric="euclidean"))
    space = as_problem(settled, given).data
    metric = metric_of_data(settled.data)
    if not space.metric.is_euclidean and not about.takes_distances:
        able = ", ".join(other for other, rival in METHODS.items() if rival.takes_distances)
        what = f"the {space.metric.name} metric" if has_rows(space) else "given distances"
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
    chosen = shared | about.defaults(space.n)
    estimator.set_params(**{key: chosen[key] for key in chosen.keys() & known.keys()} | settings)
    if ours:
        matrix = _for_ours(space, metric)
        coordinates = estimator.fit_transform(matrix)
    else:
        matrix = _for_others(estimator, name, about, space, threads)
        if _is_repeat:
            vary_start(estimator, matrix, seed)
        coordinates, estimator = _fit_conditioned(estimator, name, matrix)
    if scale and not streams:
        raw = settled.data.table.values
        scaler = StandardScaler(with_mean=not is_sparse(raw)).fit(raw)
        estimator = Pipeline([("scale", scaler), (name, estimator)])
    return Reduction(coordinates, estimator, matrix)


def vary_start(estimator: Any, matrix: Array, seed: int) -> None:
    """Add noise from this seed to an estimator's start, if that is PCA.

    From PCA's start itself, t-SNE gives the same map for every seed.
    """
    if str(getattr(estimator, "init", None)) != "pca":
        return
    start = make("pca", n_components=estimator.n_components).fit_transform(matrix)
    noise = np.random.default_rng(seed).normal(0, SHAKE, start.shape)
    estimator.set_params(init=1e-4 * (start / start[:, 0].std() + noise))  # t-SNE's own size


def _fit_conditioned(estimator: Any, name: str, matrix: Array) -> tuple[Array, Any]:
    """The coordinates, and an estimator that places new points alike."""
    if (conditioning := conditioning_for(estimator, matrix)) is None:
        return _fit_other(estimator, name, matrix), estimator
    coordinates = _fit_other(estimator, name, conditioning.transform(matrix))
    steps = [("condition", conditioning), (name, estimator)]
    if METHODS[name].keeps_units:
        back = rescaling(np.zeros(coordinates.shape[1]), 1 / conditioning.scale_[0])
        coordinates = back.transform(coordinates)
        steps += [("restore", back)] if hasattr(estimator, "transform") else []
    return coordinates, Pipeline(steps)


def _fit_other(estimator: Any, name: str, matrix: Array) -> Array:
    if name == "kernel-pca" and estimator.gamma is None:
        # scikit-learn's default, 1 / columns, suits only columns of variance 1.
        estimator.set_params(gamma=0.5 / matrix.var(axis=0).sum())
    try:
        with silenced(message="(?s).*compatibility_layout"):  # UMAP's, on every run
            coordinates = np.asarray(estimator.fit_transform(matrix), np.float64)
    except ValueError as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{name} failed on this data with these settings: {cause}") from None
    if not (np.isfinite(coordinates).all() and np.ptp(coordinates, axis=0).any()):
        raise InputError(
            f"{name} gave no usable map: its coordinates are missing or all the same. "
            "Rescale the data, or change the settings."
        )
    if name == "mds" and estimator.n_iter_ >= estimator.max_iter:
        warn("MDS has not converged. Raise max_iter.", ConvergenceWarning)
    return coordinates


def takes_distances(reducer: Reducer) -> bool:
    able = (make(name) for name, one in METHODS.items() if one.is_ours and one.takes_distances)
    return isinstance(reducer, tuple(map(type, able)))


def is_installed(method: Method) -> bool:
    return not method.extra or find_spec(method.home.partition(".")[0]) is not None


def rows_to_assess(n: int) -> int | None:
    """The size of the sample where corank assesses a map unasked, or None for all rows."""
    return 2000 if n > 20_000 else None


def find_method(method: str) -> tuple[str, Method]:
    def plain(text: object) -> str:
        return "".join(filter(str.isalnum, str(text).lower()))

    for name, about in METHODS.items():
        if plain(name) == plain(method):
            return name, about
    raise InputError(f"Unknown method {method!r}. The names are: {', '.join(METHODS)}.")


def _for_ours(space: Space, metric: MetricLike) -> Any:
    if not has_rows(space):
        return Distances(space.values)
    if space.metric.is_euclidean:
        return space.values
    return Points(space.values, metric=metric)


def _for_others(estimator: Any, name: str, method: Method, space: Space, threads: int) -> Array:
    """Check what the estimator would find out late or never, and give it the data in its form."""
    n = space.n
    components(estimator.n_components, n, space.n_features)
    if name == "tsne" and estimator.n_components > 3 and estimator.method != "exact":
        raise InputError("t-SNE makes at most 3 components, unless method='exact' is set.")
    exact = name == "tsne" and estimator.method == "exact"
    known = space.metric.name in ("euclidean", "manhattan", "cosine", "correlation")
    squares = max(method.squares, 4 * exact) + 2 * (not known)
    advice = "pca, sammon, cca and som need memory only in proportion to the points."
    check_memory(8 * squares * n * n, f"{name} of {n:,} points", advice)

    if not has_rows(space):
        matrix = symmetric_matrix(space)
    elif known:
        matrix = dense(space.values)
    else:
        lengths = Lengths(space)
        matrix = lengths.tile(np.arange(n)) * lengths.scale
    check_varies(matrix)
    if method.has_graph and estimator.n_neighbors is not None:
        neighbour_graph(Lengths(space), estimator.n_neighbors, threads)
    elif method.has_graph and (radius := getattr(estimator, "radius", None)) is not None:
        graph = radius_neighbors_graph(
            matrix, radius, metric=space.metric.name if known else "precomputed"
        )
        refuse_pieces(graph, f"the neighbours within {radius:g}", "radius")
    if not space.metric.is_euclidean:
        estimator.set_params(metric=space.metric.name if known else "precomputed")
        if not known and getattr(estimator, "init", None) == "pca":
            estimator.set_params(init="random")
    return matrix

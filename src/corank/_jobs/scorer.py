"""A criterion as a scorer for scikit-learn's model selection."""

from collections.abc import Callable
from functools import partial
from typing import Any

from corank._base import checks as _options
from corank._base.arrays import as_matrix
from corank._base.checks import DEFAULT_K, whole_number
from corank._base.errors import InputError
from corank._jobs.assess import assess, check_option_names
from corank._spaces.metrics import PRECOMPUTED, is_precomputed
from corank._spaces.spaces import Points

_SIGNS = {
    "auc": 1,
    "trustworthiness": 1,
    "continuity": 1,
    "q_nx": 1,
    "r_nx": 1,
    "lcmc": 1,
    "mrre_intrusion": -1,
    "mrre_extrusion": -1,
}


def scorer(criterion: str = "auc", *, k: int | None = None, **options: Any) -> Callable[..., float]:
    """A function of (estimator, X) for `GridSearchCV(scoring=...)`. Greater is better.

    It assesses `estimator.transform(X)`. An estimator that cannot place new points, such as t-SNE,
    is fitted to X anew. The rank errors are negated. Further options are those of `assess`.

    >>> import corank
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.decomposition import PCA
    >>> from sklearn.model_selection import GridSearchCV
    >>> search = GridSearchCV(PCA(), {"n_components": [1, 2, 3]}, scoring=corank.scorer("auc"))
    >>> search.fit(load_wine().data).best_params_
    {'n_components': 3}
    """
    # Checked now: during a search, scikit-learn turns errors into scores of NaN.
    if criterion not in _SIGNS:
        raise InputError(f"Unknown criterion {criterion!r}. The names are: {', '.join(_SIGNS)}.")
    check_option_names("scorer", options)
    if criterion == "auc" and options.get("up_to_k") is not None:
        raise InputError("There is no auc under up_to_k. Choose another criterion.")
    for name in ("metric", "embedding_metric"):
        Points(None, metric=options.get(name, "euclidean"))
    seed = _options.seed(options.get("seed", 0))
    _options.tie_seed(options.get("ties", "index"), seed)
    _options.exponent_pairs(options.get("weights", ()))
    _options.thread_count(options.get("n_jobs"))
    if options.get("tolerance") is not None:
        _options.half_width(options["tolerance"])
    for name, least in (("sample", 2), ("up_to_k", 1)):
        if options.get(name) is not None:
            whole_number(name, options[name], least, 2**31)
    if k is not None:
        whole_number("K", k, 1, 2**31)
    return partial(_score, criterion, {"progress": False, "k": k, **options})


def _score(criterion: str, options: dict[str, Any], estimator: Any, X: Any, y: Any = None) -> float:
    from sklearn.base import clone

    if _takes_pairs(estimator) or is_precomputed(options.get("metric", "")):
        _check_own_distances(X)
        options = options | {"metric": PRECOMPUTED}
    embedded = (
        estimator.transform(X)
        if hasattr(estimator, "transform")
        else clone(estimator).fit_transform(X)
    )
    if criterion == "auc":
        return float(assess(X, embedded, **options).auc or 0.0)
    reach = options["k"] or min(DEFAULT_K, embedded.shape[0] - 1)
    a = assess(X, embedded, **{"up_to_k": reach, **options})
    return float(_SIGNS[criterion] * getattr(a, criterion).at(a.k[0]))


def _takes_pairs(estimator: Any) -> bool:
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return any(
        name.rpartition("__")[2] in ("metric", "dissimilarity", "kernel", "affinity")
        and is_precomputed(value)
        for name, value in settings.items()
    )


def _check_own_distances(X: Any) -> None:
    """A fold gets the distances from its test points to its training points, and not its own."""
    block = as_matrix(X, "the data")
    is_square = block.ndim == 2 and block.shape[0] == block.shape[1]
    if not (is_square and abs(block.diagonal()).max() <= 1e-6 * abs(block).max()):
        raise InputError(
            "The estimator takes precomputed pairs, and the scorer was not given the distances "
            "among the test points. Train and test on all points, with cv=[(rows, rows)], "
            "or give the estimator coordinates."
        )

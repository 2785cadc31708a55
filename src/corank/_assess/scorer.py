"""A criterion as a scorer for scikit-learn's model selection."""

import inspect
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from corank._assess.assess import assess, options_in
from corank._assess.gates import (
    check_shortlist,
    criterion_names,
    direction_of,
    is_criterion,
    value_of,
)
from corank._assess.numbers import (
    HIGHER,
    KNN_ACCURACY,
    LOWER,
    SECONDS,
    MapNumbers,
    is_lower_better,
    name_and_k,
)
from corank._assess.options import DEFAULT_K
from corank._assess.record import only_scores
from corank._core import checks
from corank._core.arrays import as_matrix
from corank._core.checks import AUTO, DEFAULT_METRIC, is_chosen, whole_number
from corank._core.errors import InputError
from corank._core.pickling import stored
from corank._core.spaces.metrics import PRECOMPUTED, MetricLike, is_precomputed
from corank._core.spaces.spaces import Points


def scorer(criterion: str = "auc", *, k: int | None = None, **options: Any) -> Callable[..., float]:
    """A function of (estimator, X) for `GridSearchCV(scoring=...)`. Greater is better.

    It assesses `estimator.transform(X)`. An estimator that cannot place new points, such as t-SNE,
    is fitted to X anew. What is better when lower, such as stress or a rank error, is negated.

    Scores depend on the size of the fold: among fewer points, neighbours are easier to keep. So
    compare only scores from folds of one size, and none with that of the whole data.

    Parameters
    ----------
    criterion
        "auc", or a criterion at K, such as "trustworthiness" or "q_nx". `recall@100` is the share
        of the K nearest that a shortlist of 100 holds. Or any number that `benchmark` ranks by,
        such as "merit", "layout" or "knn_accuracy", which takes its classes from `y`.
    k
        The neighbourhood size; 12 by default.
    **options
        As for `assess`.

    Returns
    -------
    callable

    Examples
    --------
    >>> import corank
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.decomposition import PCA
    >>> from sklearn.model_selection import GridSearchCV
    >>> search = GridSearchCV(PCA(), {"n_components": [1, 2, 3]}, scoring=corank.scorer("auc"))
    >>> search.fit(load_wine().data).best_params_
    {'n_components': 3}
    """
    # Checked now: during a search, scikit-learn turns errors into scores of NaN.
    if not is_criterion(criterion):
        if (number := name_and_k(criterion)) is None:
            names = ", ".join(dict.fromkeys([*criterion_names(), *HIGHER, *LOWER]))
            raise InputError(f"Unknown criterion {criterion!r}. The names are: {names}.")
        if None not in (k, number[1]) and k != number[1]:
            raise InputError(f"{criterion} names another K than k={k}. Give only one.")
        criterion = number[0]
        k = number[1] or k
    inspect.signature(assess).bind_partial(None, None, **options)
    if criterion == "auc" and options.get("up_to_k") is not None:
        raise InputError("There is no auc under up_to_k. Choose another criterion.")
    for name in ("metric", "embedding_metric"):
        Points(None, metric=options[name] if is_chosen(options.get(name, AUTO)) else "euclidean")
    checks.thread_count(options.get("n_jobs"))
    size = None if k is None else whole_number("K", k, 1, 2**31)
    options_in(options | {"k": size}).for_ranks(2**31, 2**31)
    check_shortlist(criterion, k or DEFAULT_K)
    return partial(_score, criterion, {"progress": False, "k": k, **options})


@stored
def _score(criterion: str, options: dict[str, Any], estimator: Any, X: Any, y: Any = None) -> float:
    from sklearn.base import clone

    if _takes_pairs(estimator) or is_precomputed(options.get("metric", "")):
        _check_own_distances(X)
        options = options | {"metric": PRECOMPUTED}
    began = time.perf_counter()
    embedded = (
        estimator.transform(X)
        if hasattr(estimator, "transform")
        else clone(estimator).fit_transform(X)
    )
    if criterion == SECONDS:
        return began - time.perf_counter()
    X = _as_in_scikit_learn(X, options.get("metric", DEFAULT_METRIC))
    embedded = _as_in_scikit_learn(embedded, options.get("embedding_metric", DEFAULT_METRIC))
    if criterion == "auc":
        return float(assess(X, embedded, **options).auc or 0.0)
    if not is_criterion(criterion):
        return _number(criterion, X, embedded, y, options)
    reach = options["k"] or min(DEFAULT_K, embedded.values.shape[0] - 1)
    scores = only_scores(assess(X, embedded, **{"up_to_k": reach, **options}))
    return direction_of(criterion) * value_of(scores, criterion, scores.run.k[0])


def _number(name: str, X: Points, embedded: Points, y: Any, options: dict[str, Any]) -> float:
    """Measure one of the numbers of `benchmark`, with `y` as the labels if it holds classes."""
    from sklearn.utils.multiclass import type_of_target

    if y is not None and type_of_target(y) in ("binary", "multiclass"):
        options = {"labels": np.ravel(y)} | options
    if name == KNN_ACCURACY and options.get("labels") is None:
        raise InputError("knn_accuracy needs classes. Pass them as y, as in search.fit(X, y).")
    options = {"controls": "sampled"} | options  # which finds clusters where there are no labels
    result = assess(X, embedded, **options)
    value = MapNumbers(result, checks.thread_count(options.get("n_jobs"))).of(name, result.k[0])
    if value is None:
        raise InputError(f"This embedding has no {name}.")
    return float(-value if is_lower_better(name) else value)


def _as_in_scikit_learn(values: Any, metric: MetricLike) -> Points:
    """Wrap values as points in the way that scikit-learn reads them.

    Every column counts, and rows match by position, as they did for the estimator.
    """
    return Points(
        as_matrix(values, "the data"), metric=metric if is_chosen(metric) else DEFAULT_METRIC
    )


def _takes_pairs(estimator: Any) -> bool:
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return any(
        name.rpartition("__")[2] in ("metric", "dissimilarity", "kernel", "affinity")
        and is_precomputed(value)
        for name, value in settings.items()
    )


def _check_own_distances(X: Any) -> None:
    """Refuse a matrix that is not of the distances among its own rows.

    A fold gets the distances from its test points to its training points, and not its own.
    """
    block = as_matrix(X, "the data")
    is_square = block.ndim == 2 and block.shape[0] == block.shape[1]
    if not (is_square and abs(block.diagonal()).max() <= 1e-6 * abs(block).max()):
        raise InputError(
            "The estimator takes precomputed pairs, and the scorer was not given the distances "
            "among the test points. Train and test on all points, with cv=[(rows, rows)], "
            "or give the estimator coordinates."
        )

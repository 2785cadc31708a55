"""A criterion as a scorer for scikit-learn's model selection."""

from collections.abc import Callable
from functools import partial
from typing import Any

from corank._assess import assess, check_option_names
from corank._errors import InputError
from corank._options import DEFAULT_K, whole_number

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
    if k is not None:
        whole_number("K", k, 1, 2**31)
    return partial(_score, criterion, {"progress": False, "k": k, **options})


def _score(criterion: str, options: dict[str, Any], estimator: Any, X: Any, y: Any = None) -> float:
    from sklearn.base import clone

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

"""assess and compare, and what their options mean."""

from collections.abc import Iterable, Mapping
from typing import Any

from corank._base.checks import DEFAULT_METRIC
from corank._base.errors import InputError
from corank._base.files import PathLike
from corank._base.progress import Report
from corank._measures.criteria import Weights
from corank._results.results import Assessment, Comparison
from corank._run.run import run_assessment
from corank._spaces.metrics import MetricLike


def assess(
    data: Any,
    embedding: Any,
    *,
    k: int | Iterable[int] | None = None,
    metric: MetricLike = DEFAULT_METRIC,
    embedding_metric: MetricLike = DEFAULT_METRIC,
    scale: bool = False,
    up_to_k: int | None = None,
    sample: int | None = None,
    tolerance: float | None = None,
    seed: int = 0,
    ties: str = "index",
    weights: Iterable[Weights] = (),
    labels: Any = None,
    controls: bool = False,
    queries: tuple[Any, Any] | None = None,
    drop_missing: bool = False,
    n_jobs: int | None = None,
    backend: Any = None,
    checkpoint: PathLike | None = None,
    progress: bool | Report = True,
) -> Assessment:
    """Measure what an embedding kept of the data's neighbourhoods, exactly and at every size K.

    Parameters
    ----------
    data, embedding
        One row for each point: arrays, DataFrames, sparse matrices, memory maps or `Table`s.
        Either may be `Points` with a metric of its own, or `Distances`.
    k
        The K at which each point's own scores and recall are kept: one or several. The default is
        12, or less for little data. The curves hold every K regardless.
    metric, embedding_metric
        A name, or a function of two vectors.
    scale
        Standardise the data's columns first.
    up_to_k
        Stop the curves at this K, which is faster. There is then no auc.
    sample
        Rank only this many rows, drawn at random, each still against all points. Every curve and
        auc then has a 95% interval.
    tolerance
        Sample rows until the interval of auc has this half-width, such as 0.005. With `sample`,
        start from that many.
    seed
        For everything that is random.
    ties
        Of equally distant points the one in the earlier row comes first ("index"), or they are
        shuffled, independently in the two spaces ("random").
    weights
        Exponents (v, w) for `w_lt` and `w_ut`, beside (0, 0) and (1, 1).
    labels
        A class for each point, or the name of a column of a `Table`'s annotations. They give
        `classes`, `knn_gain` and the correlation of centroid distances. Some may be missing.
    controls
        Also assess, in the same pass, PCA to the same dimension and, for up to three dimensions,
        the embedding shuffled within clusters: those of `labels`, or else found ones.
    queries
        A pair: separate rows for the data and for the embedding. Each query is ranked against all
        points, and scores are means over the queries, to which any `labels` then belong.
    drop_missing
        Leave out the points that have NaN in the data or in any embedding. `dropped_rows` has them.
    n_jobs
        Threads; all cores by default. The result does not depend on it.
    backend
        A `dask.distributed.Client` whose workers rank the rows, to the very same result.
    checkpoint
        A file that keeps the run's progress. After any stop, the same call goes on from it.
    progress
        Whether a long run reports on standard error, or a function of (rows done, rows in all).

    Examples
    --------
    >>> import corank
    >>> a = corank.assess([0, 1, 4, 9, 16], [0, 4, 16, 1, 9])
    >>> round(a.trustworthiness.at(1), 6), round(a.continuity.at(2), 6)
    (0.2, 0.333333)

    References
    ----------
    J. A. Lee and M. Verleysen, "Rank-based quality assessment of nonlinear dimensionality
    reduction", 2008.
    """
    options = {name: value for name, value in locals().items() if name in _defaults()}
    run, scores = run_assessment(data, {"embedding": embedding}, alone=True, **options)
    return Assessment(run, *scores)


def compare(data: Any, embeddings: Mapping[str, Any], **options: Any) -> Comparison:
    """Assess several embeddings of the same data, which is ranked only once.

    `embeddings` maps names to embeddings. The options are those of `assess`; the second of
    `queries` maps the same names to each embedding's queries.

    >>> import corank
    >>> c = corank.compare([0, 1, 3, 10], {"mixed": [0, 10, 3, 1], "scaled": [0, 2, 6, 20]})
    >>> c.ranking, c["mixed"].auc
    (['scaled', 'mixed'], -0.5)
    """
    if not isinstance(embeddings, Mapping) or not embeddings:
        raise InputError('Give the embeddings by name, such as {"umap": U, "tsne": T}.')
    if not all(isinstance(name, str) for name in embeddings):
        raise InputError(f"The names of embeddings must be strings, not {list(embeddings)!r}.")
    check_option_names("compare", options)
    run, scores = run_assessment(data, dict(embeddings), alone=False, **_defaults() | options)
    return Comparison(run, dict(zip(embeddings, scores, strict=True)))


def _defaults() -> dict[str, Any]:
    return assess.__kwdefaults__ or {}


def check_option_names(function: str, options: dict[str, Any]) -> None:
    if unknown := options.keys() - _defaults().keys():
        raise TypeError(f"{function}() got an unexpected keyword argument {min(unknown)!r}")

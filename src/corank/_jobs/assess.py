"""assess and compare, and what their options mean."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from corank._base import checks
from corank._base.checks import DEFAULT_METRIC, TARGET
from corank._base.errors import InputError, noting_warnings
from corank._base.files import PathLike
from corank._base.progress import Report
from corank._base.text import some, visible
from corank._engine.backends.choice import check_backend
from corank._inputs.prepare import prepare
from corank._record.options import Options, Weights
from corank._record.record import ALONE, Provenance, Record
from corank._results import Assessment, Comparison
from corank._results.dimension import LazyDimension
from corank._results.neighbours import HeldInputs
from corank._run.ranking import Means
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
    batch: Any = None,
    controls: bool | Literal["sampled"] = False,
    structure: bool = False,
    every_point: bool = False,
    queries: tuple[Any, Any] | None = None,
    drop_missing: bool = False,
    target: float = TARGET,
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
        Either may be `Points` with a metric of its own, `Distances` or `Neighbours`.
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
    batch
        A batch for each point, given as `labels` are. `batches` then says whether the embedding
        mixes them more or less than the data does.
    controls
        Also assess, in the same pass, PCA to the same dimension and, for up to three dimensions,
        the embedding shuffled within clusters: those of `labels`, or else found ones. With
        "sampled", an exact run of more than 20,000 points scores them on 1,000 rows.
    structure
        For a map, also find which gaps are real, which groups overlap and which points are
        misplaced. The result's `structure` has them.
    every_point
        In a sample, also give every point its own exact scores at each K of `k`. That takes as
        long as a run with `up_to_k`.
    queries
        A pair: separate rows for the data and for the embedding. Each query is ranked against all
        points, and scores are means over the queries, to which any `labels` then belong.
        Intervals are then for queries to come. `Neighbours` answer the queries, and take None.
    drop_missing
        Leave out the points that have NaN in the data or in any embedding. `dropped_rows` has them.
    target
        The recall that a shortlist must reach, in tables, verdicts and the report.
    n_jobs
        Threads; all cores by default. The result does not depend on it.
    backend
        Who ranks the rows, to the very same result: a `dask.distributed.Client`, or "cuda" (or
        "cuda:1") for a GPU through PyTorch. "cpu" runs the GPU's code on CPU tensors, slowly.
    checkpoint
        A file that keeps the run's progress. After any stop, the same call goes on from it.
    progress
        Whether a long run reports on standard error, or a function of (rows done, rows in all).

    Returns
    -------
    Assessment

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
    options = Options(
        k=k,
        up_to_k=up_to_k,
        weights=weights,
        sample=sample,
        tolerance=tolerance,
        seed=seed,
        ties=ties,
        controls=controls,
        structure=structure,
        every_point=every_point,
        scale=scale,
        drop_missing=drop_missing,
        target=target,
    )
    given = Given(data, {ALONE: embedding}, metric, embedding_metric, labels, batch, queries)
    means = Means(checks.thread_count(n_jobs), backend, checkpoint, progress)
    return Assessment(*_measure(given, options, means, is_comparison=False))


def compare(
    data: Any,
    embeddings: Mapping[str, Any],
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
    batch: Any = None,
    controls: bool | Literal["sampled"] = False,
    structure: bool = False,
    every_point: bool = False,
    queries: tuple[Any, Any] | None = None,
    drop_missing: bool = False,
    target: float = TARGET,
    n_jobs: int | None = None,
    backend: Any = None,
    checkpoint: PathLike | None = None,
    progress: bool | Report = True,
) -> Comparison:
    """Assess several embeddings of the same data, which is ranked only once.

    Parameters
    ----------
    data
        As for `assess`.
    embeddings
        Each embedding by its name.
    k, metric, embedding_metric, scale, up_to_k, sample, tolerance, seed, ties, weights
        As for `assess`.
    labels, batch, controls, structure, every_point, drop_missing, target
        As for `assess`.
    n_jobs, backend, checkpoint, progress
        As for `assess`.
    queries
        A pair: the data's queries, and each embedding's by the same names.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import corank
    >>> c = corank.compare([0, 1, 3, 10], {"mixed": [0, 10, 3, 1], "scaled": [0, 2, 6, 20]})
    >>> c.ranking, c["mixed"].auc
    (['scaled', 'mixed'], -0.5)
    """
    if not isinstance(embeddings, Mapping) or not embeddings:
        raise InputError('Give the embeddings by name, such as {"umap": U, "tsne": T}.')
    if not all(isinstance(name, str) for name in embeddings):
        raise InputError(f"The names of embeddings must be strings, not {list(embeddings)!r}.")
    options = Options(
        k=k,
        up_to_k=up_to_k,
        weights=weights,
        sample=sample,
        tolerance=tolerance,
        seed=seed,
        ties=ties,
        controls=controls,
        structure=structure,
        every_point=every_point,
        scale=scale,
        drop_missing=drop_missing,
        target=target,
    )
    given = Given(data, embeddings, metric, embedding_metric, labels, batch, queries)
    means = Means(checks.thread_count(n_jobs), backend, checkpoint, progress)
    return Comparison(*_measure(given, options, means, is_comparison=True))


class Given(NamedTuple):
    data: Any
    embeddings: Mapping[str, Any]
    metric: MetricLike
    embedding_metric: MetricLike
    labels: Any
    batch: Any
    queries: Any


def _measure(
    given: Given, options: Options, means: Means, *, is_comparison: bool
) -> tuple[Record, LazyDimension, HeldInputs]:
    check_backend(means.backend)
    names = list(given.embeddings)
    titled = {
        f"the embedding '{visible(name)}'" if is_comparison else "the embedding": embedding
        for name, embedding in given.embeddings.items()
    }
    with noting_warnings() as warnings:
        inputs = prepare(
            given.data,
            titled,
            given.metric,
            given.embedding_metric,
            scale=options.scale,
            labels=given.labels,
            batch=given.batch,
            queries=None if given.queries is None else _each_query(given.queries, names),
            drop_missing=options.drop_missing,
            takes_lists=True,
        )
        scores = run_assessment(inputs, names, options, means)
    record = Record(
        run=scores[names[0]].run,
        embeddings=scores,
        is_comparison=is_comparison,
        provenance=Provenance(inputs=inputs.sources, origin=inputs.origin, warnings=warnings),
    )
    return record, LazyDimension.of(inputs.spaces[0], options.seed), HeldInputs.of(inputs, names)


def _each_query(queries: Any, names: list[str]) -> list[Any]:
    """The data's, and then each embedding's."""
    if not isinstance(queries, tuple | list) or len(queries) != 2:
        raise InputError("queries must be a pair: the queries in the data, and in the embedding.")
    in_data, embedded = queries
    if embedded is None or (not isinstance(embedded, Mapping) and len(names) == 1):
        return [in_data, *[embedded] * len(names)]
    if not isinstance(embedded, Mapping) or set(embedded) != set(names):
        raise InputError(
            "The second of queries must map each embedding's name to its queries: "
            f"{some(names, 9)}."
        )
    return [in_data, *(embedded[name] for name in names)]

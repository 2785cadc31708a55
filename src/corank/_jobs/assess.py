"""assess and compare, and what their options mean."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any, Literal

from corank._base import checks
from corank._base.checks import AUTO, DEFAULT_METRIC, TARGET
from corank._base.errors import InputError, noting_warnings
from corank._base.files import PathLike
from corank._base.progress import Report
from corank._base.text import some
from corank._engine.backends.choice import check_backend
from corank._inputs.given import ALONE, Given
from corank._inputs.prepare import prepare
from corank._inputs.problem import Problem
from corank._jobs.small_inputs import with_small_vectors_decoded
from corank._record.options import Options, Weights
from corank._results import Assessment, Comparison
from corank._results.pending import Pending
from corank._results.results import with_provenance
from corank._run.plan import Execution
from corank._run.run import assess_problem
from corank._spaces.metrics import MetricLike

_OF_INPUTS = (
    "data",
    "metric",
    "embedding_metric",
    "labels",
    "batch",
    "relevance",
    "match",
    "scale",
    "drop_missing",
)


def assess(
    data: Any,
    embedding: Any,
    *,
    k: int | Iterable[int] | None = None,
    metric: MetricLike = DEFAULT_METRIC,
    embedding_metric: MetricLike = AUTO,
    scale: bool = False,
    up_to_k: int | None = None,
    sample: int | None = None,
    tolerance: float | None = None,
    quick: bool = False,
    seed: int = 0,
    ties: str = "auto",
    weights: Iterable[Weights] = (),
    labels: Any = None,
    batch: Any = None,
    controls: bool | Literal["sampled"] = False,
    structure: bool | None = None,
    every_point: bool = False,
    queries: tuple[Any, Any] | None = None,
    relevance: Mapping[Any, Mapping[Any, float]] | PathLike | None = None,
    match: str = "names",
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
        One row for each point: arrays, DataFrames, sparse matrices, memory maps or a `Table`.
        Either may be `Points` with a metric of its own, `Distances` or `Neighbours`. The
        embedding may also be `SmallVectors`, which take the data's queries.
    k
        The K at which each point's own scores and recall are kept: one or several. The default is
        12, or less for little data. The curves hold every K regardless.
    metric, embedding_metric
        A name, or a function of two vectors. An embedding's "auto" is Euclidean, except under the
        data's cosine, dot, correlation or Manhattan: then an embedding of 16 columns or more, or
        as wide as the data, takes the data's metric.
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
    quick
        Estimate the whole verdict in seconds, even of a million points. It ranks 1,000 rows, or
        `sample` rows, and takes their far ranks from thinned sets of the points.
    seed
        For everything that is random.
    ties
        Of equally distant points the one in the earlier row comes first ("index"), or they are
        shuffled, independently in the two spaces ("random"). "auto" is "index", but shuffles an
        embedding's ties where the order of the rows would pass for kept neighbours.
    weights
        Exponents (v, w) for `w_lt` and `w_ut`, beside (0, 0) and (1, 1).
    labels
        A class for each point, or the name of a column in a `Table`. They give `classes`,
        `knn_gain` and the correlation of centroid distances. Some may be missing.
    batch
        A batch for each point, given as `labels` are. `batches` then says whether the embedding
        mixes them more or less than the data does.
    controls
        Also assess, in the same pass, PCA to the same dimension and, for up to three dimensions,
        the embedding shuffled within clusters: those of `labels`, or else found ones. With
        "sampled", an exact run of more than 20,000 points scores them on 1,000 rows.
    structure
        For a map, find which gaps are real, which groups overlap and which points are misplaced.
        By default that waits until the result is printed or saved, or its `structure` is read.
        True does it now, and adds the findings to `pointwise`. False never does it.
    every_point
        In a sample, also give every point its own exact scores at each K of `k`. That takes as
        long as a run with `up_to_k`.
    queries
        A pair: separate rows for the data and for the embedding. Each query is ranked against all
        points, and scores are means over the queries, to which any `labels` then belong.
        Intervals are then for queries to come. `Neighbours` answer the queries, and take None.
    relevance
        Judgements of the queries' results, which give `ndcg` and `mrr`: a dict such as
        `{query: {point: grade}}`, by names or row numbers, or a qrels file of TREC or BEIR.
    match
        How the rows of tables and DataFrames are matched, as in `corank.align`.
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
    return _measure(locals(), {ALONE: embedding})[ALONE]


def compare(
    data: Any,
    embeddings: Mapping[str, Any],
    *,
    k: int | Iterable[int] | None = None,
    metric: MetricLike = DEFAULT_METRIC,
    embedding_metric: MetricLike = AUTO,
    scale: bool = False,
    up_to_k: int | None = None,
    sample: int | None = None,
    tolerance: float | None = None,
    quick: bool = False,
    seed: int = 0,
    ties: str = "auto",
    weights: Iterable[Weights] = (),
    labels: Any = None,
    batch: Any = None,
    controls: bool | Literal["sampled"] = False,
    structure: bool | None = None,
    every_point: bool = False,
    queries: tuple[Any, Any] | None = None,
    relevance: Mapping[Any, Mapping[Any, float]] | PathLike | None = None,
    match: str = "names",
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
    k, metric, embedding_metric, scale, up_to_k, sample, tolerance, quick, seed, ties, weights
        As for `assess`.
    labels, batch, controls, structure, every_point, relevance, match, drop_missing, target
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
    return _measure(locals(), embeddings)


def _measure(arguments: dict[str, Any], embeddings: Mapping[str, Any]) -> Comparison:
    """`arguments` are those of `assess`, by name."""
    options = options_in(arguments)
    execution = execution_in(arguments)
    queries = arguments["queries"]
    given = Given(
        embeddings=embeddings,
        queries=None if queries is None else _each_query(queries, list(embeddings)),
        takes_lists=True,
        **{name: arguments[name] for name in _OF_INPUTS},
    )
    with noting_warnings() as warnings:
        result = measure(prepare(with_small_vectors_decoded(given)), options, execution)
    return with_provenance(result, warnings=warnings)


def options_in(arguments: dict[str, Any]) -> Options:
    """Those that are not among the arguments keep their defaults."""
    names = (field.name for field in fields(Options))
    return Options(**{name: arguments[name] for name in names if name in arguments})


def execution_in(arguments: dict[str, Any]) -> Execution:
    check_backend(arguments.get("backend"))
    threads = checks.thread_count(arguments["n_jobs"])
    backend = arguments.get("backend")
    checkpoint = arguments.get("checkpoint")
    return Execution(threads, backend, checkpoint, arguments["progress"])


def measure(problem: Problem, options: Options, execution: Execution) -> Comparison:
    """For the library and the command alike."""
    record, diagnose = assess_problem(problem, options, execution)
    return Comparison(record, Pending(problem, record, diagnose, execution.threads))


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

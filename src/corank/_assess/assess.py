"""assess and compare, and what their options mean."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from typing import Any, Literal

import numpy as np

from corank._assess.in_anndata import (
    SCORE_COLUMNS,
    STRUCTURE_COLUMNS,
    entries_of_run,
    places_of_run,
)
from corank._assess.later import Pending
from corank._assess.options import Options, Weights
from corank._assess.record import record_of
from corank._assess.results import Assessment, Comparison, problem_of, with_provenance
from corank._assess.run.plan import Execution
from corank._assess.run.stages import assess_problem
from corank._clusters.run import (
    MOST_CLUSTERS,
    entries_of_clusters,
    judge_clusters,
    places_of_clusters,
)
from corank._core import checks
from corank._core.checks import DEFAULT_METRIC, TARGET, thread_count
from corank._core.engine.backends import check_backend
from corank._core.errors import InputError, noting_warnings
from corank._core.files import PathLike
from corank._core.graph.study import why_no_structure
from corank._core.privacy import NameUse
from corank._core.problem import ALONE, Problem
from corank._core.progress import Report
from corank._core.spaces.metrics import MetricLike
from corank._core.text import some
from corank._read.formats.annotated import Cells
from corank._read.formats.origin import data_and_embeddings
from corank._read.given import Given, WithMetric
from corank._read.prepare import prepare
from corank._read.source import Overrides, Source
from corank._read.table import Table, first_columns
from corank._show.own_entries import OwnEntries
from corank._shrink.small_vectors import SmallVectors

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
    embedding_metric: MetricLike = DEFAULT_METRIC,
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
        A name, or a function of two vectors. Under cosine, dot, correlation and Manhattan, an
        embedding of 16 columns or more, or as wide as the data, takes the data's by default.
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
    embedding_metric: MetricLike = DEFAULT_METRIC,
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
    options, execution = options_in(arguments), execution_in(arguments)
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
    backend, checkpoint = arguments.get("backend"), arguments.get("checkpoint")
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


def assess_anndata(
    adata: Any,
    embeddings: str | Iterable[str] | None = None,
    *,
    data: str | None = None,
    data_dims: int | None = None,
    key_added: str | None = None,
    force: bool = False,
    **options: Any,
) -> Comparison:
    """Compare embeddings in `adata.obsm` against what they were made from.

    That is the part that reproduces the stored distances of its neighbours; or else what
    `adata.uns["neighbors"]` names; or else its one reduced representation, or `X`.

    Parameters
    ----------
    adata
        An AnnData. It changes only with `key_added`.
    embeddings
        Keys of `obsm`. By default, all that are embeddings by their names, beside the data.
    data
        A key of `obsm`, a layer's name, "X" or "raw/X". Then nothing is taken from `uns`.
    data_dims
        Keep this many of the data's first components.
    key_added
        If given, the run is stored in `adata`. With "corank", the verdicts and tables are in
        `uns["corank"]`. Each cell's scores on `X_umap` are in `obs`, as `corank_umap_q_nx`,
        `_trustworthiness`, `_continuity`, `_auc`, `_misplaced` and `_bridging`, beside the
        categories `_island` and `_population`. The labels "leiden" add `corank_leiden_merged`.
        A rerun replaces these entries, and removes those that it no longer makes.
    force
        Let `key_added` replace entries that are your own, or that you changed.
    **options
        As for `assess`. `labels` and `batch` may name a column of `obs`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import corank
    >>> import anndata
    >>> X = corank.datasets.sphere(100).points
    >>> list(corank.assess_anndata(anndata.AnnData(X, obsm={"X_umap": X[:, :2]})))
    ['X_umap']
    """
    if not hasattr(adata, "obsm"):
        raise InputError(f"assess_anndata needs an AnnData, not {type(adata).__name__}.")
    allow_missing = bool(options.get("drop_missing"))
    overrides = Overrides(allow_missing=allow_missing, all_components=data_dims is not None)
    keys = [embeddings] if isinstance(embeddings, str) else embeddings
    with noting_warnings() as warnings:
        table, named = data_and_embeddings(Cells(adata, Source("adata", overrides)), data, keys)
    title = options["labels"] if isinstance(options.get("labels"), str) else "labels"
    for key in ("labels", "batch"):
        if isinstance(options.get(key), str) and options[key] in adata.obs:
            options[key] = adata.obs[options[key]].array  # with its empty categories
    if key_added and options.get("queries") is not None:
        raise InputError("With queries, the cells have no scores of their own for key_added.")
    own_entries = None
    if key_added:
        own_entries = OwnEntries(adata, key_added, "assess", force=force)
        columns = SCORE_COLUMNS + (() if options.get("structure") is False else STRUCTURE_COLUMNS)
        own_entries.check(places_of_run(key_added, list(named), columns))
        if options.get("labels") is not None:
            own_entries.check(places_of_clusters(key_added, title))
    result = compare(
        table if data_dims is None else first_columns(table, data_dims), named, **options
    )
    result = with_provenance(result, warnings=warnings + record_of(result).provenance.warnings)
    if key_added and own_entries is not None:
        record = record_of(result, with_structure=True)
        entries = entries_of_run(key_added, record, len(table))
        problem, threads = problem_of(result), thread_count(options.get("n_jobs"))
        number = 0 if (labels := problem.rows.labels) is None else np.count_nonzero(labels.sizes)
        if 2 <= number <= MOST_CLUSTERS and not why_no_structure(problem.data):
            clusters = judge_clusters(
                {title: replace(problem, embeddings={})}, [], threads, is_sweep=False
            )
            cells = np.delete(np.arange(len(table)), record.run.dropped_rows)
            entries |= entries_of_clusters(key_added, clusters, len(table), cells)
        own_entries.replace(entries, places_of_run(key_added, list(named), STRUCTURE_COLUMNS))
    return result


def with_small_vectors_decoded(given: Given) -> Given:
    """Codes are no coordinates. Without queries of their own, they take those of the data."""
    small = [one if isinstance(one, SmallVectors) else None for one in given.embeddings.values()]
    if not any(small):
        return given
    embeddings = {
        name: _decoded(name, one) if isinstance(one, SmallVectors) else one
        for name, one in given.embeddings.items()
    }
    if given.queries is None:
        return replace(given, embeddings=embeddings)
    first, *others = given.queries
    if len(others) < len(small):  # the command gives none for those that need none
        theirs = iter(others)
        others = [None if one else next(theirs, None) for one in small]
    queries = [
        one.queries(first) if one and (own is None or own is first) else own
        for one, own in zip(small, others, strict=True)
    ]
    return replace(given, embeddings=embeddings, queries=[first, *queries])


def _decoded(name: str, small: SmallVectors) -> WithMetric:
    notes = [f"the codes of '{small.name}', decoded"]
    table = Table(small.decode(), small.row_names, notes=notes, source=name, columns_chosen=True)
    # The file does not say whether its names were the user's choice.
    table = replace(table, name_use=NameUse.OWN_TABLES)
    return WithMetric(table, small.search_metric)

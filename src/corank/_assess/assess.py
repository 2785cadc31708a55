"""`assess`, `compare` and `assess_anndata`, and what their options mean."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import fields, replace
from typing import Any, Literal

import numpy as np

from corank._assess.later import Pending
from corank._assess.options import Options, Weights
from corank._assess.record import joined, record_of
from corank._assess.results import Assessment, Comparison, pending_of, with_provenance
from corank._assess.run.plan import Execution, is_long
from corank._assess.run.stages import assess_problem
from corank._core import checks
from corank._core.checks import AUTO, DEFAULT_METRIC, TARGET
from corank._core.engine.backends import check_backend
from corank._core.errors import InputError, noting_warnings
from corank._core.files import PathLike
from corank._core.graph.study import Studies, why_no_structure
from corank._core.problem import ALONE, Problem
from corank._core.progress import Report
from corank._core.spaces.metrics import MetricLike
from corank._core.text import some
from corank._read.given import Given, Purpose, QueryFiles
from corank._read.opening import name_files, opened, with_embeddings
from corank._read.prepare import before_the_work, prepare_each
from corank._read.source import files_kept_open
from corank._read.table import Table
from corank._shrink.small_vectors import with_small_vectors_decoded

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
    "representation",
    "data_dims",
)


def assess(
    data: Any,
    embedding: Any = None,
    *,
    k: int | Iterable[int] | None = None,
    metric: MetricLike = DEFAULT_METRIC,
    embedding_metric: MetricLike = AUTO,
    scale: bool = False,
    representation: str | None = None,
    data_dims: int | None = None,
    dims: int | None = None,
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
        embedding may also be `SmallVectors`, which take the data's queries. Either may be a path
        as the command takes it, such as "cells.h5ad::X_pca". If the data is an AnnData or a file of
        cells, the embedding may be a key such as "X_umap", or be left out if there is only one.
    k
        The K at which each point's own scores and recall are kept: one or several. The default is
        12, or less for little data. The curves hold every K regardless.
    metric, embedding_metric
        A name, or a function of two vectors. "auto" is Euclidean for a map. Under cosine, dot,
        correlation and Manhattan, an embedding of 16 columns or more, or as wide as the data,
        takes the data's.
    scale
        Standardise the data's columns first.
    representation
        The part of an AnnData that is the data, such as "X_pca". By default each map is
        judged against what it was made from, and `source` says what that is.
    data_dims
        Keep this many of the data's first columns.
    dims
        Assess only this many of the embedding's first columns, or of the data's if there is no
        embedding.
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
        A class for each point, the name of a column, or a file. They give `classes`,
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
    result = _measure(locals(), None if embedding is None else {ALONE: embedding}, only_one=True)
    return next(iter(result.values()))


def compare(
    data: Any,
    embeddings: Mapping[str, Any] | Iterable[PathLike] | PathLike | None = None,
    *,
    k: int | Iterable[int] | None = None,
    metric: MetricLike = DEFAULT_METRIC,
    embedding_metric: MetricLike = AUTO,
    scale: bool = False,
    representation: str | None = None,
    data_dims: int | None = None,
    dims: int | Iterable[int] | None = None,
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
    """Assess several embeddings of the same points. Their data is ranked only once.

    Parameters
    ----------
    data
        As for `assess`.
    embeddings
        Each embedding by its name; or a list of paths or of keys of `obsm`. By default, all the
        maps that an AnnData or a file of cells holds.
    dims
        As for `assess`, or several numbers. Each embedding is then assessed at each.
    representation, data_dims
        As for `assess`.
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
    return _measure(locals(), embeddings, only_one=False)


ShowEstimate = Callable[[Comparison], None]
_show_estimate: ContextVar[ShowEstimate | None] = ContextVar("show_estimate", default=None)


@contextmanager
def estimating_first(show: ShowEstimate | None) -> Iterator[None]:
    """Within this block, a long exact run first makes a quick estimate, and gives it to `show`."""
    token = _show_estimate.set(show)
    try:
        yield
    finally:
        _show_estimate.reset(token)


def _measure(arguments: dict[str, Any], embeddings: Any, *, only_one: bool) -> Comparison:
    """Read the inputs and run. `arguments` are those of `assess`, by name."""
    options = options_in(arguments)
    execution = execution_in(arguments)
    dims = arguments["dims"]
    if not isinstance(dims, Iterable):
        dims = () if dims is None else (dims,)
    given = Given(
        dims=tuple(dims),
        takes_lists=True,
        purpose=Purpose.EACH_MAP,
        **{name: arguments[name] for name in _OF_INPUTS},
    )
    with noting_warnings() as warnings, files_kept_open():
        given = with_embeddings(_with_columns_of_obs(given), embeddings)
        given = opened(replace(given, queries=_each_query(arguments["queries"], given)))
        if only_one and len(given.embeddings) * max(len(given.dims), 1) > 1:
            raise InputError(
                f"assess takes one embedding, and there are more: {some(given.embeddings, 9)}. "
                "Name one, or use corank.compare."
            )
        given = with_small_vectors_decoded(given)
        problems = prepare_each(given)
        order = list(given.embeddings)
        if (show := _show_estimate.get()) and is_long(problems, options, execution):
            brief = execution._replace(checkpoint=None, progress=False)
            estimate = measure(problems, replace(options, quick=True), brief, order)
            show(with_provenance(estimate, warnings=list(warnings)))
        result = measure(problems, options, execution, order)
    return with_provenance(result, warnings=warnings)


def _with_columns_of_obs(given: Given) -> Given:
    """Take an AnnData's labels as they are, with the order of their categories and empty ones."""
    obs: Any = given.data.obs if hasattr(given.data, "obsm") else ()
    named = {"labels": given.labels, "batch": given.batch}
    own = {
        key: obs[name].array for key, name in named.items() if isinstance(name, str) and name in obs
    }
    return replace(given, **own)


def options_in(arguments: dict[str, Any]) -> Options:
    """Pick the options from these arguments. Those that are not among them keep their defaults."""
    names = (field.name for field in fields(Options))
    return Options(**{name: arguments[name] for name in names if name in arguments})


def execution_in(arguments: dict[str, Any]) -> Execution:
    check_backend(arguments.get("backend"))
    threads = checks.thread_count(arguments["n_jobs"])
    backend = arguments.get("backend")
    checkpoint = arguments.get("checkpoint")
    return Execution(threads, backend, checkpoint, arguments["progress"])


def measure(
    problems: list[Problem], options: Options, execution: Execution, given_order: Sequence[str] = ()
) -> Comparison:
    """Run a comparison on inputs that are already prepared, with one problem for each source."""
    records = []
    pending = []
    for number, problem in enumerate(problems, 1):
        own = execution
        if number > 1 and execution.checkpoint is not None:
            own = own._replace(checkpoint=f"{os.fsdecode(execution.checkpoint)}.source-{number}")
        studies = Studies(problem.data, execution.threads)
        record, diagnose = assess_problem(problem, options, own, studies)
        records.append(record)
        pending.append(Pending(problem, record, diagnose, studies))
    names = [name for record in records for name in record.embeddings]
    if set(given_order) == set(names):  # `dims` renames them
        names = list(given_order)
    return Comparison(joined(records, names), pending)


def _each_query(queries: Any, given: Given) -> list[Any] | QueryFiles | None:
    """List the data's queries, and then each embedding's."""
    if queries is None or isinstance(queries, QueryFiles):
        return queries
    if not isinstance(queries, tuple | list) or len(queries) != 2:
        raise InputError("queries must be a pair: the queries in the data, and in the embedding.")
    in_data, embedded = queries
    names = list(given.embeddings)
    if given.unnamed is not None:
        names = name_files(list(given.unnamed.specs))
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

    Each map has its own `source`, which the records in `adata` and the map itself tell.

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
    if key_added and options.get("queries") is not None:
        raise InputError("With queries, the cells have no scores of their own for key_added.")
    options = {"representation": data, "data_dims": data_dims} | options
    if not key_added:
        return compare(adata, embeddings, **options)
    from corank._assess.in_anndata import (
        SCORE_COLUMNS,
        STRUCTURE_COLUMNS,
        entries_of_run,
        places_of_run,
    )
    from corank._clusters.run import places_of_clusters
    from corank._show.own_entries import OwnEntries

    entries = OwnEntries(adata, key_added, "assess", force=force)
    title = options["labels"] if isinstance(options.get("labels"), str) else "labels"

    def check_entries(problem: Problem, _: Table) -> None:
        columns = SCORE_COLUMNS + (() if options.get("structure") is False else STRUCTURE_COLUMNS)
        entries.check(places_of_run(key_added, list(problem.embeddings), columns))
        if problem.rows.labels is not None:
            entries.check(places_of_clusters(key_added, title))

    with before_the_work(check_entries):
        result = compare(adata, embeddings, **options)
    values = entries_of_run(key_added, record_of(result, with_structure=True), len(adata.obs))
    values |= _entries_of_classes(result, key_added, title, len(adata.obs))
    entries.replace(values, places_of_run(key_added, list(result), STRUCTURE_COLUMNS))
    return result


def _entries_of_classes(result: Comparison, key: str, title: str, n_cells: int) -> dict[Any, Any]:
    """Judge the run's labels as clusters, on the graph that its structure was found on."""
    from corank._clusters.run import MOST_CLUSTERS, entries_of_clusters, judge_clusters

    pending = pending_of(result)
    problem = replace(pending.problem, embeddings={})
    labels = problem.rows.labels
    number = 0 if labels is None else np.count_nonzero(labels.sizes)
    if not 2 <= number <= MOST_CLUSTERS or why_no_structure(problem.data):
        return {}
    clusters = judge_clusters(problem, {title: labels}, pending.studies, [], is_sweep=False)
    cells = np.delete(np.arange(n_cells), problem.dropped_rows)
    return entries_of_clusters(key, clusters, n_cells, cells)

"""Are my clusters real?"""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from corank._clusters.relations import relate_clusters
from corank._clusters.result import ClusterRun, Clusters, ClusterSweep
from corank._core import checks
from corank._core.arrays import Array, is_frame
from corank._core.checks import DEFAULT_METRIC
from corank._core.errors import InputError, noting_warnings
from corank._core.graph.study import Studies, why_no_structure
from corank._core.linear import sample_rows
from corank._core.privacy import without_folders
from corank._core.problem import ALONE, Labels, Problem
from corank._core.spaces.metrics import MetricLike
from corank._core.spaces.spaces import describe, is_map
from corank._core.text import quoted
from corank._read.given import Embeddings, Given, OwnMaps, Purpose
from corank._read.opening import is_file, is_path, name_files, opened, with_embeddings
from corank._read.prepare import prepare
from corank._read.source import files_kept_open
from corank._read.table import Table
from corank._show.own_entries import OwnEntries, Place, as_key, storable

MOST_CLUSTERS = 500
_DRAWN = 20_000  # points of a map


def assess_clusters(
    data: Any,
    labels: Any,
    *,
    batch: Any = None,
    embedding: Any = None,
    representation: str | None = None,
    metric: MetricLike = DEFAULT_METRIC,
    scale: bool = False,
    data_dims: int | None = None,
    match: str = "names",
    key_added: str | None = None,
    force: bool = False,
    n_jobs: int | None = None,
) -> Clusters | ClusterSweep:
    """Say for each two clusters whether they are separate, linked, indistinct or unclear.

    The labels may come from clustering the same data: a cut through one cloud is no evidence.
    Points without a label still count as lying between clusters.

    Parameters
    ----------
    data
        As for `assess`. Of an AnnData or a file of cells, distances come from what its neighbours
        were found in, and `explain` uses its genes.
    labels
        A label for each point, the name of a column, or a file. For several labellings, give a
        list of columns or files, a DataFrame, or a mapping from names to labels.
    batch
        A batch for each point, given as one labelling is. Then `pairs` says in `follows_batch`
        which clusters may differ only by batch.
    embedding
        A map to draw the clusters on, or its key in `obsm`. An AnnData's UMAP is the default.
    representation
        The part of an AnnData that gives the distances, such as "X_pca".
    metric, scale, data_dims, match, n_jobs
        As for `assess`.
    key_added
        If given, an AnnData gets the merged clusters in `obs`, and the pairs in `uns`. With
        "corank" and the labels "leiden", they are in `obs["corank_leiden_merged"]` and
        `uns["corank"]["clusters"]["leiden"]`. A rerun replaces these entries, and removes those
        that it no longer makes.
    force
        Let `key_added` replace entries that are your own, or that you changed.

    Returns
    -------
    Clusters or ClusterSweep
        The second for several labellings.

    Examples
    --------
    >>> import corank, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(600, 10))
    >>> X[:200, 1] += 10
    >>> labels = np.where(X[:, 1] > 5, "B", np.where(X[:, 0] > 0, "T1", "T2"))
    >>> c = corank.assess_clusters(X, labels)
    >>> list(c.pairs.relation), sorted(set(c.merged))
    (['separate', 'separate', 'indistinct'], ['B', 'T1 + T2'])
    """
    if key_added and not hasattr(data, "obsm"):
        raise InputError("key_added needs an AnnData.")
    threads = checks.thread_count(n_jobs)
    given = Given(
        data=data,
        representation=representation,
        data_dims=data_dims,
        metric=metric,
        scale=scale,
        match=match,
        batch=batch,
        purpose=Purpose.CLUSTERS,
    )
    maps = (
        embedding if embedding is None or isinstance(embedding, Embeddings) else {ALONE: embedding}
    )
    with noting_warnings() as warnings, files_kept_open():
        given = _with_labels(with_embeddings(given, maps, OwnMaps.USUAL), labels)
        problem = prepare(given)
    title = labels if isinstance(labels, str) else "labels"
    named = problem.rows.labellings or {title: problem.rows.labels}
    own_entries = None
    if key_added:
        own_entries = OwnEntries(data, key_added, "clusters", force=force)
        own_entries.check(one for title in named for one in places_of_clusters(key_added, title))
    is_sweep = bool(given.labellings)
    studies = Studies(problem.data, threads)
    found = judge_clusters(problem, named, studies, warnings, is_sweep=is_sweep)
    if key_added and own_entries is not None:
        own_entries.replace(entries_of_clusters(key_added, found, problem.data.n))
    return ClusterSweep(found) if is_sweep else next(iter(found.values()))


def _with_labels(given: Given, labels: Any) -> Given:
    """Take the argument `labels` as one labelling, or as several."""
    if isinstance(labels, Mapping) or (is_frame(labels) and labels.shape[1] > 1):
        named = {str(name): labels[name] for name in getattr(labels, "columns", labels)}
        if not named:
            raise InputError("Give at least one set of labels.")
        return replace(given, labellings=named)
    are_texts = isinstance(labels, list | tuple) and all(map(is_path, labels))
    if not (are_texts and len(set(labels)) == len(labels)):
        return replace(given, labels=labels)
    # Different texts may still be a label for each point. The data's own columns tell.
    of_cells = list(given.data.obs) if hasattr(given.data, "obsm") else []
    specs = list(map(os.fsdecode, labels))
    given = replace(opened(replace(given, labellings=by_title(specs))), labellings={})
    columns = [*of_cells, *_columns_of(given.data)]
    if any(spec in columns or is_file(spec) for spec in specs):
        return replace(given, labellings=by_title(specs))
    return replace(given, labels=labels)


def _columns_of(data: Any) -> Any:
    if isinstance(data, Table):
        return [*data.annotations, *data.covariates, *(data.column_names or ())]
    return data.columns if is_frame(data) else ()


def by_title(specs: list[str]) -> dict[str, str]:
    """Name labellings. A column keeps its name, and a file loses its folder and its ending."""
    names = zip(specs, name_files(specs), strict=True)
    return {name if is_file(spec) else spec: spec for spec, name in names}


def judge_clusters(
    problem: Problem,
    labellings: Mapping[str, Labels | None],
    studies: Studies,
    warnings: list[str],
    *,
    is_sweep: bool,
) -> dict[str, Clusters]:
    """Relate the clusters of each labelling, all on one graph of the data."""
    if reason := why_no_structure(problem.data):
        raise InputError(f"The clusters cannot be judged: {reason}.")
    named = {name: _checked(name, one, is_sweep=is_sweep) for name, one in labellings.items()}
    drawn = _drawn(problem)
    study = studies.of_groups([labels.codes for labels in named.values()])
    size = f"There are {problem.data.n:,} points in {describe(problem.data.info)}."
    description = " ".join([*problem.notes, size])
    if len(study.rows) < problem.data.n:
        description += f" The clusters were judged on {len(study.rows):,} of them."
    batches = problem.rows.batches
    if batches is not None and np.count_nonzero(batches.sizes) < 2:
        description += " There are no two batches, so no cluster was tested for following one."
    files = [read["source"] for read in problem.inputs]
    return {
        name: Clusters(
            ClusterRun(
                found=relate_clusters(study, labels, problem.rows.covariates, problem.rows.batches),
                codes=labels.without_gaps(),
                description=without_folders(description, files),
                drawn=drawn,
                features=problem.rows.features,
                warnings=[without_folders(warning, files) for warning in warnings],
            )
        )
        for name, labels in named.items()
    }


def _checked(name: str, labels: Labels | None, *, is_sweep: bool) -> Labels:
    """Return the labels, unless they have too few or too many clusters.

    The coarsest labelling of a sweep may well have one cluster.
    """
    number = 0 if labels is None else int(np.count_nonzero(labels.sizes))
    title = "The labels have" if name == "labels" else f"The labels {quoted(name)} have"
    if labels is None or number < (1 if is_sweep else 2):
        raise InputError(f"{title} {'only one' if number else 'no'} cluster, and two are needed.")
    if number > MOST_CLUSTERS:
        raise InputError(f"{title} {number:,} clusters, but at most {MOST_CLUSTERS} are compared.")
    return labels


def _drawn(problem: Problem) -> tuple[Array, Array] | None:
    if (space := next(iter(problem.embeddings.values()), None)) is None:
        return None
    if not is_map(space) or space.n_features < 2:
        raise InputError(
            f"The clusters are drawn on a map of 2 or 3 columns, and {space.name} is none."
        )
    rows = sample_rows(space.n, _DRAWN, np.random.default_rng(0))
    return rows, space.raw(rows)[:, :2]


def places_of_clusters(key: str, title: str) -> tuple[Place, Place]:
    """The places in an AnnData for one labelling's merged labels, and for its pairs."""
    return ("obs", f"{key}_{as_key(title)}_merged"), ("uns", "clusters", as_key(title))


def entries_of_clusters(
    key: str, found: Mapping[str, Clusters], n_cells: int, cells: Any = slice(None)
) -> dict[Place, Any]:
    """Make the entries of an AnnData for each labelling's merged labels and pairs.

    `cells` are those that were judged.
    """
    entries: dict[Place, Any] = {}
    for title, clusters in found.items():
        merged = np.full(n_cells, None)
        merged[cells] = clusters.merged
        kinds = dict.fromkeys(one["merged"] for one in clusters.to_dict()["clusters"])
        of_labels, of_pairs = places_of_clusters(key, title)
        entries[of_labels] = pd.Categorical(merged, pd.Index(kinds, dtype=object))
        entries[of_pairs] = {"verdict": clusters.verdict, "pairs": storable(clusters.pairs)}
    return entries

"""Are my clusters real?"""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from corank._clusters.relations import relate_clusters
from corank._clusters.result import ClusterRun, Clusters, ClusterSweep
from corank._core import checks
from corank._core.arrays import Array, is_frame
from corank._core.checks import DEFAULT_METRIC
from corank._core.errors import InputError, noting_warnings, without_repeats
from corank._core.graph.study import why_no_structure
from corank._core.linear import sample_rows
from corank._core.privacy import without_folders
from corank._core.problem import ALONE, Labels, Problem
from corank._core.spaces.metrics import MetricLike
from corank._core.spaces.spaces import describe, is_map
from corank._core.text import quoted
from corank._read.formats.annotated import Cells
from corank._read.formats.origin import data_and_embeddings
from corank._read.given import Given
from corank._read.prepare import prepare
from corank._read.source import Overrides, Source
from corank._read.table import Table
from corank._show.own_entries import OwnEntries, Place, as_key, storable

MOST_CLUSTERS = 500
_DRAWN = 20_000  # points of a map


def assess_clusters(
    data: Any,
    labels: Any,
    *,
    embedding: Any = None,
    representation: str | None = None,
    metric: MetricLike = DEFAULT_METRIC,
    scale: bool = False,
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
        As for `assess`, or an AnnData. Of an AnnData, distances come from what its neighbours were
        found in, and `explain` uses its genes.
    labels
        A label for each point, or the name of a column. For several labellings, give a list of
        columns' names, a DataFrame, or a mapping from names to labels.
    embedding
        A map to draw the clusters on, or its key in `obsm`. An AnnData's UMAP is the default.
    representation
        The part of an AnnData that gives the distances, such as "X_pca".
    metric, scale, match, n_jobs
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
    adata = data if hasattr(data, "obsm") else None
    if adata is None and (key_added or representation):
        raise InputError("key_added and representation need an AnnData.")
    with noting_warnings() as warnings:
        if adata is not None:
            data, embedding = _of_anndata(adata, representation, embedding)
        maps = {} if embedding is None else {ALONE: embedding}
        given = Given(data=data, embeddings=maps, metric=metric, scale=scale, match=match)
        sweep = _labellings(labels, adata.obs if adata is not None else _columns_of(data))
        named = sweep or {labels if isinstance(labels, str) else "labels": labels}
        problems: dict[str, Problem] = {}
        for name, one in named.items():
            with without_repeats() if problems else nullcontext():
                problems[name] = prepare(replace(given, labels=one))
    own_entries = None
    if key_added:
        own_entries = OwnEntries(adata, key_added, "clusters", force=force)
        own_entries.check(one for title in named for one in places_of_clusters(key_added, title))
    found = judge_clusters(problems, warnings, checks.thread_count(n_jobs), is_sweep=bool(sweep))
    if key_added and own_entries is not None:
        own_entries.replace(entries_of_clusters(key_added, found, len(data)))
    return ClusterSweep(found) if sweep else next(iter(found.values()))


def _of_anndata(adata: Any, representation: str | None, embedding: Any) -> tuple[Table, Any]:
    cells = Cells(adata, Source("adata", Overrides()))
    keys = [embedding] if isinstance(embedding, str) else None
    table, maps = data_and_embeddings(cells, representation, keys, at_least_one=False)
    if keys or embedding is None:
        embedding = maps[embedding] if keys else usual_map(maps)
    return table, embedding


def usual_map(embeddings: Mapping[str, Table]) -> Table | None:
    flat = [name for name, table in embeddings.items() if table.shape[1] == 2]
    flat.sort(key=lambda name: "umap" not in name.lower())
    return embeddings[flat[0]] if flat else None


def _columns_of(data: Any) -> Any:
    return data.annotations if isinstance(data, Table) else data.columns if is_frame(data) else ()


def _labellings(labels: Any, columns: Any) -> dict[str, Any] | None:
    """None for a single one."""
    if isinstance(labels, Mapping) or (is_frame(labels) and labels.shape[1] > 1):
        named = {str(name): labels[name] for name in getattr(labels, "columns", labels)}
        if not named:
            raise InputError("Give at least one set of labels.")
        return named
    are_texts = isinstance(labels, list | tuple) and all(isinstance(one, str) for one in labels)
    if are_texts and len(set(labels)) == len(labels) and any(name in columns for name in labels):
        return {name: name for name in labels}
    return None


def judge_clusters(
    problems: dict[str, Problem], warnings: list[str], threads: int, *, is_sweep: bool
) -> dict[str, Clusters]:
    """For the library and the command alike. The problems differ only in their labels."""
    first = next(iter(problems.values()))
    if reason := why_no_structure(first.data):
        raise InputError(f"The clusters cannot be judged: {reason}.")
    named = {
        name: _checked(name, one.rows.labels, is_sweep=is_sweep) for name, one in problems.items()
    }
    study = study_of_groups(first.data, [labels.codes for labels in named.values()], threads)
    description = " ".join(
        [*first.notes, f"There are {first.data.n:,} points in {describe(first.data.info)}."]
    )
    if len(study.rows) < first.data.n:
        description += f" The clusters were judged on {len(study.rows):,} of them."
    drawn = _drawn(first)
    files = [read["source"] for read in first.sources]
    return {
        name: Clusters(
            ClusterRun(
                found=relate_clusters(study, labels, first.rows.covariates),
                codes=np.append(np.cumsum(labels.sizes > 0) - 1, -1)[labels.codes],
                description=without_folders(description, files),
                drawn=drawn,
                features=first.rows.features,
                warnings=[without_folders(warning, files) for warning in warnings],
            )
        )
        for name, labels in named.items()
    }


def _checked(name: str, labels: Labels | None, *, is_sweep: bool) -> Labels:
    """The coarsest labelling of a sweep may well have one cluster."""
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
    """Of one labelling: its merged labels, and its pairs."""
    return ("obs", f"{key}_{as_key(title)}_merged"), ("uns", "clusters", as_key(title))


def entries_of_clusters(
    key: str, found: Mapping[str, Clusters], n_cells: int, cells: Any = slice(None)
) -> dict[Place, Any]:
    """`cells` are those that were judged."""
    entries: dict[Place, Any] = {}
    for title, clusters in found.items():
        merged = np.full(n_cells, None)
        merged[cells] = clusters.merged
        kinds = dict.fromkeys(one["merged"] for one in clusters.to_dict()["clusters"])
        of_labels, of_pairs = places_of_clusters(key, title)
        entries[of_labels] = pd.Categorical(merged, pd.Index(kinds, dtype=object))
        entries[of_pairs] = {"verdict": clusters.verdict, "pairs": storable(clusters.pairs)}
    return entries

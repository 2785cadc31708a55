"""Assess the embeddings of an AnnData, and give each cell its scores."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from corank._base.checks import thread_count
from corank._base.errors import InputError, noting_warnings
from corank._jobs.assess import compare
from corank._jobs.cluster_relations import MOST_CLUSTERS, judge_clusters
from corank._jobs.own_entries import OwnEntries
from corank._jobs.stored_in_anndata import (
    SCORE_COLUMNS,
    STRUCTURE_COLUMNS,
    entries_of_clusters,
    entries_of_run,
    places_of_clusters,
    places_of_run,
)
from corank._record.record import record_of
from corank._results.results import Comparison, problem_of, with_provenance
from corank._structure.study import why_no_structure
from corank.io.formats.annotated import Cells
from corank.io.formats.origin import data_and_embeddings
from corank.io.source import Overrides, Source
from corank.io.tables.table import first_columns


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
        problem = problem_of(result)
        threads = thread_count(options.get("n_jobs"))
        number = 0 if (labels := problem.rows.labels) is None else np.count_nonzero(labels.sizes)
        if 2 <= number <= MOST_CLUSTERS and not why_no_structure(problem.data):
            clusters = judge_clusters(
                {title: replace(problem, embeddings={})}, [], threads, is_sweep=False
            )
            cells = np.delete(np.arange(len(table)), record.run.dropped_rows)
            entries |= entries_of_clusters(key_added, clusters, len(table), cells)
        own_entries.replace(entries, places_of_run(key_added, list(named), STRUCTURE_COLUMNS))
    return result

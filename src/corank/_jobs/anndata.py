"""Assess the embeddings of an AnnData, and give each cell its scores."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from corank._base.errors import InputError
from corank._jobs.assess import compare
from corank._results.results import Comparison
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
    **options: Any,
) -> Comparison:
    """Compare embeddings in `adata.obsm` against what they were made from.

    That is what `adata.uns["neighbors"]["params"]` names, with its `n_pcs` and its `metric`; or
    else `X_pca`, or else `X`.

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
        If given, each cell's scores at the first K are put in `adata.obs`. With "corank", those of
        `X_umap` are in `corank_umap_q_nx`, `_trustworthiness`, `_continuity` and `_auc`.
    **options
        As for `assess`. `labels` may name a column of `obs`.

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
    table, named = data_and_embeddings(Cells(adata, Source("adata", overrides)), data, keys)
    if isinstance(options.get("labels"), str) and options["labels"] in adata.obs:
        options["labels"] = adata.obs[options["labels"]].array  # with its empty categories
    if key_added and options.get("queries") is not None:
        raise InputError("With queries, the cells have no scores of their own for key_added.")
    result = compare(
        table if data_dims is None else first_columns(table, data_dims), named, **options
    )
    for name, a in result.items() if key_added else ():
        label = name if name.removeprefix("X_") in result else name.removeprefix("X_")
        for score, values in a.pointwise().items():
            column = np.full(len(table), np.nan)
            column[np.delete(np.arange(len(table)), a.dropped_rows)[a.rows]] = values
            adata.obs[f"{key_added}_{label}_{score}"] = column
    return result

"""Did the integration work?"""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from corank._core import checks
from corank._core.checks import DEFAULT_METRIC, as_default, is_chosen
from corank._core.errors import InputError
from corank._core.files import PathLike
from corank._core.spaces.metrics import MetricLike
from corank._integration.judging import judge_integration
from corank._integration.result import Integration
from corank._read.given import File, Given
from corank._read.opening import is_path, with_embeddings
from corank._read.prepare import as_problem
from corank._read.reading import holds_embeddings
from corank._read.settle import settle
from corank._read.source import STANDARD_INPUT, Source, files_kept_open, split_part

_USUAL_PART = as_default("X_pca")  # of an AnnData


def assess_integration(
    data: Any,
    corrected: Mapping[str, Any] | Iterable[PathLike],
    *,
    batch: Any,
    labels: Any = None,
    representation: str = _USUAL_PART,
    metric: MetricLike = DEFAULT_METRIC,
    scale: bool = False,
    data_dims: int | None = None,
    match: str = "names",
    n_jobs: int | None = None,
) -> Integration:
    """Compare batch corrections: how well each mixes the batches, and what it destroys.

    Parameters
    ----------
    data
        The data before correction, as for `assess`. Of a file of cells, name the part, as in
        "cells.h5ad::X_pca".
    corrected
        The data after each correction, by name; or a list of paths or of keys of `obsm`.
    batch, labels
        A batch and a cell type for each point, or the names of such columns. Without labels, groups
        are found in the data, to see which groups of different batches a correction joins.
    representation
        The part of an AnnData that holds the data before correction.
    metric
        As for `assess`. It applies before and after the correction.
    scale, data_dims, match, n_jobs
        As for `assess`.

    Returns
    -------
    Integration

    Examples
    --------
    >>> import corank, numpy as np
    >>> kind, batch = np.arange(400) % 2, np.arange(400) // 200
    >>> clean = np.random.default_rng(0).normal(size=(400, 5)) + 9 * np.outer(kind, [1, 0, 0, 0, 0])
    >>> X = clean + 9 * np.outer(batch, [0, 1, 0, 0, 0])
    >>> tried = {"good": clean, "too much": clean[:, 1:]}
    >>> corank.assess_integration(X, tried, batch=batch, labels=kind).best
    'good'
    """
    threads = checks.thread_count(n_jobs)
    if isinstance(corrected, Mapping):
        corrected = {str(name): values for name, values in corrected.items()}
    is_part_given = is_chosen(representation) or hasattr(data, "obsm")
    given = Given(
        data=data,
        representation=str(representation) if is_part_given else None,
        data_dims=data_dims,
        metric=metric,
        embedding_metric=metric,
        labels=labels,
        batch=batch,
        match=match,
        scale=scale,
        noun="correction",
    )
    if corrected is None:
        raise InputError('Give the corrections by name, such as {"harmony": H, "scvi": Z}.')
    with files_kept_open():
        if not is_part_given:
            _check_part_is_named(data)
        given = with_embeddings(given, corrected)
        problem = as_problem(settle(given).with_one_metric(), given)
    return judge_integration(problem, threads)


def _check_part_is_named(data: Any) -> None:
    """Refuse a whole file of cells: what its maps were made from is likely the corrected data."""
    file = File(os.fsdecode(data)) if is_path(data) else data
    if not isinstance(file, File) or split_part(file.spec)[1] is not None:
        return
    if file.spec != STANDARD_INPUT and holds_embeddings(Source(file.spec, file.overrides)):
        raise InputError(f"Name the data before correction, as in {file.spec}::X_pca")

"""Did the integration work?"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from corank._base import checks
from corank._base.arrays import Array
from corank._base.checks import DEFAULT_METRIC
from corank._base.errors import InputError
from corank._base.text import quoted
from corank._engine.search import nearest
from corank._engine.sources import source_for
from corank._inputs.given import Given
from corank._inputs.labels import Labels
from corank._inputs.prepare import prepare
from corank._inputs.problem import Problem
from corank._measures import lisi
from corank._record.structure import INDISTINCT, LINKED, SEPARATE
from corank._results.integration import UNCORRECTED, Correction, Integration
from corank._run.mixing import measure_mixing
from corank._spaces.metrics import MetricLike
from corank._spaces.spaces import DistanceSpace, PointSpace, Space
from corank._structure.graph import members
from corank._structure.groups import relate_clusters
from corank._structure.order import row_keys
from corank._structure.rare import with_rare_groups
from corank._structure.study import Study, rows_to_test, why_no_structure
from corank._structure.tuning import NEIGHBOURS, SMALLEST
from corank.io.formats.annotated import Cells
from corank.io.source import Overrides, Source

_MOST_LABELS = 200


def assess_integration(
    data: Any,
    corrected: Mapping[str, Any] | Iterable[str],
    *,
    batch: Any,
    labels: Any = None,
    representation: str = "X_pca",
    metric: MetricLike = DEFAULT_METRIC,
    match: str = "names",
    n_jobs: int | None = None,
) -> Integration:
    """Compare batch corrections: how well each mixes the batches, and what it destroys.

    Parameters
    ----------
    data
        The data before correction, as for `assess`; or an AnnData.
    corrected
        The data after each correction, by name. For an AnnData, keys of `obsm`.
    batch, labels
        A batch and a cell type for each point, or the names of such columns. Without labels all
        points count as one type, so a correction that merges types goes unnoticed.
    representation
        The part of an AnnData that holds the data before correction.
    metric
        As for `assess`. It applies before and after the correction.
    match, n_jobs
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
    >>> corank.assess_integration(X, tried, batch=batch, labels=kind).ranking[0]
    'good'
    """
    if hasattr(data, "obsm"):
        cells = Cells(data, Source("adata", Overrides()))
        data = cells.table(cells.find(representation))
        if not isinstance(corrected, Mapping):
            keys = [corrected] if isinstance(corrected, str) else corrected
            corrected = {key: cells.table(cells.find(key)) for key in keys}
    if not isinstance(corrected, Mapping) or not corrected:
        raise InputError('Give the corrected data by name, such as {"harmony": H, "scvi": Z}.')
    given = Given(
        data=data,
        embeddings={str(name): values for name, values in corrected.items()},
        metric=metric,
        embedding_metric=metric,
        labels=labels,
        batch=batch,
        match=match,
        noun="correction",
    )
    return judge_integration(prepare(given), checks.thread_count(n_jobs))


class _Sample(NamedTuple):
    """The same rows for every space, in the order of the uncorrected data's keys."""

    rows: Array
    labels: Labels
    batches: Labels


def judge_integration(problem: Problem, threads: int) -> Integration:
    """For the library and the command alike."""
    if UNCORRECTED in problem.embeddings:
        raise InputError(f"{quoted(UNCORRECTED)} is the name of the data itself. Choose another.")
    for space in problem.spaces:
        if reason := why_no_structure(space):
            raise InputError(f"An integration cannot be judged: {reason}.")
    sample = _sample_of(problem, threads)
    spaces = {UNCORRECTED: problem.data, **problem.embeddings}
    spaces = {name: _of_rows(space, sample.rows) for name, space in spaces.items()}
    relations = {name: _relations(space, sample.labels, threads) for name, space in spaces.items()}
    near = {name: _within_batches(space, sample, threads) for name, space in spaces.items()}
    found = []
    for name, space in spaces.items():
        kept = np.concatenate(list(map(_share_kept, near[UNCORRECTED], near[name]))).mean()
        merged = _merged(relations[UNCORRECTED], relations[name])
        labels_kept = 1 - len({x for pair in merged for x in pair}) / np.count_nonzero(
            sample.labels.sizes
        )
        mixing, ilisi, clisi = _mixing(space, sample, threads)
        score = float(np.sqrt(mixing * kept) * labels_kept)
        found.append(
            Correction(name, score, mixing, float(kept), float(labels_kept), merged, ilisi, clisi)
        )
    return Integration(found)


def _sample_of(problem: Problem, threads: int) -> _Sample:
    data = problem.data
    batches = problem.rows.batches
    if batches is None or np.count_nonzero(batches.sizes >= SMALLEST) < 2:
        raise InputError(f"An integration needs two batches of at least {SMALLEST} points.")
    labels = problem.rows.labels or Labels(["all"], np.zeros(data.n, np.int32))
    if not 1 <= (number := np.count_nonzero(labels.sizes)) <= _MOST_LABELS:
        raise InputError(f"There are {number:,} labels, but 1 to {_MOST_LABELS} are compared.")
    keys = row_keys(data)
    rows = rows_to_test(data, keys, is_exact=False)
    rows = with_rare_groups(rows, members(labels.codes), data, keys, threads)
    rows = rows[np.argsort(keys[rows], kind="stable")]
    return _Sample(rows, *(one._replace(codes=one.codes[rows]) for one in (labels, batches)))


def _of_rows(space: Space, rows: Array) -> Space:
    assert isinstance(space, PointSpace | DistanceSpace)
    return space.of_rows(rows)


def _neighbours(space: Space, k: int, threads: int) -> Array:
    return nearest(source_for(space), np.arange(space.n), k, threads)


def _within_batches(space: Space, sample: _Sample, threads: int) -> list[Array]:
    """A batch's own neighbourhoods hold no batch effect, so a correction should keep them."""
    batches = (own for own in members(sample.batches.codes) if len(own) >= SMALLEST)
    return [
        _neighbours(_of_rows(space, own), min(NEIGHBOURS, len(own) // 4), threads)
        for own in batches
    ]


def _share_kept(before: Array, after: Array) -> Array:
    both = np.sort(np.c_[before, after], axis=1)
    return np.asarray(np.sum(both[:, 1:] == both[:, :-1], axis=1) / before.shape[1])


def _relations(space: Space, labels: Labels, threads: int) -> dict[tuple[str, str], str]:
    study = Study(space, np.arange(space.n), row_keys(space), threads)
    return {(p.first, p.second): p.relation for p in relate_clusters(study, labels, {}).pairs}


def _merged(
    before: dict[tuple[str, str], str], after: dict[tuple[str, str], str]
) -> tuple[tuple[str, str], ...]:
    """Labels that differed and no longer do. Related types may rightly come to touch."""
    differed = (pair for pair, relation in before.items() if relation in (SEPARATE, LINKED))
    return tuple(pair for pair in differed if after.get(pair) == INDISTINCT)


def _mixing(
    space: Space, sample: _Sample, threads: int
) -> tuple[float, float | None, float | None]:
    """Within the labels; and iLISI and cLISI."""
    everyone = np.arange(space.n)
    near = _neighbours(space, min(lisi.NEIGHBOURS, space.n) - 1, threads)
    nearer = near[:, :NEIGHBOURS]
    within = measure_mixing(everyone, nearer, nearer, sample.batches, sample.labels)[1:]
    # A label that nearly one batch alone holds says nothing about mixing.
    weights = np.array([one.n_points * one.if_mixed for one in within])
    if not weights.any():
        raise InputError(
            "No label occurs in two batches, so nothing tells a batch effect from a difference "
            "of types."
        )
    shares = [min(one.in_data / (one.if_mixed or 1), 1) for one in within]
    source = source_for(space)
    distances = source.in_true_units(source.pairs(np.repeat(everyone, near.shape[1]), near.ravel()))
    closeness = lisi.neighbour_weights(distances.reshape(near.shape))
    ilisi, of_labels = (
        lisi.scaled_lisi(closeness, x.codes[near]) for x in (sample.batches, sample.labels)
    )
    return (
        float(np.average(shares, weights=weights)),
        ilisi,
        None if of_labels is None else 1 - of_labels,
    )

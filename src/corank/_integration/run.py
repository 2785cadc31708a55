"""Did the integration work?"""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from corank._clusters.relations import relate_clusters
from corank._core import checks
from corank._core.arrays import Array
from corank._core.checks import DEFAULT_METRIC, as_default, is_chosen
from corank._core.engine.search import search_nearest
from corank._core.engine.sources import source_for
from corank._core.errors import InputError
from corank._core.files import PathLike
from corank._core.graph.graph import members, row_keys
from corank._core.graph.study import Study, rows_to_test, why_no_structure, with_rare_groups
from corank._core.graph.tuning import INDISTINCT, LINKED, NEIGHBOURS, SEPARATE, SMALLEST
from corank._core.measures import mixing as lisi
from corank._core.measures.mixing import measure_mixing
from corank._core.pickling import stored
from corank._core.problem import Labels, Problem
from corank._core.spaces.metrics import MetricLike
from corank._core.spaces.spaces import DistanceSpace, PointSpace, Space
from corank._core.text import first_few, group, percent, quoted, shortened
from corank._read.given import File, Given
from corank._read.opening import is_path, with_embeddings
from corank._read.prepare import as_problem
from corank._read.reading import holds_embeddings
from corank._read.settle import settle
from corank._read.source import STANDARD_INPUT, Source, files_kept_open, split_part
from corank._show.result import Detail, Grid, Result, Section, said, versions

if TYPE_CHECKING:
    import pandas as pd

_MOST_LABELS = 200

UNCORRECTED = "uncorrected"
_USUAL_PART = as_default("X_pca")  # of an AnnData
_LEVEL = 0.02  # scores this near count as equal
_LEGEND = (
    "Batch mixing is the share of neighbours from other batches within each label, over that share "
    "under perfect mixing. Neighbours kept is the share of each point's nearest neighbours within "
    "its own batch that remain so. The score combines the two with the share of the labels that "
    "were not merged; 1 is best."
)


@stored
class Correction(NamedTuple):
    name: str
    score: float
    batch_mixing: float
    neighbours_kept: float
    labels_kept: float  # the share of the labels that were merged with no other
    merged_labels: tuple[tuple[str, str], ...]
    ilisi: float | None
    clisi: float | None


@stored
class Integration(Result):
    """How well corrections mix batches and keep the rest. `corank.assess_integration` makes it."""

    _question = "Did the batch correction work?"

    def __init__(self, corrections: list[Correction]) -> None:
        self._ranked = sorted(corrections, key=lambda one: -one.score)

    @property
    def ranking(self) -> list[str]:
        """The names, best first. "uncorrected" is the data before any correction."""
        return [one.name for one in self._ranked]

    @property
    def verdict(self) -> str:
        """The answer in words."""
        best = self._ranked[0]
        baseline = next(x for x in self._ranked if x.name == UNCORRECTED)
        level = [group(one.name) for one in self._ranked if one.score > best.score - _LEVEL]
        if baseline.score > best.score - _LEVEL:
            texts = ["No correction does better than the uncorrected data."]
        else:
            texts = [
                f"{first_few(level)} {'do' if level[1:] else 'does'} best. With {level[0]}, batch "
                f"mixing goes from {baseline.batch_mixing:.2f} to {best.batch_mixing:.2f}, and "
                f"{percent(best.neighbours_kept)} of the neighbours within each batch are kept."
            ]
        for one in self._ranked:
            if pairs := [f"{group(a)} with {group(b)}" for a, b in one.merged_labels]:
                texts.append(f"{group(one.name)} merges {first_few(pairs, 'more pairs')}.")
        return " ".join(texts)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each correction, best first."""
        import pandas as pd

        frame = pd.DataFrame(self._ranked, columns=Correction._fields).set_index("name")
        return frame.astype({"ilisi": float, "clisi": float})

    def to_dict(self) -> dict[str, Any]:
        """The result as `corank integration --json` prints it."""
        rows = [
            x._asdict() | {"merged_labels": list(map(list, x.merged_labels))} for x in self._ranked
        ]
        return versions() | {"verdict": self.verdict, "corrections": rows}

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        rows = [
            ["correction", "score", "batch mixing", "neighbours kept", "merged pairs of labels"]
        ]
        for one in self._ranked:
            numbers = f"{one.score:.2f}", f"{one.batch_mixing:.2f}", percent(one.neighbours_kept)
            rows.append([shortened(one.name, 24), *numbers, f"{len(one.merged_labels):,}"])
        return [said(self.verdict, style="answer"), Grid(rows), said(_LEGEND, style="muted")]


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
        A batch and a cell type for each point, or the names of such columns. Without labels all
        points count as one type, so a correction that merges types goes unnoticed.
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
    >>> corank.assess_integration(X, tried, batch=batch, labels=kind).ranking[0]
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


class _Sample(NamedTuple):
    """The same rows for every space, in the order of the uncorrected data's keys."""

    rows: Array
    labels: Labels
    batches: Labels


def judge_integration(problem: Problem, threads: int) -> Integration:
    """Score the data and each correction on the same rows."""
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
    return search_nearest(source_for(space), np.arange(space.n), k, threads)


def _within_batches(space: Space, sample: _Sample, threads: int) -> list[Array]:
    """Find each row's neighbours within its own batch.

    A batch's own neighbourhoods hold no batch effect, so a correction should keep them.
    """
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
    """List the pairs of labels that differed and no longer do.

    Related types may rightly come to touch.
    """
    differed = (pair for pair, relation in before.items() if relation in (SEPARATE, LINKED))
    return tuple(pair for pair in differed if after.get(pair) == INDISTINCT)


def _mixing(
    space: Space, sample: _Sample, threads: int
) -> tuple[float, float | None, float | None]:
    """Measure how well the batches mix within the labels, and also iLISI and cLISI."""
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

"""What a fresh result leaves until it is wanted, so that the bare call stays fast."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from corank._assess.baseline import fingerprint_of
from corank._assess.findings.structure import MapStructure
from corank._assess.record import Record
from corank._assess.run.stages import Diagnose
from corank._clusters.relations import cluster_markers, relate_clusters
from corank._core.arrays import Array, is_sparse
from corank._core.engine.sources import source_for
from corank._core.errors import InputError
from corank._core.graph.study import study_of_groups
from corank._core.linear import sample_rows
from corank._core.measures.markers import find_markers
from corank._core.problem import Problem
from corank._core.spaces.spaces import DistanceSpace, Space, has_rows

_ROWS, _VALUES, _ROWS_OF_DISTANCES = 2500, 1 << 21, 1000

MOST_CLUSTERS = 100  # in the report of a map


class Pending:
    """It refers to the caller's arrays, and has a copy only of a few rows, for the dimension."""

    def __init__(
        self, problem: Problem, record: Record, diagnose: Diagnose | None, threads: int
    ) -> None:
        self._threads = threads
        self._problem, self._record, self._diagnose = problem, record, diagnose
        self._sample = sample_for_dimension(problem.data, record.run.options.seed)

    @property
    def problem(self) -> Problem:
        if reason := self._problem.why_changed():
            raise InputError(f"{reason[0].upper()}{reason[1:]}.")
        return self._problem

    @cached_property
    def dimension(self) -> dict[str, Any] | None:
        return estimate_dimension(self._sample, self._record.run.options.seed)

    @cached_property
    def fingerprint(self) -> Array | None:
        return None if self._problem.why_changed() else fingerprint_of(self._problem, self._threads)

    @cached_property
    def diagnosed(self) -> Record:
        """The run's whole record, with the structure of its maps."""
        record = self._record
        if self._diagnose is None or not any(s.space.is_map for s in record.embeddings.values()):
            return record
        reason = self._problem.why_changed()
        if reason is None:
            return self._diagnose(record)
        embeddings = {
            name: replace(scores, structure=reason) if scores.space.is_map else scores
            for name, scores in record.embeddings.items()
        }
        return replace(record, embeddings=embeddings)

    @cached_property
    def explained(self) -> Record:
        """With the relations of its classes too, and with markers."""
        record = self.diagnosed if self.has_structure_to_find else self._record
        if not any(s.structure for s in record.embeddings.values()) or self._problem.why_changed():
            return record

        return explained(self._problem, record, self._threads)

    @property
    def has_structure_to_find(self) -> bool:
        return self._diagnose is not None


def sample_for_dimension(data: Space, seed: int) -> Space | None:
    """A small copy of the data. None where it has no dimension to estimate."""
    rng = np.random.default_rng([seed, 3])
    if not data.has_distances or data.metric.is_similarity or data.metric.is_function:
        return None
    if not has_rows(data):
        rows = sample_rows(data.n, _ROWS_OF_DISTANCES, rng)
        i, j = np.triu_indices(len(rows), 1)
        return DistanceSpace(data.name, source_for(data).pairs(rows[i], rows[j]), len(rows))
    each = data.values.nnz / data.n_points if is_sparse(data.values) else data.n_features
    rows = sample_rows(data.n_points, min(_ROWS, max(int(_VALUES / max(each, 1)), 200)), rng)
    return data.of_rows(rows)


def estimate_dimension(sample: Space | None, seed: int) -> dict[str, Any] | None:
    from corank.dimension.estimate import dimension_of

    if sample is not None:
        with suppress(InputError):  # too few distinct points
            return dimension_of(sample, seed=seed, progress=False).to_dict()
    return None


def explained(problem: Problem, record: Record, threads: int) -> Record:
    maps = {
        n: s.structure
        for n, s in record.embeddings.items()
        if isinstance(s.structure, MapStructure)
    }
    if not maps:
        return record
    rows, embeddings = problem.rows, dict(record.embeddings)
    for name, found in maps.items():
        # The gaps that the eye compares come first.
        gaps = sorted(found.gap_list, key=lambda gap: (not gap.neighbouring, gap.second))
        pairs = [(gap.first, gap.second) for gap in gaps]
        markers = find_markers(rows.features, found.islands, found.island_names, pairs)
        embeddings[name] = replace(embeddings[name], markers=markers)
    record = replace(record, embeddings=embeddings)
    if rows.labels is None or not 2 <= np.count_nonzero(rows.labels.sizes) <= MOST_CLUSTERS:
        return record
    study = study_of_groups(problem.data, [rows.labels.codes], threads)
    clusters = relate_clusters(study, rows.labels, rows.covariates)
    markers = cluster_markers(rows.features, rows.labels.codes, rows.labels.names, clusters)
    return record.with_run(clusters=clusters, cluster_markers=markers)

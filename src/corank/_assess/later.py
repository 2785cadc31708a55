"""The stages that a fresh result leaves until they are needed."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np

from corank._assess.baseline import fingerprint_of
from corank._assess.findings.gaps import Gap, gaps_of
from corank._assess.findings.structure import MapStructure
from corank._assess.record import Record
from corank._assess.run.stages import Diagnose
from corank._clusters.markers import cluster_markers
from corank._clusters.relations import relate_clusters
from corank._core.arrays import Array, is_sparse
from corank._core.engine.sources import source_for
from corank._core.engine.threads import beside
from corank._core.errors import InputError
from corank._core.graph.graph import members
from corank._core.graph.study import Studies
from corank._core.linear import sample_rows
from corank._core.measures.markers import MOST_PAIRS, Marker, markers_of, profiles_if_any
from corank._core.problem import Genes, Problem
from corank._core.spaces.spaces import DistanceSpace, Space, has_rows
from corank._core.text import capital

_ROWS = 2500
_VALUES = 1 << 21
_ROWS_OF_DISTANCES = 1000

_ROWS_OF_AN_ISLAND = 300  # are enough for its first few markers

MOST_CLUSTERS = 100  # in the report of a map


class Stage(Enum):
    """Work that waits until it is needed, so that the bare call stays fast."""

    STRUCTURE = auto()  # of each map, unless the run found it or was told not to
    EXPLANATIONS = auto()  # the relations of the classes, and the markers
    FINGERPRINT = auto()  # by which a later run knows the data again
    DIMENSION = auto()


class Pending:
    """Runs each later stage once. It refers to the caller's arrays, and copies only a few rows."""

    def __init__(
        self, problem: Problem, record: Record, diagnose: Diagnose | None, studies: Studies
    ) -> None:
        self._problem = problem
        self._record = record
        self._diagnose = diagnose
        self.studies = studies
        self._sample = sample_for_dimension(problem.data, record.run.options.seed)

    @property
    def problem(self) -> Problem:
        if reason := self._problem.why_changed():
            raise InputError(f"{capital(reason)}.")
        return self._problem

    @property
    def has_structure_to_find(self) -> bool:
        return self._diagnose is not None

    def after(self, stages: Container[Stage], record: Record, name: str | None) -> Record:
        """Add the findings of these stages to the record of one of the run's results.

        That is a comparison, or else the embedding of this `name`. A control has no name.
        """
        is_control = not record.is_comparison and name is None
        if Stage.STRUCTURE in stages and self.has_structure_to_find and not is_control:
            whole = self._with_structure
            if name is None:
                record = replace(record, run=whole.run, embeddings=whole.embeddings)
            else:
                record = record.of_one(whole.embeddings[name])
        if Stage.EXPLANATIONS in stages and not is_control:
            whole = self._with_explanations
            embeddings = {
                own: replace(scores, markers=whole.embeddings[name or own].markers)
                for own, scores in record.embeddings.items()
            }
            record = replace(record, embeddings=embeddings).with_run(
                clusters=whole.run.clusters, cluster_markers=whole.run.cluster_markers
            )
        if Stage.FINGERPRINT in stages:
            record = record.with_run(fingerprint=self._fingerprint)
        if Stage.DIMENSION in stages and record.dimension is None:
            record = replace(record, dimension=self._dimension)
        return record

    @cached_property
    def _with_structure(self) -> Record:
        record = self._record
        has_maps = any(scores.space.is_map for scores in record.embeddings.values())
        if not (self._diagnose and self.has_structure_to_find and has_maps):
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
    def _with_explanations(self) -> Record:
        record = self._with_structure
        if not self._problem.why_changed():
            record = explained(self._problem, record, self.studies)
        self.studies.forget()
        return record

    @cached_property
    def _fingerprint(self) -> Array | None:
        if self._problem.why_changed():
            return None
        return fingerprint_of(self._problem, self.studies.threads)

    @cached_property
    def _dimension(self) -> dict[str, Any] | None:
        return estimate_dimension(self._sample, self._record.run.options.seed)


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


def explained(problem: Problem, record: Record, studies: Studies) -> Record:
    """Add the markers of each map's gaps, and the relations and markers of the classes."""
    maps = {
        n: s.structure
        for n, s in record.embeddings.items()
        if isinstance(s.structure, MapStructure)
    }
    if not maps:
        return record
    rows = problem.rows
    embeddings = dict(record.embeddings)
    for name, found in maps.items():
        # The gaps that the eye compares come first.
        gaps = sorted(gaps_of(found), key=lambda gap: (not gap.neighbouring, gap.second))
        markers = _island_markers(rows.features, found, gaps[:MOST_PAIRS])
        embeddings[name] = replace(embeddings[name], markers=markers)
    record = replace(record, embeddings=embeddings)
    if rows.labels is None or not 2 <= np.count_nonzero(rows.labels.sizes) <= MOST_CLUSTERS:
        return record
    labels = rows.labels

    def relate() -> Any:
        return relate_clusters(
            studies.of_groups([labels.codes]), labels, rows.covariates, rows.batches
        )

    with beside(relate, studies.threads) as related:
        profiles = profiles_if_any(rows.features, labels.without_gaps())
        clusters = related()
    markers = cluster_markers(profiles, clusters)
    return record.with_run(clusters=clusters, cluster_markers=markers)


def _island_markers(
    features: Genes | None, found: MapStructure, gaps: list[Gap]
) -> tuple[Marker, ...]:
    islands = sorted({island for gap in gaps for island in gap[:2]})
    all_rows = members(found.islands)
    codes = np.full(len(found.islands), -1)
    for code, island in enumerate(islands):
        rows = all_rows[island]
        codes[rows[:: len(rows) // _ROWS_OF_AN_ISLAND + 1]] = code
    profiles = profiles_if_any(features, codes) if gaps else None
    if profiles is None or not profiles.has_names:
        return ()
    of = dict(zip(islands, profiles.groups, strict=True))
    markers = []
    for first, second, *_ in gaps:
        names = found.island_names[first], found.island_names[second]
        markers += markers_of(*names, of[first], of[second], profiles.columns)
    return tuple(markers)

"""What only a report shows, and so waits until one is written: the clusters, and markers."""

from dataclasses import replace

import numpy as np

from corank._base.arrays import Array
from corank._base.errors import DamageError, InputError, warn
from corank._base.privacy import without_folders
from corank._inputs.features import take
from corank._inputs.problem import Problem
from corank._measures.markers import effect_sizes, most_telling_first, profile_of
from corank._record.clusters import ClusterFindings, Marker
from corank._record.record import Record
from corank._record.structure import SEPARATE, MapStructure
from corank._structure.groups import relate_clusters, study_of_groups
from corank.io.tables.table import Genes

MOST_CLUSTERS = 100  # in the report of a map
_MARKERS = 5
_MOST_PAIRS = 100
_ROWS = 300  # of each group, which is enough for the first few markers


def explained(problem: Problem, record: Record, threads: int) -> Record:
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


def cluster_markers(
    features: Genes | None, codes: Array, names: list[str], found: ClusterFindings
) -> tuple[Marker, ...]:
    """For the pairs that are closest."""
    place = {name: code for code, name in enumerate(names)}
    pairs = sorted(
        found.pairs, key=lambda pair: (pair.relation == SEPARATE, -(pair.connectivity or 0))
    )
    return find_markers(features, codes, names, [(place[p.first], place[p.second]) for p in pairs])


def find_markers(
    features: Genes | None, codes: Array, names: list[str], pairs: list[tuple[int, int]]
) -> tuple[Marker, ...]:
    """Nothing where the columns have no names, or the genes cannot be had."""
    if features is None or not (pairs := pairs[:_MOST_PAIRS]):
        return ()
    members = {group: np.flatnonzero(codes == group) for group in np.unique(pairs).tolist()}
    members = {group: rows[:: len(rows) // _ROWS + 1] for group, rows in members.items()}
    try:
        values, columns = take(features, rows := np.concatenate(list(members.values())))
    except DamageError:
        raise
    except InputError as error:
        warn(f"No marker genes are given. {error}")
        return ()
    if not columns or columns[0].endswith("[0]"):  # the entries of a vector mean nothing alone
        return ()
    profiles = {
        group: profile_of(values[np.flatnonzero(codes[rows] == group)]) for group in members
    }
    found: list[Marker] = []
    for a, b in pairs:
        effects = effect_sizes(profiles[a], profiles[b])
        best = most_telling_first(effects)[:_MARKERS]
        found += (
            Marker(names[a], names[b], without_folders(columns[c]), float(effects[c])) for c in best
        )
    return tuple(found)

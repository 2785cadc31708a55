"""The table of the kinds of finding, and the search for all of them on the maps of a run."""

from typing import Any

import numpy as np

from corank._assess.findings import (
    beads,
    extents,
    gaps,
    junctions,
    misplaced,
    overlaps,
    tears,
    technical,
)
from corank._assess.findings.beads import BEADS
from corank._assess.findings.gaps import BRIDGING, GAPS, own_gaps
from corank._assess.findings.misplaced import MISPLACED
from corank._assess.findings.structure import FindingKind, Line, MapStructure
from corank._assess.findings.tears import TEARS
from corank._assess.findings.view import MapView, Search, rare_islands
from corank._core.arrays import Array
from corank._core.engine.threads import stop_if_asked
from corank._core.graph.study import Studies, can_test_all, of_map, rows_to_test
from corank._core.graph.tuning import FALSE, FEW, INDISTINCT
from corank._core.machine import one_blas_thread
from corank._core.problem import RankedRows
from corank._core.spaces.spaces import PointSpace
from corank._show.result import with_lists

# In the order in which they are searched for, and in which equally bad findings are said.
KINDS = [
    technical.KIND,
    gaps.KIND,
    beads.KIND,
    tears.KIND,
    overlaps.KIND,
    junctions.KIND,
    misplaced.KIND,
    extents.KIND,
]


def find_structures(
    studies: Studies,
    maps: list[PointSpace],
    described: RankedRows,
    *,
    is_exact: bool,
    is_quick: bool,
) -> list[MapStructure]:
    """Test each map against the data. All share one graph of the data's neighbours."""
    with one_blas_thread():  # so that the answers do not follow the number of threads
        rows = rows_to_test(studies.space, studies.keys, is_exact=is_exact, is_quick=is_quick)
        structures = _on_rows(studies, rows, maps, described)
        doubted = [place for place, found in enumerate(structures) if _needs_all_rows(found)]
        if doubted and len(rows) < studies.space.n and can_test_all(studies.space):
            everyone = np.arange(studies.space.n)
            again = _on_rows(studies, everyone, [maps[place] for place in doubted], described)
            for place, found in zip(doubted, again, strict=True):
                structures[place] = found
        return structures


def _on_rows(
    studies: Studies, rows: Array, maps: list[PointSpace], described: RankedRows
) -> list[MapStructure]:
    all_places = list(map(of_map, maps))
    rare = [own for places in all_places for own in rare_islands(places, rows, studies.keys)]
    study = studies.of(rows, rare)
    of_data: dict[Any, Any] = {}
    structures = []
    for embedding, places in zip(maps, all_places, strict=True):
        view = MapView(study, places, described.labels)
        structures.append(_structure_of(Search(view, studies.space, embedding, described, of_data)))
    return structures


def _needs_all_rows(found: MapStructure) -> bool:
    """Whether false gaps weigh on a map that may be the sample's doing.

    Neighbours reach further in a sample, and so leap gaps that the whole data has. No number of
    points would part two sides that are indistinct, though.
    """
    may_be_real = any(gap.relation != INDISTINCT for gap in own_gaps(found, FALSE))
    return may_be_real and found.shares[GAPS] >= FEW / 2


def _structure_of(search: Search) -> MapStructure:
    view = search.view
    found = {}
    for kind in KINDS:
        stop_if_asked()
        found[kind.name] = kind.find(search)
    weights = {name: one.weights for name, one in found.items() if one.weights is not None}
    marks = {name: mask for one in found.values() for name, mask in (one.marks or {}).items()}

    def share_of(of_nodes: Array) -> float:
        return float(view.for_all_rows(of_nodes).mean())

    return MapStructure(
        islands=view.all_islands.astype(np.int32),
        populations=view.for_all_rows(view.populations).astype(np.int32),
        regions=view.for_all_rows(view.study.regions.codes).astype(np.int32),
        tested=view.tested,
        island_names=search.island_names,
        population_names=search.population_names,
        rows={name: one.rows for name, one in found.items()},
        shares={name: share_of(one) for name, one in weights.items()},
        incomplete=[name for name, one in found.items() if not one.is_complete],
        marks={name: view.marked(mask) for name, mask in marks.items()},
        affected=share_of(np.max(list(weights.values()), axis=0)),
        rules={kind.name: kind.rule for kind in KINDS if kind.rule},
    )


def kinds_in(found: MapStructure) -> list[FindingKind]:
    """List the kinds that a run searched for. One of an earlier release lacks the later ones."""
    return [kind for kind in KINDS if kind.name in found.rows]


def lines_of(found: MapStructure, points: Array, places: Array) -> list[Line]:
    """List the lines that the findings draw between these points, which lie at these places."""
    return [line for kind in kinds_in(found) for line in kind.lines(found, points, places)]


def structure_as_json(found: MapStructure) -> dict[str, Any]:
    def groups(names: list[str], codes: Array) -> list[dict[str, Any]]:
        sizes = np.bincount(codes).tolist()
        return [{"name": name, "n_points": size} for name, size in zip(names, sizes, strict=True)]

    plain: dict[str, Any] = {
        "islands": groups(found.island_names, found.islands),
        "populations": groups(found.population_names, found.populations),
        "n_tested": int(found.tested.sum()),
        "affected": found.affected,
        "has_all_gaps": GAPS not in found.incomplete,
    }
    plain |= dict.fromkeys([BRIDGING, BEADS, TEARS])  # None in a run that did not look for them
    for kind in kinds_in(found):
        rows = found.rows[kind.name]
        if kind.row:
            plain[kind.name] = [with_lists(kind.as_json(found, row)) for row in rows]
        else:
            plain[kind.name] = list(rows)
    return plain | {name: np.flatnonzero(mask).tolist() for name, mask in found.marks.items()}


def columns_of_points(found: MapStructure) -> dict[str, Array]:
    """Gather what is known of every point, ranked or not."""
    known = {MISPLACED: found.marks[MISPLACED], "island": found.islands}
    known |= {"population": found.populations, **found.marks}
    return known if found.tested.all() else known | {"tested": found.tested}

"""The structure of each map of a run."""

from itertools import combinations, islice

import numpy as np

from corank._base.arrays import Array
from corank._base.blas import one_blas_thread
from corank._inputs.problem import Rows
from corank._record.structure import FALSE, Damage, Gap, MapStructure, Misplaced, class_name
from corank._spaces.spaces import PointSpace, Space
from corank._structure import coordinates, damage
from corank._structure.borders import Borders
from corank._structure.connectivity import Grouping
from corank._structure.extents import find_extents
from corank._structure.gaps import Continua
from corank._structure.graph import members
from corank._structure.junctions import Junctions
from corank._structure.misplaced import find_misplaced, surroundings
from corank._structure.naming import group_names
from corank._structure.order import row_keys
from corank._structure.overlaps import find_overlaps
from corank._structure.rare import rare_islands, with_rare_groups
from corank._structure.study import Study, rows_to_test
from corank._structure.technical import BatchesOfIslands, told_by
from corank._structure.tuning import ALL_PAIRS_UP_TO, MOST_GAPS, SOME
from corank._structure.view import MapView


def find_structures(
    data: Space,
    maps: list[PointSpace],
    described: Rows,
    *,
    is_exact: bool,
    is_quick: bool,
    threads: int,
) -> list[MapStructure]:
    with one_blas_thread():  # so that the answers do not follow the number of threads
        keys = row_keys(data)
        all_places = list(map(coordinates.of_map, maps))
        rows = rows_to_test(data, keys, is_exact=is_exact, is_quick=is_quick)
        rare = [own for places in all_places for own in rare_islands(places, rows, keys)]
        study = Study(data, with_rare_groups(rows, rare, data, keys, threads), keys, threads)
        junctions = Junctions(study)
        return [
            _of_map(MapView(study, one, described.labels), junctions, described)
            for one in all_places
        ]


def _of_map(view: MapView, junctions: Junctions, described: Rows) -> MapStructure:
    study = view.study
    continua = Continua(Borders(Grouping(study.graph, view.islands), study.coordinates))
    pairs, has_all_gaps = _pairs_to_judge(view, continua)
    island_names = group_names("island", view.islands, view.labels)
    population_names = group_names("population", study.populations, view.labels)
    mixtures = find_overlaps(view)
    junction_list, joined = junctions.of(view, [one.members for one in mixtures])
    strays = find_misplaced(view, [one.points for one in mixtures])

    weights = (
        damage.torn(view, continua),
        damage.mixed(view, mixtures),
        joined,
        strays.without_labels,
    )
    shares = [float(view.for_all_rows(one).mean()) for one in (np.max(weights, axis=0), *weights)]
    return MapStructure(
        islands=view.all_islands.astype(np.int32),
        populations=view.for_all_rows(study.populations).astype(np.int32),
        regions=view.for_all_rows(study.regions.codes).astype(np.int32),
        misplaced=view.marked(strays.misplaced),
        bridging=view.marked(continua.bridging()),
        tested=view.tested,
        island_names=island_names,
        population_names=population_names,
        gap_list=_gaps(view, continua, pairs, described),
        has_all_gaps=has_all_gaps,
        overlap_list=[one.overlap for one in mixtures],
        junction_list=tuple(junction_list),
        misplaced_list=_misplaced(view, strays.misplaced, population_names),
        extent_list=tuple(find_extents(view, island_names)),
        copied_islands=_copied_islands(view),
        damage=Damage(*shares),
    )


def _copied_islands(view: MapView) -> tuple[int, ...]:
    """Copies of a row are each other's only neighbours, so UMAP casts them off as an island."""
    distinct = np.bincount(view.islands) / np.bincount(view.all_islands[view.tested])
    return tuple(np.flatnonzero(distinct <= SOME * distinct.max()).tolist())


def _pairs_to_judge(view: MapView, continua: Continua) -> tuple[list[tuple[int, int]], bool]:
    """Also whether they are all that are due. Among many islands, most real gaps are left out."""
    number = len(continua.possible_homes)
    if number <= ALL_PAIRS_UP_TO:
        return list(combinations(range(number), 2)), True
    sets = [own.tolist() for own in members(continua.possible_homes)]
    due = ((a, b) for own in sets for place, b in enumerate(own) for a in own[:place])
    further = list(islice(due, MOST_GAPS + 1))
    return sorted({*view.gap_widths, *further[:MOST_GAPS]}), len(further) <= MOST_GAPS


def _gaps(
    view: MapView, continua: Continua, pairs: list[tuple[int, int]], described: Rows
) -> list[Gap]:
    are_few = len(continua.possible_homes) <= ALL_PAIRS_UP_TO
    batches = described.batches
    of_islands = None
    islands = continua.borders.grouping.members
    covariates = {name: view.of_nodes(values) for name, values in described.covariates.items()}
    if batches is not None and batches.codes.max() >= 0:
        of_islands = BatchesOfIslands(view.islands, view.of_nodes(batches.codes), view.labels)
    gaps = []
    for a, b in pairs:
        border = continua.borders.between(a, b, always_with_effect=are_few)
        answer, evidence = continua.answer(a, b, border)
        gap = Gap(
            a, b, answer, evidence, neighbouring=(a, b) in view.gap_widths, **border._asdict()
        )
        if of_islands is not None:
            follows, label = (False, None) if answer == FALSE else of_islands.split(a, b)
            gap = gap._replace(follows_batch=follows, split_label=label)
        if answer != FALSE and (are_few or gap.neighbouring):
            gap = gap._replace(told_by=told_by(covariates, islands[a], islands[b]))
        gaps.append(gap)
    return gaps


def _misplaced(view: MapView, mask: Array, population_names: list[str]) -> tuple[Misplaced, ...]:
    """Each such row, with the class or else the population around it in the data and on the map."""
    groups = view.study.populations
    names = population_names
    if view.labels is not None and view.labels.codes.max() >= 0:
        groups = view.labels.codes
        names = [*map(class_name, view.labels.names), "unlabelled points"]
    rows = np.flatnonzero(view.marked(mask))
    nodes = view.for_all_rows(np.arange(len(mask)))[rows]
    around = zip(rows.tolist(), *surroundings(view, groups, nodes), strict=True)
    return tuple(Misplaced(row, names[home], names[host]) for row, home, host in around)

"""The structure of each map of a run."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from corank._base.arrays import Array
from corank._base.blas import one_blas_thread
from corank._base.clusters import sample_rows
from corank._engine.search import nearest
from corank._engine.sources import DistanceSource, source_for
from corank._inputs.labels import Labels
from corank._record.structure import CLASSES, POPULATIONS, Gap, MapStructure, Overlap, Separation
from corank._spaces.spaces import Space, is_map
from corank._structure import coordinates
from corank._structure.gaps import Holdings, members
from corank._structure.islands import Islands, find_islands
from corank._structure.misplaced import find_misplaced
from corank._structure.naming import group_names
from corank._structure.overlaps import find_mixtures
from corank._structure.populations import Populations, find_populations
from corank._structure.subset import with_rare_islands

FEWEST_POINTS = 30
SUBSET, ALL_UP_TO = 30_000, 100_000  # points that are tested: of many; all, in an exact run
_NEIGHBOURS = 15
_ALL_PAIRS_UP_TO = 40  # islands
_MOST_GAPS = 50_000
_SAME_GROUP = 0.5  # of a population have a class's label, if it stands for that class


class _Data(NamedTuple):
    """What the maps of a run share. All is of the tested rows."""

    rows: Array
    points: Array
    neighbours: Array
    populations: Populations


def why_no_structure(data: Space) -> str | None:
    if reason := coordinates.why_no_coordinates(data):
        return reason
    return f"that needs {FEWEST_POINTS} points" if data.n < FEWEST_POINTS else None


def find_structures(
    spaces: list[Space],
    source: DistanceSource,
    labels: Labels | None,
    *,
    ranked: Array,
    seed: int,
    threads: int,
) -> list[MapStructure | str | None]:
    """For each embedding: its structure; why a map has none; or None, if it is no map."""
    space, *embeddings = spaces
    reason = why_no_structure(space)
    if reason or not any(map(is_map, embeddings)):
        return [reason if is_map(one) else None for one in embeddings]
    maps = {place: coordinates.of_map(one) for place, one in enumerate(embeddings) if is_map(one)}
    rng = _rng(seed)
    rows = np.arange(space.n)
    if space.n > SUBSET and (len(ranked) < space.n or space.n > ALL_UP_TO):
        rows = np.union1d(
            ranked[sample_rows(len(ranked), SUBSET // 3, rng)], sample_rows(space.n, SUBSET, rng)
        )
    with one_blas_thread():  # so that the answers do not follow the number of threads
        rows = with_rare_islands(rows, list(maps.values()), source, threads, rng)
        data = _study(space, rows, seed, threads)
        found = {
            place: _of_map(data, one, labels, _rng(seed), threads) for place, one in maps.items()
        }
    return [found.get(place) for place in range(len(embeddings))]


def separation_of(space: Space, first: Array, second: Array, seed: int, threads: int) -> Separation:
    """The groups are rows."""
    rng = _rng(seed)
    with one_blas_thread():
        rows = np.arange(space.n)
        if space.n > SUBSET:
            rows = np.union1d(
                rng.choice(space.n, SUBSET, replace=False), _rare(space, first, second)
            )
        data = _study(space, rows, seed, threads)
    groups = [np.flatnonzero(np.isin(rows, group)) for group in (first, second)]
    return Holdings(groups, data.populations, data.neighbours).between(0, 1)


def _rare(space: Space, *groups: Array) -> Array:
    """Of groups that a subset would nearly miss, some points and their surroundings."""
    few = [group[:: 1 + len(group) // 60] for group in groups if len(group) * SUBSET < 30 * space.n]
    added = np.concatenate([groups[0][:0], *few])
    return np.r_[added, nearest(source_for(space), added, 10, 1).ravel()] if few else added


def _rng(seed: int) -> np.random.Generator:
    """Afresh for each part, so that a map's answers do not follow the other maps."""
    return np.random.default_rng([seed, 3])


def _study(space: Space, rows: Array, seed: int, threads: int) -> _Data:
    rng = _rng(seed)
    points = coordinates.of_data(space, rows, rng)
    neighbours = coordinates.nearest_among(points, _NEIGHBOURS, threads)
    smooth = coordinates.without_lattice(points, rng)
    firsts, places = _without_copies(smooth)
    near = neighbours
    if smooth is not points or len(firsts) < len(points):
        near = coordinates.nearest_among(smooth[firsts], _NEIGHBOURS, threads)
    return _Data(rows, points, neighbours, find_populations(smooth[firsts], near, places, rng))


def _without_copies(points: Array) -> tuple[Array, Array]:
    """Copies of a point make no peak and no island. A handful of values are groups, though."""
    firsts, places = coordinates.distinct_rows(points)
    if FEWEST_POINTS <= len(firsts) < len(points):
        return firsts, places
    return np.arange(len(points)), np.arange(len(points))


def _of_map(
    data: _Data, whole: Array, labels: Labels | None, rng: np.random.Generator, threads: int
) -> MapStructure:
    places = whole[data.rows]
    tree = cKDTree(places)
    in_map = _without_self(tree.query(places, _NEIGHBOURS + 1)[1])
    firsts, of_row = _without_copies(np.c_[places, data.points])
    islands = find_islands(places[firsts], of_row, rng)
    tested, misplaced = np.zeros((2, len(whole)), bool)
    tested[data.rows] = True
    misplaced[data.rows] = find_misplaced(
        data.points, places, data.neighbours, in_map, rng, threads
    )
    stand_in = np.cumsum(tested) - 1
    stand_in[~tested] = tree.query(whole[~tested])[1]
    own = None if labels is None else labels._replace(codes=labels.codes[data.rows])
    gaps, are_all = _gaps(islands, data)
    population_names = group_names("population", data.populations.codes, own)
    return MapStructure(
        islands=islands.codes[stand_in].astype(np.int32),
        populations=data.populations.codes[stand_in].astype(np.int32),
        misplaced=misplaced,
        tested=tested,
        island_names=group_names("island", islands.codes, own),
        population_names=population_names,
        gap_list=gaps,
        overlap_list=_overlaps(data, places, in_map, own),
        has_all_gaps=are_all,
    )


def _without_self(near: Array) -> Array:
    """Among equal points, a point need not be its own first."""
    last = np.argsort(near == np.arange(len(near))[:, None], axis=1, kind="stable")
    return np.take_along_axis(near, last[:, :-1], axis=1)


def _gaps(islands: Islands, data: _Data) -> tuple[list[Gap], bool]:
    """Also whether every pair that is due has an answer. Large islands come first."""
    groups = members(islands.codes)
    holdings = Holdings(groups, data.populations, data.neighbours)
    if len(groups) <= _ALL_PAIRS_UP_TO:
        further = list(combinations(range(len(groups)), 2))
    else:
        later, earlier = np.nonzero(np.tril(holdings.sharing(), -1))
        further = list(zip(earlier[: _MOST_GAPS + 1].tolist(), later.tolist(), strict=False))
    pairs = sorted(islands.neighbouring.union(further[:_MOST_GAPS]))
    gaps = [
        Gap(a, b, **holdings.between(a, b)._asdict(), neighbouring=(a, b) in islands.neighbouring)
        for a, b in pairs
    ]
    return gaps, len(further) <= _MOST_GAPS


def _overlaps(data: _Data, places: Array, in_map: Array, labels: Labels | None) -> list[Overlap]:
    """Of classes; and of populations, unless an overlap of their classes says the same."""
    codes = data.populations.codes
    found = find_mixtures(codes, places, in_map, data.neighbours)
    of_populations = [Overlap(a, b, POPULATIONS, here, there) for a, b, here, there in found]
    if labels is None or labels.codes.max() < 0:
        return of_populations
    found = find_mixtures(labels.codes, places, in_map, data.neighbours)
    named, names = {frozenset(one[:2]) for one in found}, labels.names

    def class_of(population: int | str) -> int:
        counts = np.bincount(labels.codes[codes == population] + 1)
        return int(counts.argmax()) - 1 if counts.max() > _SAME_GROUP * counts.sum() else -1

    return [
        *(Overlap(names[a], names[b], CLASSES, here, there) for a, b, here, there in found),
        *(one for one in of_populations if frozenset(map(class_of, one[:2])) not in named),
    ]

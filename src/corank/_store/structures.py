"""An embedding's structure and its mixing of batches, as a saved run holds them."""

from collections.abc import Mapping
from typing import Any

from corank._base.arrays import Array
from corank._record.clusters import ClusterFindings, Marker, Pair
from corank._record.scores import Scores
from corank._record.structure import (
    Damage,
    Extent,
    Gap,
    Junction,
    MapStructure,
    Misplaced,
    Mixing,
    Overlap,
)

_ARRAYS = ("islands", "populations", "misplaced", "tested", "regions", "bridging")


def entry(scores: Scores) -> dict[str, Any]:
    found: Any = scores.structure
    if isinstance(found, MapStructure):
        found = {
            "island_names": found.island_names,
            "population_names": found.population_names,
            "gaps": [gap._asdict() for gap in found.gap_list],
            "overlaps": [overlap._asdict() for overlap in found.overlap_list],
            "has_all_gaps": found.has_all_gaps,
            "junctions": found.junction_list,
            "misplaced": found.misplaced_list,
            "extents": found.extent_list,
            "copied_islands": found.copied_islands,
            "damage": found.damage,
        }
    mixing = None if scores.mixing is None else [one._asdict() for one in scores.mixing]
    return {"structure": found, "mixing": mixing, "markers": scores.markers}


def arrays(scores: Scores) -> dict[str, Array]:
    if not isinstance(scores.structure, MapStructure):
        return {}
    return {f"structure/{name}": getattr(scores.structure, name) for name in _ARRAYS}


def get_structure(
    entry: dict[str, Any], prefix: str, arrays: Mapping[str, Array]
) -> MapStructure | str | None:
    found: dict[str, Any] | str | None = entry["structure"]
    if not isinstance(found, dict):
        return found
    own: dict[str, Any] = {name: arrays.get(f"{prefix}structure/{name}") for name in _ARRAYS}
    if "damage" in found:  # from format 4 on
        own |= {
            "junction_list": tuple(
                Junction._make([*rest, tuple(first), tuple(second)])
                for *rest, first, second in found["junctions"]
            ),
            "misplaced_list": tuple(map(Misplaced._make, found["misplaced"])),
            "extent_list": tuple(map(Extent._make, found["extents"])),
            "copied_islands": tuple(found["copied_islands"]),
            "damage": Damage._make(found["damage"]),
        }
    return MapStructure(
        **own,
        island_names=found["island_names"],
        population_names=found["population_names"],
        gap_list=[Gap(**gap) for gap in found["gaps"]],
        overlap_list=[Overlap(**overlap) for overlap in found["overlaps"]],
        has_all_gaps=found["has_all_gaps"],
    )


def get_mixing(entry: dict[str, Any]) -> list[Mixing] | None:
    return None if entry["mixing"] is None else [Mixing(**one) for one in entry["mixing"]]


def get_markers(stored: list[Any]) -> tuple[Marker, ...]:
    return tuple(map(Marker._make, stored))


def get_clusters(stored: list[Any] | None) -> ClusterFindings | None:
    if stored is None:
        return None
    names, sizes, pairs, merged_names = stored
    return ClusterFindings(names, sizes, list(map(Pair._make, pairs)), merged_names)

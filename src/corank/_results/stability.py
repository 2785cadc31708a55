"""Which islands and gaps of a map appear under every seed."""

from typing import Any

import numpy as np

from corank._base.arrays import Array
from corank._record.structure import MapStructure

SAME_ISLAND = 0.75  # the points that two islands share, of those that either has
_OWNED = 0.75  # of an island's points, on one side of a gap under another seed


def islands(shown: MapStructure, every: list[MapStructure]) -> list[dict[str, Any]]:
    """Of the map that is shown. `every` has each seed's structure, also its own."""
    sizes = np.bincount(shown.islands)
    seeds = np.zeros(len(shown.island_names), int)
    for other in every:
        both = _shared_points(shown, other)
        either = sizes[:, None] + both.sum(axis=0) - both
        seeds += (both / either).max(axis=1) >= SAME_ISLAND
    return [
        {"island": island, "name": name, "n_points": int(sizes[island]), **_counts(found, every)}
        for island, (name, found) in enumerate(zip(shown.island_names, seeds, strict=True))
    ]


def gaps(shown: MapStructure, every: list[MapStructure]) -> list[dict[str, Any]]:
    """A gap appears under a seed if the two islands' points hardly share an island there."""
    shares = [_shared_points(shown, other) / np.bincount(shown.islands)[:, None] for other in every]
    rows = []
    for gap in shown.gap_list:
        together = [np.minimum(share[gap.first], share[gap.second]).sum() for share in shares]
        found = sum(share <= 1 - _OWNED for share in together)
        pair = {"first": gap.first, "second": gap.second, "answer": gap.answer}
        rows.append(pair | _counts(found, every))
    return rows


def _shared_points(first: MapStructure, second: MapStructure) -> Array:
    shape = len(first.island_names), len(second.island_names)
    cells = np.ravel_multi_index((first.islands, second.islands), shape)
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def _counts(found: int, every: list[MapStructure]) -> dict[str, Any]:
    return {"seeds": int(found), "under_every_seed": bool(found == len(every))}

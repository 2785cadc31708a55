"""What the seed changes: a setting's score, its islands and its gaps."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from corank._assess.findings.gaps import gaps_of
from corank._assess.findings.structure import MapStructure
from corank._assess.record import Record
from corank._core.arrays import Array
from corank._core.pickling import stored

WORST = 0.1  # the share of the points that count as badly placed in one run

_NEGLIGIBLE = 0.002  # of auc

SAME_ISLAND = 0.75  # the points that two islands share, of those that either has
_OWNED = 0.75  # of an island's points, on one side of a gap under another seed


@stored
class Setting(NamedTuple):
    """One method with its settings, over its seeds."""

    runs: list[str]  # best first
    aucs: Array
    point_aucs: Array  # [run, ranked row]

    @property
    def always_bad(self) -> Array | None:
        """For each ranked row, whether it is among the worst tenth under every seed."""
        if len(self.runs) < 2:
            return None
        return np.all(
            self.point_aucs < np.quantile(self.point_aucs, WORST, axis=1)[:, None], axis=0
        )

    def summary(self) -> dict[str, Any]:
        return {
            "runs": len(self.runs),
            "mean": float(self.aucs.mean()),
            "std": float(self.aucs.std(ddof=1)) if len(self.runs) > 1 else None,
            "min": float(self.aucs.min()),
            "max": float(self.aucs.max()),
            "always_badly_placed": None if self.always_bad is None else int(self.always_bad.sum()),
        }


def by_setting(
    record: Record, setting_of: dict[str, str], coordinates: dict[str, Array]
) -> dict[str, Setting]:
    """Group the runs by setting, the best mean first.

    Seeds that gave the very same map are one run.
    """
    runs: dict[str, list[str]] = {}
    for name in record.ranked:
        others = runs.setdefault(setting_of.get(name, name), [])
        if not any(np.array_equal(coordinates[name], coordinates[other]) for other in others):
            others.append(name)
    settings = {
        title: Setting(
            names,
            np.array([record.embeddings[name].auc for name in names]),
            np.array([record.embeddings[name].point_areas for name in names]),
        )
        for title, names in runs.items()
    }
    return dict(sorted(settings.items(), key=lambda item: -item[1].aucs.mean()))


def alike(record: Record, settings: dict[str, Setting]) -> list[tuple[str, str]]:
    """The pairs whose means differ by less than their 95% interval: Welch's over the seeds,
    with that of the sampled rows."""
    pairs = []
    for (first, a), (second, b) in combinations(settings.items(), 2):
        parts = [
            (setting.aucs.var(ddof=1) / len(setting.runs), len(setting.runs) - 1)
            for setting in (a, b)
            if len(setting.runs) > 1
        ]
        variance = sum(part for part, _ in parts)
        reach = 0.0
        if variance > 1e-20:
            freedom = variance**2 / sum(part**2 / own for part, own in parts)
            reach = stdtrit(freedom, 0.975) * variance**0.5
        rows = record.run.margins(a.point_aucs.mean(axis=0) - b.point_aucs.mean(axis=0)).below
        if a.aucs.mean() - b.aucs.mean() <= max(np.hypot(reach, rows), _NEGLIGIBLE):
            pairs.append((first, second))
    return pairs


def islands(shown: MapStructure, every: list[MapStructure]) -> list[dict[str, Any]]:
    """List the shown map's islands, each with the number of seeds under which it appears.

    `every` has each seed's structure, including that of the shown map.
    """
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
    """List the shown map's gaps, each with the number of seeds under which it appears.

    A gap appears under a seed if the two islands' points hardly share an island there.
    """
    shares = [_shared_points(shown, other) / np.bincount(shown.islands)[:, None] for other in every]
    rows = []
    for gap in gaps_of(shown):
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

"""What is left of a difference, or of a badly placed point, when the seed changes."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from corank._base.arrays import Array
from corank._base.pickling import stored
from corank._record.record import Record
from corank._views.exploration import WORST

_NEGLIGIBLE = 0.002  # of auc


@stored
class Trial(NamedTuple):
    name: str
    setting: str  # the name, less the seed
    method: str  # empty for the user's own
    settings: dict[str, Any]
    seed: int
    is_repeat: bool = False
    own: Any = None  # the user's estimator or function, which no result keeps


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
    """The best mean first. Seeds that gave the very same map are one run."""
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

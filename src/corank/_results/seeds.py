"""What is left of a difference, or of a badly placed point, when the seed changes."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from corank._base.arrays import Array
from corank._results.results import Comparison

WORST = 0.1  # the share of the points that count as badly placed in one run
_NEGLIGIBLE = 0.002  # of auc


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


def by_setting(comparison: Comparison, setting_of: dict[str, str]) -> dict[str, Setting]:
    """The best mean first."""
    runs: dict[str, list[str]] = {}
    for name in comparison.ranking:
        runs.setdefault(setting_of.get(name, name), []).append(name)
    found = {
        title: Setting(
            names,
            np.array([comparison[name].auc for name in names]),
            np.array([comparison[name]._scores.point_areas for name in names]),
        )
        for title, names in runs.items()
    }
    return dict(sorted(found.items(), key=lambda item: -item[1].aucs.mean()))


def alike(comparison: Comparison, settings: dict[str, Setting]) -> list[tuple[str, str]]:
    """The pairs whose means differ by less than their 95% interval: Welch's over the seeds,
    with that of the sampled rows."""
    pairs = []
    for (first, a), (second, b) in combinations(settings.items(), 2):
        parts = [
            (one.aucs.var(ddof=1) / len(one.runs), len(one.runs) - 1)
            for one in (a, b)
            if len(one.runs) > 1
        ]
        variance, reach = sum(part for part, _ in parts), 0.0
        if variance > 1e-20:
            freedom = variance**2 / sum(part**2 / own for part, own in parts)
            reach = stdtrit(freedom, 0.975) * variance**0.5
        rows = comparison._margins(a.point_aucs.mean(axis=0) - b.point_aucs.mean(axis=0)).below
        if a.aucs.mean() - b.aucs.mean() <= max(np.hypot(reach, rows), _NEGLIGIBLE):
            pairs.append((first, second))
    return pairs

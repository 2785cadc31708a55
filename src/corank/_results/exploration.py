"""What `explore` returns, and how it is shown."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from corank._base.arrays import Array
from corank._base.files import PathLike
from corank._base.text import columns, count, listing, paragraph, visible
from corank._jobs.explore.plan import Trial
from corank._record.scores import ALWAYS_BAD
from corank._results import seeds
from corank._results.results import Comparison
from corank._views import summary as _summary
from corank.dimension.result import Dimension
from corank.reduce.methods import METHODS

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Exploration:
    """What `corank.explore` found.

    `comparison` assesses every run and every embedding that was brought; `embeddings` has their
    coordinates. `failures` says why a run gave none, and `warnings` which did not converge.
    """

    dimension: Dimension | None
    comparison: Comparison
    embeddings: dict[str, Array]
    failures: dict[str, str]
    warnings: dict[str, str]
    interrupted: bool
    n_components: int
    _trials: list[Trial]

    @property
    def best(self) -> str:
        """The highest auc among the embeddings of up to `n_components` dimensions."""
        narrow = [name for name, Y in self.embeddings.items() if Y.shape[1] <= self.n_components]
        return next(name for name in self.comparison.ranking if name in narrow)

    @property
    def coordinates(self) -> Array:
        """Those of `best`."""
        return self.embeddings[self.best]

    @property
    def indistinguishable(self) -> list[tuple[str, str]]:
        """The pairs of settings that cannot be told apart, the better one first."""
        return seeds.alike(self.comparison, self._settings)

    def spread(self) -> "pd.DataFrame":
        """For each setting, its auc over the seeds, and how many points are always badly placed."""
        import pandas as pd

        return pd.DataFrame(self._spread()).set_index("setting")

    def always_badly_placed(self) -> "pd.DataFrame":
        """For each setting with several seeds, whether a point is in the worst tenth under all."""
        marks = {name: one.always_bad for name, one in self._settings.items() if len(one.runs) > 1}
        return self.comparison[self.best].pointwise()[[]].assign(**marks)

    def report(self, path: PathLike) -> Path:
        """The HTML report, with the best run of each setting."""
        return self._best_runs.report(path)

    def to_dict(self) -> dict[str, Any]:
        """As `corank explore --json` prints it: the comparison's keys, and these."""
        return self.comparison.to_dict() | {
            "best": self.best,
            "dimension": self.dimension and self.dimension.to_dict(),
            "settings": self._spread(),
            "indistinguishable": list(map(list, self.indistinguishable)),
            "failures": self.failures,
            "warnings": self.warnings,
            "interrupted": self.interrupted,
            "remarks": self._remarks(),
        }

    def __repr__(self) -> str:
        return self._as_text(88)

    @cached_property
    def _settings(self) -> dict[str, seeds.Setting]:
        return seeds.by_setting(self.comparison, {one.name: one.setting for one in self._trials})

    @cached_property
    def _best_runs(self) -> Comparison:
        run, scores = self.comparison._run, {}
        for one in self._settings.values():
            own = self.comparison[one.runs[0]]._scores
            if (marks := one.always_bad) is not None:
                marked = {ALWAYS_BAD: np.repeat(marks[:, None], len(run.k), axis=1)}
                own = replace(own, point_scores=own.point_scores | marked)
            scores[one.runs[0]] = own
        provenance = run.provenance | {"remarks": self._remarks(), "spread": self._spread_table()}
        found = self.dimension.to_dict().copy if self.dimension else run.dimension
        return Comparison(replace(run, provenance=provenance, dimension=found), scores)

    def _spread(self) -> list[dict[str, Any]]:
        return [
            {
                "setting": name,
                "runs": len(one.runs),
                "mean": float(one.aucs.mean()),
                "std": float(one.aucs.std(ddof=1)) if len(one.runs) > 1 else None,
                "min": float(one.aucs.min()),
                "max": float(one.aucs.max()),
                "always_badly_placed": None
                if one.always_bad is None
                else int(one.always_bad.sum()),
            }
            for name, one in self._settings.items()
        ]

    def _spread_table(self) -> list[list[str]]:
        if all(len(one.runs) == 1 for one in self._settings.values()):
            return []
        rows = [["auc over seeds", "runs", "mean", "lowest", "highest", "always badly placed"]]
        for one in self._spread():
            bad = (
                "-"
                if one["always_badly_placed"] is None
                else count(one["always_badly_placed"], "point")
            )
            rows.append(
                [
                    visible(one["setting"]),
                    str(one["runs"]),
                    *(f"{one[key]:.3f}" for key in ("mean", "min", "max")),
                    bad,
                ]
            )
        return rows

    def _remarks(self) -> list[str]:
        found = [
            f"The most faithful map is {self.best}, "
            f"with an auc of {self.comparison[self.best].auc:.3f}."
        ]
        done = dict.fromkeys(one.method for one in self._trials if one.name in self.embeddings)
        found += [METHODS[method].caveat for method in done if METHODS[method].caveat]
        if self.dimension:
            found.append(f"{self.dimension.verdict} {_room(self.dimension, self.n_components)}")
        rivals: dict[str, list[str]] = {}
        for first, second in self.indistinguishable:
            rivals.setdefault(first, []).append(second)
        seeds_used = max(len(one.runs) for one in self._settings.values())
        hedge = f" with {seeds_used} seeds{'; more may tell' * (seeds_used < 5)}" * (seeds_used > 1)
        for name, rest in rivals.items():
            found.append(f"{name} cannot be told apart from {listing(rest)}{hedge}.")
        if self._spread_table():
            found.append(
                "Only the best run of each setting is shown in full. Always badly placed are the "
                f"points among the worst {seeds.WORST:.0%} under every seed."
            )
        elif len(self._trials) > 1:
            found.append(
                "The seed alone can move auc by 0.02. --repeats (repeats=) shows how far it does."
            )
        found += [f"{name} gave no map. {why}" for name, why in self.failures.items()]
        return found + [f"{name}: {why}" for name, why in self.warnings.items()]

    def _as_text(self, width: int) -> str:
        remarks = "\n".join(paragraph(visible(text), width, "  ") for text in self._remarks())
        spread = "\n".join(columns(self._spread_table()))
        return "\n\n".join(
            filter(None, [_summary.as_text(self._best_runs, width), spread, remarks])
        )


def _room(found: Dimension, p: int) -> str:
    size = count(p, "dimension")
    if found.range[1] <= p:
        closed = ", though a closed surface, such as a sphere, must be torn" * (found.estimate == p)
        return f"So {size} can hold it{closed}."
    if found.range[0] <= p:
        return f"So {size} may hold it, but not its finer detail."
    return f"So {size} cannot hold it: every map must lose neighbours."

"""What `explore` returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from corank._base.arrays import Array
from corank._base.files import PathLike
from corank._record.record import Explored, record_of
from corank._record.scores import ALWAYS_BAD
from corank._results import seeds
from corank._results.results import Comparison, amended
from corank._results.seeds import Trial
from corank._views.exploration import remarks
from corank.dimension.result import Dimension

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
        return seeds.alike(record_of(self.comparison), self._settings)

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
        return best_runs(self).report(path)

    def to_dict(self) -> dict[str, Any]:
        """As `corank explore --json` prints it: the comparison's keys, and these."""
        return self.comparison.to_dict() | {
            "best": self.best,
            "dimension": None if self.dimension is None else self.dimension.to_dict(),
            "settings": self._spread(),
            "indistinguishable": list(map(list, self.indistinguishable)),
            "failures": self.failures,
            "warnings": self.warnings,
            "interrupted": self.interrupted,
            "remarks": remarks(record_of(best_runs(self))),
        }

    def __repr__(self) -> str:
        return repr(best_runs(self))

    @cached_property
    def _settings(self) -> dict[str, seeds.Setting]:
        setting_of = {trial.name: trial.setting for trial in self._trials}
        return seeds.by_setting(record_of(self.comparison), setting_of)

    def _spread(self) -> list[dict[str, Any]]:
        return [{"setting": name, **setting.summary()} for name, setting in self._settings.items()]


def best_runs(exploration: Exploration) -> Comparison:
    """The best run of each setting, with what the exploration found."""
    record, shown = record_of(exploration.comparison), {}
    for setting in exploration._settings.values():
        scores = record.embeddings[setting.runs[0]]
        if (marks := setting.always_bad) is not None:
            marked = {ALWAYS_BAD: np.repeat(marks[:, None], len(record.run.k), axis=1)}
            scores = replace(scores, point_scores=scores.point_scores | marked)
        shown[setting.runs[0]] = scores
    done = (trial.method for trial in exploration._trials if trial.name in exploration.embeddings)
    explored = Explored(
        best=exploration.best,
        n_components=exploration.n_components,
        methods=list(dict.fromkeys(done)),
        n_trials=len(exploration._trials),
        settings=exploration._spread(),
        indistinguishable=exploration.indistinguishable,
        failures=exploration.failures,
        warnings=exploration.warnings,
    )
    dimension = None if exploration.dimension is None else exploration.dimension.to_dict()
    return amended(exploration.comparison, embeddings=shown, explored=explored, dimension=dimension)

"""What `explore` returns."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from corank._assess.findings.gaps import count_false_gaps
from corank._assess.findings.structure import MapStructure
from corank._assess.merit import MERIT, Merit, merit_of
from corank._assess.record import Explored, Record, record_of
from corank._assess.results import Comparison, amended
from corank._assess.scores import ALWAYS_BAD
from corank._assess.views.verdict import Verdict
from corank._components.result import Components
from corank._core.arrays import Array
from corank._core.errors import InputError
from corank._core.pickling import stored
from corank._core.privacy import without_folders
from corank._core.text import some
from corank._explore import seeds
from corank._explore.choice import LEADS, Row, recommend
from corank._explore.plan import Trial
from corank._explore.sentences import on_one_screen, provenance_of_exploration
from corank._show.result import Detail, Drawn, Result, Section, said
from corank.dimension.result import Dimension

if TYPE_CHECKING:
    import pandas as pd


@stored
@dataclass(frozen=True, eq=False, repr=False)
class Exploration(Result):
    """What `corank.explore` found.

    `comparison` assesses every run and every embedding that was brought; `embeddings` has their
    coordinates. `failures` says why a run gave none, and `warnings` which did not converge.
    `components` is what `choose_components` found, if the data was cells with their genes.
    """

    dimension: Dimension | None
    comparison: Comparison
    embeddings: dict[str, Array]
    failures: dict[str, str]
    warnings: dict[str, str]
    interrupted: bool
    n_components: int
    _trials: list[Trial]
    _by: str = "auc"
    components: Components | None = None
    # By the names of the maps. Results of releases before 0.5 have neither.
    _along: dict[str, float | None] | None = None  # the triplet accuracy along the data
    _lines: dict[str, str] | None = None
    _width: str = ""  # sentences on how many components were reduced

    @property
    def best(self) -> str:
        """The recommended map, among the embeddings of up to `n_components` dimensions.

        It is the best run of the first setting in `merits`. With `by="auc"`, it is the run with
        the highest auc.
        """
        if self._by == MERIT:
            return str(self._merits[0]["best_run"])
        return next(name for name in self.comparison.ranking if self._is_narrow(name))

    @property
    def reason(self) -> str:
        """Why that one, in a sentence."""
        return self._remarks[0]

    @property
    def verdict(self) -> str:
        """The `reason`, and then the verdict on the recommended map."""
        return " ".join(filter(None, [self.reason, self._of_best.found, self._next_step]))

    @property
    def code(self) -> str:
        """The lines that make `best` again: in Scanpy, in Seurat, or else from an array `X`."""
        return self.code_for(self.best)

    def code_for(self, name: str) -> str:
        """The lines that make any of `embeddings`, such as the best UMAP."""
        if name not in self.embeddings:
            raise InputError(f"There is no map {name!r}, only {some(self.embeddings, 20)}.")
        return (self._lines or {}).get(name, "")

    @property
    def coordinates(self) -> Array:
        """The coordinates of `best`."""
        return self.embeddings[self.best]

    @property
    def indistinguishable(self) -> list[tuple[str, str]]:
        """The pairs of settings that cannot be told apart, the better one first."""
        return seeds.alike(record_of(self.comparison), self._settings)

    def spread(self) -> "pd.DataFrame":
        """For each setting, its auc over the seeds, and how many points are always badly placed."""
        import pandas as pd

        return pd.DataFrame(self._spread()).set_index("setting")

    def merits(self) -> "pd.DataFrame":
        """For each setting, the recommended one first: its merit and the parts of that, as means.

        merit = sqrt(neighbours * layout) * (1 - false_share). `spread` is its range over the seeds.
        """
        import pandas as pd

        return pd.DataFrame(self._merits).set_index("setting")

    def islands(self) -> "pd.DataFrame":
        """The islands of each repeated setting's best run, and under how many `seeds` they appear.

        An island appears if one holds nearly the same points. That does not make it real.
        """
        import pandas as pd

        columns = ["setting", "island", "name", "n_points", "seeds", "under_every_seed"]
        return pd.DataFrame(self._over_seeds(seeds.islands), columns=columns)

    def gaps(self) -> "pd.DataFrame":
        """A frame like `islands` for the gaps between them, each with the data's `answer`."""
        import pandas as pd

        columns = ["setting", "first", "second", "answer", "seeds", "under_every_seed"]
        return pd.DataFrame(self._over_seeds(seeds.gaps), columns=columns)

    def always_badly_placed(self) -> "pd.DataFrame":
        """For each setting with several seeds, whether a point is in the worst tenth under all."""
        marks = {name: one.always_bad for name, one in self._settings.items() if len(one.runs) > 1}
        return self.comparison[self.best].pointwise()[[]].assign(**marks)

    def to_frame(self) -> "pd.DataFrame":
        """The same frame as `merits`."""
        return self.merits()

    def to_dict(self) -> dict[str, Any]:
        """The result as `corank explore --json` prints it: the comparison's keys, and its own."""
        compared = self.comparison.to_dict()
        return compared | {
            "input_warnings": compared["warnings"],
            "verdict": self.verdict,
            "best": self.best,
            "by": self._by,
            "reason": self.reason,
            "code": self.code,
            "components": None if self.components is None else self.components.to_dict(),
            "merits": self._merits,
            "islands_over_seeds": self._over_seeds(seeds.islands),
            "gaps_over_seeds": self._over_seeds(seeds.gaps),
            "dimension": None if self.dimension is None else self.dimension.to_dict(),
            "settings": self._spread(),
            "indistinguishable": list(map(list, self.indistinguishable)),
            "failures": self.failures,
            "warnings": self.warnings,
            "interrupted": self.interrupted,
            "remarks": self._remarks,
        }

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        shown = best_runs(self)
        if detail is Detail.VERBOSE:
            return [
                said(self.reason),
                Drawn(self.code.splitlines()),
                *shown._sections(detail, width),
            ]
        return [*on_one_screen(record_of(shown), self._of_best), said(self._next_step)]

    def _page(self) -> str:
        return best_runs(self)._page()

    @property
    def _of_best(self) -> Verdict:
        return Verdict(record_of(self.comparison).embeddings[self.best])

    @property
    def _next_step(self) -> str:
        """To explore again would not help."""
        return "To see where it fails, open the report." if self._of_best.next_step else ""

    @property
    def _remarks(self) -> list[str]:
        return record_of(best_runs(self)).provenance.remarks

    @cached_property
    def _settings(self) -> dict[str, seeds.Setting]:
        setting_of = {trial.name: trial.setting for trial in self._trials}
        return seeds.by_setting(record_of(self.comparison), setting_of, self.embeddings)

    @cached_property
    def _merits(self) -> list[Row]:
        first, _ = self._choice
        return [first, *(row for row in self._by_merit if row["setting"] != first["setting"])]

    @cached_property
    def _choice(self) -> tuple[Row, str]:
        if self._along is None:  # the choice of an earlier release stands
            return self._by_merit[0], LEADS
        made = {trial.name for trial in self._trials}
        return recommend(self._by_merit, self.embeddings.keys() - made)

    @cached_property
    def _by_merit(self) -> list[Row]:
        embeddings = record_of(self.comparison).embeddings
        rows = []
        for title, setting in self._settings.items():
            if runs := list(filter(self._is_narrow, setting.runs)):
                parts = [merit_of(embeddings[name], (self._along or {}).get(name)) for name in runs]
                found = (embeddings[name].structure for name in runs)
                gaps = [count_false_gaps(x) if isinstance(x, MapStructure) else 0 for x in found]
                values = [merit.value for merit in parts]
                rows.append(
                    {
                        "setting": title,
                        MERIT: float(np.mean(values)),
                        "spread": float(np.ptp(values)) if len(runs) > 1 else None,
                        **Merit(*np.mean(parts, axis=0).tolist())._asdict(),
                        "false_gaps": float(np.mean(gaps)),
                        "runs": len(runs),
                        "best_run": runs[int(np.argmax(values))],
                    }
                )
        return sorted(rows, key=lambda row: -row[MERIT])

    def _is_narrow(self, name: str) -> bool:
        return name in self.embeddings and self.embeddings[name].shape[1] <= self.n_components

    def _shown_run(self, title: str) -> str:
        by_merit = (row["best_run"] for row in self._merits if row["setting"] == title)
        first = self._settings[title].runs[0]
        return next(by_merit, first) if self._by == MERIT else first

    def _over_seeds(self, find: Callable[..., list[dict[str, Any]]]) -> list[dict[str, Any]]:
        embeddings = record_of(self.comparison).embeddings
        rows = []
        for title, setting in self._settings.items():
            every = [embeddings[name].structure for name in setting.runs]
            if len(every) > 1 and all(isinstance(one, MapStructure) for one in every):
                shown = embeddings[self._shown_run(title)].structure
                rows += [{"setting": title, **row} for row in find(shown, every)]
        return rows

    def _spread(self) -> list[dict[str, Any]]:
        return [{"setting": name, **setting.summary()} for name, setting in self._settings.items()]


def best_runs(exploration: Exploration) -> Comparison:
    """The best run of each setting, with what the exploration found."""
    record = record_of(exploration.comparison)
    shown = {}
    for title, setting in exploration._settings.items():
        name = exploration._shown_run(title)
        scores = record.embeddings[name]
        if (marks := setting.always_bad) is not None:
            marked = {ALWAYS_BAD: np.repeat(marks[:, None], len(record.run.k), axis=1)}
            scores = replace(scores, point_scores=scores.point_scores | marked)
        shown[name] = scores
    done = [trial for trial in exploration._trials if trial.name in exploration.embeddings]
    repeated = [title for title, runs in Counter(t.setting for t in done).items() if runs > 1]
    explored = Explored(
        best=exploration.best,
        n_components=exploration.n_components,
        methods=list(dict.fromkeys(trial.method for trial in done if trial.method)),
        n_trials=len(exploration._trials),
        settings=exploration._spread(),
        indistinguishable=exploration.indistinguishable,
        failures={name: without_folders(why) for name, why in exploration.failures.items()},
        warnings={name: without_folders(why) for name, why in exploration.warnings.items()},
        by=exploration._by,
        merits=exploration._merits,
        unchanging=[title for title in repeated if len(exploration._settings[title].runs) == 1],
        islands=exploration._over_seeds(seeds.islands),
        gaps=exploration._over_seeds(seeds.gaps),
        why=exploration._choice[1],
        code=exploration.code,
        width=exploration._width,
    )
    dimension = None if exploration.dimension is None else exploration.dimension.to_dict()

    def as_explored(record: Record) -> Record:
        best = replace(record, embeddings=shown, explored=explored, dimension=dimension)
        return replace(best, provenance=provenance_of_exploration(best))

    return amended(exploration.comparison, as_explored)

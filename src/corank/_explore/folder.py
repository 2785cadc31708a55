"""An exploration's folder: a file for each run as it ends, and then the summaries."""

import json
import re
from functools import partial
from pathlib import Path

from corank._core.arrays import Array
from corank._core.files import PathLike
from corank._explore.plan import Trial
from corank._explore.result import Exploration, best_runs
from corank._read.source import path_of
from corank._show.ledger import Ledger
from corank._show.outputs import write_coordinates, write_csv
from corank._stored.files import explored_without_ledger

_SUMMARIES = ("best.csv", "scores.json", "points.csv", "run.npz", "report.html")


class ExplorationFolder:
    def __init__(
        self, path: PathLike, trials: list[Trial], names: list[str] | None, inputs: list[str]
    ) -> None:
        self.path = Path(path)
        self._names = names
        self._runs: dict[str, str] = {}
        for trial in trials:
            stem = re.sub(r"[^\w.=-]+", "_", trial.name, flags=re.ASCII)[:150]
            while (file := f"embeddings/{stem}.csv") in self._runs.values():
                stem += "_"
            self._runs[trial.name] = file
        self._ledger = Ledger(self.path, "exploration", partial(explored_without_ledger, self.path))
        self._ledger.check([*self._runs.values(), *_SUMMARIES], map(path_of, inputs))

    def keep(self, trial: Trial, coordinates: Array) -> None:
        with self._ledger.writing(self._runs[trial.name]) as path:
            write_coordinates(path, coordinates, self._names, trial.method or "axis")
        self._ledger.remove(_SUMMARIES)

    def finish(self, exploration: Exploration) -> None:
        shown = best_runs(exploration)
        ledger = self._ledger
        with ledger.writing("best.csv") as path:
            write_coordinates(path, exploration.coordinates, self._names, "axis")
        ledger.write_text(
            "scores.json", json.dumps(exploration.to_dict(), indent=2, allow_nan=False)
        )
        with ledger.writing("points.csv") as path:
            write_csv(shown.pointwise().reset_index(names="row"), path)
        with ledger.writing("run.npz") as path:
            shown.save(path)
        with ledger.writing("report.html") as path:
            shown.report(path)

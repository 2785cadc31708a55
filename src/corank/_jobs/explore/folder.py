"""The files of an exploration."""

import json
import re
from pathlib import Path

from corank._base.arrays import Array
from corank._base.files import PathLike
from corank._base.ledger import Ledger
from corank._results.exploration import Exploration, best_runs
from corank._results.seeds import Trial
from corank.io.coordinates import write_coordinates
from corank.io.csv_output import write_csv
from corank.io.source import path_of

# The summaries, each with what its first bytes match.
_SUMMARIES = {
    "best.csv": rb"(id,)?axis_1(,axis_\d+)*\r\n",
    "scores.json": rb'\{\n  "format_version": 1,\n  "corank_version": "0\.2\.',
    "points.csv": rb"row,embedding,k,q_nx,",
    "run.npz": rb"(?s)PK.{28}header\.npy",
    "report.html": rb"<!doctype html>\n<!-- corank report -->",
}
_COORDINATES = rb"(id,)?([a-z-]+)_1(,\2_\d+)*\r\n"


class Folder:
    def __init__(
        self, path: PathLike, trials: list[Trial], names: list[str] | None, inputs: list[str]
    ) -> None:
        self.path = Path(path)
        self._names = names
        self._runs = dict[str, str]()
        for trial in trials:
            stem = re.sub(r"[^\w.=-]+", "_", trial.name, flags=re.ASCII)[:150]
            while (file := f"embeddings/{stem}.csv") in self._runs.values():
                stem += "_"
            self._runs[trial.name] = file
        self._ledger = Ledger(self.path, "exploration", self._written_without_ledger)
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

    def _written_without_ledger(self) -> list[str]:
        """Release 0.2 kept none. Its files start as ours do, and are no newer than its report."""

        def starts_as_ours(file: str) -> bool:
            if not (self.path / file).is_file():
                return False
            with (self.path / file).open("rb") as content:
                return bool(re.match(_SUMMARIES.get(file, _COORDINATES), content.read(4096)))

        if not (starts_as_ours("scores.json") and starts_as_ours("report.html")):
            return []
        finished = (self.path / "report.html").stat().st_mtime
        runs = (f"embeddings/{path.name}" for path in self.path.glob("embeddings/*"))
        return [
            file
            for file in [*_SUMMARIES, *runs]
            if starts_as_ours(file) and (self.path / file).stat().st_mtime <= finished
        ]

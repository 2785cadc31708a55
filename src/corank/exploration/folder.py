"""The files of an exploration."""

import json
import re
from pathlib import Path

from corank._arrays import Array
from corank._errors import InputError
from corank._files import PathLike, replacing
from corank.exploration.plan import Trial
from corank.exploration.result import Exploration
from corank.io.coordinates import write_coordinates
from corank.io.csv_output import write_csv
from corank.io.source import split_part

_FILES = ("best.csv", "report.html", "run.npz", "scores.json", "points.csv")


class Folder:
    def __init__(
        self, path: PathLike, trials: list[Trial], names: list[str] | None, inputs: list[str]
    ) -> None:
        self.path, self._names, self._runs = Path(path), names, dict[str, Path]()
        for trial in trials:
            stem = re.sub(r"[^\w.=-]+", "_", trial.name, flags=re.ASCII)[:150]
            while (file := self.path / "embeddings" / f"{stem}.csv") in self._runs.values():
                stem += "_"
            self._runs[trial.name] = file
        read = {Path(split_part(spec)[0]).expanduser().resolve() for spec in inputs}
        is_ours = (self.path / "embeddings").is_dir()
        for file in [*self._runs.values(), *(self.path / name for name in _FILES)]:
            if file.exists() and not is_ours:
                raise InputError(
                    f"{file} exists, and is from no exploration. Choose another folder."
                )
            if file.resolve() in read:
                raise InputError(
                    f"{file} is an input, and would be overwritten. Choose another folder."
                )
        (self.path / "embeddings").mkdir(parents=True, exist_ok=True)

    def keep(self, trial: Trial, coordinates: Array) -> None:
        write_coordinates(self._runs[trial.name], coordinates, self._names, trial.method)
        for name in _FILES:  # of an earlier exploration, which they must not pass for this one
            (self.path / name).unlink(missing_ok=True)

    def finish(self, found: Exploration) -> None:
        best, report, run, scores, points = (self.path / name for name in _FILES)
        write_coordinates(best, found.coordinates, self._names, "axis")
        with replacing(scores) as file:
            file.write(json.dumps(found.to_dict(), indent=2, allow_nan=False).encode())
        write_csv(found._best_runs.pointwise().reset_index(names="row"), points)
        found._best_runs.save(run)
        found.report(report)

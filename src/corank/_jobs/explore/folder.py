"""The files of an exploration. Only a file that an exploration provably wrote is replaced."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from corank._base.arrays import Array
from corank._base.errors import InputError
from corank._base.files import PathLike, check_writable, replacing, would_overwrite
from corank._results.exploration import Exploration, best_runs
from corank._results.seeds import Trial
from corank.io.coordinates import write_coordinates
from corank.io.csv_output import write_csv
from corank.io.source import split_part

LEDGER = ".corank-files.json"  # the checksum of each file that was written
_LEDGER_FORMAT = {"format": "corank exploration", "format_version": 1}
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
        self.path, self._names, self._runs = Path(path), names, dict[str, str]()
        for trial in trials:
            stem = re.sub(r"[^\w.=-]+", "_", trial.name, flags=re.ASCII)[:150]
            while (file := f"embeddings/{stem}.csv") in self._runs.values():
                stem += "_"
            self._runs[trial.name] = file
        self._checksums, self._modes = self._read_ledger(), dict[str, int]()
        read = [Path(split_part(spec)[0]).expanduser() for spec in inputs]
        for file in [*self._runs.values(), *_SUMMARIES]:
            if any(would_overwrite(self.path / file, source) for source in read):
                raise InputError(
                    f"{self.path / file} is an input, and would be overwritten. "
                    "Choose another folder."
                )
            self._check_ours(file)
        (self.path / "embeddings").mkdir(parents=True, exist_ok=True)

    def keep(self, trial: Trial, coordinates: Array) -> None:
        with self._writing(self._runs[trial.name]) as path:
            write_coordinates(path, coordinates, self._names, trial.method)
        for file in filter(self._is_ours, _SUMMARIES):
            # They describe an earlier exploration, and must not pass for this one.
            self._modes[file] = (self.path / file).stat().st_mode
            (self.path / file).unlink()

    def finish(self, exploration: Exploration) -> None:
        shown = best_runs(exploration)
        with self._writing("best.csv") as path:
            write_coordinates(path, exploration.coordinates, self._names, "axis")
        with self._writing("scores.json") as path, replacing(path) as file:
            file.write(json.dumps(exploration.to_dict(), indent=2, allow_nan=False).encode())
        with self._writing("points.csv") as path:
            write_csv(shown.pointwise().reset_index(names="row"), path)
        with self._writing("run.npz") as path:
            shown.save(path)
        with self._writing("report.html") as path:
            shown.report(path)

    @contextmanager
    def _writing(self, file: str) -> Iterator[Path]:
        self._check_ours(file)  # again, since a run may take hours
        yield self.path / file
        if file in self._modes:
            (self.path / file).chmod(self._modes[file])
        self._checksums[file] = _checksum(self.path / file)
        with replacing(self.path / LEDGER) as ledger:
            ledger.write(json.dumps(_LEDGER_FORMAT | {"files": self._checksums}, indent=2).encode())

    def _check_ours(self, file: str) -> None:
        path = self.path / file
        if os.path.lexists(path) and not self._is_ours(file):
            why = "was changed since it was written" if file in self._checksums else None
            raise InputError(
                f"{path} exists, and {why or 'is from no exploration'}. "
                "Move it, or choose another folder."
            )
        check_writable(path)

    def _is_ours(self, file: str) -> bool:
        path = self.path / file
        return path.is_file() and self._checksums.get(file) == _checksum(path)

    def _read_ledger(self) -> dict[str, str]:
        if not os.path.lexists(path := self.path / LEDGER):
            return self._written_without_ledger()
        try:
            ledger = json.loads(path.read_bytes())
            if ledger.items() >= _LEDGER_FORMAT.items():
                return dict(ledger["files"])
        except (ValueError, TypeError, AttributeError, KeyError):
            pass
        raise InputError(f"{path} is damaged, or from a later corank. Choose another folder.")

    def _written_without_ledger(self) -> dict[str, str]:
        """Release 0.2 kept none. Its files start as ours do, and are no newer than its report."""

        def starts_as_ours(file: str) -> bool:
            if not (self.path / file).is_file():
                return False
            with (self.path / file).open("rb") as content:
                return bool(re.match(_SUMMARIES.get(file, _COORDINATES), content.read(4096)))

        if not (starts_as_ours("scores.json") and starts_as_ours("report.html")):
            return {}
        finished = (self.path / "report.html").stat().st_mtime
        return {
            file: _checksum(self.path / file)
            for file in [
                *_SUMMARIES,
                *(f"embeddings/{p.name}" for p in self.path.glob("embeddings/*")),
            ]
            if starts_as_ours(file) and (self.path / file).stat().st_mtime <= finished
        }


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""A benchmark's folder: a file for each finished run, and the summaries."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from corank._base.archive import open_archive, write_archive
from corank._base.arrays import Array
from corank._base.errors import InputError, NewerFormatError, warn
from corank._base.files import PathLike, replacing
from corank._base.ledger import Ledger, file_checksum
from corank._base.version import __version__
from corank._results.benchmark import Benchmark
from corank.io.csv_output import write_csv
from corank.io.source import path_of

FORMAT_VERSION = 2
_KIND = "benchmark run"
_SUMMARIES = ["runs.csv", "ranks.csv", "table.md", "table.tex", "tradeoff.png"]
Finished = tuple[dict[str, Any], Array]  # the scores, and the map


class Trail(NamedTuple):
    """The way from a benchmark's folder to one of the user's files, without any folder's name."""

    steps: list[str]  # "..", or a mark that is too short to give the folder's name away
    name: str
    checksum: str

    @classmethod
    def of(cls, relative: Path, checksum: str) -> "Trail":
        steps = [part if part == ".." else _mark(part) for part in relative.parent.parts]
        return cls(steps, relative.name, checksum)

    def leads_to_its_file(self, start: Path) -> bool:
        """Whether the file is still there, and unchanged."""
        folders = [start]
        try:
            for step in self.steps:
                if step == "..":
                    folders = [folder.parent for folder in folders]
                else:
                    within = (one for folder in folders for one in folder.iterdir())
                    folders = [one for one in within if _mark(one.name) == step and one.is_dir()]
            files = [folder / self.name for folder in folders if (folder / self.name).is_file()]
            # Two folders may have one mark. Then the file must be unchanged in both.
            return {file_checksum(file) for file in files} == {self.checksum}
        except OSError:  # a folder on the way cannot be listed, so the run is repeated
            return False


def _mark(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:3]


def read_run(path: PathLike) -> tuple[Finished, list[Trail]]:
    """The run, and the user's files that its method read."""
    with open_archive(path, _KIND, FORMAT_VERSION) as (header, arrays):
        if header["format_version"] == 1:  # which named each file by its path from the folder
            trails = [Trail.of(Path(file), sha) for file, sha in header.get("files", {}).items()]
        else:
            trails = [Trail(*fields) for fields in header["files"]]
        return (header["scores"], arrays["coordinates"]), trails


class Folder:
    """A run's file is named by the checksum of all that it depends on."""

    def __init__(self, path: PathLike, inputs: list[str]) -> None:
        self._path = Path(path)
        self._ledger = Ledger(Path(path), "benchmark")
        self._ledger.check(_SUMMARIES, map(path_of, inputs))

    def find(self, key: str) -> Finished | None:
        if not (path := self._path / "runs" / f"{key}.npz").exists():
            return None
        try:
            finished, trails = read_run(path)
        except NewerFormatError:
            raise
        except InputError as error:
            warn(f"{error} That run is repeated.", UserWarning)
            return None
        is_current = all(trail.leads_to_its_file(self._path.resolve()) for trail in trails)
        return finished if is_current else None

    def keep(self, key: str, title: str, finished: Finished, files: Iterable[str] = ()) -> None:
        """`files` are the user's own code and data that the method read."""
        read = [
            Trail.of(Path(os.path.relpath(file, self._path.resolve())), file_checksum(file))
            for file in files
        ]
        (self._path / "runs").mkdir(exist_ok=True)
        header = {"files": read, "corank_version": __version__, "run": title, "scores": finished[0]}
        with replacing(self._path / "runs" / f"{key}.npz") as file:
            arrays = {"coordinates": finished[1]}
            write_archive(file, _KIND, FORMAT_VERSION, header, arrays, compress=False)
        self._ledger.remove(_SUMMARIES)

    def finish(self, result: Benchmark, criteria: list[str] | None) -> None:
        from corank.plot.files import write_figure
        from corank.plot.tradeoff import all_tradeoffs

        ledger = self._ledger
        with ledger.writing("runs.csv") as path:
            write_csv(result.to_frame(), path)
        with ledger.writing("ranks.csv") as path:
            write_csv(result.ranks().reset_index(), path)
        ledger.write_text("table.md", result.to_table("markdown", criteria=criteria))
        ledger.write_text("table.tex", result.to_table("latex", criteria=criteria))
        with ledger.writing("tradeoff.png") as path:
            write_figure(all_tradeoffs(result.to_frame(), result.k), path)

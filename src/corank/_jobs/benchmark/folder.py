"""A benchmark's folder: a file for each finished run, and the summaries."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from corank._base.archive import open_archive, write_archive
from corank._base.arrays import Array
from corank._base.errors import InputError, NewerFormatError, warn
from corank._base.files import PathLike, replacing
from corank._base.ledger import Ledger, file_checksum
from corank._base.version import __version__
from corank._results.benchmark import Benchmark
from corank.io.csv_output import write_csv

FORMAT_VERSION = 1
_KIND = "benchmark run"
_SUMMARIES = ["runs.csv", "ranks.csv", "table.md", "table.tex", "tradeoff.png"]
Finished = tuple[dict[str, Any], Array]  # the scores, and the map


def read_run(path: PathLike) -> tuple[Finished, dict[str, str]]:
    """With the checksums of the user's files that its method read."""
    with open_archive(path, _KIND, FORMAT_VERSION) as (header, arrays):
        return (header["scores"], arrays["coordinates"]), header.get("files", {})


class Folder:
    """A run's file is named by the checksum of all that it depends on."""

    def __init__(self, path: PathLike, inputs: list[str]) -> None:
        self._path, self._ledger = Path(path), Ledger(Path(path), "benchmark")
        self._ledger.check(_SUMMARIES, inputs)
        (self._path / "runs").mkdir(parents=True, exist_ok=True)

    def find(self, key: str) -> Finished | None:
        if not (path := self._path / "runs" / f"{key}.npz").exists():
            return None
        try:
            finished, files = read_run(path)
        except NewerFormatError:
            raise
        except InputError as error:
            warn(f"{error} That run is repeated.", UserWarning)
            return None
        for name, checksum in files.items():
            if not (file := self._path / name).is_file() or file_checksum(file) != checksum:
                return None
        return finished

    def keep(self, key: str, title: str, finished: Finished, files: Iterable[str] = ()) -> None:
        """`files` are the user's own code and data that the method read."""
        read = {
            os.path.relpath(file, self._path.resolve()): file_checksum(Path(file)) for file in files
        }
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

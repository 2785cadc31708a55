"""A benchmark's folder: a file for each finished run, and the summaries."""

import hashlib
import inspect
import os
import sys
import sysconfig
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, NamedTuple

import joblib

from corank._core import __version__
from corank._core.archive import open_archive, write_archive
from corank._core.arrays import Array
from corank._core.errors import InputError, NewerFormatError, warn
from corank._core.files import PathLike, replacing
from corank._explore.benchmark_result import Benchmark
from corank._explore.worker import is_installed
from corank._read.source import path_of
from corank._show.ledger import Ledger, file_checksum
from corank._show.outputs import write_csv
from corank._stored.files import paths_of_benchmark_run

FORMAT_VERSION = 2
_KIND = "benchmark run"
_SUMMARIES = ["runs.csv", "ranks.csv", "table.md", "table.tex", "tradeoff.png"]
_SUMMARIES += ["curves.png", "maps.png"]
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
        if (paths := paths_of_benchmark_run(header)) is not None:
            trails = [Trail.of(Path(file), checksum) for file, checksum in paths.items()]
        else:
            trails = [Trail(*fields) for fields in header["files"]]
        return (header["scores"], arrays["coordinates"]), trails


class BenchmarkFolder:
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
        """Write a finished run to the folder, and remove the summaries that it outdates.

        `files` are the user's own code and data that the method read.
        """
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
        from matplotlib.figure import Figure

        from corank._explore.figures import all_tradeoffs
        from corank._show.figures import panels, write_figure

        ledger = self._ledger
        with ledger.writing("runs.csv") as path:
            write_csv(result.to_frame(), path)
        with ledger.writing("ranks.csv") as path:
            write_csv(result.ranks().reset_index(), path)
        ledger.write_text("table.md", result.to_table("markdown", criteria=criteria))
        ledger.write_text("table.tex", result.to_table("latex", criteria=criteria))
        with ledger.writing("tradeoff.png") as path:
            write_figure(all_tradeoffs(result.to_frame(), result.k), path)
        with ledger.writing("maps.png") as path:
            write_figure(result.plot_maps(figure=Figure(layout="constrained")), path)
        if sets := list(dict.fromkeys(data for data, *_ in result.embeddings)):
            with ledger.writing("curves.png") as path:
                write_figure(panels([(data, result.plot_curves, data) for data in sets]), path)


def checksum(value: Any) -> str:
    return str(joblib.hash(_described(value, frozenset()), "sha1"))


def of_method(method: Any) -> str:
    """Hash a method together with the version of every installed package.

    Any of them may shape the scores.
    """
    versions = sorted(f"{one.name} {one.version}" for one in distributions())
    return checksum([method, __version__, versions])


def _described(value: Any, within: frozenset[int]) -> Any:
    """Describe a value in plain data, for a checksum.

    Code counts by its text, with the values and the functions of its module that it uses.
    """
    if id(value) in within:
        return None
    described = partial(_described, within=within | {id(value)})
    if isinstance(value, list | tuple):
        return list(map(described, value))
    if isinstance(value, dict):
        return {str(key): described(item) for key, item in value.items()}
    if isinstance(value, partial):
        return described([value.func, value.args, value.keywords])
    if inspect.ismodule(value):
        return _of_module(value, described)
    if inspect.ismethod(value):
        return described([value.__func__.__name__, value.__self__])
    if inspect.isclass(value):
        return [_source(value), described(_own_members(value))]
    if inspect.isfunction(value):
        return [_source(value), described([value.__defaults__, value.__kwdefaults__, _uses(value)])]
    if hasattr(value, "get_params"):
        return described([type(value), value.get_params(deep=False)])
    if (callable(value) or hasattr(value, "fit_transform")) and hasattr(value, "__dict__"):
        return described([type(value), getattr(value, "__name__", None), vars(value)])
    try:
        return joblib.hash(value)
    except Exception:  # such as a lock or an open file, which holds no setting
        return type(value).__name__


def _of_module(module: Any, described: Callable[[Any], Any]) -> Any:
    """Describe a module for a checksum.

    A library counts by its version, and the user's own module by all that it defines.
    """
    file = getattr(module, "__file__", None) or sysconfig.get_path("stdlib")
    if is_installed(file) or module.__name__.partition(".")[0] == "corank":
        return module.__name__, str(getattr(module, "__version__", ""))
    return described({name: item for name, item in vars(module).items() if name[:2] != "__"})


def _own_members(kind: type) -> list[Any]:
    """The functions and plain constants that the user wrote, in a class and in its bases."""
    members = []
    for base in kind.__mro__:
        file = getattr(sys.modules.get(base.__module__), "__file__", None)
        if base.__module__ == "builtins" or (file and is_installed(file)):
            continue
        for name, member in vars(base).items():
            plain = getattr(member, "__func__", None) or getattr(member, "fget", member)
            if inspect.isfunction(plain) or not name.startswith("_"):
                members.append([name, plain])
    return members


def _uses(function: Any) -> dict[str, Any]:
    """The outer variables that a function uses, by name.

    A library's function has none, or all of the library would count.
    """
    if is_installed(function.__code__.co_filename) or function.__module__.startswith("corank."):
        return {}
    used = inspect.getclosurevars(function)
    return {**used.nonlocals, **used.globals}


def _source(code: Any) -> Any:
    if inspect.isfunction(code):  # its text alone would not tell two lambdas of one line apart
        return _instructions(code.__code__)
    with suppress(OSError, TypeError):  # a notebook's class has no file
        return inspect.getsource(code)
    return code.__qualname__


def _instructions(code: Any) -> Any:
    constants = [_instructions(one) if inspect.iscode(one) else one for one in code.co_consts]
    return code.co_code, code.co_names, constants

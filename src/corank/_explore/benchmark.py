"""benchmark: run every method on every data set with every seed, and score each map."""

import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from corank._assess.numbers import KNN_ACCURACY, SECONDS
from corank._core import checks
from corank._core.checks import DEFAULT_METRIC
from corank._core.errors import InputError, option
from corank._core.files import PathLike
from corank._core.privacy import without_folders
from corank._core.spaces.metrics import MetricLike
from corank._core.text import count, some, tell, visible
from corank._explore import benchmark_folder as identity
from corank._explore.benchmark_folder import BenchmarkFolder, Finished
from corank._explore.benchmark_result import Benchmark, RunName, checked_criteria
from corank._explore.data_set import CURVE, DataSet
from corank._explore.finished_maps import FinishedMaps, as_finished
from corank._explore.plan import MOST_TRIALS, Trial, by_name, grids_of, titles_of, trial_of
from corank._explore.worker import Outcome, Worker
from corank._read.opening import is_path, name_files
from corank._show.ledger import alone_in_output


@alone_in_output
def benchmark(
    datasets: Mapping[str, Any] | Iterable[PathLike],
    methods: Any,
    *,
    tries: Mapping[str, Any] | None = None,
    repeats: int = 1,
    output: PathLike | None = None,
    labels: Mapping[str, Any] | str | None = None,
    k: int | Iterable[int] = 10,
    n_components: int = 2,
    criteria: Iterable[str] | None = None,
    time_limit: float | None = None,
    metric: MetricLike = DEFAULT_METRIC,
    scale: bool = False,
    data_dims: int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Benchmark:
    """Compare reduction methods over several data sets and seeds.

    The methods run in another process. One that fails or crashes is reported, and the rest go on.

    Parameters
    ----------
    datasets
        The data by name, each as `assess` takes it; or a list of paths.
    methods
        As for `explore`: reducers' names, or a dict of names, estimators and functions. In a dict,
        finished maps from another tool count as a method too: a dict by the data sets' names, a
        path in which "{data}" stands for those, or "::X_umap" for a part of each data set.
    tries
        Values for settings of the methods, as in {"perplexity": [5, 30]}. Several make a grid, and
        each of its settings is ranked as a method.
    repeats
        Run each method with this many seeds, from `seed` on.
    output
        A folder that keeps each run as it ends, and gets the tables and the figures. The same
        call goes on from it, and repeats only what failed or changed.
    labels
        Classes, by the name of their data set; or the name of a column that all of them have.
    k
        The numbers of neighbours that are judged. Merit uses the first, and the further ones give
        columns such as `neighbours@30`.
    n_components
        The dimensions of the maps. A method that has this parameter gets it, and likewise `metric`.
    criteria
        The columns of `Benchmark.to_frame` that the folder's tables show.
    time_limit
        Seconds, after which a run is ended and counts as failed.
    metric, scale, data_dims, seed, n_jobs, progress
        As for `assess`.

    Returns
    -------
    Benchmark

    Examples
    --------
    >>> import corank
    >>> data = {"roll": corank.datasets.swiss_roll(200).points}
    >>> methods = {"pca": "pca", "two columns": lambda X: X[:, ::2]}
    >>> corank.benchmark(data, methods, progress=False).ranks().index.tolist()
    ['pca', 'two columns']
    """
    datasets = _named(datasets)
    labels = dict.fromkeys(datasets, labels) if isinstance(labels, str) else labels or {}
    if not isinstance(labels, Mapping) or labels.keys() - datasets.keys():
        raise InputError(f"labels must be a dict, by the names of the data sets: {some(datasets)}.")
    checks.time_limit("The time limit", time_limit)
    repeats = checks.whole_number("repeats", repeats, 1, 1000)
    seed = checks.seed(seed)
    asked = k if isinstance(k, Iterable) else [k]
    sizes = tuple(dict.fromkeys(checks.whole_number("K", size, 1, 1 << 30) for size in asked))
    if not sizes:
        raise InputError("Give at least one K.")
    criteria = None if criteria is None else checked_criteria(criteria, sizes)
    if KNN_ACCURACY in " ".join(criteria or ()) and all(one is None for one in labels.values()):
        raise InputError(f"{KNN_ACCURACY} needs classes. Give them with {option('labels')}.")
    entrants = _entrants(methods, tries or {}, datasets)
    shared: dict[str, Any] = {"metric": metric, "scale": scale, "n_jobs": n_jobs}
    judges = {
        name: DataSet(
            name, data, n_components, data_dims, labels=labels.get(name), k=sizes, **shared
        )
        for name, data in datasets.items()
    }
    brought = {
        (name, title): judges[name].read_map(title, embedding)
        for title, entrant in entrants.items()
        if isinstance(entrant, FinishedMaps)
        for name, embedding in entrant.by_data.items()
    }
    read = [file for judge in judges.values() for file in judge.files]
    folder = None if output is None else BenchmarkFolder(output, read)

    runs: dict[RunName, Finished | str] = {}
    seeds = range(seed, seed + repeats)
    options = shared | {"n_components": n_components, "progress": False}
    with closing(Worker(None, options)) as worker:
        runner = _Runner(worker, folder, n_components, time_limit, progress)
        for name, title in product(judges, entrants):
            entrant = entrants[title]
            if isinstance(entrant, FinishedMaps):  # it stands for every seed
                outcome = Outcome(brought.get((name, title)), "No map was given for this data set.")
                finished = _judged(judges[name], outcome, n_components, is_timed=False)
                runs |= {(name, title, one): finished for one in seeds}
                continue
            for one in seeds:
                counted = f"{len(runs) + 1} of {len(judges) * len(entrants) * repeats}"
                trial = trial_of(title, title, entrant.method, entrant.settings, one, one - seed)
                runs[name, title, one] = runner.run(name, judges[name], trial, counted)
    result = _as_result(runs, judges, sizes, n_components)
    if folder:
        folder.finish(result, criteria)
    return result


class _Method(NamedTuple):
    method: Any
    settings: dict[str, Any]


def _entrants(
    methods: Any, tries: Mapping[str, Any], datasets: Mapping[str, Any]
) -> dict[str, _Method | FinishedMaps]:
    """List what is ranked by its title: each method with each setting, and the finished maps."""
    finished = {}
    if isinstance(methods, Mapping):
        found = {title: as_finished(title, one, datasets) for title, one in methods.items()}
        finished = {str(title): one for title, one in found.items() if one is not None}
        methods = {title: one for title, one in methods.items() if found[title] is None}
    chosen = by_name(methods)
    if not (chosen or finished):
        raise InputError('Give at least one method, such as ["pca", "tsne"].')
    grids = grids_of(chosen, tries)
    if len(grids) > MOST_TRIALS:
        raise InputError(
            f"That makes {len(grids):,} settings, and at most {MOST_TRIALS} are taken."
        )
    entrants: dict[str, _Method | FinishedMaps] = {}
    for title, (label, settings) in zip(titles_of(grids, list(finished)), grids, strict=True):
        entrants[title if settings else label] = _Method(chosen[label], settings)
    return entrants | finished


class _Runner:
    """Makes and scores a map, unless the folder has kept that very run."""

    def __init__(
        self,
        worker: Worker,
        folder: BenchmarkFolder | None,
        n_components: int,
        time_limit: float | None,
        progress: bool,
    ) -> None:
        self._worker = worker
        self._folder = folder
        self._n_components = n_components
        self._time_limit = time_limit
        self._progress = progress
        self._of_data = cache(lambda judge: identity.checksum(judge.identity))
        self._of_methods: dict[str, str] = {}

    def run(self, name: str, judge: DataSet, trial: Trial, counted: str) -> Finished | str:
        folder = self._folder
        described = visible(f"{name}, {trial.name}, seed {trial.seed}")
        key = self._key(judge, trial) if folder else ""
        if folder and (kept := folder.find(key)):
            self._tell(f"Kept from the folder: {described}.")
            return kept
        self._tell(f"Running {described} ({counted})...")
        self._worker.data = judge.data
        outcome = self._worker.attempt(trial, self._time_limit)
        finished = _judged(judge, outcome, self._n_components, is_timed=True)
        if folder and outcome.files is not None and not isinstance(finished, str):
            folder.keep(key, described, finished, outcome.files)
        return finished

    def _key(self, judge: DataSet, trial: Trial) -> str:
        if trial.name not in self._of_methods:
            self._of_methods[trial.name] = identity.of_method(
                [trial.method, trial.own, trial.settings]
            )
        of_method = self._of_methods[trial.name]
        return identity.checksum([self._of_data(judge), of_method, trial.seed, trial.is_repeat])

    def _tell(self, line: str) -> None:
        if self._progress:
            tell(line)


def _as_result(
    runs: dict[RunName, Finished | str],
    judges: dict[str, DataSet],
    sizes: tuple[int, ...],
    n_components: int,
) -> Benchmark:
    rows = []
    maps = {}
    curves = {}
    for run, finished in runs.items():
        row: dict[str, Any] = dict(zip(("data", "method", "seed"), run, strict=True))
        if isinstance(finished, str):
            rows.append(row | {"error": finished})
            continue
        scores, maps[run] = finished
        curves[run] = np.array(scores[CURVE])
        rows.append(row | {name: value for name, value in scores.items() if name != CURVE})
    metrics = list(dict.fromkeys(judge.metric for judge in judges.values()))
    classes = {
        name: (one.labels.names, one.labels.codes) for name, one in judges.items() if one.labels
    }
    return Benchmark(rows, maps, sizes[0], metrics, n_components, sizes[1:], curves, classes)


def _judged(
    judge: DataSet, outcome: Outcome, n_components: int, *, is_timed: bool
) -> Finished | str:
    """Score a run's map, or return why the run failed."""
    if (coordinates := outcome.coordinates) is None:
        return outcome.message
    if (given := coordinates.shape[1]) != n_components:
        return f"It gave {count(given, 'dimension')}, but every method must give {n_components}."
    try:
        return judge.scores(coordinates) | {
            SECONDS: outcome.seconds if is_timed else None
        }, coordinates
    except InputError as error:
        return without_folders(str(error))


def _named(datasets: Any) -> Mapping[str, Any]:
    """Name the data sets that come as a list of paths."""
    if isinstance(datasets, list | tuple) and all(map(is_path, datasets)):
        specs = list(map(os.fsdecode, datasets))
        datasets = dict(zip(name_files(specs), specs, strict=True))
    has_names = isinstance(datasets, Mapping) and all(isinstance(name, str) for name in datasets)
    if not (has_names and datasets):
        raise InputError('Give the data sets by name, such as {"digits": X, "cells": Z}.')
    return dict(datasets)

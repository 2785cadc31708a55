"""benchmark: run every method on every data set with every seed, and score each map."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import product
from typing import Any

from corank._base import checks
from corank._base.checks import DEFAULT_METRIC
from corank._base.errors import InputError
from corank._base.files import PathLike
from corank._base.ledger import alone_in_output
from corank._base.privacy import without_folders
from corank._base.text import count, some, tell, visible
from corank._jobs.benchmark import identity
from corank._jobs.benchmark.folder import Finished, Folder
from corank._jobs.benchmark.judge import Judge
from corank._jobs.explore.plan import by_name, trial_of
from corank._jobs.explore.worker import Outcome, Worker
from corank._results.benchmark import Benchmark, checked_criteria
from corank._spaces.metrics import MetricLike
from corank.io.tables.table import Table


@alone_in_output
def benchmark(
    datasets: Mapping[str, Any],
    methods: Any,
    *,
    repeats: int = 1,
    output: PathLike | None = None,
    labels: Mapping[str, Any] | None = None,
    k: int = 10,
    n_components: int = 2,
    criteria: Iterable[str] | None = None,
    time_limit: float | None = None,
    metric: MetricLike = DEFAULT_METRIC,
    scale: bool = False,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Benchmark:
    """Compare reduction methods over several data sets and seeds.

    The methods run in another process. One that fails or crashes is reported, and the rest go on.

    Parameters
    ----------
    datasets
        The data by name, each as `assess` takes it.
    methods
        As for `explore`: reducers' names, or a dict of names, estimators and functions.
    repeats
        Run each method with this many seeds, from `seed` on.
    output
        A folder that keeps each run as it ends, and gets the tables and the figure. The same call
        goes on from it, and repeats only what failed or changed.
    labels
        Classes, by the name of their data set.
    k
        The number of neighbours that are judged.
    n_components
        The dimensions of the maps. A method that has this parameter gets it, and likewise `metric`.
    criteria
        The columns of `Benchmark.to_frame` that the folder's tables show.
    time_limit
        Seconds, after which a run is ended and counts as failed.
    metric, scale, seed, n_jobs, progress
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
    _check(datasets, labels or {}, time_limit)
    criteria = None if criteria is None else checked_criteria(criteria)
    repeats = checks.whole_number("repeats", repeats, 1, 1000)
    seed = checks.seed(seed)
    k = checks.whole_number("K", k, 1, 1 << 30)
    if not (methods := by_name(methods)):
        raise InputError('Give at least one method, such as ["pca", "tsne"].')
    shared: dict[str, Any] = {"metric": metric, "scale": scale, "n_jobs": n_jobs}
    judges = {
        name: Judge(name, data, n_components, labels=(labels or {}).get(name), k=k, **shared)
        for name, data in datasets.items()
    }
    read = [data.source for data in datasets.values() if isinstance(data, Table)]
    folder = None if output is None else Folder(output, read)
    of_methods = {title: identity.of_method(method) for title, method in methods.items() if folder}

    rows: list[dict[str, Any]] = []
    maps = {}
    total = len(judges) * len(methods) * repeats
    with closing(
        Worker(None, shared | {"n_components": n_components, "progress": False})
    ) as worker:
        for name, judge in judges.items():
            worker.data = judge.data
            of_data = folder and identity.checksum(judge.identity)
            for title, repeat in product(methods, range(repeats)):
                run = name, title, seed + repeat
                key = identity.checksum([of_data, of_methods.get(title), run[2], repeat > 0])
                described = visible("{}, {}, seed {}".format(*run))
                finished: Finished | str | None = folder.find(key) if folder else None
                if finished is None:
                    if progress:
                        tell(f"Running {described} ({len(rows) + 1} of {total})...")
                    trial = trial_of(title, title, methods[title], {}, seed + repeat, repeat)
                    outcome = worker.attempt(trial, time_limit)
                    finished = _judged(judge, outcome, n_components)
                    if folder and outcome.files is not None and not isinstance(finished, str):
                        folder.keep(key, described, finished, outcome.files)
                elif progress:
                    tell(f"Kept from the folder: {described}.")
                row: dict[str, Any] = dict(zip(("data", "method", "seed"), run, strict=True))
                if isinstance(finished, str):
                    rows.append(row | {"error": finished})
                else:
                    rows.append(row | finished[0])
                    maps[run] = finished[1]
    metrics = list(dict.fromkeys(judge.metric for judge in judges.values()))
    result = Benchmark(rows, maps, k, metrics, n_components)
    if folder:
        folder.finish(result, criteria)
    return result


def _judged(judge: Judge, outcome: Outcome, n_components: int) -> Finished | str:
    """Or why the run failed."""
    if (coordinates := outcome.coordinates) is None:
        return outcome.message
    if (given := coordinates.shape[1]) != n_components:
        return f"It gave {count(given, 'dimension')}, but every method must give {n_components}."
    try:
        return judge.scores(coordinates) | {"seconds": outcome.seconds}, coordinates
    except InputError as error:
        return without_folders(str(error))


def _check(datasets: Any, labels: Any, time_limit: Any) -> None:
    if not (
        isinstance(datasets, Mapping) and datasets and all(isinstance(n, str) for n in datasets)
    ):
        raise InputError('Give the data sets by name, such as {"digits": X, "cells": Z}.')
    if not isinstance(labels, Mapping) or labels.keys() - datasets.keys():
        raise InputError(f"labels must be a dict, by the names of the data sets: {some(datasets)}.")
    checks.time_limit("The time limit", time_limit)

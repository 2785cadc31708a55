"""benchmark: run every method on every data set with every seed, and score each map."""

import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from corank._assess.assess import assess
from corank._assess.findings.gaps import count_false_gaps
from corank._assess.findings.misplaced import MISPLACED
from corank._assess.findings.overlaps import overlaps_of
from corank._assess.findings.structure import MapStructure
from corank._assess.options import Options
from corank._assess.record import record_of
from corank._core import checks
from corank._core.arrays import Array
from corank._core.checks import DEFAULT_METRIC
from corank._core.engine.queries import Lengths
from corank._core.errors import InputError, without_repeats
from corank._core.files import PathLike
from corank._core.linear import sample_rows
from corank._core.measures.layout import spearman
from corank._core.privacy import without_folders
from corank._core.spaces.metrics import MetricLike
from corank._core.spaces.spaces import Space
from corank._core.spaces.validation import as_space
from corank._core.text import count, quoted, some, tell, visible
from corank._explore import benchmark_folder as identity
from corank._explore.benchmark_folder import BenchmarkFolder, Finished
from corank._explore.benchmark_result import Benchmark, checked_criteria
from corank._explore.plan import by_name, trial_of
from corank._explore.seeds import merit_of
from corank._explore.worker import Outcome, Worker
from corank._read.given import Given, as_made
from corank._read.opening import is_path, name_files
from corank._read.prepare import as_problem
from corank._read.settle import settle
from corank._show.ledger import alone_in_output
from corank.reduce.base import components
from corank.reduce.methods import rows_to_assess

LAYOUT_POINTS = 1000


class DataSet:
    """`options` are those of `assess`. The rows that it samples are the same for every map."""

    def __init__(
        self, name: str, data: Any, n_components: int, data_dims: int | None, **options: Any
    ) -> None:
        metric = options["metric"]
        try:
            given = Given(
                data=data,
                data_dims=data_dims,
                metric=metric,
                scale=options["scale"],
                labels=options["labels"],
            )
            settled = settle(given)
            problem = as_problem(settled, given)
            self._space = space = problem.data
            components(n_components, space.n, space.n_features)
            Options(k=options["k"]).for_ranks(space.n, space.n)
        except InputError as error:
            raise InputError(f"The data set {quoted(name)}: {error}") from None
        self.files = [read["source"] for read in problem.inputs]
        self.metric = space.metric.name
        self._rows = sample_rows(space.n, LAYOUT_POINTS, np.random.default_rng(0))
        self.data = settled.data.wrapped()  # without a column of labels, for the methods too
        self._options: dict[str, Any] = options | {"labels": settled.labels}
        codes = None if problem.rows.labels is None else problem.rows.labels.codes
        asked = space.metric.name, options["scale"], options["k"], n_components
        self.identity = space.values, codes, asked, metric

    def scores(self, coordinates: Array) -> dict[str, float | None]:
        with without_repeats():
            result = assess(
                self.data,
                as_made(coordinates),
                structure=True,
                controls="sampled",
                sample=rows_to_assess(self._space.n),
                progress=False,
                **self._options,
            )
        scores = record_of(result).first
        k = result.k[0]
        found = scores.structure if isinstance(scores.structure, MapStructure) else None
        return {
            "neighbours": result.q_nx.at(k),
            "layout": spearman(self._distances, self._among_some(as_space(coordinates))),
            "auc": result.auc,
            "trustworthiness": result.trustworthiness.at(k),
            "continuity": result.continuity.at(k),
            **result.layout._asdict(),
            "false_gaps": found and count_false_gaps(found),
            "overlaps": found and len(overlaps_of(found)),
            "misplaced": found and float(found.marks[MISPLACED].sum() / found.tested.sum()),
            "merit": merit_of(scores).value,
        }

    @cached_property
    def _distances(self) -> Array:
        return self._among_some(self._space)

    def _among_some(self, space: Space) -> Array:
        i, j = np.triu_indices(len(self._rows), 1)
        return Lengths(space).between(self._rows[i], self._rows[j])


@alone_in_output
def benchmark(
    datasets: Mapping[str, Any] | Iterable[PathLike],
    methods: Any,
    *,
    repeats: int = 1,
    output: PathLike | None = None,
    labels: Mapping[str, Any] | str | None = None,
    k: int = 10,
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
        As for `explore`: reducers' names, or a dict of names, estimators and functions.
    repeats
        Run each method with this many seeds, from `seed` on.
    output
        A folder that keeps each run as it ends, and gets the tables and the figure. The same call
        goes on from it, and repeats only what failed or changed.
    labels
        Classes, by the name of their data set; or the name of a column that all of them have.
    k
        The number of neighbours that are judged.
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
    criteria = None if criteria is None else checked_criteria(criteria)
    repeats = checks.whole_number("repeats", repeats, 1, 1000)
    seed = checks.seed(seed)
    k = checks.whole_number("K", k, 1, 1 << 30)
    if not (methods := by_name(methods)):
        raise InputError('Give at least one method, such as ["pca", "tsne"].')
    shared: dict[str, Any] = {"metric": metric, "scale": scale, "n_jobs": n_jobs}
    judges = {
        name: DataSet(name, data, n_components, data_dims, labels=labels.get(name), k=k, **shared)
        for name, data in datasets.items()
    }
    read = [file for judge in judges.values() for file in judge.files]
    folder = None if output is None else BenchmarkFolder(output, read)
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


def _judged(judge: DataSet, outcome: Outcome, n_components: int) -> Finished | str:
    """Score a run's map, or return why the run failed."""
    if (coordinates := outcome.coordinates) is None:
        return outcome.message
    if (given := coordinates.shape[1]) != n_components:
        return f"It gave {count(given, 'dimension')}, but every method must give {n_components}."
    try:
        return judge.scores(coordinates) | {"seconds": outcome.seconds}, coordinates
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

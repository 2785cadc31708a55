"""explore: choose the width, run the reducers, and compare their maps."""

import time as clock
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing, suppress
from typing import Any

from corank._assess.assess import compare
from corank._assess.merit import MERIT
from corank._assess.options import Options
from corank._assess.results import with_provenance
from corank._core import checks
from corank._core.arrays import Array
from corank._core.checks import DEFAULT_METRIC
from corank._core.errors import InputError, noting_warnings, without_repeats
from corank._core.files import PathLike
from corank._core.measures.paths import PathOrder
from corank._core.spaces.metrics import MetricLike
from corank._core.spaces.spaces import has_rows
from corank._core.spaces.validation import as_space
from corank._core.text import tell
from corank._explore.cells import Width, with_chosen_width
from corank._explore.code import Writer
from corank._explore.folder import ExplorationFolder
from corank._explore.in_anndata import entries_for, store
from corank._explore.plan import Budget, Trial, plan
from corank._explore.result import Exploration
from corank._explore.worker import Outcome, Worker, attempt
from corank._read.given import Given, OwnMaps, Purpose, as_made
from corank._read.opening import cells_of, opened, with_embeddings
from corank._read.prepare import as_problem
from corank._read.settle import settle
from corank._read.source import files_kept_open
from corank._read.table import Table
from corank._show.ledger import alone_in_output
from corank.dimension.estimate import dimension_of
from corank.reduce.base import check_varies, components
from corank.reduce.methods import METHODS, rows_to_assess

_SHORTEST = 1.0  # seconds that are worth starting a run for


@alone_in_output
def explore(
    data: Any,
    embeddings: Mapping[str, Any] | Iterable[PathLike] | PathLike | None = None,
    *,
    output: PathLike | None = None,
    methods: Any = None,
    tries: Mapping[str, Any] | None = None,
    repeats: int = 1,
    time: float | None = None,
    by: str = MERIT,
    n_components: int = 2,
    labels: Any = None,
    k: int | Iterable[int] | None = None,
    metric: MetricLike = DEFAULT_METRIC,
    scale: bool = False,
    representation: str | None = None,
    data_dims: int | None = None,
    match: str = "names",
    key_added: str | None = None,
    force: bool = False,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Exploration:
    """Run the reducers that suit the data, and recommend a map, with the code that makes it.

    For cells it first chooses the number of principal components, unless you name the data or
    `data_dims`. It then tunes UMAP and t-SNE. Your own map stays unless another is clearly better.

    A method that fails or crashes is reported, and the others go on. At Ctrl-C the finished ones
    are compared.

    Parameters
    ----------
    embeddings
        Your own, to be compared too, as `compare` takes them. The maps in an AnnData or in a file
        of cells join by themselves.
    output
        A folder for the coordinates and the report. Each run is written as soon as it ends.
    methods
        Names from `corank.reduce.method_names()`. By default, those that suit the data's size.
        A dict may also name your own: an estimator, or a function from the data to coordinates.
        It gets the seed if it has a parameter `random_state` or `seed`.
    tries
        Values for settings of those methods, as in {"perplexity": [5, 30]}. Several make a grid.
        For cells, UMAP and t-SNE have a grid of their own.
    repeats
        Run each setting with this many seeds, from `seed` on.
    time
        A budget in seconds. A reducer that overruns its share is ended. If the rest alone takes
        longer, a warning says so at the start.
    by
        What chooses the best: "merit", which weighs near neighbours, layout and false structure,
        or "auc".
    n_components
        The dimensions of the maps.
    key_added
        Store the recommended map in an AnnData's `obsm` under this key, and its code in `uns`.
    force
        Let `key_added` replace entries that are your own, or that you changed.
    data, labels, k, metric, scale, representation, data_dims, match, seed, n_jobs, progress
        As for `assess`.

    Returns
    -------
    Exploration

    Examples
    --------
    >>> import corank
    >>> X = corank.datasets.sphere(200).points
    >>> corank.explore(X, methods=["pca", "cca"], progress=False).merits().index.size
    2
    """
    began = clock.monotonic()
    seed = checks.seed(seed)
    threads = checks.thread_count(n_jobs)
    if by not in (MERIT, "auc"):
        raise InputError(f"by must be 'merit' or 'auc', not {by!r}.")
    checks.time_limit("The time budget", time)
    given = Given(
        data=data,
        representation=representation,
        data_dims=data_dims,
        metric=metric,
        scale=scale,
        labels=labels,
        match=match,
        purpose=Purpose.ALL_MAPS,
    )
    entries = None if key_added is None else entries_for(data, key_added, force=force)
    with noting_warnings() as warnings, files_kept_open():
        width = Width(opened(with_embeddings(given, embeddings, OwnMaps.ANY)))
        with cells_of(data, representation) as file:
            if file is not None and isinstance(width.given.data, Table):
                width = with_chosen_width(width.given, file.cells, time, seed, threads, progress)
        settled = settle(width.given)
        problem = as_problem(settled, width.given)
    if entries is not None and problem.data.n != len(data.obs):
        raise InputError("key_added needs a place for every cell, and some are not in your maps.")
    if settled.caller is not None:  # the budget includes the start of the command
        began = settled.caller.began
    space, *own = problem.spaces
    names = problem.rows.names
    data = settled.data.wrapped()  # without a column of labels, for the methods too
    brought = {name: one.wrapped() for name, one in settled.embeddings.items()}
    check_varies(space.values if space.values.ndim > 1 else space.values[:, None])
    components(n_components, space.n, space.n_features)
    Options(k=k).for_ranks(space.n, space.n)
    repeats = checks.whole_number("repeats", repeats, 1, 1000)
    trials = plan(space, methods, tries, repeats, seed, brought, of_cells=problem.rows.are_cells)
    writer = Writer(
        place=width.place,
        key=key_added,
        n_points=space.n,
        n_components=n_components,
        metric=None if callable(metric) else space.metric.name,
        scale=scale,
        is_double=space.values.dtype == "float64",
    )
    trials = [writer.as_in_toolkit(trial) for trial in trials]
    folder = None
    if output is not None:
        read = [item["source"] for item in problem.inputs]
        folder = ExplorationFolder(
            output, trials, None if names is None else list(map(str, names)), read
        )

    shared: dict[str, Any] = {
        "metric": metric,
        "scale": scale,
        "n_jobs": n_jobs,
        "progress": progress,
    }
    budget = None if time is None else Budget(time, began, space, threads)
    if budget:
        budget.announce(len(own) + 1)
    dimension = None
    interrupted = False
    maps: dict[str, Array] = {}
    failures: dict[str, str] = {}
    unsettled: dict[str, str] = {}
    try:
        with suppress(InputError):  # too few distinct points, or a metric without distances
            if budget is None or budget.allows_dimension(len(own) + 1):
                dimension = dimension_of(space, seed=seed, n_jobs=n_jobs, progress=progress)
        with closing(
            _attempts(data, trials, shared | {"n_components": n_components}, budget, len(own))
        ) as attempts:
            for trial, (coordinates, message, *_) in attempts:
                if coordinates is None:
                    failures[trial.name] = message
                    continue
                maps[trial.name] = coordinates
                unsettled |= {trial.name: message} if message else {}
                if folder:
                    folder.keep(trial, coordinates)
    except KeyboardInterrupt:
        if not maps:
            raise
        interrupted = True
        failures |= {
            t.name: "It was stopped by Ctrl-C." for t in trials if t.name not in maps | failures
        }
    own_maps = {
        name: item.raw(slice(None))
        for name, item in zip(brought, own, strict=True)
        if has_rows(item)
    }
    if not any(Y.shape[1] <= n_components for Y in (own_maps | maps).values()):
        wide = {name: f"It has {Y.shape[1]:,} dimensions." for name, Y in maps.items()}
        reasons = " ".join(f"{name}: {why}" for name, why in (failures | wide).items())
        raise InputError(f"No method gave a map. {reasons}")

    with without_repeats():
        sample = rows_to_assess(space.n)
        comparison = compare(
            data,
            brought | {name: as_made(Y) for name, Y in maps.items()},
            k=k,
            labels=settled.labels,
            controls=True,
            structure=True,
            sample=sample,
            seed=seed,
            **shared,
        )
    asked = {
        "runs": [item.name for item in trials],
        "n_components": n_components,
        "time": time,
        "repeats": repeats,
        "by": by,
    }
    paths = PathOrder(space, threads)
    spaces = dict(zip(brought, own, strict=True)) | {name: as_space(Y) for name, Y in maps.items()}
    lines = {name: writer.of_brought(name) for name in brought}
    exploration = Exploration(
        dimension=dimension,
        comparison=with_provenance(
            comparison,
            further_options=asked,
            inputs=problem.inputs,
            command=problem.command,
            warnings=warnings if settled.caller is None else settled.caller.warnings,
        ),
        embeddings=own_maps | maps,
        failures=failures,
        warnings=unsettled,
        interrupted=interrupted,
        n_components=n_components,
        _trials=[trial._replace(own=None) for trial in trials],
        _by=by,
        components=width.components,
        _along={name: paths.accuracy(one) for name, one in spaces.items()},
        _lines=lines | {trial.name: writer.of_trial(trial) for trial in trials},
        _width=width.remark,
    )
    if entries is not None and key_added is not None:
        made_from = writer.source if exploration.best in maps else {}
        store(entries, key_added, exploration, made_from, space.values)
    if folder:
        folder.finish(exploration)
    return exploration


def _attempts(
    data: Any, trials: list[Trial], options: dict[str, Any], budget: Budget | None, maps: int
) -> Generator[tuple[Trial, Outcome], None, None]:
    """Run each trial, and yield it with its outcome. `maps` is the number that the user brought."""
    with closing(Worker(data, options)) as worker:
        for done, trial in enumerate(trials, 1):
            if options["progress"]:
                tell(f"Running {trial.name} ({done} of {len(trials)})...")
            is_ours = trial.own is None and METHODS[trial.method].is_ours
            # PCA is quick, so there is always a map. Others' code may crash, so it runs apart.
            if trial.method == "pca" or (budget is None and is_ours):
                outcome = attempt(data, trial, options)
            elif budget is None:
                outcome = worker.attempt(trial, None)
            elif (seconds := budget.for_run(maps, is_last=done == len(trials))) < _SHORTEST:
                outcome = Outcome(None, "There was no time left to start it.")
            else:
                outcome = worker.attempt(trial, seconds)
            maps += outcome.coordinates is not None
            yield trial, outcome

"""Which reducers run, with which settings and seeds."""

import time
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from corank._core.engine.jit_policy import has_kernels
from corank._core.errors import InputError, option_or, warn
from corank._core.pickling import stored
from corank._core.privacy import without_folders
from corank._core.progress import duration
from corank._core.spaces.spaces import Space
from corank._core.text import visible
from corank.reduce.methods import (
    METHODS,
    SHARED_SETTINGS,
    find_method,
    is_installed,
    make,
    rows_to_assess,
)
from corank.reduce.own import checked_own, parameters_of

MOST_TRIALS = 200

# Beside the defaults, which are 15 neighbours with a min_dist of 0.1, and a perplexity of 30.
_TUNING: dict[str, list[dict[str, float]]] = {
    "umap": [{"min_dist": 0.5}, {"n_neighbors": 50}, {"n_neighbors": 50, "min_dist": 0.5}],
    "tsne": [{"perplexity": 100}],
}

_SHARE = 0.7  # of the time that is left, for one run while others wait
_FOR_DIMENSION = 0.2  # of the budget, at most
_CAUTION = 1.25
# Seconds, on a machine that sorts half a million numbers in _SORT.
_SORT = 0.035
# on one thread
_PAIR = 9e-9
_PAIR_AND_COLUMN = 1.2e-10
# its structure, figures and files
_MAP = 0.9
_POINT_OF_MAP = 3.5e-5
_FIXED = 1.5
_COMPILING = 30.0
_DIMENSION = 0.5
_POINT_OF_DIMENSION = 1.4e-4
_MOST_POINTS = 100_000  # beyond which the structure and the dimension take a sample
_PLAIN = 1500  # points, up to which nothing is compiled


@stored
class Trial(NamedTuple):
    name: str
    setting: str  # the name, less the seed
    method: str  # empty for the user's own
    settings: dict[str, Any]
    seed: int
    is_repeat: bool = False
    own: Any = None  # an estimator or function that runs instead, and that no result keeps


def by_name(methods: Any) -> dict[str, Any]:
    """Each method's title -> its name in the table of reducers, or the user's own object."""
    if not isinstance(methods, Mapping):
        is_list = isinstance(methods, Iterable) and not isinstance(methods, str)
        is_list = is_list and not hasattr(methods, "fit")
        titled: dict[str, Any] = {}
        for method in methods if is_list else [methods]:
            title = find_method(method)[0] if isinstance(method, str) else _title_of(method)
            if titled.setdefault(title, method) is not method and not isinstance(method, str):
                raise InputError(f"Two methods are called {title}. Give them names, in a dict.")
        methods = titled
    if not all(isinstance(title, str) and title for title in methods):
        raise InputError(f"The names of methods must be strings, not {list(methods)!r}.")
    return {
        title: find_method(method)[0] if isinstance(method, str) else checked_own(title, method)
        for title, method in methods.items()
    }


def _title_of(method: Any) -> str:
    return str(getattr(method, "__name__", type(method).__name__))


def trial_of(
    name: str, setting: str, method: Any, settings: dict[str, Any], seed: int, repeat: int
) -> Trial:
    own = None if isinstance(method, str) else method
    return Trial(name, setting, "" if own is not None else method, settings, seed, repeat > 0, own)


def plan(
    space: Space,
    methods: Any,
    tries: Any,
    repeats: int,
    seed: int,
    taken: Iterable[str],
    *,
    of_cells: bool = False,
) -> list[Trial]:
    """List the runs to make, in their order.

    Every setting gets its first seed before any gets a second.
    """
    if tries and methods is None:
        raise InputError(
            "Say which method the settings to try belong to, as with "
            f"{option_or('methods=[...]', 'method', 'tsne')}."
        )
    chosen = by_name(_suited(space, of_cells) if methods is None else methods)
    grids = grids_of(chosen, tries or {})
    if of_cells and not tries:
        grids += _usual_tuning(chosen, space.n)
    trials = []
    titles = titles_of(grids, list(taken))
    for repeat, place in product(range(min(repeats, MOST_TRIALS + 1)), range(len(grids))):
        label, settings = grids[place]
        title = titles[place]
        method = chosen[label]
        several = repeats > 1 and (not isinstance(method, str) or METHODS[method].is_random)
        if several or not repeat:
            name = f"{title} seed {seed + repeat}" if several else title
            trials.append(trial_of(name, title, method, settings, seed + repeat, repeat))
    if not 0 < len(trials) <= MOST_TRIALS:
        raise InputError(
            f"That makes {len(trials):,} runs, but explore takes from 1 to {MOST_TRIALS}."
        )
    return trials


def titles_of(grids: list[tuple[str, dict[str, Any]]], taken: list[str]) -> list[str]:
    """Give each method with its settings a title that is not taken.

    A setting that is a path shows the file's name.
    """
    titles: list[str] = []
    for label, settings in grids:
        shown = (f"{key}={without_folders(str(value))}" for key, value in settings.items())
        title = visible(" ".join([label, *shown]))
        while title in titles or any(
            name == title or name.startswith(f"{title} seed ") for name in taken
        ):
            title += " (new)"
        titles.append(title)
    return titles


def _suited(space: Space, of_cells: bool) -> list[str]:
    plain = space.metric.is_euclidean
    names = [
        name
        for name, method in METHODS.items()
        if space.n <= method.explores_up_to
        and is_installed(method)
        and (plain or method.takes_distances)
    ]
    usual = [name for name in _TUNING if name in names]
    # Biologists want their own methods tuned. PCA is there so that some map always is.
    return [*(["pca"] if plain else []), *usual] if of_cells and usual else names


def _usual_tuning(methods: dict[str, Any], n: int) -> list[tuple[str, dict[str, Any]]]:
    """List the settings that are tried for cells, beside each method's defaults."""
    return [
        (title, settings)
        for title, method in methods.items()
        if isinstance(method, str)
        for settings in _TUNING.get(method, ())
        if 3 * max(settings.values()) < n
    ]


def grids_of(methods: dict[str, Any], tries: Mapping[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """List each method with each combination of the settings to try.

    A setting applies to the methods that have it.
    """
    known = {
        title: parameters_of(make(method) if isinstance(method, str) else method).keys()
        - SHARED_SETTINGS
        for title, method in methods.items()
    }
    values = {}
    for name, given in tries.items():
        if not any(name in own for own in known.values()):
            names = ", ".join(sorted(set().union(*known.values())))
            raise InputError(f"There is no setting {name!r} to try. The settings are: {names}.")
        several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        values[name] = list({str(value): value for value in several}.values())
    return [
        (method, dict(zip(own, chosen, strict=True)))
        for method in methods
        for own in [[name for name in values if name in known[method]]]
        for chosen in product(*(values[name] for name in own))
    ]


class Budget:
    def __init__(self, seconds: float, began: float, space: Space, threads: int) -> None:
        self._seconds = seconds
        self._end = began + seconds
        self._space = space
        self._threads = threads
        numbers = np.random.default_rng(0).random(500_000)
        started = time.perf_counter()
        np.argsort(numbers)
        self._slowness = _CAUTION * max((time.perf_counter() - started) / _SORT, 0.7)

    def announce(self, maps: int) -> None:
        """Warn now if even this many maps cannot be compared in time."""
        if (over := self._to_finish(maps) - self._left) > 0:
            needed = duration(self._seconds + over)
            warn(
                f"The time budget of {self._seconds:g} s cannot be kept: to read the data, compare "
                f"the maps and write the report may take {needed}. No reducer but PCA is started.",
                UserWarning,
            )

    def allows_dimension(self, maps: int) -> bool:
        points = min(self._space.n, _MOST_POINTS) * (1 + (self._space.n_features or 0) / 800)
        cost = self._slowness * (_DIMENSION + _POINT_OF_DIMENSION * points)
        return cost < min(_FOR_DIMENSION * self._seconds, self._left - self._to_finish(maps))

    def for_run(self, maps: int, *, is_last: bool) -> float:
        """The seconds allowed to the run that would make one more than these maps."""
        return (self._left - self._to_finish(maps + 1)) * (1 if is_last else _SHARE)

    @property
    def _left(self) -> float:
        return self._end - time.monotonic()

    def _to_finish(self, maps: int) -> float:
        n = self._space.n
        columns = self._space.n_features or 0
        pairs = n * (rows_to_assess(n) or n) / min(self._threads, 8)
        ranking = pairs * ((2 * maps + 2) * _PAIR + columns * _PAIR_AND_COLUMN)  # with the controls
        each = maps * _MAP + (maps + 1) * _POINT_OF_MAP * min(n, _MOST_POINTS) + maps * n * 1e-5
        compiling = _COMPILING if n > _PLAIN and not has_kernels() else 0
        return self._slowness * (_FIXED + ranking + each + compiling)

"""Which reducers run, with which settings and seeds."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from corank._base.errors import InputError
from corank._base.privacy import without_folders
from corank._base.text import visible
from corank._results.seeds import Trial
from corank._spaces.spaces import Space
from corank.reduce.methods import METHODS, SHARED_SETTINGS, find_method, is_installed, make
from corank.reduce.own import checked_own, parameters_of

MOST_TRIALS = 200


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
    space: Space, methods: Any, tries: Any, repeats: int, seed: int, taken: Iterable[str]
) -> list[Trial]:
    """Every setting gets its first seed before any gets a second."""
    if tries and methods is None:
        raise InputError("Say which method the settings to try belong to, as with --method tsne.")
    chosen = by_name(_suited(space) if methods is None else methods)
    grids = _grids(chosen, tries or {})
    trials = []
    titles = _titles(grids, list(taken))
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


def _titles(grids: list[tuple[str, dict[str, Any]]], taken: list[str]) -> list[str]:
    """One for each method with its settings. A setting that is a path shows the file's name."""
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


def _suited(space: Space) -> list[str]:
    plain = space.metric.is_euclidean
    return [
        name
        for name, method in METHODS.items()
        if space.n <= method.explores_up_to
        and is_installed(method)
        and (plain or method.takes_distances)
    ]


def _grids(methods: dict[str, Any], tries: Mapping[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """A setting applies to the methods that have it."""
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

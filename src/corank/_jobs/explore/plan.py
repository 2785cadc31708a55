"""Which reducers run, with which settings and seeds."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from corank._base.errors import InputError
from corank._base.text import visible
from corank._results.seeds import Trial
from corank._spaces.spaces import Space
from corank.reduce.methods import METHODS, SHARED_SETTINGS, find_method, is_installed, make

MOST_TRIALS = 200


def plan(
    space: Space, methods: Any, tries: Any, repeats: int, seed: int, taken: Iterable[str]
) -> list[Trial]:
    """Every setting gets its first seed before any gets a second."""
    if tries and methods is None:
        raise InputError("Say which method the settings to try belong to, as with --method tsne.")
    chosen = (
        _suited(space) if methods is None else [methods] if isinstance(methods, str) else methods
    )
    grids = _grids(list(dict.fromkeys(find_method(name)[0] for name in chosen)), tries or {})
    trials = []
    for repeat, (method, settings) in product(range(min(repeats, MOST_TRIALS + 1)), grids):
        title = visible(" ".join([method, *(f"{key}={value}" for key, value in settings.items())]))
        while any(name == title or name.startswith(f"{title} seed ") for name in taken):
            title += " (new)"
        several = repeats > 1 and METHODS[method].is_random
        if several or not repeat:
            name = f"{title} seed {seed + repeat}" if several else title
            trials.append(
                Trial(name, setting=title, method=method, settings=settings, seed=seed + repeat)
            )
    if not 0 < len(trials) <= MOST_TRIALS:
        raise InputError(
            f"That makes {len(trials):,} runs, but explore takes from 1 to {MOST_TRIALS}."
        )
    return trials


def _suited(space: Space) -> list[str]:
    plain = space.metric.is_euclidean
    return [
        name
        for name, method in METHODS.items()
        if space.n <= method.explores_up_to
        and is_installed(method)
        and (plain or method.takes_distances)
    ]


def _grids(methods: list[str], tries: Mapping[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """A setting applies to the methods that have it."""
    known = {method: make(method).get_params().keys() - SHARED_SETTINGS for method in methods}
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

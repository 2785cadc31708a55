"""Whether the rule for ties matters: rank some rows under both rules, and compare."""

from typing import NamedTuple

import numpy as np

from corank._assess.options import Options
from corank._assess.scores import TIES_MATTER, tie_warning
from corank._core.arrays import Array
from corank._core.checks import AUTO
from corank._core.engine.backends import on_this_machine, records_of
from corank._core.engine.job import Job
from corank._core.engine.request import Request, TieRule
from corank._core.engine.sources import source_for
from corank._core.errors import TieWarning, warn
from corank._core.linear import sample_rows
from corank._core.measures.criteria import pair_weights, point_areas
from corank._core.spaces.spaces import Space, has_rows

_SURE = 2  # standard errors
_SIZES = (1, 10, 100)  # the K at which that share is compared
_FEWEST_ROWS = 96
_MOST_ROWS = 384
_FREE_PAIRS = 1 << 20
# among which ties are first looked for
_GLANCED_ROWS = 4
_GLANCED_POINTS = 8192


class TieTest(NamedTuple):
    effect: float | None = None  # auc with ties by row order, less auc with them shuffled
    matters: bool = False
    is_shuffled: bool = False


def measure_ties(
    data: Space, embeddings: dict[str, Space], options: Options, threads: int
) -> dict[str, TieTest]:
    """Test for each embedding whether the order of tied rows affects its score.

    Each answer depends on the data, that embedding and the seed, and on no other option.
    """
    tests = dict.fromkeys(embeddings, TieTest())
    if options.ties == "random":
        return tests
    tied = {name: space for name, space in embeddings.items() if _has_ties(space)}
    if not tied or not _has_ties(data):
        return tests
    for name, space in tied.items():
        effect, matters = _effect_of_row_order(data, space, options.seed, threads)
        tests[name] = TieTest(effect, matters, is_shuffled=matters and options.ties == AUTO)
    return tests


def rule_for(tests: list[TieTest], options: Options) -> TieRule:
    """The rule that breaks ties in a job whose embeddings have these tests."""
    shuffled = frozenset(place for place, test in enumerate(tests, 1) if test.is_shuffled)
    return TieRule(options.seed, options.ties == "random", shuffled)


def _has_ties(space: Space) -> bool:
    """Whether a glance at a few rows finds equal distances.

    Copies and lattices show from nearly any row.
    """
    if not space.has_distances:
        return False
    points = sample_rows(space.n_points, _GLANCED_POINTS, np.random.default_rng(0))
    if has_rows(space) and len(points) < space.n_points:
        space = space.of_rows(points)
        points = np.arange(len(points))
    source = source_for(space)
    for row in points[:: -(-len(points) // _GLANCED_ROWS)]:
        distances = np.sort(source.pairs(np.full(len(points), row), points))
        if np.any(distances[1:] == distances[:-1]):
            return True
    return False


def _effect_of_row_order(
    data: Space, embedding: Space, seed: int, threads: int
) -> tuple[float, bool]:
    n = data.n
    number = int(np.clip(_FREE_PAIRS // n, _FEWEST_ROWS, _MOST_ROWS))
    rows = sample_rows(data.n_queries or n, number, np.random.default_rng(seed))
    sizes = tuple(k for k in _SIZES if k < n - 1)
    request = Request(
        n,
        None,
        sizes,
        pair_weights(n, n - 1),
        ties=TieRule(seed, shuffled=frozenset([2])),
        n_queries=data.n_queries,
        n_planned=len(rows),
    )
    source = source_for(embedding)
    job = Job([data, embedding, embedding], request, [source_for(data), source, source])

    def scores(records: Array) -> Array:
        return np.c_[point_areas(records, request), records["shared"] / sizes]

    by_index, shuffled = map(scores, records_of(on_this_machine(job, threads), rows))
    gains = by_index - shuffled
    noise = _SURE * gains.std(axis=0) / np.sqrt(len(rows))
    effects = gains.mean(axis=0)
    return float(effects[0]), bool(np.any(abs(effects) >= np.maximum(noise, TIES_MATTER)))


def warn_of_ties(embeddings: dict[str, Space], tests: dict[str, TieTest]) -> None:
    """Warn where ties affect a score, for a user who has asked for the order of the rows."""
    for name, test in tests.items():
        if warning := tie_warning(embeddings[name].name, test.effect):
            warn(warning, TieWarning)


def notes_on_ties(embeddings: dict[str, Space], tests: dict[str, TieTest]) -> list[str]:
    return [
        f"Many distances are equal, so ties in {embeddings[name].name} are shuffled: the order of "
        "the rows would have passed for kept neighbours."
        for name, test in tests.items()
        if test.is_shuffled
    ]

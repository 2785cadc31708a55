"""Which rows are ranked, and the loop that ranks them."""

import math
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from corank._assess.options import Options
from corank._assess.run.checkpoints import Checkpoint
from corank._core.arrays import Array
from corank._core.engine.backends import Backend, records_of
from corank._core.engine.request import Request
from corank._core.engine.tally import Tally
from corank._core.measures.criteria import point_areas, point_scores
from corank._core.measures.intervals import ENDLESS, margins
from corank._core.problem import Labels
from corank._core.progress import Report

_FIRST_ROUND = 200  # rows, before their spread says how many a tolerance needs
_MOST_GROWTH = 4  # from one round to the next: an early spread is itself uncertain

EACH_CLASS = 20
_MOST_ROWS = 10_000  # with more than 500 small classes, each gets fewer


@dataclass(frozen=True)
class Schedule:
    """Rows are taken from the front of `order`."""

    order: Array
    first_round: int
    tolerance: float | None
    watched: int  # the first tallies, to which the tolerance applies

    @classmethod
    def of(cls, n: int, options: Options, watched: int) -> "Schedule":
        rows = min(options.sample or (n if options.tolerance is None else _FIRST_ROUND), n)
        if rows == n:
            return cls(np.arange(n), n, None, watched)
        return cls(cls.shuffled(n, options.seed), rows, options.tolerance, watched)

    @staticmethod
    def shuffled(n: int, seed: int) -> Array:
        """Return the numbers below n in a random order that depends on the seed alone.

        The bit generator's stream is the same in every numpy; its permutations need not be.
        """
        return np.argsort(np.random.PCG64(seed).random_raw(n))

    @property
    def is_sample(self) -> bool:
        return self.first_round < len(self.order)

    def rows_needed(self, tallies: list[Tally], request: Request, done: int) -> int:
        """Estimate from the first `done` rows how many the tolerance needs.

        The answer is `done` itself once the tolerance is met.
        """
        if self.tolerance is None:
            return done
        n = ENDLESS if request.n_queries else request.population
        reaches = [
            margins(point_areas(tally.records[:done], request), n)
            for tally in tallies[: self.watched]
        ]
        ratio = max(float(max(reach.below, reach.above)) for reach in reaches) / self.tolerance
        if ratio <= 1:
            return done
        needed = 1 / ((1 / done - 1 / n) / min(ratio, 1e9) ** 2 + 1 / n)
        return min(math.ceil(1.02 * needed), request.population)


def rank_rows(
    schedule: Schedule,
    request: Request,
    backend: Backend,
    checkpoint: Checkpoint | None,
    report: Report,
) -> list[Tally]:
    """Rank the schedule's rows in rounds, and return each embedding's tally.

    A resumed run takes the same decisions, because each rests on a fixed number of rows.
    """
    totals = checkpoint.resume() if checkpoint else []
    stop = expected = schedule.first_round
    whole = True  # False while the totals are being changed

    def done() -> int:
        return totals[0].n_rows if totals else 0

    if totals and not totals[0].lists:
        _add_lists(totals, schedule.order[: done()], request, backend)

    try:
        while True:
            if done() < stop:
                report(done(), expected)
                with closing(backend.tally(schedule.order[done() : stop])) as parts:
                    for tallies in parts:
                        whole = False
                        totals = totals or [Tally.empty(request) for _ in tallies]
                        for total in totals:
                            total.merge(tallies.pop(0))  # and so freed while the next is awaited
                        whole = True
                        if checkpoint:
                            checkpoint.write_if_due(totals)
                        report(done(), expected)
            expected = schedule.rows_needed(totals, request, stop)
            if expected == stop:
                return totals
            stop = min(expected, _MOST_GROWTH * stop)
    finally:
        if checkpoint and whole:
            checkpoint.write_last(totals)


def _add_lists(totals: list[Tally], ranked: Array, request: Request, backend: Backend) -> None:
    """Rank again the rows whose lists of neighbours a checkpoint lacks."""
    for total in totals:
        total.lists = [np.zeros((0, 2, request.list_length), np.int32)]
    if len(listed := ranked[request.is_listed(ranked)]):
        for tallies in backend.tally(listed):
            for total, tally in zip(totals, tallies, strict=True):
                total.lists += tally.lists


def rows_to_add(order: Array, n_ranked: int, labels: Labels | None, *, is_quick: bool) -> Array:
    """Choose further rows for the classes that have too few in the sample.

    They are the next of each class in the sample's own random order.
    """
    if labels is None:
        return order[:0]
    codes = labels.codes
    most = n_ranked if is_quick else _MOST_ROWS
    by_class = np.argsort(codes[order], kind="stable")
    classes = codes[order][by_class]
    turns = np.arange(len(order)) - np.searchsorted(classes, classes)
    wanted = np.flatnonzero((turns < EACH_CLASS) & (by_class >= n_ranked) & (classes >= 0))
    wanted = wanted[np.argsort(turns[wanted], kind="stable")[:most]]
    return np.sort(order[by_class[wanted]])


def score_added_rows(backend: Backend, request: Request, rows: Array) -> list[dict[str, Array]]:
    """For each embedding, the rows' scores as [row, position of K]."""
    labelled = None if request.classes is None else np.ones(len(rows), bool)
    return [
        point_scores(records, request, labelled)
        | {"auc": np.repeat(point_areas(records, request)[:, None], len(request.sizes), axis=1)}
        for records in records_of(backend, rows)
    ]

"""What is measured of the data and of each correction, all on the same rows."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.search import search_nearest
from corank._core.engine.sources import source_for
from corank._core.errors import InputError
from corank._core.graph.graph import members, row_keys
from corank._core.graph.study import Study, rows_to_test, with_rare_groups
from corank._core.graph.tuning import NEIGHBOURS, SMALLEST
from corank._core.measures import mixing as lisi
from corank._core.measures.mixing import measure_mixing
from corank._core.problem import Labels, Problem
from corank._core.spaces.spaces import DistanceSpace, PointSpace, Space

_MOST_LABELS = 200


class Sample(NamedTuple):
    """The same rows for every space, in the order of the uncorrected data's keys."""

    rows: Array
    labels: Labels | None  # each of which has some of the rows
    batches: Labels


def sample_of(problem: Problem, threads: int) -> Sample:
    data = problem.data
    batches = problem.rows.batches
    labels = problem.rows.labels
    if batches is None or np.count_nonzero(batches.sizes >= SMALLEST) < 2:
        raise InputError(f"An integration needs two batches of at least {SMALLEST} points.")
    keys = row_keys(data)
    rows = rows_to_test(data, keys, is_exact=False)
    if labels is not None:
        if not 1 <= (number := np.count_nonzero(labels.sizes)) <= _MOST_LABELS:
            raise InputError(f"There are {number:,} labels, but 1 to {_MOST_LABELS} are compared.")
        rows = with_rare_groups(rows, members(labels.codes), data, keys, threads)
    rows = rows[np.argsort(keys[rows], kind="stable")]
    if labels is not None:
        names = [name for name, size in zip(labels.names, labels.sizes, strict=True) if size]
        labels = Labels(names, labels.without_gaps()[rows])
    return Sample(rows, labels, batches._replace(codes=batches.codes[rows]))


class Measured:
    """One space on the sample's rows."""

    def __init__(self, whole: Space, sample: Sample, threads: int) -> None:
        self._space = _of_rows(whole, sample.rows)
        self._sample = sample
        self._threads = threads
        self._wider = self._neighbours(self._space, min(lisi.NEIGHBOURS, self._space.n) - 1)
        self.neighbours = self._wider[:, :NEIGHBOURS]

    @cached_property
    def study(self) -> Study:
        return Study(self._space, np.arange(self._space.n), row_keys(self._space), self._threads)

    def kept_of(self, before: "Measured") -> Array:
        """For each row, the share of its neighbours within its own batch that stay so, or NaN.

        A batch's own neighbourhoods hold no batch effect, so a correction should keep them.
        """
        shares = np.full(self._space.n, np.nan)
        for (rows, ours), (_, theirs) in zip(self._in_batches, before._in_batches, strict=True):
            both = np.sort(np.c_[ours, theirs], axis=1)
            shares[rows] = np.sum(both[:, 1:] == both[:, :-1], axis=1) / ours.shape[1]
        return shares

    @cached_property
    def _in_batches(self) -> list[tuple[Array, Array]]:
        """List each batch's rows, and their neighbours among them."""
        batches = (own for own in members(self._sample.batches.codes) if len(own) >= SMALLEST)
        return [
            (own, self._neighbours(_of_rows(self._space, own), min(NEIGHBOURS, len(own) // 4)))
            for own in batches
        ]

    def mixing(self, types: Labels) -> dict[str, tuple[float, float]]:
        """For each type that two batches have: how well they mix in it, and the weight of that."""
        everyone = np.arange(self._space.n)
        near = self.neighbours
        within = measure_mixing(everyone, near, near, self._sample.batches, types)[1:]
        # A type that nearly one batch alone holds says little about mixing.
        return {
            str(one.label): (min(one.in_data / one.if_mixed, 1), one.n_points * one.if_mixed)
            for one in within
            if one.if_mixed
        }

    def lisi(self) -> tuple[float | None, float | None]:
        """The scaled iLISI and cLISI."""
        near = self._wider
        source = source_for(self._space)
        pairs = np.repeat(np.arange(len(near)), near.shape[1]), near.ravel()
        weights = lisi.neighbour_weights(
            source.in_true_units(source.pairs(*pairs)).reshape(near.shape)
        )
        labels = self._sample.labels
        of_labels = None if labels is None else lisi.scaled_lisi(weights, labels.codes[near])
        of_batches = lisi.scaled_lisi(weights, self._sample.batches.codes[near])
        return of_batches, None if of_labels is None else 1 - of_labels

    def _neighbours(self, space: Space, k: int) -> Array:
        return search_nearest(source_for(space), np.arange(space.n), k, self._threads)


def _of_rows(space: Space, rows: Array) -> Space:
    assert isinstance(space, PointSpace | DistanceSpace)
    return space.of_rows(rows)

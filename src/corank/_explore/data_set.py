"""One data set of a benchmark, which scores every map of it alike."""

from functools import cached_property
from typing import Any

import numpy as np

from corank._assess.assess import assess
from corank._assess.numbers import AT_K, HIGHER, LOWER, SECONDS, MapNumbers
from corank._assess.options import Options
from corank._core import checks
from corank._core.arrays import Array
from corank._core.errors import InputError, without_repeats
from corank._core.measures.paths import PathOrder
from corank._core.spaces.spaces import has_rows
from corank._core.text import quoted
from corank._read.given import Given, as_made
from corank._read.prepare import as_problem
from corank._read.settle import settle
from corank._show.curve import spread_positions
from corank.reduce.base import components
from corank.reduce.methods import rows_to_assess

CURVE = "r_nx"  # beside a run's numbers: some K, and the values there
_CURVE_POINTS = 80


def names_of_numbers(sizes: tuple[int, ...]) -> list[str]:
    """Plain names are for the first K, and the others have names such as neighbours@30."""
    return [*HIGHER, *LOWER, *(f"{name}@{k}" for k in sizes[1:] for name in AT_K)]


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
        self._name = name
        self._threads = checks.thread_count(options["n_jobs"])
        self.files = [read["source"] for read in problem.inputs]
        self.metric = space.metric.name
        self.data = settled.data.wrapped()  # without a column of labels, for the methods too
        self.labels = problem.rows.labels
        self._options: dict[str, Any] = options | {"labels": settled.labels}
        codes = None if self.labels is None else self.labels.codes
        asked = space.metric.name, options["scale"], names_of_numbers(options["k"]), options["k"]
        self.identity = space.values, codes, asked, n_components, metric

    def read_map(self, title: str, embedding: Any) -> Array:
        """Read a finished map, with its rows in the order of the data's."""
        given = Given(data=self.data, embeddings={title: embedding})
        try:
            problem = as_problem(settle(given), given)
            space = problem.embeddings[title]
            if not has_rows(space) or space.n != self._space.n:
                raise InputError(f"It needs coordinates for each of the {self._space.n:,} points.")
        except InputError as error:
            raise InputError(f"The map {quoted(title)} of {quoted(self._name)}: {error}") from None
        self.files += [read["source"] for read in problem.inputs]
        return np.asarray(space.raw(slice(None)), np.float64)

    def scores(self, coordinates: Array) -> dict[str, Any]:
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
        numbers = MapNumbers(result, self._threads, self._paths)
        first, *further = self._options["k"]
        scores: dict[str, Any] = {
            name: numbers.of(name, first) for name in (*HIGHER, *LOWER) if name != SECONDS
        }
        scores |= {f"{name}@{k}": numbers.of(name, k) for k in further for name in AT_K}
        curve = result.r_nx
        some = spread_positions(curve, _CURVE_POINTS)
        return scores | {CURVE: [curve.k[some].tolist(), curve.values[some].tolist()]}

    @cached_property
    def _paths(self) -> PathOrder:
        return PathOrder(self._space, self._threads)

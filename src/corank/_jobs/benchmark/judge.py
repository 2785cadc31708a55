"""One data set, and the numbers that each map of it gets."""

from functools import cached_property
from typing import Any

import numpy as np

from corank._base.arrays import Array
from corank._base.clusters import sample_rows
from corank._base.errors import InputError, without_repeats
from corank._base.text import quoted
from corank._engine.lengths import Lengths
from corank._inputs.given import Given, as_made
from corank._inputs.prepare import as_problem
from corank._inputs.settle import settle
from corank._jobs.assess import assess
from corank._measures.correlation import spearman
from corank._record.merit import merit_of
from corank._record.options import Options
from corank._record.record import record_of
from corank._record.structure import MapStructure
from corank._spaces.spaces import Space
from corank._spaces.validation import as_space
from corank.reduce.base import components
from corank.reduce.methods import rows_to_assess

LAYOUT_POINTS = 1000


class Judge:
    """`options` are those of `assess`. The rows that it samples are the same for every map."""

    def __init__(self, name: str, data: Any, n_components: int, **options: Any) -> None:
        metric = options["metric"]
        try:
            given = Given(
                data=data, metric=metric, scale=options["scale"], labels=options["labels"]
            )
            settled = settle(given)
            problem = as_problem(settled, given)
            self._space = space = problem.data
            components(n_components, space.n, space.n_features)
            Options(k=options["k"]).for_ranks(space.n, space.n)
        except InputError as error:
            raise InputError(f"The data set {quoted(name)}: {error}") from None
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
            "false_gaps": found and found.n_false_gaps,
            "overlaps": found and len(found.overlap_list),
            "misplaced": found and float(found.misplaced.sum() / found.tested.sum()),
            "merit": merit_of(scores).value,
        }

    @cached_property
    def _distances(self) -> Array:
        return self._among_some(self._space)

    def _among_some(self, space: Space) -> Array:
        i, j = np.triu_indices(len(self._rows), 1)
        return Lengths(space).between(self._rows[i], self._rows[j])

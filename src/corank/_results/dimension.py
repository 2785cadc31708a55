"""The dimension that a report gives. It is slow, so it waits until it is first wanted."""

from contextlib import suppress
from typing import Any

import numpy as np

from corank._base.arrays import is_sparse
from corank._base.clusters import at_most
from corank._base.errors import InputError
from corank._engine.rulers import ruler_for
from corank._spaces.spaces import DistanceSpace, Space, has_rows

_ROWS, _VALUES, _ROWS_OF_DISTANCES = 2500, 1 << 21, 1000


class LazyDimension:
    """Holds a small copy of the data, until it holds the estimate in its place."""

    def __init__(self, sample: Space | None = None, seed: int = 0) -> None:
        self._sample, self._seed = sample, seed
        self._estimate: dict[str, Any] | None = None

    @classmethod
    def of(cls, data: Space, seed: int) -> "LazyDimension":
        rng = np.random.default_rng([seed, 3])
        if data.info.is_lists:
            return cls()
        if not has_rows(data):
            rows = at_most(data.n, _ROWS_OF_DISTANCES, rng)
            i, j = np.triu_indices(len(rows), 1)
            distances = ruler_for(data).pairs(rows[i], rows[j])
            return cls(DistanceSpace(data.name, distances, len(rows)), seed)
        if data.metric.is_similarity or data.metric.is_function:
            return cls()
        points = data.values.shape[0]
        each = data.values.nnz / points if is_sparse(data.values) else data.n_features
        rows = at_most(points, min(_ROWS, max(int(_VALUES / max(each, 1)), 200)), rng)
        return cls(data.of_rows(rows), seed)

    def estimate(self) -> dict[str, Any] | None:
        if self._sample is not None:
            from corank.dimension.estimate import dimension_of

            with suppress(InputError):  # too few distinct points
                self._estimate = dimension_of(
                    self._sample, seed=self._seed, progress=False
                ).to_dict()
            self._sample = None
        return self._estimate

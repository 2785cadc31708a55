"""The dimension that a report gives. It is estimated from a sample of the data."""

from contextlib import suppress
from typing import Any

import numpy as np

from corank._base.arrays import is_sparse
from corank._base.clusters import sample_rows
from corank._base.errors import InputError
from corank._engine.sources import source_for
from corank._spaces.spaces import DistanceSpace, Space, has_rows

_ROWS = 2500
_VALUES = 1 << 21
_ROWS_OF_DISTANCES = 1000


def sample_for_dimension(data: Space, seed: int) -> Space | None:
    """A small copy of the data. None where it has no dimension to estimate."""
    rng = np.random.default_rng([seed, 3])
    if not data.has_distances or data.metric.is_similarity or data.metric.is_function:
        return None
    if not has_rows(data):
        rows = sample_rows(data.n, _ROWS_OF_DISTANCES, rng)
        i, j = np.triu_indices(len(rows), 1)
        return DistanceSpace(data.name, source_for(data).pairs(rows[i], rows[j]), len(rows))
    each = data.values.nnz / data.n_points if is_sparse(data.values) else data.n_features
    rows = sample_rows(data.n_points, min(_ROWS, max(int(_VALUES / max(each, 1)), 200)), rng)
    return data.of_rows(rows)


def estimate_dimension(sample: Space | None, seed: int) -> dict[str, Any] | None:
    from corank.dimension.estimate import dimension_of

    if sample is not None:
        with suppress(InputError):  # too few distinct points
            return dimension_of(sample, seed=seed, progress=False).to_dict()
    return None

"""One source for each kind of space."""

from corank._core.arrays import is_sparse
from corank._core.engine.sources.base import DistanceSource, ListSource
from corank._core.engine.sources.dense import DenseSource
from corank._core.engine.sources.general import BitSource, FormulaSource, GivenSource
from corank._core.engine.sources.sparse import SparseSource
from corank._core.spaces.spaces import DistanceSpace, ListSpace, Space


def source_for(space: Space) -> DistanceSource:
    source = _by_kind(space)
    source.own_rows = space.own_rows
    return source


def _by_kind(space: Space) -> DistanceSource:
    if isinstance(space, ListSpace):
        return ListSource(space)
    if isinstance(space, DistanceSpace):
        return GivenSource(space)
    if space.metric.formula is not None:
        return FormulaSource(space)
    if space.metric.reads_bits:
        return BitSource(space)
    # Centred rows are no longer sparse, so the dense source widens them a piece at a time.
    if is_sparse(space.values) and not space.metric.centred:
        return SparseSource(space)
    return DenseSource(space)

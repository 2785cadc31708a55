"""One source for each kind of space."""

from corank._base.arrays import is_sparse
from corank._engine.sources.base import DistanceSource, Probe, TileKernel
from corank._engine.sources.bits import BitSource
from corank._engine.sources.dense import DenseSource
from corank._engine.sources.general import FormulaSource, GivenSource
from corank._engine.sources.lists import ListSource
from corank._engine.sources.sparse import SparseSource
from corank._spaces.spaces import DistanceSpace, ListSpace, Space

__all__ = ["DenseSource", "DistanceSource", "ListSource", "Probe", "TileKernel", "source_for"]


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

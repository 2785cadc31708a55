"""One ruler for each kind of space."""

from corank._base.arrays import is_sparse
from corank._engine.rulers.base import Gauge, Probe, Ruler
from corank._engine.rulers.bits import BitRuler
from corank._engine.rulers.dense import DenseRuler
from corank._engine.rulers.general import FormulaRuler, GivenRuler
from corank._engine.rulers.lists import ListRuler
from corank._engine.rulers.sparse import SparseRuler
from corank._spaces.spaces import DistanceSpace, ListSpace, Space

__all__ = ["DenseRuler", "Gauge", "ListRuler", "Probe", "Ruler", "ruler_for"]


def ruler_for(space: Space) -> Ruler:
    ruler = _by_kind(space)
    ruler.own_rows = space.own_rows
    return ruler


def _by_kind(space: Space) -> Ruler:
    if isinstance(space, ListSpace):
        return ListRuler(space)
    if isinstance(space, DistanceSpace):
        return GivenRuler(space)
    if space.metric.formula is not None:
        return FormulaRuler(space)
    if space.metric.reads_bits:
        return BitRuler(space)
    # Centred rows are no longer sparse, so the dense ruler widens them a piece at a time.
    if is_sparse(space.values) and not space.metric.centred:
        return SparseRuler(space)
    return DenseRuler(space)

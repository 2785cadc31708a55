"""Both measures of the border between two groups, and the relation that follows from them."""

from functools import cache

import numpy as np

from corank._base.arrays import Array
from corank._record.structure import INDISTINCT, LINKED, SEPARATE, UNCLEAR, Border
from corank._structure.connectivity import Grouping
from corank._structure.effect import Effect, Moments, effect_size
from corank._structure.tuning import FOLDS, NEIGHBOURS


class Borders:
    def __init__(
        self, grouping: Grouping, coordinates: Array, given: Grouping | None = None
    ) -> None:
        """Where points between the groups were added to them, the effect is that of the `given`."""
        self.grouping = grouping
        self._core = (given or grouping).core
        self._moments = cache(lambda group: Moments(coordinates, self._core(group)))
        self.coordinates = coordinates
        self._has_points_between = given is not None and np.any(given.codes != grouping.codes)
        self.connectivity = cache(grouping.connectivity)
        self.effect = cache(self._effect)

    def _effect(self, first: int, second: int) -> Effect | None:
        """None where a group has too few points."""
        if min(len(self._core(group)) for group in (first, second)) < FOLDS:
            return None
        return effect_size(self._moments(first), self._moments(second))

    def between(self, first: int, second: int, *, always_with_effect: bool = True) -> Border:
        """Separate groups have their relation without the effect size, which costs more."""
        links = self.connectivity(first, second)
        effect = self.effect(first, second) if always_with_effect or not links.is_closed else None
        return Border(
            self._relation(first, second, effect),
            links.links,
            links.expected,
            links.value,
            links.low,
            links.high,
            *(effect[:3] if effect else (None, None, None)),
        )

    def is_open(self, first: int, second: int) -> bool:
        """Whether the data is continuous across the border."""
        if not self.connectivity(first, second).is_open:
            return False
        # Links also leap between thin sheets that lie side by side. Only beside a small group
        # does chance leave such a void.
        if min(self.grouping.sizes[[first, second]]) < 2 * NEIGHBOURS or self._has_points_between:
            return True
        effect = self.effect(first, second)
        return effect is None or not effect.has_void

    def _relation(self, first: int, second: int, effect: Effect | None) -> str:
        if self.connectivity(first, second).is_closed:
            return SEPARATE
        if effect is None or not self.is_open(first, second):
            return UNCLEAR
        if effect.is_large:
            return LINKED
        return INDISTINCT if effect.is_small else UNCLEAR

"""What `distance_criteria` returns."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from corank._base.arrays import Array
from corank._base.pickling import stored


@stored
class Shepard(NamedTuple):
    """The distances of the same pairs in both spaces: the points of a Shepard diagram."""

    data: Array
    embedding: Array


@stored
@dataclass(frozen=True, eq=False)
class DistanceCriteria:
    """With δ a pair's distance in the data and d in the embedding:

    - `stress` is the root of Σ(δ - a·d)² / Σδ², at the factor a that makes it least.
    - `sammon_stress` is Σ(δ - d)²/δ / Σδ, over the pairs with δ > 0. It depends on the scale.
    - `rank_correlation` is Spearman's, of the pairs in `shepard`. Those are all pairs up to 2,000
      points, which `all_pairs` says, and else a seeded sample of about a million.

    A value is None where it is undefined, because the distances are all zero or all equal.
    """

    stress: float | None
    sammon_stress: float | None
    rank_correlation: float | None
    all_pairs: bool
    shepard: Shepard = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "shepard"}

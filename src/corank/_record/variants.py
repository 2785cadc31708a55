"""What `shrink` found, and the choice among it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from corank._record.curve import Estimate, Interval


class Goal(NamedTuple):
    k: int
    target: float
    shortlist: int | None  # that may be ranked again with the original vectors
    aim: str = "recall"  # or a measure of relevance, of which the target is then a share


@dataclass(frozen=True, kw_only=True)
class Variant:
    name: str
    family: str
    precision: str
    bytes: int  # of one vector
    shared_bytes: int | None
    recall: Estimate
    rescored: Estimate | None  # the recall within the goal's shortlist
    shortlist: int | None  # that would reach the target
    relevance: dict[str, Estimate] = field(default_factory=dict)
    aim: str = "recall"

    @property
    def judged(self) -> Estimate:
        if self.aim != "recall":
            return self.relevance[f"{self.aim}_kept"]
        return self.rescored or self.recall

    @property
    def ends(self) -> Interval:
        assert self.judged.interval is not None
        return self.judged.interval


@dataclass(frozen=True, kw_only=True)
class Trial:
    """All variants of one set of vectors."""

    goal: Goal
    metric: str
    n_points: int
    n_features: int
    n_queries: int
    original_bytes: int
    variants: list[Variant]  # the smallest first, and of equal ones the best
    notes: list[str]  # on what was guessed or left out

    @property
    def best(self) -> Variant | None:
        return next((v for v in self.variants if v.judged.value >= self.goal.target), None)

    @property
    def safe(self) -> Variant | None:
        """The smallest whose whole interval reaches the target."""
        return next((v for v in self.variants if v.ends[0] >= self.goal.target), None)

    @property
    def hopeful(self) -> Variant | None:
        """One that is a tenth smaller than the best, and misses by less than its interval."""
        smaller = (v for v in self.variants if self.best is None or v.bytes < 0.9 * self.best.bytes)
        return next((v for v in smaller if v.ends[1] >= self.goal.target), None)

    @property
    def frontier(self) -> list[Variant]:
        """Those that find more than every smaller one."""
        better: list[Variant] = []
        for variant in self.variants:
            if not better or variant.judged.value > better[-1].judged.value:
                better.append(variant)
        return better


def trial_from(plain: dict[str, Any]) -> Trial:
    """From its fields, as JSON holds them."""

    def estimates(given: dict[str, Any]) -> dict[str, Estimate]:
        return {name: Estimate(v, tuple(ends), holds) for name, (v, ends, holds) in given.items()}

    def variant(own: dict[str, Any]) -> Variant:
        given = {name: own[name] for name in ("recall", "rescored") if own[name] is not None}
        relevance = estimates(own.get("relevance", {}))
        own = own | estimates(given) | {"relevance": relevance}
        return Variant(**own)

    parts: dict[str, Any] = {
        "goal": Goal(*plain["goal"]),
        "variants": list(map(variant, plain["variants"])),
    }
    return Trial(**plain | parts)

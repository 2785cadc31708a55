"""What `shrink` found, and the choice among it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.queries import nearest, ranks_of
from corank._core.engine.search.swept import places_in
from corank._core.engine.threads import Scratch
from corank._core.errors import InputError
from corank._core.measures.intervals import ENDLESS, Estimate, Interval, margins
from corank._core.measures.relevance import Relevance, gains_of, ideal_gains
from corank._core.problem import Judgements
from corank._core.spaces.spaces import Points, PointSpace, Space
from corank._core.spaces.validation import as_space
from corank._core.text import quoted
from corank._shrink.codec import FIRST, FULL, PCA, Codec
from corank._shrink.recipe import (
    ASYMMETRIC,
    BITS,
    BITS_OF_VALUE,
    FEWEST_BITS,
    INT8,
    SYMMETRIC,
    Recipe,
    Recipes,
)

_LISTED = 100  # times K: how far a search of FAISS's is followed

# float32 finds hardly more than float16. int8 comes last, as its codes must be decoded.
_SEARCHED = (BITS, ASYMMETRIC, SYMMETRIC, "float16", INT8)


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
class Tried:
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
        """The smallest variant whose whole interval reaches the target."""
        return next((v for v in self.variants if v.ends[0] >= self.goal.target), None)

    @property
    def hopeful(self) -> Variant | None:
        """A variant that is a tenth smaller than the best, and misses by less than its interval."""
        smaller = (v for v in self.variants if self.best is None or v.bytes < 0.9 * self.best.bytes)
        return next((v for v in smaller if v.ends[1] >= self.goal.target), None)

    @property
    def frontier(self) -> list[Variant]:
        """The variants that find more than every smaller one."""
        better: list[Variant] = []
        for variant in self.variants:
            if not better or variant.judged.value > better[-1].judged.value:
                better.append(variant)
        return better


def trial_from(plain: dict[str, Any]) -> Tried:
    """Rebuild a `Tried` from its fields, as JSON holds them."""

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
    return Tried(**plain | parts)


class Judge:
    """Searches among these points. A query that is one of them leaves that point out."""

    def __init__(
        self, data: PointSpace, goal: Goal, threads: int, judgements: Judgements | None = None
    ) -> None:
        self._own = data.own_rows
        self._goal = goal
        self._threads = threads
        self._judgements = judgements
        # Here it is taken out afterwards, since counting is faster than sorting.
        self._data = replace(data, own_rows=None)
        self._chosen = self._own_last(
            nearest(self._data, goal.k + (self._own is not None), threads)
        )
        if self._own is not None:
            self._chosen[:, -1] = np.where(self._own < 0, self._chosen[:, -1], self._own)

    def among(self, rows: Array) -> "Judge":
        """Make a judge that searches only these points.

        They are rising, and include those that are queries.
        """
        data = self._data
        space = as_space(Points(data.values[rows], metric=data.metric.name), data.queries)
        assert isinstance(space, PointSpace)
        if self._own is not None:
            own = np.where(self._own < 0, -1, np.searchsorted(rows, self._own))
            space = replace(space, own_rows=own)
        return Judge(space, self._goal, self._threads)

    def variant(self, codec: Codec) -> Variant:
        codes = codec.encode_all(self._data.values, self._threads)
        goal = self._goal
        space = self._space_of(codec, codes)
        lists = None
        if space is None:
            length = min(max(_LISTED * goal.k, goal.shortlist or 0) + 1, len(codes))
            lists = codec.search(codes, self._data.queries, length, self._threads)
            ranks = places_in(lists, self._chosen, len(codes) + 2, Scratch())
            ranks = np.where(ranks > length, np.inf, ranks)
        else:
            ranks = ranks_of(space, self._chosen, self._threads).astype(np.float64)
        if self._own is not None:
            ranks = ranks[:, :-1] - ((ranks[:, -1:] < ranks[:, :-1]) & (self._own[:, None] >= 0))
        in_order = np.sort(ranks, axis=None)
        needed = in_order[np.searchsorted(np.arange(1, ranks.size + 1) / ranks.size, goal.target)]
        return Variant(
            name=codec.name,
            family=codec.family,
            precision=codec.precision,
            bytes=codes[0].nbytes,
            shared_bytes=codec.shared_bytes,
            recall=_recall(ranks, goal.k),
            rescored=None if goal.shortlist is None else _recall(ranks, goal.shortlist),
            shortlist=int(needed) if np.isfinite(needed) else None,
            relevance=self._relevance(space, lists),
            aim=goal.aim,
        )

    def check_aim(self) -> None:
        if self._goal.aim != "recall":
            self._of_full_vectors.estimate(f"{self._goal.aim}_kept", self._goal.k)

    def _space_of(self, codec: Codec, codes: Array) -> Space | None:
        if (searched := codec.searched(codes, self._data.queries)) is None:
            return None
        points, queries = searched
        queries = codes[self._own] if queries is None else queries
        return as_space(points, queries, f"the variant {quoted(codec.name)}")

    def _own_last(self, lists: Array) -> Array:
        if self._own is None:
            return lists
        order = np.argsort(lists == self._own[:, None], axis=1, kind="stable")
        return np.take_along_axis(lists, order, axis=1)

    @cached_property
    def _of_full_vectors(self) -> Relevance:
        assert self._judgements is not None
        queries = np.unique(self._judgements.queries)
        k = self._goal.k
        gains = gains_of(self._judgements, self._chosen[queries, :k])
        return Relevance(queries, ideal_gains(self._judgements, k), gains, gains)

    def _relevance(self, space: Space | None, lists: Array | None) -> dict[str, Estimate]:
        """Estimate a form's nDCG and MRR, if there are judgements.

        A shortlist is first ranked again by the original vectors.
        """
        if self._judgements is None:
            return {}
        goal = self._goal
        full = self._of_full_vectors
        length = goal.shortlist or goal.k
        if space is not None:
            lists = nearest(space, length + (self._own is not None), self._threads)
        assert lists is not None
        lists = self._own_last(lists)[:, :length]
        if goal.shortlist is not None:
            ranks = ranks_of(self._data, lists.clip(0), self._threads)
            order = np.argsort(np.where(lists < 0, np.inf, ranks), axis=1)
            lists = np.take_along_axis(lists, order, axis=1)
        gains = gains_of(self._judgements, lists[full.queries, : goal.k])
        return full._replace(in_embedding=gains).estimates(goal.k)


def _recall(ranks: Array, length: int) -> Estimate:
    found = ranks <= length
    value = float(found.mean())
    reach = margins(found.mean(axis=1), ENDLESS, 0)
    return Estimate(value, reach.around(value), bool(reach.holds))


class Trials:
    """`unseen` searches among the points that `sample` lacks, if those are not nearly all."""

    def __init__(self, judge: Judge, unseen: Judge | None, sample: Array, goal: Goal) -> None:
        self._judge = judge
        self._unseen = unseen
        self.sample = sample
        self._goal = goal
        self.codecs: dict[str, Codec] = {}
        self.notes: list[str] = []
        self._judged: dict[str, Variant] = {}

    @property
    def variants(self) -> list[Variant]:
        """The judged variants, the smallest first.

        Among equally small ones that are enough, one that needs no decoding comes first.
        """

        def place(variant: Variant) -> tuple[float, ...]:
            is_ready = variant.precision == SYMMETRIC and self._is_enough(variant)
            return variant.bytes, not is_ready, -variant.judged.value, variant.shared_bytes or 0

        return sorted(self._judged.values(), key=place)

    def attempt(self, codec: Codec) -> Variant:
        """Judge a form, and keep the result.

        A fitted form is also judged among the points that the fit did not see.

        A search among fewer points is easier, so the lower of the two recalls counts.
        """
        variant = self._judge.variant(codec)
        if self._unseen is not None and codec.is_fitted:
            variant = _the_worse(variant, self._unseen.variant(codec))
        self._judged[codec.name] = variant
        self.codecs[codec.name] = codec
        return variant

    def attempt_recipe(self, recipe: Recipe) -> Variant | None:
        try:
            return self.attempt(recipe.with_ranges_of(self.sample))
        except InputError as error:
            self.notes.append(f"Left out {quoted(recipe.name)}. {error}")
            return None

    def search_widths(self, recipes: Recipes) -> None:
        """Search for the narrowest width of each kind of form that could still beat the best."""
        for precision in _SEARCHED:
            for family in (PCA, FIRST):
                best = next(filter(self._is_enough, self.variants), None)
                if best is not None and (precision != INT8 or best.precision == INT8):
                    self._search_width(recipes, family, precision, best.bytes)

    def _search_width(self, recipes: Recipes, family: str, precision: str, limit: int) -> None:
        """Try widths until one is enough and the next below it is not."""
        bits = BITS_OF_VALUE[precision]
        values = {0: 0.0}
        step, narrowest = (8, FEWEST_BITS) if bits == 1 else (1, 1)
        for name, codec in self.codecs.items():
            is_alike = codec.precision == precision and codec.family in (family, FULL)
            if isinstance(codec, Recipe) and is_alike:
                values[codec.width] = max(
                    self._judged[name].judged.value, values.get(codec.width, 0)
                )
        target = self._goal.target
        widest = 8 * (limit - 1) // bits
        while passing := [width for width, value in values.items() if value >= target]:
            high = min(passing)
            low = max(width for width in values if width < high)
            first = max(low + step, narrowest)
            last = min((high - 1) // step * step, widest)
            if first > last:
                return
            # Recall bends, so a line between the two ends lands too high, and would creep down.
            guess = np.interp(target, [values[low], values[high]], [low, high])
            margin = (high - low) / 6
            width = int(np.clip(guess, low + margin, high - margin) / step + 0.5) * step
            width = min(max(width, first), last)
            recipe = recipes.one(family, width, precision)
            if recipe.name in self.codecs or (variant := self.attempt_recipe(recipe)) is None:
                return
            values[width] = variant.judged.value

    def _is_enough(self, variant: Variant) -> bool:
        return variant.judged.value >= self._goal.target


def _the_worse(among_all: Variant, unseen: Variant) -> Variant:
    lengths = among_all.shortlist, unseen.shortlist
    return replace(
        among_all,
        recall=min(among_all.recall, unseen.recall),
        rescored=among_all.rescored
        and min(among_all.rescored, unseen.rescored or among_all.rescored),
        shortlist=None if None in lengths else max(filter(None, lengths)),
    )

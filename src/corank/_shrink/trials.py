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
from corank._core.linear import sample_rows
from corank._core.measures.intervals import ENDLESS, Estimate, Interval, margins
from corank._core.measures.relevance import (
    Relevance,
    gains_of,
    ideal_gains,
    to_fetch,
    without_own_points,
)
from corank._core.problem import Judgements
from corank._core.spaces.spaces import Points, PointSpace, Space
from corank._core.spaces.validation import as_space
from corank._core.text import quoted
from corank._shrink.codec import ALIGNED, FIRST, FULL, PCA, Codec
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

_FAVOURED = 3.0  # standard errors, by which a form must serve the points of its fit better
_SURE = 2.0  # standard errors of that gain, which are not held against it
_WORTH_CUTTING = 0.8  # of the columns. A smaller saving is not worth the recall and the axes.
_LISTED = 100  # times K: how far a search of FAISS's is followed

# float32 finds hardly more than float16. int8 comes last, as its codes must be decoded.
_SEARCHED = (BITS, ASYMMETRIC, SYMMETRIC, "float16", INT8)


class Goal(NamedTuple):
    k: int
    target: float
    shortlist: int | None  # that may be ranked again with the original vectors
    aim: str = "recall"  # or a measure of relevance, of which the target is then a share
    max_bytes: int | None = None  # then the best is the form that finds most within them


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
    favours_its_fit: bool = False  # then that gain is taken off its recall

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
        if self.goal.max_bytes is not None:
            fitting = (v for v in self.variants if v.bytes <= self.goal.max_bytes)
            return max(fitting, key=lambda variant: variant.judged.value, default=None)
        return next((v for v in self.variants if v.judged.value >= self.goal.target), None)

    @property
    def safe(self) -> Variant | None:
        """The smallest variant whose whole interval reaches the target."""
        if self.goal.max_bytes is not None:
            return self.best if self.best and self.best.ends[0] >= self.goal.target else None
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

    def variant(self, codec: Codec, fit: "Fit") -> Variant:
        """Judge a form by a search among all points, less what its fit flatters that by."""
        goal = self._goal
        ranks, results, size = self._searched(codec)
        searches = [(1.0, ranks)]
        is_known = fit.is_fitted_on[self._chosen[:, : goal.k]]
        if codec.is_fitted and _are_favoured(is_known, ranks <= goal.k) and fit.halves:
            # Two searches among equally many points: those of the fit, and new ones.
            known, new = (judge._searched(codec)[0] for judge in fit.halves)
            gains = np.mean(known <= goal.k, axis=1) - np.mean(new <= goal.k, axis=1)
            # Only what chance cannot explain is taken off, or alike forms would differ by chance.
            sure = gains.mean() - _SURE * gains.std() / np.sqrt(len(gains))
            if sure > 0:
                weight = float(is_known.mean() * sure / gains.mean())
                searches += [(-weight, known), (weight, new)]
        return Variant(
            name=codec.name,
            family=codec.family,
            precision=codec.precision,
            bytes=size,
            shared_bytes=codec.shared_bytes,
            recall=_recall(searches, goal.k),
            rescored=None if goal.shortlist is None else _recall(searches, goal.shortlist),
            shortlist=_shortlist(searches, goal.target),
            relevance=self._relevance(results),
            aim=goal.aim,
            favours_its_fit=len(searches) > 1,
        )

    def halves(self, is_fitted_on: Array) -> tuple["Judge", "Judge"] | None:
        """Make judges of as many points of the fit as of others. No query is among them."""
        data = self._data
        is_free = np.ones(len(is_fitted_on), bool)
        if self._own is not None:
            is_free[self._own[self._own >= 0]] = False
        both = [np.flatnonzero(is_free & marks) for marks in (is_fitted_on, ~is_fitted_on)]
        size = min(map(len, both))
        if size <= self._goal.k + 2:
            return None

        def among(rows: Array) -> Judge:
            points = data.values[rows[sample_rows(len(rows), size, np.random.default_rng(0))]]
            space = as_space(Points(points, metric=data.metric.name), data.queries)
            assert isinstance(space, PointSpace)
            return Judge(space, self._goal, self._threads)

        return among(both[0]), among(both[1])

    def _searched(self, codec: Codec) -> tuple[Array, Array, int]:
        """The ranks of the true neighbours, the results that are to be graded, and the bytes.

        A form that was fitted to the queries is stood in for, by one that did not see each.
        """
        if not (isinstance(codec, Recipe) and codec.stand_ins):
            return self._search(codec)
        (ranks, results, size), odd = map(self._search, codec.stand_ins)
        ranks[1::2] = odd[0][1::2]
        results[1::2] = odd[1][1::2]
        return ranks, results, size

    def _search(self, codec: Codec) -> tuple[Array, Array, int]:
        codes = codec.encode_all(self._data.values, self._threads)
        goal = self._goal
        space = self._space_of(codec, codes)
        if space is None:
            length = min(max(_LISTED * goal.k, goal.shortlist or 0) + 2, len(codes))
            results = codec.search(codes, self._data.queries, length, self._threads)
            ranks = places_in(results, self._chosen, len(codes) + 2, Scratch())
            ranks = np.where(ranks > length, np.inf, ranks)
        else:
            ranks = ranks_of(space, self._chosen, self._threads).astype(np.float64)
            results = self._results(space, goal.shortlist or goal.k)
        if self._own is not None:
            ranks = ranks[:, :-1] - ((ranks[:, -1:] < ranks[:, :-1]) & (self._own[:, None] >= 0))
        return ranks, results, codes[0].nbytes

    def _results(self, space: Space, length: int) -> Array:
        """Each query's first results, and enough to spare. Without judgements, none are needed."""
        if self._judgements is None:
            return np.zeros((len(self._chosen), 0), np.int64)
        length = to_fetch(self._judgements, length + (self._own is not None), space.n_points)
        return nearest(space, length, self._threads)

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
        gains = gains_of(self._judgements, self._own_last(self._results(self._data, k))[queries], k)
        return Relevance(queries, ideal_gains(self._judgements, k), gains, gains)

    def _relevance(self, results: Array) -> dict[str, Estimate]:
        """Estimate a form's nDCG and MRR, if there are judgements.

        A shortlist is first ranked again by the original vectors.
        """
        if self._judgements is None:
            return {}
        goal = self._goal
        full = self._of_full_vectors
        lists = without_own_points(
            self._judgements, np.arange(len(results)), self._own_last(results)
        )
        lists = lists[:, : goal.shortlist or goal.k]
        if goal.shortlist is not None:
            ranks = ranks_of(self._data, lists.clip(0), self._threads)
            order = np.argsort(np.where(lists < 0, np.inf, ranks), axis=1)
            lists = np.take_along_axis(lists, order, axis=1)
        gains = gains_of(self._judgements, lists[full.queries], goal.k)
        return full._replace(in_embedding=gains).estimates(goal.k)


class Fit:
    """The points that forms are fitted on."""

    def __init__(self, is_fitted_on: Array, judge: Judge) -> None:
        self.is_fitted_on = is_fitted_on
        self._judge = judge

    @cached_property
    def halves(self) -> tuple[Judge, Judge] | None:
        return self._judge.halves(self.is_fitted_on)


def _recall(searches: list[tuple[float, Array]], length: int) -> Estimate:
    """Each search has a weight, and the ranks of the true neighbours."""
    terms = np.sum(
        [weight * np.mean(ranks <= length, axis=1) for weight, ranks in searches], axis=0
    )
    value = float(np.clip(sum(w * np.mean(ranks <= length) for w, ranks in searches), 0, 1))
    reach = margins(terms, ENDLESS, 0)
    return Estimate(value, reach.around(value), bool(reach.holds))


def _shortlist(searches: list[tuple[float, Array]], target: float) -> int | None:
    """The length from which on the recall stays at the target."""
    lengths = np.unique(np.concatenate([ranks.ravel() for _, ranks in searches]))
    recalls = np.zeros(len(lengths))
    for weight, ranks in searches:
        recalls += (
            weight * np.searchsorted(np.sort(ranks, axis=None), lengths, "right") / ranks.size
        )
    needed = lengths[min(np.flatnonzero(recalls < target).max(initial=-1) + 1, len(lengths) - 1)]
    return int(needed) if np.isfinite(needed) else None


def _share(is_found: Array, counted: Array) -> tuple[float, Array]:
    """The share of the counted neighbours that are found, and each query's pull on that."""
    value = float(is_found[counted].mean())
    return value, np.sum((is_found - value) * counted, axis=1) / counted.sum(axis=1).mean()


def _are_favoured(is_known: Array, is_found: Array) -> bool:
    """Whether the true neighbours that a fit has seen are clearly found more often than others."""
    if is_known.all() or not is_known.any():
        return False
    (known, pulls), (new, other_pulls) = _share(is_found, is_known), _share(is_found, ~is_known)
    return bool(known - new > _FAVOURED * np.std(pulls - other_pulls) / np.sqrt(len(pulls)))


class Trials:
    """Forms are fitted on `sample`, which holds the points that `is_fitted_on` marks."""

    def __init__(self, judge: Judge, points: Array, is_fitted_on: Array, goal: Goal) -> None:
        self._judge = judge
        self._fit = Fit(is_fitted_on, judge)
        self.sample = points[np.flatnonzero(is_fitted_on)]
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
        variant = self._judge.variant(codec, self._fit)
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
        best = next(filter(self._is_enough, self.variants), None)
        if best is not None and recipes.can_align:
            self._search_width(recipes, ALIGNED, INT8, best.bytes)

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
        widest = min(8 * (limit - 1) // bits, int(_WORTH_CUTTING * self.sample.shape[1]))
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

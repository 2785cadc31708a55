"""The variants that were tried so far, and the search for the smallest width that is enough."""

from dataclasses import replace

import numpy as np

from corank._base.arrays import Array
from corank._base.errors import InputError
from corank._base.text import quoted
from corank._compression.codec import FIRST, FULL, PCA, Codec
from corank._compression.recipe import ASYMMETRIC, BITS, BITS_OF_VALUE, INT8, SYMMETRIC, Recipe
from corank._compression.standard import FEWEST_BITS, Recipes
from corank._jobs.shrink.judge import Judge
from corank._record.variants import Goal, Variant

# float32 finds hardly more than float16. int8 comes last, as its codes must be decoded.
_SEARCHED = (BITS, ASYMMETRIC, SYMMETRIC, "float16", INT8)


class Trials:
    """`unseen` searches among the points that `sample` lacks, if those are not nearly all."""

    def __init__(self, judge: Judge, unseen: Judge | None, sample: Array, goal: Goal) -> None:
        self._judge = judge
        self._unseen = unseen
        self.sample = sample
        self._goal = goal
        self.codecs = dict[str, Codec]()
        self.notes = list[str]()
        self._judged: dict[str, Variant] = {}

    @property
    def variants(self) -> list[Variant]:
        """The smallest first. Of those that are enough, first one that needs no decoding."""

        def place(variant: Variant) -> tuple[float, ...]:
            is_ready = variant.precision == SYMMETRIC and self._is_enough(variant)
            return variant.bytes, not is_ready, -variant.judged.value, variant.shared_bytes or 0

        return sorted(self._judged.values(), key=place)

    def attempt(self, codec: Codec) -> Variant:
        """A fitted form is also judged among the points that the fit did not see.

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
        """For each kind of form that could still beat the best one."""
        for precision in _SEARCHED:
            for family in (PCA, FIRST):
                best = next(filter(self._is_enough, self.variants), None)
                if best is not None and (precision != INT8 or best.precision == INT8):
                    self._search_width(recipes, family, precision, best.bytes)

    def _search_width(self, recipes: Recipes, family: str, precision: str, limit: int) -> None:
        """Until one width is enough and the next below it is not."""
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

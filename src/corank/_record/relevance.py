"""How relevant the results of a search were, beside those of the full vectors."""

from typing import NamedTuple

from corank._base.arrays import Array
from corank._base.checks import whole_number
from corank._base.errors import InputError
from corank._measures.intervals import ENDLESS, margins
from corank._measures.relevance import TITLES, terms
from corank._record.curve import Estimate


class Relevance(NamedTuple):
    """Grades, each as [judged query, rank - 1]."""

    queries: Array  # their rows
    ideal: Array
    in_data: Array
    in_embedding: Array

    @property
    def depth(self) -> int:
        return int(min(self.in_data.shape[1], self.in_embedding.shape[1]))

    def by_query(self, measure: str, k: int) -> tuple[Array, Array]:
        """In the data, and in the embedding."""
        k = whole_number("K", k, 1, self.depth, f" for the {TITLES[measure]} of this run")
        in_data, embedded = (terms(measure, own, self.ideal, k) for own in self[2:])
        return in_data, embedded

    def estimates(self, k: int) -> dict[str, Estimate]:
        """Each measure, that of the full vectors, and the first as a share of the second."""
        found: dict[str, Estimate] = {}
        for measure in TITLES:
            in_data, embedded = self.by_query(measure, k)
            found |= {measure: _mean(embedded), f"full_{measure}": _mean(in_data)}
            if in_data.any():
                found[f"{measure}_kept"] = _ratio(embedded, in_data)
        return found

    def estimate(self, name: str, k: int) -> Estimate:
        if (found := self.estimates(k).get(name)) is None:
            raise InputError(
                f"There is no {name}: the full vectors find no relevant point among the first "
                f"{k:,}. Do the judgements count the same rows, from 0?"
            )
        return found


def _mean(values: Array) -> Estimate:
    mean = float(values.mean())
    reach = margins(values, ENDLESS, 0)
    low, high = reach.around(mean)
    return Estimate(mean, (max(low, 0.0), min(high, 1.0)), bool(reach.holds))


def _ratio(above: Array, below: Array) -> Estimate:
    """Both are of the same queries, so the interval is that of each query's difference."""
    ratio = float(above.mean() / below.mean())
    reach = margins((above - ratio * below) / below.mean(), ENDLESS)
    return Estimate(ratio, reach.around(ratio), bool(reach.holds))

"""How a user's clusters are related in the data, and what tells groups apart."""

from typing import NamedTuple

from corank._base.pickling import stored


@stored
class Pair(NamedTuple):
    first: str
    second: str
    relation: str
    evidence: str
    links: int | None = None  # all measures are None where a cluster is too small
    expected_links: int | None = None
    connectivity: float | None = None
    connectivity_low: float | None = None
    connectivity_high: float | None = None
    effect_size: float | None = None
    effect_size_low: float | None = None
    effect_size_high: float | None = None
    told_by: str | None = None  # a numeric annotation that alone tells the two apart


@stored
class ClusterFindings(NamedTuple):
    names: list[str]  # of the clusters that have points
    sizes: list[int]
    pairs: list[Pair]
    merged_names: list[str]  # for each cluster


@stored
class Marker(NamedTuple):
    """One of the genes or columns that tell two islands, or two clusters, apart best."""

    first: str
    second: str
    feature: str
    effect_size: float  # positive if it is higher in the first

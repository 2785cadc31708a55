"""What comes out of the door: valid spaces with the same rows, and what is known of those."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from corank._base.arrays import Array
from corank._inputs.judgements import Judgements
from corank._inputs.labels import Labels
from corank._spaces.checksums import checksum
from corank._spaces.spaces import Space
from corank.io.tables.table import Genes


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows:
    """What is ranked against all points: the points themselves, or queries."""

    n_points: int
    n_queries: int | None
    names: Array | None
    names_are_private: bool = False  # then they go into no report and no saved run
    labels: Labels | None
    batches: Labels | None
    point_names: Array | None
    features: Genes | None = None  # of the points
    covariates: dict[str, Array] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return self.n_queries or self.n_points

    @property
    def are_points(self) -> bool:
        return self.n_queries is None

    @property
    def point_labels(self) -> Labels | None:
        """The labels of queries say nothing of their neighbours' classes."""
        return self.labels if self.are_points else None


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    data: Space
    embeddings: dict[str, Space]
    rows: Rows
    judgements: Judgements | None = None
    dropped_rows: tuple[int, ...] = ()  # of the input, for their missing values
    sources: list[dict[str, Any]] = field(default_factory=list)  # how each table was read
    notes: list[str] = field(default_factory=list)  # sentences on what was chosen or left out

    @property
    def spaces(self) -> list[Space]:
        """The data's comes first."""
        return [self.data, *self.embeddings.values()]

    @cached_property
    def checksums(self) -> list[tuple[str, ...]]:
        """Of some rows of each space, as they were when first asked for."""
        return [checksums_of(space) for space in self.spaces]

    def why_changed(self) -> str | None:
        """A result refers to its caller's arrays, which the caller may have changed since."""
        for space, before in zip(self.spaces, self.checksums, strict=True):
            if checksums_of(space) != before:
                return f"the array of {space.name} was changed after it was assessed"
        return None


def checksums_of(space: Space) -> tuple[str, ...]:
    return tuple(map(checksum, space.parts))

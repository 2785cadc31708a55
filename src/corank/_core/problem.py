"""What comes out of the door: valid spaces with the same rows, and what is known of those."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array, Matrix, is_sparse
from corank._core.pickling import stored
from corank._core.spaces.spaces import Space, SpaceInfo, checksum

ALONE = "embedding"  # the name of an embedding that is assessed by itself


class Evidence(StrEnum):
    """How corank knows what an embedding was made from."""

    GIVEN = "given"  # by the user
    RECORDED = "recorded"  # in the file
    MEASURED = "measured"  # from the map
    ASSUMED = "assumed"


@stored
class MapSource(NamedTuple):
    """What an embedding was judged against, and how corank knows that it was made from it."""

    part: str | None  # of the file, such as "X_pca"
    n_features: int | None
    metric: str
    evidence: str  # "given", "recorded", "measured" or "assumed"
    description: str = "the data"  # such as "the first 30 components of X_pca"
    reason: str = ""  # for the evidence, as a clause

    @classmethod
    def as_given(cls, data: SpaceInfo, part: str | None = None) -> "MapSource":
        return cls(part, data.n_features, data.metric, Evidence.GIVEN.value)

    @property
    def is_assumed(self) -> bool:
        return self.evidence == Evidence.ASSUMED


class Labels(NamedTuple):
    names: list[str]  # of the classes; some may have no members
    codes: Array  # each point's place in `names`, or -1

    @property
    def sizes(self) -> Array:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))

    def without_gaps(self) -> Array:
        """Each point's place among the classes that have members, or -1."""
        return np.asarray(np.append(np.cumsum(self.sizes > 0) - 1, -1)[self.codes])


class Judgements(NamedTuple):
    """A pair of a query and a point in each entry, in the order of those."""

    queries: Array
    points: Array  # one that is not in the input has a number beyond its rows
    grades: Array  # 0 for a point that is not relevant
    n_left_out: int = 0  # since they name a query that is not in the input
    n_absent: int = 0  # of the entries, whose points are not in the input
    own_points: Array | None = None  # for each query, the point with its own ID, or -1


class Genes(NamedTuple):
    """A reader of the genes or columns of the points.

    They may be many, so only the rows that are wanted are read.
    """

    read: Callable[[Array], tuple[Matrix, list[str] | None]]  # rising rows -> values, and names
    rows: Array  # for each of the table's


def genes_of_rows(genes: Genes, rows: Array) -> tuple[Any, list[str] | None]:
    """The values of these rows, which may come in any order, and the names of the genes."""
    rising, places = np.unique(genes.rows[rows], return_inverse=True)
    values, names = genes.read(rising)
    values = values.tocsr() if is_sparse(values) else np.asarray(values)
    is_in_order = np.array_equal(places, np.arange(len(places)))
    return values if is_in_order else values[places], names


@dataclass(frozen=True, eq=False, kw_only=True)
class RankedRows:
    """What is ranked against all points: the points themselves, or queries."""

    n_points: int
    n_queries: int | None
    names: Array | None
    names_are_private: bool = False  # then they go into no report and no saved run
    labels: Labels | None
    labellings: dict[str, Labels | None] = field(default_factory=dict)  # where several are compared
    batches: Labels | None
    point_names: Array | None
    features: Genes | None = None  # of the points
    covariates: dict[str, Array] = field(default_factory=dict)
    are_cells: bool = False  # of an AnnData or a Seurat object

    @property
    def count(self) -> int:
        return self.n_queries or self.n_points

    @property
    def are_points(self) -> bool:
        return self.n_queries is None

    @property
    def point_labels(self) -> Labels | None:
        """The labels, if the rows are points, or else None.

        The labels of queries say nothing of their neighbours' classes.
        """
        return self.labels if self.are_points else None


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    data: Space
    embeddings: dict[str, Space]
    rows: RankedRows
    judgements: Judgements | None = None
    dropped_rows: tuple[int, ...] = ()  # of the input, for their missing values
    inputs: list[dict[str, Any]] = field(default_factory=list)  # how each table was read
    sources: dict[str, MapSource] = field(default_factory=dict)  # where they were not just given
    is_one_of_several: bool = False  # other maps of the same call have other data
    notes: list[str] = field(default_factory=list)  # sentences on what was chosen or left out
    command: str | None = None  # as it was typed, if the call came from one

    @property
    def spaces(self) -> list[Space]:
        """All spaces, with the data's first."""
        return [self.data, *self.embeddings.values()]

    def source_of(self, name: str) -> MapSource:
        return self.sources.get(name) or MapSource.as_given(self.data.info)

    @cached_property
    def checksums(self) -> list[tuple[str, ...]]:
        """Checksums of some rows of each space, as they were when first asked for."""
        return [checksums_of(space) for space in self.spaces]

    def why_changed(self) -> str | None:
        """A phrase that says which array has changed, or None if the checksums still match.

        A result refers to its caller's arrays, which the caller may have changed since.
        """
        for space, before in zip(self.spaces, self.checksums, strict=True):
            if checksums_of(space) != before:
                return f"the array of {space.name} was changed after it was assessed"
        return None


def checksums_of(space: Space) -> tuple[str, ...]:
    return tuple(map(checksum, space.parts))

"""What a map shows of the data's groups, and what a kind of finding must provide."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from corank._assess.findings.view import Search
from corank._core.arrays import Array
from corank._core.graph.tuning import FEW
from corank._core.pickling import stored
from corank._core.text import shortened, visible
from corank._show.tables import Rows
from corank._stored.files import current_structure

# The grades of a finding. Where room is short, the first are said.
MISLEADING, BAD, DOUBTFUL, FAIR, GOOD = range(5)


class Finding(NamedTuple):
    """One sentence of the verdict, or a few on one thing."""

    grade: int
    topic: str
    text: str
    subject: str | None = None  # what a map can show of it


@stored
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MapStructure:
    """A map's islands against the data's populations. `corank.Structure` explains the members."""

    islands: Array
    populations: Array
    regions: Array | None  # None in a run of release 0.3
    tested: Array
    island_names: list[str]
    population_names: list[str]
    # What each kind of finding gave, by the kind's name.
    rows: dict[str, list[Any]]
    shares: dict[str, float]  # of the points, each weighed by how bad its fault is
    incomplete: list[str]  # the kinds that had too much to judge it all
    marks: dict[str, Array]  # masks of the points, such as the misplaced ones
    affected: float  # the share of the points with any fault
    is_assumed: bool = False  # if the source is, the map only differs from it, and is not false

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(current_structure(state))


class Found(NamedTuple):
    """What the test of one kind finds on one map. The arrays have an entry for each node."""

    rows: list[Any]
    weights: Array | None = None  # how bad each node's fault is, from 0 to 1
    marks: dict[str, Array] | None = None  # these become columns of `pointwise`
    is_complete: bool = True


# For each subject of a finding: the groups of points that the report paints, as masks by name.
Painted = dict[str, dict[str, Array]]


def _nothing(*_: Any) -> Any:
    return {}


@dataclass(frozen=True, kw_only=True)
class FindingKind:
    """One kind of finding. Saved runs, JSON, the verdict, the tables and the report read it."""

    name: str  # the key of its rows in JSON and in a saved run
    row: type[Any] | None = None  # a named tuple; None where the rows are plain numbers
    find: Callable[[Search], Found]
    sentences: Callable[[MapStructure], list[Finding]] = lambda found: []
    table: Callable[[MapStructure], Rows] | None = None
    fault: str = ""  # completes the headline "Read this map with care: it ..."
    difference: str = ""  # the same for an assumed source, if `fault` blames the map
    implied_by: str = ""  # a kind whose fault brings this one with it, which is then no news
    as_json: Callable[[MapStructure, Any], dict[str, Any]] = lambda found, row: row._asdict()
    # Both also get the drawn points. The first gets a function from a label to its mask among
    # those, and the second their places. It returns the places to ring, by the legend's title.
    painted: Callable[[MapStructure, Array, Callable[[str], Array]], Painted] = _nothing
    ringed: Callable[[MapStructure, Array, Array], dict[str, list[Array]]] = _nothing


def grade_of(share: float) -> int:
    """Grade a fault by the share of the points that it affects."""
    return MISLEADING if share >= FEW else DOUBTFUL


def pair_title(names: list[str]) -> str:
    """Name two groups in one cell of a table. The end of a long name may be all that differs."""
    return " | ".join(
        visible(name) if len(name) < 46 else f"{shortened(name, 30)}{visible(name[-14:])}"
        for name in names
    )

"""What a map shows of the data's groups, and what a kind of finding must provide."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from corank._assess.findings.view import Search
from corank._core.arrays import Array
from corank._core.graph.tuning import FEW
from corank._core.pickling import stored
from corank._core.text import count, shortened, visible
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
    # The rule that each kind applied. A run keeps it, so that it never claims a later one.
    rules: dict[str, str] = field(default_factory=dict)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"rules": {}} | current_structure(state))

    @property
    def among_tested(self) -> str:
        """Words to follow a count of links or points, or none if all points were tested."""
        return "" if self.tested.all() else f" among the {self.tested.sum():,} points tested"


class Found(NamedTuple):
    """What the test of one kind finds on one map. The arrays have an entry for each node."""

    rows: list[Any]
    weights: Array | None = None  # how bad each node's fault is, from 0 to 1
    marks: dict[str, Array] | None = None  # these become columns of `pointwise`
    is_complete: bool = True


class Choice(NamedTuple):
    """One row of a finding, as the report shows it alone."""

    subject: str  # of the sentence that it belongs to
    title: str
    groups: dict[str, Array]  # masks of the drawn points, by name


class Line(NamedTuple):
    """A line that a finding draws between two points of the map."""

    kind: str
    ends: tuple[int, int]  # among the drawn points


MOST_CHOICES = 30  # of one kind, in the report
OfLabel = Callable[[str], Array]  # a label -> its mask among the drawn points


def _nothing(*_: Any) -> Any:
    return []


@dataclass(frozen=True, kw_only=True)
class FindingKind:
    """One kind of finding. Saved runs, JSON, the verdict, the tables and the report read it."""

    name: str  # the key of its rows in JSON and in a saved run
    row: type[Any] | None = None  # a named tuple; None where the rows are plain numbers
    find: Callable[[Search], Found]
    rule: str = ""  # what `find` tests, in sentences for the details of the method
    meaning: str = ""  # the same in one short sentence, for the methods of a paper
    sentences: Callable[[MapStructure], list[Finding]] = _nothing
    table: Callable[[MapStructure], Rows] | None = None
    fault: str = ""  # completes the headline "Read this map with care: it ..."
    difference: str = ""  # the same for an assumed source, if `fault` blames the map
    implied_by: str = ""  # a kind whose fault brings this one with it, which is then no news
    subject: str | None = None  # of the sentence that backs `fault`, if there are others too
    # For a caption: what the maps have of this fault, such as "2 tears", or "" if none.
    tally: Callable[[list[MapStructure]], str] = lambda structures: ""
    as_json: Callable[[MapStructure, Any], dict[str, Any]] = lambda found, row: row._asdict()
    # All three also get the drawn points, and the last two their places.
    choices: Callable[[MapStructure, Array, OfLabel], list[Choice]] = _nothing
    lines: Callable[[MapStructure, Array, Array], list[Line]] = _nothing
    # The places to ring, each with its title in the legend.
    ringed: Callable[[MapStructure, Array, Array], list[tuple[str, Array]]] = _nothing


def counted(number: int, noun: str) -> str:
    """Count things for a `tally`, which leaves out what there is none of."""
    return count(number, noun) if number else ""


def grade_of(share: float) -> int:
    """Grade a fault by the share of the points that it affects."""
    return MISLEADING if share >= FEW else DOUBTFUL


def pair_title(names: list[str]) -> str:
    """Name two groups in one cell of a table. The end of a long name may be all that differs."""
    return " | ".join(
        visible(name) if len(name) < 46 else f"{shortened(name, 30)}{visible(name[-14:])}"
        for name in names
    )

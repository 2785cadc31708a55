"""The public face of a map's structure."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from corank._assess.findings.extents import Extent
from corank._assess.findings.gaps import Gap
from corank._assess.findings.junctions import Junction
from corank._assess.findings.misplaced import Misplaced
from corank._assess.findings.overlaps import Overlap
from corank._assess.findings.structure import FALSE, UNCLEAR, MapStructure
from corank._assess.record import Record
from corank._core.arrays import Array, read_only
from corank._core.graph.tuning import REAL
from corank._core.measures.mixing import Mixing
from corank._core.pickling import stored
from corank._core.text import count, shortened, visible
from corank._show.tables import Rows

if TYPE_CHECKING:
    import pandas as pd


_NAMES = ["first_name", "second_name"]
_MEASURES = ("density", "connectivity", "effect_size")  # a missing one is NaN

_MOST = 20  # rows of a table; `structure.gaps` and the JSON have all


def _frame(rows: Sequence[tuple[Any, ...]], columns: Sequence[str]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(list(rows), columns=list(columns))


@stored
class Structure:
    """A map's islands against the data's populations. Both are numbered from 0, the largest.

    The arrays have an entry for each point. One that was not `tested` has the island and the
    population of the nearest on the map that was, and is never `misplaced`.
    """

    def __init__(self, found: MapStructure) -> None:
        self._found = found

    @property
    def islands(self) -> Array:
        """The groups that the eye sees on the map."""
        return read_only(self._found.islands)

    @property
    def populations(self) -> Array:
        """The groups that are separate in the data."""
        return read_only(self._found.populations)

    @property
    def misplaced(self) -> Array:
        """Whether the map puts a point among the wrong neighbours."""
        return read_only(self._found.misplaced)

    @property
    def misplaced_among(self) -> "pd.DataFrame":
        """For each misplaced row, the class or population around it `in_data` and `on_map`."""
        return _frame(self._found.misplaced_list, Misplaced._fields).set_index("row")

    @property
    def bridging(self) -> Array | None:
        """Whether a point carries links across a gap that is otherwise real, as a doublet does.

        None in a run of release 0.3.
        """
        return None if self._found.bridging is None else read_only(self._found.bridging)

    @property
    def regions(self) -> Array | None:
        """The compact parts of the data that `junctions` names. None in a run of release 0.3."""
        return None if self._found.regions is None else read_only(self._found.regions)

    @property
    def affected(self) -> float:
        """The share of the points in false structure, each weighed by how bad its fault is."""
        return self._found.damage.affected

    @property
    def tested(self) -> Array:
        return read_only(self._found.tested)

    @property
    def island_names(self) -> list[str]:
        return list(self._found.island_names)

    @property
    def population_names(self) -> list[str]:
        return list(self._found.population_names)

    @property
    def has_all_gaps(self) -> bool:
        """False where there were too many pairs of islands to judge them all."""
        return self._found.has_all_gaps

    @property
    def gaps(self) -> "pd.DataFrame":
        """Pairs of islands: `first`, `second`, the `answer`, its `evidence` and its measures."""
        names = self._found.island_names
        rows = [(*gap, names[gap.first], names[gap.second]) for gap in self._found.gap_list]
        measures = [name for name in Gap._fields if name.startswith(_MEASURES)]
        frame = _frame(rows, [*Gap._fields, *_NAMES]).astype(dict.fromkeys(measures, float))
        is_of_release_0_3 = self._found.regions is None
        return frame if is_of_release_0_3 else frame.drop(columns=["shared", "density"])

    @property
    def overlaps(self) -> "pd.DataFrame":
        """Groups that differ in the data and mix on the map: `first` lies among `second`."""
        found = self._found
        rows = [(*one, found.evidence_of(one), *found.names_of(one)) for one in found.overlap_list]
        return _frame(rows, [*Overlap._fields, "evidence", *_NAMES])

    @property
    def junctions(self) -> "pd.DataFrame":
        """Groups that touch on the map but not in the data: `first`, `second`, and their links."""
        return _frame(self._found.junction_list, Junction._fields)

    @property
    def extents(self) -> "pd.DataFrame":
        """Each group's width `in_data` and `on_map`, as a multiple of the median group's."""
        return _frame(self._found.extent_list, Extent._fields).set_index("name")

    def __repr__(self) -> str:
        found = self._found
        return (
            f"<Structure: {count(len(found.island_names), 'island')}, "
            f"{count(len(found.population_names), 'population')}, "
            f"{count(found.n_false_gaps, 'false gap')}, "
            f"{count(len(found.overlap_list), 'overlap')}, {found.misplaced.sum():,} misplaced>"
        )


def group_tables(record: Record, most: int = _MOST) -> list[Rows]:
    shown: list[Rows] = []
    for name, scores in record.ranked.items():
        of = f" of {visible(name)}" if record.is_comparison else ""
        if isinstance(scores.structure, MapStructure):
            shown += (table(scores.structure, of) for table in (_gaps, _overlaps, _junctions))
        shown.append(_batches(scores.mixing or [], of))
    return [_cut(rows, most) for rows in shown if rows[1:]]


def _cut(rows: Rows, most: int) -> Rows:
    more = [f"and {len(rows) - 1 - most:,} more", *[""] * (len(rows[0]) - 1)]
    return rows if len(rows) <= most + 2 else [*rows[: most + 1], more]


def _pair(names: list[str]) -> str:
    return " | ".join(
        visible(name) if len(name) < 46 else f"{shortened(name, 30)}{visible(name[-14:])}"
        for name in names
    )


def _gaps(structure: MapStructure, of: str) -> Rows:
    """The doubted first; of the real ones, those that the eye compares."""
    gaps = [gap for gap in structure.gap_list if gap.neighbouring or gap.answer != REAL]
    gaps.sort(key=lambda gap: (FALSE, UNCLEAR, REAL).index(gap.answer))
    return [
        [f"gaps{of}", "answer", "relation", "links", "expected", "effect size"],
        *(
            [
                _pair([structure.island_names[island] for island in gap[:2]]),
                gap.answer,
                gap.relation or "-",
                _number(gap.links, ","),
                _number(gap.expected_links, ","),
                _number(gap.effect_size, ".1f"),
            ]
            for gap in gaps
        ),
    ]


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _junctions(structure: MapStructure, of: str) -> Rows:
    return [
        [f"false junctions{of}", "links on the map", "in the data"],
        *(
            [_pair([one.first, one.second]), f"{one.links_on_map:,}", f"{one.links_in_data:,}"]
            for one in structure.junction_list
        ),
    ]


def _overlaps(structure: MapStructure, of: str) -> Rows:
    return [
        [f"overlaps{of}", "mixed on the map", "in the data"],
        *(
            [_pair(structure.names_of(one)), f"{one.mixed_in_map:.0%}", f"{one.mixed_in_data:.0%}"]
            for one in structure.overlap_list
        ),
    ]


def _batches(mixing: list[Mixing], of: str) -> Rows:
    ordered = sorted(
        mixing, key=lambda one: (one.label is not None, one.answer not in ("more", "less"))
    )
    return [
        [f"neighbours from other batches{of}", "data", "embedding", "if mixed", "mixing"],
        *(
            [
                "all points" if one.label is None else f"within {visible(one.label)}",
                *(f"{share:.0%}" for share in (one.in_data, one.in_embedding, one.if_mixed)),
                one.answer,
            ]
            for one in ordered
        ),
    ]

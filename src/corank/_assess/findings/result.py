"""The public face of a map's structure."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from corank._assess.findings.beads import BEADS
from corank._assess.findings.extents import EXTENTS, Extent
from corank._assess.findings.find import columns_of_points, kinds_in, structure_as_json
from corank._assess.findings.gaps import BRIDGING, GAPS, Gap, count_false_gaps, gaps_of
from corank._assess.findings.junctions import Junction, junctions_of
from corank._assess.findings.misplaced import MISPLACED, MISPLACED_ROWS, Misplaced
from corank._assess.findings.overlaps import Overlap, evidence_of, names_of, overlaps_of
from corank._assess.findings.structure import MapStructure
from corank._assess.findings.tears import Tear, tears_of
from corank._core.arrays import Array, read_only
from corank._core.pickling import stored
from corank._core.text import count
from corank._show.result import Detail, Grid, Result, Section, said

if TYPE_CHECKING:
    import pandas as pd


_NAMES = ["first_name", "second_name"]
_MEASURES = ("density", "connectivity", "effect_size")  # a missing one is NaN


def _frame(rows: Sequence[tuple[Any, ...]], columns: Sequence[str]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(list(rows), columns=list(columns))


@stored
class Structure(Result):
    """A map's islands against the data's populations. Both are numbered from 0, the largest.

    The arrays have an entry for each point. One that was not `tested` has the island and the
    population of the nearest on the map that was, and is never `misplaced`.
    """

    _question = "Which of this map's groups are real?"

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
        return read_only(self._found.marks[MISPLACED])

    @property
    def misplaced_among(self) -> "pd.DataFrame":
        """For each misplaced row, the class or population around it `in_data` and `on_map`."""
        return _frame(self._found.rows[MISPLACED_ROWS], Misplaced._fields).set_index("row")

    @property
    def bridging(self) -> Array | None:
        """Whether a point carries links across a gap that is otherwise real.

        None in a run of release 0.3.
        """
        return None if (marks := self._found.marks.get(BRIDGING)) is None else read_only(marks)

    @property
    def regions(self) -> Array | None:
        """The compact parts of the data that `junctions` names. None in a run of release 0.3."""
        return None if self._found.regions is None else read_only(self._found.regions)

    @property
    def affected(self) -> float:
        """The share of the points in false structure, each weighed by how bad its fault is."""
        return self._found.affected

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
        return GAPS not in self._found.incomplete

    @property
    def gaps(self) -> "pd.DataFrame":
        """Pairs of islands: `first`, `second`, the `answer`, its `evidence` and its measures.

        A pair that `is_indirect` has its answer from the islands `joined_by`, and is not counted.
        """
        names = self._found.island_names
        rows = [(*gap, names[gap.first], names[gap.second]) for gap in gaps_of(self._found)]
        measures = [name for name in Gap._fields if name.startswith(_MEASURES)]
        frame = _frame(rows, [*Gap._fields, *_NAMES]).astype(dict.fromkeys(measures, float))
        # Only the earliest saved runs have these two measures, and they have no regions.
        unused = [] if self._found.regions is None else ["shared", "density"]
        return frame.drop(columns=unused)

    @property
    def overlaps(self) -> "pd.DataFrame":
        """Groups that differ in the data and mix on the map: `first` lies among `second`."""
        found = self._found
        rows = [
            (*one, evidence_of(found, one), *names_of(found, one)) for one in overlaps_of(found)
        ]
        return _frame(rows, [*Overlap._fields, "evidence", *_NAMES])

    @property
    def junctions(self) -> "pd.DataFrame":
        """Groups that touch on the map but not in the data: `first`, `second`, and their links."""
        return _frame(junctions_of(self._found), Junction._fields)

    @property
    def tears(self) -> "pd.DataFrame":
        """Places within one island where the data's neighbours were drawn far apart.

        `first` and `second` name the two ends, and `first_rows` and `second_rows` list their rows.
        It is empty too in a run that did not look for tears, whose `beads` is None.
        """
        return _frame(tears_of(self._found), Tear._fields)

    @property
    def beads(self) -> float | None:
        """The share of the points in specks that the data does not have.

        None in a run of release 0.4 or earlier, which looked for neither specks nor tears.
        """
        rows = self._found.rows.get(BEADS)
        return None if rows is None else float(sum(one.share for one in rows))

    @property
    def extents(self) -> "pd.DataFrame":
        """Each group's width `in_data` and `on_map`, as a multiple of the median group's."""
        frame = _frame(self._found.rows[EXTENTS], Extent._fields)
        return frame.set_index("name").drop(columns="share")

    @property
    def verdict(self) -> str:
        """The findings in words, the worst first."""
        found = self._found
        findings = [one for kind in kinds_in(found) for one in kind.sentences(found)]
        return " ".join(one.text for one in sorted(findings, key=lambda one: one.grade))

    def to_frame(self) -> "pd.DataFrame":
        """Each point's island and population, and its marks."""
        import pandas as pd

        return pd.DataFrame(columns_of_points(self._found))

    def to_dict(self) -> dict[str, Any]:
        """The findings, as under `structure` in the JSON of an embedding."""
        return structure_as_json(self._found)

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        tables = (kind.table(self._found) for kind in kinds_in(self._found) if kind.table)
        return [said(self.verdict), *(Grid(rows) for rows in tables if rows[1:])]

    def __repr__(self) -> str:
        found = self._found
        return (
            f"<Structure: {count(len(found.island_names), 'island')}, "
            f"{count(len(found.population_names), 'population')}, "
            f"{count(count_false_gaps(found), 'false gap')}, "
            f"{count(len(overlaps_of(found)), 'overlap')}, {found.marks[MISPLACED].sum():,} "
            "misplaced>"
        )

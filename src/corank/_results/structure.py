"""The public face of a map's structure."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from corank._base.arrays import Array, read_only
from corank._base.pickling import stored
from corank._base.text import count
from corank._record.structure import Extent, Gap, Junction, MapStructure, Misplaced, Overlap

if TYPE_CHECKING:
    import pandas as pd

_NAMES = ["first_name", "second_name"]
_MEASURES = ("density", "connectivity", "effect_size")  # a missing one is NaN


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

"""The public face of a map's structure."""

from typing import TYPE_CHECKING

from corank._base.arrays import Array, read_only
from corank._base.pickling import stored
from corank._base.text import count
from corank._record.structure import Gap, MapStructure, Overlap

if TYPE_CHECKING:
    import pandas as pd

_NAMES = ["first_name", "second_name"]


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
        """The groups that the data itself parts."""
        return read_only(self._found.populations)

    @property
    def misplaced(self) -> Array:
        """Whether the map puts a point among strangers, far more than the points around it."""
        return read_only(self._found.misplaced)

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
        """Pairs of islands: `first`, `second`, the `answer` and its `evidence`."""
        import pandas as pd

        names = self._found.island_names
        rows = [(*gap, names[gap.first], names[gap.second]) for gap in self._found.gap_list]
        return pd.DataFrame(rows, columns=[*Gap._fields, *_NAMES]).astype({"density": float})

    @property
    def overlaps(self) -> "pd.DataFrame":
        """Pairs that the data parts and the map mixes: the `first` lies among the `second`."""
        import pandas as pd

        found = self._found
        rows = [(*one, found.evidence_of(one), *found.names_of(one)) for one in found.overlap_list]
        return pd.DataFrame(rows, columns=[*Overlap._fields, "evidence", *_NAMES])

    def __repr__(self) -> str:
        found = self._found
        return (
            f"<Structure: {count(len(found.island_names), 'island')}, "
            f"{count(len(found.population_names), 'population')}, "
            f"{count(found.n_false_gaps, 'false gap')}, "
            f"{count(len(found.overlap_list), 'overlap')}, {found.misplaced.sum():,} misplaced>"
        )

"""What a caller hands to the door, and each input on its way through."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, NamedTuple

from corank._base.arrays import Array, object_array
from corank._base.checks import DEFAULT_METRIC, is_chosen
from corank._base.privacy import NameUse, are_addresses
from corank._base.text import visible
from corank._spaces.metrics import MetricLike
from corank._spaces.spaces import Distances, Neighbours, Points
from corank.io.alignment import BY_POSITION
from corank.io.source import Overrides
from corank.io.tables.table import Table, names_for_tables, noted

DATA = "the data"
ALONE = "embedding"  # the name of an embedding that is assessed by itself


class ColumnOrFile(NamedTuple):
    """Labels as the command takes them: a column of the inputs, a file, or FILE::COLUMN."""

    spec: str
    encoding: str | None


class WithMetric(NamedTuple):
    """A table with its own metric. Unlike `Points`, it does not say what the table holds."""

    table: Table
    metric: MetricLike


@dataclass(frozen=True, kw_only=True)
class Given:
    """The arguments of `assess` that say what is to be compared."""

    data: Any
    embeddings: Mapping[str, Any] = field(default_factory=dict)
    metric: MetricLike = DEFAULT_METRIC
    embedding_metric: MetricLike = DEFAULT_METRIC
    labels: Any = None
    batch: Any = None
    # The data's and then each embedding's. Lists of neighbours have None, or no entry.
    queries: list[Any] | None = None
    relevance: Any = None
    match: str = "names"
    scale: bool = False
    is_scaled_later: bool = False  # by the caller, so the columns' units need no warning
    drop_missing: bool = False
    takes_lists: bool = False  # whether the caller can judge lists of neighbours
    guesses: bool = True  # False takes arrays and frames as scikit-learn does
    shows_notes: bool = False  # the caller prints each table's notes, so no warning need say them
    noun: str = "embedding"  # for the embeddings, in messages

    def title_of(self, name: str) -> str:
        if list(self.embeddings) == [ALONE]:
            return f"the {self.noun}"
        return f"the {self.noun} '{visible(name)}'"


class Kind(Enum):
    POINTS = "points"
    DISTANCES = "distances"
    LISTS = "lists of neighbours"


class Form(Enum):
    """How an input was passed, which decides the advice that a message can give."""

    TABLE = "a table"
    FRAME = "a DataFrame"
    ARRAY = "an array"


@dataclass(frozen=True, kw_only=True)
class Input:
    """The data, one embedding, or the queries of either."""

    title: str
    table: Table
    form: Form
    kind: Kind = Kind.POINTS
    is_stated: bool = False  # whether the user said what kind it is
    metric: MetricLike = DEFAULT_METRIC
    index: Array | None = None  # a frame's own names for its rows, which need not be text
    numeric_columns: tuple[str, ...] = ()  # of a frame, as it was passed
    queries: "Input | None" = None

    @property
    def is_data(self) -> bool:
        return self.title == DATA

    @property
    def is_lists(self) -> bool:
        return self.kind is Kind.LISTS

    @property
    def is_known_as_points(self) -> bool:
        """Naming a metric says so too."""
        return self.kind is Kind.POINTS and (self.is_stated or is_chosen(self.metric))

    @property
    def rows(self) -> "Input":
        """The input that has the rows to be ranked."""
        return self.queries or self

    @property
    def names(self) -> Array | None:
        """Those of the rows, for a result."""
        if self.is_named_by_index:
            return self.index
        names = names_for_tables(self.table)
        return object_array(names) if names else None

    @property
    def is_named_by_index(self) -> bool:
        return self.index is not None and list(map(str, self.index)) == self.table.row_names

    @property
    def names_are_private(self) -> bool:
        """Whether they stay out of reports and saved runs. A frame's index is the user's choice."""
        if self.is_named_by_index:
            return are_addresses(self.table.row_names or [])
        return self.table.name_use is not NameUse.EVERYWHERE

    @property
    def guesses(self) -> list[str]:
        """What was not obvious in reading an array or a frame."""
        obvious = (Form.FRAME.value, "row names from column 1", BY_POSITION)
        notes = [note for note in self.table.notes if note not in obvious]
        if self.kind is Kind.DISTANCES and not self.is_stated:
            notes.append("taken for distances (corank.Points says otherwise)")
        return notes

    def flag(self, name: str) -> str:
        """The command has a second set of flags for the embeddings."""
        return self.table_flags.flag(name)

    @property
    def table_flags(self) -> Overrides:
        return Overrides(flag_prefix="" if self.is_data else "embedding-")

    def with_table(self, table: Table) -> "Input":
        return replace(self, table=table)

    def noted(self, note: str, **changes: Any) -> "Input":
        return replace(self, table=noted(self.table, note), **changes)

    def wrapped(self) -> Points | Distances | Neighbours:
        """In a form that comes through the door again unchanged."""
        content = self.table if self.form is Form.TABLE else self.table.values
        if self.is_data and self.form is Form.FRAME and self.names is not None:
            import pandas as pd

            content = pd.DataFrame(content, pd.Index(self.names.tolist()), copy=False)
            if self.names_are_private:  # as an index, they would count as the user's choice
                content = self.table
        if self.is_lists:
            return Neighbours(content, n_points=self.table.n_listed)
        if self.kind is Kind.DISTANCES:
            return Distances(content)
        return Points(content, metric=self.metric)


def as_made(coordinates: Array) -> Points:
    """A reducer's result: Euclidean coordinates, about which nothing need be guessed."""
    return Points(coordinates)

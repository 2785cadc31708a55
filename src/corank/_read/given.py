"""What a caller hands in, and each input on its way to a space.

Arrays, DataFrames and wrappers become tables here, by the rules that files are read by.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array, as_matrix, is_frame, is_pandas, object_array
from corank._core.checks import AUTO, DEFAULT_METRIC, is_chosen
from corank._core.errors import InputError, option_or
from corank._core.privacy import NameUse, are_addresses
from corank._core.problem import ALONE, Evidence
from corank._core.spaces.lists import as_lists
from corank._core.spaces.metrics import MetricLike, is_precomputed
from corank._core.spaces.spaces import Distances, Neighbours, Points
from corank._core.text import count, visible
from corank._read.formats.answers.objects import answers_in_python
from corank._read.source import Overrides, Source
from corank._read.table import About, Note, Table, names_for_tables, noted, typed
from corank._read.tables.building import frame_table, with_index
from corank._read.tables.shapes import settle_distances

DATA = "the data"


class ColumnOrFile(NamedTuple):
    """Labels as the command takes them: a column of the inputs, a file, or FILE::COLUMN."""

    spec: str
    encoding: str | None


class WithMetric(NamedTuple):
    """A table with its own metric. Unlike `Points`, it does not say what the table holds."""

    table: Table
    metric: MetricLike


@dataclass
class Caller:
    """The command, as the reading of its files sees it."""

    command: str  # as it was typed
    began: float  # on the monotonic clock
    warnings: list[str]  # all that it has given so far
    say: Callable[[str], None]  # shows how a table was read
    is_quiet: bool = False
    said: set[str] = field(default_factory=set)  # each source's maps share some lines


@dataclass(frozen=True)
class File:
    """A path, or FILE::PART, with what the command's flags say of it."""

    spec: str
    overrides: Overrides = field(default_factory=Overrides)
    is_lists: bool | None = None  # of neighbours; None leaves it to the guess
    caller: Caller | None = None


class OwnMaps(Enum):
    """Which of the maps in a file of cells are taken, where the caller names none."""

    ALL = "all, and there must be one"
    ANY = "all, if there are any"
    USUAL = "the one that people would plot, if there is any"


@dataclass(frozen=True)
class Embeddings:
    """Embeddings that have no names yet: files, keys of `obsm`, or else the data's own maps."""

    specs: tuple[str, ...] = ()
    own_maps: OwnMaps = OwnMaps.ALL
    overrides: Overrides = field(default_factory=lambda: Overrides(of_embedding=True))
    are_lists: bool | None = None
    metrics: tuple[str, ...] = ()  # one for all, or one for each
    names: tuple[str, ...] = ()


class Origin(NamedTuple):
    """What one embedding was made from, where that had to be found out."""

    data: Table
    part: str | None
    description: str  # of what was found, whatever columns or metric the user chose
    evidence: Evidence
    reason: str
    columns: tuple[int, ...] | None = None  # of the part, or all


def described(part: str | None, columns: Sequence[int] | None, metric: str | None) -> str:
    """Put a source into words, such as "the first 30 components of X_pca"."""
    text = DATA if part is None else visible(part)
    if columns is not None:
        noun = "column" if part in (None, "X") else "component"
        which = count(len(columns), noun)
        if list(columns) == list(range(len(columns))):
            which = f"the first {which}"
        elif list(columns) == list(range(columns[0], columns[-1] + 1)):
            which = f"{noun}s {columns[0] + 1:,} to {columns[-1] + 1:,}"
        text = f"{which} of {text}"
    return text if metric in (None, "euclidean") else f"{text} under the {metric} metric"


def origin_sentence(what: str, evidence: str, reason: str, subject: str = "The data") -> str:
    if evidence == Evidence.ASSUMED:
        return f"{subject} is assumed to be {what}, since {reason}."
    return f"{subject} is {what}, {reason}."


class Purpose(Enum):
    """Which part of a file of cells is the data, where the caller names none."""

    EACH_MAP = "for each embedding, what it was made from"
    ALL_MAPS = "what the embeddings were made from, which must be the same for all"
    CLUSTERS = "what the graph of the clustering was made from"
    USUAL = "what the usual map was made from"


class QueryFiles(NamedTuple):
    """The data's, and then those of each embedding that needs its own."""

    specs: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Given:
    """The arguments of a public function that say what is to be compared."""

    data: Any
    embeddings: Mapping[str, Any] = field(default_factory=dict)
    unnamed: Embeddings | None = None  # `opened` reads these into `embeddings`
    representation: str | None = None  # the part of an AnnData that is the data
    data_dims: int | None = None
    dims: tuple[int, ...] = ()
    metric: MetricLike = DEFAULT_METRIC
    embedding_metric: MetricLike = AUTO
    labels: Any = None
    labellings: Mapping[str, Any] = field(default_factory=dict)  # several sets of labels, by name
    batch: Any = None
    # The data's and then each embedding's. Lists of neighbours have None, or no entry.
    queries: list[Any] | QueryFiles | None = None
    relevance: Any = None
    match: str = "names"
    scale: bool = False
    is_scaled_later: bool = False  # by the caller, so the columns' units need no warning
    drop_missing: bool = False
    takes_lists: bool = False  # whether the caller can judge lists of neighbours
    are_peers: bool = False  # the data is one more model, and not the truth
    guesses: bool = True  # False takes arrays and frames as scikit-learn does
    noun: str = "embedding"  # for the embeddings, in messages
    purpose: Purpose = Purpose.USUAL
    only: Sequence[str] | None = None  # the embeddings that were made from this data, if not all
    # What `opened` found.
    origins: Mapping[str, Origin] = field(default_factory=dict)  # by the embeddings' names
    caller: Caller | None = None
    is_cut_from_data: bool = False  # the one embedding is the data's own first columns

    @property
    def all_labels(self) -> list[Any]:
        """Whatever sorts the rows into groups, and so is no coordinate."""
        given = (self.labels, self.batch, *self.labellings.values())
        return [one for one in given if one is not None]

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
    is_data: bool = False
    is_stated: bool = False  # whether the user said what kind it is
    metric: MetricLike = DEFAULT_METRIC
    index: Array | None = None  # a frame's own names for its rows, which need not be text
    numeric_columns: tuple[str, ...] = ()  # of a frame, as it was passed
    queries: "Input | None" = None
    origin: Origin | None = None  # of an embedding
    is_judged: bool = True  # False for an embedding of other data, which only brings its rows

    @property
    def is_lists(self) -> bool:
        return self.kind is Kind.LISTS

    @property
    def is_known_as_points(self) -> bool:
        """Whether the user said that it holds points, which naming a metric does too."""
        return self.kind is Kind.POINTS and (self.is_stated or is_chosen(self.metric))

    @property
    def rows(self) -> "Input":
        """The input that has the rows to be ranked."""
        return self.queries or self

    @property
    def names(self) -> Array | None:
        """The rows' names for a result, or None."""
        if self.is_named_by_index:
            return self.index
        names = names_for_tables(self.table)
        return object_array(names) if names else None

    @property
    def is_named_by_index(self) -> bool:
        return self.index is not None and list(map(str, self.index)) == self.table.row_names

    @property
    def names_are_private(self) -> bool:
        """Whether the rows' names stay out of reports and saved runs.

        A frame's index is the user's choice.
        """
        if self.is_named_by_index:
            return are_addresses(self.table.row_names or [])
        return self.table.name_use is not NameUse.EVERYWHERE

    @property
    def guesses(self) -> list[str]:
        """What was not obvious in reading an array or a frame."""
        obvious = (About.OBVIOUS, About.BY_POSITION)
        notes: list[str] = [note for note in typed(self.table.notes) if note.about not in obvious]
        if self.kind is Kind.DISTANCES and not self.is_stated:
            notes.append("taken for distances (corank.Points says otherwise)")
        return notes

    def way(self, in_python: str, keyword: str, value: object) -> str:
        """Show how the caller says what this input holds: with a wrapper, or with a flag."""
        return option_or(in_python, keyword if self.is_data else f"embedding_{keyword}", value)

    @property
    def table_flags(self) -> Overrides:
        return Overrides(of_embedding=not self.is_data)

    def with_table(self, table: Table) -> "Input":
        return replace(self, table=table)

    def noted(self, note: str, **changes: Any) -> "Input":
        return replace(self, table=noted(self.table, note), **changes)

    def wrapped(self) -> Points | Distances | Neighbours:
        """Wrap the input as `Points`, `Distances` or `Neighbours`, to be read again unchanged."""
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
    """Wrap a reducer's result as Euclidean coordinates, about which nothing need be guessed."""
    return Points(coordinates)


_IN_PYTHON = {
    Form.FRAME: "In Python, .to_numpy() takes a DataFrame's columns as they are.",
    Form.ARRAY: "In Python, say which with corank.Distances or corank.Points.",
}


def as_input(
    given: Any, title: str, metric: MetricLike, *, guesses: bool, is_data: bool = False
) -> Input:
    if isinstance(given, WithMetric):
        given, metric = given
    if isinstance(metric, str) and metric == AUTO:
        metric = DEFAULT_METRIC
    is_wrapped = isinstance(given, Points | Distances | Neighbours)
    content = given.values if is_wrapped else given
    if isinstance(content, Neighbours):
        raise InputError(f"{title} is lists of neighbours, which have no metric and no distances.")
    if isinstance(given, Points):
        metric = given.metric
    kind = Kind.POINTS
    if isinstance(given, Neighbours) and (answers := answers_in_python(content, title)):
        content = replace(answers, source=title)
    if isinstance(given, Neighbours) or getattr(content, "listed_names", None) is not None:
        kind = Kind.LISTS
    elif isinstance(given, Distances) or is_precomputed(metric):
        kind = Kind.DISTANCES

    one = _with_table(content, title, kind, guesses=guesses)
    one = replace(one, kind=kind, metric=metric, is_data=is_data)
    if isinstance(given, Neighbours) and given.n_points is not None:
        one = one.with_table(replace(one.table, n_listed=given.n_points))
    if is_wrapped or kind is not Kind.POINTS or not (guesses or one.form is Form.TABLE):
        return _as_stated(one)
    return _with_distances_recognised(one)


def _with_table(content: Any, title: str, kind: Kind, *, guesses: bool) -> Input:
    if isinstance(content, Table):
        return Input(title=title, table=content, form=Form.TABLE)
    index = None
    if guesses and is_pandas(content) and not _has_plain_index(content):
        index = object_array(content.index.tolist())
    if guesses and kind is not Kind.LISTS and _has_columns_to_tell_apart(content):
        return replace(_of_frame(content, title), index=index)
    values = as_lists(content, title) if kind is Kind.LISTS else as_matrix(content, title)
    if values.ndim == 0:
        raise InputError(f"{title} has shape (). It needs a row for each point.")
    names = None if index is None else list(map(str, index))
    table = Table(values, names, source=title, may_transpose=False)
    form = Form.FRAME if is_pandas(content) else Form.ARRAY
    return Input(title=title, table=table, form=form, index=index)


def _has_plain_index(frame: Any) -> bool:
    return frame.index.dtype.kind == "i" and np.array_equal(frame.index, np.arange(len(frame)))


def _has_columns_to_tell_apart(content: Any) -> bool:
    """Whether it is a frame whose titles or types may set some columns apart.

    A frame that was made from an array has neither titles nor several types.
    """
    if not is_frame(content) or 0 in content.shape:
        return False
    has_titles = any(isinstance(title, str) for title in content.columns)
    return has_titles or {dtype.kind for dtype in content.dtypes} not in ({"f"}, {"i"}, {"u"})


def _of_frame(frame: Any, title: str) -> Input:
    import pandas as pd

    if not is_pandas(frame):  # Polars
        frame = pd.DataFrame(
            {one.name: one.to_numpy() if one.dtype.is_numeric() else one.to_list() for one in frame}
        )
    categories = [str(name) for name, dtype in frame.dtypes.items() if dtype.name == "category"]
    source = Source(title, Overrides(allow_missing=True))
    try:
        table = frame_table(
            with_index(frame, source), source, Note(Form.FRAME.value, About.OBVIOUS), categories
        )
    except InputError as error:
        raise InputError(f"{error} {_IN_PYTHON[Form.FRAME]}") from None
    numeric = tuple(str(name) for name, dtype in frame.dtypes.items() if dtype.kind in "biuf")
    table = replace(table, source=title)
    return Input(title=title, table=table, form=Form.FRAME, numeric_columns=numeric)


def _as_stated(one: Input) -> Input:
    table = one.table
    if one.kind is Kind.DISTANCES and not table.distances:
        if table.shape == (len(table),) * 2:  # its columns may need the order of its rows
            table = settle_distances(table, Source(one.title, Overrides(distances=True)))
        table = replace(table, distances=True)
    return replace(one, table=table, is_stated=True)


def _with_distances_recognised(one: Input) -> Input:
    """Mark the input as distances if it holds them.

    For a file, its reader has decided that already.
    """
    if one.form is not Form.TABLE and one.table.values.ndim == 2:
        try:
            one = one.with_table(settle_distances(one.table, Source(one.title, one.table_flags)))
        except InputError as error:
            raise InputError(f"{error} {_IN_PYTHON[Form.ARRAY]}") from None
    if not one.table.distances:
        return one
    if is_chosen(one.metric) and one.metric != "euclidean":
        raise InputError(
            f"{one.table.source} holds distances, so the metric {one.metric!r} cannot apply to it."
        )
    return replace(one, kind=Kind.DISTANCES)

"""What a file holds, once names, labels and numbers are told apart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array, Matrix, is_sparse, object_array
from corank._core.errors import InputError
from corank._core.pickling import stored
from corank._core.privacy import NameUse, is_personal
from corank._core.problem import Genes
from corank._core.text import count, some, visible
from corank._read.tables.cells import is_label_name, is_metadata_name
from corank._stored.files import current_table

_MOST_ANNOTATIONS = 50
DECIDES = 0.9  # of the summed variance: columns with more decide the distances alone


class About(StrEnum):
    """What a note on the reading of a table is about."""

    READING = "reading"  # all that has no kind of its own
    STORAGE = "storage"  # how the numbers are held, which changes none of them
    OBVIOUS = "obvious"  # what whoever passes a DataFrame knows already
    CHOICE = "choice"  # which part of a file is the data
    LEFT_OUT = "left out"  # columns or parts that are no coordinates
    BY_POSITION = "by position"  # the rows were matched by their order
    TRANSPOSED = "transposed"  # the format has its samples as columns


@stored
class Note(str):
    """One thing that was guessed or done in reading. It prints as its text; code asks `about`."""

    fact: str  # without the advice on how to have it otherwise
    about: str
    left_out: tuple[str, Sequence[str]] = ("", ())  # why, and the titles, if it lists columns

    def __new__(cls, fact: str, about: str = About.READING, *, advice: str = "") -> "Note":
        note = super().__new__(cls, f"{fact} ({advice})" if advice else fact)
        note.fact = str(fact)
        note.about = str(about)
        return note


SAMPLES_AS_ROWS = Note("samples became rows", About.TRANSPOSED)


class Leaning(IntEnum):
    """How a doubtful column is taken where no map tells."""

    OUT = 0  # it has a well-known name, such as leiden
    IN = 1  # it is whole numbers among fractions, as counts and ages are
    MARKS = 2  # it is True and False, which describe the rows as often as they measure them
    IDS = 3  # it is whole numbers that all differ


@stored
class Doubt(NamedTuple):
    """A column of numbers that may or may not be a coordinate."""

    title: str
    position: int  # in the file, from 1
    numbers: Array
    leaning: int


@stored
@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Numbers with a row for each point. `corank.read` makes it.

    `annotations` holds the columns that are no coordinates, such as labels. `notes` says how the
    file was read and what was left out. With `distances`, the rows are not coordinates.
    """

    values: Matrix
    row_names: list[str] | None = None
    column_names: list[str] | None = None
    annotations: dict[str, Array] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    distances: bool = False
    source: str = "the table"
    # The fields from here on are the readers' word to the door, and no part of the interface.
    # Further columns that tell the rows apart, such as row numbers, for matching with other tables.
    other_keys: list[list[str]] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)  # `settle` decides them, with the maps
    positions: list[int] | None = None  # of the columns in the file, where there are doubts
    is_own_columns: bool = False  # an embedding that is some of the data's, and no witness
    may_be_points: bool = False  # it was only taken for distances
    may_transpose: bool = True
    numbers_are_names: bool = False  # rows that count 1, 2, 3 are stated to be named so
    name_use: NameUse = NameUse.EVERYWHERE  # how far `row_names` may go
    is_regrouped: bool = False  # the format has put the rows in an order of its own
    is_placed: bool = False  # its rows were matched, and stay where they are
    columns_chosen: bool = False  # by the user, so that no guess leaves one out
    noted_metric: str | None = None  # that the file's own maps were made with
    origin: str | None = None  # a sentence, where the file chose this table as the data
    holds_lists: bool = False  # of neighbours, as the file's format or the part's name says
    n_listed: int | None = None  # the points among which those were found, if the file says
    listed_names: list[str] | None = None  # the IDs for which the numbers in those lists stand
    lists_numbers: bool = False  # those IDs were given as numbers, and may be row numbers
    covariates: dict[str, Array] = field(default_factory=dict)  # numbers that describe the rows
    are_cells: bool = False  # of an AnnData or a Seurat object
    genes: "Genes | None" = None  # that a file holds beside the components in this table

    def __getstate__(self) -> dict[str, Any]:
        """The fields to pickle, without the genes.

        Those are a way into a file, or into the caller's own object.
        """
        return vars(self) | {"genes": None, "name_use": int(self.name_use)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = current_table(state)
        vars(self).update(state, name_use=NameUse(state["name_use"]))

    def holds(self, doubt: Doubt) -> bool:
        """Whether a doubtful column is among the coordinates."""
        return doubt.position in (self.positions or ())

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        values = self.values.toarray() if is_sparse(self.values) else self.values
        return np.array(values, dtype, copy=copy)

    def __repr__(self) -> str:
        if self.distances:
            size = (
                "condensed distances"
                if len(self.shape) == 1
                else f"distances between {count(len(self), 'point')}"
            )
        else:
            size = f"{count(len(self), 'row')} x {count(self.shape[1], 'column')}"
        return visible(f"{self.source}: {'; '.join([size, *self.notes])}")


def typed(notes: Iterable[str]) -> list[Note]:
    """Give every note a kind. Plain text is of no special one."""
    return [note if isinstance(note, Note) else Note(note) for note in notes]


def note_on_columns(why: str, titles: Sequence[str]) -> Note:
    note = Note(f"left out as {why}: {some(titles, 6)}", About.LEFT_OUT)
    note.left_out = (why, titles)
    return note


def without_titles(note: str, titles: Sequence[str]) -> str | None:
    """Rewrite a note on columns that were left out, once these are taken after all."""
    if not (isinstance(note, Note) and note.left_out[1]):
        return note
    why, listed = note.left_out
    rest = [title for title in listed if title not in titles]
    return note_on_columns(why, rest) if rest else None


def has_note(table: Table, about: About) -> bool:
    return any(note.about == about for note in typed(table.notes))


def names_for_tables(table: Table) -> list[str] | None:
    """The rows' names, unless they only serve to match rows."""
    return None if table.name_use is NameUse.MATCHING else table.row_names


def with_use_of_its_index(table: Table) -> Table:
    """Set how far the rows' names may go, by whether they look personal.

    This is for names that the format itself gives the rows, such as an AnnData's or a header's.
    """
    if not (table.row_names and is_personal(table.row_names)):
        return replace(table, name_use=NameUse.EVERYWHERE)
    note = "the rows' names are phrases, addresses or paths, and stay out of reports and saved runs"
    return noted(table, note, name_use=NameUse.OWN_TABLES)


def noted(table: Table, note: str, **changes: Any) -> Table:
    return replace(table, notes=[*table.notes, note], **changes)


def take_rows(table: Table, rows: Array, note: str) -> Table:
    def taken(names: list[str]) -> list[str]:
        return list(object_array(names)[rows])

    square = table.distances
    return noted(
        table,
        note,
        values=table.values[np.ix_(rows, rows)] if square else table.values[rows],
        row_names=None if table.row_names is None else taken(table.row_names),
        column_names=taken(table.column_names)
        if square and table.column_names
        else table.column_names,
        annotations={name: labels[rows] for name, labels in table.annotations.items()},
        other_keys=list(map(taken, table.other_keys)),
        covariates={name: values[rows] for name, values in table.covariates.items()},
        doubts=[doubt._replace(numbers=doubt.numbers[rows]) for doubt in table.doubts],
        genes=table.genes and table.genes._replace(rows=table.genes.rows[rows]),
    )


def transposed(table: Table, note: str) -> Table:
    turned = noted(
        table,
        note,
        values=table.values.T,
        row_names=table.column_names,
        column_names=table.row_names,
        annotations={},
        covariates={},
        genes=None,
        doubts=[],
        positions=None,
        other_keys=[],
        numbers_are_names=False,
        is_regrouped=False,
        columns_chosen=False,
    )
    return _without_label_rows(with_use_of_its_index(turned))


def _without_label_rows(turned: Table) -> Table:
    """Leave out the columns of labels at either end of a table that was transposed.

    A row of numbered groups may stand above or below the features, as in MetaboAnalyst.
    """
    names = turned.column_names or []
    if is_sparse(turned.values) or turned.distances:
        return turned

    def is_label(c: int) -> bool:
        column = turned.values[:, c]
        is_whole = is_label_name(names[c]) and np.array_equal(column, np.rint(column))
        return is_whole or is_metadata_name(names[c])

    columns = range(len(names))
    labels = {*takewhile(is_label, columns), *takewhile(is_label, reversed(columns))}
    if len(labels) in (0, len(names)):
        return turned
    note = Note(
        f"left out as not coordinates: {some((names[c] for c in sorted(labels)), 6)}",
        About.LEFT_OUT,
    )
    return take_columns(turned, [c for c in columns if c not in labels], note)


def take_columns(table: Table, kept: Sequence[int], note: str) -> Table:
    """Keep these columns, and add the note.

    Columns of a narrow table that are left out become annotations.
    """
    names = table.column_names
    dropped = sorted(set(range(table.shape[1])) - set(kept))
    values = table.values.tocsr() if is_sparse(table.values) else table.values
    annotations = dict(table.annotations)
    if names and not is_sparse(values) and len(dropped) <= _MOST_ANNOTATIONS:
        annotations |= {names[c]: values[:, c] for c in dropped}
    positions = table.positions
    gone = {positions[c] for c in dropped} if positions else set()
    return noted(
        table,
        note,
        values=values[:, list(kept)],
        column_names=None if names is None else [names[c] for c in kept],
        annotations=annotations,
        doubts=[doubt for doubt in table.doubts if doubt.position not in gone],
        positions=positions and [positions[c] for c in kept],
    )


def first_columns(table: Table, number: int) -> Table:
    if table.distances:
        raise InputError(f"{table.source} holds distances, which have no dimensions to keep.")
    if not 1 <= number <= table.shape[1]:
        raise InputError(
            f"{table.source} has {count(table.shape[1], 'column')}; its first {number:,} "
            "cannot be kept."
        )
    values = table.values.tocsr() if is_sparse(table.values) else table.values
    positions = (table.positions or [])[:number]
    return noted(
        table,
        f"the first {number:,} of {count(table.shape[1], 'column')}",
        values=values[:, :number],
        doubts=[doubt for doubt in table.doubts if doubt.position in positions],
        positions=positions or None,
        column_names=None if table.column_names is None else table.column_names[:number],
    )

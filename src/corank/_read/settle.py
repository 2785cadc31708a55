"""The door's first step: what each input holds, and which rows and columns belong together."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from corank._core.arrays import Array, is_sparse
from corank._core.checks import is_chosen, whole_number
from corank._core.errors import InputError, option, warn
from corank._core.spaces.metrics import MetricLike, find_metric, metric_names
from corank._core.spaces.spaces import MAP_DIMENSIONS, Distances, Points
from corank._core.spaces.validation import MAX_POINTS
from corank._core.text import count, listing, quoted, some, visible
from corank._read.alignment import MATCHES, align, placed
from corank._read.columns import (
    apart_from_data,
    only_axes,
    with_columns_of,
    without_components,
    without_labels,
)
from corank._read.doubts import with_doubts_settled
from corank._read.given import DATA, Caller, ColumnOrFile, Form, Given, Input, Kind, as_input
from corank._read.kinds import (
    as_the_maps_read_it,
    check_kind,
    with_bits_recognised,
    with_lists_recognised,
)
from corank._read.label_files import LabelColumn, without_column
from corank._read.labels import check_same_order, column_named_by, find_label_column
from corank._read.named_lists import with_names_as_rows
from corank._read.opening import SmallVectorsFile, opened
from corank._read.searches import with_ids_as_rows
from corank._read.source import files_kept_open
from corank._read.table import About, Note, Table, first_columns, take_rows, typed
from corank._read.tables.shapes import without_maps

# Smaller vectors are searched under these as the originals are. An ordination under any other
# metric, such as Bray-Curtis, is made to be Euclidean.
_OF_SEARCH = ("cosine", "dot", "correlation", "manhattan")
_FEWEST_FOR_SEARCH = 16  # columns


@dataclass(frozen=True)
class Settled:
    """Tables whose rows are in the same order, and that hold nothing but coordinates."""

    data: Input
    embeddings: dict[str, Input]
    labels: LabelColumn | None = None
    batch: LabelColumn | None = None
    labellings: dict[str, LabelColumn] = field(default_factory=dict)
    caller: Caller | None = None

    @property
    def inputs(self) -> list[Input]:
        return [self.data, *self.embeddings.values()]

    @property
    def has_queries(self) -> bool:
        """Whether the rows are queries. Those of lists of IDs are, unless vectors say otherwise."""
        are_answers = self.data.table.listed_names is not None
        return are_answers or any(one.queries is not None for one in self.inputs)

    def with_one_metric(self) -> "Settled":
        """Give each embedding the data's metric, however narrow it is, unless it has its own."""
        metric = metric_of_data(self.data)
        embeddings = dict(self.embeddings)
        for name, one in embeddings.items():
            if not is_chosen(one.metric) and self.data.kind is Kind.POINTS:
                embeddings[name] = replace(one, metric=metric)
        return replace(self, embeddings=embeddings)

    def sources(self, *, names_maps: bool = False) -> list[dict[str, Any]]:
        """How each file and each DataFrame was read."""
        whose = f" of {listing(list(self.embeddings))}" if names_maps else ""
        inputs = [(DATA + whose, self.data)]
        inputs += [(f"the embedding {name}", one) for name, one in self.embeddings.items()]
        inputs += [("the queries", one.queries) for one in self.inputs if one.queries is not None]
        read: list[tuple[str, Table | LabelColumn]] = [
            (role, one.table) for role, one in inputs if one.form is Form.TABLE or one.guesses
        ]
        columns = [("the labels", one) for one in (self.labels, *self.labellings.values())]
        for role, column in [*columns, ("the batches", self.batch)]:
            if column is not None and column.notes:
                read.append((role, column))
        return [_as_source(role, one.source, typed(one.notes)) for role, one in read]

    def how_read(self) -> list[str]:
        """A line for each table and each column of labels, on how it was read."""
        queries = [one.queries for one in self.inputs if one.queries is not None]
        lines = list(dict.fromkeys(repr(one.table) for one in [*self.inputs, *queries]))
        for column in filter(None, [self.labels, self.batch, *self.labellings.values()]):
            lines.append(visible(f"{column.source}: {'; '.join(column.notes)}"))
        return lines


def settle(given: Given) -> Settled:
    if not isinstance(given.match, str) or given.match not in MATCHES:
        raise InputError(f"match must be one of {', '.join(MATCHES)}, not {given.match!r}.")
    given = opened(given)
    first = _as_inputs(given)
    if (data := first[0]).kind is Kind.POINTS and len(data.table) > MAX_POINTS:
        raise InputError(
            f"The data has {len(data.table):,} points, but corank takes at most "
            f"{MAX_POINTS:,} points."
        )
    inputs = first
    if given.takes_lists:
        inputs = with_lists_recognised(inputs, has_queries=given.queries is not None)
    inputs = _with_queries(inputs, given)
    if given.takes_lists:
        inputs = with_names_as_rows(inputs, given.match, are_peers=given.are_peers)
    inputs = [check_kind(one, takes_lists=given.takes_lists) for one in inputs]
    if given.drop_missing:
        inputs = [inputs[0], *(_with_dropped_rows(one, inputs[0]) for one in inputs[1:])]
    inputs = _only_coordinates(_matched(inputs, given.match), given)
    if given.guesses:
        inputs = with_doubts_settled(inputs, list(given.embeddings), is_scaled=given.scale)
        inputs[0] = as_the_maps_read_it(inputs[0], inputs[1:])
        inputs = [with_bits_recognised(one, inputs[0]) for one in inputs]
    inputs = with_ids_as_rows(_with_matched_queries(inputs, given.match), given.match)
    if given.caller is None:  # the command shows each table's notes
        for before, after in zip(first, inputs, strict=True):
            _warn_of_lost_columns(before, after, given)

    if given.dims and any(one.is_lists for one in inputs):
        raise InputError(f"Lists of neighbours do not go with {option('dims')}.")
    rows = [one.rows for one in inputs]
    names = row_names(rows)

    def column(labels: Any, noun: str = "label") -> Any:
        return find_label_column(labels, rows, names, given.match, noun)

    with files_kept_open():
        settled = Settled(
            data=_first_columns(inputs[0], given.data_dims),
            embeddings=_cut_to_dims(dict(zip(given.embeddings, inputs[1:], strict=True)), given),
            labels=column(given.labels),
            batch=column(given.batch, "batch"),
            labellings={name: column(one) for name, one in given.labellings.items()},
            caller=given.caller,
        )
    if given.caller is not None:
        for line in settled.how_read():
            if line not in given.caller.said:
                given.caller.say(line)
                given.caller.said.add(line)
    return settled


def _as_source(role: str, source: str, notes: list[Note]) -> dict[str, Any]:
    """Describe how one input was read, as an entry of `sources`.

    `facts` are the notes that belong in a methods section, without their advice.
    """
    unsaid = (About.STORAGE, About.CHOICE, About.LEFT_OUT)
    facts = [note.fact for note in notes if note.about not in unsaid]
    return {"role": role, "source": source, "notes": list(map(str, notes)), "facts": facts}


def _cut_to_dims(embeddings: dict[str, Input], given: Given) -> dict[str, Input]:
    """Take each embedding's first columns, once for each width in `dims`."""
    widths = dict.fromkeys(given.dims or [None])
    has_width_in_name = len(widths) > 1 or given.is_cut_from_data
    cut = {}
    for (name, one), width in product(embeddings.items(), widths):
        if has_width_in_name:
            name = f"{name}[:{width}]"
            one = replace(one, title=f"the embedding '{visible(name)}'")
        cut[name] = _first_columns(one, width)
    return cut


def _first_columns(one: Input, width: int | None) -> Input:
    if width is None:
        return one
    width = whole_number("The number of columns to keep", width, -MAX_POINTS, MAX_POINTS)
    if one.table.values.ndim == 1 and not one.table.distances:
        one = one.with_table(replace(one.table, values=one.table.values[:, None]))
    queries = one.queries
    if queries is not None:
        if queries.table.shape[1:] != one.table.shape[1:]:  # the cut would hide that
            raise InputError(
                f"The queries in {queries.table.source} have "
                f"{count(queries.table.shape[1], 'column')}, but {one.table.source} has "
                f"{one.table.shape[1]:,}."
            )
        queries = _first_columns(queries, width)
    return replace(one, table=first_columns(one.table, width), queries=queries)


def row_names(inputs: Sequence[Input]) -> Array | None:
    one = naming_input(inputs)
    return None if one is None else one.names


def naming_input(inputs: Sequence[Input]) -> Input | None:
    """The first input whose row names may be passed on, or else the first that has any."""
    private = None
    for one in inputs:
        if one.names is None:
            continue
        if not one.names_are_private:
            return one
        private = private or one
    return private


def _as_inputs(given: Given) -> list[Input]:
    inputs = [as_input(given.data, DATA, given.metric, guesses=given.guesses, is_data=True)]
    for name, embedding in given.embeddings.items():
        title = given.title_of(name)
        if isinstance(embedding, SmallVectorsFile):
            raise InputError(f"{embedding.path} holds small vectors, which assess and diff take.")
        one = as_input(embedding, title, given.embedding_metric, guesses=given.guesses)
        is_judged = given.only is None or name in given.only
        inputs.append(replace(one, origin=given.origins.get(name), is_judged=is_judged))
    if given.queries is None or len(given.queries) != len(inputs):
        return inputs
    return [_asked(one, queries) for one, queries in zip(inputs, given.queries, strict=True)]


def _asked(one: Input, queries: Any) -> Input:
    if queries is None:
        return one
    if one.is_lists:
        raise InputError(
            f"The lists of {one.title} are the answers to the queries, so give None in the "
            "place of its own, as in queries=(Q, None)."
        )
    if not isinstance(queries, Points | Distances):
        queries = Points(queries)  # a few queries may look like anything
    asked = as_input(queries, f"the queries of {one.title}", one.metric, guesses=True)
    if Kind.DISTANCES in (one.kind, asked.kind):
        raise InputError(f"Queries need coordinates, but {one.title} is given as distances.")
    return replace(one, queries=asked)


def _with_queries(inputs: list[Input], given: Given) -> list[Input]:
    """Give each input its queries, or refuse queries that do not fit the inputs.

    Lists of neighbours must be known by now, since they answer the queries and have none.
    """
    if given.queries is None:
        return inputs
    if given.batch is not None:
        raise InputError("Batches are those of points, so they cannot go with queries.")
    places = [place for place, one in enumerate(inputs) if not one.is_lists]
    if len(given.queries) == len(inputs):
        if lacking := [inputs[place] for place in places if inputs[place].queries is None]:
            raise InputError(
                f"The queries of {lacking[0].title} are None. Only lists of neighbours need none."
            )
        return inputs
    if not places:
        raise InputError(
            f"Lists of neighbours answer the queries, and need no {option('queries')}."
        )
    if len(given.queries) != len(places):
        raise InputError(
            f"{option('queries')} is given {count(len(given.queries), 'time')}, but {len(places)} "
            "files are needed: the queries in the data, and then in each embedding."
        )
    queries = dict(zip(places, given.queries, strict=True))
    return [_asked(one, queries.get(place)) for place, one in enumerate(inputs)]


def _with_dropped_rows(embedding: Input, data: Input) -> Input:
    """Give an embedding of the data's complete rows an empty row for each of the others."""
    table = embedding.table
    values = data.table.values
    if {embedding.kind, data.kind} != {Kind.POINTS} or is_sparse(values) or is_sparse(table.values):
        return embedding
    if table.row_names or len(table) >= len(values) or values.dtype.kind != "f":
        return embedding
    is_complete = ~np.isnan(values).reshape(len(values), -1).any(axis=1)
    if is_complete.sum() != len(table):
        return embedding
    note = "taken for the map of the data's complete rows"
    table = take_rows(table, np.maximum(np.cumsum(is_complete) - 1, 0), note)
    places = np.array(table.values, np.result_type(table.values, np.float32))
    places[~is_complete] = np.nan
    return embedding.with_table(replace(table, values=places, other_keys=[]))


def _matched(inputs: list[Input], match: str) -> list[Input]:
    """Put the rows of the inputs in the same order.

    Lists of neighbours stay as they are, since their ids count the rows.
    """
    movable = [one for one in inputs if not one.is_lists]
    if len(movable) < len(inputs) and match == "common":
        raise InputError(f"Lists of neighbours do not go with {option('match', 'common')}.")
    if len(movable) < 2 or all(one.form is Form.ARRAY for one in movable):
        return inputs
    tables = align(*(one.table for one in movable), match=match)
    matched = iter([tables[0], *map(placed, tables[1:])])
    return [one if one.is_lists else one.with_table(next(matched)) for one in inputs]


def _only_coordinates(inputs: list[Input], given: Given) -> list[Input]:
    data, *embeddings = inputs
    data_table = without_components(without_maps(data.table))
    tables = []
    for one in embeddings:
        table = one.table
        if not one.is_lists:
            table = only_axes(table, data.table)
        if not (one.is_lists or data.is_lists) and (
            data.form is Form.TABLE or data_table.column_names
        ):
            table, data_table = apart_from_data(table, data_table)
        tables.append(table)
    tables.insert(0, data_table)
    for labels in given.all_labels:
        if isinstance(labels, str | ColumnOrFile):
            tables = [without_column(table, column_named_by(labels, inputs)) for table in tables]
        elif not isinstance(labels, LabelColumn):
            tables = [without_labels(table, labels) for table in tables]
    return [one.with_table(table) for one, table in zip(inputs, tables, strict=True)]


def _with_matched_queries(inputs: list[Input], match: str) -> list[Input]:
    rows = _matched([one.rows for one in inputs], match) if _any_queries(inputs) else inputs
    if match != "position":
        check_same_order(rows)
    matched = []
    for one, asked in zip(inputs, rows, strict=True):
        if one.queries is not None:
            table = with_columns_of(one.table, asked.table)
            if not one.table.column_names:
                table = without_maps(table) if one.is_data else only_axes(table, inputs[0].table)
            one = replace(one, queries=asked.with_table(table))
        matched.append(one)
    return matched


def _any_queries(inputs: list[Input]) -> bool:
    return any(one.queries is not None for one in inputs)


def _warn_of_lost_columns(before: Input, after: Input, given: Given) -> None:
    """Warn of the numeric columns that were left out, since a caller in Python sees no notes.

    Text, and what the caller named as labels, need no word.
    """
    is_transposed = (
        bool(after.table.row_names) and before.table.column_names == after.table.row_names
    )
    if after.kind is not Kind.POINTS or not after.table.column_names or is_transposed:
        return
    kept = set(after.table.column_names)
    kept |= {labels for labels in given.all_labels if isinstance(labels, str)}
    columns = dict.fromkeys([*before.numeric_columns, *(before.table.column_names or ())])
    if lost := [name for name in columns if name not in kept]:
        keep = ".to_numpy()" if before.form is Form.FRAME else ".values"
        warn(
            f"Left out of {before.title}, as no coordinates: {some(lost, 6)}. "
            f"To keep every column, pass its {keep}."
        )


def metric_of_data(data: Input) -> MetricLike:
    """The metric that the user chose, or else the one that the file notes, or else the default."""
    noted = data.table.noted_metric
    if is_chosen(data.metric) or noted is None:
        return data.metric
    if noted not in metric_names():
        raise InputError(
            f"{data.table.source}: its neighbours were found under the metric {quoted(noted)}, "
            f"which corank does not have. Choose the nearest with {option('metric')}."
        )
    return noted


def metric_of_embedding(embedding: Input, data: Input) -> tuple[MetricLike, str | None]:
    """Choose an embedding's metric, with a sentence where the choice is not obvious."""
    if is_chosen(embedding.metric) or {embedding.kind, data.kind} != {Kind.POINTS}:
        return embedding.metric, None
    ours, theirs = (find_metric(metric).name for metric in (embedding.metric, metric_of_data(data)))
    if theirs not in _OF_SEARCH or ours == theirs:
        return embedding.metric, None
    width, data_width = ((one.table.shape[1:] or (1,))[0] for one in (embedding, data))
    flag = f"({option('embedding_metric')} chooses otherwise)"
    if width > 1 and width >= min(_FEWEST_FOR_SEARCH, data_width):
        return theirs, f"Like the data, {embedding.title} is ranked under {theirs} {flag}."
    if width <= MAP_DIMENSIONS:
        return embedding.metric, None
    note = f"With {count(width, 'column')}, {embedding.title} is ranked under {ours} {flag}."
    return embedding.metric, note

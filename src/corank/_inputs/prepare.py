"""The door's second step, and the whole: settled tables -> valid spaces."""

from dataclasses import replace
from typing import Any

import numpy as np

from corank._base.arrays import Array, object_array
from corank._base.checks import DEFAULT_METRIC, is_chosen
from corank._base.errors import InputError
from corank._inputs.answers import warn_of_another_metric
from corank._inputs.doubts import warn_of_raw_counts, warn_of_whole_columns
from corank._inputs.features import covariates_of, features_of
from corank._inputs.given import Form, Given, Input, Kind
from corank._inputs.judgements import judgements_of
from corank._inputs.labels import Labels, as_labels
from corank._inputs.metrics import metric_of_data, metric_of_embedding
from corank._inputs.missing import incomplete_rows, with_rows
from corank._inputs.own_rows import leaving_out_own_rows
from corank._inputs.problem import Problem, Rows
from corank._inputs.scaling import standardised, warn_if_one_column_decides, without_large_offset
from corank._inputs.settle import Settled, naming_input, row_names, settle
from corank._spaces.lists import spaces_with_lists
from corank._spaces.metrics import MetricLike
from corank._spaces.spaces import Distances, Neighbours, Points, Space
from corank.io.labels import LabelColumn


def prepare(given: Given) -> Problem:
    return as_problem(settle(given), given)


def one_space(data: Any, metric: MetricLike = DEFAULT_METRIC, *, scale: bool = False) -> Space:
    """The data alone."""
    return prepare(Given(data=data, metric=metric, scale=scale)).data


def as_problem(settled: Settled, given: Given) -> Problem:
    inputs, notes = _with_metrics(settled)
    if any(one.is_lists for one in inputs) and (
        given.drop_missing or (given.scale and inputs[0].is_lists)
    ):
        raise InputError("Lists of neighbours can neither be scaled nor lose rows.")
    is_dropped = incomplete_rows(inputs) if given.drop_missing else None
    if is_dropped is not None:
        inputs = [with_rows(one, ~is_dropped) for one in inputs]
    if settled.embeddings:  # a reducer could not place new points after a shift
        inputs = list(map(without_large_offset, inputs))
    if given.scale:
        inputs[0] = standardised(inputs[0])

    spaces = _as_spaces(inputs, has_queries=given.queries is not None or settled.has_queries)
    spaces, of_queries = leaving_out_own_rows(spaces)
    _warn_of_odd_data(settled.data, spaces[0], given)
    for one in settled.embeddings.values():
        if one.is_lists:
            warn_of_another_metric(settled.data, one)
    rows = _rows(settled, spaces[0], is_dropped)
    judgements = None
    if given.relevance is not None:
        judgements, left_out = judgements_of(
            given.relevance, rows.names, rows.n_queries, rows.point_names, rows.n_points
        )
        notes += left_out
    return Problem(
        data=spaces[0],
        embeddings=dict(zip(settled.embeddings, spaces[1:], strict=True)),
        rows=rows,
        judgements=judgements,
        dropped_rows=() if is_dropped is None else tuple(np.flatnonzero(is_dropped).tolist()),
        sources=settled.sources(),
        notes=[*_guesses(settled), *notes, *of_queries, *(n for s in spaces for n in s.notes)],
    )


def _with_metrics(settled: Settled) -> tuple[list[Input], list[str]]:
    inputs = [replace(settled.data, metric=metric_of_data(settled.data))]
    notes = []
    for one in settled.embeddings.values():
        metric, note = metric_of_embedding(one, settled.data)
        inputs.append(replace(one, metric=metric))
        if note is not None:
            notes.append(note)
    return inputs, notes


def _as_spaces(inputs: list[Input], *, has_queries: bool) -> list[Space]:
    wrapped: dict[str, Any] = {}
    for one in inputs:
        if one.is_lists:
            wrapped[one.title] = Neighbours(one.table.values, n_points=one.table.n_listed)
        elif one.kind is Kind.DISTANCES:
            wrapped[one.title] = Distances(one.table.values)
        else:
            wrapped[one.title] = Points(one.table.values, metric=one.metric)
    queries = [one.queries and one.queries.table.values for one in inputs]
    return spaces_with_lists(wrapped, queries if has_queries else None)


def _rows(settled: Settled, data: Space, is_dropped: Array | None) -> Rows:
    are_points = data.n_queries is None
    holding_points = [one for one in settled.inputs if are_points or not one.is_lists]
    point_names = row_names(holding_points)
    if is_dropped is not None:  # the points keep the input's numbers
        if point_names is None:
            point_names = object_array(range(len(is_dropped)))
        point_names = point_names[~is_dropped]

    kept = np.arange(data.n_points) if is_dropped is None else np.flatnonzero(~is_dropped)

    def coded(column: LabelColumn | None, kind: str) -> Labels | None:
        if column is None:
            return None
        if not are_points:
            return as_labels(column.values, data.n_queries or 0, "query", kind)
        if is_dropped is None:
            return as_labels(column.values, data.n, "point", kind)
        labels = as_labels(column.values, len(is_dropped), "point", kind)
        return labels._replace(codes=labels.codes[~is_dropped])

    naming = naming_input(holding_points if are_points else [one.rows for one in settled.inputs])
    return Rows(
        names_are_private=naming is not None and naming.names_are_private,
        n_points=data.n_points,
        n_queries=data.n_queries,
        names=point_names if are_points else row_names([one.rows for one in settled.inputs]),
        labels=coded(settled.labels, "label"),
        batches=coded(settled.batch, "batch name"),
        point_names=point_names,
        features=features_of(settled.data, kept),
        covariates=covariates_of(settled.inputs, kept) if are_points else {},
    )


def _guesses(settled: Settled) -> list[str]:
    """What chose the data, and what was guessed of arrays. A file has its own line of notes."""
    said = [settled.data.table.origin] if settled.data.table.origin else []
    for one in settled.inputs:
        if one.form is not Form.TABLE and one.guesses:
            said.append(f"{one.title[0].upper()}{one.title[1:]}: {'; '.join(one.guesses)}.")
    return said


def _warn_of_odd_data(data: Input, space: Space, given: Given) -> None:
    if data.kind is not Kind.POINTS or not (given.guesses or data.form is Form.TABLE):
        return
    if not is_chosen(data.metric):
        warn_of_raw_counts(space)
    if data.form is Form.TABLE or data.table.column_names:
        warn_of_whole_columns(data.table)
        if not (given.scale or given.is_scaled_later):
            warn_if_one_column_decides(space, data.table.column_names)

"""Arrays, DataFrames and wrappers -> tables, read by the rules that files are read by."""

from dataclasses import replace
from typing import Any

import numpy as np

from corank._base.arrays import as_matrix, is_frame, is_pandas, object_array
from corank._base.checks import is_chosen
from corank._base.errors import InputError
from corank._inputs.given import Form, Input, Kind, WithMetric
from corank._spaces.lists import as_lists
from corank._spaces.metrics import MetricLike, is_precomputed
from corank._spaces.spaces import Distances, Neighbours, Points
from corank.io.source import Overrides, Source
from corank.io.tables.frames import frame_table, with_index
from corank.io.tables.squares import settle_distances
from corank.io.tables.table import Table

_IN_PYTHON = {
    Form.FRAME: "In Python, .to_numpy() takes a DataFrame's columns as they are.",
    Form.ARRAY: "In Python, say which with corank.Distances or corank.Points.",
}


def as_input(given: Any, title: str, metric: MetricLike, *, guesses: bool) -> Input:
    if isinstance(given, WithMetric):
        given, metric = given
    is_wrapped = isinstance(given, Points | Distances | Neighbours)
    content = given.values if is_wrapped else given
    if isinstance(content, Neighbours):
        raise InputError(f"{title} is lists of neighbours, which have no metric and no distances.")
    if isinstance(given, Points):
        metric = given.metric
    kind = Kind.POINTS
    if isinstance(given, Neighbours):
        kind = Kind.LISTS
    elif isinstance(given, Distances) or is_precomputed(metric):
        kind = Kind.DISTANCES

    one = _with_table(content, title, kind, guesses=guesses)
    one = replace(one, kind=kind, metric=metric)
    if isinstance(given, Neighbours) and given.n_points is not None:
        one = one.with_table(replace(one.table, n_listed=given.n_points))
    if is_wrapped or kind is Kind.DISTANCES or not (guesses or one.form is Form.TABLE):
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
    """A frame that was made from an array has neither titles nor several types."""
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
        table = frame_table(with_index(frame, source), source, Form.FRAME.value, categories)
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
    """The reader of a file has decided that already."""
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

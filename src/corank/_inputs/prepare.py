"""What users pass -> valid spaces whose rows belong together.

Tables are matched by name. Arrays and DataFrames are matched by position; their indexes only guard
against a mix-up.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from corank._base.arrays import Array, is_pandas, object_array
from corank._base.checks import is_chosen
from corank._base.errors import InputError, warn
from corank._base.text import quoted, some
from corank._inputs.columns import only_coordinates, with_columns_of
from corank._inputs.doubts import doubt_default_metric, doubt_space
from corank._inputs.labels import Labels, as_labels
from corank._inputs.missing import count_rows, incomplete_rows, with_rows
from corank._inputs.scaling import standardised, warn_if_one_column_decides
from corank._spaces.lists import spaces_with_lists
from corank._spaces.metrics import MetricLike, is_precomputed
from corank._spaces.spaces import Distances, ListSpace, Neighbours, Points, Space, unwrap
from corank._spaces.validation import as_spaces
from corank.io.respelling import respelled
from corank.io.tables.column import counts_rows
from corank.io.tables.table import Table

_DATA = "the data"


class Inputs(NamedTuple):
    spaces: list[Space]  # the data's first
    row_names: Array | None  # of the points or, if there are any, of the queries
    labels: Labels | None  # likewise
    batches: Labels | None
    sources: list[dict[str, Any]]  # how each table was read
    dropped_rows: list[int]  # for their missing values
    origin: str | None  # sentences, where a file chose the data or lists were mended
    point_names: Array | None = None  # also where there are queries


def prepare(
    data: Any,
    embeddings: dict[str, Any],
    metric: MetricLike,
    embedding_metric: MetricLike,
    *,
    scale: bool = False,
    labels: Any = None,
    batch: Any = None,
    queries: list[Any] | None = None,
    drop_missing: bool = False,
    takes_lists: bool = False,
) -> Inputs:
    """Keys name the embeddings in messages. `queries` has the data's, then each embedding's."""
    given = {_DATA: data, **embeddings}
    contents = _aligned({name: unwrap(one) for name, one in given.items()})
    contents = {
        name: only_coordinates(one, is_data=name == _DATA, name=name)
        for name, one in contents.items()
    }
    has_lists = takes_lists and any(isinstance(one, Neighbours) for one in given.values())
    if has_lists and (drop_missing or (scale and isinstance(data, Neighbours))):
        raise InputError("Lists of neighbours can neither be scaled nor lose rows.")
    of_points = {n: c for n, c in contents.items() if not (queries and isinstance(c, Neighbours))}
    names = point_names = _row_names(of_points)
    rows = contents
    if queries is not None:
        rows = _paired_queries(contents, queries)
        names = _row_names(rows)
        queries = [
            own if isinstance(one, Neighbours) else one.values if isinstance(one, Table) else one
            for one, own in zip(rows.values(), queries, strict=True)
        ]
    if batch is not None and queries is not None:
        raise InputError("Batches are those of points, so they cannot go with queries.")
    columns = {"label": labels, "batch name": batch}
    columns = {noun: column for noun, column in columns.items() if column is not None}
    for noun, column in columns.items():
        _row_names(rows | {f"the {noun}s": column}, are_labels_last=True)
        columns[noun] = _find_column(column, rows)

    metrics = dict.fromkeys(given, embedding_metric) | {_DATA: metric_for(unwrap(data), metric)}
    wrapped = {name: _wrap(given[name], contents[name], metrics[name]) for name in given}
    dropped, kept = [], None
    if drop_missing and len(incomplete := incomplete_rows(wrapped)):
        n = count_rows(wrapped[_DATA])
        dropped, kept = incomplete.tolist(), np.delete(np.arange(n), incomplete[incomplete < n])
        wrapped = {name: with_rows(one, name, kept, n) for name, one in wrapped.items()}
    data = wrapped.pop(_DATA)
    if scale:
        data, scaled = standardised(data, None if queries is None else queries[0])
        queries = None if queries is None else [scaled, *queries[1:]]
    if has_lists:
        spaces = spaces_with_lists({_DATA: data, **wrapped}, queries)
    else:
        spaces = as_spaces(data, wrapped, queries)
    if kept is not None:
        point_names = object_array(kept.tolist()) if point_names is None else point_names[kept]
        names = names if queries else point_names
    for noun, column in columns.items():
        n = spaces[0].n_queries or spaces[0].n + len(dropped)
        coded = as_labels(column, n, "query" if spaces[0].n_queries else "point", noun)
        columns[noun] = (
            coded if kept is None or queries else coded._replace(codes=coded.codes[kept])
        )

    for (name, content), space in zip(contents.items(), spaces, strict=True):
        is_stated = is_chosen(metrics[name]) or isinstance(given[name], Points)
        if not space.info.is_lists:
            _doubt(content, space, spaces[0], has_chosen_metric=is_stated, is_scaled=scale)
    read = [*of_points.items(), *(rows.items() if queries else ())]
    sources = [
        {"role": role, "source": table.source, "notes": table.notes}
        for role, one in read
        if isinstance(table := _within(one), Table)
    ]
    origin = contents[_DATA]._origin if isinstance(contents[_DATA], Table) else None
    notes = (note for space in spaces if isinstance(space, ListSpace) for note in space.notes)
    return Inputs(
        spaces=spaces,
        row_names=names,
        labels=columns.get("label"),
        batches=columns.get("batch name"),
        sources=sources,
        dropped_rows=dropped,
        origin=" ".join(filter(None, [origin, *notes])) or None,
        point_names=point_names,
    )


def _within(content: Any) -> Any:
    """Lists stay wrapped, since no alignment may move the rows that their ids count."""
    return content.values if isinstance(content, Neighbours) else content


def metric_for(data: Any, metric: MetricLike) -> MetricLike:
    """The user's choice or else, for an AnnData, that of its neighbours."""
    return (data._metric or metric) if isinstance(data, Table) and not is_chosen(metric) else metric


def _aligned(contents: dict[str, Any]) -> dict[str, Any]:
    if (
        len(
            tables := {
                name: content for name, content in contents.items() if isinstance(content, Table)
            }
        )
        < 2
    ):
        return contents
    from corank.io.alignment import align

    return contents | dict(zip(tables, align(*tables.values()), strict=True))


def _paired_queries(contents: dict[str, Any], queries: list[Any]) -> dict[str, Any]:
    paired = {}
    for (name, points), asked in zip(contents.items(), queries, strict=True):
        title = f"the queries of {name}"
        if isinstance(points, Neighbours):  # its rows are those of the queries
            paired[title] = points
            continue
        if not isinstance(asked, Table):
            asked = only_coordinates(asked, is_data=name == _DATA, name=title)
        paired[title] = with_columns_of(points, asked, name)
    return _aligned(paired)


def _doubt(
    content: Any, space: Space, data: Space, *, has_chosen_metric: bool, is_scaled: bool
) -> None:
    is_data = space is data
    doubt_space(space, is_data=is_data, has_chosen_metric=has_chosen_metric)
    if not (is_data or has_chosen_metric):
        doubt_default_metric(data, space)
    if isinstance(content, Table):
        if is_data and not is_scaled:
            warn_if_one_column_decides(space, content.column_names)
        _warn_of_whole_columns(content, is_data=is_data)


def _find_column(labels: Any, contents: dict[str, Any]) -> Any:
    if not isinstance(labels, str):
        return labels
    columns: dict[str, Array] = {}
    for content in map(_within, reversed(contents.values())):
        columns |= content.annotations if isinstance(content, Table) else {}
    if labels not in columns:
        known = (
            f"The tables have {some(columns, 20)}." if columns else "Give one label for each row."
        )
        raise InputError(f"There is no column of labels named {quoted(labels)}. {known}")
    return columns[labels]


def one_space(
    data: Any, metric: MetricLike, *, scale: bool = False, scaled_later: bool = False
) -> Space:
    """The data alone, by the rules of `prepare`."""
    if scaled_later and isinstance(data, Table) and not (scale or data.distances):
        data = data.values  # so that nothing warns of its columns' scales
    return prepare(data, {}, metric, metric, scale=scale).spaces[0]


def _warn_of_whole_columns(table: Table, *, is_data: bool) -> None:
    """Data may mix counts with measurements, but an embedding's axes are all alike."""
    whole = table._whole_columns
    if (
        whole
        and not table.distances
        and len(whole) <= table.shape[1] * (1 / 3 if is_data else 2 / 3)
    ):
        warn(
            f"{table.source}: whole numbers among fractions, in {', '.join(whole[:3])}"
            f"{' and more' if len(whole) > 3 else ''}, count as coordinates. If they are labels "
            "or IDs, "
            f"name the coordinates with --{'' if is_data else 'embedding-'}columns."
        )


def _wrap(given: Any, content: Any, metric: MetricLike) -> Any:
    if isinstance(given, Neighbours):
        if not isinstance(table := given.values, Table):
            return given
        return Neighbours(table.values, n_points=given.n_points or table._n_listed)
    values = content.values if isinstance(content, Table) else content
    if isinstance(given, Points):
        return Points(values, metric=given.metric)
    if isinstance(given, Distances) or is_precomputed(metric):
        return Distances(values)
    if isinstance(content, Table) and content.distances:
        if metric != "euclidean":
            raise InputError(
                f"{content.source} holds distances, so the metric {metric!r} cannot apply to it."
            )
        return Distances(values)
    return Points(values, metric=metric)


def _row_names(contents: dict[str, Any], *, are_labels_last: bool = False) -> Array | None:
    """The first names among the inputs, after a check of the others against them."""
    named: dict[str, Sequence[Any]] = {}
    for name, content in zip(contents, map(_within, contents.values()), strict=True):
        if is_pandas(content):
            named[name] = content.index.tolist()
        elif isinstance(content, Table) and content.row_names:
            named[name] = content.row_names
    if not named:
        return None
    (first_name, first), *others = named.items()
    for name, names in others:
        are_matched = all(isinstance(contents[title], Table) for title in (first_name, name))
        is_due = not are_labels_last or name == list(contents)[-1]
        if is_due and not are_matched and len(names) == len(first) and names != first:
            _check_order(
                list(map(str, first)), list(map(str, names)), f"{first_name} and of {name}"
            )
    return object_array(first)


def _check_order(ours: list[str], theirs: list[str], whose: str) -> None:
    """For rows that are matched by position. An index that counts them names nothing."""
    are_names = not (counts_rows(ours) or counts_rows(theirs))
    spelled = found[0] if are_names and (found := respelled(theirs, ours)) else theirs
    if spelled == ours:
        return
    row = next(i for i, (a, b) in enumerate(zip(ours, spelled, strict=True)) if a != b)
    differs = f"row {row} is {quoted(ours[row])} in one and {quoted(theirs[row])} in the other"
    if set(ours) == set(spelled):
        raise InputError(
            f"The row names of {whose} are the same, in another order: {differs}. "
            "Reorder one with .loc, or pass .to_numpy() (--match position) to match by position."
        )
    if are_names:
        warn(
            f"The row names of {whose} differ: {differs}. Rows are matched by position; "
            "if that is right, .to_numpy() says so."
        )

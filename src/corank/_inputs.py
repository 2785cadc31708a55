"""What users pass -> valid spaces whose rows belong together.

Tables are matched by name. Arrays and DataFrames are matched by position; their indexes only guard
against a mix-up.
"""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from corank._arrays import Array, is_pandas, object_array
from corank._errors import CorankWarning, InputError
from corank._labels import Labels, as_labels
from corank._metrics import MetricLike, is_precomputed
from corank._scaling import standardised, warn_if_one_column_decides
from corank._space import Distances, Points, Space, unwrap
from corank._text import quoted, some
from corank._validation import as_spaces
from corank.io.table import Table

_DATA = "the data"


class Inputs(NamedTuple):
    spaces: list[Space]  # the data's first
    row_names: Array | None  # of the points or, if there are any, of the queries
    labels: Labels | None  # likewise
    sources: list[dict[str, Any]]  # how each table was read


def prepare(
    data: Any,
    embeddings: dict[str, Any],
    metric: MetricLike,
    embedding_metric: MetricLike,
    *,
    scale: bool = False,
    labels: Any = None,
    queries: list[Any] | None = None,
) -> Inputs:
    """Keys name the embeddings in messages. `queries` has the data's, then each embedding's."""
    given = {_DATA: data, **embeddings}
    contents = _aligned({name: unwrap(one) for name, one in given.items()})
    tables = [name for name, one in contents.items() if isinstance(one, Table)]
    names, rows = _row_names(contents), contents
    if queries is not None:
        rows = _aligned(
            {f"the queries of {name}": one for name, one in zip(given, queries, strict=True)}
        )
        names = _row_names(rows)
        for name, asked in zip(given, rows.values(), strict=True):
            _check_same_columns(name, contents[name], asked)
        queries = [one.values if isinstance(one, Table) else one for one in rows.values()]

    metrics = [metric, *[embedding_metric] * len(embeddings)]
    wrapped = {
        name: _wrap(given[name], contents[name], default)
        for name, default in zip(given, metrics, strict=True)
    }
    data = wrapped.pop(_DATA)
    if scale:
        data, scaled = standardised(data, queries and queries[0])
        queries = queries and [scaled, *queries[1:]]
    spaces = as_spaces(data, wrapped, queries)
    if _DATA in tables and not scale:
        warn_if_one_column_decides(spaces[0], contents[_DATA].column_names)
    for name in tables:
        _warn_of_whole_columns(contents[name], is_data=name == _DATA)
    if labels is not None:
        _row_names(rows | {"the labels": labels})
        n = spaces[0].n_queries or spaces[0].n
        labels = as_labels(_find_column(labels, rows), n, "query" if queries else "point")
    read = [*contents.items(), *(rows.items() if queries else ())]
    sources = [
        {"role": role, "source": one.source, "notes": one.notes}
        for role, one in read
        if isinstance(one, Table)
    ]
    return Inputs(spaces, names, labels, sources)


def _aligned(contents: dict[str, Any]) -> dict[str, Any]:
    if len(tables := {name: one for name, one in contents.items() if isinstance(one, Table)}) < 2:
        return contents
    from corank.io.alignment import align

    return contents | dict(zip(tables, align(*tables.values()), strict=True))


def _check_same_columns(name: str, points: Any, queries: Any) -> None:
    ours, theirs = (
        list(one.column_names or () if isinstance(one, Table) else getattr(one, "columns", ()))
        for one in (points, queries)
    )
    if ours != theirs and len(ours) == len(theirs) and set(ours) == set(theirs):
        raise InputError(
            f"The queries of {name} have its columns in another order: {some(theirs)}, "
            f"against {some(ours)}. Put them in the same order."
        )


def _find_column(labels: Any, contents: dict[str, Any]) -> Any:
    if not isinstance(labels, str):
        return labels
    columns: dict[str, Array] = {}
    for one in reversed(contents.values()):
        columns |= one.annotations if isinstance(one, Table) else {}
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
        warnings.warn(
            f"{table.source}: whole numbers among fractions, in {', '.join(whole[:3])}"
            f"{' and more' * (len(whole) > 3)}, count as coordinates. If they are labels or IDs, "
            f"name the coordinates with --{'' if is_data else 'embedding-'}columns.",
            CorankWarning,
            stacklevel=5,
        )


def _wrap(given: Any, content: Any, metric: MetricLike) -> Points | Distances:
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


def _row_names(contents: dict[str, Any]) -> Array | None:
    """The first names among the inputs, after a check that no other holds them in another order."""
    named: dict[str, Sequence[Any]] = {}
    for name, content in contents.items():
        if is_pandas(content):
            named[name] = content.index.tolist()
        elif isinstance(content, Table) and content.row_names:
            named[name] = content.row_names
    if not named:
        return None
    (first_name, first), *others = named.items()
    for name, names in others:
        if len(names) == len(first) and names != first and set(names) == set(first):
            row = next(i for i, (a, b) in enumerate(zip(first, names, strict=True)) if a != b)
            raise InputError(
                f"The row names of {first_name} and of {name} are the same, in another order: "
                f"row {row} is {quoted(first[row])} in one and {quoted(names[row])} in the other. "
                "Reorder one with .loc, or pass .to_numpy() to match by position."
            )
    return object_array(first)

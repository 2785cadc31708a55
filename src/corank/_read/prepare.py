"""The door's second step, and the whole: settled tables -> valid spaces."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from corank._core.arrays import Array, is_sparse, object_array, row_blocks
from corank._core.checks import DEFAULT_METRIC, is_chosen
from corank._core.errors import InputError, option
from corank._core.problem import (
    Evidence,
    Genes,
    Labels,
    MapSource,
    Problem,
    RankedRows,
    genes_of_rows,
)
from corank._core.spaces.lists import spaces_with_lists
from corank._core.spaces.metrics import MetricLike, find_metric
from corank._core.spaces.spaces import Distances, Neighbours, Points, Space, SpaceInfo
from corank._core.spaces.validation import count_points
from corank._core.text import listing, quoted, visible
from corank._read.doubts import MapsDisagreeError
from corank._read.given import Form, Given, Input, Kind, described, origin_sentence
from corank._read.judgements import judgements_of
from corank._read.label_files import LabelColumn
from corank._read.labels import as_labels
from corank._read.opening import opened
from corank._read.scaling import (
    standardised,
    warn_if_one_column_decides,
    warn_of_raw_counts,
    warn_of_whole_columns,
    without_large_offset,
)
from corank._read.searches import leaving_out_own_rows, refuse_another_metric
from corank._read.settle import (
    Settled,
    metric_of_data,
    metric_of_embedding,
    naming_input,
    row_names,
    settle,
)
from corank._read.table import About, Table, has_note
from corank._read.tables.cells import is_id_name, is_label_name
from corank._read.tables.shapes import find_maps

_FEWEST_VALUES = 10  # different ones, of a number that is no code for a class


# Gets the prepared inputs, and the data's table.
Check = Callable[[Problem, Table], None]
_check: ContextVar[Check | None] = ContextVar("check", default=None)


@contextmanager
def before_the_work(check: Check | None) -> Iterator[None]:
    """Within this block, call `check` on a public function's inputs once they are prepared.

    That lets a caller refuse what it could not write or gate, before the long work starts.
    """
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


def prepare(given: Given) -> Problem:
    return as_problem(settle(given), given)


def one_space(
    data: Any,
    metric: MetricLike = DEFAULT_METRIC,
    *,
    scale: bool = False,
    data_dims: int | None = None,
) -> Space:
    """Prepare the data alone."""
    return prepare(Given(data=data, metric=metric, scale=scale, data_dims=data_dims)).data


def prepare_each(given: Given) -> list[Problem]:
    """Prepare one problem for each source that the embeddings were made from.

    All embeddings take part in the matching of rows, so that every problem has the same rows.
    """
    given = opened(given)
    groups: dict[int, list[str]] = {}
    # What the file records is its main source, and comes first.
    for name, origin in sorted(
        given.origins.items(), key=lambda x: x[1].evidence != Evidence.RECORDED
    ):
        groups.setdefault(id(origin.data), []).append(name)
    if len(groups) > 1:
        calls = [
            replace(given, data=_with_data(given, own[0]), only=own) for own in groups.values()
        ]
    else:
        try:
            return [prepare(given)]
        except MapsDisagreeError as found:
            calls = [replace(given, only=own) for own in found.groups]
    check = _check.get()
    problems = []
    for call in calls:
        with before_the_work(check):
            problems.append(prepare(call))
    _check.set(None)
    if len({problem.dropped_rows for problem in problems}) > 1:
        raise InputError(
            "The maps were made from different columns, in which different points are missing. "
            "Assess them one at a time."
        )
    return problems


def _with_data(given: Given, name: str) -> Any:
    """The table that this embedding was made from, wrapped as the given data is."""
    table = given.origins[name].data
    if given.data_dims is not None and given.data_dims > table.shape[1]:
        raise InputError(
            f"{quoted(name)} was made from {table.source}, which has only {table.shape[1]:,} "
            f"columns. Leave out {option('data_dims')}, or name the other maps."
        )
    if given.drop_missing:  # a cell that one source lacks is left out of all
        dense = [
            one.data.values for one in given.origins.values() if not is_sparse(one.data.values)
        ]
        is_missing = np.any([np.isnan(values).any(axis=1) for values in dense], axis=0)
        if is_missing.any() and not is_sparse(table.values):
            table = replace(table, values=np.where(is_missing[:, None], np.nan, table.values))
    return Points(table, metric=given.data.metric) if isinstance(given.data, Points) else table


def as_problem(settled: Settled, given: Given) -> Problem:
    inputs, notes = _with_metrics(settled)
    if any(one.is_lists for one in inputs) and (
        given.drop_missing or (given.scale and inputs[0].is_lists)
    ):
        raise InputError("Lists of neighbours can neither be scaled nor lose rows.")
    is_dropped = incomplete_rows(inputs) if given.drop_missing else None
    if is_dropped is not None:
        inputs = [with_rows(one, ~is_dropped) for one in inputs]
    is_one_of_several = not all(one.is_judged for one in inputs)
    inputs = [one for one in inputs if one.is_judged]
    settled = replace(
        settled, embeddings={n: one for n, one in settled.embeddings.items() if one.is_judged}
    )
    if settled.embeddings:  # a reducer could not place new points after a shift
        inputs = list(map(without_large_offset, inputs))
    if given.scale:
        inputs[0] = standardised(inputs[0])

    spaces = _as_spaces(inputs, has_queries=given.queries is not None or settled.has_queries)
    spaces, of_queries = leaving_out_own_rows(spaces)
    _warn_of_odd_data(settled.data, spaces[0], given)
    for one in settled.embeddings.values():
        if one.is_lists:
            refuse_another_metric(settled.data, one)
    rows = _rows(settled, spaces[0], is_dropped)
    judgements = None
    if given.relevance is not None:
        vectors = next((one for one in inputs if not one.is_lists), None)
        tables = None if vectors is None else (vectors.rows.table, vectors.table)
        judgements, left_out = judgements_of(given.relevance, rows, tables)
        notes += left_out
    sources = {
        name: _source_of(one, settled.data, spaces[0].info, given)
        for name, one in settled.embeddings.items()
    }
    notes[:0] = _said_of(sources, names_maps=is_one_of_several)
    problem = Problem(
        data=spaces[0],
        embeddings=dict(zip(settled.embeddings, spaces[1:], strict=True)),
        rows=rows,
        judgements=judgements,
        dropped_rows=() if is_dropped is None else tuple(np.flatnonzero(is_dropped).tolist()),
        inputs=settled.sources(names_maps=is_one_of_several),
        sources=sources,
        is_one_of_several=is_one_of_several,
        notes=[
            *_guesses(settled, given),
            *notes,
            *of_queries,
            *(n for s in spaces for n in s.notes),
        ],
        command=None if settled.caller is None else settled.caller.command,
    )
    if (check := _check.get()) is not None:
        _check.set(None)  # a run may prepare further inputs of its own
        check(problem, settled.data.table)
    return problem


def _source_of(embedding: Input, data: Input, info: SpaceInfo, given: Given) -> MapSource:
    origin = embedding.origin
    if origin is None:
        return MapSource.as_given(info, data.table.source.partition("::")[2] or None)
    source = MapSource(
        origin.part,
        info.n_features,
        info.metric,
        origin.evidence.value,
        origin.description,
        origin.reason,
    )
    if origin.part is None or not _is_overruled(data, given):
        return source
    columns = origin.columns if given.data_dims is None else range(given.data_dims)
    taken = described(origin.part, columns, info.metric)
    if data.table.columns_chosen:
        taken = f"your choice of the columns of {described(origin.part, None, info.metric)}"
    if source.is_assumed or taken == origin.description:
        return source._replace(description=taken)
    reason = f"as you asked, where the map was made from {origin.description}"
    return source._replace(evidence=Evidence.GIVEN.value, description=taken, reason=reason)


def _is_overruled(data: Input, given: Given) -> bool:
    """Whether the user chose columns, or another metric than the one that was found."""
    found = data.table.noted_metric or "euclidean"
    has_other_metric = is_chosen(data.metric) and find_metric(data.metric).name != found
    return has_other_metric or given.data_dims is not None or data.table.columns_chosen


def _said_of(sources: dict[str, MapSource], *, names_maps: bool) -> list[str]:
    """Say what the data is and how that is known. A verdict opens with what is only assumed."""
    maps: dict[MapSource, list[str]] = {}
    for name, source in sources.items():
        maps.setdefault(source, []).append(visible(name))
    said = []
    for source, names in maps.items():
        noun = "data" if source.evidence == Evidence.GIVEN else "source"
        subject = f"The {noun} of {listing(names)}" if names_maps or len(maps) > 1 else "The data"
        if source.reason and not source.is_assumed:
            said.append(
                origin_sentence(source.description, source.evidence, source.reason, subject)
            )
    return said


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


def _rows(settled: Settled, data: Space, is_dropped: Array | None) -> RankedRows:
    are_points = data.n_queries is None
    holding_points = [one for one in settled.inputs if are_points or not one.is_lists]
    point_names = row_names(holding_points)
    if (listed := settled.data.table.listed_names) is not None:
        point_names = object_array(listed)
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
    return RankedRows(
        names_are_private=naming is not None and naming.names_are_private,
        n_points=data.n_points,
        n_queries=data.n_queries,
        names=point_names if are_points else row_names([one.rows for one in settled.inputs]),
        labels=coded(settled.labels, "label"),
        labellings={name: coded(one, "label") for name, one in settled.labellings.items()},
        batches=coded(settled.batch, "batch name"),
        point_names=point_names,
        features=features_of(settled.data, kept),
        covariates=covariates_of(settled.inputs, kept) if are_points else {},
        are_cells=are_points and settled.data.table.are_cells,
    )


def _guesses(settled: Settled, given: Given) -> list[str]:
    """Sentences on what chose the data, and on what was guessed of arrays.

    A file has its own line of notes.
    """
    said = [settled.data.table.origin] if settled.data.table.origin else []
    if said and has_note(settled.data.table, About.CHOICE) and _is_overruled(settled.data, given):
        said.append("Your own choice of columns or metric overrules that.")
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


def incomplete_rows(inputs: list[Input]) -> Array | None:
    """A mask of the rows with NaN in any input, or None. Given distances must be whole."""
    n = _n_points(inputs[0])
    is_incomplete = np.zeros(n, bool)
    for one in inputs:
        values = one.table.values
        if _n_points(one) != n:
            raise InputError(f"The data has {n:,} rows, but {one.title} has {_n_points(one):,}.")
        if one.kind is Kind.DISTANCES or values.dtype.kind != "f":
            continue
        if is_sparse(values):
            entries = values.tocoo()
            is_incomplete[entries.row[np.isnan(entries.data)]] = True
            continue
        for rows in row_blocks(n, values[:1].size, 1 << 22):
            block = values[rows].reshape(rows.stop - rows.start, -1)
            is_incomplete[rows] |= np.isnan(block).any(axis=1)
    return is_incomplete if is_incomplete.any() else None


def with_rows(one: Input, is_kept: Array) -> Input:
    values = one.table.values
    if one.kind is Kind.DISTANCES:
        from scipy.spatial.distance import squareform

        square = squareform(values, checks=False) if values.ndim == 1 else values
        values = square[np.ix_(is_kept, is_kept)]
    else:
        values = (values.tocsr() if is_sparse(values) else values)[is_kept]
    return one.with_table(replace(one.table, values=values))


def _n_points(one: Input) -> int:
    if one.kind is Kind.DISTANCES:
        return count_points(one.table.values, one.title)
    return len(one.table)


def features_of(data: Input, kept: Array) -> Genes | None:
    """A file's genes, even where distances come from its components; or else the data's columns."""
    table = data.table
    own = Genes(partial(_own_columns, table), kept) if data.kind is Kind.POINTS else None
    if table.genes is None:
        return own
    return (
        Genes(partial(_genes_or_own, table), kept)
        if own
        else table.genes._replace(rows=table.genes.rows[kept])
    )


def _own_columns(table: Table, rows: Array) -> tuple[Any, list[str] | None]:
    values = table.values.tocsr() if is_sparse(table.values) else table.values
    return values[rows].reshape(len(rows), -1), table.column_names


def _genes_or_own(table: Table, rows: Array) -> tuple[Any, list[str] | None]:
    """These rows of the file's genes, or of the table's own columns if there are no genes.

    Some files keep only components, beside a matrix of no genes.
    """
    assert table.genes is not None
    values, names = genes_of_rows(table.genes, rows)
    return (values, names) if values.shape[1] else _own_columns(table, rows)


def covariates_of(inputs: Sequence[Input], kept: Array) -> dict[str, Array]:
    """Numbers that describe the rows and are no coordinates, such as each cell's total counts."""
    found: dict[str, Array] = {}
    for table in (one.table for one in inputs if not one.is_lists):
        columns = table.covariates if table.genes or table.covariates else table.annotations
        names = list(columns)
        of_maps = {names[c] for axes in find_maps(names) for c in axes}
        for name in columns.keys() - of_maps:
            if not (is_id_name(name) or is_label_name(name) or name.startswith("corank_")):
                found |= _if_measured(name, columns[name][kept])
    return dict(sorted(found.items()))


def _if_measured(name: str, column: Array) -> dict[str, Array]:
    try:
        numbers = (
            np.where(column == "", np.nan, column).astype(np.float64)
            if column.dtype == object
            else column
        )
    except (TypeError, ValueError):
        return {}
    is_counter = np.all(np.diff(numbers) > 0)
    has_enough = len(np.unique(numbers[:: len(numbers) // 2000 + 1])) >= _FEWEST_VALUES
    return {name: numbers} if has_enough and not is_counter else {}

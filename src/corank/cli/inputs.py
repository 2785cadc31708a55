"""The files of `assess` and `explore`, read and matched."""

from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, NamedTuple

from corank._base.checks import DEFAULT_METRIC, is_chosen
from corank._base.errors import InputError
from corank._base.text import count, visible
from corank._inputs.columns import with_columns_of, with_note_on_subset
from corank._spaces.metrics import is_precomputed
from corank._spaces.spaces import Neighbours, Points
from corank.cli.lists import settle_lists
from corank.cli.names import name_files
from corank.cli.reading import EMBEDDING, take_overrides
from corank.io.alignment import align, placed
from corank.io.labels import LabelColumn, find_labels, without_column
from corank.io.reading import holds_embeddings, read_own_embeddings, read_source
from corank.io.source import STANDARD_INPUT, Overrides, Source, split_part
from corank.io.tables.map_columns import only_the_map, without_maps
from corank.io.tables.table import Table, first_columns


@dataclass
class Inputs:
    data: Table
    embeddings: dict[str, Table | Points | Neighbours]
    queries: tuple[Table | None, dict[str, Table | None]] | None
    labels: LabelColumn | None
    batch: LabelColumn | None

    @property
    def given(self) -> Table | Neighbours:
        """The data, as the library takes it."""
        return Neighbours(self.data) if self.data._holds_lists else self.data

    @property
    def has_lists(self) -> bool:
        return any(table._holds_lists for table in self._tables())

    def how_read(self) -> list[str]:
        columns = filter(None, [self.labels, self.batch])
        notes = (visible(f"{one.source}: {'; '.join(one.notes)}") for one in columns)
        return [*dict.fromkeys(map(repr, self._tables())), *notes]

    def sources(self) -> list[dict[str, Any]]:
        roles = ["the data", *(f"the embedding {name}" for name in self.embeddings)]
        read: list[Any] = [*zip_longest(roles, self._tables(), fillvalue="the queries")]
        read += [("the labels", self.labels), ("the batches", self.batch)]
        return [
            {"role": role, "source": one.source, "notes": one.notes}
            for role, one in read
            if one is not None
        ]

    def _tables(self) -> list[Table]:
        own = (
            embedding.values if isinstance(embedding, Points | Neighbours) else embedding
            for embedding in self.embeddings.values()
        )
        asked = [self.queries[0], *self.queries[1].values()] if self.queries else []
        return [self.data, *own, *(table for table in asked if table is not None)]


def read_inputs(
    data: str, specs: list[str], options: dict[str, Any], *, needs_embeddings: bool = True
) -> Inputs:
    """Takes the flags that concern the files from `options`."""
    for_data, for_embeddings = take_overrides(options), take_overrides(options, EMBEDDING)
    data_dims, match = map(options.pop, ("data_dims", "match"))
    columns = [options.pop(key, None) for key in ("labels", "batch")]
    metrics, dims, names, queries = (
        options.pop(key, ()) for key in ("metrics", "dims", "names", "queries")
    )
    takes_lists = "neighbours" in options
    stated = options.pop("neighbours", None), options.pop("embedding_neighbours", None)
    files = [split_part(spec)[0] for spec in (data, *specs, *queries)]
    if [*files, *(split_part(one or "")[0] for one in columns)].count(STANDARD_INPUT) > 1:
        raise InputError("Standard input can be read only once.")

    allow_missing = options.get("drop_missing", False)
    for_data = replace(
        for_data,
        allow_missing=allow_missing or bool(stated[0]),
        all_components=data_dims is not None,
    )
    for_embeddings = replace(for_embeddings, allow_missing=allow_missing or bool(stated[1]))
    source = Source(data, for_data)
    is_annotated = not specs and holds_embeddings(source)
    of_itself = not specs and bool(dims) and not is_annotated
    if specs:
        metrics = _one_for_each(metrics, len(specs))
        table = read_source(source)
        read = [_read(*pair, for_embeddings) for pair in zip(specs, metrics, strict=True)]
        named = dict(zip(name_files(specs), read, strict=True))
    elif of_itself:
        table = without_maps(read_source(source))
        named, metrics = {name_files([data])[0]: table}, metrics or [options["metric"]]
    elif is_annotated:
        table, named = read_own_embeddings(source, at_least_one=needs_embeddings)
    elif needs_embeddings:
        raise source.error("name an embedding after the data. Only an AnnData holds both.")
    else:
        table, named = read_source(source), {}
    if names and not len(set(names)) == len(names) == len(named):
        raise InputError(
            f"--name needs a different name for each of the embeddings: {', '.join(named)}."
        )

    tables = [table, *named.values()]
    if takes_lists and specs:
        tables = settle_lists(table, tables[1:], stated, asked=bool(queries))
    else:
        tables = [replace(one, _holds_lists=False) for one in tables]
    if any(one._holds_lists for one in tables) and (dims or match == "common"):
        raise InputError("Lists of neighbours go with neither --dims nor --match common.")
    points = rows = _matched(tables, match, are_maps=not of_itself)
    if queries:
        rows = _with_queries(points, queries, [data, *specs], (for_data, for_embeddings), match)
    for spec in filter(None, columns):
        file, column = split_part(spec)
        for group in (points, rows):
            own = column if column and file in files else spec
            group[:] = [without_column(one, own) for one in group]
    labels, batch = (
        spec
        and find_labels(spec, rows, by_position=match == "position", encoding=for_data.encoding)
        for spec in columns
    )
    if batch is not None:
        batch.notes[:] = [note.replace("labels from", "batches from", 1) for note in batch.notes]
    _check_widths(points, rows)

    prefixes = [
        _Prefix(f"{name}[:{p}]" if len(dims) > 1 or of_itself else name, place, p)
        for place, name in enumerate(names or named, 1)
        for p in dict.fromkeys(dims or [None])
    ]
    metrics = _one_for_each(metrics, len(named))
    embeddings = {
        one.name: _with_metric(one.of(points), metrics[one.place - 1]) for one in prefixes
    }
    cut = _Prefix("", 0, data_dims)
    paired = cut.of_queries(rows), {one.name: one.of_queries(rows) for one in prefixes}
    return Inputs(cut.of(points), embeddings, paired if queries else None, labels, batch)


def _matched(tables: list[Table], match: str, *, are_maps: bool) -> list[Table]:
    """They are matched now, and the library need not do it, nor warn of it, again.

    Lists of neighbours stay as they are, since their ids count the rows.
    """
    matched = list(tables)
    if places := [place for place, table in enumerate(tables) if not table._holds_lists]:
        aligned = align(*(tables[place] for place in places), match=match)
        for place, table in zip(places, aligned, strict=True):
            if place and are_maps:
                table = with_note_on_subset(only_the_map(table), matched[0])
            matched[place] = placed(table) if place else without_maps(table)
    if match == "position":
        matched[1:] = [replace(table, row_names=None) for table in matched[1:]]
    return matched


def _with_queries(
    points: list[Table],
    specs: tuple[str, ...],
    files: list[str],
    overrides: tuple[Overrides, Overrides],
    match: str,
) -> list[Table]:
    """For each table, that of its queries. Lists of neighbours are their own."""
    rows, places = list(points), [p for p, table in enumerate(points) if not table._holds_lists]
    if not places:
        raise InputError("Lists of neighbours answer the queries, and need no --queries.")
    own_files = [files[min(place, len(files) - 1)] for place in places]
    asked = _read_queries(specs, own_files, *overrides, len(places) - 1)
    for place, own in zip(places, align(*asked, match=match), strict=True):
        own = with_columns_of(points[place], own, points[place].source)
        rows[place] = own if place == places[0] else placed(own)
    return rows


class _Prefix(NamedTuple):
    name: str
    place: int  # among the tables, of which the data's is the first
    columns: int | None

    def of(self, tables: list[Table]) -> Table:
        table = tables[self.place]
        return table if self.columns is None else first_columns(table, self.columns)

    def of_queries(self, tables: list[Table]) -> Table | None:
        return None if tables[self.place]._holds_lists else self.of(tables)


def _check_widths(points: list[Table], queries: list[Table]) -> None:
    """Before --dims hides a difference."""
    for table, asked in zip(points, queries, strict=True):
        if table.shape[1:] != asked.shape[1:] and not table.distances:
            raise InputError(
                f"The queries in {asked.source} have {count(asked.shape[1], 'column')}, but "
                f"{table.source} has {table.shape[1]:,}."
            )


def _read(spec: str, metric: str, overrides: Overrides) -> Table:
    given = replace(overrides, distances=True) if is_precomputed(metric) else overrides
    return read_source(Source(spec, given))


def _with_metric(table: Table, metric: str) -> Table | Points | Neighbours:
    if table._holds_lists:
        return Neighbours(table)
    if (
        not is_chosen(metric)
        or is_precomputed(metric)
        or (table.distances and metric == "euclidean")
    ):
        return table
    if table.distances:
        raise InputError(
            f"{table.source} holds distances, so the metric {metric!r} cannot apply to it."
        )
    return Points(table, metric=metric)


def _one_for_each(metrics: Any, number: int) -> list[str]:
    given = metrics or [DEFAULT_METRIC]
    if len(given) not in (1, number):
        raise InputError(
            f"--embedding-metric is given {len(given)} times for {count(number, 'embedding')}. "
            "Give it once, or once for each."
        )
    return list(given) * (number // len(given))


def _read_queries(
    specs: tuple[str, ...],
    files: list[str],
    for_data: Overrides,
    for_embeddings: Overrides,
    number: int,
) -> list[Table]:
    """Embeddings that are the data's own file take its queries."""
    first = read_source(Source(specs[0], replace(for_data, distances=False)))
    if len(specs) == 1 and len(set(files)) == 1:
        return [first] * (1 + number)
    if len(specs) != 1 + number:
        raise InputError(
            f"--queries is given {count(len(specs), 'time')}, but {1 + number} files are needed: "
            "the queries in the data, and then in each embedding."
        )
    plain = replace(for_embeddings, distances=False)
    return [first, *(read_source(Source(spec, plain)) for spec in specs[1:])]

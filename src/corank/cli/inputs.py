"""The files of `assess` and `explore`, read and matched."""

from dataclasses import dataclass, replace
from typing import Any

from corank._errors import InputError
from corank._metrics import is_precomputed
from corank._space import Points
from corank._text import count, visible
from corank.cli.names import name_files
from corank.cli.reading import EMBEDDING, take_overrides
from corank.io.alignment import align
from corank.io.formats import blaming, format_of, read_own_embeddings, read_source
from corank.io.labels import LabelColumn, find_labels, without_column
from corank.io.source import STANDARD_INPUT, Overrides, Source, split_part
from corank.io.table import Table, first_columns


@dataclass
class Inputs:
    data: Table
    embeddings: dict[str, Table | Points]
    queries: tuple[Table, dict[str, Table]] | None
    labels: LabelColumn | None

    def how_read(self) -> list[str]:
        labels = self.labels and visible(f"{self.labels.source}: {'; '.join(self.labels.notes)}")
        return [*dict.fromkeys(map(repr, self._tables())), *filter(None, [labels])]

    def sources(self) -> list[dict[str, Any]]:
        read: list[Any] = [*self._tables(), *filter(None, [self.labels])]
        return [{"source": one.source, "notes": one.notes} for one in read]

    def _tables(self) -> list[Table]:
        own = (one.values if isinstance(one, Points) else one for one in self.embeddings.values())
        asked = [self.queries[0], *self.queries[1].values()] if self.queries else []
        return [self.data, *own, *asked]


def read_inputs(
    data: str, specs: list[str], options: dict[str, Any], *, needs_embeddings: bool = True
) -> Inputs:
    """Takes the flags that concern the files from `options`."""
    for_data, for_embeddings = take_overrides(options), take_overrides(options, EMBEDDING)
    data_dims, match, labels = map(options.pop, ("data_dims", "match", "labels"))
    metrics, dims, names, queries = (
        options.pop(key, ()) for key in ("metrics", "dims", "names", "queries")
    )
    if [spec.partition("::")[0] for spec in (data, *specs, *queries, labels or "")].count(
        STANDARD_INPUT
    ) > 1:
        raise InputError("Standard input can be read only once.")

    source, alone = Source(data, for_data), False
    if specs:
        metrics = _one_for_each("--embedding-metric", metrics or ["euclidean"], len(specs))
        table = read_source(source)
        read = [_read(*pair, for_embeddings) for pair in zip(specs, metrics, strict=True)]
        named = dict(zip(name_files(specs), read, strict=True))
    elif alone := bool(dims) and not _holds_embeddings(source):
        table = read_source(source)
        named, metrics = {name_files([data])[0]: table}, metrics or [options["metric"]]
    elif needs_embeddings or _holds_embeddings(source):
        table, named = read_own_embeddings(source, at_least_one=needs_embeddings)
    else:
        table, named = read_source(source), {}
    metrics = _one_for_each("--embedding-metric", metrics or ["euclidean"], len(named))
    if names:
        if len(set(names)) != len(named) or len(names) != len(named):
            raise InputError(
                f"--name needs a different name for each of the embeddings: {', '.join(named)}."
            )
        named = dict(zip(names, named.values(), strict=True))

    points = rows = align(table, *named.values(), match=match)
    if queries:
        rows = align(
            *_read_queries(queries, [data, *specs], for_data, for_embeddings, len(named)),
            match=match,
        )
    if labels is not None:
        file, column = split_part(labels)
        own = column and any(split_part(spec)[0] == file for spec in (data, *specs, *queries))
        for tables in (points, rows):
            tables[:] = [
                without_column(one, column if own and column else labels) for one in tables
            ]
        labels = find_labels(
            labels, rows, by_position=match == "position", encoding=for_data.encoding
        )

    for one, asked in zip(points, rows, strict=True):  # before --dims hides it
        if one.shape[1:] != asked.shape[1:] and not one.distances:
            raise InputError(
                f"The queries in {asked.source} have {count(asked.shape[1], 'column')}, but "
                f"{one.source} has {one.shape[1]:,}."
            )

    def cut(tables: list[Table]) -> tuple[Table, dict[str, Table]]:
        first, *rest = tables
        return first if data_dims is None else first_columns(first, data_dims), {
            f"{name}[:{p}]" if len(dims) > 1 or alone else name: one
            if p is None
            else first_columns(one, p)
            for name, one in zip(named, rest, strict=True)
            for p in dict.fromkeys(dims or [None])
        }

    table, prefixes = cut(points)
    each = (metric for metric in metrics for _ in dict.fromkeys(dims or [None]))
    embeddings = {
        name: one if metric == "euclidean" or is_precomputed(metric) else _with_metric(one, metric)
        for (name, one), metric in zip(prefixes.items(), each, strict=True)
    }
    return Inputs(table, embeddings, cut(rows) if queries else None, labels)


def _holds_embeddings(source: Source) -> bool:
    with blaming(source):
        return format_of(source) == "h5ad"


def _read(spec: str, metric: str, overrides: Overrides) -> Table:
    given = replace(overrides, distances=True) if is_precomputed(metric) else overrides
    return read_source(Source(spec, given))


def _with_metric(table: Table, metric: str) -> Points:
    if table.distances:
        raise InputError(
            f"{table.source} holds distances, so the metric {metric!r} cannot apply to it."
        )
    return Points(table, metric=metric)


def _one_for_each(flag: str, given: Any, number: int) -> list[str]:
    if len(given) not in (1, number):
        raise InputError(
            f"{flag} is given {len(given)} times for {count(number, 'embedding')}. "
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

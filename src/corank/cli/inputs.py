"""The files of `assess`, `diff` and `explore`: read, and handed to the library's door."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from corank._base.archive import kind_of_archive
from corank._base.checks import AUTO, without_auto
from corank._base.errors import InputError
from corank._base.text import count, visible
from corank._inputs.given import ColumnOrFile, Given, Input, WithMetric
from corank._inputs.prepare import as_problem
from corank._inputs.problem import Problem
from corank._inputs.settle import Settled, settle
from corank._spaces.metrics import is_precomputed
from corank._spaces.spaces import Neighbours, Points
from corank.cli.names import name_files
from corank.cli.reading import EMBEDDING, take_overrides
from corank.cli.terminal import say
from corank.io.qrels import read_qrels
from corank.io.reading import holds_embeddings, read_own_embeddings, read_source
from corank.io.source import STANDARD_INPUT, Overrides, Source, split_part
from corank.io.tables.map_columns import without_maps
from corank.io.tables.table import Table, first_columns


class Inputs(NamedTuple):
    given: Given
    settled: Settled

    def problem(self) -> Problem:
        return as_problem(self.settled, self.given)


class _Flags(NamedTuple):
    """The command's options that concern its files. A command may lack some."""

    for_data: Overrides
    for_embeddings: Overrides
    match: str
    data_dims: int | None = None
    dims: tuple[int, ...] = ()
    metrics: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    queries: tuple[str, ...] = ()
    labels: str | None = None
    batch: str | None = None
    relevance: str | None = None
    neighbours: bool | None = None
    embedding_neighbours: bool | None = None


def read_inputs(
    data: str,
    specs: list[str],
    options: dict[str, Any],
    *,
    quiet: bool,
    needs_embeddings: bool = True,
) -> Inputs:
    """Takes the flags that concern the files from `options`, and says how each file was read."""
    takes_lists = "neighbours" in options
    flags = _take_flags(options)
    typed = [
        data,
        *specs,
        *flags.queries,
        *filter(None, [flags.labels, flags.batch, flags.relevance]),
    ]
    if [split_part(spec)[0] for spec in typed].count(STANDARD_INPUT) > 1:
        raise InputError("Standard input can be read only once.")

    source = Source(data, flags.for_data)
    of_itself = not specs and bool(flags.dims) and not holds_embeddings(source)
    if of_itself:
        table = replace(without_maps(read_source(source)), columns_chosen=True)
        named = {name_files([data])[0]: table}
        metrics = flags.metrics or (options["metric"],)
        flags = flags._replace(metrics=metrics, neighbours=False, embedding_neighbours=False)
    else:
        table, named = _read_tables(source, specs, flags, needs_embeddings=needs_embeddings)
    given = Given(
        data=_as_stated(table, options["metric"], flags.neighbours),
        embeddings=_embeddings(named, flags),
        metric=options["metric"],
        labels=flags.labels and ColumnOrFile(flags.labels, flags.for_data.encoding),
        batch=flags.batch and ColumnOrFile(flags.batch, flags.for_data.encoding),
        queries=_read_queries(flags, len(named) if set(specs) <= {data} else 0),
        relevance=flags.relevance and read_qrels(flags.relevance, flags.for_data.encoding),
        match=flags.match,
        scale=options.get("scale", False),
        drop_missing=options.get("drop_missing", False),
        takes_lists=takes_lists,
        shows_notes=True,
    )
    if any(map(_holds_small_vectors, specs)):
        from corank._jobs.small_inputs import with_small_vectors_decoded

        given = with_small_vectors_decoded(given)
    settled = _with_first_columns(settle(given), flags, of_itself=of_itself)
    if not quiet:
        for line in settled.how_read():
            say(line)
    return Inputs(given, settled)


def _take_flags(options: dict[str, Any]) -> _Flags:
    overrides = take_overrides(options), take_overrides(options, EMBEDDING)
    flags = _Flags(*overrides, **{n: options.pop(n) for n in _Flags._fields if n in options})
    drops = options.get("drop_missing", False)  # in lists too, NaN stands for none
    return flags._replace(
        for_data=replace(
            flags.for_data,
            allow_missing=drops or bool(flags.neighbours),
            all_components=flags.data_dims is not None,
        ),
        for_embeddings=replace(
            flags.for_embeddings, allow_missing=drops or bool(flags.embedding_neighbours)
        ),
    )


def _read_tables(
    data: Source, specs: list[str], flags: _Flags, *, needs_embeddings: bool
) -> tuple[Table, dict[str, Any]]:
    if specs:
        metrics = _one_for_each(flags.metrics, len(specs))
        table = read_source(data)
        named = dict[str, Any]()
        for name, spec, metric in zip(name_files(specs), specs, metrics, strict=True):
            overrides = flags.for_embeddings
            if is_precomputed(metric):
                overrides = replace(overrides, distances=True)
            named[name] = _read_embedding(spec, overrides)
        return table, named
    if holds_embeddings(data):
        return read_own_embeddings(data, at_least_one=needs_embeddings)
    if needs_embeddings:
        raise data.error("name an embedding after the data. Only an AnnData holds both.")
    return read_source(data), {}


def _holds_small_vectors(spec: str) -> bool:
    file, part = split_part(spec)
    return part in (None, "vectors") and Path(file).is_file() and kind_of_archive(file) == "vectors"


def _read_embedding(spec: str, overrides: Overrides) -> Any:
    if not _holds_small_vectors(spec):
        return read_source(Source(spec, overrides))
    from corank._results.small_vectors import SmallVectors

    return SmallVectors.load(split_part(spec)[0])


def _embeddings(named: dict[str, Any], flags: _Flags) -> dict[str, Any]:
    if flags.names and not len(set(flags.names)) == len(flags.names) == len(named):
        raise InputError(
            f"--name needs a different name for each of the embeddings: {', '.join(named)}."
        )
    metrics = _one_for_each(flags.metrics, len(named))
    return {
        name: _as_stated(table, metric, flags.embedding_neighbours)
        for name, table, metric in zip(flags.names or named, named.values(), metrics, strict=True)
    }


def _as_stated(table: Any, metric: str, is_lists: bool | None) -> Any:
    if not isinstance(table, Table):  # small vectors know their own metric
        return table
    if is_lists:
        return Neighbours(table)
    if is_lists is not None and not table.distances:
        return Points(table, metric=metric)
    return WithMetric(table, metric)


def _one_for_each(metrics: tuple[str, ...], number: int) -> list[str]:
    given = [without_auto(metric) for metric in metrics or [AUTO]]
    if len(given) not in (1, number):
        raise InputError(
            f"--embedding-metric is given {len(given)} times for {count(number, 'embedding')}. "
            "Give it once, or once for each."
        )
    return given * (number // len(given))


def _read_queries(flags: _Flags, n_sharing: int) -> list[Table] | None:
    """So many embeddings are the data's own file, and take its queries."""
    if not flags.queries:
        return None
    first, *others = flags.queries
    tables = [read_source(Source(first, replace(flags.for_data, distances=False)))]
    if not others:
        return tables * (1 + n_sharing)
    plain = replace(flags.for_embeddings, distances=False)
    return tables + [read_source(Source(spec, plain)) for spec in others]


def _with_first_columns(settled: Settled, flags: _Flags, *, of_itself: bool) -> Settled:
    """--data-dims and --dims."""
    if flags.dims and any(one.is_lists for one in settled.inputs):
        raise InputError("Lists of neighbours do not go with --dims.")
    widths = dict.fromkeys(flags.dims or [None])
    embeddings = {}
    for name, one in settled.embeddings.items():
        for width in widths:
            own = f"{name}[:{width}]" if len(widths) > 1 or of_itself else name
            title = one.title if own == name else f"the embedding '{visible(own)}'"
            embeddings[own] = replace(_first_columns(one, width), title=title)
    return replace(
        settled, data=_first_columns(settled.data, flags.data_dims), embeddings=embeddings
    )


def _first_columns(one: Input, width: int | None) -> Input:
    if width is None:
        return one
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


def first_columns_of_data(settled: Settled, width: int | None) -> Settled:
    return replace(settled, data=_first_columns(settled.data, width))

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import click

from corank._assess.flags import (
    checked_plots,
    print_result,
    result_plots,
    write_plots,
    write_report,
)
from corank._core.archive import kind_of_archive
from corank._core.checks import DEFAULT_METRIC
from corank._core.errors import InputError
from corank._core.problem import Problem
from corank._core.spaces.metrics import is_precomputed
from corank._core.spaces.spaces import Neighbours, Points
from corank._core.text import count, visible
from corank._read.given import ColumnOrFile, Given, Input, WithMetric
from corank._read.judgements import read_qrels
from corank._read.opening import name_files
from corank._read.prepare import as_problem
from corank._read.reading import holds_embeddings, read_own_embeddings, read_source
from corank._read.settle import Settled, settle
from corank._read.source import STANDARD_INPUT, Overrides, Source, split_part
from corank._read.table import Table, first_columns
from corank._read.tables.shapes import without_maps
from corank._show.flags import EMBEDDING, Plot, take_overrides
from corank._show.outputs import REPORT
from corank._show.terminal import (
    Output,
    check_outputs,
    force_option,
    json_option,
    say,
    typed_provenance,
    verbose_option,
)

_ORIGIN = (
    "The data is scikit-learn's copy of Alpaydin and Kaynak's handwritten digits, 8 x 8 pixels "
    "each. The command 'corank demo' repeats this."
)


@click.command(short_help="Try corank on three maps of handwritten digits.")
@json_option
@verbose_option
@click.option("--report", type=click.Path(), help="Write an HTML report to explore.")
@force_option
def demo(as_json: bool, verbose: bool, report: str | None, force: bool) -> None:
    """Assess PCA, Isomap and t-SNE of scikit-learn's handwritten digits."""
    from sklearn.datasets import load_digits
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE, Isomap

    from corank import compare
    from corank._assess.results import with_provenance

    check_outputs([Output("--report", report, REPORT)], [], force=force)
    digits, labels = load_digits(return_X_y=True)
    reducers = {
        "PCA": PCA(2, random_state=0),
        "Isomap": Isomap(n_neighbors=12),
        "t-SNE": TSNE(max_iter=500, random_state=0),
    }
    embeddings = {}
    for name, reducer in reducers.items():
        say(f"Embedding {len(digits):,} digits with {name}...")
        embeddings[name] = reducer.fit_transform(digits)
    result = compare(digits, embeddings, k=[12, 100], labels=labels, controls=True, structure=True)
    sources = {"the data": "sklearn.datasets.load_digits()"}
    sources |= {
        f"the embedding {name}": f"scikit-learn's {one!r}" for name, one in reducers.items()
    }
    inputs = [{"role": role, "source": source, "notes": []} for role, source in sources.items()]
    result = with_provenance(result, origin=_ORIGIN, **typed_provenance(inputs))
    try:
        write_report(result, report, force=force)
    finally:
        print_result(result, as_json=as_json, verbose=verbose)


@click.command(short_help="Make a report or figures from a saved run.")
@click.argument("run", type=click.Path())
@click.option(
    "--output",
    "-o",
    type=click.Path(),
    help="The HTML file.  [default: RUN's name with .html, unless only figures are asked for]",
)
@result_plots
@force_option
def report(run: str, output: str | None, plots: list[Plot], force: bool) -> None:
    """Make the report, or figures, from a RUN that `assess --save` wrote."""
    from corank import load
    from corank._assess.record import record_of

    if output is None and not plots:
        output = str(Path(run).parent / f"{Path(run).stem}.html")
    check_outputs([Output("--output", output, REPORT), *checked_plots(plots)], [run], force=force)
    result = load(run)
    write_report(result, output, force=force)
    write_plots(record_of(result), plots, force=force)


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
        from corank._assess.assess import with_small_vectors_decoded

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
        table, named = read_source(data), dict[str, Any]()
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
    from corank._shrink.small_vectors import SmallVectors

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
    given = metrics or [DEFAULT_METRIC]
    if len(given) not in (1, number):
        raise InputError(
            f"--embedding-metric is given {len(given)} times for {count(number, 'embedding')}. "
            "Give it once, or once for each."
        )
    return list(given) * (number // len(given))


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

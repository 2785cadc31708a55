"""Paths and AnnData objects -> tables. All public functions, and so all commands, come this way."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from corank._core.archive import kind_of_archive
from corank._core.arrays import Array, is_sparse
from corank._core.checks import DEFAULT_METRIC, is_chosen
from corank._core.errors import InputError, option, without_repeats
from corank._core.spaces.metrics import MetricLike, is_precomputed
from corank._core.spaces.spaces import Distances, Neighbours, Points
from corank._core.text import count, listing, quoted
from corank._read.alignment import align
from corank._read.columns import only_axes
from corank._read.formats.annotated import Cells
from corank._read.given import (
    DATA,
    ColumnOrFile,
    Embeddings,
    File,
    Given,
    Kind,
    Origin,
    OwnMaps,
    Purpose,
    QueryFiles,
    WithMetric,
    as_input,
)
from corank._read.origins.parts import naming
from corank._read.origins.tables import CellFile
from corank._read.reading import has_part, holds_embeddings, names_a_part, open_cells, read_source
from corank._read.source import (
    IN_MEMORY,
    STANDARD_INPUT,
    Overrides,
    Source,
    blaming,
    files_kept_open,
    path_of,
    split_part,
)
from corank._read.table import Table
from corank._read.tables.shapes import without_maps


class SmallVectorsFile(NamedTuple):
    """Stands for the codes that `shrink` saved, until `_shrink` decodes them."""

    path: str


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def is_file(spec: str) -> bool:
    """Whether a text names a file that exists, perhaps with a part of it."""
    return os.path.isfile(path_of(spec))


def _as_unnamed(embeddings: Any, own_maps: OwnMaps) -> Embeddings | None:
    """Turn None, a path or a key, or a list of those, into `Embeddings`.

    Anything else gives None.
    """
    if isinstance(embeddings, Embeddings):
        return embeddings
    if embeddings is None:
        return Embeddings(own_maps=own_maps)
    if is_path(embeddings):
        return Embeddings((os.fsdecode(embeddings),))
    if isinstance(embeddings, Mapping) or not isinstance(embeddings, Iterable):
        return None
    specs = list(embeddings)
    if specs and all(map(is_path, specs)):
        return Embeddings(tuple(map(os.fsdecode, specs)))
    return None


def with_embeddings(given: Given, embeddings: Any, own_maps: OwnMaps = OwnMaps.ALL) -> Given:
    """Take the argument `embeddings` of a public function, in any of its forms."""
    if (unnamed := _as_unnamed(embeddings, own_maps)) is not None:
        return replace(given, unnamed=unnamed)
    if not isinstance(embeddings, Mapping) or (not embeddings and own_maps is OwnMaps.ALL):
        raise InputError(f'Give the {given.noun}s by name, such as {{"first": A, "second": B}}.')
    if not all(isinstance(name, str) for name in embeddings):
        raise InputError(f"The names of {given.noun}s must be strings, not {list(embeddings)!r}.")
    return replace(given, embeddings=embeddings)


def opened(given: Given) -> Given:
    """Read all that is given as a path or an AnnData. Each file is opened once."""
    data = _as_file(given.data, Overrides())
    caller = data.caller if isinstance(data, File) else given.caller
    given = replace(
        given,
        data=data,
        caller=caller,
        labels=_as_labels(given.labels),
        labellings={name: _as_labels(one) for name, one in given.labellings.items()},
        batch=_as_labels(given.batch),
    )
    if not _needs_opening(given):
        return given
    _check_standard_input(given)
    with files_kept_open():
        return _Opening(given).opened()


@contextmanager
def cells_of(data: Any, part: str | None = None) -> Iterator[CellFile | None]:
    """Open an AnnData or a file of cells for its parts. Any other data gives None."""
    file = _as_file(data, Overrides())
    if hasattr(data, "obsm"):
        yield CellFile(Cells(data, Source(IN_MEMORY, Overrides())), part)
        return
    if isinstance(file, File) and file.spec != STANDARD_INPUT and path_of(file.spec).exists():
        source = Source(file.spec, file.overrides)
        source.part = source.part or part
        with files_kept_open():
            if holds_embeddings(source):
                with open_cells(source, []) as cells, blaming(source):
                    yield cells
                return
    if part is not None:
        raise InputError(f"{option('representation')} needs an AnnData.")
    yield None


def _as_file(value: Any, overrides: Overrides) -> Any:
    return File(os.fsdecode(value), overrides) if is_path(value) else value


def _as_labels(labels: Any) -> Any:
    """Wrap the path of a file of labels, and leave other labels as they are.

    A text names a column, unless there is such a file.
    """
    if isinstance(labels, os.PathLike) or (isinstance(labels, str) and is_file(labels)):
        return ColumnOrFile(os.fsdecode(labels), None)
    return labels


def _is_wrapper(value: Any) -> bool:
    return isinstance(value, Points | Distances | Neighbours)


def _needs_opening(given: Given) -> bool:
    if given.unnamed or given.representation or isinstance(given.queries, QueryFiles):
        return True
    values = [given.data, *given.embeddings.values(), *(given.queries or ())]
    contents = [value.values if _is_wrapper(value) else value for value in values]
    return any(is_path(x) or isinstance(x, File) or hasattr(x, "obsm") for x in contents)


def _check_standard_input(given: Given) -> None:
    named = (given.data, *given.all_labels)
    specs = [one.spec for one in named if isinstance(one, File | ColumnOrFile)]
    specs += given.unnamed.specs if given.unnamed else ()
    specs += given.queries.specs if isinstance(given.queries, QueryFiles) else ()
    specs += [given.relevance] if isinstance(given.relevance, str) else []
    if [split_part(spec)[0] for spec in specs].count(STANDARD_INPUT) > 1:
        raise InputError("Standard input can be read only once.")


class _Opening:
    """The reading of one call's inputs."""

    def __init__(self, given: Given) -> None:
        self._given = given
        self._unnamed = given.unnamed or Embeddings()
        file = given.data if isinstance(given.data, File) else File(IN_MEMORY)
        self._is_lists = file.is_lists
        # In lists of neighbours too, NaN stands for none.
        self._for_data = replace(
            file.overrides,
            allow_missing=given.drop_missing or bool(file.is_lists),
            all_components=given.data_dims is not None,
            shows_progress=given.caller is not None and not given.caller.is_quiet,
            may_be_lists=given.takes_lists and file.is_lists is not False,
            are_lists=bool(file.is_lists),
        )
        if is_precomputed(given.metric):
            self._for_data = replace(self._for_data, distances=True)
        self._for_embeddings = replace(
            self._unnamed.overrides,
            allow_missing=given.drop_missing or bool(self._unnamed.are_lists),
            may_be_lists=given.takes_lists and self._unnamed.are_lists is not False,
            are_lists=bool(self._unnamed.are_lists),
        )
        self._source = None
        if isinstance(given.data, File):
            self._source = Source(file.spec, self._for_data)
            self._source.part = self._source.part or given.representation

    def opened(self) -> Given:
        given = self._given
        takes_own_maps = given.unnamed is not None and not given.unnamed.specs
        if takes_own_maps and given.dims and not self._holds_cells:
            return self._with_own_columns()
        specs = {spec: spec for spec in self._unnamed.specs} | dict(given.embeddings)
        keys = [spec for spec in specs.values() if self._is_key(spec)]
        origins: dict[str, Origin] = {}
        if self._reads_cells(has_keys=takes_own_maps or bool(keys)):
            data, embeddings, origins = self._of_cells(None if takes_own_maps else keys)
        else:
            data = self._plain_data(needs_maps=takes_own_maps)
            embeddings, _ = self._embeddings({})
        if self._is_lists is not None:
            data = _as_stated(data, given.metric, self._is_lists)
        is_own_file = isinstance(given.data, File) and set(specs) <= {given.data.spec}
        queries = self._queries(len(embeddings) if is_own_file else 0)
        return self._done(data=data, embeddings=embeddings, queries=queries, origins=origins)

    def _done(self, **changes: Any) -> Given:
        return replace(self._given, unnamed=None, representation=None, **changes)

    @cached_property
    def _holds_cells(self) -> bool:
        if self._source is None:
            return hasattr(self._given.data, "obsm")
        return holds_embeddings(self._source)

    def _is_key(self, spec: Any) -> bool:
        """Whether a text names an entry of the data's own cells, and no file."""
        if not isinstance(spec, str) or "::" in spec or spec == STANDARD_INPUT:
            return False
        if hasattr(self._given.data, "obsm"):
            return spec in self._given.data.obsm or not path_of(spec).exists()
        if path_of(spec).exists() or not self._holds_cells:
            return False
        assert self._source is not None
        return has_part(self._source, spec)

    def _reads_cells(self, *, has_keys: bool) -> bool:
        """Whether the data is cells, and more is needed of them than a part that is named."""
        if self._source is None:
            return self._holds_cells
        if not self._holds_cells or has_keys:
            return self._holds_cells
        return self._given.purpose is not Purpose.USUAL and not names_a_part(self._source)

    def _plain_data(self, *, needs_maps: bool) -> Any:
        if needs_maps and self._unnamed.own_maps is OwnMaps.ALL:
            if self._source is None:
                raise InputError("Give an embedding too. Only an AnnData holds both.")
            raise self._source.error(
                "name an embedding after the data. Only an AnnData holds both."
            )
        if self._source is not None:
            return read_source(self._source)
        if self._given.representation is not None:
            raise InputError(f"{option('representation')} needs an AnnData.")
        return _read(self._given.data, self._for_data)

    def _of_cells(self, keys: list[str] | None) -> tuple[Table, dict[str, Any], dict[str, Origin]]:
        """Read the data, the embeddings and their origins. Without keys, the maps are found."""
        given = self._given
        own_maps = self._unnamed.own_maps
        with self._opened_cells(keys or []) as file:
            with self._blaming():
                if keys is not None:
                    maps = {key: file.embedding(key) for key in keys}
                else:
                    maps = file.own_maps(at_least_one=own_maps is OwnMaps.ALL)
                    maps = file.of_main_source(maps) if own_maps is OwnMaps.ANY else maps
            embeddings, own_keys = self._embeddings(maps)
            with self._blaming():
                if given.purpose is Purpose.CLUSTERS:
                    return file.data_of_clusters(_names_of_labels(given)), embeddings, {}
                is_open = file.part is None and given.queries is None and not self._is_lists
                are_brought = given.purpose is Purpose.ALL_MAPS and keys is not None
                if not (
                    (given.purpose is Purpose.EACH_MAP or are_brought) and is_open and embeddings
                ):
                    return file.data(), embeddings, {}
                origins = {}
                for name, one in embeddings.items():
                    key = own_keys.get(name)
                    places = _places(one, file, given.match) if key is None else _own(maps[key])
                    origins[name] = file.origin_of(places, name, key)
        first = next(iter(origins.values()))
        if are_brought and any(one.data is not first.data for one in origins.values()):
            made = listing(
                [f"{quoted(name)} from {one.description}" for name, one in origins.items()]
            )
            raise InputError(
                f"The maps were made from different data: {made}. Give those of one source, or "
                f"name the data, as in {naming(file.cells, str(first.part))}"
            )
        return first.data, embeddings, origins

    def _opened_cells(self, keys: list[str]) -> AbstractContextManager[CellFile]:
        # One embedding may be the source of another, unless all are held against the same data.
        excluded = [] if self._given.purpose is Purpose.EACH_MAP else keys
        if self._source is not None:
            return open_cells(self._source, excluded)
        cells = Cells(self._given.data, Source(IN_MEMORY, self._for_data))
        return nullcontext(CellFile(cells, self._given.representation, excluded))

    def _blaming(self) -> AbstractContextManager[None]:
        return nullcontext() if self._source is None else blaming(self._source)

    def _embeddings(self, maps: dict[str, Table]) -> tuple[dict[str, Any], dict[str, str]]:
        """Read the embeddings by name. Also returns the keys of those that are among `maps`."""
        given = self._given
        if given.unnamed is None:
            specs = dict(given.embeddings)
            embeddings = {
                name: self._embedding(spec, maps, given.embedding_metric)
                for name, spec in specs.items()
            }
        else:
            specs = self._named_specs(maps)
            embeddings = {}
            for (name, spec), metric in zip(specs.items(), self._metrics(len(specs)), strict=True):
                table = self._embedding(spec, maps, metric)
                embeddings[name] = _as_stated(table, metric, given.unnamed.are_lists)
        keys = {
            name: spec for name, spec in specs.items() if isinstance(spec, str) and spec in maps
        }
        return embeddings, keys

    def _named_specs(self, maps: dict[str, Table]) -> dict[str, str]:
        """Name the embeddings that came without names."""
        unnamed = self._unnamed
        if not unnamed.specs and unnamed.own_maps is OwnMaps.USUAL:
            maps = _usual_map(maps)
        specs = list(unnamed.specs or maps)
        usual = [
            spec if spec in maps else name
            for spec, name in zip(specs, name_files(specs), strict=True)
        ]
        if unnamed.names and not len(set(unnamed.names)) == len(unnamed.names) == len(specs):
            raise InputError(
                f"{option('name')} needs a different name for each of the embeddings: "
                f"{', '.join(usual)}."
            )
        return dict(zip(unnamed.names or usual, specs, strict=True))

    def _metrics(self, number: int) -> list[MetricLike]:
        given: list[MetricLike] = [*self._unnamed.metrics] or [self._given.embedding_metric]
        if len(given) not in (1, number):
            raise InputError(
                f"{option('embedding_metric')} is given {len(given)} times for "
                f"{count(number, 'embedding')}. Give it once, or once for each."
            )
        return given * (number // len(given))

    def _embedding(self, value: Any, maps: dict[str, Table], metric: MetricLike) -> Any:
        if isinstance(value, str) and value in maps:
            return maps[value]
        if is_path(value) and _holds_small_vectors(os.fsdecode(value)):
            return SmallVectorsFile(split_part(os.fsdecode(value))[0])
        if is_precomputed(metric):
            return _read(value, replace(self._for_embeddings, distances=True))
        return _read(value, self._for_embeddings)

    def _with_own_columns(self) -> Given:
        """With `dims` and no embedding, the data's own first columns are assessed."""
        given = self._given
        if self._source is None:
            name = "data"
            data = _read(given.data, self._for_data)
            data = as_input(data, DATA, given.metric, guesses=True, is_data=True).table
        else:
            name = name_files([given.data.spec])[0]
            data = read_source(self._source)
        table = replace(without_maps(data), columns_chosen=True)
        (metric,) = self._metrics(1)
        name = next(iter(self._unnamed.names), name)
        embedding = _as_stated(table, metric if is_chosen(metric) else given.metric, False)
        return self._done(
            data=_as_stated(table, given.metric, False),
            embeddings={name: embedding},
            queries=self._queries(1),
            is_cut_from_data=True,
        )

    def _queries(self, n_sharing: int) -> list[Any] | None:
        """Read the queries. So many embeddings are the data's own columns, and take its queries."""
        if self._given.queries is None:
            return None
        given = self._given.queries
        first, *others = given.specs if isinstance(given, QueryFiles) else given
        first = _read(first, replace(self._for_data, distances=False, may_be_lists=False))
        if not others:
            return [first] * (1 + n_sharing)
        plain = replace(self._for_embeddings, distances=False, may_be_lists=False)
        return [first, *(_read(one, plain) for one in others)]


def _names_of_labels(given: Given) -> list[str]:
    specs = (one.spec if isinstance(one, ColumnOrFile) else one for one in given.all_labels)
    return [spec for spec in specs if isinstance(spec, str)]


def _own(embedding: Table) -> Array | None:
    """The coordinates of an entry of the cells, which are in their order already."""
    return None if is_sparse(embedding.values) else np.asarray(embedding.values)


def _places(embedding: Any, file: CellFile, match: str) -> Array | None:
    """Put an embedding's coordinates in the order of the cells, with NaN for those that it lacks.

    It is None where that cannot be done. The error for that is raised when the rows are settled.
    """
    if isinstance(embedding, SmallVectorsFile):
        return None
    cells = file.cells.row_numbers()
    try:
        with without_repeats():
            one = as_input(embedding, "the embedding", DEFAULT_METRIC, guesses=True)
            cells, table = align(cells, only_axes(one.table, cells), match=match)
    except InputError:
        return None
    if one.kind is not Kind.POINTS or table.holds_lists or is_sparse(table.values):
        return None
    places = np.full((len(file.cells.obs), *table.shape[1:]), np.nan)
    places[cells.values[:, 0]] = table.values
    return places.reshape(len(places), -1)


def _read(value: Any, overrides: Overrides) -> Any:
    """Read a path, also within `Points`, `Distances` or `Neighbours`. Leave all else as it is."""
    if is_path(value):
        return read_source(Source(os.fsdecode(value), overrides))
    if not (_is_wrapper(value) and is_path(value.values)):
        return value
    is_distances = isinstance(value, Distances)
    wrapper = copy(value)
    are_lists = isinstance(value, Neighbours)
    overrides = replace(
        overrides, distances=is_distances, may_be_lists=are_lists, are_lists=are_lists
    )
    wrapper.values = _read(value.values, overrides)
    return wrapper


def _as_stated(table: Any, metric: MetricLike, is_lists: bool | None) -> Any:
    if not isinstance(table, Table):  # small vectors know their own metric
        return table
    if is_lists:
        return Neighbours(table)
    if is_lists is not None and not table.distances:
        return Points(table, metric=metric if is_chosen(metric) else DEFAULT_METRIC)
    return WithMetric(table, metric)


def _holds_small_vectors(spec: str) -> bool:
    file, part = split_part(spec)
    return part in (None, "vectors") and Path(file).is_file() and kind_of_archive(file) == "vectors"


def _usual_map(maps: dict[str, Table]) -> dict[str, Table]:
    """Keep the first map of two columns, and a UMAP before all others."""
    flat = [name for name, table in maps.items() if table.shape[1] == 2]
    flat.sort(key=lambda name: "umap" not in name.lower())
    return {name: maps[name] for name in flat[:1]}


def name_files(specs: list[str]) -> list[str]:
    """Name each by its part or its file. Where several share that, by what tells them apart."""
    pieces = [_pieces(spec) for spec in specs]
    names = []
    for own in pieces:
        rivals = [other for other in pieces if other[0] == own[0] and other != own]
        differing = [piece for piece in own if not all(piece in other for other in rivals)]
        names.append("/".join(reversed(differing)) or own[0])
    totals = Counter(names)
    seen = Counter[str]()
    for position, name in enumerate(names):
        seen[name] += 1
        names[position] = f"{name} ({seen[name]})" if totals[name] > 1 else name
    return names


def _pieces(spec: str) -> list[str]:
    """The pieces that could name a file, from the most particular to the most general."""
    file, part = split_part(spec)
    path = Path("stdin" if file == STANDARD_INPUT else file)
    name = Path(os.path.basename(os.path.abspath(path)).removesuffix(".gz"))
    # A name goes into every output, so the folders of an absolute path stay out of it.
    is_absolute = path.expanduser().is_absolute()
    folders = [] if is_absolute else [part for part in path.parts[-2::-1] if part != ".."]
    # Cell Ranger writes umap/2_components/projection.csv.
    if name.stem == "projection" and path.parent.name.endswith("_components"):
        name = Path(path.parent.parent.name or name.stem).with_suffix(name.suffix)
    pieces = [name.stem, name.suffix.lstrip("."), *folders]
    return pieces if part is None else [part, *pieces]

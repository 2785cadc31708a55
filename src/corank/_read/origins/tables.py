"""The tables of a file of cells: its maps, and the data that each is judged against."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from corank._core.arrays import Array, is_sparse
from corank._core.errors import DamageError, InputError, option, warn
from corank._core.spaces.spaces import MAP_DIMENSIONS
from corank._core.text import count, listing, quoted, some, visible
from corank._read.formats.annotated import Cells, short_name
from corank._read.given import Origin, described, origin_sentence
from corank._read.origins.choice import Choice, Chooser
from corank._read.origins.parts import Reading, is_embedding_key, is_map_key
from corank._read.table import About, Note, Table, first_columns, noted, take_columns
from corank._read.tables.shapes import find_maps

_SETTINGS = {
    "X_umap": {
        "neighbors": ["n_neighbors"],
        "umap": ["min_dist", "spread", "a", "b", "random_state"],
    },
    "X_tsne": {"tsne": ["perplexity", "early_exaggeration", "learning_rate"]},
}


class CellFile:
    """A file of cells, or an AnnData. `part` is the data, if the user has named it.

    `excluded` are entries that are being judged, and `finish` completes each table of data.
    """

    def __init__(
        self,
        cells: Cells,
        part: str | None,
        excluded: Collection[str] = (),
        finish: Callable[[Table], Table] = lambda table: table,
    ) -> None:
        self.cells = cells
        self._of_maps = copy(cells)  # the user's choice of columns is for the data alone
        self._of_maps.source = copy(cells.source)
        self._of_maps.source.overrides = replace(cells.source.overrides, columns=None)
        self.part = part or cells.only_part
        self._chooser = Chooser(cells, {cells.find(key) for key in excluded})
        self._finish = finish
        self._tables: dict[object, Table] = {}
        self._left_out: dict[str, list[str]] = {}  # keys of obsm, by the reason

    def data(self) -> Table:
        """Read the part that was named, or else what the file's usual map was made from."""
        if self.part is None:
            return self._with_sentence(self._main)
        path = self.cells.find(self.part)
        table = replace(self.cells.table(path), origin=self._other_reading_of(path))
        return self._finish(self._with_left_out(table))

    def data_of_clusters(self, labels: Sequence[str]) -> Table:
        if self.part is not None:
            return self.data()
        return self._with_sentence(self._chooser.of_clusters(labels, self._usual_map))

    @cached_property
    def _main(self) -> Choice:
        return self._chooser.of_file(self._usual_map)

    @cached_property
    def _flat(self) -> list[str]:
        """The paths of the entries that are named and shaped like maps."""
        paths = [path for path in self.cells.parts if path.startswith("obsm/")]
        forms = {p: self.cells.form_of(p) for p in paths if is_embedding_key(short_name(p))}
        return [
            path
            for path, (shape, dtype) in forms.items()
            if shape[:1] == (len(self.cells.obs),)
            and len(shape) == 2
            and 0 < shape[1] <= MAP_DIMENSIONS
            and dtype.kind in "iuf"
        ]

    @property
    def _usual_map(self) -> str | None:
        """The map that people would plot: the UMAP of the usual name, or another, or any map."""

        def preference(path: str) -> tuple[bool, ...]:
            return path != "obsm/X_umap", "umap" not in path.lower(), not is_map_key(path)

        return min(self._flat, key=preference, default=None)

    def origin_of(self, places: Array | None, name: str, key: str | None = None) -> Origin:
        """Find an embedding's source. `places` are in the order of the cells, if it has any.

        `key` is its own in this file. Without one, it may still be a copy of one of its maps.
        """
        if places is None:
            choice = self._main
            if not choice.reason:
                choice = choice._replace(reason="the file has no record of it")
        else:
            path = self._path_of(places) if key is None else self.cells.find(key)
            choice = self._chooser.of_map(places, path, name)
        return self._as_origin(choice)

    def _path_of(self, places: Array) -> str | None:
        """The path of the file's own map that these places are a copy of, if there is one."""
        is_known = np.isfinite(places)
        known = places[is_known]
        rounding = 1e-3 * np.ptp(known) if known.size else 0
        for path in self._flat:
            own = self._chooser.values(path)
            if own.shape == places.shape and np.allclose(own[is_known], known, 0, rounding):
                return path
        return None

    def _as_origin(self, choice: Choice) -> Origin:
        reading = choice.reading
        overrides = self.cells.source.overrides
        if overrides.all_components or overrides.columns is not None:
            reading = reading._replace(columns=None)
        if reading.key not in self._tables:
            self._tables[reading.key] = self._finish(self._with_left_out(self._table_of(reading)))
        table = self._tables[reading.key]
        found = described(short_name(reading.path), choice.reading.columns, reading.metric)
        return Origin(
            table, short_name(reading.path), found, choice.evidence, choice.reason, reading.columns
        )

    def _table_of(self, reading: Reading) -> Table:
        table = self.cells.stored_table(reading.path)
        if reading.columns is not None and reading.columns == tuple(range(len(reading.columns))):
            table = first_columns(table, len(reading.columns))
        elif reading.columns is not None:
            note = f"{len(reading.columns):,} of {count(table.shape[1], 'column')}"
            table = take_columns(table, reading.columns, note)
        return noted(table, Note("chosen as the data", About.CHOICE), noted_metric=reading.metric)

    def _with_sentence(self, choice: Choice) -> Table:
        origin = self._as_origin(choice)
        if not origin.reason:
            return origin.data
        sentence = origin_sentence(origin.description, origin.evidence, origin.reason)
        note = Note(
            origin_sentence(origin.description, origin.evidence, origin.reason, "it")[:-1],
            About.CHOICE,
        )
        return noted(origin.data, note, origin=sentence)

    def _with_left_out(self, table: Table) -> Table:
        for why, keys in self._left_out.items():
            if others := [key for key in keys if not table.source.endswith(f"::{key}")]:
                table = noted(table, Note(f"left out as {why}: {some(others, 10)}", About.LEFT_OUT))
        return table

    def _other_reading_of(self, path: str) -> str | None:
        """Say so if the file records that only some of this part was used, or another metric."""
        overrides = self.cells.source.overrides
        if overrides.of_embedding or overrides.all_components or overrides.columns is not None:
            return None
        readings: dict[str, Reading] = {}
        with suppress(InputError):  # what is wrong with the other parts does not concern this one
            for record in self._chooser.records if path in self._chooser.reduced else ():
                if record.is_sound and record.reading and record.reading.path == path:
                    readings.setdefault(short_name(record.made or "its graph"), record.reading)
        said = [
            f"{visible(made)} was made from {described(short_name(path), one.columns, one.metric)}"
            for made, one in readings.items()
            if one.key != Reading(path).key
        ]
        return (
            f"The data is as you named it, but the file records that {listing(said)}."
            if said
            else None
        )

    def embedding(self, key: str) -> Table:
        return _with_settings(self._of_maps.table(self.cells.find(key)), key, self.cells)

    def own_maps(self, *, at_least_one: bool) -> dict[str, Table]:
        """Read the entries of obsm that are named and shaped like embeddings."""
        cells = self.cells
        data = None if self.part is None else cells.find(self.part)
        found = {}
        for path in (path for path in cells.parts if path.startswith("obsm/") and path != data):
            key = short_name(path)
            table = self._as_embedding(path)
            if isinstance(table, str):
                self._left_out.setdefault(table, []).append(key)
            elif flaw := _flaw_of(table, allow_missing=cells.source.overrides.allow_missing):
                if at_least_one:  # they are all to be judged, and none may pass unmeasured
                    raise cells.source.error(f"{quoted(key)} {flaw}")
                warn(f"{quoted(key)} is left out: it {flaw}")
            else:
                found[key] = _with_settings(table, key, cells)
        if at_least_one and not found:
            raise cells.source.error(
                f"it holds no embedding to compare against "
                f"{short_name(data or self._main.reading.path)}. Its parts are {cells.listing()}."
            )
        return found

    def of_main_source(self, maps: dict[str, Table]) -> dict[str, Table]:
        """Keep the maps that were made from the file's data, and note the others."""
        if self.part is not None:
            return maps
        kept = {}
        for key, table in maps.items():
            choice = self._chooser.of_map(np.asarray(table), self.cells.find(key), key)
            if choice.reading.key == self._main.reading.key:
                kept[key] = table
            else:
                self._left_out.setdefault("made from other data", []).append(key)
        return kept

    def _as_embedding(self, path: str) -> Table | str:
        """Read an entry's table, or say why it is no embedding."""
        key = short_name(path)
        is_reduced = path in self._chooser.reduced
        if is_reduced and self.part is None and not self._has_maps_of_genes:
            return "no maps"
        if not is_embedding_key(key):
            return "no embeddings by their names"
        try:
            table = self._of_maps.table(path)
        except DamageError:
            raise
        except InputError:
            if find_maps(
                [f"{key}_1"]
            ):  # such as X_umap, which nobody would expect to be passed over
                raise
            return "no tables of numbers"
        kind = table.values.dtype.kind
        if (
            is_sparse(table.values)
            or kind == "b"
            or (kind != "f" and table.shape[1] > MAP_DIMENSIONS)
        ):
            return "counts or marks"
        return table

    @property
    def _has_maps_of_genes(self) -> bool:
        """Whether the records show that no reduced part was used, so that each is an embedding."""
        readings = [one.reading for one in self._chooser.records if one.is_sound and one.reading]
        is_scanpy = self.cells.assay is None
        return is_scanpy and bool(readings) and all(one.path == "X" for one in readings)


def _flaw_of(embedding: Table, *, allow_missing: bool) -> str | None:
    others = "name the other embeddings, as in FILE FILE::NAME."
    is_missing = np.isnan(embedding.values).any(axis=1)
    if np.isinf(embedding.values).any() or is_missing.all():
        return f"is infinite, or missing for all cells. Mend it, or {others}"
    if is_missing.any() and not allow_missing:
        return (
            f"has missing values for {count(int(is_missing.sum()), 'cell')}. Leave those out with "
            f"{option('drop_missing', True)} of assess, or {others}"
        )
    return None


def _with_settings(embedding: Table, key: str, cells: Cells) -> Table:
    """Add a note with the settings that Scanpy recorded for this map, for a methods section."""
    said = []
    for step, names in _SETTINGS.get(key, {}).items():
        for name in names:
            value = cells.parameters(step).get(name)
            if isinstance(value, int | float):
                said.append(f"{name}={value:.4g}")
    return noted(embedding, f"made with {', '.join(said)}") if said else embedding

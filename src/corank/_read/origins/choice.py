"""The choice of each map's source: the file's records first, and then the map as a witness."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from corank._core.arrays import Array, as_dense
from corank._core.errors import InputError
from corank._core.graph.tuning import NEIGHBOURS
from corank._core.linear import sample_rows
from corank._core.measures.witness import (
    FEWEST_TO_DOUBT,
    Testimony,
    Witness,
    are_alike,
    has_imprint,
    is_clear,
    is_map_of,
    nearest_of_rows,
    overrules,
)
from corank._core.problem import Evidence
from corank._core.spaces.spaces import MAP_DIMENSIONS
from corank._core.text import some, visible
from corank._read.formats.annotated import Cells, short_name
from corank._read.origins.parts import PRINCIPAL, Reading, is_embedding_key, naming, reduced_parts
from corank._read.origins.records import Record, records_in

# The numbers of components that people choose. The others are tried only beside the best of these.
_USUAL_WIDTHS = (5, 10, 20, 30, 50)
_OTHER_WIDTHS = (4, 6, 7, 8, 12, 15, 25, 40, 75, 100)
_MOST_VALUES = 6_000_000  # of X, for it to be tried beside components within the time allowed
_ANGULAR = ("cosine", "correlation")


class Choice(NamedTuple):
    reading: Reading
    evidence: Evidence
    reason: str  # empty if the file has only one candidate, and there is no map to judge


class Chooser:
    """Chooses among the parts of one file. `excluded` are being judged, and are no source."""

    def __init__(self, cells: Cells, excluded: Collection[str] = ()) -> None:
        self.cells = cells
        self.values = cache(self._values)
        self._excluded = excluded
        self._of_own_map: dict[str, Choice] = {}

    @cached_property
    def reduced(self) -> list[str]:
        return reduced_parts(self.cells)

    @cached_property
    def records(self) -> list[Record]:
        found = records_in(self.cells, self.reduced)
        return [one for one in found if not (one.reading and one.reading.path in self._excluded)]

    @property
    def has_recorded_part(self) -> bool:
        return any(record.reading and record.reading.path for record in self.records)

    @property
    def _graphs(self) -> list[Record]:
        return [record for record in self.records if record.made is None]

    def _values(self, path: str) -> Array:
        values = self.cells.load(path)
        return as_dense(values)

    def of_map(self, places: Array, path: str | None, name: str) -> Choice:
        """Choose a map's source. `path` is its own in the file, or None if it is from elsewhere."""
        if path is None:
            return _Trial(self, places, None, name).choice()
        if path not in self._of_own_map:
            self._of_own_map[path] = _Trial(self, places, path, short_name(path)).choice()
        return self._of_own_map[path]

    def candidates(self, beside: str | None) -> list[str]:
        """List the reduced parts that this entry could be made from."""
        if beside in PRINCIPAL:
            return []
        return [path for path in self.reduced if path != beside and path not in self._excluded]

    def of_file(self, usual_map: str | None) -> Choice:
        """Choose the file's data as a whole: the source of its usual map, or else of its graph."""
        candidates = list(filter(_is_named_as_reduced, self.candidates(None)))
        has_choice = self.records or len(candidates) > 1 or candidates != self.candidates(None)
        if usual_map is not None and has_choice:
            return self.of_map(self.values(usual_map), usual_map, "")
        for record in [*self._graphs, *self.records]:
            if record.is_sound and record.reading:
                return Choice(record.reading, Evidence.RECORDED, record.basis)
        _raise_refusal(self.records)
        if len(candidates) > 1:
            raise _nothing_tells(self.cells, candidates)
        path = candidates[0] if candidates else self.cells.find("X")
        reading = Reading(path, None, _noted_metric(self.records))
        return Choice(reading, Evidence.ASSUMED, _first_flaw(self.records) or "")

    def of_clusters(self, labels: Sequence[str], usual_map: str | None) -> Choice:
        """Choose what the graph of a clustering was made from. `labels` may name columns of obs."""
        graphs = self._graphs
        sound = [record for record in graphs if record.is_sound]
        columns = [name for name in labels if name in self.cells.obs]
        if len(sound) > 1 and columns:
            shares = [self._agreement(record, columns) for record in sound]
            best = int(np.argmax(np.mean(shares, axis=1)))
            if is_clear(shares[best] - shares[0]):
                graphs = [sound[best]._replace(basis="whose graph agrees best with the clusters")]
        if graphs and graphs[0].is_sound and graphs[0].reading:
            return Choice(graphs[0].reading, Evidence.RECORDED, graphs[0].basis)
        _raise_refusal(graphs[:1])
        choice = self.of_file(usual_map)
        reading = choice.reading._replace(metric=_noted_metric(graphs))  # a map's is its own
        if flaw := _first_flaw(graphs[:1]):
            return Choice(reading, Evidence.ASSUMED, flaw)
        return choice._replace(reading=reading)

    def _agreement(self, record: Record, columns: list[str]) -> Array:
        """For some cells, the share of the neighbours in a record's graph of their own cluster."""
        assert record.reading is not None
        values = self.of_reading(record.reading)
        rows = sample_rows(len(values), 500, np.random.default_rng(0))
        k = min(NEIGHBOURS, len(values) // 3)
        near = nearest_of_rows(values, rows, k, by_angle=record.reading.metric in _ANGULAR)
        labellings = (self.cells.obs[name].factorize()[0] for name in columns)
        return np.mean([codes[near] == codes[rows, None] for codes in labellings], axis=(0, 2))

    def of_reading(self, reading: Reading) -> Array:
        values = self.values(reading.path)
        return values if reading.columns is None else values.take(reading.columns, axis=1)

    def is_small(self, path: str) -> bool:
        """Whether a part can be tried whole. Components always can."""
        if path.startswith("obsm/"):
            return True
        return 0 < len(self.cells.obs) * len(self.cells.genes) <= _MOST_VALUES


def _is_named_as_reduced(path: str) -> bool:
    """Any other part, such as `corrected`, is a source only if a record or a map shows it."""
    return is_embedding_key(short_name(path))


def _nothing_tells(cells: Cells, paths: list[str]) -> InputError:
    return cells.source.error(
        f"it holds {some(map(short_name, paths), 9)}, and nothing tells which of them is the data. "
        f"Name it, as in {naming(cells, paths[-1])}"
    )


def _raise_refusal(records: list[Record]) -> None:
    for record in records:
        if record.refusal is not None:
            raise record.refusal


def _first_flaw(records: list[Record]) -> str | None:
    return next((record.flaw for record in records if record.flaw), None)


def _noted_metric(records: list[Record]) -> str | None:
    return next((record.reading.metric for record in records if record.reading), None)


class _Part(NamedTuple):
    reading: Reading  # that would be taken
    at_best: Testimony  # at whichever width the map fits best, so that all parts compete alike


class _Trial:
    """The weighing of all evidence on one map."""

    def __init__(self, chooser: Chooser, places: Array, path: str | None, name: str) -> None:
        self._chooser = chooser
        self._places = places
        self._path = path
        self._is_tsne = "sne" in name.lower()
        is_seurat = chooser.cells.assay is not None
        # Seurat's maps and every t-SNE find their own neighbours, and components need none.
        uses_graph = not (is_seurat or self._is_tsne or path in (*chooser.reduced, *PRINCIPAL))
        own = [record for record in chooser.records if path and record.made == path][:1]
        graphs = [record for record in chooser.records if record.made is None and not is_seurat]
        self._is_named = bool(own)
        self._claims = own or (graphs if uses_graph else [])
        self._sound = {r.reading: r for r in self._claims if r.is_sound and r.reading}
        # A graph that nothing reproduces casts doubt on every map: the components were replaced.
        self._flaw = None
        if not (self._sound or (not own and any(graph.is_sound for graph in graphs))):
            self._flaw = _first_flaw(own or graphs)
        self._metric = _noted_metric(self._claims)
        if is_seurat and not own and "umap" in name.lower():
            self._metric = "cosine"  # the default of RunUMAP
        self._ask = cache(self._testimony)

    @cached_property
    def _witness(self) -> Witness:
        return Witness(self._places)

    @property
    def _is_small(self) -> bool:
        return len(self._witness.points) < FEWEST_TO_DOUBT

    def _undecided(self, reading: Reading, rivals: list[str], reason: str) -> Choice:
        """Assume a source. A small map's best guess is little better than chance, so that stops."""
        reduced = [path for path in rivals if path in self._chooser.reduced]
        if self._is_small and len(reduced) > 1:
            raise _nothing_tells(self._chooser.cells, reduced)
        return Choice(reading, Evidence.ASSUMED, reason)

    def _testimony(self, reading: Reading) -> Testimony:
        values = self._chooser.of_reading(reading)
        return self._witness.on_points(values, by_angle=reading.metric in _ANGULAR)

    def _fit(self, reading: Reading) -> float:
        return float(self._ask(reading).fit.mean())

    def choice(self) -> Choice:
        if not self._sound:
            _raise_refusal(self._claims)
        if self._flaw is None:
            return self._weighed()
        # The map's fit to what is not its source would say nothing of the width.
        noted = self._claims[0].reading if self._claims else None
        if noted is None or not noted.path:
            noted = Reading(self._weighed().reading.path, None, self._metric)
        return Choice(noted, Evidence.ASSUMED, self._flaw)

    def _weighed(self) -> Choice:
        chooser = self._chooser
        claimed = [reading.path for reading in self._sound]
        paths = list(dict.fromkeys([*claimed, *chooser.candidates(self._path)]))
        if not any(path in claimed or _is_named_as_reduced(path) for path in paths):
            paths = list(filter(self._was_fitted_to, paths))  # and are no scores of cell types
        has_only_genes = not paths
        if has_only_genes:
            paths = [chooser.cells.find("X")]
        elif not (chooser.has_recorded_part or self._is_small) and self._can_try_genes():
            paths.append("X")
        if not self._is_named and (linear := self._as_linear(paths)):
            return linear
        if has_only_genes:
            reason = "the file has no record of it, and no components that it could come from"
            return Choice(Reading(paths[0], None, self._metric), Evidence.ASSUMED, reason)
        is_beyond_doubt = len(self._sound) == 1 and self._is_small
        if is_beyond_doubt or not all(map(chooser.is_small, paths)):
            return self._as_recorded(next(iter(self._sound)))
        if not self._witness.can_tell:
            reading = next(iter(self._sound), Reading(paths[0], None, self._metric))
            return self._undecided(reading, paths, "the map has too few points to tell")
        return self._among([self._as_candidate(path) for path in paths])

    def _was_fitted_to(self, path: str) -> bool:
        if self._witness.is_linear_in(self._chooser.values(path)):
            return True
        return self._witness.can_tell and is_map_of(self._as_candidate(path).at_best)

    def _can_try_genes(self) -> bool:
        chooser = self._chooser
        if "X" in chooser.cells.parts and chooser.is_small("X"):
            with suppress(InputError):  # nobody has asked for them
                return chooser.values("X").shape[:1] == self._places.shape[:1]
        return False

    def _as_linear(self, paths: list[str]) -> Choice | None:
        """A linear map has an exact test, and leaves no imprint by which to measure a width."""
        chooser = self._chooser
        for path in filter(chooser.is_small, paths):
            if self._witness.is_linear_in(chooser.values(path)):
                recorded = [reading for reading in self._sound if reading.path == path]
                if recorded:
                    return self._as_recorded(recorded[0])
                reason = "of which the map is a linear function"
                return Choice(Reading(path), Evidence.MEASURED, reason)
        return None

    def _as_recorded(self, reading: Reading) -> Choice:
        return Choice(reading, Evidence.RECORDED, self._sound[reading].basis)

    def _among(self, parts: list[_Part]) -> Choice:
        """Choose among the parts, of which the recorded ones come first."""
        best = max(parts, key=lambda part: part.at_best.fit.mean())
        # Of parts with the same neighbours, such as X and all its components, the first will do.
        best = next(part for part in parts if are_alike(part.at_best, best.at_best))
        if self._is_named and self._sound:
            if not overrules(best.at_best, parts[0].at_best):
                return self._concluded(parts[0])
        elif not has_imprint(best.at_best):
            reason = "the map fits no part of the file clearly"
            return self._undecided(parts[0].reading, [part.reading.path for part in parts], reason)
        level = [best] + [
            rival
            for rival in parts
            if not (
                is_clear(best.at_best.fit - rival.at_best.fit)
                or are_alike(best.at_best, rival.at_best)
            )
        ]
        return self._concluded(best) if len(level) == 1 else self._among_level(level)

    def _among_level(self, parts: list[_Part]) -> Choice:
        """Of parts whose imprints are level, take the one whose neighbours the map keeps best.

        That favours fewer columns, so all are cut to one width.
        """
        readings = [part.reading for part in parts]
        paths = [reading.path for reading in readings]
        best = 0
        if not any(reading.is_of_genes for reading in readings):
            width = min(self._chooser.of_reading(reading).shape[1] for reading in readings)
            kept = [self._ask(one._replace(columns=tuple(range(width)))).kept for one in readings]
            best = int(np.argmax(np.mean(kept, axis=1)))
            if all(is_clear(kept[best] - other) for other in kept if other is not kept[best]):
                return self._concluded(parts[best])
        # Scanpy's UMAP takes this key, so a map that still has it is likely of the latest graph.
        if self._path == "obsm/X_umap" and readings[best] in self._sound and len(self._sound) == 1:
            return self._concluded(parts[best])
        rival = visible(short_name(paths[best - 1]))
        return self._undecided(readings[best], paths, f"the map fits {rival} about as well")

    def _concluded(self, part: _Part) -> Choice:
        """Try the other common metric where no record gives one. A t-SNE would mislead there."""
        reading = part.reading
        reason = "which the map fits best"
        if is_clear(part.at_best.fit - self._ask(reading).fit):
            reason = "though the map leaves the number of components in doubt"
        if reading in self._sound and self._path is not None:
            return self._as_recorded(reading)
        is_open = not (reading in self._sound or self._is_tsne or self._is_small)
        if is_open and reading.metric in (None, "euclidean", "cosine"):
            other = reading._replace(metric=None if reading.metric == "cosine" else "cosine")
            if overrules(self._ask(other), self._ask(reading)):
                reading = other
        return Choice(reading, Evidence.MEASURED, reason)

    def _as_candidate(self, path: str) -> _Part:
        """Start from the likeliest columns of a part, and leave them only for a far better fit."""
        recorded = [reading for reading in self._sound if reading.path == path]
        likeliest = max(recorded, key=self._fit) if recorded else self._unrecorded(path)
        is_exact = bool(recorded) and self._is_named and self._sound[likeliest].has_width
        if is_exact or self._is_small or not self._is_ordered(path):
            return _Part(likeliest, self._ask(likeliest))
        best = max(likeliest, self._best_width(likeliest), key=self._fit)
        # A map that only follows the leading components, as MDS does, fits ever fewer ever better.
        leading = likeliest._replace(columns=tuple(range(MAP_DIMENSIONS)))
        is_peak = all(overrules(self._ask(best), self._ask(one)) for one in (likeliest, leading))
        return _Part(best if is_peak else likeliest, self._ask(best))

    def _is_ordered(self, path: str) -> bool:
        """Whether a part starts with its strong components. People cut no other part."""
        if not path.startswith("obsm/"):
            return False
        values = self._chooser.values(path)[self._witness.points[self._witness.rows]]
        variances = np.nan_to_num(values).var(axis=0, dtype=np.float64)
        return bool(variances[0] > np.median(variances))

    def _unrecorded(self, path: str) -> Reading:
        """Take the columns that another step used, unless all of them clearly fit better."""
        whole = Reading(path, None, self._metric)
        used = [
            whole._replace(columns=record.reading.columns)
            for record in self._chooser.records
            if record.reading and record.reading.path == path
        ]
        best = max(used, key=self._fit, default=whole)
        return whole if is_clear(self._ask(whole).fit - self._ask(best).fit) else best

    def _best_width(self, reading: Reading) -> Reading:
        held = self._chooser.values(reading.path).shape[1]

        def fit(width: int) -> float:
            return self._fit(cut(width))

        def cut(width: int) -> Reading:
            return reading._replace(columns=tuple(range(width)) if width < held else None)

        usual = [*(width for width in _USUAL_WIDTHS if width < held), held]
        best = max(usual, key=fit)
        if fit(best) > self._fit(reading):
            below = max((width for width in usual if width < best), default=0)
            above = min((width for width in usual if width > best), default=held)
            best = max([best, *(x for x in _OTHER_WIDTHS if below < x < above)], key=fit)
        return cut(best)

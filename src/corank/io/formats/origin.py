"""What an AnnData's maps were made from, and which entries of obsm are embeddings."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from corank._base.arrays import is_sparse
from corank._base.errors import DamageError, InputError, warn
from corank._base.text import count, listing, quoted, some, visible
from corank._spaces.metrics import find_metric, metric_names
from corank._spaces.spaces import MAP_DIMENSIONS
from corank.io.formats.annotated import Cells, short_name
from corank.io.formats.graph_evidence import Origin, trace
from corank.io.tables.map_columns import find_maps
from corank.io.tables.table import Table, first_columns, noted

_EMBEDDING_KEY = re.compile(
    r"(?i)X_.*|(?!_).*(umap|t-?sne|pca|phate|pacmap|mde|latent|scvi|harmony|(?<!m)emb"
    r"|diffmap|graph_f[ar]).*"
)
# Named after an embedding, or like one, but something else: arrows, places in tissue, bookkeeping.
_OTHER_KEY = re.compile(
    r"(?i)velocity|spatial|covs|proba|membership|density|loadings|indices|distances"
    r"|counts|expression|variance"
)
_SETTINGS = {
    "X_umap": {
        "neighbors": ["n_neighbors"],
        "umap": ["min_dist", "spread", "a", "b", "random_state"],
    },
    "X_tsne": {"tsne": ["perplexity", "early_exaggeration", "learning_rate"]},
}
_PCA_KEYS = ("X_pca", "PCA", "pca", "X_PCA")  # R's converters write the others


class _Reading(NamedTuple):
    origin: Origin
    reason: str | None  # None where the file has only one candidate


def data_of(cells: Cells, name: str | None, embeddings: Iterable[str] = ()) -> tuple[str, Table]:
    """The part that was named or, without a name, what the maps were made from."""
    if name is not None:
        return (path := cells.find(name)), cells.table(path)
    origin, reason = _agreed_reading(cells, {cells.find(key) for key in embeddings})
    table = cells.stored_table(origin.path)
    if cells.source.overrides.all_components or table.columns_chosen:
        origin = origin._replace(width=None)
    if origin.width is not None and origin.width < table.shape[1]:
        table = first_columns(table, origin.width)
    else:
        origin = origin._replace(width=None)
    if reason is None:
        return origin.path, noted(table, "chosen as the data", noted_metric=origin.metric)
    said = origin._replace(metric=None) if reason.startswith("following") else origin
    sentence = f"The data is {_described(said)}, {reason}."
    note = f"chosen as the data: {_described(origin)}, {reason}"
    return origin.path, noted(table, note, noted_metric=origin.metric, origin=sentence)


def _described(origin: Origin) -> str:
    text = visible(short_name(origin.path))
    if origin.width is not None:
        text = f"the first {count(origin.width, 'component')} of {text}"
    return (
        text if origin.metric in (None, "euclidean") else f"{text} under the {origin.metric} metric"
    )


def _agreed_reading(cells: Cells, excluded: set[str]) -> _Reading:
    """Scanpy notes the neighbours under a key of the user's choice, and t-SNE finds its own."""
    steps = cells.steps()
    if cells.parameters("neighbors") or "obsp/distances" in cells.parts:
        steps = list(dict.fromkeys(["neighbors", *steps]))
    readings = [_reading(cells, step, excluded) for step in steps or ["tsne"]]
    origins = list(dict.fromkeys(_described(one.origin) for one in readings))
    if len(origins) > 1:
        raise cells.source.error(
            f"it has neighbours in {listing(origins)}, and its maps may be made from either. Name "
            f"the data, as in {_example(cells, short_name(readings[0].origin.path))}, with "
            "--data-dims and --metric if it needs them."
        )
    return readings[0]


def _reading(cells: Cells, step: str, excluded: set[str]) -> _Reading:
    notes = cells.parameters(step)
    reduced = _reduced_parts(cells, excluded)
    if "bbknn" in notes:
        raise cells.source.error(
            "BBKNN found its neighbours batch by batch, so no part of it is what its maps were "
            "made from. To judge them against the uncorrected data, name that, as in "
            f"{_example(cells, notes.get('use_rep', 'X_pca'))}."
        )
    width = notes.get("n_pcs")
    width = int(width) if isinstance(width, int | float) and width > 0 else None
    path = _noted_part(cells, notes)
    if (graph := cells.graph_of(step)) is not None:
        genes = [part for part in cells.parts if not part.startswith(("obsm/", "obsp/"))]
        paths = [part for part in dict.fromkeys([path, *reduced, *genes]) if part in cells.parts]
        if origin := trace(cells, graph, paths, Origin(path or "", width, _metric(notes))):
            return _Reading(origin, "which reproduces the stored distances of the neighbours")
    if path is None:
        path = _only_candidate(cells, reduced)
    elif path not in cells.parts:
        raise cells.source.error(
            f"its neighbours were found in {quoted(short_name(path))}, which it does not hold. To "
            "judge the maps against another part, name it, as in "
            f"{_example(cells, short_name([*reduced, 'X'][0]))}."
        )
    origin = Origin(path, width if path.startswith("obsm/") else None, _metric(notes))
    if not notes.keys() & {"use_rep", "n_pcs", "layer", "metric"}:
        return _Reading(origin, None)
    return _Reading(origin, f"following {cells.place_of_notes(step)}")


def _noted_part(cells: Cells, notes: dict[str, Any]) -> str | None:
    if isinstance(layer := notes.get("layer"), str):
        return f"layers/{layer}"
    if (wanted := notes.get("use_rep", "X" if notes.get("n_pcs") == 0 else None)) is not None:
        return "X" if str(wanted) == "X" else f"obsm/{wanted}"
    components = (f"obsm/{key}" for key in _PCA_KEYS if "n_pcs" in notes)
    return next((path for path in components if path in cells.parts), None)


def _reduced_parts(cells: Cells, excluded: set[str]) -> list[str]:
    """The entries of obsm that a map could be made from, the principal components first."""
    found = []
    for path in cells.parts.keys() - excluded:
        key = short_name(path)
        if not path.startswith("obsm/") or not _is_embedding_key(key) or _is_map_key(key):
            continue
        shape, dtype = cells.form_of(path)
        if key in _PCA_KEYS or (
            len(shape) == 2 and shape[1] > MAP_DIMENSIONS and dtype.kind == "f"
        ):
            found.append(path)
    return sorted(found, key=lambda path: (short_name(path) not in _PCA_KEYS, path))


def _only_candidate(cells: Cells, reduced: list[str]) -> str:
    if len(reduced) > 1:
        raise cells.source.error(
            f"it holds {some(map(short_name, reduced), 9)}, and nothing tells which of them its "
            f"maps were made from. Name the data, as in {_example(cells, short_name(reduced[-1]))}."
        )
    return reduced[0] if reduced else cells.find("X")


def _is_embedding_key(key: str) -> bool:
    return bool(_EMBEDDING_KEY.fullmatch(key)) and not _OTHER_KEY.search(key)


def _is_map_key(key: str) -> bool:
    return bool(find_maps([f"{key}_1", f"{key}_2"]))


def _example(cells: Cells, part: object) -> str:
    return f'{visible(cells.source.file)}::{visible(part)} (data="{visible(part)}")'


def _metric(noted_as: dict[str, Any]) -> str | None:
    """One that corank lacks is refused later, unless the user names another."""
    metric = noted_as.get("metric")
    if metric in (None, "precomputed"):
        return None
    if noted_as.get("metric_kwds"):
        return f"{metric} with settings"
    return find_metric(metric).name if str(metric) in metric_names() else str(metric)


def data_and_embeddings(
    cells: Cells, data: str | None, keys: Iterable[str] | None = None, *, at_least_one: bool = True
) -> tuple[Table, dict[str, Table]]:
    """Without keys, the embeddings are the entries of obsm that are named and shaped like one."""
    keys = None if keys is None else list(keys)
    path, table = data_of(cells, data, keys or ())
    if keys is not None:
        return table, {
            key: _with_settings(cells.table(cells.find(key)), key, cells) for key in keys
        }
    named = {}
    skipped = dict[str, list[str]]()
    for key in (short_name(p) for p in cells.parts if p.startswith("obsm/") and p != path):
        found = _embedding(cells, key, path, table)
        if isinstance(found, str):
            skipped.setdefault(found, []).append(key)
        elif flaw := _flaw_of(found, allow_missing=cells.source.overrides.allow_missing):
            if at_least_one:  # they are all to be judged, and none may pass unmeasured
                raise cells.source.error(f"{quoted(key)} {flaw}")
            warn(f"{quoted(key)} is left out: it {flaw}")
        else:
            named[key] = _with_own_origin(_with_settings(found, key, cells), key, path, cells)
    for why, left_out in skipped.items():
        table = noted(table, f"left out as {why}: {some(left_out, 10)}")
    if at_least_one and not named:
        raise cells.source.error(
            f"it holds no embedding to compare against {short_name(path)}. "
            f"Its parts are {cells.listing()}."
        )
    return table, named


def _flaw_of(embedding: Table, *, allow_missing: bool) -> str | None:
    others = "name the other embeddings, as in FILE FILE::NAME."
    is_missing = np.isnan(embedding.values).any(axis=1)
    if np.isinf(embedding.values).any() or is_missing.all():
        return f"is infinite, or missing for all cells. Mend it, or {others}"
    if is_missing.any() and not allow_missing:
        return (
            f"has missing values for {count(int(is_missing.sum()), 'cell')}. Leave those out with "
            f"`corank assess --drop-missing` (drop_missing=True), or {others}"
        )
    return None


def _embedding(cells: Cells, key: str, path: str, data: Table) -> Table | str:
    """The entry's table, or why it is no embedding."""
    if not _is_embedding_key(key):
        return "no embeddings by their names"
    try:
        table = cells.table(f"obsm/{key}")
    except DamageError:
        raise
    except InputError:
        if find_maps([f"{key}_1"]):  # such as X_umap, which nobody would expect to be passed over
            raise
        return "no tables of numbers"
    values = table.values
    if (
        is_sparse(values)
        or values.dtype == bool
        or (values.dtype.kind != "f" and table.shape[1] > 3)
    ):
        return "counts or marks"
    is_corrected = data.origin is not None and path not in ("X", "raw/X")
    if is_corrected and (key == "X_pca" or table.shape[1] >= max(data.shape[1], 4)):
        return "not made from the data"
    return table


def _with_settings(embedding: Table, key: str, cells: Cells) -> Table:
    """Those that Scanpy noted, for a methods section."""
    said = [
        f"{name}={value:.4g}"
        for step, names in _SETTINGS.get(key, {}).items()
        for name in names
        if isinstance(value := cells.parameters(step).get(name), int | float)
    ]
    return noted(embedding, f"made with {', '.join(said)}") if said else embedding


def _with_own_origin(embedding: Table, key: str, data: str, cells: Cells) -> Table:
    """Scanpy's t-SNE does not use the graph of neighbours, and notes its own input."""
    own = cells.parameters("tsne") if key == "X_tsne" else {}
    usual = "X_pca" if "obsm/X_pca" in cells.parts else "X"
    if not own or (source := own.get("use_rep", usual)) == short_name(data):
        return embedding
    note = f'made from {source}, says uns["tsne"], but judged against {short_name(data)}'
    return noted(embedding, note)

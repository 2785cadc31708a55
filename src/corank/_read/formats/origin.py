"""Which part of an AnnData its stored distances of neighbours were measured in.

Scanpy's notes are often missing or wrong, but a few distances are a fingerprint of their space.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array, is_sparse
from corank._core.errors import DamageError, InputError, option, warn
from corank._core.spaces.metrics import distances_between, find_metric, metric_names
from corank._core.spaces.spaces import MAP_DIMENSIONS
from corank._core.text import count, listing, quoted, some, visible
from corank._read.formats.annotated import Cells, short_name
from corank._read.source import IN_MEMORY, Source
from corank._read.table import About, Note, Table, first_columns, noted
from corank._read.tables.shapes import find_maps

_EDGES = 60  # that are measured
_TOLERANCE = 1e-3  # relative; searches work in float32, and rarely from centred data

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


class Origin(NamedTuple):
    path: str
    width: int | None  # the first so many columns, or all
    metric: str | None


def trace(cells: Cells, graph_path: str, paths: Iterable[str], noted: Origin) -> Origin | None:
    """The first of `paths` that reproduces the graph. Where the notes do, they are kept."""
    graph = cells.load(graph_path)
    if not is_sparse(graph) or graph.shape != (len(cells.obs),) * 2:
        return None
    edges = graph.tocoo()
    usable = np.flatnonzero((edges.data > 0) & np.isfinite(edges.data))
    if len(usable) < _EDGES // 4:
        return None
    chosen = usable[:: len(usable) // _EDGES + 1]
    rows, ends = np.unique(np.r_[edges.row[chosen], edges.col[chosen]], return_inverse=True)
    for path in paths:
        if (values := cells.some_rows(path, rows)) is None:
            continue
        first, second = np.split(values[ends], 2)
        with np.errstate(all="ignore"):
            if found := _best(path, first, second, edges.data[chosen], noted):
                return found
    return None


def _best(path: str, first: Array, second: Array, stored: Array, noted: Origin) -> Origin | None:
    columns = first.shape[1]
    for metric, lengths in _by_width(first, second, noted):
        errors = np.nan_to_num(abs(lengths / stored[:, None] - 1), nan=np.inf)
        errors = np.quantile(errors, 0.9, axis=0, method="lower")
        width = int(errors.argmin()) + 1 if path.startswith("obsm/") else columns
        # Late components may add too little to tell, and then the noted number stands.
        if path == noted.path and errors[min(noted.width or columns, columns) - 1] < 1e-5:
            width = min(noted.width or columns, columns)
        if errors[width - 1] < _TOLERANCE:
            return Origin(path, width if width < columns else None, metric)
    return None


def _by_width(first: Array, second: Array, noted: Origin) -> Iterator[tuple[str, Array]]:
    """Yield metrics, each with its distances as [edge, number of columns - 1].

    The noted metric comes first.
    """

    def total(terms: Array) -> Array:
        return np.cumsum(terms, axis=1)

    widths = np.arange(1, first.shape[1] + 1)
    if noted.metric in set(metric_names()) - {"precomputed", "euclidean"}:
        metric = find_metric(noted.metric)
        lengths = np.full(first.shape, np.nan)
        for width in {min(noted.width or len(widths), len(widths)), len(widths)}:
            if not (metric.is_fitted or metric.is_on_sphere or metric.reads_bits):
                pairs = distances_between(metric, first[:, :width], second[:, :width])
                lengths[:, width - 1] = pairs.diagonal()
        yield metric.name, lengths
    squares = total((first - second) ** 2)
    yield "euclidean", np.sqrt(squares)
    yield "euclidean", squares
    products = [total(first * second), total(first**2), total(second**2)]
    cosines = products[0] / np.sqrt(products[1] * products[2])
    yield "cosine", 1 - cosines
    yield "cosine", np.sqrt(2 - 2 * cosines)  # Annoy's "angular"
    yield "manhattan", total(abs(first - second))
    a = total(first)
    b = total(second)
    spreads = (products[1] - a * a / widths) * (products[2] - b * b / widths)
    yield "correlation", 1 - (products[0] - a * b / widths) / np.sqrt(spreads)


class _Reading(NamedTuple):
    origin: Origin
    reason: str | None  # None where the file has only one candidate
    is_measured: bool = False  # against the stored distances, and not only noted in the file


def data_of(cells: Cells, name: str | None, embeddings: Iterable[str] = ()) -> tuple[str, Table]:
    """The path and table of the part that was named, or else of what the maps were made from."""
    if name is not None:
        return (path := cells.find(name)), cells.table(path)
    origin, reason, is_measured = _agreed_reading(cells, {cells.find(key) for key in embeddings})
    table = cells.stored_table(origin.path)
    if cells.source.overrides.all_components or table.columns_chosen:
        origin = origin._replace(width=None)
    if origin.width is not None and origin.width < table.shape[1]:
        table = first_columns(table, origin.width)
    else:
        origin = origin._replace(width=None)
    if reason is None:
        return origin.path, noted(
            table, Note("chosen as the data", About.CHOICE), noted_metric=origin.metric
        )
    said = origin if is_measured else origin._replace(metric=None)
    sentence = f"The data is {_described(said)}, {reason}."
    note = Note(f"chosen as the data: {_described(origin)}, {reason}", About.CHOICE)
    return origin.path, noted(table, note, noted_metric=origin.metric, origin=sentence)


def _described(origin: Origin) -> str:
    text = visible(short_name(origin.path))
    if origin.width is not None:
        text = f"the first {count(origin.width, 'component')} of {text}"
    return (
        text if origin.metric in (None, "euclidean") else f"{text} under the {origin.metric} metric"
    )


def _agreed_reading(cells: Cells, excluded: set[str]) -> _Reading:
    """Find what the maps were made from, and refuse a file whose sets of neighbours disagree.

    Scanpy notes the neighbours under a key of the user's choice, and t-SNE finds its own.
    """
    steps = cells.steps()
    if cells.parameters("neighbors") or "obsp/distances" in cells.parts:
        steps = list(dict.fromkeys(["neighbors", *steps]))
    readings = [_reading(cells, step, excluded) for step in steps or ["tsne"]]
    origins = list(dict.fromkeys(_described(one.origin) for one in readings))
    if len(origins) > 1:
        raise cells.source.error(
            f"it has neighbours in {listing(origins)}, and its maps may be made from either. Name "
            f"the data, as in {_example(cells, short_name(readings[0].origin.path))}, with "
            f"{option('data_dims')} and {option('metric')} if it needs them."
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
            return _Reading(
                origin, "which reproduces the stored distances of the neighbours", is_measured=True
            )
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
    """Show how the caller names a part as the data."""
    if cells.source.file == IN_MEMORY:
        return option("representation", visible(part))
    return f"{visible(cells.source.file)}::{visible(part)}"


def _metric(noted_as: dict[str, Any]) -> str | None:
    """The name of the metric that Scanpy's parameters give, or None.

    One that corank lacks is refused later, unless the user names another.
    """
    metric = noted_as.get("metric")
    if metric in (None, "precomputed"):
        return None
    if noted_as.get("metric_kwds"):
        return f"{metric} with settings"
    return find_metric(metric).name if str(metric) in metric_names() else str(metric)


def data_and_embeddings(
    cells: Cells, data: str | None, keys: Iterable[str] | None = None, *, at_least_one: bool = True
) -> tuple[Table, dict[str, Table]]:
    """Read the data's table, and the embeddings' tables by name.

    Without keys, the embeddings are the entries of obsm that are named and shaped like one.
    """
    keys = None if keys is None else list(keys)
    path, table = data_of(cells, data, keys or ())
    if keys is not None:
        return table, {
            key: _with_settings(cells.table(cells.find(key)), key, cells) for key in keys
        }
    named = {}
    skipped: dict[str, list[str]] = {}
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
        table = noted(table, Note(f"left out as {why}: {some(left_out, 10)}", About.LEFT_OUT))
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
            f"{option('drop_missing', True)} of assess, or {others}"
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
    """Add a note with the settings that Scanpy recorded for this map, for a methods section."""
    said = []
    for step, names in _SETTINGS.get(key, {}).items():
        for name in names:
            value = cells.parameters(step).get(name)
            if isinstance(value, int | float):
                said.append(f"{name}={value:.4g}")
    return noted(embedding, f"made with {', '.join(said)}") if said else embedding


def _with_own_origin(embedding: Table, key: str, data: str, cells: Cells) -> Table:
    """Add a note to a t-SNE that was made from another part than the data.

    Scanpy's t-SNE does not use the graph of neighbours, and notes its own input.
    """
    own = cells.parameters("tsne") if key == "X_tsne" else {}
    usual = "X_pca" if "obsm/X_pca" in cells.parts else "X"
    if not own or (source := own.get("use_rep", usual)) == short_name(data):
        return embedding
    note = f'made from {source}, says uns["tsne"], but judged against {short_name(data)}'
    return noted(embedding, note)


def notes_from(commands: Mapping[str, Mapping[str, Any]], source: Source) -> dict[str, Any]:
    """Turn the commands that Seurat recorded into notes such as Scanpy keeps in uns.

    `commands` has the parameters of each. The maps' own commands outrank that of the graph.
    """
    of_maps = [name for name in commands if name.startswith(("RunUMAP", "RunTSNE"))]
    of_graphs = [name for name in commands if name.startswith("FindNeighbors")]
    notes = {}
    for name in of_maps or of_graphs[-1:]:
        given = {key: np.ravel(value) for key, value in commands[name].items() if value is not None}
        if given.keys() & {"nn.name", "graph"} and source.part is None:
            raise source.error(
                f"{name} used a graph, such as one of several modalities, and no reduction. To "
                f"judge the map against a reduction, name it, as in {source.file}::pca"
            )
        if "reduction" not in given or "dims" not in given or "features" in given:
            continue
        dims = given["dims"].astype(int)
        if not np.array_equal(dims, np.arange(1, len(dims) + 1)):
            if source.part is None:
                raise source.error(
                    f"{name} used the components {dims[0]} to {dims[-1]}, and not the first ones. "
                    f"Name the data and those columns, as in "
                    f"{source.file}::{given['reduction'][0]} "
                    f"{source.overrides.flag('columns', ','.join(map(str, dims)))}"
                )
            continue
        noted = {"use_rep": f"X_{given['reduction'][0]}", "n_pcs": len(dims)}
        noted |= {"metric": str(given["metric"][0])} if "metric" in given else {}
        notes[name] = {"params": noted, "distances_key": None}
    return notes

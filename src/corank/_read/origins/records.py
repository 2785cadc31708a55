"""What a file records of how its maps and graphs were made.

Scanpy's notes are often missing or wrong, but a few stored distances are a fingerprint of their
space. Seurat logs each command with its arguments and its time.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array, is_sparse
from corank._core.errors import InputError
from corank._core.spaces.metrics import distances_between, find_metric, metric_names
from corank._core.text import count, quoted, visible
from corank._read.formats.annotated import Cells, Command, short_name
from corank._read.origins.parts import PRINCIPAL, Reading, naming

_EDGES = 60  # that are measured
_TOLERANCE = 1e-3  # relative; searches work in float32, and rarely from centred data
_BY_SEURAT = "following the commands that Seurat recorded"


class Record(NamedTuple):
    """What one step is recorded to have started from."""

    # None if the file does not hold it. It has no path if only the metric is known.
    reading: Reading | None
    made: str | None  # the path of the map that it made, or None for a graph of neighbours
    basis: str = ""  # completes "The data is X_pca, ..."
    flaw: str | None = None  # completes "The source is assumed, since ..."
    refusal: InputError | None = None  # where no part of the file could stand in
    has_width: bool = True  # whether the record would say if only some columns were used

    @property
    def is_sound(self) -> bool:
        return self.reading is not None and bool(self.reading.path) and self.flaw is None


def records_in(cells: Cells, reduced: list[str]) -> list[Record]:
    """Read all records. Of several graphs, the usual or the latest comes first."""
    if cells.assay is not None:
        return _of_seurat(cells)
    steps = cells.steps()
    if cells.parameters("neighbors") or "obsp/distances" in cells.parts:
        steps = list(dict.fromkeys(["neighbors", *steps]))
    found = [_of_graph(cells, step, reduced) for step in steps]
    found.append(_of_map(cells, "tsne", "obsm/X_tsne"))
    # With key_added, Scanpy and corank keep the notes on a map under its own key.
    maps = [path for path in cells.parts if path.startswith("obsm/") and path not in reduced]
    found += [_of_map(cells, short_name(path), path) for path in maps if path != "obsm/tsne"]
    return [record for record in found if record is not None]


def _of_graph(cells: Cells, step: str, reduced: list[str]) -> Record | None:
    """Trace one of Scanpy's graphs. None if it says nothing of any map, as one of places does."""
    notes = cells.parameters(step)
    if "bbknn" in notes:
        uncorrected = naming(cells, str(notes.get("use_rep", "X_pca")))
        refusal = cells.source.error(
            "BBKNN found its neighbours batch by batch, so no part of it is what its maps were "
            f"made from. To judge them against the uncorrected data, name that, as in {uncorrected}"
        )
        return Record(None, None, refusal=refusal)
    if "coord_type" in notes or "spatial" in f"{step} {notes.get('use_rep')}":  # Squidpy's
        return None
    noted = _noted_reading(cells, notes)
    edges = _some_edges(cells, step)
    if edges is not None:
        genes = [part for part in cells.parts if not part.startswith(("obsm/", "obsp/"))]
        paths = [
            path for path in dict.fromkeys([noted.path, *reduced, *genes]) if path in cells.parts
        ]
        if traced := _trace(cells, edges, paths, noted):
            return Record(traced, None, "which reproduces the stored distances of the neighbours")
    if noted.path and noted.path not in cells.parts:
        return _of_missing_part(cells, noted.path, None, reduced)
    if not noted.path:  # Scanpy's default
        noted = noted._replace(path=next((path for path in PRINCIPAL if path in reduced), ""))
    record = Record(noted if noted.path else None, None, f'following uns["{visible(step)}"]')
    if edges is not None and noted.metric in (None, *metric_names()):
        return record._replace(
            flaw="nothing in the file reproduces its stored distances of neighbours"
        )
    if notes.keys() & {"use_rep", "n_pcs", "layer"}:
        return record
    # The notes may still give the metric, of whichever part it was.
    return Record(noted._replace(path="", columns=None), None) if noted.metric else None


def _of_map(cells: Cells, step: str, made: str) -> Record | None:
    """Read the notes of a map that uses no graph, as a t-SNE. Older ones lack the width."""
    notes = cells.parameters(step)
    noted = _noted_reading(cells, notes)
    if not noted.path:
        return None
    if noted.path not in cells.parts:
        return _of_missing_part(cells, noted.path, made, [])
    return Record(noted, made, f'following uns["{visible(step)}"]', has_width="n_pcs" in notes)


def _of_missing_part(cells: Cells, path: str, made: str | None, reduced: list[str]) -> Record:
    refusal = cells.source.error(
        f"its neighbours were found in {quoted(short_name(path))}, which it does not hold. To "
        f"judge the maps against another part, name it, as in {naming(cells, [*reduced, 'X'][0])}"
    )
    flaw = f"its neighbours were found in {visible(short_name(path))}, which the file lacks"
    return Record(None, made, flaw=flaw, refusal=refusal)


def _noted_reading(cells: Cells, notes: dict[str, Any]) -> Reading:
    """Read Scanpy's parameters. The path is empty if they do not give the part."""
    width = notes.get("n_pcs")
    path = next((path for path in PRINCIPAL if path in cells.parts and "n_pcs" in notes), "")
    if isinstance(layer := notes.get("layer"), str):
        path = f"layers/{layer}"
    elif (wanted := notes.get("use_rep", "X" if width == 0 else None)) is not None:
        path = "X" if str(wanted) == "X" else f"obsm/{wanted}"
    columns = None
    if isinstance(width, int | float) and path.startswith("obsm/") and path in cells.parts:
        columns = tuple(range(int(width))) if 0 < width < cells.shape_of(path)[-1] else None
    return Reading(path, columns, _metric(notes))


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


class _Edges(NamedTuple):
    starts: Array
    ends: Array
    lengths: Array


def _some_edges(cells: Cells, step: str) -> _Edges | None:
    """Pick some edges of the graph that a step stored, if it has enough to tell by."""
    path = cells.graph_of(step)
    graph: Any = None if path is None else cells.load(path)
    if not is_sparse(graph) or graph.shape != (len(cells.obs),) * 2:
        return None
    edges = graph.tocoo()
    usable = np.flatnonzero((edges.data > 0) & np.isfinite(edges.data))
    if len(usable) < _EDGES // 4:
        return None
    chosen = usable[:: len(usable) // _EDGES + 1]
    return _Edges(edges.row[chosen], edges.col[chosen], edges.data[chosen])


def _trace(cells: Cells, edges: _Edges, paths: Iterable[str], noted: Reading) -> Reading | None:
    """The first of `paths` that reproduces the edges. Where the notes do, they are kept."""
    rows, ends = np.unique(np.r_[edges.starts, edges.ends], return_inverse=True)
    for path in paths:
        if (values := cells.some_rows(path, rows)) is None:
            continue
        first, second = np.split(values[ends], 2)
        with np.errstate(all="ignore"):
            if found := _best(path, first, second, edges.lengths, noted):
                return found
    return None


def _best(path: str, first: Array, second: Array, stored: Array, noted: Reading) -> Reading | None:
    columns = first.shape[1]
    for metric, lengths in _by_width(first, second, noted):
        errors = np.nan_to_num(abs(lengths / stored[:, None] - 1), nan=np.inf)
        errors = np.quantile(errors, 0.9, axis=0, method="lower")
        width = int(errors.argmin()) + 1 if path.startswith("obsm/") else columns
        # Late components may add too little to tell, and then the noted number stands.
        if path == noted.path and errors[min(noted.width or columns, columns) - 1] < 1e-5:
            width = min(noted.width or columns, columns)
        if errors[width - 1] < _TOLERANCE:
            return Reading(path, tuple(range(width)) if width < columns else None, metric)
    return None


def _by_width(first: Array, second: Array, noted: Reading) -> Iterator[tuple[str, Array]]:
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


def _of_seurat(cells: Cells) -> list[Record]:
    """Read the commands that made a map or a graph, the latest first."""
    records = []
    for place, command in enumerate(cells.commands):
        step = command.name.partition(".")[0]
        later = cells.commands[place + 1 :]
        if step == "FindNeighbors":
            records.append(_of_command(cells, command, None, later))
        elif step == "FindMultiModalNeighbors":
            records.append(Record(None, None, flaw="its graph joins several modalities"))
        elif step in ("RunUMAP", "RunTSNE"):
            key = (command.arguments.get("reduction.name") or [step[3:].lower()])[0]
            records.append(_of_command(cells, command, f"obsm/X_{key}", later))
    return records[::-1]


def _of_command(
    cells: Cells, command: Command, made: str | None, later: Sequence[Command]
) -> Record:
    given = {key: texts for key, texts in command.arguments.items() if texts}
    step = command.name.partition(".")[0]
    metric = _metric({"metric": given.get("metric", given.get("annoy.metric", [None]))[0]})
    if given.keys() & {"nn.name", "graph"}:
        return Record(None, made, flaw=f"{step} used a graph, such as one of several modalities")
    if "features" in given and (made is not None or "dims" not in given):
        place = {gene: column for column, gene in enumerate(cells.genes)}
        is_of_data = given.get("slot", ["data"]) == ["data"] and "X" in cells.parts
        is_of_assay = given.get("assay", [cells.assay]) == [cells.assay]
        if not (is_of_data and is_of_assay and place.keys() >= set(given["features"])):
            return Record(None, made, flaw=f"{step} used genes that the active assay does not hold")
        return Record(
            Reading("X", tuple(place[gene] for gene in given["features"]), metric), made, _BY_SEURAT
        )

    reduction = given.get("reduction", ["pca"])[0]
    path = f"obsm/X_{reduction}"
    if path not in cells.parts:
        return _of_missing_part(cells, path, made, [x for x in PRINCIPAL if x in cells.parts])
    held = cells.shape_of(path)[-1]
    used = [int(float(number)) - 1 for number in given.get("dims", ())]
    columns = [column for column in used if column < held]
    is_whole = columns in ([], list(range(held)))
    record = Record(Reading(path, None if is_whole else tuple(columns), metric), made, _BY_SEURAT)
    if len(columns) < len(used):
        kept = f"{count(len(used), 'component')}, of which the file keeps {len(columns):,}"
        return record._replace(flaw=f"{step} used {kept}")
    if any(_remakes(one, reduction) for one in later):
        return record._replace(flaw=f"{visible(reduction)} was computed again after {step}")
    return record._replace(has_width=bool(used))


def _remakes(command: Command, reduction: str) -> bool:
    """Whether a command made this reduction. Harmony leaves only the projection of its genes."""
    if "ProjectDim" in command.name:
        return reduction.startswith("harmony") and command.arguments.get("reduction") == [reduction]
    return command.arguments.get("reduction.name") == [reduction]

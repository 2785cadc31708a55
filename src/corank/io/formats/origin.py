"""What an AnnData's maps were made from, and which entries of obsm are embeddings."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from corank._base.arrays import is_sparse
from corank._base.errors import InputError, warn
from corank._base.text import count, quoted, some, visible
from corank._spaces.metrics import distances_between, find_metric, metric_names
from corank.io.formats.annotated import Cells, short_name
from corank.io.tables.map_columns import find_maps
from corank.io.tables.table import Table, first_columns, noted

_EMBEDDING_KEY = re.compile(
    r"(?i)X_.*|(?!_).*(umap|t-?sne|pca|phate|pacmap|mde|latent|scvi|harmony|(?<!m)emb).*"
)
# Named after an embedding, or like one, but something else: arrows, places in tissue, bookkeeping.
_OTHER_KEY = re.compile(
    r"(?i)velocity|spatial|covs|proba|membership|density|loadings|indices|distances"
    r"|counts|expression|variance"
)
_NO_PCA_UP_TO = 50  # genes: Scanpy's settings.N_PCS


def data_of(cells: Cells, name: str | None) -> tuple[str, Table]:
    """The part that was named or, without a name, what the neighbours were found in."""
    if name is not None:
        return (path := cells.find(name)), cells.table(path)
    step = _step_to_follow(cells)
    noted_as, noted_in = cells.parameters(step), f'uns["{visible(step)}"]'
    path, metric = _representation(cells, noted_as), _metric(noted_as)
    table, components = cells.stored_table(path), noted_as.get("n_pcs", 0)
    facts = [short_name(path)]
    is_open = path.startswith("obsm/") and not cells.source.overrides.all_components
    is_cut = isinstance(components, int | float) and 0 < components < table.shape[1]
    if is_open and is_cut and not table.columns_chosen:
        table = first_columns(table, int(components))
        facts = [f"the first {count(table.shape[1], 'component')} of {facts[0]}"]
    if not noted_as.keys() & {"use_rep", "n_pcs", "metric"}:
        return path, noted(table, "chosen as the data")
    facts += [f"under the {metric} metric"] if metric not in (None, "euclidean") else []
    origin = f"The data is {visible(facts[0])}, following {noted_in}."
    if noted_as.get("use_rep", short_name(path)) != short_name(path):
        return path, noted(table, "chosen as the data", noted_metric=metric)
    note = f"chosen as the data, since {noted_in} found the neighbours in {' '.join(facts)}"
    return path, noted(table, note, noted_metric=metric, origin=origin)


def _step_to_follow(cells: Cells) -> str:
    """Scanpy notes the neighbours under a key of the user's choice, and t-SNE finds its own."""
    graphs = cells.steps()
    step = "neighbors" if cells.parameters("neighbors") else next(iter(graphs), "tsne")
    inputs = {own: cells.parameters(own).get("use_rep", "X_pca") for own in [step, *graphs]}
    if rivals := [own for own in graphs if str(inputs[own]) != str(inputs[step])]:
        raise cells.source.error(
            f"it has neighbours in {quoted(inputs[step])} and in "
            f"{some(inputs[own] for own in rivals)}, and its maps may be made from either. Name "
            f"the data, as in {_example(cells, inputs[step])}."
        )
    return step


def _representation(cells: Cells, noted_as: dict[str, Any]) -> str:
    wanted = noted_as.get("use_rep", "X" if noted_as.get("n_pcs") == 0 else None)
    if (
        isinstance(wanted, str)
        and (path := "X" if wanted == "X" else f"obsm/{wanted}") in cells.parts
    ):
        return path
    is_small = "X" in cells.parts and bool(noted_as) and len(cells.genes) <= _NO_PCA_UP_TO
    # R's converters call it PCA.
    pca = next(
        (key for key in ("X_pca", "PCA", "pca", "X_PCA") if f"obsm/{key}" in cells.parts), None
    )
    path = cells.find("X" if pca is None or (is_small and _graph_is_of_x(cells, noted_as)) else pca)
    if wanted is not None:
        raise cells.source.error(
            f"its neighbours were found in {quoted(wanted)}, which it does not hold. To judge the "
            f"maps against another part, name it, as in {_example(cells, short_name(path))}."
        )
    return path


def _graph_is_of_x(cells: Cells, noted_as: dict[str, Any]) -> bool:
    """With few genes Scanpy passes over X_pca, and notes nothing. The stored distances tell."""
    name = str(noted_as.get("metric", "euclidean"))
    if "obsp/distances" not in cells.parts or name not in set(metric_names()) - {"precomputed"}:
        return False
    graph, values = cells.load("obsp/distances"), cells.load("X")
    if not is_sparse(graph) or not (edges := graph.tocoo()).nnz:
        return False
    some_edges = slice(None, None, max(edges.nnz // 50, 1))
    ends = [values[rows[some_edges]] for rows in (edges.row, edges.col)]
    first, second = (np.asarray(x.toarray() if is_sparse(x) else x, np.float64) for x in ends)
    lengths = distances_between(find_metric(name), first, second).diagonal()
    return bool(np.allclose(lengths, edges.data[some_edges], rtol=1e-3, atol=1e-6))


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
    path, table = data_of(cells, data)
    if keys is not None:
        return table, {key: cells.table(cells.find(key)) for key in keys}
    named, skipped = {}, dict[str, list[str]]()
    for key in (short_name(p) for p in cells.parts if p.startswith("obsm/") and p != path):
        found = _embedding(cells, key, table)
        if isinstance(found, str):
            skipped.setdefault(found, []).append(key)
        elif flaw := _flaw_of(found, allow_missing=cells.source.overrides.allow_missing):
            if at_least_one:  # they are all to be judged, and none may pass unmeasured
                raise cells.source.error(f"{quoted(key)} {flaw}")
            warn(f"{quoted(key)} is left out: it {flaw}")
        else:
            named[key] = _with_own_origin(found, key, path, cells)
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


def _embedding(cells: Cells, key: str, data: Table) -> Table | str:
    """The entry's table, or why it is no embedding."""
    if not _EMBEDDING_KEY.fullmatch(key) or _OTHER_KEY.search(key):
        return "no embeddings by their names"
    try:
        table = cells.table(f"obsm/{key}")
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
    is_corrected = data.origin is not None and not data.source.endswith(("::X", "/X"))
    if is_corrected and (key == "X_pca" or table.shape[1] >= max(data.shape[1], 4)):
        return "not made from the data"
    return table


def _with_own_origin(embedding: Table, key: str, data: str, cells: Cells) -> Table:
    """Scanpy's t-SNE does not use the graph of neighbours, and notes its own input."""
    own = cells.parameters("tsne") if key == "X_tsne" else {}
    usual = "X_pca" if "obsm/X_pca" in cells.parts else "X"
    if not own or (source := own.get("use_rep", usual)) == short_name(data):
        return embedding
    note = f'made from {source}, says uns["tsne"], but judged against {short_name(data)}'
    return noted(embedding, note)

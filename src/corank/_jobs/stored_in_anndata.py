"""Results where Scanpy's users look for them, in types that an .h5ad file can hold."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from corank._jobs.own_entries import Place
from corank._record.record import Record
from corank._record.structure import MapStructure
from corank._results.clusters import Clusters
from corank._results.structure import Structure
from corank._views.obs import column_prefix, obs_columns
from corank._views.verdict import verdict

SCORE_COLUMNS = ("q_nx", "trustworthiness", "continuity", "auc")
STRUCTURE_COLUMNS = ("misplaced", "island", "population", "bridging", "tested")


def places_of_run(key: str, names: list[str], columns: Iterable[str]) -> list[Place]:
    """Where a run of these embeddings goes, as far as that is known before it."""
    places: list[Place] = [("uns", "version"), ("uns", "metric")]
    for name in names:
        places.append(("uns", "embeddings", _as_key(name)))
        places += [("obs", f"{column_prefix(key, name, names)}_{column}") for column in columns]
    return places


def entries_of_run(key: str, record: Record, n_cells: int) -> dict[Place, Any]:
    entries: dict[Place, Any] = {
        ("uns", "version"): record.run.version,
        ("uns", "metric"): record.run.data.metric,
    }
    for name, column in obs_columns(record, key, np.arange(n_cells), n_cells).items():
        entries["obs", name] = column
        if name.endswith(("_island", "_population")):
            groups = np.unique(column[column >= 0])
            entries["obs", name] = pd.Categorical.from_codes(column, groups, ordered=True)
    k = record.run.k[0]
    for name, scores in record.embeddings.items():
        entry = {"verdict": verdict(scores), "k": k, "q_nx": scores["q_nx"].at(k)}
        entry |= {"auc": scores.auc, "resolution": scores.resolution}
        if isinstance(scores.structure, MapStructure):
            found = Structure(scores.structure)
            entry |= {"affected": found.affected, "island_names": found.island_names}
            for part in ("gaps", "overlaps", "junctions"):
                entry[part] = _plain(getattr(found, part))
        known = {title: value for title, value in entry.items() if value is not None}
        entries["uns", "embeddings", _as_key(name)] = known
    return entries


def places_of_clusters(key: str, title: str) -> tuple[Place, Place]:
    """Of one labelling: its merged labels, and its pairs."""
    return ("obs", f"{key}_{_as_key(title)}_merged"), ("uns", "clusters", _as_key(title))


def entries_of_clusters(
    key: str, found: Mapping[str, Clusters], n_cells: int, cells: Any = slice(None)
) -> dict[Place, Any]:
    """`cells` are those that were judged."""
    entries: dict[Place, Any] = {}
    for title, clusters in found.items():
        merged = np.full(n_cells, None)
        merged[cells] = clusters.merged
        kinds = dict.fromkeys(one["merged"] for one in clusters.to_dict()["clusters"])
        of_labels, of_pairs = places_of_clusters(key, title)
        entries[of_labels] = pd.Categorical(merged, pd.Index(kinds, dtype=object))
        entries[of_pairs] = {"verdict": clusters.verdict, "pairs": _plain(clusters.pairs)}
    return entries


def _as_key(name: str) -> str:
    """HDF5 would take a slash for a group."""
    return name.replace("/", "_")


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    """HDF5 holds no None and no tuples, so such columns become text."""
    frame = frame.copy()
    for name in frame.columns:
        if frame[name].dtype.kind not in "biuf":
            texts = ["" if cell is None or cell != cell else str(cell) for cell in frame[name]]
            frame[name] = pd.Categorical(
                texts, pd.Index(dict.fromkeys(texts) or [""], dtype=object)
            )
    return frame

"""Results where Scanpy's users look for them, in types that an .h5ad file can hold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from corank._record.record import Record
from corank._record.structure import MapStructure
from corank._results.clusters import Clusters
from corank._results.structure import Structure
from corank._views.obs import obs_columns
from corank._views.verdict import verdict


def store_run(adata: Any, key: str, record: Record) -> None:
    n, k = len(adata.obs), record.run.k[0]
    for name, column in obs_columns(record, key, np.arange(n), n).items():
        is_group = name.endswith(("_island", "_population"))
        groups = np.unique(column[column >= 0])
        adata.obs[name] = (
            pd.Categorical.from_codes(column, groups, ordered=True) if is_group else column
        )
    embeddings = {}
    for name, scores in record.embeddings.items():
        entry = {"verdict": verdict(scores), "k": k, "q_nx": scores["q_nx"].at(k)}
        entry |= {"auc": scores.auc, "resolution": scores.resolution}
        if isinstance(scores.structure, MapStructure):
            found = Structure(scores.structure)
            entry |= {"affected": found.affected, "island_names": found.island_names}
            entry |= {
                part: _plain(getattr(found, part)) for part in ("gaps", "overlaps", "junctions")
            }
        embeddings[name.replace("/", "_")] = {a: b for a, b in entry.items() if b is not None}
    stored = _entry(adata, key)
    stored["embeddings"] = dict(stored.get("embeddings", {})) | embeddings
    stored |= {"version": record.run.version, "metric": record.run.data.metric}


def store_clusters(
    adata: Any, key: str, found: Mapping[str, Clusters], cells: Any = slice(None)
) -> None:
    """`cells` are those that were judged."""
    stored = _entry(adata, key).setdefault("clusters", {})
    for title, clusters in found.items():
        name, merged = title.replace("/", "_"), np.full(len(adata.obs), None)
        merged[cells] = clusters.merged
        kinds = dict.fromkeys(one["merged"] for one in clusters.to_dict()["clusters"])
        adata.obs[f"{key}_{name}_merged"] = pd.Categorical(merged, pd.Index(kinds, dtype=object))
        stored[name] = {"verdict": clusters.verdict, "pairs": _plain(clusters.pairs)}


def _entry(adata: Any, key: str) -> dict[str, Any]:
    if not isinstance(adata.uns.get(key), dict):
        adata.uns[key] = {}
    return adata.uns[key]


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

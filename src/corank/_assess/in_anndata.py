"""A run's scores where Scanpy's users look for them: in an AnnData, or in a copy of its file."""

import io
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import pandas as pd

from corank._assess.findings.result import Structure
from corank._assess.findings.structure import MapStructure
from corank._assess.frames import by_point, scored_rows, structure_columns
from corank._assess.record import Record
from corank._assess.views.verdict import Verdict
from corank._core.arrays import Array
from corank._core.errors import InputError
from corank._core.files import PathLike, replacing
from corank._read.table import Table
from corank._show.own_entries import Place, as_key, storable

SCORE_COLUMNS = ("q_nx", "trustworthiness", "continuity", "auc")
STRUCTURE_COLUMNS = ("misplaced", "island", "population", "bridging", "tested")

_SPARE = 1 << 20  # bytes


def column_prefix(prefix: str, name: str, names: list[str]) -> str:
    """The start of the names of an embedding's columns.

    It is corank_umap for X_umap, unless another of the embeddings is called umap.
    """
    short = name.removeprefix("X_")
    return f"{prefix}_{name if short in names else short}"


def obs_columns(record: Record, prefix: str, cells: Array, n_cells: int) -> dict[str, Array]:
    """Make the columns of obs that hold the points' scores and structure.

    `cells` has the place in obs of each row of the input. Other cells get NaN, -1 or False.
    """
    points = np.delete(cells, record.run.dropped_rows)
    columns = {}

    def spread(values: Array, places: Array) -> Array:
        column = np.full(n_cells, {"b": False, "i": -1}.get(values.dtype.kind, np.nan))
        column[places] = values
        return column

    for name, scores in record.embeddings.items():
        start = column_prefix(prefix, name, list(record.embeddings))
        for score, values in by_point(scores).items():
            columns[f"{start}_{score}"] = spread(values.to_numpy(), points[scored_rows(scores)])
        for score, everyone in structure_columns(scores).items():
            columns[f"{start}_{score}"] = spread(everyone, points)
    return columns


def places_of_run(key: str, names: list[str], columns: Iterable[str]) -> list[Place]:
    """List the places that a run of these embeddings fills, as far as they are known before it."""
    places: list[Place] = [("uns", "version"), ("uns", "metric")]
    for name in names:
        places.append(("uns", "embeddings", as_key(name)))
        places += [("obs", f"{column_prefix(key, name, names)}_{column}") for column in columns]
    return places


def entries_of_run(key: str, record: Record, n_cells: int) -> dict[Place, Any]:
    entries: dict[Place, Any] = {
        ("uns", "version"): record.run.version,
    }
    if len(metrics := {part.run.data.metric for part in record.by_source}) == 1:
        entries["uns", "metric"] = metrics.pop()
    for name, column in obs_columns(record, key, np.arange(n_cells), n_cells).items():
        entries["obs", name] = column
        if name.endswith(("_island", "_population")):
            groups = np.unique(column[column >= 0])
            entries["obs", name] = pd.Categorical.from_codes(column, groups, ordered=True)
    k = record.run.k[0]
    for name, scores in record.embeddings.items():
        verdict = Verdict(scores)
        entry: dict[str, Any] = {"verdict": verdict.text, "trust": verdict.trust}
        entry |= {"k": k, "q_nx": scores["q_nx"].at(k)}
        entry |= {"auc": scores.auc, "resolution": scores.resolution}
        entry["source"] = {key: x for key, x in scores.source._asdict().items() if x is not None}
        if isinstance(scores.structure, MapStructure):
            found = Structure(scores.structure)
            entry |= {"affected": found.affected, "island_names": found.island_names}
            for part in ("gaps", "overlaps", "junctions", "tears"):
                entry[part] = storable(getattr(found, part))
        known = {title: value for title, value in entry.items() if value is not None}
        entries["uns", "embeddings", as_key(name)] = known
    return entries


class Copy(NamedTuple):
    source: Path
    group: str  # the AnnData in it that is copied: all of it, or one modality of a MuData
    cells: Array  # the place in obs of each of the table's rows
    n_cells: int


def plan_copy(table: Table, source: Path, part: str | None, output: str) -> Copy:
    """Work out which part of the file to copy, and which of its cells are assessed.

    What cannot be written is refused now, before the long work.
    """
    if not (source.is_file() and h5py.is_hdf5(source)):
        raise InputError(f"An .h5ad is written as a copy of the data's file, and {source} is none.")
    with h5py.File(source) as file:
        if "obs" not in file:
            raise InputError(f"An .h5ad is written as a copy of an AnnData, and {source} is none.")
        group = _group_to_copy(file, table, part, output)
        names = pd.Index(_index(file[group]["obs"]).astype(object))
    names = names.map(lambda name: name.decode() if isinstance(name, bytes) else str(name))
    own = table.row_names or next(iter(table.other_keys), [])
    if own == list(names):
        return Copy(source, group, np.arange(len(names)), len(names))
    if not (names.is_unique and own and set(own) <= set(names)):
        raise InputError(f"{source}: the names of the cells do not say which were assessed.")
    return Copy(source, group, names.get_indexer(pd.Index(own)), len(names))


def _group_to_copy(file: h5py.File, table: Table, part: str | None, output: str) -> str:
    wants_mudata = output.lower().endswith(".h5mu")
    if wants_mudata == ("mod" in file):
        return "/"
    if wants_mudata:
        raise InputError(f"{file.filename} is no MuData. End the name of its copy in .h5ad.")
    named = part or table.source.partition("::")[2]
    modalities = [re.split("[/:]", named.removeprefix("mod/"))[0]] if named else list(file["mod"])
    if len(modalities) != 1 or modalities[0] not in file["mod"]:
        raise InputError(f"{file.filename} is a MuData. End the name of its copy in .h5mu.")
    return f"mod/{modalities[0]}"


def write_copy(copy: Copy, path: PathLike, columns: dict[str, Array]) -> None:
    """Write a copy of the AnnData with these columns added to obs.

    Columns of the same name are replaced.
    """
    columns = {name.replace("/", "_"): values for name, values in columns.items()}
    with replacing(path, copy_of=copy.source) as draft, h5py.File(copy.source) as original:
        room = _SPARE + sum(values.nbytes for values in columns.values())
        if copy.group == "/":
            with copy.source.open("rb") as content:
                shutil.copyfileobj(content, draft)
            room += getattr(original["obs"], "nbytes", 0) * 2
        else:
            with h5py.File(empty := io.BytesIO(), "w"):
                pass
            draft.write(empty.getvalue())
            room += copy.source.stat().st_size
        # HDF5 crashes when the disk fills, so its room is taken first. It gives back what is left.
        for _ in range(room // _SPARE + 1):
            draft.write(bytes(_SPARE))
        draft.flush()
        with h5py.File(draft.name, "r+") as file:
            if copy.group != "/":
                for key, item in original[copy.group].items():
                    original.copy(item, file, key)
                file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
            is_table = isinstance(file["obs"], h5py.Dataset)
            (_add_to_table if is_table else _add_to_group)(file, columns)


def is_scored_copy(source: Path, path: Path) -> bool:
    """Whether a copy that `write_copy` made is of this source: its cells, and nothing more."""
    if not (source.is_file() and h5py.is_hdf5(source)):
        return False
    with h5py.File(source) as original, h5py.File(path) as copy:
        if "obs" not in original:
            return False
        copied = {name for name in _item_names(copy) if not name.startswith("obs/corank_")}
        return any(
            copied <= _item_names(group)
            and np.array_equal(_index(group["obs"]), _index(copy["obs"]))
            for group in [original, *original.get("mod", {}).values()]
        )


def _item_names(file: h5py.File) -> set[str]:
    names: set[str] = set()
    file.visit(names.add)
    if isinstance(file["obs"], h5py.Dataset):
        names.update(f"obs/{column}" for column in file["obs"].dtype.names)
    return names


def _index(obs: h5py.Group | h5py.Dataset) -> Array:
    if isinstance(obs, h5py.Dataset):
        return np.asarray(obs[obs.dtype.names[0]])
    index = obs[obs.attrs["_index"]]
    return np.asarray(index["values"] if isinstance(index, h5py.Group) else index)


def _add_to_group(file: h5py.File, columns: dict[str, Array]) -> None:
    obs = file["obs"]
    for name, values in columns.items():
        obs.pop(name, None)
        stored = obs.create_dataset(name, data=values)
        stored.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
    order = dict.fromkeys([*obs.attrs["column-order"], *columns])
    obs.attrs["column-order"] = np.array(list(order), h5py.string_dtype())


def _add_to_table(file: h5py.File, columns: dict[str, Array]) -> None:
    """Add the columns to an obs that is one array of records, as it was before anndata 0.7."""
    old = file["obs"][:]
    fields = {name: old[name] for name in old.dtype.names} | columns
    del file["obs"]
    file["obs"] = np.rec.fromarrays(
        list(fields.values()), [(n, v.dtype) for n, v in fields.items()]
    )

"""A copy of an .h5ad or .h5mu with further columns in its obs. Nothing else in it is rewritten."""

import io
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import pandas as pd

from corank._base.arrays import Array
from corank._base.errors import InputError
from corank._base.files import PathLike, replacing
from corank.io.tables.table import Table

_SPARE = 1 << 20  # bytes


class Copy(NamedTuple):
    source: Path
    group: str  # the AnnData in it that is copied: all of it, or one modality of a MuData
    cells: Array  # the place in obs of each of the table's rows
    n_cells: int


def plan_copy(table: Table, source: Path, part: str | None, output: str) -> Copy:
    """What cannot be written is refused now, before the long work."""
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
    """Columns of the same name are replaced."""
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
    """Before anndata 0.7, obs was one array of records."""
    old = file["obs"][:]
    fields = {name: old[name] for name in old.dtype.names} | columns
    del file["obs"]
    file["obs"] = np.rec.fromarrays(
        list(fields.values()), [(n, v.dtype) for n, v in fields.items()]
    )

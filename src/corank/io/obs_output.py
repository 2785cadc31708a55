"""A copy of an .h5ad with further columns in its obs. Nothing else in it is rewritten."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from corank._base.arrays import Array
from corank._base.errors import InputError
from corank._base.files import PathLike, replacing
from corank.io.tables.table import Table


def cells_of(table: Table, path: Path) -> tuple[Array, int]:
    """The place in obs of each of the table's rows, and the number of cells."""
    if not (path.is_file() and h5py.is_hdf5(path)):
        raise InputError(f"An .h5ad is written as a copy of the data's file, and {path} is none.")
    with h5py.File(path) as file:
        if "obs" not in file:
            raise InputError(f"An .h5ad is written as a copy of an AnnData, and {path} is none.")
        names = pd.Index(_index(file["obs"]).astype(object))
    if len(names) == len(table):
        return np.arange(len(names)), len(names)
    names = names.map(lambda name: name.decode() if isinstance(name, bytes) else str(name))
    if not (names.is_unique and table.row_names and set(table.row_names) <= set(names)):
        raise InputError(f"{path}: only some cells are assessed, and their names do not say which.")
    return names.get_indexer(pd.Index(table.row_names)), len(names)


def write_copy(source: Path, path: PathLike, columns: dict[str, Array]) -> None:
    """Columns of the same name are replaced."""
    columns = {name.replace("/", "_"): values for name, values in columns.items()}
    with replacing(path, copy_of=source) as draft:
        with source.open("rb") as original:
            shutil.copyfileobj(original, draft)
        draft.flush()
        with h5py.File(draft.name, "r+") as file:
            is_table = isinstance(file["obs"], h5py.Dataset)
            (_add_to_table if is_table else _add_to_group)(file, columns)


def is_scored_copy(source: Path, path: Path) -> bool:
    """Whether `write_copy` made it from this source, and nothing was added to it since."""
    if not (source.is_file() and h5py.is_hdf5(source) and h5py.is_hdf5(path)):
        return False
    with h5py.File(source) as original, h5py.File(path) as copy:
        if "obs" not in original or "obs" not in copy:
            return False
        scores = {name for name in _item_names(copy) if name.startswith("obs/corank_")}
        return (
            bool(scores)
            and _item_names(copy) - scores <= _item_names(original)
            and np.array_equal(_index(original["obs"]), _index(copy["obs"]))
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

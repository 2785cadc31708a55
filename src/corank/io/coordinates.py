"""An embedding as a file that `corank.read` gives back, row names and all."""

from pathlib import Path

import numpy as np

from corank._base.arrays import Array
from corank._base.errors import InputError
from corank._base.files import PathLike, replacing
from corank.io.csv_output import write_csv

_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}


def check_suffix(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (*_SEPARATORS, ".npy"):
        raise InputError(f"{path}: coordinates are written as .csv, .tsv or .npy.")


def write_coordinates(path: PathLike, values: Array, names: list[str] | None, prefix: str) -> None:
    suffix = Path(path).suffix.lower()
    if suffix == ".npy":
        with replacing(path) as file:
            np.save(file, values)
        return
    import pandas as pd

    frame = pd.DataFrame(values, columns=[f"{prefix}_{c + 1}" for c in range(values.shape[1])])
    if names:
        frame.insert(0, "id", names)
    write_csv(frame, path, _SEPARATORS[suffix])

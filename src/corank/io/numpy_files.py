"""NumPy's .npy and .npz, and scipy's sparse .npz. Nothing is ever unpickled."""

from typing import IO, Any

import numpy as np

from corank.io.arrays import matrix_table
from corank.io.frames import frame_table
from corank.io.source import Source
from corank.io.table import Table


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    old = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def _check(file: IO[bytes], size: int, source: Source) -> None:
    shape, dtype = _header(file)
    if dtype.hasobject:
        raise source.error(
            "it holds pickled Python objects, which are never loaded. Save an array of numbers."
        )
    promised = dtype.itemsize * np.prod(shape, dtype=object) + file.tell()
    if promised > size:
        raise source.error(
            f"it is cut short: shape {shape} needs {promised:,} bytes, and there are {size:,}."
        )


def _table(array: Any, source: Source, note: str) -> Table:
    if array.dtype.names:
        import pandas as pd

        return frame_table(pd.DataFrame(np.asarray(array)), source, note)
    return matrix_table(array, source, f"{note}, {array.dtype}")


def read_npy(source: Source) -> Table:
    if source.part is not None:
        raise source.error("a .npy file holds one array, and has no parts to choose.")
    with source.open() as file:
        size = file.seek(0, 2)
        file.seek(0)
        _check(file, size, source)
        file.seek(0)
        if source.unpacked is not None:
            return _table(np.load(file, allow_pickle=False), source, "NumPy array")
    return _table(np.load(source.path, mmap_mode="r", allow_pickle=False), source, "memory-mapped")


def read_npz(source: Source) -> Table:
    with source.archive() as archive:
        members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}
        sparse = members.keys() >= {"format", "shape", "data"}
        wanted = list(members)
        if not sparse:
            if source.part is None:  # labels beside one matrix leave no doubt
                headers = {name: _header(archive.open(member)) for name, member in members.items()}
                wanted = [
                    name
                    for name, (shape, dtype) in headers.items()
                    if len(shape) == 2 and dtype.kind in "biuf"
                ] or wanted
            wanted = [source.choose(wanted, "array")]
        source.must_fit(sum(members[name].file_size for name in wanted))
        for name in wanted:
            _check(archive.open(members[name]), members[name].file_size, source)
    with source.open() as file:
        if sparse:
            from scipy.sparse import load_npz

            return matrix_table(load_npz(file), source, "scipy matrix")
        return _table(np.load(file, allow_pickle=False)[wanted[0]], source, f"array '{wanted[0]}'")


def read_column(source: Source, kind: str) -> Any:
    """An array of numbers or text with one entry in each row, as a pandas Series."""
    import pandas as pd

    with source.open() as file:
        try:
            array = np.load(file, allow_pickle=False)
            array = array if kind == "npy" else array[source.choose(array.files, "array")]
        except ValueError as error:
            if "pickle" not in str(error):
                raise
            raise source.error(
                "it holds pickled Python objects, which are never loaded. Save labels.astype(str)."
            ) from None
    if array.size != max(array.shape, default=0):
        raise source.error(f"its shape is {array.shape}, but labels are one column.")
    return pd.Series(array.ravel())

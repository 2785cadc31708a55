"""NumPy's .npy and .npz, and scipy's sparse .npz. Nothing is ever unpickled."""

from typing import IO, Any

import numpy as np

from corank._spaces.spaces import within_counts
from corank.io.formats.arrays import matrix_table
from corank.io.source import Source, npy_header
from corank.io.tables.frames import frame_table
from corank.io.tables.table import Table


def _check(file: IO[bytes], size: int, source: Source) -> None:
    shape, dtype = npy_header(file)
    if dtype.hasobject:
        advice = "labels.astype(str)" if source.overrides.for_labels else "an array of numbers"
        raise source.error(
            f"it holds pickled Python objects, which are never loaded. Save {advice}."
        )
    promised = dtype.itemsize * np.prod(shape, dtype=object) + file.tell()
    if promised > size:
        raise source.error(
            f"it is cut short: shape {shape} needs {promised:,} bytes, and there are {size:,}."
        )


def _table(array: Any, source: Source, note: str) -> Table:
    if array.dtype.names:
        import pandas as pd

        columns = {n: array[n] if array[n].ndim == 1 else list(array[n]) for n in array.dtype.names}
        return frame_table(pd.DataFrame(columns), source, note)
    return matrix_table(array, source, f"{note}, {array.dtype}")


def read_npy(source: Source) -> Table:
    source.has_no_parts()
    with source.open() as file:
        size = file.seek(0, 2)
        file.seek(0)
        _check(file, size, source)
        file.seek(0)
        if not source.is_plain_file:
            return _table(np.load(file, allow_pickle=False), source, "NumPy array")
    return _table(np.load(source.path, mmap_mode="r", allow_pickle=False), source, "memory-mapped")


def read_npz(source: Source) -> Table:
    with source.archive() as archive:
        members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}
        sparse = members.keys() >= {"format", "shape", "data"}
        wanted = list(members)
        if not sparse:
            if source.part is None and not source.overrides.for_labels:
                # Labels beside one matrix leave no doubt.
                headers = {
                    name: npy_header(archive.open(member)) for name, member in members.items()
                }
                wanted = [
                    name
                    for name, (shape, dtype) in headers.items()
                    if len(shape) == 2 and dtype.kind in "biuf"
                ] or wanted
                wanted = ["keys"] if members.keys() >= {"keys", "counts"} else wanted
            wanted = [source.choose(wanted, "array")]
        source.must_fit(sum(members[name].file_size for name in wanted))
        for name in wanted:
            _check(archive.open(members[name]), members[name].file_size, source)
    with source.open() as file:
        if sparse:
            from scipy.sparse import load_npz

            return matrix_table(load_npz(file), source, "scipy matrix")
        arrays = np.load(file, allow_pickle=False)
        note = f"array '{wanted[0]}'"
        if wanted == ["keys"] and "counts" in arrays:  # USearch pads its answers with 0
            ids = within_counts(arrays["keys"], arrays["counts"])
            return matrix_table(ids, source, f"{note}, as far as 'counts' says", holds_lists=True)
        return _table(arrays[wanted[0]], source, note)

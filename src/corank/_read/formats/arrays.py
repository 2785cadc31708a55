"""Bare matrices, dense or sparse, whichever file they came from."""

import io
import math
from collections.abc import Sequence
from typing import IO, Any

import numpy as np

from corank._core.arrays import as_matrix, is_sparse
from corank._core.spaces.spaces import within_counts
from corank._core.text import count
from corank._read.formats.answers.lists import are_coordinates
from corank._read.formats.answers.objects import answers_in_python
from corank._read.formats.chunks import check_hdf5_chunks, run_in_subprocess
from corank._read.source import Source, npy_header
from corank._read.table import About, Note, Table, noted, typed, with_use_of_its_index
from corank._read.tables.building import frame_table, labels_of
from corank._read.tables.cells import pick_columns

UNNAMED_LABELS = "\0"  # the title of labels that stand alone, as no column's can

_WORDS = ("cell", "char")  # which may be labels
_UNREADABLE = ("struct", "object", "function", "opaque", "unknown", "string")
_LOAD = """
import io, sys, numpy, scipy.io, scipy.sparse
name, out = sys.argv[1], io.BytesIO()
values = scipy.io.loadmat(io.BytesIO(sys.stdin.buffer.read()), variable_names=[name])[name]
if scipy.sparse.issparse(values):
    scipy.sparse.save_npz(out, values, compressed=False)
else:
    if values.dtype == object:
        cells = ["".join(map(str, cell.ravel())) for cell in values.ravel()]
        values = numpy.array(cells).reshape(values.shape)
    numpy.save(out, values, allow_pickle=False)
sys.stdout.buffer.write(out.getbuffer())
"""


def matrix_table(values: Any, source: Source, note: str, /, **fields: Any) -> Table:
    if source.overrides.for_labels:
        return _as_labels(values, source)
    if is_sparse(values):
        source.must_fit(16 * sum(values.shape), "a sparse matrix of its shape")
        if hasattr(values, "check_format"):
            values.check_format(full_check=True)  # compiled code trusts the indices
        note += f", sparse with {count(values.nnz, 'value')}"
    matrix = as_matrix(values, source.name)
    matrix = values if isinstance(values, np.memmap) else matrix
    if matrix.ndim == 1 and not source.overrides.distances:
        matrix = matrix[:, None]
    if matrix.ndim not in (1, 2) or 0 in matrix.shape:
        raise source.error(
            f"its shape is {matrix.shape}, but it needs a row for each point, and columns."
        )
    table = with_use_of_its_index(Table(matrix, notes=[note], **fields))
    return with_chosen_columns(table, source)


def with_chosen_columns(table: Table, source: Source) -> Table:
    if source.overrides.columns is None or len(table.shape) == 1:
        return table
    names: Sequence[str | None] = table.column_names or [None] * table.shape[1]
    picked = pick_columns(source.overrides.columns, names, source)
    return noted(
        table,
        f"{len(picked):,} of {count(len(names), 'column')}",
        values=table.values[:, picked],
        column_names=None
        if table.column_names is None
        else [table.column_names[c] for c in picked],
        columns_chosen=True,
    )


def _as_labels(values: Any, source: Source) -> Table:
    import pandas as pd

    if math.prod(values.shape) != max(values.shape, default=0):
        raise source.error(f"its shape is {values.shape}, but labels are one column.")
    column = (values.toarray() if is_sparse(values) else np.asarray(values)).ravel()
    labels = labels_of(pd.Series(column.tolist()))
    return Table(np.zeros((len(labels), 0)), annotations={UNNAMED_LABELS: labels})


def dense_bytes(shape: Sequence[int]) -> int:
    return 8 * math.prod(shape)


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
    is_text = array.dtype.kind in "US" and array.ndim == 2
    if source.overrides.may_be_lists and is_text and not are_coordinates(array[:1].ravel()):
        return answers_in_python(array, source.name) or matrix_table(array, source, note)
    about = typed([note])[0].about
    return matrix_table(array, source, Note(f"{note}, {array.dtype}", about))


def read_npy(source: Source) -> Table:
    source.has_no_parts()
    with source.open() as file:
        size = file.seek(0, 2)
        file.seek(0)
        _check(file, size, source)
        file.seek(0)
        if not source.is_plain_file:
            return _table(
                np.load(file, allow_pickle=False), source, Note("NumPy array", About.STORAGE)
            )
    return _table(
        np.load(source.path, mmap_mode="r", allow_pickle=False),
        source,
        Note("memory-mapped", About.STORAGE),
    )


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


def read_mat(source: Source) -> Table:
    from scipy.io import whosmat
    from scipy.sparse import load_npz

    with source.open() as file:
        if file.read(10) == b"MATLAB 7.3":
            return _read_hdf5(file, source)
        file.seek(0)
        unwanted = _UNREADABLE if source.overrides.for_labels else (*_UNREADABLE, *_WORDS)
        variables = {
            name: (shape, kind)
            for name, shape, kind in whosmat(file)
            if kind not in unwanted and all(shape)
        }
        name = source.choose_array({name: own[0] for name, own in variables.items()}, "matrix")
        shape, kind = variables[name]
        # A logical matrix may be sparse too, and does not say so before it is read.
        source.must_fit(3 * dense_bytes(shape[1:] if kind in ("sparse", "logical") else shape))
        file.seek(0)
        saved = run_in_subprocess(_LOAD, name, given=file.read())
    load = load_npz if saved.startswith(b"PK") else np.load
    return matrix_table(load(io.BytesIO(saved)), source, f"variable '{name}'")


def _read_hdf5(file: IO[bytes], source: Source) -> Table:
    import h5py
    from scipy.sparse import csc_array

    with h5py.File(file) as root:
        shapes: dict[str, tuple[int, ...]] = {}
        for name, item in root.items():
            is_words = item.attrs.get("MATLAB_class", b"") in (b"char", b"cell")
            if "MATLAB_sparse" in item.attrs:
                shapes[name] = (int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1)
            elif not isinstance(item, h5py.Dataset) or item.attrs.get("MATLAB_empty"):
                continue  # an empty array is stored as its shape
            elif is_words and source.overrides.for_labels:
                shapes[name] = item.shape[::-1] if item.dtype == object else item.shape[-1:]
            elif (
                item.dtype.kind in "iuf"
                and not is_words
                and "MATLAB_object_decode" not in item.attrs
            ):
                shapes[name] = item.shape[::-1]
        name = source.choose_array(shapes, "matrix")
        check_hdf5_chunks(root[name], source)
        if isinstance(item := root[name], h5py.Dataset):
            source.must_fit(item.nbytes)
            values = _content(item, root)
        else:
            source.must_fit(sum(part.nbytes for part in item.values()))
            parts: Any = (item[part][()] if part in item else [] for part in ("data", "ir", "jc"))
            values = csc_array(tuple(parts), shapes[name])
    return matrix_table(values, source, f"variable '{name}'")


def _content(item: Any, root: Any) -> Any:
    values = item[()].T
    if item.attrs.get("MATLAB_empty"):
        return np.array([""])
    if item.dtype == object:
        cells = [
            "".join(map(str, _content(root[reference], root).ravel()))
            for reference in values.ravel()
        ]
        return np.array(cells).reshape(values.shape)
    if item.attrs.get("MATLAB_class") == b"char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in values])
    return values

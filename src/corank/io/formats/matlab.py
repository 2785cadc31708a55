"""MATLAB's .mat: through scipy, or from version 7.3 on through HDF5."""

import io
from typing import IO, Any

import numpy as np

from corank.io.formats.arrays import dense_bytes, matrix_table
from corank.io.formats.chunks import check_hdf5_chunks
from corank.io.formats.subprocess_reader import run_in_subprocess
from corank.io.source import Source
from corank.io.tables.table import Table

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

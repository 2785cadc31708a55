"""MATLAB's .mat: through scipy, or from version 7.3 on through HDF5."""

import io
from typing import IO, Any

import numpy as np

from corank.io.apart import run_apart
from corank.io.arrays import dense_bytes, matrix_table
from corank.io.source import Source
from corank.io.table import Table

_NOT_NUMBERS = ("cell", "char", "struct", "object", "function", "opaque", "unknown", "string")
_LOAD = """
import io, sys, numpy, scipy.io, scipy.sparse
name, out = sys.argv[1], io.BytesIO()
values = scipy.io.loadmat(io.BytesIO(sys.stdin.buffer.read()), variable_names=[name])[name]
if scipy.sparse.issparse(values):
    scipy.sparse.save_npz(out, values, compressed=False)
else:
    numpy.save(out, values, allow_pickle=False)
sys.stdout.buffer.write(out.getbuffer())
"""


def read_mat(source: Source) -> Table:
    from scipy.io import whosmat

    with source.open() as file:
        if file.read(10) == b"MATLAB 7.3":
            return _read_hdf5(file, source)
        file.seek(0)
        variables = {
            name: (shape, kind) for name, shape, kind in whosmat(file) if kind not in _NOT_NUMBERS
        }
        name = _choose({name: shape for name, (shape, _) in variables.items()}, source)
        shape, kind = variables[name]
        source.must_fit(3 * dense_bytes(shape[1:] if kind == "sparse" else shape))
        file.seek(0)
        values = _load_apart(file.read(), name, sparse=kind == "sparse")
    return matrix_table(values, source, f"variable '{name}'")


def _load_apart(content: bytes, name: str, *, sparse: bool) -> Any:
    from scipy.sparse import load_npz

    saved = io.BytesIO(run_apart(_LOAD, name, given=content))
    return load_npz(saved) if sparse else np.load(saved, allow_pickle=False)


def _choose(shapes: dict[str, tuple[int, ...]], source: Source) -> str:
    """Scalars and vectors beside one matrix leave no doubt."""
    matrices = [name for name, shape in shapes.items() if min(shape, default=0) > 1]
    return source.choose(list(shapes) if source.part or not matrices else matrices, "matrix")


def _read_hdf5(file: IO[bytes], source: Source) -> Table:
    import h5py
    from scipy.sparse import csc_array

    with h5py.File(file) as root:
        shapes: dict[str, tuple[int, ...]] = {}
        for name, item in root.items():
            if "MATLAB_sparse" in item.attrs:
                shapes[name] = (int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1)
            elif (
                isinstance(item, h5py.Dataset)
                and item.dtype.kind in "iuf"
                and item.attrs.get("MATLAB_class") != b"char"
            ):
                shapes[name] = item.shape[::-1]
        name = _choose(shapes, source)
        item = root[name]
        if isinstance(item, h5py.Dataset):
            source.must_fit(item.nbytes)
            values = item[()].T
        else:
            source.must_fit(sum(part.nbytes for part in item.values()))
            values = csc_array((item["data"][()], item["ir"][()], item["jc"][()]), shapes[name])
    return matrix_table(values, source, f"variable '{name}'")

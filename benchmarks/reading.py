"""corank.read: a CSV beside pandas parsing exactly, and a million vectors in each binary format.

See docs/files.md. An argument gives another number of vectors.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import zarr
from harness import describe_machine, measure, race, row, table
from pyarrow import feather, parquet
from safetensors.numpy import save_file

import corank

WIDTH = 384


def with_pandas(path):
    return pd.read_csv(path, index_col=0, float_precision="round_trip").to_numpy().shape


def with_corank(path):
    values = corank.read(path).values
    # Every number is looked at, so that a file that is only mapped counts in full.
    assert all(np.isfinite(values[i : i + 10_000]).all() for i in range(0, len(values), 10_000))
    return values.shape


def after_imports(small, path):
    with_corank(small)
    return [path]


def race_csv(folder):
    table(
        "A CSV file with names and 50 columns",
        ["rows", "MB", "pandas, s", "corank, s", "pandas, peak MB", "corank, peak MB", "ratio"],
    )
    paths = {n: Path(folder, f"{n}.csv") for n in (10, 100_000, 1_000_000)}
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(100_000, 50))).add_prefix("PC_")
    header, *lines = values.to_csv(index=False).splitlines(keepends=True)
    for n, path in paths.items():
        with path.open("w") as file:
            file.write(f",{header}")
            file.writelines(f"cell{i},{lines[i % len(lines)]}" for i in range(n))
    for n, rounds in ((100_000, 3), (1_000_000, 1)):
        load = partial(after_imports, paths[10], paths[n])
        both = {"pandas": (with_pandas, load), "corank": (with_corank, load)}
        theirs, ours = race(both, rounds, warm_rows=0).values()
        assert theirs.value == ours.value == (n, 50)
        row(
            f"{n:,}",
            f"{paths[n].stat().st_size / 1e6:,.0f}",
            *(f"{found.seconds:.1f}" for found in (theirs, ours)),
            *(f"{found.megabytes:,.0f}" for found in (theirs, ours)),
            f"{ours.megabytes / theirs.megabytes:.2f}",
        )


def as_arrow(X):
    lists = pa.ListArray.from_arrays(np.arange(len(X) + 1, dtype=np.int32) * WIDTH, X.ravel())
    return pa.table({"id": [f"doc{i}" for i in range(len(X))], "embedding": lists})


def write_shards(X, path):
    path.mkdir()
    for number, part in enumerate(np.array_split(X, 4)):
        np.save(path / f"part-{number}.npy", part)


def write_hdf5(X, path):
    with h5py.File(path, "w") as root:
        root["train"] = X


def write_word2vec(X, path):
    with path.open("wb") as file:
        file.write(f"{len(X)} {WIDTH}\n".encode())
        file.writelines(f"word{i} ".encode() + x.tobytes() + b"\n" for i, x in enumerate(X))


WRITERS = {
    "x.parquet": lambda X, path: parquet.write_table(as_arrow(X), path),
    "x.feather": lambda X, path: feather.write_feather(as_arrow(X), path),
    "shards": write_shards,
    "x.safetensors": lambda X, path: save_file({"x": X}, path),
    "bfloat16.safetensors": lambda X, path: save_file({"x": X.astype(ml_dtypes.bfloat16)}, path),
    "x.fvecs": lambda X, path: np.c_[np.full(len(X), WIDTH, "<i4"), X.view("<i4")].tofile(path),
    "x.hdf5": write_hdf5,
    "x.zarr": lambda X, path: zarr.create_array(path, data=X),
    "word2vec.bin": write_word2vec,
}


def measure_vectors(n):
    X = np.random.default_rng(0).standard_normal((n, WIDTH), np.float32)
    table(
        f"{n:,} x {WIDTH}, which is {X.nbytes / 1e6:,.0f} MB as float32",
        ["file", "s", "peak MB, with the libraries", "against the array"],
    )
    for name, write in WRITERS.items():
        with tempfile.TemporaryDirectory() as folder:
            write(X, path := Path(folder, name))
            found = measure(with_corank, partial(list, [path]), warm_rows=0)
        assert found.value == X.shape
        ratio = found.megabytes * 1e6 / X.nbytes
        row(name, f"{found.seconds:.1f}", f"{found.megabytes:,.0f}", f"{ratio:.2f}")


if __name__ == "__main__":
    describe_machine("pandas", "pyarrow")
    measure_vectors(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        race_csv(folder)

"""The formats of cells, vectors and tables that other tools write. A cut one is an error."""

import gzip
import json
import os
import shutil
import tracemalloc
import zipfile
from pathlib import Path

import flowio
import h5py
import ml_dtypes
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import zarr
from helpers import command
from numpy.testing import assert_array_equal
from safetensors.numpy import save_file
from scipy import io as scipy_io
from scipy import sparse
from scipy.spatial.distance import cdist

import corank
from corank._core import machine as _machine
from corank._read.formats import arrays as numpy_files

pytestmark = pytest.mark.usefixtures("in_empty_folder")
X = np.random.default_rng(0).integers(1, 120, (24, 5)) / 8  # bfloat16 holds them exactly
NAMES, KINDS = [f"p{i}" for i in range(24)], ["a", "b c", "d"] * 8
DOCS = pd.DataFrame({"id": NAMES, "kind": KINDS, "vector": list(X.astype(np.float32))})


def write_vecs(path, values, dtype):
    with open(path, "wb") as file:
        for row in values.astype(dtype):
            file.write(np.int32(len(row)).tobytes() + row.tobytes())


def write_word2vec(path, end=b"\n", values=X):
    rows = (f"p{i} ".encode() + row.astype("<f4").tobytes() + end for i, row in enumerate(values))
    content = "{} {}\n".format(*values.shape).encode() + b"".join(rows)
    Path(path).write_bytes(gzip.compress(content) if path.endswith("gz") else content)


def write_stream(path):
    table = pa.Table.from_pandas(DOCS)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=5)


def write_hdf5(path, **options):
    with h5py.File(path, "w") as root:
        root.create_dataset("group/train", data=X, **options)
        root["kinds"] = KINDS


def write_fcs(path):
    events = np.c_[np.arange(24) * 0.5, X, np.arange(24) % 5 + 20]
    channels = ["Time", *(f"FL{c}-A" for c in range(5)), "Event_length"]
    with open(path, "wb") as file:
        flowio.create_fcs(file, events.ravel().tolist(), channels, ["", *"abcde", ""])


def write_jsonl(path):
    records = (
        {"id": n, "meta": {"kind": k}, "v": x}
        for n, k, x in zip(NAMES, KINDS, X.tolist(), strict=True)
    )
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))


def write_arff(path, is_sparse=False):
    header = ["% notes, with commas", "@RELATION a", "@attribute name string"]
    header += [f"@ATTRIBUTE 'size {c}'\tREAL" for c in range(5)]
    header += ["@attribute kind {a,'b c',d}", "@attribute flag {0,1}", "", "@DATA"]
    rows = [[n, *x, f"'{k}'", 1] for n, k, x in zip(NAMES, KINDS, X.tolist(), strict=True)]
    if is_sparse:
        rows = [[f"{c} {cell}" for c, cell in enumerate(row)] for row in rows]
    lines = [("{{{}}}" if is_sparse else "{}").format(", ".join(map(str, row))) for row in rows]
    Path(path).write_text("\n".join(header + lines) + "\n")


def write_orange(path, header):
    frame = pd.DataFrame(X).assign(name=NAMES, kind=KINDS, y=X[:, 0] * 3, grade=[1, 2] * 12)
    Path(path).write_text(header + frame.to_csv(sep="\t", header=False, index=False))


def write_cell_ranger(path):
    counts = sparse.csc_array(np.c_[X, X[:, :2]].T)
    with h5py.File(path, "w") as root:
        for name in ("data", "indices", "indptr", "shape"):
            root[f"matrix/{name}"] = getattr(counts, name)
        root["matrix/barcodes"] = np.array(NAMES, "S")
        root["matrix/features/id"] = np.array(list("abcdefg"), "S")
        kinds = ["Gene Expression"] * 5 + ["Antibody Capture"] * 2
        root["matrix/features/feature_type"] = np.array(kinds, "S")


def write_zarr_zip(path):
    zarr.save_array("inner.zarr", X)
    shutil.make_archive(path.removesuffix(".zip"), "zip", "inner.zarr")


WRITERS = {
    "a.feather": (DOCS.to_feather, NAMES),
    "stream.arrow": (write_stream, NAMES),
    "a.jsonl": (write_jsonl, NAMES),
    "a.json": (lambda p: DOCS.to_json(p, orient="records", indent=1), NAMES),
    "a.safetensors": (lambda p: save_file({"x": X.astype("f4"), "n": np.arange(24)}, p), None),
    "bf16.safetensors": (lambda p: save_file({"x": X.astype(ml_dtypes.bfloat16)}, p), None),
    "a.fvecs": (lambda p: write_vecs(p, X, "<f4"), None),
    "a.hdf5": (write_hdf5, None),
    "packed.h5": (lambda p: write_hdf5(p, compression="gzip"), None),
    "a.bin": (write_word2vec, NAMES),
    "bare.bin.gz": (lambda p: write_word2vec(p, b""), NAMES),
    "a.fcs": (write_fcs, None),
    "counts.h5": (write_cell_ranger, NAMES),
    "a.zarr.zip": (write_zarr_zip, None),
    "a.arff": (write_arff, NAMES),
    "sparse.arff": (lambda p: write_arff(p, is_sparse=True), NAMES),
    "a.tab": (
        lambda p: write_orange(
            p,
            "a\tb\tc\td\te\tname\tkind\ty\tgrade\n"
            "c\tcontinuous\tc\tc\tc\tstring\ta b\\ c d\tc\t1 2\n"
            "\t\t\t\t\tmeta\t\tclass\n",
        ),
        NAMES,
    ),
    "flags.tab": (
        lambda p: write_orange(p, "a\tb\tC#c\td\te\tmS#name\tkind\tcC#y\tD#grade\n"),
        NAMES,
    ),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.slow
def test_formats(name):
    write, row_names = WRITERS[name]
    write(name)
    table = corank.read(name)
    assert_array_equal(table, X)
    assert table.row_names == row_names


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith(".tab")])
@pytest.mark.slow
def test_a_cut_file_is_an_error(name):
    WRITERS[name][0](name)
    whole = Path(name).read_bytes()
    for length in (len(whole) - 7, len(whole) * 2 // 3, len(whole) // 2 + 1, 11):
        if whole[length - 1 : length + 1].count(b"\n") or (name == "a.fvecs" and length % 24 == 0):
            length -= 5  # between two rows, these formats cannot tell
        Path(name).write_bytes(whole[:length])
        with pytest.raises(corank.InputError, match=name) as caught:
            corank.read(name)
        assert str(caught.value).isprintable()


def test_a_stream_that_is_cut_between_batches():
    write_stream("a.arrow")
    os.truncate("a.arrow", os.path.getsize("a.arrow") - 8)
    with pytest.raises(corank.InputError, match="cut short"):
        corank.read("a.arrow")


def test_a_zarr_store_that_lost_a_chunk():
    zarr.create_array("a.zarr", data=X - 7, chunks=(6, 5))
    shutil.rmtree("a.zarr/c/2")
    with pytest.raises(corank.InputError, match="lacks 1 of its 4 chunks"):
        corank.read("a.zarr")


def test_integer_vectors():
    for name, dtype in (("a.ivecs", "<i4"), ("a.bvecs", "u1")):
        write_vecs(name, X * 8, dtype)
        assert corank.read(name).values.dtype == dtype
        assert_array_equal(corank.read(name), X * 8)


@pytest.mark.slow
def test_parts():
    write_fcs("a.fcs")
    write_cell_ranger("a.h5")
    with h5py.File("two.h5", "w") as root:
        root["train"], root["test"] = X, X[:, :2]
    for spec in ("a.fcs::a,FL1-A", "a.h5::Antibody Capture", "two.h5::test", "two.h5::/test"):
        assert_array_equal(corank.read(spec), X[:, :2])
    assert corank.read("a.h5::all").shape == (24, 7)
    with pytest.raises(corank.InputError, match="'test', 'train'"):
        corank.read("two.h5")


SHARDS = {
    "npy": lambda path, rows: np.save(path, X[rows]),
    "parquet": lambda path, rows: DOCS[rows].to_parquet(path, index=False),
    "jsonl": lambda path, rows: DOCS[rows].to_json(path, orient="records", lines=True),
    "csv": lambda path, rows: pd.DataFrame(X, NAMES).add_prefix("x")[rows].to_csv(path),
}


@pytest.mark.parametrize("kind", SHARDS)
def test_shards_are_read_in_the_order_of_their_numbers(kind):
    Path("all").mkdir()
    Path("all/_SUCCESS").touch()
    for i in range(12):
        SHARDS[kind](f"all/part-{i}.{kind}", slice(2 * i, 2 * i + 2))
    table = corank.read("all")
    assert_array_equal(table, X)
    assert table.row_names == (None if kind == "npy" else NAMES)
    os.truncate(f"all/part-3.{kind}", os.path.getsize(f"all/part-3.{kind}") - 12)
    with pytest.raises(corank.InputError, match="part-3"):
        corank.read("all")
    os.remove(f"all/part-3.{kind}")
    with pytest.raises(corank.InputError, match="number 3 is missing"):
        corank.read("all")


def test_a_folder_of_other_files_is_no_table():
    Path("all").mkdir()
    np.save("all/train-00000-of-00002.npy", X)
    with pytest.raises(corank.InputError, match="promise 2 shards"):
        corank.read("all")
    np.save("all/test-00000-of-00001.npy", X)
    with pytest.raises(corank.InputError, match="no shards of one table"):
        corank.read("all")


def test_cell_rangers_folder():
    Path("outs").mkdir()
    scipy_io.mmwrite("outs/matrix.mtx", sparse.coo_array(np.c_[X, X[:, :2]].T))
    kinds = ["Gene Expression"] * 5 + ["Antibody Capture"] * 2
    Path("outs/features.tsv").write_text("".join(f"G{g}\tg\t{k}\n" for g, k in enumerate(kinds)))
    Path("outs/barcodes.tsv").write_text("\n".join(NAMES))
    for spec in ("outs", "outs/matrix.mtx"):
        assert_array_equal(table := corank.read(spec), X)
        assert table.row_names == NAMES
        assert "2 of 'Antibody Capture'" in repr(table)
    assert_array_equal(corank.read("outs", columns="G5,G6"), X[:, :2])
    Path("outs/barcodes.tsv").write_text("\n".join(NAMES[1:]))
    with pytest.raises(corank.InputError, match="24 columns, but there are 23 barcodes"):
        corank.read("outs/matrix.mtx")


@pytest.mark.parametrize("n", [3, 4, 24, 300])
@pytest.mark.parametrize("style", ["tabs", "wrapped"])
@pytest.mark.parametrize(
    "held",
    [
        lambda i: slice(i),
        lambda i: slice(i + 1),
        lambda i: slice(i + 1, None),
        lambda i: slice(None),
    ],
    ids=["lower", "with diagonal", "upper", "square"],
)
@pytest.mark.slow
def test_triangles_of_any_size(n, style, held):
    points = np.random.default_rng(0).normal(size=(n, 3))
    D, names = cdist(points, points).round(5), [f"taxon {i}" for i in range(n)]
    lines = [f"   {n}"]
    for i, name in enumerate(names):
        cells = [f"{x:.5f}" for x in D[i, held(i)]]
        wrapped = "\n ".join(" ".join(cells[c : c + 7]) for c in range(0, len(cells), 7))
        lines.append("\t".join([name, *cells]) if style == "tabs" else f"{name:10} {wrapped}")
    Path("a.dist").write_text("\n".join(lines) + "\n")
    table = corank.read("a.dist")
    assert (table.distances, table.row_names) == (True, names)
    assert_array_equal(table, D)
    Path("a.dist").write_text("\n".join(lines[:-1]) + "\n")
    with pytest.raises(corank.InputError, match=f"promises {n} rows"):
        corank.read("a.dist")


@pytest.mark.parametrize("part", [np.s_[:, :-1], np.s_[:-1]])
@pytest.mark.parametrize("is_named", [True, False])
def test_a_square_of_distances_that_lacks_its_end(part, is_named):
    pd.DataFrame(cdist(X, X), NAMES, NAMES).iloc[part].to_csv(
        "d.csv", index=is_named, header=is_named
    )
    with pytest.raises(corank.InputError, match="lacks its last.*distances=False"):
        corank.read("d.csv")


@pytest.mark.parametrize(
    "units", [",cm,cm,kg,s,m", "-,%,-,[mm],1/s,°C", ",cm,,,,kg", ",(m),(m),(1),(m),(m)", "id,,,,,%"]
)
def test_a_row_of_units_below_the_header(units):
    header, body = (
        pd.DataFrame(X, pd.Index(NAMES, name="id"), list("abcde")).to_csv().split("\n", 1)
    )
    Path("a.csv").write_text(f"{header}\n{units}\n{body}", "utf-8")
    assert_array_equal(table := corank.read("a.csv"), X)
    assert (table.row_names, table.column_names) == (NAMES, list("abcde"))


def test_matlabs_logical_and_empty_arrays():
    scipy_io.savemat("a.mat", {"A": sparse.csc_array(X > 7), "none": np.zeros((0, 0))})
    assert_array_equal(corank.read("a.mat"), X > 7)
    with h5py.File("b.mat", "w", userblock_size=512) as root:
        root["none"], root["x"] = np.zeros(2, np.uint64), X.T[:1]
        root["none"].attrs["MATLAB_empty"] = 1
    with open("b.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    assert_array_equal(corank.read("b.mat"), X[:, :1])


def test_a_workbook_with_a_hidden_sheet_and_a_far_formatted_cell():
    book = openpyxl.Workbook()
    for row in [list("abcde"), *X.tolist()]:
        book.active.append(row)
    book.active["XFD1048576"].number_format = "0.00"
    hidden = book.create_sheet("settings")
    hidden["A1"], hidden.sheet_state = 1, "veryHidden"
    book.save("a.xlsx")
    assert_array_equal(corank.read("a.xlsx"), X)


@pytest.mark.slow
def test_labels_come_from_any_format():
    np.save("x.npy", X)
    codes = np.arange(24) % 3
    cells = np.array(KINDS, object)[:, None]
    scipy_io.savemat("a.mat", {"X": X, "y": codes, "cells": cells, "chars": KINDS})
    save_file({"y": codes}, "a.safetensors")
    for name in ("a.feather", "a.jsonl", "a.hdf5", "a.arff", "a.tab"):
        WRITERS[name][0](name)
    expected = corank.assess(X, X[:, :2], labels=KINDS).classes().q_nx.tolist()
    for spec in (
        *("a.mat::y", "a.mat::cells", "a.mat::chars", "a.safetensors", "a.hdf5::kinds"),
        *("a.feather::kind", "a.jsonl::meta.kind", "a.arff::kind", "a.tab::kind"),
    ):
        found = json.loads(command(f"assess x.npy --dims 2 --json --labels {spec}").stdout)
        assert [one["q_nx"] for one in found["embeddings"][0]["classes"]] == expected, spec
    twice = command("assess x.npy --dims 2 --labels a.mat::y --labels a.arff::kind", status=2)
    assert "more than once" in twice.stderr


def test_an_unknown_format_says_so():
    Path("a.xyz").write_bytes(np.random.default_rng(0).bytes(3000))
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.txt", "1,2")
    for name in ("a.xyz", "a.zip"):
        with pytest.raises(corank.InputError, match="unknown format.*parquet.*safetensors"):
            corank.read(name)


def test_a_sound_file_that_is_too_large_is_not_called_damaged(monkeypatch):
    np.save("x.npy", X)
    monkeypatch.setattr(numpy_files, "_table", lambda *_: np.empty(2**50))
    with pytest.raises(corank.InputError, match="too large for the memory"):
        corank.read("x.npy")


@pytest.mark.parametrize(
    ("own", "file"),
    [("0::/jobs/7", "jobs/memory.max"), ("4:memory:/", "memory/memory.limit_in_bytes")],
)
def test_a_containers_limit_on_memory_is_respected(own, file, monkeypatch):
    Path("own").write_text(f"{own}\n")
    Path(file).parent.mkdir()
    Path(file).write_text("2000\n")
    monkeypatch.setattr(_machine, "_OWN_GROUPS", Path("own"))
    monkeypatch.setattr(_machine, "_CONTROL_GROUPS", Path())
    monkeypatch.setattr(_machine, "_memory_limits", _machine._memory_limits.__wrapped__)
    np.savez("x.npz", np.zeros((100, 5)))
    with pytest.raises(corank.InputError, match="needs about"):
        corank.read("x.npz")


@pytest.mark.parametrize("name", ["a.parquet", "a.fvecs", "a.bin", "a.safetensors", "a.h5"])
@pytest.mark.slow
def test_vectors_are_never_held_twice(name):
    values = np.random.default_rng(0).random((40_000, 256), np.float32)
    if name == "a.parquet":
        vectors = pa.FixedSizeListArray.from_arrays(values.ravel(), 256)
        pa.parquet.write_table(pa.table({"v": vectors}), name)
    elif name == "a.h5":
        with h5py.File(name, "w") as root:
            root["x"] = values
    else:
        {
            "a.fvecs": lambda: write_vecs(name, values, "<f4"),
            "a.bin": lambda: write_word2vec(name, values=values),
            "a.safetensors": lambda: save_file({"x": values}, name),
        }[name]()
    tracemalloc.start()
    table, peak = corank.read(name), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(table, values)
    assert peak < 1.5 * values.nbytes


def test_shards_with_a_running_index_and_partitions():
    Path("all").mkdir()
    frame = pd.DataFrame(X).add_prefix("x")
    for i in range(3):
        frame[8 * i : 8 * i + 8].to_csv(f"all/part_{i}.csv")
    assert_array_equal(table := corank.read("all"), X)
    assert table.row_names is None
    frame.assign(batch=np.arange(24) % 3).to_parquet("parts", partition_cols=["batch"], index=False)
    with pytest.raises(corank.InputError, match="regrouped.*match=.position"):
        corank.assess(corank.read("parts"), X)
    assert corank.assess(corank.read("parts"), corank.read("parts")).auc == 1


def test_arff_with_spaces_and_weights():
    header = "@relation a\n@attribute x real\n@attribute y real\n@data\n"
    Path("a.arff").write_text(header + "0.5 1\n1.5,2,{2}\n{1 3.5}, {0.5}\n")
    assert_array_equal(corank.read("a.arff"), [[0.5, 1], [1.5, 2], [0, 3.5]])

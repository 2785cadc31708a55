"""Lost chunks, odd headers, full disks and interruptions."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from helpers import command
from pytest import approx

import corank
from corank._show.ledger import Ledger

pytestmark = pytest.mark.usefixtures("in_empty_folder")
RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 6))


def refused(spec, message):
    with pytest.raises(corank.InputError, match=message):
        corank.read(spec)


@pytest.mark.parametrize("options", [{"zarr_format": 2}, {"shards": (30, 6)}, {}])
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_zarr_chunk_that_is_cut_or_empty(options, share):
    import zarr
    from numcodecs import Blosc

    compressors = Blosc() if "zarr_format" in options else zarr.codecs.BloscCodec()
    layout = {"shape": X.shape, "dtype": X.dtype, "chunks": (15, 6), "compressors": compressors}
    zarr.create_array("x.zarr", **layout, **options)[:] = X  # zarr 3.1.0's data= loses chunks
    assert np.array_equal(corank.read("x.zarr").values, X)
    chunk = max(path for path in Path("x.zarr").rglob("*0") if path.is_file())
    os.truncate(chunk, int(share * chunk.stat().st_size))
    refused("x.zarr", "damaged")


@pytest.mark.parametrize(("chunks", "message"), [((15, 6), "2 of its 4"), (None, "1 of its 1")])
def test_hdf5_that_was_never_written(chunks, message):
    with h5py.File("x.h5", "w") as file:
        array = file.create_dataset("x", X.shape, float, chunks=chunks)
        if chunks:
            array[:30] = X[:30]
    refused("x.h5", f"lacks {message} chunks")


@pytest.mark.parametrize(
    ("distance", "metric"), [("ip", "dot"), ("euclidean", "euclidean"), ("odd", None)]
)
def test_a_benchmark_files_distance_is_followed(distance, metric):
    with h5py.File("b.h5", "w") as file:
        file["train"], file.attrs["distance"] = X, distance
    if metric is None:
        assert "odd" in command("assess b.h5::train b.h5::train", status=2).stderr
    else:
        assert corank.assess(corank.read("b.h5::train"), X).to_dict()["metric"] == metric


def write_fcs(data, *, off_by=0, **keywords):
    text = {"BYTEORD": "1,2,3,4", "DATATYPE": "F", "MODE": "L", "NEXTDATA": 0, "PAR": 2, "TOT": 60}
    for c in (1, 2):
        text |= {f"P{c}B": 32, f"P{c}E": "0,0", f"P{c}N": f"CD{c}", f"P{c}R": 1024}
    stop = 1000 + len(data) - 1 + off_by
    text |= {"BEGINDATA": 1000, "ENDDATA": stop} | keywords
    pairs = "|" + "".join(f"${key}|{value}|" for key, value in text.items() if value is not None)
    header = "FCS3.1    " + "".join(f"{x:>8}" for x in (58, 57 + len(pairs), 1000, stop, 0, 0))
    Path("a.fcs").write_bytes((header + pairs).ljust(1000).encode() + data)
    return corank.read("a.fcs")


EVENTS = RNG.integers(1024, size=(60, 2)) + np.array([0.5, 0])


@pytest.mark.parametrize(
    ("types", "keywords"),
    [
        ("<f4,<f4", {"off_by": 1}),
        ("<f4,<f4", {"off_by": -1}),
        ("<f4,<f4", {"MODE": None}),
        ("<f4,<f4", {"NEXTDATA": 5000}),
        (">f4,>f4", {"BYTEORD": "4, 3, 2, 1"}),
        ("<f4,<u2", {"P2DATATYPE": "I", "P2B": 16}),
    ],
)
def test_fcs_as_instruments_write_it(types, keywords):
    data = np.rec.fromarrays(EVENTS.T, dtype=np.dtype(types)).tobytes()
    assert np.array_equal(write_fcs(data, **keywords).values, EVENTS)


def test_the_note_on_fcs_is_true():
    table = write_fcs(EVENTS.astype("<f4").tobytes(), P1E="4,1", P2G=2)
    assert table.values == approx(np.c_[10 ** (4 * EVENTS[:, 0] / 1024), EVENTS[:, 1] / 2])
    assert "undone" in table.notes[0]


ROWS = "".join(f"{x:.3f}\t{y:.3f}\t{i % 2}\n" for i, (x, y) in enumerate(X[:, :2]))


@pytest.mark.parametrize(
    "text",
    [
        f"a\tb\tk\n\t\t\n\t\tclass\n{ROWS}",
        f"a\tb\tk\nc\tc\td\n\t\tclass\n\n{ROWS}",
        f"a\tb\tk\nc\tc\td\n\n{ROWS}",
        f"\na\tb\tk\nc\tc\td\n\t\tclass\n{ROWS}",
        f"a\tb\tk\nc\tc\td\n\t\tclass\n{ROWS[:-2]}?\n",
    ],
)
def test_orange(text):
    Path("a.tab").write_text(text)
    assert corank.read("a.tab").values == approx(X[:, :2], abs=1e-3)


def test_sparse_arff_leaves_out_the_first_value_of_a_nominal():
    head = (
        "@relation r\n@attribute x numeric\n@attribute y numeric\n@attribute k {no, yes}\n@data\n"
    )
    Path("a.arff").write_text(head + "{0 1.5}\n{1 2.5, 2 yes}\n{0 3.5}\n" * 2)
    assert list(corank.read("a.arff").annotations["k"]) == ["no", "yes", "no"] * 2


@pytest.mark.parametrize(
    "text",
    [
        "9 3\na 1.5 2 3\nb 4 5 6.5\nc 7 8.5 9\n",
        "9 1\na 1.5\nb 4.5\nc 7.5\nd 1.0\n",
        "9\t3\t\t\na\t1.5\t2\t3\nb\t4\t5\t6.5\nc\t7\t8.5\t9\n",
        "\n9 3\na 1.5 2 3\nb 4 5 6.5\nc 7 8.5 9\n",
        "5\na 0 1 2 3 4\nb 1 0 2 3 4\nc 2 2 0 1 1\n",
        "5\na 0 1 2\nb 1 0 2\nc 2 2 0\n",
    ],
)
def test_fewer_rows_than_the_header_promises(text):
    Path("a.txt").write_text(text)
    refused("a.txt", "promises")


def test_strict_phylip_with_a_space_in_a_late_name():
    names = ["a", "b", "c", "d", "E coli"]
    D = abs(np.arange(5.0)[:, None] - np.arange(5))
    rows = (f"{name:<10}{' '.join(map(str, row))}\n" for name, row in zip(names, D, strict=True))
    Path("d.phy").write_text("5\n" + "".join(rows))
    assert corank.read("d.phy").row_names == names


@pytest.mark.filterwarnings("ignore:.*[Ff]eather")
def test_feather_1_and_a_folder_with_caches():
    from pyarrow import feather

    frame = pd.DataFrame(X).add_prefix("c")
    feather.write_feather(frame, "old.feather", version=1)
    Path("set").mkdir()
    frame.to_feather("set/data-00000-of-00001.arrow")
    frame[:9].to_feather("set/cache-0a1b2c3d4e5f6a7b.arrow")
    for spec in ("old.feather", "set"):
        assert np.array_equal(corank.read(spec).values, X)


def test_limits_are_refused_from_the_header():
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 1000)}
    with gzip.open("x.npy.gz", "wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
    refused("x.npy.gz", "GB")
    with pytest.raises(corank.InputError, match="at most 536,870,912"):
        corank.assess(*[np.broadcast_to(np.float32(0), (2**29 + 1, 1))] * 2)


def test_other_bad_input_is_an_input_error():
    with pytest.raises(corank.InputError, match="ordinary size"):
        corank.shrink(X * 1e200)
    with pytest.raises(corank.InputError, match="row numbers"):
        corank.separation(X, [[1, 2], [3]], [4, 5])
    found = corank.shrink(RNG.normal(size=(100, 16)), faiss=False, progress=False)
    found.vectors(found.to_frame().index[0]).save("v.npz")
    for change in ('"n_features": "a"', '"n_features": 3', '"metric": "odd"', '"precision": 7'):
        arrays = dict(np.load("v.npz"))
        arrays["header"] = np.frombuffer(
            arrays["header"].tobytes()[:-1] + f", {change}}}".encode(), "u1"
        )
        np.savez("bad.npz", **arrays)
        with pytest.raises(corank.InputError, match="damaged"):
            corank.SmallVectors.load("bad.npz").transform(np.ones((1, 16)))


def cells(order=slice(None)):
    obs = pd.DataFrame(index=pd.Index([f"c{i}" for i in range(60)], dtype=object))
    var = pd.DataFrame(index=pd.Index(list("abcdef"), dtype=object))
    return anndata.AnnData(X, obs, var, obsm={"X_umap": X[:, :2]})[order].copy()


@pytest.mark.filterwarnings("ignore")
def test_scores_of_a_modality_go_to_its_cells_by_name():
    import mudata

    with anndata.settings.override(allow_write_nullable_strings=True):
        mudata.MuData({"a": cells(), "adt": cells(RNG.permutation(60))}).write("m.h5mu")
    right = corank.assess(X, X[:, :2]).pointwise().auc.to_numpy()
    for name, read in (("o.h5ad", anndata.read_h5ad), ("o.h5mu", mudata.read)) * 2:
        command(f"assess m.h5mu::adt --points {name}")
        assert read(name).obs.corank_umap_auc[cells().obs_names].to_numpy() == approx(right)
    assert Path("o.h5ad").stat().st_size < 1e6


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on a file's size")
def test_a_disk_that_fills_after_the_copy():
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells().write_h5ad("c.h5ad")
    limit = Path("c.h5ad").stat().st_size + 100
    script = (
        f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({limit}, {limit}));"
        "from corank.cli import main; main('assess c.h5ad --points o.h5ad --no-structure'.split())"
    )
    done = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert os.listdir() == ["c.h5ad"]


@pytest.mark.parametrize("step", [1, 2, 3])
def test_a_stop_at_any_step_of_writing_locks_nobody_out(step, monkeypatch):
    Ledger(Path(), "exploration").write_text("a.txt", "old")
    rename, done = Path.replace, []

    def stopping(path, target):
        done.append(rename(path, target))
        if len(done) == step:
            raise KeyboardInterrupt

    with monkeypatch.context() as patches:
        patches.setattr(Path, "replace", stopping)
        with pytest.raises(KeyboardInterrupt):
            Ledger(Path(), "exploration").write_text("a.txt", "new")
    Ledger(Path(), "exploration").write_text("a.txt", "again")
    assert sorted(os.listdir()) == [".corank-files.json", "a.txt"]


def test_a_second_run_into_a_folder_is_refused_at_once():
    def method(data):
        with pytest.raises(corank.InputError, match="Another run"):
            corank.benchmark({"x": X}, ["pca"], output="out", progress=False)
        return data[:, :2]

    assert corank.explore(X, methods={"m": method}, output="out", progress=False).best == "m"
    assert not Path("out/.corank-lock").exists()


def test_the_draft_of_a_killed_run_is_removed():
    dead = subprocess.Popen([sys.executable, "-c", ""])
    dead.wait()
    drafts = [Path(f".run.npz.0123abcd.{pid}.tmp") for pid in (dead.pid, os.getpid())]
    for draft in drafts:
        draft.touch()
    corank.assess(X, X).save("run.npz")
    assert [draft.exists() for draft in drafts] == [False, True]


def test_an_output_never_replaces_the_users_module():
    np.save("x.npy", X)
    Path("m.py").write_text("def f(x): return x[:, :2]")
    Path("link.npz").symlink_to("m.py")
    assert (
        "an input"
        in command("shrink x.npy --variant m=m.py:f -o link.npz --force", status=2).stderr
    )

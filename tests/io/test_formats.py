"""Binary formats, written by the libraries that users write them with; limits; damage."""

import gzip
import pickle
import sys
import zipfile

import anndata
import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import example
from numpy.testing import assert_array_equal
from scipy import io as scipy_io
from scipy import sparse
from scipy.spatial.distance import pdist

import corank
from corank._read import source

X = example(12, 3)[0].round(6)
NAMES = [f"cell{i}" for i in range(12)]
FRAME = pd.DataFrame(X, NAMES, ["x", "y", "z"]).assign(kind=["T", "B"] * 6)
ORDINATION = (
    "Eigvals\t3\n3.0\t2.0\t1.0\n\nProportion "
    "explained\t3\n0.5\t0.3\t0.2\n\nSpecies\t0\t0\n\nSite\t12\t3\n"
    + FRAME[["x", "y", "z"]].to_csv(sep="\t", header=False, lineterminator="\n")
    + "\nBiplot\t0\t0\n\nSite constraints\t0\t0\n"
)


def write_qza(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("1234/metadata.yaml", "type: PCoAResults")
        archive.writestr("1234/data/ordination.txt", ORDINATION)


def write_mat_73(path):
    with h5py.File(path, "w", userblock_size=512) as root:
        root["X"] = X.T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def write_gzipped_npy(path):
    with gzip.open(path, "wb") as file:
        np.save(file, X)


def write_old_h5ad(path):
    with h5py.File(path, "w") as root:
        root["X"] = X
        root["obs"] = np.array([(name,) for name in NAMES], [("index", "S8")])
        root["var"] = np.array([(name,) for name in "xyz"], [("index", "S8")])
        root["obsm"] = np.array([(row,) for row in X * 2], [("X_pca", "f8", 3)])


def cells(matrix=X, **parts):
    return anndata.AnnData(matrix, obs=FRAME[["kind"]].astype("category"), **parts)


WRITERS = {
    "a.npy": (lambda p: np.save(p, X), None),
    "a.npy.gz": (write_gzipped_npy, None),
    "records.npy": (
        lambda p: np.save(p, FRAME[["x", "y", "z"]].to_records(index_dtypes="U8")),
        NAMES,
    ),
    "a.npz": (lambda p: np.savez_compressed(p, X=X, labels=np.arange(12)), None),
    "sparse.npz": (lambda p: sparse.save_npz(p, sparse.csc_array(X)), None),
    "a.parquet": (FRAME.to_parquet, NAMES),
    "vectors.parquet": (pd.DataFrame({"id": NAMES, "vector": list(X)}).to_parquet, NAMES),
    "categories.parquet": (
        pd.DataFrame(X).rename(columns=str).assign(c=pd.Categorical([3, 5] * 6)).to_parquet,
        None,
    ),
    "a.xlsx": (lambda p: FRAME.to_excel(p, startrow=3, startcol=2), NAMES),
    "numbered.xlsx": (pd.DataFrame(X).to_excel, None),
    "a.ods": (FRAME.to_excel, NAMES),
    "a.mat": (
        lambda p: scipy_io.savemat(p, {"X": X, "n": 12, "title": "hi"}, do_compression=True),
        None,
    ),
    "sparse.mat": (lambda p: scipy_io.savemat(p, {"X": sparse.csc_array(X)}), None),
    "new.mat": (write_mat_73, None),
    "a.mtx": (lambda p: scipy_io.mmwrite(p, sparse.coo_array(X)), None),
    "dense.mtx": (lambda p: scipy_io.mmwrite(p, X), None),
    "a.csv": (FRAME.to_csv, NAMES),
    "a.tsv.gz": (lambda p: FRAME.to_csv(p, sep="\t"), NAMES),
    "ordination.txt": (lambda p: p.write_text(ORDINATION), NAMES),
    "a.qza": (write_qza, NAMES),
    "a.h5ad": (lambda p: cells().write_h5ad(p), NAMES),
    "sparse.h5ad": (lambda p: cells(sparse.csr_matrix(X)).write_h5ad(p), NAMES),
    "old.h5ad": (write_old_h5ad, NAMES),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.slow
def test_formats(name, tmp_path):
    write, row_names = WRITERS[name]
    write(tmp_path / name)
    table = corank.read(tmp_path / name)
    assert_array_equal(table, X)
    assert table.row_names == row_names
    assert sparse.issparse(table.values) == (name.startswith("sparse") or name == "a.mtx")
    assert isinstance(table.values, np.memmap) == (name == "a.npy")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.slow
def test_damaged_files_give_a_table_or_one_line(name, tmp_path):
    path, rng = tmp_path / name, np.random.default_rng(0)
    WRITERS[name][0](path)
    whole, messages = path.read_bytes(), []
    for trial in range(30):
        content = bytearray(whole[: rng.integers(len(whole))] if trial % 3 == 0 else whole)
        for place in rng.integers(len(whole), size=trial % 3 * 2):
            content[place] = rng.choice([*b',"\n#-e', rng.integers(256)])
        (damaged := tmp_path / f"{trial}{name}").write_bytes(content)
        try:
            table = corank.read(damaged)
            corank.assess(table, table)
        except corank.InputError as error:
            messages.append(str(error))
    assert messages
    assert all(message.isprintable() for message in messages)


def test_damage_that_crashes_scipys_reader(tmp_path):
    path = tmp_path / "a.mat"
    scipy_io.savemat(path, {"X": X})
    content = bytearray(path.read_bytes())
    content[-X.nbytes - 8 : -X.nbytes - 6] = b"\xff\x7f"  # the type of the values
    path.write_bytes(content)
    with pytest.raises(corank.InputError, match="damaged"):
        corank.read(path)


@pytest.mark.slow
def test_parts(tmp_path):
    np.savez(tmp_path / "two.npz", a=X, b=X[:, :2])
    scipy_io.savemat(tmp_path / "two.mat", {"a": X, "b": X[:, :2]})
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        FRAME.to_excel(book, sheet_name="a")
        FRAME[["x", "y"]].to_excel(book, sheet_name="b")
    for name in ("two.npz", "two.mat", "two.xlsx"):
        assert_array_equal(corank.read(f"{tmp_path / name}::b"), X[:, :2])
        assert_array_equal(
            corank.read(f"{tmp_path / name}::a", columns=[2, 3] if "xlsx" in name else [1, 2]),
            X[:, :2],
        )
        for part, message in (("", "more than one"), ("::c", "there is no .* 'c'")):
            with pytest.raises(corank.InputError, match=f"{message}.*'a', 'b'"):
                corank.read(f"{tmp_path / name}{part}")


@pytest.mark.slow
def test_h5ad_reads_only_the_part_that_is_asked_for(tmp_path):
    path = tmp_path / "a.h5ad"
    cells(obsm={"X_umap": X[:, :2]}, layers={"counts": 2 * X}).write_h5ad(path)
    with h5py.File(path, "r+") as root:
        del root["X"]
        root.create_dataset("X", (12, 10**12), "f8", chunks=(1, 100))
    umap = corank.read(f"{path}::X_umap")
    assert_array_equal(umap, X[:, :2])
    assert umap.annotations["kind"].tolist() == ["T", "B"] * 6
    assert_array_equal(corank.read(f"{path}::counts"), 2 * X)
    with pytest.raises(corank.InputError, match="X needs about 96,000.0 GB"):
        corank.read(path)
    with pytest.raises(corank.InputError, match="no 'X_tsne'.*'X_umap'"):
        corank.read(f"{path}::X_tsne")


def test_cell_ranger_matrix_takes_the_names_beside_it(tmp_path):
    with gzip.open(tmp_path / "matrix.mtx.gz", "wb") as file:
        scipy_io.mmwrite(file, sparse.coo_array(X.T))
    (tmp_path / "barcodes.tsv.gz").write_bytes(gzip.compress("\n".join(NAMES).encode()))
    (tmp_path / "features.tsv").write_text("g1\tA\ng2\tB\ng3\tC\n")
    table = corank.read(tmp_path / "matrix.mtx.gz")
    assert_array_equal(table, X)
    assert (table.row_names, table.column_names) == (NAMES, ["g1", "g2", "g3"])


def test_condensed_distances(tmp_path):
    np.save(tmp_path / "d.npy", pdist(X))
    np.save(tmp_path / "x.npy", X)
    assert (
        corank.assess(
            corank.read(tmp_path / "d.npy", distances=True), corank.read(tmp_path / "x.npy")
        ).auc
        == 1
    )


def test_a_sheets_error_names_its_row(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Title"], [], ["x", "y"], [1.5, 2], [2.5, "#DIV/0!"], [3.5, 1]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(corank.InputError, match="row 5, column 'y'"):
        corank.read(tmp_path / "a.xlsx")


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([Trap()]))
    np.savez(tmp_path / "a.npz", np.array([Trap()]))
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(Trap()))
    for path in tmp_path.iterdir():
        with pytest.raises(corank.InputError, match="never loaded"):
            corank.read(path)


def test_promises_beyond_memory_are_refused(tmp_path, monkeypatch):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**3)}
        )
    with pytest.raises(corank.InputError, match="cut short"):
        corank.read(tmp_path / "a.npy")
    (tmp_path / "a.mtx").write_text(
        "%%MatrixMarket matrix coordinate real general\n9 9 99999999999\n1 1 1\n"
    )
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "a.xlsx")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"0,0\n" * 2**22) * 400)
    np.savez_compressed(tmp_path / "a.npz", np.zeros((2000, 1000)))
    pd.DataFrame({"x": np.zeros(2_000_000)}).to_parquet(tmp_path / "a.parquet")
    for names, memory in (
        (["a.mtx", "a.xlsx", "a.csv.gz"], 10**10),
        (["a.npz", "a.parquet"], 10**7),
    ):
        monkeypatch.setattr(source, "total_memory", lambda memory=memory: memory)
        for name in names:
            with pytest.raises(corank.InputError, match="needs about .* GB"):
                corank.read(tmp_path / name)


def test_sparse_indices_out_of_range_are_refused(tmp_path):
    np.savez(
        tmp_path / "a.npz",
        format=b"csr",
        shape=[3, 3],
        data=[1.0],
        indices=[10**6],
        indptr=[0, 1, 1, 1],
    )
    with pytest.raises(corank.InputError, match="damaged"):
        corank.read(tmp_path / "a.npz")


def test_missing_files_and_extras(tmp_path, monkeypatch):
    with pytest.raises(corank.InputError, match="none.csv: no such file"):
        corank.read(tmp_path / "none.csv")
    FRAME.to_parquet(tmp_path / "a.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(corank.InputError, match=r"corank\[parquet\]"):
        corank.read(tmp_path / "a.parquet")

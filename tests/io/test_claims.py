"""What a file claims is checked before it is trusted, or memory is taken for it."""

import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from helpers import command
from scipy import sparse

import corank
from corank._core.errors import silenced
from corank._read.formats import sparse_groups
from corank._read.source import Overrides, Source

pytestmark = pytest.mark.usefixtures("in_empty_folder")
KIND = np.arange(90) % 2
PCA = np.random.default_rng(0).normal(size=(90, 6)) + 12 * KIND[:, None]
GENES = np.random.default_rng(1).poisson(0.5, (90, 20)).astype(float)
NAMES = np.array([f"c{i}" for i in range(90)], "S")
GENE_NAMES = np.array([f"g{i}" for i in range(20)], "S")


def cells(layout):
    obs = pd.DataFrame({"kind": pd.Categorical(np.where(KIND, "a", "b"))}, NAMES.astype(str))
    return anndata.AnnData(layout(GENES), obs, obsm={"X_pca": PCA, "X_umap": PCA[:, :2]})


def write_cells(name):
    """Returns the place of the genes within the file."""
    if name.endswith(".h5ad"):
        cells(getattr(sparse, f"{name[:3]}_matrix")).write_h5ad(name)
        return "X"
    matrix = sparse.csr_matrix(GENES)
    with h5py.File(name, "w") as file:
        file["cell.names"] = NAMES
        file["assays/RNA/features"] = GENE_NAMES
        file["meta.data/kind"] = np.where(KIND, b"a", b"b")
        file["reductions/pca/cell.embeddings"] = PCA.T
        file["reductions/umap/cell.embeddings"] = PCA.T[:2]
        for part in ("data", "indices", "indptr"):
            file[f"assays/RNA/data/{part}"] = getattr(matrix, part)
    return "assays/RNA/data"


@pytest.mark.parametrize("name", ["csr.h5ad", "csc.h5ad", "c.h5Seurat"])
@pytest.mark.parametrize(
    ("part", "place", "value"),
    [("indptr", 7, 2**30), ("indptr", -1, 2**30), ("indices", 7, 2**30), ("indices", 7, -3)],
)
@pytest.mark.slow
def test_an_index_that_leaves_the_matrix(name, part, place, value):
    genes = write_cells(name)
    with h5py.File(name, "r+") as file:
        file[f"{genes}/{part}"][place] = value
    for line in (f"assess {name} --report a.html", f"clusters {name} --labels kind --explain a b"):
        said = command(line, status=2).stderr
        assert "damaged" in said
        assert name in said
    assert not Path("a.html").exists()


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
def test_such_an_index_in_memory(layout):
    adata = cells(layout)
    adata.X.indices[7] = 2**30
    with pytest.raises(corank.InputError, match="damaged sparse matrix"):
        corank.assess_clusters(adata, "kind").explain("a", "b")


def test_a_matrix_that_claims_more_genes_than_there_are():
    write_cells("csr.h5ad")
    with h5py.File("csr.h5ad", "r+") as file:
        file["X"].attrs["shape"] = [90, 10**9]
    assert "20 genes" in command("clusters csr.h5ad --labels kind --explain a b", status=2).stderr


@pytest.mark.parametrize("block", [1, 7, 64, 1 << 17])
@pytest.mark.parametrize(
    ("stored", "reader"),
    [
        (sparse.csr_matrix, sparse_groups.SparseRows),
        (sparse.csc_matrix, sparse_groups.SparseColumns),
    ],
)
def test_rows_that_are_read_in_blocks_are_the_matrix_s_own(block, stored, reader, monkeypatch):
    monkeypatch.setattr(sparse_groups, "_PIECE", block)
    monkeypatch.setattr(sparse_groups, "_NEAR", block // 2)
    dense = GENES * (np.arange(90) % 9 < 6)[:, None]  # with empty rows, also at the end
    anndata.AnnData(stored(dense)).write_h5ad("a.h5ad")
    with h5py.File("a.h5ad") as file:
        matrix = reader(file["X"], Source("a.h5ad", Overrides()), 90)
        for rows in (np.arange(90), np.arange(3, 90, 11), np.array([89])):
            assert np.array_equal(matrix[rows].toarray(), dense[rows])


def write_loom(**unwritten):
    """Each keyword is an array that only claims its shape."""
    whole = {"matrix": GENES.T, "col_attrs/CellID": NAMES, "col_attrs/kind": KIND}
    whole |= {"row_attrs/Gene": GENE_NAMES}
    with h5py.File("c.loom", "w") as file:
        file.create_group("col_attrs")
        for path, values in whole.items():
            shape = unwritten.get(path.rpartition("/")[2], ())
            if shape:
                file.create_dataset(path, shape, values.dtype, chunks=(10,) * len(shape))
            elif shape is not None:
                file[path] = values


def refused_in_little_memory(name):
    tracemalloc.start()
    try:
        with pytest.raises(corank.InputError) as caught:
            corank.read(name)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
    return str(caught.value)


@pytest.mark.parametrize(
    ("unwritten", "words"),
    [
        ({"CellID": (10**8,)}, "100,000,000 names, for 90"),
        ({"Gene": (10**8,)}, "100,000,000 names, for 20"),
        ({"matrix": (20, 10**9)}, "90 names, for 1,000,000,000"),
        ({"matrix": (20, 10**9), "CellID": None}, "never written"),
        ({"matrix": (20, 10**8), "CellID": (10**8,)}, "never written"),
        ({"kind": (90,)}, "'col_attrs/kind' lacks 9 of its 9 chunks"),
    ],
)
def test_a_loom_that_claims_what_it_lacks(unwritten, words):
    write_loom(**unwritten)
    assert words in refused_in_little_memory("c.loom")


def test_a_gct_that_claims_rows_of_notes():
    Path("a.gct").write_text("#1.3\n2\t2\t0\t2000000000\nid\ta\tb\ng\t1\t2\nh\t3\t4\n")
    assert "promises 2,000,000,000 rows of notes" in refused_in_little_memory("a.gct")


def test_cell_rangers_counts_with_chunks_that_were_never_written():
    matrix = sparse.csr_matrix(GENES)
    with h5py.File("a.h5", "w") as file:
        group = file.create_group("genome")
        group.update(barcodes=NAMES, genes=GENE_NAMES, shape=[20, 90])
        group.update(indices=matrix.indices, indptr=matrix.indptr)
        group.create_dataset("data", matrix.data.shape, float, chunks=(100,))[:100] = 1
    assert "never written" in refused_in_little_memory("a.h5")


@pytest.mark.parametrize("content", [b"PK and then nothing", "objects"])
def test_no_message_advises_to_allow_pickles(content):
    if content == "objects":
        np.savez("run.npz", header=np.array([{}]))
    else:
        Path("run.npz").write_bytes(content)
    with pytest.raises(corank.InputError, match="is damaged") as caught:
        corank.load("run.npz")
    assert "pickle" not in str(caught.value)


def test_silence_stays_within_its_thread():
    filters, both = list(warnings.filters), Barrier(2, timeout=60)

    def silent():
        with silenced():
            both.wait()
            warnings.warn("ignored", RuntimeWarning, stacklevel=1)
            both.wait()

    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(silent)
        both.wait()
        with pytest.raises(RuntimeWarning):  # as the tests' settings ask
            warnings.warn("heard", RuntimeWarning, stacklevel=1)
        with silenced():  # entered later, and left later
            both.wait()
            done.result()
    assert warnings.filters == filters


def test_threads_that_read_r_files_leave_the_warnings_on():
    corank.read(path := Path(__file__).parent / "r/sce.rds")  # imports may add filters
    filters = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(corank.read, [path] * 12))) == 12
    assert warnings.filters == filters

"""Files in the shapes that people really have must score as the bare arrays in them do."""

import gzip
import json
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from helpers import command
from pytest import approx
from scipy import sparse
from scipy.spatial.distance import cdist

import corank

pytestmark = pytest.mark.usefixtures("in_empty_folder")
RNG = np.random.default_rng(0)
N = 40
X = (RNG.normal(size=(N, 6)) * [3, 2, 1, 1, 1, 1]).round(4)
Y, D = (X[:, :2] + RNG.normal(0, 0.1, (N, 2))).round(4), cdist(X, X).round(6)
NAMES, GENES = [f"s{i}" for i in range(N)], [f"g{j}" for j in range(6)]
KINDS, ORDER = np.array(["a", "b"])[np.arange(N) % 2], RNG.permutation(N)
RIGHT = corank.assess(X, Y).q_nx.at(12)


@pytest.fixture(autouse=True)
def shuffled_map(in_empty_folder):
    pd.DataFrame(Y, NAMES, ["axis1", "axis2"]).iloc[ORDER].to_csv("map.csv")
    np.save("map.npy", Y)


def kept(line):
    said = command(f"assess {line} -k 12 --json --no-controls --no-structure")
    return json.loads(said.stdout)["embeddings"][-1]["criteria"][0]["q_nx"]


def refusal(line):
    return " ".join(command(f"assess {line}", status=2).stderr.split())


def lines_of(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


GENE_ROWS = [[gene, *values] for gene, values in zip(GENES, X.T.tolist(), strict=True)]
LOWER = [D[i, :i].tolist() for i in range(N)]
TEXTS = {
    "d.gct": [
        *(["#1.3"], [6, N, 1, 2], ["id", "symbol", *NAMES]),
        *(["kind", "na", *KINDS], ["dose", "na", *(10 * RNG.random(N)).round(2)]),
        *([row[0], "7", *row[1:]] for row in GENE_ROWS),
    ],
    "old.gct": [
        *(["#1.2"], [6, N], ["Name", "Description", *NAMES]),
        *([row[0], "na", *row[1:]] for row in GENE_ROWS),
    ],
    "series_matrix.txt": [
        *(["!Series_title", '"words, and more"'], [], ["!Sample_title", *NAMES]),
        ["!Sample_characteristics_ch1", *(f'"kind: {kind}"' for kind in KINDS)],
        *(["!series_matrix_table_begin"], ['"ID_REF"', *(f'"GSM{i}"' for i in range(N))]),
        *(*GENE_ROWS, ["!series_matrix_table_end"]),
    ],
    "d.meg": [
        *(["#mega"], ["!Title: t;"], [f"!Format DataType=Distance NTaxa={N};"], []),
        *([f"[{i + 1}] #{name}"] for i, name in enumerate(NAMES)),
        *([f"[{i + 1}]", *row] for i, row in enumerate(LOWER)),
    ],
    "upper.meg": [
        *(["#mega"], ["!Format DataType=Distance DataFormat=UpperRight;"]),
        *([f"#{name}"] for name in NAMES),
        *(D[i, i + 1 :].tolist() for i in range(N)),
    ],
    "lower.mdist": LOWER[1:],
    "square.mdist": D.tolist(),
    "square0.mdist": np.tril(D).tolist(),
    "square.mibs": (1 - D / 100).round(8).tolist(),
    "lower.mibs": [[*(1 - np.array(row) / 100).round(8), 1] for row in LOWER],
    "labelled.tsv": [["Sample", *NAMES], ["Label", *RNG.integers(1, 9, N)], *GENE_ROWS],
    "profiles.tsv": [
        ["Metadata_Well", "Metadata_dose", *GENES],
        *([name, round(20 * RNG.random(), 2), *row] for name, row in zip(NAMES, X, strict=True)),
    ],
    "g.raw": [
        ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE", *GENES],
        *([i // 2, NAMES[i], 0, 0, 1 + i % 2, [-9, 1, 2][i % 3], *X[i]] for i in range(N)),
    ],
    "counts.txt": [
        ["Geneid", "Chr", "Start", "End", "Strand", "Length", *NAMES],
        *([row[0], 1, 10, 99, "+", 900 * j, *row[1:]] for j, row in enumerate(GENE_ROWS)),
    ],
}


def filled_up(text):
    width = max(line.count("\t") for line in text.splitlines())
    return "".join(line + "\t" * (width - line.count("\t")) + "\n" for line in text.splitlines())


SAVED = {
    "plain": str.encode,
    "Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "a spreadsheet": lambda text: filled_up(text).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", TEXTS)
def test_text_formats(name, saved):
    Path(name).write_bytes(SAVED[saved](lines_of(TEXTS[name])))
    Path(f"{name}.id").write_bytes(SAVED[saved](lines_of(("family", own) for own in NAMES)))
    assert kept(f"{name} map.csv") == approx(RIGHT)


@pytest.mark.parametrize("name", ["d.gct", "series_matrix.txt"])
def test_samples_are_rows_with_their_annotations(name):
    Path(name).write_text(text := lines_of(TEXTS[name]))
    assert list(corank.read(name).annotations["kind"]) == list(KINDS)
    assert kept(f"{name} map.npy --labels kind") == kept(f"{name} map.npy --transpose") == RIGHT
    np.save("genes.npy", X.T[:, :2])
    assert "try --no-transpose" in refusal(f"{name} genes.npy")
    command(f"assess {name} genes.npy --no-transpose")
    Path(name).write_text("".join(text.splitlines(keepends=True)[:-1]))
    assert "promises" in (said := refusal(f"{name} map.npy")) or "cut short" in said


def test_a_bare_triangle_and_a_wrong_list_of_ids():
    Path("d.txt").write_text(lines_of(LOWER[1:]))
    assert kept("d.txt map.npy") == kept("d.txt map.npy --distances") == approx(RIGHT)
    Path("d.mdist").write_text(lines_of(LOWER[1:-1]))
    Path("d.mdist.id").write_text(lines_of(("f", own) for own in NAMES))
    assert "its .id file names 40" in refusal("d.mdist map.csv")


@pytest.mark.parametrize("similarities", [1 - D / 100, X @ X.T + 99 * np.eye(N)])
def test_similarities_are_no_distances_whatever_the_flag_says(similarities):
    np.savetxt("s.txt", similarities)
    for flag in ("", "--distances"):
        assert "looks like similarities" in refusal(f"s.txt map.npy {flag}")
    with pytest.raises(corank.InputError, match="similarities"):
        corank.assess(corank.Distances(similarities), Y)
    assert corank.assess(corank.Distances(D + 1e9 * np.eye(N)), Y).q_nx.at(12) == approx(RIGHT)


@pytest.mark.parametrize("axes", [("PC1", "PC2"), ("X", "Y"), ("dim_0", "dim_1")])
def test_an_embeddings_family_of_columns_is_all_of_it(axes):
    np.save("x.npy", X)
    pd.DataFrame(Y, columns=axes).assign(depth=9 * RNG.random(N)).to_csv("e.csv", index=False)
    assert kept("x.npy e.csv") == approx(RIGHT)


def test_features_that_happen_to_count_stay():
    pd.DataFrame(X, columns=["COX1", "COX2", "a", "b", "c", "d"]).to_csv("x.csv", index=False)
    assert kept("x.csv x.csv") == 1


def write_hdf5(name, arrays):
    with h5py.File(name, "w") as file:
        for path, values in arrays.items():
            file[path] = values


COUNTS = sparse.csr_array(X)
HDF5 = {
    "c.loom": {"matrix": X.T, "col_attrs/CellID": NAMES, "row_attrs/Gene": GENES},
    "c.h5Seurat": {"cell.names": NAMES, "assays/RNA/features": GENES, "assays/RNA/data": X},
    "sparse.h5Seurat": {"cell.names": NAMES, "assays/RNA/features": GENES}
    | {f"assays/RNA/data/{part}": getattr(COUNTS, part) for part in ("data", "indices", "indptr")},
    "t.biom": {"sample/ids": NAMES, "observation/ids": GENES}
    | {f"sample/matrix/{part}": getattr(COUNTS, part) for part in ("data", "indices", "indptr")},
    "l.gctx": {"0/DATA/0/matrix": X, "0/META/COL/id": NAMES, "0/META/ROW/id": GENES},
    "proteins.h5": dict(zip(NAMES, X, strict=True)),
    "beside.h5": {"vectors": X, "ids": NAMES, "kinds": KINDS.tolist()},
}


@pytest.mark.parametrize("name", HDF5)
def test_matrices_in_hdf5_are_matched_by_their_names(name):
    write_hdf5(name, HDF5[name])
    assert kept(f"{name} map.csv") == approx(RIGHT)


def test_maps_within_loom_and_h5seurat_and_biom_within_qza():
    fields = np.rec.fromarrays(Y.T, names=["_X", "_Y"])
    write_hdf5("c.loom", HDF5["c.loom"] | {"col_attrs/Embedding": fields})
    assert kept("c.loom::matrix c.loom::col_attrs/Embedding") == kept("c.loom") == approx(RIGHT)
    wider = np.c_[X, 9 * RNG.random((N, 3))]
    parts = {"reductions/pca/cell.embeddings": wider.T, "reductions/umap/cell.embeddings": Y.T}
    parts |= {"commands/RunUMAP.RNA.pca/dims": np.arange(1, 7)}
    write_hdf5(
        "c.h5Seurat", HDF5["c.h5Seurat"] | parts | {"commands/RunUMAP.RNA.pca/reduction": ["pca"]}
    )
    assert kept("c.h5Seurat") == approx(RIGHT)
    assert kept("c.h5Seurat::reductions/pca/cell.embeddings map.csv --data-dims 6") == approx(RIGHT)
    write_hdf5("t.biom", HDF5["t.biom"])
    with zipfile.ZipFile("t.qza", "w") as archive:
        archive.write("t.biom", "1234/data/feature-table.biom")
    assert kept("t.qza map.csv") == approx(RIGHT)


RECORDS = [{"id": name, "values": row} for name, row in zip(NAMES, X.tolist(), strict=True)]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "answer",
    [
        {"ids": NAMES, "embeddings": X.tolist(), "metadatas": [{"page": 3}] * N, "uris": None},
        {"result": {"points": RECORDS, "next_page_offset": None}, "status": "ok"},
        {"vectors": {one["id"]: one for one in RECORDS}, "namespace": ""},
        {"embedding_dict": dict(zip(NAMES, X.tolist(), strict=True))},
    ],
)
def test_the_json_of_vector_stores(answer, indent):
    Path("v.json").write_text(json.dumps(answer, indent=indent))
    assert kept("v.json map.csv") == approx(RIGHT)


def test_barcodes_of_merged_samples():
    codes = ["".join(RNG.choice(list("ACGT"), 16)) for _ in range(N // 2)] * 2
    wells = np.repeat([1, 2], N // 2)
    pd.DataFrame(X, [f"{c}-1_{w}" for c, w in zip(codes, wells, strict=True)]).to_csv("x.csv")
    pd.DataFrame(Y, [f"{c}-{w}" for c, w in zip(codes, wells, strict=True)]).iloc[ORDER].to_csv(
        "y.csv"
    )
    assert kept("x.csv y.csv") == approx(RIGHT)


def test_one_name_that_is_a_number_matches_nothing():
    pd.DataFrame(X, ["007", *NAMES[1:]]).add_prefix("c").to_csv("x.csv")
    pd.DataFrame(Y, pd.Index(range(1, N + 1), name="ID"), ["x", "y"]).to_csv("y.csv")
    assert kept("x.csv y.csv") == approx(RIGHT)


V, Q = RNG.normal(size=(300, 8)), RNG.normal(size=(30, 8))
TRUTH = cdist(Q, V).argsort()[:, :12]


@pytest.mark.parametrize(
    "ids", [RNG.permutation(300), np.arange(1, 301), 10**12 + 7 * np.arange(300)]
)
@pytest.mark.parametrize("lists_ids", [True, False])
def test_answers_may_be_ids_or_row_numbers(ids, lists_ids):
    pd.DataFrame({"id": ids, "emb": list(V)}).to_parquet("v.parquet")
    np.save("q.npy", Q)
    np.save("found.npy", ids[TRUTH] if lists_ids else TRUTH)
    assert kept("v.parquet found.npy --queries q.npy") == 1


def test_answers_that_fit_neither_reading_ask_which():
    ids = np.random.default_rng(1).permutation(300)
    pd.DataFrame({"id": ids, "emb": list(V)}).to_parquet("v.parquet")
    np.save("q.npy", Q[:1])
    np.save("found.npy", ids[TRUTH[:1, :5]])
    assert "--match numbers" in refusal("v.parquet found.npy --queries q.npy -k 5")
    line = "assess v.parquet found.npy --queries q.npy -k 5 --fail-under recall=0.99 --match"
    command(f"{line} numbers")
    command(f"{line} position", status=1)


def test_diskann_and_usearch():
    def write(name, *parts):
        Path(name).write_bytes(b"".join(x.tobytes() for x in (np.int32(parts[0].shape), *parts)))

    write("gt.bin", TRUTH.astype("<u4"), np.sort(cdist(Q, V))[:, :12].astype("<f4"))
    write("res.bin", np.c_[TRUTH[:, :9], cdist(Q, V).argsort()[:, -3:]].astype("<u4"))
    write("base.bin", V.astype("<f4"))
    assert kept("gt.bin res.bin") == 0.75
    assert np.array_equal(corank.read("base.bin").values, V.astype("<f4"))
    padded, counts = np.where(np.arange(12) < 9, TRUTH, 0).astype("u8"), np.full(30, 9)
    np.savez("found.npz", keys=padded, counts=counts, distances=np.zeros((30, 12)))
    assert kept("gt.bin found.npz") == 0.75
    found = corank.Neighbours(padded, counts=counts)
    assert corank.assess(V, found, queries=(Q, None)).q_nx.at(12) == 0.75


def test_a_stray_id_takes_no_memory():
    found = TRUTH.copy()
    found[0, 0] = 2**27 - 2
    a = corank.assess(corank.Neighbours(TRUTH), corank.Neighbours(found))
    assert a.n_points <= 2**20
    assert a.q_nx.at(12) == approx(1 - 1 / TRUTH.size)


def test_likely_causes_are_named():
    stretched = V * RNG.uniform(0.5, 3, (300, 1))
    by_product = corank.Neighbours((-Q @ stretched.T).argsort()[:, :12])
    with pytest.raises(corank.InputError, match='metric="dot"'):
        corank.assess(stretched, by_product, queries=(Q, None))
    assert "rows are in another order" in " ".join(repr(corank.assess(V, V[::-1, :2])).split())
    data = np.r_[V, np.repeat(V[:1] + 9, 30, axis=0)]
    places = data[:, :2] + RNG.normal(0, 0.05, (330, 2))
    assert "Duplicate rows make up most of island 1" in " ".join(
        repr(corank.assess(data, places)).split()
    )

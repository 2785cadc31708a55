"""Only coordinates are coordinates, and whatever is left out is said."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_same_bits, assert_scores, assessed, command, example
from numpy.testing import assert_array_equal

import corank

pytestmark = pytest.mark.usefixtures("in_empty_folder")
X, Y = example(40)
NOISE = np.random.default_rng(1).normal(0, 20, (40, 4)).round(6)
MARKERS = pd.DataFrame(X).add_prefix("CD")
RIGHT = corank.assess(X, Y).auc
COUNTS = np.random.default_rng(2).poisson(6, (40, 12)) * (np.arange(480).reshape(40, 12) % 7 > 0)


@pytest.mark.parametrize(
    "axes",
    ["tSNE_1,tSNE_2", "UMAP1,UMAP2", "t-SNE-x,t-SNE-y", "bh-SNE1,bh-SNE2", "wnnUMAP_1,wnnUMAP_2"],
)
@pytest.mark.slow
def test_noise_scores_as_noise_beside_its_own_columns(axes):
    names = [*axes.split(","), "PHATE 1", "PHATE 2"]
    MARKERS.join(pd.DataFrame(NOISE, columns=names)).to_csv("events.csv", index=False)
    np.save("map.npy", NOISE[:, :2])
    expected = corank.assess(X, NOISE[:, :2]).auc
    for embedding in (f"events.csv::{axes}", "map.npy"):
        assert_scores(f"events.csv {embedding}", expected, "map's own columns", "--columns")
    kept = corank.assess(np.c_[X, NOISE], NOISE[:, :2]).auc
    assert_scores(f"events.csv events.csv::{axes} --columns 1:10", kept, "stay in the data")
    assert "more than one map" in command("assess events.csv events.csv", status=2).stderr
    assert "40 rows x 6 columns" in command("dimension events.csv").stderr


def test_the_library_leaves_out_a_maps_columns_too():
    frame = MARKERS.assign(UMAP_1=NOISE[:, 0], UMAP_2=NOISE[:, 1])
    frame.to_csv("events.csv")
    for data in (frame, pl.from_pandas(frame), corank.read("events.csv")):
        with pytest.warns(corank.CorankWarning, match="Left out of the data.*'UMAP_1'") as caught:
            found = corank.assess(data, NOISE[:, :2])
        assert caught[0].filename == __file__
        assert found.auc == corank.assess(X, NOISE[:, :2]).auc


def test_words_that_only_hold_a_maps_name_stay():
    names = ["phosphate_1", "sulphate2", "umap", "TSNARE1", "whatsnew 2", "miller1"]
    pd.DataFrame(X, columns=names).to_csv("x.csv")
    np.save("y.npy", Y)
    assert_scores("x.csv y.npy", RIGHT)


def test_principal_components_stay_in_the_data():
    pd.DataFrame(X, columns=[f"PC{c}" for c in range(1, 7)]).to_csv("pcs.csv")
    expected = corank.assess(X, X[:, :2]).auc
    assert_scores("pcs.csv pcs.csv::PC1,PC2", expected, "'PC1', 'PC2', which stay in the data")


def test_a_table_of_metadata_is_its_map():
    np.save("x.npy", X)
    pd.DataFrame({"percent.mt": NOISE[:, 0], "UMAP_1": Y[:, 0], "UMAP_2": Y[:, 1]}).to_csv("m.csv")
    assert_scores("x.npy m.csv", RIGHT, "beside the map's axes: 'percent.mt'")


def test_constant_bookkeeping():
    np.save("x.npy", X)
    np.save("y.npy", Y)
    ids = [f"ind{i}" for i in range(40)]
    for name in ("SOL", "run"):
        plink = {"FID": ids, "IID": ids, name: 0, "C1": Y[:, 0], "C2": Y[:, 1], "C3": X[:, 5]}
        pd.DataFrame(plink).to_csv("plink.mds", sep=" ", index=False)
        assert_scores("x.npy plink.mds --dims 2", RIGHT, f"constant: '{name}'")
    shared = pd.DataFrame({"label": 0.03, "Group": np.arange(40) * 37 % 101, "numOtus": 13})
    counts = np.c_[np.zeros(40, int), COUNTS]
    shared.join(pd.DataFrame(counts).add_prefix("Otu0")).to_csv("a.shared", sep="\t", index=False)
    table = corank.read("a.shared")
    assert_array_equal(table, counts)
    assert table.row_names[:2] == ["0", "37"]
    assert corank.read("a.shared", columns="numOtus:Otu01").shape == (40, 3)


def test_an_empty_gene_stays_and_queries_follow_the_points():
    genes = pd.DataFrame(COUNTS, columns=list("abcdefghijkl")).assign(never=0)
    genes.to_csv("genes.csv")
    assert corank.read("genes.csv").shape == (40, 13)
    MARKERS.assign(year=2020).to_csv("x.csv")
    MARKERS.assign(year=2020)[:3].add(0.5).to_csv("q.csv")
    expected = corank.assess(X, X[:, :2], queries=(X[:3] + 0.5, X[:3, :2] + 0.5)).auc
    assert_scores("x.csv --dims 2 --queries q.csv", expected)


@pytest.mark.parametrize("place", [0, 3, 6])
@pytest.mark.parametrize("values", [X, COUNTS[:, :6]], ids=["fractions", "counts"])
def test_a_counter_with_gaps(values, place):
    frame = pd.DataFrame(values).add_prefix("v")
    frame.insert(place, "frame", np.cumsum(np.arange(40) % 5 + 1))
    frame.to_csv("x.csv", index=False)
    with pytest.raises(corank.InputError, match="'frame'.*may be IDs or a coordinate"):
        corank.read("x.csv")
    assert_array_equal(corank.read("x.csv", id_column=place + 1), values)
    assert corank.read("x.csv", id_column="none").shape == (40, 7)
    np.save("y.npy", places := values @ np.random.default_rng(0).normal(size=(6, 2)))
    assert_scores("x.csv y.npy", corank.assess(values, places).auc, "better without: 'frame'")


def test_a_clock_is_left_out_and_running_sums_are_not():
    MARKERS.assign(Time=np.arange(40) // 2 * 0.37).to_csv("x.csv")
    assert_array_equal(corank.read("x.csv"), X)
    pd.DataFrame((COUNTS + 1).cumsum(axis=0)).add_prefix("total").to_csv("sums.csv")
    assert corank.read("sums.csv").shape == (40, 12)


DOCS = pd.DataFrame({"views": NOISE[:, 0], "embedding": X.tolist()})
WRITE = {
    "parquet": pd.DataFrame.to_parquet,
    "feather": pd.DataFrame.to_feather,
    "csv": pd.DataFrame.to_csv,
    "xlsx": pd.DataFrame.to_excel,
    "jsonl": lambda frame, path: Path(path).write_text(
        "".join(f"{row}\n".replace("'", '"') for row in frame.to_dict("records"))
    ),
}


@pytest.mark.parametrize("kind", WRITE)
def test_beside_vectors_nothing_is_a_coordinate(kind):
    np.save("y.npy", Y)
    tokens = [[7] * (1 + i % 9) + [3] for i in range(40)]
    WRITE[kind](DOCS.assign(tokens=tokens), f"a.{kind}")
    assert_scores(f"a.{kind} y.npy", RIGHT, "'views'", "other lists: 'tokens'")
    assert_array_equal(corank.read(f"a.{kind}", columns="views,embedding"), np.c_[NOISE[:, 0], X])
    assert_array_equal(corank.read(f"a.{kind}", columns="embedding[1]:embedding[2]"), X[:, 1:3])
    WRITE[kind](DOCS.assign(tokens=tokens, small=Y.tolist()), f"b.{kind}")
    assert "'embedding', 'small'" in command(f"assess b.{kind} y.npy", status=2).stderr
    if kind != "xlsx":
        assert_scores(f"b.{kind}::embedding b.{kind}::small", RIGHT)
    WRITE[kind](DOCS.assign(embedding=[*X[:-1].tolist(), [0.5, 1.5]]), f"c.{kind}")
    assert "does not hold 6 numbers" in command(f"assess c.{kind} y.npy", status=2).stderr


@pytest.mark.parametrize("separator", [",", "\t", ";"])
@pytest.mark.parametrize(
    "printed",
    [str, repr, lambda v: v.tolist(), lambda v: tuple(v.tolist()), list, lambda v: [v.tolist()]],
    ids=["numpy", "repr", "list", "tuple", "scalars", "nested"],
)
def test_vectors_as_python_and_numpy_print_them(printed, separator):
    wide = (np.random.default_rng(0).normal(size=(12, 40)) * 8).round() / 8
    cells = [str(printed(row)) for row in wide.astype(np.float32)]
    for frame in (pd.DataFrame({"text": "a, b\nc", "v": cells}), pd.DataFrame({"v": cells})):
        frame.to_csv("a.csv", sep=separator, index=False)
        assert_array_equal(corank.read("a.csv"), wide)


def test_vectors_that_cannot_be_read_are_refused():
    pd.DataFrame({"n": X[:, 0], "v": [np.full(2000, 0.5)] * 40}).to_csv("short.csv")
    with pytest.raises(corank.InputError, match="only the ends"):
        corank.read("short.csv")
    Path("bare.csv").write_text("".join(f"{row}\n" for row in (f"a,{x}" for x in X.tolist())))
    with pytest.raises(corank.InputError, match=r"'\[0.*not a finite number"):
        corank.read("bare.csv")


def test_lists_in_a_data_frame():
    frame = pd.DataFrame({"text": "note", "embedding": list(X)})
    for data in (frame, frame["embedding"], frame[["embedding"]], pl.DataFrame({"v": X.tolist()})):
        assert_same_bits(corank.assess(data, Y), corank.assess(X, Y))
    with pytest.warns(corank.CorankWarning, match="no coordinates: 'views'"):
        assert corank.assess(DOCS, Y).auc == RIGHT
    with pytest.raises(corank.InputError, match="'embedding', 'small'"):
        corank.assess(frame.assign(small=list(Y)), Y)


def test_points_with_missing_values_can_be_dropped():
    holed, kinds = Y.copy(), np.arange(40) % 3
    holed[[3, 17]] = np.nan
    np.save("x.npy", X)
    np.save("y.npy", holed)
    pd.DataFrame(holed, columns=["u", "v"]).to_csv("y.csv")
    kept = np.delete(np.arange(40), [3, 17])
    expected = corank.assess(X[kept], Y[kept], labels=kinds[kept])
    for name in ("y.npy", "y.csv"):
        assert "--drop-missing" in command(f"assess x.npy {name}", status=2).stderr
        assert assessed(f"x.npy {name} --drop-missing")[0] == {"y": expected.auc}
    assert "2 more points" in command("assess x.npy y.npy --drop-missing").stdout
    corank.assess(X, holed, labels=kinds, drop_missing=True).save("run.npz")
    found = corank.load("run.npz")
    assert (found.dropped_rows.tolist(), found.to_dict()["n_dropped"]) == ([3, 17], 2)
    assert found.pointwise().index.tolist() == kept.tolist()
    assert found.classes().equals(expected.classes())
    Path("y.csv").write_text(Path("y.csv").read_text().replace("\n3,,", "\n3,oops,"))
    assert "'oops'" in command("assess x.npy y.csv --drop-missing", status=2).stderr


@pytest.mark.parametrize(
    "axes", ["x_tsne,y_tsne", "Dim1_tSNE,Dim2_tSNE", "phateX,phateY", "UMAP,UMAP.1"]
)
def test_an_axis_may_stand_anywhere_in_the_name(axes):
    frame = MARKERS.rename(columns={"CD0": "Mde2"})
    frame.join(pd.DataFrame(NOISE[:, :2], columns=axes.split(","))).to_csv("a.csv")
    assert_scores(f"a.csv a.csv::{axes}", corank.assess(X, NOISE[:, :2]).auc)


def test_pandas_rows_of_nan_are_never_lost_in_silence():
    for name, values, rows in (("x.csv", X, [5, 20]), ("y.csv", Y, [3, 9])):
        frame = pd.DataFrame(values).add_prefix("c")
        frame.drop(rows).reindex(frame.index).to_csv(name, index=False)
    assert "line 7: all its cells are empty" in command("assess x.csv y.csv", status=2).stderr
    assert "--drop-missing" in command("reduce x.csv", status=2).stderr
    kept = np.delete(np.arange(40), [3, 5, 9, 20])
    assert_scores("x.csv y.csv --drop-missing", corank.assess(X[kept], Y[kept]).auc)


@pytest.mark.parametrize(
    "cell",
    [lambda x: " ".join(map(str, x)), lambda x: ",".join(map(str, x)), lambda x: f"c{tuple(x)}"],
    ids=["spaces", "commas", "R"],
)
def test_vectors_without_brackets(cell):
    pd.DataFrame({"t": "doc", "n": NOISE[:, 0], "e": list(map(cell, X.tolist()))}).to_csv("a.csv")
    assert_array_equal(corank.read("a.csv"), X)


def test_vectors_within_records_or_as_bytes():
    sparks = [{"type": 1, "size": None, "indices": None, "values": x} for x in X.tolist()]
    DOCS.assign(embedding=sparks).to_parquet("a.parquet")
    answers = [{"data": [{"embedding": x}], "tokens": 7 + i % 3} for i, x in enumerate(X.tolist())]
    WRITE["jsonl"](pd.DataFrame({"body": answers}), "a.jsonl")
    for name in ("a.parquet", "a.jsonl"):
        assert_array_equal(corank.read(name), X)
    DOCS.assign(embedding=[x.tobytes() for x in X]).to_parquet("b.parquet")
    with pytest.raises(corank.InputError, match="raw bytes"):
        corank.read("b.parquet")


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_short_list_does_not_displace_the_measurements(kind):
    WRITE[kind](MARKERS.assign(where=Y.tolist(), input_ids=[[1] * 9] * 40), f"a.{kind}")
    assert_array_equal(corank.read(f"a.{kind}"), X)


def test_rows_may_be_sorted_by_a_coordinate():
    frame = pd.DataFrame(COUNTS).add_prefix("Otu").assign(Otu0=np.cumsum(np.arange(40) % 5 + 1))
    frame.to_csv("a.csv")
    assert_array_equal(corank.read("a.csv"), frame)


def test_a_frames_bookkeeping_is_left_out():
    embedding = pd.DataFrame(Y, columns=["UMAP_1", "UMAP_2"]).assign(nCount_RNA=COUNTS[:, 0])
    with pytest.warns(corank.CorankWarning, match="Left out of the embedding.*'nCount_RNA'"):
        assert corank.assess(X, embedding).auc == RIGHT
    MARKERS.to_csv("a.csv")
    with pytest.warns(corank.CorankWarning, match="no coordinates: 'Unnamed: 0'"):
        assert corank.assess(pd.read_csv("a.csv"), Y).auc == RIGHT
    frame = pd.DataFrame({"id": list(map(str, range(5, 45))), "v": X.tolist()})
    assert corank.assess(frame, pl.from_pandas(frame[::-1])).auc == 1

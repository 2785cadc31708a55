import csv
import gzip
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from helpers import assert_same_bits, close, example
from pytest import approx
from threadpoolctl import threadpool_limits

import corank
from corank._read.opening import name_files
from corank.cli import main

X, Y = example()
NAMES = ["=1+1", "\x1b[31m[bold]", "@home", "-5", *(f"cell{i}" for i in range(56))]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    np.save("bad.npy", X[:, 4:])
    pd.DataFrame(X, NAMES).to_csv("x.csv")
    pd.DataFrame(Y, NAMES).to_csv("good.csv")


def run(line, *more, status=0):
    result = CliRunner().invoke(main, [*line.split(), *more], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_the_table_ranks_and_explains():
    result = run("assess x.npy bad.npy good.csv --k 5 --k 20 --verbose")
    a = corank.assess(X, Y)
    best = next(line for line in result.stdout.splitlines() if line.startswith(("good ", "bad ")))
    assert best.split()[:5] == [
        "good",
        f"{a.auc:.3f}",
        "5",
        f"{a.q_nx.at(5):.1%}",
        f"{a.trustworthiness.at(5):.4f}",
    ]
    assert f"  Keeps {a.q_nx.at(5):.0%} of each point's 5 nearest" in result.stdout
    assert [line.split(":")[0] for line in result.stderr.splitlines()] == [
        "x.npy",
        "bad.npy",
        "good.csv",
    ]


def test_json():
    found = json.loads(
        run("assess x.npy bad.npy good.csv --json --k 5,20 --metric cosine --no-controls").stdout
    )
    a = corank.assess(X, Y, metric="cosine")
    top = {
        "format_version": 1,
        "n_points": 60,
        "n_features": 6,
        "exact": True,
        "n_sampled": 60,
        "seed": 0,
        "controls": [],
    }
    assert top.items() <= found.items()
    assert [entry["name"] for entry in found["embeddings"]] == ["bad", "good"]
    assert found["embeddings"][1]["auc"] == a.auc
    assert found["embeddings"][1]["criteria"][1] == {
        "k": 20,
        **a.to_frame().loc[20],
        "auc_up_to": a.auc_up_to.at(20),
    }
    assert (
        json.loads(run("assess x.npy good.csv --json --up-to-k 5").stdout)["embeddings"][0]["auc"]
        is None
    )


def test_dims_and_names():
    found = json.loads(run("assess x.npy x.csv --data-dims 4 --dims 2,4 --name mine --json").stdout)
    scores = {entry["name"]: entry["auc"] for entry in found["embeddings"]}
    assert scores == {"mine[:2]": corank.assess(X[:, :4], X[:, :2]).auc, "mine[:4]": 1}


def test_names_of_embeddings():
    assert name_files(["a/u.csv.gz", "t.npy", "c.h5ad::X_umap"]) == ["u", "t", "X_umap"]
    assert name_files(["a/u.csv", "b/u.csv", "a/v.csv", "a/v.csv"]) == ["a", "b", "v (1)", "v (2)"]
    ranger = [f"analysis/{method}/2_components/projection.csv" for method in ("umap", "tsne")]
    assert (name_files(ranger), name_files(ranger[:1])) == (["umap", "tsne"], ["umap"])


def test_outputs():
    result = run(
        "assess x.csv good.csv --k 5,9 --curves c.csv --points p.csv --save run.npz --name",
        "=\x1b[2J",
    )
    assert "\x1b" not in result.output
    a = corank.assess(X, Y, k=[5, 9], controls=True, structure=True)
    assert_same_bits(corank.load("run.npz")["=\x1b[2J"], a)
    close(pd.read_csv("c.csv").iloc[:, 2:-1], a.to_frame())
    with open("p.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["row"] for row in rows[:5]] == ["'=1+1", NAMES[1], "'@home", "-5", "cell0"]
    assert rows[0]["embedding"] == "'=\x1b[2J"
    assert [float(row["continuity"]) for row in rows if row["k"] == "9"] == a.pointwise(9)[
        "continuity"
    ].tolist()


def test_fail_under():
    a = corank.assess(X, Y)
    run(f"assess x.npy good.csv --fail-under {a.auc} --fail-under q_nx={a.q_nx.at(12)}")
    result = run(f"assess x.npy good.csv bad.npy --json --fail-under {a.auc}", status=1)
    assert "Failed: bad: auc" in result.stderr
    assert json.loads(result.stdout)
    assert "q_nx at K=12" in run("assess x.npy good.csv --fail-under q_nx=0.99", status=1).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x.npy none.csv", "none.csv: no such file"),
        ("x.npy .", "directory"),
        ("x.npy", "embedding"),
        ("x.npy good.csv --k 100", "from 1 to 58"),
        ("x.npy good.csv --k twelve", "whole numbers"),
        ("x.npy good.csv --metric euclid", "The names are"),
        ("x.npy good.csv --dims 3", "has 2 columns"),
        ("x.npy good.csv --distances", "square"),
        ("x.npy good.csv --transpose", "looks transposed"),
        ("x.npy good.csv --embedding-encoding nonsense", "--embedding-encoding"),
        ("x.npy good.csv --points good.csv", "overwrite an input"),
        ("x.npy good.csv --points a.csv --curves ./a.csv", "overwrite the file of"),
        ("x.npy good.csv --save nowhere/run.npz", "does not exist"),
        ("x.npy good.csv --fail-under trust=0.5", "CRITERION=NUMBER"),
        ("x.npy good.csv --fail-under 0.5 --up-to-k 5", "no auc"),
        ("x.npy good.csv --name a --name b", "--name"),
        ("- -", "only once"),
    ],
)
def test_bad_input_exits_with_2(line, message):
    result = run(f"assess {line}", status=2)
    assert message in result.stderr
    assert not result.stdout


def test_warnings_go_to_standard_error():
    np.save("spot.npy", np.zeros((60, 2)))
    np.save("few.npy", X[:, :3] > 1)
    result = run("assess few.npy spot.npy --json --ties index")
    assert "Warning: Many distances are equal" in result.stderr
    assert json.loads(result.stdout)["embeddings"][0]["ties"]["effect"] > 0.01
    assert json.loads(result.stdout)["warnings"][0] in result.stderr
    assert "Warning" not in run("assess few.npy spot.npy --ties random").stderr


@pytest.mark.slow
def test_an_h5ad_alone():
    anndata.AnnData(X, obsm={"X_pca": X[:, :4], "X_umap": Y, "spatial": Y}).write_h5ad("cells.h5ad")
    result = run("assess cells.h5ad --json")
    (entry,) = json.loads(result.stdout)["embeddings"]
    assert (entry["name"], entry["auc"]) == ("X_umap", corank.assess(X[:, :4], Y).auc)
    assert "X_pca" in result.stderr
    assert "'spatial'" in result.stderr
    assert len(json.loads(run("assess cells.h5ad::X --json").stdout)["embeddings"]) == 2


def test_inspect():
    shown = run("inspect x.csv").stdout
    assert "60 rows x 6 columns" in shown
    assert r"\x1b[31m[bold]" in shown
    assert f"{X[0, 0]:.10g}" in shown
    assert json.loads(run("inspect x.npy --columns 2:3 --json").stdout)["shape"] == [60, 2]


@pytest.mark.parametrize(
    "content", [lambda: gzip.compress(Path("x.csv").read_bytes()), Path("x.npy").read_bytes]
)
@pytest.mark.slow
def test_standard_input(content):
    command = [sys.executable, "-m", "corank", "assess", "-", "good.csv", "--json"]
    printed = subprocess.run(command, input=content(), capture_output=True, check=True).stdout
    assert json.loads(printed)["embeddings"][0]["auc"] == corank.assess(X, Y).auc


def test_shell_completion():
    env = {
        "_CORANK_COMPLETE": "bash_complete",
        "COMP_WORDS": "corank assess --metric cos",
        "COMP_CWORD": "3",
    }
    printed = subprocess.check_output(
        [sys.executable, "-m", "corank"], env=os.environ | env, text=True
    )
    assert printed.split() == ["plain,cosine"]


@pytest.mark.slow
def test_demo():
    entries = json.loads(run("demo --json").stdout)["embeddings"]
    with threadpool_limits(1):
        again = json.loads(run("demo --json").stdout)["embeddings"]
    for key in ("auc", "verdict", "criteria"):
        assert [entry[key] for entry in again] == [entry[key] for entry in entries]
    scores = {entry["name"]: entry["auc"] for entry in entries}
    assert scores["t-SNE"] > max(scores["Isomap"], scores["PCA"])
    assert scores["PCA"] == approx(0.233, abs=0.002)


def test_dimension():
    np.save("sphere.npy", corank.datasets.sphere(500, n_features=10).points)
    assert "The data has 2 dimensions" in run("dimension sphere.npy").stdout
    found = json.loads(run("dimension sphere.npy --json --variance 0.5 --data-dims 5").stdout)
    expected = corank.intrinsic_dimension(np.load("sphere.npy")[:, :5], variance=0.5)
    assert found == expected.to_dict() | {"warnings": []}


def test_reduced_coordinates_keep_their_names_and_their_printed_quality():
    printed = json.loads(run("reduce x.csv --method sammon -o map.csv --json").stdout)
    written = corank.read("map.csv")
    assert written.row_names[:4] == ["'=1+1", NAMES[1], "'@home", "-5"]
    np.testing.assert_array_equal(written.values, corank.reduce.Sammon().fit_transform(X))
    again = json.loads(run("assess x.csv map.csv --json").stdout)
    assert again["embeddings"][0]["auc"] == printed["embeddings"][0]["auc"]
    assert printed["reduction"]["sammon_stress"] == approx(
        printed["distance_criteria"]["sammon_stress"]
    )


def test_reduce_takes_rules_and_settings_and_loses_nothing():
    assert "Reconstruction error" in run("reduce x.npy --dims 0.8 --scale").stdout
    assert (
        corank.read("x-pca.csv").shape[1] == corank.reduce.PCA(0.8, scale=True).fit(X).n_components_
    )
    assert "x-pca.csv exists" in run("reduce x.npy", status=2).stderr
    run("reduce x.npy -m som --set shape=3,4 -o som.npy --no-quality")
    assert np.rint(np.load("som.npy").max(axis=0)).tolist() == [2, 3]
    assert "not converged" in run("reduce x.npy -m sammon --set max_iter=2 -o s.tsv").stderr
    for flags, message in (
        ("-o x.npy", "overwrite an input"),
        ("-o a.xlsx", ".csv, .tsv or .npy"),
        ("-o a.csv --dims 7", "only 6 features"),
        ("-o a.csv --set metric=l1", "Use --metric"),
        ("-o a.csv --set data=1", "no setting 'data'"),
        ("-o a.csv -m tsne --set perplexity=many", "perplexity"),
    ):
        assert message in run(f"reduce x.npy {flags}", status=2).stderr
    assert not Path("a.csv").exists()


KINDS = np.array(["T cell, naive", "B", "NK 1"] * 20, object)
KINDS[[5, 59]] = ""


def classes_in(*flags, data="x.csv good.csv"):
    found = json.loads(run(f"assess {data} --json --no-controls", *flags).stdout)
    return [
        (one["label"], one["n_points"], one["q_nx"]) for one in found["embeddings"][0]["classes"]
    ]


@pytest.mark.slow
def test_labels_from_files_as_people_write_them():
    frame = corank.assess(X, Y, labels=KINDS).classes()
    expected = list(zip([*frame.index[:-1], None], frame.n_points, frame.q_nx, strict=True))
    named = pd.DataFrame({"cell type": KINDS, "depth": range(60)}, NAMES)
    Path("bare.txt").write_text("\n".join(KINDS) + "\n")
    Path("headed.txt").write_text("\r\n".join(["Zellart", *KINDS[:-1], "NA", "", ""]), "utf-16")
    named[["cell type"]].to_csv("column.csv", index=False)
    named[::-1].to_csv("named.csv")
    named[::-1].to_csv("short.tsv", sep="\t", index_label=False)
    named[::-1].to_csv("r.txt", sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC)
    named[["cell type"]][::-1].to_csv("pairs.csv", header=False, sep=";")
    named.reset_index(drop=True).to_csv("numbered.csv")
    named.reset_index(drop=True).to_excel("book.xlsx")
    named[::-1].to_parquet("frame.parquet")
    np.save("kinds.npy", KINDS.astype(str))
    anndata.AnnData(X[::-1], named[::-1]).write_h5ad("cells.h5ad")
    for spec in (
        "bare.txt",
        "headed.txt",
        "column.csv",
        "named.csv",
        "named.csv::cell type",
        "short.tsv",
        "r.txt",
        "pairs.csv",
        "numbered.csv",
        "book.xlsx",
        "book.xlsx::Sheet1::cell type",
        "frame.parquet",
        "kinds.npy",
        "cells.h5ad::cell type",
    ):
        assert classes_in("--labels", spec) == expected, spec
    pd.DataFrame(Y, NAMES).assign(kind=KINDS)[::-1].to_csv("both.csv")
    assert classes_in("--labels", "kind", data="x.csv both.csv") == expected


def test_labels_with_numbers_for_names_and_untidy_rows():
    codes, ids, turned = np.arange(60) % 3, np.arange(1, 61), np.arange(60) * 7 % 60
    expected = corank.assess(X, Y, labels=codes).classes().q_nx.tolist()
    np.save("y.npy", Y)

    def check(data, spec):
        assert [one[2] for one in classes_in("--labels", spec, data=f"{data} y.npy")] == expected

    for own in (ids, ids[turned]):
        pd.DataFrame(X, pd.Index(own, name="id")).add_prefix("x").to_csv("ids.csv")
        labels = pd.DataFrame({"id": own, "label": codes}).iloc[turned[::-1]]
        labels.to_csv("l.csv", index=False)
        labels.set_axis(ids).to_csv("r.csv")
        with warnings.catch_warnings(action="ignore"):
            check("ids.csv", "l.csv")
            check("ids.csv", "r.csv")
    pd.Series(codes).to_csv("series.csv")
    pd.Series(codes).to_csv("column.csv", index=False)
    np.savetxt("saved.txt", codes)
    Path("words.tsv").write_text(
        "word\tkind\n" + "".join(f'"{i}\t{c}\n' for i, c in enumerate(codes))
    )
    pd.DataFrame({"kind": codes}).to_excel("book.xlsx", index=False)
    for spec in ("series.csv", "column.csv", "saved.txt", "words.tsv", "book.xlsx::Sheet1"):
        check("x.npy", spec)
    pd.DataFrame(X, [f"c{i}" for i in ids]).add_prefix("x").assign(grp=codes).to_csv("both.csv")
    check("both.csv", "both.csv::grp")
    Path("spaced.txt").write_text("".join(f"c{ids[i]} {codes[i]}\n" for i in turned))
    Path("ragged.tsv").write_text("".join(f"c{ids[i]}\t{codes[i]}\n" for i in turned) + "c99\n")
    for spec in ("spaced.txt", "ragged.tsv"):
        check("both.csv::x0:x5", spec)


def test_labels_that_were_read_as_a_coordinate_leave_the_data():
    pd.DataFrame(X).add_prefix("x").assign(y=np.arange(60) % 3).to_csv("numbers.csv", index=False)
    np.save("y.npy", Y)
    expected = corank.assess(X, Y, labels=np.arange(60) % 3).classes().q_nx.tolist()
    assert [one[2] for one in classes_in("--labels", "y", data="numbers.csv y.npy")] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\nb\n" * 25, "50 labels, for 60 rows"),
        ("a\nb\n" * 30 + "a\n", "61 labels, for 60 rows"),
        ("label\n" + "a\n" * 59, "59 labels below the header 'label'"),
        ("id,kind\n" + "".join(f"cell{i},a\n" for i in range(56)), "lacks 4 rows"),
        ("id,kind\n" + "".join(f"well{i},a\n" for i in range(60)), "shares no row name"),
        ("V1,kind\n" + "".join(f"well{i},a\n" for i in range(60)), "shares no row name"),
        ("".join(f"well{i},a\n" for i in range(60)), "shares no row name"),
        (",kind\n" + "".join(f"{i * 7 % 60},a\n" for i in range(60)), "numbered out of order"),
        ('"","x"\n' + "".join(f'"{i}","a"\n' for i in range(1, 60)), "59 labels below"),
        ("leiden_0.5\n" + "1\n" * 59, "59 labels below"),
        ("u,v\n" + "a,b\n" * 60, "more than one column may hold the labels: 'u', 'v'"),
    ],
)
@pytest.mark.slow
def test_labels_that_do_not_fit(text, message):
    Path("labels.csv").write_text(text)
    assert message in run("assess x.csv good.csv --labels labels.csv", status=2).stderr
    assert (
        "neither a file nor a column" in run("assess x.csv good.csv --labels kind", status=2).stderr
    )
    assert (
        "overwrite"
        in run("assess x.csv good.csv --labels labels.csv --points labels.csv", status=2).stderr
    )


def test_controls_are_on_by_default_and_outside_the_gate():
    found = json.loads(run("assess x.csv good.csv --json").stdout)
    assert [(one["name"], one["kind"], one["of"]) for one in found["controls"]] == [
        ("PCA to 2", "pca", ["good"]),
        ("good shuffled", "shuffled", ["good"]),
    ]
    between = (found["controls"][1]["auc"] + found["embeddings"][0]["auc"]) / 2
    assert "controls:" in run(f"assess x.csv good.csv -v --fail-under {between}").stdout
    assert "controls:" not in run("assess x.csv good.csv -v --no-controls").stdout


@pytest.mark.filterwarnings("ignore::corank.TieWarning")
def test_search_from_the_command():
    Q = np.random.default_rng(1).normal(size=(9, 6))
    for name, values in (
        ("q", Q),
        ("bits", np.packbits(X > 0, axis=1)),
        ("qbits", np.packbits(Q > 0, axis=1)),
    ):
        np.save(f"{name}.npy", values)
    found = json.loads(
        run("assess x.npy --dims 4,5 --queries q.npy --metric dot --json --target 0.8").stdout
    )
    for entry, p in zip(found["embeddings"], (4, 5), strict=True):
        a = corank.assess(X, X[:, :p], queries=(Q, Q[:, :p]), metric="dot", embedding_metric="dot")
        assert (entry["name"], entry["metric"], entry["auc"]) == (f"x[:{p}]", "dot", a.auc)
        assert entry["recall"][0]["shortlist"] == a.shortlist(target=0.8)
    line = "assess x.npy x.npy bits.npy --embedding-metric cosine --embedding-metric bits"
    text = run(f"{line} --queries q.npy --queries q.npy --queries qbits.npy -v").stdout
    assert "8 bits (Hamming)" in text
    assert text.split("\n\n")[4].split()[:4] == ["search", "metric", "K", "recall"]
    assert "3 files are needed" in run(f"{line} --queries q.npy", status=2).stderr
    np.save("narrow.npy", Q[:, :5])
    assert "have 5 columns" in run("assess x.npy --dims 2 --queries narrow.npy", status=2).stderr
    assert "3 times for 2" in run(f"{line} --embedding-metric dot", status=2).stderr


def test_format_names_a_table_or_the_datas_format():
    Path("x.data").write_bytes(Path("x.npy").read_bytes())
    expected = corank.compare(X, {"bad": X[:, 4:]}, controls=True).to_table("latex")
    assert run("assess x.data bad.npy --format npy --format latex").stdout == expected
    assert "Choose one" in run("assess x.npy bad.npy --format csv --json", status=2).stderr


def test_typing_an_embeddings_default_metric_changes_nothing():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(80, 24))
    shorter = vectors[:, :16] * rng.uniform(0.2, 5, size=(80, 1))
    np.save("vectors.npy", vectors)
    np.save("shorter.npy", shorter)

    def auc(**options):
        return corank.assess(vectors, shorter, metric="cosine", **options).auc

    assert auc() == auc(embedding_metric="auto") == auc(embedding_metric="cosine")
    assert auc() > auc(embedding_metric="euclidean")
    corank.scorer(embedding_metric="auto")
    for command, flag in (("assess", "--embedding-metric"), ("diff", "--new-metric")):
        line = f"{command} vectors.npy shorter.npy --metric cosine --json"
        by_default = json.loads(run(line).stdout)
        assert json.loads(run(f"{line} {flag} auto").stdout) == by_default
        assert json.loads(run(f"{line} {flag} euclidean").stdout) != by_default
    changes = corank.diff(vectors, shorter, metric="cosine", new_metric="auto")
    assert changes.to_dict() == corank.diff(vectors, shorter, metric="cosine").to_dict()

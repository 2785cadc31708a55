"""Names are text from the file to the match, whatever they look like."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_scores, assessed, command, example
from scipy.spatial.distance import cdist

import corank

pytestmark = pytest.mark.usefixtures("in_empty_folder")
X, Y = example(40)
D, RIGHT = cdist(X, X), corank.assess(X, Y).auc
SHUFFLE = np.random.default_rng(0).permutation(40)
BARCODES = ["".join(row) for row in np.random.default_rng(1).choice(list("ACGT"), (40, 14))]
ODD_NAMES = {
    "padded": [f"{i:03}" for i in range(1, 41)],
    "from one": [str(i) for i in range(1, 41)],
    "large": [str(2**60 + 3 * i) for i in range(40)],
    "decimals": [f"10317.{i + 1}" for i in range(40)],  # .1 and .10 differ
    "exponents": [f"{i}e{i % 3}" for i in range(40)],
    "missing": ["NA", "nan", "null", "None", "#1", "Total", *BARCODES[6:-1], "sum"],
}


def write(path, values, names, rows=slice(None), title="id"):
    frame = pd.DataFrame(values, pd.Index(names, name=title)).add_prefix("axis").iloc[rows]
    frame.to_parquet(path) if path.endswith("parquet") else frame.to_csv(path)


def ordination(names, end=""):
    rows = pd.DataFrame(Y, names).to_csv(sep="\t", header=False).splitlines()
    lines = ["Eigvals\t2", "2.0\t1.0", "", "Site\t40\t2", *rows, "", "Biplot\t0\t0"]
    return "".join(f"{line}{end}\n" for line in lines)


@pytest.mark.parametrize("kind", ODD_NAMES)
def test_known_formats_keep_any_name(kind):
    names = ODD_NAMES[kind]
    square = pd.DataFrame(D, names, names).iloc[SHUFFLE, SHUFFLE]
    with zipfile.ZipFile("d.qza", "w") as archive:
        archive.writestr("1/data/distance-matrix.tsv", square.to_csv(sep="\t"))
    Path("d.dist").write_text("40\n" + square.to_csv(sep="\t", header=False))
    words = pd.DataFrame(X, names).iloc[SHUFFLE].to_csv(sep=" ", header=False)
    Path("w.vec").write_text(f"40 6\n{words}")
    Path("map.txt").write_text(ordination(names, end="  "))
    for data in ("d.qza", "d.dist", "w.vec"):
        assert_scores(f"{data} map.txt", RIGHT, "reordered")


@pytest.mark.parametrize("kind", [kind for kind in ODD_NAMES if kind != "missing"])
@pytest.mark.parametrize("title", ["id", "", "sample"])
@pytest.mark.slow
def test_tables_keep_any_name(kind, title):
    names = ODD_NAMES[kind]
    pd.DataFrame(D, names, names).iloc[SHUFFLE, SHUFFLE].to_csv("d.tsv", sep="\t")
    write("x.csv", X, names, SHUFFLE, title)
    write("y.csv", Y, names)
    for data in ("d.tsv", "x.csv"):
        assert corank.read(data).row_names == [names[i] for i in SHUFFLE]
        assert_scores(f"{data} y.csv", RIGHT)


def test_mothurs_groups_are_names():
    names = [str(2_000_000 + i * 7919 % 1000) for i in range(40)]
    write("x.csv", X, names)
    write("a.axes", Y, names, SHUFFLE, "group")
    assert_scores("x.csv a.axes", RIGHT)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([f"{b}-1" for b in BARCODES], BARCODES),
        (BARCODES, [f"{b}-{1 + i % 2}" for i, b in enumerate(BARCODES)]),
        ([f"{b}-1" for b in BARCODES], [f"{b}.1" for b in BARCODES]),
        ([f"{i}-a b" for i in range(40)], [f"X{i}.a.b" for i in range(40)]),
        ([f"{7 * i:04}" for i in range(40)], [str(7 * i) for i in range(40)]),
        ([f"caf\xe9{i}" for i in range(40)], [f"cafe\u0301{i}" for i in range(40)]),
    ],
)
@pytest.mark.slow
def test_respelled_names_match_with_a_note(ours, theirs):
    write("x.csv", X, ours)
    write("y.csv", Y, theirs, SHUFFLE)
    assert_scores("x.csv y.csv", RIGHT, "another spelling")
    pd.DataFrame({"kind": np.arange(40) % 3}, theirs).iloc[SHUFFLE].to_csv("kinds.csv")
    command("assess x.csv y.csv --labels kinds.csv --save run.npz")
    expected = corank.assess(X, Y, labels=np.arange(40) % 3, controls=True).classes()
    assert corank.load("run.npz")["y"].classes().equals(expected)
    assert corank.assess(pd.DataFrame(X, ours), pd.DataFrame(Y, theirs).iloc[SHUFFLE]).auc == RIGHT


def test_r_respells_the_columns_of_an_expression_table():
    pd.DataFrame(X.T, list("abcdef"), [f"{b}.1" for b in BARCODES]).to_csv("x.csv")
    write("y.csv", Y, [f"{b}-1" for b in BARCODES], SHUFFLE)
    assert_scores("x.csv y.csv", RIGHT, "transposed")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([f"{b}-1" for b in BARCODES], [f"{b}-2" for b in BARCODES]),
        ([f"{b}-{well}" for b in BARCODES[:20] for well in (1, 2)], BARCODES),
    ],
    ids=["another well", "not one to one"],
)
def test_other_cells_do_not_match(ours, theirs):
    write("x.csv", X, ours)
    write("y.csv", Y, theirs)
    assert "share no row name" in command("assess x.csv y.csv --match common", status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("place", [0, 39])
def test_one_letter_beyond_ascii_anywhere_in_a_long_file(encoding, place):
    names = BARCODES.copy()
    names[place] = "é" if encoding == "cp1252" else "WT→KO"
    frame = pd.DataFrame(X, names).add_prefix("x").assign(note="long " * 1000)
    frame.to_csv("x.csv", encoding=encoding)
    write("y.parquet", Y, names, SHUFFLE)
    assert_scores("x.csv y.parquet", RIGHT)


def test_names_that_hide_among_labels_or_counts_still_match():
    counts = np.random.default_rng(0).poisson(40, (40, 6))
    ids = (SHUFFLE * 37 + 500).astype(str)
    write("x.csv", counts, ids, title="animal")
    write("y.csv", Y, ids, SHUFFLE)
    expected = corank.assess(counts, Y).auc
    assert_scores("x.csv y.csv", expected, "'animal' holds the rows' names")
    write("x.csv", X, BARCODES)
    frame = pd.DataFrame(Y, columns=["u", "v"]).assign(cell=pd.Categorical(BARCODES))
    frame.iloc[SHUFFLE].to_parquet("y.parquet", index=False)
    assert_scores("x.csv y.parquet", RIGHT)


def test_position_is_never_silent_where_both_sides_have_names():
    write("x.csv", X, range(1, 41))
    for names in (BARCODES, range(40)):
        write("y.csv", Y, names)
        aucs, messages = assessed("x.csv y.csv")
        assert (aucs, messages.count("the other counts them")) == ({"y": RIGHT}, 1)
        assert_scores("x.csv y.csv --match position", RIGHT)
    write("y.csv", Y, SHUFFLE + 5)
    assert "lacks 4 rows" in command("assess x.csv y.csv", status=2).stderr
    with pytest.raises(corank.InputError, match="share no row name"):
        corank.assess(pd.DataFrame(X, BARCODES), pd.DataFrame(Y, ODD_NAMES["padded"]))
    shuffled = pd.DataFrame(X[SHUFFLE], SHUFFLE + 5)
    assert corank.assess(shuffled, pd.DataFrame(Y, map(str, range(5, 45)))).auc == RIGHT


def test_columns_that_both_files_share_name_the_rows():
    keys = pd.DataFrame({"sample": np.repeat(["a", "b"], 20), "barcode": BARCODES[:20] * 2})
    for name, values, rows in (("x", X, slice(None)), ("y", Y, SHUFFLE)):
        keys.join(pd.DataFrame(values).add_prefix("c")).iloc[rows].to_csv(
            f"{name}.csv", index=False
        )
        docs = pd.DataFrame({"pmid": SHUFFLE * 91 + 10**6, "embedding": values.tolist()})
        docs.iloc[rows].to_parquet(f"{name}.parquet", index=False)
    assert_scores("x.csv y.csv", RIGHT, "matched by 'sample', 'barcode'")
    assert_scores("x.parquet y.parquet", RIGHT, "matched by 'pmid'")
    pd.read_csv("y.csv").drop(columns="barcode").to_csv("z.csv", index=False)
    assert "'sample' in different orders" in command("assess x.csv z.csv", status=2).stderr


def test_rs_names_for_numbered_rows():
    write("x.csv", X, range(1, 41), title="")
    write("y.csv", Y, [f"X{i}" for i in range(1, 41)], SHUFFLE)
    assert assessed("x.csv y.csv")[0] == {"y": RIGHT}

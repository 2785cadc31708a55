"""Reports, saved runs and JSON pass on no folder's name and no free text."""

import base64
import json
import pickle
import re
import zlib
from contextlib import suppress
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import command, example

import corank
from corank._core.privacy import are_phrases, without_folders

pytestmark = pytest.mark.usefixtures("in_empty_folder")
X, Y = example(60)
TEXTS = [f"the secret of patient number {i}" for i in range(60)]


def all_text(printed):
    """That of the JSON, the saved run and the report, also where it is compressed."""
    page = next(Path().rglob("*.html")).read_bytes()
    parts = [printed.encode(), page]
    parts += (array.tobytes() for array in np.load(next(Path().rglob("run.npz"))).values())
    for packed in re.findall(rb"[A-Za-z0-9+/]{40,}=*", page):
        for window in (15, -15):
            with suppress(zlib.error, ValueError):
                parts.append(zlib.decompress(base64.b64decode(packed), window))
    return b" ".join(parts).decode(errors="replace")


@pytest.mark.slow
def test_free_text_is_passed_on_only_if_it_is_named():
    frame = pd.DataFrame({"text": TEXTS, "embedding": X.tolist()})
    frame.to_json("x.jsonl", orient="records", lines=True, double_precision=15)
    pd.DataFrame({"text": TEXTS, "x": Y[:, 0], "y": Y[:, 1]})[::-1].to_csv("y.csv", index=False)
    line = "assess x.jsonl y.csv --report a.html --save run.npz --json"
    unnamed = command(line)
    assert "reordered to match by name" in unnamed.stderr
    assert "secret" not in all_text(unnamed.stdout)
    assert "holds the rows' IDs" not in unnamed.stderr
    for other in ("inspect x.jsonl --json", "diff x.jsonl y.csv --json"):
        assert "secret" not in command(other).stdout
    named = command(f"{line} --id-column text --quiet")
    assert all_text(named.stdout).count("secret of patient number 7") >= 2
    assert "holds the rows' IDs" in named.stderr


@pytest.mark.parametrize(
    "line",
    [
        "assess {0}/x.csv {0}/a/y.npy {0}/b/y.npy --report={0}/a.html --save {0}/run.npz "
        "--plot r_nx={0}/c.png --labels {0}/labels.txt",
        "explore {0}/x.csv -m pca -o {0}/out",
    ],
)
@pytest.mark.slow
def test_no_folder_is_named(line):
    folder = Path("secret-study").resolve()
    for name in "ab":
        (folder / name).mkdir(parents=True)
        np.save(folder / name / "y.npy", Y)
    pd.DataFrame(X).add_prefix("f").assign(age=np.arange(60) % 3).to_csv(folder / "x.csv")
    (folder / "labels.txt").write_text("a\nb\n" * 30)
    result = command(f"{line.format(folder)} --json")
    assert "secret-study/x.csv: whole numbers" in result.stderr
    text = all_text(result.stdout)
    assert "x.csv: whole numbers" in text
    assert "secret-study" not in text
    assert folder.parent.name not in text


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (TEXTS, True),
        (["cheap flights", "red shoes", "hotels"], True),
        (["我今天觉得很不舒服", "他昨天去了医院看病"], True),
        (["yes", "no", "it has hurt since the day before yesterday"], True),
        (["AAACATACAACCAC-1", "AAACATTGAGCTAC-1"], False),
        (["Sample 1", "Sample 2", "Sample 3 B"], False),
        (["France", "Peru", "United States"], False),
    ],
)
def test_what_counts_as_free_text(cells, expected):
    assert are_phrases(cells) == expected


PERSONAL = {
    "addresses": [f"secret.{i}@clinic.org" for i in range(60)],
    "one address": [f"id{i}" for i in range(59)] + ["secret@clinic.org"],
    "paths": [f"/home/secret/scans/{i}.png" for i in range(60)],
    "paths of Windows": [f"C:\\secret\\{i}.png" for i in range(60)],
    "Thai": [f"secret{i}ฉันไปโรงพยาบาลเมื่อวานนี้" for i in range(60)],
}
LINE = "assess x.csv y.npy --report a.html --save run.npz --points p.csv --json"


def write_table(title, names, place):
    frame = pd.DataFrame(X).add_prefix("f")
    frame.insert(place, title, names)
    frame.to_csv("x.csv", index=False)
    np.save("y.npy", Y)


@pytest.mark.parametrize("kind", PERSONAL)
@pytest.mark.parametrize(("title", "place"), [("id", 0), ("contact", 3)])
@pytest.mark.slow
def test_personal_names_go_nowhere_unless_they_are_named(kind, title, place):
    write_table(title, PERSONAL[kind], place)
    assert "secret" not in all_text(command(LINE).stdout) + Path("p.csv").read_text()
    assert list(corank.load("run.npz")["y"].pointwise().index) == list(range(60))
    said = command("reduce x.csv --no-quality -o map.csv").stderr
    assert "stays out of all results" in said
    assert "secret" not in Path("map.csv").read_text()
    command(f"{LINE} --id-column {title}")
    assert list(corank.load("run.npz")["y"].pointwise().index) == PERSONAL[kind]


@pytest.mark.parametrize(
    ("title", "place", "is_passed_on"),
    [("login", 0, True), ("barcode", 3, True), ("login", 3, False)],
)
@pytest.mark.slow
def test_guessed_names_stay_in_the_users_own_tables(title, place, is_passed_on):
    names = [f"secret{i}" for i in range(60)]
    write_table(title, names, place)
    result = command(LINE)
    assert ("secret" in all_text(result.stdout)) == is_passed_on
    assert ("The saved run holds the rows' IDs" in result.stderr) == is_passed_on
    assert pd.read_csv("p.csv").row.tolist() == names


@pytest.mark.parametrize("form", ["index", "column", "AnnData", "explored column"])
@pytest.mark.slow
def test_the_library_passes_on_no_such_names_either(form):
    frame, names = pd.DataFrame(X).add_prefix("f"), [f"secret{i}" for i in range(60)]
    if form == "index":
        result = corank.compare(frame.set_axis(names := PERSONAL["paths"]), {"y": Y})
    elif form == "AnnData":
        obs = pd.DataFrame(index=(names := PERSONAL["addresses"]))
        result = corank.assess_anndata(anndata.AnnData(X, obs, obsm={"X_umap": Y}))
    elif form == "column":
        result = corank.compare(frame.assign(login=names), {"y": Y})
    else:
        explored = corank.explore(frame.assign(login=names), methods=["pca"], progress=False)
        result = explored.comparison
    result = pickle.loads(pickle.dumps(result))
    assert list(result.pointwise().index) == names
    result.save("run.npz")
    result.report("a.html")
    assert "secret" not in all_text(json.dumps(result.to_dict()))


def test_rows_keep_their_numbers_where_some_are_left_out():
    frame = pd.DataFrame(X).add_prefix("f").assign(login=[f"secret{i}" for i in range(60)])
    frame.iloc[3, 0] = np.nan
    corank.assess(frame, Y, drop_missing=True).save("run.npz")
    assert list(corank.load("run.npz").pointwise().index[:5]) == [0, 1, 2, 4, 5]


@pytest.mark.parametrize("name", ["explore", "benchmark"])
@pytest.mark.slow
def test_a_method_gives_no_folder_away(name):
    code = Path("secret code").resolve()
    code.mkdir()
    (code / "scale.txt").write_text("2")
    (code / f"{name}_methods.py").write_text(
        "import pathlib\n"
        "HERE = pathlib.Path(__file__).parent\n"
        "def good(X): return X[:, :2] * int((HERE / 'scale.txt').read_text())\n"
        "def lacking(X): open(HERE / 'weights.bin')\n"
        "def raising(X): raise ValueError(f'no model at {HERE}/model.pt, nor in {HERE}')\n"
    )
    np.save("x.npy", X)
    methods = ",".join(f"{code}/{name}_methods.py:{one}" for one in ("good", "lacking", "raising"))
    text = command(f"{name} x.npy -o out --json -m", f"pca,{methods}").stdout
    if name == "explore":
        text = all_text(text)
    for path in Path("out").rglob("*.*"):
        text += path.read_bytes().decode(errors="replace")
    assert "weights.bin" in text
    assert "model.pt" in text
    assert "secret" not in text
    assert code.parent.name not in text


@pytest.mark.slow
def test_the_report_of_clusters_names_no_folder():
    (folder := Path("secret").resolve()).mkdir()
    frame = pd.DataFrame(X).add_prefix("f").assign(age=np.arange(60) % 3, kind=["a", "b"] * 30)
    frame.to_csv(folder / "x.csv")
    result = command(f"clusters {folder}/x.csv --labels kind --report a.html --json")
    assert "x.csv: whole numbers" in Path("a.html").read_text()
    assert "secret" not in result.stdout + Path("a.html").read_text()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No such file: '/home/me/my data/w.bin'", "No such file: 'w.bin'"),
        ("cannot read /home/me/w.bin: it is cut.", "cannot read w.bin: it is cut."),
        (r"in C:\Users\me\w.bin and ~/me/v.bin.", "in w.bin and v.bin."),
        ("at file:///home/me/c.h5ad::obsm/X_pca", "at c.h5ad::obsm/X_pca"),
        ("3 mg/l, 1/2, and/or a / b at https://example.org/a/b", None),
        ("'obsm/X_pca' has ±5 (a)/(b)", None),
    ],
)
def test_paths_within_a_message(text, expected):
    assert without_folders(text) == (expected or text)

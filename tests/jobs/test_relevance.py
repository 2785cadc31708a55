"""nDCG and MRR against scikit-learn and their definition, and the gates for a new model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pytest import approx
from scipy.spatial.distance import cdist
from sklearn.metrics import ndcg_score

import corank
from corank import InputError
from corank.cli import main

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 32)) * 0.9 ** np.arange(32)
Q = X[:80] + 0.5 * RNG.normal(size=(80, 32))
GRADES = np.zeros((80, 600), int)
GRADES[np.arange(80), np.arange(80)] = 2
GRADES[np.arange(80), cdist(Q, X).argsort()[:, 6]] = 1
JUDGED = {q: {int(p): int(GRADES[q, p]) for p in np.flatnonzero(GRADES[q])} for q in range(80)}
TREC = "".join(f"{q} 0 {p} {grade}\n" for q in JUDGED for p, grade in JUDGED[q].items())


def ndcg(points, queries, k=10):
    return ndcg_score(GRADES, -cdist(queries, points), k=k)


def assessed(relevance, data=X, queries=Q):
    return corank.assess(data, X[:, :8], queries=(queries, Q[:, :8]), relevance=relevance)


def run(line, status=0):
    result = CliRunner().invoke(main, line.split())
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(autouse=True)
def files(in_empty_folder):
    noise = np.random.default_rng(1).normal(size=(680, 32))
    for name, (points, queries) in {"x": (X, Q), "noise": np.split(noise, [600])}.items():
        for suffix, kind in (("", np.float64), ("16", np.float16)):
            np.save(f"{name}{suffix}", points.astype(kind))
            np.save(f"{name}{suffix}-q", queries.astype(kind))
    Path("qrels").write_text(TREC)


def test_the_values_are_those_of_scikit_learn_and_survive_saving():
    assessed(JUDGED).save("run.npz")
    a = corank.load("run.npz")
    for k in (1, 10, 100):
        assert a.ndcg(k) == approx(ndcg(X[:, :8], Q[:, :8], k))
    in_order = np.take_along_axis(GRADES, cdist(Q[:, :8], X[:, :8]).argsort(), axis=1)
    first = (in_order > 0).argmax(axis=1) + 1
    assert a.mrr(10) == approx(np.mean((first <= 10) / first))
    assert a.relevance().value["full_ndcg"] == approx(ndcg(X, Q))
    assert a.ndcg_interval(10)[0] < a.ndcg(10) < a.ndcg_interval(10)[1]
    assert f"nDCG@12 is {a.ndcg(12):.3f}" in " ".join(repr(a).split())


def test_the_answers_of_an_index_are_graded():
    ids = corank.Neighbours(cdist(Q[:, :8], X[:, :8]).argsort()[:, :20])
    a = corank.assess(X, ids, queries=(Q, None), relevance=JUDGED)
    assert a.ndcg(10) == approx(ndcg(X[:, :8], Q[:, :8]))
    with pytest.raises(InputError, match="from 1 to 20"):
        a.ndcg(21)


@pytest.mark.parametrize(
    ("header", "line", "encoding"),
    [
        ("", "q{} Q0 d{} {}\r\n", "utf-8"),
        ("query-id\tcorpus-id\tscore\n", "q{}\td{}\t{}\n", "utf-8-sig"),
        ("query-id;corpus-id;score\n", '"q{}";"d{}";{},0\n', "utf-16"),
        ("score,corpus-id,query-id,note\n", "{2},d{1},q{0},seen\n", "utf-8"),
        (",query-id,corpus-id,score\n", "7,q{},d{},{}\n", "utf-8"),
    ],
)
def test_files_name_rows_and_what_is_not_in_the_input_is_counted(header, line, encoding):
    rows = [(q, p, grade) for q in JUDGED for p, grade in JUDGED[q].items()]
    lines = [line.format(*row) for row in [*rows, (0, 999, 3), (999, 0, 1)]]
    Path("named").write_bytes((header + "".join(lines)).encode(encoding))
    data = pd.DataFrame(X, [f"d{i}" for i in range(600)])
    a = assessed("named", data, pd.DataFrame(Q, [f"q{i}" for i in range(80)]))
    grades = np.c_[GRADES, 3 * (np.arange(80) == 0)]  # the absent document is never found
    scores = np.c_[-cdist(Q[:, :8], X[:, :8]), np.full(80, -1e9)]
    assert a.ndcg() == approx(ndcg_score(grades, scores, k=10))
    assert "Left out 1 judgement of queries" in a.to_dict()["notes"]
    assert "count as not found (1)" in a.to_dict()["notes"]


@pytest.mark.parametrize(
    ("relevance", "message"),
    [
        ("0 0 1 1\n0 0 2\n", "line 2: it has 3 fields"),
        ("0 Q0 1 1 0.5 run\n", "line 1: it has 6 fields"),
        ("0 0 1 high\n", "'high' is no number"),
        ("0 0 1 1\n0 0 1 2\n", "line 2.*another grade"),
        ("\n", "no judgements"),
        ("", "no judgements"),
        ({"q": {"d": 1}}, "None of the 1 judgement"),
        ({0: {1: 1, 600: 1}}, "the point 600, but the last row is number 599"),
        ({0: {1: 1}, 80: {1: 1}}, "the query 80, but the last row is number 79"),
        ({0: {1: 0}}, "a grade above 0"),
        ({0: {1: np.nan}}, "no number"),
        ({0: [1]}, "a dict such as"),
    ],
)
def test_bad_judgements(relevance, message):
    if isinstance(relevance, str):
        Path("bad").write_text(relevance)
    with pytest.raises(InputError, match=message):
        assessed("bad" if isinstance(relevance, str) else relevance)


def test_shrink_aims_at_ndcg():
    options = {"queries": Q, "relevance": JUDGED, "faiss": False, "aim": "ndcg", "target": 0.9}
    found = corank.shrink(X, **options)
    frame = found.to_frame()
    assert frame.ndcg["first 8, float32"] == approx(ndcg(X[:, :8], Q[:, :8]))
    assert frame.bytes[found.best] == frame.bytes[frame.ndcg >= 0.9 * ndcg(X, Q)].min()
    line = "shrink x.npy --queries x-q.npy --relevance qrels --no-faiss --aim ndcg --target 0.9"
    assert json.loads(run(f"{line} --json").stdout)["best"] == found.best

    listed = cdist(Q[:, :8], X[:, :8]).argsort().argsort() < 30
    rescored = corank.shrink(X, shortlist=30, dims=[8], **options).to_frame()
    theirs = ndcg_score(GRADES, np.where(listed, -cdist(Q, X), -1e9), k=10)
    assert rescored.ndcg["first 8, float32"] == approx(theirs)


@pytest.mark.parametrize("gate", ["0.5", "kept=0.5", "ndcg_kept=0.9", "ndcg@10=0.1", "mrr=0.1"])
def test_a_model_of_noise_passes_no_gate_of_diff(gate):
    for new, status in (("x16", 0), ("noise", 1)):
        queries = f"--queries x-q.npy --queries {new}-q.npy --relevance qrels"
        run(f"diff x.npy {new}.npy {queries} --fail-under {gate}", status)


def test_diff_gives_one_answer_in_the_library_and_the_command():
    found = corank.diff(
        X, np.load("x16.npy"), k=10, queries=(Q, np.load("x16-q.npy")), relevance="qrels"
    )
    line = "diff x.npy x16.npy -k 10 --queries x-q.npy --queries x16-q.npy --relevance qrels --json"
    printed = json.loads(run(line).stdout)
    assert (found.kept, found.relevance["ndcg"]) == (
        printed["kept"],
        printed["relevance"][0]["ndcg"],
    )
    assert found.relevance["full_ndcg"] == approx(ndcg(X, Q))


@pytest.mark.parametrize(("judged", "status"), [("", 2), ("--relevance qrels", 1)])
def test_a_model_of_noise_passes_no_baseline(judged, status):
    line = "assess {0}.npy {0}16.npy --queries {0}-q.npy --queries {0}16-q.npy " + judged
    run(line.format("x") + " --save old.npz")
    run(line.format("x") + " --baseline old.npz")
    said = run(line.format("noise") + " --baseline old.npz", status).stderr
    assert ("nDCG at K=12 differs" if judged else "another data set") in " ".join(said.split())


def test_a_baseline_knows_its_data_in_another_order():
    frame = pd.DataFrame(X, [f"d{i}" for i in range(600)]).add_prefix("c")
    frame.to_csv("a.csv"), frame[::-1].to_csv("b.csv")
    pd.DataFrame(np.load("noise.npy"), frame.index, frame.columns).to_csv("c.csv")
    run("assess a.csv --dims 16 --save old.npz")
    run("assess b.csv --dims 16 --baseline old.npz")
    assert "another data set" in run("assess c.csv --dims 16 --baseline old.npz", 2).stderr

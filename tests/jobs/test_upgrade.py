"""Is the new model better? Against pytrec_eval, from vectors and from the results of searches."""

import hashlib
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from helpers import command
from pytest import approx
from scipy.spatial.distance import cdist
from scipy.stats import ttest_rel

import corank
from corank import InputError

pytestmark = pytest.mark.usefixtures("in_empty_folder")
RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 24))
Q = X[:60] + 1.3 * RNG.normal(size=(60, 24))
DOCUMENTS = [f"d{row}" for row in range(400)]
QUERIES = [f"q{row}" for row in range(60)]
QRELS = {f"q{i}": {f"d{i}": 2, f"d{i + 100}": 1, f"gone{i % 7}": i % 3} for i in range(55)}


def results(width, queries=QUERIES, asked=Q):
    """Each query's 30 best documents with their scores, as BEIR keeps them."""
    distances = cdist(asked[:, :width], X[:, :width])
    lists = [{DOCUMENTS[j]: -row[j] for j in np.argsort(row)[:30]} for row in distances]
    return dict(zip(queries, lists, strict=True))


def trec_ndcg(run, qrels=QRELS):
    found = pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut.10"}).evaluate(run)
    return pd.Series({query: scores["ndcg_cut_10"] for query, scores in found.items()})


def write_run(path, run, line="{} Q0 {} 1 {} mine\n", encoding="utf-8"):
    lines = [line.format(q, d, score) for q, own in run.items() for d, score in own.items()]
    Path(path).write_bytes("".join(np.random.default_rng(0).permutation(lines)).encode(encoding))


def named(width, values=X, names=DOCUMENTS):
    return pd.DataFrame(values[:, :width], names).add_prefix("x")


def diff(old, new, **options):
    queries = named(old, Q, QUERIES), named(new, Q, QUERIES)
    return corank.diff(named(old), named(new), queries=queries, relevance=QRELS, k=10, **options)


@pytest.mark.parametrize(
    ("old", "new", "answer"),
    [(24, 10, "worse"), (10, 24, "better"), (16, 15, "not clearly different")],
)
def test_the_verdict_is_that_of_the_paired_differences(old, new, answer):
    before, after = trec_ndcg(results(old)), trec_ndcg(results(new))
    found = diff(old, new)
    assert (ttest_rel(before, after).pvalue < 0.05) == (answer != "not clearly different")
    assert found.verdict.startswith(f"The new model is {answer}:")
    interval = ttest_rel(after, before).confidence_interval()
    assert found.to_dict()["upgrade"]["change_interval"] == approx(interval)
    assert (found.better, found.worse) == (sum(after > before + 1e-9), sum(after < before - 1e-9))
    frame = found.to_frame()
    assert frame.change.to_dict() == approx((after - before).to_dict())
    assert frame.change.is_monotonic_increasing
    assert [row["row"] for row in found.to_dict()["rows"]] == list(
        frame.index[: min(5, found.worse)]
    )
    assert pickle.loads(pickle.dumps(found)).to_frame().change.equals(frame.change)


def test_equally_good_models_are_seldom_told_apart():
    answers = []
    for seed in range(100):
        noise = np.random.default_rng(seed).normal(0, 0.5, (2, *Q.shape))
        judged = {row: {row: 1} for row in range(60)}
        answers.append(corank.diff(X, X, queries=tuple(Q + noise), relevance=judged, top=1).answer)
    assert answers.count("not clearly different") >= 90


def test_a_few_queries_decide_nothing():
    judged = {row: {row: 1} for row in range(3)}
    found = corank.diff(X, X, queries=(X[:3] + 0.01, X[5:8] + 0.01), relevance=judged)
    assert (found.worse, found.answer) == (3, "not clearly different")


def test_the_command_shows_the_texts_and_writes_each_querys_ndcg():
    texts = [f"what is <{row}> about" for row in range(60)]
    for width in (24, 10):
        named(width).rename_axis("id").to_csv(f"d{width}.csv")
        named(width, Q, QUERIES).rename_axis("id").assign(text=texts).to_csv(f"q{width}.csv")
    lines = (f"{q} 0 {d} {grade}\n" for q, own in QRELS.items() for d, grade in own.items())
    Path("qrels").write_text("".join(lines))
    line = "diff d24.csv d10.csv --queries q24.csv --queries q10.csv --relevance qrels -k 10"
    printed = command(f"{line} --texts text --points p.csv --report r.html").stdout
    worst = int(diff(24, 10).to_frame().index[0][1:])
    assert texts[worst] in printed
    assert f"what is &lt;{worst}&gt; about" in Path("r.html").read_text("utf-8")
    assert "what is" not in command(line).stdout
    points = pd.read_csv("p.csv", index_col="row").dropna()
    assert points.ndcg.to_dict() == approx(trec_ndcg(results(10)).to_dict())
    assert points.full_ndcg.to_dict() == approx(trec_ndcg(results(24)).to_dict())


def test_a_query_does_not_find_the_document_with_its_own_id_unless_that_is_its_answer():
    asked = X[:60] + 0.05 * RNG.normal(size=(60, 24))
    run = results(24, DOCUMENTS[:60], asked)
    qrels = {query: {list(own)[1]: 1, list(own)[10]: 1} for query, own in run.items()}
    others = {query: {d: s for d, s in own.items() if d != query} for query, own in run.items()}
    queries = named(24, asked, DOCUMENTS[:60])

    def ndcg(judged):
        return corank.assess(
            named(24), named(24), queries=(queries, queries), relevance=judged
        ).ndcg(10)

    expected = trec_ndcg(others, qrels).mean()
    assert ndcg(qrels) == approx(expected)
    shrunk = corank.shrink(named(24), queries=queries, relevance=qrels, faiss=False, dims=[])
    assert shrunk.to_frame().ndcg["float32"] == approx(expected, abs=1e-6)
    assert ndcg({query: {query: 1} for query in run}) == 1


@pytest.mark.parametrize(
    ("line", "encoding"),
    [("{} Q0 {} 1 {} mine\n", "utf-8"), ("{}\tQ0\t{}\t0\t{}\tmine\r\n", "utf-16")],
)
def test_two_runs_are_ranked_as_trec_eval_ranks_them(line, encoding):
    old = results(24)
    new = {q: {d: round(s) for d, s in own.items()} for q, own in results(10).items()}  # with ties
    del new["q3"]
    write_run("old.txt", old, line, encoding)
    write_run("new.txt", new, line, encoding)
    for found in (
        corank.diff("old.txt", "new.txt", relevance=QRELS, k=10),
        corank.diff(corank.Neighbours(old), corank.Neighbours(new), relevance=QRELS, k=10),
    ):
        frame = found.to_frame()
        assert frame.old_ndcg.to_dict() == approx(trec_ndcg(old).to_dict())
        assert frame.new_ndcg.to_dict() == approx(trec_ndcg(new).to_dict() | {"q3": 0})


def as_csv(lists, **options):
    pd.DataFrame(lists, QUERIES)[::-1].rename_axis("query_id").to_csv("answers.csv", **options)
    return "answers.csv"


def as_text(name, content):
    Path(name).write_text(content)
    return name


FORMS = {
    "lists": corank.Neighbours,
    "an array": lambda lists: corank.Neighbours(np.array(lists)),
    "a frame": lambda lists: corank.Neighbours(pd.DataFrame(lists, QUERIES)[::-1]),
    "a run": lambda _: write_run("a.trec", results(10)) or "a.trec",
    "npy": lambda lists: np.save("ids.npy", lists) or "ids.npy",
    "csv": as_csv,
    "tsv without a header": lambda lists: as_csv(lists, header=False, sep="\t"),
    "csv of only IDs": lambda lists: as_text("a.csv", "\n".join(map(",".join, lists))),
    "BEIR's JSON": lambda _: as_text("a.json", json.dumps(results(10))),
    "JSON lines": lambda lists: as_text(
        "a.jsonl",
        "\n".join(
            json.dumps({"qid": q, "ids": x})
            for q, x in list(zip(QUERIES, lists, strict=True))[::-1]
        ),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_answers_that_are_text_ids_score_as_their_rows_do(form):
    answers = FORMS[form](list(map(list, results(10).values())))
    found = corank.assess(
        named(24), answers, queries=(named(24, Q, QUERIES), None), k=10, relevance=QRELS
    )
    rows = corank.Neighbours(cdist(Q[:, :10], X[:, :10]).argsort()[:, :30])
    assert found.q_nx.at(10) == corank.assess(X, rows, queries=(Q, None), k=10).q_nx.at(10)
    assert found.ndcg(10) == approx(trec_ndcg(results(10)).mean())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("q0 Q0 d1 1 0.5 a\nq0 Q0 d2 2 0.4\n", "a.txt, line 2: it has 5 fields"),
        ("q0 Q0 d1 1\n", "line 1: it has 4 fields"),
        ("q0 Q0 d1 1 high a\n", "line 1: the score 'high' is no number"),
        ("q0 Q0 d1 1 nan a\n", "line 1: the score 'nan' is no number"),
        ("q0 Q0 d1 0.5 1 a\n", "the rank '0.5' is no whole number"),
        ("q0 Q0 d1 1 0.5 a\n\nq0 Q0 d1 2 0.4 a\n", "line 3: the query 'q0' lists 'd1' twice"),
        ("q0 Q0 x1 1 0.5 a\n", "lists 'x1', which is not among the IDs"),
        ("topic7 Q0 d1 1 0.5 a\n", "names queries such as 'topic7'"),
    ],
)
def test_a_malformed_run_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        corank.assess(named(24), as_text("a.txt", content), queries=(named(24, Q, QUERIES), None))


def test_ids_that_count_from_one_are_not_taken_for_rows():
    named(24, X, range(1, 401)).rename_axis("id").to_csv("d.csv")
    named(24, Q, range(1, 61)).rename_axis("id").to_csv("q.csv")
    qrels = {str(row + 1): {str(row + 1): 1} for row in range(50)}
    run = {
        str(int(q[1:]) + 1): {str(int(d[1:]) + 1): s for d, s in own.items()}
        for q, own in results(24).items()
    }
    write_run("a.trec", run)
    found = corank.assess("d.csv", "a.trec", queries=("q.csv", None), relevance=qrels, k=10)
    assert found.q_nx.at(10) == 1
    assert found.ndcg(10) == approx(trec_ndcg(run, qrels).mean())


def test_an_exact_cosine_index_is_not_judged_by_euclidean_distance_unasked():
    points = X * RNG.lognormal(0, 0.5, (400, 1))
    answers = corank.Neighbours(cdist(Q, points, "cosine").argsort()[:, :10])
    with pytest.raises(InputError, match='order of the metric cosine.*metric="cosine"'):
        corank.assess(points, answers, queries=(Q, None))
    assert corank.assess(points, answers, queries=(Q, None), metric="cosine").q_nx.at(10) == 1


def test_a_model_whose_vectors_are_all_the_same_has_collapsed():
    found = corank.diff(X, np.ones_like(X))
    assert found.verdict.startswith("The new model has collapsed")
    assert "keeps" not in repr(found)
    assert "collapsed" in corank.assess(X, np.ones_like(X)).verdict
    with pytest.raises(InputError, match="have collapsed"):
        corank.shrink(np.ones_like(X))


def hits_of(lists):
    rows = [(q, d, rank) for q, own in lists.items() for rank, d in enumerate(own, 1)]
    return pd.DataFrame(rows, columns=["qid", "docno", "rank"])


def wide(lists):
    frame = pd.DataFrame(map(list, lists.values()), list(lists)).add_prefix("top")
    return frame.rename_axis("asked").reset_index()


def records(lists):
    rows = [{"asked": q, "docs": list(own), "sims": list(own.values())} for q, own in lists.items()]
    return "\n".join(map(json.dumps, rows))


@pytest.mark.parametrize(
    "text_of",
    [
        lambda lists: hits_of(lists).assign(score=0.5).to_csv(index=False),
        lambda lists: hits_of(lists).to_csv(sep="\t", header=False, index=False),
        lambda lists: wide(lists).to_csv(index=False),
        lambda lists: wide(lists).to_csv(),
        records,
    ],
)
def test_results_are_matched_by_query_in_every_form(text_of):
    old, new = results(24), dict(reversed(results(10).items()))
    shared = np.mean([len(set(list(old[q])[:10]) & set(list(new[q])[:10])) for q in old]) / 10
    files = as_text("old.txt", text_of(old)), as_text("new.txt", text_of(new))
    assert corank.diff(*files, k=10).kept == approx(shared)
    frames = (corank.Neighbours(wide(lists)) for lists in (old, new))
    assert corank.diff(*frames, k=10).kept == approx(shared)


@pytest.mark.parametrize(
    "record",
    [lambda row: {"distilbert": list(row)}, lambda row: dict(zip("uvwxyz", row, strict=True))],
)
def test_vectors_with_tags_are_not_taken_for_results(record):
    for name, rows in (("old.jsonl", X[:, :6]), ("new.jsonl", X[:, 3:9])):
        lines = [
            {"id": f"d{i}", **record(row), "tags": list("abcde")} for i, row in enumerate(rows)
        ]
        as_text(name, "\n".join(map(json.dumps, lines)))
    expected = corank.diff(X[:, :6], X[:, 3:9], k=5).kept
    assert corank.diff("old.jsonl", "new.jsonl", k=5).kept == expected


def test_a_header_with_q0_is_no_run_and_a_run_of_distances_is_refused():
    named(24).add_prefix("q").rename_axis("id").to_csv("x.tsv", sep="\t")
    assert corank.read("x.tsv").shape == (400, 24)
    with pytest.raises(InputError, match="rise with the rank"):
        corank.read(as_text("a.trec", "q0 Q0 d1 1 0.1 a\nq0 Q0 d2 2 0.4 a\n"))


def numbered(lists):
    """The same results, with numbers for the IDs of the queries and the documents."""
    return {
        int(query[1:]) + 1: {7 * int(name[1:]) + 10**6: score for name, score in own.items()}
        for query, own in lists.items()
    }


def by_query(lists):
    rows = [(query, list(own), list(own.values())) for query, own in lists.items()]
    return pd.DataFrame(rows, columns=["qid", "doc_ids", "scores"])


def wide_by_id(lists):
    return wide(lists).rename(columns={"asked": "query_id"})


def as_lines(frame, path):
    frame.to_json(path, orient="records", lines=True)


def with_hits_inside(lists):
    hits = [[{"id": d, "score": score} for d, score in own.items()] for own in lists.values()]
    return pd.DataFrame({"qid": list(lists), "hits": hits})


def shared_by(old, new):
    return np.mean([len(set(list(old[q])[:10]) & set(list(new[q])[:10])) for q in old]) / 10


@pytest.mark.parametrize("ids", [dict, numbered])
@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("parquet", lambda lists, path: by_query(lists).to_parquet(path)),
        ("parquet", lambda lists, path: hits_of(lists).to_parquet(path)),
        ("parquet", lambda lists, path: with_hits_inside(lists).to_parquet(path)),
        ("jsonl", lambda lists, path: as_lines(by_query(lists), path)),
        ("jsonl", lambda lists, path: as_lines(by_query(lists)[["qid", "doc_ids"]], path)),
        ("jsonl", lambda lists, path: as_lines(hits_of(lists), path)),
        ("jsonl", lambda lists, path: as_lines(with_hits_inside(lists), path)),
        ("csv", lambda lists, path: wide_by_id(lists).to_csv(path, index=False)),
        ("csv", lambda lists, path: wide_by_id(lists).to_csv(path)),
    ],
)
def test_results_in_records_and_with_numbers_for_ids(ids, suffix, write):
    old, new = ids(results(24)), ids(dict(reversed(results(10).items())))
    write(old, f"old.{suffix}")
    write(new, f"new.{suffix}")
    assert corank.diff(f"old.{suffix}", f"new.{suffix}", k=10).kept == approx(shared_by(old, new))


@pytest.mark.parametrize("ids", [dict, numbered])
@pytest.mark.parametrize("frame_of", [hits_of, wide_by_id])
def test_results_in_frames(ids, frame_of):
    old, new = ids(results(24)), ids(dict(reversed(results(10).items())))
    frames = (corank.Neighbours(frame_of(lists)) for lists in (old, new))
    assert corank.diff(*frames, k=10).kept == approx(shared_by(old, new))


def test_row_numbers_under_a_querys_id_count_the_vectors_rows():
    rows = pd.DataFrame(cdist(Q, X).argsort()[:, :10], QUERIES).add_prefix("top")
    rows.rename_axis("query_id").to_csv("in-order.csv")
    rows.rename_axis("query_id")[::-1].to_csv("reversed.csv")
    for data, queries, path in (
        (X, Q, "in-order.csv"),
        (named(24), named(24, Q, QUERIES), "reversed.csv"),
    ):
        assert corank.assess(data, path, queries=(queries, None), k=10).q_nx.at(10) == 1


def test_scores_of_every_document_are_results_if_they_are_sorted_or_said_to_be():
    for width in (24, 10):
        scores = pd.DataFrame(-cdist(Q[:, :width], X[:, :width]), QUERIES, DOCUMENTS)
        scores.to_json(f"table{width}.json", orient="index")
        ranked = {q: row.sort_values(ascending=False).to_dict() for q, row in scores.iterrows()}
        as_text(f"sorted{width}.json", json.dumps(ranked))
    expected = approx(shared_by(results(24), results(10)))
    assert corank.diff("sorted24.json", "sorted10.json", k=10).kept == expected
    said = (corank.Neighbours(f"table{width}.json") for width in (24, 10))
    assert corank.diff(*said, k=10).kept == expected


def test_a_first_column_that_never_recurs_names_the_queries():
    def hashed(name):
        return hashlib.sha1(name.encode()).hexdigest()

    old, new = results(24), dict(reversed(results(10).items()))
    for path, lists in (("old.csv", old), ("new.csv", new)):
        as_text(path, "\n".join(",".join(map(hashed, [q, *own])) for q, own in lists.items()))
    assert corank.diff("old.csv", "new.csv", k=10).kept == approx(shared_by(old, new))
    rows = [",".join(hashed(f"{row} {place}") for place in range(12)) for row in range(30)]
    with pytest.raises(InputError, match="may name the queries or hold their first results"):
        corank.diff(as_text("unclear.csv", "\n".join(rows)), "new.csv", k=10)


def test_a_query_that_one_search_lacks_counts_alike_in_both_directions():
    whole = results(24)
    partial = {q: dict(list(own.items())[: 3 if q == "q7" else 30]) for q, own in whole.items()}
    for query in QUERIES[40:50]:
        del partial[query]
    write_run("whole.trec", whole)
    write_run("partial.trec", partial)
    down = corank.diff("whole.trec", "partial.trec", relevance=QRELS, k=10)
    up = corank.diff("partial.trec", "whole.trec", relevance=QRELS, k=10)
    assert up.kept == approx(down.kept) == approx(1 - 10.7 / 60)
    assert (up.better, up.worse) == (down.worse, down.better)
    assert up.better > 5
    assert up.to_frame().old_ndcg.sum() == approx(trec_ndcg(partial).sum())
    assert corank.diff("partial.trec", "partial.trec", k=10).kept == 1


def test_a_run_may_stand_under_a_header():
    write_run("bare.txt", results(24))
    as_text("titled.txt", "qid Q0 docno rank score tag\n" + Path("bare.txt").read_text())
    assert corank.diff("bare.txt", "titled.txt", k=10).kept == 1


WHOLE = np.rint(100 * X[:, :2])
RELATED = [[f"d{(row + step) % 400}" for step in (1, 5, 9)] for row in range(400)]


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
@pytest.mark.parametrize(
    "columns",
    [
        {"embedding": [str(row) for row in WHOLE.tolist()], "related": RELATED},
        {"x": WHOLE[:, 0].astype(int), "y": WHOLE[:, 1].astype(int), "related": RELATED},
        {"x": WHOLE[:, 0], "y": WHOLE[:, 1], "doc_id": DOCUMENTS, "topic": "a", "rank": "first"},
    ],
)
def test_ids_beside_coordinates_only_describe_them(columns, suffix):
    frame = pd.DataFrame({"id": DOCUMENTS} | columns)
    frame.to_parquet("map.parquet")
    as_lines(frame, "map.jsonl")
    found = corank.assess(named(24), f"map.{suffix}", ties="index")
    assert found.auc == corank.assess(X, WHOLE, ties="index").auc


def test_rising_vectors_with_their_times_are_no_results():
    series = abs(X).cumsum(axis=1)
    times = [list(range(1000 * row, 1000 * row + 24)) for row in range(400)]
    pd.DataFrame({"values": list(series), "timestamps": times}).to_parquet("series.parquet")
    assert corank.assess("series.parquet", series).auc == 1

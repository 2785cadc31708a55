"""Controls, classes, layout, and tables for papers."""

import io
import json
import shutil
import subprocess
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_bits, close, example
from oracle import Oracle, distances, ranks
from pytest import approx
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr
from sklearn.datasets import load_digits, make_blobs
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

import corank
from corank import InputError, assess, compare
from corank._assess.run import controls as _controls
from corank._assess.run import drawn_points as _detail
from corank._assess.run.schedule import Schedule
from corank._core.measures import layout
from corank._read import prepare as door
from corank._read.given import Given

X, LABELS = make_blobs(300, 8, centers=6, cluster_std=[1, 1, 2, 2, 3, 0.5], random_state=0)
Y = X[:, :2] + np.random.default_rng(0).normal(0, 0.3, (300, 2))


def test_the_pca_control_is_pca():
    c = compare(X, {"a": Y, "b": X[:, 3:5], "c": X[:, :5]}, controls=True)
    assert list(c.controls) == ["PCA to 2", "a shuffled", "b shuffled", "PCA to 5"]
    assert list(c) == ["a", "b", "c"]
    assert list(c["b"].controls) == ["PCA to 2", "b shuffled"]
    for p in (2, 5):
        assert c.controls[f"PCA to {p}"].auc == approx(assess(X, PCA(p).fit_transform(X)).auc)
    assert c.difference("a", "PCA to 2").value == c["a"].auc - c.controls["PCA to 2"].auc
    assert c["a"].to_frame().equals(assess(X, Y).to_frame())
    assert compare(X, {"a": Y}).controls == {}
    assert "PCA to 2 (control)" in compare(X, {"PCA to 2": Y}, controls=True).controls


@pytest.mark.parametrize("narrow", [2048, 4])
def test_the_pca_control_suits_the_metric_and_takes_queries(narrow, monkeypatch):
    monkeypatch.setattr(_controls, "_NARROW", narrow)
    points, asked = X[:250], X[250:]
    for metric, reducer, prepare, own in (
        ("euclidean", PCA(4), np.asarray, "euclidean"),
        ("cosine", PCA(4), normalize, "euclidean"),
        ("dot", TruncatedSVD(4, algorithm="arpack"), np.asarray, "dot"),
    ):
        reduced = reducer.fit(prepare(points)).transform(prepare(X))
        expected = assess(
            points,
            reduced[:250],
            queries=(asked, reduced[250:]),
            metric=metric,
            embedding_metric=own,
        )
        for data in (points, sparse.csr_array(points)):
            a = assess(
                data,
                points[:, :4],
                queries=(asked, asked[:, :4]),
                metric=metric,
                embedding_metric="euclidean",
                controls=True,
            )
            assert a.controls["PCA to 4"].auc == approx(expected.auc)


@pytest.mark.parametrize("labelled", [True, False])
def test_the_shuffle_stays_within_clusters(labelled):
    given = np.where(np.arange(300) < 10, None, LABELS) if labelled else None
    problem = door.prepare(Given(data=X, embeddings={"map": Y}, labels=given))
    made, labels = _controls.make_controls(problem, 0, by_angle=True), problem.rows.labels
    shuffled, codes = (
        made.spaces[made.of["map"]["shuffled"]].values,
        (labels or made.clusters).codes,
    )
    source = cdist(shuffled, Y).argmin(axis=1)
    assert sorted(source) == list(range(300))
    assert np.array_equal(codes[source], codes)
    assert np.mean(source != np.arange(300)) > 0.9
    assert (
        np.array_equal(source[:10], range(10))
        if labelled
        else adjusted_rand_score(codes, LABELS) > 0.8
    )


@pytest.mark.parametrize(
    ("data", "embedding", "options", "reasons"),
    [
        (corank.Distances(pdist(X)), Y, {}, {"pca": "the data is given as distances"}),
        (X[:, :2], Y, {}, {"pca": "would keep everything"}),
        (
            X,
            corank.Points(np.packbits(X > 0, axis=1), metric="bits"),
            {"ties": "random"},
            {"pca": "packed bits"},
        ),
        (X, Y, {"labels": ["one"] * 300}, {"shuffled": "fewer than two clusters"}),
        (X, Y, {"labels": range(300)}, {"shuffled": "no cluster has two members"}),
        (X, Y, {"queries": (X[:9], Y[:9])}, {"shuffled": "queries"}),
    ],
)
def test_a_control_that_cannot_be_made_says_why(data, embedding, options, reasons):
    c = compare(data, {"map": embedding}, controls=True, **options)
    assert c.missing_controls["map"].keys() == reasons.keys()
    for kind, reason in reasons.items():
        assert reason in c.to_dict()["embeddings"][0]["missing_controls"][kind]
        assert reason in " ".join(repr(c).split())


def test_the_verdict_uses_the_controls_and_answers_three_questions():
    sphere = corank.datasets.sphere(500).points
    torn = assess(sphere, corank.reduce.CCA().fit_transform(sphere), controls=True)
    pca = torn.controls["PCA to 2"]
    verdict = torn.to_dict()["embeddings"][0]["verdict"]
    assert f"against {torn.q_nx.at(12):.0%}." in verdict
    assert "exact place says little" not in verdict
    assert torn.r_nx.at(10) > pca.r_nx.at(10)
    assert "It beats PCA" in verdict

    rng = np.random.default_rng(0)
    islands = 50 * rng.normal(size=(6, 2))[LABELS] + rng.normal(size=(300, 2))
    c = compare(
        X, {"islands": islands, "pca": PCA(2).fit_transform(X)}, labels=LABELS, controls=True
    )
    first, second = c.to_dict()["embeddings"]
    assert "exact place says little about its neighbours" in first["verdict"]
    assert "It is no better than PCA." in second["verdict"]
    assert [one["answer"] for one in first["answers"].values()] == ["no", "no", "no"]
    copy = assess(Y, 3 * Y, labels=LABELS).to_dict()["embeddings"][0]
    assert [one["answer"] for one in copy["answers"].values()] == ["yes", "yes", "yes"]


@pytest.mark.slow
def test_the_verdict_sees_erased_sizes_mixed_classes_and_the_samples_noise():
    def entry(a):
        return a.to_dict()["embeddings"][0]

    rng = np.random.default_rng(0)
    labels, spots = np.arange(960) % 12, rng.normal(size=(960, 2))
    centres = 300 * rng.normal(size=(12, 2))[labels]
    data = centres + spots * np.where(labels < 1, 10, 1)[:, None]
    erased = assess(data, centres + spots, labels=labels)
    assert erased.layout.density_correlation > 0.8
    assert entry(erased)["answers"]["cluster_sizes"]["answer"] == "no"
    a, b = (
        np.log(pd.Series(np.sort(cdist(x, x))[:, 12]).groupby(labels).median())
        for x in (data, centres + spots)
    )
    close(
        erased.layout.size_agreement,
        (2 * np.cov(a, b, bias=True)[0, 1] + 0.01) / (a.var(ddof=0) + b.var(ddof=0) + 0.01),
    )

    mixed = entry(assess(X, Y, labels=np.arange(300) % 3, controls=True))["verdict"]
    assert "Shuffled within each class" in mixed
    assert "exact place says little" not in mixed
    for seed in range(15):
        random = assess(X, np.random.default_rng(seed).normal(size=(300, 2)), labels=LABELS)
        assert {one["answer"] for one in entry(random)["answers"].values()} == {"no"}
    noise = rng.normal(size=(2000, 32))
    for seed in range(4):
        found = entry(assess(noise, noise[:, :2], sample=100, seed=seed, controls=True))
        assert "beats PCA" not in found["verdict"]
        same = assess(noise, PCA(2).fit_transform(noise), sample=100, seed=seed, controls=True)
        assert "It is no better than PCA, as far as this sample shows." in entry(same)["verdict"]
    # Even in noise, PCA finds the directions that happen to be longest.
    assert "worse than PCA" in entry(assess(noise, noise[:, :2], controls=True))["verdict"]
    assert (
        entry(assess(X, Y, sample=100, structure=False))["answers"]["cluster_sizes"]["answer"]
        == "unknown"
    )


@pytest.mark.slow
def test_no_better_than_pca_names_where_the_curves_meet():
    digits = load_digits().data[:600] + np.random.default_rng(0).random((600, 64))
    a = assess(digits, corank.reduce.embed(digits, "tsne", max_iter=300).coordinates, controls=True)
    beyond = int(a.to_dict()["embeddings"][0]["verdict"].split("beats PCA up to ")[1].split()[0])
    gain = a.r_nx.values - a.controls["PCA to 2"].r_nx.values
    assert gain[2:beyond].min() > 0.01 >= gain[beyond]


@pytest.mark.parametrize("route", [{}, {"up_to_k": 20}, {"sample": 100}, {"ties": "random"}])
@pytest.mark.slow
def test_classes_equal_their_definitions(route):
    names = np.array([*"abcdef"], object)[LABELS]
    names[:7], names[7] = None, "alone"
    a = assess(
        X, Y, labels=pd.Categorical(names, ["empty", "alone", *"abcdef"]), k=[5, 12], **route
    )
    rows = a.rows[a.rows >= 7]
    same = names[rows, None] == names
    in_data, in_map = (ranks(distances(one))[rows] for one in (X, Y))
    for K in (1, 5, 20):
        before, after = (np.sum(same & (r > 0) & (r <= K), axis=1) / K for r in (in_data, in_map))
        close(a.knn_accuracy.at(K), after.mean())
        close(a.knn_gain.at(K), np.mean(after - before))
        if K == 5:
            close(a.pointwise(5).knn_gain[rows], after - before)
    table, own = a.classes(12), Oracle.of(X, Y).pointwise(12)
    assert list(table.index) == ["empty", "alone", *"abcdef", ""]
    assert table.n_points[["empty", "alone", ""]].tolist() == [0, 1, 7]
    order = Schedule.shuffled(
        300, 0
    )  # each class has the next rows of the sample's order, up to 20
    ranked = np.unique(
        np.concatenate([a.rows, *(order[names[order] == x][:20] for x in table.index)])
    )
    assert table.n_sampled.sum() == len(ranked)
    assert table.n_sampled[[*"abcdef"]].min() >= 20
    assert np.isnan(table.q_nx["empty"])
    for label in "abcdef":
        for score, values in own.items():
            close(table.at[label, score], values[ranked[names[ranked] == label]].mean())
    if not a.exact:
        assert np.all(table.q_nx_low[[*"abcdef"]] < table.q_nx[[*"abcdef"]])
        low, high = a.knn_gain.interval(5)
        assert low < assess(X, Y, labels=names).knn_gain.at(5) < high
    entries = json.loads(json.dumps(a.to_dict(), allow_nan=False))["embeddings"][0]["classes"]
    assert [entries[0]["q_nx"], entries[-1]["label"], len(entries)] == [None, None, 18]


def test_labels_as_users_hold_them():
    import polars as pl

    expected = assess(X, Y, labels=LABELS).classes()
    for labels in (
        LABELS.tolist(),
        LABELS * 1.0,
        LABELS.astype(np.float16),
        LABELS.astype(">i4"),
        [f"{label:.18e}" for label in LABELS],
        LABELS.astype(str),
        LABELS.astype("S1"),
        LABELS[:, None],
        pd.Series(LABELS),
        pd.DataFrame({"c": LABELS}),
        pl.Series(LABELS),
    ):
        assert assess(X, Y, labels=labels).classes().equals(expected)
    assert (
        assess(corank.Table(X, annotations={"c": LABELS}), Y, labels="c").classes().equals(expected)
    )
    assert assess(pd.DataFrame(X), Y, labels=pd.Series(LABELS)[::-1]).classes().equals(expected)
    unlabelled = assess(X, Y, labels=[None] * 300, controls=True)
    assert unlabelled.classes().n_points.tolist() == [300]
    assert "(no label)" in repr(unlabelled)
    for labels, message in (
        (LABELS[1:], "299 labels for 300 points"),
        (X, "one column"),
        (X[:, 0].astype(str), "measurements"),
        (X[:, 0], "measurements, not classes"),
        ("kind", "no column of labels named 'kind'"),
        (pd.Series(np.random.default_rng(1).permutation(LABELS))[::-1], "in another order"),
    ):
        with pytest.raises(InputError, match=message):
            assess(pd.DataFrame(X), Y, labels=labels)
    with pytest.raises(InputError, match="needs labels"):
        _ = assess(X, Y).knn_gain


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", "chebyshev"])
def test_layout_equals_its_definitions(metric):
    data, embedding, labels = X[:40], Y[:40], LABELS[:40]
    found = assess(data, embedding, labels=labels, metric=metric, k=6).layout
    D, E = cdist(data, data, metric), cdist(embedding, embedding)
    agree = [
        (D[i, j] < D[i, k]) == (E[i, j] < E[i, k])
        for i in range(40)
        for j, k in combinations(set(range(40)) - {i}, 2)
    ]
    close(found.triplet_accuracy, np.mean(agree))
    close(found.density_correlation, spearmanr(np.sort(D)[:, 6], np.sort(E)[:, 6]).statistic)
    if metric == "chebyshev":
        assert found.centroid_correlation is None
        return
    data = normalize(data) if metric == "cosine" else data
    a, b = (pd.DataFrame(one).groupby(labels).mean() for one in (data, embedding))
    close(found.centroid_correlation, spearmanr(pdist(a, metric), pdist(b)).statistic)


def test_random_triplets_are_even_and_layout_survives_sampling(monkeypatch):
    pairs = [layout.draw_pairs(60, None, np.random.default_rng(seed)) for seed in range(200)]
    others = np.hstack([one.others for one in pairs])
    times = np.array([np.bincount(row, minlength=60) for row in others])
    assert not times.diagonal().any()
    assert times[~np.eye(60, dtype=bool)] == approx(200 * 40 / 59, rel=0.25)
    k, l = (ranks(distances(one)) for one in (X, Y))
    exact = np.mean(
        [
            (a[a > 0, None] < a[a > 0]) == (b[a > 0, None] < b[a > 0])
            for a, b in zip(k, l, strict=True)
        ]
    )
    whole = assess(X, Y, labels=LABELS).layout
    assert whole.triplet_accuracy == approx((exact * 299 - 1) / 298, abs=0.004)
    assert assess(X, Y, labels=LABELS, sample=200).layout == approx(whole, abs=0.06)
    monkeypatch.setattr(_detail, "ENTRIES", 4000)
    assert assess(X, Y, labels=LABELS).layout == approx(whole, abs=0.06)


def test_means_of_r_nx():
    a, oracle = assess(X, Y), Oracle.of(X, Y)
    r_nx, K = np.array([oracle.at(K)["r_nx"] for K in range(1, 41)]), np.arange(1, 41)
    close(a.auc_up_to.at(40), np.sum(r_nx / K) / np.sum(1 / K))
    close((a.auc_up_to.at(298), a.mean_r_nx), (a.auc, a.r_nx.values.mean()))
    short = assess(X, Y, up_to_k=40)
    assert (short.auc_up_to.at(40), short.mean_r_nx) == (a.auc_up_to.at(40), None)
    sampled = assess(X, Y, sample=100)
    assert sampled.auc_up_to.interval(298) == approx(sampled.auc_interval, abs=1e-3)


@pytest.mark.parametrize("options", [{}, {"sample": 90}, {"up_to_k": 15}])
@pytest.mark.slow
def test_everything_is_saved_and_resumed(options, tmp_path):
    options = {"labels": LABELS, "controls": True, **options}
    maps = {"map": Y, "wide": X[:, :5]}
    c = compare(X, maps, **options)
    c.save(tmp_path / "run.npz")
    loaded = corank.load(tmp_path / "run.npz")
    assert_same_bits(loaded, c)
    assert (loaded.to_dict(), repr(loaded)) == (c.to_dict(), repr(c))

    def stop(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare(X, maps, checkpoint=tmp_path / "c", progress=stop, **options)
    with pytest.raises(InputError, match="the labels differ"):
        compare(X, maps, checkpoint=tmp_path / "c", **options | {"labels": LABELS[::-1]})
    assert compare(X, maps, checkpoint=tmp_path / "c", n_jobs=1, **options).to_dict() == c.to_dict()


def test_tables_for_papers_keep_names_as_text():
    names = ["a|b *c* <i>", r"50% & \x_{y}$", "=1+1", '[x], "y"\n']
    c = compare(X, dict.fromkeys(names, Y), sample=100, controls=True)
    markdown, latex = c.to_table("markdown"), c.to_table("latex")
    assert r"| a\|b \*c\* \<i\> |" in markdown
    widths = {
        line.replace("\\|", "").count("|") for line in markdown.splitlines() if line[:1] == "|"
    }
    assert len(widths) == 1
    assert r"50\% \& \textbackslash{}x\_\{y\}\$ &" in latex
    assert "\n{[}x{]}," in latex
    assert "±" not in latex
    frame = pd.read_csv(io.StringIO(c.to_table("csv")), float_precision="round_trip")
    assert frame.embedding[:3].tolist() == [*names[:2], "'=1+1"]
    assert frame.control.tolist() == [False] * 4 + [True] * 5
    a = c[names[0]]
    assert frame.loc[0, ["auc", "auc_low", "mean_r_nx", "auc_up_to"]].tolist() == [
        a.auc,
        a.auc_interval[0],
        a.mean_r_nx,
        a.auc_up_to.at(12),
    ]
    with pytest.raises(InputError, match="markdown, latex, csv"):
        c.to_table("word")


def test_zadus_numbers_follow_from_ours():
    from zadu import ZADU

    data, embedding = example(150)
    measures = [{"id": name, "params": {"k": 9}} for name in ("tnc", "mrre", "lcmc", "nh")]
    labels = (data[:, 0] > 0).astype(int)
    found = {
        key: value
        for part in ZADU(measures, data).measure(embedding, labels)
        for key, value in part.items()
    }
    a, j = assess(data, embedding, labels=labels), np.arange(1, 10)
    f = np.sum(abs(150 - 2 * j) / j) / np.sum(abs(150 - 2 * j + 1) / j)
    assert found == approx(
        {
            "trustworthiness": a.trustworthiness.at(9),
            "continuity": a.continuity.at(9),
            "mrre_false": 1 - f * a.mrre_intrusion.at(9),
            "mrre_missing": 1 - f * a.mrre_extrusion.at(9),
            "lcmc": a.lcmc.at(9),
            "neighborhood_hit": a.knn_accuracy.at(9),
        }
    )


def latex_with_odd_names():
    names = ["\u03b2-VAE \u0394\u0391", 'p ≥ 5 "q"', "naïve 5 \xb5m", "中 я"]
    return corank.compare(X[:50], dict.fromkeys(names, X[:50, :2]), sample=40).to_table("latex")


def test_latex_is_ascii():
    latex = latex_with_odd_names()
    assert latex.isascii()
    for expected in (r"$\beta$-VAE $\Delta$A", r"p $\geq$ 5", r"na\"{i}ve 5 $\mu$m", "U+4E2D"):
        assert expected in latex


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="pdflatex is not installed")
def test_latex_compiles(tmp_path):
    page = r"\documentclass{article}\usepackage{booktabs}\begin{document}%s\end{document}"
    (tmp_path / "a.tex").write_text(page % latex_with_odd_names())
    subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, check=True)
    assert (tmp_path / "a.pdf").stat().st_size

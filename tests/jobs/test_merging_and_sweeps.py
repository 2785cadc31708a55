"""What is merged, which labelling is best, which clusters follow the batches, and the markers."""

import json
import pickle
import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import command
from matplotlib.figure import Figure
from pytest import approx
from scipy import sparse
from sklearn.cluster import KMeans

import corank
from corank._clusters.merging import _of_a_cut_gaussian

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def cut(data, parts):
    return KMeans(parts, n_init=1, random_state=0).fit_predict(data)


def types(number, size=100, seed=0):
    kind = np.arange(number * size) % number
    noise = np.random.default_rng(seed).normal(size=(len(kind), 20))
    return noise + 9 * np.eye(20)[kind + 1], kind


def assert_merging_agrees_with_the_pairs(found, labels):
    merged = dict(zip(map(str, labels), found.merged, strict=True))
    for pair in found.pairs.itertuples():
        assert merged[pair.first] != merged[pair.second] or pair.relation == "indistinct"


@pytest.mark.parametrize("share", [0.02, 0.3, 0.5])
def test_the_effect_size_of_a_cut_gaussian(share):
    values = np.sort(np.random.default_rng(0).normal(size=1_000_000))
    low, high = np.split(values, [int(share * len(values))])
    expected = (high.mean() - low.mean()) / ((low.std() + high.std()) / 2)
    assert _of_a_cut_gaussian(share) == approx(expected, rel=0.01)


@pytest.mark.parametrize(("columns", "parts"), [(2, 6), (5, 14), (30, 14)])
def test_the_parts_of_one_cloud_are_one_cloud(columns, parts):
    cloud = np.random.default_rng(0).normal(size=(1500, columns))
    found = corank.assess_clusters(cloud, labels := cut(cloud, parts))
    assert len(set(found.merged)) == 1
    assert found.verdict.startswith(f"The {parts} clusters are parts of one cloud")
    assert set(found.pairs["first"]) | set(found.pairs.second) == set(map(str, labels))
    assert_merging_agrees_with_the_pairs(found, labels)


def test_a_cloud_in_parts_is_joined_beside_clusters_that_stay():
    data, kind = types(3, 400)
    labels = np.where(kind == 0, 3 + cut(data[:, 4:9], 8), kind)
    found = corank.assess_clusters(data, labels)
    assert len(set(zip(found.merged, kind, strict=True))) == len(set(found.merged)) == 3
    assert "is one cloud." in found.verdict


@pytest.mark.parametrize("parts", [2, 3, 12])
@pytest.mark.parametrize("length", [12, 40])
def test_the_ends_of_a_path_stay_apart(parts, length):
    rng = np.random.default_rng(0)
    path = rng.normal(size=(1200, 10))
    path[:, 0] += length * rng.random(1200)
    found = corank.assess_clusters(path, labels := cut(path, parts))
    assert found.merged[path[:, 0].argmin()] != found.merged[path[:, 0].argmax()]
    assert_merging_agrees_with_the_pairs(found, labels)


def test_random_labels_on_a_path_make_it_no_cloud():
    rng = np.random.default_rng(0)
    found = corank.assess_clusters(rng.random((900, 2)) * [40, 1], rng.integers(3, size=900))
    assert "parts of one cloud" not in found.verdict


def test_a_small_type_that_touches_a_large_cloud_is_not_swallowed():
    data = np.random.default_rng(0).normal(size=(1600, 30))
    data[:120, 0] += 4.8
    labels = np.where(np.arange(1600) < 120, 4, cut(data[:, 1:], 4))
    found = corank.assess_clusters(data, labels)
    assert set(found.merged[:120]) == {"4"}


def test_the_cluster_that_joins_two_others_is_named():
    path = np.random.default_rng(0).random((900, 2)) * [30, 1]
    stages = np.array(["early", "middle", "late"])[(path[:, 0] // 10).astype(int)]
    found = corank.assess_clusters(path, stages)
    (ends,) = found.pairs.query("links == 0").itertuples()
    assert (ends.relation, ends.joined_by) == ("linked", ("middle",))
    assert "linked, by way of middle" in repr(found)


@pytest.fixture(scope="module")
def breeds():
    """Fifteen types. The labelling that finds them all also cuts one in two."""
    data, kind = types(15)
    labellings = {
        "coarse": kind // 5,
        "fine": np.where((kind == 0) & (data[:, 0] > 0), 15, kind),
        "finer": 2 * kind + (data[:, 0] > 0),
    }
    return data, labellings, corank.assess_clusters(data, labellings)


def test_one_indistinct_pair_does_not_veto_the_best_labelling(breeds):
    *_, sweep = breeds
    assert (sweep.best, sweep.finest) == ("fine", "coarse")
    assert sweep.to_frame().supported.to_dict() == {"coarse": 3, "fine": 15, "finer": 15}
    assert "with 16 clusters. Joining its indistinct ones leaves 15." in sweep.verdict
    assert pickle.loads(pickle.dumps(sweep)).to_dict() == sweep.to_dict()


def test_the_tree_shows_which_splits_the_data_supports(breeds):
    *_, sweep = breeds
    fine = sweep.splits.query("labels == 'fine'").set_index("cluster")
    assert set(fine.query("answer == 'unsupported'").index) == {"0", "15"}
    assert (fine.parent["7"], fine.answer["7"]) == ("1", "supported")
    ax = sweep.plot(ax=Figure().subplots())
    lines = [len(one.get_segments()) for one in ax.collections if hasattr(one, "get_segments")]
    assert sorted(lines) == [2, 14, 30]  # no split; supported; and not
    assert "The labellings as a tree" in sweep.report("r.html").read_text("utf-8")


def test_the_command_gives_the_same_best_labelling(breeds):
    data, labellings, sweep = breeds
    np.save("x.npy", data)
    for name, labels in labellings.items():
        np.save(name, labels)
    flags = " ".join(f"--labels {name}.npy" for name in labellings)
    said = json.loads(command(f"clusters x.npy {flags} --plot tree.svg --json").stdout)
    assert (said["best"], said["splits"]) == ("fine", sweep.to_dict()["splits"])
    assert Path("tree.svg").stat().st_size


def test_clusters_that_differ_only_by_batch_come_first():
    data, kind = types(4, 200)
    rng = np.random.default_rng(1)
    # T is in both batches and moves with them. B and NK lie in one batch each, and M does not move.
    batch = np.where(kind == 1, 0, np.where(kind == 2, 1, rng.integers(2, size=800)))
    data[(kind == 0) & (batch == 1), 10] += 8
    data[kind == 1, 4] += 5
    data[kind == 2, 4] += 5
    labels = np.array(["T1", "B", "NK", "M"])[kind]
    labels[(kind == 0) & (batch == 1)] = "T2"
    donors = np.array(["Ann", "Bob"])[batch]
    found = corank.assess_clusters(data, labels, batch=donors)
    (pair,) = found.pairs.query("follows_batch").itertuples()
    assert (pair.first, pair.second, pair.first_batches) == ("T1", "T2", ("Ann",))
    assert found.verdict.startswith("T1 and T2 may differ only by batch")
    assert corank.assess_clusters(data, labels).pairs.follows_batch.isna().all()
    for name, values in {"x": data, "labels": labels, "donors": donors}.items():
        np.save(name, values)
    said = command("clusters x.npy --labels labels.npy --batch donors.npy --json").stdout
    assert json.loads(said)["pairs"] == found.to_dict()["pairs"]
    corank.assess(data, data[:, :2], labels=labels, batch=donors).save("run.npz")
    assert "T1 and T2 may differ only by batch" in corank.load("run.npz").report(
        "r.html"
    ).read_text("utf-8")


def cohens_d(a, b):
    return (a.mean(axis=0) - b.mean(axis=0)) / np.sqrt((a.var(0, ddof=1) + b.var(0, ddof=1)) / 2)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("offset", [0, 1e8])
def test_markers_follow_their_definition_over_blocks_and_offsets(form, offset, monkeypatch):
    monkeypatch.setattr("corank._core.measures.markers._FIRST_ROWS", 70)
    monkeypatch.setattr("corank._core.measures.markers._BLOCK", 1000)
    data, kind = types(3)
    data = np.maximum(data, 0)
    found = corank.assess_clusters(form(data + offset), kind)
    for other, rows in ((1, kind == 1), (None, kind > 0)):
        table = found.explain(0, other).sort_index()
        assert table.effect_size.to_numpy() == approx(
            cohens_d(data[kind == 0], data[rows]), abs=1e-5
        )
        assert table.share_second.to_numpy() == approx(np.mean(data[rows] + offset > 0, axis=0))


def test_the_report_has_the_numbers_of_explain_on_both_sides_and_says_what_it_leaves_out():
    data, kind = types(16, 400)
    frame = pd.DataFrame(data).add_prefix("gene")
    found = corank.assess_clusters(frame, kind)
    page = found.report("r.html").read_text("utf-8")
    assert f"the closest 100 of {len(list(combinations(range(16), 2)))} pairs" in page
    for other in (None, 1):
        effects = found.explain(0, other).effect_size
        for gene in (effects.idxmax(), effects.idxmin()):
            assert f"{gene} ({abs(effects[gene]):.1f})" in page


@pytest.mark.parametrize(
    ("flags", "other"),
    [("--explain 0", "all others"), ("--explain 0 -q", "all others"), ("--explain=0 2", "2")],
)
def test_the_command_explains_one_cluster_or_two_also_in_its_report(flags, other):
    data, kind = types(3)
    pd.DataFrame(data).add_prefix("gene").assign(kind=kind).to_csv("x.csv", index=False)
    printed = command(f"clusters x.csv --labels kind --report r.html {flags}").stdout
    for text in (printed, Path("r.html").read_text("utf-8")):
        assert "higher in 0" in text
        assert f"higher in {other}" in text


def test_long_names_are_told_apart_and_given_whole():
    data, _ = types(1, 400)
    names = [f"naive thymus-derived CD{number}-positive, alpha-beta T cell" for number in (4, 8)]
    found = corank.assess_clusters(data, np.array(names)[(data[:, 0] > 0).astype(int)])
    printed = " ".join(repr(found).split())
    assert "naive …CD4-positive, al… | naive …CD8-positive, al…" in printed
    assert f"is {names[1]}" in printed
    assert " | ".join(names) in found.report("r.html").read_text("utf-8")


def test_chinese_names_are_legible_in_the_report(monkeypatch):
    from corank._show import figures

    monkeypatch.setattr(figures, "_font_with", lambda letter: None)
    data, kind = types(2)
    found = corank.assess_clusters(data, np.array(["单核细胞", "树突细胞"])[kind])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        figure = figures.panels([("", type(found).plot, found)])
        assert ">单核细胞</text>" in figures.as_bytes(figure, "svg").decode()
        found.report("r.html")
    with pytest.warns(corank.CorankWarning, match="No installed font") as caught:
        figures.as_bytes(figure, "png")
    assert len(caught) == 1


def test_a_letter_that_the_usual_font_lacks_comes_from_another():
    from corank._show.figures import with_fonts

    text = Figure().text(0, 0, "\N{MATHEMATICAL BOLD FRAKTUR CAPITAL A}")  # in matplotlib's STIX
    assert not with_fonts([text])
    assert len(text.get_fontfamily()) == 2


def test_types_that_one_batch_shows_side_by_side_do_not_follow_the_batch():
    data, kind = types(2, size=300)
    batch = np.where(np.arange(600) < 200, 2, kind)
    assert not corank.assess_clusters(data, kind, batch=batch).pairs.follows_batch.any()
    assert corank.assess_clusters(data, kind, batch=kind).pairs.follows_batch.all()


def test_a_merged_name_never_takes_the_name_of_another_cluster():
    data, kind = types(2, size=300)
    labels = np.where(kind, "a + b", np.where(data[:, 0] > 0, "a", "b"))
    assert set(corank.assess_clusters(data, labels).merged) == {"a + b", "(a + b)"}


def test_the_verdict_names_every_part_of_a_merged_cluster():
    data, _ = types(1, size=600)
    data[:200, 5] += 12
    names = [f"thymus-derived CD{number}-positive, alpha-beta T cell" for number in (4, 5, 8)]
    labels = np.r_[["B"] * 200, np.array(names)[cut(data[200:], 3)]]
    sentence = corank.assess_clusters(data, labels).verdict.partition("gives [")[2].split("]")[0]
    assert len(set(sentence.split(" + "))) == 3


def test_a_single_batch_is_said_to_test_nothing():
    data, kind = types(2)
    for batch, is_said in ((np.zeros(200, int), True), (kind, False)):
        printed = " ".join(str(corank.assess_clusters(data, kind, batch=batch)).split())
        assert ("There are no two batches" in printed) == is_said

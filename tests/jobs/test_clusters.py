"""Clusters whose relations are known by construction, their markers, and integrations."""

import json
import pickle
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import command
from matplotlib.figure import Figure
from pytest import approx
from scipy import optimize, sparse, stats
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import KMeans

import corank

pytestmark = pytest.mark.usefixtures("in_empty_folder")
RNG = np.random.default_rng(0)
KIND = np.arange(900) % 3
X = RNG.normal(size=(900, 10)) + 10 * np.eye(10)[KIND + 1] * (KIND > 0)[:, None]
LABELS = np.where(KIND > 0, np.array(["", "B", "NK"])[KIND], np.where(X[:, 0] > 0, "T1", "T2"))


def relations(found):
    return {(p.first, p.second): p.relation for p in found.pairs.itertuples()}


@pytest.mark.parametrize("data", [X, sparse.csr_array(X), corank.Distances(pdist(X))])
def test_a_cut_cloud_is_merged_and_the_others_stay(data):
    found = corank.assess_clusters(data, LABELS)
    assert relations(found) == dict.fromkeys(relations(found), "separate") | {
        ("T1", "T2"): "indistinct"
    }
    assert list(found.merged) == [x if x[0] != "T" else "T1 + T2" for x in LABELS]
    assert found.verdict.startswith("No border lies between T1 and T2, though they may be")


@pytest.mark.parametrize(("columns", "parts"), [(2, 6), (10, 4), (40, 3)])
def test_no_parts_of_one_cloud_are_separate(columns, parts):
    cloud = RNG.normal(size=(1200, columns))
    found = corank.assess_clusters(
        cloud, KMeans(parts, n_init=1, random_state=0).fit_predict(cloud)
    )
    assert "separate" not in set(found.pairs.relation)
    assert columns == 2 or len(set(found.merged)) == 1


def test_stretches_of_a_path_are_never_separate_and_its_ends_never_merge():
    path = RNG.random((1500, 2)) * [60, 1]
    stretch = (path[:, 0] // 10).astype(int)
    found = corank.assess_clusters(path, stretch)
    assert "separate" not in set(found.pairs.relation)
    assert found.merged[stretch.argmin()] != found.merged[stretch.argmax()]
    ends = np.where(np.isin(stretch, [0, 5]), stretch, None)
    assert relations(found := corank.assess_clusters(path, ends)) == {("0", "5"): "linked"}
    assert list(found.merged == None) == list(ends == None)  # noqa: E711


def test_a_label_in_two_clouds_does_not_join_them():
    labels = np.where(np.arange(900) % 2, "mixed", np.array(["a", "b", "c"])[KIND])
    found = corank.assess_clusters(X, labels)
    assert relations(found)["a", "b"] == "separate"
    assert len({found.merged[labels == name][0] for name in "abc"}) == 3


def test_the_order_of_the_rows_changes_nothing_and_tiny_clusters_are_unclear():
    labels, order = np.where(np.arange(900) < 4, "few", LABELS), RNG.permutation(900)
    found = corank.assess_clusters(X, labels)
    pd.testing.assert_frame_equal(
        found.pairs, corank.assess_clusters(X[order], labels[order]).pairs
    )
    assert set(found.pairs.query("second == 'few'").relation) == {"unclear"}


def test_a_sweep_names_the_finest_labelling_that_holds():
    sweep = {"one": np.zeros(900), "two": KIND > 0, "three": KIND, "four": LABELS}
    found = corank.assess_clusters(X, pd.DataFrame(sweep))
    assert found.finest == "three"
    assert found.to_frame().after_merging.to_dict() == {"one": 1, "two": 2, "three": 3, "four": 3}
    assert "finest" in found.report("r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("labels", "message"),
    [(np.zeros(900), "only one"), ([0, 1], "2 labels for 900"), (np.arange(900), "at most 500")],
)
def test_bad_labels(labels, message):
    with pytest.raises(corank.InputError, match=message):
        corank.assess_clusters(X, labels)


def cells():
    genes = np.random.default_rng(1).poisson(0.3 + 4 * np.outer(KIND == 2, np.arange(50) == 7))
    depth = np.random.default_rng(2).normal(1000 + 5000 * (KIND == 1), 100)
    obs = pd.DataFrame({"leiden": pd.Categorical(LABELS), "total_counts": depth, "kind": KIND})
    obs.index, var = (
        pd.Index([f"{x}{i}" for i in range(n)], dtype=object) for x, n in (("c", 900), ("g", 50))
    )
    obsm = {"X_pca": X, "X_umap": X[:, :2] + 20 * KIND[:, None]}
    return anndata.AnnData(
        sparse.csr_matrix(np.log1p(genes)), obs, pd.DataFrame(index=var), obsm=obsm
    )


def write(adata):
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad("cells.h5ad")


def test_markers_come_from_the_genes_and_follow_their_definition():
    found = corank.assess_clusters(adata := cells(), "leiden")
    table = found.explain("NK", "B")
    a, b = (adata.X.toarray()[name == LABELS] for name in ("NK", "B"))
    in_order = table.loc[adata.var_names]
    assert table.index[0] == "g7"
    assert in_order.effect_size.to_numpy() == approx(
        stats.ttest_ind(a, b).statistic * np.sqrt(2 / 300)
    )
    assert in_order.share_first.to_numpy() == approx(np.mean(a > 0, axis=0))
    assert found.explain("T1 + T2", "NK").effect_size.iloc[0] < 0
    assert corank.assess_clusters(X, KIND).explain(0, 1).index[0] == 2
    assert "total_counts alone tells B and" in found.verdict
    with pytest.raises(corank.InputError, match="no cluster 'x'"):
        found.explain("x", "B")
    assert pickle.loads(pickle.dumps(found)).verdict == found.verdict


def test_the_command_gives_the_librarys_answer_and_its_files():
    write(adata := cells())
    files = "--plot g.png --report r.html --merged m.csv"
    line = f"clusters cells.h5ad --labels leiden --explain NK B {files}"
    said, found = (
        json.loads(command(f"{line} --json").stdout),
        corank.assess_clusters(adata, "leiden"),
    )
    assert said["pairs"] == found.to_dict()["pairs"]
    assert said["explain"][0]["feature"] == "g7"
    assert list(pd.read_csv("m.csv").merged) == list(found.merged)
    assert "g7" in command(line).stdout
    assert "g7" in Path("r.html").read_text("utf-8")
    assert "is kind, with 3" in command("clusters cells.h5ad --labels leiden --labels kind").stdout


@pytest.mark.parametrize("embedding", [None, X[:, 1:3]])
def test_the_graph_has_an_edge_for_the_cut_and_a_name_for_each_cluster(embedding):
    ax = corank.assess_clusters(X, LABELS, embedding=embedding).plot(ax=Figure().subplots())
    assert sorted(text.get_text() for text in ax.texts) == ["B", "NK", "T1", "T2"]
    thick = [one for one in ax.collections if list(one.get_linewidth()) == [3.5]]
    assert [len(one.get_segments()) for one in thick] == [1]


def test_a_maps_report_and_saved_run_have_clusters_markers_and_technical_gaps():
    write(cells())
    said = command("assess cells.h5ad --labels leiden --save run.npz").stdout
    assert "total_counts alone tells" in " ".join(said.split())
    page = corank.load("run.npz").report("r.html").read_text("utf-8")
    assert "No border lies between T1 and T2" in page
    assert page.count("g7 (") >= 2


def test_one_call_stores_a_run_in_an_anndata():
    found = corank.assess_anndata(adata := cells(), labels="leiden", key_added="corank")["X_umap"]
    write(adata)
    stored = anndata.read_h5ad("cells.h5ad")
    assert list(stored.obs.corank_umap_island.cat.codes) == list(found.structure.islands)
    assert sorted(stored.obs.corank_leiden_merged.cat.categories) == ["B", "NK", "T1 + T2"]
    entry = stored.uns["corank"]["embeddings"]["X_umap"]
    assert (entry["auc"], list(entry["gaps"].answer)) == (found.auc, ["real"] * 3)
    assert len(stored.uns["corank"]["clusters"]["leiden"]["pairs"]) == 6


BATCH = np.arange(900) // 450
BEFORE = X + 8 * np.outer(BATCH, np.eye(10)[9])
TRIED = {
    "good": X + RNG.normal(0, 0.3, X.shape),
    "idle": BEFORE,
    "merging": np.delete(X, 2, axis=1),
}


def test_a_good_correction_beats_one_that_does_nothing_and_one_that_merges():
    found = corank.assess_integration(
        BEFORE, TRIED | {"noise": RNG.normal(size=X.shape)}, batch=BATCH, labels=KIND
    )
    table = found.to_frame()
    assert found.ranking[0] == "good"
    assert table.score["good"] > 2 * table.score.drop("good").max()
    assert (table.neighbours_kept["idle"], table.merged_labels["merging"]) == (1, (("0", "1"),))
    assert table.batch_mixing["idle"] < 0.05 < 0.95 < table.batch_mixing["good"]
    own = [batch == BATCH for batch in (0, 1)]
    kept = [corank.assess(BEFORE[rows], TRIED["good"][rows]).q_nx.at(30) for rows in own]
    assert table.neighbours_kept["good"] == approx(np.mean(kept))
    assert "merging merges 0 with 1" in found.verdict


def test_ilisi_against_its_definition_and_the_command():
    def index(distances, batches):
        def weights(rate):
            return (w := np.exp(-rate * (distances - distances[0]))) / w.sum()

        w = weights(optimize.brentq(lambda rate: stats.entropy(weights(rate)) - np.log(30), 0, 99))
        return 1 / np.sum(np.bincount(batches, w) ** 2)

    D = cdist(TRIED["good"], TRIED["good"])
    near = D.argsort()[:, 1:90]
    expected = (
        np.median([index(row[own], BATCH[own]) for row, own in zip(D, near, strict=True)]) - 1
    )
    for name, values in {"x": BEFORE, "good": TRIED["good"], "batch": BATCH, "kind": KIND}.items():
        np.save(name, values)
    said = json.loads(
        command("integration x.npy good.npy --batch batch.npy --labels kind.npy --json").stdout
    )
    assert said["corrections"][0]["ilisi"] == approx(expected, abs=1e-4)
    found = corank.assess_integration(BEFORE, {"good": TRIED["good"]}, batch=BATCH, labels=KIND)
    assert said["corrections"] == found.to_dict()["corrections"]


@pytest.mark.parametrize(
    ("batch", "message"), [(np.zeros(900), "two batches"), (KIND, "No label occurs")]
)
def test_batches_that_say_nothing(batch, message):
    with pytest.raises(corank.InputError, match=message):
        corank.assess_integration(BEFORE, TRIED, batch=batch, labels=KIND)

"""Each map has its own source, which the map itself shows where nothing records it."""

import json
import pickle
import re
import shlex

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from helpers import assert_scores, assessed, command
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import KMeans
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE, Isomap
from sklearn.neighbors import kneighbors_graph
from threadpoolctl import threadpool_limits

import corank

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("in_empty_folder"),
    pytest.mark.filterwarnings("ignore::corank.CorankWarning"),
]
N = 240
RNG = np.random.default_rng(0)
KINDS, BATCHES = RNG.integers(3, size=N), RNG.integers(2, size=N)
CORRECTED = RNG.normal(size=(N, 20)) + 3 * RNG.normal(size=(3, 20))[KINDS]
CORRECTED = CORRECTED[:, np.argsort(-CORRECTED.var(axis=0))]
RAW = CORRECTED + np.outer(BATCHES, 1.5 * RNG.normal(size=20))
MEASURED = RNG.normal(size=(N, 5))
TABLE = pd.DataFrame(MEASURED, columns=["mass", "width", "depth", "speed", "wear"])


def tsne(values, **settings):
    with threadpool_limits(1):  # threads that wait for each other crawl on a busy machine
        method = TSNE(max_iter=400, random_state=0, **settings)
        return method.fit_transform(np.asarray(values, float))


def auc(data, places, **options):
    return corank.assess(corank.Points(np.asarray(data, float)), places, **options).auc


@pytest.fixture(scope="module")
def maps():
    made = {"X_umap": CORRECTED, "X_umap_old": RAW, "X_few": CORRECTED[:, :6]}
    return {key: tsne(data) for key, data in made.items()}


def cells(*, graph_of=None, **obsm):
    obs = pd.DataFrame({"kind": KINDS.astype(str)}, [f"c{i}" for i in range(N)])
    adata = anndata.AnnData(obs=obs, obsm=obsm)
    if graph_of is not None:
        adata.obsp["distances"] = kneighbors_graph(graph_of, 14, mode="distance")
        adata.uns["neighbors"] = {"params": {"n_neighbors": 15}}
    return adata


@pytest.fixture
def both(maps):
    adata = cells(graph_of=CORRECTED, X_pca=RAW, X_harmony=CORRECTED, **maps)
    adata.write_h5ad("cells.h5ad")
    return adata


def test_each_map_is_judged_against_its_own_source(both, maps):
    expected = {
        "X_umap": (CORRECTED, "X_harmony", "recorded"),
        "X_umap_old": (RAW, "X_pca", "measured"),
        "X_few": (CORRECTED[:, :6], "X_harmony", "measured"),
    }
    printed = json.loads(command("assess cells.h5ad --save run.npz --json").stdout)
    entries = {entry["name"]: entry for entry in printed["embeddings"]}
    fresh = corank.compare(both[RNG.permutation(N)].copy())
    for found in (corank.load("run.npz"), fresh, pickle.loads(pickle.dumps(fresh))):
        for name, (data, part, evidence) in expected.items():
            assert found[name].source[:4] == (part, data.shape[1], "euclidean", evidence)
            assert found[name].source._asdict() == entries[name]["source"]
            assert found[name].auc == pytest.approx(auc(data, maps[name]), abs=1e-9)
        with pytest.raises(corank.InputError, match="different data"):
            found.difference("X_umap", "X_umap_old")
        assert "keeps most" not in found.verdict
    assert printed["differences"] == []
    assert len({control["name"] for control in printed["controls"]}) == 6
    assert len(fresh["X_umap_old"].structure.island_names) == 6
    assert fresh["X_umap_old"].structure.affected == 0


def test_what_is_named_comes_first(both, maps):
    found = corank.compare("cells.h5ad::X_harmony", ["X_umap", "X_umap_old"])
    assert {one.source.evidence for one in found.values()} == {"given"}
    assert found["X_umap_old"].auc == auc(CORRECTED, maps["X_umap_old"])
    assert found.difference("X_umap", "X_umap_old").value > 0


def test_a_map_from_another_file_is_matched_by_name_before_it_is_asked(both, maps):
    pd.DataFrame(tsne(RAW[::-1]), both.obs_names[::-1], ["x", "y"]).to_csv("map.csv")
    assert corank.assess("cells.h5ad", "map.csv").source[::3] == ("X_pca", "measured")


def test_checkpoints_baselines_and_entries_serve_every_source(both):
    first, _ = assessed("cells.h5ad --checkpoint c.npz --save run.npz")
    assert assessed("cells.h5ad --checkpoint c.npz --baseline run.npz")[0] == first
    corank.assess_anndata(both, key_added="c")
    assert both.obs["c_umap_old_auc"].mean() == pytest.approx(first["X_umap_old"])
    assert both.uns["c"]["embeddings"]["X_umap_old"]["source"]["part"] == "X_pca"
    both.write_h5ad("again.h5ad")


def test_explore_leaves_out_the_maps_of_other_data(both):
    explored = json.loads(command("explore cells.h5ad -m pca --json").stdout)
    assert {one["name"] for one in explored["embeddings"]} == {"X_umap", "pca"}
    brought = json.loads(command("explore cells.h5ad X_umap_old -m pca -o b --json").stdout)
    aucs = {one["name"]: one["auc"] for one in brought["embeddings"]}
    assert aucs["X_umap_old"] == auc(RAW, both.obsm["X_umap_old"])
    assert "different data" in command("explore cells.h5ad X_umap X_umap_old -o c", status=2).stderr


def test_the_users_columns_and_metric_are_not_put_down_to_the_file(both, maps):
    for flags, data, metric in (
        ("--data-dims 5", CORRECTED[:, :5], "euclidean"),
        ("--columns 2:6", CORRECTED[:, 1:6], "euclidean"),
        ("--metric manhattan", CORRECTED, "manhattan"),
    ):
        printed = json.loads(command(f"assess cells.h5ad X_umap {flags} --json").stdout)
        (entry,) = printed["embeddings"]
        assert entry["auc"] == corank.assess(data, maps["X_umap"], metric=metric).auc
        assert entry["source"]["evidence"] == "given"
        assert "reproduces" not in printed["notes"]


def test_cells_that_one_source_lacks_are_left_out_of_all(both):
    both.obsm["X_pca"] = np.where(np.arange(N)[:, None] < 3, np.nan, RAW)
    assert corank.compare(both, drop_missing=True)["X_umap"].n_points == N - 3


def test_scores_of_cell_types_are_no_source(maps):
    scores = np.eye(4)[KINDS] + RNG.normal(size=(N, 4)) / 9
    adata = anndata.AnnData(CORRECTED, obsm={"type_scores": scores})
    assert "20 dimensions" in str(corank.assess_clusters(adata, KINDS))
    assert corank.assess(adata, maps["X_umap"]).source[::3] == ("X", "assumed")


def test_a_map_that_only_follows_the_first_components_gets_them_all():
    ordered = CORRECTED * 0.8 ** np.arange(20)
    places = ordered[:, :2] + 0.1 * RNG.normal(size=(N, 2))
    assert corank.assess(cells(X_pca=ordered, X_mds=places)).source.n_features == 20


@pytest.mark.parametrize("case", ["only genes", "noise", "a tie", "a new PCA"])
def test_what_the_file_cannot_show_is_assumed_and_never_called_false(case, maps):
    places = maps["X_umap_old"]
    adata = {
        "only genes": anndata.AnnData(CORRECTED, obsm={"X_umap": places}),
        "noise": cells(X_pca=RAW, X_umap=RNG.normal(size=(N, 2))),
        "a tie": cells(X_umap=places, **{k: RAW + 0.05 * RNG.normal(size=RAW.shape) for k in "ab"}),
        "a new PCA": cells(graph_of=1.1 * RAW, X_pca=CORRECTED, X_umap=places),
    }[case]
    found = corank.assess(adata, controls=True)
    assert found.source.evidence == "assumed"
    assert found.verdict.startswith("The source of this map is assumed to be")
    found.save("run.npz")
    assert corank.load("run.npz").verdict == found.verdict
    assert not re.search(r"(?i)false|wrong|trust this|reliable", str(found))
    if case in ("only genes", "a new PCA"):
        assert "is not in the data" in found.verdict


def test_clusters_are_judged_in_the_graph_that_agrees_with_them(both):
    both.obsp["raw_distances"] = kneighbors_graph(RAW, 14, mode="distance")
    both.uns["raw"] = {"distances_key": "raw_distances", "params": {}}
    both.obs["split"] = (2 * KINDS + BATCHES).astype(str)
    expected = corank.assess_clusters(RAW, both.obs["split"].to_numpy())
    assert corank.assess_clusters(both, "split").pairs.equals(expected.pairs)
    assert "X_harmony" in str(corank.assess_clusters(both, "kind"))


def test_no_column_of_labels_stays_in_the_data():
    labels = {f"K{k}": KMeans(k, random_state=0).fit_predict(MEASURED) for k in (2, 3, 4)}
    TABLE.assign(**labels).to_csv("t.csv", index=False)
    assert corank.assess_clusters("t.csv", list(labels)).finest is None


WHOLE = RNG.integers(8, size=N)
DOUBTFUL = {
    "a count": {"visits": WHOLE},
    "named like labels": {"cluster_size": WHOLE},
    "named like metadata": {"meta_score": WHOLE + RNG.random(N)},
    "a clock": {"time": np.sort(8 * RNG.random(N))},
    "sorted by": {"price": np.cumsum(RNG.integers(1, 3, N))},
    "True and False": {f"city_{c}": np.equal(WHOLE % 4, c) for c in range(4)},
}


@pytest.mark.parametrize("make", [tsne, PCA(2).fit_transform], ids=["t-SNE", "PCA"])
@pytest.mark.parametrize("name", DOUBTFUL)
def test_the_map_tells_whether_a_column_was_part_of_its_data(name, make):
    table = (TABLE / 2).assign(**DOUBTFUL[name])
    table.to_csv("data.csv", index=False)
    sources = {"within": table.to_numpy(float), "without": MEASURED / 2}
    made = {key: make(data) for key, data in sources.items()}
    for given in ("data.csv", table):
        found = corank.compare(given, made)
        for key, data in sources.items():
            assert found[key].source.n_features == data.shape[1]
            assert found[key].auc == pytest.approx(auc(data, made[key]), abs=1e-4)


@pytest.mark.parametrize("make", [tsne, PCA(2).fit_transform], ids=["t-SNE", "PCA"])
def test_each_mark_is_heard_by_itself_and_gaps_leave_a_column_doubtful(make):
    table = (TABLE / 3).assign(smoker=WHOLE < 4, male=BATCHES == 1, visits=KINDS * 3.0)
    table.loc[:1, "visits"] = np.nan
    data = np.c_[MEASURED / 3, WHOLE < 4]
    assert corank.assess(table, places := make(data)).auc == pytest.approx(auc(data, places))


def test_what_was_computed_from_the_map_stays_out_and_the_metric_counts():
    places = Isomap(n_neighbors=12).fit_transform(MEASURED)
    table = TABLE.assign(cluster=KMeans(6, random_state=0).fit_predict(places))
    assert corank.assess(table, places).source.n_features == 5
    table = TABLE.assign(visits=3 + WHOLE)
    places = tsne(table, metric="cosine")
    assert corank.assess(table, places, metric="cosine").source.n_features == 6


def test_a_small_column_of_a_pca_is_not_taken_for_a_foreign_one():
    table = (9 * TABLE).assign(visits=WHOLE)
    for digits in (15, 2):
        assert (
            corank.assess(table, PCA(2).fit_transform(table).round(digits)).source.n_features == 6
        )


def test_a_map_of_standardised_columns_does_not_expel_the_large_ones():
    table = TABLE.assign(price=RNG.integers(300, size=N))
    found = corank.assess(table, tsne((table - table.mean()) / table.std()))
    assert found.source.n_features == 6


@pytest.mark.parametrize("seed", range(6))
def test_a_few_wines_keep_their_whole_columns(seed):
    wines = load_wine(as_frame=True).data.sample(12 + seed, random_state=seed)
    places = PCA(2).fit_transform((wines - wines.mean()) / wines.std())
    assert corank.assess(wines, places, scale=True).source.n_features == 13


def follow_advice(line, pattern):
    """Run a command that must fail, and return the options that its error offers."""
    return re.findall(pattern, " ".join(command(line, status=2).stderr.split()))


def test_where_nothing_tells_the_error_gives_options_that_work():
    is_new = np.arange(N) % 3 == 0
    TABLE.assign(is_new=is_new).to_csv("data.csv", index=False)
    np.save("noise.npy", noise := RNG.normal(size=(N, 2)))
    within, without = follow_advice("assess data.csv noise.npy", r"--columns [\w:,]+")
    assert assessed(f"data.csv noise.npy {within}")[0] == {
        "noise": auc(np.c_[MEASURED, is_new], noise)
    }
    assert assessed(f"data.csv noise.npy {without}")[0] == {"noise": auc(MEASURED, noise)}
    assert follow_advice("dimension data.csv", r"--columns [\w:,]+") == [within, without]


@pytest.mark.parametrize("make", [lambda: 30 * RNG.normal(size=(N, 2)), lambda: tsne(MEASURED) / 9])
def test_a_map_among_the_columns_does_not_score_against_itself(make):
    places = make()
    TABLE.assign(comp_one=places[:, 0].round(2), comp_two=places[:, 1].round(2)).to_csv("t.csv")
    pd.DataFrame(places, columns=["comp_one", "comp_two"]).to_csv("map.csv")
    without, _ = follow_advice("assess t.csv map.csv", r"--columns [\w:,]+")
    assert assessed(f"t.csv map.csv {without}")[0]["map"] == pytest.approx(auc(MEASURED, places))


def test_the_part_that_an_error_names_gives_a_score(maps):
    adata = cells(X_pca=RAW, X_umap=maps["X_umap_old"])
    for params in ({"bbknn": {"trim": 30}}, {"use_rep": "X_gone"}):
        adata.uns["neighbors"] = {"params": params}
        adata.write_h5ad("a.h5ad")
        (spec,) = follow_advice("assess a.h5ad", r"a\.h5ad::\w+")
        assert assessed(shlex.quote(spec))[0] == {"X_umap": auc(RAW, maps["X_umap_old"])}


def test_what_is_certain_needs_no_map():
    components = pd.DataFrame(PCA(3).fit_transform(MEASURED), columns=["PC1", "PC2", "PC3"])
    TABLE.join(components).to_csv("t.csv", index=False)
    np.save("noise.npy", noise := RNG.normal(size=(N, 2)))
    assert_scores("t.csv noise.npy", auc(MEASURED, noise), "components of the other columns")
    (TABLE > 0).to_csv("marks.csv", index=False)
    np.testing.assert_array_equal(corank.read("marks.csv"), MEASURED > 0)


def test_a_map_on_a_grid_keeps_its_row():
    grid = np.rint(tsne(MEASURED)).astype(int)
    assert corank.assess(MEASURED, pd.DataFrame(grid, columns=["row", "col"])).auc == auc(
        MEASURED, grid
    )


def test_a_map_of_the_complete_rows():
    gappy = np.where(RNG.random((N, 5)) < 0.02, np.nan, MEASURED)
    complete = gappy[~np.isnan(gappy).any(axis=1)]
    found = corank.assess(gappy, complete[:, :2], drop_missing=True)
    assert found.auc == auc(complete, complete[:, :2])


def test_the_map_refutes_lists_distances_and_bits():
    rankings = np.argsort(np.argsort(MEASURED @ RNG.normal(size=(5, N // 2))))
    together = np.rint(50 * np.exp(-squareform(pdist(MEASURED)))) * (1 - np.eye(N))
    pixels = (255 * (MEASURED @ RNG.normal(size=(5, 64)) > 0)).astype(np.uint8)
    for values in (rankings, together, pixels):
        places = PCA(2, random_state=0).fit_transform(values)
        assert corank.assess(values, places).auc == auc(values, places)
    distances = squareform(pdist(MEASURED))
    for places in (PCA(2).fit_transform(distances), RNG.normal(size=(N, 2))):
        assert corank.assess(distances, places).auc == pytest.approx(auc(MEASURED, places))


def test_rows_and_labels_in_the_orders_and_spellings_that_people_leave():
    places = MEASURED[:, :2] + RNG.normal(size=(N, 2)) / 9
    right = auc(MEASURED, places)
    TABLE.set_axis(pd.RangeIndex(1, N + 1, name="id")).to_csv("ids.csv")
    pd.DataFrame(places, [f"S{i + 1}" for i in range(N)], ["x", "y"]).sort_index().to_csv("s.csv")
    assert_scores("ids.csv s.csv", right)
    barcodes = pd.Index(["".join(RNG.choice(list("ACGT"), 12)) + "-1" for _ in range(N)])
    TABLE.set_axis(barcodes).to_csv("cells.csv")
    pd.DataFrame(places, "PBMC_" + barcodes, ["x", "y"])[::-1].to_csv("prefixed.csv")
    assert_scores("cells.csv prefixed.csv", right, "sample's name")
    labels = pd.Series(MEASURED[:, 0] > 0)
    order = RNG.permutation(N)
    for given in (labels, labels[order].reset_index(drop=True)):
        found = corank.assess(TABLE.loc[order], places[order], labels=given).classes().q_nx
        assert list(found) == pytest.approx(
            list(corank.assess(MEASURED, places, labels=labels).classes().q_nx)
        )


def test_tables_with_more_than_their_numbers():
    names = [f"s{i}" for i in range(N)]
    places = pd.DataFrame(MEASURED[:, :2], names, ["x", "y"])
    places.to_csv("map.csv")
    right = auc(MEASURED, MEASURED[:, :2])
    peaks = pd.DataFrame({"mz": RNG.random(5) * 900, "rt": RNG.random(5) * 600})
    peaks.join(pd.DataFrame(MEASURED.T, columns=names)).to_csv("peaks.csv", index=False)
    assert assessed("peaks.csv map.csv")[0] == {"map": right}
    assert corank.read("peaks.csv", transpose=True).shape == (N, 5)
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"notes": ["measured in May", "by machine 2"]}).to_excel(book, sheet_name="a")
        TABLE.to_excel(book, sheet_name="b")
    assert corank.read("book.xlsx").shape == (N, 5)
    for is_kept in (np.tri(N, dtype=bool), ~np.tri(N, dtype=bool)):
        pd.DataFrame(squareform(pdist(MEASURED)), names, names).where(is_kept).to_csv("half.csv")
        assert assessed("half.csv map.csv")[0] == {"map": right}


def test_the_labels_of_loom_and_h5seurat():
    with h5py.File("a.loom", "w") as root:
        root["matrix"] = MEASURED.T
        root["col_attrs/kind"] = np.array([b"&#946; cell", b"A&amp;B"] * (N // 2))
    assert list(corank.read("a.loom").annotations["kind"][:2]) == ["β cell", "A&amp;B"]
    with h5py.File("a.h5seurat", "w") as root:
        root["cell.names"] = np.array([b"c%d" % i for i in range(N)])
        root["assays/RNA/features"] = np.array(list(TABLE), "S")
        root["assays/RNA/data"] = MEASURED
        root["meta.data"] = np.array([(b"T", 0.5)] * N, [("kind", "S1"), ("dose", "f8")])
    assert corank.read("a.h5seurat").annotations["kind"][0] == "T"

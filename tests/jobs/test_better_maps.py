"""From a verdict to a better map: the next step, the choice, and the code that makes the map."""

import json
import shlex
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from helpers import command
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine, make_swiss_roll
from sklearn.decomposition import PCA
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import scale

import corank
from corank import InputError
from corank._core.measures.paths import PathOrder
from corank._core.spaces.validation import as_space
from corank._explore.choice import recommend
from corank.cli import main

pytestmark = pytest.mark.usefixtures("in_empty_folder")
RNG = np.random.default_rng(0)
SHEET = RNG.uniform(size=(600, 2)) * [3, 1]
FLAT = np.c_[SHEET, RNG.normal(0, 0.002, (600, 3))]
TORN = SHEET + np.c_[SHEET[:, 0] // 1 * 0.5, np.zeros(600)]
ROLL, ANGLES = make_swiss_roll(900, random_state=0)
UNROLLED = np.c_[(ANGLES * np.hypot(1, ANGLES) + np.arcsinh(ANGLES)) / 2, ROLL[:, 1]]


def explore(*given, **options):
    return corank.explore(*given, progress=False, **options)


@pytest.fixture
def cells():
    """Four components of signal among twenty, and a poor map of them all."""
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(320, 4)) + 4 * np.eye(4)[np.arange(320) % 4]
    genes = (signal @ rng.normal(size=(4, 150)) + 3 * rng.normal(size=(320, 150))).astype("f4")
    components = PCA(20, svd_solver="full").fit_transform(genes)
    adata = anndata.AnnData(genes, obsm={"X_pca": components, "X_umap": components[:, :2].copy()})
    adata.obs_names = [f"cell{row}" for row in range(320)]
    return adata


# --- The next step ---


def test_only_a_verdict_that_is_not_yes_ends_with_a_command():
    good, bad = corank.assess(FLAT, SHEET), corank.assess(FLAT, TORN)
    assert good.trust == "yes" != bad.trust
    assert "corank" not in good.verdict + repr(good)
    assert bad.verdict.endswith("run corank explore.")
    assert "corank.explore(" in " ".join(repr(bad).splitlines()[-2:])
    both = corank.compare(FLAT, {"good": SHEET, "bad": TORN})
    assert both.verdict.endswith("a better map than bad, run corank explore.")
    assert "run corank explore." in bad.report("a.html").read_text("utf-8")


@pytest.mark.slow
def test_the_printed_command_runs_on_the_same_input():
    pd.DataFrame(FLAT).add_prefix("x").assign(kind=np.arange(600) % 2).to_csv("my data.csv")
    np.save("torn.npy", TORN)
    typed = ["assess", "my data.csv", "torn.npy", "--labels", "kind", "--no-controls", "-k", "9"]
    printed = CliRunner().invoke(main, [*typed, "--report", "a.html"]).stdout
    words = shlex.split(printed.splitlines()[-1].partition("run corank ")[2])
    assert words == ["explore", "my data.csv", "torn.npy", "--labels", "kind", "--k", "9"]
    found = json.loads(CliRunner().invoke(main, [*words, "-m", "pca", "--json"]).stdout)
    assert found["best"] == "pca"


def test_the_step_suits_the_fault():
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(300, 40))
    assert corank.assess(wide, wide[:, :8]).verdict.endswith("run corank shrink.")
    lists = corank.Neighbours(np.argsort(cdist(wide[:, :8], wide[:, :8]))[:, 1:20])
    assert corank.assess(wide, lists).verdict.endswith("run corank assess --report.")
    batch = np.arange(600) % 2
    shift = 9 * batch[:, None]
    split = corank.assess(FLAT + shift, SHEET + shift, batch=batch, labels=SHEET[:, 0] > 1.5)
    assert split.verdict.endswith("with corank integration.")
    unknown = anndata.AnnData(wide, obsm={"X_umap": rng.normal(size=(300, 2))})
    assert corank.assess(unknown).verdict.endswith("name that as the data of corank assess.")


def test_an_exploration_does_not_send_the_user_to_explore():
    found = explore(FLAT, methods={"torn": lambda X: TORN})
    assert found.verdict.endswith("open the report.")
    assert "corank explore" not in repr(found) + found.verdict


# --- Merit ---


def test_the_order_along_the_data_is_that_of_the_shortest_paths():
    paths = shortest_path(kneighbors_graph(ROLL, 10, mode="distance"), directed=False)
    on_map = cdist(ROLL[:, ::2], ROLL[:, ::2])
    i, j, k = np.random.default_rng(1).integers(900, size=(3, 200_000))
    expected = np.mean((paths[i, j] < paths[i, k]) == (on_map[i, j] < on_map[i, k]))
    found = PathOrder(as_space(ROLL), 1).accuracy(as_space(ROLL[:, ::2].copy()))
    assert found == approx(expected, abs=0.015)


@pytest.mark.slow
def test_the_unrolled_roll_wins_and_layout_is_one_number_everywhere():
    found = explore(ROLL, {"unrolled": UNROLLED}, methods=["multiscale", "pca"], k=10)
    assert found.best == "unrolled"
    assert found.merits().merit["unrolled"] > 0.9
    wines = scale(load_wine().data)
    merits = explore(wines, methods="multiscale", k=10).merits()
    runs = corank.benchmark({"wines": wines}, "multiscale", progress=False).to_frame()
    for name in ("layout", "merit"):
        scored = corank.scorer(name, k=10)(corank.reduce.MultiscaleEmbedding().fit(wines), wines)
        assert runs[name].item() == approx(merits[name].item()) == approx(scored)


def row(setting, merit, false_share=0.0, false_gaps=0, spread=None):
    return locals()


@pytest.mark.parametrize(
    ("rows", "chosen"),
    [
        ([row("a", 0.515), row("mine", 0.5)], "mine"),
        ([row("a", 0.53), row("mine", 0.5)], "a"),
        ([row("a", 0.53, spread=0.04), row("mine", 0.5)], "mine"),
        ([row("a", 0.515, spread=0.002), row("mine", 0.5)], "a"),
        ([row("a", 0.517, false_gaps=2), row("b", 0.5)], "b"),
        ([row("a", 0.53, 0.04), row("b", 0.51, 0.02), row("c", 0.5), row("d", 0.3)], "c"),
        ([row("a", 0.6, 0.04), row("b", 0.5)], "a"),
        ([row("a", 0.53, 0.04), row("mine", 0.5)], "mine"),
        ([row("a", 0.51), row("mine", 0.5, 0.2)], "a"),
        ([row("a", 0.51), row("mine", 0.5, 0.02)], "mine"),
    ],
)
def test_a_small_lead_replaces_neither_the_users_map_nor_a_cleaner_one(rows, chosen):
    assert recommend(rows, {"mine"})[0]["setting"] == chosen


def test_the_users_map_is_kept_and_the_reason_says_so():
    mine = SHEET + np.random.default_rng(1).normal(0, 0.001, SHEET.shape)
    found = explore(FLAT, {"mine": mine}, methods="pca")
    assert found.merits().merit.idxmax() == "pca"
    assert found.best == found.merits().index[0] == "mine"
    assert repr(found).startswith("Keep your map, mine. The best other, pca, leads it by only")


# --- Cells ---


def test_cells_are_cut_to_their_signal_unless_the_user_chose(cells):
    found = explore(cells, methods="pca")
    assert found.components.best == 4
    expected = corank.assess(cells.obsm["X_pca"][:, :4], cells.obsm["X_umap"]).auc
    assert found.comparison["X_umap"].auc == expected
    assert "the first 4 components of X_pca" in " ".join(repr(found).split())
    for chosen, width in (({"data_dims": 9}, 9), ({"representation": "X_pca"}, 20)):
        own = explore(cells, methods="pca", **chosen)
        assert (own.components, own.comparison["pca"].source.n_features) == (None, width)
    cells.X = np.random.default_rng(0).normal(size=cells.shape)
    other = explore(cells, methods="pca")
    assert other.comparison["pca"].source.n_features == 20
    assert "genes do not give X_pca" in " ".join(repr(other).split())


@pytest.mark.slow
def test_the_printed_lines_make_the_maps_of_cells(cells):
    pytest.importorskip("scanpy")
    found = explore(cells, key_added="X_tuned")
    assert {"umap", "umap min_dist=0.5", "tsne", "tsne perplexity=100"} < found.embeddings.keys()
    assert repr(found).startswith(found.reason[:40])
    assert found.code in repr(found)
    assert len(repr(found).splitlines()) < 35
    for name in dict.fromkeys([found.best, "umap n_neighbors=50 min_dist=0.5", "tsne", "pca"]):
        adata = cells.copy()
        del adata.obsm["X_tuned"]
        exec(found.code_for(name), {"adata": adata})
        assert_allclose(adata.obsm["X_tuned"], found.embeddings[name], atol=1e-4)
        assert_array_equal(adata.obsm["X_umap"], cells.obsm["X_umap"])


@pytest.mark.slow
def test_cells_with_only_counts_get_their_components_from_the_lines(cells):
    pytest.importorskip("scanpy")
    adata = anndata.AnnData(np.random.default_rng(0).poisson(np.exp(cells.X / 12 + 1)).astype("f4"))
    found = explore(adata, methods="pca")
    counts = adata.X.copy()
    exec(found.code, {"adata": adata})
    assert_allclose(abs(adata.obsm["X_pca_tuned"]), abs(found.coordinates), atol=0.01)
    assert_array_equal(adata.X, counts)


@pytest.mark.parametrize("has_components", [True, False])
def test_a_stored_map_keeps_its_source_when_the_call_is_repeated(cells, has_components):
    del cells.obsm["X_umap"]
    if not has_components:
        cells = anndata.AnnData(cells.X)
    auc = explore(cells, methods="pca", key_added="X_new").comparison["pca"].auc
    for _ in range(2):
        assert corank.assess(cells, "X_new").auc == pytest.approx(auc)
        explore(cells, methods="pca", key_added="X_new")


@pytest.mark.parametrize("flags", ["--dims 2", "--drop-missing"])
def test_no_line_is_offered_that_would_read_other_numbers(flags):
    X = np.random.default_rng(0).normal(size=(200, 8))
    np.savetxt("x.csv", X, delimiter=",")
    np.savetxt("y.csv", X[:, : 2 if "missing" in flags else 4], delimiter=",")
    ending = command(f"assess x.csv y.csv {flags}").stdout.strip()
    assert ending.endswith(f"corank explore on files that need no {flags.split()[0]}.")


@pytest.mark.parametrize(
    "options",
    [
        {"methods": "tsne", "tries": {"perplexity": np.array([9])}, "repeats": 2},
        {"methods": ["pca", "isomap", "cca", "kernel-pca"], "metric": "cosine", "seed": 3},
        {"methods": ["pca", "isomap"], "scale": True, "n_components": 3},
        {"methods": "pca", "metric": "correlation"},
    ],
)
@pytest.mark.slow
def test_the_printed_lines_make_the_maps_of_an_array(options):
    X = np.random.default_rng(0).normal(size=(120, 5)).astype(np.float32) * np.float32(
        [5, 4, 3, 2, 1]
    )
    found = explore(X, **options)
    assert not found.failures
    for name, expected in found.embeddings.items():
        exec(found.code_for(name), scope := {"X": X})
        assert_allclose(scope["Y"], expected, atol=1e-3)


@pytest.mark.slow
def test_a_seurat_object_gets_lines_of_r():
    path = f"{Path(__file__).parents[1] / 'io/r/components.rds'}::scaled"
    found = explore(path, methods=["tsne", "pca"], tries={"perplexity": 9}, data_dims=4)
    assert found.code_for("tsne perplexity=9").endswith(
        'obj <- RunTSNE(obj, reduction = "pca", dims = 1:4, perplexity = 9, '
        'reduction.name = "tsne_tuned")'
    )
    assert 'read.csv("best.csv"' in found.code_for("pca")


def test_key_added_stores_the_map_with_its_source_and_loses_nothing(cells):
    del cells.obsm["X_umap"]
    found = explore(cells, methods="cca", key_added="X_new")
    cells.write_h5ad("cells.h5ad")
    again = anndata.read_h5ad("cells.h5ad")
    assert_array_equal(again.obsm["X_new"], found.coordinates)
    assert corank.assess(again, "X_new").auc == found.comparison["cca"].auc
    assert corank.assess(again, "X_new").source.evidence == "recorded"
    explore(again, methods="pca", key_added="X_new")  # replaces its own
    again.obsm["X_new"][0] += 1
    for key, why in (("X_new", "was changed"), ("X_pca", "not known to be corank's")):
        with pytest.raises(InputError, match=why):
            explore(again, methods="pca", key_added=key)
    with pytest.raises(InputError, match="needs an AnnData"):
        explore(FLAT, key_added="X_new")
    assert "X_pca" in command("explore cells.h5ad -m pca").stdout

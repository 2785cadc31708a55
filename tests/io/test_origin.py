"""An AnnData's maps are judged against what they were made from."""

import json
import shutil

import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
from helpers import assert_scores, assessed, command, example
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

import corank

pytestmark = [
    pytest.mark.usefixtures("in_empty_folder"),
    pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:.*zarr"),
]
X, Y = example(40)
RAW = X + 9 * (np.arange(40) % 2)[:, None]  # with an effect of the batch
GENES = np.random.default_rng(3).normal(size=(40, 8))


def cells(params=None, **obsm):
    obs = pd.DataFrame({"kind": pd.Categorical(["a", "b"] * 20)}, [f"c{i}" for i in range(40)])
    uns = {} if params is None else {"neighbors": {"params": params}}
    return anndata.AnnData(GENES, obs, obsm={"X_pca": RAW, "X_umap": Y, **obsm}, uns=uns)


@pytest.mark.parametrize(
    ("params", "data", "metric"),
    [
        ({"use_rep": "X_pca_harmony"}, X, "euclidean"),
        ({"use_rep": "X_pca_harmony", "n_pcs": 4, "metric": "cosine"}, X[:, :4], "cosine"),
        ({"n_pcs": 4, "metric": "l1"}, RAW[:, :4], "manhattan"),
        ({"n_pcs": 0}, GENES, "euclidean"),
        ({"use_rep": "X", "n_pcs": 3}, GENES, "euclidean"),
    ],
)
@pytest.mark.slow
def test_the_command_and_the_library_follow_the_neighbours(params, data, metric):
    adata, expected = cells(params, X_pca_harmony=X), corank.assess(data, Y, metric=metric).auc
    adata.write_h5ad("a.h5ad")
    adata.write_zarr("a.zarr")
    for arguments in ("a.h5ad", "a.zarr", "a.h5ad a.h5ad::X_umap"):
        aucs, messages = assessed(arguments)
        assert aucs["X_umap"] == expected
        assert "chosen as the data" in messages.splitlines()[0]
        assert 'uns["neighbors"]' in command(f"assess {arguments}").stdout.split("\n\n")[0]
    comparison = corank.assess_anndata(adata)
    assert comparison["X_umap"].auc == corank.assess(corank.read("a.h5ad"), Y).auc == expected
    assert 'uns["neighbors"]' in repr(comparison).split("\n\n")[0]
    explored = json.loads(command("explore a.h5ad -m pca --json").stdout)
    assert {one["name"]: one["auc"] for one in explored["embeddings"]}["X_umap"] == expected


@pytest.mark.slow
def test_the_user_overrules_each_of_them():
    adata = cells({"use_rep": "X_pca_harmony", "n_pcs": 4, "metric": "cosine"}, X_pca_harmony=X)
    adata.write_h5ad("a.h5ad")
    for flags, options, data, metric in (
        (" --metric euclidean", {"metric": "euclidean"}, X[:, :4], "euclidean"),
        (" --data-dims 5", {"data_dims": 5}, X[:, :5], "cosine"),
        ("::X_pca", {"data": "X_pca"}, RAW, "euclidean"),
    ):
        expected = corank.assess(data, Y, metric=metric).auc
        assert assessed(f"a.h5ad{flags}")[0]["X_umap"] == expected
        assert corank.assess_anndata(adata, **options)["X_umap"].auc == expected


def test_the_maps_from_before_and_after_a_correction_are_each_held_to_their_own():
    adata = cells({"use_rep": "X_scVI"}, X_scVI=X, X_umap_raw=RAW[:, :2])
    adata.obsm["X_umap"] = X[:, :2]
    found = corank.assess_anndata(adata)
    assert [one.source.part for one in found.values()] == ["X_scVI", "X_pca"]
    assert found["X_umap_raw"].auc == corank.assess(RAW, RAW[:, :2]).auc
    assert corank.assess_anndata(adata, data="X_scVI").ranking[-1] == "X_umap_raw"
    assert corank.assess_anndata(adata, data="X_pca").ranking[-1] == "X_umap"


def test_with_few_genes_the_stored_graph_tells_what_scanpy_used():
    for data in (GENES, RAW):
        adata = cells({"metric": "euclidean"})
        adata.obsp["distances"] = kneighbors_graph(data, 5, mode="distance")
        assert corank.assess_anndata(adata)["X_umap"].auc == corank.assess(data, Y).auc


@pytest.mark.parametrize(
    ("params", "message", "remedy"),
    [
        ({"use_rep": "X_gone"}, "'X_gone', which it does not", {"data": "X_pca"}),
        ({"metric": "poincare"}, "metric=", {"metric": "euclidean"}),
    ],
)
def test_what_cannot_be_followed_is_an_error_whose_advice_works(params, message, remedy):
    with pytest.raises(corank.InputError, match=message):
        corank.assess_anndata(cells(params))
    found = corank.assess_anndata(cells(params), **remedy)
    assert found["X_umap"].auc == corank.assess(RAW, Y).auc


@pytest.mark.slow
def test_odd_entries_are_skipped_with_a_note():
    names = cells().obs_names
    odd = {
        "X_samples": np.ones((40, 2, 4)),
        "X_words": pd.DataFrame({"w": ["a"] * 40}, names),
        "X_protein": np.arange(200).reshape(40, 5),
        "X_cnv": sparse.csr_matrix(X),
        "velocity_umap": Y,
        "X_spatial": Y,
        "membership": Y,
        "_scvi_extra_continuous_covs": Y,
    }
    cells(**odd).write_h5ad("a.h5ad")
    assert_scores("a.h5ad", corank.assess(RAW, Y).auc, *(f"'{key}'" for key in odd))


@pytest.mark.slow
def test_a_diffusion_map_is_judged_as_it_is_plotted():
    steady = np.full(40, 0.15) + X[:, 5] / 100
    cells(X_diffmap=np.c_[steady, Y, X[:, 3]]).write_h5ad("a.h5ad")
    assert_scores("a.h5ad::X_pca a.h5ad::X_diffmap --dims 2", corank.assess(RAW, Y).auc, "steady")
    assert corank.read("a.h5ad::X_diffmap", columns="1:4").shape == (40, 4)
    cells(X_diffmap=np.c_[Y, X[:, 3]]).write_h5ad("a.h5ad")  # as other tools write it
    assert corank.read("a.h5ad::X_diffmap").shape == (40, 3)


def test_disconnected_cells_get_no_scores():
    adata = cells(X_umap=np.where(np.arange(40)[:, None] == 7, np.nan, Y))
    with pytest.raises(corank.InputError, match="drop_missing"):
        corank.assess_anndata(adata)
    corank.assess_anndata(adata, drop_missing=True, key_added="c")
    expected = corank.assess(np.delete(RAW, 7, 0), np.delete(Y, 7, 0)).pointwise()["auc"]
    np.testing.assert_array_equal(adata.obs["c_umap_auc"], np.insert(expected, 7, np.nan))


def test_an_anndata_is_no_embedding():
    with pytest.raises(corank.InputError, match="AnnData"):
        corank.assess(Y, cells())


@pytest.mark.slow
def test_modalities_and_zipped_stores():
    rna = cells({"use_rep": "X_pca_harmony"}, X_pca_harmony=X)
    protein = anndata.AnnData(RAW, rna.obs[[]], pd.DataFrame(index=list("uvwxyz")))
    both = mudata.MuData({"rna": rna, "prot": protein})
    both.obsm["X_wnn_umap"] = X[:, :2]
    both.write("a.h5mu")
    rna.write_zarr("a.zarr")
    shutil.make_archive("inside", "zip", "a.zarr")
    shutil.make_archive("around", "zip", ".", "a.zarr")
    expected = corank.assess(X, Y).auc
    for arguments in (
        "a.h5mu::rna --labels kind",
        "a.h5mu::rna/X_pca_harmony a.h5mu::mod/rna/obsm/X_umap --labels a.h5mu::rna:kind",
        "inside.zip --labels around.zip::kind",
    ):
        assert_scores(arguments, expected)
    assert_scores("a.h5mu::prot a.h5mu::X_wnn_umap", corank.assess(RAW, X[:, :2]).auc)
    assert "'prot', 'rna'" in command("assess a.h5mu", status=2).stderr


def test_neighbours_under_another_key_and_components_under_another_name():
    adata = cells(X_scVI=X)
    adata.uns["scvi"] = {"distances_key": "scvi_distances", "params": {"use_rep": "X_scVI"}}
    adata.write_h5ad("a.h5ad")
    adata.write_zarr("a.zarr")
    for name in ("a.h5ad", "a.zarr"):
        assert_scores(name, corank.assess(X, Y).auc, "X_scVI")
        assert corank.assess(name).source.reason == 'following uns["scvi"]'
    adata.uns["neighbors"] = {"distances_key": "distances", "params": {"metric": "euclidean"}}
    assert corank.assess(adata).source.part == "X_scVI"
    from_r = anndata.AnnData(GENES, obsm={"PCA": X, "UMAP": Y})
    assert {name: a.auc for name, a in corank.assess_anndata(from_r).items()} == {
        "UMAP": corank.assess(X, Y).auc
    }


def with_graph(of, metric="euclidean", key="distances", notes=None, **parts):
    """The map is of `of`, and so are the stored distances."""
    rng = np.random.default_rng(0)
    obsm = {"X_pca": rng.normal(size=(50, 12)), "X_scVI": rng.normal(size=(50, 8))}
    adata = anndata.AnnData(rng.normal(size=(50, 70)), obsm=obsm, **parts)
    adata.layers["logged"] = np.log1p(abs(adata.X))
    adata.obsm["X_umap"] = of(adata)[:, :2].copy()
    adata.obsp[key] = kneighbors_graph(of(adata), 9, mode="distance", metric=metric)
    step = key.removesuffix("distances").strip("_") or "neighbors"
    adata.uns[step] = {"distances_key": key, "params": notes or {"n_neighbors": 10}}
    return adata


@pytest.mark.parametrize("key", ["distances", "mine_distances"])
@pytest.mark.parametrize("notes", [None, {"use_rep": "X_pca", "n_pcs": 3, "metric": "euclidean"}])
@pytest.mark.parametrize(
    ("of", "metric"),
    [
        (lambda adata: adata.obsm["X_pca"][:, :7], "euclidean"),
        (lambda adata: adata.obsm["X_scVI"], "cosine"),
        (lambda adata: adata.obsm["X_pca"][:, :9], "correlation"),
        (lambda adata: adata.layers["logged"], "manhattan"),
        (lambda adata: adata.X, "euclidean"),
    ],
)
def test_stored_distances_outrank_the_notes(of, metric, notes, key):
    adata = with_graph(of, metric, key, notes)
    found = corank.assess_anndata(adata, "X_umap")
    assert found["X_umap"].auc == corank.assess(of(adata), adata.obsm["X_umap"], metric=metric).auc
    assert "reproduces the stored distances" in found.to_dict()["notes"]


def test_several_candidates_of_which_a_small_map_cannot_tell_are_listed():
    adata = with_graph(lambda adata: adata.obsm["X_scVI"])
    adata.obsp.clear()
    adata.uns.clear()
    assert corank.assess(adata).source[::3] == ("X_scVI", "measured")  # it is linear in that
    adata.obsm["X_umap"] = np.random.default_rng(1).normal(size=(50, 2))
    with pytest.raises(corank.InputError, match="'X_pca', 'X_scVI', and nothing tells"):
        corank.assess_anndata(adata)
    advised = corank.assess_anndata(adata, data="X_scVI")["X_umap"].auc
    del adata.obsm["X_pca"]
    assert corank.assess_anndata(adata)["X_umap"].auc == advised
    adata.uns["neighbors"] = {"params": {"bbknn": {"trim": 30}}}
    with pytest.raises(corank.InputError, match="BBKNN"):
        corank.assess_anndata(adata)

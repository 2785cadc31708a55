"""`key_added` replaces only what corank wrote and nobody changed."""

import anndata
import numpy as np
import pandas as pd
import pytest

import corank

KIND = np.arange(180) % 3
X = np.random.default_rng(0).normal(size=(180, 6)) + 12 * KIND[:, None]


@pytest.fixture
def adata():
    names = pd.Index([f"c{i}" for i in range(180)], dtype=object)
    obs = pd.DataFrame({"leiden": pd.Categorical(KIND), "other": pd.Categorical(KIND % 2)}, names)
    return anndata.AnnData(X, obs, obsm={"X_umap": X[:, :2], "X_tsne": X[:, 2:4]})


def assess(adata, *maps, **options):
    return corank.assess_anndata(adata, *maps, key_added="qc", **options)


def add_a_column(adata):
    adata.obs["qc_umap_auc"] = 7


def add_notes(adata):
    adata.uns["qc"] = {"min_genes": 200}


def add_a_list(adata):
    adata.uns["qc"] = [1, 2]


def rename_islands(adata):
    assess(adata)
    adata.obs["qc_umap_island"] = adata.obs["qc_umap_island"].cat.rename_categories(list("TBN"))


def correct_one_cell(adata):
    assess(adata)
    adata.obs.loc["c7", "qc_umap_misplaced"] = True


def annotate_the_gaps(adata):
    assess(adata)
    adata.uns["qc"]["embeddings"]["X_umap"]["gaps"]["mine"] = "checked"


@pytest.mark.parametrize(
    "work",
    [add_a_column, add_notes, add_a_list, rename_islands, correct_one_cell, annotate_the_gaps],
)
def test_the_users_work_survives(adata, work, monkeypatch):
    work(adata)
    obs, uns = adata.obs.copy(), repr(adata.uns)
    with monkeypatch.context() as patches:
        patches.setattr(corank.Comparison, "__init__", None)  # it is refused before any result
        with pytest.raises(corank.InputError, match="force=True"):
            assess(adata)
    assert adata.obs.equals(obs)
    assert repr(adata.uns) == uns
    found = assess(adata, force=True)["X_umap"]
    assert adata.obs["qc_umap_auc"].mean() == pytest.approx(found.auc)
    assess(adata)


def test_a_rerun_needs_no_flag_after_saving_or_subsetting(adata, tmp_path):
    assess(adata, labels="leiden", sample=100)
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(tmp_path / "a.h5ad")
    some = anndata.read_h5ad(tmp_path / "a.h5ad")[KIND > 0][::-1].copy()
    found = assess(some, labels="leiden")["X_umap"]
    assert some.obs["qc_umap_auc"].mean() == pytest.approx(found.auc)


def test_a_rerun_removes_what_it_no_longer_makes(adata):
    assess(adata, labels="leiden")
    adata.obs["qc_tsne_auc"] = "mine now"
    adata.uns["qc"]["remark"] = "mine"
    adata.obsm["X_umap"] = X[:, 4:]
    assess(adata, "X_umap", structure=False)
    scores = {f"qc_umap_{name}" for name in ("q_nx", "trustworthiness", "continuity", "auc")}
    assert set(adata.obs) == {"leiden", "other", "qc_tsne_auc", *scores}
    assert set(adata.uns["qc"]) == {"version", "metric", "embeddings", "checksums", "remark"}
    assert list(adata.uns["qc"]["embeddings"]) == ["X_umap"]


def test_clusters_and_maps_share_a_key(adata):
    assess(adata, "X_umap")
    corank.assess_clusters(adata, "leiden", key_added="qc")
    assess(adata, "X_umap")
    assert {"qc_umap_auc", "qc_leiden_merged"} <= set(adata.obs)
    adata.obs["qc_leiden_merged"] = adata.obs["qc_leiden_merged"].cat.rename_categories(list("TBN"))
    with pytest.raises(corank.InputError, match="qc_leiden_merged.* was changed"):
        corank.assess_clusters(adata, "leiden", key_added="qc")

"""AnnData, scikit-learn and torch."""

import pickle

import anndata
import numpy as np
import pytest
from helpers import assert_same_bits, close, example
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.manifold import SpectralEmbedding
from sklearn.model_selection import GridSearchCV, cross_val_score

import corank

X, Y = example(80, 8)


def cells(**obsm):
    adata = anndata.AnnData(sparse.csr_matrix(X), obsm=obsm)
    adata.obs_names = [f"cell{i}" for i in range(80)]
    return adata


def test_embeddings_are_compared_against_the_components():
    adata = cells(
        X_pca=X[:, :5], X_umap=Y, X_tsne=X[:, 3:5], spatial=Y, X_partial=np.where(Y > 2, np.nan, Y)
    )
    with pytest.raises(corank.InputError, match="'X_partial'.*drop_missing"):
        corank.assess_anndata(adata)
    del adata.obsm["X_partial"]
    c = corank.assess_anndata(adata, data_dims=4, k=7)
    assert_same_bits(c, corank.compare(X[:, :4], {"X_umap": Y, "X_tsne": X[:, 3:5]}, k=7))
    assert adata.obs.empty


def test_scores_go_to_obs():
    adata = cells(X_umap=Y)
    a = corank.assess_anndata(adata, "X_umap", key_added="corank")["X_umap"]
    assert_same_bits(a, corank.assess(X, Y))
    scores = a.pointwise().add_prefix("corank_umap_")
    assert adata.obs[scores.columns].equals(scores)
    assert adata.obs["corank_umap_misplaced"].tolist() == a.structure.misplaced.tolist()


def test_an_anndata_without_embeddings():
    with pytest.raises(corank.InputError, match="no embedding.*X_pca"):
        corank.assess_anndata(cells(X_pca=X))
    assert list(corank.assess_anndata(cells(X_pca=X), data="X")) == ["X_pca"]


def test_scorer_in_a_search():
    score = pickle.loads(pickle.dumps(corank.scorer("trustworthiness", k=5)))
    search = GridSearchCV(PCA(), {"n_components": [1, 6, 3]}, scoring=score, cv=2).fit(X)
    assert search.best_params_ == {"n_components": 6}
    expected = corank.trustworthiness(X[:40], PCA(1).fit(X[40:]).transform(X[:40]))
    close(search.cv_results_["split0_test_score"][0], expected)


def test_scorer_without_transform_and_for_errors():
    reducer = SpectralEmbedding(random_state=0)
    scores = cross_val_score(
        reducer, X, cv=[(np.arange(80), np.arange(80))], scoring=corank.scorer("mrre_intrusion")
    )
    close(scores, -corank.assess(X, reducer.fit_transform(X)).mrre_intrusion.at(12))
    with pytest.raises(corank.InputError, match="trustworthiness"):
        corank.scorer("trust")


def test_torch_tensors():
    torch = pytest.importorskip("torch", reason="torch is too large for the test extra")
    for dtype in (torch.float32, torch.bfloat16):
        tensor = torch.tensor(X, dtype=dtype, requires_grad=True)
        expected = corank.assess(tensor.detach().double().numpy(), Y, ties="random")
        assert_same_bits(corank.assess(tensor, torch.tensor(Y), ties="random"), expected)


def test_scorer_checks_its_options_at_once():
    for options in ({"metric": "cosin"}, {"embedding_metric": "l3"}, {"ties": "x"}, {"sample": 0}):
        with pytest.raises(corank.InputError):
            corank.scorer(**options)


def test_scorer_of_precomputed_distances():
    D, rows = cdist(X, X), np.arange(80)
    reducer = corank.reduce.Sammon(metric="precomputed")
    with pytest.raises(corank.InputError, match="among the test points"):
        cross_val_score(reducer, D, cv=2, scoring=corank.scorer(), error_score="raise")
    scores = cross_val_score(reducer, D, cv=[(rows, rows)], scoring=corank.scorer())
    close(scores, corank.assess(X, reducer.fit_transform(D)).auc)

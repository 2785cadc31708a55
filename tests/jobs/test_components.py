import json
import pickle
import tracemalloc
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import command
from pytest import approx
from scipy.sparse import csr_matrix
from scipy.sparse import random as sparse_random
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.neighbors import kneighbors_graph

import corank
from corank import InputError
from corank._components import centred

pytestmark = pytest.mark.usefixtures("in_empty_folder")
R_FILES = Path(__file__).parents[1] / "io" / "r"


def choose(data, **options):
    return corank.choose_components(data, progress=False, **options)


def planted(rank, noise=3.0, n=400, width=200, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, width))
    return signal, signal + noise * rng.normal(size=signal.shape)


def counts(n=400, genes=300):
    """Poisson counts, and the logarithms of their true rates."""
    rng = np.random.default_rng(0)
    logs = rng.normal(0, 1, genes) + 0.3 * rng.normal(size=(n, 4)) @ rng.normal(size=(4, genes))
    return rng.poisson(np.exp(logs)).astype(np.float32), logs


def logged(values):
    return np.log1p(1e4 * values / values.sum(axis=1, keepdims=True))


def recovered(points, truth):
    return (
        kneighbors_graph(points, 15).multiply(kneighbors_graph(truth, 15)).sum() / len(truth) / 15
    )


@pytest.mark.parametrize("rank", [2, 5, 9])
def test_it_finds_the_planted_rank_under_any_seed_and_order_of_the_rows(rank):
    _, X = planted(rank)
    found = choose(X)
    assert found.best == choose(X[::-1]).best
    assert {found.best, choose(X, seed=1).best} <= {rank, rank + 1}
    assert found.range[0] <= rank <= found.range[1] <= 2 * rank
    assert found.verdict.startswith(f"Use {found.best} components.")
    assert pickle.loads(pickle.dumps(found)).to_dict() == found.to_dict()


def test_more_than_fifty_are_tried_where_fifty_are_too_few():
    assert choose(planted(75, noise=1, n=600, width=400)[1]).best == 75


def test_the_prediction_is_that_of_the_definition():
    _, X = planted(4, noise=1)
    X = X - X.mean(axis=0)
    fold_of_column = np.random.default_rng(0).permutation(200) % 5
    shared = dict.fromkeys([1, 2, 4], 0.0)
    for fold in range(5):
        held_out = X[:, fold_of_column == fold]
        scores = PCA(4, svd_solver="full").fit_transform(X[:, fold_of_column != fold])
        for width in shared:
            shared[width] += np.sum(held_out * (kneighbors_graph(scores[:, :width], 15) @ held_out))
    expected = np.array(list(shared.values())) / 15 / np.sum(X**2)
    assert choose(X).to_frame().predicted[list(shared)].tolist() == approx(expected, rel=1e-3)


def test_of_counts_it_recovers_nearly_as_many_true_neighbours_as_any_width():
    values, truth = counts()
    found = choose(anndata.AnnData(csr_matrix(values)))
    scores = PCA(50, random_state=0).fit_transform(logged(values))
    truth -= truth.mean(axis=1, keepdims=True)
    shares = {width: recovered(scores[:, :width], truth) for width in range(1, 51)}
    assert shares[found.best] > 0.9 * max(shares.values()) > shares[50]
    assert found.notes == ["The data is the 300 genes of X, normalised and logged."]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["normal", "lognormal", "poisson"])
def test_noise_has_no_components(kind, seed):
    found = choose(getattr(np.random.default_rng(seed), kind)(size=(300, 120)))
    assert (found.best, found.range) == (0, (0, 0))
    assert found.verdict.startswith("No component can be told from noise")
    assert abs(found.agreement.at(12)) < 0.02


@pytest.mark.parametrize(("noise", "is_noise"), [(0.5, False), (9, True)])
def test_detail_is_called_noise_only_where_most_true_neighbours_are_lost(noise, is_noise):
    signal, X = planted(4, noise)
    found = choose(X)
    assert ("mostly noise" in found.verdict) == is_noise
    assert (recovered(PCA(found.best).fit_transform(X), signal) < 0.5) == is_noise


def test_sparse_and_dense_agree_also_without_the_products_of_all_columns(monkeypatch):
    values = logged(counts()[0])
    expected = choose(values, scale=True).predicted[:4]
    assert choose(csr_matrix(values), scale=True).predicted[:4] == approx(expected, rel=1e-3)
    monkeypatch.setattr(centred, "_MOST_FOR_PRODUCTS", 100)
    assert choose(csr_matrix(values), scale=True).predicted[:4] == approx(expected, rel=1e-3)


@pytest.mark.parametrize(("factor", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e8)])
def test_units_change_nothing(factor, offset):
    assert choose(planted(5)[1] * factor + offset).best == 5


@pytest.mark.slow
def test_sparse_data_stays_sparse():
    X = sparse_random(2000, 40_000, 0.002, "csr", np.float32, np.random.default_rng(0))
    choose(planted(2)[1])  # loads the kernels
    tracemalloc.start()
    choose(anndata.AnnData(X))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 2000 * 40_000 / 2


@pytest.mark.parametrize("mark", ["highly_variable", "loadings", "none"])
@pytest.mark.parametrize("is_scaled", [False, True])
def test_the_genes_are_chosen_and_scaled_as_for_the_files_own_pca(mark, is_scaled):
    values = logged(counts()[0])
    is_chosen = (np.arange(300) % 3 > 0) | (mark == "none")
    table = values[:, is_chosen]
    if is_scaled:
        table = ((table - table.mean(axis=0)) / table.std(axis=0, ddof=1)).clip(max=10)
    pca = PCA(20, svd_solver="full")
    cells = anndata.AnnData(csr_matrix(values), obsm={"X_pca": pca.fit_transform(table)})
    if mark == "loadings":
        cells.varm["PCs"] = np.zeros((300, 20))
        cells.varm["PCs"][is_chosen] = pca.components_.T
    elif mark == "highly_variable":
        cells.var["highly_variable"] = is_chosen
    cells.write_h5ad("cells.h5ad")
    found = choose(cells)
    assert found.predicted[:4] == approx(choose(table).predicted[:4], rel=1e-3)
    assert found.notes[0].endswith(f"{'scaled' if is_scaled else 'as they are'}: they give X_pca.")
    printed = json.loads(command("dimension cells.h5ad --json").stdout)
    assert printed["components"] == json.loads(json.dumps(found.to_dict()))
    assert printed["estimate"] == corank.intrinsic_dimension(cells).estimate
    assert command("dimension cells.h5ad").stdout.startswith(f"Use {found.best} components.")


def test_genes_that_do_not_give_the_components_are_only_assumed():
    cells = anndata.AnnData(logged(counts()[0]), obsm={"X_pca": planted(3)[1][:, :10]})
    assert "assumed" in choose(cells).notes[0]


@pytest.mark.parametrize(
    ("part", "words"),
    [("scaled", "30 genes of scale.data"), ("diet", "30 variable genes of X, scaled")],
)
def test_a_seurat_object_gives_the_genes_of_its_pca(part, words):
    found = choose(f"{R_FILES / 'components.rds'}::{part}")
    assert words in found.notes[0]
    assert found.notes[0].endswith("they give X_pca.")


def test_the_command_adds_the_components_for_a_wide_table_only():
    np.save("wide.npy", planted(3)[1])
    np.save("narrow.npy", planted(3)[1][:, :30])
    assert json.loads(command("dimension wide.npy --json").stdout)["components"]["best"] == 3
    assert "components" not in json.loads(command("dimension narrow.npy --json").stdout)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda X: X[:, :8], "too few columns"),
        (lambda X: np.c_[X[:, :8], np.ones((400, 50))], "8 of them vary"),
        (lambda X: X[:10], "10 points"),
        (lambda X: PCA(30).fit_transform(X), "as principal components are"),
        (lambda X: corank.Distances(pdist(X)), "no columns"),
        (
            lambda X: anndata.AnnData(
                obs=pd.DataFrame(index=map(str, range(400))), obsm={"X_pca": X}
            ),
            "no genes",
        ),
    ],
)
def test_data_without_columns_to_hold_out_is_pointed_to_the_dimension(make, cause):
    with pytest.raises(InputError, match=f"{cause}.*corank.intrinsic_dimension"):
        choose(make(planted(3)[1]))


def test_a_missing_value_among_the_genes_names_its_cell():
    cells = anndata.AnnData(planted(3)[1])
    cells.X[7, 3] = np.nan
    with pytest.raises(InputError, match="X has a missing or infinite value for the cell 7"):
        choose(cells)


def test_a_rare_group_is_signal():
    X = np.random.default_rng(0).normal(size=(700, 200))
    assert corank.choose_components(X).best == 0
    X[:21] += 3
    assert corank.choose_components(X).best == 1

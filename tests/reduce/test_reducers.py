import pickle
import shutil
import subprocess
import tracemalloc
import warnings
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import sparse
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.stats import spearmanr
from sklearn import decomposition
from sklearn.datasets import load_iris, load_wine, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import corank
from corank import CorankWarning, InputError, datasets
from corank.reduce import sammon
from corank.reduce import som as topography
from corank.reduce.autoencoder import Autoencoder
from corank.reduce.cca import CCA
from corank.reduce.ica import ICA
from corank.reduce.local_pca import LocalPCA
from corank.reduce.methods import embed, make, method_names
from corank.reduce.multiscale.estimator import MultiscaleEmbedding
from corank.reduce.pca import PCA
from corank.reduce.sammon import Sammon
from corank.reduce.som import SOM

OURS = [PCA, LocalPCA, ICA, Sammon, CCA, SOM, MultiscaleEmbedding, Autoencoder]
SURFACE = datasets.curved_surface(300).points


def quick(kind, **settings):
    return kind(**({"tol": 0.5} if kind is Autoencoder else {}) | settings)


def stress(delta, Y):
    return np.sum((delta - pdist(Y))[delta > 0] ** 2 / delta[delta > 0]) / delta.sum()


@pytest.mark.parametrize(
    "estimator",
    [
        *(kind() for kind in OURS[:-2]),
        MultiscaleEmbedding(steps_per_scale=3, climbing_steps=5),
        Autoencoder(n_hidden=4, max_iter=1),
        PCA(solver="svd", scale=True),
        Sammon(metric="precomputed"),
        CCA(metric="precomputed"),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore::UserWarning")  # the checks' data is Gaussian noise
@pytest.mark.slow
def test_scikit_learns_checks(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("kind", OURS)
@pytest.mark.filterwarnings("ignore:.*Gaussian")
@pytest.mark.slow
def test_seeded_and_reporting(kind):
    steps, state = [], np.random.get_state()[1].copy()  # noqa: NPY002
    fitted = quick(kind, n_components=2, progress=lambda done, total: steps.append(done <= total))
    Y = fitted.fit_transform(SURFACE)
    assert steps
    assert all(steps)
    assert_array_equal(quick(kind, n_components=2).fit_transform(SURFACE), Y)
    assert_allclose(
        pickle.loads(pickle.dumps(fitted.set_params(progress=False))).transform(SURFACE), Y
    )
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.parametrize("kind", OURS)
def test_bad_input(kind):
    with pytest.raises(InputError, match="4 components .* only 3 features"):
        kind(4).fit(SURFACE)
    with pytest.raises(InputError, match="same point"):
        kind(2).fit(np.full((40, 3), 0.1))
    with pytest.raises(InputError, match="NaN .* row 300, column 1"):
        kind(2).fit(np.r_[SURFACE, [[0, np.nan, 0]]])
    with pytest.raises(InputError, match="n_components"):
        kind(0).fit(SURFACE)


@pytest.mark.parametrize(
    "estimator",
    [
        Sammon(max_iter=3),
        CCA(n_epochs=1),
        LocalPCA(max_iter=1),
        ICA(max_iter=1),
        SOM(max_iter=5),
        Autoencoder(max_iter=1),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:.*Gaussian")
def test_a_run_that_has_not_converged_says_so(estimator):
    with pytest.warns(ConvergenceWarning, match="has not converged"):
        estimator.fit(datasets.sphere(300).points)
    assert not estimator.converged_


@pytest.mark.parametrize(
    ("solver", "scale"), [*product(["svd", "covariance", "auto"], [False, True])]
)
@pytest.mark.parametrize("shape", [(200, 7), (20, 50), (260, 300)])
@pytest.mark.slow
def test_pca_is_scikit_learns(solver, scale, shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape) * rng.uniform(1, 5, shape[1]) + 100
    X[:, 3] = 0.1
    peer = decomposition.PCA(3, svd_solver="full")
    expected = peer.fit_transform(StandardScaler(with_std=scale).fit_transform(X))
    for values in (X, sparse.csr_array(X)):
        ours = PCA(3, solver=solver, scale=scale)
        assert_allclose(ours.fit_transform(values), expected, atol=1e-6)
        assert_allclose(ours.explained_variance_ratio_, peer.explained_variance_ratio_)


def test_pcas_error_is_the_sum_of_the_eigenvalues_left_out():
    X = datasets.linear_example().points
    eigenvalues = np.linalg.eigvalsh(np.cov(X.T, bias=True))
    assert PCA(2).fit(X).reconstruction_error(X) == approx(eigenvalues[:3].sum())
    whole = PCA(5, scale=True).fit(X)
    assert_allclose(whole.inverse_transform(whole.transform(X)), X, atol=1e-12)
    numbers = [PCA(rule).fit(X).n_components_ for rule in ("variance", "bic", "minka", 0.7)]
    assert numbers == [5, 2, 2, 2]
    with pytest.raises(InputError, match="rules are: variance, elbow"):
        PCA("scree").fit(X)


@pytest.mark.slow
def test_online_pca_equals_batch_and_needs_no_copy(tmp_path):
    X = (np.random.default_rng(0).normal(size=(400_000, 50)) * np.arange(1, 51) + 1e4).astype("f4")
    online = PCA(3)
    for batch in np.split(X[:5000], [1, 2, 11, 700]):
        online.partial_fit(batch)
    assert_allclose(online.components_, PCA(3, solver="svd").fit(X[:5000]).components_, atol=1e-9)
    np.save(tmp_path / "x.npy", X)
    tracemalloc.start()
    Y = embed(corank.read(tmp_path / "x.npy"), "pca", scale=True).coordinates
    assert tracemalloc.get_traced_memory()[1] < X.nbytes
    tracemalloc.stop()
    assert Y.shape == (400_000, 2)


def test_local_pca_is_pca_in_each_region():
    local = LocalPCA(n_regions=7).fit(SURFACE)
    Y, errors = local.transform(SURFACE), 0
    for region in range(7):
        members = SURFACE[local.labels_ == region]
        peer = decomposition.PCA(2).fit(members)
        assert pdist(Y[local.labels_ == region]) == approx(pdist(peer.transform(members)))
        errors += np.sum((peer.inverse_transform(peer.transform(members)) - members) ** 2)
    assert np.sum((local.inverse_transform(Y) - SURFACE) ** 2) == approx(errors)
    assert local.reconstruction_error(SURFACE) == approx(errors / 300)
    one = LocalPCA(n_regions=1).fit(SURFACE)
    assert one.reconstruction_error(SURFACE) == approx(
        PCA().fit(SURFACE).reconstruction_error(SURFACE)
    )


@pytest.mark.slow
def test_a_large_autoencoder_beats_pca_too():
    X = datasets.curved_surface(20_000).points
    network = Autoencoder(tol=0.05).fit(X)
    assert network.network_.solver == "adam"
    assert network.reconstruction_error(X) < PCA().fit(X).reconstruction_error(X) / 10


@pytest.mark.parametrize(
    ("sources", "channels", "noise"), [(2, 2, 0), (3, 3, 0), (3, 4, 0.02), (3, 8, 0), (4, 12, 0.05)]
)
def test_ica_counts_the_sources(sources, channels, noise):
    rng = np.random.default_rng(sources + channels)
    S = rng.uniform(-1, 1, (2000, sources))
    X = S @ rng.normal(size=(sources, channels)) + rng.normal(0, noise, (2000, channels))
    ica = ICA().fit(X)
    assert ica.n_components_ == sources
    assert abs(np.corrcoef(S.T, ica.transform(X).T)[:sources, sources:]).max(axis=1).min() > 0.97
    assert ica.reconstruction_error(X) <= channels * noise**2 + 1e-20


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.slow
def test_ica_allows_one_gaussian_source_and_no_more(seed):
    rng = np.random.default_rng(seed)
    S, mixing = rng.laplace(size=(2000, 4)), rng.normal(size=(4, 4))
    S[:, 0] = rng.normal(size=2000)
    assert ICA(4).fit(S @ mixing).non_gaussianity_[2] > 8
    S[:, 1] = rng.normal(size=2000)
    with pytest.warns(CorankWarning, match="2 of the 4 sources are too close to Gaussian"):
        ICA(4).fit(S @ mixing)


def test_sammon_reaches_the_published_stress_on_iris():
    X = np.unique(load_iris().data, axis=0)
    fitted = Sammon().fit(X)
    assert fitted.stress_ == approx(stress(pdist(X), fitted.embedding_))
    assert fitted.stress_ < 0.003961  # R's MASS reaches 0.004015
    for given in (corank.Distances(pdist(X)), corank.Distances(squareform(pdist(X)))):
        assert Sammon().fit(given).stress_ == approx(fitted.stress_, rel=1e-3)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="eurodist comes with R")
def test_sammon_reaches_the_published_stress_on_eurodist():
    text = subprocess.check_output(["Rscript", "-e", "cat(eurodist)"], text=True)
    assert Sammon().fit(corank.Distances(np.array(text.split(), float))).stress_ < 0.009399


@pytest.mark.parametrize(("metric", "p"), [("euclidean", 3), ("cityblock", 2), ("chebyshev", 1)])
def test_sammon_ends_at_a_minimum_of_the_literal_stress(metric, p, monkeypatch):
    monkeypatch.setattr(sammon, "_COLUMNS", 96)
    monkeypatch.setattr(sammon, "KEPT_BYTES", 40_000)
    X = np.random.default_rng(0).normal(size=(210, 6))
    fitted, delta = Sammon(p, metric=metric, tol=1e-9).fit(X), pdist(X, metric)
    Y = fitted.embedding_
    assert fitted.stress_ == approx(stress(delta, Y))
    for nudge in np.random.default_rng(1).normal(0, 1e-4, (20, *Y.shape)):
        assert stress(delta, Y + nudge) > fitted.stress_


def test_sammon_places_a_new_point_at_its_own_least_stress():
    fitted = Sammon().fit(SURFACE[:-5])
    for delta, place in zip(
        cdist(SURFACE[-5:], SURFACE[:-5]), fitted.transform(SURFACE[-5:]), strict=True
    ):

        def own(y, delta=delta):
            return np.sum((delta - np.linalg.norm(fitted.embedding_ - y, axis=1)) ** 2 / delta)

        assert minimize(own, place + 0.2).x == approx(place, abs=1e-3)


@pytest.mark.parametrize("kind", [Sammon, CCA])
def test_flat_data_keeps_its_distances_with_duplicates_and_new_points(kind):
    rng = np.random.default_rng(0)
    X = rng.random((260, 2)) @ rng.normal(size=(2, 7))
    known = np.r_[X[:200], X[:30]]
    for factor, given in ((1, False), (1e-150, False), (1e160, False), (1, True)):
        fitted = kind(metric="precomputed" if given else "euclidean")
        Y = fitted.fit_transform(cdist(known, known) if given else known * factor) / factor
        new = fitted.transform(cdist(X[200:], known) if given else X[200:] * factor) / factor
        assert_array_equal(Y[200:], Y[:30])
        assert np.median(abs(pdist(np.r_[Y[:200], new]) - pdist(X))) < 1e-4
        assert_allclose(pdist(np.r_[Y[:200], new]), pdist(X), atol=0.05)


@pytest.mark.parametrize(
    "estimator", [Sammon(max_iter=2), CCA(n_epochs=2), CCA(n_epochs=2, n_neighbors=8)], ids=repr
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.slow
def test_memory_is_linear_and_threads_change_nothing(estimator):
    X = np.random.default_rng(0).normal(size=(9000, 5))
    alone = estimator.set_params(n_jobs=1).fit_transform(X)
    tracemalloc.start()
    assert_array_equal(estimator.set_params(n_jobs=2).fit_transform(X), alone)
    assert tracemalloc.get_traced_memory()[1] < 9000**2 * 1.5  # a condensed matrix needs 4 a pair
    tracemalloc.stop()


@pytest.mark.parametrize("n", [800, 1600])
@pytest.mark.slow
def test_cca_on_a_graph_unrolls_the_roll(n):
    X, latent = datasets.swiss_roll(n + 100)
    fitted = CCA(n_neighbors=8).fit(X[:n])
    Y = np.r_[fitted.embedding_, fitted.transform(X[n:])]
    assert spearmanr(pdist(Y), pdist(latent)).statistic > 0.99
    assert spearmanr(pdist(Y[n:]), pdist(latent[n:])).statistic > 0.99
    assert spearmanr(pdist(PCA().fit_transform(X)), pdist(latent)).statistic < 0.6


def test_the_maps_measures_tell_whether_its_dimension_suits():
    rng = np.random.default_rng(0)
    square = np.c_[rng.random((4000, 2)), 0.001 * rng.random(4000)]
    chain, sheet, block = (SOM(p, shape=side).fit(square) for p, side in ((1, 64), (2, 8), (3, 4)))
    margin = 3 * abs(sheet.topographic_product())
    assert chain.topographic_product() < -margin
    assert block.topographic_product() > margin
    assert sheet.topographic_function(square)[0] == 0
    assert chain.topographic_function(square)[5] > 0.5
    assert_array_equal(sheet.predict(square), cdist(square, sheet.prototypes_).argmin(axis=1))
    assert_array_equal(
        sheet.inverse_transform(sheet.transform(square)), sheet.prototypes_[sheet.predict(square)]
    )


def test_topographic_measures_equal_their_definitions():
    rng = np.random.default_rng(0)
    grid, weights = rng.permutation(40)[:9, None] ** 3, rng.normal(size=(9, 3))
    in_data, on_grid, logs = cdist(weights, weights), cdist(grid, grid), []
    for j, k in product(range(9), range(1, 9)):
        a, v = np.argsort(on_grid[j])[1 : k + 1], np.argsort(in_data[j])[1 : k + 1]
        q1, q2 = in_data[j, a] / in_data[j, v], on_grid[j, a] / on_grid[j, v]
        logs.append(np.log(np.prod(q1 * q2) ** (1 / (2 * k))))
    assert topography.product(weights, grid) == approx(np.mean(logs))
    # A chain of four that the data joins as 1-0-3-2: one fold of three steps, and one tear.
    found = topography.function(np.array([[0, 1], [3, 0], [2, 3]]), np.arange(4)[:, None])
    assert found == {-3: 0, -2: 0.5, -1: 0.5, 0: 1, 1: 0.5, 2: 0.5, 3: 0}


@pytest.mark.parametrize("name", [name for name in method_names() if name != "umap"])
@pytest.mark.slow
def test_every_method_by_name(name):
    settings = {"autoencoder": {"tol": 0.5}, "ica": {"n_components": 2}}.get(name, {})
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        found = embed(SURFACE[:150], name.upper().replace("-", "_"), **settings)
    assert type(found.estimator) is type(make(name))
    assert corank.assess(SURFACE[:150], found.coordinates).auc > 0.3


@pytest.mark.parametrize("name", ["multiscale", "sammon", "cca", "isomap", "mds", "tsne"])
@pytest.mark.slow
def test_methods_for_distances(name):
    X = SURFACE[:100]
    for data, metric in ((corank.Distances(pdist(X)), "euclidean"), (X, "l1"), (X, "chebyshev")):
        Y = embed(data, name, metric=metric).coordinates
        assert corank.assess(data, Y, metric=metric).auc > 0.5


BLOBS = make_blobs(90, 3, cluster_std=0.1, random_state=0)[0]


@pytest.mark.parametrize(
    ("data", "method", "options", "message"),
    [
        (BLOBS, "isomap", {}, "3 pieces, of 30, 30, 30 points"),
        (BLOBS, "isomap", {"n_neighbors": None, "radius": 1}, "within 1 falls into 3 pieces"),
        (BLOBS, "lle", {}, "3 pieces"),
        (BLOBS, "cca", {"n_neighbors": 5}, "3 pieces"),
        (BLOBS, "isomap", {"n_neighbors": 90}, "from 1 to 89"),
        (BLOBS, "mds", {"n_components": 4}, "only 3 features"),
        (np.eye(9), "tsne", {"n_components": 4}, "at most 3"),
        (BLOBS, "tsne", {"perplexity": 200}, "perplexity"),
        (BLOBS, "tsne", {"perplexty": 20}, "no setting 'perplexty'"),
        (BLOBS, "pca", {"metric": "cosine"}, "use one of: multiscale, cca"),
        (corank.Distances(pdist(BLOBS)), "som", {}, "For given distances"),
        (BLOBS, "som", {"shape": 100}, "at most 5,000 units"),
        (BLOBS, "local-pca", {"n_regions": 40}, "40 regions need 3 points each"),
        (np.ones((20, 3)), "tsne", {}, "same point"),
        (BLOBS, "pcb", {}, "The names are: pca, "),
        (np.arange(2e6).reshape(-1, 2), "mds", {}, "mds of 1,000,000 points needs about 56,000"),
        (np.arange(2e6).reshape(-1, 2), "kernel-pca", {}, "GB of memory"),
    ],
)
def test_refusals_come_before_the_work(data, method, options, message):
    with pytest.raises(InputError, match=message):
        embed(data, method, **options)


def test_a_scaled_reduction_places_points_in_their_own_units():
    X = load_wine().data
    for name in ("pca", "sammon", "som", "kernel-pca"):
        found = embed(X, name, scale=True)
        assert_allclose(found.estimator.transform(X), found.coordinates, atol=1e-4)
    Z = StandardScaler().fit_transform(X)
    assert embed(X, "pca", scale=True).facts()["reconstruction_error"] == approx(
        PCA().fit(Z).reconstruction_error(Z)
    )
    assert make("kernel-pca").kernel == "rbf"
    assert embed(X[:40], "tsne", n_components=4, method="exact").coordinates.shape == (40, 4)


def test_awkward_data():
    rng = np.random.default_rng(2)
    S = np.c_[rng.uniform(-1, 1, 2000), rng.laplace(size=2000), rng.normal(size=2000)]
    for units in ([1, 1, 1], [1, 1, 1e-7]):
        X = S @ rng.normal(size=(3, 3)) * units
        assert abs(np.corrcoef(S.T, ICA().fit_transform(X).T)[:3, 3:]).max(axis=1).min() > 0.98
    corners = rng.integers(0, 2, (600, 3)) * 1.0
    local = LocalPCA().fit(corners)
    assert_allclose(local.inverse_transform(local.transform(corners).round(8)), corners, atol=1e-6)
    D = squareform(pdist(SURFACE[:60]))
    D[0, 50] = D[50, 0] = 0
    fitted = Sammon(metric="precomputed").fit(D)
    assert fitted.stress_ == approx(stress(squareform(D), fitted.embedding_))
    wine = load_wine().data
    linear = PCA().fit(wine).reconstruction_error(wine)  # a 6,000th of the variance
    assert Autoencoder().fit(wine).reconstruction_error(wine) < 1.05 * linear


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("corank.reduce.methods.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"corank\[umap\]"):
        make("umap")


@pytest.mark.parametrize("method", ["tsne", "mds", "kernel-pca", "isomap", "lle"])
@pytest.mark.slow
def test_other_libraries_get_centred_data_of_ordinary_scale(method):
    X = datasets.swiss_roll(150).points
    settings = {"max_iter": 300} if method == "tsne" else {}
    with warnings.catch_warnings(action="error", category=FutureWarning):
        plain = corank.reduce.embed(X, method, **settings)
    assert not hasattr(plain.estimator, "steps")
    expected = corank.assess(X, plain.coordinates).auc
    for shift, unit in (([1.7e9, 0, 0], 1), (0, 1e-25), (0, 1e40)):
        found = corank.reduce.embed(X * unit + shift, method, **settings)
        assert corank.assess(X, found.coordinates).auc == approx(expected, abs=0.04)
        if method in ("mds", "isomap"):  # whose coordinates are in the data's units
            assert pdist(found.coordinates) / unit == approx(pdist(plain.coordinates), abs=1e-3)
        if method in ("isomap", "kernel-pca"):
            size = abs(found.coordinates).max()
            again = found.estimator.transform(X * unit + shift)
            assert again / size == approx(found.coordinates / size, abs=1e-6)


@pytest.mark.filterwarnings("ignore::corank.CorankWarning")
@pytest.mark.parametrize("odds", [0.1, 0.2, 0.3])
def test_ica_warns_just_where_it_rests_on_a_mixture(odds):
    rng = np.random.default_rng(0)
    for seed in range(6):
        S = 1.0 * (rng.random((2000, 3)) < odds)
        with warnings.catch_warnings(record=True, action="always") as caught:
            found = ICA(3, random_state=seed).fit_transform(S @ rng.normal(size=(3, 3)))
        is_parted = abs(np.corrcoef(S.T, found.T)[:3, 3:]).max(axis=1).min() > 0.95
        assert is_parted != any(one.category is ConvergenceWarning for one in caught)

import json

import numpy as np
import pytest
from pytest import approx
from scipy import sparse, stats
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA

import corank
from corank import InputError, datasets, intrinsic_dimension
from corank.dimension import cloud, linear, survey
from corank.dimension import survey as growth


def spectrum_of(X):
    return linear.Spectrum.of(np.linalg.eigvalsh(np.cov(X.T)), *X.shape)


def unit_sphere(rng, n, d):
    X = rng.normal(size=(n, d + 1))
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def flat_torus(rng, n, d):
    angles = rng.uniform(0, 2 * np.pi, (n, d))
    return np.c_[np.cos(angles), np.sin(angles)]


MANIFOLDS = {
    "line": (1, lambda rng: rng.random((600, 1)) @ np.ones((1, 4))),
    "ribbon": (2, lambda rng: rng.random((1500, 2)) * [10, 1]),
    "beam": (4, lambda rng: rng.random((1500, 4)) * [3, 1, 1, 1]),
    "pipe": (3, lambda rng: np.c_[unit_sphere(rng, 1500, 2), 6 * rng.random(1500)]),
    "roll": (2, lambda rng: datasets.swiss_roll(1000).points),
    "torus": (3, lambda rng: flat_torus(rng, 1500, 3)),
    "sphere": (7, lambda rng: unit_sphere(rng, 1500, 7)),
    "network": (6, lambda rng: np.tanh(rng.normal(size=(1500, 6)) @ rng.normal(size=(6, 40)) / 2)),
    "cube": (12, lambda rng: rng.random((1500, 12)) @ stats.ortho_group.rvs(30, 1, rng)[:12]),
    "noisy plane": (
        8,
        lambda rng: (
            rng.normal(size=(900, 8)) @ rng.normal(size=(8, 40)) + rng.normal(0, 0.3, (900, 40))
        ),
    ),
    "clusters": (40, lambda rng: make_blobs(1500, 40, centers=6, random_state=1)[0]),
}


@pytest.mark.parametrize("name", MANIFOLDS)
@pytest.mark.slow
def test_known_manifolds(name):
    truth, make = MANIFOLDS[name]
    found = intrinsic_dimension(make(np.random.default_rng(5)))
    assert found.estimate == truth
    assert found.range[0] <= truth <= found.range[1]
    assert found.plateau is not None


@pytest.mark.parametrize(("n", "seed"), [(600, 0), (1000, 1), (2500, 2)])
@pytest.mark.slow
def test_noise_in_twenty_dimensions_is_seen_through(n, seed):
    for make, truth in ((datasets.sphere, 2), (datasets.helix, 1)):
        found = intrinsic_dimension(make(n, n_features=20, seed=seed).points)
        assert found.estimate == truth
        assert found.methods["twonn"] > 8
        assert "taken for noise" in found.verdict


def test_a_dimension_that_falls_at_every_scale_has_no_plateau():
    X = np.random.default_rng(0).normal(size=(1500, 30)) / np.arange(1, 31)
    found = intrinsic_dimension(X)
    assert found.plateau is None
    assert "no plateau" in found.verdict
    assert found.range[1] - found.range[0] >= 2


@pytest.mark.slow
def test_the_slides_linear_example():
    spectra = [spectrum_of(datasets.linear_example(seed=seed).points) for seed in range(50)]
    assert np.mean([s.values for s in spectra], 0) == approx(
        [0.824, 0.236, 0.1, 0.1, 0.1], abs=0.01
    )
    answers = {name: [rule(s) for s in spectra] for name, rule in linear.RULES.items()}
    assert set(answers["variance"]) == {5}
    assert set(answers["bic"]) == set(answers["minka"]) == {2}
    assert 35 <= answers["aic"].count(2) < 50

    found = intrinsic_dimension(datasets.linear_example(noise=0.1).points)
    assert found.spectrum == approx([0.734, 0.146, 0.01, 0.01, 0.01], rel=0.12)
    assert {found.methods[name] for name in linear.RULES} == {2}
    assert found.estimate == intrinsic_dimension(datasets.linear_example().points).estimate == 2


@pytest.mark.parametrize("seed", range(12))
def test_minka_agrees_with_scikit_learn_and_the_criteria_with_the_likelihood(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(80, 12)) * np.r_[3, 1 + 1.2 * rng.random(5), np.ones(6)]
    spectrum = spectrum_of(X)
    assert linear.by_minka(spectrum) == PCA("mle").fit(X).n_components_
    p = np.arange(1, 12)
    likelihood = np.array([PCA(k).fit(X).score(X) * 80 for k in p])
    parameters = 12 * p - p * (p - 1) / 2
    # scikit-learn's score mixes the divisors N and N - 1, which adds the same to each.
    assert linear.by_aic(spectrum) == p[np.argmax(likelihood - parameters)]
    assert linear.by_bic(spectrum) == p[np.argmax(likelihood - parameters * np.log(80) / 2)]
    assert linear.by_variance(spectrum, 0.8) == PCA(0.8).fit(X).n_components_


def test_estimators_equal_their_definitions():
    X = unit_sphere(np.random.default_rng(0), 200, 4)
    found, r = intrinsic_dimension(X), np.sort(cdist(X, X))[:, 1:]
    assert found.methods["mle"] == approx(19 * 200 / np.log(r[:, 19:20] / r[:, :19]).sum())
    x, y = np.sort(np.log(r[:, 1] / r[:, 0]))[:180], -np.log(1 - np.arange(1, 181) / 200)
    assert found.methods["twonn"] == approx(np.linalg.lstsq(x[:, None], y)[0][0])
    small, large = np.median(r[:, 9]), np.median(r[:, 19])
    slope = np.log(np.sum(r <= large) / np.sum(r <= small)) / np.log(large / small)
    assert found.methods["correlation"] == approx(slope, rel=0.01)
    assert found.curve.radius == approx(np.median(r[:, found.curve.k - 1], axis=0))
    # (r_k / r_2k)^d follows a beta law.
    ratios, grid = r[:, 3] / r[:, 7], np.arange(2, 7, 0.001)[:, None]
    density = stats.beta.logpdf(ratios**grid, 4, 4) + np.log(grid * ratios ** (grid - 1))
    assert found.to_frame().gride[8] == approx(grid[density.sum(axis=1).argmax(), 0], abs=0.001)


@pytest.mark.parametrize("d", [3, 30, 120])
@pytest.mark.slow
def test_calibration_and_angles_hold_where_plain_ratios_fall_short(d):
    found = intrinsic_dimension(np.random.default_rng(d).normal(size=(1000, d)))
    assert found.curve.calibrated[2:] == approx(d, rel=0.06)
    assert found.methods["angles"] == approx(d, rel=0.05)
    assert d < 30 or found.methods["mle"] < 0.8 * d


@pytest.mark.slow
def test_copies_constant_columns_units_and_layouts_change_nothing():
    X = datasets.sphere(400, n_features=8).points
    plain = intrinsic_dimension(X)
    for other in (
        np.r_[X, X[:150], X[:150], X[[0] * 900]],
        np.r_[X, X.astype(np.float32)],
        np.c_[X, np.full(400, 0.1), np.zeros(400)],
        X * 1e200,
        X * 1e-200,
        X + 1e4,
        sparse.csr_array(X),
    ):
        found = intrinsic_dimension(other)
        assert (found.estimate, found.range) == (plain.estimate, plain.range)
        assert found.methods == approx(plain.methods, rel=1e-6)
    assert intrinsic_dimension(X * 1024).curve.radius == approx(1024 * plain.curve.radius)
    assert plain.spectrum == approx(PCA().fit(X).explained_variance_)
    assert intrinsic_dimension(X, n_jobs=1).to_dict() == plain.to_dict()


@pytest.mark.slow
def test_distances_and_other_metrics():
    X = datasets.sphere(300, n_features=6).points
    plain, given = (
        intrinsic_dimension(X),
        intrinsic_dimension(corank.Distances(pdist(np.r_[X, X[:9]]))),
    )
    assert given.estimate == plain.estimate == 2
    assert given.spectrum == approx(plain.spectrum)
    assert given.curve.angles == approx(plain.curve.angles, rel=0.05, nan_ok=True)
    assert (
        intrinsic_dimension(
            np.random.default_rng(0).normal(size=(500, 4)), metric="cosine"
        ).estimate
        == 3
    )
    assert (
        intrinsic_dimension(np.random.default_rng(0).random((500, 3)), metric="manhattan").estimate
        == 3
    )


def test_large_data_is_sampled_and_says_so(monkeypatch):
    monkeypatch.setattr(cloud, "MOST_POINTS", 1000)
    monkeypatch.setattr(cloud, "SPECTRUM_SIDE", 500)
    monkeypatch.setattr(survey, "MOST_ROWS", 300)
    X = datasets.swiss_roll(1500).points
    for found in (intrinsic_dimension(X), intrinsic_dimension(corank.Distances(pdist(X)))):
        assert (found.estimate, found.n_points) == (2, 1500)
        assert "Read from a sample" in found.notes[0]


@pytest.mark.parametrize(
    "X",
    [
        np.eye(40),
        np.indices((20, 20)).reshape(2, -1).T,
        np.arange(5.0),
        np.arange(300),
        np.random.default_rng(0).normal(size=(30, 2000)),
        np.random.default_rng(0).integers(0, 2, (300, 6)),
        *(np.random.default_rng(n).normal(size=(n, 3)) for n in (5, 7, 8, 15, 16, 17)),
    ],
)
def test_every_answer_is_finite_or_has_a_reason(X):
    found = intrinsic_dimension(X)
    most = found.n_features if "at least" in found.verdict else len(found.spectrum)
    assert 1 <= found.range[0] <= found.estimate <= found.range[1] <= most
    for name, value in found.methods.items():
        assert (name in found.reasons) if value is None else (0 < value < np.inf)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["estimate"] == found.estimate
    assert found.verdict.split()[:3] == repr(found).split()[:3]


@pytest.mark.parametrize(
    ("d", "repeats", "noise"), [(5, 5, 0.01), (10, 4, 0.01), (10, 6, 0.05), (3, 2, 1e-4)]
)
@pytest.mark.slow
def test_repeated_measurements_count_once(d, repeats, noise):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(300, d)), repeats, axis=0)
    found = intrinsic_dimension(X + rng.normal(0, noise, X.shape))
    assert found.estimate == d
    assert "300 were kept" in found.notes[0]


@pytest.mark.slow
def test_outliers_redundant_columns_and_rounding():
    G = np.random.default_rng(0).normal(size=(600, 5))
    assert intrinsic_dimension(np.r_[G, [[99999999, 0, 0, 0, 0]]]).estimate == 5
    rounded = intrinsic_dimension(corank.Distances(pdist(G).round(4)))
    assert rounded.methods["bic"] == rounded.methods["minka"] == 5
    bent = intrinsic_dimension(G, metric="manhattan")
    assert bent.methods["angles"] > bent.estimate == 5 >= bent.range[0] >= 4
    X = G[:, :2] @ G[:2, [0, 1, 2, 3, 4] * 2] + np.random.default_rng(1).normal(0, 0.1, (600, 10))
    assert linear.by_bic(spectrum_of(X - X.mean(axis=1, keepdims=True))) == 2


def test_a_floor_of_noise_is_seen_in_given_distances_too():
    assert (
        intrinsic_dimension(
            corank.Distances(pdist(datasets.linear_example(500, noise=0.1).points))
        ).estimate
        == 2
    )


def test_lattices_have_their_dimension():
    assert intrinsic_dimension(np.indices((30, 30)).reshape(2, -1).T).estimate == 2
    assert intrinsic_dimension(np.arange(500)[:, None] * [1, 2, 3]).estimate == 1
    assert np.isnan(growth.two_nn(np.ones((50, 2))))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.ones((50, 3)), {}, "same point"),
        (corank.Distances(np.zeros((9, 9))), {}, "same point"),
        (np.eye(3)[[0, 1, 2] * 9], {}, "3 distinct points"),
        (np.r_[np.eye(9), np.full((1, 9), np.nan)], {}, "NaN .* row 9"),
        (np.eye(9), {"variance": 95}, "share of the variance"),
    ],
)
def test_bad_input(X, options, message):
    with pytest.raises(InputError, match=message):
        intrinsic_dimension(X, **options)

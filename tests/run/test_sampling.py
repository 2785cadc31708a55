import json

import numpy as np
import pytest
from helpers import assert_literal, assert_same_bits, close, example
from numpy.testing import assert_allclose
from oracle import Oracle
from pytest import approx
from scipy import stats

import corank
from corank._core.measures.intervals import margins

X, Y = example(600, 8)


@pytest.mark.parametrize("up_to_k", [None, 30])
@pytest.mark.slow
def test_sampled_rows_are_ranked_against_all_points(up_to_k):
    a = corank.assess(X, Y, sample=70, seed=3, up_to_k=up_to_k, weights=[(2, 1)])
    assert (a.exact, a.n_sampled, a.n_points, a.seed, len(set(a.rows))) == (False, 70, 600, 3, 70)
    assert_literal(a, Oracle.of(X, Y, rows=a.rows), [1, 30], [(1, 1), (2, 1)])
    assert a.pointwise().index.tolist() == a.rows.tolist()


def test_the_seed_alone_chooses_the_rows():
    a, b = (corank.assess(X, Y, sample=50, n_jobs=jobs) for jobs in (1, 3))
    assert_same_bits(a, b)
    assert set(a.rows) < set(corank.assess(Y, X, sample=80).rows)
    assert set(a.rows) != set(corank.assess(X, Y, sample=50, seed=1).rows)


def test_a_sample_of_everything_is_exact():
    for options in ({"sample": 600}, {"sample": 10**6}, {"tolerance": 1e-9}):
        assert_same_bits(corank.assess(X, Y, **options), corank.assess(X, Y))


@pytest.mark.parametrize("up_to_k", [None, 37])
def test_every_interval_comes_from_the_rows_own_terms(up_to_k):
    data, n = example(90), 90
    a = corank.assess(*data, sample=35, k=[7, 37], weights=[(2, 0.5)], up_to_k=up_to_k)
    singles = [Oracle.of(*data, rows=[row]) for row in a.rows]

    def check(curve, K, terms):
        found = margins(np.array(terms), n)
        lowest = -np.inf if curve.name in ("r_nx", "lcmc", "b_nx") else 0
        reach = np.array([-found.below, found.above])
        expected = np.clip(np.mean(terms) + reach, lowest, 1)
        assert_allclose(curve.interval(K), expected, atol=1e-6, err_msg=f"{curve.name} at {K}")

    for K in (1, 7, 37) if up_to_k else (1, 7, 37, 60, 88):
        values = [one.at(K) for one in singles]
        for name in values[0]:
            check(getattr(a, name), K, [one[name] for one in values])
        for v, w in ((0, 0), (1, 1), (2, 0.5)):
            intrusions, extrusions = zip(*(one.weighted(K, v, w) for one in singles), strict=True)
            check(a.w_lt(v, w), K, intrusions)
            check(a.w_ut(v, w), K, extrusions)
    for L in (7, 37, 60):
        check(a.recall(7), L, [one.recall(7)[L - 1] for one in singles])


def test_without_skew_it_is_students_interval_with_the_correction():
    terms = np.r_[-np.arange(1.0, 21), np.arange(1.0, 21)]
    found = margins(terms, 100)
    close([found.below, found.above], stats.t.ppf(0.975, 39) * stats.sem(terms) * np.sqrt(0.6))


def coverage(population, m, runs=4000):
    rng = np.random.default_rng(0)
    samples = np.array([rng.choice(population, m, replace=False) for _ in range(runs)]).T
    found, error = (
        margins(samples, len(population), worst=0),
        samples.mean(axis=0) - population.mean(),
    )
    return (-found.above <= error) & (error <= found.below), found.holds


@pytest.fixture(scope="module")
def nearly_perfect():
    """Trustworthiness near 1, but for one point in fifty."""
    rng = np.random.default_rng(0)
    data = rng.random((4000, 2))
    embedding = data + 0.002 * rng.normal(size=data.shape)
    embedding[:80] = rng.random((80, 2))
    return data, embedding


@pytest.mark.parametrize("m", [300, 1000, 3000])
@pytest.mark.slow
def test_intervals_cover_easy_and_skewed_scores(m, nearly_perfect):
    easy, skewed = (
        corank.assess(*example(4000)).pointwise(),
        corank.assess(*nearly_perfect).pointwise(),
    )
    assert stats.skew(skewed["trustworthiness"]) < -5
    for population in (*easy.to_numpy().T, *skewed.to_numpy().T):
        assert 0.93 <= coverage(population, m)[0].mean() <= 0.97


def test_where_intervals_cannot_cover_they_say_so():
    population = 1 - np.random.default_rng(0).exponential(0.001, 20_000)
    population[:20] = 0.5
    covered, holds = coverage(population, 300)
    assert covered.mean() < 0.6
    assert not holds.any()


@pytest.mark.slow
def test_intervals_between_the_grids_sizes_cover_too():
    exact = corank.assess(X, Y)
    runs = [corank.assess(X, Y, sample=100, seed=seed, n_jobs=1) for seed in range(150)]
    found = [
        (getattr(a, name).interval(K), getattr(exact, name).at(K))
        for a in runs
        for name in ("r_nx", "trustworthiness", "b_nx", "mrre_extrusion")
        for K in (22, 90, 345)
    ]
    assert np.mean([low <= value <= high for (low, high), value in found]) == approx(0.95, abs=0.02)


def test_the_output_says_what_was_sampled_and_what_is_in_doubt(nearly_perfect):
    a = corank.assess(*nearly_perfect, sample=40)
    text, (entry,) = " ".join(repr(a).split()), a.to_dict()["embeddings"]
    assert "Sampled, for every K: 40 rows" in text
    assert "may be too narrow" in text
    assert not a.trustworthiness.interval_holds(12)
    assert "trustworthiness" in entry["criteria"][0]["doubtful_intervals"]
    assert entry["criteria"][0]["r_nx_interval"] == list(a.r_nx.interval(12))
    assert entry["auc_interval"] == list(a.auc_interval)
    assert tuple(a.to_frame().loc[12, ["r_nx_low", "r_nx_high"]]) == a.r_nx.interval(12)
    assert "*" not in repr(corank.assess(*example(4000), sample=1000))


@pytest.mark.slow
def test_tolerance():
    data = example(5000)
    for tolerance in (0.01, 0.003):
        a = corank.assess(*data, tolerance=tolerance)
        half_width = (a.auc_interval[1] - a.auc_interval[0]) / 2
        assert half_width <= tolerance
        assert a.n_sampled == 200 or half_width > 0.85 * tolerance
        assert_same_bits(a, corank.assess(*data, sample=a.n_sampled))


def test_differences_are_paired():
    noise = np.random.default_rng(1).normal(size=(2, *Y.shape))
    embeddings = {
        "a": Y + 0.01 * noise[0],
        "b": Y + 0.01 * noise[1],
        "poor": Y + noise[0],
        "mirrored": -Y - noise[0],
    }
    c = corank.compare(X, embeddings, sample=150)
    value, low, high = c.difference("a", "b")
    assert value == c["a"].auc - c["b"].auc
    paired = margins((c["a"].pointwise()["auc"] - c["b"].pointwise()["auc"]).to_numpy(), 600)
    close([value - low, high - value], paired[:2])
    assert high - low < c["a"].auc_interval[1] - c["a"].auc_interval[0]
    assert low < corank.compare(X, embeddings).difference("a", "b").value < high
    assert c.difference("a", "poor").low > 0
    assert "poor and mirrored cannot be told apart" in repr(c)
    assert "a and poor" not in repr(c)
    assert len(c.to_dict()["differences"]) == 6


def test_a_sampled_run_is_saved_with_its_intervals(tmp_path):
    c = corank.compare(X, {"a": Y, "b": X[:, :3]}, sample=50)
    c.save(tmp_path / "run.npz")
    loaded = corank.load(tmp_path / "run.npz")
    assert_same_bits(loaded, c)
    assert loaded.to_dict() == c.to_dict()


@pytest.mark.slow
def test_large_runs_stay_small(tmp_path):
    a = corank.assess(*example(300_000, 3), sample=24, k=12_345, structure=False)
    a.save(tmp_path / "run.npz")
    assert (tmp_path / "run.npz").stat().st_size < 500_000
    assert len(json.dumps(a.to_dict())) < 10_000
    assert len(a.to_frame()) < 1500 < len(a.r_nx)
    loaded = corank.load(tmp_path / "run.npz")
    assert_same_bits(loaded, a)
    assert repr(loaded) == repr(a)
    with pytest.raises(corank.InputError, match="nearest to 123,456 are"):
        loaded.r_nx.at(123_456)


@pytest.mark.parametrize(
    "options",
    [{"sample": 1}, {"sample": 0.1}, {"tolerance": 0}, {"tolerance": 5}, {"backend": "dask"}],
)
def test_bad_options(options):
    with pytest.raises(corank.InputError, match=next(iter(options))):
        corank.assess(X, Y, **options)

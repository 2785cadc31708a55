"""The quick estimate, against the same rows ranked in full."""

import json

import numpy as np
import pytest
from helpers import command
from pytest import approx

import corank

N = 30_000
RNG = np.random.default_rng(0)
KINDS = RNG.integers(12, size=N)
X = RNG.normal(size=(N, 8)) * 0.7 ** np.arange(8) + 20 * RNG.normal(size=(12, 8))[KINDS]
Y = X[:, :2] + 15 * np.c_[KINDS % 4, KINDS // 4]


@pytest.fixture(autouse=True)
def two_thinned_sets(monkeypatch):
    monkeypatch.setattr("corank._assess.run.quick._LAST_UP_TO", 5000)


@pytest.mark.slow
@pytest.mark.parametrize("embedding", [Y, X[:, :5]])
def test_near_ranks_are_exact_and_far_ones_close(embedding):
    options = {"labels": KINDS, "sample": 300, "structure": False}
    quick, full = (corank.assess(X, embedding, quick=flag, **options) for flag in (True, False))
    assert np.array_equal(quick.rows, full.rows)
    assert np.array_equal(quick.q_nx.values[:64], full.q_nx.values[:64])
    assert quick.auc == approx(full.auc, abs=0.003)
    (low, high), (sampled_low, sampled_high) = quick.auc_interval, full.auc_interval
    assert sampled_low - 0.01 < low < sampled_low  # wider, as it also allows for the thinning
    assert sampled_high < high < sampled_high + 0.01
    assert quick.pointwise().auc.to_numpy() == approx(full.pointwise().auc.to_numpy(), abs=0.05)
    for name, error in (("r_nx", 0.04), ("trustworthiness", 0.01), ("knn_accuracy", 0.04)):
        ours, theirs = (getattr(a, name).values[: N // 2] for a in (quick, full))
        assert abs(ours - theirs).max() < error
    assert len(quick.q_nx) == len(full.q_nx)
    assert quick.matrix.binned.sum() == approx(full.matrix.binned.sum(), rel=0.01)


@pytest.mark.slow
def test_the_command_says_that_it_is_an_estimate_and_finds_a_rare_island(in_empty_folder):
    data, places = X.copy(), Y.copy()
    data[:30], places[:30] = RNG.normal(size=(30, 8)) + 200, RNG.normal(size=(30, 2)) - 200
    np.save("x", data), np.save("y", places), np.save("k", KINDS)
    line = "assess x.npy y.npy --labels k.npy --quick"
    said = command(f"{line} --save run.npz --report r.html --curves c.csv --verbose").stdout
    assert "quick estimate" in " ".join(said.split())
    loaded = corank.load("run.npz")["y"]
    rare = loaded.structure.islands[0]
    assert np.sum(loaded.structure.islands == rare) == 30
    assert set(loaded.structure.gaps.query("second == @rare").answer) == {"real"}
    fresh = corank.assess(data, places, labels=KINDS, quick=True)
    assert (loaded.auc, loaded.auc_interval) == (fresh.auc, fresh.auc_interval)
    assert json.loads(command(f"{line} --json").stdout)["embeddings"][0]["auc"] == fresh.auc


def test_little_data_is_ranked_whole_and_other_input_is_sampled():
    assert corank.assess(X[:500], Y[:500], quick=True).exact
    found = corank.assess(X[:3000], Y[:3000], quick=True, metric="chebyshev")
    assert found.auc == corank.assess(X[:3000], Y[:3000], sample=1000, metric="chebyshev").auc
    with pytest.raises(corank.InputError, match="quick and tolerance"):
        corank.assess(X, Y, quick=True, tolerance=0.01)


def test_a_long_run_says_so_before_any_work(monkeypatch, capsys):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("corank._assess.run.stages.make_plan", stop)
    for rows, is_long in ((1000, False), (1_000_000, True)):
        with pytest.raises(KeyboardInterrupt):
            corank.assess(*[np.arange(float(rows))] * 2, n_jobs=2)
        assert ("quick=True" in capsys.readouterr().err) == is_long

"""The quick estimate, against the same rows ranked in full."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import command
from pytest import approx
from scipy.sparse import csr_array

import corank
from corank._assess.run import stages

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


@pytest.mark.slow
def test_far_ranks_just_beyond_the_nearest_are_not_overestimated():
    rng = np.random.default_rng(0)
    kinds = np.arange(26_000) // 100
    centres, inside = 20 * rng.normal(size=(260, 10)), rng.normal(size=(26_000, 10))
    data, places = centres[kinds] + inside, 100 * centres[kinds, :2] + inside[:, :2]
    options = {"k": 50, "sample": 1000, "structure": False}
    quick, full = (corank.assess(data, places, quick=flag, **options) for flag in (True, False))
    for name in ("continuity", "trustworthiness"):
        low, high = getattr(quick, name).interval(50)
        assert low < getattr(full, name).at(50) < high
    frame = quick.to_frame()
    assert frame.filter(like="_high").max().max() <= 1
    assert frame.q_nx_low.min() >= 0
    assert np.ptp(quick.auc_interval) < 0.02


def test_an_event_that_no_sampled_row_shows_may_still_occur():
    noise = np.random.default_rng(0).normal(size=(3000, 2))
    sampled = corank.assess(X[:3000], noise, quick=True, sample=100, structure=False)
    assert sampled.u_d.at(1) == 0
    assert sampled.u_d.interval(1) == approx((0, (1 - 0.05**0.01) * 2900 / 3000))


@pytest.mark.slow
def test_sparse_data_thins_as_dense_data_does():
    counts = np.where(X > 0, X, 0) + np.eye(8)[0] * np.random.default_rng(1).random((N, 1))
    options = {"quick": True, "sample": 300, "structure": False}
    dense, sparse = (corank.assess(data, Y, **options) for data in (counts, csr_array(counts)))
    assert np.array_equal(sparse.r_nx.values, dense.r_nx.values)
    assert np.array_equal(sparse.continuity.values, dense.continuity.values)


@pytest.fixture
def a_long_run_in_a_terminal(in_empty_folder, monkeypatch):
    monkeypatch.setattr("corank._assess.waiting.is_watched", lambda: True)
    monkeypatch.setattr("corank._assess.run.plan.LONG_SECONDS", 0.01)
    np.save("x", X[:2500])
    np.save("y", Y[:2500])


@pytest.mark.usefixtures("a_long_run_in_a_terminal")
def test_an_estimate_comes_first_and_changes_nothing_of_the_exact_result():
    found = command("assess x.npy y.npy --json")
    assert "That is an estimate" in found.stderr
    exact = corank.assess(X[:2500], Y[:2500])
    assert json.loads(found.stdout)["embeddings"][0]["auc"] == exact.auc
    for flag in ("--quiet", "--sample 100", "--quick"):
        assert "That is an estimate" not in command(f"assess x.npy y.npy {flag}").stderr


@pytest.mark.slow
@pytest.mark.usefixtures("a_long_run_in_a_terminal")
def test_after_ctrl_c_the_estimate_fills_only_missing_outputs_and_no_gate(monkeypatch):
    command("assess x.npy y.npy --quiet --curves c.csv")
    exact_curves = Path("c.csv").read_bytes()
    rank = stages.rank

    def stop_the_exact_run(problem, plan, execution):
        if not plan.options.quick:
            raise KeyboardInterrupt
        return rank(problem, plan, execution)

    monkeypatch.setattr(stages, "rank", stop_the_exact_run)
    outputs = "--curves c.csv --save run.npz --points p.csv --report r.html --plot r_nx=r.svg"
    stopped = command(f"assess x.npy y.npy --fail-under 1 {outputs}", status=130)
    assert stopped.stdout == ""
    assert "c.csv exists" in stopped.stderr
    assert Path("c.csv").read_bytes() == exact_curves
    saved = corank.load("run.npz")["y"]
    assert not saved.exact
    assert saved.auc == corank.assess(X[:2500], Y[:2500], quick=True).auc
    assert not pd.read_csv("p.csv").exact.any()
    assert "An estimate from 1,000 of 2,500 rows" in Path("r.svg").read_text()
    assert "quick estimate from 1,000 rows" in Path("r.html").read_text()

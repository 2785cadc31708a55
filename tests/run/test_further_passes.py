"""Controls on a sample of an exact run's rows, and every point's scores beside a sample."""

import json
import pickle
import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_bits, close, command, example
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import corank
from corank._assess.run import plan, ranking
from corank._core.engine.sources import base

X, Y = example(900)
LABELS = np.where(np.arange(900) < 25, "rare", np.where(X[:, 0] > 0, "right", "left"))


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(plan, "EXACT_CONTROLS_UP_TO", 899)
    monkeypatch.setattr(ranking, "CONTROL_ROWS", 200)


@pytest.fixture
def files(in_empty_folder):
    np.save("x.npy", X)
    np.save("y.npy", Y)


@pytest.mark.parametrize("up_to_k", [None, 12])
def test_sampled_controls_are_the_exact_ones_on_some_rows(large, up_to_k):
    options = {"labels": LABELS, "up_to_k": up_to_k}
    some, exact = (corank.compare(X, {"y": Y}, controls=c, **options) for c in ("sampled", True))
    assert some.exact
    assert some["y"].to_frame().equals(exact["y"].to_frame())
    assert list(some.controls) == list(exact.controls) == ["PCA to 2", "y shuffled"]
    for name, control in some.controls.items():
        assert (control.exact, control.n_sampled) == (False, 200)
        assert exact.controls[name].exact
        assert_frame_equal(control.pointwise(), exact.controls[name].pointwise().loc[control.rows])
        value, low, high = some.difference("y", name)
        if up_to_k is None:
            leads = exact["y"].pointwise()["auc"] - exact.controls[name].pointwise()["auc"]
            close(value, leads[control.rows].mean())
        close(some.difference(name, "y"), (-value, -high, -low))
    shuffled = [one["y"].classes()["q_nx_shuffled"] for one in (some, exact)]
    assert np.all(abs(shuffled[0] - shuffled[1]) < 0.05)
    assert "Controls were scored on 200 rows" in " ".join(repr(some).split())


def test_differences_and_verdicts_are_paired(large):
    """A map that is the control itself differs from it in no row."""
    centred = X - X.mean(axis=0)
    pca = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    for seed in range(40):
        c = corank.compare(X, {"own": pca}, controls="sampled", up_to_k=20, seed=seed)
        assert "It is no better than PCA" in c.to_dict()["embeddings"][0]["verdict"]
    c = corank.compare(X, {"own": pca}, controls="sampled")
    low, high = c.controls["PCA to 2"].auc_interval
    assert high - low > 0.005
    close(c.difference("own", "PCA to 2"), (0, 0, 0))


@pytest.mark.slow
def test_the_interval_of_a_difference_covers_the_exact_one(large):
    exact = corank.compare(X, {"y": Y}, controls=True).difference("y", "PCA to 2").value
    runs = (corank.compare(X, {"y": Y}, controls="sampled", seed=seed) for seed in range(60))
    found = [one.difference("y", "PCA to 2") for one in runs]
    assert sum(low < exact < high for _, low, high in found) >= 53  # 57 are expected


def test_small_and_sampled_runs_keep_their_controls_together(large):
    for data, options in (((X[:899], Y[:899]), {}), ((X, Y), {"sample": 300})):
        a, b = (corank.assess(*data, controls=c, **options) for c in ("sampled", True))
        assert a.to_dict() == b.to_dict()


@pytest.mark.parametrize("options", [{"controls": "sampled"}, {"sample": 99, "every_point": True}])
@pytest.mark.slow
def test_they_are_saved_and_pickled_whole(large, options, tmp_path):
    frame = pd.DataFrame(X, index=[f"cell{row}" for row in range(900)])
    c = corank.compare(frame, {"y": Y}, labels=LABELS, **options)
    c.save(tmp_path / "run.npz")
    for loaded in (corank.load(tmp_path / "run.npz"), pickle.loads(pickle.dumps(c))):
        assert_same_bits(loaded, c)
        assert loaded.to_dict() == c.to_dict()
        assert_frame_equal(loaded.pointwise(), c.pointwise())
    assert ("200 random rows" in c.report(tmp_path / "r.html").read_text()) == (
        "controls" in options
    )


def test_the_command_samples_controls_unless_told_or_resuming(large, files):
    def are_exact(more):
        said = json.loads(command(f"assess x.npy y.npy --json --no-structure {more}").stdout)
        assert said["exact"]
        return {control["exact"] for control in said["controls"]}

    assert are_exact("--checkpoint new") == are_exact("--checkpoint new") == {False}
    assert are_exact("--exact-controls --checkpoint old") == are_exact("--checkpoint old") == {True}
    refusal = command("assess x.npy y.npy --exact-controls --checkpoint new", status=2).stderr
    assert "a run with sampled controls" in " ".join(refusal.split())
    command("assess x.npy y.npy --exact-controls --no-controls", status=2)


@pytest.mark.parametrize("more", [{}, {"ties": "random"}, {"k": [70, 5]}, {"labels": LABELS}])
@pytest.mark.filterwarnings("ignore::corank.TieWarning")
def test_every_point_has_the_scores_of_an_exact_run(more):
    data = np.round(X, 1), np.round(Y, 1)
    a = corank.assess(*data, sample=50, every_point=True, **more)
    sample, exact = corank.assess(*data, sample=50, **more), corank.assess(*data, **more)
    assert a.to_frame().equals(sample.to_frame())
    assert a.to_dict() == sample.to_dict()
    for K in a.k:
        ours, theirs = a.pointwise(K), exact.pointwise(K)
        assert_array_equal(ours.drop(columns="auc"), theirs.drop(columns="auc"))
        assert_frame_equal(ours.loc[a.rows], sample.pointwise(K))
        assert ours["auc"].count() == 50


@pytest.mark.slow
def test_every_point_fills_obs_and_the_map():
    cells = anndata.AnnData(X, obsm={"X_umap": Y})
    c = corank.assess_anndata(cells, key_added="corank", sample=50, every_point=True)
    assert_array_equal(cells.obs["corank_umap_q_nx"], corank.assess(X, Y).pointwise()["q_nx"])
    (dots,) = corank.plot.points(c).collections
    assert len(dots.get_offsets()) == 900


def test_every_point_has_a_checkpoint_of_its_own(tmp_path):
    reports = []
    options = {"sample": 50, "every_point": True, "checkpoint": tmp_path / "c"}
    first = corank.assess(X, Y, **options)
    again = corank.assess(X, Y, progress=lambda *steps: reports.append(steps), **options)
    assert_frame_equal(again.pointwise(), first.pointwise())
    assert not reports
    assert sorted(path.name for path in tmp_path.iterdir()) == ["c", "c.every-point"]


def test_the_command_offers_every_point(files):
    line = "assess x.npy y.npy --no-structure --points p.csv"
    said = " ".join(command(f"{line} --sample 50").stderr.split())
    assert "leaves 850 points without scores. --every-point" in said
    assert "in roughly 1 s more" in said
    for more in ("", "--sample 50 --every-point"):
        assert "--every-point" not in command(f"{line} {more}").stderr
        assert pd.read_csv("p.csv")["q_nx"].count() == 900


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_a_scaled_memory_map_has_the_bits_of_a_copy(metric, tmp_path):
    data = (X * [1, 1e9, 1e-20, 5, 0, 7] + 3).astype(np.float32)
    np.save(tmp_path / "x.npy", data)
    options = {"scale": True, "metric": metric, "controls": True, "structure": True}
    mapped = corank.assess(np.load(tmp_path / "x.npy", mmap_mode="r"), Y, **options)
    assert mapped.to_dict() == corank.assess(data, Y, **options).to_dict()


@pytest.mark.slow
def test_a_scaled_memory_map_is_never_copied_whole(tmp_path, monkeypatch):

    monkeypatch.setattr(base, "RESIDENT_BYTES", 0)
    data = np.random.default_rng(0).random((40_000, 500), np.float32)
    np.save(tmp_path / "x.npy", data)
    mapped, options = np.load(tmp_path / "x.npy", mmap_mode="r"), {"sample": 6, "scale": True}
    corank.assess(mapped[:300], data[:300, :2], **options)
    tracemalloc.start()
    corank.assess(mapped, data[:, :2], n_jobs=1, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes  # a copy in float64 takes twice that

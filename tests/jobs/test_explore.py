import json
import subprocess
import sys
import time
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal
from pytest import approx
from scipy.spatial.distance import pdist
from scipy.stats import ttest_ind
from sklearn.datasets import make_blobs

import corank
from corank import InputError, explore
from corank._core.engine import job
from corank._core.spaces.validation import as_space
from corank._explore import plan, run, worker
from corank.cli import main

X = corank.datasets.sphere(200).points
NAMES = [f"p{i}" for i in range(200)]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(X, NAMES).add_prefix("x").assign(side=np.where(X[:, 0] > 0, "e", "w")).to_csv(
        "x.csv"
    )


def command(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.mark.slow
def test_from_a_table_to_the_best_map_and_a_report():
    pd.DataFrame(X[:, :2], NAMES)[::-1].to_csv("mine.csv")
    pd.DataFrame(X, NAMES).to_csv("wide.csv")
    text = " ".join(
        command("explore x.csv mine.csv wide.csv -m pca,multiscale --labels side").stdout.split()
    )
    for words in (
        "most faithful map is multiscale",
        "corank's own reducer",
        "2 dimensions can hold it",
    ):
        assert words in text
        assert words in " ".join(unescape(Path("x-explore/report.html").read_text("utf-8")).split())
    scores = json.loads(Path("x-explore/scores.json").read_text())
    aucs = {entry["name"]: entry["auc"] for entry in scores["embeddings"]}
    assert aucs["mine"] == corank.assess(X, X[:, :2]).auc
    best = corank.read("x-explore/best.csv")
    assert best.row_names == NAMES
    assert aucs["pca"] < corank.assess(X, best.values).auc == aucs["multiscale"] < aucs["wide"]
    assert_array_equal(corank.read("x-explore/embeddings/multiscale.csv"), best)
    assert "x-explore exists" in command("explore x.csv", 2).stderr
    assert "is an input" in command("explore x.csv x-explore/best.csv -o x-explore", 2).stderr


def test_nothing_is_lost_or_passed_off():
    Path("notes").mkdir()
    Path("notes/report.html").write_text("mine")
    assert "from no exploration" in command("explore x.csv -m pca -o notes", 2).stderr
    with pytest.raises(InputError, match="No method gave a map"):
        explore(X, {"wide": X}, methods="cca", tries={"n_epochs": 0}, progress=False)
    found = explore(X, {"cca seed 0": X[:, :2]}, methods="cca", repeats=2, progress=False)
    assert list(found.embeddings) == ["cca seed 0", "cca (new) seed 0", "cca (new) seed 1"]


def test_methods_suit_the_size_and_the_input():
    def chosen(data):
        return {trial.method for trial in plan.plan(as_space(data), None, None, 1, 0, [])} - {
            "umap"
        }

    assert chosen(X) == {"pca", "multiscale", "cca", "tsne", "sammon", "isomap"}
    assert chosen(np.zeros(50_000)) == {"pca", "multiscale"}
    assert "pca" not in chosen(corank.Distances(pdist(X)))


def test_a_grid_ranks_the_data_once(monkeypatch):
    ranked, order = [], job.order_by_distance

    def counting(source, rows, scratch, side, mirror):
        ranked.extend(rows if side == "data" else ())
        return order(source, rows, scratch, side, mirror)

    monkeypatch.setattr(job, "order_by_distance", counting)
    monkeypatch.setattr("corank._core.engine.jit_policy._spent", np.inf)  # so that kernels rank
    tries = {"n_epochs": [30, 40], "n_neighbors": [8, None]}
    found = explore(X, methods=["cca", "pca"], tries=tries, progress=False)
    assert sorted(ranked) == list(range(200))
    assert len(found.embeddings) == 5
    expected = corank.reduce.CCA(n_epochs=40, n_neighbors=8).fit_transform(X)
    assert_array_equal(found.embeddings["cca n_epochs=40 n_neighbors=8"], expected)


def test_repeats_give_the_spread_the_ties_and_the_points_that_are_always_bad():
    found = explore(
        pd.DataFrame(X, NAMES),
        methods=["cca", "pca"],
        tries={"n_epochs": [2, 49, 50]},
        repeats=4,
        seed=3,
        progress=False,
    )
    runs = {
        e: [found.comparison[f"cca n_epochs={e} seed {s}"] for s in range(3, 7)]
        for e in (2, 49, 50)
    }
    aucs = {f"cca n_epochs={e}": [a.auc for a in own] for e, own in runs.items()}
    spread = found.spread()
    assert spread.runs["pca"] == 1
    for name, own in aucs.items():
        assert spread.loc[name, ["mean", "std", "max"]].tolist() == approx(
            [np.mean(own), np.std(own, ddof=1), max(own)]
        )
    alike = list(map(set, found.indistinguishable))
    assert {"cca n_epochs=49", "cca n_epochs=50"} in alike
    assert {"cca n_epochs=2", "cca n_epochs=50"} not in alike
    assert {"pca", "cca n_epochs=50"} not in alike
    assert (
        ttest_ind(aucs["cca n_epochs=49"], aucs["cca n_epochs=50"], equal_var=False).pvalue > 0.05
    )
    worst = set.intersection(*(set(a.pointwise().auc.nsmallest(20).index) for a in runs[2]))
    marks = found.always_badly_placed()["cca n_epochs=2"]
    assert set(marks.index[marks]) == worst
    assert "cannot be told apart from" in " ".join(repr(found).split())


@pytest.mark.slow
def test_a_failure_is_reported_and_the_others_go_on():
    blobs = make_blobs(90, 6, cluster_std=0.1, random_state=0)[0]
    found = explore(
        blobs, methods=["isomap", "sammon", "pca"], tries={"max_iter": 2}, progress=False
    )
    assert list(found.embeddings) == ["sammon max_iter=2", "pca"]
    assert "3 pieces" in found.failures["isomap max_iter=2"]
    assert "not converged" in found.warnings["sammon max_iter=2"]
    assert "cannot hold it" in " ".join(repr(found).split())
    with pytest.raises(InputError, match="No method gave a map.*3 pieces"):
        explore(blobs, methods="isomap", progress=False)


def workers(parent=None):
    children = psutil.Process(parent).children()
    return [child for child in children if "LokyProcess" in " ".join(child.cmdline())]


@pytest.mark.slow
def test_a_run_past_its_time_is_ended_and_the_next_gets_a_new_process():
    before, own = workers(), worker.Worker(X, {"progress": False})
    endless = own.attempt(plan.Trial("", "", "cca", {"n_epochs": 10**7}, 0), 0.5)
    assert endless[:2] == (None, "It ran out of time after 1 s.")
    assert workers() == before
    for seed in (1, 2):
        found = own.attempt(plan.Trial("", "", "cca", {}, seed), 120)
        assert_array_equal(found.coordinates, corank.reduce.CCA(random_state=seed).fit_transform(X))
    own.close()
    assert workers() == before


FAKE_UMAP = """
import os, signal, time, pathlib
from sklearn.base import BaseEstimator
class UMAP(BaseEstimator):
    def __init__(self, n_components=2, n_neighbors=15, n_jobs=1):
        self.n_components, self.n_neighbors, self.n_jobs = n_components, n_neighbors, n_jobs
    def fit_transform(self, X):
        pathlib.Path("started").touch()
        {}
"""


def explore_with_fake_umap(body):
    Path("umap.py").write_text(FAKE_UMAP.format(body))
    line = "-m corank explore x.csv -m umap,isomap,pca -o out --json"
    return subprocess.Popen([sys.executable, *line.split()], stdout=subprocess.PIPE)


@pytest.mark.slow
def test_a_crash_of_another_librarys_reducer_is_survived():
    with explore_with_fake_umap("os.kill(os.getpid(), signal.SIGSEGV)") as process:
        found = json.load(process.stdout)
    assert process.returncode == 0
    assert "crashed" in found["failures"]["umap"]
    assert [entry["name"] for entry in found["embeddings"]] == ["isomap", "pca"]


@pytest.mark.slow
def test_the_worker_ends_with_its_parent():
    with explore_with_fake_umap("time.sleep(100)") as process:
        while not Path("started").exists():
            assert process.poll() is None
            time.sleep(0.1)
        (child,) = workers(process.pid)
        process.kill()
    child.wait(20)


def test_with_no_time_there_is_still_a_map():
    with pytest.warns(UserWarning, match="budget of 0.01 s cannot be kept"):
        found = explore(X, time=0.01, progress=False)
    assert found.best == "pca"
    assert "no time left" in found.failures["multiscale"]


@pytest.mark.slow
def test_finished_embeddings_survive_ctrl_c(monkeypatch):
    def attempt(data, trial, options):
        if trial.method == "sammon":
            assert Path("out/embeddings/cca.csv").exists()
            raise KeyboardInterrupt
        return worker.attempt(data, trial, options)

    monkeypatch.setattr(run, "attempt", attempt)
    found = json.loads(command("explore x.csv -m cca,sammon,som -o out --json", 130).stdout)
    assert (found["best"], list(found["failures"])) == ("cca", ["sammon", "som"])
    assert Path("out/best.csv").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--try perplexity=5,30", "which method"),
        ("-m tsne --try perplexty=5", "no setting 'perplexty'"),
        ("-m tsne --try perplexity", "NAME=VALUE"),
        ("-m tsen", "Unknown method"),
        ("--time -1", "above 0"),
        ("-m mine=nowhere:f", "cannot be imported"),
        ("--repeats 0", "repeats is 0"),
        ("--repeats 500", "from 1 to 200"),
        ("--dims 4", "only 3 features"),
        ("--k 500", "K is 500"),
        ("--labels colour", "neither a file"),
    ],
)
def test_bad_input_is_refused_before_any_work(flags, message):
    assert message in command(f"explore x.csv {flags}", 2).stderr
    assert not Path("x-explore").exists()

import json
import os
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal
from pytest import approx
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

import corank
from corank import InputError
from corank._explore import benchmark_folder as identity
from corank._explore.benchmark_folder import BenchmarkFolder, read_run
from corank.cli import main

SETS = {
    "roll": corank.datasets.swiss_roll(150).points,
    "blobs": make_blobs(120, 5, random_state=0)[0],
}


def noisy(size):
    def method(X, seed):
        with open("calls", "a") as calls:
            calls.write("x")
        return X[:, :2] + np.random.default_rng(seed).normal(0, size, (len(X), 2))

    return method


def crashing(X):
    if X.shape[1] == 5:
        os._exit(9)
    return X[:, ::2]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_every_run_is_scored_and_a_crash_is_survived():
    methods = {"pca": "pca", "crash": crashing, "noisy|$": noisy(1.0)}
    found = corank.benchmark(SETS, methods, repeats=2, output="out", progress=False)
    runs = found.to_frame().set_index(["data", "method", "seed"])
    assert len(runs) == 12
    assert list(found.failures) == [("blobs", "crash", 0), ("blobs", "crash", 1)]
    for run, Y in found.embeddings.items():
        X = SETS[run[0]]
        assert runs.neighbours[run] == corank.assess(X, Y).q_nx.at(10)
        assert runs.distance_correlation[run] == approx(spearmanr(pdist(X), pdist(Y)).statistic)

    by_seed = runs.layout.unstack("method").fillna(-9).rank(axis=1, ascending=False)
    assert found.ranks("layout").mean_rank.to_dict() == by_seed.mean().to_dict()
    assert r"| roll | noisy\|\$ |" in Path("out/table.md").read_text("utf-8")
    assert pd.read_csv("out/runs.csv").error.notna().sum() == 2
    assert "crash (1 of 2 sets)" in [text.get_text() for text in found.plot().get_legend().texts]
    assert "the first two cannot be told apart" in repr(found)


def test_intervals_of_ranks_are_the_published_critical_difference():
    """Demšar (JMLR 2006), section 3.2.2: four methods on 14 data sets differ from 1.25 on."""
    rows = [
        {"data": str(data), "method": method, "seed": 0, "merit": -place}
        for data in range(14)
        for place, method in enumerate("abcd")
    ]
    second = corank.Benchmark(rows, {}, 10).ranks().loc["b"]
    assert (second.mean_rank, second.high - second.low) == approx((2, 1.25), abs=0.005)


@pytest.mark.slow
def test_a_folder_repeats_only_what_changed():
    def calls(sets, size, **options):
        Path("calls").write_text("")
        found = corank.benchmark(sets, {"m": noisy(size)}, output="out", progress=False, **options)
        return len(Path("calls").read_text()), found.to_frame()

    (first, frame), (second, again) = calls(SETS, 1.0), calls(SETS, 1.0)
    assert (first, second) == (2, 0)
    pd.testing.assert_frame_equal(frame, again)
    assert calls(SETS, 1.0, repeats=2)[0] == 2
    assert calls(SETS | {"roll": SETS["roll"][1:]}, 1.0)[0] == 1
    assert calls(SETS, 2.0)[0] == 2
    Path("out/table.md").write_text("my edits")
    with pytest.raises(InputError, match="was changed since"):
        calls(SETS, 1.0)


def test_methods_are_told_apart_by_their_code_and_settings():
    one, other = (lambda X: X[:, :2]), (lambda X: X[:, 1:3])
    methods = [one, other, noisy(1), noisy(2), PCA(2), PCA(2, whiten=True), PCA(2).fit_transform]
    assert len(set(map(identity.of_method, methods))) == len(methods)
    assert identity.of_method(PCA(2)) == identity.of_method(PCA(2))


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_run_opens(version):
    stored = Path(__file__).parents[1] / f"released/benchmark-run-{version}.npz"
    (scores, coordinates), _ = read_run(stored)
    assert_array_equal(coordinates, SETS["blobs"][:, :2])
    assert scores["neighbours"] == corank.assess(SETS["blobs"], coordinates).q_nx.at(10)


def test_a_stored_run_finds_its_methods_file_without_naming_the_folder(tmp_path):
    stored = Path(__file__).parents[1] / "released/benchmark-run-2.npz"
    _, (trail,) = read_run(stored)
    assert b"private" not in stored.read_bytes()
    (tmp_path / "private").mkdir()
    (tmp_path / "private" / "mine.py").write_bytes(b"WIDTH = 2\n")
    assert trail.leads_to_its_file(tmp_path / "out")
    (tmp_path / "private" / "mine.py").write_bytes(b"WIDTH = 3\n")
    assert not trail.leads_to_its_file(tmp_path / "out")


@pytest.mark.slow
def test_the_command():
    for name, X in SETS.items():
        pd.DataFrame(X).add_prefix("x").assign(kind=np.arange(len(X)) % 3).to_csv(f"{name}.csv")
    line = "benchmark roll.csv blobs.csv -m pca,cca --labels kind --json"
    result = CliRunner().invoke(main, line.split())
    assert result.exit_code == 0, result.output
    first = json.loads(result.stdout)["runs"][0]
    assert first["auc"] == approx(
        corank.assess(SETS["roll"], PCA(2).fit_transform(SETS["roll"])).auc
    )
    assert Path("corank-benchmark/tradeoff.png").stat().st_size > 10_000


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"datasets": SETS["roll"]}, "by name"),
        ({"methods": {"mine": 3}}, "'mine' is a int"),
        ({"methods": []}, "at least one"),
        ({"labels": {"rol": []}}, "names of the data sets"),
        ({"methods": {"mine": SETS["roll"][:, :2]}}, "one map, but there are 2 data sets"),
        ({"methods": {"mine": {"rol": 1}}}, "'rol' is none"),
        ({"methods": {"mine": {"roll": SETS["blobs"][:, :2]}}}, "The map 'mine' of 'roll'"),
        ({"methods": {"mine": "maps/{data}.csv"}}, "maps/roll.csv"),
        ({"tries": {"perplexity": [5]}}, "no setting 'perplexity'"),
        ({"criteria": ["knn_accuracy"]}, "needs classes"),
        ({"criteria": ["neighbours@30"]}, "no score 'neighbours@30'"),
        ({"k": 130}, "'blobs': K is 130"),
    ],
)
def test_bad_input_is_refused_before_any_work(given, message):
    with pytest.raises(InputError, match=message):
        corank.benchmark(**{"datasets": SETS, "methods": "pca", "output": "out"} | given)
    assert not Path("out").exists()


def test_a_change_in_a_module_that_the_method_calls_is_seen(tmp_path):
    def method_through(columns):
        helper = types.ModuleType("helper")
        helper.__file__ = str(tmp_path / "helper.py")
        exec(f"def project(X): return X[:, {columns}]", vars(helper))
        return lambda X: helper.project(X)

    first, again, other = (identity.of_method(method_through(c)) for c in ([0, 1], [0, 1], [0, 2]))
    assert first == again != other


def test_a_damaged_run_is_repeated_and_that_of_a_later_release_is_kept(tmp_path, monkeypatch):
    runs = BenchmarkFolder(tmp_path / "Upgrade", [])
    (tmp_path / "Upgrade" / "runs").mkdir(parents=True, exist_ok=True)
    (tmp_path / "Upgrade" / "runs" / "damaged.npz").write_bytes(b"PK")
    with pytest.warns(UserWarning, match="damaged.*That run is repeated"):
        assert runs.find("damaged") is None
    with monkeypatch.context() as later:
        later.setattr("corank._explore.benchmark_folder.FORMAT_VERSION", 99)
        runs.keep("later", "pca", ({}, np.zeros((3, 2))))
    with pytest.raises(InputError, match="version 99"):
        runs.find("later")


@pytest.mark.slow
def test_a_method_scores_the_same_by_name_and_as_an_object():
    methods = {"cca": "cca", "tsne": "tsne", "pca": "pca", "flat": lambda X: X[:, :2]}
    objects = {"cca": corank.reduce.CCA(), "tsne": TSNE(), "pca": PCA(2)}
    methods |= {f"own {name}": one for name, one in objects.items()}
    X, options = SETS["blobs"], {"metric": "cosine", "n_components": 3, "repeats": 2}
    found = corank.benchmark({"blobs": X}, methods, progress=False, **options)
    auc = found.to_frame().set_index(["method", "seed"]).auc
    for name in objects:
        assert auc[f"own {name}"].tolist() == approx(auc[name].tolist(), abs=1e-3)
    assert auc["own tsne", 0] != auc["own tsne", 1]
    on_sphere = PCA(3).fit_transform(X / np.linalg.norm(X, axis=1)[:, None])
    assert auc["pca", 0] == approx(corank.assess(X, on_sphere, metric="cosine").auc)
    assert "every method must give 3" in found.failures["blobs", "flat", 0]
    assert "3 dimensions, of data under the cosine metric" in found.to_table()


def test_the_table_marks_the_best_and_gives_mean_ranks():
    rows = [
        {"data": data, "method": method, "seed": 0, "auc": auc, "seconds": seconds}
        for data in "xy"
        for method, auc, seconds in (("a", 0.5, 9), ("b", 0.25, 1))
    ]
    found = corank.Benchmark(rows, {}, 10)
    table = found.to_table(criteria=["auc", "seconds"])
    assert "| x | a | **0.500** | 9.0 |" in table
    assert "| mean rank | b | 2.00 | **1.00** |" in table
    assert r"\textbf{0.500}" in found.to_table("latex", criteria=["auc"])
    with pytest.raises(InputError, match="no score 'beauty'"):
        found.to_table(criteria=["beauty"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["late_helper.py", "columns.txt"])
def test_a_score_is_not_kept_after_a_file_of_the_method_changed(name, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def method(X):
        if name.endswith(".txt"):
            return X[:, json.loads(Path(name).read_text().partition("=")[2])]
        import late_helper

        return X[:, late_helper.COLUMNS]

    for columns in ("[0, 1]", "[0,  2]"):
        Path(name).write_text(f"COLUMNS = {columns}")
        found = corank.benchmark(
            {"roll": SETS["roll"]}, {"m": method}, output="out", progress=False
        )
        assert_array_equal(found.embeddings["roll", "m", 0], SETS["roll"][:, json.loads(columns)])


def test_a_change_in_a_helper_of_a_class_is_seen():
    class Method:
        def fit_transform(self, X):
            return self.helper(X)

    keys = []
    for helper in (lambda _, X: X[:, :2], lambda _, X: X[:, 1:]):
        Method.helper = helper
        keys.append(identity.of_method(Method()))
    assert keys[0] != keys[1]


KINDS = make_blobs(120, 5, random_state=0)[1]


@pytest.mark.slow
def test_accuracy_stress_and_further_k_are_those_of_their_definitions():
    X = SETS["blobs"]
    Y = X[:, 2:4] + np.random.default_rng(0).normal(0, 3, (120, 2))
    methods = {"pca": "pca", "other": {"blobs": Y}}
    found = corank.benchmark(SETS, methods, labels={"blobs": KINDS}, k=[10, 30], repeats=2)
    run = found.to_frame().set_index(["data", "method", "seed"]).loc["blobs", "other", 1]
    for k, name in ((10, "knn_accuracy"), (30, "knn_accuracy@30")):
        assert run[name] == np.mean(KNeighborsClassifier(k).fit(Y, KINDS).predict(None) == KINDS)
    cosine = pdist(X) @ pdist(Y) / np.linalg.norm(pdist(X)) / np.linalg.norm(pdist(Y))
    assert run.stress == approx(np.sqrt(1 - cosine**2))
    assert run["neighbours@30"] == corank.assess(X, Y).q_nx.at(30)
    assert "No map was given" in found.failures["roll", "other", 0]
    assert found.ranks("stress").index[0] == "pca"
    assert found.ranks("knn_accuracy").mean_rank.to_dict() == {"pca": 1, "other": 2}
    assert found.ranks("neighbours@10").equals(found.ranks("neighbours"))

    curve = found.plot_curves("blobs").lines[1]
    expected = corank.assess(X, Y).r_nx
    assert curve.get_ydata() == approx([expected.at(int(k)) for k in curve.get_xdata()])
    drawn = found.plot_maps().axes
    assert len(drawn) == 4
    assert_array_equal(np.sort(drawn[3].collections[0].get_offsets(), axis=0), np.sort(Y, axis=0))


@pytest.mark.slow
def test_the_command_takes_settings_and_finished_maps_in_another_order():
    Path("maps").mkdir()
    for name, X in SETS.items():
        frame = pd.DataFrame(X, [f"p{row}" for row in range(len(X))]).add_prefix("x")
        frame.to_csv(f"{name}.csv")
        frame.iloc[::-1, :2].set_axis(["a", "b"], axis=1).to_csv(f"maps/{name}.csv")
    line = (
        "benchmark roll.csv blobs.csv -m cca,two=maps/{data}.csv --try n_epochs=5,9 -k 5,20 --json"
    )
    for _ in range(2):  # the second time from the folder
        result = CliRunner().invoke(main, line.split())
        assert result.exit_code == 0, result.output
        runs = json.loads(result.stdout)["runs"]
        assert [run["method"] for run in runs[:3]] == ["cca n_epochs=5", "cca n_epochs=9", "two"]
        assert runs[0]["auc"] != runs[1]["auc"]
        expected = corank.assess(SETS["roll"], SETS["roll"][:, :2]).q_nx.at(20)
        assert runs[2]["neighbours@20"] == approx(expected)
    assert "Running" not in result.stderr
    assert all(Path("corank-benchmark", name).exists() for name in ("maps.png", "curves.png"))


@pytest.mark.slow
def test_a_scorer_gives_every_number_of_a_benchmark():
    X = SETS["blobs"]
    run = corank.benchmark({"x": X}, "pca", labels={"x": KINDS}, k=[10, 20]).to_frame().iloc[0]
    fitted = PCA(2).fit(X)
    for name in run.index.drop(["data", "method", "seed", "error", "seconds"]):
        sign = -1 if name in ("false_gaps", "overlaps", "misplaced", "stress") else 1
        scorer = corank.scorer(name, k=None if "@" in name else 10)
        assert scorer(fitted, X, KINDS) == approx(sign * run[name]), name
    assert corank.scorer("seconds")(fitted, X) < 0
    search = GridSearchCV(PCA(), {"n_components": [1, 4]}, scoring=corank.scorer("stress"), cv=2)
    assert search.fit(X).best_params_ == {"n_components": 4}
    with pytest.raises(InputError, match="needs classes"):
        corank.scorer("knn_accuracy")(fitted, X)

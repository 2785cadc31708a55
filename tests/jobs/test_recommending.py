import pickle
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE, Isomap
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection

import corank
from corank import InputError
from corank.cli import main

RNG = np.random.default_rng(0)
SHEET = RNG.uniform(size=(900, 2)) * [3, 1]
BLOBS, LABELS = make_blobs(240, 6, centers=3, random_state=1)


def explore(*given, **options):
    return corank.explore(*given, progress=False, **options)


def test_a_torn_map_has_the_higher_auc_and_is_not_recommended():
    maps = {
        "torn": SHEET + np.c_[SHEET[:, 0] // 1 * 0.5, np.zeros(900)],
        "blurred": SHEET + RNG.normal(0, 0.02, SHEET.shape),
    }
    data = np.c_[SHEET, RNG.normal(0, 0.002, 900)]
    options = {"methods": {"flat": lambda X: X[:, :1]}}
    found, by_auc = explore(data, maps, **options), explore(data, maps, by="auc", **options)
    assert found.comparison.ranking[0] == by_auc.best == "torn"
    assert found.best == "blurred"
    assert_array_equal(found.coordinates, maps["blurred"])
    merits, torn = found.merits(), found.comparison["torn"]
    islands = np.bincount(torn.structure.islands)
    assert merits.false_share["torn"] == torn.structure.affected
    assert 0.5 < torn.structure.affected <= 1 - islands.max() / 900
    assert merits.merit["torn"] == approx(
        np.sqrt(torn.r_nx.at(12) * (2 * torn.layout.triplet_accuracy - 1))
        * (1 - merits.false_share["torn"])
    )
    assert found.reason.startswith("The most faithful map is blurred: beside the next")
    again = pickle.loads(pickle.dumps(found))
    assert (again.best, again.reason) == (found.best, found.reason)
    with pytest.raises(InputError, match="'merit' or 'auc'"):
        explore(data, by="beauty")


def test_a_difference_within_the_seeds_spread_is_no_win():
    def noisy(size):
        return lambda X, seed: X[:, :2] + np.random.default_rng(seed).normal(0, size, (len(X), 2))

    methods = {"a": noisy(0.05), "b": noisy(0.0505), "c": noisy(0.3)}
    found = explore(SHEET[:300], methods=methods, repeats=3)
    assert found.reason.startswith("No map wins: a cannot be told apart from b,")
    del methods["b"]
    reason = explore(SHEET[:300], methods=methods, repeats=3).reason
    assert "beside the next, c, on average over the seeds it keeps more neighbours" in reason


def test_own_estimators_get_the_seed_and_are_left_unfitted():
    pipeline, before = make_pipeline(GaussianRandomProjection(2)), BLOBS.copy()

    def careless(X, factor=1):
        X *= factor
        return X[:, :2]

    methods = {"random": pipeline, "all": PCA(), "careless": careless, "short": lambda X: X[1:]}
    found = explore(BLOBS, methods=methods, repeats=2, seed=5, tries={"factor": 3})
    expected = GaussianRandomProjection(2, random_state=6).fit_transform(BLOBS)
    assert_array_equal(found.embeddings["random seed 6"], expected)
    assert_array_equal(found.embeddings["careless factor=3 seed 5"], 3 * before[:, :2])
    assert_array_equal(BLOBS, before)
    assert not hasattr(pipeline[0], "components_")
    assert found.embeddings["all seed 5"].shape == (240, 2)
    assert "not a row for each of the 240" in found.failures["short seed 5"]
    assert "all gave the very same map for every seed" in " ".join(repr(found).split())
    assert found.spread().runs["all"] == 1


@pytest.mark.slow
def test_given_distances_reach_every_kind_of_method():
    X = corank.datasets.swiss_roll(200).points
    methods = {
        "cca": "cca",
        "isomap": Isomap(n_neighbors=9),
        "rows": lambda D: D[:, :2],
        "pca": PCA(2),
    }
    found = explore(corank.Distances(pdist(X)), methods=methods)
    assert_allclose(
        pdist(found.embeddings["isomap"]), pdist(Isomap(n_neighbors=9).fit_transform(X))
    )
    assert_allclose(found.embeddings["rows"], squareform(pdist(X))[:, :2])
    assert "no parameter `metric`" in found.failures["pca"]
    assert "cca" in found.embeddings


@pytest.mark.slow
def test_tsnes_repeats_differ_and_the_first_is_its_default():
    found = explore(BLOBS, methods="tsne", repeats=2)
    first, second = found.embeddings.values()
    assert_allclose(first, TSNE(random_state=0).fit_transform(BLOBS), atol=1e-3)
    assert np.corrcoef(pdist(first[LABELS == 0]), pdist(second[LABELS == 0]))[0, 1] < 0.999
    assert found.islands().under_every_seed.tolist() == [True] * 3


def test_an_island_that_a_seed_made_is_told_from_those_that_stay():
    X = np.r_[SHEET, SHEET[:300] / 2 + [9, 0]]

    def cut_somewhere(X, seed):
        return X + np.c_[np.zeros(len(X)), 5 * (X[:, 0] < 0.8 + 1.4 * seed)]

    found = explore(X, methods={"cut": cut_somewhere}, repeats=2)
    islands, gaps = found.islands(), found.gaps()
    assert islands.n_points[islands.under_every_seed].tolist() == [300]
    assert len(islands) == 3
    assert gaps.under_every_seed.tolist() == (gaps.answer == "real").tolist()
    assert "1 of 3 islands and 2 of 3 gaps appear under every seed" in " ".join(repr(found).split())


@pytest.mark.slow
def test_the_command_takes_a_method_from_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    np.save("x.npy", BLOBS)
    Path("my_reducer.py").write_text("def last(X):\n    return X[:, -2:]\n")
    result = CliRunner().invoke(
        main, ["explore", "x.npy", "-m", "mine=my_reducer.py:last", "-o", "out"]
    )
    assert result.exit_code == 0, result.output
    assert_allclose(corank.read("out/best.csv").values, BLOBS[:, -2:])

"""No answer follows the seed, the order of the rows, or a few odd rows."""

import numpy as np
import pandas as pd
import pytest
from known_maps import answers, blobs, found, said
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE

import corank


@pytest.fixture(scope="module")
def digits():
    X, labels = (part[:400] for part in load_digits(return_X_y=True))
    return X, TSNE(random_state=0, perplexity=10, max_iter=400).fit_transform(X), labels


@pytest.mark.parametrize(
    ("form", "options"),
    [
        (np.asarray, {}),
        (np.asarray, {"metric": "manhattan"}),
        (sparse.csr_array, {"metric": "cosine"}),
        (lambda X: corank.Distances(pdist(X)), {}),
    ],
)
def test_neither_the_seed_nor_the_order_of_the_rows_matters(digits, form, options):
    X, Y, labels = digits
    first = found(form(X), Y, labels=labels, **options)
    assert len(first.gaps) > 20
    for seed in (1, 2):
        order = np.random.default_rng(seed).permutation(len(X))
        again = found(form(X[order]), Y[order], labels=labels[order], seed=seed, **options)
        pd.testing.assert_frame_equal(again.gaps, first.gaps)
        for name in ("islands", "populations", "misplaced", "bridging"):
            assert np.array_equal(getattr(again, name), getattr(first, name)[order])
        assert again.affected == pytest.approx(first.affected)


@pytest.mark.filterwarnings("ignore::corank.CorankWarning")
@pytest.mark.parametrize("seed", range(3))
def test_one_wild_row_or_a_tenth_less_leaves_real_gaps_real(seed):
    X, groups, Y = blobs(apart=10, seed=seed)
    assert answers(found(X[60:], Y[60:]), groups[60:]) == {(False, "real")}
    X[0] = 999
    assert answers(found(X, Y), groups) == {(False, "real")}


@pytest.mark.slow
@pytest.mark.parametrize("n", [1000, 100_000])
def test_a_cut_path_of_shuffled_rows_has_a_false_gap(n):
    rng = np.random.default_rng(0)
    X = rng.random((n, 2)) * [100, 1]
    Y = X + (X[:, :1] > 50) * [30, 0]
    assert set(found(X, Y, sample=50, up_to_k=12).gaps.answer) == {"false"}


def test_data_as_its_own_map_has_no_false_gap():
    X = np.c_[np.repeat([0, 10, 20, 30], 100), np.random.default_rng(0).normal(size=400)]
    assert "false" not in set(found(X, X).gaps.answer)


@pytest.mark.parametrize("options", [{"up_to_k": 12}, {"sample": 100}])
def test_a_shorter_run_has_the_same_headline(options):
    X, _, Y = blobs([300] * 10, columns=200, apart=14)
    whole, short = (said(X, Y, **own)["verdict"].split(".")[0] for own in ({}, options))
    assert whole == short == "The 10 islands of this map are real"
    assert "Do not trust" not in repr(corank.assess(X, Y, structure=False, **options))

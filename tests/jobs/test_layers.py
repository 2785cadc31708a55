"""Every measure of `compare_layers` against its literal definition."""

import gzip
import json
import pickle
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import command
from numpy.testing import assert_allclose
from pytest import approx
from scipy.spatial.distance import cdist, pdist
from scipy.stats import entropy, skew

import corank
from corank import InputError
from corank._layers import products

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def network(steps, n=300, width=20, seed=0):
    """Each layer is the one before, plus noise of that step's size."""
    rng = np.random.default_rng(seed)
    layers = [rng.normal(size=(n, width)) + 1]
    for step in steps:
        layers.append(layers[-1] + step * rng.normal(size=(n, width)))
    return np.array(layers)


def compare(layers, **options):
    return corank.compare_layers(layers, progress=False, **options)


STACK = network([0.2, 1.5, 0.2])


@pytest.mark.parametrize(("metric", "k"), [("euclidean", 10), ("cosine", 3), ("manhattan", 80)])
def test_the_measures_are_those_of_their_definitions(metric, k):
    wide = np.tanh(STACK[1] @ np.random.default_rng(0).normal(size=(20, 400)))
    layers = {"a": STACK[0], "wide": wide, "narrow": STACK[2][:, :5], "d": 1e-9 * STACK[3]}
    found = compare(layers, metric=metric, k=k)
    orders = {
        name: cdist(X, X, metric.replace("manhattan", "cityblock")).argsort()
        for name, X in layers.items()
    }
    centred = {name: X - X.mean(axis=0) for name, X in layers.items()}
    for a, b in product(layers, repeat=2):
        shared = orders[a][:, 1 : k + 1, None] == orders[b][:, None, 1 : k + 1]
        assert found.similarity("neighbours").loc[a, b] == approx(shared.sum() / 300 / k)
        A, B = centred[a], centred[b]
        cka = np.linalg.norm(A.T @ B) ** 2 / np.linalg.norm(A.T @ A) / np.linalg.norm(B.T @ B)
        assert found.similarity("cka").loc[a, b] == approx(cka)
        ranks = orders[b].argsort()[np.arange(300), orders[a][:, 1]]
        assert found.similarity("imbalance").loc[a, b] == approx(2 / 300 * ranks.mean())
    for name, row in found.to_frame().iterrows():
        assert row.hubness == approx(
            skew(np.bincount(orders[name][:, 1 : k + 1].ravel(), minlength=300))
        )
        assert row.anisotropy == approx(1 - pdist(layers[name], "cosine").mean())
        singular = np.linalg.svd(centred[name], compute_uv=False)
        assert row.effective_rank == approx(np.exp(entropy(singular)))


def test_large_layers_lose_no_more_than_the_digits_of_float32(monkeypatch):
    expected = compare(STACK + 1000).similarity("cka")
    monkeypatch.setattr(products, "_DOUBLE_UP_TO", 0)
    monkeypatch.setattr(products, "_BLOCK", 1000)
    assert_allclose(compare(STACK + 1000).similarity("cka"), expected, rtol=1e-5)


def test_more_layers_than_the_engine_counts_at_once():
    stack = network([0.3] * 69, n=100, width=4)
    expected = compare(stack[[0, 69]]).similarity("imbalance").to_numpy()
    assert_allclose(compare(stack).similarity("imbalance").iloc[[0, 69], [0, 69]], expected)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_dimension_follows_the_truth_by_one_rule(metric):
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(1500, 24))
    turn = np.linalg.qr(rng.normal(size=(60, 60)))[0]
    truths = [2, 4, 8, 16, 24]
    layers = [latent[:, :d] @ turn[:d] + 30 * turn[-1] for d in truths]
    layers[1][:100] = layers[1][100:200]  # a few copies
    assert compare(layers, metric=metric).to_frame().dimension.tolist() == approx(truths, rel=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_the_verdict_names_the_largest_change_only_where_there_is_one(seed):
    def verdict(steps):
        stack = network(steps, seed=seed)
        return compare(stack[:, np.random.default_rng(seed).permutation(300)]).verdict

    assert verdict([0.2, 1.5, 0.2]).startswith(
        "The representation changes most between layer 1 and layer 2"
    )
    assert "about equally" in verdict([0.1, 0.1, 0.1])
    assert "hardly changes" in verdict([0.001, 0.002])
    noise = np.random.default_rng(seed).normal(size=(4, 300, 20))
    assert "about equally" in compare(noise).verdict
    assert "collapsed" not in verdict([0.2, 1.5, 0.2]) + compare(noise).verdict


@pytest.mark.parametrize(
    ("make", "how"),
    [
        (lambda X: np.zeros_like(X), "all vectors are the same"),
        (lambda X: np.full_like(X, 0.3), "all vectors are the same"),
        (lambda X: 1 + 1e-4 * X, "point one way"),
        (lambda X: (X[:, :1] - 1) * X[0], "effective rank is 1.0"),
        (lambda X: X[np.arange(300) % 12], "copies of a few"),
    ],
)
def test_a_collapsed_layer_is_named(make, how):
    found = compare({"a": STACK[0], "bad": make(STACK[1]), "c": STACK[2], "few": STACK[3][:, :2]})
    assert found.collapsed == ["bad"]
    assert "bad has collapsed" in found.verdict
    assert how in found.verdict
    json.dumps(found.to_dict(), allow_nan=False)
    found.report("r.html")
    assert compare(make(STACK[1])).verdict.startswith("These vectors have collapsed")


def test_tensors_with_gradients_give_the_answer_of_their_arrays():
    torch = pytest.importorskip("torch")
    found = compare(tuple(torch.tensor(X, requires_grad=True) for X in STACK))
    assert_allclose(found.to_frame(), compare(STACK).to_frame())
    assert_allclose(found.similarity("imbalance"), compare(STACK).similarity("imbalance"))


def test_files_a_dict_and_a_stack_give_one_answer():
    names = [f"s{row}" for row in range(300)]
    np.save("stack.npy", STACK)
    np.savez("named.npz", **dict(zip("dcba", STACK, strict=True)), labels=np.arange(300))
    for place, X in enumerate(STACK):
        frame = pd.DataFrame(X, names).add_prefix("x")
        frame.sample(frac=1, random_state=place).to_csv(f"{place}.csv")
    expected = compare(STACK)
    for layers in (
        "stack.npy",
        "named.npz",
        [f"{place}.csv" for place in range(4)],
        STACK.swapaxes(0, 1),
    ):
        found = compare(layers)
        assert_allclose(found.to_frame(), expected.to_frame())
        assert_allclose(found.similarity("imbalance"), expected.similarity("imbalance"))
    assert list(compare("named.npz").to_frame().index) == list("dcba")
    assert (
        json.loads(command("layers stack.npy --json --plot a.png").stdout)["verdict"]
        == expected.verdict
    )
    assert Path("a.png").stat().st_size > 10_000
    assert_allclose(compare(STACK[2]).to_frame(), expected.to_frame()[2:3])
    assert pickle.loads(pickle.dumps(expected)).to_dict() == expected.to_dict()
    assert_allclose(expected.plot("cka").images[0].get_array(), expected.similarity("cka"))
    assert_allclose(expected.plot("hubness").lines[0].get_ydata(), expected.to_frame().hubness)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ({"a": STACK[0], "b": STACK[1][1:]}, "a has 300 rows, but b has 299"),
        ({"a": STACK, "b": STACK}, "pool them"),
        (STACK[None], "pool them"),
        ({}, "There are 0 layers"),
        ({"a": STACK[0], "b": STACK[1] * np.nan}, "'b'"),
        (
            {
                "a": pd.DataFrame(STACK[0]).rename("s{}".format),
                "b": pd.DataFrame(STACK[0]).rename("t{}".format),
            },
            "s0|t0",
        ),
    ],
)
def test_bad_input(layers, message):
    with pytest.raises(InputError, match=message):
        compare(layers)


def test_layers_come_in_the_order_of_their_numbers_and_masks_are_none():
    X = np.random.default_rng(0).normal(size=(3, 60, 5))
    for number, layer in zip((1, 2, 10), X, strict=True):
        np.save(f"l{number}.npy", layer)
    np.savez("all.npz", hidden=X, mask=np.ones((60, 7), int))
    expected = corank.compare_layers(X).to_frame().to_numpy()
    for given in (["l1.npy", "l10.npy", "l2.npy"], "all.npz"):
        assert_allclose(corank.compare_layers(given).to_frame().to_numpy(), expected)


def test_a_stack_may_be_compressed(tmp_path):
    stack = np.random.default_rng(0).normal(size=(3, 60, 8)).cumsum(axis=0)
    with gzip.open(tmp_path / "layers.npy.gz", "wb") as file:
        np.save(file, stack)
    found = corank.compare_layers(tmp_path / "layers.npy.gz")
    assert found.similarity("cka").equals(corank.compare_layers(stack).similarity("cka"))

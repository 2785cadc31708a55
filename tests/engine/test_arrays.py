"""The engine in plain arrays: numpy for a first small run, and PyTorch, here on CPU tensors."""

import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import KINDS, assert_literal, assert_same_bits, command, example
from hypothesis import assume, given
from hypothesis import strategies as st
from oracle import Oracle, distances
from scipy import sparse

import corank
from corank._core.engine import jit_policy
from corank._core.engine.array_job import ArrayJob
from corank._core.engine.jit_policy import has_kernels

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::corank.CorankWarning")]
LIBRARIES = ["numpy", "cpu", *(["cuda"] if torch.cuda.is_available() else [])]


def in_arrays(library, function, *arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ArrayJob, "block_rows", 37)
        if library != "numpy":
            return function(*arguments, backend=library, **options)
        patch.setattr(jit_policy, "_spent", -np.inf)
        patch.setattr(jit_policy, "LOADING", np.inf)
        patch.setattr(jit_policy, "COMPILING", np.inf)
        return function(*arguments, **options)


@given(
    library=st.sampled_from(LIBRARIES),
    kinds=st.tuples(st.sampled_from(list(KINDS)), st.sampled_from(list(KINDS))),
    n=st.integers(3, 120),
    d=st.sampled_from([1, 2, 5, 9, 70, 300]),
    p=st.integers(1, 7),
    metric=st.sampled_from(["euclidean", "euclidean", "manhattan", "cosine", "correlation"]),
    limited=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_random_inputs(library, kinds, n, d, p, metric, limited, seed):
    rng = np.random.default_rng(seed)
    X, Y = KINDS[kinds[0]](rng, n, d), KINDS[kinds[1]](rng, n, p)
    assume(metric != "correlation" or np.ptp(X, axis=1).all())
    K = int(rng.integers(1, n - 1))
    options = {"k": K, "metric": metric, "weights": [(2, 1)], "up_to_k": K if limited else None}
    a = in_arrays(library, corank.assess, X, Y, ties="index", embedding_metric="l2", **options)
    assert_literal(a, Oracle.of(X, Y, metric), [1], [(0, 0), (1, 1), (2, 1)])


X, Y = example(150, 20)
LABELS = [None if row % 11 == 0 else row % 3 for row in range(150)]
RUNS = {
    "random ties": (np.rint(X), np.rint(Y), {"ties": "random", "seed": 5}),
    "ties by index": (np.rint(X), np.rint(Y), {}),
    "labels": (X, Y, {"labels": LABELS, "k": [5, 20], "controls": True, "structure": True}),
    "a sample": (
        X,
        Y,
        {"sample": 40, "labels": LABELS, "weights": [(0.5, 2)], "every_point": True},
    ),
    "queries": (X[:100], Y[:100], {"queries": (X[95:], Y[95:])}),
    "dot": (X, Y, {"metric": "dot", "embedding_metric": "dot"}),
    "dot with ties": (np.rint(X) / 10, np.rint(Y), {"metric": "dot", "embedding_metric": "dot"}),
    "sparse": (sparse.csr_array(X * (X > 0.5)), Y, {}),
    "bits": (np.packbits(X > 0, axis=1), Y, {"metric": "bits"}),
    "a formula": (X, Y, {"metric": "chebyshev", "up_to_k": 30}),
    "distances": (corank.Distances(np.rint(distances(X, "manhattan"))), Y, {}),
}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("run", RUNS)
def test_same_bits_as_the_kernels(run, library):
    *spaces, options = RUNS[run]
    a, expected = (
        in_arrays(library, corank.assess, *spaces, **options),
        corank.assess(*spaces, **options),
    )
    assert_same_bits(a, expected)
    assert a.to_dict() == expected.to_dict()


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_corner_and_bins_of_larger_data(library):
    data = example(2100)
    assert_same_bits(in_arrays(library, corank.assess, *data), corank.assess(*data))


def test_drop_in_functions_in_numpy():
    for criterion in (corank.trustworthiness, corank.continuity):
        assert in_arrays("numpy", criterion, X, Y) == criterion(X, Y)


def test_a_device_that_is_not_there(in_empty_folder):
    with pytest.raises(corank.InputError, match=r"'cuda:99' is not there: PyTorch"):
        corank.assess(X, Y, backend="cuda:99")
    np.save("x.npy", X)
    assert "is not there" in command("assess x.npy x.npy --backend cuda:99", status=2).stderr
    assert "such as 'cuda'" in command("assess x.npy x.npy --backend gpu", status=2).stderr
    assert (
        command("assess x.npy x.npy --backend cpu").stdout == command("assess x.npy x.npy").stdout
    )


def test_without_pytorch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(corank.InputError, match=r"needs PyTorch.*corank\[cuda\]"):
        corank.assess(X, Y, backend="cuda")


def test_the_first_command_on_a_small_file_compiles_nothing(tmp_path):
    data, embedding = example(600, 30)
    np.save(tmp_path / "x.npy", np.rint(3 * data))
    np.save(tmp_path / "y.npy", embedding)
    cache = tmp_path / "cache"
    done = subprocess.run(
        [sys.executable, "-m", "corank", "assess", "x.npy", "y.npy"],
        env=os.environ | {"NUMBA_CACHE_DIR": str(cache)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert "12 nearest kept" in done.stdout
    assert cache.is_dir()
    assert not list(cache.rglob("*.nbi"))


def test_repeated_small_runs_turn_to_the_kernels(monkeypatch):
    monkeypatch.setattr(jit_policy, "_spent", 0.0)
    answers = [jit_policy.stays_plain(0.1) for _ in range(200)]
    assert answers[0]
    assert not answers[-1]
    assert answers == sorted(answers, reverse=True)
    corank.assess(X, Y)
    has_kernels.cache_clear()
    assert has_kernels()

"""Hard data, and comparisons of whole results."""

import json

import numpy as np
import pandas as pd
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from oracle import count_ties

import corank
from corank._core.engine.search import pruned, tree
from corank.cli import main


def _last_bits(rng, n, d):
    X = rng.integers(1, 4, (n, d)) + 0.1
    return X + np.spacing(X) * rng.integers(-1, 2, (n, d))


def _outlier(rng, n, d):
    X = rng.normal(size=(n, d))
    X[rng.integers(n)] *= 10.0 ** rng.integers(3, 40)
    return X


def _near_twins(rng, n, d):
    X = rng.normal(size=(max(n // 4, 1), d))[rng.integers(max(n // 4, 1), size=n)]
    return X + rng.normal(size=(n, d)) * 10.0 ** rng.integers(-16, -4, (n, 1))


def _few_mirrors(rng, n, d):
    """A handful of exact ties between different points: few enough to be settled one by one."""
    X = rng.normal(size=(n, d))
    X[:, 0] *= rng.random(n) < 0.5
    for i in range(0, min(n - 1, 4), 2):
        X[i, 0] = 0.3
        X[i + 1] = X[i] * np.r_[-1, np.ones(d - 1)]
    return X[rng.permutation(n)]


KINDS = {
    "gaussian": lambda rng, n, d: rng.normal(size=(n, d)),
    "lattice": lambda rng, n, d: rng.integers(1, 4, (n, d)),
    "wide lattice": lambda rng, n, d: (
        rng.integers(1, 4, (n, d)) * 1500 + rng.integers(0, 2, (n, d))
    ),
    "huge lattice": lambda rng, n, d: (
        rng.integers(1, 4, (n, d)) * 10**8 + rng.integers(0, 2, (n, d))
    ),
    "decimals": lambda rng, n, d: rng.integers(1, 5, (n, d)) / 10,
    "duplicates": lambda rng, n, d: rng.normal(size=(5, d))[rng.integers(5, size=n)],
    "one crowd": lambda rng, n, d: np.where(rng.random((n, 1)) < 0.5, 1, rng.normal(size=(n, d))),
    "offset": lambda rng, n, d: rng.normal(size=(n, d)) + 1e9,
    "far groups": lambda rng, n, d: rng.normal(size=(n, d)) + 1e7 * rng.integers(0, 3, (n, 1)),
    "many scales": lambda rng, n, d: (
        rng.normal(size=(n, d)) * 10.0 ** rng.integers(-30, 30, (n, 1))
    ),
    "path": lambda rng, n, d: rng.normal(size=(n, d)).cumsum(axis=0),
    "last bits": _last_bits,
    "outlier": _outlier,
    "near twins": _near_twins,
    "few mirrors": _few_mirrors,
}


def example(n=60, d=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, X[:, :2] + 0.3 * rng.normal(size=(n, 2))


def build_for_any_size(patch, searches):
    """Trees and cells are made for large data. Here they serve a few points, or none at all."""
    for module in (tree, pruned):
        patch.setattr(module, "FEWEST_POINTS", 0 if module in searches else 1 << 40)
        patch.setattr(module, "FEWEST_ROWS", 0)
    patch.setattr(pruned, "NARROW_ROWS", 0)
    patch.setattr(pruned, "MOST_LEFT", 1)


def close(actual, expected, note=""):
    assert_allclose(actual, expected, rtol=1e-11, atol=1e-12, err_msg=note)


def assert_same_frame(actual, expected):
    """For results of two machines: integers exactly, and floats within a library's rounding.

    The intervals follow SciPy's t quantiles, which differ between its releases by 1e-10.
    """
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-9, atol=1e-10)


def assert_literal(a, oracle, sizes=(), weights=((0, 0), (1, 1))):
    """Everything equals the definition. Curves are checked at `a.k` and `sizes`."""
    depth, corner = a.q_nx.k[-1], len(a.matrix.corner)
    assert_array_equal(a.matrix.corner, oracle.q[:corner, :corner])
    if a.exact and not a.n_queries:
        assert a.ties[:2] == tuple(count_ties(D, depth) for D in oracle.distances)
    for K in {*a.k, *sizes}:
        for name, value in oracle.at(K).items():
            close(getattr(a, name).at(K), value, f"{name} at {K}")
        for v, w in weights:
            close((a.w_lt(v, w).at(K), a.w_ut(v, w).at(K)), oracle.weighted(K, v, w))
        assert a.blocks(K) == oracle.blocks(K)
    for K in a.k:
        close(a.recall(K).values, oracle.recall(K))
        for name, values in oracle.pointwise(K).items():
            close(a.pointwise(K)[name], values, name)
    if a.auc is not None:
        for name, value in oracle.scalars().items():
            close(getattr(a, name), value, name)
        close(a.pointwise()["auc"], oracle.point_auc())
        starts = a.matrix.edges[:-1] - 1
        binned = np.add.reduceat(np.add.reduceat(oracle.q, starts, 0), starts, 1)
        assert_array_equal(a.matrix.binned, binned)


def assert_same_bits(a, b):
    if isinstance(a, corank.Comparison):
        assert list(a) == list(b)
        for name in a:
            assert_same_bits(a[name], b[name])
        assert list(a.controls) == list(b.controls)
        for name in a.controls:
            assert_same_bits(a.controls[name], b.controls[name])
        return
    assert a.to_frame().equals(b.to_frame())
    for name in (
        "auc",
        "auc_interval",
        "k_max",
        "q_local",
        "q_global",
        "k",
        "ties",
        "seed",
        "exact",
        "layout",
        "mean_r_nx",
    ):
        assert getattr(a, name) == getattr(b, name), name
    assert_array_equal(a.rows, b.rows)
    for part in ("corner", "binned", "edges"):
        assert_array_equal(getattr(a.matrix, part), getattr(b.matrix, part))
    for K in a.k:
        assert_array_equal(a.pointwise(K).astype(float), b.pointwise(K).astype(float))
        assert_array_equal(
            a.recall(K).values, b.recall(K).values[np.isin(b.recall(K).k, a.recall(K).k)]
        )
        assert a.blocks(K) == b.blocks(K)
        assert a.trustworthiness.interval(K) == b.trustworthiness.interval(K)


def command(line, *more, status=0):
    result = CliRunner().invoke(main, [*line.split(), *more], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def assessed(arguments, *more):
    """The auc of each embedding by its name, and what the command said on standard error."""
    result = command(f"assess {arguments} --json --no-controls", *more)
    entries = json.loads(result.stdout)["embeddings"]
    return {entry["name"]: entry["auc"] for entry in entries}, result.stderr


def assert_scores(arguments, expected, *said):
    """The one embedding has this auc, and the command said these things, and warned of nothing."""
    aucs, messages = assessed(arguments)
    assert list(aucs.values()) == [expected], messages
    assert "Warning" not in messages
    for words in said:
        assert words in messages

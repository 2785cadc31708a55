"""Parts of the engine at sizes and values that a whole run in a test cannot reach."""

import os
import subprocess
import sys
import threading
from fractions import Fraction

import numpy as np
import pytest
from helpers import KINDS, example
from numpy.testing import assert_array_equal
from oracle import distances
from scipy.spatial.distance import cdist

import corank
from corank._core.engine.job import Job
from corank._core.engine.kernels import ordering, tiles
from corank._core.engine.request import Request
from corank._core.engine.sources import source_for
from corank._core.engine.sources.dense import Streamed
from corank._core.engine.tally import LARGER, LARGER_BY, SMALLER, SMALLER_BY, Tally, record_type
from corank._core.measures import criteria
from corank._core.measures.criteria import pair_weights
from corank._core.measures.sums import Sums, long_cumsum
from corank._core.spaces.validation import as_space

ROWS = {
    "uniform": lambda rng, n: rng.random(n),
    "integers": lambda rng, n: rng.integers(0, n, n).astype(float),
    "all equal": lambda rng, n: np.full(n, 0.1),
    "zeros": lambda rng, n: rng.choice([0.0, -0.0, 1.0], n),
    "every exponent": lambda rng, n: np.ldexp(rng.random(n), rng.integers(-1074, 1024, n)),
    "subnormal": lambda rng, n: rng.integers(0, 1000, n) * 5e-324,
    "largest": lambda rng, n: np.finfo(float).max * (1 - 2.0**-52 * rng.integers(0, 3, n)),
    "last bits": lambda rng, n: 1 + 2.0**-52 * rng.integers(0, n, n),
    "nested": lambda rng, n: 1 + rng.random(n) * 10.0 ** -rng.integers(0, 15, n),
    "periodic": lambda rng, n: rng.random(n) + 1e6 * (np.arange(n) % 7 > 0),
    "descending": lambda rng, n: np.arange(n, 0.0, -1),
}


@pytest.mark.parametrize("n", [3, 32, 33, 500, 70_000, 300_000])
@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.slow
def test_sort_equals_numpys_stable_sort(kind, n):
    row, own = ROWS[kind](np.random.default_rng(n), n), n // 3
    order, tied = np.empty((1, n), np.uint32), np.empty((1, n), np.uint8)
    ordering.order_rows(
        row[None], np.array([own]), np.zeros(1), 0.0, order, tied, ordering.OrderSpace.for_length(n)
    )
    row[own] = -1
    expected = np.argsort(row, kind="stable")
    assert_array_equal(order[0], expected)
    assert_array_equal(tied[0, 1:], row[expected[1:]] == row[expected[:-1]])


@pytest.mark.parametrize("n", [300, 5000, 120_000])
@pytest.mark.parametrize(("absolute", "relative"), [(0, 1e-13), (1e-12, 1e-9), (1e-7, 1e-13)])
@pytest.mark.slow
def test_sort_marks_the_close_neighbours_and_no_others(n, absolute, relative):
    """Pairs are planted just inside and just outside the bound, so some straddle two buckets."""
    rng = np.random.default_rng(n)
    row = rng.chisquare(30, n)
    planted = n // 40
    bounds = 2 * (absolute + relative * row[:planted])
    row[-planted:] = row[:planted] + bounds * rng.choice([0, 0.5, 0.9, 1.1], planted)
    order, marks = np.empty((1, n), np.uint32), np.empty((1, n), np.uint8)
    own, space = np.array([n // 2]), ordering.OrderSpace.for_length(n)
    ordering.order_rows(row[None], own, np.full(1, absolute * 1.0), relative, order, marks, space)
    assert_array_equal(order[0], np.argsort(row, kind="stable"))
    before, after = row[order[0, 1:-1]], row[order[0, 2:]]
    expected = after - before <= 2 * absolute + relative * after + relative * before
    assert_array_equal(marks[0], np.r_[0, 0, expected])
    assert expected.any()


@pytest.mark.parametrize("spread", [1, 255, 4000, 5600])
@pytest.mark.parametrize("d", [16, 17, 131])
def test_integers_are_multiplied_exactly_as_far_as_they_fit(spread, d):
    X = np.random.default_rng(d).choice([0, spread], (50, d)) + 10**9
    X[:26] = X.min()  # the centre, from which the others lie as far as they can
    X[26], X[27, ::2] = X.max(), X.min() - spread
    source, exact = source_for(as_space(X)), distances(X, "euclidean")
    assert (source.lattice is not None) == (d * spread**2 < 2**29)
    for tile_kernel in map(source.screen, (np.float64, np.float32)):
        (values, absolute), expected = measured(tile_kernel, 50), exact * tile_kernel.unit
        assert np.all(abs(values - expected) <= absolute + tile_kernel.relative * expected)
    assert source.screen(np.float64).decisive


def measured(tile_kernel, n):
    probe, out = (
        tile_kernel.probe(np.arange(n)),
        tiles.aligned((tiles.round_up(n),) * 2, tile_kernel.dtype),
    )
    tile_kernel.fill(probe, 0, n, out)
    return out[:n, :n].astype(np.float64), probe.absolute[:, None]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_tile_kernels_keep_their_error_bound(kind, metric):
    for d in (5, 62, 63, 600):
        X = KINDS[kind](np.random.default_rng(d), 50, d)
        source, exact = (
            source_for(as_space(corank.Points(X, metric=metric))),
            distances(X, metric),
        )
        assert_array_equal(measured(source.exact, 50)[0], exact)
        assert_array_equal(source.pairs(*np.indices((50, 50)).reshape(2, -1)), exact.ravel())
        tile_kernels = list(map(source.screen, (np.float32, np.float64)))
        if metric == "euclidean":
            tile_kernels += [
                Streamed(source.space, is_exact=is_exact) for is_exact in (True, False)
            ]
        for tile_kernel in tile_kernels:
            (values, absolute), expected = measured(tile_kernel, 50), exact * tile_kernel.unit
            assert np.all(abs(values - expected) <= absolute + tile_kernel.relative * expected)


@pytest.mark.parametrize("route", [{"up_to_k": None}, {"up_to_k": 12}])
@pytest.mark.slow
def test_ranks_past_65535(route):
    n, rows = 70_000, np.array([0, 40_000, 69_999])
    X = example(n, 6)[0]
    Y = np.random.default_rng(1).integers(0, 300, (n, 2))
    depth = route["up_to_k"] or n - 1
    request = Request(n, route["up_to_k"], (12,), pair_weights(n, depth))
    spaces = [as_space(X), as_space(Y)]
    (tally,) = Job(spaces, request).tally(rows)
    orders = []
    for Z in (X, Y):
        D = cdist(Z[rows], Z, "sqeuclidean")
        D[range(3), rows] = -1
        orders.append(np.argsort(D, kind="stable"))
    steps = np.take_along_axis(np.argsort(orders[1]), orders[0], 1)[:, 1:] - np.arange(1, n)
    assert abs(steps[:, :12]).max() > 60_000
    assert_array_equal(tally.by_k[LARGER_BY], np.maximum(steps, 0).sum(axis=0)[:depth])
    assert_array_equal(tally.by_k[SMALLER], (steps < 0).sum(axis=0)[:depth])


@pytest.mark.slow
def test_sums_hold_past_64_bits():
    n = 5_000_000  # reversed ranks: the sums reach N^3 / 6
    request = Request(n, None, (), np.zeros(1, np.int64))
    tally, steps = Tally.empty(request), n - 2 * np.arange(1, n)
    tally.by_k[LARGER], tally.by_k[LARGER_BY] = n * (steps > 0), n * np.maximum(steps, 0)
    tally.by_k[SMALLER], tally.by_k[SMALLER_BY] = n * (steps < 0), n * np.maximum(-steps, 0)
    tally.by_l, tally.parts = tally.by_k, [np.zeros(n, record_type(request))]
    formulas = criteria.formulas(Sums(tally, request))
    assert abs(formulas["trustworthiness"]()).max() < 1e-15
    assert abs(formulas["mrre_intrusion"]() - 1).max() < 1e-12


def test_long_sums_are_rounded_once():
    steps = np.array([2**62, 2**62, 2**62, 3, -(2**62), -(2**62), -(2**62)])
    assert long_cumsum(steps).tolist() == [
        float(Fraction(s)) for s in np.cumsum(steps.astype(object))
    ]


def test_an_interrupt_stops_the_threads():
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        corank.assess(*example(3000), n_jobs=3, progress=interrupt)
    assert not [t for t in threading.enumerate() if t.name.startswith("corank")]


def test_callers_may_use_threads():
    X, Y = example(400)
    results = []
    threads = [
        threading.Thread(target=lambda: results.append(corank.assess(X, Y).auc)) for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [corank.assess(X, Y).auc] * 4


@pytest.mark.parametrize(
    "prelude",
    [
        "import os; os.environ['NUMBA_CPU_NAME'] = 'generic'",  # no AVX and no fused multiply-add
        "from corank._core.engine.kernels import simd; simd.VECTOR_BYTES = 192 - simd.VECTOR_BYTES",
    ],
    ids=["plain processor", "other vector width"],
)
@pytest.mark.slow
def test_other_processors_give_the_same_numbers(prelude, tmp_path):
    job = (
        "import corank, numpy as np; X = np.random.default_rng(0).normal(size=(1100, 70));"
        "print(corank.assess(X, X[:, :2]).auc, corank.trustworthiness(X, X[:, :2]))"
    )
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output(
        [sys.executable, "-c", f"{prelude}\n{job}"], env=env, text=True
    )
    X = np.random.default_rng(0).normal(size=(1100, 70))
    a = corank.assess(X, X[:, :2])
    assert list(map(float, printed.split())) == [a.auc, a.trustworthiness.at(5)]

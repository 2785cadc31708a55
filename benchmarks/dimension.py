"""corank.intrinsic_dimension beside scikit-dimension. See docs/dimension.md."""

import argparse
import time
import warnings

import numpy as np
import skdim
from harness import describe_machine, measure, row, table
from inputs import clusters
from scipy.stats import special_ortho_group

import corank
from corank import datasets

PEERS = ["DANCo", "GRIDE", "TwoNN", "MLE"]


def theirs(n, seed):
    benchmark = skdim.datasets.BenchmarkManifolds(random_state=seed)
    truths = benchmark.truth["Intrinsic Dimension"]
    return {name: (X, truths[name]) for name, X in benchmark.generate(n=n).items()}


def ours(n, seed):
    rng = np.random.default_rng(seed)

    def normal(*shape):
        return rng.normal(size=shape)

    def unit(X):
        return X / np.linalg.norm(X, axis=1, keepdims=True)

    angles, lines, frame = (
        rng.uniform(0, 2 * np.pi, (n, 5)),
        unit(normal(n, 4)),
        np.linspace(-3, 3, 12),
    )
    x, y, size = rng.uniform(-1.5, 1.5, (3, n, 1, 1))
    return {
        "noisy sphere": (datasets.sphere(n, n_features=20, seed=seed).points, 2),
        "noisy helix": (datasets.helix(n, n_features=20, seed=seed).points, 1),
        "noisy roll": (datasets.swiss_roll(n, noise=0.3, n_features=20, seed=seed).points, 2),
        "noisy 9-sphere": (np.c_[unit(normal(n, 10)), np.zeros((n, 30))] + 0.02 * normal(n, 40), 9),
        "torus": (np.c_[np.cos(angles), np.sin(angles)], 5),
        "rotations": (special_ortho_group.rvs(4, n, rng).reshape(n, -1), 6),
        "projective space": ((lines[:, :, None] * lines[:, None]).reshape(n, -1), 3),
        "pictures of a spot": (
            np.exp(-((frame - x) ** 2 + (frame[:, None] - y) ** 2) / (2 + size / 2)).reshape(n, -1),
            3,
        ),
        "simplex": (rng.dirichlet(np.ones(15), n), 14),
        "ball": (unit(normal(n, 40)) * rng.random((n, 1)) ** (1 / 40) @ normal(40, 200), 40),
        "network": (np.tanh(normal(n, 12) @ normal(12, 80) / 3), 12),
        "clusters": (clusters(n, 25)[0], 25),
    }


def estimate(X, _=None):
    return corank.intrinsic_dimension(X, progress=False).estimate


def errors_of(function, manifolds):
    start = time.perf_counter()
    errors = [abs(function(X) - truth) / truth for X, truth in manifolds.values()]
    return f"{np.mean(errors):.1%}", f"{time.perf_counter() - start:.0f}"


def large():
    return clusters(100_000, 50)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--no-peers", action="store_true")
    warnings.simplefilter("ignore")
    describe_machine("scikit-dimension")
    if not parser.parse_args().no_peers:
        table("scikit-dimension's 24 manifolds, N = 2,500", ["method", "mean error", "seconds"])
        manifolds = theirs(2500, 0)
        row("corank", *errors_of(estimate, manifolds))
        for name in PEERS:
            peer = getattr(skdim.id, name)
            row(name, *errors_of(lambda X, peer=peer: peer().fit(X).dimension_, manifolds))

    table("Other seeds and sizes", ["manifolds", "N", "seed", "mean error", "range holds", "worst"])
    for family, n, seed in (
        *((theirs, 2500, seed) for seed in (11, 12, 13)),
        *((theirs, n, 14) for n in (500, 1000, 10_000)),
        *((ours, n, 15) for n in (500, 2500, 10_000)),
    ):
        found = {
            name: (corank.intrinsic_dimension(X, progress=False), truth)
            for name, (X, truth) in family(n, seed).items()
        }
        errors = {name: abs(d.estimate - truth) / truth for name, (d, truth) in found.items()}
        held = sum(d.range[0] <= truth <= d.range[1] for d, truth in found.values())
        d, truth = found[worst := max(errors, key=errors.get)]
        mean = np.mean(list(errors.values()))
        row(
            family.__name__,
            n,
            seed,
            f"{mean:.1%}",
            f"{held} of {len(found)}",
            f"{worst}: {d.estimate} for {truth}",
        )
    seconds, megabytes, value = measure(estimate, large)
    print(f"\n100,000 x 50: {value} dimensions in {seconds:.0f} s and {megabytes:.0f} MB")

"""Mirrored tiles change no rank."""

import numpy as np
import pytest

import corank
from corank._core.engine import mirror


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_mirrored_distances_give_the_same_bits(metric, n_jobs, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3300 * n_jobs, 250))
    X[::100] = rng.integers(4, size=X[::100].shape) / 10  # distances that differ in the last bit
    options = {"metric": metric, "ties": "index", "n_jobs": n_jobs, "structure": False}
    used = []
    fill = mirror.Mirror.fill

    def counting(self, tile_kernel, probe, n, out):
        used.append(len(self._tiles.get(probe.rows[0] // mirror.SIDE, ())))
        fill(self, tile_kernel, probe, n, out)

    monkeypatch.setattr(mirror.Mirror, "fill", counting)
    monkeypatch.setattr(mirror, "_AHEAD", 5)
    mirrored = corank.assess(X, X[:, :2], **options)
    assert max(used) >= 3
    monkeypatch.setattr(mirror, "FEWEST_FEATURES", 10**6)
    plain = corank.assess(X, X[:, :2], **options)
    assert mirrored.to_frame().equals(plain.to_frame())
    assert mirrored.pointwise().equals(plain.pointwise())

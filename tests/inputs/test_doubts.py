"""Input that is ambiguous is refused, and its honest look-alikes are taken without a word."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import command
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits, load_sample_image
from sklearn.neighbors import NearestNeighbors

import corank

RNG = np.random.default_rng(0)
V = RNG.normal(size=(300, 64)) + RNG.normal(size=64) / 2
Y = V[:, :2]
INDEX = NearestNeighbors(n_neighbors=10).fit(V)
GRAPH = INDEX.kneighbors_graph(mode="distance")
COUNTS = RNG.poisson(RNG.lognormal(0, 0.5, (300, 1)) * RNG.lognormal(-1, 1.2, 200))
DOUBTFUL = {
    "bits": (np.packbits(V > 0, axis=1), 'metric="bits"'),
    "signed bits": ((np.packbits(V > 0, axis=1) - 128.0).astype(np.int8), 'metric="bits"'),
    "fingerprints": (np.packbits(RNG.random((300, 512)) < 0.04, axis=1), 'metric="bits"'),
    "biased bits": (np.packbits(V + 1.5 * RNG.normal(size=64) > 0, axis=1), 'metric="bits"'),
    "true neighbours": (
        RNG.permuted(np.tile(np.arange(9000), (300, 1)), axis=1)[:, :100],
        "indices",
    ),
    "indices from one": (INDEX.kneighbors(V, 3)[1] + 1, "indices of neighbours"),
    "graph both ways": (GRAPH.maximum(GRAPH.T), "graph of neighbours.*corank.Neighbours"),
    "dense distances": (GRAPH.maximum(GRAPH.T).toarray(), "graph of neighbours.*corank.Neighbours"),
    "condensed": (pdist(V[:25]), "condensed distances.*corank.Distances"),
    "condensed cosines": (pdist(V[:25, :3], "cosine"), "condensed distances"),
    "dense graph": (INDEX.kneighbors_graph(V).toarray(), "graph of neighbours"),
}
HONEST = {
    "int8": np.rint(V / abs(V).max() * 127).astype(np.int8),
    "uint8": np.rint((V - V.min(0)) / np.ptp(V, axis=0) * 255).astype(np.uint8),
    "digits": load_digits().data[:300],
    "pixels": load_sample_image("china.jpg")[:300, :200, 0],
    "logarithms": np.log1p(COUNTS),
    "genotypes": RNG.binomial(2, RNG.uniform(0.02, 0.5, 400), (300, 400)),
    "ratings": RNG.integers(1, 6, (300, 20)),
    "places": RNG.integers(0, 300, (300, 2)),
    "colours": RNG.integers(0, 256, (300, 3)),
    "square": RNG.random((300, 300)),
    "one-hot": np.eye(300),
    "large numbers": RNG.integers(0, 10**6, (300, 10)),
    "scores up to 200": RNG.integers(0, 200, (300, 6)),
    "rankings": RNG.permuted(np.tile(np.arange(1, 11), (300, 1)), axis=1),
    "heights": RNG.normal(170, 8, 300),  # as many as 25 points have distances
    "waiting times": RNG.exponential(size=300),
    "a count": np.arange(300.0),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_doubtful_data(name):
    values, message = DOUBTFUL[name]
    with pytest.raises(corank.InputError, match=message):
        corank.assess(values, Y)


@pytest.mark.parametrize("name", HONEST)
def test_honest_data_is_taken_as_it_is(name):
    stated = corank.Points(HONEST[name])
    assert corank.assess(HONEST[name], Y).auc == corank.assess(stated, Y).auc
    assert corank.assess(V, HONEST[name]).auc == corank.assess(V, stated).auc


@pytest.mark.parametrize("mean", [-1, 0, 1, 2, 5])
@pytest.mark.parametrize("as_matrix", [np.asarray, sparse.csr_array])
def test_counts_are_scored_with_a_word_of_advice(mean, as_matrix):
    rng = np.random.default_rng(0)
    depths = rng.lognormal(0, 0.5, (300, 1)) * rng.lognormal(mean, 1.5, 200)
    counts = as_matrix(rng.poisson(depths).clip(0, 250 if mean < 5 else None))
    with pytest.warns(corank.CorankWarning, match='raw counts.*metric="cosine"'):
        found = corank.assess(counts, Y)
    assert found.auc == corank.assess(counts, Y, metric="euclidean").auc


@pytest.mark.usefixtures("in_empty_folder")
def test_the_flag_that_an_error_names_gives_the_right_score():
    sparse.save_npz("graph.npz", DOUBTFUL["graph both ways"][0])
    arrays = {"v": V, "y": Y, "bits": DOUBTFUL["bits"][0], "dense": DOUBTFUL["dense distances"][0]}
    for name, values in (arrays | {"dv": pdist(V[:40]), "dy": pdist(Y[:40])}).items():
        np.save(f"{name}.npy", values)
    of_bits = corank.assess(np.unpackbits(arrays["bits"], axis=1), Y, metric="manhattan")
    for arguments, flags, expected in (
        ("bits.npy y.npy", "--metric bits", of_bits),
        ("graph.npz y.npy", "--neighbours", corank.assess(V, Y)),
        ("dense.npy y.npy", "--neighbours", corank.assess(V, Y)),
        ("dv.npy dy.npy", "--distances --embedding-distances", corank.assess(V[:40], Y[:40])),
    ):
        assert flags.split()[0] in command(f"assess {arguments}", status=2).stderr
        printed = json.loads(command(f"assess {arguments} {flags} -k 10 --json").stdout)
        assert printed["embeddings"][0]["criteria"][0]["q_nx"] == expected.q_nx.at(10)


def test_unit_vectors_and_maps_need_no_metric():
    assert corank.assess(V, V / np.linalg.norm(V, axis=1)[:, None], metric="cosine").auc == 1
    stated = corank.assess(V, Y, metric="cosine", embedding_metric="euclidean")
    assert corank.assess(V, Y, metric="cosine").auc == stated.auc


@pytest.mark.usefixtures("in_empty_folder")
def test_integers_that_float64_rounds():
    small = RNG.integers(0, 2000, (30, 2))
    large = small + 1_700_000_000_000_000_000
    assert (
        corank.assess(large, small, scale=True).auc == corank.assess(small, small, scale=True).auc
    )
    assert corank.assess(small, small, queries=(small[:5] + 1,) * 2).auc == 1
    assert corank.assess(large, small, queries=(large[:5] + 1, small[:5] + 1)).auc == 1
    frame = pd.DataFrame({"u": V[:30, 0], "a": large[:, 0], "v": V[:30, 1]})
    frame.to_csv("x.csv")
    for call in (
        lambda: corank.assess(frame, small),
        lambda: corank.read("x.csv", columns="u:v"),
        lambda: corank.assess(large, small, metric="cosine"),
    ):
        with pytest.raises(corank.InputError, match=r"beyond 2\^53"):
            call()

"""Input that is likely not what was meant gets a warning, and its honest look-alikes get none."""

import numpy as np
import pandas as pd
import pytest
from helpers import assessed
from scipy import sparse
from sklearn.datasets import load_digits, load_sample_image
from sklearn.neighbors import NearestNeighbors

import corank

pytestmark = pytest.mark.filterwarnings("ignore::corank.TieWarning")
RNG = np.random.default_rng(0)
V = RNG.normal(size=(300, 64)) + RNG.normal(size=64) / 2
Y = V[:, :2]
INDEX = NearestNeighbors(n_neighbors=10).fit(V)
COUNTS = RNG.poisson(RNG.lognormal(0, 0.5, (300, 1)) * RNG.lognormal(-1, 1.2, 200))
DOUBTFUL = {
    "bits": (np.packbits(V > 0, axis=1), "--metric bits"),
    "signed bits": ((np.packbits(V > 0, axis=1) - 128.0).astype(np.int8), "--metric bits"),
    "fingerprints": (np.packbits(RNG.random((300, 512)) < 0.04, axis=1), "--metric bits"),
    "biased bits": (np.packbits(V + 1.5 * RNG.normal(size=64) > 0, axis=1), "--metric bits"),
    "true neighbours": (RNG.permutation(10**6)[:30_000].reshape(300, 100), "indices"),
    "deep counts": (RNG.poisson(RNG.lognormal(0, 0.4, (300, 1)) * RNG.lognormal(5, 2, 200)), "raw"),
    "indices": (INDEX.kneighbors()[1], "indices of neighbours"),
    "indices from one": (INDEX.kneighbors(V, 3)[1] + 1, "indices of neighbours"),
    "short lists": (np.where(np.arange(10) < 8 + V[:, :1], INDEX.kneighbors(V)[1], -1), "indices"),
    "graph": (INDEX.kneighbors_graph(mode="distance"), "graph of neighbours"),
    "dense graph": (INDEX.kneighbors_graph(V).toarray(), "graph of neighbours"),
    "counts": (COUNTS, "raw counts.*--metric cosine"),
    "sparse counts": (sparse.csr_array(COUNTS.astype(np.float32)), "raw counts"),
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
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_doubtful_data(name):
    values, message = DOUBTFUL[name]
    with pytest.warns(corank.CorankWarning, match=message):
        corank.assess(values, Y)


@pytest.mark.parametrize("name", HONEST)
def test_honest_data_is_not_doubted(name, recwarn):
    corank.assess(HONEST[name], Y)
    assert [one.message for one in recwarn if one.category is corank.CorankWarning] == []


@pytest.mark.usefixtures("in_empty_folder")
def test_the_flag_that_a_warning_names_ends_it():
    np.save("v.npy", V)
    np.save("bits.npy", DOUBTFUL["bits"][0])
    np.save("counts.npy", COUNTS)
    np.save("y.npy", Y)
    for arguments, flag in (
        ("v.npy bits.npy", "--embedding-metric bits"),
        ("v.npy v.npy --metric cosine", "--embedding-metric cosine"),
        ("v.npy v.npy --metric dot", "--embedding-metric euclidean"),
        ("counts.npy y.npy", "--metric cosine"),
        ("counts.npy y.npy", "--metric euclidean"),
    ):
        assert flag in assessed(f"{arguments} --ties random")[1]
        assert "Warning" not in assessed(f"{arguments} {flag} --ties random")[1]


def test_unit_vectors_and_maps_need_no_metric():
    assert corank.assess(V, V / np.linalg.norm(V, axis=1)[:, None], metric="cosine").auc == 1
    assert corank.assess(V, Y, metric="cosine").auc > 0


@pytest.mark.usefixtures("in_empty_folder")
def test_integers_that_float64_rounds():
    large = 2**53 + RNG.integers(0, 9, (30, 2))
    frame = pd.DataFrame({"u": V[:30, 0], "a": large[:, 0], "v": V[:30, 1]})
    frame.to_csv("x.csv")
    for read in (lambda: large, lambda: frame, lambda: corank.read("x.csv", columns="u:v")):
        with pytest.warns(corank.CorankWarning, match=r"beyond 2\^53"):
            corank.assess(read(), Y[:30])

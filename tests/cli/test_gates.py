"""A gate passes only what was measured."""

import anndata
import numpy as np
import pytest
from helpers import assert_same_bits, command
from pytest import approx
from scipy.spatial.distance import cdist

import corank

pytestmark = pytest.mark.usefixtures("in_empty_folder")
RNG = np.random.default_rng(0)
V, NOISE = RNG.normal(size=(2, 400, 32))
ROWS = RNG.permutation(400)[:60]
OTHERS, OTHER_NOISE = RNG.normal(size=(2, 60, 32))


@pytest.mark.parametrize("rounded", [np.asarray, np.float32, lambda x: x.round(6)])
def test_queries_that_are_rows_do_not_find_themselves(rounded):
    for name, values in {"v": V, "e": NOISE, "qv": V[ROWS], "qe": NOISE[ROWS]}.items():
        np.save(f"{name}.npy", rounded(values) if name[0] == "q" else values)
    line = "assess v.npy e.npy --queries qv.npy --queries qe.npy -k 1 --fail-under recall=0.1"
    assert "leaves out its own row" in " ".join(command(line, status=1).stdout.split())


@pytest.mark.parametrize("options", [{}, {"up_to_k": 10}, {"backend": "cpu"}, {"metric": "dot"}])
def test_such_queries_score_as_those_rows_do(options):
    if "backend" in options:
        pytest.importorskip("torch")
    asked = corank.assess(V, V[:, :16], k=10, queries=(V[ROWS], V[ROWS, :16]), **options)
    of_points = corank.assess(V, V[:, :16], k=10, **options)
    assert asked.pointwise().q_nx.tolist() == of_points.pointwise().q_nx[ROWS].tolist()
    assert asked.neighbours(0).equals(of_points.neighbours(ROWS[0]))


def test_the_control_leaves_them_out_too():
    asked = corank.assess(V, V[:, :2], k=1, queries=(V[ROWS], V[ROWS, :2]), controls=True)
    assert asked.controls["PCA to 2"].q_nx.at(1) < 0.2


def test_among_many_such_queries_a_real_one_loses_nothing():
    real = corank.assess(V, V[:, :16], queries=(OTHERS[:5], OTHERS[:5, :16]))
    mixed = np.r_[OTHERS[:5], V[ROWS]]
    both = corank.assess(V, V[:, :16], queries=(mixed, mixed[:, :16]))
    assert both.pointwise()[:5].equals(real.pointwise())


def test_a_few_real_queries_that_equal_a_point_keep_that_hit():
    queries = np.r_[V[:3], OTHERS], np.r_[NOISE[:3], OTHER_NOISE]
    found = corank.assess(V, NOISE, k=1, queries=queries)
    assert found.pointwise().q_nx[:3].tolist() == [1, 1, 1]


def test_an_index_gets_no_credit_for_returning_the_query():
    exact, noisy = (cdist(x[ROWS], x).argsort(axis=1)[:, :6] for x in (V, NOISE))
    assert corank.assess(V, exact, queries=(V[ROWS], None)).q_nx.at(5) == 1
    assert corank.assess(V, noisy, queries=(V[ROWS], None)).q_nx.at(1) < 0.1
    with pytest.raises(corank.InputError, match="5 neighbours beside the point itself"):
        corank.assess(V, exact, queries=(V[ROWS], None), k=6)


def test_an_answer_as_near_as_a_true_one_is_a_hit():
    copies = np.repeat(V[:50], 6, axis=0)
    latest_first = 299 - cdist(OTHERS, copies[::-1]).argsort(axis=1, kind="stable")[:, :4]
    found = corank.assess(copies, corank.Neighbours(latest_first), queries=(OTHERS, None))
    assert found.q_nx.values.tolist() == [1] * 4
    assert found.true_ranks.tolist() == [[1, 2, 3, 4]] * 60
    assert set(found.neighbours(7).kind) == {"kept"}
    latest_first[:, 3] = (latest_first[:, 3] + 6) % 300
    spoilt = corank.assess(copies, corank.Neighbours(latest_first), queries=(OTHERS, None))
    assert spoilt.q_nx.at(4) == 0.75


def test_shrink_leaves_them_out_too():
    options = {"k": 1, "faiss": False, "dims": [16], "progress": False}
    found = corank.shrink(V, queries=V[ROWS], **options).to_frame()
    of_points = corank.assess(V, V[:, :16], k=1).pointwise().q_nx[ROWS].mean()
    assert found.recall["first 16, float32"] == approx(of_points)


def test_packed_signs_are_searched_as_bits_in_shrink():
    def packed(rows):
        return np.packbits(rows > 0, axis=1)

    variants = {
        "made": packed,
        "finished": (packed(V), packed(OTHERS)),
        "stated": lambda rows: corank.Points(packed(rows), metric="bits"),
    }
    found = corank.shrink(V, queries=OTHERS, variants=variants, faiss=False, dims=[]).to_frame()
    assert found.recall["made"] == found.recall["finished"] == found.recall["stated"]


@pytest.mark.parametrize(("flaw", "status"), [(np.nan, 2), (np.inf, 2), (None, 1)])
def test_no_embedding_of_a_file_is_passed_over(flaw, status):
    bad = np.zeros((400, 2)) if flaw is None else np.r_[[[flaw] * 2], NOISE[1:, :2]]
    anndata.AnnData(V[:, :2], obsm={"X_tsne": V[:, :2], "X_umap": bad}).write_h5ad("a.h5ad")
    assert "X_umap" in command("assess a.h5ad --fail-under 0.5", status=status).stderr


def test_a_checkpoint_knows_the_rule_for_ties():
    binary, spot = V[:, :6] > 1, np.zeros((400, 2))
    with pytest.warns(corank.TieWarning):
        corank.assess(binary, spot, ties="index", checkpoint="old.npz")
    with pytest.raises(corank.InputError, match="ties='index'"):
        corank.assess(binary, spot, checkpoint="old.npz")
    first, again = (corank.assess(binary, spot, checkpoint="new.npz") for _ in range(2))
    assert_same_bits(first, again)

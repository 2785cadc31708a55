"""A gate passes only what was measured."""

from pathlib import Path

import anndata
import numpy as np
import pytest
from helpers import assert_same_bits, command
from pytest import approx
from scipy.spatial.distance import cdist

import corank
from corank._assess import gates as chance
from corank._assess.gates import criterion_names
from corank._core.measures.relevance import terms as terms_of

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


def save(**arrays):
    for name, values in arrays.items():
        np.save(name, values)


@pytest.mark.filterwarnings("ignore::corank.CorankWarning")
@pytest.mark.parametrize(
    "line",
    [
        "assess zeros.npy flat.npy --fail-under 0.9",
        "assess zeros.npy flat.npy --fail-under 0",
        "assess corners.npy flat.npy --metric euclidean --fail-under q_nx=0.5",
        "diff zeros.npy ones.npy --fail-under 0.9",
        "diff few.npy few-noise.npy --fail-under 0.9",
        "assess few.npy few-noise.npy -k 5 --fail-under recall@12=0.9",
        "assess few.npy few-noise.npy -k 5 --fail-under trustworthiness=0.55",
        "assess few.npy few-noise.npy --fail-under 0.1",
    ],
)
def test_a_gate_that_noise_would_pass_is_an_error(line):
    save(zeros=np.zeros((60, 8)), ones=np.ones((60, 8)), flat=np.zeros((60, 2)), corners=np.eye(60))
    save(**{"few": V[:14], "few-noise": NOISE[:14]})
    assert "cannot tell a good embedding from noise" in command(line, status=2).stderr


def test_few_rows_are_enough_for_a_gate_that_noise_would_fail():
    save(few=V[:14], noise=NOISE[:14])
    command("diff few.npy few.npy -k 3 --fail-under 0.9")
    command("diff few.npy noise.npy -k 3 --fail-under 0.9", status=1)


@pytest.mark.parametrize("name", criterion_names(only_rising=True)[:-2])
@pytest.mark.parametrize("k", [3, 14])
def test_the_scores_of_chance_are_those_of_random_rankings(name, k):
    n, rng = 20, np.random.default_rng(0)
    ranks = np.array(
        [rng.permutation(n) + 1 for _ in range(40_000)]
    )  # of the 1st, 2nd, ... nearest
    sizes = np.arange(1, n)
    kept = np.array([np.mean(ranks[:, :size] <= size, axis=1) for size in sizes]).T
    r_nx = (n * kept - sizes) / (n - sizes)
    worst = np.maximum(np.arange(n, n - k, -1) - k, 0).sum()
    up_to = n - 1 if name == "auc" else k
    terms = {
        "q_nx": kept[:, k - 1],
        "lcmc": kept[:, k - 1] - k / n,
        "r_nx": r_nx[:, k - 1],
        "u_d": np.mean(ranks[:, :k] == sizes[:k], axis=1),
        **dict.fromkeys(
            ["trustworthiness", "continuity"],
            1 - np.maximum(ranks[:, :k] - k, 0).sum(axis=1) / worst,
        ),
        **dict.fromkeys(
            ["auc", "auc_up_to"], np.average(r_nx[:, :up_to], axis=1, weights=1 / sizes[:up_to])
        ),
    }[name]
    mean, variance = chance.of_criterion("auc_up_to" if name == "auc" else name, n, up_to)
    assert mean == approx(terms.mean(), abs=0.005)
    assert variance == approx(terms.var(), rel=0.06)


@pytest.mark.parametrize("measure", ["ndcg", "mrr"])
def test_the_relevance_of_chance_is_that_of_random_rankings(measure):
    grades, rng = np.r_[3.0, 1, 1, np.zeros(27)], np.random.default_rng(0)
    gains = np.array([rng.permutation(grades) for _ in range(40_000)])
    found = terms_of(measure, gains, np.broadcast_to(grades, gains.shape), 10)
    mean, variance = chance.of_relevance(measure, grades[None], 30, 10)
    assert mean == approx(found.mean(), abs=0.005)
    assert variance >= found.var()


def test_judgements_that_mostly_match_no_row_pass_no_gate():
    save(v=V, e=NOISE, q=OTHERS, qe=OTHER_NOISE)
    nearest = cdist(OTHERS, V).argmin(axis=1)
    lines = [f"{q} 0 {nearest[q] if q == 0 else f'gone{q}'} 1\n" for q in range(50)]
    Path("qrels").write_text("".join(lines))
    shared = "v.npy e.npy --queries q.npy --queries qe.npy --relevance qrels"
    for name in ("assess", "diff"):
        said = command(f"{name} {shared} --fail-under ndcg_kept=0.9", status=2).stderr
        assert "49 of the 50 judgements" in said
    command(f"assess {shared}")


def results(queries, k=10):
    return cdist(queries, V).argsort(axis=1)[:, :k]


SEARCH = "assess v.npy ids.npy --queries q.npy -k 10 --embedding-neighbours"


def with_baseline(queries):
    save(v=V, q=queries, ids=results(queries))
    command(f"{SEARCH} --save old.npz")
    command(f"{SEARCH} --baseline old.npz")


def test_a_wide_interval_excuses_no_large_loss():
    with_baseline(OTHERS[:5])
    ids = results(OTHERS[:5])
    ids[:3] = results(OTHERS[:3], 400)[:, -10:]
    save(ids=ids)
    assert (
        "recall at K=10 differs from the baseline's by -0.6000"
        in command(f"{SEARCH} --baseline old.npz", status=1).stderr
    )
    command(f"{SEARCH} --baseline old.npz --margin 0.5", status=1)
    command(f"{SEARCH} --baseline old.npz --margin 0.6")


@pytest.mark.parametrize(
    ("order", "loss"),
    [(range(9, -1, -1), 0.6456), ([1, 0, *range(2, 10)], 0.1), ([*range(8), 9, 8], 0.0111)],
)
def test_results_in_another_order_are_a_drop(order, loss):
    with_baseline(OTHERS)
    save(ids=results(OTHERS)[:, list(order)])
    failed = command(f"{SEARCH} --baseline old.npz -q", status=1).stderr
    assert f"Failed: ids: the order at K=10 differs from the baseline's by -{loss:.4f}" in failed


def test_a_margin_accepts_a_drop_that_is_certain_but_small():
    queries = np.random.default_rng(1).normal(size=(1000, 32))
    with_baseline(queries)
    ids = results(queries)
    ids[:6, -1] = results(queries[:6], 400)[:, -1]
    save(ids=ids)
    command(f"{SEARCH} --baseline old.npz", status=1)
    command(f"{SEARCH} --baseline old.npz --margin 0.01")
    command(f"{SEARCH} --baseline old.npz --margin 0.0005", status=1)
    for flags in (
        "--margin 0.01",
        "--baseline old.npz --margin -1",
        "--baseline old.npz --margin nan",
    ):
        assert "--margin" in command(f"{SEARCH} {flags}", status=2).stderr


def test_an_embedding_that_is_gone_passes_no_baseline():
    save(v=V, a=V[:, :16], b=V[:, 16:])
    command("assess v.npy a.npy b.npy --save old.npz")
    assert (
        "'b', which this run lacks"
        in command("assess v.npy a.npy --baseline old.npz", status=2).stderr
    )


@pytest.mark.parametrize(("spoilt", "status"), [(0, 0), (20, 2), (80, 2)])
def test_data_that_has_partly_become_noise_passes_no_baseline(spoilt, status):
    save(v=V)
    command("assess v.npy --dims 24 --save old.npz")
    save(v=np.r_[NOISE[:spoilt], V[spoilt:]].astype(np.float16))
    said = command("assess v.npy --dims 24 --baseline old.npz", status=status).stderr
    assert ("The data has changed" in said) == bool(spoilt)


def test_a_baseline_that_noise_would_equal_is_an_error():
    save(v=V, noise=NOISE)
    command("assess v.npy noise.npy --save old.npz")
    assert "cannot tell" in command("assess v.npy noise.npy --baseline old.npz", status=2).stderr

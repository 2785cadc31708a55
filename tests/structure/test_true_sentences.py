"""The headline, its evidence, and the text for a paper say no more than was found."""

import re
from pathlib import Path
from unittest.mock import patch

import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import command
from known_maps import blobs, found, said

import corank
from corank._assess.findings.view import Search

X, GROUPS, Y = blobs()
RNG = np.random.default_rng(0)
PATH = RNG.random((900, 2)) * [30, 1]
THIRDS = (PATH[:, :1] // 10) * [8, 0]


def words(text):
    return " ".join(str(text).split())


def torn_off(share):
    is_torn = (GROUPS == 0) & (Y[:, 0] > np.quantile(Y[GROUPS == 0, 0], 1 - 3 * share))
    return Y + is_torn[:, None] * [0, 20]


@pytest.mark.parametrize(
    ("places", "trust", "opening"),
    [
        (Y, "yes", "The 3 islands of this map are real."),
        (torn_off(0.12), "partly", "Read this map with care: it shows gaps"),
        (Y - (GROUPS == 1)[:, None] * [20, 0], "no", "Do not trust this map: it mixes"),
        (RNG.permutation(Y), "no", "Do not trust this map"),
        (RNG.normal(size=(600, 2)), "no", "Do not trust this map"),
    ],
)
def test_the_headline_has_three_strengths(places, trust, opening):
    a = corank.assess(X, places)
    assert (a.trust, a.to_dict()["embeddings"][0]["trust"]) == (trust, trust)
    assert a.verdict.startswith(opening)
    if ": it is hardly" not in a.verdict and trust != "yes":
        assert f"False structure affects {a.structure.affected:.0%} of its points." in a.verdict


def test_trust_where_no_groups_were_tested():
    assert corank.assess(Y, Y, structure=False).trust == "yes"
    assert corank.assess(X, Y, structure=False).trust == "partly"
    widths = {"all": X, "most": X[:, 4:], "noise": RNG.normal(size=(600, 8))}
    assert [a.trust for a in corank.compare(X, widths).values()] == ["yes", "partly", "no"]


def test_one_island_that_shows_nothing_earns_no_yes():
    data = RNG.normal(size=(500, 10))
    a = corank.assess(data, data[:, :2])
    assert a.trust == "partly"
    assert "Near neighbours, long distances" in a.verdict


def test_every_claim_of_several_headlines_has_its_evidence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    swollen = Y - X[:, :2] + X[:, :2] * np.array([0.5, 0.5, 2.5])[GROUPS, None]
    for name, array in {"x": X, "swollen": swollen, "cut": torn_off(0.12)}.items():
        np.save(f"{name}.npy", array)
    printed = words(command("assess x.npy swollen.npy cut.npy").stdout)
    for text in (printed, corank.compare("x.npy", ["swollen.npy", "cut.npy"]).verdict):
        assert "sizes on it are not reliable" in text
        assert "times narrower than" in text
        assert "are separate in the data too" in text
        assert " is false: " in text


@pytest.mark.parametrize("sizes", [(30, 30), (60, 60), (150, 150), (400, 400), (300, 100)])
@pytest.mark.parametrize("seed", range(3))
def test_two_gaussians_five_deviations_apart_have_no_false_gap(sizes, seed):
    data, groups, places = blobs(sizes, columns=50, apart=5 / np.sqrt(2), seed=seed)
    assert set(found(data, places).gaps.answer) <= {"real", "unclear"}
    assert corank.separation(data, groups == 0, groups == 1).answer != "false"


@pytest.mark.parametrize("columns", [1, 2, 50])
@pytest.mark.parametrize("share", [0.5, 0.1])
def test_a_cut_cloud_has_no_valley(columns, share):
    data = np.random.default_rng(0).normal(size=(600, columns))
    beyond = data[:, 0] > np.quantile(data[:, 0], 1 - share)
    assert corank.separation(data, beyond, ~beyond).answer == "false"


def test_the_bend_of_a_hairpin_is_no_valley():
    along = RNG.uniform(-20, 20, 1200)
    bend = np.clip(along / 2, -np.pi / 2, np.pi / 2)
    data = np.c_[2 * np.sin(bend), 2 * np.cos(bend) - abs(along - 2 * bend)]
    data += RNG.normal(0, 0.2, data.shape)
    places = np.c_[along + 10 * (along > 0), RNG.normal(0, 0.2, 1200)]
    assert list(found(data, places).gaps.answer) == ["false"]


def test_a_curve_that_turns_in_many_dimensions_has_no_valley():
    along = np.random.default_rng(0).random(600)
    data = np.exp(-(((along[:, None] - np.linspace(0, 1, 50)) / 0.03) ** 2))
    places = np.c_[along + (along // 0.25), np.random.default_rng(1).normal(0, 0.01, 600)]
    assert set(found(data, places).gaps.answer) == {"false"}


def test_islands_without_a_link_are_joined_by_the_one_between_and_not_counted():
    stages = np.array(["early", "middle", "late"])[(PATH[:, 0] // 10).astype(int)]
    a = corank.assess(PATH, PATH + THIRDS, labels=stages)
    s = a.structure
    (ends,) = s.gaps.query("links == 0").itertuples()
    assert ends.is_indirect
    assert [s.island_names[island] for island in ends.joined_by] == ["middle"]
    assert ends.evidence.endswith("joined by way of middle")
    assert "The map has 2 false gaps in all." in a.verdict
    assert "2 false gaps" in a.methods
    rows = re.findall(r"^\w+ \| \w+ +(false|joined by \w+)", str(a), re.MULTILINE)
    assert rows == ["false", "false", "joined by middle"]


def test_the_count_of_false_gaps_is_that_of_the_rows_where_all_islands_touch():
    data = RNG.normal(size=(900, 3))
    angle = np.arctan2(data[:, 1], data[:, 0])
    turn = (angle // (2 * np.pi / 3) + 0.5) * 2 * np.pi / 3
    turn = np.where(abs(angle) > 2 * np.pi / 3, np.pi, turn)
    a = corank.assess(data, data[:, :2] + 10 * np.c_[np.cos(turn), np.sin(turn)])
    assert len(re.findall(r"^island \d \| island \d +false", str(a), re.MULTILINE)) == 3
    assert "The map has 3 false gaps in all." in a.verdict


def test_an_island_with_a_real_gap_has_a_population_of_its_own(monkeypatch):
    monkeypatch.setattr("corank._core.graph.study.find_populations", lambda g: np.zeros(g.n, int))
    s = found(X, Y)
    assert len(set(zip(s.populations, GROUPS, strict=True))) == s.populations.max() + 1 == 3


@pytest.mark.slow
def test_quick_looks_again_at_gaps_that_only_the_sample_leaps(monkeypatch):
    monkeypatch.setattr("corank._core.graph.study.MOST_SAMPLED", 1500)
    rng = np.random.default_rng(0)
    data = rng.random((6000, 2)) * [30, 1]
    parts = data[:, :1] // 10
    data += parts * [0.25, 0]
    places = data + parts * [10, 0]
    quick = corank.assess(data, places, quick=True, sample=200)
    assert (quick.trust, set(quick.structure.gaps.answer)) == ("yes", {"real"})
    assert quick.structure.tested.all()
    assert not corank.assess(data, data, quick=True, sample=200).structure.tested.all()
    monkeypatch.setattr("corank._assess.findings.find.can_test_all", lambda _: False)
    assert corank.assess(data, places, quick=True, sample=200).trust == "no"


def test_a_step_across_a_border_that_the_data_lacks_is_not_misplaced():
    data = np.random.default_rng(0).normal(size=(1500, 3)) * [2, 2, 0.7]
    labels = np.where(data[:, 0] + 3 * data[:, 2] > 0, "memory", "naive")
    assert found(data, data[:, :2], labels=labels).misplaced.sum() <= 2


def test_a_speck_does_not_decide_whether_sizes_are_reliable():
    data, groups, places = blobs((400, 400, 11))
    places[groups == 2] = (places[groups == 2] - [40, 0]) / 10 + [40, 0]
    assert said(data, places)["answers"]["cluster_sizes"]["answer"] == "yes"
    assert found(data, places).extents.on_map.min() < 0.2


def test_the_resolution_is_said_as_what_it_is():
    a = corank.assess(X, Y)
    why = said(X, Y)["answers"]["near_neighbours"]["why"]
    first = int(
        re.search(r"half of a neighbourhood is kept from a size of about (\d+) points", why)[1]
    )
    assert first == pytest.approx(a.resolution, rel=0.05)
    data = np.random.default_rng(0).normal(size=(500, 5))
    best = corank.assess(data, data[:, :2]).r_nx.values[:250].max()
    why = said(data, data[:, :2])["answers"]["near_neighbours"]["why"]
    assert f"is kept at no size; the most is {best:.0%}, at about" in why
    assert "reliable" not in why


def test_a_junction_without_labels_is_named_by_its_place():
    along = RNG.random(1500)
    across = RNG.normal(0, 0.4, 1500)
    closed = (10 + across[:, None]) * np.c_[np.cos(2 * np.pi * along), np.sin(2 * np.pi * along)]
    (junction,) = found(np.c_[60 * along, across], closed).junctions.itertuples()
    assert {junction.first, junction.second} == {
        f"the right of the map ({part} part)" for part in ("upper", "lower")
    }


def test_a_pseudotime_is_not_technical_and_a_diffusion_map_is_no_search():
    obs = pd.DataFrame({"dpt_pseudotime": GROUPS + RNG.random(600) / 5}).rename(index=str)
    cells = anndata.AnnData(X, obs, obsm={"X_pca": X, "X_umap": Y, "X_diffmap": X[:, 10:]})
    assert "technical" not in corank.assess(cells, "X_umap").verdict
    a = corank.assess(cells, "X_diffmap")
    assert not re.search("search|shortlist", str(a) + a.verdict, re.IGNORECASE)
    assert "A search finds" in corank.assess(X, X[:, 10:]).verdict
    cells.obs["total_counts"] = 1000 * cells.obs.dpt_pseudotime + RNG.random(600)
    assert "total_counts alone tells" in corank.assess(cells, "X_umap").verdict


def sentences(text):
    return re.split(r"(?<=\.) (?=[A-Z])", text)


@pytest.mark.slow
def test_the_text_for_a_paper_stays_short_and_names_every_fault(monkeypatch):
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 2 * np.pi, 600)
    loop = 10 * np.c_[np.cos(angle), np.sin(angle), np.zeros((600, 18))] - 30
    data = np.r_[X, loop + rng.normal(0, 0.3, loop.shape)]
    opened = np.c_[10 * angle, rng.normal(-20, 0.4, 600)]
    moved = torn_off(0.12)
    moved[GROUPS == 2] -= [20, 0]
    specks = np.repeat(rng.random((240, 2)), 5, axis=0) + rng.normal(0, 0.002, (1200, 2))
    maps = {"a": np.r_[moved, opened], "b": specks, "c": np.r_[Y, opened]}
    maps["c"][0] = maps["c"][700]
    maps["d"] = np.r_[rng.random((600, 2)) + GROUPS[:, None] * [1, 0], opened - 50]
    maps |= {f"a long name of map {number}": maps["c"] + number for number in range(9)}
    monkeypatch.setattr(
        "corank._assess.findings.find.rows_to_test", lambda *_, **__: np.arange(1150)
    )
    monkeypatch.setattr("corank._assess.findings.find.can_test_all", lambda _: False)
    result = corank.compare(data, maps, batch=np.r_[GROUPS, [3] * 600], sample=300, up_to_k=100)
    assert len(result.methods.split()) <= 120
    assert len(sentences(result.caption)) == 2
    for fault in ("batches", "false gap", "specks", "tears", "overlap", "junction", "misplaced"):
        assert fault in result.methods
        assert fault in result.caption
    assert "estimated from 300 points" in result.methods


def test_the_text_for_a_paper_claims_only_what_the_run_did():
    assert "no false structure" in corank.assess(X, Y).caption
    assert "gap" not in corank.assess(X, Y, structure=False).methods
    for name in ("run-3.npz", "run-4.npz"):
        old = corank.load(Path(__file__).parents[1] / "released" / name)
        assert "by that release's method" in old.methods
        assert not re.search("valley|mutual|tear|speck", old.methods + old.caption)
    asked = X[:50] + RNG.normal(size=(50, 20))
    judged = {row: {row: 1} for row in range(50)}
    a = corank.assess(X, X[:, 8:], queries=(asked, asked[:, 8:]), relevance=judged)
    assert f"judgements of 50 queries, nDCG at 12 was {a.ndcg(12):.3f}" in a.methods
    assert len(sentences(a.caption)) == 2


@pytest.mark.slow
def test_a_junction_is_named_only_by_the_points_of_its_own_island():
    rng = np.random.default_rng(6)
    kinds = np.arange(12_000) % 12
    data = 2 * rng.normal(size=(12, 7))[kinds] + rng.normal(size=(12_000, 7))
    places = data[:, :2] + 30 * np.c_[kinds % 4, kinds // 4]
    islands = []
    name_both = Search.name_both

    def noting(search, first, second):
        islands.append(set(search.view.islands[np.r_[first, second]]))
        return name_both(search, first, second)

    with patch.object(Search, "name_both", noting):
        junctions = corank.assess(data, places, labels=kinds, up_to_k=12).structure.junctions
    assert len(junctions)
    assert {len(own) for own in islands} == {1}

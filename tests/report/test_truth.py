"""The page says and shows only what is so."""

import base64
import html
import io
import re
from dataclasses import replace
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from helpers import example
from matplotlib.figure import Figure
from matplotlib.image import imread
from page_helpers import find, marked, pixels, set_k, settle
from playwright.sync_api import expect
from scipy.spatial import cKDTree

import corank
from corank._assess.record import record_of
from corank._stored.records import completed
from corank.cli import main

X, Y = example(300)
RELEASED = Path(__file__).parents[1] / "released"


def words_of(result, folder):
    page = result.report(folder / "words.html").read_text("utf-8")
    body = page.partition("<body>")[2].partition("<script")[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


@pytest.mark.browser
@pytest.mark.parametrize("n", [100_000, 1_000_000])
def test_an_even_square_is_drawn_even_and_its_names_are_found(n, visit, tmp_path):
    square = np.random.default_rng(0).random((n, 3))
    names = [f"cell{row}" for row in range(n)]
    result = corank.assess(pd.DataFrame(square, names), square[:, :2], sample=1000, up_to_k=12)
    result.save(tmp_path / "run.npz")
    page = visit(corank.load(tmp_path / "run.npz").report(tmp_path / "r.html"))
    is_inked = imread(io.BytesIO(base64.b64decode(pixels(page).split(",")[1])))[..., 0] < 1
    edge, cell = len(is_inked) // 10, len(is_inked) // 15
    ink = is_inked[edge:, edge:][: 12 * cell, : 12 * cell].reshape(12, cell, 12, cell).mean((1, 3))
    assert ink.min() > 0.25
    assert ink.std() < 0.12 * ink.mean()
    record = record_of(result)
    drawn = square[record.run.detail.points[record.run.detail.evenly_drawn(record.run)], :2]
    crowds = cKDTree(drawn).query_ball_point(square[result.rows, :2], 0.002, return_length=True)
    assert crowds.mean() - 1 == pytest.approx(len(drawn) * np.pi * 0.002**2, rel=0.15)

    assert 4 not in result.rows
    find(page, "cell4")
    assert marked(page, "chosen") <= {4}
    expect(page.locator("#verdict")).to_contain_text(re.compile("cell4.* has no scores"))


def test_a_figure_of_an_earlier_sample_has_no_false_clumps(monkeypatch):
    monkeypatch.setattr("corank._assess.run.drawn_points.ALL_POINTS_UP_TO", 10_000)
    monkeypatch.setattr("corank._assess.run.drawn_points._BACKGROUND", 10_000)
    square = np.random.default_rng(0).random((30_000, 3))
    result = corank.assess(square, square[:, :2], sample=300, up_to_k=12)
    detail, run = record_of(result).run.detail, record_of(result).run
    earlier = record_of(result).with_run(detail=replace(detail, even=None))
    kept_no_mask = completed(earlier, 2).run.detail
    assert np.array_equal(kept_no_mask.evenly_drawn(run), detail.evenly_drawn(run))
    dots = corank.plot.points(result, ax=Figure().subplots()).collections
    assert sum(len(layer.get_offsets()) for layer in dots) <= 10_300 < len(detail.points)


@pytest.mark.browser
def test_everything_follows_k_and_the_runs_target(visit, tmp_path):
    wide = np.random.default_rng(0).normal(size=(600, 20))
    result = corank.assess(wide, wide[:, :15], k=[10, 100], target=0.99, labels=wide[:, 0] > 0)
    result.save(tmp_path / "run.npz")
    page = visit(corank.load(tmp_path / "run.npz").report(tmp_path / "r.html"))
    for k in (10, 100):
        set_k(page, k)
        length, seen = result.shortlist(k, target=0.99), page.locator("main").inner_text()
        assert f"true {k} nearest neighbours, and a shortlist of {length} holds 99%" in seen
        assert f"Recall of the true {k} nearest" in seen
        assert f"{result.classes(k).q_nx.min():.1%}" in page.locator("#classes").inner_text()
        assert "95%" not in seen
        expect(page.locator("[data-key=shortlist]")).to_have_text(str(length))
    set_k(page, 37)
    expect(page.locator("[data-key=q_nx]")).to_have_text(f"{result.q_nx.at(37):.1%}")
    expect(page.locator("[data-key=shortlist]")).to_have_text("-")
    expect(page.locator("#verdict-k")).to_contain_text("about K = 10")
    set_k(page, 5000)
    expect(page.locator("#k-note")).to_contain_text("no K = 5,000")
    expect(page.locator("#k-value")).to_have_value("500")


@pytest.mark.browser
def test_the_worst_points_come_in_order_though_they_are_below_chance(visit, tmp_path):
    line = np.linspace(0, 1, 400)[:, None] * [1, 1] + np.random.default_rng(0).random((400, 2)) / 99
    torn = line.copy()
    torn[[5, 60, 110]] += 1
    result = corank.assess(line, torn)
    scores = result.pointwise()
    worst = scores.auc.nsmallest(3)
    assert (worst < 0).all()
    page = visit(result.report(tmp_path / "r.html"))
    for _ in range(2):
        for rank, (row, auc) in enumerate(worst.items(), 1):
            page.locator("#worst").click()
            assert marked(page, "chosen") == {row}
            expect(page.locator("#chosen")).to_contain_text(f"ranks {rank} of 400")
            own = f"continuity {scores.continuity[row]:.3f}; score {auc:.3f}"
            expect(page.locator(".own")).to_contain_text(own)
        page.locator("#clear").click()


@pytest.mark.browser
def test_the_address_holds_the_state(visit, tmp_path):
    path = corank.assess(X, Y, labels=X[:, 0] > 0).report(tmp_path / "r.html")
    page = visit(path)
    page.locator("#k").fill("21")
    page.locator("#colour").select_option("label")
    find(page, "57")
    state = page.url.removeprefix(path.as_uri())
    (other := tmp_path / "other.html").write_text("<link rel=icon href=data:,>")
    page.goto(other.as_uri())
    page.go_back()
    for shown in (page, visit(path, state)):
        shown.wait_for_selector("body[data-ready]")
        settle(shown)
        for control, value in (("#k", "21"), ("#k-value", "30"), ("#colour", "label")):
            expect(shown.locator(control)).to_have_value(value)
        assert marked(shown, "chosen") == {57}
        assert len(marked(shown, "kept") | marked(shown, "torn")) == 30
    odd = visit(path, "#k=no&point=9999&colour=<b>&group=7&finding=3-false")
    expect(odd.locator("#k-value")).to_have_value("12")


@pytest.mark.browser
def test_the_details_the_warnings_and_the_command(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = (np.random.default_rng(0).random((500, 20)) < 0.1) + np.eye(20)[0]
    data[7, 0] = np.nan
    np.save("two  spaces.npy", data)
    np.save("y.npy", np.rint(data[:, 1:3]))
    flags = (
        "--metric cosine --data-dims 15 --drop-missing --sample 200 -k 5,20 --seed 3 --ties index"
    )
    words = ["assess", "two  spaces.npy", "y.npy", *flags.split(), "--report", "r.html"]
    printed = CliRunner().invoke(main, words).stderr
    page = visit(tmp_path / "r.html")
    warnings = [line for line in printed.splitlines() if line.startswith("Warning:")]
    assert any("distances are equal" in line for line in warnings)
    assert page.locator(".warning").all_text_contents() == warnings
    for fact in (
        "499 points in 15 dimensions (cosine)",
        "The embedding y had 2 dimensions (euclidean)",
        "The data came from two  spaces.npy",
        "the first 15 of 20 columns",
        "1 further row with missing values (counted from 0: 7)",
        "sample of 200 of the 499 points (seed 3)",
        "K = 5 and 20",
    ):
        expect(page.locator("#details")).to_contain_text(fact)
    page.locator("#command").click()
    assert page.evaluate("getSelection().toString()").startswith(
        "corank assess 'two  spaces.npy' y"
    )


def test_only_seeds_that_ran_are_claimed(tmp_path):
    options = {"repeats": 3, "progress": False}
    assert "3 seeds" not in words_of(corank.explore(X, methods=["pca"], **options), tmp_path)
    assert "cca with 3 seeds" in words_of(corank.explore(X, methods=["cca"], **options), tmp_path)


def test_what_is_not_there_is_not_spoken_of(tmp_path):
    earliest = words_of(corank.load(RELEASED / "run-1-exact.npz"), tmp_path)
    for absent in ("Shepard", "control", "How many dimensions", "Click a point"):
        assert absent not in earliest
    search = words_of(corank.assess(X, X[:, :5], controls=True, up_to_k=20), tmp_path)
    assert "PCA is the plainest" in search
    for absent in ("shuffled", "all K", "all sizes", "every K", "island"):
        assert absent not in search
    assert "all K" not in words_of(corank.assess(X, Y, up_to_k=20), tmp_path)


@pytest.mark.browser
def test_with_every_point_the_worst_are_of_all_points_and_numbered_as_given(visit, tmp_path):
    square = np.random.default_rng(0).random((3000, 2))
    moved, square[5] = square.copy(), np.nan
    moved[[7, 77]] = 1 - moved[[7, 77]]
    options = {"sample": 50, "every_point": True, "drop_missing": True, "structure": True}
    page = visit(corank.assess(square, moved, **options).report(tmp_path / "r.html"))
    page.locator('.frame .misplaced[data-row="77"]').click(force=True)
    assert marked(page, "chosen") == {77}
    page.locator("#clear").click()
    worst = set()
    for _ in range(2):
        page.locator("#worst").click()
        worst |= marked(page, "chosen")
    assert worst == {7, 77}
    expect(page.locator(".own")).to_contain_text("ranks 2 of 2,999")
    set_k(page, 13)
    expect(page.locator(".own")).to_contain_text("has scores only at K = 12")


def test_what_only_the_first_k_has_says_so_at_another(tmp_path):
    said = words_of(corank.assess(X, Y, k=[10, 50], batch=X[:, 0] > 0), tmp_path)
    assert said.count("That is at K = 10.") == 2


def test_each_map_shows_the_neighbours_of_its_own_source(visit, tmp_path):
    rng = np.random.default_rng(0)
    parts = {"X_pca": rng.normal(size=(80, 5)), "X_scVI": rng.normal(size=(80, 4))}
    maps = {f"X_umap_{key}": part[:, :2] for key, part in parts.items()}
    found = corank.compare(anndata.AnnData(shape=(80, 0), obsm=parts | maps))
    found.report(tmp_path / "r.html")
    page = visit(tmp_path / "r.html", "#point=5")
    for card, (name, one) in zip(page.locator(".card").all(), found.items(), strict=True):
        kept = (one.neighbours(5).kind == "kept").sum()
        assert f"Of 12: {kept} kept" in card.inner_text()
        assert f"Judged against {name.removeprefix('X_umap_')} (measured)" in card.inner_text()
    assert "Best for" not in page.inner_text("#verdict")

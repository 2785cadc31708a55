"""Findings, the keyboard's focus, names and printing."""

import re
import shutil
import subprocess

import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import command, example
from page_helpers import choose, find, marked, saved_table, set_k, settle
from playwright.sync_api import expect

import corank

pytestmark = pytest.mark.browser
RNG = np.random.default_rng(0)
KIND = np.arange(1200) % 6
X = RNG.normal(size=(1200, 12)) + 12 * np.eye(12)[KIND + 2]
Y = X[:, :2] + 20 * (KIND // 2)[:, None]  # three overlaps
Y[6] = Y[4] + 0.1  # a misplaced point
NAMES = [f"cell {row}" for row in range(1200)]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    labels = np.array(["c0", "c1", "c10", "c2", "c3", "c4"], object)[KIND]
    labels[-6:] = None
    result = corank.compare(pd.DataFrame(X, NAMES), {"map": Y}, labels=labels, structure=True)
    return result.report(tmp_path_factory.mktemp("findings") / "report.html")


def share_of_ink(page, lightest=250):
    return page.locator("canvas").evaluate(
        """(canvas, lightest) => {
          const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
          const ink = data.filter((red, i) => i % 4 === 0 && red < lightest);
          return ink.length / (data.length / 4);
        }""",
        lightest,
    )


def test_under_up_to_k_the_worst_point_comes_first(visit, tmp_path):
    a = corank.assess(X, X[:, :2], up_to_k=12, structure=False)
    scores = a.pointwise()
    page = visit(a.report(tmp_path / "r.html"))
    page.locator("#worst").click()
    assert (scores.q_nx == 0).sum() > 100
    assert marked(page, "chosen") == {
        (scores.q_nx + scores.trustworthiness + scores.continuity).idxmin()
    }


def test_all_overlaps_are_saved_with_their_groups(visit, report):
    page = visit(report)
    choose(page, "overlap")
    name, table = saved_table(page)
    assert name == "map-overlaps.csv"
    assert (table.group.nunique(), table.island.nunique()) == (6, 3)
    assert table.dropna().groupby("group").label.nunique().max() == 1


def test_points_that_were_not_tested_are_in_no_group(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "corank._assess.findings.find.rows_to_test", lambda *_, **__: np.arange(600)
    )
    a = corank.assess(X, Y, sample=100, structure=True)
    page = visit(a.report(tmp_path / "r.html"))
    choose(page, "overlap")
    expect(page.locator(".key .legend")).to_contain_text("not tested")
    assert (
        set(saved_table(page)[1].row) <= set(np.flatnonzero(a.structure.tested)) < set(range(1200))
    )


def test_a_finding_of_one_point_shows_its_surroundings_and_survives_a_click(visit, report):
    page = visit(report)
    choose(page, "misplaced")
    assert marked(page, "misplaced") == {6}
    assert share_of_ink(page) > 0.01
    page.locator(".frame").click()
    assert marked(page, "chosen")
    expect(page.locator("[data-subject=misplaced]")).to_have_attribute("aria-pressed", "true")


def test_classes_are_in_order_and_the_view_follows_one(visit, report):
    page = visit(report, "#colour=label")
    legend = page.locator(".key .legend li").all_text_contents()
    assert legend[:7] == ["c0", "c1", "c2", "c3", "c4", "c10", "no label"]
    for _ in range(3):
        page.get_by_label("Zoom in").click()
    page.locator("#colours button", has_text="c4").click()
    settle(page)
    (name,) = page.locator(".island").all_text_contents()
    assert "c4" in name


def test_the_focus_stays_and_missing_scores_are_explained(visit, report):
    page = visit(report)
    page.locator("#worst").click()
    page.get_by_role("button", name="Next").press("Enter")
    expect(page.get_by_role("button", name="Next")).to_be_focused()
    find(page, "ell 11")
    (match := page.locator("#matches button").first).press("Enter")
    expect(match).to_be_focused()
    set_k(page, 20)
    expect(page.locator(".own")).to_contain_text("continuity were kept only at K = 12")


def test_long_names_of_islands_differ(visit, tmp_path):
    labels = [
        f"a very long name that begins alike {kind // 2} and that also ends alike" for kind in KIND
    ]
    page = visit(corank.assess(X, Y, labels=labels).report(tmp_path / "r.html"))
    assert len(set(page.locator(".island").all_text_contents())) == 3


def test_the_details_name_the_labels_the_settings_and_the_result(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    uns = {
        "neighbors": {"params": {"n_neighbors": 15}},
        "umap": {"params": {"a": 0.583, "b": 1.334}},
    }
    obs = pd.DataFrame({"kind": KIND.astype(str), "donor": list("ab" * 600)}, NAMES)
    anndata.AnnData(X, obs, obsm={"X_pca": X, "X_umap": Y}, uns=uns).write_h5ad("cells.h5ad")
    command("assess cells.h5ad --labels kind --batch donor --cluster-criteria --report r.html")
    page = visit(tmp_path / "r.html")
    score = f"scored {corank.assess(X, Y).auc:.3f}"
    for fact in ("labels came from cells.h5ad (", "n_neighbors=15, a=0.583", score, "3 overlaps"):
        expect(page.locator("#details")).to_contain_text(fact)
    for fact in ("steadiness", "Batches mix", "Are the clusters real?", "Markers", "is kept"):
        expect(page.locator("main")).to_contain_text(fact, ignore_case=True)


def test_relevance_is_shown(visit, tmp_path):
    asked, judged = X[:50] + RNG.normal(size=(50, 12)), {row: {row: 1} for row in range(50)}
    a = corank.assess(X, X[:, :8], queries=(asked, asked[:, :8]), relevance=judged)
    page = visit(a.report(tmp_path / "r.html"))
    expect(page.locator("td[data-key=ndcg]")).to_contain_text(f"{a.ndcg(12):.3f}")


def test_repeats_have_one_best_and_name_their_means(visit, tmp_path):
    found = corank.explore(example(200)[0], methods=["pca", "cca"], repeats=2, progress=False)
    page = visit(found.report(tmp_path / "r.html"))
    for first in (".card h2", "#table tbody th"):
        expect(page.locator(first).first).to_have_text(found.best)
    expect(page.locator("#verdict")).to_contain_text("means over the seeds")


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler is not installed")
@pytest.mark.parametrize("width", [320, 1900])
def test_ten_printed_maps_are_legible_and_beside_their_names(width, visit, tmp_path):
    maps = {f"map{number}": Y[:300] + number * X[:300, 8:10] / 9 for number in range(10)}
    path = corank.compare(X[:300], maps).report(tmp_path / "r.html")
    visit(path, viewport={"width": width, "height": 800}).pdf(path=tmp_path / "r.pdf", format="A4")
    text = subprocess.check_output(["pdftotext", "-bbox", tmp_path / "r.pdf", "-"], text=True)
    words = re.findall(r'yMin="([\d.]+)" xMax="[\d.]+" yMax="([\d.]+)">([a-z]{4,})<', text)
    assert min(float(bottom) - float(top) for top, bottom, _ in words) > 6
    for page in text.split("<page "):  # each map has an axis, and a headline below its name
        assert (">axis<" in page) == (page.count(">map:<") == 2) == bool(page.count(">map:<"))

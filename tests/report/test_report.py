"""The report, in a real browser. CORANK_NEEDS_BROWSER=1 makes a missing one a failure."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from helpers import example
from oracle import distances, ranks
from page_helpers import assert_marks, figure_of, find, marked, pixels, set_k, settle
from playwright.sync_api import expect
from pytest import approx
from scipy.spatial.distance import cdist, pdist

import corank
from corank._assess.report import maps as packing
from corank.cli import main

pytestmark = pytest.mark.browser
HOSTILE = '</script><b id="hostile">x</b><!-- {{ 7 * 7 }} & "\''
X, Y = example(300)
NAMES = [HOSTILE, *(f"cell {i}" for i in range(1, 300))]
LABELS = np.array([HOSTILE, "B", "T"])[np.arange(300) % 3]
MAPS = {"good": Y, HOSTILE: X[:, 3:6], "line": X[:, 0]}
RESULT = corank.compare(
    pd.DataFrame(X, NAMES), {**MAPS, "wide": X[:, :5]}, labels=LABELS, controls=True, k=[12, 33]
)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return RESULT.report(tmp_path_factory.mktemp("report") / "report.html")


def assert_oracles_marks(page, row, k):
    def nearest(points):
        return set(np.argsort(ranks(distances(points))[row])[1 : k + 1].tolist())

    for name, embedding in MAPS.items():
        assert_marks(figure_of(page, name), row, nearest(X), nearest(embedding))


def test_a_click_marks_the_oracles_neighbours(visit, report):
    page = visit(report)
    frame = figure_of(page, "good").locator("canvas")
    box, middle = frame.bounding_box(), (Y.min(axis=0) + Y.max(axis=0)) / 2
    for row in (int(Y[:, 0].argmax()), int(Y[:, 1].argmin()), 57):
        x, y = box["width"] * (0.5 + (Y[row] - middle) * [1, -1] / (1.08 * np.ptp(Y, axis=0).max()))
        frame.click(position={"x": x, "y": y}, force=True)
        assert_oracles_marks(page, row, 12)
    x, y = np.array([x, y]) * frame.evaluate("(c) => c.width / c.clientWidth")
    colour = frame.evaluate(f"(c) => [...c.getContext('2d').getImageData({x}, {y}, 1, 1).data]")
    assert colour != [255] * 4
    for k in (1, 33, 100):
        set_k(page, k)
        assert_oracles_marks(page, 57, k)
    set_k(page, 150)
    expect(page.locator("#reach")).to_contain_text("stay at K = 100")
    assert_oracles_marks(page, 57, 100)


def test_search(visit, report):
    page = visit(report)
    for text, row in (("cell 17", 17), (" CELL 2 ", 2), (HOSTILE, 0)):
        find(page, text)
        assert_oracles_marks(page, row, 12)
    find(page, "nobody")
    expect(page.locator("#matches")).to_contain_text("No point")
    assert page.locator(".frame [data-row]:not(.misplaced)").count() == 0
    find(page, "ell 29")
    assert not marked(page, "chosen")
    assert page.locator("#matches button").all_inner_texts() == ["cell 29", *NAMES[290:]]
    page.locator("#matches button").last.click()
    assert_oracles_marks(page, 299, 12)


def test_the_numbers_are_the_jsons(visit, report):
    page, found = visit(report), RESULT.to_dict()
    entries = {entry["name"]: entry for entry in found["embeddings"] + found["controls"]}
    for place, k in enumerate((12, 33)):
        set_k(page, k)
        rows = page.locator("#table tbody tr").evaluate_all(
            """(rows) => rows.map((row) => [row.querySelector("bdi").textContent,
            [...row.querySelectorAll("td")]
            .map((c) => [c.dataset.key, c.dataset.value, c.textContent])])"""
        )
        assert [name for name, _ in rows] == [*RESULT.ranking, *RESULT.controls]
        for name, cells in rows:
            entry = entries[name]
            expected = entry | entry["criteria"][place] | entry["layout"] | entry["recall"][place]
            expected |= {f"recall_{at['length'] // k}k": at["recall"] for at in expected["at"]}
            assert len(cells) > 9
            for key, value, text in cells:
                if key == "metric":
                    assert text == expected[key]
                    continue
                if text == "-":
                    assert key not in expected
                    continue
                assert float(value) == expected[key]
                unit = 100 if text.endswith("%") else 1
                digits = len(text.rstrip("%").partition(".")[2])
                assert float(text.rstrip("%")) == approx(
                    unit * expected[key], abs=0.5001 * 10**-digits
                )
    for entry in found["embeddings"]:
        *findings, next_step = entry["verdict"].split(". ")
        for sentence in findings:
            expect(page.locator("#verdict")).to_contain_text(sentence)
        if entry["name"] == RESULT.ranking[0]:  # a page has one next step, that of the best
            command = next_step.rpartition(", run ")[2]
            expect(page.locator("#verdict")).to_contain_text(f", run {command}")
    best = max(RESULT, key=lambda name: RESULT[name].q_nx.at(12))
    assert page.locator(".best strong").first.text_content() == best


def test_colours_follow_k_and_the_choice(visit, report):
    page = visit(report)
    figure, pictures = figure_of(page, "good"), set()
    for k, by in ((12, "kept"), (5, "kept"), (33, "kept"), (33, "area"), (33, "label")):
        set_k(page, k)
        page.locator("#colour").select_option(by)
        settle(page)
        pictures.add(pixels(figure))
    page.locator("#colours button").last.click()
    settle(page)
    assert len(pictures | {pixels(figure)}) == 6


def test_scores_from_the_lists_colour_as_the_stored_ones_do(visit, tmp_path):
    pictures = []
    for k in (7, 12):
        page = visit(corank.assess(X, Y, k=k).report(tmp_path / f"{k}.html"))
        set_k(page, 7)
        pictures.append(pixels(page))
    assert pictures[0] == pictures[1]


def test_names_and_labels_are_text(visit, report):
    page = visit(report)
    find(page, HOSTILE)
    page.locator("#colour").select_option("label")
    assert page.locator("#hostile").count() == 0
    for place in ("#verdict", "#table", "#series", "#colours", "#chosen", "#classes", "#repeat"):
        expect(page.locator(place)).to_contain_text(HOSTILE)


def test_by_keyboard_alone(visit, report):
    page = visit(report)

    def tab_to(selector):
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.evaluate(f"document.activeElement.matches('{selector}')"):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#k")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#k-value")).to_have_value("11")
    tab_to("#query")
    page.keyboard.type("cell 40\n")
    assert_oracles_marks(page, 40, 11)
    tab_to(".frame")
    page.keyboard.press("ArrowRight")
    figure = page.locator(".map").first
    (row,) = marked(figure, "chosen")
    shown = MAPS[next(name for name in RESULT.ranking if name in MAPS)]
    assert shown[row, 0] > shown[40, 0]
    assert_oracles_marks(page, row, 11)
    settle(page)
    before = pixels(figure)
    page.keyboard.press("+")
    settle(page)
    assert pixels(figure) != before
    page.keyboard.press("Escape")
    assert not marked(figure, "chosen")


def test_on_a_phone_with_long_names(visit, tmp_path):
    named = {f"{'averylongname' * 8}{i}": Y + i * X[:, 2:4] for i in range(4)}
    result = corank.compare(
        X, named, labels=[f"{'label' * 30}{i % 3}" for i in range(300)], sample=100
    )
    page = visit(
        result.report(tmp_path / "r.html"), viewport={"width": 340, "height": 700}, has_touch=True
    )
    page.locator("#colour").select_option("label")
    page.locator(".frame").first.tap()
    (row,) = marked(page.locator(".map").last, "chosen")
    assert row in result.rows
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert page.locator(".frame").first.bounding_box()["width"] > 300
    expect(page.locator("#subset")).to_contain_text("subset of 100 points")


def test_a_wide_embedding_gets_recall_and_no_map(visit, report, tmp_path):
    page = visit(report)
    assert page.locator(".map").count() == 3
    expect(page.locator(".no-map")).to_contain_text("wide has no map")
    assert page.locator("[data-curve=recall] svg").count() == 1
    for place, result in enumerate(
        [
            corank.assess(
                X,
                X[:, :4],
                queries=(X[:9] + 1, X[:9, :4] + 1),
                metric="dot",
                embedding_metric="dot",
                up_to_k=5,
            ),
            corank.assess(corank.Distances(pdist(X)), corank.Distances(pdist(Y))),
            corank.load(Path(__file__).parents[1] / "released" / "run-1-sampled.npz"),
        ]
    ):
        page = visit(result.report(tmp_path / f"{place}.html"))
        assert page.locator(".map").count() == 0
        expect(page.locator(".no-map").first).to_contain_text("has no map")
        assert page.locator("[data-curve=r_nx] svg").count() == 1


def test_a_thinned_report_says_so_and_marks_the_right_points(visit, tmp_path, monkeypatch):
    data, embedding = example(70_000, 3)  # past two bytes for a point's number
    result = corank.assess(data, embedding, sample=400, up_to_k=12)
    path = result.report(tmp_path / "r.html")
    monkeypatch.setattr(packing, "MOST_BYTES", 400_000)
    thinned = result.report(tmp_path / "thin.html")
    assert thinned.stat().st_size < path.stat().st_size
    for page, is_thinned in ((visit(path), False), (visit(thinned), True)):
        assert ("show a subset" in page.locator("#subset").inner_text()) is is_thinned
        page.locator(".frame").click()
        (row,) = marked(page, "chosen")
        true, seen = (
            set(np.argsort(cdist(one[[row]], one)[0])[1:13].tolist()) for one in (data, embedding)
        )
        assert_marks(page, row, true, seen)


def test_an_exploration_marks_the_points_that_are_always_badly_placed(visit, tmp_path):
    found = corank.explore(X, methods=["pca", "cca"], repeats=2, progress=False)
    page = visit(found.report(tmp_path / "r.html"))
    expect(page.locator("#verdict")).to_contain_text("always badly placed")
    page.locator("#colour").select_option("bad")
    settle(page)
    orange = """(c) => new Uint32Array(c.getContext("2d").getImageData(0, 0, c.width, c.height)
    .data.buffer).includes(0xff005ed5)"""
    assert figure_of(page, found.best).locator("canvas").evaluate(orange)
    assert not figure_of(page, "pca").locator("canvas").evaluate(orange)


def test_a_saved_run_gives_the_same_report(tmp_path, monkeypatch):
    def run(line):
        return CliRunner().invoke(main, line.split(), catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    pd.DataFrame(X, NAMES).assign(kind=LABELS).to_csv("x.csv")
    np.save("y.npy", Y)
    run("assess x.csv y.npy --labels kind --seed 5 --report direct.html --save run.npz")
    assert str(tmp_path / "run.html") in run("report run.npz").stderr
    page = Path("run.html").read_text("utf-8")
    assert page == Path("direct.html").read_text("utf-8")
    for words in (
        "row names from",
        "--seed 5",
        f"corank {corank.__version__}",
        "Lee and Verleysen",
    ):
        assert words in page
    assert run("report run.npz").exit_code == 0
    Path("run.html").write_text("mine")
    assert "is not a report" in run("report run.npz").stderr
    assert "overwrite an input" in run("report run.npz -o run.npz").stderr
    assert "not a corank run" in run("report y.npy").stderr

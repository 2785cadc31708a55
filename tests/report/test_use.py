"""The page on a laptop, on a phone and on paper; and what it saves."""

import io
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from helpers import example
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from page_helpers import find, marked, pixels, settle
from playwright.sync_api import expect
from scipy.spatial.distance import pdist

import corank

pytestmark = pytest.mark.browser
RNG = np.random.default_rng(0)
KIND = np.arange(900) % 3
X = RNG.normal(size=(900, 20)) + 10 * np.eye(20)[KIND + 2]
Y = X[:, :2] + 20 * KIND[:, None]
Y[(KIND == 0) & (X[:, 0] > 0), 0] += 25  # a false gap
Y[4] = Y[5] + 0.1  # a misplaced point
NAMES = ["=1+1", *(f"cell {row}" for row in range(1, 900))]
RESULT = corank.compare(
    pd.DataFrame(X, NAMES), {"cut": Y}, labels=np.array(["B", "T", "NK"])[KIND], structure=True
)
SCREENS = {
    "laptop": {"viewport": {"width": 1366, "height": 768}},
    "phone": {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True},
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return RESULT.report(tmp_path_factory.mktemp("use") / "report.html")


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_bytes()


@pytest.mark.parametrize("screen", SCREENS)
def test_the_first_screen_and_a_chosen_point_are_in_view(screen, visit, report):
    page = visit(report, **SCREENS[screen])
    for part in (".headline", ".frame"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    assert set(page.locator(".island").all_text_contents()) == set(
        RESULT["cut"].structure.island_names
    )
    assert page.locator(".frame .bridge-false").count() == 1
    assert (
        marked(page, "misplaced") == set(np.flatnonzero(RESULT["cut"].structure.misplaced)) >= {4}
    )
    find(page, "cell 4")
    for part in (".own", ".frame"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)


def test_a_finding_is_shown_and_saved(visit, report):
    page = visit(report)
    before = pixels(page)
    page.locator("[data-subject=false]").click()
    settle(page)
    assert pixels(page) != before
    rows = pd.read_csv(io.BytesIO(saved(page, page.locator("#csv"))))
    assert rows.row.tolist() == np.flatnonzero(KIND == 0).tolist()
    assert rows.name[0] == "'=1+1"
    assert np.allclose(
        rows["share of the 12 nearest kept in cut"], RESULT["cut"].pointwise().q_nx[KIND == 0]
    )


def test_a_points_neighbours_are_saved(visit, report):
    page = visit(report)
    find(page, "cell 40")
    rows = pd.read_csv(io.BytesIO(saved(page, page.locator("#csv"))), index_col="name")[1:]
    expected = RESULT["cut"].neighbours("cell 40").loc[rows.index]
    assert rows.kind.tolist() == expected.kind.tolist()
    assert rows.data_rank.fillna(101).tolist() == expected.data_rank.clip(upper=101).tolist()


def test_zooming_keeps_the_point_and_its_torn_neighbours_in_sight(visit, report):
    page = visit(report)
    find(page, "cell 4")

    def in_frame(kind):
        return set(
            page.locator(f".frame .{kind}").evaluate_all("""(marks) => marks.filter((mark) => {
            const { e, f } = mark.transform.baseVal[0].matrix;
            const side = mark.ownerSVGElement.clientWidth;
            return Math.min(e, f) >= 0 && Math.max(e, f) <= side;
        }).map((mark) => +mark.dataset.row)""")
        )

    torn = marked(page, "torn")
    page.locator("[data-zoom=near]").click()
    settle(page)
    assert in_frame("torn") == torn
    for _ in range(4):
        page.locator("[data-zoom=in]").click()
    settle(page)
    assert in_frame("chosen") == {4}
    assert in_frame("beyond") == torn
    assert len(torn) == 12


def test_two_fingers_zoom(visit, report):
    page = visit(report, **SCREENS["phone"])
    box, touch = page.locator(".frame").bounding_box(), page.context.new_cdp_session(page)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for kind, reach in (("touchStart", 20), ("touchMove", 40), ("touchMove", 80), ("touchEnd", 0)):
        fingers = [{"x": x + side * reach, "y": y, "id": side + 1} for side in (-1, 1) if reach]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    settle(page)
    expect(page.locator(".frame")).to_contain_class("zoomed")
    assert not marked(page, "chosen")


def test_it_says_so_until_it_has_drawn(visit, browser, report):
    expect(visit(report).get_by_text("Drawing…")).to_be_hidden()
    with browser.new_context(java_script_enabled=False) as waiting:
        (page := waiting.new_page()).goto(report.as_uri())
        expect(page.get_by_text("Drawing…")).to_be_visible()


def test_every_chart_saves_with_its_titles(visit, report):
    page = visit(report)
    buttons = page.locator("[data-save=svg]").all()
    assert len(buttons) == 8
    del buttons[1]  # the graph of clusters, which is of the data and names no map
    for button, words in zip(
        buttons,
        [("axis 1", "axis 2", "false gap"), ("R_NX", "size K"), ("B_NX", "size K"), (), ()],
        strict=False,
    ):
        picture = saved(page, button)
        assert ElementTree.fromstring(picture).tag.endswith("svg")
        assert all(word.encode() in picture for word in ("cut", *words))
    for button in page.locator("[data-save=png]").all():
        image = imread(io.BytesIO(saved(page, button)))
        assert image.shape[1] == 2000
        assert image[..., 3].min() == 1 > image[..., :3].mean()


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    data, embedding = example(600)
    maps = {f"map{i}": embedding + i / 20 * data[:, 2:4] for i in range(11)} | {"wide": data[:, :5]}
    labels = [f"kind {row % 100}" for row in range(600)]
    result = corank.compare(data, maps, labels=labels, controls=True, sample=300)
    return result.report(tmp_path_factory.mktemp("crowded") / "report.html")


def test_a_hundred_classes_and_twelve_embeddings_stay_distinct(visit, crowded):
    page = visit(crowded, "#colour=label")
    for dots, number, gap in (("#colours .dot", 100, 0.05), (".card h2 .dot", 12, 0.2)):
        styles = page.locator(dots).evaluate_all(
            "(all) => all.map((dot) => dot.getAttribute('style'))"
        )
        assert len(styles) == number
        assert pdist([to_rgb(style.split()[-1]) for style in styles]).min() > gap
    page.locator("#class-query").fill("D 97")
    page.locator("#colours button").click()
    assert pd.read_csv(io.BytesIO(saved(page, page.locator("#csv")))).row.tolist() == [
        *range(97, 600, 100)
    ]


def poppler(*words):
    if not shutil.which(words[0]):
        pytest.skip("reading a PDF needs poppler")
    return subprocess.run(words, capture_output=True, check=True).stdout


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_on_paper_no_cell_and_no_closed_section_is_lost(paper, visit, crowded, tmp_path):
    page = visit(crowded)
    page.pdf(path=tmp_path / "r.pdf", format=paper)
    printed = poppler("pdftotext", "-raw", tmp_path / "r.pdf", "-").decode()
    printed = "".join(printed.split())
    parts = page.locator("#table tbody tr, #classes tbody tr, details dd").all_text_contents()
    assert len(parts) > 100
    for part in parts:
        assert "".join(part.split()) in printed
    assert page.locator("details:not([open])").count() > 1


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_on_paper_marks_sit_on_their_points_and_legends_have_colour(paper, visit, report, tmp_path):
    page = visit(report, "#finding=0-misplaced")
    page.add_style_tag(
        content=".legend svg:not(:has(rect)), .findings, .badge, #pairs { visibility: hidden }"
    )
    page.pdf(path=tmp_path / "r.pdf", format=paper)
    image = imread(
        io.BytesIO(poppler("pdftoppm", "-png", "-r", "300", "-l", "1", tmp_path / "r.pdf"))
    )

    def places(colour):
        return np.argwhere(abs(image[..., :3] - to_rgb(colour)).max(axis=2) < 0.02)

    point, mark = places(0.6 + 0.4 * np.array(to_rgb("#aa3377"))), places("#cc1177")  # under white
    assert len(point) > 0 < len(mark)
    assert np.allclose(point.mean(axis=0), mark.mean(axis=0), atol=3)
    assert len(places("#0072b2")) > 100  # the dot by the embedding's name

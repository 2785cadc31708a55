"""What the page says of a run, and shows of each finding, is that run's and that finding's."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import command, example
from page_helpers import choose, find, marked, saved_table, settle
from playwright.sync_api import expect

import corank

pytestmark = pytest.mark.browser
RNG = np.random.default_rng(0)
KIND = np.arange(900) % 6
X = RNG.normal(size=(900, 12)) + 12 * np.eye(12)[KIND + 2]
HONEST = X[:, :2] + 20 * np.c_[KIND % 3, KIND // 3]
OVERLAID = X[:, :2] + 20 * (KIND // 2)[:, None]  # three overlaps
OVERLAID[6] = OVERLAID[4] + 0.1  # a misplaced point


def choose_pair(page, subject, number):
    page.locator(f"li:has(> [data-subject={subject}]) .choices").evaluate("(d) => d.open = true")
    page.locator(f'[data-subject="{subject}.{number}"]').click()
    settle(page)


def test_each_pair_can_be_chosen_alone(visit, tmp_path):
    a = corank.assess(X, OVERLAID, labels=KIND)
    page = visit(a.report(tmp_path / "r.html"))
    for number, overlap in enumerate(a.structure.overlaps.itertuples(), 1):
        choose_pair(page, "overlap", number)
        name, table = saved_table(page)
        assert name == f"embedding-overlaps-{number}.csv"
        assert set(table.row) == set(np.flatnonzero(np.isin(KIND, [*map(int, overlap[1:3])])))
    assert number == 3
    page.reload()
    expect(page.locator('[data-subject="overlap.3"]')).to_have_attribute("aria-pressed", "true")


def test_junctions_of_the_same_classes_each_show_their_own_points(visit, tmp_path):
    """Two paths lie apart in the data. The map lets them touch at both of their ends."""
    along = RNG.random(2400)
    side = np.arange(2400) % 2
    across = RNG.normal(0, 0.4, 2400)
    data = np.c_[60 * along, across, 30 * side]
    turn = np.pi * along * (2 * side - 1)
    places = (10 + across[:, None]) * np.c_[np.cos(turn), np.sin(turn)]
    a = corank.assess(data, places, labels=np.array(["a", "b"])[side])
    s = a.structure
    assert len(s.junctions) == 2
    page = visit(a.report(tmp_path / "r.html"))
    own = [
        np.isin(s.regions, one.first_regions + one.second_regions)
        for one in s.junctions.itertuples()
    ]
    for number, mask in enumerate(own, 1):
        choose_pair(page, "junction", number)
        assert set(saved_table(page)[1].row) == set(np.flatnonzero(mask))
    choose(page, "junction")
    table = saved_table(page)[1]
    assert set(table.row) == set(np.flatnonzero(own[0] | own[1]))
    assert table.group.nunique() == 4


def test_both_ends_of_a_tear_are_shown(visit, tmp_path):
    angle = RNG.uniform(0, 2 * np.pi, 600)
    data = 10 * np.c_[np.cos(angle), np.sin(angle)] + RNG.normal(0, 0.4, (600, 2))
    a = corank.assess(data, np.c_[10 * angle, np.hypot(*data.T)])
    page = visit(a.report(tmp_path / "r.html"))
    frame = page.locator(".frame").bounding_box()
    assert page.locator(".frame .bridge-tear").bounding_box()["width"] > 0.8 * frame["width"]
    choose(page, "tear")
    ends = saved_table(page)[1].groupby("group").row.agg(tuple)
    (tear,) = a.structure.tears.itertuples()
    assert ends.to_dict() == {tear.first: tear.first_rows, tear.second: tear.second_rows}
    expect(page.locator(".headline")).to_have_attribute("data-trust", "partly")


def test_the_marks_of_misplaced_points_step_back_for_a_finding_or_a_class(visit, tmp_path):
    page = visit(corank.assess(X, OVERLAID, labels=KIND).report(tmp_path / "r.html"))
    assert marked(page, "misplaced") == {6}
    choose(page, "overlap")
    assert not marked(page, "misplaced")
    page.locator("#colour").select_option("label")
    settle(page)
    assert marked(page, "misplaced") == {6}
    page.locator("#colours button").first.click()
    settle(page)
    assert not marked(page, "misplaced")


def test_the_page_says_and_shows_which_batch_is_where(visit, tmp_path):
    donors = np.array(["=Ann", "Bob"])[np.where(KIND < 2, KIND, RNG.integers(2, size=900))]
    labels = np.maximum(KIND, 1)
    corank.assess(X, HONEST, labels=labels, batch=donors).save(tmp_path / "run.npz")
    a = corank.load(tmp_path / "run.npz")
    (gap,) = a.structure.gaps.query("follows_batch").itertuples()
    (ours,) = set(donors[a.structure.islands == gap.first])
    assert gap.first_batches == (ours,)
    page = visit(a.report(tmp_path / "r.html"))
    sentence = f"Island {gap.first} is mostly of batch {ours}"
    expect(page.locator("[data-subject=batch]")).to_contain_text(sentence)
    choose(page, "batch")
    table = saved_table(page)[1]
    assert list(table.batch.str.lstrip("'")) == list(donors[table.row])
    assert "=Ann" not in set(table.batch)  # which a spreadsheet would run
    page.locator("#colour").select_option("batch")
    settle(page)
    assert page.locator(".key .legend li").all_text_contents()[:2] == ["=Ann", "Bob"]


def test_estimates_do_not_look_exact(visit, tmp_path, monkeypatch):
    monkeypatch.setattr("corank._core.graph.study.MOST_SAMPLED", 6000)
    monkeypatch.setattr("corank._assess.run.quick._SORTED_UP_TO", 12_000)
    kind = np.arange(24_000) % 3
    data = RNG.normal(size=(24_000, 5)) + 12 * np.eye(5)[kind + 2]
    places = data[:, :2] + 20 * kind[:, None]
    places[:1200] = np.roll(places[:1200], 1, axis=0)
    a = corank.assess(data, places, quick=True, sample=300)
    page = visit(a.report(tmp_path / "r.html"))
    misplaced = page.locator("[data-subject=misplaced]").text_content()
    in_all = re.search(r"about ([\d,]+) in all", misplaced)[1]
    assert int(in_all.replace(",", "")) == pytest.approx(1200, rel=0.25)
    assert f"about {in_all} misplaced" in page.locator("#caption").text_content()
    expect(page.locator("#structure")).to_contain_text(
        f"links among the {a.structure.tested.sum():,}"
    )
    find(page, str(a.rows[0]))
    expect(page.locator(".own")).to_contain_text(re.compile(r"trustworthiness about \d\.\d\d;"))


def test_the_methods_are_short_and_the_details_are_of_this_run(visit, tmp_path):
    a = corank.assess(X, OVERLAID, labels=KIND)
    page = visit(a.report(tmp_path / "r.html"))
    expect(page.locator("#methods")).to_have_text(a.methods)
    expect(page.locator("#caption")).to_have_text(a.caption)
    expect(page.locator("#details")).to_contain_text("and no other islands may join")
    assert ("Markers were" in page.content()) == (page.get_by_text("Markers:").count() > 0)
    old = corank.load(Path(__file__).parents[1] / "released" / "run-3.npz")
    page = visit(old.report(tmp_path / "old.html"))
    expect(page.locator("#details")).to_contain_text("which the manual of that release describes")
    assert not re.search("connectivity|Markers|30 nearest", page.locator("main").text_content())


def test_a_report_without_markers_claims_none(visit, tmp_path):
    from scipy.spatial.distance import pdist

    a = corank.assess(corank.Distances(pdist(X)), HONEST, labels=KIND)
    expect(visit(a.report(tmp_path / "r.html")).locator("main")).not_to_contain_text("Markers")


def test_an_exploration_says_how_it_chose_the_seed(visit, tmp_path):
    found = corank.explore(example(200)[0], methods=["cca"], repeats=2, progress=False)
    page = visit(found.report(tmp_path / "r.html"))
    expect(page.locator("#methods")).to_contain_text("Each setting shows its best seed, by merit.")
    expect(page.locator("#verdict")).to_contain_text("the seed with the highest merit is shown")


def test_files_of_one_name_are_told_apart_without_their_folders(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    for folder, places in (("alpha", HONEST), ("beta", OVERLAID)):
        Path(folder).mkdir()
        np.save(f"{folder}/map.npy", places)
    command("assess x.npy beta/map.npy alpha/map.npy --save run.npz")
    command("report run.npz")
    page = visit(tmp_path / "run.html")
    expect(page.locator("#command")).to_contain_text("x.npy FOLDER2/map.npy FOLDER1/map.npy")
    expect(page.locator("#repeat")).to_contain_text("Folders are left out")


def test_the_best_layout_says_that_pca_beats_it_and_shortlists_have_numbers(visit, tmp_path):
    data = X * np.linspace(3, 0.2, 12)
    maps = {"a": HONEST, "b": HONEST[:, ::-1] * [1, 3], "wide": data[:, :6]}
    result = corank.compare(data, {name: maps[name] for name in "ab"}, controls=True)
    page = visit(result.report(tmp_path / "r.html"))
    pca = result.controls["PCA to 2"].layout.triplet_accuracy
    expect(page.locator(".best").last).to_contain_text(f"PCA beats them all, with {pca:.0%}")
    page = visit(corank.assess(data, maps["wide"]).report(tmp_path / "wide.html"))
    assert {"in 24", "in 120"} <= set(page.locator("#table thead th").all_text_contents())


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler is not installed")
def test_the_first_printed_page_of_several_maps_has_maps(visit, tmp_path):
    maps = {"a": OVERLAID, "b": X[:, :2], "c": X[:, 2:4]}
    result = corank.compare(X, maps, labels=KIND, batch=KIND // 2, controls=True)
    visit(result.report(tmp_path / "r.html")).pdf(path=tmp_path / "r.pdf", format="A4")
    text = subprocess.check_output(["pdftotext", "-l", "1", tmp_path / "r.pdf", "-"], text=True)
    assert text.count("axis 1") == 2

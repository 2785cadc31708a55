"""No correction wins by joining groups that lie in different batches."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import command
from matplotlib.figure import Figure

import corank

pytestmark = pytest.mark.usefixtures("in_empty_folder")
RNG = np.random.default_rng(0)
NAMES = np.array(["T", "mono", "B", "NK"])
KIND = np.arange(1200) % 4
CLEAN = RNG.normal(size=(1200, 12)) + 9 * np.eye(12)[KIND]
EVERYWHERE = RNG.integers(2, size=1200)
CONFINED = np.where(KIND > 1, KIND - 2, EVERYWHERE)  # B in one batch, and NK in the other
B_ON_NK = CLEAN + np.outer(KIND == 2, 9 * (np.eye(12)[3] - np.eye(12)[2]))


def shifted(batch, extra=0):
    data = CLEAN + np.outer(batch, 8 * np.eye(12)[8]) + extra
    return pd.DataFrame(data, columns=[*(f"{name} gene" for name in NAMES), *"abcdefgh"])


def by_batch(batch):
    """Labels as a clustering before the correction gives them."""
    return np.char.add(NAMES[KIND], batch.astype(str))


@pytest.mark.parametrize("labels", [None, NAMES[KIND]])
def test_a_correction_that_puts_b_on_nk_does_not_win(labels):
    tried = {"right": CLEAN + RNG.normal(0, 0.15, CLEAN.shape), "merging": B_ON_NK}
    found = corank.assess_integration(shifted(CONFINED), tried, batch=CONFINED, labels=labels)
    assert (found.best, found.ranking[0]) == (None, "right")
    (join,) = found.joins.query("is_doubtful").itertuples()
    assert join.correction == "merging"
    sides = {NAMES[KIND[rows[0]]]: rows for rows in (join.first_rows, join.second_rows)}
    assert sides == {name: tuple(np.flatnonzero(NAMES[KIND] == name)) for name in ("B", "NK")}
    assert {"B gene", "NK gene"} < {*join.higher_in_first[:2], *join.higher_in_second[:2]}
    assert "If they are, merging does best. If they are not, right does best." in found.verdict
    assert "give labels that name each type alike" in found.verdict


@pytest.mark.parametrize("labels", [None, NAMES[KIND], by_batch(EVERYWHERE)])
def test_a_shift_that_all_types_share_is_no_doubt(labels):
    found = corank.assess_integration(
        shifted(EVERYWHERE), {"right": CLEAN}, batch=EVERYWHERE, labels=labels
    )
    assert found.best == "right"
    assert not found.joins.is_doubtful.any()
    assert found.to_frame().score["right"] > 0.95


def test_joining_stimulated_monocytes_does_not_lose_until_labels_decide():
    response = np.outer((KIND == 1) & (EVERYWHERE == 1), 15 * np.eye(12)[10])
    data = CLEAN + response
    clusters = np.where(KIND == 1, by_batch(EVERYWHERE), NAMES[KIND])
    found = corank.assess_integration(data, {"harmony": CLEAN}, batch=EVERYWHERE, labels=clusters)
    assert found.best is None
    assert "No correction does better" not in found.verdict
    (join,) = found.joins.itertuples()
    assert {*join.first, *join.second} == {"mono0", "mono1"}
    assert "column 10" in (join.higher_in_first[0], join.higher_in_second[0])
    named = corank.assess_integration(data, {"harmony": CLEAN}, batch=EVERYWHERE, labels=KIND)
    assert (named.best, len(named.joins)) == ("harmony", 0)


def test_a_doubtful_join_does_not_win_for_lack_of_a_rival():
    found = corank.assess_integration(shifted(CONFINED), {"only": B_ON_NK}, batch=CONFINED)
    assert (found.best, found.ranking[0]) == (None, "only")
    assert "The best score, that of only, comes with such a join." in found.verdict
    assert "which may be two cell types" in found.verdict


def test_a_bad_rival_does_not_take_the_win_from_a_right_correction():
    rows = KIND < 2
    batch = EVERYWHERE[rows]
    tried = {"right": CLEAN[rows], "too strong": CLEAN[rows, 2:]}
    found = corank.assess_integration(shifted(EVERYWHERE)[rows], tried, batch=batch)
    assert found.best == "right"
    assert found.to_frame().batch_mixing["uncorrected"] < 0.01


def test_one_type_in_two_batches_is_not_called_mixed_before_its_correction():
    rows = KIND == 0
    data = shifted(EVERYWHERE)[rows]
    found = corank.assess_integration(data, {"right": CLEAN[rows]}, batch=EVERYWHERE[rows])
    assert found.best is None
    assert found.to_frame().batch_mixing["uncorrected"] < 0.01


def test_doing_nothing_and_a_tie():
    assert corank.assess_integration(CLEAN, {"idle": CLEAN}, batch=EVERYWHERE).best == "uncorrected"
    twins = {"a": CLEAN, "b": CLEAN + 1}
    assert corank.assess_integration(shifted(EVERYWHERE), twins, batch=EVERYWHERE).best is None


def test_joins_follow_no_order_of_the_rows_and_work_for_many_batches():
    batch = np.where(KIND > 1, KIND - 2, RNG.integers(4, size=1200))
    data = CLEAN + 8 * np.eye(12)[8:][batch]
    order = RNG.permutation(1200)
    found = corank.assess_integration(data, {"merging": B_ON_NK}, batch=batch)
    again = corank.assess_integration(data[order], {"merging": B_ON_NK[order]}, batch=batch[order])
    assert again.verdict == found.verdict
    (join,) = found.joins.query("is_doubtful").itertuples()
    assert set(KIND[[*join.first_rows, *join.second_rows]]) == {2, 3}


def test_the_report_the_figure_and_the_command():
    tried = {"right": CLEAN, "merging": B_ON_NK}
    data = shifted(CONFINED).to_numpy()
    found = corank.assess_integration(data, tried, batch=CONFINED, labels=NAMES[KIND])
    table = found.by_label
    assert table.batch_mixing["T", "uncorrected"] < 0.05 < 0.9 < table.batch_mixing["T", "right"]
    assert np.isnan(table.batch_mixing["B", "right"])
    assert table.merged_with["B", "merging"] == ("NK",)
    ax = found.plot(ax=Figure().subplots())
    scores = found.to_frame()
    drawn = [line.get_xydata()[0].tolist() for line in ax.lines]
    assert drawn == scores[["neighbours_kept", "batch_mixing"]].to_numpy().tolist()
    assert pickle.loads(pickle.dumps(found)).to_dict() == found.to_dict()
    for name, values in {"x": data, "batch": CONFINED, "kind": NAMES[KIND], **tried}.items():
        np.save(name, values)
    line = "integration x.npy right.npy merging.npy --batch batch.npy --labels kind.npy"
    said = json.loads(command(f"{line} --json --report r.html").stdout)
    assert {key: said[key] for key in found.to_dict()} == found.to_dict()
    with open("r.html", encoding="utf-8") as page:
        text = page.read()
    for part in ("Batch mixing against neighbours kept", "Each cell type", "in one batch", "Joins"):
        assert part in text

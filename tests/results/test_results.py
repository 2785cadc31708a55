"""Results: reading values, words, and files."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_bits, example
from sklearn.datasets import make_swiss_roll

import corank
from corank._core import progress as _progress
from corank._core.text import percent

X, Y = example()


def verdict(a):
    return a.to_dict()["embeddings"][0]["verdict"]


def test_the_default_k_is_lowered_to_fit():
    assert [corank.assess(X[:n], Y[:n]).k for n in (3, 9, 14)] == [(1,), (4,), (12,)]
    assert corank.assess(X, Y, up_to_k=5).k == (5,)


def test_ranges_of_curves():
    a = corank.assess(X, Y)
    assert a.r_nx.k.tolist() == list(range(1, 59))
    assert len(a.q_nx) == len(a.recall(12)) == 59
    assert a.r_nx.interval(12) == (a.r_nx.at(12),) * 2
    assert a.auc_interval == (a.auc, a.auc)
    assert (a.exact, a.n_points, a.n_sampled) == (True, 60, 60)
    for k in (0, -1, 59, 1.5):
        with pytest.raises(corank.InputError):
            a.r_nx.at(k)
    with pytest.raises(corank.InputError, match="k=7"):
        a.pointwise(7)
    with pytest.raises(corank.InputError, match=r"weights=\[\(2, 1\)\]"):
        a.w_lt(2, 1)


def test_up_to_k_has_no_numbers_that_need_all_k():
    a = corank.assess(X, Y, up_to_k=20)
    assert (a.auc, a.auc_interval, a.k_max, a.q_local, a.q_global, a.matrix.binned) == (None,) * 6
    assert "auc" not in a.pointwise()
    assert "up to 20" in repr(a)


def test_point_scores_carry_the_index():
    names = [f"cell{i}" for i in range(60)]
    assert corank.assess(pd.DataFrame(X, names), Y).pointwise().index.tolist() == names


def test_verdicts_tell_crushing_from_tearing_and_shuffling():
    rng = np.random.default_rng(0)
    roll, along = make_swiss_roll(1000, random_state=0)
    sheet = np.c_[along**2 / 2, roll[:, 1]]
    flattened = verdict(corank.assess(sheet, sheet[:, 1]))
    assert "crushes (" in flattened
    assert "tears (" not in flattened
    assert "tears (" in verdict(corank.assess(sheet[:, 1], sheet))
    jittered = verdict(corank.assess(sheet, sheet + 0.3 * rng.normal(size=sheet.shape)))
    assert "keeps most neighbours, in another order" in jittered
    assert "crushes (" not in jittered
    assert "no better than chance at K = 3-500" in verdict(corank.assess(sheet, rng.random(1000)))
    assert "exact rank" in verdict(corank.assess(sheet, sheet))


def test_little_kept_of_many_points_is_still_better_than_chance():
    data = np.random.default_rng(0).normal(size=(30_000, 8))
    a = corank.assess(data, data[:, :2], sample=1000, up_to_k=30)
    assert 5 * 12 / 30_000 < a.q_nx.at(12) < 0.02
    assert "hardly any" in verdict(a)
    assert "no better than chance" not in verdict(a)


def test_percentages_are_not_rounded_to_all_or_nothing():
    shares = [0, 0.0001, 0.004, 0.5, 0.996, 0.9999, 1]
    assert list(map(percent, shares)) == [
        "0%",
        "under 0.1%",
        "0.4%",
        "50%",
        "99.6%",
        "over 99.9%",
        "100%",
    ]


def test_summaries_rank_and_keep_names_as_text():
    c = corank.compare(X, {"<b>\x1b[31m": X[:, 3:4], "good": Y})
    text, html = repr(c), c._repr_html_()
    assert text.index("good") < text.index(r"<b>\x1b[31m")
    assert f"{c['good'].auc:.3f}" in text
    assert "&lt;b&gt;" in html
    assert "<b>" not in html


@pytest.mark.parametrize(
    "options",
    [{}, {"up_to_k": 9}, {"k": [3, 20], "weights": [(2.5, 1)], "ties": "random", "seed": 5}],
)
@pytest.mark.slow
def test_a_saved_run_comes_back_whole(options, tmp_path):
    frame = pd.DataFrame(X, [f"célula/{i}\0" for i in range(60)])
    for result in (
        corank.assess(X, Y, **options),
        corank.compare(frame, {"../a": Y, "": X}, **options),
    ):
        result.save(tmp_path / "run")
        loaded = corank.load(tmp_path / "run")
        assert type(loaded) is type(result)
        assert repr(loaded) == repr(result)
        assert_same_bits(loaded, result)
        assert_same_bits(pickle.loads(pickle.dumps(result)), result)
    assert loaded[""].pointwise().index.equals(frame.index)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_damaged_and_foreign_files_are_refused(tmp_path):
    path = tmp_path / "run.npz"
    corank.assess(X, Y).save(path)
    whole, parts = path.read_bytes(), dict(np.load(path))
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(corank.InputError, match="run.npz is damaged"):
        corank.load(path)
    for write in (lambda: path.write_bytes(pickle.dumps([1])), lambda: np.savez(path, X=X)):
        write()
        with pytest.raises(corank.InputError, match="not a corank run"):
            corank.load(path)
    np.savez(path, **parts | {"rows": np.array([{}])})
    with pytest.raises(corank.InputError, match="damaged"):
        corank.load(path)
    header = json.loads(parts["header"].tobytes()) | {"format_version": 99}
    np.savez(path, **parts | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(corank.InputError, match="version 99.*Upgrade"):
        corank.load(path)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "run.npz"
    path.write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space left.*run.npz"):
        corank.assess(X, Y).save(path, force=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_progress_counts_all_rows():
    seen = []
    corank.assess(*example(1000), progress=lambda done, total: seen.append((done, total)))
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == ((0, 1000), (1000, 1000))


def test_a_long_run_shows_the_expected_time(monkeypatch, capsys):
    clock = iter([0, 0, 10, 10.5, 13, 14])  # ten seconds of compiling, then ten rows a second
    monkeypatch.setattr(_progress.time, "monotonic", lambda: next(clock))
    with _progress.reporting(True, "Sample.") as report:
        for done in (0, 10, 15, 40, 50):
            report(done, 6040)
    monkeypatch.undo()
    assert capsys.readouterr() == (
        "",
        "This will take about 10 minutes. "
        "Sample.\nRanked 40 of 6,040 rows; about 10 minutes left.\n",
    )


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import corank, corank.cli", "numpy numba rich"),
        ("import corank; print(corank.assess([0, 1, 3], [0, 1, 3]))", "pandas sklearn rich"),
        (
            "import corank; corank.trustworthiness([0, 1, 3], [0, 1, 3], n_neighbors=1)",
            "pandas sklearn rich",
        ),
    ],
)
@pytest.mark.slow
def test_imports_stay_light(code, absent):
    printed = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert "corank" in printed.split()
    assert not set(absent.split()) & set(printed.split())


@pytest.mark.slow
def test_a_pickle_has_every_k_any_row_names_and_no_row_of_the_data():
    X = np.random.default_rng(0).normal(size=(21_000, 8))
    names = pd.MultiIndex.from_product([range(7), range(3000)])
    a = corank.assess(pd.DataFrame(X, names), X[:, :2], sample=40)
    pickled = pickle.dumps(a)
    back = pickle.loads(pickled)
    assert_same_bits(back, a)
    assert back.q_nx.at(12_345) == a.q_nx.at(12_345)
    assert back.pointwise().index.tolist() == a.pointwise().index.tolist()
    assert not any(row.tobytes() in pickled for row in X[:100])


@pytest.mark.slow
def test_the_target_and_the_warnings_are_kept_in_the_record(tmp_path):
    X = np.random.default_rng(0).normal(size=(80, 8))
    frame = pd.DataFrame(X).add_prefix("x").assign(id=range(80))
    with pytest.warns(corank.CorankWarning):
        corank.assess(frame, X[:, :5], metric="cosine", target=0.8).save(tmp_path / "run.npz")
    loaded = corank.load(tmp_path / "run.npz")
    (recall,) = loaded.to_dict()["embeddings"][0]["recall"]
    assert (recall["target"], recall["shortlist"]) == (0.8, loaded.shortlist(target=0.8))
    page = loaded.report(tmp_path / "a.html").read_text("utf-8")
    assert "holds 80% of them" in page
    assert "Left out of the data" in page

"""Files that a release wrote open, whole, in every later one. Never write these files anew."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_bits, assert_same_frame, close
from recipes import EMBEDDINGS, LABELLED, OPTIONS, X
from search_recipe import ASKED, POINTS, SEARCH

import corank
from corank._assess.record import record_of
from corank._show.outputs import CURVES, check_replaceable

RELEASED = Path(__file__).parent


@pytest.mark.parametrize(
    ("name", "options"), [("run-1-sampled.npz", OPTIONS), ("run-1-exact.npz", {})]
)
def test_saved_runs(name, options):
    loaded, fresh = corank.load(RELEASED / name), corank.compare(X, EMBEDDINGS, **options)
    assert_same_frame(loaded.to_frame(), fresh.to_frame())
    pd.testing.assert_frame_equal(loaded.pointwise(), fresh.pointwise())
    close(loaded.difference("two", "last"), fresh.difference("two", "last"))
    for key, a in loaded.items():
        close(a.recall().values, fresh[key].recall().values)
        assert np.array_equal(a.matrix.corner, fresh[key].matrix.corner)
        assert (a.blocks(5), a.ties, a.k_max) == (
            fresh[key].blocks(5),
            fresh[key].ties,
            fresh[key].k_max,
        )


def test_a_run_of_the_first_format_has_what_can_be_derived():
    loaded = corank.load(RELEASED / "run-1-exact.npz")
    close(loaded["two"].mean_r_nx, corank.compare(X, EMBEDDINGS)["two"].mean_r_nx)
    assert loaded["two"].layout == (None,) * 4
    for name in ("run-1-exact.npz", "run-1-sampled.npz"):
        loaded = corank.load(RELEASED / name)
        assert "two" in repr(loaded) + loaded.to_table("csv")
        assert loaded.to_dict()["controls"] == []


def test_the_command_goes_on_from_a_checkpoint_without_controls(tmp_path):
    path = shutil.copy(RELEASED / "checkpoint-1.npz", tmp_path)
    for _ in range(2):  # the second time, it has been written anew
        resumed = corank.compare(X, EMBEDDINGS, checkpoint=path, controls=True, **OPTIONS)
        assert_same_bits(resumed, corank.compare(X, EMBEDDINGS, **OPTIONS))
        assert resumed.missing_controls["two"]["pca"] == "the checkpoint has none"


def test_a_run_of_the_second_format(monkeypatch):
    monkeypatch.setattr(
        "corank._assess.run.schedule.EACH_CLASS", 0
    )  # it has no further rows for classes
    loaded, fresh = corank.load(RELEASED / "run-2.npz"), corank.compare(X, EMBEDDINGS, **LABELLED)
    assert list(loaded.controls) == list(fresh.controls)
    for old, new in zip(
        [*loaded.values(), *loaded.controls.values()],
        [*fresh.values(), *fresh.controls.values()],
        strict=True,
    ):
        assert_same_frame(old.to_frame(), new.to_frame())
        close(old.classes(), new.classes())
        close(old.layout, new.layout)
    assert np.array_equal(
        record_of(loaded).run.detail.neighbours, record_of(fresh).run.detail.neighbours
    )
    assert record_of(loaded).dimension["estimate"] >= 1


def test_a_run_of_the_third_format():
    """Three clusters of 80. The map cuts the first in two, and lays the third on the second."""
    loaded, kinds = corank.load(RELEASED / "run-3.npz"), np.arange(240) % 3
    found = loaded.structure
    assert len(set(zip(found.populations, kinds, strict=True))) == found.populations.max() + 1 == 3
    assert sorted(found.gaps.answer) == ["false", "real", "real"]
    assert {*found.overlaps.loc[0, ["first", "second"]]} == {"b", "c"}
    assert list(loaded.batches().index) == ["", "a", "b", "c"]
    assert (loaded.n_sampled, loaded.classes().n_sampled.min()) == (30, 20)
    assert 0 < loaded.ceiling < 1
    assert "Do not trust this map: it shows gaps" in " ".join(repr(loaded).split())
    assert found.gaps.shared.max() > 0.2
    assert 1 / 3 < found.affected < 1


def test_a_checkpoint_of_the_second_format(tmp_path):
    path, seen = shutil.copy(RELEASED / "checkpoint-2.npz", tmp_path), []
    resumed = corank.compare(
        X, EMBEDDINGS, checkpoint=path, progress=lambda done, _: seen.append(done), **LABELLED
    )
    assert 0 < seen[0] < 35
    assert_same_bits(resumed, corank.compare(X, EMBEDDINGS, **LABELLED))


def test_checkpoint(tmp_path):
    path, seen = shutil.copy(RELEASED / "checkpoint-1.npz", tmp_path), []
    resumed = corank.compare(
        X, EMBEDDINGS, checkpoint=path, progress=lambda done, _: seen.append(done), **OPTIONS
    )
    assert 0 < seen[0] < 35
    assert_same_bits(resumed, corank.compare(X, EMBEDDINGS, **OPTIONS))


@pytest.mark.parametrize("version", [3, 4])
def test_a_checkpoint_of_a_search(version, tmp_path):
    path, seen = shutil.copy(RELEASED / f"checkpoint-{version}.npz", tmp_path), []
    resumed = corank.assess(
        POINTS, POINTS[:, :4], checkpoint=path, progress=lambda done, _: seen.append(done), **SEARCH
    )
    assert 0 < seen[0] < len(ASKED)
    assert resumed.to_dict() == corank.assess(POINTS, POINTS[:, :4], **SEARCH).to_dict()


def test_small_vectors_follow_the_documented_formula():
    small, stored = (
        corank.SmallVectors.load(RELEASED / "vectors-1.npz"),
        np.load(RELEASED / "vectors-1.npz"),
    )
    reduced = (ASKED - stored["mean"]) @ stored["axes"].T
    codes = np.rint((reduced - stored["offset"]) / stored["step"]).clip(-128, 127)
    assert small.name == "PCA 4, int8"
    assert np.array_equal(small.transform(ASKED), codes)
    assert np.array_equal(small.transform(POINTS), stored["vectors"])


def test_small_vectors_of_the_second_format():
    small, stored = (
        load(RELEASED / "vectors-2.npz") for load in (corank.SmallVectors.load, np.load)
    )
    reduced = (ASKED - stored["mean"]) @ stored["axes"].T
    assert small.name == "PCA 4, symmetric int8"
    assert np.array_equal(small.transform(ASKED), np.rint(reduced / stored["step"]).clip(-127, 127))
    assert np.array_equal(small.decode(), stored["vectors"] * stored["step"])


def test_small_vectors_of_the_third_format():
    path = RELEASED / "vectors-3.npz"
    small, stored = corank.SmallVectors.load(path), np.load(path)
    reduced = (POINTS + 5 - stored["mean"]) @ stored["axes"].T
    assert small.name == "aligned 4, int8"
    assert np.array_equal(
        small.codes, np.rint((reduced - stored["offset"]) / stored["step"]).clip(-128, 127)
    )
    assert np.allclose(small.queries(ASKED), ASKED @ stored["query_axes"].T, atol=1e-5)


def test_runs_of_the_fourth_format():
    """Three clusters, of which the map cuts the first in two; and a search with judgements."""
    found = corank.load(RELEASED / "run-4.npz").structure
    assert sorted(found.gaps.answer) == ["false", *["real"] * 5]
    assert found.gaps.query("answer == 'false'").connectivity.item() > 0.3
    assert (len(found.bridging), found.bridging.sum()) == (240, 0)

    judged = {query: {query: 1} for query in range(len(POINTS))}
    fresh = corank.assess(POINTS, POINTS[:, :4], relevance=judged, **SEARCH)
    loaded = corank.load(RELEASED / "run-4-search.npz")
    for table in (corank.Assessment.relevance, corank.Assessment.to_frame):
        assert_same_frame(table(loaded), table(fresh))


def test_an_outputs_checksum_still_tells_it_from_a_changed_file(tmp_path):
    shutil.unpack_archive(RELEASED / "output-with-checksum-1.zip", tmp_path)
    check_replaceable(tmp_path / "curves.csv", CURVES)
    with (tmp_path / "curves.csv").open("a") as table:
        table.write("a note\n")
    with pytest.raises(corank.InputError, match="was changed"):
        check_replaceable(tmp_path / "curves.csv", CURVES)


def test_a_run_of_the_fifth_format():
    """The run of the fourth format, saved again."""
    fifth = corank.load(RELEASED / "run-5.npz")
    assert fifth.to_dict() == corank.load(RELEASED / "run-4.npz").to_dict()
    assert "false" in fifth.structure.gaps.answer.tolist()


def test_a_run_of_two_sources():
    rows = np.arange(1, 41)[:, None]
    parts = {
        "X_pca": np.sin(rows * np.arange(1, 6) ** 2),
        "X_scVI": np.cos(rows * np.arange(2, 6) ** 2.5),
    }
    loaded = corank.load(Path(__file__).parent / "run-5-sources.npz")
    for one, (part, data) in zip(loaded.values(), parts.items(), strict=True):
        assert one.source[:4] == (part, data.shape[1], "euclidean", "measured")
        assert one.auc == pytest.approx(corank.assess(data, data[:, :2]).auc)
    assert len(loaded.controls) == 4

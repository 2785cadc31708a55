"""What a release offered, printed and pickled still holds. Never write these files anew."""

import gzip
import io
import json
import pickle
import shutil
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import recipes
from helpers import assert_same_bits, assert_same_frame, close
from pytest import approx
from sklearn.decomposition import PCA

import corank
from corank._assess.scores import Run

HERE = Path(__file__).parent
RELEASES = ["0.2.0", "0.3.0", "0.4.0", "0.5.0"]
# Sentences are for people, and may be worded anew. TwoNN's value was wrong, and is corrected.
FREE = {"verdict", "why", "question", "remarks", "notes", "corank_version", "twonn"}
# What a later release measures or judges by another method. The keys stay.
REMEASURED = {
    "0.2.0": {"ceiling", "structure", "cluster_sizes", "near_neighbours"},
    "0.3.0": {"ceiling", "structure", "cluster_sizes"},
    # That release did not look for these.
    "0.4.0": {"beads", "tears", "joins", "by_label", "score_if_joins_right"},
    "0.5.0": set(),
}


# Each has its upgrade step in CHANGELOG.md.
NEW_DEFAULTS = {
    *((f"corank.{name}", one) for name in ("assess", "compare") for one in ("ties", "structure")),
    ("corank.Assessment.shortlist", "target"),
}
# These said "euclidean", and now say "auto", which is what they did.
RENAMED_DEFAULTS = {"embedding_metric", "new_metric"}
# No release's manual showed these.
NEVER_DOCUMENTED = {"corank.Table.names_are_private", "corank.Table.whole_columns"}


def assert_holds(old, new, remeasured=frozenset(), path=""):
    """Later JSON may only add keys."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), path
        if old.get("structure"):
            assert old["structure"].keys() <= new["structure"].keys(), path
        for key in old.keys() - FREE - remeasured:
            assert_holds(old[key], new[key], remeasured, f"{path}/{key}")
    elif isinstance(old, list):
        for place, pair in enumerate(zip(old, new, strict=True)):
            assert_holds(*pair, remeasured, f"{path}/{place}")
    else:
        assert new == (approx(old, rel=1e-6, abs=1e-9) if isinstance(old, float) else old), path


@pytest.mark.parametrize("release", RELEASES)
def test_names_parameters_and_flags_stay(release):
    old, new = json.loads((HERE / release / "surface.json").read_text()), recipes.public_surface()
    for name, parameters in old["names"].items():
        if name in NEVER_DOCUMENTED:
            continue
        now = new["names"][name]
        positional = [one for one in parameters if one[1].startswith("POSITIONAL")]
        for (*ours, default), (*theirs, new_default) in zip(positional, now, strict=False):
            assert ours == theirs, name
            assert default in (None, new_default), name  # one that was required may gain a default
        assert len(now) >= len(positional), name
        kept = [one for one in parameters if one[1] == "KEYWORD_ONLY" and one[0][0] != "_"]
        for parameter in kept:
            keyword = parameter[0]
            if keyword in RENAMED_DEFAULTS:
                assert [keyword, "KEYWORD_ONLY", "'auto'"] in now, name
            elif (name, keyword) not in NEW_DEFAULTS:
                assert parameter in now, name
            assert parameter[:2] in [one[:2] for one in now], name
        added = [one for one in now if one not in parameters]
        assert all(default is not None for _, _, default in added), name
    for command, flags in old["flags"].items():
        assert set(flags) - {"--components"} <= set(new["flags"][command]), command


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("line", recipes.COMMANDS)
@pytest.mark.slow
def test_json_keeps_its_keys_and_values(release, line):
    printed = json.loads((HERE / release / "printed.json").read_text())
    assert_holds(printed[line], recipes.printed_json(line), REMEASURED[release])


def unpickled(release, name):
    return pickle.loads(gzip.decompress((HERE / release / f"{name}.pickle.gz").read_bytes()))


@pytest.fixture(scope="module", params=RELEASES)
def objects(request):
    """Those of a release, and the same made today with what that release lacked switched off."""
    with ExitStack() as patches:
        if request.param in ("0.2.0", "0.3.0"):
            structure = "corank._assess.later.Pending.has_structure_to_find"
            patches.enter_context(patch(structure, False))
        if request.param == "0.2.0":
            for name, value in (
                ("corank._assess.run.schedule.EACH_CLASS", 0),
                (
                    "corank._assess.run.scoring.Run",
                    lambda **parts: Run(**parts | {"over_queries": False}),
                ),
            ):
                patches.enter_context(patch(name, value))
        yield unpickled(request.param, "objects"), recipes.objects(), REMEASURED[request.param]


@pytest.mark.parametrize(
    "name", ["assessment", "of distances", "of queries", "comparison", "loaded"]
)
@pytest.mark.slow
def test_pickled_results_are_whole(name, objects, tmp_path):
    released, fresh, remeasured = objects
    old = released[name]
    new = fresh[name]
    assert type(old) is type(new)
    assert_holds(new.to_dict(), old.to_dict(), remeasured)
    assert_same_frame(old.to_frame(), new.to_frame())
    assert old.pointwise().index.equals(new.pointwise().index)
    assert repr(old) == repr(new)
    assert "dimensions does the data have" in old.report(tmp_path / "a.html").read_text("utf-8")
    assert_same_bits(pickle.loads(pickle.dumps(old)), old)


@pytest.mark.slow
def test_other_pickled_objects(objects, tmp_path):
    old, new, _ = objects
    assert old["curve"].interval(5) == approx(new["curve"].interval(5))
    assert old["dimension"].estimate == new["dimension"].estimate
    assert old["distance criteria"].to_dict() == approx(new["distance criteria"].to_dict())
    assert corank.assess(old["table"], new["table"]).auc == 1
    assert corank.assess(*old["wrappers"]).auc == corank.assess(*new["wrappers"]).auc
    close(old["sample"].points, new["sample"].points)
    assert old["reduction"].facts() == approx(new["reduction"].facts())
    fitted = PCA(2).fit(recipes.POINTS)
    assert old["scorer"](fitted, recipes.POINTS) == new["scorer"](fitted, recipes.POINTS)
    exploration = old["exploration"]
    assert exploration.spread().runs.to_dict() == {"cca": 2, "pca": 1}
    assert (
        exploration.comparison[exploration.best].auc
        == corank.assess(recipes.X, exploration.coordinates).auc
    )
    assert exploration.best in repr(exploration)
    assert "always badly placed" in exploration.report(tmp_path / "a.html").read_text("utf-8")


@pytest.mark.slow
def test_an_explorations_saved_run_keeps_its_remarks(tmp_path):
    corank.load(HERE / "0.2.0" / "explored.npz").save(tmp_path / "again.npz")
    page = corank.load(tmp_path / "again.npz").report(tmp_path / "a.html").read_text("utf-8")
    for words in ("The most faithful map is cca", "auc over seeds", "ran with 2 seeds"):
        assert words in page


@pytest.mark.parametrize("release", RELEASES)
def test_pickled_reducers_place_new_points_as_they_did(release):
    fitted = pickle.loads((HERE / release / "reducers.pickle").read_bytes())
    assert fitted.keys() == recipes.REDUCERS.keys()
    for name, (reducer, places) in fitted.items():
        assert type(reducer) is getattr(corank.reduce, name)
        np.testing.assert_allclose(reducer.transform(recipes.POINTS[:5] + 0.01), places, atol=1e-6)


@pytest.mark.slow
def test_the_kinds_of_object_that_came_with_release_0_3():
    old, new = unpickled("0.3.0", "later-objects"), recipes.later_objects()
    assert {name: type(one) for name, one in old.items()} == {n: type(o) for n, o in new.items()}
    kept = old["mapped"].pointwise().drop(columns=["island", "population"])
    assert_same_frame(kept, new["mapped"].pointwise()[kept.columns])
    assert_same_frame(old["mapped"].to_frame(), new["mapped"].to_frame())
    for found in (old["structure"], old["mapped"].structure):
        assert found.gaps.answer.tolist() == ["real"] * 3
        assert found.gaps.density.notna().tolist() == [True, True, False]
        assert len(set(zip(found.islands, new["structure"].islands, strict=True))) == 3
    close(old["parts"][0], new["parts"][0])
    assert old["parts"][1:3] == new["parts"][1:3]
    assert np.array_equal(old["parts"][3].corner, new["parts"][3].corner)
    assert old["separation"].answer == "real"
    assert old["cluster criteria"] == approx(new["cluster criteria"])
    assert corank.assess(old["neighbours"], new["neighbours"]).q_nx.at(5) == 1
    frame = old["shrinkage"].to_frame()
    unfitted = frame[frame.shared_bytes == 0]  # the others are fitted on fewer points now
    assert_same_frame(unfitted, new["shrinkage"].to_frame().loc[unfitted.index])
    assert (len(frame), len(unfitted), old["shrinkage"].best) == (13, 6, "int8")
    cloud = (np.arange(1, 961).reshape(240, 4) ** 3 * 7919) % 10_007 / 10_007
    assert np.array_equal(old["small vectors"].transform(cloud), old["small vectors"].codes)
    assert np.median(abs(old["small vectors"].decode() - cloud)) < 1 / 255
    close(old["benchmark"].to_frame().auc, new["benchmark"].to_frame().auc)


@pytest.mark.slow
def test_the_kinds_of_object_that_came_with_release_0_4(tmp_path):
    old = unpickled("0.4.0", "newest-objects")
    new = recipes.newest_objects()
    assert {name: type(one) for name, one in old.items()} == {n: type(o) for n, o in new.items()}
    for name in ("faulty", "clusters", "sweep", "integration", "changes"):
        assert_holds(old[name].to_dict(), new[name].to_dict(), REMEASURED["0.4.0"])
    assert_same_frame(old["its structure"].gaps, new["its structure"].gaps)
    assert_same_frame(old["its structure"].overlaps, new["its structure"].overlaps)
    assert_same_frame(old["faulty"].pointwise(), new["faulty"].pointwise())
    assert_same_frame(old["faulty"].batches(), new["faulty"].batches())
    page = corank.assess(old["table with free text"], recipes.POINTS[:, :2]).report(
        tmp_path / "a.html"
    )
    assert "words of row" not in page.read_text("utf-8")


@pytest.mark.slow
def test_objects_of_the_kinds_of_release_0_3_that_release_0_4_pickled():
    old = unpickled("0.4.0", "later-objects")
    new = recipes.later_objects()
    assert {name: type(one) for name, one in old.items()} == {n: type(o) for n, o in new.items()}
    assert_holds(old["mapped"].to_dict(), new["mapped"].to_dict(), REMEASURED["0.4.0"])
    assert_same_frame(old["structure"].gaps, new["structure"].gaps)
    assert_same_frame(old["shrinkage"].to_frame(), new["shrinkage"].to_frame())
    assert np.array_equal(old["small vectors"].codes, new["small vectors"].codes)
    runs = old["benchmark"].to_frame()
    close(runs.distance_correlation, new["benchmark"].to_frame().distance_correlation)
    close(runs.layout, 2 * runs.triplet_accuracy - 1)
    close(old["benchmark"].to_frame().auc, new["benchmark"].to_frame().auc)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("later-objects", recipes.later_objects),
        ("newest-objects", recipes.newest_objects),
        ("objects-of-0.5", recipes.objects_of_release_0_5),
    ],
)
@pytest.mark.slow
def test_the_further_objects_that_release_0_5_pickled(name, make):
    old, new = unpickled("0.5.0", name), make()
    assert {key: type(one) for key, one in old.items()} == {k: type(o) for k, o in new.items()}
    for key, one in old.items():
        if hasattr(one, "verdict"):
            assert_holds(one.to_dict(), new[key].to_dict(), {"seconds"})


@pytest.mark.parametrize("release", RELEASES[1:])
@pytest.mark.slow
def test_explore_runs_again_into_the_folder_of_a_release(release, tmp_path):
    shutil.unpack_archive(HERE / release / "explored.zip", tmp_path)
    assert "cca" in corank.load(tmp_path / "run.npz").report(tmp_path / "a.html").read_text("utf-8")
    corank.explore(recipes.X, methods=["pca"], progress=False, output=tmp_path)
    assert list(corank.load(tmp_path / "run.npz")) == ["pca"]


@pytest.mark.slow
def test_todays_pickles_name_no_module_that_could_move():
    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("corank."):
                assert module == "corank._stored", name
            return super().find_class(module, name)

    explored = corank.explore(recipes.X, methods=["pca"], progress=False)
    explored.to_dict()  # fills its caches
    made = recipes.objects() | recipes.later_objects() | {"explored": explored}
    made |= {name: one for name, (one, _) in recipes.fitted_reducers().items()}
    made["on a sphere"] = corank.reduce.CCA(metric="haversine").fit(recipes.POINTS[:, :2])
    for name, one in made.items():
        again = Watching(io.BytesIO(pickle.dumps(one))).load()
        assert type(again) is type(one), name
        assert " at 0x" in repr(one) or repr(again) == repr(one), name

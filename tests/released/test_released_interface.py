"""What a release offered, printed and pickled still holds. Never write these files anew."""

import gzip
import json
import pickle
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import recipes
from helpers import assert_same_bits, close
from pytest import approx
from sklearn.decomposition import PCA

import corank
from corank._record.run import Run

FOLDER = Path(__file__).parent / "0.2.0"
# Sentences are for people, and may be worded anew. TwoNN's value was wrong, and is corrected.
FREE = {"verdict", "why", "question", "answer", "remarks", "notes", "corank_version", "twonn"}


def assert_holds(old, new, path=""):
    """Later JSON may only add keys."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), path
        for key in old.keys() - FREE:
            assert_holds(old[key], new[key], f"{path}/{key}")
    elif isinstance(old, list):
        for place, pair in enumerate(zip(old, new, strict=True)):
            assert_holds(*pair, f"{path}/{place}")
    else:
        assert new == (approx(old, rel=1e-6, abs=1e-9) if isinstance(old, float) else old), path


def test_names_parameters_and_flags_stay():
    old, new = json.loads((FOLDER / "surface.json").read_text()), recipes.public_surface()
    for name, parameters in old["names"].items():
        now = new["names"][name]
        positional = [one for one in parameters if one[1].startswith("POSITIONAL")]
        assert now[: len(positional)] == positional, name
        assert all(one in now for one in parameters if one[1] == "KEYWORD_ONLY"), name
        added = [one for one in now if one not in parameters]
        assert all(default is not None for _, _, default in added), name
    for command, flags in old["flags"].items():
        assert set(flags) <= set(new["flags"][command]), command


@pytest.mark.parametrize("line", recipes.COMMANDS)
@pytest.mark.slow
def test_json_keeps_its_keys_and_values(line):
    assert_holds(
        json.loads((FOLDER / "printed.json").read_text())[line], recipes.printed_json(line)
    )


@pytest.fixture(scope="module")
def objects():
    old = pickle.loads(gzip.decompress((FOLDER / "objects.pickle.gz").read_bytes()))
    # The release's samples had no further rows for their classes, and its runs no ceiling and no
    # intervals over queries.
    with (
        patch("corank._run.classes.EACH_CLASS", 0),
        patch("corank._structure.ceiling._FITTED_K", ()),
        patch("corank._run.run.Run", lambda **parts: Run(**parts | {"over_queries": False})),
    ):
        return old, recipes.objects()


@pytest.mark.parametrize(
    "name", ["assessment", "of distances", "of queries", "comparison", "loaded"]
)
@pytest.mark.slow
def test_pickled_results_are_whole(name, objects, tmp_path):
    old, new = (one[name] for one in objects)
    assert type(old) is type(new)
    assert_holds(new.to_dict(), old.to_dict())
    close(old.to_frame(), new.to_frame())
    assert old.pointwise().index.equals(new.pointwise().index)
    assert repr(old) == repr(new)
    assert "dimensions has the data" in old.report(tmp_path / "a.html").read_text("utf-8")
    assert_same_bits(pickle.loads(pickle.dumps(old)), old)


@pytest.mark.slow
def test_other_pickled_objects(objects, tmp_path):
    old, new = objects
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
    assert "score over seeds" in exploration.report(tmp_path / "a.html").read_text("utf-8")


@pytest.mark.slow
def test_an_explorations_saved_run_keeps_its_remarks(tmp_path):
    corank.load(FOLDER / "explored.npz").save(tmp_path / "again.npz")
    page = corank.load(tmp_path / "again.npz").report(tmp_path / "a.html").read_text("utf-8")
    for words in ("The most faithful map is cca", "auc over seeds", "ran with 2 seeds"):
        assert words in page


def test_pickled_reducers_place_new_points_as_they_did():
    fitted = pickle.loads((FOLDER / "reducers.pickle").read_bytes())
    assert fitted.keys() == recipes.REDUCERS.keys()
    for name, (reducer, places) in fitted.items():
        assert type(reducer) is getattr(corank.reduce, name)
        np.testing.assert_allclose(reducer.transform(recipes.POINTS[:5] + 0.01), places, atol=1e-6)

"""Each kind of input gets one answer, and the right one, from the library and from the command."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import command
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.manifold import trustworthiness
from sklearn.neighbors import NearestNeighbors

import corank

pytestmark = pytest.mark.usefixtures("in_empty_folder")
N, K = 120, 10
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, 6)) * [3, 3, 1, 1, 1, 1]
Y, NOISE = X[:, :2] + 0.2 * RNG.normal(size=(N, 2)), RNG.normal(size=(N, 2))
V = RNG.normal(size=(N, 32)) * RNG.lognormal(0, 0.5, (N, 1))
SHUFFLE, NAMES = RNG.permutation(N), [f"cell{i}" for i in range(N)]
DATA, MAP = pd.DataFrame(X).add_prefix("f"), pd.DataFrame(Y, columns=["x", "y"])
INDEX = NearestNeighbors(n_neighbors=K).fit(X)
TIMES = RNG.permutation(10**6)[: 2 * N].reshape(N, 2) % 3000
SIGNS = np.packbits(V > 0, axis=1)
PLACES = RNG.uniform([-80, -170], [80, 170], (N, 2))


def kept(data, embedding, metric="euclidean", embedding_metric="euclidean"):
    """The share of the K nearest that are kept, by the definition."""

    def nearest(points, name):
        distances = -points @ points.T if name == "dot" else cdist(points, points, name)
        np.fill_diagonal(distances, np.inf)
        return np.argsort(distances, axis=1, kind="stable")[:, :K]

    pairs = zip(nearest(data, metric), nearest(embedding, embedding_metric), strict=True)
    return np.mean([len(np.intersect1d(a, b)) / K for a, b in pairs])


def numbered(frame, title):
    return frame.assign(**{title: np.arange(N)})[[title, *frame]]


RIGHT, OF_NOISE = kept(X, Y), kept(X, NOISE)
OF_SIGNS = kept(V, V > 0, embedding_metric="hamming")
DOSE = RNG.integers(0, 4, N) * 12.5
# Each has the data, the embedding, the options, and the right share or the error's words.
CASES = {
    "arrays": (X, Y, {}, RIGHT),
    "a count in a plain array": (np.c_[np.arange(N), X], Y, {}, kept(np.c_[np.arange(N), X], Y)),
    **{
        f"a column {title}": (numbered(DATA, title), numbered(MAP, title), {}, RIGHT)
        for title in ("Unnamed: 0", "index", "sample_id")
    },
    "text beside numbers": (DATA.assign(kind="a"), MAP, {}, RIGHT),
    "labels that are numbers": (DATA.assign(dose=DOSE), MAP, {"labels": "dose"}, RIGHT),
    "vectors in a column": (pd.DataFrame({"v": X.tolist()}), Y, {}, RIGHT),
    "square distances": (cdist(X, X), Y, {}, RIGHT),
    "condensed distances": (pdist(X), pdist(Y), {}, "condensed"),
    "lists": (X, INDEX.kneighbors()[1], {}, 1),
    "true lists": (INDEX.kneighbors()[1], Y, {}, RIGHT),
    "a graph": (INDEX.kneighbors_graph(mode="distance"), Y, {}, RIGHT),
    "connections": (INDEX.kneighbors_graph(), Y, {}, "connections"),
    "names in another order": (DATA.set_axis(NAMES), MAP.set_axis(NAMES).iloc[SHUFFLE], {}, RIGHT),
    "a name that one lacks": (
        DATA.set_axis(NAMES),
        MAP.set_axis(["other", *NAMES[1:]]).iloc[SHUFFLE],
        {},
        "lacks 1 row.*--match common",
    ),
    "the common names": (
        DATA.set_axis(NAMES),
        MAP.set_axis(["other", *NAMES[1:]]).iloc[SHUFFLE],
        {"match": "common"},
        kept(X[1:], Y[1:]),
    ),
    "sorted after the map was made": (DATA.sort_values("f0"), Y, {}, RIGHT),
    "a sorted map": (X, MAP.sort_values("y"), {}, RIGHT),
    "shuffled before it was made": (DATA.iloc[SHUFFLE], Y[SHUFFLE], {}, RIGHT),
    "shuffled, against noise": (DATA.iloc[SHUFFLE], NOISE, {}, "--match position.*--match numbers"),
    "by number": (DATA.iloc[SHUFFLE], NOISE, {"match": "numbers"}, OF_NOISE),
    "by position": (DATA.iloc[SHUFFLE], NOISE, {"match": "position"}, kept(X[SHUFFLE], NOISE)),
    "labels in another order": (
        DATA.assign(kind=list("ab") * 60),
        MAP.assign(kind=sorted("ab" * 60)),
        {},
        "different orders.*--match position",
    ),
    "a map within the data": (
        DATA.assign(map_x=NOISE[:, 0], map_y=NOISE[:, 1]),
        pd.DataFrame(NOISE, columns=["map_x", "map_y"]),
        {},
        OF_NOISE,
    ),
    "the first components": (DATA, DATA[["f0", "f1"]], {}, kept(X, X[:, :2])),
    "two columns of the data": (
        DATA.assign(first=NOISE[:, 0], second=NOISE[:, 1]),
        NOISE,
        {},
        "'first', 'second'.*--columns",
    ),
    "a missing row": (DATA.mask(DATA.f0 == X[3, 0], axis=0), MAP, {}, "--drop-missing"),
    **{
        f"vectors under {metric}": (V, V, {"metric": metric}, 1)
        for metric in ("cosine", "dot", "correlation", "manhattan")
    },
    "smaller vectors": (V, V[:, :16], {"metric": "dot"}, kept(V, V[:, :16], "dot", "dot")),
    "a few components": (V, V[:, :8], {"metric": "cosine"}, kept(V, V[:, :8], "cosine")),
    "an ordination": (V, V, {"metric": "chebyshev"}, kept(V, V, "chebyshev")),
    "packed signs": (V, SIGNS, {}, OF_SIGNS),
    "signs in the other order": (V, np.packbits(V > 0, axis=1, bitorder="little"), {}, OF_SIGNS),
    "signs under hamming": (V, SIGNS, {"embedding_metric": "hamming"}, OF_SIGNS),
    "degrees": (PLACES, Y, {"metric": "haversine"}, "radians"),
    "a few degrees": (PLACES / 90 + [8, 0], Y, {"metric": "haversine"}, "radians"),
    "nanoseconds": (TIMES + 1_700_000_000_000_000_000, TIMES, {}, 1),
}


def saved(values, stem):
    if isinstance(values, pd.DataFrame):
        values.to_csv(f"{stem}.csv", index=not values.index.equals(pd.RangeIndex(len(values))))
        return f"{stem}.csv"
    if sparse.issparse(values):
        sparse.save_npz(f"{stem}.npz", values)
        return f"{stem}.npz"
    np.save(f"{stem}.npy", values)
    return f"{stem}.npy"


@pytest.mark.parametrize("name", CASES)
@pytest.mark.filterwarnings("ignore:Left out of")
def test_the_library_and_the_command_give_the_right_answer(name):
    data, embedding, options, expected = CASES[name]
    flags = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in options.items())
    line = f"assess {saved(data, 'x')} {saved(embedding, 'y')} -k {K} {flags} --json --no-structure"
    if isinstance(expected, str):
        as_keywords = re.sub(r"--match (\w+)", r'match="\1"', expected)
        as_keywords = re.sub(
            r"--([\w-]+)", lambda flag: f"{flag[1].replace('-', '_')}=", as_keywords
        )
        with pytest.raises(corank.InputError, match=as_keywords):
            corank.assess(data, embedding, k=K, **options)
        with pytest.raises(corank.InputError, match=expected):
            raise corank.InputError(command(line, status=2).stderr)
        return
    in_python = corank.assess(data, embedding, k=K, structure=False, **options).to_dict()
    printed = json.loads(command(line).stdout)
    assert printed["embeddings"][0]["criteria"] == in_python["embeddings"][0]["criteria"]
    assert printed["embeddings"][0]["criteria"][0]["q_nx"] == pytest.approx(expected)
    assert all("alone makes up" in warning for warning in printed["warnings"])


def test_whatever_is_guessed_or_left_out_is_said():
    for name, words in (
        ("square distances", "The data: taken for distances"),
        ("lists", "The embedding: taken for lists of neighbours"),
        ("sorted after the map was made", "reordered by their numbers"),
        ("packed signs", "ranked by its bits"),
        ("vectors under dot", "Like the data, the embedding is ranked under dot"),
        ("a few components", "With 8 columns, the embedding is ranked under euclidean"),
    ):
        data, embedding, options, _ = CASES[name]
        assert words in " ".join(repr(corank.assess(data, embedding, **options)).split())
    with pytest.warns(corank.CorankWarning, match="Left out of the data.*'dose'"):
        found = corank.assess(DATA.assign(dose=DOSE), Y, labels=pd.Series(DOSE), k=K)
    assert found.q_nx.at(K) == pytest.approx(RIGHT)


def test_labels_follow_their_index():
    labels = pd.Series(DOSE, NAMES)
    found = corank.assess(DATA.set_axis(NAMES), Y, labels=labels.iloc[SHUFFLE])
    assert found.classes().equals(corank.assess(X, Y, labels=DOSE).classes())


def test_the_drop_ins_take_their_input_as_scikit_learn_does():
    for data in (numbered(DATA, "Unnamed: 0").sort_values("f0"), cdist(X, X)):
        with warnings.catch_warnings(action="error"):
            ours = corank.trustworthiness(data, MAP)
        assert ours == pytest.approx(trustworthiness(data, MAP))
    assert corank.trustworthiness(V, V, metric="cosine") == pytest.approx(
        trustworthiness(V, V, metric="cosine")
    )


def test_printing_gives_the_commands_verdict_and_only_then_is_it_found(monkeypatch):
    cloud = RNG.normal(size=(400, 5))
    torn = cloud[:, :2] + np.c_[20 * (cloud[:, 0] > 0), np.zeros(400)]
    with monkeypatch.context() as patch:
        patch.setattr("corank._assess.run.stages.find_structures", None)
        a = corank.assess(cloud, torn)
        columns = list(a.pointwise())
    headline = command(f"assess {saved(cloud, 'x')} {saved(torn, 'y')}").stdout.splitlines()[0]
    assert "gaps that the data does not have" in headline
    assert headline in repr(a)
    assert a.structure.gaps.equals(corank.assess(cloud, torn, structure=True).structure.gaps)
    assert list(a.pointwise()) == columns
    a.save("run.npz")
    assert headline in repr(corank.load(Path("run.npz")))


def test_no_structure_is_found_in_arrays_that_have_changed():
    a = corank.assess(X, embedding := Y.copy())
    embedding[:] = NOISE
    assert a.structure is None
    assert "was changed after" in " ".join(repr(a).split())


def test_a_shortlist_is_for_the_runs_target():
    a = corank.assess(V, V[:, :8], target=0.5)
    assert a.shortlist() == a.shortlist(target=0.5) < a.shortlist(target=0.95)

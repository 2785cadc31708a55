"""Each class's baseline, batches, and ZADU's criteria."""

import numpy as np
import pytest
from helpers import assert_same_bits, close
from pytest import approx
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

import corank

RNG = np.random.default_rng(0)
CLASSES = np.repeat([0, 1, 2], [700, 70, 12])
X = RNG.normal(size=(782, 6)) + 9 * np.eye(6)[CLASSES]
Y = PCA(2).fit_transform(X)


def test_a_class_shuffled_keeps_what_chance_gives_it():
    classes = corank.assess(X, Y, labels=CLASSES, controls=True).classes()
    assert list(classes.q_nx_shuffled) == approx([12 / 699, 12 / 69, 11 / 12], abs=0.05)


def test_a_sample_adds_rows_for_the_class_table_alone():
    sampled, exact = (corank.assess(X, Y, labels=CLASSES, sample=m) for m in (40, None))
    classes = sampled.classes()
    assert list(classes.n_sampled[1:]) == [20, 12]
    close(classes.loc["2", exact.classes().columns], exact.classes().loc["2"])
    bare = corank.assess(X, Y, sample=40)
    assert (sampled.auc, sampled.auc_interval) == (bare.auc, bare.auc_interval)
    assert np.array_equal(sampled.rows, bare.rows)


def test_structure_changes_no_number():
    with_it, without = (corank.assess(X, Y, structure=flag) for flag in (True, False))
    assert with_it.to_frame().equals(without.to_frame())
    assert_same_bits(without, corank.assess(X, Y, batch=CLASSES))


def test_batches_against_the_definition():
    batch = np.arange(782) % 2
    data = X + 4 * (batch * (CLASSES == 0))[:, None] * np.eye(6)[5]
    maps = {"merged": Y, "parted": Y + 50 * batch[:, None], "same": data}
    c = corank.compare(data, maps, batch=batch, labels=CLASSES)
    for name, places in maps.items():
        nearest = np.argsort(cdist(places, places), axis=1)[:, 1:13]
        close(c[name].batches().in_embedding[""], np.mean(batch[nearest] != batch[:, None]))
    assert list(c["merged"].batches().answer[["", "0"]]) == ["more", "more"]
    assert c["merged"].batches().answer["1"] != "more"
    assert c["parted"].batches().answer["1"] == "less"
    assert set(c["same"].batches().answer) == {"same"}


def test_bad_batches():
    with pytest.raises(corank.InputError, match="3 batch names for 782"):
        corank.assess(X, Y, batch=[1, 2, 3])
    with pytest.raises(corank.InputError, match="no batches"):
        corank.assess(X, Y).batches()
    assert corank.assess(X, Y, batch=[None] * 782).batches().empty


@pytest.mark.slow
def test_against_zadu():
    from zadu.measures import label_trustworthiness_and_continuity, steadiness_cohesiveness

    data, labels = X[-400:], CLASSES[-400:]
    for places in (data[:, 2:4], Y[-400:]):
        ours = corank.cluster_criteria(data, places, labels=labels)._asdict()
        for name, value in label_trustworthiness_and_continuity.measure(
            data, places, labels
        ).items():
            close(ours[name], value)
        for name, value in steadiness_cohesiveness.measure(data, places, random_state=0).items():
            assert ours[name] == approx(value, abs=0.03)  # both draw random walks

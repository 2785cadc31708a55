"""The limits that decide a verdict, each from both sides, as docs/meaning.md states them."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.neighbors import NearestNeighbors

import corank
from corank._assess.findings.extents import Extent
from corank._assess.record import record_of
from corank._assess.views.answers import answers
from corank._core.measures import mixing
from corank._core.problem import Labels

X, CLASSES = make_blobs(300, 6, centers=6, random_state=0)


def scores_of(labels=None, structure=False):
    return record_of(corank.assess(X, X[:, :2], labels=labels, structure=structure)).first


def answer_with(scores, question, **layout):
    changed = replace(scores, layout=scores.layout._replace(**layout))
    return answers(changed)[question].answer


def both_sides(partly, yes, step=0.01):
    return [(partly - step, "no"), (partly, "partly"), (yes - step, "partly"), (yes, "yes")]


@pytest.mark.parametrize(("value", "answer"), both_sides(0.7, 0.9))
def test_long_distances_between_classes(value, answer):
    scores = scores_of(CLASSES)
    assert answer_with(scores, "cluster_distances", centroid_correlation=value) == answer


@pytest.mark.parametrize(("value", "answer"), both_sides(0.75, 0.9))
def test_long_distances_between_points(value, answer):
    assert answer_with(scores_of(), "cluster_distances", triplet_accuracy=value) == answer


@pytest.mark.parametrize(("n_classes", "answer"), [(4, "no"), (5, "yes")])
def test_the_means_of_five_classes_decide_and_those_of_four_do_not(n_classes, answer):
    scores = scores_of(CLASSES % n_classes)
    layout = {"centroid_correlation": 1.0, "triplet_accuracy": 0.7}
    assert answer_with(scores, "cluster_distances", **layout) == answer


@pytest.mark.parametrize(("value", "answer"), both_sides(0.5, 0.8))
def test_sizes_by_density(value, answer):
    assert answer_with(scores_of(), "cluster_sizes", density_correlation=value) == answer


@pytest.mark.parametrize(
    ("factor", "answer"), [(1.5, "yes"), (1.6, "partly"), (2.5, "partly"), (2.6, "no")]
)
def test_sizes_by_the_widths_of_groups(factor, answer):
    scores = scores_of(CLASSES, structure=True)
    extents = [Extent("0", 1.0, 1.0), Extent("1", 1.0, factor)]
    rows = scores.structure.rows | {"extents": extents}
    changed = replace(scores, structure=replace(scores.structure, rows=rows))
    assert answers(changed)["cluster_sizes"].answer == answer


@pytest.mark.parametrize(("kept", "answer"), both_sides(0.3, 0.7))
def test_near_neighbours(kept, answer):
    """Groups of 11 are each other's 10 nearest. The map parts some, so that none stay together."""
    n_groups = 100
    group, member = np.divmod(np.arange(11 * n_groups), 11)
    n_parted = n_groups - round(kept * n_groups)
    on_map = np.where(group < n_parted, (group + member) % n_parted, group)
    within = np.random.default_rng(0).uniform(size=(len(group), 2))
    found = corank.assess(
        within + 10 * group[:, None], within + 10 * on_map[:, None], k=10, structure=False
    )
    assert found.q_nx.at(10) == pytest.approx(kept)
    assert answers(record_of(found).first)["near_neighbours"].answer == answer


@pytest.mark.parametrize(
    ("change", "low", "high", "answer"),
    [
        (0.05, 0.01, 0.09, "more"),
        (0.04, 0.01, 0.07, "same"),
        (0.05, -0.01, 0.11, "unclear"),
        (-0.05, -0.09, -0.01, "less"),
        (-0.04, -0.07, -0.01, "same"),
        (-0.05, -0.11, 0.01, "unclear"),
        (0.0, -0.09, 0.09, "same"),
        (0.0, -0.11, 0.11, "unclear"),
    ],
)
def test_a_change_of_mixing_must_matter_and_be_certain(change, low, high, answer):
    assert mixing._answer(change, low, high) == answer


def test_the_interval_of_mixing_covers_the_truth():
    """Batches are drawn at random, so the map truly mixes them neither more nor less."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(400, 4))
    in_data = NearestNeighbors(n_neighbors=10).fit(points).kneighbors()[1]
    on_map = NearestNeighbors(n_neighbors=10).fit(points[:, :2]).kneighbors()[1]
    covered = []
    for _ in range(400):
        batches = Labels(["a", "b"], rng.integers(2, size=400))
        (found,) = mixing.measure_mixing(np.arange(400), in_data, on_map, batches, None)
        covered.append(found.low <= 0 <= found.high)
    assert 0.93 <= np.mean(covered) <= 0.995

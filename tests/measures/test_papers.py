"""The papers' claims, through the scripts in examples/."""

import runpy
from pathlib import Path

import pytest
from pytest import approx

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name, *arguments):
    return runpy.run_path(EXAMPLES / f"{name}.py")["run"](*arguments)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_on_the_sphere_sammon_crushes_and_cca_tears(seed):
    maps, stress = example("sphere", seed)
    assert 0.067 < stress < 0.072
    published = {
        "Sammon": ((0.44, 0.165, 0.42, 0.06, 0.87, 0.97), 0.015),
        "CCA": ((0.78, 0.43, 0.345, 0.37, 0.99, 0.94), 0.035),
    }
    for name, (expected, margin) in published.items():
        a = maps[name]
        curves = a.u_lt.at(100), a.u_ut.at(100), a.u_d.at(10)
        found = a.auc, *curves, a.trustworthiness.at(100), a.continuity.at(100)
        assert found == approx(expected, abs=margin)
    assert maps["Sammon"].b_nx.at(100) > 0.2
    assert maps["CCA"].b_nx.at(100) < -0.05 < maps["CCA"].b_nx.at(10) < 0.05
    sammon, cca = (entry["verdict"] for entry in maps.to_dict()["embeddings"])
    assert "crushes (far" in sammon
    assert "tears (neighbours" in cca


@pytest.mark.slow
def test_the_linear_example_has_two_of_five():
    loud, quiet = example("linear").values()
    assert [loud.methods[rule] for rule in ("variance", "bic", "minka")] == [5, 2, 2]
    assert [quiet.methods[rule] for rule in ("variance", "bic", "minka")] == [2, 2, 2]


@pytest.mark.slow
def test_only_nonlinear_methods_rebuild_the_curved_surface():
    errors = example("curved_surface")
    assert errors["PCA"] > 1
    assert max(errors["local PCA"], errors["autoencoder"]) < errors["PCA"] / 30


@pytest.mark.parametrize("seed", range(3))
def test_ica_recovers_what_pca_leaves_mixed(seed):
    found = example("sources", seed)
    assert found["ICA"].min() > 0.99
    assert found["PCA"].min() < 0.85

"""The short answer that the command prints, and the structure in its files."""

import json
import re

import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import command

pytestmark = pytest.mark.usefixtures("in_empty_folder")
RNG = np.random.default_rng(0)
GROUPS = np.arange(600) % 4
X = RNG.normal(size=(600, 12)) + 10 * np.eye(12)[::-1][GROUPS]
HONEST = X[:, :2] + 20 * np.c_[GROUPS % 2, GROUPS // 2]
BAD = (
    HONEST + ((GROUPS == 0) & (X[:, 0] > 0))[:, None] * [-20, 0] - (GROUPS == 3)[:, None] * [20, 0]
)
BAD[1] = HONEST[4]


def write_cells():
    kinds = np.array([f"a long name for the cell type number {i}" for i in range(4)])[GROUPS]
    obs = pd.DataFrame({"kind": kinds, "donor": RNG.choice(["p", "q"], 600)})
    cells = anndata.AnnData(X, obs.set_axis([f"cell{i}" for i in range(600)]), obsm={"X_umap": BAD})
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells.write_h5ad("cells.h5ad")


def test_the_worst_comes_first_in_thirty_lines_without_jargon():
    write_cells()
    said = command("assess cells.h5ad::X --labels kind --batch donor")
    assert len(said.output.splitlines()) <= 30
    text = " ".join(said.stdout.split())
    assert text.startswith("Do not trust this map")
    assert text.index(" is false: ") < text.index("Overlaps")
    assert not re.search(r"\bauc\b|triplet|\bgain\b|L for|only shuffles", text)
    assert "trustworthiness" in command("assess cells.h5ad --verbose").stdout
    assert " is false" not in command("assess cells.h5ad::X --no-structure").stdout


def test_a_copy_of_the_h5ad_has_the_scores():
    write_cells()
    command("assess cells.h5ad --points copy.h5ad --sample 100")
    before, after = (anndata.read_h5ad(name) for name in ("cells.h5ad", "copy.h5ad"))
    pd.testing.assert_frame_equal(after.obs[["kind", "donor"]], before.obs)
    assert list(after.obs.index[after.obs.corank_umap_misplaced]) == ["cell1"]
    assert after.obs.corank_umap_q_nx.notna().sum() == 100
    assert "overwrite" in command("assess cells.h5ad --points cells.h5ad", status=2).stderr


def test_a_copy_follows_names_where_a_map_has_only_some_cells():
    write_cells()
    pd.DataFrame(BAD, [f"cell{i}" for i in range(600)], ["x", "y"])[:0:-1].to_csv("map.csv")
    command("assess cells.h5ad map.csv --match common --points copy.h5ad")
    obs = anndata.read_h5ad("copy.h5ad").obs
    assert list(obs.index[obs.corank_map_misplaced]) == ["cell1"]
    assert list(obs.index[obs.corank_map_island < 0]) == ["cell0"]


def test_points_and_json():
    np.save("x.npy", X)
    np.save("y.npy", BAD)
    said = command("assess x.npy y.npy --points p.csv --json")
    assert json.loads(said.stdout)["embeddings"][0]["structure"]["misplaced"] == [1]
    assert list(pd.read_csv("p.csv").query("misplaced").row) == [1]
    assert "copy" in command("assess x.npy y.npy --points p.h5ad", status=2).stderr


def test_maps_near_chance_have_no_best():
    np.save("x.npy", X)
    for name in "ab":
        np.save(f"{name}.npy", RNG.normal(size=(600, 2)))
    said = command("assess x.npy a.npy b.npy --report r.html").stdout
    assert said.startswith("Trust none of these")
    assert "is worse than PCA at every scale" in " ".join(said.split())
    with open("r.html") as page:
        assert "Best for" not in page.read()


def test_a_sweep_ends_in_one_short_table():
    np.save("x.npy", X)
    lines = command("assess x.npy --dims 4,5,6,8,10,11").stdout.splitlines()
    assert len(lines) < 20
    assert [line.split()[0] for line in lines[-7:-5]] == ["embedding", "x[:11]"]


@pytest.mark.slow
def test_cluster_criteria():
    write_cells()
    said = command("assess cells.h5ad --labels kind --cluster-criteria --json").stdout
    (found,) = json.loads(said)["cluster_criteria"]
    assert found["label_trustworthiness"] == pytest.approx(1 - 0.5 / 6, abs=0.03)

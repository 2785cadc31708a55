"""Public files against values from the literal definitions. They are not a part of the project.

Point CORANK_PUBLIC_DATA at a folder with Scanpy's 10x_pbmc68k_reduced.h5ad (as pbmc700.h5ad),
scikit-bio's PCoA_sample_data_3 and PCoA_skbio (as microbiome-distances.tsv and
microbiome-ordination.txt), and readxl's datasets.xlsx (as r-datasets.xlsx). pbmc_small.rda is
SeuratObject's. The other .h5ad files are labelled sets of cells, with X_pca and X_umap.
"""

import json
import os

import pandas as pd
import pytest
from click.testing import CliRunner
from pytest import approx

import corank
from corank.cli import main

FOLDER = os.environ.get("CORANK_PUBLIC_DATA")
MICROBIOME = "microbiome-distances.tsv microbiome-ordination.txt --k 2"
QUAKES = "r-datasets.xlsx::quakes r-datasets.xlsx::quakes --embedding-columns lat,long"


@pytest.mark.skipif(not FOLDER, reason="CORANK_PUBLIC_DATA is not set")
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("pbmc700.h5ad", (0.384645,)),
        ("pbmc700.h5ad::X_pca pbmc700.h5ad::X_umap", (0.328758, 0.928340, 0.963960)),
        ("pbmc700.h5ad --data-dims 20", (0.386890,)),
        ("pbmc700.h5ad::X pbmc700.h5ad::X_umap", (0.144384, 0.797244, 0.823851)),
        ("pbmc700.h5ad::X pbmc700.h5ad::X_pca", (0.326936, 0.907321, 0.932381)),
        ("pbmc_small.rda", (0.664019,)),
        (MICROBIOME, (1, 1, 1)),
        (f"{MICROBIOME} --dims 2", (0.552778, 0.888889, 0.929293)),
        (QUAKES, (0.081925, 0.831131, 0.748141)),
    ],
)
def test_stated_values(line, expected, monkeypatch):
    monkeypatch.chdir(FOLDER)
    result = CliRunner().invoke(main, ["assess", *line.split(), "--json"], catch_exceptions=False)
    (entry,) = json.loads(result.stdout)["embeddings"]
    found = (
        entry["auc"],
        entry["criteria"][0]["trustworthiness"],
        entry["criteria"][0]["continuity"],
    )
    assert found[: len(expected)] == approx(expected, abs=5e-7)
    assert ("'depth' alone" in result.stderr) == (line == QUAKES)


@pytest.mark.skipif(not FOLDER, reason="CORANK_PUBLIC_DATA is not set")
def test_stated_controls(monkeypatch):
    monkeypatch.chdir(FOLDER)
    result = CliRunner().invoke(
        main,
        ["assess", "pbmc700.h5ad::X_pca", "pbmc700.h5ad::X_umap", "--labels", "louvain", "--json"],
    )
    found = json.loads(result.stdout)
    pca, shuffled = (control["auc"] for control in found["controls"])
    assert (pca, shuffled) == (approx(0.286, abs=5e-4), approx(0.21, abs=0.01))
    assert (
        "it would keep 15% of the 12 nearest neighbours, against 36%"
        in found["embeddings"][0]["verdict"]
    )


@pytest.mark.skipif(not FOLDER, reason="CORANK_PUBLIC_DATA is not set")
def test_open_problems_qnx_auc_is_the_mean_of_q_nx():
    data, umap = (corank.read(f"{FOLDER}/pbmc700.h5ad::{part}") for part in ("X_pca", "X_umap"))
    assert corank.assess(data, umap).q_nx.values.mean() == approx(0.708, abs=5e-4)


def verdict_on(name, key, **options):
    import anndata

    cells = anndata.read_h5ad(f"{FOLDER}/{name}.h5ad")
    given = {name: cells.obs[column] for name, column in options.items()}
    a = corank.assess(cells.obsm["X_pca"], cells.obsm[key], structure=True, **given)
    return a.structure, a.to_dict()["embeddings"][0], cells.obs


@pytest.mark.skipif(not FOLDER, reason="CORANK_PUBLIC_DATA is not set")
@pytest.mark.parametrize("key", ["X_tsne", "X_umap"])
def test_neurons_and_oligodendrocytes_are_separate(key):
    s, _, obs = verdict_on("zeisel", key, labels="cell_type")
    homes = sorted(
        pd.Series(s.islands[obs.lineage == kind]).mode()[0]
        for kind in ("neuron", "oligodendrocyte")
    )
    assert s.gaps.set_index(["first", "second"]).answer[tuple(homes)] == "real"
    assert 0 < s.bridging.mean() < 0.03
    assert s.affected < 0.05


@pytest.mark.skipif(not FOLDER, reason="CORANK_PUBLIC_DATA is not set")
def test_verdicts_on_real_cells():
    s, entry, obs = verdict_on("pbmc3k", "X_umap", labels="cell_type")
    assert "islands of this map are real" in entry["verdict"].split(".")[0]
    assert s.population_names[s.populations[obs.cell_type == "Platelet"][0]] == "Platelet"
    assert entry["answers"]["cluster_sizes"]["answer"] == "no"
    # The 15 platelets are too few to decide whether sizes can be read.
    why = entry["answers"]["cluster_sizes"]["why"]
    assert "NK is drawn" in why
    assert "Platelet" not in why

    _, entry, _ = verdict_on("cell-lines", "X_tsne", labels="cell_type", batch="batch")
    assert "batches as islands. Batches split jurkat" in entry["verdict"]

    assert verdict_on("paul", "X_umap")[0].junctions.empty
    assert "joins groups" in verdict_on("paul", "X_umap_reversed")[1]["verdict"].split(".")[0]


@pytest.mark.skipif(not FOLDER, reason="CORANK_PUBLIC_DATA is not set")
def test_real_cell_types_and_their_markers():
    found = corank.assess_clusters(corank.read(f"{FOLDER}/pbmc3k.h5ad"), "cell_type")
    relations = found.pairs.set_index(["first", "second"]).relation
    assert relations["CD14 mono", "CD16 mono"] == relations["CD8 T", "NK"] == "linked"
    assert {"NKG7", "GNLY"} <= set(found.explain("NK", "CD4 naive").index[:20])


@pytest.mark.skipif(not FOLDER, reason="CORANK_PUBLIC_DATA is not set")
def test_a_small_type_at_the_end_of_a_continuum_is_not_merged_into_it():
    found = corank.assess_clusters(corank.read(f"{FOLDER}/pbmc700.h5ad"), "bulk_labels")
    assert "CD56+ NK" in set(found.merged)

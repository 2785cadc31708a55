"""Objects that R itself wrote, with r/write.R."""

import json
import lzma
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import command
from pytest import approx

import corank
from corank._read.formats import r_content, r_stream

FOLDER = Path(__file__).parent / "r"
CELL, AXIS = np.arange(1, 41)[:, None], np.arange(1, 7)
PCA = np.sin(CELL * AXIS**2) + 9 * ((AXIS == 1) & (CELL > 20))
UMAP = PCA[:, :2] + np.cos(CELL) / 10
COUNTS = (CELL * np.arange(1, 13)) % 5 + 9 * ((np.arange(1, 13) == 3) & (CELL > 20))


@pytest.fixture(autouse=True)
def in_the_folder(monkeypatch):
    monkeypatch.chdir(FOLDER)


@pytest.mark.parametrize(
    ("name", "metric"),
    [("seurat4.rda", "cosine"), ("seurat5.rds", "cosine"), ("sce.rds", "euclidean")],
)
@pytest.mark.filterwarnings("ignore:Column 1 alone")
def test_an_object_alone_is_judged_against_what_its_map_was_made_from(name, metric):
    (entry,) = json.loads(command(f"assess {name} --labels kind --json").stdout)["embeddings"]
    assert entry["auc"] == approx(corank.assess(PCA[:, :4], UMAP, metric=metric).auc)
    assert [one["label"] for one in entry["classes"]] == ["T cell", "Zelle ä"]
    genes = corank.read(f"{name}::X")
    assert np.array_equal(genes, COUNTS)
    assert (genes.row_names[1], genes.column_names[2]) == ("c2", "g3")
    markers = corank.assess_clusters(corank.read(name), "kind").explain("T cell", "Zelle ä")
    assert markers.index[0] == "g3"


def test_other_classes_and_cut_files_are_refused(tmp_path):
    assert "class 'lm'" in command("inspect model.rds", status=2).stderr
    (tmp_path / "cut.rds").write_bytes(Path("sce.rds").read_bytes()[:900])
    with pytest.raises(corank.InputError, match="cut short"):
        corank.read(tmp_path / "cut.rds")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("blocks", "needs"),
    [
        (1, "library(jsonlite)"),
        (2, "library(jsonlite); stopifnot(packageVersion('reticulate') >= '1.40')"),
    ],
)
def test_the_manuals_recipes_for_r(blocks, needs, tmp_path, monkeypatch):
    def run(script):
        (tmp_path / "script.R").write_text(script)
        return subprocess.run(["Rscript", "script.R"], cwd=tmp_path, capture_output=True, text=True)

    if not shutil.which("Rscript") or run(f"library(SeuratObject); {needs}").returncode:
        pytest.skip(f"it needs R, in which this runs: library(SeuratObject); {needs}")
    page = (FOLDER.parents[2] / "docs" / "r.md").read_text("utf-8")
    monkeypatch.setenv("RETICULATE_PYTHON", sys.executable)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    done = run("\n".join(re.findall(r"```r\n(.*?)```", page, re.DOTALL)[:blocks]))
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("[1] 0.664") == blocks


def test_a_layer_that_holds_half_of_the_cells_is_an_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    content = lzma.decompress((FOLDER / "seurat5.rds").read_bytes())
    Path("half.rds").write_bytes(content.replace(b"counts.a", b"data.one"))
    with pytest.raises(corank.InputError, match="only 20 of its 40 cells"):
        corank.read("half.rds::X")
    assert "No marker genes are given" in command("assess half.rds --report a.html").stderr


@pytest.mark.filterwarnings("ignore:Column 1 alone")
def test_each_map_of_an_object_in_a_list_follows_its_own_latest_command():
    found = corank.compare("workflow.rds")
    recorded = {
        "X_umap": (PCA[:, ::-1][:, 1:5], "cosine"),
        "X_tsne": (PCA[:, :4], "euclidean"),
        "X_umap.genes": (COUNTS[:, [2, 0, 6]], "euclidean"),
    }
    for name, (data, metric) in recorded.items():
        assert found[name].auc == approx(corank.assess(data, UMAP, metric=metric).auc)
        assert found[name].source[1:4] == (data.shape[1], metric, "recorded")
    assumed = {name: one.source.reason for name, one in found.items() if name not in recorded}
    assert assumed == {
        "X_umap.old": "ica was computed again after RunUMAP",
        "X_umap.wide": "RunUMAP used 30 components, of which the file keeps 6",
        "X_umap.joint": "RunUMAP used a graph, such as one of several modalities",
    }
    assert {found[name].source.evidence for name in assumed} == {"assumed"}


def test_a_named_part_is_taken_whole_with_a_word_on_the_record():
    found = corank.assess("workflow.rds::results/pbmc/pca", "workflow.rds::tsne")
    assert found.auc == approx(corank.assess(PCA, UMAP).auc)
    assert found.source.evidence == "given"
    assert "X_tsne was made from the first 4 components" in found.to_dict()["notes"]


@pytest.mark.filterwarnings("ignore:Column 1 alone")
def test_clusters_use_the_graph_and_any_column_may_hold_them():
    found = corank.assess_clusters("workflow.rds", "half")
    expected = corank.assess_clusters(PCA[:, :5], np.repeat([1.5, 2.5], 20), metric="manhattan")
    assert found.pairs.to_dict() == expected.pairs.to_dict()
    assert "first 5 components of X_pca under the manhattan metric" in str(found)
    classes = corank.assess("workflow.rds", "tsne", labels="known").classes()
    assert classes.n_points.to_dict() == {"1": 13, "2": 13, "3": 13, "": 1}


@pytest.mark.filterwarnings("ignore:Column 'PC_1' alone")
@pytest.mark.parametrize("name", ["pca", "frame", "distances"])
def test_plain_tables(name):
    found = corank.assess(f"tables.rda::{name}", UMAP, labels="tables.rda::kinds")
    expected = corank.assess(PCA, UMAP, labels=np.repeat(["a", "b"], 20))
    assert found.classes().q_nx.to_dict() == approx(expected.classes().q_nx.to_dict())
    assert found.pointwise().index[1] == "c2"
    with pytest.raises(corank.InputError, match="'pca', 'frame', 'distances'"):
        corank.read("tables.rda")


@pytest.mark.parametrize("name", ["seurat4.rda", "seurat5.rds", "sce.rds"])
def test_genes_are_left_in_the_file_until_they_are_needed(name, tmp_path, monkeypatch):
    monkeypatch.setattr(r_stream, "_LARGE", 100)
    monkeypatch.setattr(r_stream, "_KEPT_AT_ONCE", 0)
    passes = []
    open_content = r_content.open_content
    monkeypatch.setattr(r_content, "open_content", lambda x: passes.append(x) or open_content(x))
    path = shutil.copy(name, tmp_path)
    components = corank.read(f"{path}::{'PCA' if name == 'sce.rds' else 'pca'}")
    assert not passes
    assert np.array_equal(corank.read(f"{path}::X"), COUNTS)
    assert len(passes) == 1
    os.utime(path, (0, 0))
    with pytest.raises(corank.InputError, match="changed since"):
        components.genes.read(np.arange(3))

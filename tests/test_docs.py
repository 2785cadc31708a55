"""The examples of each page run, in order: the Python ones, and the commands."""

import re
import shlex
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib import pyplot
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

import corank
from corank.cli import main
from corank.reduce import methods

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: page.read_text("utf-8")
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}
# Their commands run in the folder that their Python leaves.
TUTORIALS = [page for page in PAGES if page.startswith("tutorial")]


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL))


def shown_output(page):
    """A block of text after an example, or a quotation beside a `print`. `...` is any text."""
    after = re.findall(r"```python\n[^`]*```\n\n```text\n(.*?)```", PAGES[page], re.DOTALL)
    return after + re.findall(r'print\(.*\)  # "(.*)"', blocks(page, "python"))


def commands(page):
    """The demo, a cluster and a time budget are slow, and have tests of their own."""
    lines = blocks(page, "sh").replace("\\\n", "").replace(" && ", "\n").splitlines()
    found = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("corank ")]
    return [words for words in found if not {"demo", "--scheduler", "--time"} & set(words)]


def write_the_files_that_the_pages_name():
    rng = np.random.default_rng(0)
    V, Q = np.split(rng.normal(size=(130, 128)), [120])
    X = V[:, :40] * 0.8 ** np.arange(40)
    Y, kinds = X[:, :2], np.where(X[:, 0] > 0, "B", "T")
    arrays = {"vectors": V, "q": Q, "x": X, "data": X, "umap": Y, "tsne": X[:, 1:3]}
    for prefix, values in (("", V), ("q-", Q)):
        arrays |= {
            f"{prefix}int8": (20 * values).astype(np.int8),
            f"{prefix}bits": np.packbits(values > 0, axis=1),
        }
    arrays["layers"] = arrays["hidden-states"] = np.stack([V, np.tanh(V), np.tanh(V) ** 3])
    arrays |= {"new": V[:, :100], "q-new": Q[:, :100]}
    Path("qrels.txt").write_text(
        "".join(f"{q} 0 {p} 1\n" for q, p in enumerate(cdist(Q, V).argmin(1)))
    )
    corank.shrink(V, metric="cosine", faiss=False, progress=False).vectors("int8").save("small.npz")
    arrays["ids"] = cdist(Q, V).argsort()[:, :20]
    np.c_[np.full(10, 20), arrays["ids"]].astype("<i4").tofile("truth.ivecs")
    for name, values in arrays.items():
        np.save(f"{name}.npy", values)
    names = [f"cell{i}" for i in range(120)]
    for name, values in (("data.csv", X), ("pcs.csv", X), ("umap.csv", Y), ("ordination.txt", X)):
        pd.DataFrame(values, names).add_prefix("c").to_csv(name)
    for name in ("distances.tsv", "distance-matrix.tsv"):
        pd.DataFrame(cdist(X, X), names, names).to_csv(name, sep="\t")
    pd.DataFrame(Y, names, ["UMAP_1", "UMAP_2"]).assign(cell_type=kinds).to_csv("meta.csv")
    obs = pd.DataFrame({"louvain": kinds}, names)
    graphs = {"distances": kneighbors_graph(X, 14, mode="distance")}
    anndata.AnnData(V, obs, obsm={"X_pca": X, "X_umap": Y}, obsp=graphs).write_h5ad("cells.h5ad")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
@pytest.mark.slow
def test_python_examples_print_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    exec(compile(blocks(page, "python"), page, "exec"), {"__name__": "example"})
    pyplot.close("all")
    printed = " ".join(capsys.readouterr().out.split())
    for shown in shown_output(page):
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
        assert re.search(pattern, printed), f"{shown}\nis not in\n{printed}"
    if page in TUTORIALS:
        run_commands(page)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page) and page not in TUTORIALS]
)
@pytest.mark.slow
def test_commands(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(methods, "find_spec", lambda name: None)  # UMAP compiles for a minute
    write_the_files_that_the_pages_name()
    corank.assess(np.load("x.npy"), np.load("umap.npy")).save("run.npz")
    run_commands(page)


def run_commands(page):
    for words in commands(page):
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code in (0, "--fail-under" in words), (words, result.output)


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
            path = (ROOT if page == "README.md" else ROOT / "docs") / (target or page)
            assert path.exists(), (page, target)
            headings = re.findall(r"^#+ (.*)", PAGES.get(path.name, ""), re.MULTILINE)
            slugs = {
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            }
            assert not anchor or anchor in slugs, (page, target, anchor)

"""Draws the pictures of the docs: python examples/figures.py docs"""

import re
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import sphere
from matplotlib import pyplot
from matplotlib.collections import LineCollection
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE
from sklearn.neighbors import kneighbors_graph

import corank

KINDS = {"kept": ("#0072b2", "o"), "torn": ("#d55e00", "^"), "false": ("#111111", "x")}


def false_gap(path):
    X = corank.datasets.sphere(1000).points
    Y = TSNE(init="random", random_state=0).fit_transform(X)
    a = corank.assess(X, Y, structure=True)
    figure = pyplot.figure(figsize=(9.5, 4), layout="constrained")
    left = figure.add_subplot(1, 2, 1, projection="3d", title="The data: one unbroken sphere")
    left.scatter(*X.T, s=7, color="#6699cc", linewidths=0)
    left.set_axis_off()
    left.set_box_aspect((1, 1, 1), zoom=1.55)
    right = corank.plot.structure(a, ax=figure.add_subplot(1, 2, 2))
    right.set_title(f"Its t-SNE, with a trustworthiness of {a.trustworthiness.at(12):.3f}")
    figure.savefig(path, dpi=100)


def ranks(path, k=8):
    """A horseshoe, of which the map keeps only the height."""
    rng = np.random.default_rng(0)
    angle = np.linspace(-0.4, 1.25 * np.pi, 40)
    X = np.c_[np.cos(angle), np.sin(angle)] + rng.normal(0, 0.03, (40, 2))
    Y, row = X[:, 1:], 9
    a = corank.assess(X, Y, k=k)
    near, both = a.neighbours(row), [cdist(Z[[row]], Z)[0].argsort().argsort() for Z in (X, Y)]
    figure, (first, second, third) = pyplot.subplots(1, 3, figsize=(13, 4.4), layout="constrained")
    on_map = np.c_[np.full(40, 1.6), Y]
    for ax, places in ((first, X), (first, on_map), (second, np.transpose(both[::-1]))):
        ax.scatter(*np.delete(places, [row, *near.index], axis=0).T, color="#c4c9cf", s=16)
        for kind, (colour, marker) in KINDS.items():
            own = places[near.index[near.kind == kind]]
            ax.scatter(*own.T, color=colour, marker=marker, label=kind if ax is second else None)
    for places, name in ((X, "the data"), (on_map, "the map")):
        first.plot(*places[row], "o", color="black", fillstyle="none", markersize=11)
        first.text(np.mean([places[:, 0].min(), places[:, 0].max()]), 1.2, name, ha="center")
    first.set(aspect="equal", ylim=(-0.9, 1.4), title=f"1. One point's {k} nearest")
    first.set_axis_off()
    second.plot([0, k + 0.5, k + 0.5], [k + 0.5, k + 0.5, 0], color="#d55e00", linewidth=1)
    second.set(xlim=(0, 40), ylim=(40, 0), aspect="equal", title="2. Each other point's two ranks")
    second.set(xlabel="rank in the embedding", ylabel="rank in the data")
    second.legend()
    corank.plot.matrix(a, ax=third).set_title("3. Those of all points: the co-ranking matrix")
    figure.savefig(path, dpi=90)


def of_tutorials(folder):
    """Each draws its own, among other files."""
    for page in folder.resolve().glob("tutorial-*.md"):
        code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            exec(code, {"__name__": "tutorial"})
            for picture in Path().glob("*.png"):
                shutil.copy(picture, page.parent)


def connectivity(path):
    """The same count of links at a border, and at a parallel cut through one side."""
    rng = np.random.default_rng(0)
    cloud, (figure, panels) = rng.normal(size=(300, 2)), pyplot.subplots(1, 2, figsize=(9, 3.4))
    is_right = np.arange(300) % 2 == 1
    cases = {"one cloud": cloud * [2, 1], "two clouds": cloud + np.outer(6 * is_right - 3, [1, 0])}
    for ax, (name, points) in zip(panels, cases.items(), strict=True):
        near = kneighbors_graph(points, 30).toarray() > 0
        ends = points[np.argwhere(np.triu(near & near.T))]
        right = points[:, 0] > 0
        cuts = (0, "#cc3311", "border"), (np.median(points[right, 0]), "#0072b2", "parallel cut")
        for place, colour, title in cuts:
            crossing = ends[np.prod(ends[:, :, 0] - place, axis=1) < 0]
            ax.add_collection(LineCollection(crossing, colors=colour, linewidths=0.4, alpha=0.6))
            ax.axvline(place, color=colour, ls="--", lw=1, label=f"links across the {title}")
        ax.scatter(*points.T, s=7, c=np.where(right, "#222222", "#999999"), zorder=3)
        found = corank.separation(points, right, ~right)
        title = f"{found.links} links, {found.expected_links} expected: {found.relation}"
        ax.set(title=f"{name}\n{title}", xticks=[], yticks=[], xlim=(-6.5, 6.5), aspect="equal")
    figure.legend(*ax.get_legend_handles_labels(), loc="lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110, bbox_inches="tight")


def islands(path):
    X, labels = load_digits(return_X_y=True)
    places = corank.reduce.embed(X, "t-SNE").coordinates
    ax = corank.plot.structure(corank.assess(X, places, labels=labels, structure=True))
    ax.set_title("t-SNE of 1,797 handwritten digits")
    ax.figure.savefig(path, dpi=110)


def figure_1(path):
    """Of Lee and Verleysen's paper."""
    comparison, _ = sphere.run()
    figure, panels = pyplot.subplots(1, 2, figsize=(10, 4.3), layout="constrained")
    for (name, a), ax in zip(comparison.items(), panels, strict=True):
        corank.plot.shares(a, ax=ax).set_title(name)
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    false_gap(folder / "false-gap.png")
    ranks(folder / "ranks.png")
    of_tutorials(folder)
    islands(folder / "structure.png")
    connectivity(folder / "connectivity.png")
    figure_1(folder / "sphere.png")

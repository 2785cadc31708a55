"""Draws the pictures of the docs: python examples/figures.py docs"""

import sys
from pathlib import Path

import sphere
from matplotlib import pyplot
from sklearn.datasets import load_digits

import corank


def digits(path):
    X, labels = load_digits(return_X_y=True)
    maps = {name: corank.reduce.embed(X, name).coordinates for name in ("t-SNE", "Sammon")}
    comparison = corank.compare(X, maps, labels=labels, controls=True)
    figure, (*panels, last) = pyplot.subplots(1, 3, figsize=(14, 4.1), layout="constrained")
    for name, ax in zip(maps, panels, strict=True):
        corank.plot.points(comparison[name], ax=ax).set_title(f"{name} of 1,797 handwritten digits")
    corank.plot.r_nx(comparison, ax=last)
    figure.savefig(path, dpi=90)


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
    digits(folder / "digits.png")
    islands(folder / "structure.png")
    figure_1(folder / "sphere.png")

"""
True: one path
==============

A trajectory in 20 dimensions. PCA draws it in one piece, so there is no gap to doubt.
"""

import textwrap

import numpy as np
from sklearn.decomposition import PCA

import corank

rng = np.random.default_rng(0)
time = rng.uniform(0, np.pi, 800)
X = rng.normal(size=(800, 20))
X[:, :2] += 10 * np.c_[np.cos(time), np.sin(time)]
Y = PCA(2).fit_transform(X)

a = corank.assess(X, Y, structure=True)
corank.plot.structure(a)
print(textwrap.fill(a.to_dict()["embeddings"][0]["verdict"], 80))
assert a.structure.gaps.empty
assert a.structure.overlaps.empty

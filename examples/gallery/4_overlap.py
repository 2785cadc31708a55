"""
False: a hidden cluster
=======================

Four clusters lie far apart, but two of them differ only in a direction that PCA leaves out.
"""

import textwrap

import numpy as np
from sklearn.decomposition import PCA

import corank

centres = np.array([[0, 0, 0], [25, 0, 0], [0, 25, 0], [0, 0, 10]])
X = np.random.default_rng(0).normal(size=(700, 10))
X[:, :3] += np.repeat(centres, [200, 200, 200, 100], axis=0)
Y = PCA(2).fit_transform(X)

a = corank.assess(X, Y, structure=True)
corank.plot.structure(a)
print(textwrap.fill(a.to_dict()["embeddings"][0]["verdict"], 80))
assert len(a.structure.overlaps) == 1

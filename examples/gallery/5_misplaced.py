"""
False: points in the wrong cluster
==================================

A true map of three clusters, in which six points were moved into another cluster.
"""

import textwrap

import numpy as np

import corank

X = np.random.default_rng(0).normal(size=(600, 5)) * [1, 1, 0.3, 0.3, 0.3]
X[:, :2] += np.repeat([[0, 0], [10, 0], [5, 9]], 200, axis=0)
Y = X[:, :2].copy()
Y[:6] += [10, 0]

a = corank.assess(X, Y, structure=True)
corank.plot.structure(a)
print(textwrap.fill(a.to_dict()["embeddings"][0]["verdict"], 80))
assert np.flatnonzero(a.structure.misplaced).tolist() == [*range(6)]

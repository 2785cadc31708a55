"""
False: clusters that are not in the data
========================================

The data is one cloud, and the map has nothing to do with it. That is what rows in the wrong order
look like.
"""

import textwrap

import numpy as np

import corank

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 20))
Y = rng.normal(size=(600, 2)) + np.repeat([[0, 0], [10, 0], [5, 9]], 200, axis=0)

a = corank.assess(X, Y, structure=True)
corank.plot.structure(a)
print(textwrap.fill(a.to_dict()["embeddings"][0]["verdict"], 80))
assert abs(a.auc) < 0.02
assert "real" not in set(a.structure.gaps.answer)

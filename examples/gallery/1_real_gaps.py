"""
True: four clusters
===================

Four Gaussians lie far apart in 20 dimensions, and t-SNE draws four islands.
"""

import textwrap

import numpy as np
from sklearn.manifold import TSNE

import corank

X = np.random.default_rng(0).normal(size=(600, 20)) + 10 * np.eye(20)[np.arange(600) % 4]
Y = TSNE(random_state=0).fit_transform(X)

a = corank.assess(X, Y, structure=True)
corank.plot.structure(a)
print(textwrap.fill(a.to_dict()["embeddings"][0]["verdict"], 80))
assert set(a.structure.gaps.answer) == {"real"}

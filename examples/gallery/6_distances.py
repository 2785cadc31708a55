"""
Half true: real islands in the wrong places
===========================================

Two pairs of clusters lie ten times as far apart as the clusters of a pair. From a random start,
t-SNE finds the four, but hardly shows which of them belong together.
"""

import textwrap

import numpy as np
from sklearn.manifold import TSNE

import corank

X = np.random.default_rng(0).normal(size=(600, 10))
X[:, 0] += np.repeat([0, 12, 120, 132], 150)
Y = TSNE(init="random", random_state=0).fit_transform(X)

a = corank.assess(X, Y, structure=True)
corank.plot.structure(a)
print(textwrap.fill(a.to_dict()["embeddings"][0]["verdict"], 80))
assert set(a.structure.gaps.answer) == {"real"}
answer = a.to_dict()["embeddings"][0]["answers"]["cluster_distances"]
print(textwrap.fill("{question} {answer}: {why}".format(**answer), 80))
assert answer["answer"] != "yes"

"""
False: islands in an even square
================================

The points cover a square evenly. With a low perplexity, t-SNE breaks it into islands, while its
trustworthiness stays above 0.99.
"""

import textwrap

import numpy as np
from sklearn.manifold import TSNE

import corank

X = np.random.default_rng(0).random((700, 2))
Y = TSNE(perplexity=8, random_state=0).fit_transform(X)

a = corank.assess(X, Y, structure=True)
corank.plot.structure(a)
print(textwrap.fill(a.to_dict()["embeddings"][0]["verdict"], 80))
assert "false" in set(a.structure.gaps.answer)
assert "real" not in set(a.structure.gaps.answer)
assert a.trustworthiness.at(12) > 0.99

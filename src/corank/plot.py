"""Figures, with matplotlib. Each takes an `ax`, makes one if none is given, and returns it.

>>> import corank
>>> X = corank.datasets.sphere(200).points
>>> ax = corank.plot.r_nx(corank.compare(X, {"from above": X[:, :2]}, controls=True))
>>> ax.get_legend().get_texts()[0].get_text()[:15]
'from above, auc'
"""

from corank._assess.figures.densities import matrix, shepard
from corank._assess.figures.lines import balance, curve, r_nx, recall, shares
from corank._assess.figures.maps import points, structure
from corank.dimension.figures import dimension, spectrum

__all__ = [
    "balance",
    "curve",
    "dimension",
    "matrix",
    "points",
    "r_nx",
    "recall",
    "shares",
    "shepard",
    "spectrum",
    "structure",
]

"""Figures, with matplotlib. Each takes an `ax`, makes one if none is given, and returns it.

>>> import corank
>>> X = corank.datasets.sphere(200).points
>>> ax = corank.plot.r_nx(corank.compare(X, {"from above": X[:, :2]}, controls=True))
>>> ax.get_legend().get_texts()[0].get_text()[:15]
'from above, auc'
"""

from corank.plot.densities import matrix, shepard
from corank.plot.dimensions import dimension, spectrum
from corank.plot.groups import structure
from corank.plot.lines import balance, curve, r_nx, recall, shares
from corank.plot.maps import points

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

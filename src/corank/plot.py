"""Figures, with matplotlib. Each takes an `ax`, makes one if none is given, and returns it.

>>> import corank
>>> X = corank.datasets.sphere(200).points
>>> ax = corank.plot.r_nx(corank.compare(X, {"from above": X[:, :2]}, controls=True))
>>> ax.get_legend().get_texts()[0].get_text()[:15]
'from above, auc'
"""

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

"""Reducers, as scikit-learn estimators, and a table of them by name.

>>> import corank
>>> X = corank.datasets.sphere(200).points
>>> corank.reduce.Sammon(random_state=0).fit_transform(X).shape
(200, 2)
>>> corank.reduce.embed(X, "isomap", n_neighbors=8).coordinates.shape
(200, 2)
"""

import lazy_loader as _lazy_loader

# The names are in __init__.pyi. Each is imported on first use, so that `corank --help` is instant.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)

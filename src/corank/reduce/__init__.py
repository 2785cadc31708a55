"""Reducers, as scikit-learn estimators, and a table of them by name.

>>> import corank
>>> X = corank.datasets.sphere(200).points
>>> corank.reduce.Sammon(random_state=0).fit_transform(X).shape
(200, 2)
>>> corank.reduce.embed(X, "isomap", n_neighbors=8).coordinates.shape
(200, 2)
"""

__all__ = [
    "CCA",
    "ICA",
    "PCA",
    "SOM",
    "Autoencoder",
    "LocalPCA",
    "MultiscaleEmbedding",
    "Reduction",
    "Sammon",
    "embed",
    "make",
    "method_names",
]

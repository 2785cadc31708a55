"""Reducers, as scikit-learn estimators, and a table of them by name.

>>> import corank
>>> X = corank.datasets.sphere(200).points
>>> corank.reduce.Sammon(random_state=0).fit_transform(X).shape
(200, 2)
>>> corank.reduce.embed(X, "isomap", n_neighbors=8).coordinates.shape
(200, 2)
"""

from corank.reduce.autoencoder import Autoencoder
from corank.reduce.cca import CCA
from corank.reduce.ica import ICA
from corank.reduce.local_pca import LocalPCA
from corank.reduce.methods import Reduction, embed, make, method_names
from corank.reduce.multiscale.estimator import MultiscaleEmbedding
from corank.reduce.pca import PCA
from corank.reduce.sammon import Sammon
from corank.reduce.som import SOM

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

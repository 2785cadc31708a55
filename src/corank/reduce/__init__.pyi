from .autoencoder import Autoencoder
from .cca import CCA
from .ica import ICA
from .local_pca import LocalPCA
from .methods import Reduction, embed, make, method_names
from .multiscale.estimator import MultiscaleEmbedding
from .pca import PCA
from .sammon import Sammon
from .som import SOM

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

"""Liitiäinen's curved surface: PCA makes it a plane; local PCA and an autoencoder follow it."""

import corank
from corank.reduce.autoencoder import Autoencoder
from corank.reduce.local_pca import LocalPCA
from corank.reduce.pca import PCA


def run(seed=0):
    """Each method's mean squared error, on points that it was not fitted to."""
    X = corank.datasets.curved_surface(2000, seed=seed).points
    methods = {"PCA": PCA(), "local PCA": LocalPCA(), "autoencoder": Autoencoder()}
    return {name: one.fit(X[:1000]).reconstruction_error(X[1000:]) for name, one in methods.items()}


if __name__ == "__main__":
    for name, error in run().items():
        print(f"{name:12} reconstruction error {error:.4f}")

"""Three independent sources in six channels: ICA recovers them, and PCA leaves them mixed."""

import numpy as np

import corank


def run(seed=0):
    """For each source, its correlation with the component that is most like it."""
    X, sources = corank.datasets.mixed_sources(seed=seed)
    found = {
        "ICA": corank.reduce.ICA().fit_transform(X),
        "PCA": corank.reduce.PCA(3).fit_transform(X),
    }
    return {name: abs(np.corrcoef(sources.T, Y.T)[:3, 3:]).max(axis=1) for name, Y in found.items()}


if __name__ == "__main__":
    for name, correlations in run().items():
        print(name, correlations.round(3))

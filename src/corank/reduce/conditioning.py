"""Centred data of ordinary scale, for other libraries' reducers.

They square coordinates without centring, often in float32. A large offset then leaves only noise,
and an extreme scale underflows or crashes them. Ordinary data is handed over as it is.
"""

import math
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from corank._base.arrays import Array

_ORDINARY = 2.0**20  # the data's extent may be this many times above or below 1
_FAR = 1000  # extents from the origin
_UNSHIFTABLE = ("cosine", "correlation", "precomputed")
# The power of a length that each setting is measured in.
_SETTINGS = {"radius": 1, "disconnection_distance": 1, "gamma": -2}


def conditioning_for(estimator: Any, matrix: Array) -> StandardScaler | None:
    """What the matrix must pass through first, if anything. Settings follow it to the new unit."""
    settings = estimator.get_params()
    if settings.get("kernel", "rbf") != "rbf":  # other kernels are meant to see offset and scale
        return None
    low = matrix.min(axis=0) / 2
    high = matrix.max(axis=0) / 2
    if settings.get("metric") in _UNSHIFTABLE:
        centre = np.zeros(len(low))
        extent = max(-low.min(), high.max())
    else:
        centre = low + high
        extent = (high - low).max()
    is_ordinary = 1 / _ORDINARY <= extent <= _ORDINARY
    if is_ordinary and abs(centre).max() <= _FAR * extent:
        return None
    unit = 1.0 if is_ordinary else math.ldexp(1.0, math.frexp(extent)[1] - 1)  # so nothing rounds
    if settings.get("metric") not in ("cosine", "correlation"):  # whose distances have no unit
        given = (name for name in _SETTINGS if settings.get(name) is not None)
        estimator.set_params(**{name: settings[name] / unit ** _SETTINGS[name] for name in given})
    if centre.any():  # a middle value, which an outlier does not move away from the others
        centre = np.quantile(matrix[:: max(len(matrix) // 255, 1)], 0.5, axis=0, method="lower")
    return rescaling(centre, unit)


def rescaling(centre: Array, unit: float) -> StandardScaler:
    """(x - centre) / unit as one of scikit-learn's own steps, which pickles without corank."""
    step = StandardScaler().fit(centre[None] * 0)
    step.mean_ = centre
    step.scale_ = np.full(len(centre), unit)
    return step

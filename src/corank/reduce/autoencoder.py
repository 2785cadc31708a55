"""Kramer's nonlinear PCA: a network that must reproduce its input through a narrow layer."""

from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from corank._core.arrays import Array
from corank._core.errors import silenced
from corank._core.linear import principal_axes
from corank._core.machine import one_blas_thread
from corank._core.progress import Report
from corank.reduce.base import (
    InvertibleReducer,
    components,
    fraction,
    generator,
    positive,
    seed_from,
    standard_size,
)

_WHOLE_BATCH = 50_000  # values in the data, up to which L-BFGS beats Adam
_STEPS = 200  # updates of the weights in a round
_ESCAPE = 15  # rounds that it is given to leave PCA, around which the error is flat
_BATCH = 200


class Autoencoder(InvertibleReducer):
    """An encoder (`transform`) and a decoder (`inverse_transform`), each with one hidden layer.

    Kramer, 1991. The network is scikit-learn's MLP, so the narrow layer is a tanh too and the
    coordinates lie within ±1. It starts as PCA, which spares it most poor local optima.

    Parameters
    ----------
    n_hidden
        The units of each hidden layer.
    max_iter
        Rounds of 200 updates. It stops when a round gains less than `tol` of the error.
    n_components
        The dimensions of the map.
    tol
        The change below which the fit has converged.
    random_state
        A seed or a generator. None is a fresh seed.
    progress
        As for `corank.assess`.

    Attributes
    ----------
    network_, loss_ (the unexplained share of the variance), n_iter_, converged_
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        n_hidden: int = 32,
        max_iter: int = 200,
        tol: float = 0.01,
        random_state: Any = 0,
        progress: bool | Report = True,
    ) -> None:
        self.n_components = n_components
        self.n_hidden = n_hidden
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: Any = None) -> Self:
        points, self._mean, self._unit = standard_size(self._points(X, fitting=True))
        n, width = points.shape
        p = self.n_components_ = components(self.n_components, n, width)
        hidden = max(positive("n_hidden", self.n_hidden), p)
        most = positive("max_iter", self.max_iter)
        tol = fraction("tol", self.tol)
        rng = generator(self.random_state)
        whole = points.size <= _WHOLE_BATCH
        network = self.network_ = MLPRegressor(
            hidden_layer_sizes=(hidden, p, hidden),
            activation="tanh",
            solver="lbfgs" if whole else "adam",
            alpha=0,
            batch_size=min(_BATCH, n),
            learning_rate_init=3e-3,
            max_iter=1,
            tol=1e-9,
            warm_start=True,
            random_state=np.random.RandomState(seed_from(rng)),
        )

        axes = principal_axes(points, p)
        linear = max(1 - float(np.sum((points @ axes.T) ** 2)) / n, 1e-6)  # PCA's error
        # L-BFGS stops at a small absolute gain, so the targets are scaled to an error near 1.
        self._stretch = linear**-0.5 if whole else 1.0

        def targets(batch: Array) -> Array:
            return self._stretch * (batch if width > 1 else batch[:, 0])

        watched = points if whole else points[rng.permutation(n)[:5000]]
        losses: list[float] = []
        converged = False
        with (
            one_blas_thread(),
            self._reporting("rounds", may_end_early=True) as report,
            silenced(ConvergenceWarning),
        ):
            network.fit(points[:_BATCH], targets(points[:_BATCH]))  # makes the layers
            _start_as_pca(network, points, axes, self._stretch, linear)
            network.set_params(max_iter=_STEPS)
            for self.n_iter_ in range(1, most + 1):
                if whole:
                    network.fit(points, targets(points))
                else:
                    for _ in range(10):
                        batch = points[rng.integers(n, size=_STEPS * _BATCH // 10)]
                        network.partial_fit(batch, targets(batch))
                errors = self._layers(watched, slice(4)) / self._stretch - watched
                losses.append(float(np.sum(errors**2) / np.sum(watched**2)))
                report(self.n_iter_, most)
                patience = 1 if whole else 5  # Adam's loss is noisy
                if min(losses) > 0.9 * linear > 1e-5 and self.n_iter_ < min(_ESCAPE, most):
                    continue
                before = min(losses[:-patience], default=np.inf)
                if converged := before - min(losses) < tol * max(min(losses), linear / 5):
                    break
        self.loss_ = losses[-1]
        if converged and self.loss_ > 1.05 * linear + 1e-4:
            return self._finish(False, "It is stuck above PCA's error. Standardise the columns.")
        return self._finish(converged, "Raise max_iter.")

    def _layers(self, values: Array, chosen: slice) -> Array:
        for layer in range(4)[chosen]:
            values = values @ self.network_.coefs_[layer] + self.network_.intercepts_[layer]
            values = np.tanh(values) if layer < 3 else values
        return values

    def _encode(self, points: Array) -> Array:
        return self._layers((points - self._mean) / self._unit, slice(2))

    def _decode(self, codes: Array) -> Array:
        return self._layers(codes, slice(2, 4)) * (self._unit / self._stretch) + self._mean


def _start_as_pca(
    network: MLPRegressor, points: Array, axes: Array, stretch: float, error: float
) -> None:
    """Set the network's weights so that it starts about as good as PCA.

    The first p units of each layer carry the principal components; the others start unheard.
    """
    # So small a gain keeps tanh straight enough for the start to be about as good as PCA.
    p = len(axes)
    gain = min((error / 5) ** 0.25, 0.4)
    deviations = np.maximum((points @ axes.T).std(axis=0), 1e-3)
    into, narrow, widen, out = network.coefs_
    narrow *= 0.5 * error**0.5  # not to zero, for PCA is a saddle
    out *= 0.5 * error**0.5
    into[:, :p] = gain * axes.T / deviations
    out[:p] = axes * deviations[:, None] / gain
    out *= stretch
    narrow[:p] = np.eye(p)
    widen[:, :p] = np.eye(p)
    for biases in network.intercepts_:
        biases[:p] = 0
    network.intercepts_[3][:] = 0

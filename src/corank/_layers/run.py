"""compare_layers: each layer's own measures, and the similarity of every pair."""

import math
from collections.abc import Callable
from itertools import combinations, count, pairwise
from typing import Any

import numpy as np

from corank._core import checks
from corank._core.arrays import Array
from corank._core.progress import Report, reporting
from corank._core.spaces.metrics import MetricLike
from corank._core.spaces.spaces import PointSpace, is_collapsed
from corank._layers.inputs import spaces_of
from corank._layers.neighbours import Near, imbalances_towards, near_in, shared_neighbours
from corank._layers.products import Centred, cka, effective_rank
from corank._layers.result import Layers
from corank._layers.sentences import SIMILARITIES, Layer, Step

DEFAULT_K = 10


def compare_layers(
    layers: Any,
    *,
    k: int | None = None,
    metric: MetricLike = "euclidean",
    match: str = "names",
    n_jobs: int | None = None,
    progress: bool | Report = True,
) -> Layers:
    """Compare the layers, checkpoints or models of a network, on the same inputs.

    Everything is exact, and memory grows only as the number of rows does.

    Parameters
    ----------
    layers
        A dict of matrices by name, a list of matrices or of files, or a stack of the shape
        (layers, rows, columns). They may differ in width, and are compared in this order. One
        matrix alone gets its own measures.
    k
        The number of nearest neighbours; 10 by default.
    metric
        By which they are found. CKA, anisotropy and the effective rank do not depend on it.
    match, n_jobs, progress
        As for `assess`.

    Returns
    -------
    Layers

    Examples
    --------
    >>> import corank
    >>> X = corank.datasets.sphere(200).points
    >>> corank.compare_layers({"a": X, "b": 2 * X}).similarity("neighbours").loc["a", "b"].item()
    1.0
    """
    threads = checks.thread_count(n_jobs)
    spaces, notes = spaces_of(layers, metric, match)
    first = next(iter(spaces.values()))
    n = first.n
    k = checks.whole_number(
        "K", min(DEFAULT_K, n - 2) if k is None else k, 1, n - 2, f" for {n:,} rows"
    )
    # Where all rows are the same, none is nearer than another, and nothing can be compared.
    whole = {name: space for name, space in spaces.items() if not is_collapsed(space)}
    n_steps = len(whole) * (3 if len(whole) > 1 else 1)
    with reporting(progress, task="Measured", steps="passes over a layer") as report:
        done = count(1)
        near, measured, found = _measure(whole, k, threads, lambda: report(next(done), n_steps))

    names = list(spaces)
    places = np.ix_(*[[names.index(name) for name in whole]] * 2)
    similarities = {measure: np.full((len(names),) * 2, np.nan) for measure in SIMILARITIES}
    for measure, values in found.items():
        similarities[measure][places] = values
    return Layers(
        _layers=[measured.get(name) or _of_one_point(name, spaces[name]) for name in names],
        _similarities=similarities,
        _steps=_steps(near),
        k=k,
        n_points=n,
        metric=first.metric.name,
        notes=notes,
    )


def _measure(
    spaces: dict[str, PointSpace], k: int, threads: int, advance: Callable[[], None]
) -> tuple[dict[str, Near], dict[str, Layer], dict[str, Array]]:
    near = {}
    measured = {}
    centred = []
    eigenvalues = []
    for name, space in spaces.items():
        near[name] = own = near_in(space, k, threads)
        centred.append(Centred(space))
        eigenvalues.append(centred[-1].eigenvalues())
        measured[name] = Layer(
            name=name,
            n_features=space.n_features,
            dimension=own.dimension,
            hubness=own.hubness,
            anisotropy=centred[-1].anisotropy(),
            effective_rank=effective_rank(eigenvalues[-1]),
            crowded=own.crowded,
        )
        advance()

    found = {measure: np.eye(len(spaces)) for measure in SIMILARITIES}
    lists = [own.points for own in near.values()]
    for a, b in combinations(range(len(lists)), 2):
        found["neighbours"][[a, b], [b, a]] = shared_neighbours(lists[a], lists[b]).mean()
    for a, b, value in cka(centred, eigenvalues):
        found["cka"][[a, b], [b, a]] = value
        if b == len(lists) - 1:
            advance()
    for column, space in enumerate(spaces.values()):
        others = [place for place in range(len(lists)) if place != column]
        found["imbalance"][column, column] = 2 / space.n
        if others:
            nearest = np.column_stack([lists[place][:, 0] for place in others])
            found["imbalance"][others, column] = imbalances_towards(space, nearest, threads)
            advance()
    return near, measured, found


def _of_one_point(name: str, space: PointSpace) -> Layer:
    return Layer(name, space.n_features, 0.0, math.nan, Centred(space).anisotropy(), 0.0, 1.0)


def _steps(near: dict[str, Near]) -> list[Step]:
    """Each layer beside the next, the largest change first."""
    kept = {(a, b): shared_neighbours(near[a].points, near[b].points) for a, b in pairwise(near)}
    order = sorted(kept, key=lambda pair: kept[pair].mean())
    steps = []
    for pair in order:
        lead = kept[pair] - kept[order[0]]
        # Rows that list each other repeat their evidence, which at most doubles the variance.
        error = float(lead.std() * np.sqrt(2 / len(lead)))
        steps.append(Step(*pair, float(kept[pair].mean()), error))
    return steps

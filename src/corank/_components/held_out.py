"""Cross-validation over the columns: do a point's neighbours share what they were not chosen by?

A component of signal brings truer neighbours, and one of noise brings worse ones. The columns that
were held out have noise of their own, so they can tell the two apart.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from corank._components.centred import Centred
from corank._core.arrays import Array
from corank._core.engine.queries import nearest
from corank._core.linear import sample_rows
from corank._core.spaces.validation import as_space

FOLDS = 5
NEIGHBOURS = 15
_ALL_ROWS_UP_TO = 3000
_SAMPLED_ROWS = 1500  # in each fold, whose neighbours are found among all points
_BLOCK = 1 << 22  # values that are dense at once

_SIGNAL = 4.0  # standard errors above 0, which noise all but never reaches at any of the widths
_ERRORS = 2.0  # by which a width must lose to the best, to be left out of the range
_ALIKE = 0.01  # and by this share of the highest prediction
# The share that twice as many components must gain. Far components still predict a little, from
# the cells' depth for one, but cost more true neighbours than that is worth.
_PRICE = 0.007


class Fold(NamedTuple):
    rows: Array
    shared: Array  # [row, width]: the product of its held-out values with its neighbours' mean
    squares: Array  # of each row's held-out values


class Prediction(NamedTuple):
    widths: Array
    shares: Array  # of the held-out variance, that a point has in common with its neighbours
    errors: Array  # the standard errors of those
    best: int  # 0 if no width predicts anything
    range: tuple[int, int]


def folds(table: Centred, widths: Array, rng: np.random.Generator, threads: int) -> Iterator[Fold]:
    fold_of_column = rng.permutation(table.width) % FOLDS
    k = min(NEIGHBOURS, table.n // 5)
    for fold in range(FOLDS):
        scores = table.components(np.flatnonzero(fold_of_column != fold), widths[-1], rng)
        rows = sample_rows(table.n, table.n if table.n <= _ALL_ROWS_UP_TO else _SAMPLED_ROWS, rng)
        spaces = (as_space(np.ascontiguousarray(scores[:, :width])) for width in widths)
        near = np.stack([nearest(space, k, threads, rows) for space in spaces], axis=1)
        yield Fold(rows, *_shared(table, np.flatnonzero(fold_of_column == fold), rows, near))


def _shared(table: Centred, columns: Array, rows: Array, near: Array) -> tuple[Array, Array]:
    """`near` is [row, width, rank - 1]."""
    from scipy.sparse import csr_array

    k = near.shape[2]
    weights = np.full(near.size, 1 / k, np.float32)
    lists = near.size // k
    averaging = csr_array((weights, near.ravel(), k * np.arange(lists + 1)), (lists, table.n))
    shared = np.zeros(near.shape[:2])
    squares = np.zeros(len(rows))
    for block in table.in_blocks(columns, max(_BLOCK // max(lists, table.n), 1)):
        own = block[rows]
        shared += np.einsum("iwc,ic->iw", (averaging @ block).reshape(*shared.shape, -1), own)
        squares += np.einsum("ic,ic->i", own, own)
    return shared, squares


def prediction_of(done: list[Fold], widths: Array) -> Prediction:
    # A row that several folds hold is one piece of evidence.
    rows, places = np.unique(np.concatenate([fold.rows for fold in done]), return_inverse=True)
    terms = np.zeros((len(rows), len(widths)))
    np.add.at(terms, places, np.vstack([fold.shared for fold in done]))
    terms /= sum(fold.squares.sum() for fold in done) or 1.0
    shares = terms.sum(axis=0)
    errors = _error_of_sum(terms)
    if not _has_signal(terms):
        return Prediction(widths, shares, errors, 0, (0, 0))
    net = shares - _PRICE * shares.max() * np.log2(widths)
    best = int(np.argmax(net))
    slack = np.maximum(_ERRORS * _error_of_sum(terms - terms[:, [best]]), _ALIKE * shares[best])
    level = widths[net >= net[best] - slack]
    return Prediction(widths, shares, errors, int(widths[best]), (int(level[0]), int(level[-1])))


def _has_signal(terms: Array) -> bool:
    """The large terms of a rare group swell the error as much as the sum, so cap them too."""
    cap = np.quantile(np.abs(terms), 0.9, axis=0)
    ways = (terms, np.clip(terms, -cap, cap))
    return any(np.any(one.sum(axis=0) > _SIGNAL * _error_of_sum(one)) for one in ways)


def _error_of_sum(terms: Array) -> Array:
    """Two points that list each other repeat one product, which at most doubles the variance."""
    return np.asarray(np.sqrt(2 * len(terms)) * terms.std(axis=0, ddof=1))

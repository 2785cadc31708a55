"""Up to some K on a GPU, without a sort: the K least values, and counts of those below a few."""

from typing import NamedTuple

import numpy as np

from corank._engine.arrays.library import Tensor, Torch
from corank._engine.arrays.ordering import Measured


class Found(NamedTuple):
    values: Tensor  # [row, rank - 1]
    in_doubt: Tensor  # rows with a tie or a near tie, which only a sort can settle


def nearest(library: Torch, measured: Measured, k: int) -> Found:
    values, points = library.smallest(measured.values, k + 2)
    return Found(points[:, 1:-1], measured.are_close(values[:, 1:-1], values[:, 2:]).any(1))


def ranks(library: Torch, measured: Measured, chosen: Tensor) -> Found:
    """A rank is sure if the chosen point alone lies within the bound of its own value."""
    own = library.gather(measured.values, chosen)
    relative = measured.relative
    # Twice the bound and a few units in the last place, so that its own rounding cannot matter.
    reach = 4 * measured.absolute + (4 * relative + 4 * np.finfo(float).eps) * abs(own)
    reach += np.finfo(float).tiny
    limits = library.zeros_like(own).repeat(1, 2)
    limits[:, ::2] = own - reach
    limits[:, 1::2] = own + reach
    below = library.count_below(measured.values, limits)
    return Found(below[:, ::2], (below[:, 1::2] - below[:, ::2] != 1).any(1))

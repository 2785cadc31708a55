"""A quick checksum of some rows: enough to notice an array that was scaled or filled anew."""

import hashlib

import numpy as np

from corank._base.arrays import Matrix, is_sparse

_VALUES = 1 << 16  # that are read


def checksum(matrix: Matrix) -> str:
    values = matrix.data if is_sparse(matrix) else matrix
    rows = np.arange(0, len(values), max(int(np.prod(values.shape)) // _VALUES, 1))
    return hashlib.sha256(np.ascontiguousarray(values[rows], "<f8").data).hexdigest()[:16]

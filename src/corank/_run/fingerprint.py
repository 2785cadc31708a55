"""A few rows' neighbours in the data, by which a later run tells whether it has the same data."""

import zlib

import numpy as np

from corank._base.arrays import Array
from corank._engine.queries import nearest
from corank._inputs.problem import Problem
from corank._record.baseline import FIRST_NAME

_ROWS = 50
_NEIGHBOURS = 10


def fingerprint_of(problem: Problem, threads: int) -> Array:
    """Each line is a row and its neighbours: by their numbers and then, if named, by name."""
    rows = problem.rows
    k = min(_NEIGHBOURS, problem.data.depth.longest, max(rows.n_points // 10, 1))
    chosen = np.unique(np.linspace(0, rows.count - 1, _ROWS).astype(np.int64))
    lines = [np.c_[chosen, nearest(problem.data, k, threads, chosen)]]
    if rows.names is not None:
        keys = _keys(rows.names)
        chosen = np.argsort(keys, kind="stable")[:_ROWS]  # the same rows in any order
        found = nearest(problem.data, k, threads, chosen)
        if rows.point_names is not None:
            found = _keys(rows.point_names[found.ravel()]).reshape(found.shape)
        lines.append(np.c_[keys[chosen], found])
    return np.concatenate(lines)


def _keys(names: Array) -> Array:
    encoded = (str(name).encode(errors="replace") for name in names.tolist())
    return FIRST_NAME + np.fromiter(map(zlib.crc32, encoded), np.int64)

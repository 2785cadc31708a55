"""Scores for each class: the means of its points' own scores."""

from typing import TYPE_CHECKING, Any

import numpy as np

from corank._base.errors import InputError
from corank._measures.intervals import margins
from corank._results.results import Assessment

if TYPE_CHECKING:
    import pandas as pd


def class_scores(a: Assessment, k: int | None) -> "pd.DataFrame":
    import pandas as pd

    labels, sizes = a._run.labels, a._run.class_sizes
    if labels is None or sizes is None:
        raise InputError("This run has no labels. Run again with labels=.")
    points = a.pointwise(k).reset_index(drop=True)
    codes = np.where(labels.codes < 0, len(labels.names), labels.codes)
    groups = points.groupby(codes)
    frame = groups.mean().reindex(range(len(sizes)))
    frame.insert(0, "n_points", sizes)
    frame.insert(1, "n_sampled", np.bincount(codes, minlength=len(sizes)))
    if not a.exact:
        ends: Any = np.full((2, len(sizes), points.shape[1]), np.nan)
        terms = points.to_numpy()
        for code, rows in groups.indices.items():
            found, mean = margins(terms[rows], sizes[code]), terms[rows].mean(axis=0)
            ends[:, code] = mean - found.below, np.minimum(mean + found.above, 1)
        for c, name in enumerate(points):
            frame[f"{name}_low"], frame[f"{name}_high"] = ends[:, :, c]
    frame.index = pd.Index([*labels.names, ""], name="label")
    return frame if sizes[-1] else frame.iloc[:-1]

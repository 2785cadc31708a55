"""Each point's scores as columns of an AnnData's obs."""

import numpy as np

from corank._base.arrays import Array
from corank._record.frames import by_point, scored_rows, structure_columns
from corank._record.record import Record


def column_prefix(prefix: str, name: str, names: list[str]) -> str:
    """Such as corank_umap for X_umap, unless another of the embeddings is called umap."""
    short = name.removeprefix("X_")
    return f"{prefix}_{name if short in names else short}"


def obs_columns(record: Record, prefix: str, cells: Array, n_cells: int) -> dict[str, Array]:
    """`cells` has the place in obs of each row of the input. Others get NaN, -1 or False."""
    points = np.delete(cells, record.run.dropped_rows)
    columns = {}

    def spread(values: Array, places: Array) -> Array:
        column = np.full(n_cells, {"b": False, "i": -1}.get(values.dtype.kind, np.nan))
        column[places] = values
        return column

    for name, scores in record.embeddings.items():
        start = column_prefix(prefix, name, list(record.embeddings))
        for score, values in by_point(scores).items():
            columns[f"{start}_{score}"] = spread(values.to_numpy(), points[scored_rows(scores)])
        for score, everyone in structure_columns(scores).items():
            columns[f"{start}_{score}"] = spread(everyone, points)
    return columns

"""Tables whose columns already have types: Parquet, and NumPy's records."""

from collections.abc import Container
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from corank._arrays import Array, object_array
from corank.io.arrays import dense_bytes
from corank.io.roles import Column, build_table
from corank.io.source import Source
from corank.io.table import Table

_COPIES = 3  # in Arrow, in pandas, and as one array


def labels_of(series: Any) -> Array:
    """As text, with an empty string for what is missing."""
    cells = series.astype(object).where(series.notna(), "").tolist()
    return object_array(
        [c.decode(errors="replace") if isinstance(c, bytes) else str(c) for c in cells]
    )


def frame_table(frame: Any, source: Source, note: str, categories: Container[str] = ()) -> Table:
    named: list[tuple[str, Array]] = []
    for name, series in frame.items():
        if series.dtype.kind in "iuf":
            native = isinstance(series.dtype, np.dtype)
            named.append(
                (
                    str(name),
                    series.to_numpy() if native else series.to_numpy(float, na_value=np.nan),
                )
            )
        elif (
            len(series)
            and isinstance(series.iloc[0], np.ndarray)
            and series.iloc[0].dtype.kind in "iuf"
        ):
            named += _spread_vectors(str(name), series.tolist(), source)
        else:
            named.append((str(name), labels_of(series)))
    columns = [
        Column(c + 1, name, cells, is_category=name in categories)
        for c, (name, cells) in enumerate(named)
    ]
    table = build_table(columns, np.arange(1, len(frame) + 1), "row", source)
    return replace(table, notes=[note, *table.notes])


def _spread_vectors(name: str, vectors: list[Any], source: Source) -> list[tuple[str, Array]]:
    """Vector stores keep each embedding as a list in one cell."""
    for row, vector in enumerate(vectors, 1):
        if vector is None or len(vector) != len(vectors[0]):
            raise source.error(
                f"it does not hold {len(vectors[0])} numbers, as the first row does.",
                f"row {row}, column {name!r}",
            )
    return [(f"{name}[{c}]", cells) for c, cells in enumerate(np.stack(vectors).T)]


def read_frame(source: Source) -> tuple[Any, list[str]]:
    """A Parquet file's frame, and its categories, which are labels even if written with digits."""
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise source.error(
            "Parquet needs pyarrow. Install corank with its extra: corank[parquet]."
        ) from None

    with source.open() as file:
        parquet = ParquetFile(file)
        rows = parquet.metadata.num_rows
        source.must_fit(_COPIES * dense_bytes([rows, parquet.metadata.num_columns]))
        # Lists and text have no stated size, so the first rows have to tell.
        for batch in islice(parquet.iter_batches(1024), 1):
            source.must_fit(_COPIES * batch.nbytes * rows / max(len(batch), 1))
        frame = parquet.read().to_pandas()
        described = (parquet.schema_arrow.pandas_metadata or {}).get("columns", [])
    return frame, [one["name"] for one in described if one["pandas_type"] == "categorical"]


def read_parquet(source: Source) -> Table:
    if source.part is not None:
        source.overrides = replace(source.overrides, columns=source.part)
    frame, categories = read_frame(source)
    if not frame.index.equals(frame.reset_index(drop=True).index):
        # Without a name it is taken for row names, as pandas' index is in a CSV file.
        index = frame.index.to_frame(index=False).set_axis([""] * frame.index.nlevels, axis=1)
        frame = frame.reset_index(drop=True)
        frame.insert(
            0,
            "",
            index.iloc[:, 0] if index.shape[1] == 1 else index.astype(str).agg("/".join, axis=1),
            allow_duplicates=True,
        )
    return frame_table(frame, source, "Parquet", categories)

"""Matrix Market, with the names that Cell Ranger writes beside it."""

import io
from dataclasses import replace

from corank.io.arrays import dense_bytes, matrix_table
from corank.io.delimited import decode
from corank.io.source import Overrides, Source
from corank.io.table import Table, transposed


def read_mtx(source: Source) -> Table:
    from scipy.io import mminfo, mmread

    content = source.text_bytes().rstrip() + b"\n"
    rows, columns, entries, *_ = mminfo(io.BytesIO(content))
    source.must_fit(
        dense_bytes([3 * entries + 2 * (rows + columns)]), "the matrix that its header promises"
    )
    if b"\0" in content:
        raise source.error("it holds binary data.")
    table = matrix_table(mmread(io.BytesIO(content), spmatrix=False), source, "Matrix Market")
    barcodes = _names_beside(source, "barcodes")
    if barcodes is None or len(barcodes) != table.shape[1]:
        return table
    features = _names_beside(source, "features") or _names_beside(source, "genes")
    table = replace(
        table,
        column_names=barcodes,
        row_names=features if features and len(features) == rows else None,
    )
    return (
        table
        if source.overrides.transpose is not None
        else transposed(table, "transposed, with row names from the barcodes beside it")
    )


def _names_beside(source: Source, kind: str) -> list[str] | None:
    prefix, found, _ = source.path.name.partition("matrix.mtx")
    for ending in (".tsv", ".tsv.gz") if found else ():
        if (path := source.path.with_name(prefix + kind + ending)).is_file():
            beside = Source(str(path), Overrides())
            return [
                line.split("\t")[0] for line in decode(beside.text_bytes(), beside)[0].splitlines()
            ]
    return None

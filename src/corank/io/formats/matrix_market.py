"""Matrix Market, with the names that Cell Ranger writes beside it."""

import io

from corank.io.formats.arrays import dense_bytes, matrix_table
from corank.io.formats.cell_ranger import cells_table, features_beside, matrix_in, names_beside
from corank.io.source import Source
from corank.io.tables.table import Table


def read_mtx(source: Source) -> Table:
    """The source may be Cell Ranger's folder."""
    from scipy.io import mminfo, mmread

    file = Source(str(matrix_in(source.path)), source.overrides) if source.is_folder else source
    content = file.content.rstrip() + b"\n"
    rows, columns, entries, *_ = mminfo(io.BytesIO(content))
    source.must_fit(
        dense_bytes([3 * entries + 2 * (rows + columns)]), "the matrix that its header promises"
    )
    if b"\0" in content:
        raise source.error("it holds binary data.")
    matrix = mmread(io.BytesIO(content), spmatrix=False)
    barcodes = names_beside(file.path, "barcodes")
    if barcodes is not None:
        names = [row[0] for row in barcodes]
        return cells_table(matrix, names, features_beside(file.path), source, "Matrix Market")
    if source.is_folder:
        raise source.error("this directory has a matrix.mtx, but no barcodes.tsv.")
    return matrix_table(matrix, source, "Matrix Market")

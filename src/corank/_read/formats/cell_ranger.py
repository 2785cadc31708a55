"""Cell Ranger's counts: a matrix with its barcodes and features, in a folder or in one .h5."""

import io
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from corank._core.text import count, quoted
from corank._read.formats.arrays import dense_bytes, matrix_table, with_chosen_columns
from corank._read.formats.chunks import check_hdf5_chunks, whole_hdf5
from corank._read.source import Overrides, Source, decode
from corank._read.table import Table, take_columns, transposed

_GENES = "Gene Expression"
_ALL = "all"


class Features(NamedTuple):
    ids: list[str]
    kinds: list[str] | None  # such as "Antibody Capture"


def matrix_in(folder: Path) -> Path | None:
    for inner in (folder, folder / "filtered_feature_bc_matrix"):
        if len(found := [*inner.glob("*matrix.mtx"), *inner.glob("*matrix.mtx.gz")]) == 1:
            return found[0]
    return None


def files_of(path: Path) -> list[Path]:
    """The file itself and, for a matrix, those beside it that are read with it."""
    prefix, is_matrix, _ = path.name.partition("matrix.mtx")
    names = (
        f"{prefix}{kind}.tsv{end}"
        for kind in ("barcodes", "features", "genes")
        for end in ("", ".gz")
    )
    return [path, *(path.with_name(name) for name in names if is_matrix)]


def names_beside(matrix: Path, kind: str) -> list[list[str]] | None:
    prefix, found, _ = matrix.name.partition("matrix.mtx")
    for ending in (".tsv", ".tsv.gz") if found else ():
        if (path := matrix.with_name(prefix + kind + ending)).is_file():
            lines = decode(Source(str(path), Overrides()))
            return [[cell.strip() for cell in line.split("\t")] for line in lines if line.strip()]
    return None


def features_beside(matrix: Path) -> Features | None:
    if (rows := names_beside(matrix, "features") or names_beside(matrix, "genes")) is None:
        return None
    has_kinds = all(len(row) > 2 for row in rows)
    return Features([row[0] for row in rows], [row[2] for row in rows] if has_kinds else None)


def is_cell_ranger(root: Any) -> bool:
    return len(root) > 0 and all(
        hasattr(group, "keys") and {"barcodes", "indptr"} <= set(group) for group in root.values()
    )


def read_cell_ranger_h5(root: Any, source: Source) -> Table:
    """Read the counts in Cell Ranger's .h5 file.

    Before version 3, each genome has a group of its own.
    """
    from scipy.sparse import csc_array

    genome = "matrix" if "matrix" in root else source.choose(list(root), "genome")
    source.part = source.part if genome == "matrix" else None
    group = root[genome]
    parts = [group[name] for name in ("data", "indices", "indptr")]
    source.must_fit(2 * sum(part.nbytes for part in parts))
    check_hdf5_chunks(group, source)
    counts = csc_array(tuple(part[()] for part in parts), tuple(whole_hdf5(group["shape"], source)))

    def words(path: str) -> list[str]:
        return [word.decode(errors="replace") for word in whole_hdf5(group[path], source)]

    is_new = "features" in group
    features = Features(
        words("features/id" if is_new else "genes"),
        words("features/feature_type") if is_new else None,
    )
    return cells_table(counts, words("barcodes"), features, source, "Cell Ranger counts")


def cells_table(
    counts: Any, barcodes: list[str], features: Features | None, source: Source, note: str
) -> Table:
    """Make a table with a row for each cell from `counts`, which has a column for each.

    Only genes are kept, unless others are asked for.
    """
    overrides = source.overrides
    source.overrides = replace(overrides, columns=None)  # they count once cells are rows
    table = matrix_table(counts, source, note)
    source.overrides = overrides
    wanted = (table.shape[0] if features is None else len(features.ids), len(barcodes))
    if features is not None and wanted != table.shape == wanted[::-1]:
        table = replace(table, values=table.values.T)  # other tools write the cells as rows
    if table.shape != wanted:
        named = "" if features is None else f" and {count(wanted[0], 'feature')}"
        raise source.error(
            f"the matrix has {count(table.shape[0], 'row')} and {count(table.shape[1], 'column')}, "
            f"but there are {count(len(barcodes), 'barcode')}{named} beside it."
        )
    table = replace(
        table, column_names=barcodes, row_names=None if features is None else features.ids
    )
    if overrides.transpose is False:
        return with_chosen_columns(table, source)
    source.overrides = replace(overrides, transpose=False)
    table = transposed(table, "transposed, with row names from the barcodes")
    kinds = Counter(features.kinds or () if features else ())
    if overrides.columns is not None or source.part == _ALL or (len(kinds) < 2 and not source.part):
        return with_chosen_columns(table, source)
    kind = (
        _GENES
        if source.part is None and _GENES in kinds
        else source.choose([*kinds, _ALL], "kind of feature")
    )
    others = ", ".join(f"{n:,} of {quoted(name)}" for name, n in kinds.items() if name != kind)
    assert features is not None
    kept = [c for c, own in enumerate(features.kinds or ()) if own == kind]
    left_out = f"; left out {others} (::{_ALL} keeps them)" if others else ""
    return take_columns(table, kept, f"the features of {quoted(kind)}{left_out}")


def read_mtx(source: Source) -> Table:
    """Read a Matrix Market file, with the barcodes and features beside it if there are any.

    The source may be Cell Ranger's folder.
    """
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

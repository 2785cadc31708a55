"""Vectors that stand in one cell each: as lists, or as the text that Python or numpy prints."""

import re
import statistics
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from corank._core.arrays import Array
from corank._core.text import quoted, some, visible
from corank._read.source import Source

Cells = Sequence[Any] | Array
SAMPLE = 1000  # rows, which tell what a column of lists holds
_NUMBER = r"(?:np\.\w+\()?[-+]?(?:[0-9.]+(?:[eE][-+]?[0-9]+)?|nan|inf)\)?"
_NUMBERS = rf"\s*{_NUMBER}(?:[\s,]+{_NUMBER})++[\s,]*"
PRINTED = re.compile(
    rf"(?:(?:array|tensor)\()?\[\[?{_NUMBERS}\]\]?(?:,\s*\w+=[^)\n]*\)|\))?"
    rf"|c?\((?:\s*{_NUMBER},)++\s*{_NUMBER}(?<=\))|\{{{_NUMBERS}\}}"
)
BARE = re.compile(r"(?:-?[0-9]*\.[0-9]+(?:e[-+]?[0-9]+)?(?:, ?| +|$)){3,}+")  # without brackets
_VECTOR_NAME = re.compile(r"(?i)emb|vec|feature|latent|repr|encoding|values|umap|t-?sne|pca")
_OTHER_NAME = re.compile(
    r"(?i)(?<![a-z])(b?box|ids|tokens?|mask|size|shape|location|tags)(?![a-z])"
)
_TRIMMINGS = re.compile(r"^c|np\.\w+|array|tensor|\w+=[^)]*")
_BRACKETS = str.maketrans("[](){},", "       ")


class Stack:
    """Blocks of rows -> one array, which grows in place, so that there is never a second copy."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._rows = 0
        self._owned = False
        self._array = np.zeros((0, 0))

    @property
    def shape(self) -> tuple[int, int]:
        return self._rows, self._array.shape[1]

    def add(self, block: Array) -> None:
        start = self._rows
        self._rows = self._rows + len(block)
        if not start:  # it may be the only one
            self._array = block
            return
        dtype = np.result_type(self._array, block)
        if not self._owned or dtype != self._array.dtype:
            self._array = np.array(self._array, dtype, order="C")
            self._owned = True
        if self._rows > len(self._array):
            rows = max(self._rows, start + start // 32)
            self._source.must_fit(rows * self._array[:1].nbytes)
            self._array.resize((rows, self.shape[1]), refcheck=False)
        self._array[start : self._rows] = block

    def whole(self) -> Array:
        if self._owned:
            self._array.resize(self.shape, refcheck=False)
        return self._array


def is_vector_name(name: str) -> bool:
    return _VECTOR_NAME.search(name) is not None


def as_vector(cell: Any) -> Array | None:
    """Read a cell as a vector, or return None if it is no list of numbers."""
    if isinstance(cell, str):
        if not ((cell := cell.strip()).endswith(("]", ")", "}")) or BARE.fullmatch(cell)):
            return None
        words = (_TRIMMINGS.sub("", cell) if "(" in cell else cell).translate(_BRACKETS).split()
        try:
            return np.array(words, np.float64 if re.search("[.eEn]", cell) else np.int64)
        except (ValueError, OverflowError):
            return None
    if isinstance(cell, dict) and cell.keys() == {"type", "size", "indices", "values"}:  # Spark's
        if cell["indices"] is None:
            return as_vector(cell["values"])
        return np.bincount(cell["indices"], cell["values"], int(cell["size"]))
    if not isinstance(cell, list | tuple | np.ndarray):
        return None
    try:
        vector = np.asarray(cell)
        if vector.dtype.kind in "OU":  # with nulls, in quotation marks, or nested as in [[1, 2]]
            vector = np.array(vector.tolist(), np.float64)
    except (ValueError, TypeError):
        return None
    is_one_row = vector.ndim > 0 and vector.size == vector.shape[-1]
    return vector.ravel() if is_one_row and vector.dtype.kind in "biuf" else None


def holds_lists(cells: Cells) -> bool:
    """Whether most of the first cells that hold anything hold a list of numbers."""

    def is_list(cell: Any) -> bool:
        if isinstance(cell, str):  # a list that numpy has shortened counts, so as to be refused
            text = cell.strip().replace("...", "0")
            return bool(PRINTED.fullmatch(text) or BARE.fullmatch(text))
        return (vector := as_vector(cell)) is not None and len(vector) > 0

    filled = [cell for cell in cells[:20] if not (cell is None or isinstance(cell, float))]
    return 2 * sum(map(is_list, filled)) > len(filled)


def is_regular(cells: Cells) -> bool:
    """Whether a column's lists hold fractions, or are mostly of one length.

    Lists of fractions are vectors even if one is damaged. Ragged integers are tokens or tags.
    """
    vectors = [vector for vector in map(as_vector, cells[:SAMPLE]) if vector is not None]
    lengths = Counter(map(len, vectors))
    return not vectors or _has_fractions(cells) or max(lengths.values()) >= 0.8 * len(vectors)


def _length(cells: Cells) -> int:
    return max((len(v) for v in map(as_vector, cells[:20]) if v is not None), default=0)


def _has_fractions(cells: Cells) -> bool:
    vectors = map(as_vector, cells[:20])
    return any(v is not None and v.dtype.kind == "f" and (v != np.rint(v)).any() for v in vectors)


def choose_list(samples: Mapping[str, Cells], n_plain: int, source: Source) -> str | None:
    """The column of lists that holds the points. None if there is none, or others were chosen.

    Beside `n_plain` columns of numbers, a short list such as a place or a box is not the point.
    """
    chosen = source.overrides.columns
    if source.overrides.for_labels or chosen is not None:
        names = [chosen] if isinstance(chosen, str) else list(chosen or ())
        return str(names[0]) if len(names) == 1 and names[0] in samples else None
    regular = [name for name, cells in samples.items() if is_regular(cells)]
    likely = [
        name
        for name in regular
        if is_vector_name(name)
        or not (_OTHER_NAME.search(name) or _length(samples[name]) < n_plain)
    ]
    best = [name for name in likely if is_vector_name(name) or _has_fractions(samples[name])]
    rivals = best or likely or (regular if n_plain < 2 else [])
    if len(rivals) > 1:
        raise source.error(
            f"more than one column holds vectors. Choose among {some(rivals, 20)}, "
            f"as in {visible(source.file)}::{visible(rivals[0])}"
        )
    return rivals[0] if rivals else None


def add_vectors(
    stack: Stack, cells: Cells, name: str, source: Source, place: Callable[[int], str]
) -> None:
    """Add the vectors in these cells to the stack, and refuse one of another length.

    `place` tells where the row of this number, from 0, stands in the file.
    """
    for start in range(0, len(cells), SAMPLE):
        vectors = list(map(as_vector, cells[start : start + SAMPLE]))
        lengths = [0 if vector is None else len(vector) for vector in vectors]
        width = stack.shape[1] or statistics.mode([*filter(None, lengths)] or [0])
        for row, length in enumerate(lengths):
            if length == width > 0:
                continue
            cell = cells[start + row]
            if source.overrides.allow_missing and width and not length and _is_empty(cell):
                vectors[row] = np.full(width, np.nan)
                continue
            cause = f"it does not hold {width or 'a list of'} numbers, as the other rows do."
            if isinstance(cell, str) and "..." in cell:
                cause = "numpy printed only the ends of this vector. Save it with .tolist()."
            raise source.error(cause, f"{place(stack.shape[0] + row)}, column {quoted(name)}")
        stack.add(np.array(vectors))


def _is_empty(cell: Any) -> bool:
    return cell is None or isinstance(cell, float) or len(cell) == 0

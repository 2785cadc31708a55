"""Whatever holds numbers -> a numpy array or a CSR matrix, without a copy where possible."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from corank._core.errors import DamageError, InputError

Array = NDArray[Any]
Matrix = Any  # an Array, or a scipy CSR array


def is_sparse(values: object) -> bool:
    return _is_of(values, "scipy.sparse")


def is_pandas(values: object) -> bool:
    return _is_of(values, "pandas") and hasattr(values, "iloc")


def is_frame(values: object) -> bool:
    """Whether this is a data frame of pandas or Polars."""
    return hasattr(values, "columns") and hasattr(values, "dtypes")


def _is_of(values: object, package: str) -> bool:
    """Whether the value's class, or a base of it, comes from this package.

    This goes by names: importing the package is slow, and a thread may be at it.
    """
    return any(f"{kind.__module__}.".startswith(f"{package}.") for kind in type(values).__mro__)


def row_blocks(n_rows: int, row_size: int, budget: int = 1 << 17) -> Iterator[slice]:
    """Consecutive slices that each hold about `budget` numbers."""
    step = max(1, budget // max(row_size, 1))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def spaced_rows(values: Matrix) -> Array:
    """Up to 2,000 evenly spaced rows, and fewer of a wide matrix: enough to see what it holds."""
    n, width = values.shape
    wanted = min(2000, max((1 << 20) // width, 20))
    return np.arange(0, n, max(n // wanted, 1))


def most_central(places: Array) -> int:
    """The row nearest to the median, which itself may lie where no point does."""
    return int(np.linalg.norm(places - np.median(places, axis=0), axis=1).argmin())


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def as_dense(values: Any, dtype: Any = None) -> Array:
    return np.asarray(values.toarray() if is_sparse(values) else values, dtype)


def detached(values: Any) -> Any:
    """Take a torch tensor off its graph and its device. Other values stay as they are."""
    if not hasattr(values, "detach"):
        return values
    tensor = values.detach().cpu()
    return tensor.float() if "bfloat16" in str(tensor.dtype) else tensor  # which numpy lacks


def as_matrix(values: Any, name: str) -> Matrix:
    """The values as a matrix of real numbers, in their own dtype and layout."""
    if is_sparse(values):
        return _as_csr(values, name)
    if isinstance(values, str | bytes) or hasattr(values, "__fspath__"):
        raise InputError(f"{name} is a file name, not an array. Read it with corank.read first.")
    if hasattr(values, "obsm"):
        raise InputError(
            f'{name} is an AnnData. Pass one of its arrays here, such as adata.obsm["X_pca"].'
        )
    if is_frame(values):
        _check_frame(values, name)
    if np.ma.is_masked(values):
        place = np.argwhere(np.ma.getmaskarray(values))[0]
        raise InputError(f"{name} has a masked value in row {place[0]}.")
    values = detached(values)
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = _widen_objects(values, array)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} is not a table of numbers: {error}") from None
    _check_real(array.dtype, name)
    _check_long_doubles(array, name)
    return array


def _widen_objects(values: Any, array: Array) -> Array:
    if is_pandas(values) and not (array.size and np.ndim(array.flat[0])):
        return np.asarray(values.astype("Float64").to_numpy(np.float64, na_value=np.nan))
    if array.ndim == 1 and len(array) and np.ndim(array[0]):  # a vector in each cell
        return np.array(array.tolist())
    return array.astype(np.float64)


def _check_frame(frame: Any, name: str) -> None:
    for column, dtype in zip(frame.columns, frame.dtypes, strict=True):
        if hasattr(dtype, "is_numeric"):  # Polars
            numeric = dtype.is_numeric() or str(dtype) == "Boolean"
        else:
            numeric = dtype.kind in "biuf"
        if not numeric:
            raise InputError(
                f"Column {column!r} of {name} holds {dtype}, not numbers. Drop it or convert it."
            )
        if str(dtype) in ("int64", "uint64") and len(set(map(str, frame.dtypes))) > 1:
            # Beside other types, it becomes float64 before anything else can see it.
            check_large_integers(np.asarray(frame[column]), f"Column {column!r} of {name}")


def has_large_integers(values: Array) -> bool:
    """Whether float64 would round some of them."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8 or not values.size:
        return False
    return max(-int(values.min()), int(values.max())) > 2**53


def check_large_integers(values: Array, name: str) -> None:
    """Refuse integers whose rounding would show against the differences between them."""
    if not has_large_integers(values):
        return
    columns = values.reshape(len(values), -1)
    for low, high in zip(columns.min(axis=0).tolist(), columns.max(axis=0).tolist(), strict=True):
        if max(-low, high) > 2**53 and 0 < high - low < 1e-7 * max(-low, high):
            raise InputError(
                f"{name} holds integers beyond 2^53, whose differences float64 would lose. If they "
                "are IDs, leave them out; if they are times, subtract the smallest from all."
            )


def _check_real(dtype: np.dtype[Any], name: str) -> None:
    if dtype.kind not in "biuf":
        kind = {"c": "complex numbers", "U": "text", "S": "text"}.get(dtype.kind, str(dtype))
        raise InputError(f"{name} holds {kind}; real numbers are needed.")


def _check_long_doubles(array: Array, name: str) -> None:
    if array.dtype.itemsize > 8:
        sizes = abs(array[np.isfinite(array) & (array != 0)])
        limits = np.finfo(np.float64)
        if np.any((sizes < limits.smallest_normal) | (sizes > limits.max)):
            raise InputError(f"{name} holds magnitudes beyond the range of float64. Rescale it.")


def check_indices(matrix: Any, name: str) -> None:
    """Refuse a damaged sparse matrix. Compiled code trusts its indices, and scipy does not look."""
    if matrix.format not in ("csr", "csc"):
        return
    n_lines, length = matrix.shape if matrix.format == "csr" else matrix.shape[::-1]
    n_stored = min(len(matrix.indices), len(matrix.data))
    if not (
        are_starts(matrix.indptr, n_lines, n_stored)
        and are_within(matrix.indices[: matrix.indptr[-1]], length)
    ):
        raise sparse_damage(name)


def sparse_damage(name: str) -> DamageError:
    return DamageError(f"{name} is a damaged sparse matrix: its indices leave its shape.")


def are_starts(starts: Array, n_lines: int, n_stored: int) -> bool:
    """Whether these can say where each row or column of a sparse matrix starts."""
    if starts.shape != (n_lines + 1,) or starts[0] != 0 or starts[-1] > n_stored:
        return False
    return bool(np.all(starts[1:] >= starts[:-1]))


def are_within(indices: Array, length: int) -> bool:
    return not len(indices) or bool(indices.min() >= 0 and indices.max() < length)


def _as_csr(values: Any, name: str) -> Matrix:
    _check_real(values.dtype, name)
    if values.ndim != 2:
        raise InputError(f"{name} is sparse with shape {values.shape}; it needs rows and columns.")
    check_indices(values, name)
    matrix = scipy.sparse.csr_array(values)
    _check_long_doubles(matrix.data, name)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()  # it may share the caller's arrays
        matrix.sum_duplicates()
    return matrix


def object_array(items: Any) -> Array:
    """An array that holds the items as they are.

    The strings of numpy drop trailing zero bytes, and pad to the longest.
    """
    return np.fromiter(items, object, len(items))


def graph_of(
    first: Array, second: Array, n: int, weights: Array | None = None
) -> "scipy.sparse.csr_array":
    """A sparse graph with an edge from each of `first` to its `second`.

    Before 1.17.1, SciPy needs 32-bit indices.
    """
    ends = first.astype(np.int32), second.astype(np.int32)
    return scipy.sparse.csr_array(
        (np.ones(len(first)) if weights is None else weights, ends), (n, n)
    )

"""Bytes that are packed bits or a quantiser's codes, and so no coordinates."""

from typing import Any

import numpy as np

from corank._base.arrays import Array, is_sparse, spaced_rows
from corank._base.errors import InputError
from corank._inputs.given import Input, Kind
from corank._inputs.kinds import FEWEST_ROWS
from corank._spaces.metrics import as_bytes

_FOLLOWS = 0.4  # correlation of a bit with its column. That of a Gaussian with its sign is 0.8.


def with_bits_recognised(one: Input, data: Input) -> Input:
    """Under Hamming distance users mean bits too, where scipy's would compare whole bytes."""
    is_hamming = str(one.metric).lower() == "hamming"
    if one.kind is not Kind.POINTS or (one.is_known_as_points and not is_hamming):
        return one
    values = one.table.values
    if not one.is_data and are_signs_of(values, data.table.values):
        return one.noted("the data's signs, packed, so it is ranked by its bits", metric="bits")
    if not are_codes(values):
        return one
    if is_hamming:
        return one.noted("packed bits (the metric 'matching' compares whole bytes)", metric="bits")
    flag = one.flag("metric")
    raise InputError(
        f"{one.table.source} looks like packed bits or a quantiser's codes. For bits, give {flag} "
        f'bits (corank.Points(codes, metric="bits")); codes must be decoded first. If it holds '
        f"coordinates, give {flag} euclidean."
    )


def are_signs_of(codes: Any, vectors: Any) -> bool:
    """Whether each bit follows one of the vectors' first columns, in either order of bits."""
    sample = _some_bytes(codes)
    if sample is None or is_sparse(vectors) or vectors.ndim != 2 or len(vectors) != len(codes):
        return False
    if codes.shape[1] > -(-vectors.shape[1] // 8):
        return False
    columns = np.asarray(vectors[spaced_rows(codes), : 8 * codes.shape[1]], np.float64)
    standard = _standardised(np.nan_to_num(columns) / max(np.nanmax(abs(columns)), 1e-300))
    orders: tuple[Any, ...] = ("big", "little")
    for order in orders:
        bits = np.unpackbits(as_bytes(sample), axis=1, count=columns.shape[1], bitorder=order)
        agreement = np.mean(_standardised(bits) * standard, axis=0)
        if columns.shape[1] >= 8 and np.quantile(abs(agreement), 0.25) > _FOLLOWS:
            return True
    return False


def are_codes(values: Any) -> bool:
    """Quantised coordinates crowd about a middle, and neighbouring pixels are alike."""
    sample = _some_bytes(values)
    if sample is None or sample.shape[1] < 4 or np.ptp(sample) < 128:  # places, colours, counts
        return False
    # Bits that are mostly the same: far from its column's usual byte, a byte differs in one or two.
    packed = as_bytes(sample)
    usual = np.array([np.bincount(column).argmax() for column in packed.T], np.uint8)
    is_far = abs(sample - sample[(packed == usual).argmax(axis=0), np.arange(len(usual))]) >= 32
    if is_far.sum() > FEWEST_ROWS and np.mean(np.bitwise_count(packed ^ usual)[is_far] <= 2) > 0.5:
        return True
    scores = _standardised(sample)
    is_flat = np.median(sample.std(axis=0)) > 45 and np.median(np.mean(scores**4, axis=0)) < 2.4
    likeness = np.mean(scores[:, 1:] * scores[:, :-1])
    return bool(is_flat and np.ptp(sample) >= 240 and likeness < 0.2)


def _some_bytes(values: Any) -> Array | None:
    """Some rows, or None if the values are not all bytes."""
    if is_sparse(values) or values.ndim != 2 or len(values) < FEWEST_ROWS or not values.size:
        return None
    if values.dtype.kind == "f" and np.any(values[0] != np.rint(values[0])):
        return None
    sample = np.asarray(values[spaced_rows(values)], np.float64)
    low = sample.min()
    high = sample.max()
    fits = (low >= 0 and high < 256) or (low >= -128 and high < 128)
    return sample if fits and np.array_equal(sample, np.rint(sample)) else None


def _standardised(columns: Array) -> Array:
    centred = columns - columns.mean(axis=0)
    return centred / np.maximum(centred.std(axis=0), 1e-12)

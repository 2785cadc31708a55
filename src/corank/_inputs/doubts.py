"""Input that is valid, but likely not what was meant. Each warning names what would mend it."""

from typing import Any

import numpy as np

from corank._base.arrays import Array, is_sparse
from corank._base.errors import warn
from corank._spaces.metrics import PRODUCT
from corank._spaces.spaces import PointSpace, Space, has_means

_ROWS, _VALUES = 2000, 1 << 21  # that are looked at
_FEWEST_ROWS = 20


def doubt_space(space: Space, *, is_data: bool, has_chosen_metric: bool) -> None:
    """A metric that the user chose shows that they know what the numbers are."""
    n, name = space.values.shape[0], space.name[0].upper() + space.name[1:]
    if n < _FEWEST_ROWS or space.values.ndim < 2:
        return
    rows = np.arange(0, n, max(n // min(_ROWS, max(_VALUES // space.values.shape[1], 20)), 1))
    sample: Any = space.values[rows]
    is_graph = _is_graph(sample, rows, n)
    if is_sparse(sample):  # columns that are empty here say nothing
        sample = sample[:, np.union1d(sample.indices, [0])].toarray()
    sample = np.asarray(sample, np.float64)
    flag = "--metric" if is_data else "--embedding-metric"
    as_lists = f"{flag.replace('metric', 'neighbours')} (corank.Neighbours)"
    if is_graph:
        taken = "coordinates" if space.n_features else "distances, most of them 0"
        warn(
            f"{name} looks like a graph of neighbours, but is taken for {taken}. If it is one, "
            f"say so with {as_lists}; it must be sparse. Or give the coordinates that it was "
            "built from, such as FILE::X_pca."
        )
    elif not (has_means(space) and np.array_equal(sample, np.rint(sample))):
        return
    elif _are_indices(sample, rows, space):
        warn(
            f"{name} looks like the indices of neighbours, but is taken for coordinates. If it "
            f"is, say so with {as_lists}. Or give the vectors that were searched, as FILE::train."
        )
    elif _are_codes(sample) and not (has_chosen_metric and space.metric.is_euclidean):
        warn(
            f"{name} looks like packed bits or a quantiser's codes, but is taken for coordinates. "
            f'For bits, give {flag} bits ({flag[2:].replace("-", "_")}="bits"); codes must be '
            f"decoded first. If they are coordinates, {flag} euclidean says so."
        )
    elif is_data and not has_chosen_metric and not space.metric.angular and _are_counts(sample):
        warn(
            f"{name} looks like raw counts, whose distances mostly follow each row's total. Give "
            "what the map was made from, such as the principal components of normalised counts, "
            'or --metric cosine (metric="cosine"). If this is meant, --metric euclidean says so.'
        )


def doubt_default_metric(data: Space, embedding: Space) -> None:
    """For an embedding whose metric was not chosen. Vectors are searched under the data's."""
    is_angle_or_dot = data.metric.term == PRODUCT and not data.metric.centred
    if not (is_angle_or_dot and has_means(embedding) and embedding.info.is_for_search):
        return
    rows = min(embedding.values.shape[0], 200, max(_VALUES // embedding.n_features // 4, 3))
    norms = np.linalg.norm(embedding.take(slice(0, rows)) / (embedding.extent or 1), axis=1)
    if np.ptp(norms) > 0.01 * norms.max():  # between equally long vectors the orders agree
        metric = data.metric.name
        warn(
            f"The data is ranked under {metric}, but {embedding.name} under Euclidean distance, "
            f"the default. If it is searched under {metric} too, give --embedding-metric {metric} "
            f'(embedding_metric="{metric}"); if not, --embedding-metric euclidean says so.'
        )


def _is_graph(sample: Any, rows: Array, n: int) -> bool:
    """Square, with a few positive weights in each row and one value on the diagonal."""
    if sample.shape[1] != n or sample.min() < 0:
        return False
    edges, diagonal = (sample != 0).sum(axis=1), sample[np.arange(len(rows)), rows] * 1.0
    return bool(np.ptp(diagonal) == 0 and 1 < np.median(edges) < 0.6 * n)


def _are_indices(sample: Array, rows: Array, space: PointSpace) -> bool:
    """No row holds a number twice, and the numbers either span the rows or name each other."""
    n, width = space.values.shape
    in_order = np.sort(sample, axis=1)
    repeats = (np.diff(in_order) == 0) & (in_order[:, 1:] >= 0)  # -1 stands for none
    if width < 2 or sample.min() < -1 or repeats.any(axis=1).mean() > 0.01:
        return False
    if np.mean(sample[:, 0] - sample[:, 0].min() == rows) > 0.9:  # each point finds itself first
        return bool(sample.max() <= n)
    # Each column of indices covers the whole range, which columns of measurements seldom all do.
    spans = np.ptp(sample, axis=0).min() > 0.6 * sample.max() >= 0.3 * n
    by_chance = len(rows) * width * (width - 1) / 2 / (sample.max() + 1)
    return bool(
        width >= 4
        and spans
        and (sample.max() <= n or by_chance > 5 or width >= 10)
        and not repeats.any()
    )


def _are_codes(sample: Array) -> bool:
    """Quantised coordinates crowd about a middle, and neighbouring pixels are alike."""
    low, high = sample.min(), sample.max()
    if not ((low >= 0 and high < 256) or (low >= -128 and high < 128)) or high - low < 128:
        return False
    if sample.shape[1] < 4:  # places and colours
        return False
    # Bits that are mostly the same: far from its column's usual byte, a byte differs in one or two.
    as_bytes = sample.astype(np.int16).astype(np.uint8)
    usual = np.array([np.bincount(column).argmax() for column in as_bytes.T], np.uint8)
    is_far = abs(sample - sample[(as_bytes == usual).argmax(axis=0), np.arange(len(usual))]) >= 16
    if is_far.any() and np.mean(np.bitwise_count(as_bytes ^ usual)[is_far] <= 2) > 0.5:
        return True
    centred = sample - sample.mean(axis=0)
    spread = np.maximum(centred.std(axis=0), 1e-9)
    scores = centred / spread
    likeness = np.mean(scores[:, 1:] * scores[:, :-1]) if sample.shape[1] > 1 else 0
    is_flat = np.median(spread) > 45 and np.median(np.mean(scores**4, axis=0)) < 2.4
    return bool(is_flat and likeness < 0.2)


def _are_counts(sample: Array) -> bool:
    """Many zeros, a long tail, and totals that differ. Pixels have no such tail."""
    if sample.shape[1] < 8 or sample.min() < 0 or not sample.any():
        return False
    totals, filled = sample.sum(axis=1), sample[sample > 0]
    zeros, unevenness = np.mean(sample == 0), totals.std() / totals.mean()
    is_shallow = filled.max() >= 3 * filled.mean() and np.mean(filled == 1) >= 0.05 and zeros > 0.05
    is_deep = filled.max() >= 30 * np.median(filled) and sample.shape[1] >= 50
    return bool((is_shallow or is_deep) and (unevenness > 0.15 or zeros > 0.3))

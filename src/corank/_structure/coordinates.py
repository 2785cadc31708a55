"""Any space as a few Euclidean coordinates, for what a graph cannot measure, such as a mean."""

from collections.abc import Callable

import numpy as np

from corank._base.arrays import Array, is_sparse, row_blocks
from corank._base.principal import double_centred, leading_vectors
from corank._engine.sources import DistanceSource
from corank._spaces.spaces import PointSpace, Space, has_coordinates
from corank._structure.tuning import ENOUGH, MOST_AXES

Squares = Callable[[Array], Array]  # some points -> [point, landmark]: their squared distances

_BLOCK = 1 << 21  # numbers


def of_data(space: Space, source: DistanceSource, landmarks: Array | None = None) -> Array:
    """Centred, of ordinary size, and with about the distances of the space's metric."""
    if landmarks is None:  # the rows are in no order, so the first are a random sample
        landmarks = np.arange(min(space.n, MOST_AXES if space.metric.is_function else ENOUGH))
    if not has_coordinates(space) or not (space.metric.is_euclidean or space.metric.angular):
        return _standard(_scaled(_from_pairs(source, landmarks), landmarks, space.n, 1))
    if space.n_features <= MOST_AXES:
        return _standard(_rows(space, np.arange(space.n), dense=True))
    stays_sparse = is_sparse(space.values) and not space.metric.centred
    squares = _from_products(space, landmarks, dense=not stays_sparse)
    return _standard(_scaled(squares, landmarks, space.n, 1 if stays_sparse else space.n_features))


def of_map(space: PointSpace) -> Array:
    """As the eye sees it, whatever its metric. A globe has no edge."""
    places = space.raw(slice(None))
    if space.metric.is_on_sphere:
        north, east = places.T
        places = np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    return _standard(places)


def _standard(points: Array) -> Array:
    points = points / (abs(points).max() or 1)
    points -= np.median(points, axis=0)
    radii = np.sqrt(np.einsum("ij,ij->i", points, points))
    # A wild point is drawn in, or it would take all digits from the rest.
    if limit := 1000 * np.quantile(radii, 0.98):
        points *= (limit / np.maximum(radii, limit))[:, None]
    points /= abs(points).max() or 1
    points[abs(points) < 1e-30] = 0  # rounding errors, too small to square
    return points


def _rows(space: PointSpace, rows: Array, *, dense: bool) -> Array:
    """Of a size that is safe to square; under an angle, of length 1."""
    if dense:
        block = space.take(rows)
        if space.metric.angular:
            return block / np.linalg.norm(block, axis=1)[:, None]
        return block / (space.extent or 1)
    block = space.values[rows].astype(np.float64)
    exponents = space.exponent[rows] if isinstance(space.exponent, np.ndarray) else space.exponent
    counts = np.diff(block.indptr)
    block.data = np.ldexp(block.data, np.repeat(np.broadcast_to(exponents, len(rows)), counts))
    if space.metric.angular:
        block.data /= np.repeat(np.sqrt(_squared_norms(block)), counts)
    else:
        block.data /= space.extent or 1
    return block


def _squared_norms(block: Array) -> Array:
    products = block.multiply(block) if is_sparse(block) else block**2  # type: ignore[attr-defined]
    return np.asarray(products.sum(axis=1)).ravel()


def _from_products(space: PointSpace, landmarks: Array, *, dense: bool) -> Squares:
    anchors = _rows(space, landmarks, dense=dense)
    origin = np.median(anchors, axis=0) if dense else 0
    anchors = anchors - origin
    norms = _squared_norms(anchors)

    def squares(points: Array) -> Array:
        block = _rows(space, points, dense=dense) - origin
        products = block @ anchors.T
        products = products if dense else products.toarray()
        return np.asarray(_squared_norms(block)[:, None] + norms - 2 * products)

    return squares


def _from_pairs(source: DistanceSource, landmarks: Array) -> Squares:
    def lengths(points: Array) -> Array:
        pairs = np.repeat(landmarks, len(points)), np.tile(points, len(landmarks))
        found = source.in_true_units(source.pairs(*pairs))
        return np.where(pairs[0] == pairs[1], 0, found).reshape(len(landmarks), -1).T

    among = lengths(landmarks)
    unit = abs(among[np.isfinite(among)]).max() or 1
    # Between the parts of a graph there is no path, and so no finite distance.
    return lambda points: np.nan_to_num(lengths(points) / unit, posinf=2) ** 2


def _scaled(squares: Squares, landmarks: Array, n: int, width: int) -> Array:
    """Landmark scaling (de Silva and Tenenbaum, 2004)."""
    among = squares(landmarks)
    inner = double_centred((among + among.T) / 2)
    values, vectors = leading_vectors(inner, min(MOST_AXES, max(len(landmarks) // 4, 2)))
    # A distance that is not Euclidean bends straight data. Axes no larger than the
    # negative ones are that bend, and not the data's.
    kept = values > max(-np.linalg.eigvalsh(inner)[0], 1e-12 * values[0], 0)
    kept[0] = True
    axes = vectors[kept] / np.sqrt(np.maximum(values[kept, None], 1e-300))
    blocks = (np.arange(n)[rows] for rows in row_blocks(n, len(landmarks) + width, _BLOCK))
    return np.concatenate([(among.mean(axis=0) - squares(rows)) @ axes.T / 2 for rows in blocks])

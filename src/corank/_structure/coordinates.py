"""Any space as a few Euclidean coordinates, in which densities can be counted; and neighbours."""

import numpy as np

from corank._base.arrays import Array, row_blocks
from corank._base.clusters import sample_rows
from corank._base.principal import double_centred, leading_vectors, principal_axes
from corank._engine.search import nearest
from corank._engine.sources import source_for
from corank._spaces.spaces import PointSpace, Space, has_coordinates
from corank._spaces.validation import as_space

_WIDEST = 100  # columns that are kept as they are
_AXES = 64  # of wider data
_FARTHEST = 1000  # times the usual radius. Farther outliers would take all digits from the rest.
_LATTICE_COLUMNS = 8  # in more, a lattice shows only if many points coincide
_FITTED_VALUES = 1 << 24
_LANDMARKS, _SLOW_LANDMARKS = 400, 60  # the fewer, for a metric in Python


def why_no_coordinates(space: Space) -> str | None:
    if space.metric.is_similarity:
        return "the dot product is no distance, so the data has no density under it"
    if space.queries is not None:
        return "the scores are those of queries, which form no map"
    return None


def of_data(space: Space, rows: Array, rng: np.random.Generator) -> Array:
    """Centred, of ordinary size, and with about the distances of the space's metric."""
    if has_coordinates(space) and (space.metric.is_euclidean or space.metric.angular):
        return _standard(_from_columns(space, rows, rng))
    return _standard(_from_landmarks(space, rows, rng))


def of_map(space: PointSpace) -> Array:
    """As the eye sees it, whatever its metric. A globe has no edge."""
    places = space.raw(slice(None))
    if space.metric.is_on_sphere:
        north, east = places.T
        places = np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    return _standard(places)


def without_lattice(points: Array, rng: np.random.Generator) -> Array:
    """Rounded values have empty space between them, which is no gap. Noise of a step fills it."""
    distinct = len(distinct_rows(points)[0])
    if distinct > 0.9 * len(points) and points.shape[1] > _LATTICE_COLUMNS:
        return points
    smooth = points
    for column, values in enumerate(points.T):
        levels, level_of = np.unique(values, return_inverse=True)
        gaps = np.diff(levels)
        # Two levels are two groups.
        if len(gaps) > 1 and (len(gaps) < distinct / 3 or np.median(gaps) < 1.01 * gaps.min()):
            # Steps may shrink, as those of logged counts do. One far wider than the next is a gap.
            steps = np.minimum(gaps, 2 * np.maximum(np.r_[0, gaps[:-1]], np.r_[gaps[1:], 0]))
            below, above = np.r_[steps[0], steps][level_of], np.r_[steps, steps[-1]][level_of]
            smooth = smooth.copy() if smooth is points else smooth
            smooth[:, column] += rng.uniform(-below / 2, above / 2)
    return smooth


def distinct_rows(points: Array) -> tuple[Array, Array]:
    """The first row of each distinct point, and every row's place among those."""
    keys = np.ascontiguousarray(points + 0.0).view(f"V{8 * points.shape[1]}")[:, 0]
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return firsts, places


def nearest_among(points: Array, k: int, threads: int) -> Array:
    source = source_for(as_space(points))
    return nearest(source, np.arange(len(points)), min(k, len(points) - 1), threads)


def _standard(points: Array) -> Array:
    points = points / (abs(points).max() or 1)
    points -= np.median(points[:: 1 + len(points) // 5000], axis=0)
    radii = np.sqrt(np.einsum("ij,ij->i", points, points))
    if limit := _FARTHEST * np.quantile(radii, 0.98):
        points *= (limit / np.maximum(radii, limit))[:, None]
    points /= abs(points).max() or 1
    points[abs(points) < 1e-30] = 0  # rounding errors, too small to square
    return points


def _from_columns(space: PointSpace, rows: Array, rng: np.random.Generator) -> Array:
    def prepared(chosen: Array) -> Array:
        block = space.take(chosen)
        if space.metric.angular:
            return block / np.linalg.norm(block, axis=1)[:, None]
        return block / (space.extent or 1)

    width = space.n_features
    if width <= _WIDEST:
        return prepared(rows)
    most = max(_FITTED_VALUES // width, 500)
    fitted = prepared(rows[sample_rows(len(rows), most if width <= 2048 else min(most, 2000), rng)])
    fitted -= (mean := fitted.mean(axis=0))
    axes = principal_axes(fitted, max(min(_AXES, len(fitted) // 10), 2))
    blocks = row_blocks(len(rows), width, 1 << 20)
    return np.concatenate([(prepared(rows[block]) - mean) @ axes.T for block in blocks])


def _from_landmarks(space: Space, rows: Array, rng: np.random.Generator) -> Array:
    """Landmark scaling (de Silva and Tenenbaum, 2004), of the distances both ways."""
    source = source_for(space)
    chosen = sample_rows(
        len(rows), _SLOW_LANDMARKS if space.metric.is_function else _LANDMARKS, rng
    )
    lengths = np.empty((len(chosen), len(rows)))
    for place, landmark in enumerate(rows[chosen]):
        own = np.full(len(rows), landmark)
        lengths[place] = source.in_true_units(source.pairs(own, rows))
        if space.n_features is None:
            lengths[place] = (lengths[place] + source.in_true_units(source.pairs(rows, own))) / 2
    lengths[np.arange(len(chosen)), chosen] = 0
    known = np.isfinite(lengths)
    lengths /= abs(lengths[known]).max() or 1
    squares = np.where(known, lengths, 2) ** 2  # between parts of a graph there is no path
    among = squares[:, chosen]
    inner = double_centred((among + among.T) / 2)
    values, vectors = leading_vectors(inner, max(min(_AXES // 2, len(chosen) // 4), 2))
    # A distance that is not Euclidean bends straight data. Axes no larger than the
    # negative ones are that bend, and not the data's.
    kept = values > max(-np.linalg.eigvalsh(inner)[0], 1e-9 * values[0], 0)
    kept[0] = True
    axes = vectors[kept] / np.sqrt(np.maximum(values[kept, None], 1e-300))
    return (among.mean(axis=1) - squares.T) @ axes.T / 2

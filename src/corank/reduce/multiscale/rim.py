"""Remote points lie at the rim of the map, and not far beyond it.

A rare type differs from all others in directions that a map lacks. Its full distances would send it
far away, and in pieces, and the rest would fill only a corner of the picture.
"""

import numpy as np

from corank._core.arrays import Array

_RIM = 85  # percent of the points keep their mean distance to the others
_EASING = 5  # of the layout's hold, for a point twice as remote as the rim
_FRAME = 1  # percent of the points, at each end of each axis
_MARGIN = 0.1  # of the frame's side: the most by which they lie outside it

# A point without any near neighbour must still be seen to be an outlier.
_BARELY = 0.02  # attached, at about three times its neighbours' radius
_BEYOND_THE_RIM = 0.4
_OUTLIER_HOLD = 10  # times the layout's force, which alone holds it


def bring_in(targets: Array, attached: Array) -> Array:
    """Shorten the distances of remote points by as much as they are remoter than the rim.

    Returns how firmly the layout is to hold each point. It holds a remote type loosely, so that
    its members' pull on each other keeps them together.
    """
    remoteness = targets.mean(axis=1)
    alone = _aloneness(attached)
    rim = np.percentile(remoteness, _RIM) * (1 + _BEYOND_THE_RIM * alone) + 1
    excess = (remoteness - rim).clip(min=0)
    for landmark in range(targets.shape[1]):  # which may be remote too
        targets[:, landmark] = (targets[:, landmark] - excess - excess[landmark]).clip(min=0)
    return 1 / (1 + _EASING * excess / rim) + _OUTLIER_HOLD * alone


def frame(places: Array, attached: Array) -> None:
    """Draw the outermost points towards the box around the others. Each axis keeps its order."""
    low, high = np.percentile(places, [_FRAME, 100 - _FRAME], axis=0)
    margin = _MARGIN * (high - low) + 1e-30
    outside = places - places.clip(low, high)
    places += (1 - _aloneness(attached))[:, None] * (margin * np.tanh(outside / margin) - outside)


def _aloneness(attached: Array) -> Array:
    """1 for a point without any near neighbour, and 0 for a member of even a loose group."""
    return np.interp(attached, (0, _BARELY), (1.0, 0.0))

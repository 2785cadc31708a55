"""Names for groups and places on a map: by their labels, or else by where they lie."""

from collections import Counter

import numpy as np

from corank._core.arrays import Array
from corank._core.graph.graph import members
from corank._core.graph.tuning import MOST, SOME
from corank._core.problem import Labels
from corank._core.text import class_name

_NAMED = 3  # labels in one name
_POSITIONS = [
    ["lower left", "bottom", "lower right"],
    ["left", "middle", "right"],
    ["upper left", "top", "upper right"],
]


def group_names(noun: str, codes: Array, labels: Labels | None) -> list[str]:
    """Name each group, as "B cells", "B cells & T cells", "B cells & others" or "island 3".

    No two names are the same.
    """
    names = [name_by_labels(labels, rows) for rows in members(codes)]
    uses = Counter(names)
    return [
        _numbered(name, f"{noun} {number}") if uses[name] > 1 or not name else name
        for number, name in enumerate(names)
    ]


def _numbered(name: str, number: str) -> str:
    return f"{name} ({number})" if name else number


def name_by_labels(labels: Labels | None, points: Array) -> str:
    """Name a group by the labels that make up much of it, and those that lie mostly in it.

    The name is empty if there are none.
    """
    if labels is None:
        return ""
    counts = np.bincount(labels.codes[points] + 1, minlength=len(labels.names) + 1)[1:]
    if counts.max(initial=0) < SOME / 2 * len(points):
        return ""
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    is_own = (counts >= SOME * len(points)) | (counts >= MOST * labels.sizes)
    own = [order[0], *order[1:][is_own[order[1:]]]]
    texts = [class_name(labels.names[code]) for code in own[:_NAMED]]
    if own[_NAMED:] or counts[own].sum() < MOST * len(points):
        texts.append("others")
    return " & ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))


def main_label(labels: Labels | None, points: Array) -> int | None:
    if labels is None:
        return None
    return int(np.bincount(labels.codes[points] + 1, minlength=2)[1:].argmax())


def position(place: Array, whole: Array) -> str:
    """Say in which ninth of the square around `whole` a place lies, such as "upper left"."""
    low, high = np.quantile(whole, [0.01, 0.99], axis=0)
    offset = (place - (low + high) / 2)[:2] / ((high - low).max() or 1)
    column, row = np.digitize(offset, [-1 / 6, 1 / 6])
    return _POSITIONS[row][column]


def relative_positions(first: Array, second: Array) -> tuple[str, str]:
    """Say how two places lie beside each other, such as "left" and "right"."""
    axis = abs(first - second).argmax()
    lower, higher = [("left", "right"), ("lower", "upper"), ("back", "front")][axis]
    return (lower, higher) if first[axis] < second[axis] else (higher, lower)

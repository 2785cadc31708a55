"""Names for islands, populations and regions, from the labels of their points."""

from collections import Counter

import numpy as np

from corank._base.arrays import Array
from corank._inputs.labels import Labels
from corank._record.structure import class_name
from corank._structure.graph import members
from corank._structure.tuning import MOST, SOME

_NAMED = 3  # labels in one name


def group_names(noun: str, codes: Array, labels: Labels | None) -> list[str]:
    """As "B cells", "B cells & T cells", "B cells & others" or "island 3". No two are the same."""
    names = [name_by_labels(labels, rows) for rows in members(codes)]
    uses = Counter(names)
    return [
        _numbered(name, f"{noun} {number}") if uses[name] > 1 or not name else name
        for number, name in enumerate(names)
    ]


def _numbered(name: str, number: str) -> str:
    return f"{name} ({number})" if name else number


def name_by_labels(labels: Labels | None, points: Array) -> str:
    """The labels that make up much of a group, and those that lie mostly in it. Or nothing."""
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

"""Names for islands and populations, from the labels of their points."""

from collections import Counter

import numpy as np

from corank._base.arrays import Array
from corank._inputs.labels import Labels
from corank._structure.gaps import members

_MOSTLY, _MUCH = 0.75, 0.2  # of a group


def group_names(noun: str, codes: Array, labels: Labels | None) -> list[str]:
    """As "B cells", "B cells & T cells", "B cells & others" or "island 3". No two are the same."""
    names = [_by_labels(labels, rows) for rows in members(codes)]
    uses = Counter(names)
    return [
        f"{noun} {number}" if not name else name if uses[name] == 1 else f"{name} ({noun} {number})"
        for number, name in enumerate(names)
    ]


def _by_labels(labels: Labels | None, rows: Array) -> str:
    if labels is None:
        return ""
    shares = np.bincount(labels.codes[rows] + 1, minlength=2)[1:] / len(rows)
    order = np.argsort(-shares, kind="stable")
    if shares[order[0]] < _MUCH / 2:
        return ""
    named = [order[0], *(code for code in order[1:2] if shares[code] >= _MUCH)]
    texts = [f"class {x}" if x.isdecimal() else x for x in (labels.names[code] for code in named)]
    if shares[named].sum() >= _MOSTLY:
        return " & ".join(texts)
    return f"{texts[0]} & others"

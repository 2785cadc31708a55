"""Whether an embedding mixes the batches as the data does, and which islands hold which batches.

The first needs no map, so it is no kind.
"""

from typing import NamedTuple

import numpy as np

from corank._assess.findings.structure import BAD, FAIR, GOOD, Finding
from corank._assess.findings.view import MapView
from corank._core.arrays import Array
from corank._core.graph.graph import members
from corank._core.graph.tuning import SMALLEST, SOME, UNCLEAR
from corank._core.measures.mixing import Mixing, are_of_other_batches, main_batches
from corank._core.problem import Labels
from corank._core.text import class_name, first_few, group, visible
from corank._show.tables import Rows


def mixing_sentence(mixing: list[Mixing]) -> Finding:
    overall, *within = mixing
    if not overall.if_mixed:
        return Finding(GOOD, "Batches", "All points are of one batch.")
    how = {
        "more": "Batches mix more here than in the data",
        "less": "Batches mix less here than in the data",
        "same": "Batches mix about as much as in the data",
        UNCLEAR: "It is unclear whether the mixing of batches changed",
    }[overall.answer]
    text = (
        f"{how}: {overall.in_embedding:.0%} of near neighbours are of another batch, "
        f"against {overall.in_data:.0%} ({overall.if_mixed:.0%} if fully mixed)."
    )
    for answer in ("more", "less"):
        if names := [group(class_name(str(one.label))) for one in within if one.answer == answer]:
            text += f" They mix {answer} within {first_few(names)}."
    changed = any(one.answer in ("more", "less") for one in mixing)
    return Finding(BAD if changed else FAIR, "Batches", text)


def mixing_table(mixing: list[Mixing]) -> Rows:
    ordered = sorted(
        mixing, key=lambda one: (one.label is not None, one.answer not in ("more", "less"))
    )
    return [
        ["neighbours from other batches", "data", "embedding", "if mixed", "mixing"],
        *(
            [
                "all points" if one.label is None else f"within {visible(one.label)}",
                *(f"{share:.0%}" for share in (one.in_data, one.in_embedding, one.if_mixed)),
                one.answer,
            ]
            for one in ordered
        ),
    ]


class Split(NamedTuple):
    """One kind of point, of which two islands hold different batches."""

    split_label: str | None  # None without labels
    first_batches: tuple[str, ...]
    second_batches: tuple[str, ...]


class BatchesOfIslands:
    """Without labels, all points of an island count as one kind."""

    def __init__(self, view: MapView, batches: Labels) -> None:
        labels = view.labels
        codes = view.of_nodes(batches.codes)
        self._batch_names = batches.names
        self._names = labels.names if labels is not None and labels.codes.max() >= 0 else None
        kinds = labels.codes if labels is not None and self._names else np.zeros_like(codes)
        self._counts: list[dict[int, Array]] = []  # island -> kind -> points of each batch
        for own in members(view.islands):
            known = own[(codes[own] >= 0) & (kinds[own] >= 0)]
            sizes = np.bincount(kinds[known])
            common = np.flatnonzero(sizes >= max(SOME * len(own), SMALLEST)).tolist()
            self._counts.append(
                {
                    kind: np.bincount(
                        codes[known[kinds[known] == kind]], minlength=len(batches.names)
                    )
                    for kind in common
                }
            )

    def split(self, first: int, second: int) -> Split | None:
        for kind, ours in self._counts[first].items():
            theirs = self._counts[second].get(kind)
            if theirs is not None and are_of_other_batches(ours, theirs):
                label = self._names[kind] if self._names else None
                return Split(label, self._main_batches(ours), self._main_batches(theirs))
        return None

    def _main_batches(self, counts: Array) -> tuple[str, ...]:
        return tuple(self._batch_names[batch] for batch in main_batches(counts))

"""Several labellings of the same points: which is best, and how each splits the one before."""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from corank._clusters.relations import ClusterFindings, doubtful_pairs
from corank._core.arrays import Array
from corank._core.graph.tuning import INDISTINCT, SMALLEST, UNCLEAR
from corank._core.text import count, group, shortened
from corank._show.tables import Rows

SUPPORTED = "supported"
UNSUPPORTED = "unsupported"
SWEEP_COLUMNS = ["clusters", "indistinct_pairs", "doubtful_pairs", "after_merging", "supported"]
LEGEND = (
    "Doubtful pairs may or may not differ. Supported clusters are those that surely differ from "
    "each other after merging. The best labelling has the most of them, less one for each merged "
    "cluster that is not supported."
)

Sweep = Mapping[str, ClusterFindings]


class Split(NamedTuple):
    """A cluster, and the one of the next coarser labelling that holds most of it."""

    labels: str
    cluster: str
    n_points: int
    parent: str | None  # None in the coarsest labelling
    answer: str | None  # whether it differs from its siblings; None if it has none


def _holds_whole(found: ClusterFindings) -> bool:
    """Whether the data tells all the clusters apart.

    Clusters that are too small to judge do not count against the others.
    """
    is_judged = any(pair.links is not None for pair in found.pairs) or not found.pairs
    doubts = [pair for pair in doubtful_pairs(found) if pair.links is not None]
    return is_judged and not doubts and all(pair.relation != INDISTINCT for pair in found.pairs)


def _merged_sizes(found: ClusterFindings) -> dict[str, int]:
    """The size of each merged cluster that is large enough to judge, the largest first."""
    sizes: Counter[str] = Counter()
    for name, size in zip(found.merged_names, found.sizes, strict=True):
        sizes[name] += size
    return {name: size for name, size in sizes.most_common() if size >= SMALLEST}


def count_supported(found: ClusterFindings) -> int:
    """Count the merged clusters that surely differ from each other, from the largest on."""
    merged = dict(zip(found.names, found.merged_names, strict=True))
    indistinct = (pair for pair in found.pairs if pair.relation == INDISTINCT)
    alike = {frozenset(map(merged.get, pair[:2])) for pair in (*indistinct, *doubtful_pairs(found))}
    counted: list[str] = []
    for name in _merged_sizes(found):
        if not any(frozenset((name, other)) in alike for other in counted):
            counted.append(name)
    return len(counted)


def finest(sweep: Sweep) -> str | None:
    whole = [name for name, found in sweep.items() if _holds_whole(found)]
    return max(whole, key=lambda name: len(sweep[name].names), default=None)


def best(sweep: Sweep) -> str:
    """Choose the labelling whose merged clusters are most worth publishing.

    Each supported one counts for it, and each other against it: a very fine labelling gains a few
    by chance, among many that no joining mends. Of equal ones, the coarsest wins.
    """

    def worth(name: str) -> tuple[int, int]:
        supported = count_supported(sweep[name])
        return supported - (len(_merged_sizes(sweep[name])) - supported), -len(sweep[name].names)

    return max(sweep, key=worth)


def sweep_sentence(sweep: Sweep) -> str:
    name = best(sweep)
    found = sweep[name]
    supported = count_supported(found)
    if max(map(count_supported, sweep.values())) < 2:
        return "In none of these labellings does the data support more than one cluster."
    text = f"The best labelling is {group(name)}, with {count(len(found.names), 'cluster')}."
    if name == finest(sweep):
        return f"{text} It is the finest that the data supports."
    left = len(set(found.merged_names))
    if left < len(found.names):
        text += f" Joining its indistinct ones leaves {left:,}."
    if supported < left:
        text += f" The data surely tells {supported:,} of them apart."
    if (whole := finest(sweep)) is None:
        return text
    number = count(len(sweep[whole].names), "cluster")
    return f"{text} The finest that holds without joining is {group(whole)}, with {number}."


def sweep_counts(found: ClusterFindings) -> list[int]:
    """Count what `SWEEP_COLUMNS` names."""
    indistinct = sum(pair.relation == INDISTINCT for pair in found.pairs)
    merged = len(set(found.merged_names))
    return [
        len(found.names),
        indistinct,
        len(doubtful_pairs(found)),
        merged,
        count_supported(found),
    ]


def sweep_table(sweep: Sweep) -> Rows:
    rows = [["labels", *(name.replace("_", " ") for name in SWEEP_COLUMNS)]]
    for name, found in sweep.items():
        rows.append([shortened(name, 30), *(f"{number:,}" for number in sweep_counts(found))])
    return rows


def splits(sweep: Sweep, codes: Mapping[str, Array]) -> list[Split]:
    """List every cluster, from the coarsest labelling on. `codes` has each point's cluster."""
    order = sorted(sweep, key=lambda name: len(sweep[name].names))
    top = sweep[order[0]]
    found = [Split(order[0], *one, None, None) for one in zip(top.names, top.sizes, strict=True)]
    for coarse, fine in pairwise(order):
        own = sweep[fine]
        shared = np.zeros((len(own.names) + 1, len(sweep[coarse].names) + 1), np.int64)
        np.add.at(shared, (codes[fine], codes[coarse]), 1)  # the last of each is "no label"
        parents = {
            name: sweep[coarse].names[row.argmax()] if row.any() else None
            for name, row in zip(own.names, shared[:-1, :-1], strict=True)
        }
        answers = _answers(own, parents)
        for name, size in zip(own.names, own.sizes, strict=True):
            found.append(Split(fine, name, size, parents[name], answers.get(name)))
    return found


def _answers(found: ClusterFindings, parents: dict[str, str | None]) -> dict[str, str]:
    """Say for each cluster with siblings whether it differs from all of them."""
    n_children = Counter(filter(None, parents.values()))
    answers = {name: SUPPORTED for name, parent in parents.items() if n_children[parent or ""] > 1}
    indistinct = [pair for pair in found.pairs if pair.relation == INDISTINCT]
    for answer, pairs in ((UNCLEAR, doubtful_pairs(found)), (UNSUPPORTED, indistinct)):
        for first, second, *_ in pairs:
            if first in answers and parents[first] == parents[second]:
                answers[first] = answers[second] = answer
    return answers

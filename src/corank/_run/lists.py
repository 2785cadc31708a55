"""What given lists of neighbours can decide: how far a run goes, and which curves it keeps."""

from dataclasses import replace
from typing import Any

import numpy as np

from corank._base.errors import InputError, warn
from corank._base.text import count
from corank._inputs.prepare import Inputs
from corank._measures.criteria import recall_name, weighted_name
from corank._record.options import Options
from corank._record.scores import Scores, StoredCurves
from corank._spaces.spaces import ListSpace, Space

_MANY_TIES = 0.01  # of the pairs


def within_lists(inputs: Inputs, options: Options, backend: Any) -> Options:
    """The true lists must all reach K. The others may be short, and then miss what they lack."""
    data = inputs.spaces[0]
    lists = [space for space in inputs.spaces if isinstance(space, ListSpace)]
    if options.ties != "index":
        raise InputError("Lists of neighbours have their order, so ties cannot be random.")
    if backend is not None:
        raise InputError("Lists of neighbours are judged on this machine's cores, with no backend.")
    if inputs.batches is not None and any(one.lengths.min() < one.reach for one in lists):
        raise InputError("The mixing of batches needs lists of neighbours that are equally long.")
    reaches = [
        min(one.reach, int(one.lengths.min())) if one is data else one.reach for one in lists
    ]
    depth, shortest = min(reaches), lists[int(np.argmin(reaches))]
    sizes = options.for_ranks(data.n, data.n - (data.n_queries is not None)).k
    if options.k is None:
        usual = min(space.usual for space in lists)
        sizes = (max(min(sizes[0], usual, depth), 1),)
    if (asked := max(*sizes, options.up_to_k or 1)) > depth:
        raise InputError(f"K is {asked:,}, but {_end_of(shortest, is_truth=shortest is data)}.")
    return replace(
        options, k=sizes, up_to_k=options.up_to_k or (depth if depth < data.n - 1 else None)
    )


def _end_of(space: ListSpace, *, is_truth: bool) -> str:
    if is_truth and space.lengths.min() < space.reach:
        row = int(space.lengths.argmin())
        held = count(int(space.lengths[row]), "neighbour")
        return f"row {row} of {space.name}, counted from 0, lists {held}"
    own = "" if space.n_queries else " beside the point itself"
    return f"the lists of {space.name} hold {count(space.reach, 'neighbour')}{own}"


def only_decided(named: dict[str, Scores], spaces: list[Space]) -> dict[str, Scores]:
    data, *embeddings = spaces
    pairs = zip(named.items(), embeddings, strict=True)
    decided = {name: _decided(scores, data, space) for (name, scores), space in pairs}
    ties = next(iter(named.values())).scalars.ties
    if not data.info.is_lists and ties.data >= _MANY_TIES * ties.pairs:
        warn(
            f"{ties.data / ties.pairs:.0%} of the true neighbours are as far as another. The "
            "earlier row counts as nearer, so a list that holds the later one may count a miss."
        )
    return decided


def _decided(scores: Scores, data: Space, embedding: Space) -> Scores:
    """Cuts each curve where the lists stop deciding it."""
    ends = _ends(scores, data, embedding)
    undecided = {name: why for name, (end, why) in ends.items() if end == 0}
    values = {
        name: scores[name].values[: ends[name][0] if name in ends else None].copy()
        for name in scores.curve_names
        if name not in undecided
    }

    def of_points(columns: dict[str, Any]) -> dict[str, Any]:
        lacking = {name for name, (end, _) in ends.items() if end < max(scores.run.k)}
        return {name: column for name, column in columns.items() if name not in lacking}

    true_ranks = None
    if isinstance(embedding, ListSpace) and (ranks := scores.true_ranks) is not None:
        is_listed = np.arange(ranks.shape[1]) < embedding.lengths[scores.run.rows, None]
        true_ranks = np.where(is_listed, ranks, -1)
    return replace(
        scores,
        curves=StoredCurves(scores.every_k, values, {}),
        bands={name: band for name, band in scores.bands.items() if name in values},
        point_scores=of_points(scores.point_scores),
        added_scores=of_points(scores.added_scores),
        every_point=of_points(scores.every_point),
        undecided=undecided,
        true_ranks=true_ranks,
    )


def _ends(scores: Scores, data: Space, embedding: Space) -> dict[str, tuple[int, str]]:
    """For each curve that ends early: its last K, and why there is none if that is 0."""
    weights, ends = list(scores.run.options.weights), dict[str, tuple[int, str]]()
    if isinstance(embedding, ListSpace) and not embedding.is_whole:
        row, shortest = int(embedding.lengths.argmin()), int(embedding.lengths.min())
        empty = f"needs neighbours in every list, and row {row} of {embedding.name} has none."
        for name in scores.curve_names:
            if name.startswith(("trust", "mrre_", "w_", "knn_")):
                ends[name] = shortest, f"{name} {empty}"
        ends |= {recall_name(size): (embedding.reach, "") for size in scores.run.k}
    for space, other, side, names in (
        (data, embedding, "lt", ["trustworthiness", "mrre_intrusion"]),
        (embedding, data, "ut", ["continuity", "mrre_extrusion"]),
    ):
        if isinstance(space, ListSpace) and not space.is_whole:
            for name in [*names, *(weighted_name(side, v, w) for v, w in weights if v > 0)]:
                why = (
                    f"{name} needs the ranks in {space.name} of all neighbours in {other.name}, "
                    f"but its lists end at {space.reach:,}. Coordinates would tell them."
                )
                ends[name] = 0, why
    return ends

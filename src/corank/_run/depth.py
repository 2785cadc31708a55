"""Given lists know only the first ranks: how far a run can go, and which curves it decides."""

from dataclasses import replace

import numpy as np

from corank._base.arrays import Array
from corank._base.errors import InputError
from corank._base.text import count
from corank._inputs.problem import Problem
from corank._measures.criteria import Needs, needs_of_curves, recall_name
from corank._record.options import Options
from corank._record.scores import Scores, StoredCurves
from corank._spaces.spaces import ListSpace, Space


def with_known_ranks(problem: Problem, options: Options) -> Options:
    """With K settled. The data must know K ranks of every row; an embedding may miss some."""
    data = problem.data
    settled = options.for_ranks(data.n, data.n_points)
    depths = {data: data.depth.shortest}
    depths |= {space: space.depth.longest for space in problem.embeddings.values()}
    shallowest = min(depths, key=depths.__getitem__)
    depth = depths[shallowest]
    sizes = settled.k
    if options.k is None:
        usual = min(space.depth.usual for space in depths)
        sizes = (max(min(sizes[0], usual, depth), 1),)
    if (asked := max(*sizes, settled.up_to_k or 1)) > depth:
        raise InputError(f"K is {asked:,}, but {_end_of(shallowest, is_data=shallowest is data)}.")
    if settled.up_to_k is None and depth < data.n - 1:
        return replace(settled, k=sizes, up_to_k=depth)
    return replace(settled, k=sizes)


def _end_of(space: Space, *, is_data: bool) -> str:
    assert isinstance(space, ListSpace)
    if is_data and space.depth.shortest < space.depth.longest:
        held = count(space.depth.shortest, "neighbour")
        return f"row {space.lengths.argmin()} of {space.name}, counted from 0, lists {held}"
    own = "" if space.n_queries and not space.leaves_out_own_rows else " beside the point itself"
    return f"the lists of {space.name} hold {count(space.depth.longest, 'neighbour')}{own}"


def only_decided(scores: Scores, data: Space, embedding: Space) -> Scores:
    """With each curve cut where the two spaces stop deciding it."""
    if data.has_distances and embedding.has_distances:
        return scores
    ends, undecided = _ends(scores, data, embedding)
    values = {
        name: scores[name].values[: ends.get(name)].copy()
        for name in scores.curve_names
        if name not in undecided
    }

    def of_points(columns: dict[str, Array]) -> dict[str, Array]:
        lacking = {name for name, end in ends.items() if end < max(scores.run.k)}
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


def _ends(scores: Scores, data: Space, embedding: Space) -> tuple[dict[str, int], dict[str, str]]:
    """The last K of the curves that may end early; and why those that have no K have none."""
    ends = {recall_name(size): embedding.depth.longest for size in scores.run.k}
    undecided = {}
    for name, needs in needs_of_curves(scores.run.options.weights).items():
        if name not in scores.curve_names:
            continue
        if Needs.FULL_LISTS in needs:
            ends[name] = embedding.depth.shortest
            if ends[name] == 0:
                undecided[name] = f"{name} needs neighbours in every list, and {_empty(embedding)}."
        for need, space, other in (
            (Needs.DATA_RANKS, data, embedding),
            (Needs.EMBEDDING_RANKS, embedding, data),
        ):
            if need in needs and space.depth.shortest < space.n - 1:
                ends[name] = 0
                undecided[name] = (
                    f"{name} needs the ranks in {space.name} of all neighbours in {other.name}, "
                    f"but its lists end at {space.depth.longest:,}. Coordinates would tell them."
                )
    return ends, undecided


def _empty(space: Space) -> str:
    assert isinstance(space, ListSpace)
    return f"row {space.lengths.argmin()} of {space.name} has none"

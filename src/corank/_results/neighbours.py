"""Single rows' neighbours with both their ranks. They are ranked when they are asked for."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from corank._base.arrays import Array
from corank._base.checks import whole_number
from corank._base.errors import InputError
from corank._base.text import quoted
from corank._engine.routes.by_sorting import order_by_distance
from corank._engine.rulers import ListRuler, Ruler, ruler_for
from corank._engine.scratch import Scratch
from corank._engine.threads import split
from corank._inputs.prepare import Inputs
from corank._record.run import Run
from corank._record.scores import Scores
from corank._spaces.checksums import checksum
from corank._spaces.spaces import Space

if TYPE_CHECKING:
    import pandas as pd

_PAIRS = 12 << 20  # that are sorted at once


@dataclass(frozen=True, eq=False)
class HeldInputs:
    """A fresh result's references to the arrays that it was given. It has no copy of them."""

    data: Space
    embeddings: dict[str, Space]
    row_names: Array | None
    point_names: Array | None
    checksums: dict[int, list[str]]

    @classmethod
    def of(cls, inputs: Inputs, names: list[str]) -> "HeldInputs":
        data, *embeddings = inputs.spaces
        checksums = {id(space): _checksum(space) for space in inputs.spaces}
        named = dict(zip(names, embeddings, strict=True))
        return cls(data, named, inputs.row_names, inputs.point_names, checksums)

    def only(self, name: str) -> "HeldInputs":
        return replace(self, embeddings={name: self.embeddings[name]})

    @property
    def spaces(self) -> list[Space]:
        """The data's, and the first embedding's."""
        spaces = [self.data, next(iter(self.embeddings.values()))]
        for space in spaces:
            if _checksum(space) != self.checksums[id(space)]:
                raise InputError(f"The array of {space.name} was changed after it was assessed.")
        return spaces


def neighbours_of(
    scores: Scores, held: HeldInputs | None, row: Any, k: int | None
) -> "pd.DataFrame":
    """Without the inputs, the lists that the run keeps of a map serve."""
    run, size = scores.run, scores.run.k[0] if k is None else k
    if held is None:
        return _from_record(scores, row, size)
    return rank_rows(run, held, np.array([_place_of(row, held.row_names, run.population)]), size)[0]


def rank_rows(run: Run, held: HeldInputs, places: Array, k: int) -> list["pd.DataFrame"]:
    rulers, frames = list(map(ruler_for, held.spaces)), []
    for block in split(places, max(_PAIRS // rulers[0].n, 6)):
        before, after = (_orders(ruler, block, run, is_data=ruler is rulers[0]) for ruler in rulers)
        frames += [_frame(a, b, k, held.point_names) for a, b in zip(before, after, strict=True)]
    return frames


def _orders(ruler: Ruler, rows: Array, run: Run, *, is_data: bool) -> list[Array]:
    """Each row's points from rank 1 on, as far as they are known."""
    rows = rows + (run.n_points if run.n_queries else 0)
    if isinstance(ruler, ListRuler):
        return [listed[listed >= 0] for listed in ruler.lists(rows)]
    ordered = order_by_distance(ruler, rows, Scratch(), "data")
    ordered.shuffle_ties(rows, run.options.tie_seed, is_data=is_data)
    return list(ordered.points[:, 1:].astype(np.int64))


def _from_record(scores: Scores, row: Any, k: int) -> "pd.DataFrame":
    detail, run = scores.run.detail, scores.run
    lacking = "A control, or a run that was saved or pickled, holds no data"
    if detail is None or scores.neighbours is None:
        raise InputError(f"{lacking}, and neighbours only of maps. Assess the data again.")
    names = None
    if detail.names is not None:
        names = np.full(run.n_points, None)
        names[detail.points] = detail.names
    (listed,) = np.nonzero(detail.rows == _place_of(row, names, run.n_points))
    if not len(listed):
        raise InputError(f"{lacking}, and not this row's neighbours. Assess the data again.")
    return _frame(detail.neighbours[listed[0]], scores.neighbours[listed[0]], k, names)


def _place_of(row: Any, names: Array | None, n_rows: int) -> int:
    """By name, as in the index of `pointwise`. A number is a position, unless names are numbers."""
    if names is not None:
        (places,) = np.nonzero([name == row for name in names.tolist()])
        if len(places) > 1:
            raise InputError(f"{len(places):,} rows are named {quoted(row)}. Give a row's number.")
        if len(places):
            return int(places[0])
        if not isinstance(row, Integral) or any(isinstance(name, Integral) for name in names):
            raise InputError(f"No row is named {quoted(row)}.")
    return whole_number("The row", row, 0, n_rows - 1)


def _frame(in_data: Array, embedded: Array, k: int, names: Array | None) -> "pd.DataFrame":
    import pandas as pd

    k = whole_number("K", k, 1, len(in_data), " for this row")
    true, seen = in_data[:k], embedded[:k]
    points = np.r_[true, seen[~np.isin(seen, true)]]
    kinds = np.where(np.isin(points, seen), "kept", "torn").astype(object)
    kinds[k:] = "false"

    def ranks_in(order: Array) -> Any:
        (places,) = np.nonzero(np.isin(order, points))
        return pd.Series(places + 1, order[places], "Int64").reindex(points).array

    return pd.DataFrame(
        {"kind": kinds, "data_rank": ranks_in(in_data), "embedding_rank": ranks_in(embedded)},
        pd.Index(points if names is None else names[points].tolist(), name="neighbour"),
    )


def _checksum(space: Space) -> list[str]:
    return list(map(checksum, space.parts))

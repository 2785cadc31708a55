"""--points: each point's scores as CSV, or in a copy of the data's .h5ad."""

from collections.abc import Callable
from pathlib import Path

from corank._base.errors import InputError
from corank._base.ledger import Standing
from corank._base.outputs import POINT_SCORES, OutputKind, writing
from corank._inputs.settle import Settled
from corank._record.record import record_of
from corank._results.results import Comparison
from corank.cli.outputs import Output
from corank.io.csv_output import write_csv
from corank.io.source import path_of, split_part


def points_output(path: str | None, data: str) -> Output:
    if path is None or not _is_h5ad(path):
        return Output("--points", path, POINT_SCORES)
    from corank.io.obs_output import is_scored_copy

    source = path_of(data)

    def standing(copy: Path) -> Standing:
        return Standing.OURS if is_scored_copy(source, copy) else Standing.FOREIGN

    return Output(
        "--points", path, OutputKind(f"a copy of {source.name} with scores", "cells", standing)
    )


def _is_h5ad(path: str) -> bool:
    return Path(path).suffix.lower() in (".h5ad", ".h5mu")


def points_writer(
    path: str | None, data: str, inputs: Settled, *, force: bool
) -> Callable[[Comparison], None]:
    """What cannot be written is refused now, before the long work."""
    if path is None:
        return lambda result: None
    kind = points_output(path, data).kind
    assert kind is not None
    write = _as_copy(path, data, inputs) if _is_h5ad(path) else _as_csv

    def write_safely(result: Comparison) -> None:
        with writing(path, kind, force=force) as draft:
            write(result, draft)

    return write_safely


def _as_copy(path: str, data: str, inputs: Settled) -> Callable[[Comparison, Path], None]:
    from corank._views.obs import obs_columns
    from corank.io.obs_output import plan_copy, write_copy

    if inputs.has_queries:
        raise InputError("With --queries, the cells have no scores of their own for an .h5ad.")
    copy = plan_copy(inputs.data.table, path_of(data), split_part(data)[1], path)
    return lambda result, draft: write_copy(
        copy, draft, obs_columns(record_of(result), "corank", copy.cells, copy.n_cells)
    )


def _as_csv(result: Comparison, path: Path) -> None:
    scores = result.pointwise().reset_index(names="row").assign(exact=result.exact)
    # These come last, so that the others keep their places.
    later = scores.filter(
        ["misplaced", "island", "population", "tested", "bridging"]
    ).convert_dtypes()
    write_csv(scores.drop(columns=later.columns).join(later), path)

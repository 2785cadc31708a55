"""A run against a saved one: what has dropped, and whether the two can be compared at all."""

import zlib
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from corank._assess.gates import check_beyond_chance
from corank._assess.record import Difference, Record
from corank._assess.scores import RELIABLE, Run, Scores
from corank._core.arrays import Array
from corank._core.engine.queries import nearest
from corank._core.errors import InputError
from corank._core.measures.criteria import AREA
from corank._core.measures.intervals import ENDLESS, margins
from corank._core.problem import Problem
from corank._core.text import count, quoted, some

FIRST_NAME = 1 << 32  # in a fingerprint, keys from here on stand for names
LARGE_DROP = 0.05  # fails however wide its interval is, unless the user accepts more
_ROUNDING = 1e-12
_MOVED_BY_ROUNDING = 0.01  # of the data's neighbours; half precision moves about a fifth of that
_OF_A_NEW_MODEL = (
    "Even noise keeps its own neighbours, so a new model cannot pass this gate. Give both runs "
    "--relevance, or use corank diff OLD NEW --fail-under."
)

_ROWS = 50
_NEIGHBOURS = 10


class Change(NamedTuple):
    embedding: str
    score: str
    difference: Difference  # the new less the baseline's

    def is_drop(self, margin: float | None) -> bool:
        """Whether this change counts as a drop.

        `margin` is the drop that the user accepts. Without one, a drop is certain or large.
        """
        if margin is not None:
            return self.difference.value < -margin - _ROUNDING
        is_certain = self.difference.high < -_ROUNDING
        return is_certain or self.difference.value < -LARGE_DROP - _ROUNDING


def changes_from(baseline: Record, record: Record, margin: float | None) -> list[Change]:
    """List the changes in each embedding's recall, the order of its neighbours, and any nDCG.

    The rows count as a sample also where all were ranked, so that noise alone is no drop.
    """
    sizes = [k for k in record.run.k if k in baseline.run.k]
    if not sizes:
        kept = ", ".join(map(str, baseline.run.k))
        raise InputError(f"The baseline has its rows' scores at K = {kept}. Ask for one of those.")
    counterparts = _counterparts(baseline, record)
    rows_of = cache(partial(_paired_rows, margin=margin))
    changes = []
    for name, new in record.embeddings.items():
        old = counterparts[name]
        rows = rows_of(baseline.part_with(old), record.part_with(new))
        _check_above_chance(old, min(sizes), margin)
        differences = _differences(old, new, *rows, sizes)
        changes += [Change(name, score, one) for score, one in differences.items()]
    return changes


def _differences(
    old: Scores, new: Scores, old_rows: Array, new_rows: Array, sizes: list[int]
) -> dict[str, Difference]:
    found = {}
    for k in sizes:
        found[f"recall at K={k}"] = _paired(_kept(old, k)[old_rows], _kept(new, k)[new_rows])
        found[f"the order at K={k}"] = _of_order(old, new, old_rows, new_rows, k)
        if old.relevance is not None and new.relevance is not None:
            found[f"nDCG at K={k}"] = _paired(*_paired_ndcg(old, new, old_rows, new_rows, k))
        for length in (2 * k, 10 * k) if new.space.is_for_search else ():
            if length in old.recall(k).k and length in new.recall(k).k:
                shares = old.recall(k).at(length), new.recall(k).at(length)
                found[f"recall@{length} at K={k}"] = _unpaired(old, new, *shares)
    if new.space.is_map and None not in (old.auc, new.auc):
        found["auc"] = _paired(old.point_areas[old_rows], new.point_areas[new_rows])
    return found


def _of_order(old: Scores, new: Scores, old_rows: Array, new_rows: Array, k: int) -> Difference:
    """The change in the order's score: the mean of the recall at 1, 2 and so on up to K."""
    if old.true_ranks is None or new.true_ranks is None:
        return _unpaired(old, new, *(float(one["q_nx"].values[:k].mean()) for one in (old, new)))
    return _paired(_order(old.true_ranks[old_rows], k), _order(new.true_ranks[new_rows], k))


def _order(true_ranks: Array, k: int) -> Array:
    """Each row's score for its order.

    A result counts from the size on that holds it in both rankings.
    """
    ranks = true_ranks[:, :k]
    enters = np.maximum(ranks, np.arange(1, ranks.shape[1] + 1))
    from_there_on = np.cumsum(1 / np.arange(k, 0.0, -1))[::-1] / k
    is_kept = (ranks > 0) & (enters <= k)
    return np.asarray(np.where(is_kept, from_there_on[enters.clip(1, k) - 1], 0).sum(axis=1))


def _paired(before: Array, after: Array) -> Difference:
    value = float(np.mean(after - before))
    return Difference(value, *margins(after - before, ENDLESS).around(value))


def _unpaired(old: Scores, new: Scores, before: float, after: float) -> Difference:
    """The difference of two shares that the rows do not keep.

    It gets the widest interval that shares can have.
    """
    variance = 0.0
    for share, n_rows in ((before, len(old.run.rows)), (after, len(new.run.rows))):
        variance += max(share * (1 - share), 1 / n_rows) / n_rows
    reach = 1.96 * float(np.sqrt(variance))
    return Difference(after - before, after - before - reach, after - before + reach)


def _check_above_chance(old: Scores, k: int, margin: float | None) -> None:
    """Refuse a baseline from which noise would be no drop, in the neighbours or in their order."""
    area = old.at(AREA, k)
    if area is not None and (margin is None or margin < area.value):
        least = max(area.value - (margin or 0.0), _ROUNDING)
        check_beyond_chance(old, AREA, k, least, "This baseline")


def _paired_ndcg(
    old: Scores, new: Scores, old_rows: Array, new_rows: Array, k: int
) -> tuple[Array, Array]:
    def of(scores: Scores, rows: Array) -> Array:
        values = np.full(scores.run.population, np.nan)
        values[scores.judged.queries] = scores.judged.by_query("ndcg", k)[1]
        return values[scores.run.rows[rows]]

    before = of(old, old_rows)
    after = of(new, new_rows)
    if not (in_both := ~np.isnan(before + after)).any():
        raise InputError("The baseline and this run have no judged query in common.")
    return before[in_both], after[in_both]


def _check_same_questions(
    old: Run, new: Run, margin: float | None, *, are_named: bool, are_judged: bool
) -> None:
    """Refuse a baseline whose data, queries or metric do not match the run's.

    A new model changes the points and the queries. Nothing that is fair changes one alone.
    """
    if old.data.metric != new.data.metric and not (old.data.is_lists or new.data.is_lists):
        raise InputError(
            f"The baseline's data is ranked under {old.data.metric}, and this run's under "
            f"{new.data.metric}. Give the same --metric."
        )
    has_same_numbers = bool(old.checksums) and old.checksums == new.checksums
    has_same_points = (
        len(old.checksums) == len(new.checksums) == 2 and old.checksums[0] == new.checksums[0]
    )
    if has_same_points and not (has_same_numbers or are_named):
        raise InputError("The baseline has the same points, but other queries. Give it its own.")
    if are_judged:  # the judgements are a truth that both models share
        return
    if old.fingerprint is None or new.fingerprint is None:
        if has_same_numbers:
            return
        if old.checksums:
            raise InputError(f"The baseline was made from other numbers. {_OF_A_NEW_MODEL}")
        raise InputError(
            "The baseline is too old to show whether it is of the same data. Save it again."
        )
    shared = _shared_neighbours(old.fingerprint, new.fingerprint)
    sharing = f"the two share {shared:.0%} of their nearest neighbours"
    if shared < RELIABLE:
        raise InputError(f"The baseline is of another data set: {sharing}. {_OF_A_NEW_MODEL}")
    if 1 - shared > max(margin or 0.0, _MOVED_BY_ROUNDING) + _ROUNDING:
        raise InputError(
            f"The data has changed since the baseline was saved: {sharing}. This gate cannot tell "
            "whether that is for the better. See what changed with corank diff OLD NEW, and then "
            "save a new baseline; or give both runs --relevance."
        )


def _shared_neighbours(old: Array, new: Array) -> float:
    """The share of neighbours that two fingerprints have in common.

    Rows are matched by number or by name, whichever finds more.
    """
    keys, before, after = np.intersect1d(old[:, 0], new[:, 0], return_indices=True)
    width = min(old.shape[1], new.shape[1])
    found = (old[before, 1:width, None] == new[after, None, 1:width]).any(axis=2).mean(axis=1)
    kinds = (keys < FIRST_NAME, keys >= FIRST_NAME)
    return max((float(found[kind].mean()) for kind in kinds if kind.any()), default=0.0)


def _kept(scores: Scores, k: int) -> Array:
    return scores.point_scores["q_nx"][:, scores.run.position_of(k)]


def _counterparts(baseline: Record, record: Record) -> dict[str, Scores]:
    """The baseline's embedding for each of the run's: by name, unless each has only one."""
    if len(baseline.embeddings) == len(record.embeddings) == 1:
        return dict.fromkeys(record.embeddings, baseline.first)
    if unknown := [name for name in record.embeddings if name not in baseline.embeddings]:
        raise InputError(
            f"The baseline has no embedding {quoted(unknown[0])}, only "
            f"{some(baseline.embeddings, 9)}. --name gives it one of those names."
        )
    if gone := [name for name in baseline.embeddings if name not in record.embeddings]:
        raise InputError(
            f"The baseline has {some(gone, 9)}, which this run lacks. Give all of its embeddings, "
            "or save a baseline of these alone."
        )
    return baseline.embeddings


def _paired_rows(baseline: Record, record: Record, margin: float | None) -> tuple[Array, Array]:
    """Find the rows that both runs ranked, and return their places in each run.

    Rows are matched by name, if both runs have unique names.
    """
    old = baseline.run
    new = record.run
    if (old.n_queries is None, old.population) != (new.n_queries is None, new.population):
        was, now = (count(r.population, "query" if r.n_queries else "point") for r in (old, new))
        raise InputError(f"The baseline has {was} and this run {now}, so they cannot be paired.")
    keys = [old.rows, new.rows]
    if old.row_names is not None and new.row_names is not None:
        names = [run_names.astype(str) for run_names in (old.row_names, new.row_names)]
        keys = names if all(len(set(own)) == len(own) for own in names) else keys
    are_judged = None not in (baseline.first.relevance, record.first.relevance)
    _check_same_questions(
        old, new, margin, are_named=keys[0] is not old.rows, are_judged=are_judged
    )
    _, old_rows, new_rows = np.intersect1d(keys[0], keys[1], return_indices=True)
    if 2 * len(old_rows) < min(len(old.rows), len(new.rows)) or len(old_rows) < 2:
        raise InputError(
            f"The baseline and this run have {count(len(old_rows), 'ranked row')} in common. "
            "They need the same names and, in a sample, the same seed."
        )
    return old_rows, new_rows


def fingerprint_of(problem: Problem, threads: int) -> Array:
    """List the nearest neighbours of a few rows, by which the data is recognised later.

    Each line is a row and its neighbours: by their numbers and then, if named, by name.
    """
    rows = problem.rows
    k = min(_NEIGHBOURS, problem.data.depth.longest, max(rows.n_points // 10, 1))
    chosen = np.unique(np.linspace(0, rows.count - 1, _ROWS).astype(np.int64))
    lines = [np.c_[chosen, nearest(problem.data, k, threads, chosen)]]
    if rows.names is not None:
        keys = _keys(rows.names)
        chosen = np.argsort(keys, kind="stable")[:_ROWS]  # the same rows in any order
        found = nearest(problem.data, k, threads, chosen)
        if rows.point_names is not None:
            found = _keys(rows.point_names[found.ravel()]).reshape(found.shape)
        lines.append(np.c_[keys[chosen], found])
    return np.concatenate(lines)


def _keys(names: Array) -> Array:
    encoded = (str(name).encode(errors="replace") for name in names.tolist())
    return FIRST_NAME + np.fromiter(map(zlib.crc32, encoded), np.int64)

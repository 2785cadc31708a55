"""What a gate or a scorer asks of a run: a criterion by its name, or a drop from a baseline."""

import re
from typing import NamedTuple

import numpy as np

from corank._base.arrays import Array
from corank._base.errors import InputError, warn
from corank._base.text import count, quoted, some
from corank._measures.criteria import CRITERIA, HIGHER
from corank._measures.intervals import ENDLESS, margins
from corank._record.record import Difference, Record
from corank._record.run import Run
from corank._record.scores import RELIABLE, Scores

_RECALL = re.compile(r"recall(?:@([1-9][0-9]{0,8}))?")
_RELEVANCE = re.compile(r"((?:ndcg|mrr)(?:_kept)?)(?:@([1-9][0-9]{0,8}))?")
OF_RELEVANCE = ("ndcg", "ndcg_kept", "mrr", "mrr_kept")
FIRST_NAME = 1 << 32  # in a fingerprint, keys from here on stand for names
_ROUNDING = 1e-12
_OF_A_NEW_MODEL = (
    "Even noise keeps its own neighbours, so a new model cannot pass this gate. Give both runs "
    "--relevance, or use corank diff OLD NEW --fail-under."
)


def criterion_names(*, only_rising: bool = False) -> list[str]:
    directed = (c for c in CRITERIA.values() if c.better and not c.needs_labels)
    own = [c.name for c in directed if c.better == HIGHER or not only_rising]
    return ["auc", *own, "recall", "recall@LENGTH"]


def is_criterion(name: object, *, only_rising: bool = False) -> bool:
    plain = criterion_names(only_rising=only_rising)[:-1]
    return isinstance(name, str) and (name in plain or bool(_RECALL.fullmatch(name)))


def is_of_relevance(name: str) -> bool:
    return bool(_RELEVANCE.fullmatch(name))


def direction_of(name: str) -> int:
    return CRITERIA[name].better if name in CRITERIA else HIGHER


def check_shortlist(name: str, k: int) -> None:
    if (recall := _RECALL.fullmatch(name)) and int(recall[1] or k) < k:
        raise InputError(
            f"In {name}, {recall[1]} is the shortlist's length, which cannot hold the K = {k:,} "
            f"nearest. For the recall of the {recall[1]} nearest, give -k {recall[1]} (k=)."
        )


def value_of(scores: Scores, name: str, k: int) -> float:
    """A criterion that the run cannot give is an error, so that no gate passes for lack of it."""
    if name == "auc":
        if scores.auc is None:
            raise InputError(
                "There is no auc for a run that ends at some K, as one with lists of neighbours "
                "does. Name another criterion, such as recall."
            )
        return scores.auc
    if judged := _RELEVANCE.fullmatch(name):
        return scores.judged.estimate(judged[1], int(judged[2] or k)).value
    if recall := _RECALL.fullmatch(name):
        length, curve = int(recall[1] or k), scores.recall(k)
        check_shortlist(name, k)
        if length > curve.k[-1]:
            raise InputError(f"There is no {name}: the lists end at {curve.k[-1]:,}.")
        return curve.at(length)
    if name in scores.point_scores and name not in scores.curve_names:
        return float(scores.point_scores[name][:, scores.run.position_of(k)].mean())
    return scores[name].at(k)


class Change(NamedTuple):
    embedding: str
    score: str
    difference: Difference  # the new less the baseline's

    @property
    def is_drop(self) -> bool:
        return self.difference.high < -_ROUNDING


def changes_from(baseline: Record, record: Record) -> list[Change]:
    """Row by row: recall at each K that both runs kept and, for maps, auc.

    The rows count as a sample also where all were ranked, so that noise alone is no drop.
    """
    sizes = [k for k in record.run.k if k in baseline.run.k]
    if not sizes:
        kept = ", ".join(map(str, baseline.run.k))
        raise InputError(f"The baseline has its rows' scores at K = {kept}. Ask for one of those.")
    (old_rows, new_rows), changes = _paired_rows(baseline, record), []
    for name, new in record.embeddings.items():
        old = _counterpart(baseline, name, is_alone=len(record.embeddings) == 1)
        terms = {
            f"recall at K={k}": (_kept(old, k)[old_rows], _kept(new, k)[new_rows]) for k in sizes
        }
        if new.space.is_map and None not in (old.auc, new.auc):
            terms["auc"] = old.point_areas[old_rows], new.point_areas[new_rows]
        if old.relevance is not None and new.relevance is not None:
            terms |= {
                f"nDCG at K={k}": _paired_ndcg(old, new, old_rows, new_rows, k) for k in sizes
            }
        for score, (before, after) in terms.items():
            value = float(np.mean(after - before))
            interval = margins(after - before, ENDLESS).around(value)
            changes.append(Change(name, score, Difference(value, *interval)))
        for k in sizes if new.space.is_for_search else ():
            changes += [Change(name, *change) for change in _in_shortlists(old, new, k)]
    return changes


def _paired_ndcg(
    old: Scores, new: Scores, old_rows: Array, new_rows: Array, k: int
) -> tuple[Array, Array]:
    def of(scores: Scores, rows: Array) -> Array:
        values = np.full(scores.run.population, np.nan)
        values[scores.judged.queries] = scores.judged.by_query("ndcg", k)[1]
        return values[scores.run.rows[rows]]

    before, after = of(old, old_rows), of(new, new_rows)
    if not (in_both := ~np.isnan(before + after)).any():
        raise InputError("The baseline and this run have no judged query in common.")
    return before[in_both], after[in_both]


def _in_shortlists(old: Scores, new: Scores, k: int) -> list[tuple[str, Difference]]:
    """Rows keep no recall within a shortlist, so these get the widest interval that shares can."""
    changes = []
    for length in (2 * k, 10 * k):
        if length in old.recall(k).k and length in new.recall(k).k:
            shares = [(scores.recall(k).at(length), len(scores.run.rows)) for scores in (old, new)]
            value = shares[1][0] - shares[0][0]
            reach = 1.96 * float(np.sqrt(sum(max(p * (1 - p), 1 / m) / m for p, m in shares)))
            difference = Difference(value, value - reach, value + reach)
            changes.append((f"recall@{length} at K={k}", difference))
    return changes


def _check_same_questions(old: Run, new: Run, *, are_named: bool, are_judged: bool) -> None:
    """A new model changes the points and the queries. Nothing that is fair changes one alone."""
    if old.data.metric != new.data.metric and not (old.data.is_lists or new.data.is_lists):
        raise InputError(
            f"The baseline's data is ranked under {old.data.metric}, and this run's under "
            f"{new.data.metric}. Give the same --metric."
        )
    if old.checksums and old.checksums == new.checksums:
        return
    has_same_points = (
        len(old.checksums) == len(new.checksums) == 2 and old.checksums[0] == new.checksums[0]
    )
    if has_same_points and not are_named:
        raise InputError("The baseline has the same points, but other queries. Give it its own.")
    if are_judged:  # the judgements are a truth that both models share
        return
    if old.fingerprint is None or new.fingerprint is None:
        if old.checksums:
            raise InputError(f"The baseline was made from other numbers. {_OF_A_NEW_MODEL}")
        warn("The baseline is too old to show whether it is of the same data. Save it again.")
    elif (shared := _shared_neighbours(old.fingerprint, new.fingerprint)) < RELIABLE:
        raise InputError(
            f"The baseline is of another data set: the two share {shared:.0%} of their nearest "
            f"neighbours. {_OF_A_NEW_MODEL}"
        )
    elif shared < 1:
        warn(
            f"The baseline's data differs: the two share {shared:.0%} of their nearest neighbours."
        )


def _shared_neighbours(old: Array, new: Array) -> float:
    """By number or by name, whichever finds more."""
    keys, before, after = np.intersect1d(old[:, 0], new[:, 0], return_indices=True)
    width = min(old.shape[1], new.shape[1])
    found = (old[before, 1:width, None] == new[after, None, 1:width]).any(axis=2).mean(axis=1)
    kinds = (keys < FIRST_NAME, keys >= FIRST_NAME)
    return max((float(found[kind].mean()) for kind in kinds if kind.any()), default=0.0)


def _kept(scores: Scores, k: int) -> Array:
    return scores.point_scores["q_nx"][:, scores.run.position_of(k)]


def _counterpart(baseline: Record, name: str, *, is_alone: bool) -> Scores:
    if name in baseline.embeddings:
        return baseline.embeddings[name]
    if is_alone and len(baseline.embeddings) == 1:
        return baseline.first
    raise InputError(
        f"The baseline has no embedding {quoted(name)}, only {some(baseline.embeddings, 9)}. "
        "--name gives it one of those names."
    )


def _paired_rows(baseline: Record, record: Record) -> tuple[Array, Array]:
    """Where the rows that both ranked are among each one's: by name, if both have names."""
    old, new = baseline.run, record.run
    if (old.n_queries is None, old.population) != (new.n_queries is None, new.population):
        was, now = (count(r.population, "query" if r.n_queries else "point") for r in (old, new))
        raise InputError(f"The baseline has {was} and this run {now}, so they cannot be paired.")
    keys = [old.rows, new.rows]
    if old.row_names is not None and new.row_names is not None:
        names = [run_names.astype(str) for run_names in (old.row_names, new.row_names)]
        keys = names if all(len(set(own)) == len(own) for own in names) else keys
    are_judged = None not in (baseline.first.relevance, record.first.relevance)
    _check_same_questions(old, new, are_named=keys[0] is not old.rows, are_judged=are_judged)
    _, old_rows, new_rows = np.intersect1d(keys[0], keys[1], return_indices=True)
    if 2 * len(old_rows) < min(len(old.rows), len(new.rows)) or len(old_rows) < 2:
        raise InputError(
            f"The baseline and this run have {count(len(old_rows), 'ranked row')} in common. "
            "They need the same names and, in a sample, the same seed."
        )
    return old_rows, new_rows

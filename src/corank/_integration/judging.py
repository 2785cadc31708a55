"""The scores of the corrections, and whether the winner depends on their doubtful joins."""

import numpy as np
import scipy

from corank._core.arrays import Array
from corank._core.errors import InputError
from corank._core.graph.study import why_no_structure
from corank._core.machine import one_blas_thread
from corank._core.measures.markers import markers_of, pooled, profiles_if_any
from corank._core.measures.mixing import main_batches
from corank._core.problem import Labels, Problem
from corank._core.text import quoted
from corank._integration.joins import Groups, Merges, Pair
from corank._integration.measures import Measured, Sample, sample_of
from corank._integration.result import (
    UNCORRECTED,
    Correction,
    Integration,
    Join,
    OfLabel,
    leaders,
)


def judge_integration(problem: Problem, threads: int) -> Integration:
    """Score the data and each correction on the same rows."""
    if UNCORRECTED in problem.embeddings:
        raise InputError(f"{quoted(UNCORRECTED)} is the name of the data itself. Choose another.")
    for space in problem.spaces:
        if reason := why_no_structure(space):
            raise InputError(f"An integration cannot be judged: {reason}.")
    sample = sample_of(problem, threads)
    spaces = {UNCORRECTED: problem.data, **problem.embeddings}
    with one_blas_thread():
        measured = {name: Measured(space, sample, threads) for name, space in spaces.items()}
        groups = Groups(measured[UNCORRECTED], sample)
        merges = {name: groups.merges_of(measured[name]) for name in problem.embeddings}
    scoring = _Scoring(sample, measured, groups, {UNCORRECTED: Merges([], [], []), **merges})
    if not scoring.can_tell_batches_from_types():
        raise InputError(
            "No label occurs in two batches, so nothing tells a batch effect from a difference "
            "of types."
        )
    corrections = scoring.corrections()
    joins = _joins(problem, sample, groups, merges, scoring.explained)
    return Integration(corrections, joins, scoring.of_labels(), scoring.leading(corrections))


class _Scoring:
    """Scores every correction under a reading: the set of joins that are taken as wrong."""

    def __init__(
        self,
        sample: Sample,
        measured: dict[str, Measured],
        groups: Groups,
        merges: dict[str, Merges],
    ) -> None:
        self._sample = sample
        self._measured = measured
        self._groups = groups
        self._merges = merges
        self._kept = {name: one.kept_of(measured[UNCORRECTED]) for name, one in measured.items()}
        self._doubtful = {pair for one in merges.values() for pair in one.doubtful}
        # What one correction shows to be a plain shift is no doubt in another.
        self.explained = {pair for one in merges.values() for pair in one.explained}
        self._doubtful -= self.explained

    def can_tell_batches_from_types(self) -> bool:
        if (labels := self._sample.labels) is None:
            return True
        before = self._measured[UNCORRECTED]
        are_batches = len(labels.names) <= np.count_nonzero(self._sample.batches.sizes)
        return bool(before.mixing(labels if are_batches else self._types(set())))

    def corrections(self) -> list[Correction]:
        names = self._groups.labels.names
        if_wrong = self._parts(self._doubtful)
        if_right = self._parts(set()) if self._doubtful else if_wrong
        found = []
        for name, parts in if_wrong.items():
            pairs = sorted(pair for own in self._merges[name] for pair in own)
            merged = tuple((names[a], names[b]) for a, b in pairs if self._sample.labels)
            ilisi, clisi = self._measured[name].lisi()
            scores = _score(*parts), *parts
            found.append(Correction(name, *scores, merged, ilisi, clisi, _score(*if_right[name])))
        return found

    def leading(self, corrections: list[Correction]) -> list[str]:
        """List those that lead whether the joins are right or wrong: none, if the joins decide.

        No score can say what a wrong join costs, so one that makes a doubtful join cannot lead.
        """
        if_wrong = leaders({one.name: one.score for one in corrections})
        if_right = leaders({one.name: one.score_if_joins_right or 0 for one in corrections})
        return [
            name
            for name in if_wrong
            if name in if_right and self._doubtful.isdisjoint(self._merges[name].doubtful)
        ]

    def of_labels(self) -> list[OfLabel]:
        if (labels := self._sample.labels) is None:
            return []
        rows = []
        for name, space in self._measured.items():
            mixing = space.mixing(labels)
            pairs = [pair for own in self._merges[name] for pair in own]
            for code, label in enumerate(labels.names):
                kept = self._kept[name][self._groups.members[code]]
                partners = sorted(a + b - code for a, b in pairs if code in (a, b))
                rows.append(
                    OfLabel(
                        label=label,
                        correction=name,
                        n_points=len(kept),
                        batch_mixing=mixing[label][0] if label in mixing else None,
                        neighbours_kept=_mean(kept) if np.isfinite(kept).any() else None,
                        merged_with=tuple(labels.names[other] for other in partners),
                    )
                )
        return rows

    def _parts(self, wrong: set[Pair]) -> dict[str, tuple[float, float, float]]:
        """For each correction: the mixing, the neighbours kept, and the groups kept apart."""
        types = self._types(wrong)
        if not self._measured[UNCORRECTED].mixing(types):  # no type lies in two batches then
            types = self._types(set())
        parts = {}
        for name, space in self._measured.items():
            mixing = np.array(list(space.mixing(types).values()))
            mixed = np.average(mixing[:, 0], weights=mixing[:, 1]) if len(mixing) else 0.0
            own = self._merges[name]
            harmed = {x for pair in (*own.within_batches, *wrong & set(own.doubtful)) for x in pair}
            apart = 1 - len(harmed) / len(self._groups.members)
            parts[name] = float(mixed), _mean(self._kept[name]), apart
        return parts

    def _types(self, wrong: set[Pair]) -> Labels:
        """The cell types, within which the batches should mix, if just these joins are wrong."""
        number = len(self._groups.members)
        sets = scipy.cluster.hierarchy.DisjointSet(range(number))
        pairs = [*self.explained, *self._doubtful - wrong]
        if self._sample.labels is None:  # all are one type, but for the groups of those joins
            rest = sorted(set(range(number)) - {group for pair in wrong for group in pair})
            pairs += [(rest[0], group) for group in rest]
        for pair in pairs:
            sets.merge(*pair)
        types = np.array([*(sets[group] for group in range(number)), -1])
        return self._groups.labels._replace(codes=types[self._groups.labels.codes])


def _mean(shares: Array) -> float:
    return float(np.nanmean(shares))


def _score(mixing: float, neighbours_kept: float, labels_kept: float) -> float:
    return float(np.sqrt(mixing * neighbours_kept) * labels_kept)


def _joins(
    problem: Problem,
    sample: Sample,
    groups: Groups,
    merges: dict[str, Merges],
    explained: set[Pair],
) -> list[Join]:
    """Describe the joins across batches, the doubtful ones and the most unlike first."""
    found = []
    for name, own in merges.items():
        for is_doubtful in (True, False):
            pairs = [
                x for x in (*own.doubtful, *own.explained) if (x not in explained) == is_doubtful
            ]
            found += [(name, is_doubtful, sides) for sides in groups.gathered(pairs)]
    codes = np.full(problem.data.n, -1)
    codes[sample.rows] = groups.labels.codes
    profiles = profiles_if_any(problem.rows.features, codes) if found else None

    def described(side: list[int]) -> tuple[tuple[str, ...], tuple[str, ...], tuple[int, ...]]:
        own = np.concatenate([groups.members[group] for group in side])
        counts = np.bincount(sample.batches.codes[own] + 1)[1:]
        batches = tuple(sample.batches.names[batch] for batch in main_batches(counts))
        labels = tuple(sample.labels.names[x] for x in sorted(side)) if sample.labels else ()
        return labels, batches, tuple(np.sort(sample.rows[own]).tolist())

    joins = []
    order = []
    for name, is_doubtful, sides in found:
        markers = []
        if profiles is not None:
            ours, theirs = (pooled([profiles.groups[group] for group in side]) for side in sides)
            markers = markers_of("", "", ours, theirs, profiles.columns)
        first, first_batches, first_rows = described(sides.first)
        second, second_batches, second_rows = described(sides.second)
        strength = max((abs(one.effect_size) for one in markers), default=0)
        order.append((not is_doubtful, -strength, -len(second_rows)))
        joins.append(
            Join(
                correction=name,
                is_doubtful=is_doubtful,
                first=first,
                second=second,
                first_batches=first_batches,
                second_batches=second_batches,
                higher_in_first=tuple(one.feature for one in markers if one.effect_size > 0),
                higher_in_second=tuple(one.feature for one in markers if one.effect_size < 0),
                first_rows=first_rows,
                second_rows=second_rows,
            )
        )
    return [joins[place] for place in sorted(range(len(joins)), key=order.__getitem__)]

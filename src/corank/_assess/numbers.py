"""The single numbers by which maps are ranked: in `explore`, in `benchmark` and by a scorer."""

import re
from functools import cached_property

import numpy as np

from corank._assess.distances import DistanceCriteria, criteria_between
from corank._assess.findings.gaps import count_false_gaps
from corank._assess.findings.misplaced import MISPLACED
from corank._assess.findings.overlaps import overlaps_of
from corank._assess.findings.structure import MapStructure
from corank._assess.merit import MERIT, layout_of, merit_of
from corank._assess.record import only_scores
from corank._assess.results import Assessment, pending_of
from corank._assess.scores import Layout
from corank._core.arrays import Array
from corank._core.engine.search import search_nearest
from corank._core.engine.sources import source_for
from corank._core.linear import sample_rows
from corank._core.measures.paths import PathOrder
from corank._core.spaces.spaces import Space

KNN_ACCURACY = "knn_accuracy"
SECONDS = "seconds"
HIGHER = (
    *("neighbours", "layout", "auc", "trustworthiness", "continuity", *Layout._fields, MERIT),
    *(KNN_ACCURACY, "distance_correlation"),
)
LOWER = ("false_gaps", "overlaps", "misplaced", "stress", SECONDS)
AT_K = ("neighbours", "trustworthiness", "continuity", KNN_ACCURACY)  # as in neighbours@30

_STRESS_ROWS = 2000  # each against all points
_VOTING_ROWS = 20_000


def name_and_k(criterion: object) -> tuple[str, int | None] | None:
    """Split a name such as neighbours@30. An unknown one gives None."""
    found = re.fullmatch(r"(\w+)(?:@([1-9][0-9]{0,8}))?", str(criterion))
    if found is None or found[1] not in (AT_K if found[2] else HIGHER + LOWER):
        return None
    return found[1], int(found[2]) if found[2] else None


def is_lower_better(criterion: str) -> bool:
    return criterion in LOWER


class MapNumbers:
    """Those of one fresh assessment. Each is measured when it is first asked for.

    Maps of the same data can share its `paths`.
    """

    def __init__(self, result: Assessment, threads: int, paths: PathOrder | None = None) -> None:
        self._result = result
        self._scores = only_scores(result)
        self._problem = pending_of(result).problem
        self._threads = threads
        self._paths = paths

    def of(self, name: str, k: int) -> float | None:
        """A number other than the seconds, or None where it does not apply."""
        scores = self._scores
        if name in Layout._fields:
            return getattr(scores.layout, name)
        if name in ("false_gaps", "overlaps", "misplaced"):
            return self._of_structure(name)
        match name:
            case "neighbours":
                return scores["q_nx"].at(k)
            case "layout":
                return layout_of(scores, self._along)
            case "auc":
                return scores.auc
            case "merit":
                return merit_of(only_scores(self._result, with_structure=True), self._along).value
            case "stress":
                return self._distances.stress
            case "distance_correlation":
                return self._distances.rank_correlation
            case "knn_accuracy":
                labels = self._problem.rows.labels
                return labels and knn_accuracy(self._map, labels.codes, k, self._threads)
        return scores[name].at(k)

    @property
    def _map(self) -> Space:
        return self._problem.spaces[1]

    @cached_property
    def _along(self) -> float | None:
        return (self._paths or PathOrder(self._problem.data, self._threads)).accuracy(self._map)

    @cached_property
    def _distances(self) -> DistanceCriteria:
        rng = np.random.default_rng(0)
        rows = sample_rows(self._map.n, _STRESS_ROWS, rng)
        return criteria_between(self._problem.spaces, rows, rng, self._threads, progress=False)

    def _of_structure(self, name: str) -> float | None:
        found = only_scores(self._result, with_structure=True).structure
        if not isinstance(found, MapStructure):
            return None
        if name == "misplaced":
            return float(found.marks[MISPLACED].sum() / found.tested.sum())
        return count_false_gaps(found) if name == "false_gaps" else len(overlaps_of(found))


def knn_accuracy(embedding: Space, codes: Array, k: int, threads: int) -> float | None:
    """How often the commonest class among a point's k nearest others is its own.

    Points without a label take no part. Of classes with equally many votes, the first wins.
    """
    labelled = np.flatnonzero(codes >= 0)
    if len(labelled) <= k or not hasattr(embedding, "of_rows"):
        return None
    codes = codes[labelled]
    rows = sample_rows(len(codes), _VOTING_ROWS, np.random.default_rng(0))
    near = search_nearest(source_for(embedding.of_rows(labelled)), rows, k, threads)
    winners = [np.bincount(votes).argmax() for votes in codes[near]]
    return float(np.mean(winners == codes[rows]))
